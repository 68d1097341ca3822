//! The interpreter: a stack machine that meters every resource and checks contracts. It shares no code with
//! any symbolic encoding, so it can judge their counterexamples.
//!
//! A [`Machine`] holds the compiled program. A [`Thread`] runs one call against a [`World`] until something
//! [`Stop`]s it. Threads and worlds are plain values: clone them to explore, and hash them to find cycles.
//! Frames live on the heap, so recursion is limited only by memory.

mod calls;
mod compile;
mod liveness;
mod numbers;
mod operations;
mod thread;

use quod_math::{Integer, Linear};
use quod_report::{Diagnostic, Span};
use rustc_hash::FxHashMap;

pub use numbers::{arithmetic, convert, math};
pub use thread::Thread;

use crate::{
    Cache, CallGraph, Comparison, Cost, CostModel, Effect, FunctionId, GlobalId, Key, Program, Value,
};

pub struct Machine<'p> {
    pub program: &'p Program,
    code: Vec<compile::Code>,
    component: Vec<usize>,
    /// By function: it is memoized, and a second run of its body would show.
    runs_once: Vec<bool>,
    costs: CostModel,
}

impl<'p> Machine<'p> {
    pub fn new(program: &'p Program, costs: CostModel) -> Machine<'p> {
        let code = program.function_ids().map(|id| compile::compile(program, id)).collect();
        let graph = CallGraph::new(program);
        let runs_once = |id: FunctionId| {
            program[id].kind == crate::FunctionKind::Memoized && graph.is_stateful(program, id)
        };
        let runs_once = program.function_ids().map(runs_once).collect();
        Machine { program, code, component: graph.component, runs_once, costs }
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
    /// and the first call's precondition. With `every_precondition`, also the others, and assertions.
    Bounds { every_precondition: bool },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Settings {
    pub checks: Checks,
    /// Fail where a machine integer would wrap.
    pub trap_overflow: bool,
    /// Equal objects share their lazy members.
    pub shared_identities: bool,
    /// `==` has no answer for two closures that are alike but made apart, as the JVM may tell them apart.
    pub closures_by_identity: bool,
    /// Stop with [`Stop::Seen`] at each [`Observation`] outside postconditions and preconditions.
    pub observe: bool,
    /// With `observe`, stop inside postconditions and preconditions too.
    pub observe_contracts: bool,
    /// Leave all costs at 0, so that states which differ only in cost are equal.
    pub unmetered: bool,
}

/// What threads share.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct World {
    /// By [`GlobalId`]. One that is `None` is initialised, free of charge, when it is first read.
    pub globals: Vec<Option<Value>>,
    pub arrays: Vec<Vec<Value>>,
    pub cache: Cache,
    /// The value of each memoized call computed so far, also of those that a contract forced and forgot.
    pub remembered: FxHashMap<Key, Value>,
    /// The last identity given to an object.
    pub identities: u64,
}

impl World {
    pub fn new(program: &Program) -> World {
        World { globals: vec![None; program.globals.len()], ..World::default() }
    }

    /// Roughly the memory that arrays and the cache take, with the objects that this thread has made.
    pub fn heap_bytes(&self) -> usize {
        const BYTES_OF_AN_ENTRY: usize = 300;
        let elements: usize = self.arrays.iter().map(|array| array.len() + 1).sum();
        elements * size_of::<Value>()
            + self.remembered.len() * BYTES_OF_AN_ENTRY
            + crate::Object::live_bytes()
    }
}

impl std::hash::Hash for World {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        (&self.globals, &self.arrays, &self.cache).hash(state);
    }
}

#[derive(Clone, Debug)]
pub enum Stop {
    Returned(Value, Cost),
    /// The thread is over.
    Failed(Failure),
    /// The thread is over, with no verdict on the program: it met an unsupported construct or a limit.
    Stuck(Diagnostic),
    /// Answer with [`Thread::resume`], with `Value::Unit` if the effect has no result.
    Effect(Effect, Vec<Value>, Span),
    /// A call of a function with no body, or of a closure from outside. Answer with [`Thread::resume_external`].
    External(Option<FunctionId>, Vec<Value>, Span),
    /// A comparison with holes: `form` against 0. Answer with a boolean.
    Template {
        comparison: Comparison,
        form: Linear<usize, Integer>,
        span: Span,
    },
    /// Just run on.
    Seen(Observation, Span),
    /// Just run on, with more fuel.
    OutOfFuel,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Observation {
    /// The next thing that the thread does is to read this mutable global.
    WillRead(GlobalId),
    WillWrite(GlobalId, Value),
    /// Which way an `If` went.
    Branch(bool),
    /// Whether a `While` goes round again.
    Loop(bool),
    /// The case that a `Match` took.
    Case(usize),
    /// A call's body is about to start.
    Enter(FunctionId),
    AtomicBegin,
    AtomicEnd,
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub kind: FailureKind,
    pub span: Span,
    /// The innermost call, and the place from which it was made, unless it is the first.
    pub function: FunctionId,
    pub args: Vec<Value>,
    pub called_at: Option<Span>,
    /// What the first call was doing.
    pub phase: Phase,
    /// In `Phase::Postcondition`: what the first call returned, and what it cost.
    pub outcome: Option<(Value, Cost)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Phase {
    /// A failure here means that the arguments were not allowed.
    Precondition,
    Body,
    Postcondition,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FailureKind {
    Precondition,
    Postcondition,
    Assertion,
    NoCase,
    DivisionByZero,
    Overflow,
    IndexOutOfRange,
    Thrown,
    /// A function that claims to keep the cache changed it.
    CacheChanged,
}

impl FailureKind {
    pub fn describe(self) -> &'static str {
        match self {
            FailureKind::Precondition => "a precondition is false",
            FailureKind::Postcondition => "the postcondition is false",
            FailureKind::Assertion => "an assertion is false",
            FailureKind::NoCase => "no case matches",
            FailureKind::DivisionByZero => "division by zero",
            FailureKind::Overflow => "an integer overflows",
            FailureKind::IndexOutOfRange => "an index or a length is out of range",
            FailureKind::Thrown => "an exception is thrown",
            FailureKind::CacheChanged => "the cache changes",
        }
    }
}
