//! Intervals against known probabilities, and paving against the points it claims to cover.

use fastrand::Rng;
use quod_count::sampled::*;
use quod_math::{Interval, Rational};
use quod_report::Run;

const UNIFORM: Law = Law::Uniform(Ends::exactly(Interval { low: 0.0, high: 1.0 }));
const NORMAL: Law = Law::STANDARD_NORMAL;

/// `f(x_1) + ... + f(x_n) <= limit`, or its negation.
fn sum_of(f: Option<Unary>, law: Law, n: u32, limit: f64, holds: bool) -> Tape {
    repeated(1, f, law, n, limit, holds)
}

/// The same twice, which is no case for a convolution.
fn sampled_sum_of(f: Option<Unary>, law: Law, n: u32, limit: f64, holds: bool) -> Tape {
    repeated(2, f, law, n, limit, holds)
}

fn repeated(times: usize, f: Option<Unary>, law: Law, n: u32, limit: f64, holds: bool) -> Tape {
    let mut terms = Terms::default();
    let mut sum = Linear::constant(Rational::ZERO);
    for index in 0..n {
        let x = terms.add(Node::Variable { index, integer: false });
        sum = sum.plus(&Rational::ONE, &Linear::of(f.map_or(x, |f| terms.add(Node::Unary(f, x)))));
    }
    let (left, right) = (terms.add(Node::RealSum(sum)), terms.add(Node::Float(limit.to_bits())));
    let atoms = vec![Atom { left, comparison: Comparison::AtMost, right, holds }; times];
    Tape::compile(&terms, &Clause { variables: (0..n).map(|index| (index, law)).collect(), atoms }).unwrap()
}

fn narrowed(tape: &Tape, share: f64, risk: f64, seed: u64) -> Estimator {
    let (mut estimator, run) = (Estimator::new(tape.clone(), seed), Run::default());
    for round in 0..8 {
        estimator.narrow(share, 0.0, 1e7 * 2f64.powi(round), risk, &run, &run.deadline());
    }
    estimator
}

#[test]
fn sums_of_independent_parts_get_certain_bounds() {
    let chi_square = |limit: f64| (-limit / 2.0).exp() * (1.0 + limit / 2.0 + limit * limit / 8.0);
    let shifted = Law::Uniform(Ends::exactly(Interval { low: -3.0, high: -2.0 }));
    for (tape, truth) in [
        (sum_of(Some(Unary::Square), NORMAL, 6, 14.0, false), chi_square(14.0)),
        (sum_of(Some(Unary::Square), NORMAL, 6, 2.0, true), 1.0 - chi_square(2.0)),
        (sum_of(Some(Unary::Square), NORMAL, 6, 60.0, false), chi_square(60.0)),
        (sum_of(Some(Unary::Square), UNIFORM, 8, 1.0, true), std::f64::consts::PI.powi(4) / 24.0 / 256.0),
        (sum_of(Some(Unary::Log), UNIFORM, 3, -9.0, true), 50.5 * (-9f64).exp()),
        (sum_of(None, NORMAL, 4, 5.0, false), 0.006209665325776132),
        (sum_of(Some(Unary::Abs), shifted, 5, 11.0, true), 1.0 / 120.0),
    ] {
        let estimator = narrowed(&tape, 0.02, 0.001, 1);
        assert!(estimator.is_convolved && estimator.looks == 0, "{truth}");
        let interval = estimator.interval;
        assert!(interval.contains(truth) && interval.width() < 0.021 * truth, "{interval:?} for {truth}");
    }
}

/// The sums of floors have atoms, so it matters which way each bound counts a tie.
#[test]
fn a_convolution_holds_the_truth_at_every_limit() {
    let law = Law::Uniform(Ends::exactly(Interval { low: -1.0, high: 2.0 }));
    for (limit, holds) in
        (-9..=9).flat_map(|halves| [true, false].map(|holds| (f64::from(halves) / 2.0, holds)))
    {
        let sum = |code: i32| (0..4).map(|digit| code / 3i32.pow(digit) % 3 - 1).sum::<i32>();
        let truth = (0..81).filter(|&code| (f64::from(sum(code)) <= limit) == holds).count() as f64 / 81.0;
        let interval = narrowed(&sum_of(Some(Unary::Floor), law, 4, limit, holds), 0.2, 1e-9, 1).interval;
        assert!(interval.contains(truth), "{interval:?} for {truth}");
    }
}

