//! The form of a system that steps rewrite: a graph whose edges have one target each.
//!
//! A transition with several targets becomes an edge to a fork, which is a node that a run leaves by all its edges at
//! once. So a path of a run is a path of the graph, and forks matter only where the branches of a run are added up.

use std::ops::Index;
use std::rc::Rc;

use petgraph::graph::DiGraph;
use quod_math::Ratio;
use rustc_hash::FxHashMap;

use super::guard::{Guard, solve};
use crate::{Bound, Location, Poly, Tag, Var};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeId(pub usize);

/// Never used again once its edge is gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct EdgeId(pub usize);

/// Each takes a pass over the edge.
const MOST_ELIMINATIONS: usize = 200;

/// No edge leads here.
pub const START: NodeId = NodeId(0);
/// No edge leads on from here.
pub const SINK: NodeId = NodeId(1);

#[derive(Clone, Default)]
pub struct Node {
    /// What it stands for in the system.
    pub location: Location,
    pub is_fork: bool,
    /// No edge leads to a lower stage, unless to [`SINK`].
    pub stage: usize,
    /// Whether a path from a fork may lead here. That includes forks.
    pub is_in_branch: bool,
    /// The variables that the caller wants invariants on, if it wants any.
    pub watched: Option<Vec<Var>>,
    /// No other variable's value here matters. Sorted.
    pub live: Rc<[Var]>,
    /// Holds whenever a run is here.
    pub invariant: Rc<Guard>,
    /// Sorted, as are the `outs`.
    pub ins: Vec<EdgeId>,
    pub outs: Vec<EdgeId>,
}

impl Node {
    /// Whether all the polynomial's variables are live here.
    pub fn has_live(&self, poly: &Poly) -> bool {
        poly.variables().all(|var| self.live.binary_search(&var).is_ok())
    }
}

/// What an edge adds to the answer to one question.
#[derive(Clone, Debug, PartialEq)]
pub struct Charge {
    pub question: usize,
    pub amount: Bound,
    pub tag: Tag,
}

#[derive(Clone)]
pub struct Edge {
    pub from: NodeId,
    pub to: NodeId,
    pub guard: Guard,
    /// Sorted, and all integral. Other variables keep their values.
    pub update: Vec<(Var, Poly)>,
    pub charges: Vec<Charge>,
    /// Of its last transition.
    pub tag: Tag,
}

impl Edge {
    /// What it sets a variable to, if it sets it.
    pub fn value(&self, var: Var) -> Option<&Poly> {
        self.update.binary_search_by_key(&var, |update| update.0).ok().map(|at| &self.update[at].1)
    }

    /// The polynomial's value after the edge, in terms of the values before it.
    pub fn after(&self, poly: &Poly) -> Option<Poly> {
        poly.substitute(|var| self.value(var))
    }

    /// Each variable that it reads, some more than once.
    pub fn variables(&self) -> impl Iterator<Item = Var> {
        let polys = self.update.iter().map(|update| &update.1).chain(self.guard.atoms());
        polys
            .flat_map(Poly::variables)
            .chain(self.charges.iter().flat_map(|charge| charge.amount.variables()))
    }

    /// Changes each polynomial in it.
    pub fn map(&self, change: &dyn Fn(&Poly) -> Option<Poly>) -> Option<Edge> {
        let charge = |charge: &Charge| Some(Charge { amount: charge.amount.map(change)?, ..*charge });
        Some(Edge {
            guard: Guard::new(self.guard.atoms().iter().map(change).collect::<Option<Vec<_>>>()?),
            update: self
                .update
                .iter()
                .map(|(var, value)| Some((*var, change(value)?)))
                .collect::<Option<_>>()?,
            charges: self.charges.iter().map(charge).collect::<Option<_>>()?,
            ..*self
        })
    }

    /// Two temporaries that are the same quotient: each q has `0 <= x - k * q < k`, with the same x and k.
    fn same_quotients(&self) -> Option<(Var, Poly)> {
        let mut seen = FxHashMap::default();
        for atom in self.guard.atoms().iter().filter(|atom| atom.degree() == 1) {
            for (product, factor) in
                atom.terms().iter().filter(|term| term.0[0].is_temporary() && term.1 < Ratio::NEG_ONE)
            {
                if self.guard.states(&(Poly::from(-factor) - atom - 1)) {
                    let key = (atom.plus(&-factor, &Poly::of(product)), factor);
                    if let Some(other) = seen.insert(key, product[0]) {
                        return Some((product[0], other.into()));
                    }
                }
            }
        }
        None
    }

    /// The same edge, without the temporaries that an equation defines, and with the others numbered as they appear.
    pub fn normalised(mut self) -> Edge {
        for _ in 0..MOST_ELIMINATIONS {
            let defined = self.guard.equations().find_map(|zero| {
                let mut temporaries = zero.variables().filter(|var| var.is_temporary() && zero.degree() == 1);
                temporaries.find_map(|var| Some((var, solve(zero, var)?)))
            });
            let without =
                |(var, value)| self.map(&|poly| poly.substitute(|other| (other == var).then_some(&value)));
            let Some(simpler) = defined.or_else(|| self.same_quotients()).and_then(without) else { break };
            self = simpler;
        }
        let mut names = FxHashMap::default();
        for var in self.variables().filter(|var| var.is_temporary()) {
            let next = Var::temporary(names.len() as u32);
            names.entry(var).or_insert(next);
        }
        if names.iter().any(|(old, new)| old != new) {
            self = self
                .map(&|poly| Some(poly.renamed(|var| *names.get(&var).unwrap_or(&var))))
                .expect("nothing grows");
        }
        self.update.retain(|(var, value)| value.as_variable() != Some(*var));
        self.charges.retain(|charge| !charge.amount.is_zero());
        self
    }
}

