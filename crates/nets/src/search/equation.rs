//! The state equation `m = m0 + C x` with bounds on `m` from both sides, and with traps. It estimates the distance to a
//! set of markings, or gives an invariant that excludes them.

use super::inequation::{integers, unmarked_trap};
use super::simplex::{Column, Simplex, Solved};
use crate::evidence::Separator;
use crate::net::{Initial, Net, OMEGA, Place, Tokens, bag};

/// Stands for no bound. What it wrongly excludes only costs a search its way, since invariants are tested.
const FAR: f64 = 1e7;
const MAX_TRAPS: usize = 100;

/// By place, the least and the most tokens.
pub type Region = Vec<Initial>;

pub fn region(net: &Net, at_least: &[(Place, Tokens)], at_most: &[(Place, Tokens)]) -> Region {
    let mut region = vec![Initial::at_least(0); net.places.len()];
    at_least.iter().for_each(|&(place, n)| region[place as usize].least = n);
    at_most.iter().for_each(|&(place, n)| region[place as usize].most = n.min(region[place as usize].most));
    region
}

pub struct Equation<'a> {
    net: &'a Net,
    /// The distinct effects, and by rule which one its plain arcs have.
    effects: Vec<Vec<(Place, i128)>>,
    pub columns: Vec<Option<u32>>,
    /// By column, the rules that have it.
    rules: Vec<Vec<u32>>,
    traps: Vec<Vec<Place>>,
    /// Its rows are the lower bounds, the upper bounds, and the traps.
    simplex: Simplex,
    right: Column,
    own_work: u64,
}

/// By rule: whether its places can all be marked, as far as arcs tell.
pub fn may_fire(net: &Net) -> Vec<bool> {
    let mut is_marked: Vec<bool> = net.initial.iter().map(|range| range.most > 0).collect();
    let (mut takers, mut missing) = (vec![vec![]; is_marked.len()], vec![0; net.rules.len()]);
    for (index, rule) in net.rules.iter().enumerate() {
        for arc in rule.pre.iter().filter(|arc| !is_marked[arc.0 as usize]) {
            takers[arc.0 as usize].push(index);
            missing[index] += 1;
        }
    }
    let mut ready: Vec<usize> = (0..missing.len()).filter(|&index| missing[index] == 0).collect();
    while let Some(rule) = ready.pop().map(|index| &net.rules[index]) {
        for place in
            rule.post.iter().map(|arc| arc.0).chain(rule.moves.iter().flat_map(|it| it.to.iter().copied()))
        {
            if !std::mem::replace(&mut is_marked[place as usize], true) {
                for &index in &takers[place as usize] {
                    missing[index] -= 1;
                    ready.extend((missing[index] == 0).then_some(index));
                }
            }
        }
    }
    missing.into_iter().map(|missing| missing == 0).collect()
}

impl<'a> Equation<'a> {
    /// Of the rules that `is_used` picks.
    pub fn new(net: &'a Net, is_used: &[bool]) -> Equation<'a> {
        let mut known = rustc_hash::FxHashMap::default();
        let mut effects = vec![];
        let mut column = |taken: &[(Place, Tokens)], added: &[(Place, Tokens)]| {
            let taken = taken.iter().map(|arc| (arc.0, -i128::from(arc.1)));
            let mut arcs: Vec<_> = taken.chain(added.iter().map(|arc| (arc.0, arc.1.into()))).collect();
            arcs.sort_unstable();
            let sums =
                arcs.chunk_by(|a, b| a.0 == b.0).map(|same| (same[0].0, same.iter().map(|arc| arc.1).sum()));
            let effect: Vec<(Place, i128)> = sums.filter(|sum| sum.1 != 0).collect();
            (!effect.is_empty()).then(|| {
                *known.entry(effect).or_insert_with_key(|effect| {
                    effects.push(effect.clone());
                    effects.len() as u32 - 1
                })
            })
        };
        let mut columns = vec![None; net.rules.len()];
        for (index, rule) in net.rules.iter().enumerate().filter(|(index, _)| is_used[*index]) {
            columns[index] = column(&[&rule.pre[..], &rule.debt].concat(), &rule.post);
            for moved in &rule.moves {
                let outcomes = moved.to.chunks(if moved.choice { 1 } else { usize::MAX });
                for outcome in outcomes.chain(moved.to.is_empty().then_some(&[][..])) {
                    column(&[(moved.from, 1)], &bag(outcome.iter().map(|&to| (to, 1))));
                }
            }
        }
        let simplex = simplex(net, &effects, &[]);
        let mut rules = vec![vec![]; effects.len()];
        (0..)
            .zip(&columns)
            .for_each(|(rule, column)| column.iter().for_each(|&at| rules[at as usize].push(rule)));
        Equation {
            net,
            rules,
            effects,
            columns,
            traps: vec![],
            simplex,
            right: vec![],
            own_work: 300 * net.rules.len() as u64,
        }
    }

    /// See [`Simplex::bias`].
    pub fn biased(mut self, seed: u32) -> Equation<'a> {
        self.simplex.bias(seed);
        self
    }

    /// How much of a solution no order of its own rules can start from a marking. The equation does not see that a cycle
    /// needs a token to go round.
    pub fn stranded(&mut self, marking: &[(Place, Tokens)], solution: &[(usize, f64)]) -> f64 {
        let (mut is_marked, mut left) = (vec![false; self.net.places.len()], solution.to_vec());
        marking.iter().for_each(|&(place, _)| is_marked[place as usize] = true);
        loop {
            let count = left.len();
            left.retain(|&(column, _)| {
                self.own_work += 10 * self.rules[column].len() as u64;
                let mut rules = self.rules[column].iter().map(|&index| &self.net.rules[index as usize]);
                let enabled = rules.find(|rule| rule.pre.iter().all(|arc| is_marked[arc.0 as usize]));
                enabled.iter().flat_map(|rule| &rule.post).for_each(|arc| is_marked[arc.0 as usize] = true);
                enabled.is_none()
            });
            if left.len() == count {
                return left.iter().map(|entry| entry.1).sum();
            }
        }
    }

