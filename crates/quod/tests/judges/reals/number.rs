//! Real numbers to 448 bits, each with a first-order bound on its error. `None` means that this was not enough.

use std::cell::RefCell;
use std::cmp::Ordering::{self, Equal, Greater, Less};

use astro_float::{BigFloat, Consts, Radix, RoundingMode, Sign};
use fastrand::Rng;

const BITS: usize = 448;
const NEAREST: RoundingMode = RoundingMode::ToEven;
const EXACT: f64 = f64::NEG_INFINITY;
/// Numbers of ordinary origin that agree to this many binary places are taken as equal.
const PLACES_OF_A_TIE: f64 = 330.0;

#[derive(Clone)]
pub struct Number {
    value: BigFloat,
    /// A binary logarithm.
    error: f64,
    /// Something huge or tiny went into it, so it may differ from another number by less than any precision shows.
    is_extreme: bool,
}

fn with_constants<T>(work: impl FnOnce(&mut Consts) -> T) -> T {
    thread_local!(static CONSTANTS: RefCell<Consts> = RefCell::new(Consts::new().unwrap()));
    CONSTANTS.with_borrow_mut(work)
}

/// The binary logarithm of the absolute value.
fn size(value: &BigFloat) -> f64 {
    match value.mantissa_digits().and_then(<[_]>::last).zip(value.exponent()) {
        Some((&top, exponent)) => (top as f64).log2() - 64.0 + f64::from(exponent),
        None => EXACT,
    }
}

/// Of binary logarithms.
fn sum(a: f64, b: f64) -> f64 {
    if a.min(b) == EXACT { a.max(b) } else { a.max(b) + (1.0 + (-(a - b).abs()).exp2()).log2() }
}

impl Number {
    fn rounded(value: BigFloat, error: f64, operands: &[&Number]) -> Number {
        let size = size(&value);
        let error = sum(error, size + 1.0 - BITS as f64);
        let is_extreme = size > error + 4.0 && size.abs() > 40.0;
        Number { value, error, is_extreme: is_extreme || operands.iter().any(|operand| operand.is_extreme) }
    }

    pub fn of(value: f64) -> Number {
        Number { value: BigFloat::from_f64(value, BITS), error: EXACT, is_extreme: false }
    }

    pub fn parse(text: &str) -> Number {
        let value = with_constants(|constants| match text {
            "Pi" => constants.pi(BITS, NEAREST),
            "E" => constants.e(BITS, NEAREST),
            _ => BigFloat::parse(text, Radix::Dec, BITS, NEAREST, constants),
        });
        assert!(!value.is_nan(), "{text}");
        Number::rounded(value, EXACT, &[])
    }

    /// Uniform between 0 and 1, in all its bits.
    pub fn unit(random: &mut Rng) -> Number {
        let words: Vec<_> = (0..BITS / 64).map(|_| random.u64(..)).collect();
        Number::rounded(BigFloat::from_words(&words, Sign::Pos, 0), EXACT, &[])
    }

    /// As a literal with about so many digits, if a `Double` can have it.
    pub fn literal(&self, digits: usize) -> Option<String> {
        let text = with_constants(|constants| self.value.format(Radix::Dec, NEAREST, constants)).ok()?;
        let (mantissa, exponent) = text.split_once('e').filter(|_| self.size().abs() < 1000.0)?;
        Some(format!("{}0e{exponent}", &mantissa[..mantissa.len().min(digits + 2)]))
    }

    /// For the result of a loop, which may have come as close to a fixed point as it likes.
    pub fn extreme(self) -> Number {
        Number { is_extreme: true, ..self }
    }

    fn size(&self) -> f64 {
        size(&self.value)
    }

    pub fn is_nan(&self) -> bool {
        self.value.is_nan()
    }

    fn sign(&self) -> Option<Ordering> {
        if self.size() > self.error + 8.0 {
            return Some(if self.value.is_negative() { Less } else { Greater });
        }
        (self.error == EXACT || !self.is_extreme && self.error < -PLACES_OF_A_TIE).then_some(Equal)
    }

    /// `Some(None)` if either is NaN.
    pub fn order(&self, other: &Number) -> Option<Option<Ordering>> {
        if self.is_nan() || other.is_nan() { Some(None) } else { self.minus(other).sign().map(Some) }
    }

    fn negated(&self) -> Number {
        Number { value: self.value.neg(), ..*self }
    }

    pub fn plus(&self, other: &Number) -> Number {
        let value = self.value.add(&other.value, BITS, NEAREST);
        Number::rounded(value, sum(self.error, other.error), &[self, other])
    }

    pub fn minus(&self, other: &Number) -> Number {
        self.plus(&other.negated())
    }

    pub fn times(&self, other: &Number) -> Number {
        let error = sum(self.error + sum(other.size(), other.error), other.error + self.size());
        Number::rounded(self.value.mul(&other.value, BITS, NEAREST), error, &[self, other])
    }

