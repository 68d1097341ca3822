//! The distributions of single variables. Means, deviations and rates live in the terms.

use fastrand::Rng;
use quod_math::{Int, Interval};

use super::Ball;
use super::ball::{CDF_ERROR, QUANTILE_ERROR, UNDERFLOW, quantile_shift};
use super::normal::{log_mass, normal_cdf, normal_mass, normal_quantile, origin};

/// The distribution of one variable.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Law {
    /// Both ends included.
    Integers(i64, i64),
    /// Uniform on the reals of a range.
    Uniform(Ends),
    /// The standard normal, given that it lies in a range.
    Normal(Ends),
    /// With rate 1, given that it is at least this.
    Exponential(f64),
}

/// A range whose ends need not be doubles. Masses and draws are those of the outer one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ends {
    /// Holds the range.
    pub outer: Interval,
    /// Lies within the range.
    pub inner: Interval,
}

/// A value that was drawn.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    /// Of an integer variable.
    Integer(i64),
    /// Of a real variable.
    Real(f64),
}

/// More than the mass that [`Law::support`] cuts from the tails of all of a clause's variables, and than all that
/// underflows in its boxes.
pub(super) const TAIL_MASS: f64 = 1e-200;

impl Ends {
    /// A range whose ends are doubles.
    pub const fn exactly(range: Interval) -> Ends {
        Ends { outer: range, inner: range }
    }

    /// A range whose ends are known to lie in these.
    pub fn between(low: Interval, high: Interval) -> Ends {
        Ends { outer: Interval::new(low.low, high.high), inner: Interval::new(low.high, high.low) }
    }
}

impl Law {
    /// With mean 0 and deviation 1, and not truncated.
    pub const STANDARD_NORMAL: Law = Law::Normal(Ends::exactly(Interval::ALL));
    /// A law may start this far out. Much further, doubles are too far apart to tell its boxes from each other.
    pub const FARTHEST: f64 = 1e6;

    /// Holds every value that it can give.
    pub fn support(self) -> Interval {
        match self {
            Law::Integers(low, high) => Interval::around(&Int::from(low).rational())
                .hull(Interval::around(&Int::from(high).rational())),
            Law::Uniform(ends) => ends.outer,
            Law::Normal(ends) => {
                let reach = origin(ends.outer).hypot(37.0);
                ends.outer.meet(Interval::new(-reach, reach))
            }
            Law::Exponential(from) => Interval::new(from, from + 690.0),
        }
    }

    /// The support with its tails.
    pub(super) fn whole(self) -> Interval {
        match self {
            Law::Normal(ends) => ends.outer,
            Law::Exponential(from) => Interval::new(from, f64::INFINITY),
            _ => self.support(),
        }
    }

    fn has_tails(self) -> bool {
        matches!(self, Law::Normal(_) | Law::Exponential(_))
    }

