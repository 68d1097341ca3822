//! The cheap way to evaluate a sample: a double, and a bound on its distance from the real number.

use quod_math::dashu::base::BitTest;
use quod_math::{Interval, LIBRARY_ERROR, Rational, multiplies_exactly};

use super::{Binary, Comparison, Unary};

/// Covers what underflow takes from a value or from its error, and is itself far from being subnormal.
pub(super) const UNDERFLOW: f64 = 1e-300;
/// Covers the rounding of the few operations that compute an error.
const SLACK: f64 = 1.0 + 32.0 * f64::EPSILON;
/// The relative errors of `normal_cdf` and `normal_quantile`.
pub(super) const CDF_ERROR: f64 = 1e-12;
pub(super) const QUANTILE_ERROR: f64 = 2e-9;

/// If the error is infinite or NaN, nothing is known: not even that the number is defined.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ball {
    /// The centre.
    pub value: f64,
    /// The radius.
    pub error: f64,
}

#[inline(always)]
fn rounding(value: f64) -> f64 {
    f64::EPSILON * value.abs() + UNDERFLOW
}

#[inline(always)]
fn provided(condition: bool, error: f64) -> f64 {
    if condition { error } else { f64::INFINITY }
}

/// How far the normal quantile moves if `p` moves by `error`. The density is at least 0.79 of the nearer tail.
#[inline(always)]
pub(super) fn quantile_shift(p: f64, error: f64) -> f64 {
    let tail = p.min(1.0 - p);
    provided(tail > 2.0 * error + UNDERFLOW, 2.6 * error / tail)
}

impl Ball {
    /// Nothing is known of the number.
    pub const UNKNOWN: Ball = Ball { value: f64::NAN, error: f64::INFINITY };

    /// A number that a double holds.
    #[inline(always)]
    pub const fn exactly(value: f64) -> Ball {
        Ball { value, error: 0.0 }
    }

    /// Around a number that has been rounded to a double.
    #[inline(always)]
    pub fn rounded(value: f64) -> Ball {
        Ball { value, error: rounding(value) }
    }

    /// The ball at the nearest double to a fraction.
    pub fn around(number: &Rational) -> Ball {
        let near = number.to_f64();
        if near.error_ref().is_none() { Ball::exactly(near.value()) } else { Ball::rounded(near.value()) }
    }

    /// Quicker than [`Ball::around`], and exact for small integers alone.
    pub fn near(number: &Rational) -> Ball {
        let value = number.to_f64_fast();
        match number.is_int() && number.numerator().bit_len() < 53 {
            true => Ball::exactly(value),
            false => Ball { value, error: 4.0 * rounding(value) },
        }
    }

    /// The ball at the nearest double to an integer.
    #[inline(always)]
    pub fn of_integer(whole: i128) -> Ball {
        let value = i64::try_from(whole).map_or_else(|_| whole as f64, |whole| whole as f64);
        Ball { value, error: if whole.unsigned_abs() <= 1 << 53 { 0.0 } else { rounding(value) } }
    }

    /// A ball that holds the whole range.
    pub fn covering(range: Interval) -> Ball {
        let value = range.low.midpoint(range.high);
        Ball { value, error: SLACK * (range.high - value).max(value - range.low) }
    }

    /// The cell of width 2^-52 between 0 and 1 that some random bits pick.
    #[inline(always)]
    pub fn unit(bits: u64) -> Ball {
        let value = f64::from_bits(bits >> 12 | 1f64.to_bits()) - (1.0 - f64::EPSILON / 2.0);
        Ball { value, error: f64::EPSILON / 2.0 }
    }

    /// Whether its radius is finite.
    #[inline(always)]
    pub fn is_known(self) -> bool {
        self.error < f64::INFINITY
    }

    /// Its ends, rounded outward.
    #[inline(always)]
    pub fn interval(self) -> Interval {
        match self.error == 0.0 {
            true => Interval::new(self.value, self.value),
            false => Interval::new(self.value - self.error, self.value + self.error).widened(),
        }
    }

    /// Whether the real numbers compare as their doubles do.
    #[inline(always)]
    pub fn is_told_from(self, other: Ball) -> bool {
        let error = self.error + other.error;
        (error == 0.0) | ((self.value - other.value).abs() > SLACK * error)
    }

