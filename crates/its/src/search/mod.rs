//! The search for a certificate. It takes the components in order, finds invariants and then counts for each, and
//! rewrites those whose bounds are missing or large. Nothing here is trusted: it can only offer steps to a checker.

mod algebra;
mod closed_forms;
mod coarsen;
mod component;
mod congruences;
mod counts;
mod evidence;
mod improve;
mod invariants;
mod potentials;
mod recurrences;
mod refine;
mod series;
mod simplify;
mod sizes;
mod synthesis;

use std::rc::Rc;

pub use algebra::project;
use component::Component;
use improve::{HIGH_EFFORT, TACTICS, Verdict};
use quod_math::Ratio;
use refine::Tactic;
use rustc_hash::{FxHashMap, FxHashSet};
use tracing::{debug, trace};

use crate::check::graph::{Edge, EdgeId, Graph, NodeId, SINK, START};
use crate::check::size::Place;
use crate::check::total::Scope;
use crate::check::{Checker, Step};
use crate::meter::Meter;
use crate::{Growth, Poly, Question, System, Watch};

/// No effort would be enough for a component with more edges.
const MOST_EDGES: usize = 4000;

/// In a coarse graph, more parallel edges than this become one.
pub const MOST_PARALLEL: usize = 4;

/// A checker, and the steps that it took. To try something and go back, clone it.
#[derive(Clone)]
pub struct Search<'a> {
    checker: Checker<'a>,
    steps: Vec<Rc<Step>>,
    meter: &'a Meter<'a>,
    questions: usize,
    /// What the caller would like to be at least 0 somewhere.
    goals: Vec<Poly>,
    largest: Option<Ratio>,
    /// See [`crate::Options::rewriting`].
    rewriting: u64,
    /// While simplifying coarsely: how many parallel edges may stay apart.
    most_parallel: Option<usize>,
    /// For the nodes that have their invariants.
    components: FxHashMap<NodeId, Rc<Component>>,
    /// The component whose counts are being found.
    open: Option<Rc<Component>>,
    /// Rises with each new count.
    epoch: u32,
    asked: FxHashMap<Place, Rc<Asked>>,
    /// The sums that were looked for, and whether the edge had a count then.
    summed: FxHashSet<(Scope, EdgeId, Poly, bool)>,
    /// The searches for sizes that are under way: the first node of each one's component, and its highest class there.
    asking: Vec<(NodeId, Option<usize>)>,
    /// The edges whose sums are being looked for.
    summing: Vec<EdgeId>,
}

/// By the terms of each size that was looked for: the last epoch, and the constant then.
type Asked = FxHashMap<Poly, (u32, Ratio)>;

/// Searches a coarse form of the system first if it is intricate, and then the system itself unless that went well.
pub fn search<'a>(
    system: &System,
    questions: &'a [Question],
    rewriting: u64,
    meter: &'a Meter<'a>,
) -> Vec<Search<'a>> {
    let (mut exact, mut searches) =
        (Search { rewriting, ..Search::new(system, questions, &[], meter) }, vec![]);
    let (mut coarse, mut effort) = (exact.clone(), u64::MAX);
    meter.within(meter.left() / 4, || exact.simplify(None));
    if exact.is_intricate() {
        meter.within(meter.left() / 2, || {
            coarse.simplify(Some(MOST_PARALLEL));
            coarse.bound();
        });
        let growths =
            (0..questions.len()).map(|question| Some(coarse.checker.answer(question).ok()?.bound.growth()));
        let worst = growths.collect::<Option<Vec<_>>>().map(|growths| growths.into_iter().max());
        debug!(spent = meter.spent(), ?worst, "coarse");
        searches.push(coarse);
        match worst {
            Some(growth) if growth <= Some(Growth::LINEAR) => return searches,
            Some(_) => effort = HIGH_EFFORT + 2 * meter.spent(),
            None => {}
        }
    }
    meter.within(effort, || exact.bound());
    searches.push(exact);
    searches
}

