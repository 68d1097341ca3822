//! Intervals whose ends have as many bits as is asked, and exponents that neither overflow nor underflow.
//!
//! An operation gives `None` unless it is defined on the whole of its operands.

use dashu::base::{BitTest, Sign};
use dashu::float::round::Round;
use dashu::float::round::mode::{Down, Up};
use dashu::float::{Context, FBig, FpResult, Repr};

use crate::{Integer, Interval, Rational};

type End = Repr<2>;

/// Far enough below `isize::MAX` that no product of two ends can overflow it.
const MOST_EXPONENT: isize = 1 << 28;
/// A floor, or the turns of an angle, may have this many bits.
const MOST_WHOLE_BITS: isize = 1 << 12;

/// An interval whose ends have as many bits as are asked for.
#[derive(Clone, Debug)]
pub struct Precise {
    low: End,
    high: End,
}

/// The number is below 2 to this power.
fn size(end: &End) -> isize {
    if end.significand().is_zero() { 0 } else { end.exponent() + end.significand().bit_len() as isize }
}

fn end<R: Round>(result: FpResult<FBig<R>>) -> Option<End> {
    let end = result.ok()?.value().into_repr();
    if end.is_infinite() {
        return None;
    }
    // Zero has no sign.
    (size(&end).abs() < MOST_EXPONENT).then(|| if end.significand().is_zero() { End::zero() } else { end })
}

fn negated(end: &End) -> End {
    if end.significand().is_zero() { End::zero() } else { -end.clone() }
}

fn floor(end: &End) -> Option<Integer> {
    match end.exponent() {
        _ if size(end) > MOST_WHOLE_BITS => None,
        _ if end.significand().is_zero() => Some(Integer::ZERO),
        exponent @ 0.. => Some(end.significand() << exponent as usize),
        exponent => Some(end.significand() >> exponent.unsigned_abs()),
    }
}

/// Calls one of dashu's operations twice: rounding down for the low end, and up for the high one.
macro_rules! outward {
    ($bits:expr, $operation:ident($($low:expr),*; $($high:expr),*)) => {
        Some(Precise {
            low: end(Context::<Down>::new($bits).$operation($($low),*))?,
            high: end(Context::<Up>::new($bits).$operation($($high),*))?,
        })
    };
}

impl Precise {
    /// From `steps` to `steps + 1`, in steps of 2 to the power of `-places`.
    pub fn cell(steps: Integer, places: usize) -> Precise {
        let [low, high] = [steps.clone(), steps + 1].map(|steps| End::new(steps, -(places as isize)));
        Precise { low, high }
    }

    /// Encloses a fraction.
    pub fn around(value: &Rational, bits: usize) -> Option<Precise> {
        let above = End::new(value.numerator().clone(), 0);
        let below = End::new(value.denominator().clone().into(), 0);
        outward!(bits, div(&above, &below; &above, &below))
    }

    /// The same range, if its ends are finite.
    pub fn within(range: Interval) -> Option<Precise> {
        let exactly = |end: f64| End::try_from(end + 0.0).ok().filter(|_| end.is_finite());
        Some(Precise { low: exactly(range.low)?, high: exactly(range.high)? })
    }

    /// Its ends as doubles, rounded outward.
    pub fn interval(&self) -> Interval {
        let near = |end: &End| match size(end) {
            ..-1100 => 0.0,
            1100.. => end.sign() * f64::INFINITY,
            _ => end.to_f64().value(),
        };
        Interval::new(near(&self.low), near(&self.high)).widened()
    }

    /// Whether all of it is less than all of the other.
    pub fn is_below(&self, other: &Precise) -> bool {
        self.high < other.low
    }

    /// Whether none of it is greater than any of the other.
    pub fn is_at_most(&self, other: &Precise) -> bool {
        self.high <= other.low
    }

    /// Whether all of it is above 0.
    pub fn is_positive(&self) -> bool {
        self.low > End::zero()
    }

    /// Whether all of it is below 0.
    pub fn is_negative(&self) -> bool {
        self.high < End::zero()
    }

    /// `None` unless it is the same throughout.
    pub fn floor(&self) -> Option<Integer> {
        floor(&self.low).filter(|whole| floor(&self.high).as_ref() == Some(whole))
    }

    /// The negations.
    pub fn negated(&self) -> Precise {
        Precise { low: negated(&self.high), high: negated(&self.low) }
    }

    /// Encloses the lesser of two numbers.
    pub fn min(&self, other: &Precise) -> Precise {
        Precise { low: (&self.low).min(&other.low).clone(), high: (&self.high).min(&other.high).clone() }
    }

    /// Encloses the greater of two numbers.
    pub fn max(&self, other: &Precise) -> Precise {
        self.negated().min(&other.negated()).negated()
    }

    /// Encloses the absolute values.
    pub fn abs(&self) -> Precise {
        let Precise { low, high } = self.max(&self.negated());
        Precise { low: low.max(End::zero()), high }
    }

