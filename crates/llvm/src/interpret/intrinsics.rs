//! The intrinsics that the interpreter runs. Any other is refused by name.

use super::library::{self, Arguments, Native};
use super::memory::{Origin, Spot};
use super::{Machine, Step, Stop, Value, undefined, unknown};
use crate::intrinsic::{self, Form, HINTS, IDENTITIES, Pure};
use crate::op::{Flags, FloatOp, Op};
use crate::{Instruction, Signature, Type, is_among};

/// They are the C library's functions of the same name.
const FROM_LIBM: &str =
    "sin cos tan asin acos atan atan2 sinh cosh tanh pow exp exp2 exp10 log log2 log10 lround
    llround lrint llrint";

pub enum Intrinsic {
    Pure(Pure),
    Hint,
    Identity,
    /// Whether the lifetime starts.
    Lifetime(bool),
    /// Whether the ranges may overlap.
    Copy(bool),
    /// With its name.
    Native(Box<str>, Native),
}

impl Intrinsic {
    /// `name` is without `llvm.`.
    pub fn named(name: &str, signature: &Signature) -> Step<Intrinsic> {
        let (stem, count) = (intrinsic::unmangled(name), signature.parameters.len());
        let native = |native: Native| Some(Intrinsic::Native(stem.into(), native));
        let known = match (stem, count) {
            _ if let Some(pure) = intrinsic::called(name) => {
                pure.fits(signature).then_some(Intrinsic::Pure(pure))
            }
            _ if is_among(stem, HINTS) => Some(Intrinsic::Hint),
            (_, 1..) if is_among(stem, IDENTITIES) && signature.result == signature.parameters[0] => {
                Some(Intrinsic::Identity)
            }
            ("lifetime.start" | "lifetime.end", 1 | 2) => Some(Intrinsic::Lifetime(stem == "lifetime.start")),
            ("memcpy" | "memcpy.inline" | "memmove", 4) => Some(Intrinsic::Copy(stem == "memmove")),
            _ if signature.result.members().is_some() => None,
            ("memset" | "memset.inline", 4) => native(library::strings::fill),
            ("trap" | "debugtrap" | "ubsantrap", _) => {
                native(|machine, _| Err(Box::new(machine.abort("a trap instruction runs"))))
            }
            ("is.constant" | "invariant.start", _) => native(|_, _| Ok(Value::Bits(0))),
            // The answer for an object of unknown size.
            ("objectsize", 4) => {
                native(|_, call| Ok(Value::Bits(if call.int(1)? == 1 { 0 } else { u64::MAX })))
            }
            ("stacksave", 0) => native(|machine, _| Ok(Value::Bits(machine.allocas.len() as u64))),
            ("stackrestore", 1) => native(restore_stack),
            ("va_start", 1) => native(start_variadic),
            ("va_copy", 2) => native(|machine, call| {
                machine
                    .copy(call.value(0)?, call.value(1)?, list_layout(machine).0, false)
                    .map(|()| Value::Poison)
            }),
            ("ptrmask", 2) => native(|_, call| {
                Ok(call.value(0)?.offset((call.int(0)? & call.int(1)?).wrapping_sub(call.int(0)?)))
            }),
            ("load.relative", 2) => native(|machine, call| {
                let offset =
                    machine.load(&call.value(0)?.offset(call.signed(1)? as u64), &Type::Int(32), 1)?;
                Ok(Value::Bits(call.int(0)?.wrapping_add(machine.decide(&offset)? as i32 as u64)))
            }),
            ("eh.typeid.for", 1) => native(|machine, call| Ok(Value::Bits(machine.type_id(call.int(0)?)))),
            ("powi", 2) => native(library::numbers::integer_power),
            _ if is_among(stem, FROM_LIBM) => library::find(stem).and_then(native),
            _ => None,
        };
        known.map_or_else(|| unknown(format!("the intrinsic `llvm.{name}` is not supported")), Ok)
    }
}

