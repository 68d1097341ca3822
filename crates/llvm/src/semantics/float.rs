//! Floating point, defined as IEEE 754 does: compute the exact result, then round it once.

use std::cmp::Ordering;

use dashu::base::{BitTest, DivRem, SquareRoot, UnsignedAbs};
use dashu::integer::{IBig, UBig};

use super::{Choice, Lane, integer};
use crate::op::{Flags, FloatOp, OnNan, Rounding, Sign, named};
use crate::{FloatType, Scalar};

/// Makes a choice of so many bits.
pub type Choose<'a> = dyn FnMut(Choice, u32) -> UBig + 'a;

/// A float as it is written.
#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    /// A sign, digits and a power of ten.
    Decimal(bool, UBig, i32),
    /// Bits in a format, and whether the literal only suits that format.
    Pattern(UBig, FloatType, bool),
}

impl Literal {
    /// `None` if the text is no float.
    pub fn parse(text: &str) -> Option<Literal> {
        let (negative, unsigned) = (text.starts_with('-'), text.trim_start_matches(['-', '+']));
        let hex = |digits: &str| UBig::from_str_radix(digits, 16).ok();
        let double = |bits: u64| {
            Some(Literal::Pattern((bits | u64::from(negative) << 63).into(), FloatType::DOUBLE, false))
        };
        if let Some(digits) = text.strip_prefix("0x") {
            let own = |name, bits: UBig| {
                named(&FloatType::NAMED, name)
                    .filter(|float| bits.bit_len() <= float.bits() as usize)
                    .map(|float| Literal::Pattern(bits, float, true))
            };
            return match digits.split_at_checked(1)? {
                ("H", digits) => own("half", hex(digits)?),
                ("R", digits) => own("bfloat", hex(digits)?),
                ("L", digits) if digits.len() == 32 => {
                    own("fp128", hex(&digits[16..])? << 64 | hex(&digits[..16])?)
                }
                _ => double(u64::from_str_radix(digits, 16).ok()?),
            };
        }
        match unsigned {
            "inf" => return double(0x7ff0 << 48),
            "nan" | "qnan" => return double(0x7ff8 << 48),
            _ => {}
        }
        let (number, power) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let power = power
            .parse::<i32>()
            .ok()
            .filter(|power| power.unsigned_abs() < 10_000 && number.len() < 10_000)?;
        Some(Literal::Decimal(
            negative,
            format!("{whole}{fraction}").parse().ok()?,
            power - fraction.len() as i32,
        ))
    }

    /// The one format that it suits, if there is only one.
    pub fn own_type(&self) -> Option<FloatType> {
        if let Literal::Pattern(_, float, true) = self { Some(*float) } else { None }
    }

    /// Rounded to a format.
    pub fn bits(&self, to: FloatType) -> UBig {
        match self {
            Literal::Pattern(bits, from, _) => match decode(*from, bits) {
                Number::Nan => {
                    let payload = Some(payload(*from, to, bits)).filter(|payload| !payload.is_zero());
                    assemble(to, is_negative(*from, bits), infinity(to) | payload.unwrap_or(quiet_bit(to)))
                }
                number => encode(to, &number),
            },
            Literal::Decimal(negative, digits, power) => {
                let scale = UBig::from(10u8).pow(power.unsigned_abs() as usize);
                let (top, bottom) =
                    if *power < 0 { (digits.clone(), scale) } else { (digits * scale, UBig::ONE) };
                encode(to, &quotient(*negative, &top, &bottom, 0))
            }
        }
    }
}

#[derive(Clone, Debug)]
enum Number {
    Nan,
    Infinite(bool),
    /// A sign, and `significand * 2^exponent`.
    Finite(bool, UBig, i64),
}

use Number::{Finite, Infinite, Nan};

/// More bits than any format keeps, so that an inexact quotient or root can end in a sticky bit.
const SPARE_BITS: usize = 128;

fn infinity(float: FloatType) -> UBig {
    ((UBig::ONE << float.exponent as usize) - UBig::ONE) << float.fraction as usize
}

fn quiet_bit(float: FloatType) -> UBig {
    UBig::ONE << (float.fraction as usize - 1)
}

