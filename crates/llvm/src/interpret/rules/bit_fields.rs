//! To write a bit-field, clang first loads the unit that it shares with its neighbours, which need not have values yet.
//! An analysis that knows only whole bytes as uninitialised may fill such a unit if all that can be read of it is about
//! to be written.

use rustc_hash::FxHashMap;

use super::{Check, Planner, is_sanitisers};
use crate::{Instruction, Metadata, Module, Operand, Operation, Type, Value};

/// The masks of the named fields, for each unit that a module describes.
fn units(module: &Module) -> Vec<Vec<u64>> {
    let mut units = FxHashMap::<_, Vec<_>>::default();
    let mut add = |id| {
        let reference = Metadata::Reference(id);
        let member = module.node(&reference).filter(|node| node.text("flags").contains("BitField"))?;
        let (&Metadata::Reference(owner), start) = (member.field("scope"), member.number("extraData")?)
        else {
            return None;
        };
        let [size, first] = [member.number("size")?, member.number("offset").unwrap_or(0) - start];
        let mask = (!u64::MAX.unbounded_shl(size as u32)).unbounded_shl(first as u32);
        units.entry((owner, start)).or_default().push(mask);
        Some(())
    };
    module.nodes.keys().for_each(|&id| _ = add(id));
    units.into_values().collect()
}

impl<'p> Planner<'p> {
    pub(super) fn bit_fields(&mut self) {
        let mut described = None;
        for (at, instruction) in self.code() {
            let Some((load, _)) = self.write_of_field(instruction) else { continue };
            let written = self.written_from(at, &load.operands[0]);
            let described = described.get_or_insert_with(|| units(self.module));
            // The IR does not tell the unit's type, so each that has these fields must have no other.
            let mut alike =
                described.iter().filter(|unit| written.iter().all(|it| unit.contains(it))).peekable();
            let is_whole = alike.peek().is_some() && alike.flatten().all(|field| written.contains(field));
            let bits = written.iter().fold(0, |all, field| all | field);
            if (is_whole || self.read_bits(&load.operands[0]).is_some_and(|read| read & !bits == 0))
                && let Some(unit) = load.result
                && let Some(loaded_at) = self.body.locals[unit].definition
            {
                self.after(loaded_at.index(), Check::Overwritten(unit));
            }
        }
    }

    /// If this is the store of a bit-field: the load of its unit, and its mask.
    fn write_of_field(&self, store: &Instruction) -> Option<(&'p Instruction, u64)> {
        let (Operation::Store(_), [value, address]) = (&store.operation, &*store.operands) else {
            return None;
        };
        let mut clear = self.definition(value)?;
        if self.is_named(clear.result, "bf.set") {
            clear = self.definition(&clear.operands[0])?;
        }
        let (true, &Type::Int(width @ ..=64)) = (self.is_named(clear.result, "bf.clear"), &clear.ty) else {
            return None;
        };
        let load =
            self.definition(&clear.operands[0]).filter(|load| self.is_named(load.result, "bf.load"))?;
        let mask = !clear.operands[1].literal()? & u64::MAX >> (64 - width);
        self.is_same(&load.operands[0], address).then_some((load, mask))
    }

    /// The fields of a unit that are written from here on, until one could be read or its address could change.
    fn written_from(&self, start: usize, unit: &Operand) -> Vec<u64> {
        let (mut written, mut loads) = (vec![], 1);
        for (_, instruction) in self.code().skip(start) {
            let changes_address = |to: &Operand| {
                let is_variable =
                    self.definition(to).is_none_or(|it| matches!(it.operation, Operation::Alloca { .. }));
                is_variable || instruction.operands[0].ty.is_pointer()
            };
            match &instruction.operation {
                _ if is_sanitisers(instruction) => {}
                // Any load but the write's own was a read.
                _ if let Some((load, mask)) = self.write_of_field(instruction) => {
                    match std::mem::take(&mut loads) {
                        1 => written.extend(self.is_same(&load.operands[0], unit).then_some(mask)),
                        _ => break,
                    }
                }
                Operation::Load(_) => loads += usize::from(self.is_named(instruction.result, "bf.load")),
                Operation::Store(_) if !changes_address(&instruction.operands[1]) => {}
                Operation::Compute(_) | Operation::Cast(_) | Operation::Gep(_) => {}
                _ => break,
            }
        }
        written
    }

    /// The bits that are read of a unit that is a whole local, unless its address is used in another way.
    fn read_bits(&self, unit: &Operand) -> Option<u64> {
        matches!(self.definition(unit)?.operation, Operation::Alloca { .. }).then_some(())?;
        let is_unit = |operand: &Operand| operand.local() == unit.local();
        let rewritten = Vec::from_iter(self.code().filter_map(|(_, it)| self.write_of_field(it)?.0.result));
        let mut read = 0;
        for (at, user) in self.code().filter(|(_, it)| it.operands.iter().any(is_unit)) {
            match (&user.operation, &user.ty) {
                _ if self.calls(user, &["lifetime."]) || self.write_of_field(user).is_some() => {}
                _ if user.result.is_some_and(|it| rewritten.contains(&it)) => {}
                (Operation::Load(_), &Type::Int(width @ ..=64)) => {
                    // By position, the bits of the unit that the shifts and the mask after the load have kept.
                    let mut kept = Vec::from_iter((0..width).map(|bit| 1u64 << bit));
                    for step in &self.body.instructions.raw[at + 1..] {
                        let Some(by) = step.operands.get(1).and_then(Operand::literal) else { break };
                        match () {
                            () if self.is_named(step.result, "bf.shl") => {
                                kept.splice(..0, vec![0; by as usize]);
                                kept.truncate(width as usize);
                            }
                            () if self.is_named(step.result, "bf.lshr bf.ashr") => {
                                _ = kept.drain(..by as usize)
                            }
                            () if self.is_named(step.result, "bf.clear") => {
                                kept.truncate(by.count_ones() as usize)
                            }
                            () => break,
                        }
                    }
                    read |= kept.iter().sum::<u64>();
                }
                _ => return None,
            }
        }
        Some(read)
    }

    /// Whether two values are computed in the same way.
    fn is_same(&self, a: &Operand, b: &Operand) -> bool {
        let (one, other) = match (&a.value, &b.value, self.definition(a).zip(self.definition(b))) {
            (Value::Local(a), Value::Local(b), _) if a == b => return true,
            (Value::Bits(a), Value::Bits(b), _) => return a == b,
            (Value::Global(a), Value::Global(b), _) => return a == b,
            (.., Some(both)) => both,
            _ => return false,
        };
        let is_alike = match (&one.operation, &other.operation) {
            (Operation::Gep(a), Operation::Gep(b)) => a.steps == b.steps,
            (Operation::Compute(a), Operation::Compute(b)) => a == b,
            (Operation::Load(_), Operation::Load(_)) => true,
            _ => false,
        };
        is_alike && one.operands.iter().zip(&other.operands).all(|(a, b)| self.is_same(a, b))
    }
}
