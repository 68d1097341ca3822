//! Asks `its` about what an exploration has found, and reads its answers in the function's own terms.

use std::sync::Mutex;

use quod_cfg::Type;
use quod_its::{
    self as its, Bound, Condition, Growth, Location, Options, Poly, Question, System, Var, Watch,
};
use quod_report::Deadline;
use rustc_hash::FxHashMap;

use crate::branches::without_idle_branches;
use crate::explore::Explorer;
use crate::forms::LARGE;
use crate::system::{Level, Slice, USUAL_CONSTANT, WORD};
use crate::{Access, Assumption, Cost, Resource, Summary, Unknown};

/// The effort that `its` may spend on a function with a stated bound, or with only numbers for inputs, where the hard
/// loops are.
const THOROUGH: Options = Options { effort: 25_000_000, rewriting: u64::MAX };
/// On any other function, by the work of exploring it. In real code, few systems that get a bound take half of that.
const EFFORT_PER_WORK: u64 = 400;
const LEAST_EFFORT: u64 = 2_000_000;
const MOST_EFFORT: u64 = 12_000_000;
const REWRITING: u64 = 800_000;
/// A large system seldom gets a bound for less.
const EFFORT_PER_TRANSITION: u64 = 12_000;
/// A system with more transitions is tried without its idle branches first, and one with far more only so,
/// and not at all if it has a callee in it that has no bound.
const MANY_TRANSITIONS: usize = 24;
const TOO_MANY_TRANSITIONS: usize = 100;
/// An answer that took less is not worth keeping.
const NOTABLE_EFFORT: u64 = 100_000;
const MAX_KEPT: usize = 64;

/// The answers that were dear to find. The instances of a generic function often have the same system.
#[derive(Default)]
pub struct Solved(Mutex<Vec<Solution>>);

type Solution = (System, Vec<Question>, Options, its::Analysis);

impl Solved {
    fn analyse(
        &self,
        system: &System,
        questions: &[Question],
        options: Options,
        deadline: &Deadline,
    ) -> its::Analysis {
        let all = || self.0.lock().expect("nothing panics with it");
        if let Some(known) = all().iter().find(|it| (&it.2, &*it.1, &it.0) == (&options, questions, system)) {
            return known.3.clone();
        }
        let analysis = its::analyse(system, questions, &options, deadline);
        tracing::debug!(effort = analysis.effort, is_bounded = analysis.answers[0].is_ok());
        if analysis.effort >= NOTABLE_EFFORT && !deadline.expired() {
            let mut all = all();
            if all.len() == MAX_KEPT {
                all.remove(0);
            }
            all.push((system.clone(), questions.to_vec(), options, analysis.clone()));
        }
        analysis
    }
}

/// Fails with a call that may break what its callee requires.
pub fn check_calls(explorer: &Explorer, deadline: &Deadline) -> Result<(), Unknown> {
    let (entry, round) = (&explorer.entries[0], &explorer.round);
    if round.violations.is_empty() {
        return Ok(());
    }
    let goals: Vec<Location> = round.violations.iter().map(|violation| violation.0).collect();
    let system = Slice::new(&round.symbols, &round.transitions, Level::Contents, Some(&goals))
        .system(entry.location, &entry.symbols);
    let unreached =
        |&location| Watch { location, variables: vec![], goals: vec![Condition::NonNegative((-1).into())] };
    let invariants =
        its::invariants(&system, &goals.iter().map(unreached).collect::<Vec<_>>(), &THOROUGH, deadline);
    let broken = round.violations.iter().zip(invariants).find(|(_, invariant)| invariant.proved != [true]);
    broken.map_or(Ok(()), |((_, site), _)| Err(Unknown::Precondition(explorer.trace(*site))))
}

/// One system of an exploration, and what `its` says of it.
struct Try {
    level: Level,
    /// By the resources that are paid.
    costs: Vec<Result<Cost, Unknown>>,
    /// The sites of the checks for overflow that they rest on.
    checks: Vec<usize>,
    effort: u64,
}

struct Solver<'a> {
    explorer: &'a Explorer<'a>,
    is_stated: bool,
    questions: Vec<Question>,
    deadline: &'a Deadline,
}

