//! The distributions of single variables. Means, deviations and rates live in the terms.

use std::f64::consts::{FRAC_1_SQRT_2, TAU};

use fastrand::Rng;
use quod_math::Interval;

use crate::Int;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Law {
    /// Both ends included.
    Integers(i64, i64),
    Uniform(Interval),
    /// The standard normal, given that it lies in a range.
    Normal(Interval),
    /// With rate 1.
    Exponential,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Integer(i64),
    Real(f64),
}

/// More than the mass that [`Law::support`] cuts from the tails of all of a clause's variables.
pub const TAIL_MASS: f64 = 1e-200;

/// Below this width a difference of distribution functions would lose too many digits.
const NARROW: f64 = 1e-3;

impl Law {
    /// A normal must keep some mass within this many deviations, so that the tails that are cut stay negligible.
    pub const FARTHEST_TRUNCATION: f64 = 20.0;

    pub fn support(self) -> Interval {
        match self {
            Law::Integers(low, high) => Interval::around(&Int::from(low).rational())
                .hull(Interval::around(&Int::from(high).rational())),
            Law::Uniform(range) => range,
            Law::Normal(range) => range.meet(Interval::new(-37.0, 37.0)),
            Law::Exponential => Interval::new(0.0, 690.0),
        }
    }

    pub fn has_tails(self) -> bool {
        matches!(self, Law::Normal(_) | Law::Exponential)
    }

    /// Integers past 2^53 have no exact boxes, so such a variable keeps its whole range.
    pub(super) fn is_divisible(self) -> bool {
        !matches!(self, Law::Integers(..)) || self.support_magnitude() < 1 << 52
    }

    fn support_magnitude(self) -> u64 {
        if let Law::Integers(low, high) = self { low.unsigned_abs().max(high.unsigned_abs()) } else { 0 }
    }

    /// The probability of a range within the support.
    pub fn mass(self, range: Interval) -> f64 {
        match self {
            Law::Integers(..) if !self.is_divisible() => 1.0,
            Law::Integers(low, high) => (range.width() + 1.0) / (high - low + 1) as f64,
            Law::Uniform(whole) => range.width() / whole.width(),
            Law::Normal(given) if given == Interval::ALL => normal_mass(range),
            Law::Normal(given) => normal_mass(range) / normal_mass(given),
            Law::Exponential => (-range.low).exp() * -(-range.width()).exp_m1(),
        }
    }

    /// A range's width in standard deviations.
    pub(super) fn spread(self, range: Interval) -> f64 {
        if self.has_tails() { range.width() } else { 12f64.sqrt() * range.width() / self.support().width() }
    }

    /// `None` if the range is too small to cut. The middle reaches a far tail in fewer cuts than the median would.
    pub(super) fn halves(self, range: Interval) -> Option<[Interval; 2]> {
        let (end, start) = match self {
            Law::Integers(..) => {
                let end = range.low.midpoint(range.high).floor();
                (self.is_divisible() && end < range.high).then_some((end, end + 1.0))?
            }
            _ => {
                let middle = range.low.midpoint(range.high);
                (range.low < middle && middle < range.high).then_some((middle, middle))?
            }
        };
        Some([Interval::new(range.low, end), Interval::new(start, range.high)])
    }

    /// The law within a range, ready to be drawn from.
    pub(super) fn within(self, range: Interval) -> Slice {
        let Interval { low, high } = range;
        match self {
            Law::Integers(low, high) if !self.is_divisible() => Slice::Integers(low, high),
            Law::Integers(..) => Slice::Integers(low as i64, high as i64),
            Law::Normal(_) if high - low > 1e-6 => {
                // The lower tail has the precision, so an upper one is mirrored.
                let sign = if low + high > 0.0 { -1.0 } else { 1.0 };
                Slice::Normal { range, sign, from: normal_cdf(sign * low), to: normal_cdf(sign * high) }
            }
            Law::Exponential => Slice::Exponential { range, share: (low - high).exp_m1() },
            _ => Slice::Flat(range),
        }
    }