impl Machine<'_> {
    pub(super) fn intrinsic(
        &mut self,
        intrinsic: &Intrinsic,
        values: &[Value],
        instruction: &Instruction,
    ) -> Step<Value> {
        let (operands, result) = (&instruction.operands[..values.len()], &instruction.ty);
        let call = Arguments { name: "an intrinsic", values, operands, result };
        match intrinsic {
            Intrinsic::Hint => {}
            Intrinsic::Identity => return call.value(0).cloned(),
            Intrinsic::Pure(pure) => return self.pure(pure, &call, instruction),
            Intrinsic::Lifetime(starts) => {
                if let Some(&Value::Pointer(_, provenance)) = values.last()
                    && let Some(object) = self
                        .memory
                        .object_mut(provenance)
                        .filter(|object| matches!(object.origin, Origin::Stack(_)))
                {
                    object.is_live = *starts;
                    if *starts {
                        object.defined.fill(0);
                        object.pointers.clear();
                        object.poison.clear();
                        let size = object.bytes.len() as u64;
                        self.spend(size / 64)?;
                    }
                }
            }
            Intrinsic::Copy(may_overlap) => {
                self.copy(call.value(0)?, call.value(1)?, call.int(2)?, *may_overlap)?;
                self.charge_unless_constant(&call, 2)?;
            }
            Intrinsic::Native(name, native) => {
                return native(self, &Arguments { name, ..call }).map(|value| call.fitted(value));
            }
        }
        Ok(Value::Poison)
    }

    fn pure(&mut self, pure: &Pure, call: &Arguments, instruction: &Instruction) -> Step<Value> {
        let crate::Operation::Call(site) = &instruction.operation else {
            unreachable!("only a call has a callee")
        };
        if !pure.fits(&site.signature) {
            return undefined("a call of an intrinsic as a function of another type");
        }
        let (values, flags) = (call.values, instruction.flags);
        match pure.form {
            Form::Assume if self.decide(&values[0])? == 0 => {
                undefined("a run in which an assumption of the compiler is false")
            }
            Form::Assume | Form::Expect(_) => Ok(values[0].clone()),
            Form::Strictness if call.int(1)? == 1 => {
                self.compute_checked(&pure.op, Flags::STRICT, &values[..1], instruction)
            }
            Form::Strictness => self.compute_checked(&pure.op, flags, &values[..1], instruction),
            Form::Class => self.compute_checked(
                &Op::Float(FloatOp::IsClass(call.int(1)? as u32)),
                flags,
                &values[..1],
                instruction,
            ),
            _ if pure.op == Op::Float(FloatOp::MulAdd) && self.functions[self.frame.function].fuses => {
                self.compute_checked(&Op::Float(FloatOp::Fma), flags, values, instruction)
            }
            Form::WithOverflow if let Some(value) = without_overflow(&pure.op, call) => Ok(value),
            _ => self.compute_checked(&pure.op, flags, values, instruction),
        }
    }
}

/// Checked arithmetic that does not overflow is the plain operation with a flag.
fn without_overflow(op: &Op, call: &Arguments) -> Option<Value> {
    let Op::Pair(ops) = op else { return None };
    let Op::Overflows(_, sign) = ops[1] else { return None };
    let flag = if sign == crate::op::Sign::Signed { Flags::NSW } else { Flags::NUW };
    let (operands, ty) = ([call.values[0].small()?, call.values[1].small()?], &call.operands[0].ty);
    super::arithmetic::quickly(&ops[0], flag, operands, ty, ty)
        .map(|bits| Value::Members([Value::Bits(bits), Value::Bits(0)].into()))
}

fn restore_stack(machine: &mut Machine, call: &Arguments) -> Step<Value> {
    let saved = call.int(0)? as usize;
    if !(machine.frame.allocas..=machine.allocas.len()).contains(&saved) {
        return undefined("a restore of a stack that this call has not saved");
    }
    machine.allocas.drain(saved..).for_each(|provenance| machine.memory.release(provenance));
    Ok(Value::Poison)
}

/// The size of a `va_list`, the offset of its pointer to the stack, and the counters that say no register is left.
fn list_layout(machine: &Machine) -> (u64, u64, &'static [(u64, u64)]) {
    let triple =
        machine.program.module(machine.frame.module).triple.as_ref().map_or("x86_64", |triple| &triple.0);
    match triple.split('-').next() {
        Some("x86_64") if !triple.contains("windows") => (24, 8, &[(0, 48), (4, 176)]),
        Some("aarch64") if triple.contains("linux") => (32, 0, &[(24, 0), (28, 0)]),
        _ => (machine.word as u64, 0, &[]),
    }
}

fn start_variadic(machine: &mut Machine, call: &Arguments) -> Step<Value> {
    let area =
        machine.frame.variadic.and_then(|area| Some(Value::Pointer(machine.memory.object(area)?.base, area)));
    let area = area.ok_or_else(|| Stop::Undefined("`va_start` in a function that is not variadic".into()))?;
    let (list, (size, pointer, counters)) = (call.value(0)?, list_layout(machine));
    let spot: Spot = machine.memory.locate(list, size, 1, true)?;
    machine.fill(spot, size as usize, 0, u8::MAX);
    counters.iter().try_for_each(|&(at, count)| {
        machine.store(&list.offset(at), &Value::Bits(count), &Type::Int(32), 1)
    })?;
    machine.store(&list.offset(pointer), &area, &Type::POINTER, 1).map(|()| Value::Poison)
}

/// Where the next argument of a `va_list` is.
pub fn next_variadic(machine: &mut Machine, list: &Value) -> Step<Value> {
    match list_layout(machine) {
        // Such a list is the pointer itself, and is passed by value.
        (.., []) => Ok(list.clone()),
        (_, pointer, _) => machine.load(&list.offset(pointer), &Type::POINTER, 1),
    }
}
