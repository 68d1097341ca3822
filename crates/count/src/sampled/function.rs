//! Each operation at a point, as the JVM computes it, and over intervals.

use quod_math::Interval;

use super::ball::{CDF_ERROR, QUANTILE_ERROR, UNDERFLOW};
use super::normal::{normal_cdf, normal_quantile};

/// A function of one real.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    /// `-x`
    Negate,
    /// The absolute value.
    Abs,
    /// `x * x`
    Square,
    /// The square root.
    Sqrt,
    /// The exponential.
    Exp,
    /// The natural logarithm.
    Log,
    /// The sine.
    Sin,
    /// The cosine.
    Cos,
    /// The tangent.
    Tan,
    /// Rounds down.
    Floor,
    /// Rounds up.
    Ceil,
    /// Rounds to the nearest `f32`.
    Single,
    /// The distribution function of the standard normal.
    NormalCdf,
    /// Its inverse.
    NormalQuantile,
}

/// A function of two reals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    /// `a + b`
    Add,
    /// `a - b`
    Subtract,
    /// `a * b`
    Multiply,
    /// `a / b`
    Divide,
    /// `a % b`, with the sign of `a`.
    Remainder,
    /// `a` to the power of `b`.
    Pow,
    /// The angle of the point `(b, a)`.
    Atan2,
    /// The lesser.
    Min,
    /// The greater.
    Max,
}

/// An operation on two integers that is not linear.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IntegerOp {
    /// `a * b`
    Multiply,
    /// Towards zero. It and `Remainder` give 0 for a zero divisor, which another atom rules out.
    Divide,
    /// `a % b`
    Remainder,
    /// `a & b`
    And,
    /// `a | b`
    Or,
    /// `a ^ b`
    Xor,
}

pub(super) fn is_unbounded(range: Interval) -> bool {
    range.magnitude() == f64::INFINITY
}

impl Unary {
    /// Its value in doubles.
    #[inline(always)]
    pub fn apply(self, x: f64) -> f64 {
        match self {
            Unary::Negate => -x,
            Unary::Abs => x.abs(),
            Unary::Square => x * x,
            Unary::Sqrt => x.sqrt(),
            Unary::Exp => x.exp(),
            Unary::Log => x.ln(),
            Unary::Sin => x.sin(),
            Unary::Cos => x.cos(),
            Unary::Tan => x.tan(),
            Unary::Floor => x.floor(),
            Unary::Ceil => x.ceil(),
            Unary::Single => f64::from(x as f32),
            Unary::NormalCdf => normal_cdf(x),
            Unary::NormalQuantile => normal_quantile(x),
        }
    }

    /// The values over a range that is not empty, and whether NaN may be among them. An argument that `is_wild` may
    /// be an infinity.
    pub fn range(self, x: Interval, is_wild: bool) -> (Interval, bool) {
        let ends = || Interval::new(self.apply(x.low), self.apply(x.high));
        match self {
            Unary::Negate => (-x, false),
            Unary::Abs => (x.abs(), false),
            Unary::Square => (x.square(), false),
            Unary::Sqrt => (x.sqrt(), x.low < 0.0),
            Unary::Exp => (x.exp(), false),
            Unary::Log => (x.ln(), x.low < 0.0),
            Unary::Sin => (x.sin(), is_wild),
            Unary::Cos => (x.cos(), is_wild),
            Unary::Tan => (x.tan(), is_wild),
            Unary::Floor | Unary::Ceil | Unary::Single => (ends(), false),
            Unary::NormalCdf => (ends().padded(CDF_ERROR) + Interval::new(-UNDERFLOW, UNDERFLOW), false),
            Unary::NormalQuantile => {
                let Interval { low, high } = ends().padded(QUANTILE_ERROR);
                let low = if x.low > UNDERFLOW { low } else { f64::NEG_INFINITY };
                (Interval::new(low, if x.high < 1.0 { high } else { f64::INFINITY }), false)
            }
        }
    }

    /// A range that holds every argument within `x` that gives a value in `result`.
    pub(super) fn argument(self, result: Interval, x: Interval) -> Interval {
        let either_sign = |size: Interval| x.meet(size).hull(x.meet(-size));
        match self {
            Unary::Negate => -result,
            Unary::Abs => either_sign(result),
            Unary::Square => either_sign(result.sqrt()),
            Unary::Sqrt => result.square(),
            Unary::Exp => result.ln(),
            Unary::Log => result.exp(),
            Unary::Floor => result.whole() + Interval::new(0.0, 1.0),
            Unary::Ceil => result.whole() - Interval::new(0.0, 1.0),
            _ => x,
        }
    }
}