/// Whether its sign bit is set.
pub fn is_negative(float: FloatType, bits: &UBig) -> bool {
    bits.bit(float.bits() as usize - 1)
}

fn magnitude(float: FloatType, bits: &UBig) -> UBig {
    integer::wrap(bits.clone().into(), float.bits() - 1)
}

fn assemble(float: FloatType, negative: bool, magnitude: UBig) -> UBig {
    UBig::from(negative) << (float.bits() as usize - 1) | magnitude
}

/// A NaN's fraction, aligned at its top.
fn payload(from: FloatType, to: FloatType, bits: &UBig) -> UBig {
    integer::wrap(bits.clone().into(), from.fraction) << to.fraction as usize >> from.fraction as usize
}

fn lowest_exponent(float: FloatType) -> i64 {
    2 - (1 << (float.exponent - 1)) - i64::from(float.fraction)
}

fn decode(float: FloatType, bits: &UBig) -> Number {
    let (negative, magnitude) = (is_negative(float, bits), magnitude(float, bits));
    match magnitude.cmp(&infinity(float)) {
        Ordering::Greater => Nan,
        Ordering::Equal => Infinite(negative),
        Ordering::Less => {
            let steps = usize::try_from(&magnitude >> float.fraction as usize).unwrap_or(0).saturating_sub(1);
            Finite(
                negative,
                magnitude - (UBig::from(steps) << float.fraction as usize),
                lowest_exponent(float) + steps as i64,
            )
        }
    }
}

/// `significand * 2^exponent`, rounded to an integer.
fn round(negative: bool, significand: &UBig, exponent: i64, rounding: Rounding) -> UBig {
    let Ok(places) = usize::try_from(-exponent) else { return significand << exponent as usize };
    let (whole, rest) = significand.div_rem(UBig::ONE << places);
    let against_half = (&rest << 1).cmp(&(UBig::ONE << places));
    let away = match rounding {
        Rounding::NearestEven => against_half.is_gt() || against_half.is_eq() && whole.bit(0),
        Rounding::NearestAway => against_half.is_ge(),
        Rounding::Up => !negative && !rest.is_zero(),
        Rounding::Down => negative && !rest.is_zero(),
        Rounding::TowardZero => false,
    };
    whole + UBig::from(away)
}

fn encode(float: FloatType, number: &Number) -> UBig {
    encode_rounding(float, number, Rounding::NearestEven)
}

fn encode_rounding(float: FloatType, number: &Number, rounding: Rounding) -> UBig {
    match number {
        Nan => infinity(float) | quiet_bit(float),
        Infinite(negative) => assemble(float, *negative, infinity(float)),
        Finite(negative, significand, _) if significand.is_zero() => assemble(float, *negative, UBig::ZERO),
        Finite(negative, significand, exponent) => {
            let unit = (exponent + significand.bit_len() as i64 - 1 - i64::from(float.fraction))
                .max(lowest_exponent(float));
            let steps = UBig::from((unit - lowest_exponent(float)) as u64) << float.fraction as usize;
            let magnitude = steps + round(*negative, significand, exponent - unit, rounding);
            let inward = if *negative { Rounding::Up } else { Rounding::Down };
            let stays_finite = rounding == inward || rounding == Rounding::TowardZero;
            assemble(float, *negative, magnitude.min(infinity(float) - UBig::from(stays_finite)))
        }
    }
}

/// The nearest float.
pub fn from_integer(float: FloatType, value: &IBig) -> UBig {
    encode(float, &Finite(*value < IBig::ZERO, value.unsigned_abs(), 0))
}

/// Rounds to another format. A NaN keeps the top of its payload.
pub fn convert(from: FloatType, to: FloatType, bits: &UBig) -> UBig {
    Literal::Pattern(bits.clone(), from, false).bits(to)
}

/// Drops the leading bit that `x86_fp80` stores, which gives [`FloatType::EXTENDED`].
pub fn from_x87(bits: &UBig) -> UBig {
    bits >> 64 << 63 | integer::wrap(bits.clone().into(), 63)
}

/// Puts that bit back.
pub fn to_x87(bits: &UBig) -> UBig {
    let is_normal = !(magnitude(FloatType::EXTENDED, bits) >> 63).is_zero();
    (bits >> 63 << 1 | UBig::from(is_normal)) << 63 | integer::wrap(bits.clone().into(), 63)
}

