//! Reasons why a run cannot stay in a component of the counter abstraction, which its counts alone do not show.
//!
//! A *ranking* is a weighted sum of tokens plus a number for each node. If no edge raises it, the edges that lower
//! it are taken finitely often. An *invariant* is a weighted sum that no rule raises, and so rules out the nodes
//! that exceed its initial value. Linear programs propose both, and `falling` and `excludes` check them in integers.

use quod_math::dashu::base::Gcd;
use quod_math::lp::{Constraint, Form, Optimum, minimise};
use quod_math::{Natural, Rational};
use quod_nets::{Net, Rule};
use quod_report::Deadline;
use rustc_hash::FxHashMap;

use super::counters::{Counters, tokens};
use crate::IndexSet;
use crate::meter::Meter;

/// A number for some places. Sums of these stay far below the range of an `i128`.
pub type Weights = Vec<(u32, i64)>;

/// Larger linear programs are not tried.
const MOST_UNKNOWNS: usize = 200;
const MOST_ROWS: usize = 600;

pub struct Pruner<'a> {
    net: &'a Net,
    counters: &'a Counters,
    meter: &'a Meter,
    deadline: &'a Deadline,
    pub rankings: IndexSet<Weights>,
    pub invariants: IndexSet<Weights>,
    /// How many more invariants may be sought in vain.
    patience: usize,
}

/// At least as much as the rule adds to each place, from a marking that covers `least`.
fn effect(rule: &Rule, least: &[(u32, u64)]) -> Weights {
    let mut places: Vec<u32> =
        rule.pre.iter().chain(&rule.post).map(|arc| arc.0).chain(rule.moves.iter().map(|m| m.from)).collect();
    places.sort_unstable();
    places.dedup();
    let change = |place: u32| {
        let emptied = if rule.move_from(place).is_some() { tokens(least, place) } else { 0 };
        (place, tokens(&rule.post, place) as i64 - tokens(&rule.pre, place).max(emptied) as i64)
    };
    places.into_iter().map(change).filter(|entry| entry.1 != 0).collect()
}

fn weigh(weights: &Weights, amounts: impl IntoIterator<Item = (u32, i64)>) -> i128 {
    let weight =
        |place: u32| weights.binary_search_by_key(&place, |entry| entry.0).map_or(0, |at| weights[at].1);
    amounts.into_iter().map(|(place, n)| i128::from(weight(place)) * i128::from(n)).sum()
}

fn signed(marking: &[(u32, u64)]) -> impl Iterator<Item = (u32, i64)> {
    marking.iter().map(|&(place, n)| (place, n as i64))
}

/// Whole weights on `places` with `weights · row <= 0` for each of `rows`, and `weights · strict < 0`.
fn solve(
    places: &[u32],
    rows: &[Weights],
    strict: &Weights,
    least_sum: bool,
    deadline: &Deadline,
) -> Option<Weights> {
    let row = |amounts: &Weights, slack: i8| {
        let terms = places.iter().map(|&place| weigh(amounts, [(place, 1)]).into()).enumerate();
        Constraint::AtMostZero(Form::new(terms, slack.into()))
    };
    let rows: Vec<_> = rows.iter().map(|amounts| row(amounts, 0)).chain([row(strict, 1)]).collect();
    let objective = Form::new((0..places.len()).map(|at| (at, u8::from(least_sum).into())), Rational::ZERO);
    let Ok(Optimum::At { point, .. }) = minimise(places.len(), &objective, &rows, deadline) else {
        return None;
    };
    let scale =
        point.iter().fold(Natural::ONE, |all, x| &all / (&all).gcd(x.denominator()) * x.denominator());
    let whole =
        |(&place, x): (&u32, &Rational)| Some((place, i32::try_from((x * &scale).numerator()).ok()?.into()));
    places.iter().zip(&point).filter(|(_, x)| !x.is_zero()).map(whole).collect()
}

