//! Integer operations, defined by exact arithmetic: a result overflows if wrapping changes it.

use std::cmp::Ordering;

use dashu::base::{Abs, BitTest};
use dashu::integer::{IBig, UBig};

use super::{Lane, Undefined};
use crate::op::{Binary, Fact, Flags, Op, Orders, Sign};

/// The lowest bits, in two's complement.
pub fn wrap(value: IBig, bits: u32) -> UBig {
    value & ((UBig::ONE << bits as usize) - UBig::ONE)
}

/// Reads bits in two's complement.
pub fn signed(value: &UBig, bits: u32) -> IBig {
    IBig::from(value.clone()) - (IBig::from(value.bit(bits as usize - 1)) << bits as usize)
}

pub(super) fn read(value: &UBig, sign: Sign, bits: u32) -> IBig {
    if sign == Sign::Signed { signed(value, bits) } else { value.clone().into() }
}

pub(super) fn clamp(value: IBig, sign: Sign, bits: u32) -> IBig {
    let limit = IBig::ONE << (bits as usize - usize::from(sign == Sign::Signed));
    value.clamp(if sign == Sign::Signed { -&limit } else { IBig::ZERO }, limit - 1)
}

fn fits(value: IBig, sign: Sign, bits: u32) -> bool {
    clamp(value.clone(), sign, bits) == value
}

fn natural_sign(op: Binary) -> Sign {
    if matches!(op, Binary::SDiv | Binary::SRem | Binary::AShr) { Sign::Signed } else { Sign::Unsigned }
}

/// The result before it wraps.
fn exact(op: Binary, sign: Sign, a: &UBig, b: &UBig, bits: u32) -> IBig {
    let (x, y) = (read(a, sign, bits), read(b, sign, bits));
    let amount = usize::try_from(b).unwrap_or(usize::MAX).min(bits as usize);
    match op {
        Binary::Add => x + y,
        Binary::Sub => x - y,
        Binary::Mul => x * y,
        Binary::UDiv | Binary::SDiv if y.is_zero() => if x < IBig::ZERO { 1 } else { -1 }.into(),
        Binary::URem | Binary::SRem if y.is_zero() => x,
        Binary::UDiv | Binary::SDiv => x / y,
        Binary::URem | Binary::SRem => x % y,
        Binary::Shl => x << amount,
        Binary::LShr | Binary::AShr => x >> amount,
        Binary::And => x & y,
        Binary::Or => x | y,
        Binary::Xor => x ^ y,
    }
}

/// Fails if the operation is a division that is undefined on these operands.
pub fn check_division(op: &Op, args: &[Lane], bits: u32) -> Result<(), Undefined> {
    let Op::Binary(op) = *op else { return Ok(()) };
    let lowest = UBig::ONE << (bits as usize - 1);
    let is_undefined = args[1].as_ref().is_none_or(|divisor| {
        let may_be_lowest = args[0].as_ref().is_none_or(|dividend| *dividend == lowest);
        divisor.is_zero()
            || natural_sign(op) == Sign::Signed && signed(divisor, bits) == IBig::NEG_ONE && may_be_lowest
    });
    if op.divides() && is_undefined { Err(Undefined) } else { Ok(()) }
}

pub(crate) fn order_bit(order: Option<Ordering>) -> u8 {
    match order {
        Some(Ordering::Less) => Orders::LESS,
        Some(Ordering::Equal) => Orders::EQUAL,
        Some(Ordering::Greater) => Orders::GREATER,
        None => Orders::UNORDERED,
    }
}

fn binary(op: Binary, flags: Flags, a: &UBig, b: &UBig, bits: u32) -> Option<IBig> {
    let (sign, is_shift) = (natural_sign(op), matches!(op, Binary::Shl | Binary::LShr | Binary::AShr));
    let result = exact(op, sign, a, b, bits);
    let wraps = |flag, sign| flags.has(flag) && !fits(exact(op, sign, a, b, bits), sign, bits);
    let undone =
        || if is_shift { &result << usize::try_from(b).unwrap_or(0) } else { &result * read(b, sign, bits) };
    let is_poison = is_shift && *b >= bits.into()
        || wraps(Flags::NUW, Sign::Unsigned)
        || wraps(Flags::NSW, Sign::Signed)
        || flags.has(Flags::EXACT) && undone() != read(a, sign, bits)
        || flags.has(Flags::DISJOINT) && !(a & b).is_zero();
    (!is_poison).then_some(result)
}

