//! Forward search over omega-markings, with the acceleration of Karp and Miller (1969).
//!
//! Undirected, it takes turns between the oldest marking, the one with the most omegas and the most novel one.
//! If it runs out of markings they are an invariant. Directed, it is greedy for the distance that the state inequation gives
//! (Blondin, Haase and Offtermatt, TACAS 2021), and only looks for a run.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::firing::{Entries, Triggers, below, exchange, gains, overflows, successors, summary};
use super::inequation::Effects;
use super::novelty::Novelty;
use super::simplex::{Column, Simplex, Solved};
use super::store::{Maximal, signature};
use super::{Engine, Outcome};
use crate::evidence::{Certificate, Step};
use crate::net::{Bag, Net, OMEGA, Place, Tokens, bag, tokens};

pub struct Node {
    pub parent: u32,
    pub rule: u32,
    pub times: u64,
    depth: u32,
    /// How many markings on the path to here marked a place for the first time.
    discoveries: u32,
    rating: u8,
    /// The least weight on the path to here. A marking that is not heavier has no ancestor below it.
    lightest: u64,
    state: State,
    pub accelerations: Box<[Acceleration]>,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Waiting,
    Expanded,
    Dropped,
}

/// Repeating the path from `ancestor` pumps the places of `counts`, which held that many tokens.
pub struct Acceleration {
    pub ancestor: u32,
    pub counts: Bag,
}

pub struct Forward<'a> {
    pub net: &'a Net,
    targets: &'a [Bag],
    rules_by_input: Triggers,
    targets_by_input: Triggers,
    pub store: Maximal,
    pub nodes: Vec<Node>,
    oldest: u32,
    best: BinaryHeap<(i64, Reverse<u32>)>,
    novelty: Novelty,
    /// Novel markings, by rating and then discoveries, and the other way round.
    novel: [BinaryHeap<(u32, u32, Reverse<u32>)>; 2],
    turns: u64,
    guide: Option<Guide>,
    /// One that a step has left unfinished.
    expansion: Option<Expansion>,
    /// Why the markings found are no invariant.
    gap: Option<Outcome>,
    /// The first node with an acceleration.
    pub pumped: Option<u32>,
    dense: Vec<Tokens>,
    own_work: u64,
}

/// A node, and the rules that are still to be fired from it.
struct Expansion {
    id: u32,
    marking: Bag,
    plan: Vec<(usize, f64)>,
    enabled: std::vec::IntoIter<usize>,
}

/// The most entries that the successors of one step may have, so that limits are looked at in time.
const ENTRIES_A_STEP: usize = 100_000;

/// The state inequation, with one more row that a column for each target fills.
struct Guide {
    simplex: Simplex,
    rules: Vec<usize>,
    goal_row: u32,
}

