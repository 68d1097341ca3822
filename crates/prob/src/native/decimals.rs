//! A compiler leaves only the bits of a literal, and folds `1.0 / 3` or `(double)0.1f` to one. This finds the number that
//! was meant.

use std::f64::consts::{E, PI};

use quod_cfg::{Constant, FloatType, Literal, Type};
use quod_math::Rational;

use super::{Author, Native};

/// A float is taken for a fraction if at most this share of the floats around it has so short a one.
const COINCIDENCE: f64 = 1e-3;

/// The likeliest number, and whether it is beyond doubt. `None` for one that is no number, and for e and
/// [the kin of π](of_pi), which are known by their doubles.
fn reading(float: f64, format: FloatType) -> Option<(Rational, bool)> {
    let exact = Rational::try_from(float).ok().filter(|_| ![PI, E].contains(&float))?;
    let (single, size) = (float as f32, float.abs());
    let (shortest, sure_digits, simplest, step, few_bits) = match format {
        FloatType::F32 => {
            let step = size * f64::from(f32::EPSILON);
            (single.to_string(), f32::DIGITS, Rational::simplest_from_f32(single)?, step, 16)
        }
        FloatType::F64 => {
            (float.to_string(), f64::DIGITS, Rational::simplest_from_f64(float)?, size * f64::EPSILON, 36)
        }
    };
    let digits = shortest.trim_matches(['-', '0', '.']).matches(char::is_numeric).count();
    let bits = f64::MANTISSA_DIGITS - (float.to_bits() | 1 << 52).trailing_zeros();
    let decimal = Rational::from_str_decimal(&shortest).ok()?;
    Some(match () {
        () if bits <= 8 => (exact, true),
        () if format == FloatType::F64 && f64::from(single) == float => match reading(float, FloatType::F32)?
        {
            // Either may have been written, as with `1e11f` and `99999997952.0`.
            (number, is_sure) if decimal == exact => (decimal, !is_sure || number == exact),
            widened => widened,
        },
        () if decimal == exact => (exact, true),
        () if digits <= sure_digits as usize => (decimal, true),
        () if float.fract() == 0.0 => (exact, true),
        () if simplest.denominator().to_f64().value().powi(2) * step < COINCIDENCE => (simplest, true),
        () if bits <= few_bits => (exact, bits <= few_bits - 4),
        () if format == FloatType::F64 && of_pi(float).is_some() => return None,
        () => (decimal, false),
    })
}

/// A short fraction that gives this double when multiplied by π, or with `true`, when divided by it: π/180, 2π, 180/π.
pub fn of_pi(float: f64) -> Option<(Rational, bool)> {
    let shares = (1..=360).map(|parts| (float / PI, parts, 8.0, false));
    let mut all = shares.chain([1, 2].map(|parts| (float * PI, parts, 360.0, true)));
    all.find_map(|(ratio, parts, most, divides)| {
        let (near, whole) = (ratio * f64::from(parts), (ratio * f64::from(parts)).round());
        ((1.0..=most).contains(&whole.abs()) && (near - whole).abs() <= 2.0 * f64::EPSILON * whole.abs())
            .then(|| (Rational::from(whole as i64) / Rational::from(parts), divides))
    })
}

/// Whether quod cannot tell which number a float in memory was written as.
pub fn is_doubtful(float: f64, format: FloatType) -> bool {
    float.is_finite() && reading(float, format).is_none_or(|(_, is_sure)| !is_sure)
}

/// The number that a float most likely stands for. It rounds to that float, or to a `float` that is equal to it.
pub fn decimal(float: f64, format: FloatType) -> Option<Rational> {
    reading(float, format).map(|(number, _)| number)
}

pub(super) fn find_decimal(constant: &mut Constant) {
    if let Constant::Literal(Type::Float(format), Literal::Float { exact, rounded }) = constant {
        *exact = decimal(*rounded, *format).unwrap_or_else(|| exact.clone());
    }
}

/// A float in the code that is neither a short decimal nor a short fraction. The compiler folds `0.1 + 0.2` to one.
pub fn doubtful_constant(native: &Native) -> Option<String> {
    let own =
        native.program.functions.iter().zip(&native.authors).filter(|(_, author)| **author != Author::Quod);
    own.flat_map(|(function, _)| &function.constants).find_map(|constant| {
        let &Constant::Literal(Type::Float(format), Literal::Float { rounded, .. }) = constant else {
            return None;
        };
        let (number, is_sure) = reading(rounded, format)?;
        (!is_sure).then(|| number.to_f64().value().to_string())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_constant_is_read_as_it_was_written() {
        let single = |float: f32| (f64::from(float), FloatType::F32);
        let double = |float: f64| (float, FloatType::F64);
        for ((float, format), number, is_sure) in [
            (single(0.1), "1/10", true),
            (single(1e11), "100000000000", true),
            (single(2_147_483_648.0), "2147483648", true),
            (single(1.0 / 32768.0), "1/32768", true),
            (single(1.0 / 255.0), "1/255", true),
            (single(1000.999), "1000999/1000", false),
            (single(10000.01), "1000001/100", false),
            (double(0.0), "0", true),
            (double(0.7f32.into()), "7/10", true),
            (double(0.1f32.into()), "1/10", true),
            (double(1e11f32.into()), "99999997952", false),
            (double(1.0009765625), "1025/1024", true),
            (double(1_700_000_000.000_1), "17000000000001/10000", true),
            (double(-1.0 / 3000.0), "-1/3000", true),
            (double(1.0 / 4_294_967_296.0), "1/4294967296", true),
            (double(0.1 + 0.2), "7500000000000001/25000000000000000", false),
        ] {
            assert_eq!(reading(float, format), Some((number.parse().unwrap(), is_sure)), "{float}");
        }
    }
}
