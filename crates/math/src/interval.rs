//! Intervals of `f64` that round outward, so that a result holds both the real value and the IEEE 754 one.
//!
//! A function maps the part of its argument where it is defined. Callers track NaN apart.

use std::f64::consts::{FRAC_PI_2, PI, TAU};
use std::ops::{Add, Div, Mul, Neg, Sub};

use dashu::base::Approximation;

use crate::Rational;

/// Empty if `low > high`. Neither end is NaN.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    /// The lower end, which may be infinite.
    pub low: f64,
    /// The upper end, which may be infinite.
    pub high: f64,
}

/// The platform's elementary functions are within an ulp or two. This allows four.
pub const LIBRARY_ERROR: f64 = 4.0 * f64::EPSILON;

impl Interval {
    /// Every number.
    pub const ALL: Interval = Interval { low: f64::NEG_INFINITY, high: f64::INFINITY };
    /// No number.
    pub const EMPTY: Interval = Interval { low: f64::INFINITY, high: f64::NEG_INFINITY };
    /// From 0 up.
    pub const NON_NEGATIVE: Interval = Interval { low: 0.0, high: f64::INFINITY };

    /// An end that is NaN is taken as unbounded.
    #[inline]
    pub fn new(low: f64, high: f64) -> Interval {
        Interval { low: low.max(f64::NEG_INFINITY), high: high.min(f64::INFINITY) }
    }

    /// One number, or none for NaN.
    pub fn point(value: f64) -> Interval {
        if value.is_nan() { Interval::EMPTY } else { Interval { low: value, high: value } }
    }

    /// The doubles on either side of a fraction.
    pub fn around(value: &Rational) -> Interval {
        match value.to_f64() {
            Approximation::Exact(exact) => Interval::point(exact),
            Approximation::Inexact(near, _) => Interval::point(near).widened(),
        }
    }