    /// `None` if the balls are too close to tell.
    #[inline(always)]
    pub fn compare(self, comparison: Comparison, other: Ball) -> Option<bool> {
        self.is_told_from(other).then(|| comparison.test(self.value, other.value))
    }

    /// Whether a rounding to a whole number gives the same throughout.
    #[inline(always)]
    pub fn rounds_alike(self, round: impl Fn(f64) -> f64) -> bool {
        let Interval { low, high } = self.interval();
        round(low) == round(high)
    }

    /// Encloses the function's values on it.
    #[inline(always)]
    pub fn unary(self, op: Unary) -> Ball {
        let (Ball { value: x, error: e }, value) = (self, op.apply(self.value));
        let size = value.abs();
        let library = LIBRARY_ERROR * size + UNDERFLOW;
        let error = match op {
            Unary::Negate | Unary::Abs => return Ball { value, error: e },
            Unary::Square => e * (2.0 * x.abs() + e) + rounding(value),
            Unary::Sqrt if e == 0.0 && value * value == x && multiplies_exactly(value, value) => 0.0,
            Unary::Sqrt => provided(x > e, e / value + rounding(value)),
            Unary::Exp => provided(e < 1.0, size * e * (1.0 + e) + library),
            Unary::Log => provided(x > 2.0 * e, e / (x - e) + library),
            // The slope is the other of the two, and the margin covers its rounding.
            Unary::Sin | Unary::Cos => {
                e * (((1.0 - value * value).abs() + 1e-14).sqrt() + e).min(1.0) + library
            }
            Unary::Tan => provided(e * (1.0 + size) < 0.1, 2.0 * e * (1.0 + size * size) + library),
            Unary::Floor | Unary::Ceil if self.rounds_alike(|x| op.apply(x)) => 0.0,
            Unary::Floor | Unary::Ceil => e + 1.0,
            Unary::Single => f64::INFINITY,
            Unary::NormalCdf => {
                let growth = e * (x.abs() + 1.0);
                provided(growth < 0.1, (2.0 * growth + CDF_ERROR) * size + UNDERFLOW)
            }
            Unary::NormalQuantile => quantile_shift(x, e) + QUANTILE_ERROR * size + UNDERFLOW,
        };
        Ball { value, error: SLACK * error }
    }

    /// Encloses the function's values on both.
    #[inline(always)]
    pub fn binary(self, op: Binary, other: Ball) -> Ball {
        let (Ball { value: a, error: ea }, Ball { value: b, error: eb }) = (self, other);
        let (value, both) = (op.apply(a, b), ea + eb);
        let size = value.abs();
        let library = LIBRARY_ERROR * size + UNDERFLOW;
        let error = match op {
            Binary::Add | Binary::Subtract => {
                // Knuth's two-sum gives the rounding itself, so an exact sum stays exact.
                let (b, moved) = (if op == Binary::Add { b } else { -b }, value - a);
                both + ((a - (value - moved)) + (b - moved)).abs()
            }
            Binary::Multiply if both == 0.0 && multiplies_exactly(a, b) => 0.0,
            Binary::Multiply => a.abs() * eb + (b.abs() + eb) * ea + rounding(value),
            Binary::Divide if both == 0.0 && value * b == a && multiplies_exactly(value, b) => 0.0,
            Binary::Divide => {
                provided(b.abs() > 2.0 * eb, (ea + size * eb + UNDERFLOW) / (b.abs() - eb) + rounding(value))
            }
            Binary::Remainder if both == 0.0 => 0.0,
            Binary::Remainder => {
                let error = ea + ((a / b).abs() + 1.0) * eb;
                provided(size > 2.0 * error && b.abs() - size > 2.0 * error, error)
            }
            Binary::Pow => {
                let by_exponent = if eb == 0.0 { 0.0 } else { a.ln().abs() * eb };
                let growth = (b.abs() + eb) * (ea / (a.abs() - ea)) + by_exponent;
                provided(a.abs() > 2.0 * ea && growth < 1.0, size * growth * (1.0 + growth) + library)
            }
            Binary::Atan2 => {
                let distance = a.abs().max(b.abs());
                provided(distance > 2.0 * both && (b > eb || a.abs() > ea), 2.0 * both / distance + library)
            }
            Binary::Min | Binary::Max if !self.is_told_from(other) => both,
            Binary::Min | Binary::Max => return if value == a { self } else { Ball { value, error: eb } },
        };
        Ball { value, error: SLACK * error }
    }
}
