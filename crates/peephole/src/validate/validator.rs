//! What is known while the two functions run side by side. What the source needs to be defined becomes a fact, and
//! what the target needs an obligation.

use std::collections::BTreeSet;

use quod_llvm::alias::Tags;
use quod_llvm::{GlobalId, LocalId, Problem};
use quod_report::{Deadline, Span};
use quod_smt::Pool;
use quod_smt::bits::{Facts, Term, Terms};
use rustc_hash::FxHashMap;

use super::compare::View;
use super::environment::Raiser;
use super::events::Event;
use super::execute::{State, Walk};
use super::function::Function;
use super::graph::{Graph, SOURCE, Side};
use super::invariants::Strength;
use super::locals::Locals;
use super::loops::Nest;
use super::memory::MemoryId;
use super::product::LoggedAccess;
use super::promises::Contract;
use super::pure::{PureCall, PureUse};
use super::sweep::Sinks;
use super::ties::Ties;
use super::unfold::{Dag, NodeId};
use super::value::{Scalar, Value};

/// Why an attempt has ended without a proof.
pub enum Failure {
    Refused(Problem),
    /// What could not be shown, and where.
    Unproved(String, Span),
    /// This object needs to be in the shared memory.
    Shares(u32),
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Failure {
        Failure::Refused(problem)
    }
}

pub type Step<T> = Result<T, Failure>;

#[derive(Clone)]
pub enum Claim {
    Holds(Term),
    Refines(Scalar, Scalar),
    Memory([MemoryId; 2], View),
}

#[derive(Clone)]
pub struct Obligation {
    pub context: Term,
    pub claim: Claim,
    /// As in "that the divisor is not zero".
    pub what: &'static str,
    pub span: Span,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Normal,
    /// The source runs on into a loop, only to learn what it needs to be defined.
    Lookahead,
    /// An expression is evaluated, which neither side runs here.
    Probe,
}

pub struct Validator<'a> {
    pub graph: Graph,
    pub functions: &'a [Function<'a>; 2],
    pub nests: &'a [Nest; 2],
    pub dags: &'a [Dag; 2],
    pub locals: &'a Locals,
    /// The stack objects that have no memory of their own.
    pub shared: &'a BTreeSet<u32>,
    pub strength: Strength,
    pub pool: &'a Pool,
    pub deadline: &'a Deadline,
    pub contract: Contract,

    /// Where the run is.
    pub side: Side,
    pub node: NodeId,
    pub span: Span,
    pub mode: Mode,
    pub state: State,
    pub walks: [Walk; 2],

    pub facts: Facts,
    pub obligations: Vec<Obligation>,
    pub events: Vec<Event>,
    pub pure_calls: Vec<PureCall>,
    pub pure_uses: Vec<PureUse>,
    pub event_count: u32,
    pub accesses: Vec<LoggedAccess>,
    pub sinks: Sinks,
    pub ties: Ties,
    pub raisers: Vec<Raiser>,
    /// How many of the pure calls were made before the trip at hand.
    pub calls_before_trip: usize,
    /// What the source has sign-extended, and to which width.
    pub sign_extended: rustc_hash::FxHashSet<(Term, u32)>,
    /// The states in which each side unwinds.
    pub unwinds: [Vec<State>; 2],
    /// The source's cuts, each with a state in which a trip starts.
    pub trips: Vec<(NodeId, State)>,
    /// The provenances that the target has stored, passed, returned or looked at the address of.
    pub leaks: Vec<Term>,

    pub tags: [Tags<'a>; 2],
    /// The tags that the target has.
    pub target_tags: Vec<u32>,
    pub globals: FxHashMap<(Side, GlobalId), Scalar>,
    /// The globals that each object is.
    pub symbols: FxHashMap<u32, [Option<GlobalId>; 2]>,
    pub heap_objects: FxHashMap<(NodeId, Span), u32>,
    /// Whether each allocation of the target fails, in the order of the text.
    pub failures: FxHashMap<usize, Term>,
    /// The values in the model of a proof that failed, which may help to refute.
    pub hints: Vec<u64>,
    pub parameters: Vec<Value>,
    pub model: Vec<Option<u64>>,
}

impl<'a> Validator<'a> {
    pub fn function(&self) -> &'a Function<'a> {
        &self.functions[self.side]
    }

    /// That the run gets here.
    pub fn context(&mut self) -> Term {
        self.graph.terms.and(self.state.guard, self.state.alive)
    }

    pub fn unproved<T>(&self, what: impl Into<String>) -> Step<T> {
        Err(Failure::Unproved(what.into(), self.span))
    }

    pub fn refuse<T>(&self, what: impl Into<String>) -> Step<T> {
        Err(Failure::Refused(Problem::Unsupported(what.into(), self.span)))
    }

    pub fn assume(&mut self, context: Term, claim: Term) {
        for part in self.graph.terms.conjuncts(claim) {
            self.facts.add(&self.graph.terms, context, part);
        }
    }

    /// The behaviour is undefined unless the claim holds.
    pub fn require(&mut self, claim: Term, what: &'static str) {
        if claim == Terms::TRUE || self.mode == Mode::Probe {
            return;
        }
        let context = self.context();
        if self.side == SOURCE {
            return self.assume(context, claim);
        }
        for part in self.graph.terms.conjuncts(claim) {
            if !self.facts.has(context, part) {
                self.oblige(Claim::Holds(part), what);
            }
        }
    }

    /// The same, for a condition that may depend on undef.
    pub fn require_true(&mut self, condition: Scalar, what: &'static str) {
        let flawed = match self.side == SOURCE || self.graph.shapes.of(condition).is_tangled {
            true => self.graph.terms.or(condition.poison, self.graph.varies(condition)),
            false => condition.poison,
        };
        let holds = self.graph.terms.and_not(condition.bits, flawed);
        self.require(holds, what);
    }

    pub fn oblige(&mut self, claim: Claim, what: &'static str) {
        let is_trivial = match claim {
            Claim::Holds(term) => term == Terms::TRUE,
            Claim::Refines(old, new) => old == new,
            Claim::Memory([old, new], _) => old == new,
        };
        let context = self.context();
        if !is_trivial && context != Terms::FALSE {
            self.obligations.push(Obligation { context, claim, what, span: self.span });
        }
    }

    pub fn oblige_values(&mut self, old: &Value, new: &Value, what: &'static str) {
        old.iter().zip(&**new).for_each(|(&old, &new)| self.oblige(Claim::Refines(old, new), what));
    }

    pub fn register(&self, local: LocalId) -> Value {
        self.walks[self.side].registers[local.index()].clone().expect("a definition dominates its uses")
    }
}
