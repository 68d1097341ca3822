//! An unbounded integer that is one machine word nearly always, which is what pivoting needs to be fast.

use std::cmp::Ordering;
use std::fmt;
use std::ops::{Add, AddAssign, Mul, Neg, Sub};

use dashu::base::{BitTest, Gcd};

use crate::{Integer, Rational};

/// An integer of any size, which needs no allocation while it fits 64 bits.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Int(Repr);

/// `Big` holds only what `Small` cannot, so equality is structural.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Repr {
    Small(i64),
    Big(Box<Integer>),
}

use Repr::{Big, Small};

impl Int {
    /// 0
    pub const ZERO: Int = Int(Small(0));
    /// 1
    pub const ONE: Int = Int(Small(1));

    /// Its value, if that fits.
    #[inline]
    pub fn small(&self) -> Option<i64> {
        match self.0 {
            Small(value) => Some(value),
            Big(_) => None,
        }
    }

    /// The same number in the type of the big-number library.
    pub fn big(&self) -> Integer {
        match &self.0 {
            Small(value) => Integer::from(*value),
            Big(value) => (**value).clone(),
        }
    }

    /// The same number as a fraction.
    pub fn rational(&self) -> Rational {
        self.big().into()
    }

    /// Its value, if that fits.
    pub fn to_i128(&self) -> Option<i128> {
        match &self.0 {
            Small(value) => Some(i128::from(*value)),
            Big(value) => i128::try_from(&**value).ok(),
        }
    }

    /// The nearest double.
    pub fn to_f64(&self) -> f64 {
        match &self.0 {
            Small(value) => *value as f64,
            Big(value) => value.to_f64().value(),
        }
    }

    /// -1, 0 or 1.
    #[inline]
    pub fn sign(&self) -> i64 {
        match &self.0 {
            Small(value) => value.signum(),
            Big(value) if **value > Integer::ZERO => 1,
            Big(_) => -1,
        }
    }

    /// Whether it is 0.
    #[inline]
    pub fn is_zero(&self) -> bool {
        matches!(self.0, Small(0))
    }

    /// The absolute value.
    pub fn abs(&self) -> Int {
        if self.sign() < 0 { -self } else { self.clone() }
    }

    /// The length of its absolute value in binary.
    pub fn bits(&self) -> usize {
        match &self.0 {
            Small(value) => (64 - value.unsigned_abs().leading_zeros()) as usize,
            Big(value) => value.bit_len(),
        }
    }

    /// About the steps that it takes to multiply or divide by it.
    #[inline]
    pub fn cost(&self) -> usize {
        match &self.0 {
            Small(_) => 1,
            Big(value) => (value.bit_len() / 32).saturating_pow(2),
        }
    }

    /// A power.
    pub fn pow(&self, exponent: usize) -> Int {
        self.big().pow(exponent).into()
    }

    /// The greatest common divisor, which is not negative.
    pub fn gcd(&self, other: &Int) -> Int {
        match (&self.0, &other.0) {
            (Small(0), _) => other.abs(),
            (_, Small(0)) => self.abs(),
            (Small(1 | -1), _) | (_, Small(1 | -1)) => Int::ONE,
            (Small(a), Small(b)) => i128::from(a.unsigned_abs().gcd(b.unsigned_abs())).into(),
            _ => Integer::from(self.big().gcd(other.big())).into(),
        }
    }

    /// Rounds towards zero.
    #[inline]
    pub fn quotient(&self, divisor: &Int) -> Int {
        match (&self.0, &divisor.0) {
            (Small(a), Small(b)) if *b != -1 => Int(Small(a / b)),
            _ => (self.big() / divisor.big()).into(),
        }
    }

    /// The quotient, rounded down.
    pub fn floor_div(&self, divisor: &Int) -> Int {
        let quotient = self.quotient(divisor);
        if self.sign() * divisor.sign() < 0 && &quotient * divisor != *self { quotient - 1 } else { quotient }
    }

    /// The quotient, rounded up.
    pub fn ceil_div(&self, divisor: &Int) -> Int {
        -(-self).floor_div(divisor)
    }

    /// The remainder with the divisor's sign.
    pub fn modulo(&self, divisor: &Int) -> Int {
        self - self.floor_div(divisor) * divisor
    }

    /// The remainder in `-modulus / 2 .. modulus / 2`, for a positive modulus.
    pub fn centred(&self, modulus: &Int) -> Int {
        let rest = self.modulo(modulus);
        if &rest + &rest >= *modulus { rest - modulus } else { rest }
    }

