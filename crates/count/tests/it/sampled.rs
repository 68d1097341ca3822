//! Intervals against known probabilities, and paving against the points it claims to cover.

use fastrand::Rng;
use quod_count::sampled::*;
use quod_math::{Interval, Rational};
use quod_report::Run;

const UNIFORM: Law = Law::Uniform(Ends::exactly(Interval { low: 0.0, high: 1.0 }));
const NORMAL: Law = Law::STANDARD_NORMAL;

/// `f(x_1) + ... + f(x_n) <= limit`, or its negation.
fn sum_of(f: Option<Unary>, law: Law, n: u32, limit: f64, holds: bool) -> Tape {
    let mut terms = Terms::default();
    let mut sum = Linear::constant(Rational::ZERO);
    for index in 0..n {
        let x = terms.add(Node::Variable { index, integer: false });
        sum = sum.plus(&Rational::ONE, &Linear::of(f.map_or(x, |f| terms.add(Node::Unary(f, x)))));
    }
    let (left, right) = (terms.add(Node::RealSum(sum)), terms.add(Node::Float(limit.to_bits())));
    let atoms = vec![Atom { left, comparison: Comparison::AtMost, right, holds }];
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
fn intervals_hold_the_truth_as_often_as_they_claim() {
    let ball = sum_of(Some(Unary::Square), UNIFORM, 4, 1.0, true);
    let erlang = sum_of(None, Law::Exponential(0.0), 3, 9.0, false);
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
    let tail = sum_of(None, NORMAL, 16, 24.0, false);
    for (tape, truth) in
        [(tail, 9.865876450377e-10), (sum_of(None, UNIFORM, 12, 1.0, true), 1.0 / 479001600.0)]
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
