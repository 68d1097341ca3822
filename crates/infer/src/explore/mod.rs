//! Symbolic execution of a function, with its callees inlined, into transitions. Read `state` first, then `flow`.
//!
//! Paths run until they meet, or pay a cost, or come to the head of a loop, and there a location is made.
//!
//! Some things are learnt only on the way: which cells are inputs, which objects escape, and what a recursive call
//! writes. A round takes those as known, and if it learns more, its transitions are dropped and another round starts.

mod callbacks;
mod calls;
mod conditions;
mod flow;
mod formatting;
mod ghosts;
mod hooks;
mod inputs;
mod join;
mod memory;
mod models;
mod numbers;
mod order;
mod pointers;
mod requires;
mod stand_ins;
mod state;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use quod_cfg::{BlockId, Constant, FunctionId, Type};
use quod_its::{Bound, Location};
use quod_report::{Deadline, Span};
use rustc_hash::{FxHashMap, FxHashSet};

pub use self::callbacks::Reach;
pub use self::stand_ins::is_at_stand_in;
use self::state::{Base, BaseId, Path};
use crate::forms::{Atom, Form, Prover, Range, Symbol};
use crate::summary::{Effects, Root};
use crate::system::{Lemma, Level, Step, Symbols, Target, Transition};
use crate::{Analyser, Assumption, Input, Resource, Trace, Unknown};

/// Of instructions run and of places joined, over all rounds.
const FUEL: u64 = 400_000;
/// For a function with a stated bound.
const STATED_FUEL: u64 = 4 * FUEL;
/// With no stated bound, the search has too little effort for loops that took long to explore into more than these.
const MAX_TRANSITIONS: usize = 500;
const MAX_ROUNDS: usize = 14;
/// In the later ones, a cell that is not yet an input is just any value.
const ROUNDS_THAT_FIND_INPUTS: usize = 5;
const MAX_FACTS: usize = 40;

/// Why an exploration was given up.
pub type Explored<T = ()> = Result<T, Box<Unknown>>;

/// What becomes of a call of a function that gets a bound of its own.
#[derive(Clone, Copy, PartialEq)]
pub enum Policy {
    /// Its summary serves wherever it can. That is quick, but says nothing of what the call returns.
    Summarise,
    /// It is inlined unless it is large.
    Inline,
}

/// A function at which a run, or one branch of a run, starts.
pub struct Entry {
    function: FunctionId,
    /// By parameter: the function or the table of functions that it always is.
    known: Vec<Option<Constant>>,
    pub inputs: Vec<Input>,
    pub effects: Effects,
    /// In this round, by input.
    pub symbols: Vec<Symbol>,
    pub location: Location,
}

/// An instruction, in one call of its function.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Site {
    /// The site of that call, unless the function is an entry.
    caller: Option<usize>,
    function: FunctionId,
    span: Span,
    callee: Option<FunctionId>,
    is_recursive: bool,
}

pub struct Explorer<'a> {
    pub analyser: &'a Analyser<'a>,
    policy: Policy,
    /// The names of the inputs that its bound may not mention.
    pub hidden: Vec<String>,
    deadline: &'a Deadline,
    fuel: u64,
    pub spent: u64,
    pub entries: Vec<Entry>,
    sites: Vec<(Site, Option<usize>)>,
    site_numbers: FxHashMap<Site, usize>,
    escaped: BTreeSet<Root>,
    /// The objects whose addresses have become integers. They escape once an integer becomes a pointer.
    exposed: BTreeSet<Root>,
    makes_pointers: bool,
    /// The objects whose pointers are moved with no promise to stay inside them.
    wrapping: BTreeSet<Root>,
    /// The calls into supplied code that summaries have counted as one step.
    summarised_calls: Vec<(usize, Vec<Type>)>,
    hooks: hooks::Hooks,
    has_recursed: bool,
    /// Whether a summary has served where inlining could have.
    pub has_summarised: bool,
    /// The most [`Summary::failures`](crate::Summary) of a callee that was inlined for want of a bound.
    pub failures: u32,
    /// The call of the first such callee.
    pub failed_call: Option<usize>,
    has_learnt: bool,
    finds_inputs: bool,
    pub round: Round,
}

