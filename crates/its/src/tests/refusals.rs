//! For each condition of the checker, a step that fails it and would give a false bound.
//!
//! Rule k of a system is edge k, and its locations are the nodes from 2 on, in the order in which the rules name them.

use std::time::Duration;

use quod_math::Ratio;
use quod_report::{Deadline, Sources};

use crate::check::graph::{EdgeId, NodeId, START};
use crate::check::measure::{Direction, Measure};
use crate::check::potential::Potential;
use crate::check::size::{Effect, Place, Recurrence};
use crate::check::total::Scope;
use crate::check::{Checker, ClosedForm, Congruence, Refinement, Step};
use crate::meter::Meter;
use crate::{Poly, Question, Var, koat};

const HEAD: NodeId = NodeId(2);
const DOWN: &str = "f(X, Y) -> f(X - 1, Y) :|: X > 0";
const STILL: &str = "f(X, Y) -> f(X, Y) :|: X > 0 && Y >= 0";
const EITHER: &str = "f(X, Y) -> f(X - 1, Y) :|: X > 0  f(X, Y) -> f(X + 1, Y - 1) :|: Y > 0";
/// Edge 1 leads to the fork, which is node 3, and edges 2 and 3 lead back.
const TWICE: &str = "f(X, Y) -> Com_2(f(X - 1, Y), f(X - 1, Y)) :|: X > 0";

fn x() -> Poly {
    Var::state(0).into()
}

fn y() -> Poly {
    Var::state(1).into()
}

#[track_caller]
fn refused(rules: &str, step: Step, why: &str) {
    let (mut sources, deadline) = (Sources::default(), Deadline::after(Duration::MAX));
    let file = sources.add("a.koat", format!("(STARTTERM (FUNCTIONSYMBOLS f)) (RULES {rules})"));
    let (system, meter) = (koat::parse(&sources, file).unwrap().system, Meter::new(u64::MAX, &deadline));
    let mut checker = Checker::new(&system, &[Question::Total(koat::STEPS)], &[], &meter);
    checker.apply(&Step::Once(vec![EdgeId(0)])).unwrap();
    assert_eq!(checker.apply(&step), Err(why), "{step:?}");
}

/// Counts edge 1 with one function at the head.
fn potential(measure: Measure, function: Poly) -> Potential {
    let (region, counted) = ([(HEAD, vec![function])].into(), [(EdgeId(1), Poly::ONE)].into());
    Potential { scope: Scope::Path, measure, region, counted, rises: [].into() }
}

#[test]
fn rewrites() {
    let [first, second, third] = [1, 2, 3].map(EdgeId);
    refused(DOWN, Step::Remove(first), "the guard may hold");
    refused(DOWN, Step::Remove(third), "there is no such edge");
    refused(DOWN, Step::Chain(HEAD), "the node must stay");
    refused(TWICE, Step::Chain(NodeId(3)), "the node must stay");
    refused(DOWN, Step::Abandon(vec![HEAD]), "an edge leads to the node");
    refused(DOWN, Step::Abandon(vec![START]), "there is no such node");
    refused(DOWN, Step::Weaken(first, vec![x() - 2]), "the guard does not entail the new one");
    refused(EITHER, Step::Subsume(first, second), "the edges differ");
    refused(TWICE, Step::Subsume(second, third), "the edges differ");
    refused(
        &format!("{DOWN}  f(X, Y) -> f(X - 1, Y)"),
        Step::Subsume(first, second),
        "the first guard is narrower",
    );
    refused(
        EITHER,
        Step::Merge(vec![first, second], vec![x() - Var::temporary(0)]),
        "an edge does not meet the new guard",
    );
    refused(EITHER, Step::Merge(vec![EdgeId(0), first], vec![]), "the edges differ");
    refused(
        EITHER,
        Step::Merge(vec![first], vec![Var::temporary(7).into()]),
        "the guard has an unknown variable",
    );
    refused(TWICE, Step::Merge(vec![second, third], vec![]), "there is nothing to merge");
    refused(TWICE, Step::Split(second, x()), "each edge of a fork must fire");
    refused(DOWN, Step::Split(first, y()), "a variable is not live");
    let astray = Refinement { copies: vec![NodeId(3)], turns: vec![(EdgeId(0), None, 0)] };
    refused(TWICE, Step::Refine(astray), "an edge must lead to a copy of its target");
}

#[test]
fn invariants() {
    refused(DOWN, Step::Invariants(vec![(HEAD, vec![x()])]), "an edge does not keep an invariant");
    refused(DOWN, Step::Invariants(vec![(START, vec![(-1).into()])]), "there is no such node");
    refused(
        DOWN,
        Step::Invariants(vec![(HEAD, vec![y() * y()])]),
        "a claim is on a variable that is not live",
    );
    let even =
        |reasons| Step::Congruences(vec![Congruence { node: HEAD, poly: x(), modulus: 2.into(), reasons }]);
    refused(DOWN, even(vec![]), "each edge needs a reason");
    refused(DOWN, even(vec![(x(), None), (x() - 1, None)]), "that is no multiple");
    refused(DOWN, even(vec![(Poly::ZERO, Some(0)); 2]), "the claim is on something else");
    refused(DOWN, even(vec![(Poly::ZERO, None); 2]), "an edge does not keep a congruence");
}

