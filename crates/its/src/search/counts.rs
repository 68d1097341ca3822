//! Bounds how often each edge of a component fires. Each count that is found breaks some cycles, and the rest are taken
//! one by one, with the cheap measures first.

use std::collections::{BTreeMap, BTreeSet};

use quod_math::Ratio;

use super::Search;
use super::component::{Component, only_counts, scales};
use super::potentials::Plan;
use crate::check::Step;
use crate::check::graph::{Edge, EdgeId, NodeId};
use crate::check::measure::Measure;
use crate::check::potential::Potential;
use crate::check::total::Scope;
use crate::{Bound, Growth, Poly, Var};

/// The kinds of argument, in the order in which they are tried.
#[derive(Clone, Copy, PartialEq)]
enum Method {
    Linear,
    ClosedForm,
    Sublinear,
    Phases,
    Branching,
}

const MOST_REVISIONS: usize = 2;

/// The cycles and the edges for which a measure was seen not to exist.
type Hopeless = Vec<(Vec<EdgeId>, Vec<EdgeId>, Measure)>;

impl Search<'_> {
    pub(super) fn count(&mut self, component: &Component, scope: Scope) {
        let mut hopeless = Hopeless::new();
        loop {
            let cycles = self.flow(component, scope);
            let methods =
                [Method::Linear, Method::ClosedForm, Method::Sublinear, Method::Phases, Method::Branching];
            let mut tries =
                methods.into_iter().flat_map(|method| cycles.iter().map(move |cycle| (method, cycle)));
            if !tries.any(|(method, cycle)| {
                !self.meter.is_out() && self.break_cycle(component, scope, cycle, method, &mut hopeless)
            }) {
                break;
            }
        }
        for _ in 0..MOST_REVISIONS {
            if !self.revise(component, scope) {
                break;
            }
        }
    }

    fn growth(&self, scope: Scope, id: EdgeId) -> Option<Growth> {
        self.checker.count(scope, id).map(Bound::growth)
    }

    /// Counts the edges that lie on no cycle of edges without a count, and gives the edges of each such cycle.
    fn flow(&mut self, component: &Component, scope: Scope) -> Vec<Vec<EdgeId>> {
        let mut cycles = vec![];
        for nodes in self.graph().components(&component.nodes, |id| self.checker.count(scope, id).is_none()) {
            let graph = self.graph();
            let is_wanted = |id: &EdgeId| {
                self.checker.count(scope, *id).is_none()
                    && (scope == Scope::Tree || component.has(graph[*id].to))
            };
            let edges = nodes.iter().flat_map(|&node| &graph[node].outs).copied().filter(is_wanted);
            let (inner, leaving): (Vec<_>, Vec<_>) =
                edges.partition(|&id| nodes.binary_search(&graph[id].to).is_ok());
            self.leave(scope, &nodes, leaving);
            cycles.extend((!inner.is_empty()).then_some(inner));
        }
        self.epoch += 1;
        cycles
    }

    /// A run leaves some nodes at most as often as it enters them.
    fn leave(&mut self, scope: Scope, nodes: &[NodeId], leaving: Vec<EdgeId>) {
        if scope == Scope::Tree && matches!(nodes, [node] if self.graph()[*node].is_fork) {
            leaving.into_iter().for_each(|id| _ = self.attempt(Step::Pass(scope, id, Poly::ONE)));
        } else if !leaving.is_empty() {
            let region = nodes.iter().map(|&node| (node, vec![Poly::ONE])).collect();
            let (measure, counted) = (Measure::Linear, ones(&leaving));
            self.attempt(Step::Potential(Potential {
                scope,
                measure,
                region,
                counted,
                rises: BTreeMap::new(),
            }));
        }
    }

    /// The sets of edges to try to count together: those that are parallel, and then each alone. Edges into an inner
    /// loop come first, since their counts are multiplied.
    fn groups(&self, edges: &[EdgeId]) -> Vec<Vec<EdgeId>> {
        let (graph, mut parallel) = (self.graph(), BTreeMap::<_, Vec<EdgeId>>::new());
        for &id in edges.iter().filter(|&&id| !graph[graph[id].from].is_fork) {
            parallel
                .entry((graph[id].from == graph[id].to, graph[id].from, graph[id].to))
                .or_default()
                .push(id);
        }
        let singles = parallel.values().filter(|group| group.len() > 1).flatten().map(|&id| vec![id]);
        parallel.values().cloned().chain(singles).collect()
    }

    /// Whether some edge of the cycle got a count.
    fn break_cycle(
        &mut self,
        component: &Component,
        scope: Scope,
        cycle: &[EdgeId],
        method: Method,
        hopeless: &mut Hopeless,
    ) -> bool {
        let graph = self.graph();
        let is_one_node = cycle.iter().all(|&id| graph[id].from == graph[id].to);
        let measures = match method {
            Method::Linear => vec![Measure::Linear],
            Method::ClosedForm => return is_one_node && self.closed_form(scope, cycle),
            Method::Sublinear => self.sublinear(component, cycle),
            Method::Phases if cycle.iter().all(|&id| only_counts(&graph[id])) => vec![],
            Method::Phases => [2, 3, 5]
                .into_iter()
                .filter(|&depth| depth == 2 || cycle.len() * depth <= 18)
                .map(Measure::Phases)
                .collect(),
            Method::Branching
                if scope == Scope::Path || cycle.iter().all(|&id| !graph[graph[id].to].is_fork) =>
            {
                vec![]
            }
            Method::Branching => [2, 3, 4, 5, 6, 7, 8].map(|factor| Measure::Levels(factor.into())).into(),
        };
        let groups = self.groups(cycle);
        let mut tries: Vec<_> =
            measures.iter().flat_map(|measure| groups.iter().map(move |group| (measure, group))).collect();
        // Counting each fork as a level of its own always works, but gives the largest bound.
        let forking: Vec<EdgeId> = cycle.iter().copied().filter(|&id| graph[graph[id].to].is_fork).collect();
        let widest = Measure::Levels(
            (forking.iter().map(|&id| graph[graph[id].to].outs.len()).max().unwrap_or(1) as i64).into(),
        );
        tries.extend((method == Method::Branching && !measures.is_empty()).then_some((&widest, &forking)));
        for (measure, group) in tries {
            let key = (cycle.to_vec(), group.clone(), measure.clone());
            if hopeless.contains(&key) || self.meter.is_out() {
                continue;
            }
            let (measure, counted) = (measure.clone(), ones(group));
            let plan =
                Plan { scope, measure, component, bound: cycle, counted, is_wide: true, is_priced: false };
            if self.best_potential(&plan).is_none() {
                hopeless.push(key);
            } else if let Some(growth) = self.growth(scope, group[0]) {
                if method == Method::Linear && growth > Growth::CONSTANT {
                    self.go_sublinear(&plan, &growth);
                    if self.growth(scope, group[0]) > Some(Growth::LINEAR) {
                        for stride in self.strides(cycle, group) {
                            self.find_potential(&Plan {
                                measure: Measure::Strides(stride),
                                is_wide: false,
                                ..plan.clone()
                            });
                        }
                        if is_one_node {
                            self.closed_form(scope, cycle);
                        }
                    }
                }
                return true;
            }
        }
        false
    }

    /// Looks for a logarithm or a root for the edges of a plan that gave this linear growth: for all at once, or for
    /// each.
    fn go_sublinear(&mut self, plan: &Plan, linear: &Growth) {
        let measures = self.sublinear(plan.component, plan.bound);
        let lowers = |this: &mut Self, counted: BTreeMap<EdgeId, Poly>| {
            let plan = Plan { counted, ..plan.clone() };
            measures.iter().any(|measure| {
                this.best_potential(&Plan { measure: measure.clone(), ..plan.clone() }).is_some()
            })
        };
        if !measures.is_empty() && !lowers(self, plan.counted.clone()) && plan.counted.len() > 1 {
            let mut trial = self.clone();
            if plan.counted.keys().all(|&id| {
                lowers(&mut trial, ones(&[id])) && trial.growth(plan.scope, id).as_ref() < Some(linear)
            }) {
                *self = trial;
            }
        }
    }

    /// Tries the plan, and then its variants for as long as the count is large. `None` if no functions exist.
    fn best_potential(&mut self, plan: &Plan) -> Option<()> {
        let first = *plan.counted.keys().next()?;
        let is_all = plan.bound.len() == plan.component.edges.len();
        self.find_potential(&Plan { is_wide: false, ..plan.clone() })?;
        let entries = plan
            .bound
            .iter()
            .flat_map(|&id| &self.graph()[self.graph()[id].from].ins)
            .filter(|id| !plan.bound.contains(id));
        let entered = entries.filter_map(|&id| self.growth(plan.scope, id)).max().unwrap_or(Growth::CONSTANT);
        for (is_wide, is_priced) in [(true, false), (false, true), (true, true)] {
            let is_large = match self.growth(plan.scope, first) {
                Some(growth) => {
                    (growth > Growth::LINEAR || growth > entered && entered > Growth::CONSTANT)
                        && !self.starts_afresh(plan.component, plan.bound)
                }
                None => true,
            };
            if is_large && (!is_wide || !is_all) {
                self.find_potential(&Plan { is_wide, is_priced, ..plan.clone() });
            }
        }
        Some(())
    }

    /// Whether each entry to an inner loop that only counts sets its counters anew, and its limits from values that the
    /// component leaves alone. Then nothing that happens outside can pay for it.
    pub(super) fn starts_afresh(&self, component: &Component, cycle: &[EdgeId]) -> bool {
        let graph = self.graph();
        if cycle.len() == component.edges.len() || !cycle.iter().all(|&id| only_counts(&graph[id])) {
            return false;
        }
        let is_limit = |edge: &Edge, atom: &Poly| {
            let falls = |&id: &EdgeId| {
                graph[id].after(atom).is_none_or(|after| !edge.guard.entails(&(after - atom), self.meter))
            };
            !graph[edge.from].invariant.states(atom) && cycle.iter().any(falls)
        };
        let edges = cycle.iter().map(|&id| &graph[id]);
        let limits: BTreeSet<&Poly> = edges
            .clone()
            .flat_map(|edge| edge.guard.atoms().iter().filter(move |atom| is_limit(edge, atom)))
            .collect();
        let changed: BTreeSet<Var> =
            edges.clone().flat_map(|edge| &edge.update).map(|update| update.0).collect();
        let nodes: BTreeSet<NodeId> = edges.map(|edge| edge.from).collect();
        let entries = nodes.iter().flat_map(|&node| &graph[node].ins).filter(|id| !cycle.contains(id));
        let sets_all = entries.clone().all(|&id| changed.iter().all(|&var| graph[id].value(var).is_some()));
        let mut values = entries.flat_map(|&id| limits.iter().map(move |atom| graph[id].after(atom)));
        sets_all
            && !limits.is_empty()
            && values.all(|value| value.is_some_and(|it| it.variables().all(|var| component.is_stable(var))))
    }

    pub(super) fn self_loops(&self, node: NodeId) -> Vec<EdgeId> {
        self.graph()[node].outs.iter().copied().filter(|&id| self.graph()[id].to == node).collect()
    }

    /// What the first of some edges takes from one of its atoms, where the cycle leaves that alone.
    fn strides(&self, cycle: &[EdgeId], edges: &[EdgeId]) -> Vec<Poly> {
        let (graph, edge) = (self.graph(), &self.graph()[edges[0]]);
        let steps =
            BTreeSet::from_iter(edge.guard.atoms().iter().filter_map(|atom| Some(atom - edge.after(atom)?)))
                .into_iter();
        let is_fixed = |step: &Poly| cycle.iter().all(|&id| graph[id].after(step).as_ref() == Some(step));
        let steps = steps.filter(|step| step.degree() == 1 && !step.has_temporaries() && is_fixed(step));
        steps.filter(|step| edge.guard.entails(&(step - 1), self.meter)).collect()
    }

    /// The measures for logarithms and roots that the look of a cycle suggests.
    fn sublinear(&self, component: &Component, cycle: &[EdgeId]) -> Vec<Measure> {
        let edges = || cycle.iter().map(|&id| &self.graph()[id]);
        let mut measures = vec![];
        if edges().any(scales) {
            let updates = edges().flat_map(|edge| &edge.update);
            let own: BTreeSet<Ratio> = updates
                .filter_map(|(var, value)| value.coefficient(&[*var]).cloned())
                .filter(|it| *it > Ratio::ONE)
                .collect();
            let divisors = edges()
                .flat_map(|edge| edge.guard.atoms())
                .flat_map(Poly::terms)
                .filter(|term| term.0[0].is_temporary());
            let divisor = divisors.map(|term| term.1.abs()).filter(|it| *it > 2.into()).min();
            let quotient = |top: &Ratio, bottom: Ratio| Measure::Quotient(top.clone(), bottom);
            if edges().any(|edge| edge.update.iter().any(|update| update.1.has_temporaries())) {
                let shrinking =
                    divisor.map(|it| Ratio::ONE / it).into_iter().chain([Ratio::new(1, 2), Ratio::new(3, 4)]);
                measures.extend(shrinking.map(|top| quotient(&top, Ratio::ONE)));
            }
            measures.extend(
                own.first().filter(|it| **it > 2.into()).map(|bottom| quotient(&Ratio::ONE, bottom.clone())),
            );
            measures.extend([2.into(), Ratio::new(5, 4)].map(|bottom| quotient(&Ratio::ONE, bottom)));
            measures.extend(own.iter().take(2).map(|top| quotient(top, top + Ratio::ONE)));
        }
        let is_moving = |product: &[Var]| product.iter().all(|&var| component.class(var).is_some());
        let has_square = edges()
            .flat_map(|edge| edge.guard.atoms())
            .flat_map(Poly::terms)
            .any(|term| term.0.len() > 1 && is_moving(&term.0));
        let accumulates = edges().flat_map(|edge| &edge.update).any(|(var, value)| {
            value.coefficient(&[*var]).is_some()
                && value.terms().iter().any(|term| term.0[0] != *var && is_moving(&term.0))
        });
        measures.extend((has_square || accumulates).then_some(Measure::Root));
        measures
    }

    /// A count may have been found before those that would have made it smaller. Gives whether any class fell.
    fn revise(&mut self, component: &Component, scope: Scope) -> bool {
        let growths = |this: &Self| Vec::from_iter(component.edges.iter().map(|&id| this.growth(scope, id)));
        let before = growths(self);
        let is_large = |this: &Self, id: EdgeId| this.growth(scope, id) > Some(Growth::LINEAR);
        if before.contains(&None) || before.len() == 1 {
            return false;
        }
        let mut large: Vec<EdgeId> =
            component.edges.iter().copied().filter(|&id| is_large(self, id)).collect();
        large.sort_by_cached_key(|&id| self.growth(scope, id));
        for id in large {
            let node = self.graph()[id].from;
            if node != self.graph()[id].to {
                self.leave(scope, &[node], vec![id]);
            }
            let is_final =
                node == self.graph()[id].to && self.starts_afresh(component, &self.self_loops(node));
            if is_large(self, id) && !is_final && !self.graph()[node].is_fork && !self.meter.is_out() {
                let (measure, counted, old) =
                    (Measure::Linear, ones(&[id]), self.checker.count(scope, id).cloned());
                let mut trial = self.clone();
                trial.find_potential(&Plan {
                    scope,
                    measure,
                    component,
                    bound: &[],
                    counted,
                    is_wide: true,
                    is_priced: true,
                });
                // A total that is only a little smaller would cost the edge the total that it shares.
                if trial.growth(scope, id) < old.map(|old| old.growth()) {
                    *self = trial;
                    self.epoch += 1;
                }
            }
        }
        growths(self) != before
    }
}

fn ones(edges: &[EdgeId]) -> BTreeMap<EdgeId, Poly> {
    edges.iter().map(|&id| (id, Poly::ONE)).collect()
}
