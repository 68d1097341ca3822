//! What each strict operation does to its operands.

use std::sync::Arc;

use quod_math::dashu::base::BitTest;
use quod_math::{Integer, Linear};
use quod_report::Span;

use super::calls::Purpose;
use super::execute::Site;
use super::numbers::{self, Calculation, Inexact};
use super::{NAN_IN_OBJECTS, Step, Stop, Thread, World, stuck};
use crate::{
    Arithmetic, Cache, CacheOp, Charge, Comparison, FailureKind, Object, Op, Operation, Overflow, Tag, Value,
};

const NOT_LINEAR: &str = "a template that is not linear in its holes";
const MAX_ARRAY_LENGTH: usize = 1 << 24;
/// Repeated squaring would otherwise fill the memory within a few instructions.
const MAX_INTEGER_BITS: usize = 1 << 24;

impl Thread {
    /// `None` if the result is to come from a call.
    #[inline]
    pub(super) fn operate(
        &mut self,
        site: Site,
        world: &mut World,
        op: Op,
        fuel: &mut u64,
    ) -> Step<Option<Value>> {
        let (machine, instruction) = (site.machine, site.instruction);
        let (program, span) = (&machine.program, instruction.span);
        Ok(Some(match op {
            Op::Not | Op::Negate | Op::Arithmetic(_) | Op::Math(_) | Op::Convert | Op::Compare(_) => {
                let (a, b) = (site.operand(self, 0), site.operand(self, instruction.operands.len() - 1));
                match (a, b) {
                    _ if let Some(value) =
                        numbers::quickly(op, a, b, instruction.sign, site.result_type()) =>
                    {
                        value
                    }
                    (Value::Linear(_), _) | (_, Value::Linear(_)) => {
                        let stops = template(op, &site.operands(self), span);
                        stops.inspect_err(|_| self.frame().awaited = instruction.results)?
                    }
                    (Value::Bool(holds), _) if op == Op::Not => Value::Bool(!holds),
                    _ => self.calculate(site, fuel)?,
                }
            }
            _ if self.frame().open_contracts > 0 && site.has_template(self) => {
                return Err(site.stuck(NOT_LINEAR));
            }
            Op::Same => Value::Bool(site.operand(self, 0) == site.operand(self, 1)),
            Op::Construct(ctor) => {
                let distinct = program[ctor].has_identity
                    && !program[ctor].singleton
                    && !self.settings.shared_identities;
                world.identities += u64::from(distinct);
                Object::value(
                    Tag::Constructor(ctor),
                    site.operands(self),
                    if distinct { world.identities } else { 0 },
                )
            }
            Op::Field(ctor, index) => {
                match site.operand(self, 0).as_object().filter(|object| object.tag == Tag::Constructor(ctor))
                {
                    Some(object) => object.fields[index].clone(),
                    None => {
                        let is_null = |tag| matches!(tag, Tag::Constructor(found) if machine.program[found].name == "null");
                        let is_null =
                            site.operand(self, 0).as_object().is_some_and(|object| is_null(object.tag));
                        return Err(self.fail(
                            machine,
                            if is_null { FailureKind::Null } else { FailureKind::NoCase },
                            span,
                        ));
                    }
                }
            }
            Op::Call(function) => return Ok(self.call(site, function)),
            Op::Closure(lambda) => Object::value(Tag::Closure(lambda), site.operands(self), 0),
            Op::Apply => return self.apply(site).map(|()| None),
            Op::IsClosure(lambda) => {
                let expected = Object::value(Tag::Closure(lambda), site.operands(self).split_off(1), 0);
                let same = numbers::equal(program, site.operand(self, 0), &expected, fuel).0;
                Value::Bool(same.ok_or_else(|| site.stuck(NAN_IN_OBJECTS))?)
            }
            Op::Global(global) => return self.read_global(site, world, global),
            Op::SetGlobal(global) => {
                world.globals[global.index()] = Some(site.operand(self, 0).clone());
                Value::Unit
            }
            Op::ArrayOf | Op::ArrayFill | Op::ArrayGet | Op::ArraySet | Op::ArrayLength => {
                self.array(site, world, op, fuel)?
            }
            Op::Throw => return Err(self.fail(machine, FailureKind::Thrown, span)),
            Op::Tick => {
                if let (Value::Int(amount), Some(frame)) = (site.operand(self, 0).clone(), self.metered()) {
                    frame.cost.ticks += amount;
                }
                Value::Unit
            }
            Op::CostOf(resource, function) => {
                self.enter(site, function, 0, Purpose::CostOf(resource));
                return Ok(None);
            }
            Op::Cache(op) => self.inspect_cache(world, op, site.operands(self)),
            Op::Effect(effect) => {
                self.frame().awaited = instruction.results;
                return Err(Stop::Effect(effect, site.operands(self), span).into());
            }
        }))
    }