#[test]
fn intervals_hold_the_truth_as_often_as_they_claim() {
    let ball = sampled_sum_of(Some(Unary::Square), UNIFORM, 4, 1.0, true);
    let erlang = sampled_sum_of(None, Law::Exponential(0.0), 3, 9.0, false);
    for (tape, truth) in [(ball, std::f64::consts::PI.powi(2) / 32.0), (erlang, 50.5 * (-9f64).exp())] {
        let runs: Vec<_> = (0..150).map(|seed| narrowed(&tape, 0.1, 0.3, seed)).collect();
        assert!(runs.iter().all(|run| run.looks > 0 && run.interval.width() < 0.11 * truth));
        assert!(runs.iter().filter(|run| !run.interval.contains(truth)).count() <= 45);
        let mean = runs.iter().map(|run| run.estimate).sum::<f64>() / 150.0;
        assert!((mean / truth - 1.0).abs() < 0.005, "{mean} for {truth}");
    }
}

#[test]
fn rare_events_in_many_dimensions_are_measured() {
    // Six deviations of a sum of 16 normals, and the corner of a cube in 12 dimensions.
    let tail = sampled_sum_of(None, NORMAL, 16, 24.0, false);
    for (tape, truth) in
        [(tail, 9.865876450377e-10), (sampled_sum_of(None, UNIFORM, 12, 1.0, true), 1.0 / 479001600.0)]
    {
        let estimator = narrowed(&tape, 0.1, 0.001, 1);
        assert!(estimator.used_importance_sampling());
        assert!(
            estimator.interval.contains(truth) && estimator.interval.width() < 0.11 * truth,
            "{:?}",
            estimator.interval
        );
    }
}

#[test]
fn paving_agrees_with_plain_sampling_on_random_expressions() {
    use {Binary::*, Unary::*};
    for seed in 0..400 {
        let (mut random, mut terms) = (Rng::with_seed(seed), Terms::default());
        let integer = terms.add(Node::Variable { index: 2, integer: true });
        let mut pool: Vec<Term> =
            (0..2).map(|index| terms.add(Node::Variable { index, integer: false })).collect();
        pool.extend(
            [Node::Convert { integer, single: false }, Node::Float(2f64.to_bits())]
                .map(|node| terms.add(node)),
        );
        for _ in 0..5 {
            let (a, b) = (pool[random.usize(..pool.len())], pool[random.usize(..pool.len())]);
            let unary = [Negate, Abs, Square, Sqrt, Exp, Log, Sin, Cos, Tan, Floor, Ceil][random.usize(..11)];
            let binary =
                [Add, Subtract, Multiply, Divide, Remainder, Pow, Atan2, Min, Max][random.usize(..9)];
            pool.push(terms.add(if random.bool() {
                Node::Unary(unary, a)
            } else {
                Node::Binary(binary, a, b)
            }));
        }
        let comparison = [Comparison::Less, Comparison::AtMost, Comparison::Equal][random.usize(..3)];
        let atoms =
            vec![Atom { left: pool[8], comparison, right: pool[random.usize(..8)], holds: random.bool() }];
        let variables = vec![(0, NORMAL), (1, Law::Exponential(0.0)), (2, Law::Integers(-3, 3))];
        let tape = Tape::compile(&terms, &Clause { variables, atoms }).unwrap();
        let (mut estimator, run) = (Estimator::new(tape.clone(), seed), Run::default());
        estimator.narrow(0.0, 0.01, 3e5, 1e-6, &run, &run.deadline());
        let plain =
            statistics::mean_within(plain_hits(&tape, 20_000, seed, &run).unwrap() as f64, 20_000, 1e-6);
        assert!(
            !plain.meet(estimator.interval).is_empty(),
            "seed {seed}: {plain:?} {:?}",
            estimator.interval
        );
    }
}
