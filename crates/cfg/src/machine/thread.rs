//! The state of one running call, and what its owner can see and do.

use std::sync::Arc;

use quod_report::Span;

use super::calls::Purpose;
use super::{Failure, Machine, Phase, Settings, Stop, World};
use crate::{
    Cache, Charge, Cost, FailureKind, FunctionId, FunctionKind, Instruction, Liveness, Operand, Operation,
    Position, Resource, Results, SlotId, Value,
};

/// What a slot holds: a value, and the length of the longest chain of operations behind it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Held {
    pub value: Value,
    pub depth: u64,
}

impl Held {
    pub const NOTHING: Held = Held { value: Value::Unit, depth: 0 };
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Frame {
    pub function: FunctionId,
    pub next: Position,
    /// Where its slots start among the thread's, and its objects among the thread's locals.
    pub base: usize,
    pub first_local: usize,
    /// The slots that wait for the answer to a call or a stop.
    pub awaited: Results,
    pub purpose: Purpose,
    pub phase: Phase,
    /// Until the body ends, `stack` is the largest stack of a callee.
    pub cost: Cost,
    /// The stack of a self call in tail position.
    pub tail_stack: u64,
    /// The depth of the call itself, before that of its body.
    pub call_depth: u64,
    /// Contracts being evaluated in this frame, which cost nothing.
    pub open_contracts: u32,
    /// Each is `None` if it was empty.
    pub entry_cache: Option<Arc<Cache>>,
    pub exit_cache: Option<Arc<Cache>>,
}

/// A call in progress, with those that it has made.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Thread {
    pub(super) settings: Settings,
    pub(super) is_metered: bool,
    pub(super) frames: Vec<Frame>,
    pub(super) slots: Vec<Held>,
    /// The numbers of the objects that end with their frames.
    pub(super) locals: Vec<u32>,
    /// The caches to go back to when contracts and detached expressions end.
    pub(super) saved_caches: Vec<Cache>,
    /// For each contract being evaluated, whether it is an assertion.
    pub(super) contracts: Vec<bool>,
    /// The current instruction has been announced to the observer.
    pub(super) announced: bool,
    pub(super) wrapped_at: Option<Span>,
}

impl Thread {
    /// A call that has yet to run.
    pub fn start(machine: &Machine, settings: Settings, function: FunctionId, args: Vec<Value>) -> Thread {
        let mut thread = Thread {
            settings,
            is_metered: machine.costs.is_some(),
            frames: vec![],
            slots: args.into_iter().map(|value| Held { value, depth: 0 }).collect(),
            locals: vec![],
            saved_caches: vec![],
            contracts: vec![],
            announced: false,
            wrapped_at: None,
        };
        thread.push_frame(machine, function, 0, Purpose::Call, 0);
        thread
    }

    /// Runs until something stops it, paying one unit of `fuel` for each instruction.
    pub fn run(&mut self, machine: &Machine, world: &mut World, fuel: &mut u64) -> Stop {
        while *fuel > 0 {
            *fuel -= 1;
            if let Err(stop) = self.step(machine, world, fuel) {
                return *stop;
            }
        }
        Stop::OutOfFuel
    }

    /// Gives the result of the effect or the template that stopped the thread.
    pub fn resume(&mut self, value: Value) {
        self.deliver([value], 0);
    }

    /// Gives the results of an external call, and what its body cost.
    pub fn resume_external(&mut self, results: impl IntoIterator<Item = Value>, cost: &Cost) {
        self.absorb(cost, false);
        self.deliver(results, cost.depth);
    }

    /// The functions being run, outermost first.
    pub fn call_stack(&self) -> impl DoubleEndedIterator<Item = FunctionId> + ExactSizeIterator {
        self.frames.iter().map(|frame| frame.function)
    }

    /// The call being run, its arguments, and in its postcondition, what its body cost.
    pub fn innermost(&self, machine: &Machine) -> (FunctionId, Vec<Value>, &Cost) {
        let (function, args) = self.key(machine);
        (function, args, &self.frames[self.frames.len() - 1].cost)
    }