/// What one round has made.
#[derive(Default)]
pub struct Round {
    pub symbols: Symbols,
    pub transitions: Vec<Transition>,
    pub assumptions: BTreeSet<Assumption>,
    /// Where a run would be if the call at a site broke what its callee requires.
    pub violations: Vec<(Location, usize)>,
    /// See [`Summary::is_nominal`](crate::Summary).
    pub does_own_work: bool,
    /// See [`Summary::restored`](crate::Summary).
    pub restored: Vec<usize>,
    locations: u32,
    bases: Vec<Base>,
    named_bases: BTreeMap<Root, BaseId>,
    /// The symbols whose sign the first use will pick, with their widths.
    unsigned_so_far: FxHashMap<Symbol, u32>,
    /// Those that stand for any value of their type.
    arbitrary: FxHashSet<Symbol>,
    products: FxHashMap<[Form; 2], Symbol>,
    /// By call site, head and partition.
    shapes: FxHashMap<(Option<usize>, BlockId, usize), join::Shapes>,
    orders: FxHashMap<(Option<usize>, BlockId, usize), Vec<order::Order>>,
    /// The entry that is being explored, the site that it is at, and the loops around that.
    entry: usize,
    site: usize,
    loops: Vec<usize>,
}

impl<'a> Explorer<'a> {
    pub fn new(
        analyser: &'a Analyser<'a>,
        function: FunctionId,
        policy: Policy,
        deadline: &'a Deadline,
    ) -> Explored<Explorer<'a>> {
        let start = Site {
            caller: None,
            function,
            span: analyser.program[function].span,
            callee: None,
            is_recursive: false,
        };
        let mut explorer = Explorer {
            analyser,
            policy,
            hidden: vec![],
            deadline,
            fuel: if analyser.contracts.contains_key(&function) { STATED_FUEL } else { FUEL },
            spent: 0,
            entries: vec![],
            sites: vec![(start, None)],
            site_numbers: FxHashMap::default(),
            escaped: BTreeSet::new(),
            exposed: BTreeSet::new(),
            makes_pointers: false,
            wrapping: BTreeSet::new(),
            summarised_calls: vec![],
            hooks: Default::default(),
            has_recursed: false,
            has_summarised: false,
            failures: 0,
            failed_call: None,
            has_learnt: false,
            finds_inputs: true,
            round: Round::default(),
        };
        explorer.add_entry(function, vec![None; analyser.program[function].params]).map(|()| explorer)
    }

    /// Runs rounds until one learns nothing.
    pub fn explore(&mut self) -> Explored {
        for round in 0..MAX_ROUNDS {
            (self.round, self.has_learnt, self.finds_inputs) =
                (Round::default(), false, round < ROUNDS_THAT_FIND_INPUTS);
            let before = self.spent;
            self.start_round();
            let mut entry = 0;
            while entry < self.entries.len() {
                self.round.entry = entry;
                self.explore_entry()?;
                entry += 1;
            }
            tracing::debug!(round, self.spent, transitions = self.round.transitions.len());
            let is_vast = self.round.transitions.len() > MAX_TRANSITIONS && self.spent - before > crate::LONG;
            if is_vast && self.fuel == FUEL && !self.round.shapes.is_empty() {
                break;
            } else if !self.has_learnt {
                self.entries[0].effects.hooks = self.hooks.read;
                return self.check_summarised_calls().and_then(|()| self.check_hooks());
            }
        }
        Err(Unknown::TooLarge.into())
    }

    fn spend(&mut self, work: usize) -> Explored {
        const BETWEEN_LOOKS: u64 = 10_000;
        let before = self.spent;
        self.spent += work as u64;
        if before / BETWEEN_LOOKS != self.spent / BETWEEN_LOOKS {
            self.deadline.check().map_err(Unknown::Expired)?;
        }
        match self.failed_call {
            Some(site) if self.spent > self.fuel / 4 => Err(Unknown::Callee(self.trace(site)).into()),
            _ if self.spent > self.fuel => Err(Unknown::TooLarge.into()),
            _ => Ok(()),
        }
    }

    fn site(&mut self, site: Site) -> usize {
        *self.site_numbers.entry(site).or_insert_with(|| {
            self.sites.push((site, self.round.loops.last().copied()));
            self.sites.len() - 1
        })
    }

    pub fn trace(&self, site: usize) -> Trace {
        let frames = |site: usize| {
            let chain =
                std::iter::successors(Some(self.sites[site].0), |site| Some(self.sites[site.caller?].0));
            chain.map(|site| (site.function, site.span)).collect::<Vec<_>>().into_iter().rev().collect()
        };
        let (Site { callee, is_recursive, .. }, in_loop) = self.sites[site];
        Trace { frames: frames(site), in_loop: in_loop.map(frames), callee, is_recursive }
    }

    fn here(&self) -> Trace {
        self.trace(self.round.site)
    }

    fn location(&mut self) -> Location {
        self.round.locations += 1;
        Location(self.round.locations - 1)
    }

    fn prover<'p>(&'p self, path: &'p Path) -> Prover<'p> {
        Prover { ranges: &self.round.symbols.ranges, facts: &path.facts }
    }

    /// A symbol that gets any value in this range, here.
    fn fresh(&mut self, path: &mut Path, range: Range) -> Symbol {
        let symbol = self.round.symbols.add(range);
        path.step.born.push(symbol);
        symbol
    }

    /// A new symbol of which all of the first atoms hold, and one of the cases. With no case, the first are all there is.
    fn define(
        &mut self,
        path: &mut Path,
        range: Range,
        meaning: impl FnOnce(&Form) -> (Vec<Atom>, Vec<Vec<Atom>>),
    ) -> Form {
        let symbol = self.fresh(path, range);
        let (mut always, cases) = meaning(&symbol.into());
        let mut cases: Vec<_> =
            cases.into_iter().filter_map(|case| self.prover(path).simplify(case)).collect();
        if let [only] = &mut cases[..] {
            always.extend(only.extract_if(.., |atom| atom.form.factor_of(symbol) != 0));
        } else if !cases.is_empty() && cases.iter().all(|case| !case.is_empty()) {
            path.step.lemmas.push(Rc::new(Lemma { about: Some(symbol), cases, level: Level::Plain }));
        }
        always.iter().for_each(|atom| remember(path, atom.clone()));
        self.round.symbols.always[symbol.0 as usize] = always;
        symbol.into()
    }

    /// Whether the path can go on if these hold.
    fn assume(&mut self, path: &mut Path, atoms: impl IntoIterator<Item = Atom>) -> bool {
        let Some(atoms) = self.prover(path).simplify(atoms) else { return false };
        for atom in atoms {
            path.step.guard.extend((!atom.is_limit()).then(|| atom.clone()));
            remember(path, atom);
        }
        true
    }

    /// One path for each case that can hold.
    fn fork(&mut self, path: Path, cases: Vec<Vec<Atom>>) -> Vec<Path> {
        let paths = std::iter::repeat_n(path, cases.len()).zip(cases);
        paths.filter_map(|(mut path, case)| self.assume(&mut path, case).then_some(path)).collect()
    }

    /// The path must come to a location before it assumes anything, or a run that stops in between would pay nothing.
    fn pay(&mut self, path: &mut Path, resource: Resource, amount: Bound) {
        if !amount.is_zero() {
            path.step.costs.push((resource, amount));
            path.step.site = self.round.site;
        }
    }

    fn positive(&self, form: &Form) -> Bound {
        Bound::positive(self.round.symbols.poly(form))
    }

    /// Ends the path's step, and starts another at the first target.
    fn emit(&mut self, path: &mut Path, targets: Vec<Target>) {
        let mut step =
            std::mem::replace(&mut path.step, Step { from: targets[0].location, ..Step::default() });
        step.limits = path.facts.iter().filter(|fact| fact.is_limit()).cloned().collect();
        self.round.transitions.push(Transition { step, targets });
    }

    /// Brings a path that has paid something to a location.
    fn settle(&mut self, path: &mut Path) {
        if !path.step.costs.is_empty() {
            let location = self.location();
            self.emit(path, vec![Target { location, updates: vec![] }]);
        }
    }
}

/// Adds a fact for the prover alone.
fn remember(path: &mut Path, fact: Atom) {
    if path.facts.len() >= MAX_FACTS {
        path.facts.remove(path.facts.iter().take(MAX_FACTS / 3).position(|it| !it.is_order).unwrap_or(0));
    }
    path.facts.push(fact);
}
