//! Rewrites a component so that what its runs can do shows in its shape: control-flow refinement by partial evaluation
//! (Doménech, Gallagher and Genaim, TPLP 2019), case splits, and unrolling.

use std::collections::BTreeSet;

use super::Search;
use super::closed_forms::period;
use super::component::{Component, only_counts};
use super::simplify::MOST_PATHS;
use crate::check::graph::{Edge, EdgeId, NodeId};
use crate::check::guard::{Guard, Low};
use crate::check::{Refinement, Step};
use crate::{Poly, Var};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tactic {
    /// Chains every node without an edge to itself, heads too.
    Flatten,
    /// A copy of each node for each set of guard atoms that holds on arrival.
    Guards,
    /// A copy of each node for each phase. One starts when a variable that only moves one way has passed 0.
    Phases,
    /// Splits the edges by the direction in which they move their atoms, and then as `Guards`.
    Directions,
    /// A copy of each node for each edge that it is reached by.
    Arrivals,
    /// Makes one round of two.
    Double,
    /// Makes one round of as many as it takes for a closed form.
    Period,
    /// A copy of each node for each set of constant values.
    Values,
}

const MOST_PROPERTIES: usize = 24;
const MOST_COPIES: usize = 48;
const MOST_VALUATIONS: usize = 1500;
const MOST_SPLITS: usize = 3;
const MOST_PHASES: usize = 5;
const MOST_UNROLLED: usize = 36;

/// What tells the copies of a node apart: atoms that hold there, and perhaps the edge that led there.
type Label = (Vec<Poly>, Option<EdgeId>);

