//! An exact fraction that is two machine words nearly always.

use std::cmp::Ordering;
use std::fmt;
use std::num::NonZeroI64;
use std::ops::{Add, AddAssign, Div, Mul, Neg, Sub};

use dashu::base::Gcd;

use crate::{Int, Rational};

/// A rational number of any size.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Ratio(Repr);

/// In lowest terms, over a positive number. `Big` holds only what `Small` cannot, so equality is structural.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Repr {
    Small(i64, NonZeroI64),
    Big(Box<Rational>),
}

use Repr::{Big, Small};

const UNIT: NonZeroI64 = NonZeroI64::new(1).unwrap();

impl Ratio {
    /// 0.
    pub const ZERO: Ratio = Ratio(Small(0, UNIT));
    /// 1.
    pub const ONE: Ratio = Ratio(Small(1, UNIT));
    /// -1.
    pub const NEG_ONE: Ratio = Ratio(Small(-1, UNIT));

    /// `above / below`, where `below` is not 0.
    pub fn new(above: i64, below: i64) -> Ratio {
        Ratio::reduced(above.into(), below.into())
    }

    fn reduced(above: i128, below: i128) -> Ratio {
        assert!(below != 0, "division by zero");
        let (above, below) = if below < 0 { (-above, -below) } else { (above, below) };
        let (Ok(above), Ok(below)) = (i64::try_from(above), i64::try_from(below)) else {
            return Rational::from_parts(above.into(), below.unsigned_abs().into()).into();
        };
        let common = if below == 1 || above.unsigned_abs() == 1 {
            1
        } else {
            above.unsigned_abs().gcd(below.unsigned_abs()) as i64
        };
        let (above, below) = if common == 1 { (above, below) } else { (above / common, below / common) };
        Ratio(Small(above, NonZeroI64::new(below).expect("it is positive")))
    }

    /// The same number in the general type.
    pub fn big(&self) -> Rational {
        match &self.0 {
            Small(above, below) => Rational::from_parts((*above).into(), below.get().unsigned_abs().into()),
            Big(value) => (**value).clone(),
        }
    }

    /// It has the sign.
    pub fn numerator(&self) -> Int {
        match &self.0 {
            Small(above, _) => (*above).into(),
            Big(value) => value.numerator().clone().into(),
        }
    }

    /// It is positive.
    pub fn denominator(&self) -> Int {
        match &self.0 {
            Small(_, below) => below.get().into(),
            Big(value) => crate::Integer::from(value.denominator().clone()).into(),
        }
    }

    /// -1, 0 or 1.
    #[inline]
    pub fn sign(&self) -> i64 {
        match &self.0 {
            Small(above, _) => above.signum(),
            Big(value) if **value > Rational::ZERO => 1,
            Big(_) => -1,
        }
    }

    /// Whether it is 0.
    #[inline]
    pub fn is_zero(&self) -> bool {
        matches!(self.0, Small(0, _))
    }

    /// Whether it is a whole number.
    pub fn is_integer(&self) -> bool {
        self.denominator() == Int::ONE
    }

    /// Its distance from 0.
    pub fn abs(&self) -> Ratio {
        if self.sign() < 0 { -self } else { self.clone() }
    }

    /// The greatest integer that is not above it.
    pub fn floor(&self) -> Ratio {
        match &self.0 {
            Small(above, UNIT) => (*above).into(),
            _ => self.numerator().floor_div(&self.denominator()).into(),
        }
    }

    /// The least integer that is not below it.
    pub fn ceil(&self) -> Ratio {
        -(-self).floor()
    }

    /// The greatest number of which both are whole multiples.
    pub fn gcd(&self, other: &Ratio) -> Ratio {
        let (mine, theirs) = (self.denominator(), other.denominator());
        let multiple = mine.quotient(&mine.gcd(&theirs)) * theirs;
        Ratio::from(self.numerator().gcd(&other.numerator())) / Ratio::from(multiple)
    }

    /// Its power.
    pub fn pow(&self, exponent: usize) -> Ratio {
        Ratio::from(self.numerator().pow(exponent)) / Ratio::from(self.denominator().pow(exponent))
    }

    /// How many bits its two parts take.
    pub fn bits(&self) -> usize {
        self.numerator().bits() + self.denominator().bits()
    }

    /// About the steps that it takes to calculate with it.
    #[inline]
    pub fn cost(&self) -> usize {
        match &self.0 {
            Small(..) => 1,
            Big(_) => 16 + (self.bits() / 32).saturating_pow(2),
        }
    }

    /// The nearest floating-point number.
    pub fn to_f64(&self) -> f64 {
        match &self.0 {
            Small(above, below) => *above as f64 / below.get() as f64,
            Big(value) => value.to_f64().value(),
        }
    }
}

impl From<i64> for Ratio {
    #[inline]
    fn from(value: i64) -> Ratio {
        Ratio(Small(value, UNIT))
    }
}

