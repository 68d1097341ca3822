//! Probabilities that are only added, multiplied and divided: quickly with a known relative error, or exactly.

use quod_math::dashu::base::{BitTest, Gcd};
use quod_math::{Natural, Rational};

use crate::mass::Bounds;
use crate::scaled::power_of_two;

pub trait Weight: Clone {
    const ZERO: Self;
    const ONE: Self;

    fn of(chance: &Rational) -> Self;
    fn is_zero(&self) -> bool;
    fn add(&mut self, other: &Self);
    fn times(&self, other: &Self) -> Self;
    fn over(&self, other: &Self) -> Self;
    /// Makes it take less room, at some cost.
    fn reduce(&mut self) {}
    /// The steps that an operation on it takes.
    fn cost(&self) -> u64;
    /// Its value, if that is a double between 2 to the powers of -256 and 256, or 0.
    fn as_double(&self) -> Option<f64> {
        None
    }
    /// Takes such a value, which has come from `times` as many operations as the old one.
    fn set_double(&mut self, _value: f64, _times: f32) {}
    /// About its binary logarithm.
    fn magnitude(&self) -> f64;
    /// What is known of a number that has come from so many operations, each of which may have rounded.
    fn bounds(&self, roundings: u64) -> Bounds;
}

const STEP: i32 = 256;
const UP: f64 = f64::from_bits((1023 + STEP as u64) << 52);
pub const DOWN: f64 = 1.0 / UP;
/// Anything less is only known to be less.
const LEAST_EXPONENT: i32 = -1024;

/// A double that never underflows.
#[derive(Clone, Copy)]
pub struct Rounded {
    /// 0, or from `DOWN` to `UP`.
    mantissa: f64,
    /// Of `UP`.
    exponent: i32,
    /// About how many bits the denominator of the exact number has.
    pub bits: f32,
}

impl Rounded {
    #[inline(always)]
    fn new(mantissa: f64, exponent: i32, bits: f32) -> Rounded {
        match mantissa {
            DOWN..=UP => Rounded { mantissa, exponent, bits },
            0.0 => Rounded::ZERO,
            ..DOWN => Rounded { mantissa: mantissa * UP, exponent: exponent - 1, bits },
            _ => Rounded { mantissa: mantissa * DOWN, exponent: exponent + 1, bits },
        }
    }
}

impl Weight for Rounded {
    const ZERO: Rounded = Rounded { mantissa: 0.0, exponent: 0, bits: 0.0 };
    const ONE: Rounded = Rounded { mantissa: 1.0, exponent: 0, bits: 0.0 };

    fn of(chance: &Rational) -> Rounded {
        let bits = chance.denominator().bit_len() as i32;
        let exponent = (chance.numerator().bit_len() as i32 - bits) / STEP;
        let near = if exponent == 0 {
            chance.to_f64()
        } else {
            (chance * power_of_two((-exponent * STEP).into())).to_f64()
        };
        Rounded::new(near.value(), exponent, (bits - 1) as f32)
    }

    #[inline(always)]
    fn is_zero(&self) -> bool {
        self.mantissa == 0.0
    }

    #[inline(always)]
    fn add(&mut self, other: &Rounded) {
        let bits = if self.bits > other.bits { self.bits } else { other.bits };
        *self = if self.exponent == other.exponent {
            Rounded::new(self.mantissa + other.mantissa, self.exponent, bits)
        } else if self.is_zero() || other.is_zero() {
            if self.is_zero() { *other } else { *self }
        } else {
            let (more, less) = if self.exponent > other.exponent { (&*self, other) } else { (other, &*self) };
            // Further apart, the lesser is below a rounding of the greater.
            let scale = [DOWN, DOWN * DOWN].get((more.exponent - less.exponent - 1) as usize).unwrap_or(&0.0);
            Rounded::new(more.mantissa + less.mantissa * scale, more.exponent, bits)
        };
    }

    #[inline(always)]
    fn times(&self, other: &Rounded) -> Rounded {
        Rounded::new(self.mantissa * other.mantissa, self.exponent + other.exponent, self.bits + other.bits)
    }

    fn over(&self, other: &Rounded) -> Rounded {
        Rounded::new(
            self.mantissa / other.mantissa,
            self.exponent - other.exponent,
            self.bits.max(other.bits),
        )
    }