impl Solver<'_> {
    fn has_only_numbers(&self) -> bool {
        self.explorer.entries[0].inputs.iter().all(|input| input.ty != Type::Pointer)
    }

    /// For the likeliest system. The effort follows the size of the code, as a compiler's does.
    fn usual_options(&self) -> Options {
        let is_hopeful = self.explorer.failures == 0;
        if self.is_stated || is_hopeful && self.has_only_numbers() {
            return THOROUGH;
        }
        let effort = (EFFORT_PER_WORK * self.explorer.spent).clamp(LEAST_EFFORT, MOST_EFFORT);
        // A callee that has no bound of its own seldom gets one from its caller.
        let share = if is_hopeful { 1 } else { 3 };
        Options { effort: effort / share, rewriting: REWRITING / share }
    }

    /// The others mostly fail, and nearly always once the first has failed only after a long search.
    fn lesser_options(&self, first: &Try, level: Level) -> Options {
        let Options { effort, rewriting } = self.usual_options();
        // In C, the sizes of objects are often all that there is.
        let is_likely = level == Level::Extents && self.explorer.failures == 0;
        match is_likely || first.effort < REWRITING / 3 {
            _ if self.is_stated => THOROUGH,
            true => {
                Options { effort: (effort / 5).max(LEAST_EFFORT), rewriting: rewriting.min(REWRITING) / 5 }
            }
            false => Options { effort: effort / 5, rewriting: rewriting / 5 },
        }
    }

    fn solve(&self, slice: &Slice, level: Level, options: Options) -> Try {
        let (explorer, entry) = (self.explorer, &self.explorer.entries[0]);
        let is_hopeless = !self.is_stated && slice.len() > TOO_MANY_TRANSITIONS;
        if let Some(site) = explorer.failed_call.filter(|_| is_hopeless) {
            let costs = vec![Err(Unknown::Callee(explorer.trace(site))); self.questions.len()];
            return Try { level, costs, checks: vec![], effort: options.effort };
        }
        let mut system = slice.system(entry.location, &entry.symbols);
        let _span = tracing::debug_span!("solve", ?level, transitions = system.transitions.len()).entered();
        system.transitions.iter().for_each(|transition| tracing::trace!(?transition));
        let ask = |system: &System| {
            explorer.analyser.solved.analyse(system, &self.questions, options.clone(), self.deadline)
        };
        let mut analysis = ask(&system);
        // The program's own limits can multiply into one that is of no use.
        let is_refused = analysis.answers[0].is_ok() && read(explorer, analysis.answers[0].clone()).is_err();
        let usual = Some(USUAL_CONSTANT.into());
        if is_refused && std::mem::replace(&mut system.largest_constant, usual.clone()) != usual {
            analysis = ask(&system);
        }
        let costs = analysis.answers.into_iter().map(|answer| read(explorer, answer)).collect();
        Try { level, costs, checks: slice.needed_checks(), effort: analysis.effort }
    }

    /// `None` if there is too little effort even to read it. A bound that looks loose earns a second search.
    fn solve_briefly(&self, slice: &Slice, level: Level, options: Options) -> Option<Try> {
        (options.effort >= EFFORT_PER_TRANSITION * slice.len() as u64 || self.is_stated).then_some(())?;
        let growth = |found: &Try| found.costs[0].as_ref().ok().map(|cost| cost.bound.growth());
        let first = self.solve(slice, level, options);
        if self.is_stated || growth(&first) <= Some(Growth::LINEAR) {
            return Some(first);
        }
        let second = self.solve(slice, level, Options { effort: MOST_EFFORT, rewriting: 2 * REWRITING });
        Some(if growth(&second).is_some_and(|it| Some(it) < growth(&first)) { second } else { first })
    }

    /// The first try that bounds the steps, or else the first of all.
    fn try_levels(&self) -> Try {
        let (round, start) = (&self.explorer.round, self.explorer.entries[0].location);
        let slice = |level| Slice::new(&round.symbols, &round.transitions, level, None);
        let plain = slice(Level::Plain);
        let most =
            if self.is_stated || self.has_only_numbers() { TOO_MANY_TRANSITIONS } else { MANY_TRANSITIONS };
        let is_large = plain.len() > most;
        let likeliest = if plain.pays_for_contents() { Level::Contents } else { Level::Plain };
        let mut first = None;
        for level in [Level::Plain, Level::Contents, Level::Words, Level::Extents] {
            let other = (level > Level::Plain).then(|| slice(level));
            if other.as_ref().is_some_and(|it| !it.uses_its_level()) {
                continue;
            }
            let whole = other.as_ref().unwrap_or(&plain);
            let lean =
                is_large.then(|| without_idle_branches(&round.symbols, &round.transitions, start, level));
            let lean = lean.as_ref().map(|it| Slice::new(&round.symbols, it, level, None));
            let lean = lean.filter(|it| level == Level::Plain || it.uses_its_level());
            let tries_whole =
                !is_large || self.is_stated || level == likeliest && whole.len() <= TOO_MANY_TRANSITIONS;
            let mut slices = [lean.as_ref().map(|it| (it, true)), tries_whole.then_some((whole, !is_large))];
            // A stated bound may need the least constants.
            if self.is_stated {
                slices.reverse();
            }
            for (slice, is_preferred) in slices.into_iter().flatten() {
                let found = match first.as_ref().filter(|_| !is_preferred || level != likeliest) {
                    Some(first) => self.solve_briefly(slice, level, self.lesser_options(first, level)),
                    None => Some(self.solve(slice, level, self.usual_options())),
                };
                let Some(found) = found else { continue };
                if matches!(found.costs[0], Ok(_) | Err(Unknown::Expired(_))) {
                    return found;
                }
                first.get_or_insert(found);
            }
        }
        first.expect("the plain level is always tried")
    }
}

