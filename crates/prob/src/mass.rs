//! Probabilities as exact fractions times polynomials in the clauses that can only be estimated.
//!
//! The polynomials have no negative coefficient, so the clauses' lower ends give a lower end, and their upper ends an
//! upper one. That holds however many paths share a clause, which a sum of variances would not.

use quod_count::sampled::statistics::{share_of_look, subseed};
use quod_count::sampled::{Estimator, Tape};
use quod_math::{Interval, Rational};
use quod_report::{Deadline, Run};
use rustc_hash::FxHashMap;

use crate::scaled::{Scaled, log2};

/// A place in the [`Circuit`].
pub type Gate = usize;

#[derive(Clone)]
pub struct Mass {
    pub exact: Rational,
    pub uncertain: Option<Gate>,
}

/// A sum of masses.
#[derive(Clone, Default)]
pub struct Tally {
    exact: Rational,
    uncertain: FxHashMap<Gate, Rational>,
}

/// What is known of a sum of masses.
#[derive(Clone, Default)]
pub struct Bounds {
    pub low: Rational,
    pub estimate: Rational,
    pub high: Rational,
}

enum Node {
    /// With its share of the risk, and the probability of the tails that the estimator takes as given.
    Clause(Box<Estimator>, Option<f64>, Scaled),
    Product(Gate, Gate),
    Mean([(Scaled, Option<Gate>); 2]),
}

pub struct Circuit {
    nodes: Vec<Node>,
    /// Each gate's interval and estimate.
    values: Vec<Scaled>,
    products: FxHashMap<(Gate, Gate), Gate>,
    /// The chance that any interval misses, which the clauses share in the order in which they are first sampled.
    risk: f64,
    risks_given: u32,
    seed: u64,
    pub bytes: usize,
}

impl Default for Mass {
    fn default() -> Mass {
        Mass { exact: Rational::ONE, uncertain: None }
    }
}

impl Tally {
    pub fn add(&mut self, mass: &Mass) {
        *mass.uncertain.map_or(&mut self.exact, |gate| self.uncertain.entry(gate).or_default()) +=
            &mass.exact;
    }

    pub fn absorb(&mut self, times: &Rational, other: &Tally) {
        self.exact += times * &other.exact;
        other
            .uncertain
            .iter()
            .for_each(|(&gate, share)| *self.uncertain.entry(gate).or_default() += times * share);
    }

    pub fn uncertain_parts(&self) -> usize {
        self.uncertain.len()
    }

    pub fn is_exact(&self) -> bool {
        self.uncertain.is_empty()
    }
}

impl Bounds {
    pub fn exactly(value: Rational) -> Bounds {
        Bounds { low: value.clone(), estimate: value.clone(), high: value }
    }

    /// `self + factor * other`, end by end.
    pub fn plus(&self, factor: &Rational, other: &Bounds) -> Bounds {
        let end = |a: &Rational, b: &Rational| if factor.is_one() { a + b } else { a + factor * b };
        Bounds {
            low: end(&self.low, &other.low),
            estimate: end(&self.estimate, &other.estimate),
            high: end(&self.high, &other.high),
        }
    }

    pub fn of(interval: Interval, estimate: f64) -> Bounds {
        let exactly = |value: f64| Rational::try_from(value.max(0.0)).expect("a probability is finite");
        Bounds { low: exactly(interval.low), estimate: exactly(estimate), high: exactly(interval.high) }
    }
}

pub fn float(value: &Rational) -> f64 {
    value.to_f64().value()
}

impl Circuit {
    pub fn new(risk: f64, seed: u64) -> Circuit {
        Circuit {
            nodes: vec![],
            values: vec![],
            products: FxHashMap::default(),
            risk,
            risks_given: 0,
            seed,
            bytes: 0,
        }
    }

