//! Arithmetic, conversions and equality.

use quod_math::Integer;
use quod_math::dashu::base::{Abs, BitTest, RemEuclid};

use super::memory;
use crate::{
    Arithmetic, BitOp, FloatType, IntType, Math, Op, Operation, Overflow, Program, Sign, Tag, Type, Value,
};

pub(super) enum Inexact {
    DivisionByZero,
    /// With the value that it wraps to.
    Overflow(Value),
}

/// An instruction on numbers that are all defined.
pub(super) struct Calculation<'a> {
    pub operation: &'a Operation,
    pub sign: Sign,
    pub overflow: Overflow,
    /// The type of the first operand, and that of the result.
    pub from: Type,
    pub to: Type,
    /// The first operand, the second and the last. One may stand for several.
    pub operands: [&'a Value; 3],
}

fn width(ty: Type) -> IntType {
    if let Type::Int(int) = ty { int } else { IntType::Bits(1) }
}

/// The number that an integer or a boolean stands for.
pub(super) fn read(value: &Value, ty: Type, sign: Sign) -> Integer {
    match value {
        Value::Int(value) => width(ty).read(value, sign),
        _ => width(ty).read(&-Integer::from(value.is_true()), sign),
    }
}

/// The integer or the boolean with the low bits of a number.
fn wrap(number: Integer, ty: Type) -> Value {
    if let Type::Int(int) = ty { Value::Int(int.wrap(number)) } else { Value::Bool(number.bit(0)) }
}

fn modulo(distance: &Integer, bits: usize) -> usize {
    usize::try_from(distance.rem_euclid(Integer::from(bits))).expect("it is less than the width")
}

/// The bits of a defined value. `None` for a pointer whose address does not fit the machine.
pub(super) fn bits(program: &Program, value: &Value, ty: Type) -> Option<Integer> {
    match (value, ty) {
        (Value::Float(float), Type::Float(FloatType::F32)) => Some((float.0 as f32).to_bits().into()),
        (Value::Float(float), _) => Some(float.0.to_bits().into()),
        (&Value::Pointer(pointer), _) => {
            let has_address = program.pointer_bits == 64 || pointer.base == crate::Base::Null;
            has_address.then(|| memory::address(pointer).into())
        }
        _ => Some(read(value, ty, Sign::Unsigned)),
    }
}

/// `None` if no value of the type is held with just these bits, as for a signalling NaN of 32.
pub(super) fn from_bits(program: &Program, bits: Integer, ty: Type) -> Option<Value> {
    let word = || i64::try_from(IntType::I64.wrap(bits.clone())).unwrap_or_default();
    match ty {
        Type::Bool | Type::Int(_) => Some(wrap(bits, ty)),
        Type::Float(FloatType::F32) => {
            let (single, quiet) = (f32::from_bits(word() as u32), 1 << (f32::MANTISSA_DIGITS - 2));
            (!single.is_nan() || single.to_bits() & quiet != 0).then(|| Value::float(single.into()))
        }
        Type::Float(FloatType::F64) => Some(Value::float(f64::from_bits(word() as u64))),
        Type::Pointer => Some(Value::Pointer(memory::pointer_at(program, word()))),
        Type::Unit | Type::Bytes(_) | Type::Reference => None,
    }
}

