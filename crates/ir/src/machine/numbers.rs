//! Arithmetic, conversions and equality, as the JVM defines them.

use quod_math::Integer;
use quod_math::dashu::base::Abs;

use crate::{Arithmetic, FloatType, IntType, Math, Op, Program, Tag, Type, Value};

pub(super) enum Inexact {
    DivisionByZero,
    Wrapped(Value),
}

fn wrapping(result: Result<Value, Inexact>) -> Option<Value> {
    match result {
        Ok(value) | Err(Inexact::Wrapped(value)) => Some(value),
        Err(Inexact::DivisionByZero) => None,
    }
}

/// `None` for an integer division by zero.
pub fn arithmetic(op: Arithmetic, left: Value, right: Value, ty: &Type) -> Option<Value> {
    wrapping(exactly(Op::Arithmetic(op), &[left, right], ty))
}

pub fn convert(value: Value, to: &Type) -> Value {
    wrapping(exactly(Op::Convert, &[value], to)).expect("a conversion does not divide")
}

pub fn math(function: Math, args: &[Value], ty: &Type) -> Value {
    wrapping(exactly(Op::Math(function), args, ty)).expect("these do not divide")
}

pub(super) fn exactly(op: Op, args: &[Value], ty: &Type) -> Result<Value, Inexact> {
    match (ty, args) {
        (Type::Int(int), [Value::Float(from)]) => Ok(Value::Int(truncate(from.0, *int))),
        (Type::Int(int), _) => {
            let operands: Vec<&Integer> = args.iter().filter_map(Value::as_int).collect();
            let exact = integer(op, operands[0], operands[operands.len() - 1], *int)?;
            let wrapped = int.wrap(exact.clone());
            if wrapped == exact { Ok(Value::Int(exact)) } else { Err(Inexact::Wrapped(Value::Int(wrapped))) }
        }
        (Type::Float(FloatType::F32), [Value::Int(from)]) => Ok(Value::float(from.to_f32().value().into())),
        (Type::Float(FloatType::F64), [Value::Int(from)]) => Ok(Value::float(from.to_f64().value())),
        (Type::Float(width), [Value::Float(a), ..]) => {
            let double = float(op, a.0, args[args.len() - 1].as_float().unwrap_or_default());
            // A double holds the result of an operation on floats closely enough for rounding twice to be exact.
            Ok(Value::float(if *width == FloatType::F32 { f64::from(double as f32) } else { double }))
        }
        _ => Ok(Value::Bool(match (op, args[0].is_true(), args[1].is_true()) {
            (Op::Arithmetic(Arithmetic::BitAnd), a, b) => a && b,
            (Op::Arithmetic(Arithmetic::BitOr), a, b) => a || b,
            (_, a, b) => a != b,
        })),
    }
}

fn truncate(value: f64, to: IntType) -> Integer {
    match to {
        IntType::I32 => (value as i32).into(),
        IntType::Bits(_) => (value as i64).into(),
        IntType::Big => Integer::try_from(value.trunc()).unwrap_or_default(),
    }
}

/// A unary operation gets its operand twice.
fn integer(op: Op, a: &Integer, b: &Integer, ty: IntType) -> Result<Integer, Inexact> {
    let bits = ty.bits().unwrap_or(64);
    let distance = || usize::try_from(b & Integer::from(bits - 1)).expect("masked to less than 64");
    Ok(match op {
        Op::Negate => -a,
        Op::Math(Math::Abs) => a.abs(),
        Op::Math(Math::Min) => a.min(b).clone(),
        Op::Math(Math::Max) => a.max(b).clone(),
        Op::Arithmetic(Arithmetic::Divide | Arithmetic::Remainder) if b.is_zero() => {
            return Err(Inexact::DivisionByZero);
        }
        Op::Arithmetic(op) => match op {
            Arithmetic::Add => a + b,
            Arithmetic::Subtract => a - b,
            Arithmetic::Multiply => a * b,
            Arithmetic::Divide => a / b,
            Arithmetic::Remainder => a % b,
            Arithmetic::BitAnd => a & b,
            Arithmetic::BitOr => a | b,
            Arithmetic::BitXor => a ^ b,
            Arithmetic::ShiftLeft => ty.wrap(a << distance()),
            Arithmetic::ShiftRight => a >> distance(),
            Arithmetic::ShiftRightUnsigned => ty.wrap((a & ((Integer::ONE << bits) - 1)) >> distance()),
        },
        _ => a.clone(),
    })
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
        // Here Java differs from C, which gives 1.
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
                let charged = charged
                    && matches!(a.tag, Tag::Constructor(ctor) if program[program[ctor].data].recursive);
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
            _ => a == b,
        };
        if !same || pairs > MAX_PAIRS {
            return (Some(false), pairs.max(1));
        }
    }
    (Some(true), pairs.max(1))
}