    /// `(a * b - c * d) / divisor`, which must be whole: one entry of a fraction-free pivot.
    #[inline]
    pub fn cross(a: &Int, b: &Int, c: &Int, d: &Int, divisor: &Int) -> Int {
        if let (Small(a), Small(b), Small(c), Small(d), Small(divisor)) = (&a.0, &b.0, &c.0, &d.0, &divisor.0)
        {
            let wide = i128::from(*a) * i128::from(*b) - i128::from(*c) * i128::from(*d);
            return match i64::try_from(wide) {
                Ok(narrow) if *divisor == 1 || narrow == 0 => Int(Small(narrow)),
                Ok(narrow) if *divisor > 0 => Int(Small(narrow / divisor)),
                _ => (wide / i128::from(*divisor)).into(),
            };
        }
        ((a.big() * b.big() - c.big() * d.big()) / divisor.big()).into()
    }
}

impl From<i64> for Int {
    #[inline]
    fn from(value: i64) -> Int {
        Int(Small(value))
    }
}

impl From<i32> for Int {
    fn from(value: i32) -> Int {
        Int(Small(value.into()))
    }
}

impl From<i128> for Int {
    #[inline]
    fn from(value: i128) -> Int {
        Int(i64::try_from(value).map_or_else(|_| Big(Box::new(value.into())), Small))
    }
}

impl From<Integer> for Int {
    fn from(value: Integer) -> Int {
        Int(i64::try_from(&value).map_or_else(|_| Big(Box::new(value)), Small))
    }
}

macro_rules! arithmetic {
    ($($trait:ident $method:ident $checked:ident),*) => {$(
        impl $trait<&Int> for &Int {
            type Output = Int;
            #[inline]
            fn $method(self, other: &Int) -> Int {
                if let (Small(a), Small(b)) = (&self.0, &other.0) && let Some(result) = a.$checked(*b) {
                    return Int(Small(result));
                }
                #[cold]
                fn wide(a: &Int, b: &Int) -> Int {
                    a.big().$method(b.big()).into()
                }
                wide(self, other)
            }
        }
        arithmetic!(@forward $trait $method Int, Int, |a, b| (&a).$method(&b));
        arithmetic!(@forward $trait $method Int, &Int, |a, b| (&a).$method(b));
        arithmetic!(@forward $trait $method &Int, Int, |a, b| a.$method(&b));
        arithmetic!(@forward $trait $method Int, i64, |a, b| (&a).$method(&Int::from(b)));
        arithmetic!(@forward $trait $method &Int, i64, |a, b| a.$method(&Int::from(b)));
    )*};
    (@forward $trait:ident $method:ident $left:ty, $right:ty, |$a:ident, $b:ident| $body:expr) => {
        impl $trait<$right> for $left {
            type Output = Int;
            #[inline]
            fn $method(self, $b: $right) -> Int {
                let $a = self;
                $body
            }
        }
    };
}

arithmetic!(Add add checked_add, Sub sub checked_sub, Mul mul checked_mul);

impl AddAssign<Int> for Int {
    #[inline]
    fn add_assign(&mut self, other: Int) {
        *self = &*self + &other;
    }
}

impl Neg for &Int {
    type Output = Int;
    #[inline]
    fn neg(self) -> Int {
        Int::ZERO - self
    }
}

impl Neg for Int {
    type Output = Int;
    #[inline]
    fn neg(self) -> Int {
        -&self
    }
}

impl std::iter::Sum for Int {
    fn sum<I: Iterator<Item = Int>>(terms: I) -> Int {
        terms.fold(Int::ZERO, |sum, term| sum + term)
    }
}

impl std::iter::Product for Int {
    fn product<I: Iterator<Item = Int>>(factors: I) -> Int {
        factors.fold(Int::ONE, |product, factor| product * factor)
    }
}

impl Ord for Int {
    #[inline]
    fn cmp(&self, other: &Int) -> Ordering {
        match (&self.0, &other.0) {
            (Small(a), Small(b)) => a.cmp(b),
            _ => self.big().cmp(&other.big()),
        }
    }
}

impl PartialOrd for Int {
    #[inline]
    fn partial_cmp(&self, other: &Int) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Int {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.big().fmt(f)
    }
}

impl fmt::Debug for Int {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_wide_arithmetic_at_the_edge_of_a_word() {
        let edges = [i64::MIN, i64::MIN + 1, -7, -2, -1, 0, 1, 2, 7, i64::MAX].map(i128::from);
        for (a, b) in edges.iter().flat_map(|&a| edges.map(|b| (a, b))) {
            let (x, y) = (Int::from(a), Int::from(b));
            assert_eq!([&x + &y, &x - &y, &x * &y, -&x], [a + b, a - b, a * b, -a].map(Int::from));
            if b != 0 {
                let floor = (a * b.signum()).div_euclid(b.abs());
                assert_eq!([x.quotient(&y), x.floor_div(&y)], [a / b, floor].map(Int::from));
            }
        }
    }
}