    fn push(&mut self, node: Node) -> Gate {
        self.bytes += 150 + if let Node::Clause(estimator, ..) = &node { estimator.bytes() } else { 0 };
        self.values.push(self.evaluate(&node));
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    fn value(&self, gate: Option<Gate>) -> Scaled {
        gate.map_or(Scaled::ONE, |gate| self.values[gate])
    }

    fn evaluate(&self, node: &Node) -> Scaled {
        match node {
            Node::Clause(estimator, _, tails) => {
                Scaled::new(estimator.interval, estimator.estimate).times(*tails)
            }
            Node::Product(a, b) => self.values[*a].times(self.values[*b]),
            Node::Mean(parts) => {
                let [a, b] = parts.map(|(share, gate)| share.times(self.value(gate)));
                a.plus(b)
            }
        }
    }

    pub fn clause(&mut self, mut tape: Tape, deadline: &Deadline) -> Gate {
        let tails = tape.condition_on_tails().map_or(Scaled::ONE, Scaled::exp);
        let mut estimator = Box::new(Estimator::new(tape, subseed(self.seed, self.nodes.len() as u64)));
        estimator.survey(deadline);
        self.push(Node::Clause(estimator, None, tails))
    }

    pub fn estimator(&self, clause: Gate) -> &Estimator {
        let Node::Clause(estimator, ..) = &self.nodes[clause] else {
            unreachable!("a factor's gate is a clause")
        };
        estimator
    }

    pub fn estimators(&self) -> impl Iterator<Item = &Estimator> {
        self.nodes
            .iter()
            .filter_map(|node| if let Node::Clause(estimator, ..) = node { Some(&**estimator) } else { None })
    }

    pub fn times(&mut self, mass: &mut Mass, gate: Gate) {
        mass.uncertain = Some(mass.uncertain.map_or(gate, |other| {
            self.products.get(&(other, gate)).copied().unwrap_or_else(|| {
                let product = self.push(Node::Product(other, gate));
                self.products.insert((other, gate), product);
                product
            })
        }));
    }

    pub fn add(&mut self, mass: &mut Mass, other: &Mass) {
        let total = &mass.exact + &other.exact;
        if mass.uncertain != other.uncertain {
            let parts = [&*mass, other].map(|part| (Scaled::around(&(&part.exact / &total)), part.uncertain));
            mass.uncertain = Some(self.push(Node::Mean(parts)));
        }
        mass.exact = total;
    }

    /// About the binary logarithm of a mass, which may be too small for a float.
    pub fn magnitude(&self, mass: &Mass) -> f64 {
        log2(&mass.exact) + self.value(mass.uncertain).log2_of_estimate()
    }

    pub fn bounds(&self, tally: &Tally) -> Bounds {
        let mut parts: Vec<_> = tally.uncertain.iter().collect();
        parts.sort_unstable_by_key(|(gate, _)| **gate);
        let sum = |sum: Bounds, (&gate, share): (&Gate, &Rational)| {
            let [low, estimate, high] = self.values[gate].fractions();
            sum.plus(share, &Bounds { low, estimate, high })
        };
        parts.into_iter().fold(Bounds::exactly(tally.exact.clone()), sum)
    }

    /// For each clause that can still be narrowed, how fast a tally's upper end grows with the clause's. The unit is
    /// the tally's largest part, whose binary logarithm comes second.
    fn slopes(&self, tally: &Tally) -> (Vec<(Gate, f64)>, f64) {
        let part = |(&gate, share): (&Gate, &Rational)| log2(share) + self.values[gate].log2_of_high();
        let unit = tally.uncertain.iter().map(part).fold(f64::MIN, f64::max);
        // The mass that goes through each gate.
        let mut flows = vec![0.0; self.nodes.len()];
        tally.uncertain.iter().for_each(|entry| flows[*entry.0] = (part(entry) - unit).exp2());
        let mut slopes = vec![];
        for (gate, node) in self.nodes.iter().enumerate().rev() {
            let flow = flows[gate];
            match node {
                _ if flow == 0.0 => {}
                Node::Clause(estimator, ..) if estimator.is_stuck => {}
                Node::Clause(estimator, ..) => slopes.push((gate, flow / estimator.interval.high)),
                Node::Product(a, b) => [a, b].into_iter().for_each(|&factor| flows[factor] += flow),
                Node::Mean(parts) => {
                    for (share, part) in parts.iter().filter_map(|&(share, part)| Some((share, part?))) {
                        let high = share.times(self.values[part]).log2_of_high();
                        flows[part] += flow * (high - self.values[gate].log2_of_high()).exp2();
                    }
                }
            }
        }
        (slopes, unit)
    }

    /// Narrows the clauses that a tally depends on most, so that it comes within a width whose binary logarithm is
    /// given, with about `effort` operations. False if it depends on none that can be narrowed.
    pub fn narrow(
        &mut self,
        tally: &Tally,
        log2_of_width: f64,
        effort: f64,
        memory_bytes: usize,
        run: &Run,
        deadline: &Deadline,
    ) -> bool {
        let (slopes, unit) = self.slopes(tally);
        let width = (log2_of_width - unit).min(100.0).exp2();
        // Cost goes as one over the width squared, so the cheapest split of the width goes as the power 2/3.
        let claim = |&(gate, slope): &(Gate, f64)| {
            let estimator = self.estimator(gate);
            (slope * estimator.estimate.max(1e-3 * estimator.interval.high)).powf(2.0 / 3.0)
        };
        let claims: f64 = slopes.iter().map(claim).sum();
        let plan = |clause @ &(gate, slope): &(Gate, f64)| {
            let (now, goal) = (self.estimator(gate).interval.width(), width * claim(clause) / claims / slope);
            (now > goal).then_some((gate, slope * now, goal))
        };
        let mut plans: Vec<_> = slopes.iter().filter_map(plan).collect();
        plans.sort_by(|a, b| b.1.total_cmp(&a.1));
        let (blurs, mut left): (f64, _) = (plans.iter().map(|plan| plan.1).sum(), 2.0 * effort);
        for &(gate, blur, goal) in &plans {
            let Node::Clause(estimator, risk, _) = &mut self.nodes[gate] else {
                unreachable!("plans are for clauses")
            };
            let risk = *risk.get_or_insert_with(|| {
                self.risks_given += 1;
                self.risk * share_of_look(self.risks_given)
            });
            let (before, bytes) = (estimator.effort(), estimator.bytes());
            estimator.memory_bytes =
                (bytes + memory_bytes.saturating_sub(self.bytes) / plans.len()).min(64 << 20);
            let fair_effort = effort * (blur / blurs).max(0.5 / plans.len() as f64);
            estimator.narrow(goal / estimator.estimate.max(goal), goal, fair_effort, risk, run, deadline);
            self.bytes = self.bytes + estimator.bytes() - bytes;
            left -= estimator.effort() - before;
            if left < 0.0 || deadline.expired() {
                break;
            }
        }
        for gate in plans.iter().map(|plan| plan.0).min().unwrap_or(self.nodes.len())..self.nodes.len() {
            self.values[gate] = self.evaluate(&self.nodes[gate]);
        }
        !plans.is_empty()
    }
}
