//! `math.h`, and the numbers of `stdlib.h`. The transcendental functions are the host's. `cbrt` is left out, since
//! Rust has one of its own that rounds otherwise than glibc's.

use super::strings::is_space;
use super::{Arguments, EDOM, EINVAL, ERANGE, Native};
use crate::interpret::{Machine, Step, Value, undefined, unknown};
use crate::{FloatType, Type};

type Functions = (fn(f64, f64) -> f64, fn(f32, f32) -> f32);

/// The function on `double`s and on `float`s. One that takes one argument ignores the second.
fn function(name: &str) -> Option<Functions> {
    macro_rules! table {
        ($($($name:literal)|+ => |$x:ident, $y:pat_param| $body:expr,)*) => {
            match name {
                $($($name)|+ => Some((|$x: f64, $y: f64| $body, |$x: f32, $y: f32| $body)),)*
                _ => None,
            }
        };
    }
    table! {
        "sin" => |x, _| x.sin(), "cos" => |x, _| x.cos(), "tan" => |x, _| x.tan(),
        "asin" => |x, _| x.asin(), "acos" => |x, _| x.acos(), "atan" => |x, _| x.atan(), "atan2" => |x, y| x.atan2(y),
        "sinh" => |x, _| x.sinh(), "cosh" => |x, _| x.cosh(), "tanh" => |x, _| x.tanh(),
        "exp" => |x, _| x.exp(), "exp2" => |x, _| x.exp2(), "expm1" => |x, _| x.exp_m1(), "pow" => |x, y| x.powf(y),
        "log" => |x, _| x.ln(), "log2" => |x, _| x.log2(), "log10" => |x, _| x.log10(), "log1p" => |x, _| x.ln_1p(),
        "sqrt" => |x, _| x.sqrt(), "hypot" => |x, y| x.hypot(y),
        "fabs" => |x, _| x.abs(), "copysign" => |x, y| x.copysign(y), "fmod" => |x, y| x % y,
        "fmin" => |x, y| x.min(y), "fmax" => |x, y| x.max(y),
        "floor" => |x, _| x.floor(), "ceil" => |x, _| x.ceil(), "trunc" => |x, _| x.trunc(),
        "round" | "lround" | "llround" => |x, _| x.round(),
        "rint" | "nearbyint" | "lrint" | "llrint" => |x, _| x.round_ties_even(),
    }
}

fn function_or_its_float_form(name: &str) -> Option<Functions> {
    function(name).or_else(|| function(name.strip_suffix('f')?))
}

pub fn find(name: &str) -> Option<Native> {
    Some(match name.trim_start_matches("__isoc23_") {
        _ if function_or_its_float_form(name).is_some() => mathematical,
        "abs" | "labs" | "llabs" => |_, call| match (call.signed(0)?, call.int(0)?) {
            (negative @ ..0, bits) if negative.unsigned_abs() == bits => {
                undefined("a signed integer overflow")
            }
            (number, _) => Ok(Value::Bits(number.unsigned_abs())),
        },
        "atoi" | "atol" | "atoll" | "strtol" | "strtoll" | "strtoul" | "strtoull" => parse_integer,
        "atof" | "strtod" | "strtof" => parse_float,
        _ => return None,
    })
}

/// The arguments as `double`s, and whether they are `float`s.
fn floats(call: &Arguments) -> Step<([f64; 2], bool)> {
    let bits = [call.int(0)?, call.int(call.values.len().min(2) - 1)?];
    match call.operands.first().map(|operand| &operand.ty) {
        Some(Type::Float(FloatType::DOUBLE)) => Ok((bits.map(f64::from_bits), false)),
        Some(Type::Float(FloatType::FLOAT)) => {
            Ok((bits.map(|bits| f32::from_bits(bits as u32).into()), true))
        }
        _ => unknown(format!("`{}` on this type is not supported", call.name)),
    }
}

fn float_result(call: &Arguments, number: f64) -> Value {
    Value::Bits(match call.result {
        Type::Float(FloatType::FLOAT) => (number as f32).to_bits().into(),
        Type::Int(_) => number as i64 as u64,
        _ => number.to_bits(),
    })
}

fn mathematical(machine: &mut Machine, call: &Arguments) -> Step<Value> {
    let ((double, float), ([x, y], is_float)) =
        (function_or_its_float_form(call.name).expect("it was found by this name"), floats(call)?);
    let result = if is_float { float(x as f32, y as f32).into() } else { double(x, y) };
    if matches!(call.result, Type::Int(_)) && !(i64::MIN as f64..i64::MAX as f64).contains(&result) {
        return unknown(format!("`{}` has no one result on a number that does not fit", call.name));
    }
    let grows = call.name.starts_with("exp") || call.name.starts_with("pow");
    let underflows = grows && result == 0.0 && x != 0.0;
    if result.is_nan() && !x.is_nan() && !y.is_nan() {
        machine.set_errno(EDOM)?;
    } else if (result.is_infinite() || underflows) && x.is_finite() && y.is_finite() {
        machine.set_errno(ERANGE)?;
    }
    Ok(float_result(call, result))
}

