//! What each strict operation does to its operands.

use std::sync::Arc;

use quod_math::dashu::base::BitTest;
use quod_math::{Integer, Linear};
use quod_report::Span;

use super::calls::Purpose;
use super::numbers::{self, Inexact};
use super::thread::{Thread, stuck};
use super::{FailureKind, Machine, Stop, World};
use crate::{Arithmetic, Cache, CacheOp, Charge, Comparison, Object, Op, Tag, Type, Value};

const MAX_ARRAY_LENGTH: usize = 1 << 24;
/// Repeated squaring would otherwise fill the memory within a few instructions.
const MAX_INTEGER_BITS: usize = 1 << 24;

#[derive(Clone, Copy)]
pub(super) struct Site<'a> {
    pub ty: &'a Type,
    pub span: Span,
    /// Of the deepest operand.
    pub depth: u64,
    pub tail: bool,
}

impl Thread {
    pub(super) fn operate(
        &mut self,
        machine: &Machine,
        world: &mut World,
        op: Op,
        mut args: Vec<Value>,
        site: Site,
        fuel: &mut u64,
    ) -> Result<(), Box<Stop>> {
        let program = machine.program;
        let has_holes = args.iter().any(|arg| matches!(arg, Value::Linear(_)));
        let (charge, value) = match op {
            _ if has_holes => (Charge::Operator, template(op, &args, site.span)?),
            Op::Not => (Charge::Operator, Value::Bool(!args[0].is_true())),
            Op::Negate | Op::Arithmetic(_) | Op::Math(_) | Op::Convert => {
                let value = self.calculate(machine, op, &args, site, fuel)?;
                if op == Op::Convert {
                    self.push(value, site.depth);
                    return Ok(());
                }
                (Charge::Operator, value)
            }
            Op::Compare(comparison @ (Comparison::Equal | Comparison::NotEqual)) => {
                let (equal, pairs) = numbers::equal(program, &args[0], &args[1], fuel);
                let equal = equal.ok_or_else(|| stuck(site.span, crate::NAN_IN_OBJECTS))?;
                if pairs > numbers::MAX_PAIRS {
                    return Err(stuck(site.span, "the values are too large to compare"));
                }
                if equal && self.settings.closures_by_identity && hold_twin_closures(&args[0], &args[1]) {
                    return Err(stuck(
                        site.span,
                        "`==` on closures that are alike depends on their identity",
                    ));
                }
                self.pay(machine, Charge::Equality, pairs - 1);
                (Charge::Equality, Value::Bool(equal == (comparison == Comparison::Equal)))
            }
            Op::Compare(comparison) => {
                let order = match (&args[0], &args[1]) {
                    (Value::Int(a), Value::Int(b)) => Some(a.cmp(b)),
                    (a, b) => a.as_float().partial_cmp(&b.as_float()),
                };
                (Charge::Operator, Value::Bool(order.is_some_and(|order| comparison.holds(order))))
            }
            Op::Same => (Charge::Operator, Value::Bool(args[0] == args[1])),
            Op::Construct(ctor) if program[ctor].singleton => {
                self.initialise(machine, Value::construct(ctor, vec![]), 0, 0);
                return Ok(());
            }
            Op::Construct(ctor) => {
                let tuple = program[program[ctor].data].tuple;
                self.pay(machine, if tuple { Charge::Tuple } else { Charge::Constructor }, 1);
                let distinct = program[ctor].has_identity && !self.settings.shared_identities;
                world.identities += u64::from(distinct);
                let object =
                    Object::value(Tag::Constructor(ctor), args, if distinct { world.identities } else { 0 });
                self.initialise(machine, object, 0, site.depth + 1);
                return Ok(());
            }
            Op::Field(ctor, index) => {
                match args[0].as_object().filter(|object| object.tag == Tag::Constructor(ctor)) {
                    Some(object) => (Charge::Field, object.fields[index].clone()),
                    None => return Err(self.fail(machine, FailureKind::NoCase, site.span)),
                }
            }
            Op::Call(function) => {
                self.call(machine, function, args, site);
                return Ok(());
            }
            Op::Closure(lambda) => (Charge::Closure, Object::value(Tag::Closure(lambda), args, 0)),
            Op::Apply => {
                let Some(Object { tag: Tag::Closure(lambda), fields, .. }) = args[0].as_object() else {
                    self.pay(machine, Charge::Call, 1);
                    return Err(Box::new(Stop::External(None, args, site.span)));
                };
                self.call(machine, *lambda, fields.iter().chain(&args[1..]).cloned().collect(), site);
                return Ok(());
            }
            Op::IsClosure(lambda) => {
                let closure = args.remove(0);
                let expected = Object::value(Tag::Closure(lambda), args, 0);
                let same = numbers::equal(program, &closure, &expected, fuel).0;
                (Charge::Operator, Value::Bool(same.ok_or_else(|| stuck(site.span, crate::NAN_IN_OBJECTS))?))
            }
            Op::Global(global) => return self.read_global(machine, world, global, site),
            Op::SetGlobal(global) => {
                world.globals[global.index()] = args.pop();
                (Charge::Field, Value::Unit)
            }
            Op::ArrayOf | Op::ArrayFill | Op::ArrayGet | Op::ArraySet | Op::ArrayLength => {
                self.array(machine, world, op, args, site.span, fuel)?
            }
            Op::Throw => return Err(self.fail(machine, FailureKind::Thrown, site.span)),
            Op::Tick => {
                if let (Some(frame), Value::Int(amount)) = (self.metered(), &args[0]) {
                    frame.cost.ticks += amount;
                }
                self.push(Value::Unit, site.depth);
                return Ok(());
            }
            Op::CostOf(resource, function) => {
                self.push_frame(machine, function, args, Purpose::CostOf(resource), 0);
                return Ok(());
            }
            Op::Cache(op) => (Charge::Operator, self.inspect_cache(world, op, args)),
            Op::Effect(effect) => {
                self.pay(machine, Charge::Operator, 1);
                return Err(Box::new(Stop::Effect(effect, args, site.span)));
            }
        };
        self.pay(machine, charge, 1);
        self.push(value, site.depth + 1);
        Ok(())
    }

