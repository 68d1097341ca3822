//! Programs to formulas, by unfolding on demand (Suter, Köksal and Kuncak, SAS 2011).
//!
//! A call is an [`Instance`]: uninterpreted symbols for its value, its cost and the cache after it, and a
//! literal that is true where the call is really made. Its contract and its definition are asserted under that
//! literal, now or later. So every fact is true of real runs, and an unsatisfiable goal is a proof.

mod cache;
mod calls;
mod evaluate;
mod meter;
mod patterns;
mod relevance;
mod root;
mod sorts;
mod templates;
mod unfold;

use quod_ir::{Expr, FunctionId, Resource};
use quod_report::Span;
use quod_smt::logic::{Sort, Symbol, Term, Terms};
use rustc_hash::{FxHashMap, FxHashSet};

use calls::Instance;
pub use root::Root;
pub use templates::{Hole, Inequality};
pub use unfold::{LEVEL, Task};

use crate::knowledge::{HoleValues, Knowledge};
use crate::subject::{Claim, Subject};

/// What an uninterpreted function stands for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Meaning {
    Value(FunctionId),
    Safe(FunctionId),
    CacheAfter(FunctionId),
    Cost(FunctionId, Resource),
    /// The same for a closure from outside, by its dispatcher.
    OutsideValue(FunctionId),
    OutsideCost(FunctionId, Resource),
    CacheAfterClosure(FunctionId),
    /// A cache in which a closure's invariant holds. In a real run, it is the current one.
    ValidCache(FunctionId),
    Cached(FunctionId),
    Inserted(FunctionId),
    Subset,
    Quotient,
    Remainder,
    /// The identity token of the code at an address, from that of its caller.
    Token(usize),
    /// That of a stored value, which is computed once.
    StoredToken(FunctionId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hazard {
    Precondition(FunctionId),
    /// The callee's own checks.
    Inside(FunctionId),
    NotTotal(FunctionId),
    Assertion,
    NoCase,
    DivisionByZero,
    Overflow,
    Thrown,
    Claim(Claim),
}

#[derive(Clone, Copy)]
pub struct Check {
    pub hazard: Hazard,
    pub span: Span,
    /// It is reached, and is the first to fail.
    pub fails: Term,
    /// On the JVM its failure may be a silent wrap-around, and not an exception.
    may_wrap: bool,
}

/// A call within the group that the root makes.
pub struct Site {
    pub callee: FunctionId,
    pub args: Vec<Term>,
    pub cache: Term,
    pub reached: Term,
    pub span: Span,
}

#[derive(Clone, Copy)]
pub struct Costed {
    pub value: Term,
    pub cost: Term,
}

impl Costed {
    fn free(value: Term) -> Costed {
        Costed { value, cost: Term::ZERO }
    }
}

/// The state of evaluating one body or one contract.
#[derive(Clone)]
struct Frame<'f> {
    function: FunctionId,
    variables: Vec<Costed>,
    /// The branches taken, and that no check has failed so far.
    branch: Term,
    ok: Term,
    cache: Term,
    token: Term,
    /// Its checks are known to pass, so they are facts.
    trusted: bool,
    /// An overflow is no failure, and wraps.
    wraps: bool,
    /// It is part of the root, whose checks and calls are recorded.
    in_root: bool,
    /// While a callee's precondition is evaluated: what any failure in it counts as.
    blame: Option<(Hazard, Span)>,
    /// It is a body that claims to keep the cache.
    must_hit: bool,
    /// What a call does to the cache can be seen afterwards.
    cache_lasts: bool,
    meter: Option<Resource>,
    level: u32,
    /// In a postcondition: the call that it is about, and its holes if they are solved.
    post: Option<(usize, Option<&'f HoleValues>)>,
}

pub struct Encoder<'k> {
    knowledge: &'k Knowledge<'k>,
    pub subject: &'k Subject<'k>,
    pub terms: Terms,
    /// Not yet given to the solver.
    pub facts: Vec<Term>,
    symbols: FxHashMap<Meaning, Symbol>,
    sorts: sorts::Sorts,
    caches: cache::Caches,
    pub instances: Vec<Instance>,
    instance_of: FxHashMap<(FunctionId, Vec<Term>), usize>,
    pub pending: Vec<Task>,
    pub root: FunctionId,
    pub checks: Vec<Check>,
    /// If set, what a call in the group ensures can be used only after that call.
    pub ordered_sites: bool,
    pub sites: Vec<Site>,
    /// The root's branches: where each starts, and when it is taken.
    pub branches: Vec<(Span, Term)>,
    /// When the cost of a closure from outside is paid.
    pub outside_calls: Vec<Term>,
    /// The values whose constructor the root tests.
    matched: FxHashSet<Term>,
    /// The functions that the goal speaks of, and for each clause looked at, whether it does too.
    vocabulary: FxHashSet<FunctionId>,
    relevant: FxHashMap<*const Expr, bool>,
    /// The functions whose preconditions are being evaluated. One that needs itself is not expanded again.
    requiring: Vec<FunctionId>,
    pub inequalities: Vec<Inequality>,
    pub holes: Vec<Hole>,
    /// For a value or a cost: when it is defined, and as what.
    pub definitions: FxHashMap<Term, Vec<(Term, Term)>>,
    /// A template that is not linear in its holes.
    pub malformed: Option<Span>,
    addresses: FxHashMap<*const Expr, usize>,
}