pub fn integer_power(_: &mut Machine, call: &Arguments) -> Step<Value> {
    let (([x, _], is_float), power) = (floats(call)?, call.signed(1)? as i32);
    Ok(float_result(call, if is_float { (x as f32).powi(power).into() } else { x.powi(power) }))
}

/// The text after any blanks, in lower case, and how many blanks there were. After a sign, it is read only for as
/// long as the next character `continues` it, since what follows a number need not be initialised.
fn numeral(
    machine: &mut Machine,
    start: &Value,
    continues: impl Fn(&str, char) -> bool,
) -> Step<(String, u64)> {
    let (blanks, mut text) = (machine.scan(start, u64::MAX, |byte| !is_space(&byte))?, String::new());
    loop {
        let next = char::from(machine.byte(&start.offset(blanks + text.len() as u64))?.to_ascii_lowercase());
        if !(text.is_empty() && "+-".contains(next) || continues(text.trim_start_matches(['+', '-']), next)) {
            return machine.charge(text.len() as u64).map(|()| (text, blanks));
        }
        text.push(next);
    }
}

/// Tells the caller of a `strto` function where the number ended.
fn report_end(machine: &mut Machine, call: &Arguments, blanks: u64, length: usize) -> Step<()> {
    if call.name.starts_with("ato") || call.int(1)? == 0 {
        return Ok(());
    }
    let end = call.value(0)?.offset(if length == 0 { 0 } else { blanks + length as u64 });
    machine.store(call.value(1)?, &end, &Type::POINTER, 1)
}

fn parse_integer(machine: &mut Machine, call: &Arguments) -> Step<Value> {
    let asked = if call.name.starts_with("ato") { 10 } else { call.int(2)? };
    if asked == 1 || asked > 36 {
        return machine.set_errno(EINVAL).map(|()| Value::Bits(0));
    }
    let (text, blanks) = numeral(machine, call.value(0)?, |text, next| match (asked, next) {
        (0 | 16, 'x') | (0 | 2, 'b') if text == "0" => true,
        (0, _) => next.is_digit(if text.starts_with("0x") { 16 } else { 10 }),
        _ => next.is_digit(asked as u32),
    })?;
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(&text);
    let after_prefix = |prefix, base| {
        unsigned.strip_prefix(prefix).filter(|rest: &&str| rest.starts_with(|c: char| c.is_digit(base)))
    };
    let (digits, base) = match asked {
        0 | 16 if let Some(digits) = after_prefix("0x", 16) => (digits, 16),
        0 | 2 if let Some(digits) = after_prefix("0b", 2).filter(|_| call.name.starts_with("__isoc23_")) => {
            (digits, 2)
        }
        0 => (unsigned, if unsigned.starts_with('0') { 8 } else { 10 }),
        _ => (unsigned, asked as u32),
    };
    let values: Vec<u32> = digits.chars().map_while(|c| c.to_digit(base)).collect();
    report_end(
        machine,
        call,
        blanks,
        if values.is_empty() { 0 } else { text.len() - digits.len() + values.len() },
    )?;
    let size =
        values.iter().fold(0i128, |size, &digit| (size * i128::from(base) + i128::from(digit)).min(1 << 65));
    let (number, width) =
        (if text.starts_with('-') { -size } else { size }, machine.layout.bits(call.result).clamp(1, 64));
    let fitted = match call.name.contains("toul") {
        true if size >> width != 0 => -1,
        true => return Ok(Value::Bits(number as u64)),
        false => number.clamp(-1 << (width - 1), (1 << (width - 1)) - 1),
    };
    if fitted != number {
        if call.name.starts_with("ato") {
            return undefined(format!("a call of `{}` on a number that its result cannot hold", call.name));
        }
        machine.set_errno(ERANGE)?;
    }
    Ok(Value::Bits(fitted as u64))
}

fn parse_float(machine: &mut Machine, call: &Arguments) -> Step<Value> {
    let (text, blanks) = numeral(machine, call.value(0)?, |text, next| match next {
        '0'..='9' => !text.starts_with(['i', 'n']),
        '.' => !text.contains(['.', 'e', 'i', 'n']),
        'e' => !text.is_empty() && !text.contains(['e', 'i', 'n']),
        '+' | '-' => text.ends_with('e'),
        _ => ["infinity", "nan(", "0x"]
            .iter()
            .any(|word| word.strip_prefix(text).is_some_and(|rest| rest.starts_with(next))),
    })?;
    if text.contains(['x', '(']) {
        return unknown(format!(
            "`{}` on a hexadecimal number or a NaN's payload is not supported",
            call.name
        ));
    }
    machine.spend((text.len() as u64).pow(2) / 16)?;
    let length = (1..=text.len()).rfind(|&length| text[..length].parse::<f64>().is_ok()).unwrap_or(0);
    report_end(machine, call, blanks, length)?;
    let text = &text[..length];
    let number =
        if call.name == "strtof" { text.parse::<f32>().map(f64::from) } else { text.parse() }.unwrap_or(0.0);
    let has_digits =
        text.split('e').next().is_some_and(|digits| digits.contains(|c| ('1'..='9').contains(&c)));
    if has_digits && !(if call.name == "strtof" { (number as f32).is_normal() } else { number.is_normal() }) {
        machine.set_errno(ERANGE)?;
    }
    Ok(float_result(call, number))
}