    fn compare(&mut self, site: Site, comparison: Comparison, fuel: &mut u64) -> Step<bool> {
        let (a, b) = (site.operand(self, 0), site.operand(self, 1));
        if !matches!(comparison, Comparison::Equal | Comparison::NotEqual) {
            let order = numbers::order(a, b, site.operand_type(0), site.instruction.sign);
            return Ok(order.is_some_and(|order| comparison.holds(order)));
        }
        let (equal, pairs) = numbers::equal(&site.machine.program, a, b, fuel);
        let equal = equal.ok_or_else(|| site.stuck(NAN_IN_OBJECTS))?;
        if pairs > numbers::MAX_PAIRS {
            return Err(site.stuck("the values are too large to compare"));
        }
        if equal && self.settings.closures_by_identity && hold_twin_closures(a, b) {
            return Err(site.stuck("`==` on closures that are alike depends on their identity"));
        }
        self.pay(site.machine, Charge::Equality, pairs - 1);
        Ok(equal == (comparison == Comparison::Equal))
    }

    pub(super) fn calculate(&mut self, site: Site, fuel: &mut u64) -> Step<Value> {
        let crate::Instruction { ref operation, sign, overflow, span, .. } = *site.instruction;
        let last = site.instruction.operands.len() - 1;
        let operands = [0, last.min(1), last].map(|position| site.operand(self, position));
        if operands.iter().any(|value| matches!(value, Value::Undefined(_))) {
            let divides = matches!(
                operation,
                Operation::Op(Op::Arithmetic(Arithmetic::Divide | Arithmetic::Remainder))
            );
            return if divides {
                site.decisive(self, 1).map(|_| Value::UNDEFINED)
            } else {
                Ok(Value::UNDEFINED)
            };
        }
        if let Operation::Op(Op::Compare(comparison)) = *operation {
            return self.compare(site, comparison, fuel).map(Value::Bool);
        }
        let bits: usize =
            operands[..=last.min(1)].iter().filter_map(|value| value.as_int()).map(|int| int.bit_len()).sum();
        if bits > MAX_INTEGER_BITS {
            return Err(site.stuck(format!("an integer of more than {MAX_INTEGER_BITS} bits")));
        }
        *fuel = fuel.saturating_sub(bits as u64 / 256);
        let (from, to) = (site.operand_type(0), site.result_type());
        match (Calculation { operation, sign, overflow, from, to, operands }).result() {
            Ok(value) => Ok(value),
            Err(Inexact::DivisionByZero) => Err(self.fail(site.machine, FailureKind::DivisionByZero, span)),
            Err(Inexact::Overflow(_)) if overflow == Overflow::Poison => Ok(Value::UNDEFINED),
            Err(Inexact::Overflow(_)) if overflow == Overflow::Fail || self.settings.trap_overflow => {
                Err(self.fail(site.machine, FailureKind::Overflow, span))
            }
            Err(Inexact::Overflow(wrapped)) => {
                self.wrapped_at = self.wrapped_at.or(self.is_metered.then_some(span));
                Ok(wrapped)
            }
        }
    }

