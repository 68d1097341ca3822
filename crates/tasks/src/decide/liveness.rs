//! Termination, fair termination and starvation. Rounds of growing effort take turns between looking for a lasso
//! on the interpreter, and showing that the counter abstraction has no room for one.

use quod_nets::{Bag, Coverability, Target};
use quod_report::Expired;

use super::counters::{Counters, Detail, tokens};
use super::ranking::{Pruner, Weights};
use super::{Answer, Built, Case, FIRST_LOOK, Proof};
use crate::IndexSet;
use crate::analysis::Method;
use crate::concrete::History;
use crate::concrete::explore::{Explorer, wander};
use crate::concrete::lasso::{Goal, Lasso};
use crate::model::{Kind, Place, Purpose};
use crate::names;

pub fn decide(case: &Case, goal: Goal) -> Answer {
    let mut explorer = case.explorer();
    let start = History::new(case.runner);
    let last = case.last_look();
    let rounds = [
        (FIRST_LOOK / 4, 0..120, 2),
        (4 * FIRST_LOOK, 120..400, 4),
        (last / 4, 400..1200, 32),
        (last, 0..0, 4096),
    ];
    let (mut built, mut why, mut too_large) = (None, None, false);
    // The net cannot tell one buffer that is made without bound from another, so it sees their tasks starve.
    let is_hopeless =
        goal == Goal::Starvation && case.subject.dynamic_buffers && case.method != Method::Explore;
    for (bytes, walks, cap) in rounds.into_iter().take(if is_hopeless { 2 } else { 4 }) {
        case.run.observer.status("exploring schedules");
        let (lasso, no_cycle) = search(case, &mut explorer, goal, bytes);
        if let Some(lasso) = lasso {
            return Answer::Loops(lasso);
        }
        let exhausted = case.exhausted(&explorer).filter(|_| no_cycle);
        if exhausted.is_none()
            && let Some(lasso) = wander(case.runner, &start, goal, walks, &case.deadline)
        {
            return Answer::Loops(lasso);
        }
        if let Some(proof) = exhausted {
            return Answer::Proved(proof);
        }
        if case.method == Method::Explore || too_large {
            continue;
        }
        let built = match built.get_or_insert_with(|| case.closed_unless(Purpose::Liveness, is_hopeless)) {
            Ok(built) => built,
            Err(reason) => {
                why = Some(reason.clone());
                continue;
            }
        };
        case.run.observer.status(&format!("counting up to {cap}"));
        match by_counters(case, built, goal, cap) {
            Ok(Ok(proof)) => return Answer::Proved(proof),
            Ok(Err(suspect)) => {
                if let Some(lasso) = pursue(case, built, goal, &suspect) {
                    return Answer::Loops(lasso);
                }
                why = Some(open_question(case, built, &suspect));
            }
            Err(reason) => (too_large, why) = (true, why.or(Some(reason))),
        }
    }
    case.unknown(why, &explorer)
}

/// A lasso, and whether the graph so far is known to have no cycle that shows `goal`.
fn search(case: &Case, explorer: &mut Explorer, goal: Goal, bytes: usize) -> (Option<Lasso>, bool) {
    explorer.explore(bytes, false, &case.deadline);
    match explorer.cycle(goal, &case.deadline) {
        Ok(Some(lasso)) => (Some(lasso), false),
        Ok(None) if explorer.is_complete() => (None, true),
        _ => (explorer.growing_lasso(goal, bytes / 500, &case.deadline), false),
    }
}

/// A loop of the abstraction that nothing rules out.
struct Suspect {
    marking: Bag,
    rules: IndexSet<usize>,
}

/// Lets the net find the way to a suspect loop, however long, and looks for a lasso from there.
fn pursue(case: &Case, built: &Built, goal: Goal, suspect: &Suspect) -> Option<Lasso> {
    if case.subject.has_dynamic_names() {
        return None;
    }
    let targets = [Target::covering(suspect.marking.clone())];
    let deadline = case.deadline.within(case.deadline.remaining() / 8);
    let Coverability::Covered(trace) = quod_nets::cover(&built.net, &targets, case.run, &deadline) else {
        return None;
    };
    let (stem, _) = case.replay(built, &built.model.script_of_rules(trace.rules())?);
    let found = search(case, &mut Explorer::new(case.runner, stem.clone()), goal, 4 * FIRST_LOOK).0;
    found.or_else(|| wander(case.runner, &stem, goal, 0..100, &case.deadline))
}

fn open_question(case: &Case, built: &Built, suspect: &Suspect) -> String {
    let started = suspect.rules.iter().filter_map(|&rule| match built.model.transitions[rule].kind {
        Kind::Start(place) => Some(built.model.describe(case.subject, place)),
        _ => None,
    });
    let tasks: Vec<String> = started.collect::<IndexSet<_>>().into_iter().take(6).collect();
    let what = if tasks.is_empty() {
        "a loop inside a task".into()
    } else {
        format!("a loop that runs {}", tasks.join(", "))
    };
    let cause = case.obstacle(&built.model).map(|cause| format!("\n{cause}")).unwrap_or_default();
    format!("{what} could be neither run nor ruled out{cause}")
}

