//! The state inequation `m0 + C x >= u`, strengthened by traps (Esparza, Ledesma-Garza, Majumdar, Meyer and
//! Niksic, CAV 2014). When it has no solution, the simplex's ray is rounded to an inequality in integers.

use rustc_hash::FxHashMap;

use super::firing::Entries;
use super::simplex::{Column, Simplex, Solved};
use crate::evidence::Inequality;
use crate::net::{Bag, Net, OMEGA, Place, bag};

/// The effects of a net's rules. A move counts as a rule of its own, for one token.
pub struct Effects {
    pub columns: Vec<Vec<(Place, i128)>>,
    /// The rule that each column comes from.
    pub rules: Vec<usize>,
}

impl Effects {
    /// Leaves out parametric places, and columns that add to no place.
    pub fn new(net: &Net) -> Effects {
        let mut effects = Effects { columns: vec![], rules: vec![] };
        for (index, rule) in net.rules.iter().enumerate() {
            let mut add = |taken: &mut dyn Iterator<Item = &(Place, u64)>, added: &Entries| {
                let taken = taken.map(|arc| (arc.0, -i128::from(arc.1)));
                let mut arcs: Vec<_> =
                    taken.chain(added.iter().map(|arc| (arc.0, i128::from(arc.1)))).collect();
                arcs.sort_unstable();
                let sums =
                    arcs.chunk_by(|a, b| a.0 == b.0).map(|same| (same[0].0, same.iter().map(|a| a.1).sum()));
                let column: Vec<(Place, i128)> = sums
                    .filter(|&(place, sum)| sum != 0 && net.initial[place as usize].most != OMEGA)
                    .collect();
                if column.iter().any(|entry| entry.1 > 0) {
                    effects.columns.push(column);
                    effects.rules.push(index);
                }
            };
            add(&mut rule.pre.iter().chain(&rule.debt), &rule.post);
            for moved in &rule.moves {
                for outcome in moved.to.chunks(if moved.choice { 1 } else { usize::MAX }) {
                    add(&mut [(moved.from, 1)].iter(), &bag(outcome.iter().map(|&to| (to, 1))));
                }
            }
        }
        effects
    }

    /// The columns of `-C`.
    pub fn negated(&self) -> Vec<Column> {
        self.columns
            .iter()
            .map(|column| column.iter().map(|&(place, n)| (place, -(n as f64))).collect())
            .collect()
    }
}

pub enum Answer {
    Excluded,
    Possible,
    /// The effort allowed is spent. Asking again goes on from here.
    Unfinished,
}

pub struct Inequation<'a> {
    net: &'a Net,
    effects: Effects,
    /// The columns that add to each place.
    adding: Vec<Vec<u32>>,
    simplex: Simplex,
    /// The right-hand side for the empty goal: a row for each place, then one for each trap.
    start: Column,
    traps: Vec<Vec<Place>>,
    pub learnt: Vec<Inequality>,
    /// The inequalities that weigh each place.
    weighing: Vec<Vec<(u32, u64)>>,
    sums: Vec<u128>,
    own_work: u64,
}

const MAX_TRAPS: usize = 200;

