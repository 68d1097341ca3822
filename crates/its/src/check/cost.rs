//! Reads the answers off the facts.

use rustc_hash::FxHashMap;

use super::Checker;
use super::graph::{Charge, EdgeId, NodeId, START};
use super::total::{Scope, Sum};
use crate::{Bound, Proved, Question, Tag, Unknown};

/// The part of a bound that grows fastest, and where it comes from.
type Lead = Option<(Bound, Tag)>;

impl Checker<'_> {
    /// Over which firings a question adds up.
    pub fn scope(&self, question: usize) -> Scope {
        if matches!(self.questions[question], Question::Total(_)) { self.whole() } else { Scope::Path }
    }

    pub fn answer(&self, question: usize) -> Result<Proved, Unknown> {
        let (mut lead, graph) = (None, &self.graph);
        let is_reached = graph.reach([START], true);
        let reached: Vec<NodeId> = graph.nodes().filter(|node| is_reached[node.0]).collect();
        let bound = match self.scope(question) {
            Scope::Tree => {
                self.cost(question, reached.iter().flat_map(|&node| &graph[node].outs).copied(), &mut lead)?
            }
            Scope::Path => self.longest(question, &reached, &mut lead)?.remove(&START).expect("it is a node"),
        };
        Ok(Proved { bound, cause: lead.map(|lead| lead.1) })
    }

    /// For each of the nodes, the most that a path from it costs up to and with the edge that leaves them all. A path
    /// goes through each component at most once, and leaves it by one edge.
    pub fn longest(
        &self,
        question: usize,
        nodes: &[NodeId],
        lead: &mut Lead,
    ) -> Result<FxHashMap<NodeId, Bound>, Unknown> {
        let graph = &self.graph;
        let mut from = FxHashMap::default();
        let mut failure = None;
        for component in graph.components(nodes, |_| true).iter().rev() {
            let edges = component.iter().flat_map(|&node| &graph[node].outs).copied();
            let (inner, exits): (Vec<_>, Vec<_>) =
                edges.partition(|&id| component.binary_search(&graph[id].to).is_ok());
            let leave = |most: Bound, &id: &EdgeId| {
                let mut cost = from.get(&graph[id].to).cloned().unwrap_or_else(Bound::zero);
                for charge in graph[id].charges.iter().filter(|charge| charge.question == question) {
                    cost = cost
                        + note(lead, charge, self.lift(id, &charge.amount).ok_or(Unknown::Cost(charge.tag))?);
                }
                Ok(most.join(&cost))
            };
            let onward = exits.iter().try_fold(Bound::zero(), leave);
            match self.cost(question, inner, lead).and_then(|within| Ok(within + onward?)) {
                Ok(cost) => from.extend(component.iter().map(|&node| (node, cost.clone()))),
                // The earliest is the one to mend first.
                Err(why) => failure = Some(why),
            }
        }
        failure.map_or(Ok(from), Err)
    }

    /// What all firings of these edges cost.
    pub fn cost(
        &self,
        question: usize,
        edges: impl IntoIterator<Item = EdgeId>,
        lead: &mut Lead,
    ) -> Result<Bound, Unknown> {
        let (scope, mut sum) = (self.scope(question), Sum::default());
        for id in edges {
            for charge in self.graph[id].charges.iter().filter(|charge| charge.question == question) {
                let blame = || match self.count(scope, id) {
                    Some(_) => Unknown::Cost(charge.tag),
                    None => self.blame(scope, id),
                };
                note(lead, charge, self.add_up(&mut sum, scope, id, &charge.amount).ok_or_else(blame)?);
            }
        }
        Ok(self.value(&sum))
    }

    /// Walks back along edges with no count until they close a cycle.
    fn blame(&self, scope: Scope, edge: EdgeId) -> Unknown {
        let (mut path, graph) = (vec![edge], &self.graph);
        let mut arrivals = FxHashMap::from_iter([(graph[edge].to, 0)]);
        let cycle = loop {
            let node = graph[path[path.len() - 1]].from;
            let open = graph[node].ins.iter().filter(|&&id| self.count(scope, id).is_none());
            match (arrivals.insert(node, path.len()), open.min_by_key(|&&id| graph[id].from)) {
                (Some(first), _) => break &path[first..],
                (None, Some(&id)) => path.push(id),
                (None, None) => break &path[path.len() - 1..],
            }
        };
        let closing = &graph[*cycle
            .iter()
            .min_by_key(|&&id| (graph[graph[id].to].is_fork, graph[id].to))
            .expect("it has an edge")];
        Unknown::Loop { head: graph[closing.to].location, tag: closing.tag }
    }
}

fn note(lead: &mut Lead, charge: &Charge, part: Bound) -> Bound {
    if lead.as_ref().is_none_or(|lead| lead.0.is_better_than(&part)) {
        *lead = Some((part.clone(), charge.tag));
    }
    part
}
