//! A real number as far as it is known: a fraction where that stays short, and otherwise an enclosure.
//!
//! The reals are extended as IEEE 754 extends them, by NaN and two infinities, but zero has no sign.

use std::cmp::Ordering;
use std::sync::Arc;

use fastrand::Rng;
use quod_math::dashu::base::{Abs, BitTest, SquareRootRem};
use quod_math::{Integer, Interval, Natural, Precise, Rational};

use super::{Ball, Binary, Comparison, Unary};

const LONGEST_FRACTION_BITS: usize = 4096;

/// What is known of a real number.
#[derive(Clone, Debug)]
pub enum Real {
    /// NaN or an infinity.
    Special(f64),
    /// It is this fraction.
    Exact(Rational),
    /// It is within a ball of doubles.
    Rough(Ball),
    /// It is between ends of many bits.
    Fine(Arc<Precise>),
}

/// How closely enclosures are computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// In doubles, even where a fraction is known.
    Quick,
    /// In doubles.
    Rough,
    /// With ends of so many bits.
    Bits(usize),
}

use Real::{Exact, Fine, Rough, Special};

/// The size of a fraction: the bits above and below the line.
pub fn fraction_bits(fraction: &Rational) -> usize {
    fraction.numerator().bit_len() + fraction.denominator().bit_len()
}

impl Real {
    /// Nothing is known of it.
    pub const UNKNOWN: Real = Rough(Ball::UNKNOWN);

    /// Exactly a double, which may be infinite or NaN.
    pub fn of_double(value: f64) -> Real {
        Rational::try_from(value).map_or(Special(value), Exact)
    }

    fn whole(value: impl Into<Integer>) -> Real {
        Exact(value.into().into())
    }

    /// A uniform draw between 0 and 1. The `seed` fixes all its bits, so a closer look sees the same number.
    pub fn unit(seed: u64, precision: Precision) -> Real {
        let Precision::Bits(bits) = precision else { return Rough(Ball::unit(seed)) };
        let (mut random, words) = (Rng::with_seed(seed), bits / 64);
        let steps = (0..words).fold(Integer::from(seed >> 12), |steps, _| (steps << 64) + random.u64(..));
        Fine(Precise::cell(steps, 52 + 64 * words).into())
    }

    /// Encloses it in doubles.
    pub fn ball(&self) -> Ball {
        match self {
            Special(value) => Ball::exactly(*value),
            Exact(fraction) => Ball::around(fraction),
            Rough(ball) => *ball,
            Fine(range) => Ball::covering(range.interval()),
        }
    }

    /// Whether it is certainly a real number.
    pub fn is_finite(&self) -> bool {
        match self {
            Special(_) => false,
            Rough(ball) => ball.is_known() && ball.value.is_finite(),
            Exact(_) | Fine(_) => true,
        }
    }

    /// Its ends as doubles, rounded outward.
    pub fn interval(&self) -> Interval {
        match self {
            Exact(fraction) => Interval::around(fraction),
            Fine(range) => range.interval(),
            _ => self.ball().interval(),
        }
    }

    fn precise(&self, bits: usize) -> Option<Arc<Precise>> {
        match self {
            Exact(fraction) => Precise::around(fraction, bits).map(Arc::new),
            Fine(range) => Some(range.clone()),
            _ => Precise::within(self.interval()).map(Arc::new),
        }
    }

    /// `None` if it is not known. `Some(None)` if either is NaN.
    fn order(&self, other: &Real, precision: Precision) -> Option<Option<Ordering>> {
        match (self, other, precision) {
            (Exact(a), Exact(b), _) => Some(Some(a.cmp(b))),
            (Special(a), Special(b), _) => Some(a.partial_cmp(b)),
            (Special(a), _, _) if a.is_nan() || other.is_finite() => Some(a.partial_cmp(&0.0)),
            (_, Special(b), _) if b.is_nan() || self.is_finite() => Some(0f64.partial_cmp(b)),
            (_, _, Precision::Bits(bits)) => match (self.precise(bits)?, other.precise(bits)?) {
                (a, b) if a.is_below(&b) => Some(Some(Ordering::Less)),
                (a, b) if b.is_below(&a) => Some(Some(Ordering::Greater)),
                (a, b) => (a.is_at_most(&b) && b.is_at_most(&a)).then_some(Some(Ordering::Equal)),
            },
            _ => {
                let (a, b) = (self.ball(), other.ball());
                a.is_told_from(b).then(|| a.value.partial_cmp(&b.value))
            }
        }
    }

    /// `None` if this precision cannot tell.
    pub fn compare(&self, comparison: Comparison, other: &Real, precision: Precision) -> Option<bool> {
        Some(self.order(other, precision)?.is_some_and(|order| comparison.test(order, Ordering::Equal)))
    }

    fn floor(&self) -> Option<Integer> {
        match self {
            Exact(fraction) => Some(fraction.floor()),
            Fine(range) => range.floor(),
            Rough(ball) if ball.rounds_alike(f64::floor) => Integer::try_from(ball.value.floor()).ok(),
            _ => None,
        }
    }