#[test]
fn totals() {
    const WRONG_WAY: &str = "an edge moves a function the wrong way";
    let (linear, step) = (|function| potential(Measure::Linear, function), Step::Potential);
    refused(DOWN, Step::Once(vec![EdgeId(1)]), "one edge can follow another");
    refused(DOWN, Step::Once(vec![EdgeId(0), EdgeId(1)]), "one edge can follow another");
    refused(DOWN, Step::Pass(Scope::Path, EdgeId(1), Poly::ONE), "an edge has no total");
    refused(DOWN, step(linear(x() - 1)), WRONG_WAY);
    refused(STILL, step(linear(x())), WRONG_WAY);
    refused(EITHER, step(linear(x())), WRONG_WAY);
    refused(
        EITHER,
        step(Potential { rises: [(EdgeId(2), Some(Poly::ONE))].into(), ..linear(x()) }),
        "an edge has no total",
    );
    refused(
        STILL,
        step(Potential { rises: [(EdgeId(1), None)].into(), ..linear(x()) }),
        "this edge cannot rise",
    );
    refused(
        STILL,
        step(Potential { region: [].into(), ..linear(x()) }),
        "a counted edge starts outside the region",
    );
    refused(STILL, step(potential(Measure::Strides(Poly::ZERO), Poly::ZERO)), WRONG_WAY);
    refused(STILL, step(potential(Measure::Growing(Ratio::ONE), x())), "the measure makes no progress");
    refused(
        STILL,
        step(potential(Measure::Quotient(Ratio::ONE, Ratio::ONE), x())),
        "the measure makes no progress",
    );
    refused(DOWN, step(potential(Measure::Root, x())), "a node has too few functions or too many");
    refused(DOWN, step(potential(Measure::Strides(x()), x())), "an edge changes the stride");
    refused(
        DOWN,
        step(potential(Measure::Triangular(Direction::Down), x() + Poly::from(Ratio::new(1, 2)))),
        "this sum needs integers",
    );
    refused(
        DOWN,
        step(Potential { counted: [(EdgeId(1), x())].into(), ..potential(Measure::Phases(1), x()) }),
        "this measure only counts",
    );
    let shared = |measure| {
        let region = [(HEAD, vec![x()]), (NodeId(3), vec![x() - 1])].into();
        step(Potential { scope: Scope::Tree, region, ..potential(measure, x()) })
    };
    refused(TWICE, shared(Measure::Linear), "the branches get more than there is");
    refused(TWICE, shared(Measure::Phases(1)), "the branches cannot share");
}

#[test]
fn sizes() {
    refused(DOWN, Step::Parts(Place::Edge(EdgeId(1)), x(), vec![1.into()]), "the parts may be less");
    refused(DOWN, Step::Parts(Place::Node(HEAD), x(), vec![x()]), "an expression has no size");
    let by = |carried, rest| {
        let effects = vec![Effect { carried: vec![], rest: vec![-x()] }, Effect { carried, rest }];
        Step::Recurrence(Recurrence { members: vec![(HEAD, -x(), effects)] })
    };
    refused(
        DOWN,
        Step::Recurrence(Recurrence { members: vec![(HEAD, x(), vec![])] }),
        "each edge needs an effect",
    );
    refused(DOWN, by(vec![(vec![0], Ratio::ONE)], vec![]), "an edge has a greater effect");
    refused(DOWN, by(vec![(vec![0], Ratio::ONE)], vec![Poly::ONE]), "an edge has no total");
    refused(DOWN, by(vec![(vec![0], Ratio::NEG_ONE)], vec![]), "a member is turned round");
    refused(DOWN, by(vec![(vec![0, 0], Ratio::ONE)], vec![]), "a member of a product may be negative");
    refused(DOWN, by(vec![(vec![1], Ratio::ONE)], vec![]), "no such member");
}

#[test]
fn closed_forms() {
    let form = |edges: &[usize], parts: &[(i64, Poly)]| {
        let atoms = vec![parts.iter().map(|(base, part)| ((*base).into(), part.clone())).collect()];
        Step::ClosedForm(ClosedForm {
            scope: Scope::Path,
            node: HEAD,
            edges: edges.iter().map(|&id| EdgeId(id)).collect(),
            atoms,
        })
    };
    refused(STILL, form(&[1], &[(1, x())]), "the loop may go on for ever");
    refused(DOWN, form(&[1], &[(1, -x())]), "the loop may go on for ever");
    refused(DOWN, form(&[0], &[(1, x())]), "an edge is no loop at the node");
    refused(DOWN, form(&[1], &[(2, x())]), "a part has no closed form");
    refused(EITHER, form(&[1, 2], &[(1, x())]), "the edges differ on a part");
    refused(DOWN, form(&[1], &[(1, x()), (2, Poly::ZERO)]), "the bases must fall");
    refused("f(X) -> f(-X) :|: X * X > 0", form(&[1], &[(-1, x())]), "a base must be a natural number");
}
