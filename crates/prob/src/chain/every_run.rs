//! Makes every run, depth first, and keeps no states. It suits some millions of inputs on which no two runs meet.

use std::collections::BTreeMap;

use quod_math::Rational;
use quod_report::Deadline;
use rustc_hash::FxHashMap;

use super::INSTRUCTIONS_A_STEP;
use super::ranges::Ranges;
use crate::discrete::{Chance, Code, Machine, Stop, Tables, WORK_BETWEEN_WEIGHINGS};
use crate::mass::Bounds;
use crate::reading::Ledger;
use crate::replay::Step;
use crate::state::Outcome;

/// It gives up once it has taken a few steps, if all the runs would seem to take more than many.
const FEW_STEPS: u64 = 300_000;
const MANY_STEPS: f64 = 1e10;
const MOST_PENDING_BYTES: usize = 64 << 20;
const MOST_BYTES: usize = 8 << 20;

pub struct EveryRun<'a> {
    machine: Machine<'a, Ranges>,
    /// How many runs have ended with each outcome and chance.
    ended: FxHashMap<(u32, Chance), u64>,
    examples: BTreeMap<u32, Vec<Step>>,
    /// Their share of all runs, if the sides of each fork are as large (Knuth, 1975).
    progress: f64,
    next_weighing: u64,
    deadline: Deadline,
    pub is_done: bool,
    pub has_given_up: bool,
}

impl<'a> EveryRun<'a> {
    pub fn new(code: &'a Code<'a>, tables: Tables, deadline: &Deadline) -> EveryRun<'a> {
        let mut ranges = Ranges::default();
        (ranges.records, ranges.has_no_states) = (true, true);
        EveryRun {
            machine: Machine::new(code, tables, ranges),
            ended: FxHashMap::default(),
            examples: BTreeMap::new(),
            progress: 0.0,
            next_weighing: 0,
            deadline: deadline.clone(),
            is_done: false,
            has_given_up: code.model.chooses,
        }
    }

    pub fn can_go_on(&self) -> bool {
        !self.is_done && !self.has_given_up
    }

    /// A guess at the steps that all the runs take.
    fn total_steps(&self) -> f64 {
        (self.machine.work / INSTRUCTIONS_A_STEP + 1) as f64 / self.progress
    }

    /// Advances, and guesses the steps that are left from the pace of the second half. Runs that end early, as in
    /// `require`, have large shares and come first, so the pace from the start would flatter.
    pub fn probe(&mut self, steps: u64) -> f64 {
        self.advance(steps / 2);
        let before = self.progress;
        self.advance(steps / 2);
        (steps / 2) as f64 * (1.0 - self.progress) / (self.progress - before)
    }

    pub fn advance(&mut self, steps: u64) {
        const WORK_BETWEEN_LOOKS: u64 = 20_000;
        let (end, mut next_look) = (self.machine.work + steps * INSTRUCTIONS_A_STEP, 0);
        while self.can_go_on() && self.machine.work < end {
            if self.machine.work >= next_look {
                next_look = self.machine.work + WORK_BETWEEN_LOOKS;
                let is_long =
                    self.machine.work > FEW_STEPS * INSTRUCTIONS_A_STEP && self.total_steps() > MANY_STEPS;
                self.has_given_up = is_long || self.machine.bytes() > MOST_BYTES;
                if self.deadline.expired() {
                    return;
                }
            }
            self.machine.domain.started = self.machine.work;
            match self.machine.resume() {
                Stop::Unfit => self.has_given_up = true,
                Stop::Paused => {}
                Stop::Ended(outcome) => self.count(outcome),
            }
            if self.machine.work >= self.next_weighing {
                self.next_weighing = self.machine.work + WORK_BETWEEN_WEIGHINGS;
                let bytes: usize = self.machine.domain.pending.iter().map(|run| run.bytes()).sum();
                self.has_given_up |= bytes > MOST_PENDING_BYTES;
            }
        }
        if !self.can_go_on() {
            (self.machine.domain.pending, self.machine.domain.spare) = (vec![], vec![]);
        }
    }

    fn count(&mut self, outcome: u32) {
        let path = &mut self.machine.run.path;
        *self.ended.entry((outcome, path.leg.chance)).or_default() += 1;
        self.progress += path.leg.share();
        self.examples.entry(outcome).or_insert_with(|| {
            let mut script = vec![];
            path.record_draws();
            path.move_script(&mut script);
            script
        });
        self.is_done = !self.machine.take_pending();
    }

    pub fn is_rounded(&self) -> bool {
        self.machine.tables.is_rounded
    }

    pub fn loss(&self) -> Option<&Outcome> {
        self.machine.tables.outcomes.iter().find(|outcome| matches!(outcome, Outcome::Lost(..)))
    }

    /// Once it is done.
    pub fn ledger(&self) -> Ledger {
        let (tables, mut ledger) = (&self.machine.tables, Ledger::default());
        for (&(outcome, chance), &runs) in &self.ended {
            let amount = ledger.amounts.entry(Some(tables.outcomes[outcome as usize].clone())).or_default();
            let each = Bounds::exactly(tables.chances[chance as usize].clone());
            amount.followed = amount.followed.plus(&Rational::from(runs), &each);
        }
        ledger
    }

    pub fn example(&self, outcome: &Outcome) -> Option<Vec<Step>> {
        self.examples.get(&(self.machine.tables.outcomes.get_index_of(outcome)? as u32)).cloned()
    }
}
