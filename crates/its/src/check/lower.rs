//! From a system and its questions to a graph.

use rustc_hash::FxHashMap;

use super::graph::{Charge, Edge, Graph, Node, NodeId, SINK, START};
use super::guard::Guard;
use crate::{Condition, Location, Poly, Question, System, Tag, Target, Transition, Var, Watch};

/// Each `!=` doubles an edge. Further ones in the same guard are ignored.
const MOST_DISEQUATIONS: usize = 4;

struct Lowering {
    graph: Graph,
    nodes: FxHashMap<Location, NodeId>,
}

/// A question of size becomes an edge that ends the run and costs that size.
pub fn lower(system: &System, questions: &[Question], watches: &[Watch]) -> Graph {
    let mut this = Lowering { graph: Graph::new(), nodes: FxHashMap::default() };
    let bare = |from, to| Edge {
        from,
        to,
        guard: Guard::default(),
        update: vec![],
        charges: vec![],
        tag: Tag::default(),
    };
    let first = bare(START, this.node(system.start));
    this.add(first, &system.precondition);
    for transition in &system.transitions {
        let (from, tag) = (this.node(transition.from), transition.tag);
        let edge = Edge { charges: charges(transition, questions), tag, ..bare(from, SINK) };
        let mut temporaries = temporaries(transition);
        let mut next = temporaries.last().map_or(0, |last| last.index() + 1);
        let updates: Vec<_> =
            transition.targets.iter().map(|target| update(target, &mut next, &mut temporaries)).collect();
        match &transition.targets[..] {
            [] => this.add(edge, &transition.guard),
            [only] => {
                let to = this.node(only.location);
                this.add(Edge { to, update: updates.concat(), ..edge }, &transition.guard)
            }
            targets => {
                // The branches share the temporaries, so the fork keeps them in variables that the system cannot name.
                let kept =
                    |var: Var| temporaries.binary_search(&var).map_or(var, |at| Var::hidden(at as u32));
                let fork =
                    this.graph.add_node(Node { location: transition.from, is_fork: true, ..Node::default() });
                let update = temporaries.iter().map(|&var| (kept(var), var.into())).collect();
                this.add(Edge { to: fork, update, ..edge }, &transition.guard);
                let guard =
                    Guard::new(transition.guard.iter().flat_map(atoms).map(|atom| atom.renamed(kept)));
                for (target, update) in targets.iter().zip(updates) {
                    let update = update.into_iter().map(|(var, value)| (var, value.renamed(kept))).collect();
                    let branch =
                        Edge { guard: guard.clone(), update, tag, ..bare(fork, this.node(target.location)) };
                    this.graph.add(branch);
                }
            }
        }
    }
    for (question, asked) in questions.iter().enumerate() {
        if let Question::Size(location, amount) = asked {
            let charges = vec![Charge { question, amount: amount.clone(), tag: Tag::default() }];
            let edge = Edge { charges, ..bare(this.node(*location), SINK) };
            this.add(edge, &[]);
        }
    }
    for watch in watches {
        let goals = watch.goals.iter().flat_map(|goal| goal.poly().variables());
        let variables = watch.variables.iter().copied().chain(goals).filter(|var| !var.is_temporary());
        let node = this.node(watch.location);
        this.graph.node_mut(node).watched.get_or_insert_default().extend(variables);
    }
    let mut graph = this.graph;
    let in_branch = graph.reach(graph.nodes().filter(|&node| graph[node].is_fork), true);
    for (stage, nodes) in graph.components(&Vec::from_iter(graph.nodes()), |_| true).into_iter().enumerate() {
        for node in nodes {
            (graph.node_mut(node).stage, graph.node_mut(node).is_in_branch) = (stage, in_branch[node.0]);
        }
    }
    graph
}

impl Lowering {
    fn node(&mut self, location: Location) -> NodeId {
        *self
            .nodes
            .entry(location)
            .or_insert_with(|| self.graph.add_node(Node { location, ..Node::default() }))
    }

    fn add(&mut self, edge: Edge, guard: &[Condition]) {
        let mut cases = vec![Guard::new(guard.iter().flat_map(atoms))];
        for condition in guard.iter().filter(|it| matches!(it, Condition::NonZero(_))).take(MOST_DISEQUATIONS)
        {
            let sides = [condition.poly().complement(), (-condition.poly()).complement()];
            cases = cases.iter().flat_map(|case| sides.iter().map(|side| case.and([side]))).collect();
        }
        for guard in cases {
            self.graph.add(Edge { guard, ..edge.clone() }.normalised());
        }
    }
}

/// What is at least 0 if the condition holds.
pub fn atoms(condition: &Condition) -> Vec<Poly> {
    match condition {
        Condition::NonNegative(poly) => vec![poly.clone()],
        Condition::Zero(poly) => vec![poly.clone(), -poly],
        Condition::NonZero(_) => vec![],
    }
}

fn charges(transition: &Transition, questions: &[Question]) -> Vec<Charge> {
    let of = |(question, asked): (usize, &Question)| {
        let (Question::Total(wanted) | Question::Deepest(wanted)) = asked else { return None };
        let amount =
            transition.costs.iter().filter(|cost| cost.0 == *wanted).map(|cost| cost.1.clone()).sum();
        Some(Charge { question, amount, tag: transition.tag })
    };
    questions.iter().enumerate().filter_map(of).collect()
}

/// Sorted.
fn temporaries(transition: &Transition) -> Vec<Var> {
    let values = transition.targets.iter().flat_map(|target| &target.updates).map(|update| &update.1);
    let in_polys = transition.guard.iter().map(Condition::poly).chain(values).flat_map(Poly::variables);
    let in_costs = transition.costs.iter().flat_map(|cost| cost.1.variables());
    let mut all: Vec<Var> = in_polys.chain(in_costs).filter(|var| var.is_temporary()).collect();
    all.sort_unstable();
    all.dedup();
    all
}

/// A value that may not be an integer becomes a new temporary.
fn update(target: &Target, next: &mut u32, temporaries: &mut Vec<Var>) -> Vec<(Var, Poly)> {
    let mut update = target.updates.clone();
    update.sort_by_key(|update| update.0);
    assert!(update.is_sorted_by(|a, b| a.0 < b.0), "a target sets a variable twice");
    assert!(update.iter().all(|update| !update.0.is_temporary()), "a target sets a temporary");
    for (_, value) in update.iter_mut().filter(|update| !update.1.is_integral()) {
        temporaries.push(Var::temporary(*next));
        (*value, *next) = (Var::temporary(*next).into(), *next + 1);
    }
    update
}