    fn calculate(
        &mut self,
        machine: &Machine,
        op: Op,
        args: &[Value],
        site: Site,
        fuel: &mut u64,
    ) -> Result<Value, Box<Stop>> {
        let bits: usize = args.iter().filter_map(Value::as_int).map(|int| int.bit_len()).sum();
        if bits > MAX_INTEGER_BITS {
            return Err(stuck(site.span, format!("an integer of more than {MAX_INTEGER_BITS} bits")));
        }
        *fuel = fuel.saturating_sub(bits as u64 / 256);
        match numbers::exactly(op, args, site.ty) {
            Ok(value) => Ok(value),
            Err(Inexact::DivisionByZero) => Err(self.fail(machine, FailureKind::DivisionByZero, site.span)),
            Err(Inexact::Wrapped(_)) if self.settings.trap_overflow => {
                Err(self.fail(machine, FailureKind::Overflow, site.span))
            }
            Err(Inexact::Wrapped(value)) => {
                self.wrapped_at = self.wrapped_at.or((!self.settings.unmetered).then_some(site.span));
                Ok(value)
            }
        }
    }

    fn array(
        &mut self,
        machine: &Machine,
        world: &mut World,
        op: Op,
        mut args: Vec<Value>,
        span: Span,
        fuel: &mut u64,
    ) -> Result<(Charge, Value), Box<Stop>> {
        let natural = |value: &Value| value.as_int().and_then(|int| usize::try_from(int).ok());
        let out_of_range = || self.fail(machine, FailureKind::IndexOutOfRange, span);
        if let Op::ArrayOf | Op::ArrayFill = op {
            if op == Op::ArrayFill {
                let length = natural(&args[0]).ok_or_else(out_of_range)?;
                if length > MAX_ARRAY_LENGTH {
                    return Err(stuck(span, format!("an array of more than {MAX_ARRAY_LENGTH} elements")));
                }
                args = vec![args[1].clone(); length];
            }
            *fuel = fuel.saturating_sub(args.len() as u64);
            self.pay(machine, Charge::Field, args.len() as u64);
            world.arrays.push(args);
            return Ok((Charge::Constructor, Value::Array(world.arrays.len() - 1)));
        }
        let Value::Array(index) = args[0] else { unreachable!("the program is typed") };
        let elements = &mut world.arrays[index];
        if op == Op::ArrayLength {
            return Ok((Charge::Field, Value::int(elements.len())));
        }
        let element = natural(&args[1]).and_then(|at| elements.get_mut(at)).ok_or_else(out_of_range)?;
        if op == Op::ArrayGet {
            return Ok((Charge::Field, element.clone()));
        }
        *element = args.swap_remove(2);
        Ok((Charge::Field, Value::Unit))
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
fn template(op: Op, args: &[Value], span: Span) -> Result<Value, Box<Stop>> {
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
        _ => return Err(stuck(span, "a template that is not linear in its holes")),
    };
    match op {
        Op::Compare(comparison) => Err(Box::new(Stop::Template { comparison, form: combined, span })),
        _ => Ok(Value::Linear(combined.into())),
    }
}