    /// Whether it holds no number.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.low > self.high
    }

    /// Whether it holds this number.
    pub fn contains(self, value: f64) -> bool {
        self.low <= value && value <= self.high
    }

    /// The distance between its ends.
    pub fn width(self) -> f64 {
        self.high - self.low
    }

    /// The greatest absolute value in it.
    pub fn magnitude(self) -> f64 {
        self.high.max(-self.low)
    }

    /// The intersection.
    #[inline]
    pub fn meet(self, other: Interval) -> Interval {
        Interval { low: self.low.max(other.low), high: self.high.min(other.high) }
    }

    /// The least interval that holds both.
    pub fn hull(self, other: Interval) -> Interval {
        match (self.is_empty(), other.is_empty()) {
            (true, _) => other,
            (_, true) => self,
            _ => Interval { low: self.low.min(other.low), high: self.high.max(other.high) },
        }
    }

    /// One ulp wider at each end.
    #[inline]
    pub fn widened(self) -> Interval {
        Interval { low: self.low.next_down(), high: self.high.next_up() }
    }

    /// Wider at each end by a share of its size.
    pub fn padded(self, share: f64) -> Interval {
        let moved = |end: f64, by: f64| if end.is_finite() { end + by * end.abs() } else { end };
        Interval::new(moved(self.low, -share), moved(self.high, share)).widened()
    }

    /// The hull of its integers.
    pub fn whole(self) -> Interval {
        Interval { low: self.low.ceil(), high: self.high.floor() }
    }

    /// The image under a library function that does not decrease.
    pub fn rising(self, function: impl Fn(f64) -> f64) -> Interval {
        if self.is_empty() {
            return Interval::EMPTY;
        }
        Interval::new(function(self.low), function(self.high)).padded(LIBRARY_ERROR)
    }

    /// Encloses the absolute values.
    pub fn abs(self) -> Interval {
        Interval { low: self.low.max(-self.high).max(0.0), high: self.magnitude() }
    }

    /// Encloses the squares.
    pub fn square(self) -> Interval {
        (self.abs() * self.abs()).meet(Interval::NON_NEGATIVE)
    }

    /// Encloses the square roots of what is not negative.
    pub fn sqrt(self) -> Interval {
        self.meet(Interval::NON_NEGATIVE).rising(f64::sqrt).meet(Interval::NON_NEGATIVE)
    }

    /// Encloses the exponentials.
    pub fn exp(self) -> Interval {
        self.rising(f64::exp).meet(Interval::NON_NEGATIVE)
    }

    /// Encloses the logarithms of what is not negative.
    pub fn ln(self) -> Interval {
        self.meet(Interval::NON_NEGATIVE).rising(f64::ln)
    }

    /// Whether it may hold `phase` plus a multiple of `period`.
    fn may_reach(self, phase: f64, period: f64) -> bool {
        let slack = 1e-14 * (1.0 + self.magnitude());
        let turns = Interval::new((self.low - phase) / period - slack, (self.high - phase) / period + slack);
        !turns.whole().is_empty()
    }

    fn wave(self, function: fn(f64) -> f64, crest: f64) -> Interval {
        let ends = Interval::point(function(self.low)).hull(Interval::point(function(self.high)));
        let ends = ends.padded(LIBRARY_ERROR);
        let low = if self.may_reach(crest + PI, TAU) { -1.0 } else { ends.low.max(-1.0) };
        Interval { low, high: if self.may_reach(crest, TAU) { 1.0 } else { ends.high.min(1.0) } }
    }

    /// Encloses the sines.
    pub fn sin(self) -> Interval {
        self.wave(f64::sin, FRAC_PI_2)
    }

    /// Encloses the cosines.
    pub fn cos(self) -> Interval {
        self.wave(f64::cos, 0.0)
    }

    /// Encloses the tangents.
    pub fn tan(self) -> Interval {
        if self.may_reach(FRAC_PI_2, PI) { Interval::ALL } else { self.rising(f64::tan) }
    }

    /// The hull of a library function's values at the four corners.
    fn corners(self, other: Interval, function: fn(f64, f64) -> f64) -> Interval {
        let at = |x, y| Interval::new(function(x, y), function(x, y));
        let side = |x| at(x, other.low).hull(at(x, other.high));
        side(self.low).hull(side(self.high)).padded(LIBRARY_ERROR)
    }

    /// Encloses the angles of the points `(x, self)`.
    pub fn atan2(self, x: Interval) -> Interval {
        let meets_cut = self.contains(0.0) && x.low <= 0.0;
        if meets_cut { Interval::new(-PI, PI).widened() } else { self.corners(x, f64::atan2) }
    }

    /// Encloses the powers.
    pub fn pow(self, exponent: Interval) -> Interval {
        let of_positive = |base: Interval| match base.meet(Interval::NON_NEGATIVE) {
            base if base.is_empty() => Interval::EMPTY,
            base => {
                let base = Interval::new(base.low.abs(), base.high.abs());
                base.corners(exponent, f64::powf).meet(Interval::NON_NEGATIVE)
            }
        };
        if self.low > 0.0 || self.low == 0.0 && exponent.low >= 0.0 {
            return of_positive(self);
        }
        let mirrored = of_positive(-self);
        let parity = (exponent.width() == 0.0).then(|| exponent.low.abs() % 2.0);
        of_positive(self).hull(match parity {
            Some(0.0) => mirrored,
            Some(1.0) => -mirrored,
            Some(_) if self.low.is_finite() => Interval::EMPTY,
            _ => mirrored.hull(-mirrored),
        })
    }
}

/// Knuth's two-sum tells which way the sum was rounded, so exact sums stay exact.
#[inline]
fn sum_down(a: f64, b: f64) -> f64 {
    let sum = a + b;
    let moved = sum - a;
    if (a - (sum - moved)) + (b - moved) >= 0.0 { sum } else { sum.next_down() }
}

