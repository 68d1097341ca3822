//! Random values of a domain. Which random bits a draw takes does not depend on the precision, so a run that is
//! repeated with more of it is the same run.

use fastrand::Rng;
use quod_count::sampled::{Ball, Binary, Comparison, Precision, Real, Unary};
use quod_math::Rational;

use super::Domain;

/// A truncated normal is drawn by rejection this often, since only that way can it be refined.
pub const TRIES_BY_REJECTION: usize = 8;
/// Twice a bound on `x exp(-x^2 / 4)`.
const RATIO_WIDTH: f64 = 1.75;

#[derive(Clone)]
pub enum Drawn {
    Integer(i64),
    Real(Real),
}

/// Kinderman and Monahan's ratio of uniforms (1977), with the seeds of both. A pair is kept or dropped only if its
/// whole cell is, so the bits that follow are uniform. `None` for a cell on the border.
#[inline]
pub fn ratio_of_uniforms(random: &mut Rng) -> Option<(Ball, [u64; 2])> {
    loop {
        let seeds = [random.u64(..), random.u64(..)];
        let [above, below] = seeds.map(Ball::unit);
        let above = Ball { value: RATIO_WIDTH * (above.value - 0.5), error: 2.0 * f64::EPSILON };
        let ratio = above.binary(Binary::Divide, below);
        // Tangents to the logarithm, with a margin for the cell, settle most pairs.
        let square = ratio.value * ratio.value;
        if below.value > 1e-4 && square < 4.999 - 5.137 * below.value {
            return Some((ratio, seeds));
        } else if below.value > 1e-4 && (square - 1.401) * below.value > 1.038 {
            continue;
        }
        let limit = below.unary(Unary::Log);
        let limit = Ball { value: -4.0 * limit.value, error: 4.0 * limit.error };
        if ratio.unary(Unary::Square).compare(Comparison::Less, limit)? {
            return Some((ratio, seeds));
        }
    }
}

fn standard_normal(random: &mut Rng, precision: Precision) -> Option<Real> {
    let (ratio, seeds) = ratio_of_uniforms(random)?;
    let Precision::Bits(_) = precision else { return Some(Real::Rough(ratio)) };
    let [above, below] = seeds.map(|seed| Real::unit(seed, precision));
    let steps = [
        (Binary::Subtract, Real::of_double(0.5)),
        (Binary::Multiply, Real::of_double(RATIO_WIDTH)),
        (Binary::Divide, below),
    ];
    Some(steps.iter().fold(above, |value, (op, operand)| value.binary(*op, operand, precision)))
}

/// A fraction, or at the quickest precision a ball around it.
pub(super) fn coefficient(fraction: &Rational, precision: Precision) -> Real {
    if precision == Precision::Quick {
        Real::Rough(Ball::near(fraction))
    } else {
        Real::Exact(fraction.clone())
    }
}

impl Domain {
    /// `None` if the precision is too low to tell which draw it is.
    pub fn draw(&self, random: &mut Rng, precision: Precision) -> Option<Drawn> {
        Some(Drawn::Real(match self {
            Domain::Integers(low, high) => return Some(Drawn::Integer(random.i64(*low..=*high))),
            Domain::Uniform(low, high) if low.is_zero() && high.is_one() => {
                Real::unit(random.u64(..), precision)
            }
            Domain::Uniform(low, high) => Real::unit(random.u64(..), precision)
                .binary(Binary::Multiply, &coefficient(&(high - low), precision), precision)
                .binary(Binary::Add, &coefficient(low, precision), precision),
            Domain::Exponential => Real::unit(random.u64(..), precision)
                .unary(Unary::Log, precision)
                .unary(Unary::Negate, precision),
            Domain::Normal(low, high) => {
                for _ in 0..TRIES_BY_REJECTION {
                    let drawn = standard_normal(random, precision)?;
                    let is_below = |end: &Option<Rational>, otherwise| match end {
                        Some(end) => drawn.compare(Comparison::Less, &coefficient(end, precision), precision),
                        None => Some(otherwise),
                    };
                    if !is_below(low, false)? && is_below(high, true)? {
                        return Some(Drawn::Real(drawn));
                    }
                }
                Real::Rough(Some(self.law().draw(random)).filter(|ball| ball.is_known())?)
            }
        }))
    }
}
