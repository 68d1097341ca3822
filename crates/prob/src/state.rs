//! One path so far: where its run stands, what it knows about the draws, and how it got there.

use std::collections::BTreeMap;
use std::sync::Arc;

use quod_cfg::{FailureKind, Position, SlotId};
use quod_count::sampled::{Law, Number};
use quod_ir::{FunctionId, GlobalId};
use quod_report::Span;

use crate::model::Model;
use crate::space::{Factor, Space};
use crate::value::{Byte, Value};

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Outcome {
    /// With the result as shown, if its distribution is wanted, after a number by which to sort it.
    Success(Option<(i128, Arc<str>)>),
    Failure(Span, Cause),
    /// Stopped by `--unroll`.
    Cut,
    /// It has come back to a state that it was in, with no draw in between.
    Endless,
    /// Ruled out by `assume` or by the entry's `require`.
    Rejected,
    /// It cannot be followed further, so it may end in any way.
    Lost(Span, Arc<str>),
}

/// Why a run is lost whose enclosures leave a question open.
pub const TOO_CLOSE: &str = "two real numbers are equal, or too close or too large to compare";

/// A [`FailureKind`] in words.
pub type Cause = &'static str;

impl Outcome {
    pub fn is_too_close(&self) -> bool {
        matches!(self, Outcome::Lost(_, why) if &**why == TOO_CLOSE)
    }