    pub fn work(&self) -> u64 {
        self.own_work + self.simplex.work
    }

    pub fn bytes(&self) -> usize {
        self.simplex.bytes()
    }

    /// From any marking of one region to any of another.
    pub fn solve(&mut self, from: &[Initial], to: &[Initial], effort: u64) -> Solved {
        let number = |tokens: Tokens| if tokens == OMEGA { FAR } else { tokens as f64 };
        let lower = from.iter().zip(to).map(|(from, to)| number(from.most) - to.least as f64);
        let upper = from.iter().zip(to).map(|(from, to)| number(to.most) - from.least as f64);
        let held = |trap: &Vec<Place>| {
            trap.iter().map(|&place| number(from[place as usize].most)).sum::<f64>() - 1.0
        };
        self.right.clear();
        self.right.extend(
            (0..).zip(lower.chain(upper).chain(self.traps.iter().map(held))).filter(|it| it.1 != 0.0),
        );
        self.own_work += 4 * from.len() as u64;
        self.simplex.solve(&self.right, effort)
    }

    /// After an optimum: how often each column is used.
    pub fn solution(&self) -> impl Iterator<Item = (usize, f64)> {
        self.simplex.solution()
    }

    /// After an optimum from the initial markings: where it ends.
    pub fn end(&self, to: &[Initial]) -> Vec<f64> {
        let mut end: Vec<f64> = self.net.initial.iter().map(|range| range.least as f64).collect();
        for (column, x) in self.solution() {
            self.effects[column].iter().for_each(|&(place, n)| end[place as usize] += x * n as f64);
        }
        end.iter().zip(to).map(|(tokens, range)| tokens.max(range.least as f64)).collect()
    }

    /// Adds a trap that starts marked and that `end` leaves empty, if there is one.
    pub fn add_trap(&mut self, end: &[f64]) -> bool {
        self.own_work += 50 * (self.net.rules.len() + end.len()) as u64;
        let trap = unmarked_trap(self.net, end)
            .filter(|trap| self.traps.len() < MAX_TRAPS && !self.traps.contains(trap));
        let Some(trap) = trap else { return false };
        self.traps.push(trap);
        self.own_work += self.simplex.work;
        self.simplex = simplex(self.net, &self.effects, &self.traps);
        true
    }

    /// The invariant that a ray stands for. `None` if rounding has spoilt it.
    pub fn separator(&mut self, ray: &Column) -> Option<Separator> {
        let places = self.net.places.len();
        let (mut weights, mut traps) = (vec![0i128; places], vec![]);
        for (row, factor) in integers(ray)? {
            match row as usize / places {
                0 => weights[row as usize] += i128::from(factor),
                1 => weights[row as usize - places] -= i128::from(factor),
                _ => traps.push((factor, self.traps[row as usize - 2 * places].clone())),
            }
        }
        let mut total = weights.clone();
        traps
            .iter()
            .for_each(|(n, trap)| trap.iter().for_each(|&place| total[place as usize] += i128::from(*n)));
        let mut bound = -traps.iter().map(|trap| i128::from(trap.0)).sum::<i128>();
        for (&weight, range) in total.iter().zip(&self.net.initial) {
            let tokens =
                if weight > 0 { Some(range.most).filter(|&most| most != OMEGA)? } else { range.least };
            bound = bound.checked_add(weight.checked_mul(tokens.into())?)?;
        }
        self.own_work += 20 * self.effects.len() as u64;
        for effect in &self.effects {
            let change = effect
                .iter()
                .try_fold(0i128, |sum, &(place, n)| sum.checked_add(total[place as usize].checked_mul(n)?));
            change.filter(|&change| change <= 0)?;
        }
        let weights = (0..)
            .zip(weights)
            .filter(|it| it.1 != 0)
            .map(|(place, weight)| Some((place, weight.try_into().ok()?)));
        Some(Separator { weights: weights.collect::<Option<_>>()?, traps, bound: bound.try_into().ok()? })
    }
}

fn simplex(net: &Net, effects: &[Vec<(Place, i128)>], traps: &[Vec<Place>]) -> Simplex {
    let places = net.places.len() as u32;
    let column = |effect: &Vec<(Place, i128)>| {
        let bounds = effect.iter().flat_map(|&(place, n)| [(place, -n as f64), (places + place, n as f64)]);
        let inside = |trap: &Vec<Place>| {
            effect.iter().filter(|it| trap.binary_search(&it.0).is_ok()).map(|it| -it.1 as f64).sum()
        };
        bounds.chain((2 * places..).zip(traps.iter().map(inside)).filter(|it| it.1 != 0.0)).collect()
    };
    Simplex::new(2 * places as usize + traps.len(), effects.iter().map(column).collect())
}

/// Whether every marking of the region breaks the invariant.
pub fn separates(separator: &Separator, region: &[Initial]) -> bool {
    let least = separator.weights.iter().try_fold(0i128, |sum, &(place, weight)| {
        let range = region[place as usize];
        let tokens = if weight > 0 { range.least } else { Some(range.most).filter(|&most| most != OMEGA)? };
        sum.checked_add(i128::from(weight) * i128::from(tokens))
    });
    least.is_some_and(|least| least > separator.bound.into())
}
