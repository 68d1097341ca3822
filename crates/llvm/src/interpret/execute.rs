//! Runs one instruction.

use super::memory::Origin;
use super::{Machine, Step, Value, undefined, unknown};
use crate::op::{Binary, Flags, FloatOp, Op, Orders, Sign};
use crate::{Access, BlockId, Instruction, Metadata, Operation, Role, Type, Update};

impl<'p> Machine<'p> {
    /// Runs the next instruction of the innermost call. There must be one.
    #[inline]
    pub(super) fn step(&mut self) -> Step<()> {
        let instruction = &self.frame.body.instructions.raw[self.frame.next];
        let (operands, ty) = (&*instruction.operands, &instruction.ty);
        self.frame.next += 1;
        let value = match &instruction.operation {
            Operation::Load(access) => {
                let pointer = self.operand(&operands[0])?;
                let value = self.load(&pointer, ty, access.alignment)?;
                if value.small().is_none()
                    && !value.is_defined()
                    && instruction.attachments.iter().any(|one| &*one.kind == "noundef")
                {
                    return undefined(format!("a read of {}", value.flaw()));
                }
                value
            }
            Operation::Store(access) => {
                let (value, pointer) = (self.operand(&operands[0])?, self.operand(&operands[1])?);
                return self.store(&pointer, &value, &operands[0].ty, access.alignment);
            }
            Operation::Compute(op) => self.compute_instruction(op, instruction)?,
            Operation::Gep(gep) => self.gep_instruction(gep, instruction)?,
            Operation::Jump(next) => return self.jump(*next),
            Operation::Branch([yes, no]) => {
                let test = self.operand(&operands[0])?;
                return self.jump(if self.decide(&test)? == 1 { *yes } else { *no });
            }
            Operation::Call(call) => return self.call_instruction(call, instruction),
            Operation::Return => {
                let value = operands.first().map_or(Ok(Value::Poison), |operand| self.operand(operand))?;
                return self.leave(value);
            }
            Operation::Alloca { element, alignment } => {
                let count = self.operand(&operands[0])?;
                let size = self.decide(&count)?.saturating_mul(self.layout.stride(element));
                let name = instruction.result.map_or("", |local| &self.frame.body.locals[local].name);
                let pointer = self.alloca(size, *alignment, name)?;
                self.mark_if_array(&pointer, element);
                pointer
            }
            _ => match self.step_rarely(instruction)? {
                Some(value) => value,
                None => return Ok(()),
            },
        };
        self.define(instruction, value);
        Ok(())
    }

    fn step_rarely(&mut self, instruction: &'p Instruction) -> Step<Option<Value>> {
        let (operands, ty) = (&*instruction.operands, &instruction.ty);
        let first = operands.first().map_or(Ok(Value::Poison), |operand| self.operand(operand))?;
        match &instruction.operation {
            Operation::Cast(cast) => self.cast(*cast, &first, &operands[0].ty, ty).map(Some),
            Operation::Switch(blocks) => {
                if !first.is_defined() {
                    self.decide(&first)?;
                }
                let is_taken = |case: &crate::Operand| match (&case.value, &first) {
                    (crate::Value::Wide(bits), Value::Partial(own)) => **bits == own.bits,
                    _ => case.literal().is_some_and(|bits| first.small() == Some(bits)),
                };
                self.jump(blocks[operands[1..].iter().position(is_taken).map_or(0, |case| case + 1)])
                    .map(|()| None)
            }
            Operation::IndirectBranch(blocks) => {
                match self.memory.find(&first).map(|(object, offset)| (object.origin, offset)) {
                    Some((Origin::Label(owner, block), 0))
                        if owner == self.functions[self.frame.function].symbol && blocks.contains(&block) =>
                    {
                        self.jump(block).map(|()| None)
                    }
                    _ => undefined("a jump to an address that is no label of this function"),
                }
            }
            Operation::Update(update, Access { alignment, .. }) => {
                let (old, operand) = (self.load(&first, ty, *alignment)?, self.operand(&operands[1])?);
                let new = self.updated(*update, &old, operand, instruction)?;
                self.store(&first, &new, ty, *alignment).map(|()| Some(old))
            }
            Operation::CompareExchange(Access { alignment, .. }) => {
                let (ty, expected, new) =
                    (&operands[1].ty, self.operand(&operands[1])?, self.operand(&operands[2])?);
                let (old, equality) =
                    (self.load(&first, ty, *alignment)?, Op::ICmp(Sign::Unsigned, Orders(Orders::EQUAL)));
                let is_equal = self.compute(
                    &equality,
                    Flags::NONE,
                    &[old.clone(), expected],
                    &operands[1..],
                    &Type::BOOL,
                )?;
                if self.decide(&is_equal)? == 1 {
                    self.store(&first, &new, ty, *alignment)?;
                }
                Ok(Some(Value::Members([old, is_equal].into())))
            }
            Operation::Fence(_) => Ok(None),
            Operation::Resume => self.unwind(first.member(0)).map(|()| None),
            Operation::Unreachable => undefined("a run of code that is marked as unreachable"),
            Operation::VaArg => unknown("the instruction `va_arg` is not supported"),
            _ => unreachable!("a jump sets each `phi`, and unwinding each `landingpad`"),
        }
    }

