//! The steps that change the graph.

use std::collections::BTreeSet;

use super::graph::{Charge, Edge, EdgeId, Node, NodeId, SINK, START};
use super::guard::Guard;
use super::size::Sizes;
use super::{Checked, Checker, TOO_LARGE, require};
use crate::{Bound, Poly, Var};

/// Each copy of a node gets copies of its edges. Any edge may then lead to a copy of its target.
#[derive(Clone, Debug, Default)]
pub struct Refinement {
    /// The node of each copy. The copies become the next nodes of the graph, in this order.
    pub copies: Vec<NodeId>,
    /// An edge, the copy of its source whose version of it is meant if any, and the copy that it now leads to.
    pub turns: Vec<(EdgeId, Option<usize>, usize)>,
}

impl Checker<'_> {
    pub(super) fn slice(&mut self) {
        let graph = &self.graph;
        let costly = graph.edges().filter(|&id| !graph[id].charges.is_empty()).map(|id| graph[id].from);
        let watched = graph.nodes().filter(|&node| graph[node].watched.is_some());
        let (reached, matters) = (graph.reach([START], true), graph.reach(costly.chain(watched), false));
        for id in Vec::from_iter(graph.edges()) {
            let edge = &self.graph[id];
            if !reached[edge.from.0] || !matters[edge.to.0] && edge.charges.is_empty() {
                self.graph.remove(id);
            } else if !matters[edge.to.0] && edge.to != SINK {
                self.graph.replace(id, Edge { to: SINK, ..edge.clone() });
            }
        }
        let live = self.liveness();
        for id in Vec::from_iter(self.graph.edges()) {
            let edge = &self.graph[id];
            if edge.update.iter().any(|update| !live[edge.to.0].contains(&update.0)) {
                let mut edge = edge.clone();
                edge.update.retain(|update| live[edge.to.0].contains(&update.0));
                self.graph.replace(id, edge.normalised());
            }
        }
        for (node, live) in self.graph.nodes().zip(live) {
            let node = self.graph.node_mut(node);
            // Dead variables now have other values, so facts on them would be false.
            let facts =
                node.invariant.atoms().iter().filter(|atom| atom.variables().all(|var| live.contains(&var)));
            node.invariant = Guard::new(facts.cloned()).into();
            node.live = live.into_iter().collect();
        }
        (self.sizes, self.totals) = (Sizes::default(), Default::default());
    }

    /// For each node, the variables that a later guard, charge or watch depends on.
    fn liveness(&self) -> Vec<BTreeSet<Var>> {
        let graph = &self.graph;
        let mut work: Vec<(NodeId, Var)> = vec![];
        for node in graph.nodes() {
            work.extend(graph[node].watched.iter().flatten().map(|&var| (node, var)));
        }
        for edge in graph.edges().map(|id| &graph[id]) {
            let charged = edge.charges.iter().flat_map(|charge| charge.amount.variables());
            work.extend(
                edge.guard
                    .atoms()
                    .iter()
                    .flat_map(Poly::variables)
                    .chain(charged)
                    .map(|var| (edge.from, var)),
            );
        }
        let mut live = vec![BTreeSet::new(); graph.nodes().len()];
        while let Some((node, var)) = work.pop() {
            if !var.is_temporary() && live[node.0].insert(var) {
                self.meter.charge(4 * graph[node].ins.len());
                for edge in graph[node].ins.iter().map(|&id| &graph[id]) {
                    match edge.value(var) {
                        Some(value) => work.extend(value.variables().map(|var| (edge.from, var))),
                        None => work.push((edge.from, var)),
                    }
                }
            }
        }
        live
    }

    /// Whether [`super::Step::Chain`] may take this node.
    pub fn can_chain(&self, id: NodeId) -> bool {
        let is_plain = |node: &Node| !node.is_fork && node.watched.is_none();
        let is_apart =
            |&edge: &EdgeId| self.graph[edge].from != id && !self.graph[self.graph[edge].from].is_fork;
        id != SINK && self.inner(id, []).is_ok_and(|node| is_plain(node) && node.ins.iter().all(is_apart))
    }

    pub(super) fn chain(&mut self, id: NodeId) -> Checked {
        require(self.can_chain(id), "the node must stay")?;
        let Node { ins, outs, .. } = self.graph[id].clone();
        // A run that stops at the node has still paid for the edge that it came by.
        let guards: Vec<&[Poly]> = outs.iter().map(|&out| self.graph[out].guard.atoms()).collect();
        let never_stops = guards.iter().any(|guard| match guard {
            [atom] => guards.contains(&&[atom.complement()][..]),
            _ => guard.is_empty(),
        });
        let mut edges = vec![];
        for &first in &ins {
            for &second in &outs {
                let edge =
                    compose(&self.graph[first], &self.graph[second], &self.graph[self.graph[second].to].live);
                let edge = edge.ok_or(TOO_LARGE)?;
                self.meter.charge(60 + 12 * edge.variables().count());
                edges.push((edge, first));
            }
            if !never_stops && !self.graph[first].charges.is_empty() {
                edges.push((Edge { to: SINK, update: vec![], ..self.graph[first].clone() }, first));
            }
        }
        ins.into_iter().chain(outs).for_each(|old| self.graph.remove(old));
        // Only the first edge's count carries over: a run that stopped here is taken to go on, which adds to the
        // second's.
        for (edge, first) in edges {
            let new = self.graph.add(edge);
            self.totals.inherit(new, first);
        }
        Ok(())
    }

    pub(super) fn abandon(&mut self, nodes: &[NodeId]) -> Checked {
        let set: BTreeSet<NodeId> = nodes.iter().copied().collect();
        for &node in nodes {
            let is_inside = |&id: &EdgeId| set.contains(&self.graph[id].from);
            require(self.inner(node, [])?.ins.iter().all(is_inside), "an edge leads to the node")?;
        }
        for &node in nodes {
            self.graph[node].outs.clone().into_iter().for_each(|id| self.graph.remove(id));
        }
        Ok(())
    }

    pub(super) fn weaken(&mut self, id: EdgeId, atoms: &[Poly]) -> Checked {
        let edge = self.edge(id)?;
        atoms.iter().try_for_each(|atom| self.show(edge, atom, "the guard does not entail the new one"))?;
        self.graph.replace(id, Edge { guard: Guard::new(atoms.iter().cloned()), ..edge.clone() });
        Ok(())
    }

    pub(super) fn subsume(&mut self, kept: EdgeId, dropped: EdgeId) -> Checked {
        let (general, special) = (self.edge(kept)?, self.edge(dropped)?);
        let is_parallel =
            (general.from, general.to, &general.update) == (special.from, special.to, &special.update);
        require(kept != dropped && is_parallel && !self.graph[general.from].is_fork, "the edges differ")?;
        general
            .guard
            .atoms()
            .iter()
            .try_for_each(|atom| self.show(special, atom, "the first guard is narrower"))?;
        let edge = Edge { charges: dearer(&general.charges, &special.charges), ..general.clone() };
        // The edge that stands for both is new, since no fact on either holds of it.
        [kept, dropped].into_iter().for_each(|id| self.graph.remove(id));
        self.graph.add(edge);
        Ok(())
    }

    pub(super) fn merge(&mut self, ids: &[EdgeId], atoms: &[Poly]) -> Checked {
        let edges = ids.iter().map(|&id| self.edge(id)).collect::<Checked<Vec<_>>>()?;
        let first = edges
            .first()
            .filter(|first| !self.graph[first.from].is_fork)
            .ok_or("there is nothing to merge")?;
        let (free, mut charges) = (differences(&edges, &self.graph[first.to].live), vec![]);
        let is_known =
            |var: Var| free.iter().any(|it| it.1 == var) || self.graph[first.from].live.contains(&var);
        require(atoms.iter().flat_map(Poly::variables).all(is_known), "the guard has an unknown variable")?;
        for edge in &edges {
            let is_chosen =
                edge.charges.iter().flat_map(|charge| charge.amount.variables()).any(Var::is_temporary);
            require((edge.from, edge.to) == (first.from, first.to) && !is_chosen, "the edges differ")?;
            let values: Vec<Poly> =
                free.iter().map(|it| edge.value(it.0).cloned().unwrap_or(it.0.into())).collect();
            for atom in atoms {
                let own = atom.substitute(|var| free.iter().position(|it| it.1 == var).map(|at| &values[at]));
                self.show(edge, &own.ok_or(TOO_LARGE)?, "an edge does not meet the new guard")?;
            }
            charges = dearer(&charges, &edge.charges);
        }
        let is_shared = |var: &&Var| free.iter().all(|it| it.0 != **var);
        let shared = self.graph[first.to]
            .live
            .iter()
            .filter(is_shared)
            .filter_map(|&var| Some((var, first.value(var)?.clone())));
        let mut update: Vec<(Var, Poly)> = shared.chain(free.iter().map(|it| (it.0, it.1.into()))).collect();
        update.sort_by_key(|update| update.0);
        let edge = Edge { guard: Guard::new(atoms.iter().cloned()), update, charges, ..**first }.normalised();
        ids.iter().for_each(|&id| self.graph.remove(id));
        self.graph.add(edge);
        Ok(())
    }

    pub(super) fn split(&mut self, id: EdgeId, atom: &Poly) -> Checked {
        let edge = self.edge(id)?.clone();
        require(!self.graph[edge.from].is_fork, "each edge of a fork must fire")?;
        let is_known = |var: Var| var.is_temporary() || self.graph[edge.from].live.contains(&var);
        require(atom.variables().all(is_known), "a variable is not live")?;
        self.graph.remove(id);
        for side in [atom.clone(), atom.complement()] {
            let new = self.graph.add(Edge { guard: edge.guard.and([&side]), ..edge.clone() });
            self.totals.inherit(new, id);
        }
        Ok(())
    }

    pub(super) fn refine(&mut self, Refinement { copies, turns }: &Refinement) -> Checked {
        for &node in copies {
            require(self.inner(node, [])?.watched.is_none(), "the node is watched")?;
        }
        for &(id, source, target) in turns {
            let edge = self.edge(id)?;
            let fits = copies.get(target) == Some(&edge.to)
                && source.is_none_or(|at| copies.get(at) == Some(&edge.from));
            require(fits, "an edge must lead to a copy of its target")?;
        }
        let mut copy = |node: NodeId| {
            self.graph.add_node(Node { ins: vec![], outs: vec![], ..self.graph[node].clone() })
        };
        let nodes: Vec<NodeId> = copies.iter().map(|&node| copy(node)).collect();
        let turns: rustc_hash::FxHashMap<_, _> =
            turns.iter().map(|&(id, source, to)| ((id, source), nodes[to])).collect();
        for (at, &node) in copies.iter().enumerate() {
            for id in self.graph[node].outs.clone() {
                let edge = self.graph[id].clone();
                self.meter.charge(20 + 4 * edge.guard.atoms().len());
                let new = self.graph.add(Edge {
                    from: nodes[at],
                    to: *turns.get(&(id, Some(at))).unwrap_or(&edge.to),
                    ..edge
                });
                self.totals.inherit(new, id);
            }
        }
        let mut entries: Vec<_> = turns.into_iter().filter(|turn| turn.0.1.is_none()).collect();
        entries.sort_unstable();
        for ((id, _), to) in entries {
            self.graph.replace(id, Edge { to, ..self.graph[id].clone() });
        }
        Ok(())
    }
}

