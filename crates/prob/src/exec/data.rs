//! Sends each operation to the code for its operands, and does those on data, arrays and globals itself.

use std::sync::Arc;

use quod_cfg::{Arithmetic, Comparison, Effect, FailureKind, FloatType, IntType, Math, Op, Tag, Type};
use quod_math::Int;

use super::{Executor, Step};
use crate::value::Value;

const LONGEST_ARRAY: i64 = 1_000_000;
const MOST_OBJECTS: u32 = 1_000_000;
const MOST_ELEMENTS: usize = 4_000_000;
/// Shared nodes can make a small heap stand for a tree of any size.
const MOST_PAIRS: usize = 1 << 22;

/// The commonest operations on machine numbers. Reals are that only in a run that `is_quick`.
#[inline(always)]
pub(super) fn quickly(op: Op, operands: &[&Value], ty: Type, is_real: bool, is_quick: bool) -> Option<Value> {
    match (op, operands) {
        (_, [Value::Near(..), ..]) if is_quick => super::enclosures::quickly(op, operands, ty),
        (Op::Compare(comparison), [Value::Int(a), Value::Int(b)]) => {
            Some(Value::Bool(comparison.holds(a.cmp(b))))
        }
        (Op::Arithmetic(op), [Value::Int(a), Value::Int(b)]) => {
            let (a, b) = (a.small()?, b.small()?);
            let exact = match op {
                Arithmetic::Add => a.checked_add(b),
                Arithmetic::Subtract => a.checked_sub(b),
                Arithmetic::Multiply => a.checked_mul(b),
                Arithmetic::Divide => a.checked_div(b),
                Arithmetic::Remainder => a.checked_rem(b),
                _ => None,
            }?;
            Some(Value::int(if matches!(ty, Type::Int(IntType::I32)) {
                i64::from(exact as i32)
            } else {
                exact
            }))
        }
        (_, [Value::Float(_), ..]) if is_real => None,
        (Op::Compare(comparison), [Value::Float(a), Value::Float(b)]) => {
            Some(Value::Bool(comparison.holds(a.0.partial_cmp(&b.0)?)))
        }
        (Op::Arithmetic(op), [Value::Float(a), Value::Float(b)])
            if matches!(ty, Type::Float(FloatType::F64)) =>
        {
            Some(Value::float(super::reals::binary(op).apply(a.0, b.0)))
        }
        (Op::Math(_) | Op::Negate, [Value::Float(a), ..]) if matches!(ty, Type::Float(FloatType::F64)) => {
            let Some(&&Value::Float(b)) = operands.last() else { return None };
            Some(Value::float(super::reals::function(op)?.at(a.0, b.0)))
        }
        (Op::Math(Math::Min), [Value::Int(a), Value::Int(b)]) => Some(Value::Int(a.min(b).clone())),
        (Op::Math(Math::Max), [Value::Int(a), Value::Int(b)]) => Some(Value::Int(a.max(b).clone())),
        (Op::Convert, [Value::Int(a)]) if matches!(ty, Type::Int(IntType::I64)) => a.small().map(Value::int),
        (Op::Not, [Value::Bool(a)]) => Some(Value::Bool(!a)),
        _ if is_quick => super::enclosures::quickly(op, operands, ty),
        _ => None,
    }
}