impl<'a> Inequation<'a> {
    pub fn new(net: &'a Net) -> Inequation<'a> {
        let effects = Effects::new(net);
        let mut adding = vec![vec![]; net.places.len()];
        for (index, column) in (0..).zip(&effects.columns) {
            column.iter().filter(|entry| entry.1 > 0).for_each(|entry| adding[entry.0 as usize].push(index));
        }
        let marked = (0..).zip(&net.initial).filter(|(_, range)| range.most != 0 && range.most != OMEGA);
        let mut inequation = Inequation {
            net,
            adding,
            simplex: Simplex::new(net.places.len(), effects.negated()),
            effects,
            start: marked.map(|(place, range)| (place, range.most as f64)).collect(),
            traps: vec![],
            learnt: vec![],
            weighing: vec![vec![]; net.places.len()],
            sums: vec![],
            own_work: 0,
        };
        for hint in &net.hints {
            let ray = hint.iter().map(|&place| (place, 1.0)).collect();
            if let Some(inequality) = inequation.round(&ray) {
                inequation.learn(inequality);
            }
        }
        inequation
    }

    pub fn work(&self) -> u64 {
        self.own_work + self.simplex.work
    }

    pub fn bytes(&self) -> usize {
        self.simplex.bytes() + 40 * self.weighing.iter().map(Vec::len).sum::<usize>()
    }

    /// Whether an inequality that is already known rules out `goal`.
    pub fn known_to_exclude(&mut self, goal: &Entries) -> bool {
        for &(place, _) in goal {
            let weighing = &self.weighing[place as usize];
            weighing.iter().for_each(|&(index, _)| self.sums[index as usize] = 0);
            self.own_work += 3 * weighing.len() as u64;
        }
        for &(place, n) in goal {
            for &(index, weight) in &self.weighing[place as usize] {
                let index = index as usize;
                self.sums[index] += u128::from(weight) * u128::from(n);
                if self.sums[index] > self.learnt[index].bound.into() {
                    return true;
                }
            }
        }
        false
    }

    pub fn solve(&mut self, goal: &Entries, effort: u64) -> Answer {
        let bounded = goal.iter().filter(|entry| self.net.initial[entry.0 as usize].most != OMEGA);
        let right: Column =
            bounded.map(|&(place, n)| (place, -(n as f64))).chain(self.start.iter().copied()).collect();
        match self.simplex.solve(&right, effort) {
            Solved::Optimal => Answer::Possible,
            Solved::Unfinished => Answer::Unfinished,
            Solved::Infeasible(ray) => match self.round(&ray).filter(|found| excludes(found, goal)) {
                Some(inequality) => {
                    self.learn(inequality);
                    Answer::Excluded
                }
                None => Answer::Possible,
            },
        }
    }

    fn learn(&mut self, inequality: Inequality) {
        for &(place, weight) in &inequality.weights {
            self.weighing[place as usize].push((self.learnt.len() as u32, weight));
        }
        self.learnt.push(inequality);
        self.sums.push(0);
    }

    /// `None` if the rounded ray is no invariant.
    fn round(&mut self, ray: &Column) -> Option<Inequality> {
        let places = self.net.places.len() as u32;
        let factors = integers(ray)?;
        let weights = bag(factors.iter().copied().filter(|entry| entry.0 < places));
        let of_traps = factors.iter().filter(|entry| entry.0 >= places);
        let traps: Vec<_> =
            of_traps.map(|&(row, n)| (n, self.traps[(row - places) as usize].clone())).collect();
        let spread = traps.iter().flat_map(|(n, trap)| trap.iter().map(|&place| (place, *n)));
        let total: FxHashMap<Place, u64> = bag(spread.chain(weights.iter().copied())).into_iter().collect();
        let mut bound = -traps.iter().map(|trap| i128::from(trap.0)).sum::<i128>();
        for (&place, &weight) in &total {
            if self.net.initial[place as usize].most == OMEGA {
                return None;
            }
            bound = bound
                .checked_add(i128::from(weight).checked_mul(self.net.initial[place as usize].most.into())?)?;
            for &column in &self.adding[place as usize] {
                let column = &self.effects.columns[column as usize];
                self.own_work += 8 * column.len() as u64;
                let mut terms =
                    column.iter().map(|e| i128::from(*total.get(&e.0).unwrap_or(&0)).checked_mul(e.1));
                if terms.try_fold(0i128, |sum, term| sum.checked_add(term?))? > 0 {
                    return None;
                }
            }
        }
        Some(Inequality { weights, traps, bound: bound.try_into().ok().filter(|&bound| bound < OMEGA)? })
    }

    /// After `Possible`: looks for a marked trap that the solution leaves empty, and adds it as a constraint.
    pub fn add_trap(&mut self) -> bool {
        let net = self.net;
        if self.traps.len() >= MAX_TRAPS {
            return false;
        }
        let mut end: Vec<f64> = net.initial.iter().map(|range| range.most as f64).collect();
        for (column, x) in self.simplex.solution() {
            self.effects.columns[column].iter().for_each(|&(place, n)| end[place as usize] += x * n as f64);
        }
        self.own_work += 50 * (net.rules.len() + end.len()) as u64;
        let Some(trap) = unmarked_trap(net, &end).filter(|trap| !self.traps.contains(trap)) else {
            return false;
        };
        let held: f64 = trap.iter().map(|&place| net.initial[place as usize].most as f64).sum();
        self.start.push(((end.len() + self.traps.len()) as u32, held - 1.0));
        self.traps.push(trap);
        let mut columns = self.effects.negated();
        for column in &mut columns {
            let arcs = column.len();
            for (row, trap) in (end.len() as u32..).zip(&self.traps) {
                let sum: f64 =
                    column[..arcs].iter().filter(|e| trap.binary_search(&e.0).is_ok()).map(|e| e.1).sum();
                column.extend((sum != 0.0).then_some((row, sum)));
            }
        }
        self.own_work += self.simplex.work + 30 * (columns.len() * self.traps.len()) as u64;
        self.simplex = Simplex::new(end.len() + self.traps.len(), columns);
        true
    }
}

/// The largest trap that `end` leaves empty, if it starts with a token.
pub fn unmarked_trap(net: &Net, end: &[f64]) -> Option<Vec<Place>> {
    let mut inside: Vec<bool> = end.iter().map(|&tokens| tokens < 1e-6).collect();
    let mut giving = vec![vec![]; inside.len()];
    let mut outputs = vec![0; net.rules.len()];
    for (index, rule) in net.rules.iter().enumerate() {
        for arc in rule.post.iter().filter(|arc| inside[arc.0 as usize]) {
            giving[arc.0 as usize].push(index);
            outputs[index] += 1;
        }
    }
    let mut leaking: Vec<usize> = (0..outputs.len()).filter(|&index| outputs[index] == 0).collect();
    while let Some(index) = leaking.pop() {
        let rule = &net.rules[index];
        for place in
            rule.pre.iter().chain(&rule.debt).map(|arc| arc.0).chain(rule.moves.iter().map(|m| m.from))
        {
            if std::mem::take(&mut inside[place as usize]) {
                for &other in &giving[place as usize] {
                    outputs[other] -= 1;
                    leaking.extend((outputs[other] == 0).then_some(other));
                }
            }
        }
    }
    let trap: Vec<Place> = (0..inside.len() as Place).filter(|&place| inside[place as usize]).collect();
    trap.iter().any(|&place| net.initial[place as usize].least > 0).then_some(trap)
}

fn excludes(inequality: &Inequality, goal: &Entries) -> bool {
    let weight = |place| u128::from(crate::net::tokens(&inequality.weights, place));
    let terms = goal.iter().map(|&(place, n)| weight(place) * u128::from(n));
    terms.fold(0, u128::saturating_add) > inequality.bound.into()
}

/// Small integers in about the proportions of `ray`, found by continued fractions.
pub fn integers(ray: &Column) -> Option<Bag> {
    let positive = || ray.iter().filter(|entry| entry.1 > 1e-9);
    let mut scale = 1.0 / positive().map(|entry| entry.1).min_by(f64::total_cmp)?;
    for &(_, value) in positive() {
        let x = value * scale;
        let (mut rest, mut older, mut denominator) = (x.fract(), 0.0, 1.0);
        while (x * denominator - (x * denominator).round()).abs() > 1e-6 + 1e-10 * x * denominator {
            rest = 1.0 / rest;
            (older, denominator) = (denominator, rest.floor() * denominator + older);
            rest = rest.fract();
        }
        scale *= denominator;
        if !(value * scale).is_finite() || value * scale > 1e15 {
            return None;
        }
    }
    Some(bag(positive().map(|&(row, value)| (row, (value * scale).round() as u64))))
}
