//! Sums over the firings of an edge that come to less than their number times the greatest term.

use std::collections::BTreeMap;

use quod_math::Ratio;

use super::Search;
use super::component::{Component, scales};
use super::potentials::Plan;
use crate::check::Step;
use crate::check::graph::EdgeId;
use crate::check::measure::{Direction, Measure};
use crate::check::size::Place;
use crate::check::total::{Scope, Weight};
use crate::{Bound, Poly};

/// The steps for one measure.
const EFFORT: u64 = 300_000;
/// A triangular sum only halves a bound, which is not worth a search in a component with more edges.
const MOST_EDGES_FOR_A_HALF: usize = 16;
/// One sum may rest on others, up to so many in a row.
const DEEPEST: usize = 12;

impl Search<'_> {
    /// Tries to bound the sum of `max(0, weight)`.
    pub(super) fn series(&mut self, scope: Scope, id: EdgeId, weight: &Poly) {
        if !self.summing.contains(&id) && self.summing.len() < DEEPEST && !self.meter.is_out() {
            self.summing.push(id);
            self.sum(scope, id, weight);
            self.summing.pop();
        }
    }

    fn sum(&mut self, scope: Scope, id: EdgeId, weight: &Poly) {
        let (edge, weight) = (self.edge(id), weight.primitive().1);
        let Some(component) = self.components.get(&edge.from).cloned() else { return };
        let (count, size) =
            (self.checker.count(scope, id).cloned(), self.checker.size(Place::Edge(id), &weight));
        let is_constant =
            |bound: &Option<Bound>| bound.as_ref().is_some_and(|bound| bound.as_constant().is_some());
        let is_stable = !component.edges.is_empty() && weight.variables().all(|var| component.is_stable(var));
        let is_looping = component.has(edge.to);
        if is_constant(&count)
            || is_constant(&size)
            || weight.terms().is_empty()
            || scope == Scope::Path && !is_looping
        {
            return;
        }
        if !self.summed.insert((scope, id, weight.clone(), count.is_some())) {
            return;
        }
        let has_forks =
            scope == Scope::Tree && component.nodes.iter().any(|&node| self.graph()[node].is_fork);
        let source = &self.graph()[edge.from];
        if source.has_live(&weight)
            && (source.is_fork || component.edges.is_empty() || has_forks && source.ins.len() == 1)
        {
            for earlier in source.ins.clone() {
                let Some(weight) = self.graph()[earlier].after(&weight) else { return };
                self.size(Place::Edge(earlier), &weight);
                self.series(scope, earlier, &weight);
            }
            self.attempt(Step::Pass(scope, id, weight));
            return;
        }
        let level = |above, below| Measure::Levels(Ratio::new(above, below));
        let is_scaled = component.edges.iter().any(|&id| scales(&self.graph()[id]));
        // A sum telescopes only if the weight has to do with what moves.
        let updates = component.edges.iter().flat_map(|&id| &self.graph()[id].update);
        let is_step = !is_stable
            || !is_looping
            || updates
                .flat_map(|update| update.1.variables())
                .any(|var| weight.variables().any(|own| own == var));
        let mut measures = Vec::from_iter(is_step.then_some(Measure::Linear));
        if has_forks && count.is_some() {
            let steep = [
                level(1, 2),
                level(3, 4),
                level(1, 1),
                level(3, 2),
                level(7, 4),
                level(2, 1),
                level(3, 1),
                level(4, 1),
            ];
            measures.extend(steep.into_iter().filter(|measure| is_scaled || *measure == level(1, 1)));
        }
        if !is_stable && is_looping && count.is_some() {
            measures.extend([Measure::Growing(2.into())].into_iter().filter(|_| is_scaled));
            measures.extend(
                [Direction::Down, Direction::Up]
                    .map(Measure::Triangular)
                    .into_iter()
                    .filter(|_| weight.degree() == 1 && component.edges.len() <= MOST_EDGES_FOR_A_HALF),
            );
        }
        let (plain, bound) = (
            count.zip(size).map(|(count, size)| count * size),
            self.as_frequent(&component, scope, id, has_forks),
        );
        for measure in measures {
            let mut counted = BTreeMap::from([(id, weight.clone())]);
            if matches!(&measure, Measure::Levels(factor) if *factor > Ratio::ONE) {
                let graph = self.graph();
                let is_parallel =
                    |other: &&EdgeId| graph[**other].from == edge.from && graph[graph[**other].to].is_fork;
                bound
                    .iter()
                    .filter(is_parallel)
                    .for_each(|&other| _ = counted.entry(other).or_insert(Poly::ZERO));
            }
            let is_wide = measure == Measure::Linear;
            let plan = Plan {
                scope,
                measure,
                component: &component,
                bound: &bound,
                counted,
                is_wide,
                is_priced: false,
            };
            self.meter.within(EFFORT, || self.find_potential(&plan));
            let Some(total) = self.checker.total(scope, id, &Weight::Positive(weight.clone())) else {
                continue;
            };
            if plain.as_ref().is_none_or(|plain| {
                total.growth() < plain.growth() || !is_wide && total.is_better_than(plain)
            }) {
                return;
            }
        }
    }

    /// Tries to bound the sum of `1 / weight`.
    pub(super) fn harmonic(&mut self, scope: Scope, id: EdgeId, weight: &Poly) {
        let Some(component) = self.components.get(&self.graph()[id].from).cloned() else { return };
        let bound = self.as_frequent(&component, scope, id, false);
        for measure in [Direction::Up, Direction::Down].map(Measure::Harmonic) {
            let counted = BTreeMap::from([(id, weight.clone())]);
            let plan = Plan {
                scope,
                measure,
                component: &component,
                bound: &bound,
                counted,
                is_wide: false,
                is_priced: false,
            };
            if self.meter.within(EFFORT, || self.find_potential(&plan)) == Some(true) {
                return;
            }
        }
    }

    /// The edges on a cycle with this one that fire at least as often, or `all` of them. They must keep to its
    /// function.
    fn as_frequent(&self, component: &Component, scope: Scope, id: EdgeId, all: bool) -> Vec<EdgeId> {
        let (graph, growth) = (self.graph(), |id: EdgeId| self.checker.count(scope, id).map(Bound::growth));
        let own = growth(id);
        let is_frequent = |&other: &EdgeId| {
            all || growth(other).is_none_or(|its| own.as_ref().is_some_and(|own| its >= *own))
        };
        let frequent: Vec<EdgeId> = component.edges.iter().copied().filter(is_frequent).collect();
        let cycles = graph.components(&component.nodes, |other| frequent.binary_search(&other).is_ok());
        let cycle = cycles.into_iter().find(|cycle| cycle.contains(&graph[id].from)).unwrap_or_default();
        frequent
            .into_iter()
            .filter(|&other| cycle.contains(&graph[other].from) && cycle.contains(&graph[other].to))
            .collect()
    }
}