fn holds(fact: Fact, a: &UBig, b: &UBig, bits: u32) -> bool {
    match fact {
        Fact::PowerOf2 => a.count_ones() == 1,
        Fact::PowerOf2OrZero => a.count_ones() <= 1,
        Fact::MaskedZero => (a & b).is_zero(),
        Fact::MaskedOnes => a & b == *b,
        Fact::NoOverflow(op, sign) => {
            (op != Binary::Shl || *b < bits.into()) && fits(exact(op, sign, a, b, bits), sign, bits)
        }
        Fact::Equal => a == b,
        Fact::Distinct => a != b,
        Fact::SignBit => *a == UBig::ONE << (bits as usize - 1),
        Fact::ShiftedMask => a.bit_len() - a.trailing_zeros().unwrap_or(0) == a.count_ones(),
        Fact::SignBits => {
            let copies =
                (0..bits as usize).rev().take_while(|&bit| a.bit(bit) == a.bit(bits as usize - 1)).count();
            !b.is_zero() && *b <= copies.into()
        }
    }
}

/// `bits` is the width of the first operand, and `to` that of the result.
pub fn operate(op: &Op, flags: Flags, args: &[UBig], bits: u32, to: u32) -> Lane {
    let (a, b, size) = (&args[0], &args[args.len().min(2) - 1], bits as usize);
    let order = |sign| read(a, sign, bits).cmp(&read(b, sign, bits));
    let compare = |sign, orders: Orders| {
        let is_poison = flags.has(Flags::SAMESIGN) && a.bit(size - 1) != b.bit(size - 1);
        (!is_poison).then(|| IBig::from(orders.has(order_bit(Some(order(sign))))))
    };
    let permuted = |from: &dyn Fn(usize) -> usize| {
        (0..size).filter(|&bit| a.bit(from(bit))).map(|bit| IBig::ONE << bit).sum()
    };
    let strict = flags.has(Flags::STRICT);
    let result: IBig = match *op {
        Op::Binary(op) => binary(op, flags, a, b, bits)?,
        Op::Total(op) => exact(op, natural_sign(op), a, b, bits),
        Op::ICmp(sign, orders) => compare(sign, orders)?,
        Op::ICmpAny => {
            let (_, (sign, orders)) = Orders::ICMP[usize::try_from(&args[2]).unwrap_or(9).min(9)];
            compare(sign, orders)?
        }
        Op::Trunc if flags.has(Flags::NUW) && !fits(a.clone().into(), Sign::Unsigned, to) => return None,
        Op::Trunc if flags.has(Flags::NSW) && !fits(signed(a, bits), Sign::Signed, to) => return None,
        Op::ZExt if flags.has(Flags::NNEG) && a.bit(size - 1) => return None,
        Op::Trunc | Op::ZExt | Op::Resize => a.clone().into(),
        Op::SExt => signed(a, bits),
        Op::Overflows(op, sign) => (!fits(exact(op, sign, a, b, bits), sign, bits)).into(),
        Op::Saturating(Binary::Shl, _) if *b >= bits.into() => return None,
        Op::Saturating(op, sign) => clamp(exact(op, sign, a, b, bits), sign, bits),
        Op::Min(sign) => if order(sign).is_lt() { a } else { b }.clone().into(),
        Op::Max(sign) => if order(sign).is_gt() { a } else { b }.clone().into(),
        Op::ThreeWay(sign) => (order(sign) as i8).into(),
        Op::Abs => {
            Some(signed(a, bits).abs()).filter(|size| !strict || fits(size.clone(), Sign::Signed, bits))?
        }
        Op::LeadingZeros | Op::TrailingZeros if strict && a.is_zero() => return None,
        Op::LeadingZeros => (size - a.bit_len()).into(),
        Op::TrailingZeros => a.trailing_zeros().unwrap_or(size).into(),
        Op::Popcount => a.count_ones().into(),
        Op::Log2 => a.bit_len().saturating_sub(1).into(),
        Op::ByteSwap => permuted(&|bit| (size / 8 - 1 - bit / 8) * 8 + bit % 8),
        Op::BitReverse => permuted(&|bit| size - 1 - bit),
        Op::FunnelLeft => ((a << size | b) >> (size - &args[2] % size)).into(),
        Op::FunnelRight => ((a << size | b) >> (&args[2] % size)).into(),
        Op::Range(ref ranges) => {
            let above = |value: IBig, low: &IBig| wrap(value - low, bits);
            ranges.iter().find(|(low, high)| above(a.clone().into(), low) < above(high.clone(), low))?;
            a.clone().into()
        }
        Op::Fact(fact) => holds(fact, a, b, bits).into(),
        _ => unreachable!("{op:?} is no scalar integer operation"),
    };
    Some(wrap(result, to))
}
