//! Asks `its` about what an exploration has found, and reads its answers in the function's own terms.

use quod_its::{self as its, Bound, Condition, Growth, Location, Poly, Question, Var, Watch};
use quod_report::Deadline;
use rustc_hash::FxHashMap;

use crate::explore::Explorer;
use crate::forms::LARGE;
use crate::system::{Level, Slice, WORD};
use crate::{Access, Assumption, Cost, Resource, Summary, Unknown};

/// The effort that `its` may spend on a function with a stated bound, or with a small system, where hard loops are.
const EFFORT: u64 = 25_000_000;
const FEW_TRANSITIONS: u64 = 40;
/// On a large one. In real code, nearly all systems that get a bound take under a quarter of it.
const USUAL_EFFORT: u64 = 4_000_000;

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
    let invariants = its::invariants(
        &system,
        &goals.iter().map(unreached).collect::<Vec<_>>(),
        &its::Options { effort: EFFORT },
        deadline,
    );
    let broken = round.violations.iter().zip(invariants).find(|(_, invariant)| invariant.proved != [true]);
    broken.map_or(Ok(()), |((_, site), _)| Err(Unknown::Precondition(explorer.trace(*site))))
}

/// Tries the levels in turn, until one bounds the steps.
pub fn bound(explorer: &Explorer, is_stated: bool, summary: &mut Summary, deadline: &Deadline) {
    let (entry, round) = (&explorer.entries[0], &explorer.round);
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
    let questions: Vec<_> = paid.iter().map(question).collect();
    let mut likeliest = Level::Plain;
    for level in
        [Level::Plain, Level::Contents, Level::Words, Level::Extents].into_iter().filter(|_| !paid.is_empty())
    {
        let slice = Slice::new(&round.symbols, &round.transitions, level, None);
        if level > Level::Plain && !slice.uses_its_level() {
            continue;
        }
        let system = slice.system(entry.location, &entry.symbols);
        let _span = tracing::debug_span!("solve", ?level, transitions = system.transitions.len()).entered();
        system.transitions.iter().for_each(|transition| tracing::trace!(?transition));
        let share = EFFORT * FEW_TRANSITIONS / system.transitions.len().max(1) as u64;
        let effort = if is_stated { EFFORT } else { share.clamp(USUAL_EFFORT, EFFORT) };
        if level == Level::Plain && slice.pays_for_contents() {
            likeliest = Level::Contents;
        }
        // The other levels mostly fail.
        let effort = if level == likeliest || is_stated { effort } else { effort / 5 };
        let its::Analysis { answers, effort } =
            its::analyse(&system, &questions, &its::Options { effort }, deadline);
        tracing::debug!(effort, is_bounded = answers[0].is_ok());
        let answers: Vec<_> = answers.into_iter().map(|answer| read(explorer, answer)).collect();
        let is_final = matches!(answers[0], Ok(_) | Err(Unknown::Expired(_)));
        if is_final || level == Level::Plain {
            paid.iter()
                .zip(answers)
                .for_each(|(&resource, answer)| summary.costs[resource as usize] = answer);
        }
        if is_final {
            summary.assumptions.extend((level == Level::Extents).then_some(Assumption::InBounds));
            summary.assumptions.extend(
                slice
                    .needed_checks()
                    .into_iter()
                    .map(|site| Assumption::NoOverflow(explorer.trace(site).frames)),
            );
            break;
        }
    }
    let is_nodes = |var: &Var| matches!(summary.inputs[var.index() as usize].access, Access::Nodes(_));
    if !summary.costs.iter().flatten().any(|cost| cost.bound.variables().iter().any(is_nodes)) {
        summary.assumptions.remove(&Assumption::Acyclic);
    }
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
