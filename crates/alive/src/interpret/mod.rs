//! Runs a function on concrete values. Every free choice (undef, `freeze`, NaN payloads) is put to an oracle.
//!
//! A value that depends on undef is evaluated again at each use, with new choices. If such an evaluation
//! would be undefined it gives poison, since the same choices are open to the instruction's own run.

mod memory;
mod vector;

use dashu::integer::UBig;
use quod_llvm::op::{LanePick, Op};
use quod_llvm::semantics::Choice;
use quod_llvm::semantics::integer;
use quod_llvm::semantics::{Lane, Undefined, float};
use quod_report::Deadline;
use rustc_hash::FxHashMap;

use self::memory::{Allocation, Stored};
pub use self::memory::{Cell, Heap};
use crate::ir::{ChoiceId, Exit, Function, Layout, Site, ValueId};
use crate::types::Type;

/// The lanes of a value, in order.
pub type Value = Vec<Lane>;

/// What one lane of an input holds.
#[derive(Clone, Debug, PartialEq)]
pub enum InputLane {
    /// This value.
    Bits(UBig),
    /// Poison.
    Poison,
    /// Any value, anew at each use.
    Undef,
    /// Partly undef: each use takes one of these, at the same position in every such lane of the input.
    OneOf(Vec<UBig>),
}

/// What both sides of a rewrite start from.
#[derive(Clone, Default)]
pub struct World {
    /// The rewrite's types, without variables.
    pub types: Vec<Type>,
    /// The lanes of each input.
    pub inputs: Vec<Vec<InputLane>>,
    /// The inputs whose uses count as separate choices. It covers those with an undef lane.
    pub undef_inputs: Vec<bool>,
    /// The memory outside the rule.
    pub heap: Heap,
    /// How values lie in memory.
    pub layout: Layout,
    /// Past it a run ends early, and means nothing.
    pub deadline: Option<Deadline>,
}

/// Makes a choice of so many bits.
pub type Oracle<'a> = dyn FnMut(ChoiceId, u32) -> UBig + 'a;

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// With this value, unless it is `void`.
    Returned(Option<ValueId>),
    /// A rule's fragment ended.
    Finished,
    /// At this instruction, or at an `unreachable`.
    Undefined(Option<ValueId>),
}

/// One run of one function.
pub struct Machine<'a> {
    function: &'a Function,
    world: &'a World,
    oracle: &'a mut Oracle<'a>,
    varying: Vec<bool>,
    /// The latest value of each instruction.
    pub values: Vec<Option<Value>>,
    /// The blocks that were entered, in order.
    pub path: Vec<usize>,
    /// How it ended.
    pub end: End,
    allocations: Vec<Allocation>,
    stores: Vec<Stored>,
    /// The choices about floats that were made, each with the operands that it was made for.
    settled: FxHashMap<(ValueId, usize, Choice, Vec<UBig>), UBig>,
}

