//! Pointer arithmetic, and conversions of pointers.

use super::access::members;
use super::{Machine, Step, Value, unknown};
use crate::op::{Flags, Op};
use crate::{Gep, GepStep, Instruction, Operand, PointerCast, Type};

/// An index, extended or cut to 64 bits. `None` if it is not defined.
#[inline]
fn index(value: &Value, ty: &Type) -> Option<i64> {
    match (value, ty.scalar()) {
        (Value::Bits(bits), &Type::Int(width @ ..=64)) => Some((bits << (64 - width)) as i64 >> (64 - width)),
        _ => {
            let bits = value.partial().filter(|partial| partial.undefined.is_zero())?.bits;
            Some((bits & u64::MAX) as i64)
        }
    }
}

impl<'p> Machine<'p> {
    #[inline]
    pub(super) fn gep_instruction(&mut self, gep: &Gep, instruction: &'p Instruction) -> Step<Value> {
        let operands = &*instruction.operands;
        if instruction.ty.lanes().is_some() {
            let values: Vec<_> = operands.iter().map(|operand| self.operand(operand)).collect::<Step<_>>()?;
            return Ok(self.lanewise_gep(gep, &values, instruction));
        }
        let mut pointer = self.operand(&operands[0])?;
        for (step, operand) in gep.steps.iter().zip(&operands[1..]) {
            let value = self.operand(operand)?;
            pointer = match self.advance(gep, *step, &pointer, &value, &operand.ty) {
                Ok(moved) => moved,
                Err(offset) => {
                    return self.poisoned(|| match self.memory.find(&pointer) {
                        Some((object, at)) => format!(
                            "a pointer to offset {} of {}",
                            i128::from(at as i64) + offset,
                            object.describe()
                        ),
                        None => "pointer arithmetic that overflows".into(),
                    });
                }
            };
        }
        Ok(pointer)
    }

    pub(super) fn lanewise_gep(&self, gep: &Gep, values: &[Value], instruction: &Instruction) -> Value {
        let lane = |lane: usize| {
            let steps = gep.steps.iter().zip(&values[1..]).zip(&instruction.operands[1..]);
            steps.fold(values[0].member(lane).clone(), |pointer, ((step, value), operand)| {
                self.advance(gep, *step, &pointer, value.member(lane), &operand.ty).unwrap_or(Value::Poison)
            })
        };
        instruction
            .ty
            .lanes()
            .map_or_else(|| lane(0), |lanes| Value::Members((0..lanes as usize).map(lane).collect()))
    }

    /// Fails with the offset if the step breaks a flag. A pointer with no object of its own is not held to `inbounds`.
    #[inline]
    fn advance(
        &self,
        gep: &Gep,
        step: GepStep,
        pointer: &Value,
        value: &Value,
        ty: &Type,
    ) -> Result<Value, i128> {
        let bits = 8 * self.word as u32;
        let offset = match (step, index(value, ty)) {
            (GepStep::Field(offset), _) => i128::from(offset),
            (GepStep::Stride(stride), Some(index)) => {
                i128::from(index << (64 - bits) >> (64 - bits)) * i128::from(stride)
            }
            _ if *value == Value::Poison => return Ok(Value::Poison),
            _ => return Ok(Value::undefined(bits.into())),
        };
        let Some(address) = pointer.small().filter(|_| offset != 0) else { return Ok(pointer.clone()) };
        let moved = i128::from(address) + offset;
        let is_outside = || {
            let Value::Pointer(_, provenance) = *pointer else { return false };
            self.memory.object(provenance).is_some_and(|object| {
                let (start, size) = (i128::from(object.base), object.bytes.len() as i128);
                let is_sized = !matches!(object.origin, super::memory::Origin::External(_));
                is_sized && !(start..=start + size).contains(&moved)
            })
        };
        if (gep.nusw || gep.nuw) && moved >> bits != 0
            || gep.nuw && offset < 0
            || gep.inbounds && is_outside()
        {
            return Err(offset);
        }
        Ok(pointer.offset((moved as u64 & u64::MAX >> (64 - bits)).wrapping_sub(address)))
    }

    pub(super) fn cast(&mut self, cast: PointerCast, value: &Value, from: &Type, to: &Type) -> Step<Value> {
        if from.lanes().is_some() {
            let lanes = (0..members(from)?)
                .map(|lane| self.cast(cast, value.member(lane), from.scalar(), to.scalar()));
            return lanes.collect::<Step<_>>().map(Value::Members);
        }
        match (cast, value) {
            (PointerCast::AddressSpace, _) => {
                return unknown("the instruction `addrspacecast` is not supported");
            }
            (PointerCast::ToInteger, &Value::Pointer(_, provenance)) => self.memory.expose(provenance),
            _ => {}
        }
        match value.small() {
            Some(bits) if self.layout.bits(from) == self.layout.bits(to) => Ok(Value::Bits(bits)),
            bits => {
                let (value, types) = (
                    bits.map_or(value.clone(), Value::Bits),
                    [Operand { ty: from.clone(), value: crate::Value::Poison }],
                );
                self.compute(&Op::Resize, Flags::NONE, &[value], &types, to)
            }
        }
    }
}
