//! Generated systems against brute force. `QUOD_ITS_SEEDS=FIRST..LAST` runs other seeds.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use fastrand::Rng;
use quod_its::{Bound, Condition, Options, Question, Unknown, Var, Watch, analyse, invariants};
use quod_report::Deadline;

use crate::generate::{BYTES, STEPS, VARIABLES, system};
use crate::runs::{Runs, value};

fn seeds(count: u64) -> Range<u64> {
    let Ok(range) = std::env::var("QUOD_ITS_SEEDS") else { return 0..count };
    let (first, last) = range.split_once("..").unwrap();
    first.parse().unwrap()..last.parse().unwrap()
}

fn start(rng: &mut Rng) -> Vec<i64> {
    let most = [2, 6, 13][rng.usize(..3)];
    (0..VARIABLES).map(|_| rng.i64(-most / 2..=most)).collect()
}

#[test]
fn no_run_exceeds_a_bound() {
    let mut classes = BTreeMap::<String, u32>::new();
    for seed in seeds(400) {
        let rng = &mut Rng::with_seed(seed);
        let (system, last) = system(rng);
        let size = Question::Size(last, Bound::positive(Var::state(0)));
        let mut questions =
            vec![Question::Total(STEPS), Question::Total(BYTES), Question::Deepest(STEPS), size];
        rng.shuffle(&mut questions);
        questions.truncate(rng.usize(1..=4));
        let answers =
            analyse(&system, &questions, &Options { effort: 400_000 }, &Deadline::after(Duration::MAX))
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
        let mut runs = Runs::new(&system, &questions);
        for start in (0..if proved.is_empty() { 0 } else { 12 }).map(|_| start(rng)) {
            let Some(reached) = runs.from(&start) else { continue };
            for &(at, exact) in &proved {
                for bound in [exact, &exact.rounded(&|_| String::new())] {
                    let (question, cost, most) =
                        (&questions[at], reached[at], bound.evaluate(&value(&start, &[])));
                    assert!(
                        cost <= most * (1.0 + 1e-7),
                        "seed {seed}: {question:?} is {cost} from {start:?}, above {bound:?}\n{system:#?}"
                    );
                }
            }
        }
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
