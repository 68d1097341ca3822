//! Literals.

use quod_ir::{FloatType, IntType};
use quod_math::{Integer, Rational};

use super::Parser;
use crate::ast::{Literal, TOO_LARGE};
use crate::error::{Error, Result};
use crate::lexer::Kind;

const MAX_DIGITS: usize = 1000;

impl Parser<'_> {
    pub(super) fn literal(&mut self) -> Result<Option<Literal>> {
        let negative = self.is_operator("-") && self.ahead(1).kind == Kind::Number;
        self.at += usize::from(negative);
        let token = self.peek();
        let literal = match token.kind {
            Kind::Number => number(token.text, negative, self.is_scala_3 || self.may_be_scala_3)
                .map_err(|cause| Error::invalid(token.span, cause))?,
            Kind::Text => Literal::Text(token.text.into()),
            _ if self.is("true") || self.is("false") => Literal::Bool(self.is("true")),
            _ => return Ok(None),
        };
        self.advance();
        Ok(Some(literal))
    }
}

fn number(text: &str, negative: bool, may_be_scala_3: bool) -> std::result::Result<Literal, &'static str> {
    const MALFORMED: &str = "this is not a number";
    if text.len() > MAX_DIGITS {
        return Err("this number has too many digits");
    }
    let text = text.replace('_', "").to_ascii_lowercase();
    let sign = if negative { -1 } else { 1 };
    let (hex, radix) = text.strip_prefix("0b").map_or((text.strip_prefix("0x"), 16), |bits| (Some(bits), 2));
    if hex.is_none() && text.contains(['.', 'e', 'f', 'd']) {
        let width = if text.ends_with('f') { FloatType::F32 } else { FloatType::F64 };
        let decimal = text.strip_suffix(['f', 'd']).unwrap_or(&text);
        let rounded = match width {
            FloatType::F32 => decimal.parse::<f32>().map(f64::from),
            FloatType::F64 => decimal.parse(),
        };
        let rounded = rounded.map_err(|_| MALFORMED)?;
        let (mantissa, exponent) = decimal.split_once('e').unwrap_or((decimal, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let digits: Integer = format!("{whole}{fraction}").parse().map_err(|_| MALFORMED)?;
        let exponent = exponent
            .parse::<i16>()
            .ok()
            .filter(|_| rounded.is_finite() && (rounded != 0.0 || digits.is_zero()));
        let exponent = i32::from(exponent.ok_or("this number is out of range")?) - fraction.len() as i32;
        let scale = Rational::from(Integer::from(10).pow(exponent.unsigned_abs() as usize));
        let exact = Rational::from(digits * sign);
        return Ok(Literal::Float(
            if exponent < 0 { exact / scale } else { exact * scale },
            rounded * f64::from(sign),
            width,
        ));
    }
    let digits = hex.unwrap_or(&text);
    let (digits, ty) =
        digits.strip_suffix('l').map_or((digits, IntType::I32), |digits| (digits, IntType::I64));
    let magnitude =
        Integer::from_str_radix(digits, if hex.is_some() { radix } else { 10 }).map_err(|_| MALFORMED)?;
    let fills_the_bits = hex.is_some() && ty.bits().is_some_and(|bits| magnitude < Integer::ONE << bits);
    let value: Integer = magnitude * sign;
    let wrapped = ty.wrap(value.clone());
    let is_ambiguous = fills_the_bits && wrapped != value || negative && value.is_zero();
    match ty {
        IntType::I32 if may_be_scala_3 && is_ambiguous => Ok(Literal::Ambiguous(wrapped)),
        IntType::I32 if may_be_scala_3 => Ok(Literal::Int(value, ty)),
        _ if wrapped == value || fills_the_bits => Ok(Literal::Int(wrapped, ty)),
        IntType::I32 => Err(TOO_LARGE),
        _ => Err("this number is too large for a Long: write it as BigInt(\"...\")"),
    }
}