    /// Towards zero, saturating at a signed width, with NaN as 0.
    pub fn truncated(&self, bits: u32, precision: Precision) -> Option<Integer> {
        let (least, most) = (-1i64 << (bits - 1), !(-1i64 << (bits - 1)));
        if let Special(value) = self {
            return Some((*value as i64).clamp(least, most).into());
        }
        let range = self.interval();
        match () {
            () if !self.is_finite() => None,
            () if range.magnitude() < 1.0 => Some(Integer::ZERO),
            () if range.abs().low > 1e19 => Some(if range.low > 0.0 { most } else { least }.into()),
            () => Some(self.towards_zero(precision)?.clamp(least.into(), most.into())),
        }
    }

    /// Its whole part, if this precision tells it.
    pub fn towards_zero(&self, precision: Precision) -> Option<Integer> {
        let size = self.unary(Unary::Abs, precision).floor()?;
        let is_negative = !size.is_zero() && self.compare(Comparison::Less, &Real::whole(0), precision)?;
        Some(if is_negative { -size } else { size })
    }

    /// A double that every operation treats alike beside an infinity or a zero divisor.
    fn stand_in(&self, precision: Precision) -> Option<f64> {
        if let Special(value) = self {
            return Some(*value);
        }
        let sign = self.order(&Real::whole(0), precision)?? as i8;
        Some(sign.into())
    }

    /// Encloses the function's value.
    pub fn unary(&self, op: Unary, precision: Precision) -> Real {
        let known = match self {
            Special(value) => Some(Real::of_double(op.apply(*value))),
            Exact(x) if precision != Precision::Quick => exact_unary(op, x),
            _ => None,
        };
        known.unwrap_or_else(|| match precision {
            Precision::Bits(bits) => self.fine_unary(op, bits).unwrap_or(Real::UNKNOWN),
            _ => Rough(self.ball().unary(op)).sharpened(precision),
        })
    }

    /// A ball with no error is a fraction, and later operations keep it one.
    fn sharpened(self, precision: Precision) -> Real {
        match self {
            Rough(ball) if ball.error == 0.0 && precision != Precision::Quick => Real::of_double(ball.value),
            _ => self,
        }
    }

    fn fine_unary(&self, op: Unary, bits: usize) -> Option<Real> {
        let x = self.precise(bits)?;
        let range = match op {
            Unary::Sqrt | Unary::Log if x.is_negative() => return Some(Special(f64::NAN)),
            Unary::Floor => return x.floor().map(Real::whole),
            Unary::Ceil => return x.negated().floor().map(|whole| Real::whole(-whole)),
            Unary::Negate => x.negated(),
            Unary::Abs => x.abs(),
            Unary::Square => x.abs().times(&x.abs(), bits)?,
            Unary::Sqrt => x.sqrt(bits)?,
            Unary::Exp => x.exp(bits)?,
            Unary::Log => x.ln(bits)?,
            Unary::Sin | Unary::Cos => x.wave(op == Unary::Sin, bits)?,
            Unary::Tan => x.wave(true, bits)?.over(&x.wave(false, bits)?, bits)?,
            Unary::Single | Unary::NormalCdf | Unary::NormalQuantile => {
                return Some(Rough(self.ball().unary(op)));
            }
        };
        Some(Fine(range.into()))
    }

    /// Encloses the function's value.
    pub fn binary(&self, op: Binary, other: &Real, precision: Precision) -> Real {
        if precision == Precision::Quick {
            return Rough(self.ball().binary(op, other.ball()));
        }
        let is_zero = |real: &Real| matches!(real, Exact(x) if x.is_zero());
        let is_finite = self.is_finite() && other.is_finite();
        let known = match (self, op, other) {
            (_, Binary::Pow, _) if is_zero(other) => Some(Real::whole(1)),
            (_, Binary::Min | Binary::Max, _) if let Some(order) = self.order(other, precision) => {
                let pick = |order: Ordering| if order.is_le() == (op == Binary::Min) { self } else { other };
                Some(order.map_or(Special(f64::NAN), |order| pick(order).clone()))
            }
            (Special(_), ..) | (.., Special(_)) => {
                Some(self.beside_special(op, other, precision).unwrap_or(Real::UNKNOWN))
            }
            (_, Binary::Divide | Binary::Remainder, _) if is_zero(other) => {
                self.stand_in(precision).map(|sign| Special(op.apply(sign, 0.0)))
            }
            (_, Binary::Multiply, _) if is_finite && (is_zero(self) || is_zero(other)) => {
                Some(Real::whole(0))
            }
            (_, Binary::Divide | Binary::Pow | Binary::Atan2, _)
                if is_zero(self)
                    && let Some(sign) = other.stand_in(precision)
                    && (op != Binary::Atan2 || sign >= 0.0) =>
            {
                Some(Real::of_double(op.apply(0.0, sign)))
            }
            (Exact(a), _, Exact(b)) => exact_binary(op, a, b),
            _ => None,
        };
        known.unwrap_or_else(|| match precision {
            Precision::Bits(bits) => self.fine_binary(op, other, bits).unwrap_or(Real::UNKNOWN),
            _ => Rough(self.ball().binary(op, other.ball())).sharpened(precision),
        })
    }

