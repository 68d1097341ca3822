//! The checker, which is all that a bound rests on. It starts from the caller's own transitions, and takes one [`Step`]
//! after another. A step rewrites the graph or adds a fact, and is refused unless its conditions are shown.
//!
//! What stays true throughout: each run of the system maps to a run of the graph that costs no less, and every fact
//! holds of the runs so mapped. The facts are invariants, sizes ([`size`]), and totals over the firings of edges
//! ([`total`]).

mod closed_form;
mod cost;
pub mod graph;
pub mod guard;
mod invariant;
mod lemmas;
pub mod lower;
pub mod measure;
pub mod potential;
mod rewrite;
pub mod size;
pub mod total;

pub use closed_form::ClosedForm;
use graph::{Edge, EdgeId, Graph, NodeId};
pub use invariant::Congruence;
use potential::Potential;
pub use rewrite::{Refinement, compose, differences};
use size::{Place, Recurrence, Sizes};
use total::{Scope, Totals};

use crate::meter::Meter;
use crate::{Poly, Question, System, Watch};

/// One step of a certificate.
#[derive(Clone, Debug)]
pub enum Step {
    /// Drops the edges and updates that no answer depends on.
    Slice,
    /// Replaces the paths through a node by edges.
    Chain(NodeId),
    /// Drops an edge whose guard cannot hold.
    Remove(EdgeId),
    /// Drops the edges of nodes that no edge from another node leads to.
    Abandon(Vec<NodeId>),
    /// Replaces a guard by some of its consequences.
    Weaken(EdgeId, Vec<Poly>),
    /// Drops the second edge, since the first can do whatever it does.
    Subsume(EdgeId, EdgeId),
    /// Makes one edge of several parallel ones, with this guard. Where their updates differ, it chooses freely:
    /// temporary i is the new value of the target's live variable i.
    Merge(Vec<EdgeId>, Vec<Poly>),
    /// Makes two edges of one: where the polynomial is at least 0, and where it is not.
    Split(EdgeId, Poly),
    /// Sends some runs through copies of nodes.
    Refine(Refinement),
    /// What is at least 0 at each of some nodes, by induction.
    Invariants(Vec<(NodeId, Vec<Poly>)>),
    /// What is a multiple of a number at each of some nodes, by induction.
    Congruences(Vec<Congruence>),
    /// Drops the totals of some edges, so that the search can start on them afresh.
    Forget(Vec<EdgeId>),
    /// A path takes at most one of these edges, and only once.
    Once(Vec<EdgeId>),
    /// An edge fires at most once for each edge that led to its node, so a total of its weight follows from theirs.
    Pass(Scope, EdgeId, Poly),
    /// Bounds how often some edges fire, or a sum over their firings.
    Potential(Potential),
    /// Bounds how often some edges from a node to itself fire.
    ClosedForm(ClosedForm),
    /// Bounds the size of an expression by that of some parts, whose sum is no less.
    Parts(Place, Poly, Vec<Poly>),
    /// Bounds the sizes of some expressions that depend on each other.
    Recurrence(Recurrence),
}

/// Why a step was refused.
pub type Checked<T = ()> = Result<T, &'static str>;

fn require(holds: bool, failure: &'static str) -> Checked {
    if holds { Ok(()) } else { Err(failure) }
}

const TOO_LARGE: &str = "a polynomial is too large";

/// A graph, and what has been proved of it. A refused step leaves it as it was.
#[derive(Clone)]
pub struct Checker<'a> {
    graph: Graph,
    sizes: Sizes,
    totals: Totals,
    questions: &'a [Question],
    has_forks: bool,
    meter: &'a Meter<'a>,
}

impl<'a> Checker<'a> {
    pub fn new(
        system: &System,
        questions: &'a [Question],
        watches: &[Watch],
        meter: &'a Meter<'a>,
    ) -> Checker<'a> {
        let graph = lower::lower(system, questions, watches);
        let has_forks = graph.nodes().any(|node| graph[node].is_fork);
        let mut this = Checker {
            graph,
            sizes: Sizes::default(),
            totals: Totals::default(),
            questions,
            has_forks,
            meter,
        };
        this.slice();
        this
    }

    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    pub fn apply(&mut self, step: &Step) -> Checked {
        match step {
            Step::Slice => self.slice(),
            Step::Chain(node) => self.chain(*node)?,
            Step::Remove(id) => {
                require(self.edge(*id)?.guard.is_empty(self.meter), "the guard may hold")?;
                self.graph.remove(*id);
            }
            Step::Abandon(nodes) => self.abandon(nodes)?,
            Step::Weaken(id, atoms) => self.weaken(*id, atoms)?,
            Step::Subsume(kept, dropped) => self.subsume(*kept, *dropped)?,
            Step::Merge(edges, atoms) => self.merge(edges, atoms)?,
            Step::Split(id, atom) => self.split(*id, atom)?,
            Step::Refine(refinement) => self.refine(refinement)?,
            Step::Invariants(claims) => self.invariants(claims)?,
            Step::Congruences(claims) => self.congruences(claims)?,
            Step::Forget(edges) => edges.iter().for_each(|&id| self.totals.forget(id)),
            Step::Once(edges) => self.once(edges)?,
            Step::Pass(scope, id, weight) => self.pass(*scope, *id, weight)?,
            Step::Potential(potential) => self.potential(potential)?,
            Step::ClosedForm(form) => self.closed_form(form)?,
            Step::Parts(place, poly, parts) => self.parts(*place, poly, parts)?,
            Step::Recurrence(recurrence) => self.recurrence(recurrence)?,
        }
        Ok(())
    }

    fn edge(&self, id: EdgeId) -> Checked<&Edge> {
        self.graph.edge(id).map(|edge| &**edge).ok_or("there is no such edge")
    }

    /// A node that runs reach only by edges, and of which something in its live variables can be claimed.
    fn inner<'p>(&self, id: NodeId, claims: impl IntoIterator<Item = &'p Poly>) -> Checked<&graph::Node> {
        let node = self.graph.node(id).filter(|_| id != graph::START).ok_or("there is no such node")?;
        require(
            claims.into_iter().all(|claim| node.has_live(claim)),
            "a claim is on a variable that is not live",
        )?;
        Ok(node)
    }

    fn show(&self, edge: &Edge, goal: &Poly, failure: &'static str) -> Checked {
        require(edge.guard.entails(goal, self.meter), failure)
    }
}