impl<'a> Pruner<'a> {
    pub fn new(net: &'a Net, counters: &'a Counters, meter: &'a Meter, deadline: &'a Deadline) -> Pruner<'a> {
        Pruner {
            meter,
            net,
            counters,
            deadline,
            rankings: IndexSet::default(),
            invariants: IndexSet::default(),
            patience: 150,
        }
    }

    pub fn prune(&mut self, edges: &[u32]) -> Option<Vec<u32>> {
        self.meter.spend(edges.len());
        let effect_of =
            |&edge: &u32| effect(&self.net.rules[self.counters.rule(edge)], self.counters.source(edge));
        let effects: Vec<Weights> = edges.iter().map(effect_of).collect();
        let ranked = self.propose_ranking(edges, &effects).and_then(|(weights, heights)| {
            let level = self.falling(edges, &effects, &weights, &heights)?;
            self.rankings.insert(weights);
            Some(level)
        });
        ranked.or_else(|| self.without_impossible_nodes(edges))
    }

    /// The edges that keep the ranking level, if none raises it and some lower it.
    fn falling(
        &self,
        edges: &[u32],
        effects: &[Weights],
        weights: &Weights,
        heights: &FxHashMap<u32, i128>,
    ) -> Option<Vec<u32>> {
        let height = |node: u32| heights.get(&node).copied().unwrap_or(0);
        let mut level = vec![];
        for (&edge, effect) in edges.iter().zip(effects) {
            let (from, to) = self.counters.graph.ends[edge as usize];
            match weigh(weights, effect.iter().copied()) + height(to) - height(from) {
                1.. => return None,
                0 => level.push(edge),
                _ => {}
            }
        }
        (weights.iter().all(|entry| entry.1 >= 0) && level.len() < edges.len()).then_some(level)
    }

    fn propose_ranking(&self, edges: &[u32], effects: &[Weights]) -> Option<(Weights, FxHashMap<u32, i128>)> {
        let cap = self.counters.cap;
        // A place that never reaches the cap is already told by the node.
        let uncounted = edges.iter().zip(effects).flat_map(|(&edge, effect)| {
            effect
                .iter()
                .filter(move |entry| tokens(self.counters.source(edge), entry.0) == cap)
                .map(|entry| entry.0)
        });
        let mut places: Vec<u32> = uncounted.collect::<IndexSet<_>>().into_iter().collect();
        places.sort_unstable();
        let fed: IndexSet<u32> =
            effects.iter().flatten().filter(|entry| entry.1 > 0).map(|entry| entry.0).collect();
        let drained: Weights =
            places.iter().filter(|place| !fed.contains(*place)).map(|&place| (place, 1)).collect();
        if !drained.is_empty() {
            return Some((drained, FxHashMap::default()));
        }
        if places.is_empty() || places.len() > MOST_UNKNOWNS {
            return None;
        }
        let component = Component::new(self.counters, edges, effects);
        let strict = component.covering_circulation();
        let mut rows: Vec<Weights> = places.iter().map(|&place| vec![(place, -1)]).collect();
        while rows.len() < MOST_ROWS {
            self.meter.spend(places.len() * rows.len() + edges.len());
            let weights = solve(&places, &rows, &strict, true, self.deadline)?;
            match component.heights(&weights, self.deadline)? {
                Ok(heights) => {
                    return Some((weights, component.nodes.iter().copied().zip(heights).collect()));
                }
                Err(rising_cycle) => rows.push(rising_cycle),
            }
        }
        None
    }

    fn without_impossible_nodes(&mut self, edges: &[u32]) -> Option<Vec<u32>> {
        let counters = self.counters;
        if counters.cap == 0 {
            return None;
        }
        let nodes: IndexSet<u32> = edges.iter().map(|&edge| counters.graph.ends[edge as usize].0).collect();
        let rules = self.rules_before(&nodes);
        let mut rows: IndexSet<Weights> = rules.iter().map(|rule| effect(rule, &[])).collect();
        // A reset takes an unknown number of tokens, which only a weight of 0 or more can bear.
        rows.extend(rules.iter().flat_map(|rule| &rule.moves).map(|moved| vec![(moved.from, -1)]));
        let start: Weights = signed(&counters.markings[0]).collect();
        let mut places: Vec<u32> = rows.iter().flatten().chain(&start).map(|entry| entry.0).collect();
        places.sort_unstable();
        places.dedup();
        let rows: Vec<Weights> = rows.into_iter().collect();
        let excludes = |weights: &Weights, node: u32| {
            let marking = &counters.markings[node as usize];
            marking.iter().all(|&(place, n)| n < counters.cap || weigh(weights, [(place, 1)]) >= 0)
                && weigh(weights, signed(marking)) > weigh(weights, start.iter().copied())
        };
        let holds = |weights: &Weights| rows.iter().all(|row| weigh(weights, row.iter().copied()) <= 0);
        let is_useful =
            |weights: &Weights| nodes.iter().any(|&node| excludes(weights, node)) && holds(weights);
        let mut found = self.invariants.iter().find(|weights| is_useful(weights)).cloned();
        for &node in nodes.iter().rev().take(30) {
            if found.is_some() || self.patience == 0 || places.len() > MOST_UNKNOWNS || rows.len() > MOST_ROWS
            {
                break;
            }
            let marking = &counters.markings[node as usize];
            let capped =
                marking.iter().filter(|entry| entry.1 == counters.cap).map(|entry| vec![(entry.0, -1)]);
            let shortfall = places.iter().map(|&place| {
                (place, tokens(&counters.markings[0], place) as i64 - tokens(marking, place) as i64)
            });
            let rows: Vec<Weights> = rows.iter().cloned().chain(capped).collect();
            self.meter.spend(places.len() * rows.len());
            found = solve(&places, &rows, &shortfall.collect(), false, self.deadline).filter(is_useful);
            self.patience -= usize::from(found.is_none());
        }
        let weights = found?;
        let possible = edges
            .iter()
            .copied()
            .filter(|&edge| !excludes(&weights, counters.graph.ends[edge as usize].0))
            .collect();
        self.invariants.insert(weights);
        Some(possible)
    }

    /// The rules on all paths that lead to `nodes`.
    fn rules_before(&self, nodes: &IndexSet<u32>) -> Vec<&'a Rule> {
        let mut arriving = vec![vec![]; self.counters.markings.len()];
        (0..).zip(&self.counters.graph.ends).for_each(|(edge, ends)| arriving[ends.1 as usize].push(edge));
        let (mut pending, mut rules): (Vec<u32>, IndexSet<usize>) =
            (nodes.iter().copied().collect(), IndexSet::default());
        while let Some(node) = pending.pop() {
            for edge in std::mem::take(&mut arriving[node as usize]) {
                rules.insert(self.counters.rule(edge));
                pending.push(self.counters.graph.ends[edge as usize].0);
            }
        }
        rules.into_iter().map(|rule| &self.net.rules[rule]).collect()
    }
}