    /// The law given that it lies as far out as a range does, and the logarithm of the chance of that. `None` unless
    /// that is far.
    pub(super) fn given_tail(self, range: Interval) -> Option<(Law, Interval)> {
        let near = range.abs().low.min(Law::FARTHEST);
        match self {
            Law::Exponential(from) if near > from + 50.0 => {
                Some((Law::Exponential(near), Interval::point(from) - Interval::point(near)))
            }
            Law::Normal(Ends { outer, inner }) if near > 10.0 && near > outer.abs().low => {
                let tail = Interval::new(near, f64::INFINITY);
                let tail = if range.low > 0.0 { tail } else { -tail };
                let ends = Ends { outer: outer.meet(tail), inner: inner.meet(tail) };
                let share = || log_mass(ends.outer) - log_mass(outer).hull(log_mass(inner));
                (ends.inner.width() > 0.0).then(|| (Law::Normal(ends), share()))
            }
            _ => None,
        }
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
            Law::Uniform(ends) => range.width() / ends.outer.width(),
            Law::Normal(ends) if ends.outer == Interval::ALL => normal_mass(range, 0.0),
            Law::Normal(Ends { outer, .. }) => {
                normal_mass(range, origin(outer)) / normal_mass(outer, origin(outer))
            }
            Law::Exponential(from) => (from - range.low).exp() * -(-range.width()).exp_m1(),
        }
    }

    /// A bound on the relative error of [`Law::mass`], and of multiplying by it.
    pub(super) fn mass_error(self) -> f64 {
        match self {
            Law::Integers(..) | Law::Uniform(_) => 4.0 * f64::EPSILON,
            Law::Normal(_) => 3e-10,
            Law::Exponential(_) => 1e-12,
        }
    }

    /// The probability of the part of a range that may lie beyond the true ends.
    pub(super) fn fringe(self, range: Interval) -> f64 {
        let (Law::Uniform(Ends { outer, inner }) | Law::Normal(Ends { outer, inner })) = self else {
            return 0.0;
        };
        let parts = [Interval::new(outer.low, inner.low), Interval::new(inner.high, outer.high)];
        parts
            .iter()
            .map(|part| part.meet(range))
            .filter(|part| part.width() > 0.0)
            .map(|part| self.mass(part))
            .sum()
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
        let rounding = 4.0 * f64::EPSILON * range.magnitude() + UNDERFLOW;
        // The lower tail has the precision, so an upper one is mirrored.
        let sign = if low + high > 0.0 { -1.0 } else { 1.0 };
        match self {
            Law::Integers(low, high) if !self.is_divisible() => Slice::Integers(low, high),
            Law::Integers(..) => Slice::Integers(low as i64, high as i64),
            Law::Uniform(_) => Slice::Flat { range, error: rounding },
            // The logarithm of the density moves by the width times the distance from 0, at most.
            Law::Normal(_) if high - low <= 1e-6 => {
                Slice::Flat { range, error: rounding + range.width().powi(2) * range.magnitude() }
            }
            Law::Normal(ends) if origin(ends.outer) > 0.0 => {
                let (near, beyond) = (range.abs().low, Interval::new(range.abs().low, f64::INFINITY));
                Slice::FarNormal {
                    near,
                    sign: -sign,
                    share: normal_mass(range, near) / normal_mass(beyond, near),
                }
            }
            Law::Normal(_) => {
                Slice::Normal { range, sign, from: normal_cdf(sign * low), to: normal_cdf(sign * high) }
            }
            Law::Exponential(_) => Slice::Exponential { low, share: -(low - high).exp_m1() },
        }
    }

    /// A draw of a continuous law. Nothing is known of one that may lie beyond the true ends.
    pub fn draw(self, random: &mut Rng) -> Ball {
        let (mut value, mut error) = ([unit(random)], [0.0]);
        self.within(self.support()).place(&mut value, &mut error);
        let ball = Ball { value: value[0], error: error[0] };
        if self.fringe(ball.interval()) == 0.0 { ball } else { Ball { error: f64::INFINITY, ..ball } }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Slice {
    Integers(i64, i64),
    Flat {
        range: Interval,
        error: f64,
    },
    Normal {
        range: Interval,
        sign: f64,
        from: f64,
        to: f64,
    },
    /// `share` is that of the tail that starts where the range does.
    FarNormal {
        near: f64,
        sign: f64,
        share: f64,
    },
    Exponential {
        low: f64,
        share: f64,
    },
}

/// The exponential draw below which a part `u * share` of the mass lies, if `share` has a relative error.
#[inline(always)]
fn hazard(u: f64, share: f64, error: f64) -> Ball {
    let (part, rest) = (u * share, 1.0 - u * share);
    let (value, rounding) =
        if share > 1e-4 { (-rest.ln(), f64::EPSILON) } else { (-(-part).ln_1p(), UNDERFLOW) };
    let moved = error * share + rounding;
    Ball { value, error: if rest > 2.0 * moved { 2.0 * moved / rest + error * value } else { f64::INFINITY } }
}

impl Slice {
    /// Turns the middles of uniform cells into draws of a continuous law, by the inverse distribution function. Each
    /// error covers the image of the whole cell.
    #[inline]
    pub fn place(self, values: &mut [f64], errors: &mut [f64]) {
        const ROUNDING: f64 = 8.0 * f64::EPSILON;
        let lanes = values.iter_mut().zip(errors);
        match self {
            Slice::Integers(..) => unreachable!("integers are drawn directly"),
            Slice::Flat { range, error } => {
                lanes.for_each(|(u, e)| (*u, *e) = (range.low + *u * range.width(), error))
            }
            Slice::Normal { range, sign, from, to } => lanes.for_each(|(u, e)| {
                let p = from + *u * (to - from);
                *u = (sign * normal_quantile(p)).clamp(range.low, range.high);
                *e = QUANTILE_ERROR * u.abs() + quantile_shift(p, CDF_ERROR * p + ROUNDING * from.max(to));
                *e = e.min(2.0 * range.width());
            }),
            // The rate of hazard lies between `x` and `x + 1/x`.
            Slice::FarNormal { near, sign, share } => lanes.for_each(|(u, e)| {
                let hazard = hazard(*u, share, 3e-10);
                let most = (near * near + 2.0 * hazard.value).sqrt();
                (*u, *e) = (sign * most, (hazard.error + (most / near).ln()) / near + ROUNDING * most);
            }),
            Slice::Exponential { low, share } => lanes.for_each(|(u, e)| {
                let hazard = hazard(*u, share, ROUNDING);
                (*u, *e) = (low + hazard.value, hazard.error + ROUNDING * low);
            }),
        }
    }
}

/// Uniform, strictly between 0 and 1.
#[inline]
pub(super) fn unit(random: &mut Rng) -> f64 {
    Ball::unit(random.u64(..)).value
}
