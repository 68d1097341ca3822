//! Backward search over upward-closed sets (Abdulla, Cerans, Jonsson and Tsay, 1996), smallest marking first,
//! pruned by the state inequation (Blondin, Finkel, Haase and Haddad, 2016). It is complete.
//!
//! The widening variant replaces each marking by a smaller one that its oracle does not know to be coverable,
//! which gives far smaller proofs. When a guess turns out coverable, the oracle learns that and the search restarts.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use quod_report::Deadline;

use super::firing::{
    Entries, below, exchange, gains, initial_above, overflows, predecessors, step_back, successors,
};
use super::inequation::{Answer, Inequation};
use super::oracle::Oracle;
use super::store::{Arena, Minimal};
use super::{Engine, Outcome};
use crate::evidence::{Block, Certificate, Trace};
use crate::net::{Bag, Net, OMEGA, bag};

#[derive(Clone, Copy)]
enum Origin {
    Target(u32),
    Guess,
    Before { rule: u32, next: u32 },
}

pub struct Backward<'a> {
    net: &'a Net,
    targets: &'a [Bag],
    deadline: &'a Deadline,
    targets_queued: usize,
    /// The rules that can add to each place.
    feeders: Vec<Vec<u32>>,
    inequation: Inequation<'a>,
    oracle: Option<Oracle<'a>>,
    guessed_wrong: bool,
    elements: Arena,
    origins: Vec<Origin>,
    known: Minimal,
    queue: BinaryHeap<Reverse<(u64, u32)>>,
    expanded: Vec<u32>,
    /// The effort spent on linear programs that excluded nothing, and on traps.
    in_vain: u64,
    on_traps: u64,
    own_work: u64,
}

/// The effort that one step may spend in the simplex.
const SLICE: u64 = 2_000_000;