    fn beside_special(&self, op: Binary, other: &Real, precision: Precision) -> Option<Real> {
        let is_nan = |real: &Real| matches!(real, Special(value) if value.is_nan());
        let signless =
            |real: &Real| if let Special(x) = real { Some(*x) } else { real.is_finite().then_some(0.0) };
        match op {
            Binary::Pow if is_nan(self) => {
                other.stand_in(precision).map(|b| Real::of_double(f64::NAN.powf(b)))
            }
            _ if is_nan(self) || is_nan(other) => Some(Special(f64::NAN)),
            Binary::Add | Binary::Subtract => Some(Special(op.apply(signless(self)?, signless(other)?))),
            Binary::Multiply | Binary::Divide => {
                Some(Real::of_double(op.apply(self.stand_in(precision)?, other.stand_in(precision)?)))
            }
            _ => None,
        }
    }

    fn fine_binary(&self, op: Binary, other: &Real, bits: usize) -> Option<Real> {
        let (a, b, precision) = (self.precise(bits)?, other.precise(bits)?, Precision::Bits(bits));
        let range = match op {
            Binary::Add => a.plus(&b, bits)?,
            Binary::Subtract => a.plus(&b.negated(), bits)?,
            Binary::Multiply => a.times(&b, bits)?,
            Binary::Divide => a.over(&b, bits)?,
            Binary::Min => a.min(&b),
            Binary::Max => a.max(&b),
            Binary::Atan2 => a.atan2(&b, bits)?,
            Binary::Remainder => {
                let times = Fine(a.over(&b, bits)?.into()).towards_zero(precision)?;
                a.plus(&b.times(&Precise::around(&times.into(), bits)?, bits)?.negated(), bits)?
            }
            Binary::Pow => {
                let power = || a.abs().ln(bits)?.times(&b, bits)?.exp(bits);
                match other {
                    Exact(b) if *b == Rational::from(2) => return self.fine_unary(Unary::Square, bits),
                    _ if !a.is_negative() => power()?,
                    Exact(b) if b.is_int() && b.numerator().bit(0) => power()?.negated(),
                    Exact(b) if b.is_int() => power()?,
                    Exact(_) => return Some(Special(f64::NAN)),
                    _ => {
                        return (b.floor()? + b.negated().floor()? == Integer::NEG_ONE)
                            .then_some(Special(f64::NAN));
                    }
                }
            }
        };
        Some(Fine(range.into()))
    }
}

fn short(fraction: Rational) -> Option<Real> {
    (fraction_bits(&fraction) <= LONGEST_FRACTION_BITS).then_some(Exact(fraction))
}

fn exact_unary(op: Unary, x: &Rational) -> Option<Real> {
    let root =
        |square: Natural| Some(square.sqrt_rem()).filter(|(_, rest)| rest.is_zero()).map(|(root, _)| root);
    match op {
        Unary::Negate => Some(Exact(-x)),
        Unary::Abs => Some(Exact(x.clone().abs())),
        Unary::Square => short(x * x),
        Unary::Floor => Some(Real::whole(x.floor())),
        Unary::Ceil => Some(Real::whole(x.ceil())),
        Unary::Sqrt | Unary::Log if *x < Rational::ZERO => Some(Special(f64::NAN)),
        Unary::Sqrt => {
            let above = root(x.numerator().clone().try_into().ok()?)?;
            Some(Exact(Rational::from_parts(above.into(), root(x.denominator().clone())?)))
        }
        Unary::Log if x.is_one() => Some(Real::whole(0)),
        Unary::Log | Unary::Exp | Unary::Sin | Unary::Cos | Unary::Tan if x.is_zero() => {
            Some(Real::of_double(op.apply(0.0)))
        }
        _ => None,
    }
}

/// A divisor is not zero, and nor is a base.
fn exact_binary(op: Binary, a: &Rational, b: &Rational) -> Option<Real> {
    short(match op {
        Binary::Add => a + b,
        Binary::Subtract => a - b,
        Binary::Multiply => a * b,
        Binary::Divide => a / b,
        Binary::Remainder => a - Rational::from((a / b).trunc()) * b,
        Binary::Pow if a.is_one() => Rational::ONE,
        Binary::Pow if b.is_int() => {
            let exponent = i16::try_from(b.numerator()).ok()?;
            let times = usize::from(exponent.unsigned_abs());
            let power = (times * (fraction_bits(a) - 2) <= LONGEST_FRACTION_BITS)
                .then(|| Rational::from_parts(a.numerator().pow(times), a.denominator().pow(times)))?;
            if exponent < 0 { Rational::ONE / power } else { power }
        }
        _ => return None,
    })
}