impl<'a> Forward<'a> {
    pub fn new(net: &'a Net, targets: &'a [Bag]) -> Forward<'a> {
        let useful = net.rules.iter().enumerate().filter(|(_, rule)| gains(rule).next().is_some());
        let inputs: Vec<_> = useful.map(|(index, rule)| (index, &rule.pre)).collect();
        Forward {
            net,
            targets,
            rules_by_input: Triggers::new(net.places.len(), &inputs),
            targets_by_input: Triggers::new(
                net.places.len(),
                &targets.iter().enumerate().collect::<Vec<_>>(),
            ),
            store: Maximal::new(net.places.len()),
            nodes: vec![],
            oldest: 0,
            best: BinaryHeap::new(),
            novelty: Novelty::new(net.places.len()),
            novel: Default::default(),
            turns: 0,
            guide: None,
            expansion: None,
            gap: None,
            pumped: None,
            dense: vec![0; net.places.len()],
            own_work: 0,
        }
    }

    pub fn directed(net: &'a Net, targets: &'a [Bag]) -> Forward<'a> {
        let (effects, goal_row) = (Effects::new(net), net.places.len() as u32);
        let mut columns = effects.negated();
        for target in targets {
            let bounded = target.iter().filter(|entry| net.initial[entry.0 as usize].most != OMEGA);
            columns.push(bounded.map(|&(place, n)| (place, n as f64)).chain([(goal_row, -1.0)]).collect());
        }
        let guide =
            Guide { simplex: Simplex::new(net.places.len() + 1, columns), rules: effects.rules, goal_row };
        Forward { guide: Some(guide), ..Forward::new(net, targets) }
    }

    /// Adds a marking, unless a known one covers it. `rank` orders a directed search.
    fn offer(
        &mut self,
        marking: &mut Bag,
        parent: u32,
        rule: usize,
        times: u64,
        rank: i64,
    ) -> Option<Outcome> {
        if overflows(marking) {
            self.gap = Some(super::too_many_tokens());
            return None;
        }
        if self.store.contains(marking) || self.store.above(marking, 0).is_some() {
            return None;
        }
        let mut node = Node {
            parent,
            rule: rule as u32,
            times,
            depth: 0,
            discoveries: 0,
            rating: 0,
            lightest: weight(marking),
            state: State::Waiting,
            accelerations: Box::default(),
        };
        if let Some(above) = self.nodes.get(parent as usize) {
            let lightest = above.lightest;
            node.depth = above.depth + 1;
            if node.lightest > lightest || node.lightest == u64::MAX {
                node.accelerations = self.accelerate(marking, &node);
                if !node.accelerations.is_empty() && self.store.contains(marking) {
                    return None;
                }
            }
            node.lightest = node.lightest.min(lightest);
        }
        let id = self.store.insert(marking);
        if !node.accelerations.is_empty() {
            self.pumped.get_or_insert(id);
        }
        let omegas = marking.iter().filter(|entry| entry.1 == OMEGA).count() as i64;
        let rank = if self.guide.is_some() { rank + node.accelerations.len() as i64 } else { omegas };
        self.best.push((rank, Reverse(id)));
        if id > 0 && self.guide.is_none() {
            node.rating = self.novelty.rate(marking, gains(&self.net.rules[rule]));
            node.discoveries = self.nodes[parent as usize].discoveries + u32::from(node.rating == 2);

            self.own_work += 4 * marking.len() as u64;
        }
        self.nodes.push(node);
        self.queue_if_novel(id);
        let mut tried = 0;
        let mut candidates = self.targets_by_input.candidates(marking).inspect(|_| tried += 1);
        let reached = candidates.find(|&target| below(&self.targets[target], marking));
        drop(candidates);
        self.own_work += 100 + 15 * tried;
        let target = reached?;
        Some(match self.unfold(id, &self.targets[target]) {
            Some(trace) => Outcome::Covered { trace, target },
            None => super::too_long(),
        })
    }

    fn queue_if_novel(&mut self, id: u32) {
        let Node { rating, discoveries, .. } = self.nodes[id as usize];
        if rating > 0 {
            self.novel[0].push((rating.into(), discoveries, Reverse(id)));
            self.novel[1].push((discoveries, rating.into(), Reverse(id)));
        }
    }

    /// Looking far back only at some depths is enough for the search to end, and keeps deep paths cheap.
    fn accelerate(&mut self, marking: &mut Bag, node: &Node) -> Box<[Acceleration]> {
        let reach = if node.depth.is_power_of_two() { node.depth } else { node.depth.min(200) };
        let (mut ancestor, mut rule) = (node.parent, node.rule);
        let (mut found, mut emptied, mut bits) = (vec![], Vec::<Place>::new(), signature(marking));
        // A loop with moves is unfolded with the loops inside it, so none of those may start before it.
        let (mut plain, mut earliest_loop) = (true, u32::MAX);
        for _ in 0..reach {
            plain &= self.net.rules[rule as usize].is_plain();
            self.own_work += 8;
            let moves = &self.net.rules[rule as usize].moves;
            if !moves.is_empty() {
                emptied.extend(moves.iter().map(|moved| moved.from));
                emptied.sort_unstable();
                emptied.dedup();
            }
            if (plain || ancestor <= earliest_loop) && self.store.signatures[ancestor as usize] & !bits == 0 {
                let old = self.store.markings.get(ancestor);
                self.own_work += 4 * old.len() as u64;
                if below(old, marking) {
                    let grown = |e: &&mut (Place, Tokens)| {
                        e.1 != OMEGA && e.1 > tokens(old, e.0) && !emptied.contains(&e.0)
                    };
                    let pumped = marking.iter_mut().filter(grown);
                    let counts: Bag =
                        pumped.map(|entry| (entry.0, std::mem::replace(&mut entry.1, OMEGA))).collect();
                    if !counts.is_empty() {
                        found.push(Acceleration { ancestor, counts });
                        bits = signature(marking);
                    }
                }
            }
            let above = &self.nodes[ancestor as usize];
            earliest_loop =
                above.accelerations.iter().map(|inner| inner.ancestor).fold(earliest_loop, u32::min);
            (ancestor, rule) = (above.parent, above.rule);
        }
        found.into()
    }

    fn next(&mut self) -> Option<u32> {
        self.turns += 1;
        while self.turns % 4 >= 2
            && let Some((.., Reverse(id))) = self.novel[self.turns as usize % 2].pop()
        {
            if self.nodes[id as usize].state == State::Waiting {
                return Some(id);
            }
        }
        if self.guide.is_none() && self.turns.is_multiple_of(2) {
            while let Some(node) = self.nodes.get(self.oldest as usize) {
                self.oldest += 1;
                if node.state == State::Waiting {
                    return Some(self.oldest - 1);
                }
            }
        }
        let mut popped = std::iter::from_fn(|| self.best.pop()).map(|(_, Reverse(id))| id);
        popped.find(|&id| self.nodes[id as usize].state == State::Waiting)
    }

    /// How often the cheapest solution of the inequation fires each rule. `Err` says whether to ask again.
    fn plan(&mut self, marking: &Entries) -> Result<Vec<(usize, f64)>, bool> {
        let Some(guide) = &mut self.guide else { return Ok(vec![]) };
        let plenty = |n: Tokens| if n == OMEGA { 1e6 } else { n as f64 };
        let right: Column =
            marking.iter().map(|&(p, n)| (p, plenty(n))).chain([(guide.goal_row, -1.0)]).collect();
        match guide.simplex.solve(&right, 2_000_000) {
            Solved::Optimal => {
                Ok(guide.simplex.solution().filter_map(|(c, x)| Some((*guide.rules.get(c)?, x))).collect())
            }
            Solved::Infeasible(_) => Err(false),
            Solved::Unfinished => Err(true),
        }
    }

    fn enabled(&mut self, marking: &Entries) -> Vec<usize> {
        marking.iter().for_each(|&(place, n)| self.dense[place as usize] = n);
        let mut tried = 0;
        let candidates = self.rules_by_input.candidates(marking).inspect(|_| tried += 1);
        let is_enabled =
            |&index: &usize| self.net.rules[index].pre.iter().all(|arc| self.dense[arc.0 as usize] >= arc.1);
        let enabled: Vec<usize> = candidates.filter(is_enabled).collect();
        marking.iter().for_each(|entry| self.dense[entry.0 as usize] = 0);
        self.own_work += 8 * tried;
        enabled
    }

    fn expand(&mut self, mut expansion: Expansion) -> Option<Outcome> {
        let (id, marking, plan) = (expansion.id, &expansion.marking, &expansion.plan);
        let enabled = expansion.enabled.by_ref().take(1 + ENTRIES_A_STEP / (1 + marking.len() + plan.len()));
        self.own_work += (20 + 3 * marking.len() + plan.len()) as u64 * enabled.len() as u64;
        let distance = plan.iter().map(|entry| entry.1).sum::<f64>().min(1e17);
        let rank = |progress: f64| (-4.0 * (distance - progress)) as i64;
        let mut next = vec![];
        for index in enabled {
            let rule = &self.net.rules[index];
            let planned = plan.iter().find(|entry| entry.0 == index).map(|entry| entry.1);
            let progress = planned.map_or(-1.0, |x| x.min(1.0));
            if !rule.is_plain() {
                let Some(results) = successors(rule, marking) else {
                    self.gap = Some(Outcome::GaveUp("a broadcast has too many outcomes".into()));
                    self.own_work += 1_000_000;
                    continue;
                };
                self.own_work += 500 * (1 + results.len() as u64);
                let outcome = results
                    .into_iter()
                    .find_map(|mut next| self.offer(&mut next, id, index, 1, rank(progress)));
                if outcome.is_some() {
                    return outcome;
                }
                continue;
            }
            exchange(marking, &rule.pre, &rule.post, &mut next);
            if let Some(outcome) = self.offer(&mut next, id, index, 1, rank(progress)) {
                return Some(outcome);
            }
            // A plan that fires a rule many times is tried in one stride.
            let times = planned.map_or(0, |x| (x + 1e-6) as u64).min(self.most_firings(index, marking));
            if times > 1
                && let Some(stride) = summary(self.net, &[Step::once(index)], times)
            {
                exchange(marking, &stride.pre, &stride.post, &mut next);
                if let Some(outcome) = self.offer(&mut next, id, index, times, rank(times as f64)) {
                    return Some(outcome);
                }
            }
        }
        self.expansion = (expansion.enabled.len() > 0).then_some(expansion);
        None
    }

    fn most_firings(&self, index: usize, marking: &Entries) -> u64 {
        let rule = &self.net.rules[index];
        let limits = rule.pre.iter().filter_map(|&(place, n)| {
            (tokens(marking, place) - n).checked_div(n.saturating_sub(tokens(&rule.post, place)))
        });
        if self.guide.is_some() { limits.min().map_or(u64::MAX, |more| more + 1) } else { 1 }
    }

    fn exhausted(&mut self) -> Outcome {
        if self.guide.is_some() {
            return Outcome::GaveUp("the directed search found no run".into());
        }
        let expanded = (0..).zip(&self.nodes).filter(|(_, node)| node.state == State::Expanded);
        let markings = expanded.map(|(id, _)| self.store.markings.get(id).to_vec()).collect();
        self.gap.take().unwrap_or(Outcome::Safe(Certificate::Covered { ignored: vec![], markings }))
    }
}