/// A strongly connected component, with its nodes and edges numbered from 0.
struct Component<'a> {
    nodes: IndexSet<u32>,
    ends: Vec<(usize, usize)>,
    effects: &'a [Weights],
}

impl<'a> Component<'a> {
    fn new(counters: &Counters, edges: &[u32], effects: &'a [Weights]) -> Component<'a> {
        let mut nodes = IndexSet::default();
        let ends = edges.iter().map(|&edge| counters.graph.ends[edge as usize]);
        let ends = ends.map(|(from, to)| (nodes.insert_full(from).0, nodes.insert_full(to).0)).collect();
        Component { nodes, ends, effects }
    }

    fn total(&self, uses: impl Iterator<Item = (usize, i64)>) -> Weights {
        let mut sums = std::collections::BTreeMap::new();
        for (edge, times) in uses {
            self.effects[edge].iter().for_each(|&(place, n)| *sums.entry(place).or_default() += times * n);
        }
        sums.into_iter().collect()
    }

    /// The effect of closed walks that together take every edge: from node 0 to each edge, along it, and back.
    fn covering_circulation(&self) -> Weights {
        let mut uses = vec![1; self.ends.len()];
        for outward in [true, false] {
            let oriented =
                |edge: usize| if outward { self.ends[edge] } else { (self.ends[edge].1, self.ends[edge].0) };
            let mut leaving = vec![vec![]; self.nodes.len()];
            (0..self.ends.len()).for_each(|edge| leaving[oriented(edge).0].push(edge));
            let (mut order, mut tree) = (IndexSet::from_iter([0]), vec![]);
            for at in 0..self.nodes.len() {
                tree.extend(
                    leaving[order[at]].iter().copied().filter(|&edge| order.insert(oriented(edge).1)),
                );
            }
            let mut walks: Vec<i64> = leaving.iter().map(|edges| edges.len() as i64).collect();
            for edge in tree.into_iter().rev() {
                let (near, far) = oriented(edge);
                uses[edge] += walks[far];
                walks[near] += walks[far];
            }
        }
        self.total(uses.into_iter().enumerate())
    }

    /// Bellman and Ford: the most that the weighted sum can still rise from each node, or a cycle that raises it.
    fn heights(&self, weights: &Weights, deadline: &Deadline) -> Option<Result<Vec<i128>, Weights>> {
        let gains: Vec<i128> =
            self.effects.iter().map(|effect| weigh(weights, effect.iter().copied())).collect();
        let (mut heights, mut best) = (vec![0; self.nodes.len()], vec![None; self.nodes.len()]);
        loop {
            deadline.check().ok()?;
            let mut rose = false;
            for (edge, &(from, to)) in self.ends.iter().enumerate().rev() {
                if gains[edge] + heights[to] > heights[from] {
                    (heights[from], best[from], rose) = (gains[edge] + heights[to], Some(edge), true);
                }
            }
            if !rose {
                return Some(Ok(heights));
            }
            let mut visitor = vec![usize::MAX; self.nodes.len()];
            for start in 0..self.nodes.len() {
                let mut node = start;
                while let (usize::MAX, Some(edge)) = (visitor[node], best[node]) {
                    visitor[node] = start;
                    node = self.ends[edge].1;
                }
                if visitor[node] == start {
                    let next = |&edge: &usize| best[self.ends[edge].1].filter(|_| self.ends[edge].1 != node);
                    return Some(Err(
                        self.total(std::iter::successors(best[node], next).map(|edge| (edge, 1)))
                    ));
                }
            }
        }
    }
}
