//! Evaluates a register of a loop as a function of the state at its cut.

use quod_llvm::op::Op;
use quod_llvm::{LocalId, Operation};

use super::execute::State;
use super::graph::Side;
use super::unfold::{NodeId, Role};
use super::validator::{Mode, Step, Validator};
use super::value::{Scalar, Value};

const MAX_DEPTH: u32 = 5;

impl Validator<'_> {
    fn is_in_loop(&self, side: Side, cut: NodeId, local: LocalId) -> bool {
        let Role::Cut(_, number) = self.dags[side].nodes[cut].role else { unreachable!("it is a cut") };
        self.nests[side].around[self.walks[side].homes[local.index()].index()].contains(&number)
    }

    /// The scalars of this width that a loop defines.
    pub fn registers_of_loop(&self, side: Side, cut: NodeId, bits: u32) -> Vec<LocalId> {
        let function = &self.functions[side];
        let scalars = function.instructions().filter(|one| {
            one.ty.members().is_none() && function.module.layout.bits(&one.ty) == u64::from(bits)
        });
        scalars.filter_map(|one| one.result).filter(|&local| self.is_in_loop(side, cut, local)).collect()
    }

    /// A register that is defined before a loop, or that the state holds.
    pub fn register_at(&self, side: Side, cut: NodeId, local: LocalId, state: &State) -> Option<Value> {
        let (walk, held) = (&self.walks[side], state.registers.iter().find(|one| one.0 == local));
        let (nodes, home) = (&self.dags[side].nodes, walk.homes[local.index()]);
        let mut before = std::iter::successors(Some(cut), |&on| (on > 0).then(|| nodes[on].dominator));
        let is_fixed = walk.copies[home.index()] == 1 && before.any(|on| nodes[on].role == Role::Block(home));
        held.map(|one| one.1.clone()).or_else(|| walk.registers[local.index()].clone().filter(|_| is_fixed))
    }

    /// `None` if it rests on a call, a choice, a branch, or a register at one of the `unknown` positions.
    pub fn probe(
        &mut self,
        side: Side,
        cut: NodeId,
        local: LocalId,
        state: &State,
        unknown: &[usize],
    ) -> Step<Option<Scalar>> {
        let saved = (std::mem::replace(&mut self.state, state.clone()), self.side, self.mode);
        (self.side, self.mode) = (side, Mode::Probe);
        let value = self.probe_within(cut, local, unknown, MAX_DEPTH);
        (self.state, self.side, self.mode) = saved;
        Ok(value?.and_then(|value| value.first().copied()))
    }

    fn probe_within(
        &mut self,
        cut: NodeId,
        local: LocalId,
        unknown: &[usize],
        depth: u32,
    ) -> Step<Option<Value>> {
        let (side, body) = (self.side, self.function().body);
        if let Some(value) = self.register_at(side, cut, local, &self.state) {
            return Ok(unknown
                .iter()
                .all(|&position| self.state.registers[position].0 != local)
                .then_some(value));
        }
        let definition =
            body.locals[local].definition.filter(|_| depth > 0 && self.is_in_loop(side, cut, local));
        let Some(instruction) = definition.map(|id| &body.instructions[id]) else { return Ok(None) };
        let is_plain = match &instruction.operation {
            Operation::Compute(op) => *op != Op::Freeze && !op.picks_floats(instruction.flags),
            Operation::Load(access) => !access.volatile && access.ordering.is_none(),
            operation => matches!(operation, Operation::Gep(_)),
        };
        let mut args = vec![];
        for operand in instruction.operands.iter().filter(|_| is_plain) {
            let value = match operand.local() {
                Some(local) => self.probe_within(cut, local, unknown, depth - 1)?,
                None => Some(self.operand(operand)?),
            };
            let Some(value) = value else { return Ok(None) };
            args.push(value);
        }
        match instruction.operation {
            _ if !is_plain => Ok(None),
            Operation::Load(_) => {
                let (size, tag) = (
                    self.graph.size(self.function().module.layout.store_size(&instruction.ty)),
                    self.tag(instruction)?,
                );
                let at = self.locate(args[0][0], &instruction.operands[0].ty, size, tag, false)?;
                self.load(
                    super::access::Located { breach: quod_smt::bits::Terms::FALSE, ..at },
                    &instruction.ty,
                )
                .map(Some)
            }
            _ => self.compute(instruction, &args).map(Some),
        }
    }
}
