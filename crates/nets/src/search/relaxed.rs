//! Greedy search for a run, by the length of a plan in which no rule takes tokens (Hoffmann and Nebel, 2001). A marking is
//! rated only when its turn comes, and the rules of its plan come first (Richter and Helmert, 2009). Unlike the state
//! inequation, such a plan sees the places that a rule only reads, which are most of those in the net of a program.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashSet};

use super::firing::{Entries, below, overflows, successors};
use super::pairs::Pairs;
use super::store::Maximal;
use super::{Engine, Outcome};
use crate::evidence::{Block, Step, Trace};
use crate::net::{Bag, Net, OMEGA, Place, bag, tokens};

const NONE: u32 = u32::MAX;
/// It gives up after so many markings in a row with no shorter plan.
const PATIENCE: u32 = 3000;

pub struct Relaxed<'a> {
    net: &'a Net,
    targets: &'a [Bag],
    /// By place: the rules that need it, and after their numbers, the targets.
    takers: Vec<Vec<u32>>,
    inputs: Vec<u32>,
    /// Until the search starts: the pairs of places that short runs may mark together.
    pairs: Option<Pairs>,
    sources: Vec<u32>,
    store: Maximal,
    parents: Vec<(u32, u32)>,
    /// Hashes of the sets of places that have been marked. More tokens on the same places make no plan shorter.
    supports: FxHashSet<u64>,
    /// Each a marking, the length of its plan and a rule to fire there: from the plan, or any.
    open: [BinaryHeap<Reverse<(usize, u32, u32)>>; 2],
    shortest: usize,
    since_progress: u32,
}

impl<'a> Relaxed<'a> {
    pub fn new(net: &'a Net, targets: &'a [Bag]) -> Relaxed<'a> {
        let needs = || net.rules.iter().map(|rule| &rule.pre).chain(targets);
        let mut takers = vec![vec![]; net.places.len()];
        (0..)
            .zip(needs())
            .for_each(|(index, arcs)| arcs.iter().for_each(|arc| takers[arc.0 as usize].push(index)));
        let inputs: Vec<u32> = needs().map(|arcs| arcs.len() as u32).collect();
        Relaxed {
            net,
            targets,
            takers,
            sources: (0..net.rules.len() as u32).filter(|&rule| inputs[rule as usize] == 0).collect(),
            inputs,
            pairs: Pairs::new(net),
            store: Maximal::new(net.places.len()),
            parents: vec![],
            supports: FxHashSet::default(),
            open: Default::default(),
            shortest: usize::MAX,
            since_progress: 0,
        }
    }

    /// The rules whose places are all marked, and those of a plan. `None` if there is no plan.
    fn plan(&mut self, marking: &Entries) -> Option<(Vec<u32>, Vec<u32>)> {
        let (net, mut missing) = (self.net, self.inputs.clone());
        let (mut givers, mut is_marked) = (vec![NONE; net.places.len()], vec![false; net.places.len()]);
        let (mut ready, mut done) = (self.sources.clone(), 0);
        let mut mark = |place: Place, ready: &mut Vec<u32>| {
            let is_new = !std::mem::replace(&mut is_marked[place as usize], true);
            for &taker in self.takers[place as usize].iter().take(if is_new { usize::MAX } else { 0 }) {
                missing[taker as usize] -= 1;
                ready.extend((missing[taker as usize] == 0).then_some(taker));
            }
            is_new
        };
        marking.iter().for_each(|entry| _ = mark(entry.0, &mut ready));
        let enabled: Vec<u32> =
            ready.iter().copied().filter(|&index| (index as usize) < net.rules.len()).collect();
        let target = loop {
            let &index = ready.get(done)?;
            done += 1;
            self.store.work += 50;
            let Some(rule) = net.rules.get(index as usize) else {
                break &self.targets[index as usize - net.rules.len()];
            };
            for place in rule
                .post
                .iter()
                .map(|arc| arc.0)
                .chain(rule.moves.iter().flat_map(|it| it.to.iter().copied()))
            {
                if mark(place, &mut ready) {
                    givers[place as usize] = index;
                }
            }
        };
        let (mut needed, mut plan): (Vec<Place>, _) = (target.iter().map(|arc| arc.0).collect(), vec![]);
        while let Some(place) = needed.pop() {
            let giver = std::mem::replace(&mut givers[place as usize], NONE);
            if giver != NONE {
                plan.push(giver);
                needed.extend(net.rules[giver as usize].pre.iter().map(|arc| arc.0));
            }
        }
        plan.sort_unstable();
        plan.dedup();
        Some((enabled, plan))
    }

    fn visit(&mut self, marking: &Entries, parent: (u32, u32)) -> Option<Outcome> {
        if overflows(marking)
            || !self
                .supports
                .insert(FxBuildHasher.hash_one(Vec::from_iter(marking.iter().map(|entry| entry.0))))
        {
            return None;
        }
        let mut id = self.store.insert(marking);
        self.parents.push(parent);
        self.store.work += (self.inputs.len() + self.net.places.len() + 10 * self.targets.len()) as u64;
        if let Some(target) = self.targets.iter().position(|target| below(target, marking)) {
            let mut steps = vec![];
            while id != 0 {
                steps.push(Step::once(self.parents[id as usize].1 as usize));
                id = self.parents[id as usize].0;
            }
            steps.reverse();
            let initial = self.store.markings.get(0).to_vec();
            return Some(Outcome::Covered {
                trace: Trace { initial, blocks: vec![Block { steps, times: 1 }] },
                target,
            });
        }
        self.since_progress += 1;
        let (enabled, plan) = self.plan(marking)?;
        if plan.len() < self.shortest {
            (self.shortest, self.since_progress) = (plan.len(), 0);
        }
        for index in enabled {
            let rule = &self.net.rules[index as usize];
            if rule.pre.iter().all(|&(place, n)| tokens(marking, place) >= n)
                && rule.moves.iter().all(|it| !it.choice)
            {
                self.open[usize::from(plan.binary_search(&index).is_err())].push(Reverse((
                    plan.len(),
                    id,
                    index,
                )));
            }
        }
        None
    }
}

