//! The instructions on pointers and memory.

use quod_math::Integer;

use super::execute::Site;
use super::memory::{self, Fault, Memory};
use super::{Step, Stop, Thread, numbers};
use crate::{Access, Base, FailureKind, Operation, Overflow, Pointer, Value};

impl Thread {
    pub(super) fn access(&mut self, site: Site, memory: &mut Memory, fuel: &mut u64) -> Step<Value> {
        let (machine, nothing) = (site.machine, |()| Value::Unit);
        let outcome = match site.instruction.operation {
            Operation::Offset { stride } => return self.offset(site, memory, stride),
            Operation::Local => memory.add_local(site.count(self, 0)?).map(|number| {
                self.locals.push(number);
                Value::Pointer(Pointer { base: Base::Object(number), offset: 0 })
            }),
            Operation::Lifetime { starts } => {
                site.operand(self, 0)
                    .as_pointer()
                    .into_iter()
                    .for_each(|it| memory.set_lifetime(it.base, starts));
                Ok(Value::Unit)
            }
            Operation::Load(access) => memory.load(machine, self.aligned(site, access)?, site.result_type()),
            Operation::Store(access) => {
                let (pointer, value) = (self.aligned(site, access)?, site.operand(self, 1));
                memory.store(machine, pointer, site.operand_type(1), value).map(nothing)
            }
            Operation::CopyBytes { may_overlap } => {
                let (to, from, size) = (self.pointer(site, 0)?, self.pointer(site, 1)?, site.count(self, 2)?);
                if !may_overlap
                    && to.base == from.base
                    && (1..size).contains(&to.offset.abs_diff(from.offset))
                {
                    return Err(self.fault(site, Fault::BadAccess));
                }
                memory
                    .copy(machine, to, from, size)
                    .map(|cells| *fuel = fuel.saturating_sub(cells as u64))
                    .map(nothing)
            }
            Operation::FillBytes => {
                let byte = site.count(self, 1).ok().map(|byte| byte as u8);
                memory.fill(machine, self.pointer(site, 0)?, byte, site.count(self, 2)?).map(nothing)
            }
            _ => unreachable!("no other instruction is an access"),
        };
        outcome.map_err(|fault| self.fault(site, fault))
    }

    fn fault(&self, site: Site, fault: Fault) -> Box<Stop> {
        match fault {
            Fault::BadAccess => self.fail(site.machine, FailureKind::BadAccess, site.instruction.span),
            Fault::Unknown(why) => site.stuck(why),
        }
    }

    fn pointer(&self, site: Site, position: usize) -> Step<Pointer> {
        Ok(site.decisive(self, position)?.as_pointer().expect("the program is typed"))
    }

    /// Every object counts as aligned well enough, so only offsets can be at fault.
    fn aligned(&self, site: Site, access: Access) -> Step<Pointer> {
        let pointer = self.pointer(site, 0)?;
        if !(memory::address(pointer) as u64).is_multiple_of(access.alignment.max(1)) {
            return Err(self.fault(site, Fault::BadAccess));
        }
        Ok(pointer.plus(access.offset as i64))
    }

    /// A pointer with no object is not held to any bounds.
    fn offset(&mut self, site: Site, memory: &Memory, stride: u64) -> Step<Value> {
        let (Value::Pointer(pointer), index @ (Value::Int(_) | Value::Bool(_))) =
            (site.operand(self, 0), site.operand(self, 1))
        else {
            return Ok(Value::UNDEFINED);
        };
        let exact =
            numbers::read(index, site.operand_type(1), site.instruction.sign) * stride + pointer.offset;
        let is_outside = |size: u64| {
            exact != pointer.offset.into()
                && [&exact, &pointer.offset.into()].iter().any(|&at| *at < Integer::ZERO || *at > size.into())
        };
        let size =
            memory.size(site.machine, pointer.base).filter(|_| site.instruction.overflow != Overflow::Wrap);
        match site.instruction.overflow {
            Overflow::Fail if size.is_some_and(is_outside) => Err(self.fault(site, Fault::BadAccess)),
            Overflow::Poison if size.is_some_and(is_outside) => Ok(Value::UNDEFINED),
            _ => {
                let offset =
                    i64::try_from(crate::IntType::Bits(site.machine.program.pointer_bits).wrap(exact));
                Ok(Value::Pointer(Pointer { base: pointer.base, offset: offset.unwrap_or_default() }))
            }
        }
    }

    pub(super) fn reinterpret(&self, site: Site) -> Step<Value> {
        match site.operand(self, 0) {
            undefined @ Value::Undefined(_) => Ok(undefined.clone()),
            value => match numbers::bits(&site.machine.program, value, site.operand_type(0)) {
                Some(bits) => self.reinterpret_bits(site, bits),
                None => Err(site.stuck("an address is known only on a machine of 64 bits")),
            },
        }
    }

    /// The value of the result's type that has these bits.
    pub(super) fn reinterpret_bits(&self, site: Site, bits: Integer) -> Step<Value> {
        let ty = site.result_type();
        numbers::from_bits(&site.machine.program, bits, ty)
            .ok_or_else(|| site.stuck(format!("these bits cannot be held as `{ty}`")))
    }
}