impl<'k> Encoder<'k> {
    pub fn new(knowledge: &'k Knowledge<'k>, root: FunctionId) -> Self {
        let mut terms = Terms::default();
        Encoder {
            knowledge,
            subject: knowledge.subject,
            sorts: sorts::Sorts::new(&mut terms),
            terms,
            facts: vec![],
            symbols: FxHashMap::default(),
            caches: cache::Caches::default(),
            instances: vec![],
            instance_of: FxHashMap::default(),
            pending: vec![],
            root,
            checks: vec![],
            ordered_sites: false,
            sites: vec![],
            branches: vec![],
            outside_calls: vec![],
            matched: FxHashSet::default(),
            vocabulary: FxHashSet::default(),
            relevant: FxHashMap::default(),
            requiring: vec![],
            inequalities: vec![],
            holes: vec![],
            definitions: FxHashMap::default(),
            malformed: None,
            addresses: FxHashMap::default(),
        }
    }

    fn uninterpreted(&mut self, meaning: Meaning, args: Vec<Term>, result: Sort) -> Term {
        let terms = &mut self.terms;
        let declare = || terms.new_symbol(args.iter().map(|&arg| terms.sort(arg)).collect(), result);
        let symbol = *self.symbols.entry(meaning).or_insert_with(declare);
        self.terms.apply(symbol, args)
    }

    pub fn fact(&mut self, premise: Term, conclusion: Term) {
        let fact = self.terms.implies(premise, conclusion);
        self.facts.extend((fact != Term::TRUE).then_some(fact));
    }

    fn frame<'f>(&self, function: FunctionId, args: &[Term], branch: Term, cache: Term) -> Frame<'f> {
        let code = &self.subject.program[function];
        let mut variables = vec![Costed::free(Term::TRUE); code.variables.len()];
        code.params.iter().zip(args).for_each(|(param, &arg)| variables[param.index()] = Costed::free(arg));
        Frame {
            function,
            variables,
            branch,
            ok: Term::TRUE,
            cache,
            token: self.sorts.no_token,
            trusted: true,
            wraps: false,
            in_root: false,
            blame: None,
            must_hit: false,
            cache_lasts: true,
            meter: None,
            level: 0,
            post: None,
        }
    }

    fn reached(&mut self, frame: &Frame) -> Term {
        self.terms.and([frame.branch, frame.ok])
    }

    fn assume(&mut self, frame: &Frame, fact: Term) {
        if fact != Term::TRUE {
            let reached = self.reached(frame);
            self.fact(reached, fact);
        }
    }

    fn check(&mut self, frame: &mut Frame, condition: Term, hazard: Hazard, span: Span) {
        if frame.trusted || condition == Term::TRUE {
            return self.assume(frame, condition);
        }
        if frame.in_root {
            let may_wrap = hazard == Hazard::Overflow
                || matches!(hazard, Hazard::Inside(callee) if self.subject[callee].may_wrap);
            let (hazard, span) = frame.blame.unwrap_or((hazard, span));
            let violated = self.terms.not(condition);
            let fails = self.terms.and([frame.branch, frame.ok, violated]);
            self.checks.push(Check { hazard, span, fails, may_wrap });
        }
        self.go_on_if(frame, condition);
    }

    fn go_on_if(&mut self, frame: &mut Frame, condition: Term) {
        let passes = self.terms.implies(frame.branch, condition);
        frame.ok = self.terms.and([frame.ok, passes]);
    }

    /// The identity token for what `expr` makes. Tokens form a tree like the calls of a run do, and nothing says
    /// that they differ, which leaves it open whether two objects are one.
    fn token_at(&mut self, frame: &Frame, expr: &Expr) -> Term {
        let next = self.addresses.len();
        let site = *self.addresses.entry(expr).or_insert(next);
        self.uninterpreted(Meaning::Token(site), vec![frame.token], self.sorts.token)
    }
}