    fn updated(
        &mut self,
        update: Update,
        old: &Value,
        operand: Value,
        instruction: &Instruction,
    ) -> Step<Value> {
        let op = match update {
            Update::Exchange => return Ok(operand),
            Update::Binary(binary) => Op::Binary(binary),
            Update::Nand => Op::Binary(Binary::And),
            Update::Min(sign) => Op::Min(sign),
            Update::Max(sign) => Op::Max(sign),
            Update::Float(op) => Op::Float(op),
        };
        let (ty, types) =
            (&instruction.ty, [instruction.operands[1].clone(), instruction.operands[1].clone()]);
        let new = self.compute(&op, Flags::NONE, &[old.clone(), operand], &types, ty)?;
        match update {
            Update::Nand => {
                let all = super::value::ones(self.layout.bits(ty)).into();
                self.compute(&Op::Binary(Binary::Xor), Flags::NONE, &[new, all], &types, ty)
            }
            _ => Ok(new),
        }
    }

    #[inline]
    pub(super) fn define(&mut self, instruction: &Instruction, value: Value) {
        if let Some(local) = instruction.result {
            self.registers[self.frame.base + local.index()] = value;
        }
    }

    /// The bits of a value on which the course of the run depends.
    #[inline]
    pub(super) fn decide(&self, value: &Value) -> Step<u64> {
        match value.small() {
            Some(bits) => Ok(bits),
            None if value.is_defined() => Ok(u64::MAX),
            None => undefined(format!("a decision that depends on {}", value.flaw())),
        }
    }

    pub(super) fn alloca(&mut self, size: u64, alignment: u64, name: &'p str) -> Step<Value> {
        let pointer = self.memory.allocate(size, alignment, Origin::Stack(name))?;
        self.allocas.extend(self.memory.provenance(&pointer).map(|found| found.1));
        self.spend(size / 64).map(|()| pointer)
    }

    #[inline]
    pub(super) fn jump(&mut self, next: BlockId) -> Step<()> {
        let (body, from) = (self.frame.body, self.frame.block);
        let ranks = &self.functions[self.frame.function].ranks;
        self.cost.steps += u64::from(ranks[next] <= ranks[from]);
        self.spend(1)?;
        (self.frame.block, self.frame.next) = (next, body.blocks[next].first.index());
        let code = &body.instructions.raw[self.frame.next..];
        if !matches!(code[0].operation, Operation::Phi(_)) {
            return Ok(());
        }
        // Every `phi` reads before any writes.
        let mut values = std::mem::take(&mut self.scratch);
        while let Operation::Phi(blocks) = &code[values.len()].operation {
            let edge = blocks.iter().position(|&block| block == from).expect("each edge has an operand");
            values.push(self.operand(&code[values.len()].operands[edge])?);
        }
        self.frame.next += values.len();
        code.iter().zip(values.drain(..)).for_each(|(phi, value)| self.define(phi, value));
        self.scratch = values;
        Ok(())
    }

    /// An instruction has made poison of defined operands. In unoptimised code that is how a compiler writes the
    /// source's undefined behaviour, unless it is about to discard the value with a `select` of the same expression.
    #[cold]
    pub(super) fn poisoned(&self, cause: impl FnOnce() -> String) -> Step<Value> {
        let (here, last) = (self.frame.instruction(), self.frame.body.blocks[self.frame.block].last);
        let discards = |later: &Instruction| {
            let is_beside = matches!((&later.location, &here.location), (Metadata::Reference(a), Metadata::Reference(b)) if a == b);
            is_beside && matches!(later.operation, Operation::Compute(Op::Select))
        };
        let is_source = self.program.units[self.frame.module].role == Role::Source;
        if is_source && !self.frame.body.instructions.raw[self.frame.next..=last.index()].iter().any(discards)
        {
            return undefined(cause());
        }
        Ok(Value::Poison)
    }
}

/// Why `op` gave poison, in the words of C and Rust.
pub fn cause_of_poison(op: &Op, flags: Flags) -> String {
    match op {
        Op::Binary(Binary::Shl | Binary::LShr | Binary::AShr) if flags == Flags::NONE => {
            "a shift by the width or more"
        }
        Op::Binary(_) if flags.has(Flags::EXACT) => "a division that is promised to be exact, and is not",
        Op::Binary(_) | Op::Abs if flags.has(Flags::NSW) || *op == Op::Abs => "a signed integer overflow",
        Op::Binary(_) if flags.has(Flags::NUW) => "an overflow that is promised not to happen",
        Op::Float(FloatOp::ToInt(_)) => "a conversion of a float that the integer type cannot hold",
        Op::LeadingZeros | Op::TrailingZeros => "a count of the leading or trailing zeros of 0",
        Op::ExtractElement | Op::InsertElement => "an index past the end of a vector",
        _ => "a value that its type or its operation rules out",
    }
    .into()
}
