//! Which variables a frame will still read. Searches clear the others, so that more of their states are equal.

use super::compile::{Code, Instruction};
use super::{Machine, Thread};
use crate::{Function, FunctionKind, Pattern, Value};

/// For each address, a bit for each slot that may be read from there on before it is written.
pub(super) struct Liveness(Vec<Vec<u64>>);

impl Liveness {
    fn new(function: &Function, code: &Code) -> Liveness {
        let mut live = vec![vec![0; code.slots.div_ceil(64)]; code.instructions.len() + 1];
        let set = |bits: &mut Vec<u64>, slot: usize, value: bool| {
            bits[slot / 64] = bits[slot / 64] & !(1 << (slot % 64)) | u64::from(value) << (slot % 64);
        };
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (at, (instruction, _)) in code.instructions.iter().enumerate().rev() {
                let mut bits = match instruction {
                    Instruction::Jump(to) => live[*to].clone(),
                    Instruction::EndBody => live[code.postcondition].clone(),
                    _ => live[at + 1].clone(),
                };
                match instruction {
                    Instruction::Load(slot) => set(&mut bits, *slot, true),
                    Instruction::Store(slot) => set(&mut bits, *slot, false),
                    Instruction::Test { slot, pattern, .. } => {
                        pattern.walk(&mut |part| {
                            if let Pattern::Bind(var, _) = part {
                                set(&mut bits, var.index(), false);
                            }
                        });
                        set(&mut bits, *slot, true);
                    }
                    Instruction::InRange { counter, .. } | Instruction::Advance { counter, .. } => {
                        (0..2).for_each(|offset| set(&mut bits, counter + offset, true));
                    }
                    Instruction::EndBody => set(&mut bits, function.result.index(), false),
                    Instruction::Leave => set(&mut bits, function.result.index(), true),
                    _ => {}
                }
                if let Instruction::JumpIf(_, to)
                | Instruction::BeginContract(_, to)
                | Instruction::Test { otherwise: to, .. } = instruction
                {
                    bits.iter_mut().zip(&live[*to]).for_each(|(word, other)| *word |= other);
                }
                changed |= bits != live[at];
                live[at] = bits;
            }
        }
        Liveness(live)
    }
}

impl Thread {
    /// Clears the variables that will not be read again. A later [`super::Failure`] may then lack its arguments.
    pub fn forget_dead_variables(&mut self, machine: &Machine) {
        for frame in &self.frames {
            let (function, code) = (&machine.program[frame.function], &machine.code[frame.function.index()]);
            // The machine itself reads the arguments of the other kinds, and of a call that it has yet to report.
            let is_plain = matches!(function.kind, FunctionKind::Plain | FunctionKind::Lambda { .. });
            if !is_plain || function.body.is_none() && frame.phase == super::Phase::Precondition {
                continue;
            }
            let live = &code.liveness.get_or_init(|| Liveness::new(function, code)).0[frame.next];
            for slot in (0..code.slots).filter(|slot| live[slot / 64] >> (slot % 64) & 1 == 0) {
                self.operands[frame.base + slot].value = Value::Unit;
            }
        }
    }

    /// The variables and operands of the innermost call.
    pub fn variables(&self) -> impl Iterator<Item = &Value> {
        self.operands[self.frames.last().map_or(0, |frame| frame.base)..].iter().map(|operand| &operand.value)
    }

    /// The variables and operands of all calls.
    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        self.operands.iter_mut().map(|operand| &mut operand.value)
    }
}