impl<'a> Backward<'a> {
    pub fn new(net: &'a Net, targets: &'a [Bag], deadline: &'a Deadline) -> Backward<'a> {
        let mut feeders = vec![vec![]; net.places.len()];
        for (index, rule) in (0..).zip(&net.rules) {
            gains(rule).for_each(|place| feeders[place as usize].push(index));
        }
        Backward {
            net,
            targets,
            deadline,
            targets_queued: 0,
            feeders,
            inequation: Inequation::new(net),
            oracle: None,
            guessed_wrong: false,
            elements: Arena::default(),
            origins: vec![],
            known: Minimal::new(),
            queue: BinaryHeap::new(),
            expanded: vec![],
            in_vain: 0,
            on_traps: 0,
            own_work: 0,
        }
    }

    pub fn widening(net: &'a Net, targets: &'a [Bag], deadline: &'a Deadline) -> Backward<'a> {
        Backward { oracle: Some(Oracle::new(net)), ..Backward::new(net, targets, deadline) }
    }

    fn restart(&mut self) {
        self.own_work += self.known.work;
        (self.elements, self.known) = (Arena::default(), Minimal::new());
        (self.targets_queued, self.guessed_wrong) = (0, false);
        self.origins.clear();
        self.queue.clear();
        self.expanded.clear();
    }

    /// Teaches the oracle the markings on the way from an initial one to `id`'s root, if that is a guess.
    fn refutes_a_guess(&mut self, first: u32) -> bool {
        let next = |&id: &u32| {
            if let Origin::Before { next, .. } = self.origins[id as usize] { Some(next) } else { None }
        };
        let path: Vec<u32> = std::iter::successors(Some(first), next).collect();
        let (Some(oracle), Origin::Guess) = (&mut self.oracle, self.origins[path[path.len() - 1] as usize])
        else {
            return false;
        };
        let mut marking = bag((0..).zip(self.net.initial.iter().map(|range| range.most)));
        for id in path {
            oracle.learn(&marking);
            if let Origin::Before { rule, next } = self.origins[id as usize] {
                let (rule, goal) = (&self.net.rules[rule as usize], self.elements.get(next));
                let results = successors(rule, &marking).unwrap_or_default();
                marking =
                    results.into_iter().find(|result| below(goal, result)).unwrap_or_else(|| goal.to_vec());
            }
        }
        true
    }

    fn offer(&mut self, element: &Entries, origin: Origin) -> Option<Outcome> {
        self.own_work += 30 + 5 * element.len() as u64;
        if self.guessed_wrong
            || self.inequation.known_to_exclude(element)
            || self.known.has_below(element, false)
        {
            return None;
        }
        let part = self.oracle.as_ref().and_then(|oracle| oracle.impossible_part(element));
        let (element, origin) = part.as_deref().map_or((element, origin), |part| (part, Origin::Guess));
        if overflows(element) {
            return Some(super::too_many_tokens());
        }
        let id = self.elements.push(element);
        self.origins.push(origin);
        if element.iter().all(|&(place, n)| n <= self.net.initial[place as usize].most) {
            self.guessed_wrong = self.refutes_a_guess(id);
            return (!self.guessed_wrong).then(|| self.trace_from(id).unwrap_or_else(too_many_sharings));
        }
        self.known.insert(element);
        self.queue.push(Reverse((element.iter().map(|entry| entry.1).fold(0, u64::saturating_add), id)));
        None
    }

    fn trace_from(&self, first: u32) -> Option<Outcome> {
        let (mut steps, mut id) = (vec![], first);
        loop {
            match self.origins[id as usize] {
                Origin::Before { rule, next } => {
                    steps.push(
                        step_back(self.net, rule as usize, self.elements.get(next), self.elements.get(id))?.1,
                    );
                    id = next;
                }
                Origin::Guess => return None,
                Origin::Target(target) => {
                    let initial = initial_above(self.net, self.elements.get(first));
                    let trace = Trace { initial, blocks: vec![Block { steps, times: 1 }] };
                    return Some(Outcome::Covered { trace, target: target as usize });
                }
            }
        }
    }

    /// Asks the inequation about `element`, unless that has long been fruitless.
    fn prune(&mut self, element: &Entries, is_target: bool) -> Answer {
        let before = self.inequation.work();
        if !is_target && self.in_vain > 20 * SLICE + self.work() / 2 {
            return Answer::Possible;
        }
        let mut answer = self.inequation.solve(element, SLICE);
        if matches!(answer, Answer::Possible) {
            let solved = self.inequation.work();
            self.in_vain += solved - before;
            if self.on_traps < self.work() / 16 + if is_target { 10 * SLICE } else { 0 } {
                if self.inequation.add_trap() {
                    answer = Answer::Unfinished;
                }
                self.on_traps += 2 * (self.inequation.work() - solved);
            }
        } else if matches!(answer, Answer::Unfinished) {
            // The allowance also ends a simplex that stalls.
            self.in_vain += SLICE / 2;
            if self.in_vain > 2000 * SLICE + self.work() / 4 {
                return Answer::Possible;
            }
        }
        answer
    }

    fn expand(&mut self, id: u32, element: &Entries) -> Option<Outcome> {
        let mut rules: Vec<u32> =
            element.iter().flat_map(|entry| &self.feeders[entry.0 as usize]).copied().collect();
        rules.sort_unstable();
        rules.dedup();
        let (mut before, mut sharings) = (vec![], 0u64);
        for index in rules {
            let (rule, origin) = (&self.net.rules[index as usize], Origin::Before { rule: index, next: id });
            let mut outcome = None;
            if rule.is_plain() {
                exchange(element, &rule.post, &rule.pre, &mut before);
                outcome = self.offer(&before, origin);
            } else if !predecessors(rule, element, &|_| OMEGA, &mut |before, _| {
                self.own_work += 300;
                sharings += 1;
                // One step may share tokens out for seconds, and the race looks at the clock only between steps.
                outcome = match sharings.is_multiple_of(256) && self.deadline.expired() {
                    true => Some(Outcome::GaveUp(self.deadline.cause().to_string())),
                    false => self.offer(&before, origin),
                };
                outcome.is_none()
            }) {
                outcome = outcome.or(Some(too_many_sharings()));
            }
            if outcome.is_some() {
                return outcome;
            }
        }
        None
    }

    fn certificate(&mut self) -> Certificate {
        let mut basis: Vec<Bag> = self.expanded.iter().map(|&id| self.elements.get(id).to_vec()).collect();
        basis.retain(|element| {
            !self.known.has_below(element, true) && !self.inequation.known_to_exclude(element)
        });
        Certificate::Excluded {
            empty: vec![],
            inequalities: std::mem::take(&mut self.inequation.learnt),
            basis,
        }
    }
}

fn too_many_sharings() -> Outcome {
    Outcome::GaveUp("a transfer can share its tokens out in too many ways".into())
}

impl Engine for Backward<'_> {
    fn step(&mut self) -> Option<Outcome> {
        if self.guessed_wrong {
            self.restart();
        }
        if self.oracle.as_mut().is_some_and(Oracle::find_pairs) {
            return None;
        }
        if let Some(target) = self.targets.get(self.targets_queued) {
            self.targets_queued += 1;
            return self.offer(target, Origin::Target(self.targets_queued as u32 - 1));
        }
        let Some(Reverse((size, id))) = self.queue.pop() else {
            return Some(Outcome::Safe(self.certificate()));
        };
        let element = self.elements.get(id).to_vec();
        self.own_work += 150;
        if self.inequation.known_to_exclude(&element) || self.known.has_below(&element, true) {
            return None;
        }
        let share = self.work() / 3 + 2000 * self.net.rules.len() as u64;
        if let Some(oracle) = &mut self.oracle {
            if oracle.impossible_part(&element).is_some() {
                self.expanded.push(id);
                return self.expand(id, &element);
            }
            if oracle.explore(share) {
                self.queue.push(Reverse((size, id)));
                return None;
            }
        }
        match self.prune(&element, matches!(self.origins[id as usize], Origin::Target(_))) {
            Answer::Excluded => None,
            Answer::Unfinished => {
                self.queue.push(Reverse((size, id)));
                None
            }
            Answer::Possible => {
                if let Some(guess) = self.oracle.as_mut().and_then(|oracle| oracle.widen(&element)) {
                    return self.offer(&guess, Origin::Guess);
                }
                self.expanded.push(id);
                self.expand(id, &element)
            }
        }
    }

    fn work(&self) -> u64 {
        self.own_work
            + self.known.work
            + self.inequation.work()
            + self.oracle.as_ref().map_or(0, Oracle::work)
    }

    fn bytes(&self) -> usize {
        self.oracle.as_ref().map_or(0, Oracle::bytes)
            + self.elements.bytes()
            + self.known.bytes()
            + self.inequation.bytes()
            + 32 * self.origins.len()
    }

    fn status(&self) -> String {
        let name = if self.oracle.is_some() { "widening" } else { "backward" };
        format!("{name}: {} markings, {} inequalities", self.expanded.len(), self.inequation.learnt.len())
    }
}
