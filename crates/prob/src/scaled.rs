//! Probabilities with an exponent of their own, since evidence may be far less likely than the least double.

use std::f64::consts::LN_2;

use quod_math::dashu::base::{BitTest, EstimatedLog2};
use quod_math::{Integer, Interval, Rational};

/// Anything less is only known to be less, which keeps fractions to a size that is quick to work with.
const LEAST_EXPONENT: i64 = -(1 << 16);
const STEP: i32 = 256;

/// An interval and an estimate, both times 2 to the power of `exponent`.
#[derive(Clone, Copy)]
pub struct Scaled {
    range: Interval,
    estimate: f64,
    exponent: i64,
}

/// About the binary logarithm of a fraction that may be too small for a double.
pub fn log2(value: &Rational) -> f64 {
    let near = value.to_f64_fast();
    if near > 1e-300 || value.is_zero() { near.log2() } else { value.log2_est().into() }
}

pub fn power_of_two(exponent: i64) -> Rational {
    let power = Rational::from(Integer::ONE << exponent.unsigned_abs() as usize);
    if exponent < 0 { Rational::ONE / power } else { power }
}

impl Scaled {
    pub const ONE: Scaled = Scaled { range: Interval { low: 1.0, high: 1.0 }, estimate: 1.0, exponent: 0 };

    pub fn new(range: Interval, estimate: f64) -> Scaled {
        Scaled { range, estimate, exponent: 0 }.normalised()
    }

    /// Of a positive fraction.
    pub fn around(value: &Rational) -> Scaled {
        let exponent = value.numerator().bit_len() as i64 - value.denominator().bit_len() as i64;
        let (range, exponent) = match exponent < -i64::from(STEP) {
            true => (Interval::around(&(value * power_of_two(-exponent))), exponent),
            false => (Interval::around(value), 0),
        };
        Scaled { range, estimate: range.high, exponent }.normalised()
    }

    pub fn exp(logarithm: Interval) -> Scaled {
        let exponent = (logarithm.high / LN_2).ceil().clamp(LEAST_EXPONENT as f64, 0.0);
        let range = (logarithm - Interval::point(exponent) * Interval::point(LN_2).widened()).exp();
        Scaled { range, estimate: range.high, exponent: exponent as i64 }.normalised()
    }

    fn normalised(mut self) -> Scaled {
        let step = 2f64.powi(STEP);
        self.range = self.range.meet(Interval::NON_NEGATIVE);
        while self.range.high > 0.0 && self.range.high * step < 1.0 {
            self.range = Interval::new(self.range.low * step, self.range.high * step);
            (self.estimate, self.exponent) = (self.estimate * step, self.exponent - i64::from(STEP));
        }
        if self.exponent < LEAST_EXPONENT {
            self = Scaled { range: Interval::new(0.0, self.range.high), exponent: LEAST_EXPONENT, ..self };
        }
        self
    }

    pub fn times(self, other: Scaled) -> Scaled {
        let (range, estimate) = (self.range * other.range, self.estimate * other.estimate);
        Scaled { range, estimate, exponent: self.exponent + other.exponent }.normalised()
    }

    pub fn plus(self, other: Scaled) -> Scaled {
        let (more, less) = if self.exponent >= other.exponent { (self, other) } else { (other, self) };
        let factor = match i32::try_from(less.exponent - more.exponent) {
            Ok(exponent @ -1000..) => Interval::point(2f64.powi(exponent)),
            _ => Interval::new(0.0, 2f64.powi(-1000)),
        };
        let (range, estimate) =
            (more.range + less.range * factor, more.estimate + less.estimate * factor.low);
        Scaled { range, estimate, ..more }.normalised()
    }

    pub fn log2_of_high(self) -> f64 {
        self.range.high.log2() + self.exponent as f64
    }

    pub fn log2_of_estimate(self) -> f64 {
        self.estimate.max(1e-300).log2() + self.exponent as f64
    }

    /// The low end, the estimate and the high end.
    pub fn fractions(self) -> [Rational; 3] {
        [self.range.low, self.estimate, self.range.high].map(|part| {
            let part = Rational::try_from(part.max(0.0)).expect("a probability is finite");
            if self.exponent == 0 { part } else { part * power_of_two(self.exponent) }
        })
    }
}