    #[inline(always)]
    fn cost(&self) -> u64 {
        1
    }

    fn as_double(&self) -> Option<f64> {
        (self.exponent == 0).then_some(self.mantissa)
    }

    fn set_double(&mut self, value: f64, times: f32) {
        *self = Rounded::new(value, 0, self.bits * times);
    }

    fn magnitude(&self) -> f64 {
        self.mantissa.log2() + f64::from(self.exponent) * f64::from(STEP)
    }

    /// Each rounding is by a factor within 1 ± u, and n of them by one within 1 ± 2nu, with 2u as `EPSILON`.
    fn bounds(&self, roundings: u64) -> Bounds {
        let exactly = |value: f64| Rational::try_from(value).expect("it is finite");
        let estimate =
            exactly(self.mantissa) * power_of_two((self.exponent.max(LEAST_EXPONENT) * STEP).into());
        let error = &estimate * exactly((roundings + 4) as f64 * f64::EPSILON);
        let low = if self.exponent < LEAST_EXPONENT { Rational::ZERO } else { &estimate - &error };
        Bounds { low, high: &estimate + error, estimate }
    }
}

/// A guess, whose error is not known. It may be negative.
impl Weight for f64 {
    const ZERO: f64 = 0.0;
    const ONE: f64 = 1.0;

    fn of(chance: &Rational) -> f64 {
        crate::mass::float(chance)
    }

    fn is_zero(&self) -> bool {
        *self == 0.0
    }

    fn add(&mut self, other: &f64) {
        *self += other;
    }

    fn times(&self, other: &f64) -> f64 {
        self * other
    }

    fn over(&self, other: &f64) -> f64 {
        self / other
    }

    fn cost(&self) -> u64 {
        1
    }

    fn magnitude(&self) -> f64 {
        self.log2()
    }

    fn bounds(&self, _: u64) -> Bounds {
        Bounds { high: Rational::ONE, ..Bounds::default() }
    }
}

/// Not in lowest terms. The denominators of a sum mostly have nearly all their factors in common, so that their gcd
/// is quick to find, which that of a numerator and a denominator is not.
#[derive(Clone)]
pub struct Fraction {
    above: Natural,
    below: Natural,
}

impl Fraction {
    pub fn is_above(&self, other: &Fraction) -> bool {
        &self.above * &other.below > &other.above * &self.below
    }

    pub fn rational(&self) -> Rational {
        Rational::from_parts(self.above.clone().into(), self.below.clone())
    }
}

impl Weight for Fraction {
    const ZERO: Fraction = Fraction { above: Natural::ZERO, below: Natural::ONE };
    const ONE: Fraction = Fraction { above: Natural::ONE, below: Natural::ONE };

    fn of(chance: &Rational) -> Fraction {
        Fraction { above: chance.numerator().clone().into_parts().1, below: chance.denominator().clone() }
    }

    fn is_zero(&self) -> bool {
        self.above.is_zero()
    }

    fn add(&mut self, other: &Fraction) {
        if self.is_zero() {
            self.clone_from(other);
        } else if self.below == other.below {
            self.above += &other.above;
        } else if !other.is_zero() {
            let common = (&self.below).gcd(&other.below);
            let (ours, theirs) = (&other.below / &common, &self.below / &common);
            self.above = &self.above * &ours + &other.above * theirs;
            self.below *= ours;
        }
    }

    fn times(&self, other: &Fraction) -> Fraction {
        Fraction { above: &self.above * &other.above, below: &self.below * &other.below }
    }

    fn over(&self, other: &Fraction) -> Fraction {
        let mut quotient = Fraction { above: &self.above * &other.below, below: &self.below * &other.above };
        quotient.reduce();
        quotient
    }

    fn reduce(&mut self) {
        *self = Fraction::of(&self.rational());
    }

    fn cost(&self) -> u64 {
        exact_cost(self.below.bit_len() as f32)
    }

    fn magnitude(&self) -> f64 {
        self.above.bit_len() as f64 - self.below.bit_len() as f64
    }

    fn bounds(&self, _: u64) -> Bounds {
        Bounds::exactly(self.rational())
    }
}

/// The steps of an operation on fractions whose denominators have so many bits.
pub fn exact_cost(bits: f32) -> u64 {
    let words = (bits / 64.0).min(1e6) as u64;
    12 + 5 * words + words * words / 16
}