impl From<Int> for Ratio {
    fn from(value: Int) -> Ratio {
        value.small().map_or_else(|| value.rational().into(), Ratio::from)
    }
}

impl From<Rational> for Ratio {
    fn from(value: Rational) -> Ratio {
        let below = i64::try_from(value.denominator()).ok().and_then(NonZeroI64::new);
        match (i64::try_from(value.numerator()), below) {
            (Ok(above), Some(below)) => Ratio(Small(above, below)),
            _ => Ratio(Big(Box::new(value))),
        }
    }
}

macro_rules! arithmetic {
    ($trait:ident $method:ident, $whole:expr, $parts:expr) => {
        impl $trait<&Ratio> for &Ratio {
            type Output = Ratio;
            #[inline]
            fn $method(self, other: &Ratio) -> Ratio {
                if let (Small(a, UNIT), Small(c, UNIT)) = (&self.0, &other.0)
                    && let Some(result) = $whole(*a, *c)
                {
                    return Ratio(Small(result, UNIT));
                }
                #[inline(never)]
                fn general(left: &Ratio, right: &Ratio) -> Ratio {
                    let (Small(a, b), Small(c, d)) = (&left.0, &right.0) else {
                        return left.big().$method(right.big()).into();
                    };
                    let [a, b, c, d] = [*a, b.get(), *c, d.get()].map(i128::from);
                    let (above, below) = $parts(a, b, c, d);
                    Ratio::reduced(above, below)
                }
                general(self, other)
            }
        }
        arithmetic!(@forward $trait $method Ratio, Ratio, |a, b| (&a).$method(&b));
        arithmetic!(@forward $trait $method Ratio, &Ratio, |a, b| (&a).$method(b));
        arithmetic!(@forward $trait $method &Ratio, Ratio, |a, b| a.$method(&b));
    };
    (@forward $trait:ident $method:ident $left:ty, $right:ty, |$a:ident, $b:ident| $body:expr) => {
        impl $trait<$right> for $left {
            type Output = Ratio;
            #[inline]
            fn $method(self, $b: $right) -> Ratio {
                let $a = self;
                $body
            }
        }
    };
}

arithmetic!(Add add, i64::checked_add, |a, b, c, d| (a * d + c * b, b * d));
arithmetic!(Sub sub, i64::checked_sub, |a, b, c, d| (a * d - c * b, b * d));
arithmetic!(Mul mul, i64::checked_mul, |a, b, c, d| (a * c, b * d));
arithmetic!(Div div, by_unit, |a, b, c, d| (a * d, b * c));

#[inline]
fn by_unit(value: i64, divisor: i64) -> Option<i64> {
    matches!(divisor, 1 | -1).then(|| value.checked_mul(divisor)).flatten()
}

impl AddAssign<Ratio> for Ratio {
    #[inline]
    fn add_assign(&mut self, other: Ratio) {
        *self = &*self + &other;
    }
}

impl Neg for &Ratio {
    type Output = Ratio;
    #[inline]
    fn neg(self) -> Ratio {
        Ratio::ZERO - self
    }
}

impl Neg for Ratio {
    type Output = Ratio;
    #[inline]
    fn neg(self) -> Ratio {
        -&self
    }
}

impl std::iter::Sum for Ratio {
    fn sum<I: Iterator<Item = Ratio>>(terms: I) -> Ratio {
        terms.fold(Ratio::ZERO, |sum, term| sum + term)
    }
}

impl Ord for Ratio {
    #[inline]
    fn cmp(&self, other: &Ratio) -> Ordering {
        match (&self.0, &other.0) {
            (Small(a, b), Small(c, d)) => {
                (i128::from(*a) * i128::from(d.get())).cmp(&(i128::from(*c) * i128::from(b.get())))
            }
            _ => self.big().cmp(&other.big()),
        }
    }
}

impl PartialOrd for Ratio {
    #[inline]
    fn partial_cmp(&self, other: &Ratio) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Ratio {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.big().fmt(f)
    }
}

impl fmt::Debug for Ratio {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_big_fractions_at_the_edge_of_a_word() {
        let edges = [i64::MIN, i64::MIN + 1, -6, -1, 0, 1, 2, 9, i64::MAX];
        let over =
            |above| edges.into_iter().filter(|below| *below != 0).map(move |below| Ratio::new(above, below));
        let all: Vec<Ratio> = edges.into_iter().flat_map(over).collect();
        for (a, b) in all.iter().flat_map(|a| all.iter().map(move |b| (a, b))) {
            let (x, y) = (a.big(), b.big());
            assert_eq!([a + b, a - b, a * b], [&x + &y, &x - &y, &x * &y].map(Ratio::from));
            assert_eq!((a.cmp(b), a.floor().big()), (x.cmp(&y), x.floor().into()));
            if !b.is_zero() {
                assert_eq!(a / b, (x / y).into());
                assert!((a / a.gcd(b)).is_integer() && (b / a.gcd(b)).is_integer());
            }
        }
    }
}
