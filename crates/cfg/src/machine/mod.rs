//! The interpreter, which meters every resource and checks contracts. It shares no code with any symbolic encoding,
//! so it can judge their counterexamples.
//!
//! A [`Machine`] holds the program. A [`Thread`] runs one call against a [`World`] until something [`Stop`]s it.
//! Threads and worlds are plain values: clone them to explore, and hash them to find cycles. Frames live on the heap,
//! so recursion is limited only by memory.

mod accesses;
mod calls;
mod cells;
mod execute;
mod memory;
mod numbers;
mod operations;
mod thread;

use std::sync::OnceLock;

pub use memory::{Fault, Memory};
use quod_math::{Integer, Linear};
use quod_report::{Diagnostic, Span};
use rustc_hash::FxHashMap;
pub use thread::Thread;

pub(crate) use self::cells::Cells;
use crate::{
    Cache, Comparison, Cost, CostModel, Effect, FailureKind, FunctionId, GlobalId, Key, Liveness, Program,
    Value, Way,
};

/// Why such a comparison has no answer.
pub const NAN_IN_OBJECTS: &str = "`==` on objects that both hold NaN depends on what they share in memory";

/// A program that is ready to run.
pub struct Machine {
    /// What it runs.
    pub program: Program,
    costs: Option<CostModel>,
    /// By function.
    constants: Vec<Vec<Value>>,
    liveness: Vec<OnceLock<Liveness>>,
    /// By static, as it is loaded.
    statics: Vec<OnceLock<memory::Object>>,
}

impl Machine {
    /// Without `costs`, all costs stay at 0, so that states which differ only in cost are equal.
    pub fn new(program: Program, costs: Option<CostModel>) -> Machine {
        let constants = program.functions.iter().map(|it| it.constants.iter().map(Value::from).collect());
        Machine {
            costs,
            constants: constants.collect(),
            liveness: vec![OnceLock::new(); program.functions.len()],
            statics: vec![OnceLock::new(); program.statics.len()],
            program,
        }
    }
}

/// Which contracts a thread evaluates. Inside a contract, no postcondition is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Checks {
    /// Every precondition, assertion, and postcondition clause that has no holes.
    #[default]
    All,
    /// Preconditions and assertions, and this clause of the first call.
    Clause(Option<usize>),
    /// The clauses on resources of every call, with each comparison left to the caller as a [`Stop::Template`],
    /// and the first call's precondition.
    Bounds {
        /// Also the other preconditions, and assertions.
        every_precondition: bool,
    },
}

/// How one thread runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Settings {
    /// The contracts that it evaluates.
    pub checks: Checks,
    /// Fail where a machine integer would wrap.
    pub trap_overflow: bool,
    /// Equal objects share their lazy members.
    pub shared_identities: bool,
    /// `==` has no answer for two closures that are alike but made apart, as the source may tell them apart.
    pub closures_by_identity: bool,
    /// Stop with [`Stop::Seen`] at each [`Observation`] outside postconditions and preconditions.
    pub observe: bool,
    /// With `observe`, stop inside postconditions and preconditions too.
    pub observe_contracts: bool,
}

/// What threads share.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct World {
    /// By [`GlobalId`]. One that is `None` is initialised, free of charge, when it is first read.
    pub globals: Vec<Option<Value>>,
    /// What a [`Value::Array`] is an index into.
    pub arrays: Vec<Vec<Value>>,
    /// What pointers point into.
    pub memory: Memory,
    /// The memoized calls that count as made.
    pub cache: Cache,
    /// The value of each memoized call computed so far, also of those that a contract forced and forgot.
    pub remembered: FxHashMap<Key, Value>,
    /// The last identity given to an object.
    pub identities: u64,
}

impl World {
    /// As it is before anything has run.
    pub fn new(machine: &Machine) -> World {
        World { globals: vec![None; machine.program.globals.len()], ..World::default() }
    }

    /// Roughly the memory that it takes, with the data that this thread has made.
    pub fn heap_bytes(&self) -> usize {
        const BYTES_OF_AN_ENTRY: usize = 300;
        let elements: usize = self.arrays.iter().map(|array| array.len() + 1).sum();
        elements * size_of::<Value>()
            + self.memory.heap_bytes()
            + self.remembered.len() * BYTES_OF_AN_ENTRY
            + crate::Object::live_bytes()
    }
}

impl std::hash::Hash for World {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        (&self.globals, &self.arrays, &self.memory, &self.cache).hash(state);
    }
}

/// Why a thread does not run on by itself.
#[derive(Clone, Debug)]
pub enum Stop {
    /// With its first result, or `Value::Unit`, and its cost. [`Thread::variables`] then has all its results.
    Returned(Value, Cost),
    /// The thread is over.
    Failed(Failure),
    /// The thread is over, with no verdict on the program: it met an unsupported construct or a limit.
    Stuck(Diagnostic),
    /// Answer with [`Thread::resume`], with `Value::Unit` if the effect has no result.
    Effect(Effect, Vec<Value>, Span),
    /// A call of a function with no body, or of a closure from outside. Answer with [`Thread::resume_external`].
    External(Option<FunctionId>, Vec<Value>, Span),
    /// A comparison with holes. Answer with a boolean.
    Template {
        /// Of `form` with 0.
        comparison: Comparison,
        /// Over the numbers of the holes.
        form: Linear<usize, Integer>,
        /// Where it stands.
        span: Span,
    },
    /// Just run on.
    Seen(Observation, Span),
    /// Just run on, with more fuel.
    OutOfFuel,
}

/// What an instruction gives, unless it stops the thread.
type Step<T = ()> = Result<T, Box<Stop>>;

fn stuck(span: Span, message: impl Into<String>) -> Box<Stop> {
    Box::new(Stop::Stuck(Diagnostic::at(span, message)))
}

/// What an observer of a thread sees.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Observation {
    /// The next thing that the thread does is to read this mutable global.
    WillRead(GlobalId),
    /// The next thing that it does is to write this value.
    WillWrite(GlobalId, Value),
    /// A test has gone this way.
    Took(Way),
    /// A call's body is about to start.
    Enter(FunctionId),
    /// No other thread runs from here on.
    AtomicBegin,
    /// Other threads may run again.
    AtomicEnd,
}

/// How a run went wrong.
#[derive(Clone, Debug)]
pub struct Failure {
    /// What went wrong.
    pub kind: FailureKind,
    /// Where it did.
    pub span: Span,
    /// The innermost call.
    pub function: FunctionId,
    /// What its parameters hold.
    pub args: Vec<Value>,
    /// The place from which it was made, unless it is the first.
    pub called_at: Option<Span>,
    /// What the first call was doing.
    pub phase: Phase,
    /// In `Phase::Postcondition`: what the first call returned, and what it cost.
    pub outcome: Option<(Value, Cost)>,
}

/// The part of a call that is running.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Phase {
    /// A failure here means that the arguments were not allowed.
    Precondition,
    /// What the call is for.
    Body,
    /// The body has ended.
    Postcondition,
}