    /// Infinities are left open.
    fn over(&self, other: &Number) -> Option<Number> {
        other.sign().filter(|sign| sign.is_ne())?;
        let value = self.value.div(&other.value, BITS, NEAREST);
        let error = sum(self.error, size(&value) + other.error) - other.size();
        Some(Number::rounded(value, error, &[self, other]))
    }

    fn floor(&self) -> Option<Number> {
        let nearest = self.plus(&Number::of(0.5)).value.floor();
        let nearest = (self.error < -10.0).then_some(Number { value: nearest, ..Number::of(0.0) })?;
        let floor =
            if self.minus(&nearest).sign()? == Less { nearest.minus(&Number::of(1.0)) } else { nearest };
        Some(Number { error: EXACT, ..floor })
    }

    fn towards_zero(&self) -> Option<Number> {
        if self.value.is_negative() { Some(self.negated().floor()?.negated()) } else { self.floor() }
    }

    /// `slope` gives the logarithm of the derivative's size, from that of the result.
    fn smooth(
        &self,
        function: fn(&BigFloat, usize, RoundingMode, &mut Consts) -> BigFloat,
        slope: impl Fn(f64) -> f64,
    ) -> Number {
        let value = with_constants(|constants| function(&self.value, BITS, NEAREST, constants));
        let error = self.error + slope(size(&value));
        Number::rounded(value, error, &[self])
    }

    /// A function of `scala.math`, or a conversion.
    pub fn unary(&self, name: &str) -> Option<Number> {
        Some(match name {
            "toInt" if self.is_nan() => Number::of(0.0),
            _ if self.is_nan() => self.clone(),
            "toInt" => (self.size() < 30.0).then(|| self.towards_zero())??,
            "-" => self.negated(),
            "abs" => Number { value: self.value.abs(), ..*self },
            "floor" => self.floor()?,
            "ceil" => self.negated().floor()?.negated(),
            "sqrt" | "log" if self.sign()? == Less => Number::of(f64::NAN),
            "sqrt" if self.sign()? == Equal => Number::of(0.0),
            "sqrt" => self.smooth(|x, bits, mode, _| x.sqrt(bits, mode), |root| -root),
            "log" if self.sign()? == Greater => self.smooth(BigFloat::ln, |_| -self.size()),
            _ if self.error > -10.0 || self.size() > 100.0 => return None,
            // To round a function of a tiny number correctly takes very long.
            "exp" | "cos" | "sin" | "atan" if self.size() < -400.0 => {
                let value = Number::of(f64::from(matches!(name, "exp" | "cos"))).value;
                Number::rounded(value, sum(self.size(), self.error), &[self])
            }
            "exp" if self.size() < 20.0 => self.smooth(BigFloat::exp, |power| power),
            "sin" => self.smooth(BigFloat::sin, |_| 0.0),
            "cos" => self.smooth(BigFloat::cos, |_| 0.0),
            "tan" => self.unary("sin")?.over(&self.unary("cos")?)?,
            "atan" => self.smooth(BigFloat::atan, |_| 0.0),
            _ => return None,
        })
    }

    pub fn binary(&self, name: &str, other: &Number) -> Option<Number> {
        Some(match name {
            "pow" if !other.is_nan() && other.sign()? == Equal => Number::of(1.0),
            _ if self.is_nan() || other.is_nan() => Number::of(f64::NAN),
            "+" => self.plus(other),
            "-" => self.minus(other),
            "*" => self.times(other),
            "/" => self.over(other)?,
            "%" => self.minus(&other.times(&self.over(other)?.towards_zero()?)),
            "min" | "max" => {
                if (self.order(other)? == Some(Less)) == (name == "min") { self } else { other }.clone()
            }
            "pow" => self.power(other)?,
            "atan2" => self.angle(other)?,
            _ => unreachable!("{name}"),
        })
    }

    fn power(&self, exponent: &Number) -> Option<Number> {
        let is_whole = |number: &Number| Some(number.minus(&number.floor()?).sign()? == Equal);
        let size = || self.unary("abs")?.unary("log")?.times(exponent).unary("exp");
        match self.sign()? {
            Equal => (exponent.sign()? == Greater).then(|| Number::of(0.0)),
            Less if !is_whole(exponent)? => Some(Number::of(f64::NAN)),
            Less if !is_whole(&exponent.times(&Number::of(0.5)))? => Some(size()?.negated()),
            _ => size(),
        }
    }

    fn angle(&self, x: &Number) -> Option<Number> {
        let principal = self.over(x)?.unary("atan")?;
        Some(match x.sign()? {
            Greater => principal,
            _ if self.sign()? == Less => principal.minus(&Number::parse("Pi")),
            _ => principal.plus(&Number::parse("Pi")),
        })
    }
}