impl<'a> Machine<'a> {
    /// With `speculative`, as for a precondition, only a failed `assume` is undefined.
    pub fn run(
        function: &'a Function,
        world: &'a World,
        oracle: &'a mut Oracle<'a>,
        speculative: bool,
    ) -> Machine<'a> {
        let mut machine = Machine {
            function,
            world,
            oracle,
            varying: function.varying(&world.undef_inputs),
            values: vec![None; function.instructions.len()],
            path: vec![],
            end: End::Finished,
            allocations: vec![],
            stores: vec![],
            settled: FxHashMap::default(),
        };
        if !function.blocks.is_empty() {
            machine.end = machine.execute(speculative);
        }
        machine
    }

    fn execute(&mut self, speculative: bool) -> End {
        let (function, mut block) = (self.function, 0);
        loop {
            self.path.push(block);
            for &id in &function.blocks[block].instructions {
                let op = &function.instructions[id].op;
                if self.varying[id] && !op.has_effect() {
                    continue;
                }
                self.values[id] = Some(match self.compute(id, Site::EXECUTION) {
                    Ok(value) => value,
                    Err(Undefined) if speculative && *op != Op::Assume => self.poison(id),
                    Err(Undefined) => return End::Undefined(Some(id)),
                });
            }
            block = match &function.blocks[block].exit {
                Exit::Return(value) => return End::Returned(*value),
                Exit::End => return End::Finished,
                Exit::Unreachable => return End::Undefined(None),
                Exit::Jump(next) => *next,
                Exit::Switch { value, cases, default } => cases
                    .iter()
                    .find(|(case, _)| self.values[*case] == self.values[*value])
                    .map_or(*default, |case| case.1),
            };
        }
    }

    /// The type of an instruction's value.
    pub fn type_of(&self, id: ValueId) -> &'a Type {
        &self.world.types[self.function.instructions[id].ty]
    }

    fn poison(&self, id: ValueId) -> Value {
        vec![None; self.type_of(id).lanes().len()]
    }

    /// One use of an instruction that has been passed.
    pub fn value(&mut self, id: ValueId, site: Site) -> Value {
        if self.varying[id] {
            self.values[id] = Some(self.compute(id, site).unwrap_or_else(|_| self.poison(id)));
        }
        self.values[id].clone().unwrap_or_else(|| self.poison(id))
    }

    fn choose(&mut self, site: Site, value: ValueId, lane: usize, choice: Choice, bits: u32) -> UBig {
        (self.oracle)(ChoiceId { site, value, lane, choice }, bits)
    }

    /// An instruction runs once, so only a use with other operands can see another choice.
    fn choose_for(&mut self, operands: &[UBig], id: ChoiceId, bits: u32) -> UBig {
        let key = (id.value, id.lane, id.choice, operands.to_vec());
        self.settled.entry(key).or_insert_with(|| (self.oracle)(id, bits)).clone()
    }

    fn check_deadline(&self) -> Result<(), Undefined> {
        if self.world.deadline.as_ref().is_some_and(Deadline::expired) { Err(Undefined) } else { Ok(()) }
    }

    fn compute(&mut self, id: ValueId, site: Site) -> Result<Value, Undefined> {
        self.check_deadline()?;
        let (instruction, lanes) = (&self.function.instructions[id], self.type_of(id).lanes());
        let operand =
            |this: &mut Self, index: usize| this.value(instruction.args[index], site.operand(id, index));
        let pick = |this: &mut Self, lane: usize, choice| {
            Some(this.choose(site, id, lane, choice, lanes[lane].bits()))
        };
        Ok(match &instruction.op {
            Op::Input(input) => {
                let given = self.world.inputs[*input].iter().enumerate();
                let lane = |(lane, given): (usize, &InputLane)| match given {
                    InputLane::Bits(bits) => Some(bits.clone()),
                    InputLane::Poison => None,
                    InputLane::Undef => pick(self, lane, Choice::Undef),
                    InputLane::OneOf(members) => {
                        let bits = members.len().next_power_of_two().ilog2();
                        let index = usize::try_from(self.choose(site, id, 0, Choice::Member, bits));
                        index.ok().and_then(|index| members.get(index)).or(members.last()).cloned()
                    }
                };
                given.map(lane).collect()
            }
            Op::Int(value) => vec![Some(match lanes[0] {
                Type::Float(float) => float::from_integer(*float, value),
                ty => integer::wrap(value.clone(), ty.bits()),
            })],
            Op::Real(literal) => vec![Some(literal.bits(lanes[0].lane().format()))],
            Op::Zero => vec![Some(UBig::ZERO); lanes.len()],
            Op::Poison => self.poison(id),
            Op::Undef => (0..lanes.len()).map(|lane| pick(self, lane, Choice::Undef)).collect(),
            Op::Freeze => {
                let frozen = operand(self, 0).into_iter().enumerate();
                frozen.map(|(lane, bits)| bits.or_else(|| pick(self, lane, Choice::Frozen))).collect()
            }
            Op::NoUndef => {
                let (again, value) = (self.value(instruction.args[0], site.operand(id, 1)), operand(self, 0));
                if value.contains(&None) || value != again {
                    return Err(Undefined);
                }
                value
            }
            Op::Assume if operand(self, 0) == [Some(UBig::ONE)] => vec![],
            Op::Assume => return Err(Undefined),
            Op::Width => {
                vec![Some(integer::wrap(self.type_of(instruction.args[0]).bits().into(), lanes[0].bits()))]
            }
            Op::Phi(predecessors) => {
                let position =
                    self.path.iter().position(|&block| block == instruction.block).ok_or(Undefined)?;
                let incoming = predecessors
                    .iter()
                    .position(|&block| block == self.path[position - 1])
                    .ok_or(Undefined)?;
                let value = operand(self, incoming);
                self.fast_math_result(id, site, value, &[])
            }
            Op::Splat | Op::Shuffle(_) => {
                let picks =
                    instruction.op.picked_lanes(self.type_of(instruction.args[0]).lanes().len(), lanes.len());
                let lane = |pick: Option<LanePick>| {
                    let LanePick { operand, lane, usage } = pick?;
                    self.value(instruction.args[operand], site.operand(id, usage)).swap_remove(lane)
                };
                picks.into_iter().map(lane).collect()
            }
            Op::Alloca(_) | Op::Load(_) | Op::Store(_) | Op::Gep(..) => self.access(id, site)?,
            _ => {
                let args: Vec<Value> =
                    (0..instruction.args.len()).map(|index| operand(self, index)).collect();
                self.on_values(id, site, args)?
            }
        })
    }
}
