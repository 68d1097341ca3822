//! Corrupted certificates. The checker must refuse a step, or else what it then gives must still hold of every run.

use std::time::Duration;

use fastrand::Rng;
use quod_math::Ratio;
use quod_report::Deadline;

use super::generate::{self, change, nudge, nudge_one};
use super::runs;
use crate::check::graph::{EdgeId, NodeId};
use crate::check::measure::{Direction, Measure};
use crate::check::total::Scope;
use crate::check::{Checker, Step};
use crate::meter::Meter;
use crate::search::Search;
use crate::{Poly, Var};

fn corrupt(rng: &mut Rng, step: &mut Step, checker: &Checker) {
    let graph = checker.graph();
    let edge = rng.choice(Vec::from_iter(graph.edges())).unwrap_or(EdgeId(0));
    let node = NodeId(rng.usize(..=graph.nodes().len()));
    match step {
        Step::Slice => *step = Step::Remove(edge),
        Step::Chain(own) => *own = node,
        Step::Abandon(nodes) => nodes.push(node),
        Step::Remove(own) | Step::Subsume(_, own) => *own = edge,
        Step::Weaken(_, atoms) | Step::Merge(_, atoms) => {
            atoms.push(Poly::from(Var::state(rng.u32(..4))) * rng.i64(-1..2))
        }
        Step::Split(_, poly) | Step::Pass(_, _, poly) => nudge(rng, poly),
        Step::Refine(refinement) => refinement.turns.push((edge, None, 0)),
        Step::Invariants(claims) => nudge_one(rng, claims.iter_mut().flat_map(|claim| &mut claim.1)),
        Step::Congruences(claims) => claims.iter_mut().for_each(|claim| claim.modulus += 1.into()),
        Step::Once(edges) | Step::Forget(edges) => edges.push(edge),
        Step::Parts(_, _, parts) => nudge_one(rng, parts),
        Step::ClosedForm(form) if rng.bool() => _ = form.edges.insert(edge),
        Step::ClosedForm(form) => nudge_one(rng, form.atoms.iter_mut().flatten().map(|part| &mut part.1)),
        Step::Recurrence(recurrence) => {
            let effects = Vec::from_iter(recurrence.members.iter_mut().flat_map(|member| &mut member.2));
            match (rng.choice(effects), rng.u8(..3)) {
                (Some(effect), 0) => effect.carried.clear(),
                (Some(effect), 1) => effect.rest.clear(),
                (effect, _) => {
                    effect.into_iter().flat_map(|it| &mut it.carried).for_each(|it| it.1 = Ratio::ONE)
                }
            }
        }
        Step::Potential(potential) => match rng.u8(..7) {
            0 => _ = potential.counted.insert(edge, Poly::ONE),
            1 => potential.rises.clear(),
            2 => potential.scope = Scope::Tree,
            3 => {
                let (one, two) = (Ratio::ONE, Ratio::from(2));
                let measures = [
                    Measure::Linear,
                    Measure::Levels(one.clone()),
                    Measure::Levels(&one / &two),
                    Measure::Growing(two),
                    Measure::Triangular(Direction::Up),
                    Measure::Strides(Var::state(rng.u32(..4)).into()),
                    Measure::Strides(Poly::ZERO),
                    Measure::Quotient(one, 9.into()),
                ];
                potential.measure = rng.choice(measures).unwrap()
            }
            4 => potential.region.values_mut().flatten().for_each(|function| *function = Poly::ZERO),
            _ => nudge_one(rng, potential.region.values_mut().flatten()),
        },
    }
}

#[test]
fn a_corrupted_certificate_is_refused_or_still_true() {
    let (deadline, mut refused, mut taken) = (Deadline::after(Duration::MAX), 0, 0);
    for seed in generate::seeds(300) {
        let rng = &mut Rng::with_seed(seed);
        let (system, last) = generate::system(rng);
        let (questions, meter) = (generate::questions(rng, last), Meter::new(200_000, &deadline));
        let mut search = Search::new(&system, &questions, &[], &meter);
        search.simplify(rng.bool().then_some(1));
        search.bound();
        let certificate: Vec<Step> = search.certificate().cloned().collect();
        let is_answered = (0..questions.len()).any(|question| search.checker().answer(question).is_ok());
        for trial in 0..if is_answered { 8 } else { 0 } {
            let (mut system, meter) = (system.clone(), Meter::new(u64::MAX, &deadline));
            let victim = (trial % 2 == 0).then(|| rng.usize(..certificate.len()));
            // A certificate is also wrong if it is for a slightly different system.
            victim.is_none().then(|| change(rng, &mut system));
            let (mut checker, mut is_refused) = (Checker::new(&system, &questions, &[], &meter), false);
            for (at, mut step) in certificate.iter().cloned().enumerate() {
                (victim == Some(at)).then(|| corrupt(rng, &mut step, &checker));
                // Going on after a refusal offers the later steps to a graph that they were not made for.
                is_refused |= checker.apply(&step).is_err();
            }
            *if is_refused { &mut refused } else { &mut taken } += 1;
            let bounds: Vec<_> =
                (0..questions.len()).filter_map(|at| Some((at, checker.answer(at).ok()?.bound))).collect();
            let excess =
                runs::Runs::new(&system, &questions).excess(&bounds, (0..4).map(|_| generate::start(rng)));
            assert_eq!(excess, None, "seed {seed}, trial {trial}: {system:#?}");
        }
    }
    assert!(refused > 300 && taken > 300, "{refused} refused, {taken} taken");
}
