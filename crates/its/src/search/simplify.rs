//! Makes the graph small before anything else looks at it: what is left has a node for each loop's head.

use rustc_hash::FxHashMap;

use super::Search;
use super::algebra::eliminate;
use crate::check::Step;
use crate::check::graph::{EdgeId, NodeId, SINK};
use crate::{Poly, Var};

/// A node in a loop is chained if that makes at most so many edges.
pub const MOST_PATHS: usize = 36;
const MOST_PATHS_OUTSIDE_LOOPS: usize = 8;
/// Parallel edges are compared in pairs, but each with at most so many.
const MOST_RIVALS: usize = 16;
const MOST_PLAIN_PATHS: usize = 12;
const HIGHEST_DEGREE: usize = 12;

impl Search<'_> {
    /// With `most_parallel`, more parallel edges than that become one, which forgets what tells them apart.
    pub fn simplify(&mut self, most_parallel: Option<usize>) {
        self.most_parallel = most_parallel;
        let nodes: Vec<NodeId> = self.graph().nodes().collect();
        self.tidy_all(&nodes);
        for most in [1, 4, MOST_PATHS] {
            let before = self.steps.len();
            self.chain_all(&nodes, most);
            if self.steps.len() > before || most == 1 {
                self.attempt(Step::Slice);
                self.tidy_all(&nodes);
            }
        }
        self.most_parallel = None;
        self.find_congruences();
    }

    /// Whether the graph has so many paths that a coarser one is worth a try.
    pub fn is_intricate(&self) -> bool {
        let graph = self.graph();
        let nodes: Vec<NodeId> = graph.nodes().filter(|&node| !graph[node].outs.is_empty()).collect();
        let onward = |node: NodeId| graph[node].outs.iter().filter(|&&id| graph[id].to != SINK).count();
        let plain = nodes.iter().filter(|&&node| self.checker.can_chain(node)).count();
        nodes.iter().any(|&node| onward(node) > MOST_PLAIN_PATHS)
            || plain > self.heads(&nodes).len() + MOST_PLAIN_PATHS
    }

    fn tidy_all(&mut self, nodes: &[NodeId]) {
        for &node in nodes.iter().take_while(|_| !self.meter.is_out()) {
            self.graph()[node].outs.clone().into_iter().for_each(|id| self.tidy(id));
            self.merge(node);
        }
    }

    /// Chains the nodes that head no loop.
    pub(super) fn chain_all(&mut self, nodes: &[NodeId], most: usize) {
        let heads = self.heads(nodes);
        for component in self.graph().components(nodes, |_| true) {
            let most = if component.len() > 1 { most } else { most.min(MOST_PATHS_OUTSIDE_LOOPS) };
            let mut left: Vec<NodeId> =
                component.into_iter().filter(|node| heads.binary_search(node).is_err()).collect();
            loop {
                let before = left.len();
                left.retain(|&node| self.hides_a_sign(node) || !self.chain(node, most));
                if left.len() == before {
                    break;
                }
            }
        }
    }

    /// Whether chaining would multiply out an update such as `(x - y)^2`, whose sign invariants could no longer see.
    fn hides_a_sign(&self, node: NodeId) -> bool {
        let graph = self.graph();
        let values =
            graph[node].outs.iter().flat_map(|&id| &graph[id].update).flat_map(|update| update.1.terms());
        let mut powers = values.filter(|term| term.0.len() > 2).flat_map(|term| &term.0);
        powers.any(|&var| {
            graph[node].ins.iter().any(|&id| graph[id].value(var).is_some_and(|it| it.terms().len() > 1))
        })
    }

    /// Whether it did.
    pub(super) fn chain(&mut self, node: NodeId, most: usize) -> bool {
        let (graph, first) = (self.graph(), self.graph().next_edge());
        let (ins, outs) = (&graph[node].ins, &graph[node].outs);
        let degree = |(first, second): (&EdgeId, &EdgeId)| {
            let of = |var: &Var| graph[*first].value(*var).map_or(1, Poly::degree);
            let polys =
                graph[*second].update.iter().map(|update| &update.1).chain(graph[*second].guard.atoms());
            polys.flat_map(Poly::terms).map(|term| term.0.iter().map(of).sum::<usize>()).max().unwrap_or(0)
        };
        let nonlinear = ins.iter().filter(|&&id| graph[id].update.iter().any(|update| update.1.degree() > 1));
        let mut pairs = nonlinear.flat_map(|first| outs.iter().map(move |second| (first, second)));
        let paths = ins.len() * outs.iter().filter(|&&id| graph[id].to != SINK).count();
        let is_small =
            paths <= most.max(ins.len().min(outs.len())) || most > 1 && paths <= ins.len() + outs.len();
        if ins.len() + outs.len() == 0
            || !is_small
            || pairs.any(|pair| degree(pair) > HIGHEST_DEGREE)
            || self.meter.is_out()
        {
            return false;
        }
        let mut sources: Vec<NodeId> = ins.iter().map(|&id| graph[id].from).collect();
        sources.sort_unstable();
        sources.dedup();
        if !self.checker.can_chain(node) || !self.attempt(Step::Chain(node)) {
            return false;
        }
        (first.0..self.graph().next_edge().0).for_each(|id| self.tidy(EdgeId(id)));
        sources.into_iter().for_each(|source| self.merge(source));
        true
    }

    /// The targets of the back edges of a depth-first walk. Sorted.
    pub(super) fn heads(&self, nodes: &[NodeId]) -> Vec<NodeId> {
        let graph = self.graph();
        // Whether each is still on the stack, once it is seen.
        let mut open: FxHashMap<NodeId, Option<bool>> = nodes.iter().map(|&node| (node, None)).collect();
        let is_root = |&&node: &&NodeId| {
            graph[node].ins.is_empty()
                || graph[node].ins.iter().any(|&id| !open.contains_key(&graph[id].from))
        };
        let (roots, mut heads): (Vec<NodeId>, _) =
            (nodes.iter().filter(is_root).chain(nodes).copied().collect(), vec![]);
        for root in roots {
            let mut stack = vec![];
            let mut next = Some(root);
            loop {
                match next.and_then(|node| Some((node, open.get_mut(&node)?))) {
                    Some((node, state @ None)) => {
                        *state = Some(true);
                        stack.push((node, graph[node].outs.iter()));
                    }
                    Some((node, Some(true))) => heads.push(node),
                    _ => {}
                }
                let Some((node, outs)) = stack.last_mut() else { break };
                next = outs.next().map(|&id| graph[id].to);
                if next.is_none() {
                    open.insert(*node, Some(false));
                    stack.pop();
                }
            }
        }
        heads.sort_unstable();
        heads
    }

    /// Drops an edge that cannot fire, and what a guard says to no purpose.
    fn tidy(&mut self, id: EdgeId) {
        let edge = &self.graph()[id];
        if edge.to == SINK && edge.charges.iter().all(|charge| charge.amount.as_constant().is_some()) {
            if !edge.guard.atoms().is_empty() {
                self.attempt(Step::Weaken(id, vec![]));
            }
        } else if !self.prune(id) {
            let edge = &self.graph()[id];
            let charged = edge.charges.iter().flat_map(|charge| charge.amount.variables());
            let updated = edge.update.iter().flat_map(|update| update.1.variables());
            // One with a factor in an equation speaks of divisibility, which a projection would lose.
            let divisors = edge.guard.equations().flat_map(Poly::terms);
            let scaled = edge
                .guard
                .atoms()
                .iter()
                .flat_map(Poly::terms)
                .filter(|term| term.0.len() > 1)
                .chain(divisors);
            let needed: Vec<Var> =
                charged.chain(updated).chain(scaled.flat_map(|term| term.0.clone())).collect();
            let is_idle = |product: &[Var]| product[0].is_temporary() && !needed.contains(&product[0]);
            if edge.guard.atoms().iter().flat_map(Poly::terms).any(|term| is_idle(&term.0)) {
                self.attempt(Step::Weaken(id, eliminate(edge.guard.atoms().to_vec(), &is_idle, self.meter)));
            }
        }
    }

    /// Drops the edge if it cannot fire.
    pub(super) fn prune(&mut self, id: EdgeId) -> bool {
        let guard = &self.graph()[id].guard;
        let is_plain = matches!(guard.atoms(), [atom] if atom.degree() == 1);
        !is_plain && guard.is_empty(self.meter) && self.attempt(Step::Remove(id))
    }

    /// Joins edges from a node that do the same, where one guard says as much as both.
    fn merge(&mut self, node: NodeId) {
        let graph = self.graph();
        let mut groups = std::collections::BTreeMap::<_, Vec<EdgeId>>::new();
        for &id in graph[node].outs.iter().filter(|_| !graph[node].is_fork) {
            groups.entry((graph[id].to, &graph[id].update)).or_default().push(id);
        }
        self.meter.charge(8 * graph[node].outs.len());
        for mut waiting in Vec::from_iter(groups.into_values().filter(|group| group.len() > 1)) {
            let mut kept: Vec<EdgeId> = vec![];
            while let Some(id) = waiting.pop().filter(|_| !self.meter.is_out()) {
                let merged = self.graph().next_edge();
                match (0..kept.len()).rev().take(MOST_RIVALS).find(|&at| self.merge_pair(kept[at], id)) {
                    Some(at) => {
                        kept.remove(at);
                        waiting.push(merged);
                    }
                    None => kept.push(id),
                }
            }
        }
        if let Some(most) = self.most_parallel {
            self.coarsen(node, most);
        }
    }

    fn merge_pair(&mut self, first: EdgeId, second: EdgeId) -> bool {
        let (a, b) = (&self.graph()[first], &self.graph()[second]);
        let kinds = |id: EdgeId| {
            let charges = self.graph()[id].charges.iter();
            let mut kinds: Vec<_> = charges
                .map(|it| (it.question, it.amount.as_constant().is_none().then_some(&it.amount)))
                .collect();
            kinds.sort_unstable();
            kinds
        };
        // A cost that only one of them has may be rarer than the two together.
        if a.to != SINK && kinds(first) != kinds(second)
            || a.to == SINK && kinds(first).iter().chain(&kinds(second)).any(|kind| kind.1.is_some())
        {
            return false;
        }
        self.meter.charge(4 * (a.guard.atoms().len() + b.guard.atoms().len()));
        let [only_a, only_b] = [(a, b), (b, a)].map(|(own, other)| {
            own.guard.atoms().iter().filter(|atom| !other.guard.states(atom)).collect::<Vec<_>>()
        });
        match (&only_a[..], &only_b[..]) {
            ([], _) => self.attempt(Step::Subsume(first, second)),
            (_, []) => self.attempt(Step::Subsume(second, first)),
            ([p], [q]) if (*q - p.complement()).as_constant().is_some_and(|gap| gap.sign() >= 0) => {
                let shared = |atom: &&Poly| a.guard.states(atom) && b.guard.states(atom);
                let common = a.guard.atoms().iter().chain(b.guard.atoms()).filter(shared).cloned().collect();
                self.attempt(Step::Weaken(first, common)) && self.attempt(Step::Subsume(first, second))
            }
            _ => false,
        }
    }
}