impl Calculation<'_> {
    pub fn result(&self) -> Result<Value, Inexact> {
        let [a, b, _] = self.operands;
        let number = |value| read(value, self.from, self.sign);
        match (self.operation, a.as_float(), self.to) {
            (&Operation::Op(op), Some(a), Type::Float(format)) => {
                let double = float(op, a, b.as_float().unwrap_or_default());
                // A double holds the result of an operation on floats closely enough for rounding twice to be exact.
                Ok(Value::float(if format == FloatType::F32 { f64::from(double as f32) } else { double }))
            }
            (_, Some(a), _) => self.truncate(a),
            (_, None, Type::Float(FloatType::F32)) => Ok(Value::float(number(a).to_f32().value().into())),
            (_, None, Type::Float(FloatType::F64)) => Ok(Value::float(number(a).to_f64().value())),
            (&Operation::Op(op), ..) => self.integer(op, number(a), number(b)),
            (&Operation::Overflows(op), ..) => {
                let plain = Calculation { operation: &Op::Arithmetic(op).into(), to: self.from, ..*self };
                Ok(Value::Bool(plain.result().is_err()))
            }
            (&Operation::Bits(op), ..) => self.on_bits(op),
            _ => unreachable!("no other instruction is a calculation"),
        }
    }

    fn fit(&self, exact: Integer) -> Result<Value, Inexact> {
        let value = wrap(exact.clone(), self.to);
        match width(self.to).range_as(self.sign).filter(|_| self.overflow == Overflow::Saturate) {
            Some((least, greatest)) => Ok(wrap(exact.clamp(least, greatest), self.to)),
            None if read(&value, self.to, self.sign) == exact => Ok(value),
            None => Err(Inexact::Overflow(value)),
        }
    }

    fn truncate(&self, float: f64) -> Result<Value, Inexact> {
        let exact = match (Integer::try_from(float.trunc()), width(self.to).range_as(self.sign)) {
            (Ok(exact), _) => exact,
            (_, Some((least, greatest))) if float.is_infinite() => {
                if float < 0.0 {
                    least - 1
                } else {
                    greatest + 1
                }
            }
            _ if matches!(self.overflow, Overflow::Wrap | Overflow::Saturate) => Integer::ZERO,
            _ => return Err(Inexact::Overflow(wrap(Integer::ZERO, self.to))),
        };
        let overflow = if self.overflow == Overflow::Wrap { Overflow::Saturate } else { self.overflow };
        Calculation { overflow, ..*self }.fit(exact)
    }

    fn integer(&self, op: Op, a: Integer, b: Integer) -> Result<Value, Inexact> {
        use Arithmetic::*;
        self.fit(match op {
            Op::Negate => -a,
            Op::Math(Math::Abs) => a.abs(),
            Op::Math(Math::Min) => a.min(b),
            Op::Math(Math::Max) => a.max(b),
            Op::Arithmetic(Divide | Remainder) if b.is_zero() => return Err(Inexact::DivisionByZero),
            Op::Arithmetic(Add) => a + b,
            Op::Arithmetic(Subtract) => a - b,
            Op::Arithmetic(Multiply) => a * b,
            Op::Arithmetic(Divide) => a / b,
            Op::Arithmetic(Remainder) if self.overflow != Overflow::Wrap => {
                self.fit(&a / &b).map(|_| a % b)?
            }
            Op::Arithmetic(Remainder) => a % b,
            Op::Arithmetic(BitAnd) => a & b,
            Op::Arithmetic(BitOr) => a | b,
            Op::Arithmetic(BitXor) => a ^ b,
            Op::Arithmetic(shift) => return self.shift(shift, b),
            _ => a,
        })
    }

    /// Under `Overflow::Wrap`, a distance that wraps is not reported.
    fn shift(&self, shift: Arithmetic, distance: Integer) -> Result<Value, Inexact> {
        let bits = width(self.from).bits().unwrap_or(64);
        let wrapped = modulo(&distance, bits);
        let number = |sign| read(self.operands[0], self.from, sign);
        let shifted = match shift {
            Arithmetic::ShiftLeft => number(Sign::Signed) << wrapped,
            Arithmetic::ShiftRight => number(Sign::Signed) >> wrapped,
            _ => number(Sign::Unsigned) >> wrapped,
        };
        let (value, is_fine) =
            (wrap(shifted, self.to), self.overflow == Overflow::Wrap || distance == wrapped.into());
        if is_fine { Ok(value) } else { Err(Inexact::Overflow(value)) }
    }

    fn on_bits(&self, op: BitOp) -> Result<Value, Inexact> {
        let bits = width(self.from).bits().unwrap_or(64);
        let [a, b, distance] = self.operands.map(|value| read(value, self.from, Sign::Unsigned));
        let distance = modulo(&distance, bits);
        let moved = |place: &dyn Fn(usize) -> usize| {
            (0..bits).filter(|&at| a.bit(at)).map(|at| Integer::ONE << place(at)).sum()
        };
        let result: Integer = match op {
            BitOp::LeadingZeros | BitOp::TrailingZeros if a.is_zero() => {
                return Err(Inexact::Overflow(wrap(bits.into(), self.to)));
            }
            BitOp::LeadingZeros => (bits - a.bit_len()).into(),
            BitOp::TrailingZeros => a.trailing_zeros().unwrap_or(bits).into(),
            BitOp::Popcount => moved(&|_| 0),
            BitOp::ByteSwap => moved(&|at| bits - 8 - at / 8 * 8 + at % 8),
            BitOp::Reverse => moved(&|at| bits - 1 - at),
            BitOp::FunnelLeft => (a << bits | b) >> (bits - distance),
            BitOp::FunnelRight => (a << bits | b) >> distance,
        };
        Ok(wrap(result, self.to))
    }
}

