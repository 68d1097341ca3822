//! What the searches need to know of one strongly connected component.

use std::collections::{BTreeMap, BTreeSet};

use quod_math::Ratio;

use crate::check::graph::{Edge, EdgeId, Graph, NodeId, components};
use crate::{Poly, Var};

/// In a longer guard, a temporary counts as depending on all of it.
const MOST_TRACED_ATOMS: usize = 100;

pub struct Component {
    /// Sorted.
    pub nodes: Vec<NodeId>,
    /// Those from one of its nodes to another. Sorted.
    pub edges: Vec<EdgeId>,
    pub entries: Vec<EdgeId>,
    /// The variables that its edges change. Those that depend on each other have the same number.
    classes: BTreeMap<Var, usize>,
    /// The variables that its edges read or change.
    pub mentioned: BTreeSet<Var>,
}

impl Component {
    pub fn new(graph: &Graph, nodes: Vec<NodeId>) -> Component {
        let ins = nodes.iter().flat_map(|&node| &graph[node].ins).copied();
        let (mut edges, entries): (Vec<_>, Vec<_>) =
            ins.partition(|&id| nodes.binary_search(&graph[id].from).is_ok());
        edges.sort_unstable();
        let all = || edges.iter().map(|&id| &graph[id]);
        let changed = Vec::from_iter(BTreeSet::from_iter(
            all().flat_map(|edge| edge.update.iter().map(|update| update.0)),
        ));
        let mut arcs = vec![];
        for edge in all() {
            for (var, value) in &edge.update {
                let sources =
                    sources(edge, value).into_iter().filter_map(|source| changed.binary_search(&source).ok());
                arcs.extend(
                    sources.zip(std::iter::repeat(changed.binary_search(var).expect("it is changed"))),
                );
            }
        }
        let numbered = components(changed.len(), arcs).into_iter().enumerate();
        let classes = numbered
            .flat_map(|(class, members)| Vec::from_iter(members.into_iter().map(|at| (changed[at], class))))
            .collect();
        let mentioned =
            all().flat_map(Edge::variables).chain(changed).filter(|var| !var.is_temporary()).collect();
        Component { nodes, edges, entries, classes, mentioned }
    }

    pub fn has(&self, node: NodeId) -> bool {
        self.nodes.binary_search(&node).is_ok()
    }

    /// `None` for a variable that no edge changes.
    pub fn class(&self, var: Var) -> Option<usize> {
        self.classes.get(&var).copied()
    }

    pub fn is_stable(&self, var: Var) -> bool {
        !var.is_temporary() && !self.classes.contains_key(&var)
    }
}

/// The variables that a value may depend on. A temporary depends on what shares an atom with it.
fn sources(edge: &Edge, value: &Poly) -> BTreeSet<Var> {
    let mut found: BTreeSet<Var> = value.variables().collect();
    if edge.guard.atoms().len() > MOST_TRACED_ATOMS && value.has_temporaries() {
        found.extend(edge.guard.atoms().iter().flat_map(Poly::variables));
        return found;
    }
    let mut work: Vec<Var> = found.iter().copied().filter(|var| var.is_temporary()).collect();
    while let Some(temporary) = work.pop() {
        for atom in edge.guard.atoms().iter().filter(|atom| atom.variables().any(|var| var == temporary)) {
            work.extend(atom.variables().filter(|&var| found.insert(var) && var.is_temporary()));
        }
    }
    found
}

/// Whether the edge may multiply or divide something.
pub fn scales(edge: &Edge) -> bool {
    let is_scaled = |factor: &Ratio| factor.abs() != Ratio::ONE;
    let divides = |atom: &Poly| {
        atom.has_temporaries() && atom.terms().iter().any(|term| is_scaled(&term.1) || term.0.len() > 1)
    };
    let multiplies = |value: &Poly| value.terms().iter().any(|term| is_scaled(&term.1) || term.0.len() > 1);
    // A remainder is below the divisor and the difference, and so below half of the dividend.
    let is_remainder = |var: Var| {
        let limits = || {
            edge.guard.atoms().iter().filter(|atom| atom.coefficient(&[var]).is_some_and(|it| it.sign() < 0))
        };
        var.is_temporary() && limits().count() > 1 && limits().any(|atom| atom.terms().len() > 2)
    };
    edge.update.iter().any(|update| multiplies(&update.1) || update.1.as_variable().is_some_and(is_remainder))
        || edge.update.iter().any(|update| update.1.has_temporaries())
            && edge.guard.atoms().iter().any(divides)
}

/// Whether the edge only adds constants, or sets constants.
pub fn only_counts(edge: &Edge) -> bool {
    edge.update.iter().all(|(var, value)| value.terms().is_empty() || (value - *var).terms().is_empty())
}