/// A sufficient test: two numbers of at most 26 bits have a product of at most 52.
#[inline]
pub fn multiplies_exactly(a: f64, b: f64) -> bool {
    ((a.to_bits() | b.to_bits()) << 37 == 0) & (a * b).is_normal()
}

#[inline]
fn product_down(a: f64, b: f64) -> f64 {
    match () {
        () if a == 0.0 || b == 0.0 => 0.0,
        () if a.abs() == 1.0 || b.abs() == 1.0 || multiplies_exactly(a, b) => a * b,
        () => (a * b).next_down(),
    }
}

impl Add for Interval {
    type Output = Interval;
    #[inline]
    fn add(self, other: Interval) -> Interval {
        Interval::new(sum_down(self.low, other.low), -sum_down(-self.high, -other.high))
    }
}

impl Neg for Interval {
    type Output = Interval;
    #[inline]
    fn neg(self) -> Interval {
        Interval { low: -self.high, high: -self.low }
    }
}

impl Sub for Interval {
    type Output = Interval;
    #[inline]
    fn sub(self, other: Interval) -> Interval {
        self + -other
    }
}

impl Mul for Interval {
    type Output = Interval;
    #[inline]
    fn mul(self, other: Interval) -> Interval {
        // Beside a factor that is not negative, the signs tell which ends meet.
        if 0.0 <= other.low && other.low <= other.high && self.low <= self.high {
            let least = |end: f64| product_down(end, if end < 0.0 { other.high } else { other.low });
            return Interval { low: least(self.low), high: -least(-self.high) };
        } else if other.low <= other.high && other.high < 0.0 {
            return -self * -other;
        }
        let least = |a: Interval| {
            let side = |x| product_down(x, other.low).min(product_down(x, other.high));
            side(a.low).min(side(a.high))
        };
        Interval { low: least(self), high: -least(-self) }
    }
}

impl Div for Interval {
    type Output = Interval;
    fn div(self, other: Interval) -> Interval {
        if other.contains(0.0) {
            return Interval::ALL;
        }
        self.mul(Interval::new(other.high.recip(), other.low.recip()).widened())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_hold_the_values_at_points_inside() {
        type Case = (fn(Interval, Interval) -> Interval, fn(f64, f64) -> f64);
        let cases: [Case; 13] = [
            (|a, b| a + b, |a, b| a + b),
            (|a, b| a - b, |a, b| a - b),
            (|a, b| a * b, |a, b| a * b),
            (|a, b| a / b, |a, b| a / b),
            (Interval::pow, f64::powf),
            (Interval::atan2, f64::atan2),
            (|a, _| a.square(), |a, _| a * a),
            (|a, _| a.sqrt(), |a, _| a.sqrt()),
            (|a, _| a.exp(), |a, _| a.exp()),
            (|a, _| a.ln(), |a, _| a.ln()),
            (|a, _| a.sin(), |a, _| a.sin()),
            (|a, _| a.cos(), |a, _| a.cos()),
            (|a, _| a.tan(), |a, _| a.tan()),
        ];
        let mut random = fastrand::Rng::with_seed(7);
        let mut pick = || {
            let mut number = || match random.usize(..8) {
                0..3 => f64::from(random.i32(-3..=3)),
                3 => [1e300, -1e300, 1e-300, -0.0][random.usize(..4)],
                _ => random.f64() * 14.0 - 7.0,
            };
            let mut three = [number(), number(), number()];
            three.sort_by(f64::total_cmp);
            (
                if random.usize(..4) == 0 {
                    Interval::point(three[1])
                } else {
                    Interval::new(three[0], three[2])
                },
                three[1],
            )
        };
        for _ in 0..20_000 {
            let ((a, x), (b, y)) = (pick(), pick());
            for (index, (wide, narrow)) in cases.iter().enumerate() {
                let value = narrow(x, y);
                assert!(value.is_nan() || wide(a, b).contains(value), "case {index}: {a:?} {b:?} at {x} {y}");
            }
        }
    }
}