/// The commonest operations on integers that fit a word, where nothing overflows.
#[inline]
pub(super) fn quickly(op: Op, a: &Value, b: &Value, sign: Sign, to: Type) -> Option<Value> {
    let (a, b) = (i64::try_from(a.as_int()?).ok()?, i64::try_from(b.as_int()?).ok()?);
    let is_plain = |number: i64| sign == Sign::Signed || number >= 0;
    let exact = match op {
        _ if !is_plain(a) || !is_plain(b) => None,
        Op::Compare(comparison) => return Some(Value::Bool(comparison.holds(a.cmp(&b)))),
        Op::Arithmetic(Arithmetic::Add) => a.checked_add(b),
        Op::Arithmetic(Arithmetic::Subtract) => a.checked_sub(b),
        Op::Arithmetic(Arithmetic::Multiply) => a.checked_mul(b),
        _ => None,
    }?;
    let fits = match to {
        Type::Int(IntType::Bits(bits @ ..64)) => matches!(exact >> (bits - 1), 0 | -1),
        _ => true,
    };
    (fits && is_plain(exact)).then(|| Value::int(exact))
}

/// The order of two numbers or two pointers. `None` if one is a NaN.
pub(super) fn order(a: &Value, b: &Value, ty: Type, sign: Sign) -> Option<std::cmp::Ordering> {
    match (a, b) {
        (Value::Float(a), Value::Float(b)) => a.0.partial_cmp(&b.0),
        (&Value::Pointer(a), &Value::Pointer(b)) => {
            let [a, b] = [a, b].map(|pointer| IntType::I64.read(&memory::address(pointer).into(), sign));
            Some(a.cmp(&b))
        }
        _ => Some(read(a, ty, sign).cmp(&read(b, ty, sign))),
    }
}

fn float(op: Op, a: f64, b: f64) -> f64 {
    match op {
        Op::Negate => -a,
        Op::Arithmetic(Arithmetic::Add) => a + b,
        Op::Arithmetic(Arithmetic::Subtract) => a - b,
        Op::Arithmetic(Arithmetic::Multiply) => a * b,
        Op::Arithmetic(Arithmetic::Divide) => a / b,
        Op::Arithmetic(Arithmetic::Remainder) => a % b,
        Op::Math(Math::Min | Math::Max) if a.is_nan() || b.is_nan() => f64::NAN,
        Op::Math(Math::Pow) if b.is_nan() || a.abs() == 1.0 && b.is_infinite() => f64::NAN,
        Op::Math(function) => match function {
            Math::Abs => a.abs(),
            Math::Min => std::cmp::min_by(a, b, f64::total_cmp),
            Math::Max => std::cmp::max_by(a, b, f64::total_cmp),
            Math::Sqrt => a.sqrt(),
            Math::Pow => a.powf(b),
            Math::Exp => a.exp(),
            Math::Log => a.ln(),
            Math::Sin => a.sin(),
            Math::Cos => a.cos(),
            Math::Tan => a.tan(),
            Math::Atan2 => a.atan2(b),
            Math::Floor => a.floor(),
            Math::Ceil => a.ceil(),
        },
        _ => a,
    }
}

/// Shared nodes can make a small heap stand for a tree of any size.
pub(super) const MAX_PAIRS: u64 = 1 << 26;

/// Structural equality, left to right, and how many pairs of nodes it charges for: the first, and each pair
/// of recursive data below it that is not inside a closure. It gives up past [`MAX_PAIRS`].
/// `None` if it meets two NaNs inside objects, which on the JVM are equal if they share an object or a box.
pub(super) fn equal(program: &Program, a: &Value, b: &Value, fuel: &mut u64) -> (Option<bool>, u64) {
    let of_objects = a.as_object().is_some();
    let mut pairs = 0;
    let mut pending = vec![(a, b, true)];
    while let Some((a, b, charged)) = pending.pop() {
        *fuel = fuel.saturating_sub(1);
        let same = match (a, b) {
            (Value::Object(a), Value::Object(b)) => {
                let charged = charged && matches!(a.tag, Tag::Constructor(ctor) if program[ctor].recursive);
                pairs += u64::from(charged);
                let skip = !charged && std::ptr::eq(&**a, &**b);
                pending.extend(
                    a.fields.iter().zip(&b.fields).rev().filter(|_| !skip).map(|(a, b)| (a, b, charged)),
                );
                a.tag == b.tag
            }
            (Value::Float(a), Value::Float(b)) if of_objects && a.0.is_nan() && b.0.is_nan() => {
                return (None, 1);
            }
            (Value::Float(a), Value::Float(b)) => a.0 == b.0,
            (&Value::Pointer(a), &Value::Pointer(b)) => memory::address(a) == memory::address(b),
            _ => a == b,
        };
        if !same || pairs > MAX_PAIRS {
            return (Some(false), pairs.max(1));
        }
    }
    (Some(true), pairs.max(1))
}
