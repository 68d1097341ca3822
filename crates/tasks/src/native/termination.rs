//! Shows that a graph has no fair infinite run, by taking its strongly connected components apart. Besides fairness,
//! three rules remove edges that a run which stays in a component can take only finitely often.

use quod_report::Expired;
use rustc_hash::FxHashSet;

use super::canonical::attach;
use super::machine::{Duty, duty};
use super::prove::{Change, Edge, Graph, View};
use super::state::{Pause, State, flag};
use crate::{IndexSet, cycles};

/// What fairness asks in a state, for its tasks from `first` on. A task is owed its callback only while the loop turns.
pub fn due(state: &State, first: usize) -> Vec<Duty> {
    let is_turning = matches!(state.main.pause, Pause::Wait { .. });
    let owed = state.tasks[first..].iter().filter(|task| task.flags & flag::OWED != 0);
    let owed =
        owed.filter(|task| task.thread.as_ref().map_or(is_turning, |thread| !state.is_blocked(thread)));
    let mut due: Vec<Duty> = owed.map(|task| duty(state, task)).collect();
    if first == 0 && !state.is_blocked(&state.main) && state.main.pause != (Pause::Wait { blocks: true }) {
        due.push(Duty::Main);
    }
    if let (Pause::Next { queues, ends: true, .. }, 0) = (state.main.pause, first) {
        due.push(Duty::Phase(queues));
    }
    due
}

/// Duties by number. Those of the one token that is followed are apart from those of the core.
#[derive(Default)]
pub struct Duties(IndexSet<(Duty, bool)>);

impl Duties {
    pub fn number(&mut self, duties: &[Duty], is_of_token: bool) -> Vec<u32> {
        duties.iter().map(|&duty| self.0.insert_full((duty, is_of_token)).0 as u32).collect()
    }
}

/// A core in which a fair run may stay for ever, if there is one.
pub fn recurrent_core(graph: &mut Graph) -> Result<Option<u32>, Expired> {
    let (all, deadline) = (std::mem::take(&mut graph.edges), graph.context.deadline);
    let edges: Vec<(View, &Edge)> =
        all.iter().flat_map(|(&view, edges)| edges.iter().map(move |it| (view, it))).collect();
    let mut duties = Duties::default();
    let cores = cycles::Graph {
        ends: edges.iter().map(|(view, edge)| (view.0, edge.to)).collect(),
        due: graph.cores.states.iter().map(|core| duties.number(&due(core, 0), false)).collect(),
        met: edges.iter().map(|(_, edge)| duties.number(&edge.met, false)).collect(),
        raised: vec![],
    };
    let mut prune = |component: &[u32]| {
        let inside: Vec<(View, &Edge)> = component.iter().map(|&edge| edges[edge as usize]).collect();
        let stays = drained(&inside)
            .or_else(|| ranked(&inside))
            .or_else(|| followed(graph, &inside, &cores, &mut duties))?;
        Some(component.iter().zip(stays).filter(|pair| pair.1).map(|pair| *pair.0).collect())
    };
    let found =
        cores.recurrent(&Vec::from_iter(0..edges.len() as u32), true, &|_| true, &mut prune, deadline)?;
    Ok(found.map(|component| {
        let cores = component.iter().map(|&edge| edges[edge as usize].0.0);
        cores
            .min_by_key(|&core| graph.cores.states[core as usize].main.pause != Pause::Loop)
            .expect("it has an edge")
    }))
}

/// By edge, whether it stays, unless all do.
fn unless_all(stays: impl Iterator<Item = bool>) -> Option<Vec<bool>> {
    Some(stays.collect::<Vec<_>>()).filter(|stays| stays.contains(&false))
}

/// A queue that never gains a task loses finitely many.
fn drained(edges: &[(View, &Edge)]) -> Option<Vec<bool>> {
    let raised = edges.iter().fold(0, |mask, (_, edge)| mask | edge.raises);
    unless_all(edges.iter().map(|(_, edge)| edge.lowers & !raised == 0))
}

/// A number that never falls rises finitely often below a limit, and likewise the other way.
fn ranked(edges: &[(View, &Edge)]) -> Option<Vec<bool>> {
    edges[0].1.changes.iter().find_map(|first| {
        let of =
            |(_, edge): &(View, &Edge)| edge.changes.iter().find(|it| it.location == first.location).copied();
        let changes: Vec<Change> = edges.iter().map(of).collect::<Option<_>>()?;
        let (never_falls, never_rises) =
            (changes.iter().all(|it| it.by.0 >= 0), changes.iter().all(|it| it.by.1 <= 0));
        let goes = |it: &Change| {
            never_falls && it.by.0 > 0 && it.is_limited.1 || never_rises && it.by.1 < 0 && it.is_limited.0
        };
        unless_all(changes.iter().map(|change| !goes(change)))
    })
}

/// Where no edge adds a token, there are finitely many, and an edge that runs one for ever runs some one for ever. So it
/// is on a fair cycle of the graph that follows one token.
fn followed(
    graph: &mut Graph,
    edges: &[(View, &Edge)],
    cores: &cycles::Graph,
    duties: &mut Duties,
) -> Option<Vec<bool>> {
    let gain = |(view, edge): &(View, &Edge)| edge.tokens.len() as isize - isize::from(view.1.is_some());
    if edges.iter().any(|edge| gain(edge) > 0) {
        return None;
    }
    if let Some(stays) = unless_all(edges.iter().map(|edge| gain(edge) == 0)) {
        return Some(stays);
    }
    let (mut nodes, mut product) = (IndexSet::<(u32, u32)>::default(), cycles::Graph::default());
    let (mut origins, mut known) = (vec![], FxHashSet::default());
    for (at, &((core, token), edge)) in edges.iter().enumerate() {
        let met = duties.number(&edge.met, false);
        let mut add = |from, to, met, origin| {
            product
                .ends
                .push((nodes.insert_full((core, from)).0 as u32, nodes.insert_full((edge.to, to)).0 as u32));
            product.met.push(met);
            origins.push(origin);
        };
        if let Some(token) = token {
            add(token, edge.tokens[0], [met.clone(), duties.number(&edge.met, true)].concat(), Some(at));
        }
        if known.insert((core, edge.to, edge.effect, met.clone())) {
            for other in graph.beside[core as usize].clone() {
                graph
                    .image(other, edge.effect)
                    .into_iter()
                    .for_each(|image| add(other, image, met.clone(), None));
            }
        }
    }
    for &(core, token) in &nodes {
        let alone = &graph.cores.states[core as usize];
        let mut own = due(&attach(alone, &graph.tokens.states[token as usize]), alone.tasks.len());
        own.retain(|duty| matches!(duty, Duty::Task(..)));
        product.due.push([cores.due[core as usize].clone(), duties.number(&own, true)].concat());
    }
    let mut stays: Vec<bool> = edges.iter().map(|(view, _)| view.1.is_none()).collect();
    let mut keep = |fair: &[u32]| {
        fair.iter().filter_map(|&edge| origins[edge as usize]).for_each(|at| stays[at] = true);
        Some(vec![])
    };
    let all = Vec::from_iter(0..origins.len() as u32);
    product.recurrent(&all, true, &|_| true, &mut keep, graph.context.deadline).ok()?;
    unless_all(stays.into_iter())
}