fn by_counters(case: &Case, built: &Built, goal: Goal, cap: u64) -> Result<Result<Proof, Suspect>, String> {
    let net = built.model.net(false);
    let attempt = |counters: &Counters, goal: Goal| {
        let mut pruner = Pruner::new(&net, counters, &case.runner.meter, &case.deadline);
        let Some(edges) =
            survivor(case, built, counters, goal, &mut pruner).map_err(|expired| expired.to_string())?
        else {
            let method = match counters.cap {
                0 => "checked rankings of the net's rules".into(),
                _ => {
                    format!("no such run among {} markings with counts up to {cap}", counters.markings.len())
                }
            };
            let rankings = pruner.rankings.iter().map(|weights| spell(case, built, weights)).collect();
            return Ok(Ok(Proof { rankings, ..case.proof(built, method) }));
        };
        let rules = edges.iter().map(|&edge| counters.rule(edge)).collect();
        Ok(Err(Suspect { marking: counters.source(edges[0]).clone(), rules }))
    };
    let abstraction = |detail, bytes_per_edge: u64| {
        let deadline = case.deadline.within(case.deadline.remaining() / 2);
        Counters::new(
            &built.model,
            &net,
            detail,
            (case.run.memory_bytes / bytes_per_edge) as usize,
            &deadline,
        )
    };
    // Coarse graphs are small, but cannot tell which task starves: they can only show that no fair run is infinite.
    for detail in [Detail::Nothing, Detail::Control].into_iter().filter(|_| cap == 2) {
        let goal = if goal == Goal::Starvation { Goal::FairEndless } else { goal };
        if let Some(Ok(Ok(proof))) = abstraction(detail, 8000).map(|counters| attempt(&counters, goal)) {
            return Ok(Ok(proof));
        }
    }
    let counters = abstraction(Detail::Counts(cap), if cap == 2 { 1000 } else { 8000 });
    attempt(&counters.ok_or("the net has too many markings to list; raise --memory or --timeout")?, goal)
}

fn spell(case: &Case, built: &Built, weights: &Weights) -> String {
    let term = |&(place, weight): &(u32, i64)| {
        let name = built.model.describe(case.subject, place);
        if weight == 1 { format!("[{name}]") } else { format!("{weight} * [{name}]") }
    };
    weights.iter().map(term).collect::<Vec<_>>().join(" + ")
}

/// The edges of a component in which a run that shows `goal` may stay.
fn survivor(
    case: &Case,
    built: &Built,
    counters: &Counters,
    goal: Goal,
    pruner: &mut Pruner,
) -> Result<Option<Vec<u32>>, Expired> {
    let model = &built.model;
    let transition = |edge: u32| &model.transitions[counters.rule(edge)];
    let mut cyclic =
        counters.graph.components(&(0..counters.rules.len() as u32).collect::<Vec<_>>()).concat();
    cyclic.sort_unstable();
    // A call that returns has finitely many expansions, so they alone are no run.
    let is_step = |edge: u32| transition(edge).kind != Kind::Expand;
    let mut find = |allowed: &dyn Fn(u32) -> bool, fair: bool, wanted: &dyn Fn(u32) -> bool| {
        let edges: Vec<u32> = cyclic.iter().copied().filter(|&edge| allowed(edge)).collect();
        counters
            .graph
            .recurrent(&edges, fair, wanted, &mut |edges| pruner.prune(edges), &case.deadline)
            .transpose()
    };
    match goal {
        Goal::Endless | Goal::Growth => find(&|_| true, false, &is_step),
        Goal::FairEndless => {
            let looping = looping(built);
            let loops = |edge: u32| looping[counters.rule(edge)];
            let erased = |buffer| Some(buffer).filter(|&buffer| !names::is_dynamic(buffer));
            let buffer = |edge: u32| erased(transition(edge).buffer);
            let buffers: IndexSet<_> =
                cyclic.iter().copied().filter(|&edge| loops(edge)).map(buffer).collect();
            let spinning = buffers.into_iter().find_map(|spinner| {
                // Other threads of dynamic buffers may go on taking tasks.
                let stays =
                    |edge: u32| spinner.is_none() || buffer(edge) != spinner || !is_step(edge) || loops(edge);
                find(&stays, false, &|edge| buffer(edge) == spinner && loops(edge))
            });
            spinning.or_else(|| find(&|_| true, true, &is_step))
        }
        Goal::Starvation => {
            let marked = cyclic.iter().flat_map(|&edge| counters.source(edge)).map(|entry| entry.0);
            let tasks: IndexSet<u32> =
                marked.filter(|&place| matches!(model.places[place as usize], Place::Pending(_))).collect();
            tasks.into_iter().find_map(|place| {
                let one_stays = |edge: u32| {
                    let rule = &built.net.rules[counters.rule(edge)];
                    tokens(counters.source(edge), place) > tokens(&rule.pre, place)
                        && rule.move_from(place).is_none()
                };
                find(&one_stays, true, &is_step)
            })
        }
    }
    .transpose()
}

/// By transition: whether it lies on a cycle of one task's own control flow.
fn looping(built: &Built) -> Vec<bool> {
    let model = &built.model;
    let busy = |tokens: &[names::Token]| {
        tokens.iter().find(|token| model.place(token).busy_buffer().is_some()).map(|token| token.place)
    };
    let flow = model
        .transitions
        .iter()
        .enumerate()
        .filter_map(|(index, t)| Some((index, (busy(&t.pre)?, busy(&t.post)?))));
    let (indices, ends): (Vec<usize>, Vec<(u32, u32)>) = flow.unzip();
    let graph = crate::cycles::Graph { ends, ..Default::default() };
    let mut looping = vec![false; model.transitions.len()];
    let cyclic = graph.components(&(0..indices.len() as u32).collect::<Vec<_>>()).concat();
    cyclic.into_iter().for_each(|edge| looping[indices[edge as usize]] = true);
    looping
}