/// Larger for a strictly larger marking, unless it saturates.
fn weight(marking: &Entries) -> u64 {
    let weigh = |n: Tokens| match n {
        OMEGA => 1 << 44,
        _ if n < 1 << 44 => n,
        _ => u64::MAX,
    };
    marking.iter().map(|entry| weigh(entry.1)).fold(0, u64::saturating_add)
}

impl Engine for Forward<'_> {
    fn step(&mut self) -> Option<Outcome> {
        if self.nodes.is_empty() {
            let mut start = bag((0..).zip(self.net.initial.iter().map(|range| range.most)));
            return self.offer(&mut start, 0, 0, 0, 0).or_else(|| self.gap.take());
        }
        if let Some(expansion) = self.expansion.take() {
            return self.expand(expansion);
        }
        let Some(id) = self.next() else { return Some(self.exhausted()) };
        let marking = self.store.markings.get(id).to_vec();
        self.own_work += 200;
        self.nodes[id as usize].state = State::Dropped;
        if let Some(larger) = self.store.above(&marking, id + 1) {
            // What was new about this marking is now to be found from the larger one.
            let Node { rating, discoveries, .. } = self.nodes[id as usize];
            let heir = &mut self.nodes[larger as usize];
            (heir.rating, heir.discoveries) = (heir.rating.max(rating), heir.discoveries.max(discoveries));
            self.queue_if_novel(larger);
            return None;
        }
        match self.plan(&marking) {
            Ok(plan) => {
                self.nodes[id as usize].state = State::Expanded;
                let enabled = self.enabled(&marking).into_iter();
                self.expand(Expansion { id, marking, plan, enabled })
            }
            Err(again) => {
                if again {
                    self.nodes[id as usize].state = State::Waiting;
                    self.best.push((i64::MAX, Reverse(id)));
                }
                None
            }
        }
    }

    fn work(&self) -> u64 {
        self.own_work + self.store.work + self.guide.as_ref().map_or(0, |guide| guide.simplex.work)
    }

    fn bytes(&self) -> usize {
        self.store.bytes()
            + 72 * self.nodes.len()
            + self.guide.as_ref().map_or(0, |guide| guide.simplex.bytes())
    }

    fn status(&self) -> String {
        format!(
            "{}: {} markings",
            if self.guide.is_some() { "directed" } else { "forward" },
            self.nodes.len()
        )
    }
}
