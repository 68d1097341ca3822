//! Generated systems against brute force.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use quod_its::{Condition, Options, Unknown, Var, Watch, analyse, invariants};
use quod_report::Deadline;

use crate::generate::{questions, seeds, start, system};
use crate::runs::{Runs, value};

#[test]
fn no_run_exceeds_a_bound() {
    let mut classes = BTreeMap::<String, u32>::new();
    for seed in seeds(400) {
        let rng = &mut Rng::with_seed(seed);
        let (system, last) = system(rng);
        let questions = questions(rng, last);
        let answers = analyse(
            &system,
            &questions,
            &Options { effort: 400_000, ..Options::default() },
            &Deadline::after(Duration::MAX),
        )
        .answers;
        assert!(
            !answers.iter().any(|answer| matches!(answer, Err(Unknown::Refused(_)))),
            "seed {seed}: {answers:?}"
        );
        let proved: Vec<_> = answers
            .iter()
            .enumerate()
            .filter_map(|(at, answer)| Some((at, &answer.as_ref().ok()?.bound)))
            .collect();
        proved.iter().for_each(|(_, bound)| *classes.entry(bound.growth().to_string()).or_default() += 1);
        let rounded = proved.iter().map(|(at, bound)| (*at, bound.rounded(&|_| String::new())));
        let bounds: Vec<_> =
            proved.iter().map(|(at, bound)| (*at, (*bound).clone())).chain(rounded).collect();
        let excess = Runs::new(&system, &questions).excess(&bounds, (0..12).map(|_| start(rng)));
        assert_eq!(excess, None, "seed {seed}: {system:#?}");
    }
    assert!(
        ["1", "log n", "n", "n^2", "exp"].iter().all(|&class| classes.get(class) >= Some(&5)),
        "{classes:?}"
    );
}

#[test]
fn every_state_meets_the_invariants() {
    let (mut facts, mut goals) = (0, 0);
    for seed in seeds(300) {
        let rng = &mut Rng::with_seed(seed);
        let (system, location) = system(rng);
        let [x, y, z] = [0, 1, 2].map(Var::state);
        let watch = Watch {
            location,
            variables: vec![x, y, z],
            goals: vec![Condition::at_most(x, y), Condition::unequal(z, 0)],
        };
        let found = invariants(
            &system,
            std::slice::from_ref(&watch),
            &Options::default(),
            &Deadline::after(Duration::MAX),
        )
        .remove(0);
        let proved: Vec<_> =
            watch.goals.iter().zip(&found.proved).filter(|goal| *goal.1).map(|goal| goal.0).collect();
        let mut runs = Runs::new(&system, &[]);
        for start in (0..4).map(|_| start(rng)) {
            runs.from(&start);
            for (_, state) in runs.seen.keys().filter(|state| state.0 == location) {
                let broken = found
                    .facts
                    .iter()
                    .chain(proved.iter().copied())
                    .find(|fact| !fact.holds(&value(state, &[])));
                assert_eq!(broken, None, "seed {seed}, at {state:?}");
            }
        }
        (facts, goals) = (facts + found.facts.len(), goals + proved.len());
    }
    assert!(facts > 200 && goals > 30, "{facts} facts, {goals} goals");
}