impl<'a> Search<'a> {
    pub fn new(
        system: &System,
        questions: &'a [Question],
        watches: &[Watch],
        meter: &'a Meter<'a>,
    ) -> Search<'a> {
        Search {
            checker: Checker::new(system, questions, watches, meter),
            steps: vec![],
            meter,
            questions: questions.len(),
            goals: watches.iter().flat_map(|watch| &watch.goals).map(|goal| goal.poly().clone()).collect(),
            largest: system.largest_constant.clone().map(Ratio::from),
            rewriting: u64::MAX,
            components: FxHashMap::default(),
            open: None,
            epoch: 0,
            asked: FxHashMap::default(),
            summed: FxHashSet::default(),
            asking: vec![],
            most_parallel: None,
            summing: vec![],
        }
    }

    pub fn checker(&self) -> &Checker<'a> {
        &self.checker
    }

    pub fn certificate(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().map(|step| &**step)
    }

    fn graph(&self) -> &Graph {
        self.checker.graph()
    }

    fn edge(&self, id: EdgeId) -> Rc<Edge> {
        self.graph().edge(id).expect("the edge is there").clone()
    }

    /// Whether the checker took the step.
    fn attempt(&mut self, step: Step) -> bool {
        let outcome = self.checker.apply(&step);
        trace!(spent = self.meter.spent(), ?step, ?outcome);
        self.steps.extend(outcome.is_ok().then(|| step.into()));
        outcome.is_ok()
    }

    fn inner_nodes(&self) -> Vec<NodeId> {
        self.graph().nodes().filter(|&node| node != START && node != SINK).collect()
    }

    pub fn infer_invariants(&mut self) {
        let nodes = self.inner_nodes();
        for nodes in self.graph().components(&nodes, |_| true) {
            if nodes.iter().any(|&node| !self.graph()[node].ins.is_empty()) {
                self.strengthen(&nodes);
            }
        }
    }

    /// Looks for all that the questions need.
    pub fn bound(&mut self) {
        let nodes = self.inner_nodes();
        self.attempt(Step::Once(self.graph()[START].outs.clone()));
        self.price_outs(&[START]);
        self.solve(&nodes, &TACTICS);
    }

    /// Gives up as soon as no question can be answered.
    fn solve(&mut self, nodes: &[NodeId], tactics: &[Tactic]) {
        for nodes in self.graph().components(nodes, |_| true) {
            if self.is_abandoned(&nodes) {
                continue;
            }
            if nodes.iter().map(|&node| self.graph()[node].outs.len()).sum::<usize>() > MOST_EDGES {
                return;
            }
            self.strengthen(&nodes);
            for part in self.graph().components(&nodes, |_| true) {
                if !self.is_abandoned(&part)
                    && self.solve_component(part, tactics).unanswered == self.questions
                {
                    return;
                }
            }
        }
    }

    /// Drops the edges of a component that no edge leads to.
    fn is_abandoned(&mut self, nodes: &[NodeId]) -> bool {
        let graph = self.graph();
        let is_entered = nodes
            .iter()
            .flat_map(|&node| &graph[node].ins)
            .any(|&id| nodes.binary_search(&graph[id].from).is_err());
        if !is_entered && nodes.iter().any(|&node| !graph[node].outs.is_empty()) {
            self.attempt(Step::Abandon(nodes.to_vec()));
        }
        !is_entered
    }

    fn solve_component(&mut self, nodes: Vec<NodeId>, tactics: &[Tactic]) -> Verdict {
        self.forget_limits(&nodes);
        let component = Rc::new(Component::new(self.graph(), nodes));
        self.components.extend(component.nodes.iter().map(|&node| (node, component.clone())));
        for &id in component.entries.iter().chain(&component.edges) {
            trace!(id = id.0, edge = ?self.graph()[id]);
        }
        self.attempt(Step::Once(component.entries.clone()));
        let (may_improve, since) = (!component.edges.is_empty() && !tactics.is_empty(), self.meter.spent());
        self.open = Some(component.clone());
        let meter = self.meter;
        meter.within(meter.left() / if may_improve { 2 } else { 1 }, || {
            self.count(&component, Scope::Path);
            if (0..self.questions).any(|question| self.checker.scope(question) == Scope::Tree) {
                self.count(&component, Scope::Tree);
            }
        });
        self.open = None;
        self.price_outs(&component.nodes);
        let verdict = self.verdict(&component.nodes);
        trace!(spent = meter.spent(), nodes = ?component.nodes, ?verdict);
        if may_improve { self.improve(&component, verdict, meter.spent() - since, tactics) } else { verdict }
    }

    /// Drops the comparisons with constants that are too large to count as bounds.
    fn forget_limits(&mut self, nodes: &[NodeId]) {
        let Some(largest) = self.largest.clone() else { return };
        let graph = self.graph();
        let exits = nodes.iter().flat_map(|&node| &graph[node].outs).filter(|&&id| graph[id].to == SINK);
        for id in Vec::from_iter(nodes.iter().flat_map(|&node| &graph[node].ins).chain(exits).copied()) {
            let atoms = self.graph()[id].guard.atoms();
            let kept: Vec<Poly> = atoms.iter().filter(|atom| *atom.constant() <= largest).cloned().collect();
            if kept.len() < atoms.len() {
                self.attempt(Step::Weaken(id, kept));
            }
        }
    }

    fn price_outs(&mut self, nodes: &[NodeId]) {
        let edges = Vec::from_iter(nodes.iter().flat_map(|&node| self.graph()[node].outs.clone()));
        edges.into_iter().for_each(|id| _ = self.price_charges(id));
    }

    /// Finds the sizes and sums that an edge's charges need, and gives whether each has a size.
    fn price_charges(&mut self, id: EdgeId) -> bool {
        let mut is_priced = true;
        for charge in self.edge(id).charges.iter().filter(|charge| charge.amount.as_constant().is_none()) {
            is_priced &= self.lift(id, &charge.amount).is_some();
            let scope = self.checker.scope(charge.question);
            let weights =
                charge.amount.terms().flat_map(|term| term.factorings()).map(|factoring| factoring.0);
            for weight in weights.filter(|weight| weight.degree() == 1 || scope == Scope::Tree) {
                self.series(scope, id, &weight);
            }
        }
        is_priced
    }
}