    fn array(&mut self, site: Site, world: &mut World, op: Op, fuel: &mut u64) -> Step<Value> {
        let natural =
            |position| site.operand(self, position).as_int().and_then(|int| usize::try_from(int).ok());
        let out_of_range = || self.fail(site.machine, FailureKind::IndexOutOfRange, site.instruction.span);
        if let Op::ArrayOf | Op::ArrayFill = op {
            let elements =
                match (op == Op::ArrayFill).then(|| natural(0).ok_or_else(out_of_range)).transpose()? {
                    Some(length @ ..=MAX_ARRAY_LENGTH) => vec![site.operand(self, 1).clone(); length],
                    Some(_) => {
                        return Err(site.stuck(format!("an array of more than {MAX_ARRAY_LENGTH} elements")));
                    }
                    None => site.operands(self),
                };
            *fuel = fuel.saturating_sub(elements.len() as u64);
            self.pay(site.machine, Charge::Field, elements.len() as u64);
            world.arrays.push(elements);
            return Ok(Value::Array(world.arrays.len() - 1));
        }
        let &Value::Array(index) = site.operand(self, 0) else { unreachable!("the program is typed") };
        let elements = &mut world.arrays[index];
        if op == Op::ArrayLength {
            return Ok(Value::int(elements.len()));
        }
        let element = natural(1).and_then(|at| elements.get_mut(at)).ok_or_else(out_of_range)?;
        if op == Op::ArrayGet {
            return Ok(element.clone());
        }
        *element = site.operand(self, 2).clone();
        Ok(Value::Unit)
    }

    fn inspect_cache(&mut self, world: &World, op: CacheOp, mut args: Vec<Value>) -> Value {
        let cache = |value: &Value| match value {
            Value::Cache(cache) => Cache::clone(cache),
            _ => unreachable!("the program is typed"),
        };
        match op {
            CacheOp::Contains(function) => Value::Bool(world.cache.contains(&(function, args))),
            CacheOp::Insert(function) => {
                let mut larger = cache(&args.remove(0));
                larger.insert((function, args));
                Value::Cache(Arc::new(larger))
            }
            CacheOp::Subset => Value::Bool(cache(&args[0]).is_subset(&cache(&args[1]))),
            CacheOp::AtEntry => Value::Cache(self.frame().entry_cache.clone().unwrap_or_default()),
            CacheOp::AtExit => Value::Cache(self.frame().exit_cache.clone().unwrap_or_default()),
        }
    }
}

/// Whether two equal values have, in the same place, closures that are not one object.
fn hold_twin_closures(a: &Value, b: &Value) -> bool {
    let mut pending = vec![(a, b)];
    while let Some(pair) = pending.pop() {
        match pair {
            (Value::Object(a), Value::Object(b)) if !Arc::ptr_eq(a, b) => match a.tag {
                Tag::Constructor(_) => pending.extend(a.fields.iter().zip(&b.fields)),
                Tag::Closure(_) | Tag::Outside => return true,
            },
            _ => {}
        }
    }
    false
}

/// Arithmetic on linear forms over the holes. A comparison is the caller's to decide.
fn template(op: Op, args: &[Value], span: Span) -> Step<Value> {
    let form = |arg: &Value| match arg {
        Value::Linear(form) => Linear::clone(form),
        Value::Int(constant) => Linear::constant(constant.clone()),
        _ => Linear::constant(Integer::ZERO),
    };
    let combined = match (op, args) {
        (Op::Negate, [a]) => form(a).scaled(&Integer::NEG_ONE),
        (Op::Arithmetic(Arithmetic::Add), [a, b]) => form(a).plus(&Integer::ONE, &form(b)),
        (Op::Arithmetic(Arithmetic::Subtract) | Op::Compare(_), [a, b]) => {
            form(a).plus(&Integer::NEG_ONE, &form(b))
        }
        (Op::Arithmetic(Arithmetic::Multiply), [Value::Int(k), a] | [a, Value::Int(k)]) => form(a).scaled(k),
        _ => return Err(stuck(span, NOT_LINEAR)),
    };
    match op {
        Op::Compare(comparison) => Err(Box::new(Stop::Template { comparison, form: combined, span })),
        _ => Ok(Value::Linear(combined.into())),
    }
}
