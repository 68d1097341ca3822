//! Decides whether a component is worth rewriting, and which rewrite did best.

use std::collections::BTreeSet;

use tracing::{debug, trace};

use super::component::Component;
use super::refine::Tactic;
use super::{Search, evidence};
use crate::check::Step;
use crate::check::graph::{EdgeId, NodeId};
use crate::check::total::Scope;
use crate::{Bound, Growth};

/// In the order in which they are tried.
pub const TACTICS: [Tactic; 8] = [
    Tactic::Flatten,
    Tactic::Period,
    Tactic::Guards,
    Tactic::Phases,
    Tactic::Directions,
    Tactic::Double,
    Tactic::Arrivals,
    Tactic::Values,
];

/// The steps for showing that a bound is tight, and for the tactics on a loop whose bound is low, high or missing. A
/// multiple of what the plain search took comes on top of each.
const EVIDENCE_EFFORT: u64 = 100_000;
const LOW_EFFORT: u64 = 100_000;
pub const HIGH_EFFORT: u64 = 1_000_000;
const FAILED_EFFORT: u64 = 4_000_000;

/// How bad the bounds of some nodes are.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Verdict {
    /// The questions that have no bound there.
    pub unanswered: usize,
    has_open_loop: bool,
    growth: Growth,
}

impl Verdict {
    /// The steps that are worth spending to better it.
    fn allowance(&self, plain_effort: u64) -> u64 {
        if self.unanswered > 0 {
            FAILED_EFFORT + 6 * plain_effort
        } else if self.has_open_loop || self.growth >= Growth::power(2.into()) {
            HIGH_EFFORT + (4 * plain_effort).min(8 * HIGH_EFFORT)
        } else {
            LOW_EFFORT + (2 * plain_effort).min(3 * LOW_EFFORT)
        }
    }
}

impl Search<'_> {
    /// Tries the tactics on a component that was just counted with `plain_effort`, and keeps the best outcome.
    pub(super) fn improve(
        &mut self,
        component: &Component,
        mut best: Verdict,
        plain_effort: u64,
        tactics: &[Tactic],
    ) -> Verdict {
        let (meter, start) = (self.meter, self.meter.spent());
        // A rewritten loop takes at least as much as the plain one did.
        if plain_effort >= self.rewriting {
            return best;
        }
        // Each tactic gets a try alone. Then each gets one with the later ones after it, unless this is such a try.
        let alone = tactics.iter().map(|tactic| (*tactic, &[][..]));
        let nested =
            (0..tactics.len()).filter(|_| tactics == TACTICS).map(|at| (tactics[at], &tactics[at.max(1)..]));
        let (mut is_new, mut winner) = (true, None);
        for (tactic, later) in alone.chain(nested) {
            let is_tight =
                || meter.within(EVIDENCE_EFFORT + plain_effort / 2, || self.seems_tight(component, &best));
            let (is_tight, allowed) =
                (std::mem::take(&mut is_new) && is_tight(), best.allowance(plain_effort).min(self.rewriting));
            let effort = allowed.saturating_sub(meter.spent() - start).min(allowed / 2).min(meter.left() / 2);
            if is_tight || effort == 0 {
                break;
            }
            let mut trial = self.clone();
            meter.charge(trial.steps.len() + 4 * trial.graph().next_edge().0);
            trace!(?tactic, ?later, effort);
            let verdict = meter.within(effort, || trial.solve_rewritten(component, tactic, later));
            if let Some(verdict) =
                verdict.filter(|verdict| *verdict < best && verdict.unanswered < self.questions)
            {
                debug!(?tactic, nested = later.len(), spent = meter.spent() - start, ?best, ?verdict);
                (winner, best, is_new) = (Some(trial), verdict, true);
            }
        }
        winner.into_iter().for_each(|winner| *self = winner);
        best
    }

    fn solve_rewritten(
        &mut self,
        component: &Component,
        tactic: Tactic,
        later: &[Tactic],
    ) -> Option<Verdict> {
        let graph = self.graph();
        let (first_node, first_edge) = (graph.nodes().len(), graph.next_edge());
        let sources: BTreeSet<NodeId> = component.entries.iter().map(|&id| graph[id].from).collect();
        let edges = component.nodes.iter().flat_map(|&node| graph[node].outs.clone()).collect();
        self.summed.retain(|sum| component.edges.binary_search(&sum.1).is_err());
        self.attempt(Step::Forget(edges));
        let nodes = self.rewrite(component, tactic)?;
        self.solve(&nodes, later);
        // Chaining may have made new entries, whose charges no one has looked at.
        let entries = sources
            .into_iter()
            .flat_map(|node| self.graph()[node].outs.clone())
            .filter(|&id| id >= first_edge);
        let is_priced = Vec::from_iter(entries).into_iter().all(|id| self.price_charges(id));
        let nodes = component.nodes.iter().copied().chain(self.graph().nodes().skip(first_node));
        is_priced.then(|| self.verdict(&Vec::from_iter(nodes)))
    }

    /// Whether no tactic is likely to better the verdict.
    fn seems_tight(&self, component: &Component, verdict: &Verdict) -> bool {
        let degree = match &verdict.growth {
            _ if verdict.has_open_loop => evidence::ENDLESS,
            _ if verdict.unanswered > 0 => return false,
            growth if *growth <= Growth::LOGARITHMIC => return true,
            Growth::Polynomial { degree, logs } if logs.is_zero() => degree.ceil().to_f64() as usize,
            _ => return false,
        };
        let is_full_nest = |&node: &NodeId| {
            let loops = self.self_loops(node);
            let is_quadratic = |&id: &EdgeId| {
                self.checker.count(Scope::Path, id).is_some_and(|it| it.growth() == verdict.growth)
            };
            degree == 2 && loops.iter().any(is_quadratic) && self.starts_afresh(component, &loops)
        };
        component.nodes.iter().any(is_full_nest)
            || degree <= evidence::ENDLESS && evidence::reaches(self.graph(), component, degree, self.meter)
    }

    /// The nodes must be sorted.
    pub(super) fn verdict(&self, nodes: &[NodeId]) -> Verdict {
        let graph = self.graph();
        let edges = || nodes.iter().flat_map(|&node| &graph[node].outs).copied();
        let cost = |question| match self.checker.scope(question) {
            Scope::Tree => self.checker.cost(question, edges(), &mut None).ok().map(|cost| cost.growth()),
            Scope::Path => {
                self.checker.longest(question, nodes, &mut None).ok()?.values().map(Bound::growth).max()
            }
        };
        let costs: Vec<Option<Growth>> = (0..self.questions).map(cost).collect();
        let has_open_loop = edges().any(|id| {
            nodes.binary_search(&graph[id].to).is_ok() && self.checker.count(Scope::Path, id).is_none()
        });
        let unanswered = costs.iter().filter(|cost| cost.is_none()).count();
        Verdict {
            unanswered,
            has_open_loop,
            growth: costs.into_iter().flatten().max().unwrap_or(Growth::CONSTANT),
        }
    }
}