    /// The arguments of the instruction that made the innermost call.
    pub fn caller_operands<'m>(&self, machine: &'m Machine) -> &'m [Operand] {
        self.call_site(machine).map_or(&[], Instruction::arguments)
    }

    fn call_site<'m>(&self, machine: &'m Machine) -> Option<&'m Instruction> {
        let caller = self.frames.iter().rev().nth(1)?;
        Some(&machine.program[caller.function][Position { index: caller.next.index - 1, ..caller.next }])
    }

    /// The steps, the allocations and the ticks of all the calls in progress.
    pub fn cost_so_far(&self) -> Cost {
        self.frames.iter().fold(Cost::default(), |sum, Frame { cost, .. }| Cost {
            steps: sum.steps.saturating_add(cost.steps),
            alloc: sum.alloc + cost.alloc,
            ticks: sum.ticks + &cost.ticks,
            ..Cost::default()
        })
    }

    /// What the first call is doing.
    pub fn phase(&self) -> Phase {
        self.frames.first().map_or(Phase::Postcondition, |frame| frame.phase)
    }

    /// Roughly the memory that the stack takes.
    pub fn stack_bytes(&self) -> usize {
        self.frames.len() * size_of::<Frame>() + self.slots.len() * size_of::<Held>()
    }

    /// The first place where a machine integer wrapped. A thread that is not metered does not record it.
    pub fn wrapped_at(&self) -> Option<Span> {
        self.wrapped_at
    }

    /// Clears the slots that will not be read again. A later [`Failure`] may then lack its arguments.
    pub fn forget_dead_variables(&mut self, machine: &Machine) {
        for frame in &self.frames {
            let function = &machine.program[frame.function];
            let liveness = machine.liveness[frame.function.index()].get_or_init(|| Liveness::new(function));
            let live = liveness.before(function, frame.next);
            // The arguments of a memoized call are its key when it ends.
            let kept = if function.kind == FunctionKind::Memoized { function.params } else { 0 };
            let dead =
                (kept as u32..function.slots.len() as u32).map(SlotId).filter(|&slot| !live.contains(slot));
            dead.chain(frame.awaited.iter())
                .for_each(|slot| self.slots[frame.base + slot.index()] = Held::NOTHING);
        }
    }

    /// The array, the index and the value, if the next instruction writes an element.
    pub fn element_write(&self, machine: &Machine) -> Option<(Span, [Value; 3])> {
        let frame = self.frames.last()?;
        let instruction = &machine.program[frame.function][frame.next];
        let value = |at: usize| match instruction.operands[at] {
            Operand::Slot(slot) => self.slots[frame.base + slot.index()].value.clone(),
            Operand::Constant(constant) => {
                machine.constants[frame.function.index()][constant.index()].clone()
            }
        };
        (instruction.operation == crate::Op::ArraySet.into())
            .then(|| (instruction.span, [0, 1, 2].map(value)))
    }

    /// What the slots of the innermost call hold.
    pub fn variables(&self) -> impl Iterator<Item = &Value> {
        self.slots[self.frames.last().map_or(0, |frame| frame.base)..].iter().map(|held| &held.value)
    }

    /// What the slots of all calls hold.
    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        self.slots.iter_mut().map(|held| &mut held.value)
    }

    #[inline]
    pub(super) fn frame(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("a thread is not run after it ends")
    }

    /// Fills the slots that the innermost frame waits for.
    pub(super) fn deliver(&mut self, values: impl IntoIterator<Item = Value>, depth: u64) {
        let (base, awaited) = (self.frame().base, std::mem::take(&mut self.frame().awaited));
        let depth = if self.is_metered { depth } else { 0 };
        awaited
            .iter()
            .zip(values)
            .for_each(|(slot, value)| self.slots[base + slot.index()] = Held { value, depth });
    }

    #[inline]
    pub(super) fn metered(&mut self) -> Option<&mut Frame> {
        let is_metered = self.is_metered;
        Some(self.frame()).filter(|frame| is_metered && frame.open_contracts == 0)
    }

    #[inline]
    pub(super) fn pay(&mut self, machine: &Machine, charge: Charge, times: u64) {
        if let Some((costs, frame)) = machine.costs.as_ref().zip(self.metered()) {
            frame.cost.steps += times * costs.amount(Resource::Steps, charge);
            frame.cost.alloc += times * costs.amount(Resource::Alloc, charge);
        }
    }

    pub(super) fn observing(&self) -> bool {
        self.settings.observe
            && (self.settings.observe_contracts || self.contracts.iter().all(|&assertion| assertion))
    }

    #[cold]
    pub(super) fn fail(&self, machine: &Machine, kind: FailureKind, span: Span) -> Box<Stop> {
        let (first, (function, args)) = (&self.frames[0], self.key(machine));
        let called_at = self.call_site(machine).map(|call| call.span);
        let result =
            machine.program[first.function].instructions().find(|it| it.operation == Operation::EndBody);
        let result =
            result.and_then(|end| end.reads().next()).filter(|_| first.phase == Phase::Postcondition);
        let outcome = result.map(|slot| (self.slots[slot.index()].value.clone(), first.cost.clone()));
        Box::new(Stop::Failed(Failure { kind, span, function, args, called_at, phase: first.phase, outcome }))
    }
}