    pub fn failure(span: Span, kind: FailureKind) -> Outcome {
        Outcome::Failure(span, kind.describe())
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Frame {
    pub function: FunctionId,
    pub next: Position,
    /// Where its slots start on the stack.
    pub base: usize,
    /// How many calls of the same function are below it.
    pub depth: u32,
    pub initialises: Option<GlobalId>,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Thread {
    pub frames: Vec<Frame>,
    pub stack: Vec<Value>,
    pub open_contracts: u32,
    pub open_atomics: u32,
    /// The scheduler has let it take the step that it stands at.
    pub may_step: bool,
}

impl Thread {
    pub fn booting(model: &Model, next: Position) -> Thread {
        let mut thread = Thread::default();
        thread.push_frame(
            model,
            Frame { function: model.code.boot.function, next, base: 0, depth: 0, initialises: None },
        );
        thread
    }

    /// Its arguments are already on the stack.
    #[inline]
    pub fn push_frame(&mut self, model: &Model, frame: Frame) {
        self.stack.resize_with(frame.base + model.code.program[frame.function].slots.len(), || Value::Unit);
        self.frames.push(frame);
    }

    /// Blanks the slots that will not be read again, so that states which differ only in them are equal.
    pub fn forget_dead_slots(&mut self, model: &Model) {
        for frame in &self.frames {
            let (live, count) =
                (model.code.live(frame.function, frame.next), model.code.program[frame.function].slots.len());
            for slot in (0..count).filter(|&slot| !live.contains(SlotId(slot as u32))) {
                self.stack[frame.base + slot].replace(Value::Unit);
            }
        }
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Task {
    pub function: FunctionId,
    pub args: Vec<Value>,
    pub waits_for: Vec<usize>,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Buffer {
    pub pending: Vec<Task>,
    /// Its thread, while that is in the middle of a task and another one runs.
    pub paused: Option<Thread>,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Tasks {
    pub buffers: Vec<Buffer>,
    pub fired: Vec<bool>,
    pub current: usize,
    /// Counted only with `--unroll`.
    pub started: u32,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Hole {
    Open { kind: usize, parameter: usize },
    Filled(Value),
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Inputs {
    /// Kept only while `require` runs.
    pub args: Vec<Value>,
    /// The reals and big integers among them.
    pub to_be_bounded: Vec<Value>,
    pub holes: Vec<Hole>,
    pub nodes_left: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum BlockKind {
    Local,
    DeadLocal,
    ConstantLocal,
    /// With its allocator.
    Heap(u8),
    Static,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Block {
    pub kind: BlockKind,
    pub bytes: Vec<Byte>,
}

/// The objects of a compiled program that are alive, and the statics that have been written.
#[derive(Clone, Default, Eq)]
pub struct Memory {
    pub blocks: BTreeMap<u32, Arc<Block>>,
    /// Each with the number of frames up to its own.
    pub locals: Vec<(usize, u32)>,
    /// No number is used twice, so a pointer to an object that has gone stays dead.
    pub made: u32,
}

impl PartialEq for Memory {
    fn eq(&self, other: &Memory) -> bool {
        (&self.blocks, &self.locals) == (&other.blocks, &other.locals)
    }
}

impl std::hash::Hash for Memory {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.blocks.hash(state);
    }
}

/// All that the rest of the run depends on, apart from the draws' constraints.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Machine {
    pub thread: Thread,
    pub globals: Vec<Option<Value>>,
    pub arrays: Vec<Arc<Vec<Value>>>,
    pub memory: Memory,
    pub inputs: Arc<Inputs>,
    pub tasks: Option<Arc<Tasks>>,
    pub stage: Stage,
    pub result: Option<(i128, Arc<str>)>,
    /// What the current instruction is to pick when it is tried again.
    pub picked: Option<usize>,
    /// What the scheduler knows: a node of its tree.
    pub knowledge: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Stage {
    Initialisers,
    Require,
    Body,
}

pub enum Event {
    Arguments(Vec<Value>),
    /// Where the next variable was made, and its law. Recorded only if the solver keeps variables.
    Introduced(Span, Law),
    Filled(usize, Value),
    /// What a draw or `nondet` gave.
    Drawn(Value),
    /// Which of `oneOf`'s choices was taken.
    Picked(usize),
    /// The buffer whose thread runs on, and the pending task that it starts if it was idle.
    Switched(usize, Option<usize>),
    /// The variables of this factor were used for the last time, and later ones may take their numbers.
    Retired(Arc<Factor>),
    Assigned(Vec<(u32, Number)>),
}

pub struct Link {
    pub event: Event,
    pub earlier: Option<Arc<Link>>,
    length: usize,
}

impl Link {
    pub fn after(earlier: Option<Arc<Link>>, event: Event) -> Option<Arc<Link>> {
        Some(Arc::new(Link { event, length: earlier.as_ref().map_or(1, |link| link.length + 1), earlier }))
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        while let Some(mut last) = self.earlier.take().and_then(Arc::into_inner) {
            self.earlier = last.earlier.take();
        }
    }
}

#[derive(Clone)]
pub struct State {
    pub machine: Machine,
    pub space: Space,
    /// The history of the likeliest of the paths that were merged into this one, and that path's share of the mass.
    pub trail: Option<Arc<Link>>,
    pub trail_share: f64,
    pub is_merged: bool,
    /// Draws so far. States that can merge tend to have made equally many.
    pub clock: u32,
    /// The objects and the array elements that it has made.
    pub objects: u32,
    pub elements: usize,
    /// How often it has run out of fuel since it last forked, and where it stood at the last power of two.
    pub stalls: u32,
    pub earlier_self: Option<Arc<(u32, Machine)>>,
}

impl State {
    pub fn initial(model: &Model) -> State {
        let machine = Machine {
            thread: Thread::booting(model, Position::default()),
            globals: vec![None; model.code.program.globals.len()],
            arrays: vec![],
            memory: Memory::default(),
            inputs: Arc::default(),
            tasks: None,
            stage: Stage::Initialisers,
            result: None,
            picked: None,
            knowledge: 0,
        };
        State::at(machine, Space::default(), None)
    }

    pub fn at(machine: Machine, space: Space, trail: Option<Arc<Link>>) -> State {
        State {
            machine,
            space,
            trail,
            trail_share: 1.0,
            is_merged: false,
            clock: 0,
            objects: 0,
            elements: 0,
            stalls: 0,
            earlier_self: None,
        }
    }

    pub fn record(&mut self, event: Event) {
        self.trail = Link::after(self.trail.take(), event);
    }

    /// Newest first.
    pub fn history(&self) -> impl Iterator<Item = &Event> {
        std::iter::successors(self.trail.as_deref(), |link| link.earlier.as_deref()).map(|link| &link.event)
    }

    pub fn retired(&self) -> impl Iterator<Item = &Arc<Factor>> {
        self.history()
            .filter_map(|event| if let Event::Retired(factor) = event { Some(factor) } else { None })
    }

    pub fn bytes(&self) -> usize {
        let mut bytes = size_of::<State>() + 400 + self.machine.thread.frames.len() * size_of::<Frame>();
        self.machine.each_value(|value| bytes += value.bytes());
        // Short histories are mostly shared with other states.
        let history = self.trail.as_ref().map_or(0, |link| link.length.saturating_sub(10_000));
        let tasks: usize = self
            .machine
            .tasks
            .iter()
            .flat_map(|tasks| &tasks.buffers)
            .map(|buffer| 1 + buffer.pending.len())
            .sum();
        bytes + self.space.bytes() + 200 * history + 100 * tasks
    }

    /// An input on which `require` never ends does not meet it.
    pub fn endless_outcome(&self) -> Outcome {
        if self.machine.stage == Stage::Require { Outcome::Rejected } else { Outcome::Endless }
    }

    /// Brent's cycle detection, called whenever the run has gone on for long without a fork.
    pub fn is_endless(&mut self) -> bool {
        if self
            .earlier_self
            .as_deref()
            .is_some_and(|(clock, machine)| *clock == self.clock && *machine == self.machine)
        {
            return true;
        }
        self.stalls += 1;
        if self.stalls.is_power_of_two() {
            self.earlier_self = Some(Arc::new((self.clock, self.machine.clone())));
        }
        false
    }
}

impl Machine {
    pub fn each_value(&self, mut visit: impl FnMut(&Value)) {
        self.thread.stack.iter().chain(self.globals.iter().flatten()).for_each(&mut visit);
        self.arrays.iter().flat_map(|array| array.iter()).chain(&self.inputs.args).for_each(&mut visit);
        self.memory.blocks.values().flat_map(|block| &block.bytes).for_each(|byte| visit(&byte.value));
        for hole in &self.inputs.holes {
            if let Hole::Filled(value) = hole {
                visit(value);
            }
        }
        for buffer in self.tasks.iter().flat_map(|tasks| &tasks.buffers) {
            let paused = buffer.paused.iter().flat_map(|thread| &thread.stack);
            buffer.pending.iter().flat_map(|task| &task.args).chain(paused).for_each(&mut visit);
        }
    }

    /// Replaces every value that has a variable in it.
    pub fn substitute(&mut self, mut replace: impl FnMut(&Value) -> Value) {
        let mut visit = |value: &mut Value| {
            if value.mask() != 0 {
                *value = replace(value);
            }
        };
        self.thread.stack.iter_mut().chain(self.globals.iter_mut().flatten()).for_each(&mut visit);
        for array in self.arrays.iter_mut().filter(|array| array.iter().any(|value| value.mask() != 0)) {
            Arc::make_mut(array).iter_mut().for_each(&mut visit);
        }
        let blocks = self.memory.blocks.values_mut();
        for block in blocks.filter(|block| block.bytes.iter().any(|byte| byte.value.mask() != 0)) {
            Arc::make_mut(block).bytes.iter_mut().for_each(|byte| visit(&mut byte.value));
        }
        if !self.inputs.holes.is_empty() || !self.inputs.args.is_empty() {
            let inputs = Arc::make_mut(&mut self.inputs);
            inputs.args.iter_mut().chain(&mut inputs.to_be_bounded).for_each(&mut visit);
            for hole in &mut inputs.holes {
                if let Hole::Filled(value) = hole {
                    visit(value);
                }
            }
        }
        for buffer in self.tasks.iter_mut().flat_map(|tasks| &mut Arc::make_mut(tasks).buffers) {
            let paused = buffer.paused.iter_mut().flat_map(|thread| &mut thread.stack);
            buffer.pending.iter_mut().flat_map(|task| &mut task.args).chain(paused).for_each(&mut visit);
        }
    }
}