/// Fills in the costs of a summary, and what they rest on.
pub fn bound(explorer: &Explorer, is_stated: bool, summary: &mut Summary, deadline: &Deadline) {
    let round = &explorer.round;
    let is_paid = |resource: &Resource| {
        round.transitions.iter().any(|it| it.step.costs.iter().any(|cost| cost.0 == *resource))
    };
    let paid: Vec<Resource> = Resource::ALL.into_iter().filter(is_paid).collect();
    summary.costs = Resource::ALL.map(|_| Ok(Cost { bound: Bound::zero(), cause: None }));
    summary.assumptions = round.assumptions.clone();
    let question = |&resource: &Resource| match its::Resource(resource as u32) {
        own if resource == Resource::Stack => Question::Deepest(own),
        own => Question::Total(own),
    };
    if !paid.is_empty() {
        let questions = paid.iter().map(question).collect();
        let Try { level, costs, checks, .. } =
            Solver { explorer, is_stated, questions, deadline }.try_levels();
        if costs[0].is_ok() {
            summary.assumptions.extend((level == Level::Extents).then_some(Assumption::InBounds));
            let overflow = |site| Assumption::NoOverflow(explorer.trace(site).frames);
            summary.assumptions.extend(checks.into_iter().map(overflow));
        }
        paid.iter().zip(costs).for_each(|(&resource, cost)| summary.costs[resource as usize] = cost);
    }
    let is_nodes = |var: &Var| matches!(summary.inputs[var.index() as usize].access, Access::Nodes(_));
    if !summary.costs.iter().flatten().any(|cost| cost.bound.variables().iter().any(is_nodes)) {
        summary.assumptions.remove(&Assumption::Acyclic);
    }
}

/// Whether a bound on the inputs depends on where their objects lie, and not only on how far pointers are apart.
fn has_address(explorer: &Explorer, bound: &Bound) -> bool {
    let is_pointer = |var: &Var| explorer.entries[0].inputs[var.index() as usize].ty == Type::Pointer;
    let moved =
        bound.variables().into_iter().filter(is_pointer).map(|var| (var, Poly::from(var) + Poly::from(1)));
    let moved: FxHashMap<Var, Poly> = moved.collect();
    !moved.is_empty() && bound.substitute(|var| moved.get(&var)).is_none_or(|other| other != *bound)
}

fn read(explorer: &Explorer, answer: Result<its::Proved, its::Unknown>) -> Result<Cost, Unknown> {
    let inputs = explorer.entries[0].symbols.iter().zip(0..);
    let mut names: FxHashMap<Var, Poly> =
        inputs.map(|(symbol, index)| (Var::state(symbol.0), Var::state(index).into())).collect();
    let word = explorer.round.symbols.word();
    names.insert(word, quod_math::Int::from(WORD).into());
    let trace = |tag: its::Tag| explorer.trace(tag.0 as usize);
    match answer {
        Ok(its::Proved { bound, cause }) => {
            // The address of a local variable is a value at the start too, but has no name.
            let is_named = bound.variables().iter().all(|var| names.contains_key(var));
            let has_only_bits = matches!(bound.growth_in(&|var| var == word), Growth::Polynomial { degree, .. } if degree.is_zero());
            let bound = bound.substitute(|var| names.get(&var)).filter(|_| is_named && has_only_bits);
            let bound = bound.filter(|bound| !has_address(explorer, bound));
            // A wrap adds the size of a type, which would make any loop over the result linear.
            let bound =
                bound.filter(|it| it.as_constant().is_some() || it.evaluate(&|_| 1.into()) < LARGE as f64);
            bound
                .map(|bound| Cost { bound, cause: cause.map(trace) })
                .ok_or_else(|| Unknown::Cost(trace(cause.unwrap_or_default())))
        }
        Err(its::Unknown::Loop { tag, .. }) => Err(Unknown::Loop(trace(tag))),
        Err(its::Unknown::Cost(tag)) => Err(Unknown::Cost(trace(tag))),
        Err(its::Unknown::Expired(limit)) => Err(Unknown::Expired(limit)),
        Err(its::Unknown::Refused(why)) => Err(Unknown::Internal(why)),
    }
}
