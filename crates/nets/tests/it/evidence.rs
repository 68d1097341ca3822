//! Evidence of each kind is found where it should be, and refused once it is corrupted.

use std::time::Duration;

use quod_nets::*;
use quod_report::Run;

use crate::spec;

const LOCK: &str = "vars idle lock busy rules
    idle >= 1, lock >= 1 -> idle' = idle - 1, lock' = lock - 1, busy' = busy + 1;
    busy >= 1 -> idle' = idle + 1, lock' = lock + 1, busy' = busy - 1;
    init idle >= 1, lock = 1, busy = 0 target busy >= 2";

fn answer(problem: &Problem, run: &Run) -> Coverability {
    cover(&problem.net, &problem.targets, run, &run.deadline())
}

fn refusal(problem: &Problem, evidence: Evidence) -> String {
    check::evidence(&problem.net, &problem.targets, &evidence, &Run::default().deadline())
        .err()
        .unwrap_or_default()
}

#[test]
fn corrupted_invariants_are_refused() {
    let lock = spec(LOCK);
    let excluded = |empty, weights: Bag, traps, bound, basis| {
        let inequalities = vec![Inequality { weights, traps, bound }];
        refusal(&lock, Evidence::Invariant(Certificate::Excluded { empty, inequalities, basis }))
    };
    let sum = || vec![(1, 1), (2, 1)];
    assert_eq!(excluded(vec![], sum(), vec![], 1, vec![]), "");
    assert_eq!(excluded(vec![], sum(), vec![], 0, vec![]), "inequality 1: an initial marking breaks it");
    assert_eq!(excluded(vec![], sum(), vec![], 2, vec![]), "a target is not excluded");
    assert_eq!(excluded(vec![], vec![(2, 1)], vec![], 1, vec![]), "inequality 1: rule r1 breaks it");
    assert_eq!(excluded(vec![2], sum(), vec![], 1, vec![]), "`busy` is not always empty");
    assert_eq!(
        excluded(vec![], sum(), vec![(1, vec![1])], 1, vec![]),
        "inequality 1: rule r1 empties a trap"
    );
    assert_eq!(excluded(vec![], sum(), vec![(1, vec![2])], 1, vec![]), "inequality 1: a trap starts empty");
    assert_eq!(
        excluded(vec![], vec![], vec![], 0, vec![vec![(2, 2)]]),
        "rule r1 leads into the excluded markings"
    );
    assert_eq!(
        excluded(vec![], sum(), vec![], 1, vec![vec![(0, 9)]]),
        "the basis excludes an initial marking"
    );

    let covered =
        |markings| refusal(&lock, Evidence::Invariant(Certificate::Covered { ignored: vec![0], markings }));
    assert_eq!(covered(vec![vec![(1, 1)], vec![(2, 1)]]), "");
    assert_eq!(covered(vec![vec![(1, 1)]]), "rule r1 leaves the invariant");
    assert_eq!(covered(vec![vec![(2, 1)]]), "an initial marking is outside the invariant");
    assert_eq!(covered(vec![vec![(1, OMEGA), (2, OMEGA)]]), "a target is inside the invariant");

    let markings = vec![vec![(0, 1), (1, 1)], vec![(2, 1)]];
    assert_eq!(
        refusal(&lock, Evidence::Invariant(Certificate::Listed { markings })),
        "an initial marking is missing"
    );
}

#[test]
fn corrupted_runs_are_refused() {
    let problem = spec("vars a b rules a >= 2 -> a' = a - 1, b' = b + 1; init a = 5, b = 0 target b >= 4");
    let trace = |start, inner, outer| Trace {
        initial: vec![(0, start)],
        blocks: vec![Block { steps: vec![Step { times: inner, ..Step::once(0) }], times: outer }],
    };
    let run = |start, inner, outer| refusal(&problem, Evidence::Trace(trace(start, inner, outer)));
    assert_eq!(run(5, 2, 2), "");
    assert_eq!(run(6, 2, 2), "the run does not start in an initial marking");
    assert_eq!(run(5, 3, 1), "the run ends outside the targets");
    assert_eq!(run(5, 1, 5), "rule r1 is not enabled");
    assert_eq!(run(5, u64::MAX, u64::MAX), "a repeated rule runs out of tokens");
    let pump = Pump { stem: trace(5, 1, 1), round: vec![Step::once(0)], place: 1 };
    assert_eq!(refusal(&problem, Evidence::Pump(pump)), "the loop loses tokens");
}

#[test]
fn a_trap_proves_what_the_inequation_cannot() {
    // Each side enters only while the other is out, and the inequation cannot see a test.
    let problem = spec(
        "vars a_out a_in b_out b_in rules
        a_out >= 1, b_out >= 1 -> a_out' = a_out - 1, a_in' = a_in + 1;
        a_out >= 1, b_out >= 1 -> b_out' = b_out - 1, b_in' = b_in + 1;
        a_in >= 1 -> a_in' = a_in - 1, a_out' = a_out + 1;
        b_in >= 1 -> b_in' = b_in - 1, b_out' = b_out + 1;
        init a_out = 900, b_out = 900, a_in = 0, b_in = 0 target a_in >= 900, b_in >= 900",
    );
    let Coverability::Safe(Certificate::Excluded { inequalities, basis, .. }) =
        answer(&problem, &Run::default())
    else {
        panic!("not proved")
    };
    assert_eq!((basis.len(), &inequalities[0].traps), (0, &vec![(1, vec![0, 2])]));
}