impl Search<'_> {
    /// Gives the nodes that now stand for the component, or `None` if the tactic has nothing to offer.
    pub(super) fn rewrite(&mut self, component: &Component, tactic: Tactic) -> Option<Vec<NodeId>> {
        let nodes = match tactic {
            Tactic::Flatten => {
                let mut nodes = component.nodes.clone();
                nodes.retain(|&node| !self.chain(node, 2 * MOST_PATHS));
                return (nodes.len() < component.nodes.len()).then_some(nodes);
            }
            Tactic::Guards => self.by_properties(&component.nodes, false)?,
            Tactic::Arrivals if component.edges.len() == 1 => return None,
            Tactic::Arrivals => self.by_properties(&component.nodes, true)?,
            Tactic::Phases => self.by_phases(component)?,
            Tactic::Directions => {
                self.split_by_direction(component).then_some(())?;
                self.by_properties(&component.nodes, false).unwrap_or(component.nodes.clone())
            }
            Tactic::Double | Tactic::Period => return self.unroll(component, tactic),
            Tactic::Values => self.by_values(component)?,
        };
        self.chain_all(&nodes, 1);
        Some(nodes)
    }

    fn inner_edges(&self, nodes: &[NodeId]) -> Vec<EdgeId> {
        let edges = nodes.iter().flat_map(|&node| &self.graph()[node].outs);
        edges.copied().filter(|&id| nodes.contains(&self.graph()[id].to)).collect()
    }

    fn by_properties(&mut self, nodes: &[NodeId], by_arrival: bool) -> Option<Vec<NodeId>> {
        let (graph, meter) = (self.graph(), self.meter);
        let mut own = vec![BTreeSet::new(); nodes.len()];
        for edge in self.inner_edges(nodes).into_iter().map(|id| &graph[id]) {
            let source = &graph[edge.from];
            let atoms = super::project(edge.guard.atoms(), &|var| !var.is_temporary(), meter);
            let news = atoms.into_iter().filter(|atom| !source.invariant.entails(atom, meter));
            own[nodes.binary_search(&edge.from).ok()?].extend(news);
        }
        let properties = |at: usize| {
            let node = &graph[nodes[at]];
            let others = own
                .iter()
                .flatten()
                .filter(|atom| node.has_live(atom) && !node.invariant.entails(atom, meter));
            let mut all: Vec<Poly> = vec![];
            for atom in own[at].iter().chain(others).flat_map(|atom| [atom.clone(), atom.complement()]) {
                if all.len() < MOST_PROPERTIES
                    && !all.contains(&atom)
                    && !node.invariant.entails(&atom, meter)
                {
                    all.push(atom);
                }
            }
            all
        };
        let properties: Vec<Vec<Poly>> = (0..nodes.len()).map(properties).collect();
        self.specialise(nodes, MOST_COPIES, &|id, edge, guard| {
            let candidates = &properties[nodes.binary_search(&edge.to).expect("it is one of them")];
            let holds = |atom: &&Poly| edge.after(atom).is_some_and(|after| guard.entails(&after, meter));
            (candidates.iter().filter(holds).cloned().collect(), by_arrival.then_some(id))
        })
    }

    /// Atoms that come to hold and then stay so, each given those before it.
    fn turning_points(&self, component: &Component) -> Vec<Poly> {
        let (graph, meter) = (self.graph(), self.meter);
        let edges = || component.edges.iter().map(|&id| &graph[id]);
        let drives = |&var: &Var| {
            let is_live = component.nodes.iter().all(|&node| graph[node].live.contains(&var));
            let in_update = edges()
                .flat_map(|edge| &edge.update)
                .any(|it| it.0 != var && it.1.variables().any(|own| own == var));
            let in_guard = edges()
                .flat_map(|edge| edge.guard.atoms())
                .any(|it| it.terms().len() > 2 && it.coefficient(&[var]).is_some());
            is_live && component.class(var).is_some() && (in_update || in_guard)
        };
        let drivers = component.mentioned.iter().copied().filter(drives);
        let mut open: Vec<Poly> =
            drivers.flat_map(|var| [Poly::from(var) - 1, -Poly::from(var) - 1]).collect();
        let mut passed = vec![];
        while passed.len() < MOST_PHASES {
            let guards: Vec<(&Edge, Guard)> = edges().map(|edge| (edge, edge.guard.and(&passed))).collect();
            // On how many edges it rises, if it falls on none.
            let rising = |atom: &Poly| {
                let rises = |(edge, guard): &(&Edge, Guard)| {
                    let change = edge.after(atom)? - atom;
                    guard.entails(&change, meter).then(|| usize::from(guard.entails(&(change - 1), meter)))
                };
                let is_open = !guards.iter().all(|it| it.1.entails(atom, meter))
                    && !guards.iter().all(|it| it.1.entails(&atom.complement(), meter));
                guards.iter().map(rises).sum::<Option<usize>>().filter(|&rising| rising > 0 && is_open)
            };
            let Some((_, at)) =
                open.iter().enumerate().filter_map(|(at, atom)| Some((rising(atom)?, at))).max()
            else {
                break;
            };
            passed.push(open.remove(at));
        }
        passed
    }

    fn by_phases(&mut self, component: &Component) -> Option<Vec<NodeId>> {
        (!component.edges.iter().all(|&id| only_counts(&self.graph()[id]))).then_some(())?;
        let (points, meter) = (self.turning_points(component), self.meter);
        points.first()?;
        for &id in &component.edges {
            points.iter().try_fold(id, |late, atom| {
                let next = self.graph().next_edge();
                self.attempt(Step::Split(late, atom.clone())).then_some(next)
            });
        }
        self.specialise(&component.nodes, MOST_COPIES, &|_, edge, guard| {
            let holds = |atom: &&Poly| edge.after(atom).is_some_and(|after| guard.entails(&after, meter));
            (points.iter().take_while(holds).cloned().collect(), None)
        })
    }

    fn by_values(&mut self, component: &Component) -> Option<Vec<NodeId>> {
        let (graph, meter) = (self.graph().clone(), self.meter);
        // A variable with no limit could have a new value in each round.
        let is_limited = |node: NodeId, var: Poly| {
            let widest = [&var, &-&var].map(|side| graph[node].invariant.slack(side).cloned());
            matches!(widest, [Some(low), Some(high)] if &low + &high > 0.into() && &low + &high <= (MOST_VALUATIONS as i64).into())
        };
        let limited: BTreeSet<_> = component
            .mentioned
            .iter()
            .copied()
            .filter(|&var| component.nodes.iter().any(|&node| is_limited(node, var.into())))
            .collect();
        (!limited.is_empty()).then_some(())?;
        self.specialise(&component.nodes, MOST_VALUATIONS, &|_, edge, guard| {
            let fixed = graph[edge.to].live.iter().filter(|var| limited.contains(var)).filter_map(|&var| {
                let value = edge.after(&var.into())?;
                let (Low::At(least), Low::At(most)) = (guard.low(&value, meter), guard.low(&-&value, meter))
                else {
                    return None;
                };
                (least == -most).then(|| Poly::from(var) - Poly::from(least))
            });
            (fixed.flat_map(|zero| [-&zero, zero]).collect(), None)
        })
    }

    /// Makes a copy of each node for each label that runs reach it with.
    fn specialise(
        &mut self,
        nodes: &[NodeId],
        most: usize,
        label: &dyn Fn(EdgeId, &Edge, &Guard) -> Label,
    ) -> Option<Vec<NodeId>> {
        let (graph, meter) = (self.graph(), self.meter);
        let is_inside = |node: NodeId| nodes.binary_search(&node).is_ok();
        let entries =
            nodes.iter().flat_map(|&node| &graph[node].ins).filter(|&&id| !is_inside(graph[id].from));
        let mut work: std::collections::VecDeque<(EdgeId, Option<usize>)> =
            entries.map(|&id| (id, None)).collect();
        let (mut refinement, mut labels) = (Refinement::default(), Vec::<Label>::new());
        let mut known = rustc_hash::FxHashMap::default();
        while let Some((id, source)) = work.pop_front() {
            let edge = &graph[id];
            let guard = edge.guard.and(source.into_iter().flat_map(|at| &labels[at].0));
            meter.charge(20 * guard.atoms().len());
            (!meter.is_out()).then_some(())?;
            if guard.is_empty(meter) {
                continue;
            }
            let mut key = (edge.to, label(id, edge, &guard));
            if labels.len() >= most.max(2 * nodes.len()) && !known.contains_key(&key) {
                let is_weaker = |at: &usize| {
                    refinement.copies[*at] == edge.to
                        && labels[*at].0.iter().all(|atom| key.1.0.contains(atom))
                };
                meter.charge(labels.len());
                key.1 = (0..labels.len())
                    .filter(is_weaker)
                    .max_by_key(|&at| labels[at].0.len())
                    .map_or_else(Label::default, |at| labels[at].clone());
            }
            let target = *known.entry(key.clone()).or_insert_with(|| {
                let onward = graph[edge.to].outs.iter().filter(|&&next| is_inside(graph[next].to));
                work.extend(onward.map(|&next| (next, Some(labels.len()))));
                refinement.copies.push(edge.to);
                labels.push(key.1);
                labels.len() - 1
            });
            refinement.turns.push((id, source, target));
        }
        (labels.len() > nodes.len()).then_some(())?;
        let copies = self.copy(refinement)?;
        self.attempt(Step::Invariants(
            copies.iter().copied().zip(labels.into_iter().map(|label| label.0)).collect(),
        ))
        .then_some(())?;
        self.prune_after(&copies);
        self.attempt(Step::Abandon(nodes.to_vec())).then_some(copies)
    }

    fn copy(&mut self, refinement: Refinement) -> Option<Vec<NodeId>> {
        let first = self.graph().nodes().len();
        self.attempt(Step::Refine(refinement)).then(|| self.graph().nodes().skip(first).collect())
    }

    /// Whether it split any edge.
    fn split_by_direction(&mut self, component: &Component) -> bool {
        let (graph, meter) = (self.graph().clone(), self.meter);
        let atoms = component.edges.iter().flat_map(|&id| graph[id].guard.atoms());
        let atoms: BTreeSet<&Poly> = atoms.filter(|atom| !atom.has_temporaries()).collect();
        let before = self.steps.len();
        for &id in component.edges.iter().filter(|&&id| !only_counts(&graph[id])) {
            let edge = &graph[id];
            let is_known = |atom: &&&Poly| graph[edge.from].has_live(atom) && graph[edge.to].has_live(atom);
            let changes = atoms
                .iter()
                .filter(is_known)
                .filter_map(|&atom| Some((edge.after(atom)? - atom).into_tightened()));
            let mut changes: Vec<Poly> =
                changes.filter(|change| change.degree() == 1 && !change.has_temporaries()).collect();
            changes.sort_by_key(|change| change.terms().len());
            let (mut parts, mut splits) = (vec![id], 0);
            for change in changes {
                for part in std::mem::take(&mut parts) {
                    let (guard, next) = (&self.graph()[part].guard, self.graph().next_edge().0);
                    let is_open = !guard.entails(&change, meter) && !guard.entails(&-&change, meter);
                    if splits < MOST_SPLITS && is_open && self.attempt(Step::Split(part, change.clone())) {
                        splits += 1;
                        parts.extend([next, next + 1].map(EdgeId));
                    } else {
                        parts.push(part);
                    }
                }
            }
        }
        self.steps.len() > before
    }

    /// Unrolls the edges from a node to itself, wherever they do more than count.
    fn unroll(&mut self, component: &Component, tactic: Tactic) -> Option<Vec<NodeId>> {
        let mut nodes = component.nodes.clone();
        for node in &mut nodes {
            let graph = self.graph();
            let (loops, entries): (Vec<EdgeId>, Vec<EdgeId>) =
                graph[*node].ins.iter().partition(|&&id| graph[id].from == *node);
            let turns =
                |&id: &EdgeId| graph[id].update.iter().any(|(var, value)| turns(component, *var, value));
            let rounds = match tactic {
                Tactic::Period => loops
                    .iter()
                    .filter(|id| turns(id))
                    .filter_map(|&id| period(&graph[id], &graph[*node].live, self.meter))
                    .max(),
                _ if component.nodes.len() == 1 => {
                    loops.iter().any(|&id| !only_counts(&graph[id])).then_some(2)
                }
                _ => loops.iter().any(turns).then_some(2),
            };
            if let Some(rounds) =
                rounds.filter(|&rounds| loops.len().saturating_pow(rounds as u32) <= MOST_UNROLLED)
            {
                let onward =
                    (0..rounds).flat_map(|at| loops.iter().map(move |&id| (id, Some(at), (at + 1) % rounds)));
                let turns = entries.iter().map(|&id| (id, None, 0)).chain(onward).collect();
                let copies = self.copy(Refinement { copies: vec![*node; rounds], turns })?;
                self.attempt(Step::Abandon(vec![std::mem::replace(node, copies[0])])).then_some(())?;
                copies[1..].iter().all(|&copy| self.chain(copy, MOST_UNROLLED * MOST_PATHS)).then_some(())?;
            }
        }
        (nodes != component.nodes).then(|| Vec::from_iter(BTreeSet::from_iter(nodes)))
    }
}

/// Whether an update may flip a sign or rotate some variables, which several rounds can undo.
fn turns(component: &Component, var: Var, value: &Poly) -> bool {
    let is_peer = |other: Var| other != var && component.class(other) == component.class(var);
    value.coefficient(&[var]).is_some_and(|factor| factor.sign() < 0) || value.variables().any(is_peer)
}