/// The `live` variables that the edges do not all set to the same, each with the temporary for its new value.
pub fn differences(edges: &[&Edge], live: &[Var]) -> Vec<(Var, Var)> {
    let differs = |var: Var| {
        let first = edges[0].value(var);
        first.is_some_and(Poly::has_temporaries) || edges.iter().any(|edge| edge.value(var) != first)
    };
    live.iter().copied().zip((0..).map(Var::temporary)).filter(|it| differs(it.0)).collect()
}

/// Charges that come to at least as much as either list.
fn dearer(first: &[Charge], second: &[Charge]) -> Vec<Charge> {
    let (mut unmatched, mut charges) = (first.to_vec(), vec![]);
    for charge in second {
        let is_constant = |charge: &Charge| charge.amount.as_constant().is_some();
        let is_alike = |own: &Charge| {
            own.question == charge.question
                && (own.amount == charge.amount || is_constant(own) && is_constant(charge))
        };
        let own = unmatched.iter().position(is_alike).map_or(Bound::zero(), |at| unmatched.remove(at).amount);
        charges.push(Charge { amount: charge.amount.join(&own), ..*charge });
    }
    [charges, unmatched].concat()
}

/// One edge and then the other, setting only the variables that are `live` after both.
pub fn compose(first: &Edge, second: &Edge, live: &[Var]) -> Option<Edge> {
    let taken =
        first.variables().filter(|var| var.is_temporary()).map(|var| var.index() + 1).max().unwrap_or(0);
    let apart = |var: Var| if var.is_temporary() { Var::temporary(var.index() + taken) } else { var };
    let mut edge = second.map(&|poly| match taken > 0 && poly.has_temporaries() {
        true => first.after(&poly.renamed(apart)),
        false => first.after(poly),
    })?;
    let stays =
        |update: &&(Var, Poly)| second.value(update.0).is_none() && live.binary_search(&update.0).is_ok();
    edge.update.extend(first.update.iter().filter(stays).cloned());
    edge.update.sort_by_key(|update| update.0);
    for charge in &first.charges {
        let is_constant = |amount: &Bound| amount.as_constant().is_some();
        let is_alike = |own: &&mut Charge| own.question == charge.question && is_constant(&own.amount);
        match edge.charges.iter_mut().find(is_alike).filter(|_| is_constant(&charge.amount)) {
            Some(own) => own.amount = &own.amount + &charge.amount,
            None => edge.charges.push(charge.clone()),
        }
    }
    Some(Edge { from: first.from, guard: edge.guard.and(first.guard.atoms()), ..edge }.normalised())
}