#[test]
fn huge_counts_give_short_evidence() {
    for text in [
        "vars a b rules a >= 1 -> a' = a - 1, b' = b + 1; init a = 1000000000000, b = 0 target b >= 1000000000000",
        "vars a b c rules a >= 1 -> a' = a - 1, b' = b + 1; b >= 1 -> a' = a + 1, b' = b - 1, c' = c + 1;
         init a = 1, b = 0, c = 0 target c >= 1000000000000",
        "vars a b rules a >= 3 -> a' = a - 3, b' = b + 1; init b = 0 target b >= 1000000000000",
    ] {
        let Coverability::Covered(trace) = answer(&spec(text), &Run::default()) else { panic!("{text}") };
        assert!(trace.firings() >= 1_000_000_000_000 && trace.blocks.len() < 5);
    }
}

#[test]
fn counts_past_the_limit_give_unknown() {
    let problem = spec(
        "vars a b rules a >= 1000000000000000000 -> a' = a - 1000000000000000000, b' = b + 1;
        init b = 0 target b >= 1000",
    );
    assert!(
        matches!(answer(&problem, &Run::default()), Coverability::Unknown(why) if why.contains("tokens"))
    );
}

#[test]
fn a_zero_test_that_stays_open_is_named() {
    // `a` stays odd, which no method here can see.
    let problem = spec(
        "vars a b rules true -> a' = a + 2; a >= 2 -> a' = a - 2; a = 0 -> b' = b + 1; init a = 1, b = 0 target b >= 1",
    );
    let timed = Run { timeout: Duration::from_millis(100), ..Run::default() };
    let cramped = Run { memory_bytes: 1 << 20, ..Run::default() };
    for (run, limit) in [(timed, "time limit"), (cramped, "memory limit")] {
        let Coverability::Unknown(why) = answer(&problem, &run) else { panic!("decided") };
        assert!(why.starts_with("rule r3 tests `a`") && why.contains(limit), "{why}");
    }
}

#[test]
fn large_bounded_nets_get_bounds_from_weights() {
    let problem = spec(
        "vars a b c d rules a >= 2 -> a' = a - 2, b' = b + 1; b >= 1 -> b' = b - 1, c' = c + 2; c >= 1 -> c' = c - 1, a' = a + 1;
        init a = 1000001, b = 0, c = 0, d = 0",
    );
    let run = Run { memory_bytes: 1 << 20, ..Run::default() };
    let Boundedness::Bounded { bounds, least, .. } = bound(&problem.net, &run, &run.deadline()) else {
        panic!("no bound")
    };
    assert_eq!((bounds, least), (vec![1_000_001, 500_000, 1_000_001, 0], false));
}

#[test]
fn the_evidence_is_the_same_on_any_number_of_threads() {
    // A binary counter of 14 bits, long enough for the threads to start.
    let mut net = Net::default();
    for bit in 0..14u32 {
        net.add_place(format!("clear{bit}"), Initial::exactly(1));
        net.add_place(format!("set{bit}"), Initial::exactly(0));
        let side = |low: u32, high: u32| {
            bag((0..bit).map(|lower| (2 * lower + low, 1)).chain([(2 * bit + high, 1)]))
        };
        net.rules.push(Rule::new(format!("carry{bit}"), side(1, 0), side(0, 1)));
    }
    let targets = vec![Target::covering(bag((0..14).map(|bit| (2 * bit + 1, 1))))];
    let problem = Problem { net, targets, ..Problem::default() };
    let alone = answer(&problem, &Run::default());
    assert!(matches!(&alone, Coverability::Covered(trace) if trace.firings() == (1 << 14) - 1));
    assert!(alone == answer(&problem, &Run { jobs: 3, ..Run::default() }));
}

#[test]
fn rules_with_thousands_of_resets_are_reduced() {
    let length: Place = 3000;
    let mut net = Net::default();
    for place in 0..=length + 1 {
        net.add_place(format!("p{place}"), Initial::exactly(u64::from(place == 0)));
    }
    for _ in 0..100 {
        let moves = (1..=length).map(Move::reset).collect();
        net.rules.push(Rule { moves, ..Rule::new("", vec![(0, 1)], vec![(0, 1)]) });
    }
    net.rules.extend((0..length).map(|place| Rule::new("", vec![(place, 1)], vec![(place + 1, 1)])));
    let (run, targets) = (Run::default(), [Target::covering(vec![(length + 1, 1)])]);
    assert!(matches!(cover(&net, &targets, &run, &run.deadline()), Coverability::Safe(_)));
}
