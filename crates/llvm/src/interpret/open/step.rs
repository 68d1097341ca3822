//! Runs one side up to the next thing that its environment sees.

use dashu::base::BitTest;

use super::calls::Event;
use crate::interpret::memory::Spot;
use crate::interpret::{Machine, Partial, Step, Stop, Value, undefined, unknown};
use crate::op::{Flags, FloatOp, Op, Orders};
use crate::semantics::float::{class, is_nan};
use crate::{Instruction, Operation, PointerCast, Type};

const MAX_PATH: usize = 64;

/// Where a side has got to.
pub enum Outcome<'p> {
    Calls(Event<'p>),
    Returns(Value),
    Unwinds,
    Undefined(String),
    /// It has come back to a state that it was in.
    Diverges,
    Unknown,
}

impl From<Stop> for Outcome<'_> {
    fn from(stop: Stop) -> Self {
        if let Stop::Undefined(what) = stop { Outcome::Undefined(what) } else { Outcome::Unknown }
    }
}

impl<'p> Machine<'p> {
    pub(super) fn proceed(&mut self, fuel: &mut u64) -> Outcome<'p> {
        let (mut saved, mut jumps) = (None, 0u64);
        while let Some(left) = fuel.checked_sub(1) {
            *fuel = left;
            let (instruction, from, depth) =
                (&self.frame.body.instructions.raw[self.frame.next], self.frame.block, self.callers.len());
            match self.open_step(instruction) {
                Ok(None) => {}
                Ok(Some(outcome)) => return outcome,
                Err(stop) => return Outcome::from(*stop),
            }
            if depth == 1 && self.callers.len() == 1 && instruction.operation.successors().is_some() {
                let to = self.frame.block;
                let open = self.side();
                *open.edges.entry((from, to)).or_default() += 1;
                open.path.extend((open.path.len() < MAX_PATH).then_some(to));
                // After Brent (1980). A choice of the source may break the cycle.
                let state = (to, open.effects, open.chosen);
                if saved
                    .as_ref()
                    .is_some_and(|(old, registers)| *old == state && *registers == self.registers)
                {
                    return Outcome::Diverges;
                }
                jumps += 1;
                if jumps >= 16 && jumps.is_power_of_two() {
                    saved = Some((state, self.registers.clone()));
                }
            }
        }
        Outcome::Unknown
    }

    pub(super) fn result_of(&self, instruction: &Instruction) -> Value {
        instruction
            .result
            .map_or(Value::Poison, |local| self.registers[self.frame.base + local.index()].clone())
    }

    fn open_step(&mut self, instruction: &'p Instruction) -> Step<Option<Outcome<'p>>> {
        let (operands, ty) = (&*instruction.operands, &instruction.ty);
        if [ty]
            .into_iter()
            .chain(operands.iter().map(|one| &one.ty))
            .any(|ty| matches!(ty.scalar(), Type::Pointer(1..) | Type::Extended))
        {
            return unknown("this type is not supported");
        }
        let is_address = |one: &crate::Operand| {
            !one.ty.is_pointer()
                && one.local().is_some_and(|local| {
                    matches!(self.registers[self.frame.base + local.index()], Value::Pointer(..))
                })
        };
        let takes_addresses = matches!(
            instruction.operation,
            Operation::Compute(Op::ICmp(..) | Op::Binary(_)) | Operation::Return | Operation::Store(_)
        );
        if !takes_addresses && operands.iter().any(is_address) {
            return unknown("the run depends on where an object is");
        }
        match &instruction.operation {
            Operation::Call(call) => return self.open_call(call, instruction),
            Operation::Load(access) | Operation::Store(access) if access.volatile => {
                let values = operands.iter().map(|one| self.operand(one)).collect::<Step<_>>()?;
                return Ok(Some(Outcome::Calls(Event::volatile(instruction, values))));
            }
            Operation::Load(_) | Operation::Store(_) => self.open_access(instruction)?,
            Operation::Return => return self.open_return(instruction),
            Operation::Resume if self.callers.len() > 1 => return unknown("a callee unwinds"),
            Operation::Resume if self.side().header.attributes.has("nounwind") => {
                return undefined("unwinding from a `nounwind` function");
            }
            Operation::Resume => return Ok(Some(Outcome::Unwinds)),
            Operation::Update(..)
            | Operation::CompareExchange(_)
            | Operation::Fence(_)
            | Operation::VaArg => {
                return unknown("this instruction is not supported");
            }
            Operation::Alloca { alignment, .. } => self.open_alloca(instruction, *alignment)?,
            Operation::Gep(gep) => {
                let is_poison = (gep.nusw || gep.nuw) && self.breaks_flags(gep, instruction)?;
                let values: Vec<Value> = operands.iter().map(|one| self.operand(one)).collect::<Step<_>>()?;
                let plain = crate::Gep { inbounds: false, nusw: false, nuw: false, ..(**gep).clone() };
                let value = if is_poison {
                    self.uniform(ty, &|_| Value::Poison)?
                } else {
                    self.lanewise_gep(&plain, &values, instruction)
                };
                self.frame.next += 1;
                self.define(instruction, value);
            }
            Operation::Compute(op) => {
                let values: Vec<Value> = operands.iter().map(|one| self.operand(one)).collect::<Step<_>>()?;
                self.frame.next += 1;
                let value = self.open_compute(op, instruction.flags, values, instruction)?;
                self.define(instruction, value);
            }
            Operation::Cast(cast) => {
                let pointer = self.operand(&operands[0])?;
                self.step()?;
                let is_free =
                    *cast != PointerCast::FromInteger && (ty.lanes().is_some() || self.is_local(&pointer));
                if self.is_source() && self.may_not_capture(&pointer, 0) {
                    return unknown("a parameter may be captured");
                }
                // The address of a local object keeps its provenance, which tells that the source chooses it.
                if is_free && self.is_source() && pointer != Value::Poison {
                    let is_whole = ty.lanes().is_none() && self.layout.bits(ty) == 8 * self.word as u64;
                    self.define(
                        instruction,
                        if is_whole { pointer } else { self.uniform(ty, &|_| Value::Poison)? },
                    );
                }
            }
            _ => {
                self.step()?;
                let mut phis = self
                    .frame
                    .body
                    .code(self.frame.block)
                    .iter()
                    .take_while(|one| matches!(one.operation, Operation::Phi(_)));
                if self.is_source() && phis.any(|phi| phi.flags != Flags::NONE) {
                    return unknown("a flag on a `phi` is not supported");
                }
            }
        }
        Ok(None)
    }

    fn open_alloca(&mut self, instruction: &'p Instruction, alignment: u64) -> Step<()> {
        self.step()?;
        let Value::Pointer(address, provenance) = self.result_of(instruction) else {
            return unknown("it has no address");
        };
        let starts = |one: &Instruction| {
            let callee = one
                .operands
                .last()
                .and_then(|last| if let crate::Value::Global(id) = last.value { Some(id) } else { None });
            callee.is_some_and(|id| {
                self.program.module(self.frame.module).globals[id].name.starts_with("llvm.lifetime.start")
            }) && one.operands.iter().any(|operand| operand.local() == instruction.result)
        };
        let is_live = !self.frame.body.instructions.iter().any(starts);
        // It is aligned no more than it must be, in the gap after it.
        let base =
            if address % (2 * alignment) == 0 && alignment < 16 { address + alignment } else { address };
        let object = self.memory.object_mut(provenance).expect("it is new");
        (object.base, object.is_live) = (base, is_live);
        self.shadow(provenance).alignment = Some(alignment);
        self.define(instruction, Value::Pointer(base, provenance));
        Ok(())
    }

    pub(super) fn open_access(&mut self, instruction: &'p Instruction) -> Step<()> {
        let (operands, writes) =
            (&*instruction.operands, matches!(instruction.operation, Operation::Store(_)));
        let (pointer, ty) = (
            self.operand(&operands[usize::from(writes)])?,
            if writes { &operands[0].ty } else { &instruction.ty },
        );
        let (size, bits) = (self.layout.store_size(ty), self.layout.bits(ty));
        self.check_access(&pointer, size, writes, instruction)?;
        if writes {
            let value = self.operand(&operands[0])?;
            if self.is_source() && self.may_not_capture(&value, 0) && !self.is_local(&pointer) {
                return unknown("a parameter may be captured");
            }
            self.overwrite(&pointer, size);
            self.step()?;
            if let Some((provenance, range)) =
                self.span(&pointer, size).filter(|_| bits % 8 != 0 && self.is_source())
            {
                let last = if self.layout.big_endian { range.start } else { range.end - 1 };
                self.memory.objects[provenance.slot as usize].defined[last] &= (1 << (bits % 8)) - 1;
            }
            return Ok(());
        }
        let promised =
            if instruction.attachments.is_empty() { Default::default() } else { self.metadata(instruction) };
        self.fetch(&pointer, ty, instruction.span.start, &[&promised])?;
        let Operation::Load(access) = instruction.operation else { unreachable!("it is no store") };
        self.frame.next += 1;
        let mut value = match self.memory.find(&pointer).is_some_and(|found| !found.0.is_live) {
            true => self.uniform(ty, &|_| Value::Poison)?,
            false => self.load(&pointer, ty, access.alignment)?,
        };
        if let Some((provenance, range)) = self.span(&pointer, size).filter(|_| self.is_source()) {
            let (object, word) = (&self.memory.objects[provenance.slot as usize], self.word);
            let has_pointer = object
                .pointers
                .iter()
                .take(range.end.div_ceil(word))
                .skip(range.start / word)
                .any(|one| *one != Default::default());
            let last = if self.layout.big_endian { range.start } else { range.end - 1 };
            // What such bytes mean at another type is not settled.
            let is_padded = bits % 8 != 0
                && object.defined[last] >> (bits % 8) != 0
                && object.bytes[last] >> (bits % 8) != 0;
            if has_pointer && !ty.is_pointer() && !ty.is_aggregate() || is_padded {
                value = self.uniform(ty, &|_| Value::Poison)?;
            }
        }
        let value = if promised.0.is_empty() { value } else { self.described(instruction, value, promised)? };
        self.define(instruction, value);
        Ok(())
    }

    fn frozen(&mut self, value: &Value, ty: &Type) -> Value {
        let (bits, open) = (self.layout.bits(ty), self.side());
        let mut partial = match value {
            Value::Members(lanes) => {
                return Value::Members(
                    lanes
                        .iter()
                        .zip(0..)
                        .map(|(lane, index)| self.frozen(lane, ty.member(index).unwrap_or(ty)))
                        .collect(),
                );
            }
            _ if value.is_defined() => return value.clone(),
            _ => value.partial().or(Value::undefined(bits).partial()).unwrap_or_default(),
        };
        match open.is_source {
            true if partial.undefined.count_ones() <= 8 => {
                let mask = std::mem::take(&mut partial.undefined);
                (0..bits as usize)
                    .filter(|&bit| mask.bit(bit) && open.choose())
                    .for_each(|bit| partial.bits.set_bit(bit));
            }
            true => {}
            false => open.pick(&mut partial),
        }
        partial.into()
    }

    pub(super) fn open_compute(
        &mut self,
        op: &Op,
        flags: Flags,
        mut values: Vec<Value>,
        instruction: &Instruction,
    ) -> Step<Value> {
        let (operands, ty) = (&*instruction.operands, &instruction.ty);
        let steers = match op {
            Op::Freeze => return Ok(self.frozen(&values[0], ty)),
            Op::Select => Some(0),
            Op::ExtractElement | Op::InsertElement => Some(values.len() - 1),
            _ => None,
        };
        if let Some(at) = steers.filter(|&at| !values[at].is_defined() && values[at] != Value::Poison) {
            match self.is_source() {
                true => return self.uniform(ty, &|_| Value::Poison),
                false if operands[at].ty.lanes().is_some() => return unknown("a condition is not defined"),
                false => values[at] = self.frozen(&values[at], &operands[at].ty),
            }
        }
        if !operands[0].ty.is_pointer()
            && values.iter().any(|one| matches!(one, Value::Pointer(..)))
            && matches!(op, Op::ICmp(..) | Op::Binary(_))
        {
            if (op, flags) == (&Op::Binary(crate::op::Binary::Sub), Flags::NONE)
                && let Some(distance) = self.distance(&values[0], &values[1])
            {
                return Ok(distance);
            }
            let is_fixed = match (op, &values[..]) {
                (
                    Op::ICmp(_, orders @ Orders(1 | 6)),
                    [Value::Pointer(..), Value::Bits(0) | Value::Pointer(..)],
                ) => !self.depends_on_placement(*orders, &values),
                (Op::Binary(crate::op::Binary::Sub), [Value::Pointer(_, a), Value::Pointer(_, b)]) => a == b,
                _ => false,
            };
            if !is_fixed || flags != Flags::NONE {
                return unknown("the run depends on where an object is");
            }
        }
        let value = match *op {
            Op::Float(op) if !op.is_bitwise() => self.open_float(op, flags, &mut values, instruction)?,
            _ => self.compute(op, flags, &values, operands, ty)?,
        };
        if !self.is_source() {
            return Ok(value);
        }
        if let (Op::ICmp(_, orders), true) = (op, operands[0].ty.is_pointer())
            && value != Value::Poison
            && self.depends_on_placement(*orders, &values)
        {
            return self.uniform(ty, &|bits| {
                if ty.lanes().is_some() { Value::Poison } else { Value::undefined(bits) }
            });
        }
        if flags != Flags::NONE && matches!(op, Op::Select | Op::Reduce(_))
            || flags & Flags::LICENCES != Flags::NONE
        {
            return self.uniform(ty, &|_| Value::Poison);
        }
        Ok(if op.picks_floats(flags) || flags.has(Flags::NSZ) {
            self.with_choices(op, flags, value, &values, instruction)?
        } else {
            value
        })
    }

    /// Whether a comparison of pointers could come out otherwise, if the source put its objects elsewhere.
    fn depends_on_placement(&mut self, orders: Orders, values: &[Value]) -> bool {
        let is_inside = |this: &Self, pointer: &Value| {
            pointer.small() == Some(0)
                || this.memory.find(pointer).is_some_and(|(object, offset)| {
                    object.is_live
                        && offset < object.bytes.len() as u64
                        && matches!(pointer, Value::Pointer(..))
                })
        };
        match values {
            [Value::Pointer(_, a), Value::Pointer(_, b)] if a == b && matches!(orders.0, 1 | 6) => false,
            [Value::Members(_), _] => true,
            _ => {
                let is_one = matches!(values, [Value::Pointer(_, a), Value::Pointer(_, b)] if a == b);
                let is_placed = values.iter().any(|one| {
                    self.is_local(one)
                        || self.identity(one).is_some_and(|id| self.world().objects[id].is_constant)
                });
                is_placed
                    && !((is_one || matches!(orders.0, 1 | 6))
                        && values.iter().all(|one| is_inside(self, one)))
            }
        }
    }

    /// The result of an operation on floats, with undefined bits wherever the source has a choice.
    fn with_choices(
        &mut self,
        op: &Op,
        flags: Flags,
        value: Value,
        operands: &[Value],
        instruction: &Instruction,
    ) -> Step<Value> {
        let is_special = |value: &Value, ty: &Type, wanted: u32| match (value.partial(), ty) {
            (Some(Partial { bits, .. }), &Type::Float(format)) => class(format, &bits) & wanted != 0,
            _ => false,
        };
        let (ty, from) = (&instruction.ty, &instruction.operands[0].ty);
        let is_fused_alike = *op != Op::Float(FloatOp::MulAdd)
            || self.compute(&Op::Float(FloatOp::Fma), flags, operands, &instruction.operands, ty)? == value;
        // Signalling NaNs, and with `nsz` zeros.
        let open = if flags.has(Flags::NSZ) { 0b110_0001 } else { 1 };
        let has_choice = ty.members().is_some()
            || from.members().is_some()
            || !is_fused_alike
            || is_special(&value, ty, open)
            || operands.iter().any(|one| is_special(one, from, open));
        Ok(match (value.partial(), ty) {
            _ if has_choice => self.uniform(ty, &|_| Value::Poison)?,
            (Some(Partial { bits, .. }), &Type::Float(format)) if is_nan(format, &bits) => {
                let undefined = crate::interpret::value::ones(format.fraction.into())
                    | dashu::integer::UBig::ONE << (format.bits() as usize - 1);
                Partial { bits, undefined }.into()
            }
            _ => value,
        })
    }

    fn open_return(&mut self, instruction: &'p Instruction) -> Step<Option<Outcome<'p>>> {
        let value =
            instruction.operands.first().map_or(Ok(Value::Poison), |operand| self.operand(operand))?;
        let symbol = self.functions[self.frame.function].symbol;
        let Ok(header) = self.program.module(symbol.module).header(symbol.global) else {
            return unknown("it has no header");
        };
        if header.attributes.has("noreturn") {
            return undefined("a return from a `noreturn` function");
        }
        let value = self.constrain(value, &[&header.result], &header.signature.result)?;
        if let Some(index) = header.parameters.iter().position(|one| one.attributes.has("returned")) {
            let argument = &self.registers[self.frame.base + index];
            match argument.small().zip(value.small()) {
                Some((a, b)) if a != b => return undefined("a result that is not the `returned` parameter"),
                None if self.is_source() => return unknown("a `returned` parameter is not defined"),
                _ => {}
            }
        }
        if self.callers.len() == 1 {
            if self.may_not_capture(&value, 1) {
                return if self.is_source() {
                    unknown("a parameter is captured")
                } else {
                    Ok(Some(Outcome::Returns(Value::Poison)))
                };
            }
            return Ok(Some(Outcome::Returns(value)));
        }
        let call = self.callers[self.callers.len() - 1].instruction();
        let Operation::Call(site) = &call.operation else { return unknown("it was not called") };
        let value = self.described(call, value, self.metadata(call))?;
        let value = self.constrain(value, &[&site.result], &call.ty)?;
        self.leave(value).map(|()| None)
    }

    /// Makes a stack object forget its tags and the world's contents.
    pub(super) fn restart(&mut self, pointer: &Value) {
        if let Some((provenance, range)) = self.span(pointer, u64::MAX) {
            let shadow = self.shadow(provenance);
            (shadow.tags, shadow.epoch) = (vec![], 0);
            self.fill(Spot(provenance.slot as usize, range.start), range.len(), 0, 0);
            self.overwrite(pointer, u64::MAX);
        }
    }
}
