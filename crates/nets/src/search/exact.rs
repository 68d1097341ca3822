//! Breadth-first search of concrete markings, for nets with upper bounds, where more tokens can mean fewer runs.

use super::firing::{Entries, Triggers, below, exchange, initial_above, overflows, successors};
use super::store::Maximal;
use super::{Engine, Outcome};
use crate::evidence::{Block, Certificate, Step, Trace};
use crate::net::{Net, Place, Target, Tokens, tokens};

pub struct Exact<'a> {
    net: &'a Net,
    targets: &'a [Target],
    triggers: Triggers,
    store: Maximal,
    /// The marking before each one, and the rule between them. Initial markings have none.
    parents: Vec<Option<(u32, u32)>>,
    next: u32,
}

fn within(marking: &Entries, at_least: &Entries, at_most: &[(Place, Tokens)]) -> bool {
    below(at_least, marking) && at_most.iter().all(|&(place, n)| tokens(marking, place) <= n)
}

impl<'a> Exact<'a> {
    pub fn new(net: &'a Net, targets: &'a [Target]) -> Exact<'a> {
        let inputs: Vec<_> = net.rules.iter().map(|rule| &rule.pre).enumerate().collect();
        let triggers = Triggers::new(net.places.len(), &inputs);
        let mut search =
            Exact { net, targets, triggers, store: Maximal::new(net.places.len()), parents: vec![], next: 0 };
        search.offer(&initial_above(net, &[]), None);
        search
    }

    fn offer(&mut self, marking: &Entries, parent: Option<(u32, u32)>) {
        if !self.store.contains(marking) {
            self.store.insert(marking);
            self.parents.push(parent);
        }
    }

    fn trace_to(&self, mut id: u32) -> Trace {
        let mut steps = vec![];
        while let Some((parent, rule)) = self.parents[id as usize] {
            steps.push(Step::once(rule as usize));
            id = parent;
        }
        steps.reverse();
        Trace { initial: self.store.markings.get(id).to_vec(), blocks: vec![Block { steps, times: 1 }] }
    }
}

impl Engine for Exact<'_> {
    fn step(&mut self) -> Option<Outcome> {
        let id = self.next;
        if id as usize == self.parents.len() {
            let markings = (0..id).map(|id| self.store.markings.get(id).to_vec()).collect();
            return Some(Outcome::Safe(Certificate::Listed { markings }));
        }
        self.next += 1;
        let marking = self.store.markings.get(id).to_vec();
        if overflows(&marking) {
            return Some(super::too_many_tokens());
        }
        if let Some(target) = self.targets.iter().position(|t| within(&marking, &t.at_least, &t.at_most)) {
            return Some(Outcome::Covered { trace: self.trace_to(id), target });
        }
        // A marking may be found by a rule before it is found as an initial one.
        let ranges =
            || (0..).zip(&self.net.initial).map(|(place, range)| (place, tokens(&marking, place), range));
        if ranges().all(|(_, n, range)| range.least <= n && n <= range.most) {
            let mut larger = vec![];
            for (place, ..) in ranges().filter(|&(_, n, range)| n < range.most) {
                exchange(&marking, &[], &[(place, 1)], &mut larger);
                self.offer(&larger, None);
            }
        }
        for index in self.triggers.candidates(&marking).collect::<Vec<_>>() {
            let rule = &self.net.rules[index];
            self.store.work += 100;
            if within(&marking, &rule.pre, &rule.at_most) {
                let results = successors(rule, &marking).unwrap_or_default();
                results.iter().for_each(|next| self.offer(next, Some((id, index as u32))));
            }
        }
        self.store.work += 100 + 10 * self.targets.len() as u64;
        None
    }

    fn work(&self) -> u64 {
        self.store.work
    }

    fn bytes(&self) -> usize {
        self.store.bytes() + 12 * self.parents.len()
    }

    fn status(&self) -> String {
        format!("exact: {} markings", self.parents.len())
    }
}
