//! A program as a net whose tokens may carry names (after Ganty and Majumdar, TOPLAS 2012).
//!
//! Each value of each tracked global is a place of its own, so the net grows with the sum of their ranges and not
//! the product. Other places count the pending tasks, and say where each thread is. Read `build` first.

mod build;
mod grammar;
mod project;
mod script;
mod segment;
mod slice;

use quod_ir::{FunctionId, GlobalId, Value};
use quod_report::Diagnostic;
use rustc_hash::FxHashMap;

pub use build::build;
pub use script::Firing;
pub use segment::Control;
pub use slice::Sliced;
pub use slice::is_finite;

use crate::IndexSet;
use crate::names::{Call, Name, Named, Task, Token};

/// What a model has to keep.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Failures. Tasks that cannot lead to one are left out.
    Safety,
    /// How many tasks are pending, at every moment.
    Counting,
    /// Infinite runs.
    Liveness,
    /// Where runs stop.
    Hang,
}

pub struct Model {
    pub places: IndexSet<Place>,
    pub transitions: Vec<Transition>,
    /// The places with a token at the start.
    pub initial: Vec<u32>,
    pub gaps: Vec<(u32, Gap)>,
    /// For each item of the grammar, the script of one of its runs.
    derivations: Vec<Vec<Act>>,
    /// What the calls of the grammar can cancel.
    pub recursive_cancels: Vec<Call>,
    /// The function whose stack the model forgets in part, if any. It then has runs that the program lacks.
    pub forgotten: Option<FunctionId>,
}

/// Something that has one value at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Cell {
    Global(GlobalId),
    /// Whether a fixed event has fired, or a fixed lock is held.
    Event(Name),
    /// The call that a fixed queue has started last, and the one that was posted to it last. Each is a number.
    Head(Name),
    Tail(Name),
}

/// In normal form: see [`Named::normalise`].
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Place {
    Holds(Cell, Value),
    /// It waits for at most one dynamic event: the one that is guessed to wake it.
    Pending(Task),
    /// In this queue, a task of the second call was posted right after one of the first. Counting such pairs keeps
    /// much of the order.
    Follows(Name, Value, Value),
    /// A dynamic event has fired.
    Fired(Name),
    Idle(Name),
    Running(Control),
    /// The thread is in a recursive call, and knows how that will end. The number tells such places apart.
    Calling(Name, usize),
    /// The thread is about to end the run.
    Over(Name),
    /// The thread is in a recursive call that never returns. Unless `quiet`, it keeps posting tasks that never run.
    Diverging {
        buffer: Name,
        quiet: bool,
    },
    /// A nonterminal: posts that a recursive call has yet to make. It leaves out the calls that are cancelled later.
    Symbol(usize, Vec<usize>),
    /// No thread is inside `atomic`.
    Unlocked,
    Failed,
    Stuck(usize),
}

impl Named for Place {
    fn rename(&mut self, new: &mut dyn FnMut(Name) -> Name) {
        match self {
            Place::Holds(_, value) => value.rename(new),
            Place::Pending(task) => task.rename(new),
            Place::Running(control) => control.rename(new),
            Place::Fired(name) | Place::Idle(name) | Place::Over(name) => name.rename(new),
            _ => {}
        }
    }
}

impl Place {
    pub fn awaited_lock(&self) -> Option<Name> {
        match self {
            Place::Running(Control {
                next: segment::Next::Effect(quod_ir::Effect::Acquire, lock, _),
                ..
            }) => Some(crate::names::of(&lock[0])),
            _ => None,
        }
    }

    /// The buffer, if this place says that its thread is inside a task.
    pub fn busy_buffer(&self) -> Option<Name> {
        match self {
            Place::Running(control) => Some(control.buffer),
            Place::Calling(buffer, _) | Place::Over(buffer) | Place::Diverging { buffer, .. } => {
                Some(*buffer)
            }
            _ => None,
        }
    }
}

/// Its distinct names stand for distinct events and buffers.
#[derive(Clone, Default)]
pub struct Transition {
    pub pre: Vec<Token>,
    pub post: Vec<Token>,
    /// The tasks of these calls go, after `pre` is taken and before `post` is added.
    pub cancels: Vec<Call>,
    /// Names that no token has before.
    pub fresh: Vec<Name>,
    pub buffer: Name,
    pub kind: Kind,
    pub script: Vec<Act>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Kind {
    /// Takes the task at this place.
    Start(u32),
    #[default]
    Proceed,
    /// Replaces a `Symbol`. It is no step of any thread.
    Expand,
    /// Leaves a `Calling`.
    Return,
}

/// A line of a script: what the interpreter has to be told to follow a run of the model.
#[derive(Clone, Debug)]
pub struct Act {
    pub buffer: Name,
    pub deed: Deed,
}

#[derive(Clone, Debug)]
pub enum Deed {
    Start(Call),
    Choose(Value),
    /// Does the next thing that other threads can see.
    Interact,
    Create(Name),
    Fail,
    /// A run of this item of the grammar. If it can post, a token on the place `symbol` stands for it.
    Derive {
        item: usize,
        symbol: Option<u32>,
    },
}

/// Where the model stops following a run.
#[derive(Clone, Debug, PartialEq)]
pub enum Gap {
    /// A larger limit would close it.
    Limit(Family),
    Stuck(Diagnostic),
}

/// Places that could go on for ever.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Family {
    Values(GlobalId),
    Tasks(FunctionId),
    States(FunctionId),
}

/// How many places of each family are followed. It grows only for the families that a run takes to their limit.
#[derive(Default)]
pub struct Limits(FxHashMap<Family, usize>);

impl Limits {
    pub fn of(&self, family: Family) -> usize {
        let first = if matches!(family, Family::States(_)) { 1280 } else { 20 };
        self.0.get(&family).copied().unwrap_or(first)
    }

    pub fn is_raised(&self, family: Family) -> bool {
        self.0.contains_key(&family)
    }

    /// False if it is at its largest.
    pub fn raise(&mut self, family: Family) -> bool {
        let largest = if matches!(family, Family::States(_)) { 81_920 } else { 5120 };
        let old = self.of(family);
        self.0.insert(family, (4 * old).min(largest));
        old < largest
    }
}
