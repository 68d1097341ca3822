//! Addresses, and the instructions that make, read and write objects.

use quod_cfg::{
    Access, Arithmetic, Comparison, Op, Operand, Operation, Overflow, Results, Sign, SlotId, Type,
};
use quod_llvm::op::{self, Binary, Flags};
use quod_llvm::{self as llvm, Gep, GepStep, Instruction, Update};

use crate::body::Lifter;
use crate::items::step_offset;
use crate::{Modelled, parts};

impl<'p> Lifter<'_, 'p> {
    pub fn gep(&mut self, results: Results, gep: &Gep, operands: &[llvm::Operand]) -> Modelled<()> {
        if operands.iter().any(|operand| operand.ty.lanes().is_some()) {
            self.opaque(results, "a vector of addresses");
            return Ok(());
        }
        // Known offsets that follow each other are added up.
        let (mut moves, mut known) = (vec![], 0i64);
        for (&step, index) in gep.steps.iter().zip(&operands[1..]) {
            match (step_offset(step, index), step) {
                (Some(offset), _) => known = known.wrapping_add(offset),
                (None, GepStep::Stride(stride) | GepStep::Field(stride)) => {
                    moves.extend((known != 0).then(|| (self.number(std::mem::take(&mut known)), 1)));
                    moves.push((self.value(index)?, stride));
                }
            }
        }
        moves.extend((known != 0).then(|| (self.number(known), 1)));
        let mut pointer = self.value(&operands[0])?;
        if moves.is_empty() {
            self.copy(results, [pointer]);
        }
        for (at, &(index, stride)) in moves.iter().enumerate() {
            let next =
                if at + 1 == moves.len() { results.start } else { self.builder.slot("", Type::Pointer) };
            let is_word =
                self.builder.function.type_of(index) == Type::bits(self.items.lifted.program.pointer_bits);
            let offset = self.builder.emit(next, Operation::Offset { stride }, [pointer, index]);
            // A literal base is a hand-written `offsetof`.
            offset.overflow =
                if gep.inbounds && operands[0].literal().is_none() { self.undefined } else { Overflow::Wrap };
            offset.sign = if gep.inbounds && gep.nuw && is_word { Sign::Unsigned } else { Sign::Signed };
            pointer = next.into();
        }
        Ok(())
    }

    pub fn access(&mut self, results: Results, instruction: &'p Instruction) -> Modelled<()> {
        let operands = &instruction.operands;
        match &instruction.operation {
            llvm::Operation::Alloca { element, .. } => {
                let stride = self.module.layout.stride(element);
                let size = match operands[0].literal().and_then(|count| count.checked_mul(stride)) {
                    Some(size) => self.number(size),
                    None => {
                        let (count, stride) = (self.value(&operands[0])?, self.number(stride));
                        let count = self.temporary(Type::bits(64), Op::Convert, &[count], Sign::Unsigned);
                        let size = self.builder.slot("", Type::bits(64));
                        let product =
                            self.builder.emit(size, Op::Arithmetic(Arithmetic::Multiply), [count, stride]);
                        (product.sign, product.overflow) = (Sign::Unsigned, Overflow::Fail);
                        size.into()
                    }
                };
                self.builder.emit(results, Operation::Local, [size]);
            }
            llvm::Operation::Load(access) => {
                for (place, slot) in self
                    .places(instruction, access, &operands[0], &instruction.ty)?
                    .into_iter()
                    .zip(results.iter())
                {
                    self.load(slot, place);
                }
            }
            llvm::Operation::Store(access) => {
                let values = self.values(&operands[0])?;
                for (place, value) in
                    self.places(instruction, access, &operands[1], &operands[0].ty)?.into_iter().zip(values)
                {
                    self.store(place, value);
                }
            }
            llvm::Operation::Update(_, access) | llvm::Operation::CompareExchange(access) => {
                let values = [self.value(&operands[1])?, self.value(&operands[operands.len() - 1])?];
                let place = self.places(instruction, access, &operands[0], &operands[1].ty)?[0];
                self.builder.act(Operation::Atomic { starts: true });
                self.load(results.start, place);
                let new = self.updated(results, &instruction.operation, values);
                self.store(place, new);
                self.builder.act(Operation::Atomic { starts: false });
            }
            _ => unreachable!("no other instruction is an access"),
        }
        Ok(())
    }

    /// What an atomic instruction stores, once its first result has the old value. A weak `cmpxchg` may also fail for
    /// no reason, which a shared load stands for.
    fn updated(
        &mut self,
        results: Results,
        operation: &llvm::Operation,
        [value, last]: [Operand; 2],
    ) -> Operand {
        let (old, ty) = (results.start.into(), self.builder.function[results.start].ty);
        let new = self.builder.slot("", ty);
        let op = match *operation {
            llvm::Operation::Update(Update::Exchange, _) => return value,
            llvm::Operation::Update(Update::Binary(binary), _) => op::Op::Binary(binary),
            llvm::Operation::Update(Update::Min(sign), _) => op::Op::Min(sign),
            llvm::Operation::Update(Update::Max(sign), _) => op::Op::Max(sign),
            llvm::Operation::Update(Update::Float(float), _) => op::Op::Float(float),
            llvm::Operation::Update(Update::Nand, _) => op::Op::Binary(Binary::And),
            _ => {
                let is_expected = SlotId(results.start.0 + 1);
                self.builder.emit(is_expected, Op::Compare(Comparison::Equal), [old, value]);
                self.builder.emit(new, Operation::Select, [is_expected.into(), last, old]);
                return new.into();
            }
        };
        if self.scalar_op(new, &op, Flags::NONE, &[old, value]).is_none() {
            self.opaque(new.into(), "an atomic update of a float");
        } else if let llvm::Operation::Update(Update::Nand, _) = operation {
            let ones = self.scalar(ty, (-1).into());
            self.builder.emit(new, Op::Arithmetic(Arithmetic::BitXor), [new.into(), ones]);
        }
        new.into()
    }

    /// Where each part of a value of this type is.
    fn places(
        &mut self,
        instruction: &'p Instruction,
        access: &llvm::Access,
        address: &llvm::Operand,
        ty: &llvm::Type,
    ) -> Modelled<Vec<Place>> {
        let offsets: Option<Vec<_>> =
            parts::of(&self.module.layout, ty)?.iter().map(|part| part.offset).collect();
        let offsets =
            offsets.ok_or_else(|| format!("a value of type `{ty}` in memory is not supported"))?.into_iter();
        if let Some((variable, start)) = self.promotion.address(address) {
            return Ok(offsets
                .map(|offset| Place::Slot(self.promoted[&(variable, start + offset)]))
                .collect());
        }
        let tag = instruction.attachments.iter().find(|attachment| &*attachment.kind == "tbaa");
        let class = tag.and_then(|tag| self.items.alias_class(self.module, &tag.node)).unwrap_or_default();
        let (pointer, is_shared) = (self.value(address)?, access.volatile || access.ordering.is_some());
        let place =
            |offset| Place::Memory(pointer, Access { offset, alignment: access.alignment, class, is_shared });
        Ok(offsets.map(place).collect())
    }

    fn load(&mut self, result: SlotId, place: Place) {
        match place {
            Place::Slot(slot) => self.builder.emit(result, Operation::Copy, [slot.into()]),
            Place::Memory(pointer, access) => self.builder.emit(result, Operation::Load(access), [pointer]),
        };
    }

    fn store(&mut self, place: Place, value: Operand) {
        match place {
            Place::Slot(slot) => self.builder.emit(slot, Operation::Copy, [value]),
            Place::Memory(pointer, access) => {
                self.builder.emit(None, Operation::Store(access), [pointer, value])
            }
        };
    }
}

#[derive(Clone, Copy)]
enum Place {
    Slot(SlotId),
    Memory(Operand, Access),
}