    pub fn draw(self, random: &mut Rng) -> Number {
        if let Law::Integers(low, high) = self {
            return Number::Integer(random.i64(low..=high));
        }
        let mut value = [unit(random)];
        let whole = Slice::Normal { range: self.support(), sign: 1.0, from: 0.0, to: 1.0 };
        if self == Law::Normal(Interval::ALL) { whole } else { self.within(self.support()) }
            .place(&mut value);
        Number::Real(value[0])
    }
}

#[derive(Clone, Copy)]
pub(super) enum Slice {
    Integers(i64, i64),
    Flat(Interval),
    Normal { range: Interval, sign: f64, from: f64, to: f64 },
    Exponential { range: Interval, share: f64 },
}

impl Slice {
    /// Turns uniform numbers into draws of a continuous law, by the inverse distribution function.
    #[inline]
    pub fn place(self, values: &mut [f64]) {
        let values = values.iter_mut();
        match self {
            Slice::Integers(..) => unreachable!("integers are drawn directly"),
            Slice::Flat(range) => values.for_each(|u| *u = range.low + *u * range.width()),
            Slice::Normal { range, sign, from, to } => {
                values.for_each(|u| {
                    *u = (sign * normal_quantile(from + *u * (to - from))).clamp(range.low, range.high)
                });
            }
            Slice::Exponential { range, share } => values.for_each(|u| {
                *u = (range.low - if share < -1e-4 { (1.0 + *u * share).ln() } else { (*u * share).ln_1p() })
                    .min(range.high)
            }),
        }
    }
}

/// Uniform, strictly between 0 and 1.
#[inline]
pub(super) fn unit(random: &mut Rng) -> f64 {
    f64::from_bits(random.u64(..) >> 12 | 1f64.to_bits()) - (1.0 - f64::EPSILON / 2.0)
}

pub(super) fn normal_cdf(x: f64) -> f64 {
    0.5 * libm::erfc(-x * FRAC_1_SQRT_2)
}

fn normal_mass(Interval { low, high }: Interval) -> f64 {
    let density = |x: f64| (-0.5 * x * x).exp() / TAU.sqrt();
    if high - low < NARROW {
        (high - low) * (density(low) + 4.0 * density(low.midpoint(high)) + density(high)) / 6.0
    } else if low > 0.0 {
        normal_cdf(-low) - normal_cdf(-high)
    } else {
        normal_cdf(high) - normal_cdf(low)
    }
}

/// Acklam's rational approximation, good to nine digits.
#[inline]
pub(super) fn normal_quantile(p: f64) -> f64 {
    const CENTRE: [[f64; 6]; 2] = [
        [
            -39.69683028665376,
            220.9460984245205,
            -275.9285104469687,
            138.357751867269,
            -30.66479806614716,
            2.506628277459239,
        ],
        [
            -54.47609879822406,
            161.5858368580409,
            -155.6989798598866,
            66.80131188771972,
            -13.28068155288572,
            1.0,
        ],
    ];
    const TAIL: [[f64; 6]; 2] = [
        [
            -0.007784894002430293,
            -0.3223964580411365,
            -2.400758277161838,
            -2.549732539343734,
            4.374664141464968,
            2.938163982698783,
        ],
        [0.0, 0.007784695709041462, 0.3224671290700398, 2.445134137142996, 3.754408661907416, 1.0],
    ];
    let ratio = |polynomials: [[f64; 6]; 2], x: f64| {
        let [above, below] =
            polynomials.map(|terms| terms[1..].iter().fold(terms[0], |sum, term| sum * x + term));
        above / below
    };
    let offset = p - 0.5;
    if offset.abs() <= 0.47575 {
        return offset * ratio(CENTRE, offset * offset);
    }
    ratio(TAIL, (-2.0 * p.min(1.0 - p).max(f64::MIN_POSITIVE).ln()).sqrt()).copysign(offset)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quantile_inverts_the_distribution_function() {
        for x in (-360..=40).map(|tenths| f64::from(tenths) / 10.0) {
            assert!((normal_quantile(normal_cdf(x)) - x).abs() <= 2e-9 * x.abs(), "{x}");
        }
    }
}