impl Executor<'_> {
    /// `None` if control has moved instead.
    pub(super) fn operate(&mut self, op: Op, args: &[Value], ty: Type) -> Step<Option<Value>> {
        if self.model.is_native() {
            return self.compute(op, args, ty).map(Some);
        }
        let program = self.model.tree();
        if crate::model::is_shared(program, &op) && !self.may_step()? {
            return Ok(None);
        }
        let value = match op {
            Op::Construct(ctor) => Value::object(Tag::Constructor(ctor), args.to_vec()),
            Op::Closure(lambda) => Value::object(Tag::Closure(lambda), args.to_vec()),
            Op::ArrayOf => self.new_array(args.to_vec()),
            Op::Effect(Effect::OneOf) => self.one_of(args)?,
            Op::Effect(Effect::Post(task)) => self.post(task, args.to_vec()),
            Op::Effect(Effect::Cancel(task)) => self.cancel(task, args.to_vec())?,
            Op::Apply => {
                let Value::Object(closure) = &args[0] else { unreachable!("the program is typed") };
                let Tag::Closure(lambda) = closure.tag else { unreachable!("the program is typed") };
                return self
                    .call(lambda, closure.fields.iter().chain(&args[1..]).cloned(), None)
                    .map(|()| None);
            }
            Op::Call(member) => {
                if let Value::Object(object) = self.filled(args[0].clone())?
                    && let Tag::Constructor(ctor) = object.tag
                    && let Some(index) = program[ctor].members.iter().position(|&other| other == member)
                    && let Some(value) = object.fields.get(program[ctor].fields.len() + index)
                {
                    value.clone()
                } else {
                    return self.call(member, args.iter().cloned(), None).map(|()| None);
                }
            }
            Op::Global(global) => match &self.state.machine.globals[global.index()] {
                Some(value) => value.clone(),
                None => {
                    let initialiser = program[global].initialiser;
                    if program[initialiser].kind == quod_ir::FunctionKind::Start {
                        self.state.machine.globals[global.index()] = Some(Value::Unit);
                    }
                    return self.call(initialiser, [], Some(global)).map(|()| None);
                }
            },
            Op::Same | Op::IsClosure(_) | Op::CostOf(..) | Op::Cache(_) => {
                return Err(self.lost("identities, costs and caches are not tracked by `quod prob`"));
            }
            _ => self.compute(op, args, ty)?,
        };
        self.state.objects =
            self.state.objects.saturating_add(u32::from(matches!(op, Op::Construct(_) | Op::Closure(_))));
        if value.size().min(self.state.objects) > MOST_OBJECTS || self.state.elements > MOST_ELEMENTS {
            return Err(self.lost(&format!("a run holds more than {MOST_OBJECTS} objects, or has made more than {MOST_ELEMENTS} array elements")));
        }
        self.state.machine.thread.may_step = false;
        Ok(Some(value))
    }

    fn compute(&mut self, op: Op, args: &[Value], ty: Type) -> Step<Value> {
        Ok(match op {
            Op::Not => Value::Bool(!self.filled(args[0].clone())?.is_true()),
            Op::Compare(Comparison::Equal) => Value::Bool(self.equal(&args[0], &args[1])?),
            Op::Compare(Comparison::NotEqual) => Value::Bool(!self.equal(&args[0], &args[1])?),
            Op::Compare(comparison) => Value::Bool(self.compare(comparison, &args[0], &args[1])?),
            Op::Negate | Op::Arithmetic(_) | Op::Math(_) | Op::Convert => match ty {
                Type::Int(int) if args[0].is_integer() => self.integer_operation(op, args, int)?,
                Type::Int(int) => self.truncate(&args[0], int)?,
                Type::Float(width) => self.float_operation(op, args, width)?,
                _ => {
                    let (a, b) =
                        (self.filled(args[0].clone())?.is_true(), self.filled(args[1].clone())?.is_true());
                    Value::Bool(match op {
                        Op::Arithmetic(Arithmetic::BitAnd) => a && b,
                        Op::Arithmetic(Arithmetic::BitOr) => a || b,
                        _ => a != b,
                    })
                }
            },
            Op::Field(ctor, index) => match self.filled(args[0].clone())? {
                Value::Object(object) if object.tag == Tag::Constructor(ctor) => object.fields[index].clone(),
                _ => return Err(self.fail(FailureKind::NoCase)),
            },
            Op::SetGlobal(global) => {
                self.state.machine.globals[global.index()] = Some(args[0].clone());
                Value::Unit
            }
            Op::ArrayFill => {
                if self.compare(Comparison::Greater, &args[0], &Value::int(LONGEST_ARRAY))? {
                    return Err(self.lost(&format!("an array of more than {LONGEST_ARRAY} elements")));
                }
                let length = self.index(&args[0], LONGEST_ARRAY + 1)?;
                self.new_array(vec![args[1].clone(); length])
            }
            Op::ArrayGet | Op::ArraySet | Op::ArrayLength => {
                let Value::Array(array) = args[0] else { unreachable!("the program is typed") };
                let length = self.state.machine.arrays[array].len() as i64;
                let Some(index) = args.get(1) else { return Ok(Value::int(length)) };
                let index = self.index(index, length)?;
                let elements = &mut self.state.machine.arrays[array];
                let Some(value) = args.get(2) else { return Ok(elements[index].clone()) };
                Arc::make_mut(elements)[index] = value.clone();
                Value::Unit
            }
            Op::Throw => return Err(self.fail(FailureKind::Thrown)),
            Op::Tick => Value::Unit,
            Op::Effect(effect) => self.effect(effect, args)?,
            _ => unreachable!("`operate` has done it"),
        })
    }

    fn new_array(&mut self, elements: Vec<Value>) -> Value {
        self.state.elements += elements.len() + 4;
        self.state.machine.arrays.push(Arc::new(elements));
        Value::Array(self.state.machine.arrays.len() - 1)
    }

    fn index(&mut self, index: &Value, length: i64) -> Step<usize> {
        if self.compare(Comparison::Less, index, &Value::Int(Int::ZERO))?
            || self.compare(Comparison::GreaterOrEqual, index, &Value::int(length))?
        {
            return Err(self.fail(FailureKind::IndexOutOfRange));
        }
        Ok(self
            .concrete_within(index, Int::ZERO, Int::from(length - 1))?
            .small()
            .expect("it is below the length") as usize)
    }

    pub(super) fn compare(&mut self, comparison: Comparison, a: &Value, b: &Value) -> Step<bool> {
        use quod_count::sampled::Comparison::{AtMost, Equal, Less};
        let (a, test, b) = match comparison {
            Comparison::Equal | Comparison::NotEqual => (a, Equal, b),
            Comparison::Less => (a, Less, b),
            Comparison::LessOrEqual => (a, AtMost, b),
            Comparison::Greater => (b, Less, a),
            Comparison::GreaterOrEqual => (b, AtMost, a),
        };
        let holds =
            if a.is_integer() { self.compare_integers(a, test, b) } else { self.compare_floats(a, test, b) }?;
        Ok(holds != (comparison == Comparison::NotEqual))
    }

    pub(super) fn equal(&mut self, a: &Value, b: &Value) -> Step<bool> {
        let mut pending = vec![(a.clone(), b.clone())];
        for earlier in 0..MOST_PAIRS {
            let Some((a, b)) = pending.pop() else { return Ok(true) };
            let same = match (self.filled(a)?, self.filled(b)?) {
                (Value::Object(a), Value::Object(b)) => {
                    let declared = match a.tag {
                        Tag::Constructor(ctor) => self.model.tree()[ctor].fields.len(),
                        _ => a.fields.len(),
                    };
                    pending
                        .extend(a.fields.iter().cloned().zip(b.fields.iter().cloned()).take(declared).rev());
                    a.tag == b.tag
                }
                (a @ (Value::Unit | Value::Bool(_) | Value::Array(_) | Value::Name(_)), b) => a == b,
                (a, b) => {
                    let same = self.compare(Comparison::Equal, &a, &b)?;
                    let mut is_nan = |value| self.compare(Comparison::NotEqual, value, value);
                    if !same && earlier > 0 && !a.is_integer() && is_nan(&a)? && is_nan(&b)? {
                        return Err(self.lost(quod_cfg::machine::NAN_IN_OBJECTS));
                    }
                    same
                }
            };
            if !same {
                return Ok(false);
            }
        }
        Err(self.lost("the values are too large to compare"))
    }
}