/// Whether it is a NaN, quiet or signalling.
pub fn is_nan(float: FloatType, bits: &UBig) -> bool {
    class(float, bits) <= 2
}

/// The bit that `llvm.is.fpclass` gives the value's class.
pub fn class(float: FloatType, bits: &UBig) -> u32 {
    let rank = match decode(float, bits) {
        Nan => return if (bits & quiet_bit(float)).is_zero() { 1 } else { 2 },
        Infinite(_) => 3,
        Finite(_, significand, _) if significand.is_zero() => 0,
        Finite(_, significand, _) => 1 + u32::from(significand.bit(float.fraction as usize)),
    };
    if is_negative(float, bits) { 32 >> rank } else { 64 << rank }
}

/// The shortest decimal that reads back as the same number, if a `double` can hold it.
pub fn show(float: FloatType, bits: &UBig) -> String {
    let double =
        u64::try_from(encode(FloatType::DOUBLE, &decode(float, bits))).map_or(f64::NAN, f64::from_bits);
    match class(float, bits) {
        1 => "signalling NaN".into(),
        2 => "NaN".into(),
        _ if float.bits() <= 32 => format!("{:?}", double as f32),
        _ if float == FloatType::DOUBLE => format!("{double:?}"),
        _ => format!("about {double:?}"),
    }
}

fn quotient(negative: bool, top: &UBig, bottom: &UBig, exponent: i64) -> Number {
    let extra = bottom.bit_len() + SPARE_BITS;
    let (whole, rest) = (top << extra).div_rem(bottom);
    Finite(negative, whole | UBig::from(!rest.is_zero()), exponent - extra as i64)
}

fn sum(a: &Number, b: &Number, rounding: Rounding) -> Number {
    match (a, b) {
        (Nan, _) | (_, Nan) => Nan,
        (Infinite(x), Infinite(y)) if x != y => Nan,
        (Infinite(negative), _) | (_, Infinite(negative)) => Infinite(*negative),
        (Finite(s, x, e), Finite(t, y, f)) => {
            let scaled = |negative: bool, x: &UBig, own: i64| {
                IBig::from(x << (own - e.min(f)) as usize) * if negative { -1 } else { 1 }
            };
            let total: IBig = scaled(*s, x, *e) + scaled(*t, y, *f);
            let zero_sign = if rounding == Rounding::Down { *s || *t } else { *s && *t };
            Finite(total < IBig::ZERO || total.is_zero() && zero_sign, total.unsigned_abs(), *e.min(f))
        }
    }
}

fn product(a: &Number, b: &Number) -> Number {
    match (a, b) {
        (Nan, _) | (_, Nan) => Nan,
        (Infinite(_), Finite(_, x, _)) | (Finite(_, x, _), Infinite(_)) if x.is_zero() => Nan,
        (Finite(s, x, e), Finite(t, y, f)) => Finite(s != t, x * y, e + f),
        (Infinite(s) | Finite(s, ..), Infinite(t) | Finite(t, ..)) => Infinite(s != t),
    }
}