    /// Encloses the sums.
    pub fn plus(&self, other: &Precise, bits: usize) -> Option<Precise> {
        outward!(bits, add(&self.low, &other.low; &self.high, &other.high))
    }

    /// Encloses the products.
    pub fn times(&self, other: &Precise, bits: usize) -> Option<Precise> {
        let is_natural = |end: &End| end.sign() == Sign::Positive;
        if is_natural(&self.low) {
            let for_low = if is_natural(&other.low) { &self.low } else { &self.high };
            let for_high = if is_natural(&other.high) { &self.high } else { &self.low };
            return outward!(bits, mul(for_low, &other.low; for_high, &other.high));
        }
        let below = Precise { low: negated(&self.high).max(End::zero()), high: negated(&self.low) };
        let below = below.times(other, bits)?.negated();
        if self.is_negative() {
            return Some(below);
        }
        let above = Precise { low: End::zero(), high: self.high.clone() }.times(other, bits)?;
        Some(Precise { low: below.low.min(above.low), high: below.high.max(above.high) })
    }

    /// Encloses the quotients. `None` if the divisor may be 0.
    pub fn over(&self, other: &Precise, bits: usize) -> Option<Precise> {
        if !other.is_positive() && !other.is_negative() {
            return None;
        }
        let one = End::one();
        self.times(&outward!(bits, div(&one, &other.high; &one, &other.low))?, bits)
    }

    /// Encloses the square roots. `None` if it may be negative.
    pub fn sqrt(&self, bits: usize) -> Option<Precise> {
        (self.low >= End::zero()).then(|| outward!(bits, sqrt(&self.low; &self.high)))?
    }

    /// Encloses the exponentials. `None` if they are too large or too small.
    pub fn exp(&self, bits: usize) -> Option<Precise> {
        let is_moderate = size(&self.low).max(size(&self.high)) < MOST_EXPONENT.ilog2() as isize;
        let wide = self.coarse(bits);
        let moved = is_moderate.then(|| wide.width(bits))??;
        if size(&moved.high) >= 0 {
            return outward!(bits, exp(&wide.low, None; &wide.high, None));
        }
        // Up to 1, `exp(w) - 1` is below `2 w`.
        let least = Precise::above(Context::new(bits).exp(&wide.low, None), bits)?;
        least.plus(&least.times(&moved.plus(&moved, bits)?.abs(), bits)?, bits)
    }

    /// Encloses the logarithms. `None` unless it is positive.
    pub fn ln(&self, bits: usize) -> Option<Precise> {
        self.is_positive().then(|| outward!(bits, ln(&self.low, None; &self.high, None)))?
    }

    /// Holds a result that was rounded down, which saves computing it again.
    fn above(result: FpResult<FBig<Down>>, bits: usize) -> Option<Precise> {
        let low = end(result)?;
        let last_place = End::new(Integer::ONE, size(&low) + 1 - bits as isize);
        Some(Precise { high: end(Context::<Up>::new(bits).add(&low, &last_place))?, low })
    }

    /// With tiny ends moved outward, since to round a function of one correctly takes as many bits as it has zeros.
    fn coarse(&self, bits: usize) -> Precise {
        let least = -4 * bits as isize;
        let moved = |end: &End, sign: Sign| match size(end) < least {
            true if end.sign() == sign => End::new(sign * Integer::ONE, least),
            true => End::zero(),
            false => end.clone(),
        };
        Precise { low: moved(&self.low, Sign::Negative), high: moved(&self.high, Sign::Positive) }
    }

    fn width(&self, bits: usize) -> Option<Precise> {
        self.plus(&self.negated(), bits)
    }

    /// The sine, or the cosine. Neither moves faster than its argument.
    pub fn wave(&self, is_sine: bool, bits: usize) -> Option<Precise> {
        let wide = self.coarse(bits);
        let at = Some(&wide.low).filter(|at| size(at) <= MOST_WHOLE_BITS)?;
        let context = Context::new(bits);
        let value = if is_sine { context.sin(at, None) } else { context.cos(at, None) };
        Precise::above(value, bits)?.plus(&wide.width(bits)?, bits)
    }

    /// Off the cut, the angle moves no faster than the point does, over its distance from the origin.
    pub fn atan2(&self, x: &Precise, bits: usize) -> Option<Precise> {
        let is_on_axis = self.low == End::zero() && self.high == End::zero();
        let is_off_cut = x.is_positive() || self.abs().is_positive() || is_on_axis;
        if !is_off_cut || (size(&self.low) - size(&x.low)).abs() > MOST_WHOLE_BITS {
            return None;
        }
        let moved = self.width(bits)?.plus(&x.width(bits)?, bits)?.over(&self.abs().max(&x.abs()), bits)?;
        outward!(bits, atan2(&self.low, &x.low, None; &self.low, &x.low, None))?.plus(&moved, bits)
    }
}
