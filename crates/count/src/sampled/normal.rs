//! The standard normal distribution, with masses that keep their precision however far out they lie.

use std::f64::consts::{FRAC_1_SQRT_2, TAU};

use quod_math::Interval;

/// From here on a range's mass is taken relative to the density at its near end, since it may underflow.
const FAR: f64 = 20.0;

pub(super) fn normal_cdf(x: f64) -> f64 {
    0.5 * libm::erfc(-x * FRAC_1_SQRT_2)
}

/// The near end of a range that is far out, and otherwise 0.
pub(super) fn origin(range: Interval) -> f64 {
    Some(range.abs().low).filter(|&near| near >= FAR).unwrap_or(0.0)
}

/// The mass of a range, times `exp(origin^2 / 2)`.
///
/// Where the density falls by less than 1%, Simpson's rule is within 1e-11. Elsewhere two tails, each within 4e-13,
/// are at least 0.8% apart. So the result is within 1e-10.
pub(super) fn normal_mass(range: Interval, origin: f64) -> f64 {
    let Interval { low, high } = if range.high < 0.0 { -range } else { range };
    let density = |x: f64| (-0.5 * (x - origin) * (x + origin)).exp() / TAU.sqrt();
    let tail = |x: f64| match origin > 0.0 {
        // Laplace's continued fraction.
        true => density(x) / (1..=12).rev().fold(x, |below, k| x + f64::from(k) / below),
        false => normal_cdf(-x),
    };
    if (high - low) * range.magnitude().max(1.0) < 0.01 {
        let middle = density(low) * (-0.5 * (high - low) * (low + 0.25 * (high - low))).exp();
        (high - low) * (density(low) + 4.0 * middle + density(high)) / 6.0
    } else {
        tail(low) - tail(high)
    }
}

/// The logarithm of a range's mass.
pub(super) fn log_mass(range: Interval) -> Interval {
    let origin = origin(range);
    let relative = Interval::point(normal_mass(range, origin)).padded(1e-10).ln();
    relative - Interval::point(origin).square() * Interval::point(0.5)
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