fn arithmetic(op: FloatOp, numbers: &[Number], rounding: Rounding) -> Number {
    let (a, b) = (&numbers[0], &numbers[numbers.len().min(2) - 1]);
    match (op, a, b) {
        (FloatOp::Add, ..) => sum(a, b, rounding),
        (FloatOp::Sub, ..) => sum(a, &product(b, &Finite(true, UBig::ONE, 0)), rounding),
        (FloatOp::Mul, ..) => product(a, b),
        (FloatOp::Fma | FloatOp::MulAdd, ..) => sum(&product(a, b), &numbers[2], rounding),
        (_, Nan, _)
        | (_, _, Nan)
        | (FloatOp::Div, Infinite(_), Infinite(_))
        | (FloatOp::Rem, Infinite(_), _) => Nan,
        (FloatOp::Div, Infinite(s), Finite(t, ..)) => Infinite(s != t),
        (FloatOp::Div, Finite(s, ..), Infinite(t)) => Finite(s != t, UBig::ZERO, 0),
        (FloatOp::Div, Finite(s, x, _), Finite(t, y, _)) if y.is_zero() => {
            if x.is_zero() {
                Nan
            } else {
                Infinite(s != t)
            }
        }
        (FloatOp::Div, Finite(s, x, e), Finite(t, y, f)) => quotient(s != t, x, y, e - f),
        (FloatOp::Rem, _, Finite(_, y, _)) if y.is_zero() => Nan,
        (FloatOp::Rem, Finite(s, x, e), Finite(_, y, f)) => {
            let unit = *e.min(f);
            Finite(*s, (x << (e - unit) as usize) % (y << (f - unit) as usize), unit)
        }
        (FloatOp::Sqrt, Finite(_, x, _), _) if x.is_zero() => a.clone(),
        (FloatOp::Sqrt, Finite(true, ..) | Infinite(true), _) => Nan,
        (FloatOp::Sqrt, Finite(_, x, e), _) => {
            let extra = 2 * SPARE_BITS as i64 + e.rem_euclid(2);
            let square = x << extra as usize;
            let root = square.sqrt();
            Finite(false, &root | UBig::from(root.sqr() != square), (e - extra) / 2)
        }
        (FloatOp::Integral(rounding), Finite(s, x, e), _) => Finite(*s, round(*s, x, *e, rounding), 0),
        (FloatOp::Fraction, Finite(s, x, _), _) => Finite(*s, x.clone(), -(x.bit_len() as i64)),
        _ => a.clone(),
    }
}

/// Applies `nnan`, `ninf` and `nsz` to an operand or a result.
pub fn restrict(float: FloatType, flags: Flags, bits: UBig, place: u8, choose: &mut Choose) -> Lane {
    match decode(float, &bits) {
        Nan if flags.has(Flags::NNAN) => None,
        Infinite(_) if flags.has(Flags::NINF) => None,
        Finite(negative, significand, _) if significand.is_zero() && flags.has(Flags::NSZ) => {
            Some(assemble(float, negative != choose(Choice::ZeroSign(place), 1).is_one(), UBig::ZERO))
        }
        _ => Some(bits),
    }
}

fn some_nan(from: FloatType, to: FloatType, args: &[UBig], may_signal: bool, choose: &mut Choose) -> UBig {
    let choice = usize::try_from(choose(Choice::Nan, 4)).unwrap_or(0);
    let origin =
        (choice >> 2).checked_sub(1).and_then(|index| args.get(index)).filter(|bits| class(from, bits) <= 2);
    let payload = origin.map_or(UBig::ZERO, |bits| payload(from, to, bits));
    let as_it_is = may_signal && choice & 2 != 0 && !payload.is_zero();
    assemble(to, choice & 1 == 1, infinity(to) | if as_it_is { payload } else { payload | quiet_bit(to) })
}

/// Orders numbers, with -0 below +0.
fn rank(float: FloatType, bits: &UBig) -> IBig {
    let magnitude = IBig::from(magnitude(float, bits));
    if is_negative(float, bits) { !magnitude } else { magnitude }
}

/// `None` stands for a NaN.
fn extremum(
    float: FloatType,
    args: &[UBig],
    wanted: Ordering,
    on_nan: OnNan,
    choose: &mut Choose,
) -> Option<UBig> {
    let classes = [class(float, &args[0]), class(float, &args[1])];
    let latitude = on_nan == OnNan::IgnoreQuiet && choose(Choice::Latitude, 1).is_one();
    let first = match classes.map(|class| class <= 2) {
        [false, false] => rank(float, &args[0]).cmp(&rank(float, &args[1])) == wanted,
        [true, true] => return None,
        _ if on_nan == OnNan::Propagate || latitude && classes.contains(&1) => return None,
        [_, second_is_nan] => second_is_nan,
    };
    Some(args[usize::from(!first)].clone())
}

/// `types` has those of the first operand and of the last.
pub fn operate(
    op: FloatOp,
    flags: Flags,
    args: Vec<UBig>,
    types: &[Scalar; 2],
    to: Scalar,
    choose: &mut Choose,
) -> Lane {
    operate_rounding(Rounding::NearestEven, op, flags, args, types, to, choose)
}