impl Binary {
    /// Its value in doubles.
    #[inline(always)]
    pub fn apply(self, a: f64, b: f64) -> f64 {
        match self {
            Binary::Add => a + b,
            Binary::Subtract => a - b,
            Binary::Multiply => a * b,
            Binary::Divide => a / b,
            Binary::Remainder => a % b,
            // C gives 1 for these, and Java NaN.
            Binary::Pow if a.abs() == 1.0 && !b.is_finite() => f64::NAN,
            Binary::Pow => a.powf(b),
            Binary::Atan2 => a.atan2(b),
            Binary::Min | Binary::Max if a.is_nan() || b.is_nan() => f64::NAN,
            Binary::Min => std::cmp::min_by(a, b, f64::total_cmp),
            Binary::Max => std::cmp::max_by(a, b, f64::total_cmp),
        }
    }

    /// The values over ranges that are not empty, and whether NaN may be among them.
    pub fn range(self, a: Interval, b: Interval, [wild_a, wild_b]: [bool; 2]) -> (Interval, bool) {
        match self {
            Binary::Add => (a + b, wild_a && wild_b),
            Binary::Subtract => (a - b, wild_a && wild_b),
            Binary::Multiply => (a * b, wild_a && b.contains(0.0) || wild_b && a.contains(0.0)),
            Binary::Divide => (a / b, wild_a && wild_b || a.contains(0.0) && b.contains(0.0)),
            Binary::Remainder => (real_remainder_range(a, b), wild_a || b.contains(0.0)),
            Binary::Pow => (a.pow(b), wild_b || a.low < 0.0 && (b.width() > 0.0 || b.low.fract() != 0.0)),
            Binary::Atan2 => (a.atan2(b), false),
            Binary::Min => (Interval::new(a.low.min(b.low), a.high.min(b.high)), false),
            Binary::Max => (Interval::new(a.low.max(b.low), a.high.max(b.high)), false),
        }
    }

    /// Ranges that hold every pair of finite arguments within `a` and `b` that gives a value in `result`.
    pub(super) fn arguments(self, result: Interval, a: Interval, b: Interval) -> [Interval; 2] {
        match self {
            Binary::Add => [result - b, result - a],
            Binary::Subtract => [result + b, a - result],
            Binary::Multiply => [result / b, result / a],
            Binary::Divide if !b.contains(0.0) => [result * b, a / result],
            Binary::Pow if a.low >= 0.0 && b.low > 0.0 => {
                [result.padded(1e-15).meet(Interval::NON_NEGATIVE).pow(Interval::point(1.0) / b), b]
            }
            Binary::Min => [Interval::new(result.low, f64::INFINITY); 2],
            Binary::Max => [Interval::new(f64::NEG_INFINITY, result.high); 2],
            _ => [a, b],
        }
    }
}

fn remainder_range(a: Interval, b: Interval) -> Interval {
    a.hull(Interval::point(0.0)).meet(Interval::new(-b.magnitude(), b.magnitude()))
}

/// Tight where the quotient is the same throughout.
fn real_remainder_range(a: Interval, b: Interval) -> Interval {
    let (times, loose) = ((a / b).low.trunc(), remainder_range(a, b));
    if times == (a / b).high.trunc() && !is_unbounded(b) {
        loose.meet(a - b * Interval::point(times))
    } else {
        loose
    }
}

impl IntegerOp {
    /// Its value, which wraps at 128 bits.
    #[inline(always)]
    pub fn apply(self, a: i128, b: i128) -> i128 {
        match self {
            IntegerOp::Multiply => a.wrapping_mul(b),
            IntegerOp::Divide => a.checked_div(b).unwrap_or(0),
            IntegerOp::Remainder => a.checked_rem(b).unwrap_or(0),
            IntegerOp::And => a & b,
            IntegerOp::Or => a | b,
            IntegerOp::Xor => a ^ b,
        }
    }

    /// Encloses its values on two ranges.
    pub fn range(self, a: Interval, b: Interval) -> Interval {
        let power = 2f64.powi(libm::ilogb(a.magnitude().max(b.magnitude()).clamp(1.0, 1e300)) + 1);
        match self {
            IntegerOp::Multiply => a * b,
            IntegerOp::Divide if b.contains(0.0) => Interval::new(-a.magnitude(), a.magnitude()),
            IntegerOp::Divide => Interval::new((a / b).low.trunc(), (a / b).high.trunc()),
            IntegerOp::Remainder => remainder_range(a, b),
            IntegerOp::And if a.low >= 0.0 => Interval::new(0.0, a.high),
            IntegerOp::And if b.low >= 0.0 => Interval::new(0.0, b.high),
            _ => Interval::new(if a.low.min(b.low) < 0.0 { -power } else { 0.0 }, power - 1.0),
        }
    }
}