#[derive(Clone)]
pub struct Graph {
    nodes: Vec<Rc<Node>>,
    edges: Vec<Option<Rc<Edge>>>,
}

impl Graph {
    /// It has only [`START`] and [`SINK`].
    pub fn new() -> Graph {
        Graph { nodes: vec![Rc::default(), Rc::default()], edges: vec![] }
    }

    pub fn nodes(&self) -> impl ExactSizeIterator<Item = NodeId> + use<> {
        (0..self.nodes.len()).map(NodeId)
    }

    pub fn edges(&self) -> impl Iterator<Item = EdgeId> {
        (0..self.edges.len()).map(EdgeId).filter(|&id| self.edge(id).is_some())
    }

    /// The number that the next edge will get.
    pub fn next_edge(&self) -> EdgeId {
        EdgeId(self.edges.len())
    }

    pub fn node(&self, id: NodeId) -> Option<&Node> {
        self.nodes.get(id.0).map(|node| &**node)
    }

    pub fn edge(&self, id: EdgeId) -> Option<&Rc<Edge>> {
        self.edges.get(id.0)?.as_ref()
    }

    pub(super) fn node_mut(&mut self, id: NodeId) -> &mut Node {
        Rc::make_mut(&mut self.nodes[id.0])
    }

    pub(super) fn add_node(&mut self, node: Node) -> NodeId {
        self.nodes.push(Rc::new(node));
        NodeId(self.nodes.len() - 1)
    }

    pub(super) fn add(&mut self, edge: Edge) -> EdgeId {
        let id = self.next_edge();
        self.node_mut(edge.from).outs.push(id);
        self.node_mut(edge.to).ins.push(id);
        self.edges.push(Some(Rc::new(edge)));
        id
    }

    pub(super) fn remove(&mut self, id: EdgeId) {
        let Some(edge) = self.edges[id.0].take() else { return };
        unlink(&mut self.node_mut(edge.from).outs, id);
        unlink(&mut self.node_mut(edge.to).ins, id);
    }

    /// The source must stay the same.
    pub(super) fn replace(&mut self, id: EdgeId, edge: Edge) {
        let (old, new) = (self[id].to, edge.to);
        if old != new {
            unlink(&mut self.node_mut(old).ins, id);
            let ins = &mut self.node_mut(new).ins;
            ins.insert(ins.partition_point(|&other| other < id), id);
        }
        self.edges[id.0] = Some(Rc::new(edge));
    }

    /// Marks the nodes that paths from these reach, or those that reach these.
    pub fn reach(&self, from: impl IntoIterator<Item = NodeId>, is_forward: bool) -> Vec<bool> {
        let (mut seen, mut work) = (vec![false; self.nodes.len()], Vec::from_iter(from));
        while let Some(node) = work.pop() {
            if !std::mem::replace(&mut seen[node.0], true) {
                let edges = if is_forward { &self[node].outs } else { &self[node].ins };
                work.extend(edges.iter().map(|&id| if is_forward { self[id].to } else { self[id].from }));
            }
        }
        seen
    }

    /// The strongly connected components of these nodes under some edges. Each is sorted, and edges lead forward.
    pub fn components(&self, nodes: &[NodeId], uses: impl Fn(EdgeId) -> bool) -> Vec<Vec<NodeId>> {
        let index: FxHashMap<NodeId, usize> = nodes.iter().copied().zip(0..).collect();
        let edges = nodes.iter().flat_map(|&node| &self[node].outs).filter(|&&id| uses(id));
        let arcs = edges.filter_map(|&id| Some((index[&self[id].from], *index.get(&self[id].to)?)));
        let named = |component: Vec<usize>| {
            let mut component: Vec<NodeId> = component.into_iter().map(|at| nodes[at]).collect();
            component.sort_unstable();
            component
        };
        components(nodes.len(), arcs).into_iter().map(named).collect()
    }
}

fn unlink(edges: &mut Vec<EdgeId>, id: EdgeId) {
    crate::meter::owe(edges.len() / 128);
    edges.remove(edges.binary_search(&id).expect("the node lists the edge"));
}

/// The strongly connected components of a graph on so many numbered vertices, in an order in which arcs lead forward.
pub fn components(vertices: usize, arcs: impl IntoIterator<Item = (usize, usize)>) -> Vec<Vec<usize>> {
    let mut graph = DiGraph::<(), (), usize>::with_capacity(vertices, 0);
    (0..vertices).for_each(|_| _ = graph.add_node(()));
    graph.extend_with_edges(arcs);
    let numbered = |component: Vec<petgraph::graph::NodeIndex<usize>>| {
        component.iter().map(|node| node.index()).collect()
    };
    petgraph::algo::kosaraju_scc(&graph).into_iter().rev().map(numbered).collect()
}

impl Index<NodeId> for Graph {
    type Output = Node;
    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.0]
    }
}

impl Index<EdgeId> for Graph {
    type Output = Edge;
    fn index(&self, id: EdgeId) -> &Edge {
        self.edge(id).expect("the edge is there")
    }
}

impl std::fmt::Debug for Edge {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let charges: Vec<_> = self.charges.iter().map(|charge| &charge.amount).collect();
        write!(
            f,
            "{} -> {} if {:?} set {:?} for {charges:?}",
            self.from.0,
            self.to.0,
            self.guard.atoms(),
            self.update
        )
    }
}