/// The same, in any rounding mode.
pub fn operate_rounding(
    rounding: Rounding,
    op: FloatOp,
    flags: Flags,
    mut args: Vec<UBig>,
    types: &[Scalar; 2],
    to: Scalar,
    choose: &mut Choose,
) -> Lane {
    if let FloatOp::FromInt(sign) = op {
        let is_poison = flags.has(Flags::NNEG) && args[0].bit(types[0].bits() as usize - 1);
        let value = integer::read(&args[0], sign, types[0].bits());
        let exact = Finite(value < IBig::ZERO, value.unsigned_abs(), 0);
        return (!is_poison).then(|| encode_rounding(to.format(), &exact, rounding));
    }
    let power = if op == FloatOp::Ldexp { args.pop() } else { None };
    let from = types[0].format();
    let args = args
        .into_iter()
        .zip(0..)
        .map(|(bits, place)| restrict(from, flags, bits, place, choose))
        .collect::<Option<Vec<_>>>()?;
    let mut numbers: Vec<Number> = args.iter().map(|bits| decode(from, bits)).collect();
    let known = match (op, &numbers[0]) {
        (FloatOp::Compare(orders), _) => {
            let classes = [class(from, &args[0]), class(from, &args[1])];
            let order = if classes[0] | classes[1] == 96 {
                Ordering::Equal
            } else {
                rank(from, &args[0]).cmp(&rank(from, &args[1]))
            };
            return Some(
                orders
                    .has(integer::order_bit(classes.iter().all(|&class| class > 2).then_some(order)))
                    .into(),
            );
        }
        (FloatOp::IsClass(classes), _) => return Some((class(from, &args[0]) & classes != 0).into()),
        (FloatOp::ToInt(sign) | FloatOp::ToIntSaturating(sign), number) => {
            return to_integer(number, sign, to.bits(), op != FloatOp::ToInt(sign));
        }
        (FloatOp::Exponent, Finite(_, x, e)) => {
            return Some(integer::wrap(
                if x.is_zero() { 0 } else { e + x.bit_len() as i64 }.into(),
                to.bits(),
            ));
        }
        (FloatOp::Exponent, _) => return Some(choose(Choice::Unspecified, to.bits())),
        (FloatOp::Neg, _) => Some(assemble(from, !is_negative(from, &args[0]), magnitude(from, &args[0]))),
        (FloatOp::Abs, _) => Some(magnitude(from, &args[0])),
        (FloatOp::CopySign, _) => {
            Some(assemble(from, is_negative(from, &args[1]), magnitude(from, &args[0])))
        }
        (FloatOp::Min(on_nan), _) => extremum(from, &args, Ordering::Less, on_nan, choose),
        (FloatOp::Max(on_nan), _) => extremum(from, &args, Ordering::Greater, on_nan, choose),
        _ => {
            if let (Some(power), Finite(_, _, exponent)) = (power, &mut numbers[0]) {
                let limit = IBig::ONE << 16;
                *exponent += i64::try_from(integer::signed(&power, types[1].bits()).clamp(-&limit, limit))
                    .unwrap_or(0);
            }
            let result = if op == FloatOp::MulAdd && choose(Choice::Latitude, 1).is_one() {
                sum(&decode(from, &encode(from, &product(&numbers[0], &numbers[1]))), &numbers[2], rounding)
            } else {
                arithmetic(op, &numbers, rounding)
            };
            (!matches!(result, Nan)).then(|| encode_rounding(to.format(), &result, rounding))
        }
    };
    let result =
        known.unwrap_or_else(|| some_nan(from, to.format(), &args, op != FloatOp::Canonicalize, choose));
    restrict(to.format(), flags, result, 3, choose)
}

fn to_integer(number: &Number, sign: Sign, bits: u32, saturate: bool) -> Lane {
    let (negative, size) = match number {
        Nan => return saturate.then_some(UBig::ZERO),
        Infinite(negative) => (*negative, UBig::ONE << bits as usize),
        Finite(negative, significand, exponent) => {
            (*negative, round(*negative, significand, *exponent, Rounding::TowardZero))
        }
    };
    let whole: IBig = IBig::from(size) * if negative { -1 } else { 1 };
    let clamped = integer::clamp(whole.clone(), sign, bits);
    (saturate || clamped == whole).then(|| integer::wrap(clamped, bits))
}