impl Engine for Relaxed<'_> {
    fn step(&mut self) -> Option<Outcome> {
        let give_up = || Some(Outcome::GaveUp("the greedy search found no run".into()));
        // Most rules that lead to a target never fire, and would draw every plan. So plans use only the rules that the pairs
        // allow by the time that they first allow a target.
        if let Some(pairs) = &mut self.pairs {
            if self.targets.iter().all(|target| pairs.impossible_part(target).is_some()) {
                let has_grown = pairs.grow(self.net);
                self.store.work += std::mem::take(&mut pairs.work) + 20 * self.targets.len() as u64;
                return if has_grown { None } else { give_up() };
            }
            for (inputs, rule) in self.inputs.iter_mut().zip(&self.net.rules) {
                *inputs += u32::from(pairs.impossible_part(&rule.pre).is_some());
            }
            self.pairs = None;
        }
        if self.parents.is_empty() {
            let start = bag((0..).zip(self.net.initial.iter().map(|range| range.most)));
            let is_concrete = start.iter().all(|entry| entry.1 != OMEGA) && !overflows(&start);
            return if is_concrete { self.visit(&start, (0, 0)) } else { give_up() };
        }
        // The other rules get a turn only while the plans lead nowhere.
        let first = usize::from(self.since_progress > 20 && self.since_progress.is_multiple_of(2));
        let next = self.open[first].pop().or_else(|| self.open[1 - first].pop());
        let Some(Reverse((_, id, rule))) = next.filter(|_| self.since_progress < PATIENCE) else {
            return give_up();
        };
        let marking = successors(&self.net.rules[rule as usize], self.store.markings.get(id))?.pop()?;
        self.store.work += 10 * marking.len() as u64;
        self.visit(&marking, (id, rule))
    }

    fn work(&self) -> u64 {
        self.store.work
    }

    fn bytes(&self) -> usize {
        self.store.bytes() + 16 * (self.open[0].len() + self.open[1].len())
    }

    fn status(&self) -> String {
        format!("greedy: {} markings", self.parents.len())
    }
}
