//! Probabilities as exact fractions times polynomials in the clauses that can only be estimated.
//!
//! The polynomials have no negative coefficient, so the clauses' lower ends give a lower end, and their upper ends an
//! upper one. That holds however many paths share a clause, which a sum of variances would not.

use quod_count::sampled::statistics::{share_of_look, subseed};
use quod_count::sampled::{Estimator, Tape};
use quod_math::dashu::base::EstimatedLog2;
use quod_math::{Interval, Rational};
use quod_report::{Deadline, Run};
use rustc_hash::FxHashMap;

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
    Clause(Box<Estimator>, Option<f64>),
    Product(Gate, Gate),
    Mean([(Interval, Option<Gate>); 2]),
}

pub struct Circuit {
    nodes: Vec<Node>,
    /// Each gate's interval and estimate.
    values: Vec<(Interval, f64)>,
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
        self.bytes += 150 + if let Node::Clause(estimator, _) = &node { estimator.bytes() } else { 0 };
        self.values.push(self.evaluate(&node));
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    fn value(&self, gate: Option<Gate>) -> (Interval, f64) {
        gate.map_or((Interval::point(1.0), 1.0), |gate| self.values[gate])
    }

    fn evaluate(&self, node: &Node) -> (Interval, f64) {
        match node {
            Node::Clause(estimator, _) => (estimator.interval, estimator.estimate),
            Node::Product(a, b) => {
                (self.values[*a].0 * self.values[*b].0, self.values[*a].1 * self.values[*b].1)
            }
            Node::Mean(parts) => {
                parts.iter().fold((Interval::point(0.0), 0.0), |(range, estimate), &(share, gate)| {
                    (range + share * self.value(gate).0, estimate + share.high * self.value(gate).1)
                })
            }
        }
    }

    pub fn clause(&mut self, tape: Tape, deadline: &Deadline) -> Gate {
        let mut estimator = Box::new(Estimator::new(tape, subseed(self.seed, self.nodes.len() as u64)));
        estimator.survey(deadline);
        self.push(Node::Clause(estimator, None))
    }

    pub fn estimator(&self, clause: Gate) -> &Estimator {
        let Node::Clause(estimator, _) = &self.nodes[clause] else {
            unreachable!("a factor's gate is a clause")
        };
        estimator
    }

    pub fn estimators(&self) -> impl Iterator<Item = &Estimator> {
        self.nodes
            .iter()
            .filter_map(|node| if let Node::Clause(estimator, _) = node { Some(&**estimator) } else { None })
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
            let parts =
                [&*mass, other].map(|part| (Interval::around(&(&part.exact / &total)), part.uncertain));
            mass.uncertain = Some(self.push(Node::Mean(parts)));
        }
        mass.exact = total;
    }

    /// About the binary logarithm of a mass, which may be too small for a float.
    pub fn magnitude(&self, mass: &Mass) -> f64 {
        let exact = mass.exact.to_f64_fast();
        let exact = if exact > 1e-300 { exact.log2() } else { mass.exact.log2_est().into() };
        exact + self.value(mass.uncertain).1.max(1e-300).log2()
    }

    pub fn bounds(&self, tally: &Tally) -> Bounds {
        let mut parts: Vec<_> = tally.uncertain.iter().collect();
        parts.sort_unstable_by_key(|(gate, _)| **gate);
        let sum = |sum: Bounds, (&gate, share): (&Gate, &Rational)| {
            sum.plus(share, &Bounds::of(self.values[gate].0, self.values[gate].1))
        };
        parts.into_iter().fold(Bounds::exactly(tally.exact.clone()), sum)
    }

    /// Narrows the clauses that a tally depends on most, so that it comes within `width`, with about `effort`
    /// operations. False if it depends on none that can be narrowed.
    pub fn narrow(
        &mut self,
        tally: &Tally,
        width: f64,
        effort: f64,
        memory_bytes: usize,
        run: &Run,
        deadline: &Deadline,
    ) -> bool {
        let mut slopes = vec![0.0; self.nodes.len()];
        tally.uncertain.iter().for_each(|(&gate, share)| slopes[gate] = float(share));
        let mut clauses = vec![];
        for (gate, node) in self.nodes.iter().enumerate().rev() {
            let slope = slopes[gate];
            match *node {
                _ if slope == 0.0 => {}
                Node::Clause(ref estimator, _) => clauses.push((gate, slope * estimator.interval.width())),
                Node::Product(a, b) => {
                    slopes[a] += slope * self.values[b].0.high;
                    slopes[b] += slope * self.values[a].0.high;
                }
                Node::Mean(parts) => parts
                    .iter()
                    .for_each(|&(share, gate)| gate.iter().for_each(|&g| slopes[g] += slope * share.high)),
            }
        }
        // Cost goes as one over the width squared, so the cheapest split of the width goes as the power 2/3.
        let claim = |gate: Gate| {
            (slopes[gate] * self.values[gate].1.max(1e-3 * self.values[gate].0.high)).powf(2.0 / 3.0)
        };
        let claims: f64 = clauses.iter().map(|&(gate, _)| claim(gate)).sum();
        let mut plans: Vec<_> =
            clauses.iter().map(|&(gate, blur)| (gate, blur, width * claim(gate) / claims)).collect();
        plans.retain(|&(_, blur, allowed)| blur > allowed);
        plans.sort_by(|a, b| b.1.total_cmp(&a.1));
        let (blurs, mut left): (f64, _) = (plans.iter().map(|plan| plan.1).sum(), 2.0 * effort);
        for &(gate, blur, allowed) in &plans {
            let Node::Clause(estimator, risk) = &mut self.nodes[gate] else {
                unreachable!("plans are for clauses")
            };
            let risk = *risk.get_or_insert_with(|| {
                self.risks_given += 1;
                self.risk * share_of_look(self.risks_given)
            });
            let (goal, before, bytes) = (allowed / slopes[gate], estimator.effort(), estimator.bytes());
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
