//! The paths that are still to be followed. Equal states merge, which turns a Markov chain into dynamic programming.
//!
//! Taking the likeliest state each time would send mass through one state again and again. So states go in sweeps:
//! all those above a threshold, earliest first, and then the threshold falls.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::mass::Tally;
use crate::space::Solver;
use crate::state::{Stage, State};

struct Entry {
    state: State,
    hash: u64,
    /// Sixteenths of the binary logarithm of its mass, less a penalty for running long without a fork.
    priority: i64,
    mass: f64,
    bytes: usize,
}

#[derive(Default)]
pub struct Frontier {
    entries: FxHashMap<u64, Box<Entry>>,
    by_hash: FxHashMap<u64, u64>,
    /// Either heap may name entries that are gone.
    sweep: BinaryHeap<Reverse<(u32, u64)>>,
    waiting: BinaryHeap<(i64, Reverse<u64>)>,
    /// The inputs are listed depth first, since no probability is known until all of them are.
    in_require: Vec<u64>,
    threshold: i64,
    step: i64,
    taken_before: u64,
    taken: u64,
    next_id: u64,
    mass: f64,
    pub bytes: usize,
    pub has_merged: bool,
}

impl Drop for Frontier {
    fn drop(&mut self) {
        if self.bytes > 32 << 20 {
            quod_report::drop_in_background(std::mem::take(&mut self.entries));
        }
    }
}

impl Frontier {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn is_listing_inputs(&self) -> bool {
        !self.in_require.is_empty()
    }

    /// Only a guide, but above 0 while a state is left.
    pub fn rough_mass(&self) -> f64 {
        if self.is_empty() { 0.0 } else { self.mass.max(f64::MIN_POSITIVE) }
    }

    /// In the order in which they came.
    pub fn states(&self) -> Vec<&State> {
        let mut entries: Vec<_> = self.entries.iter().collect();
        entries.sort_unstable_by_key(|(id, _)| **id);
        entries.into_iter().map(|(_, entry)| &entry.state).collect()
    }

    pub fn tally(&self, solver: &mut Solver) -> Tally {
        let mut tally = Tally::default();
        self.states().into_iter().for_each(|state| tally.add(&solver.mass(&state.space)));
        tally
    }

    pub fn push(&mut self, mut state: State, solver: &mut Solver) {
        let is_in_require = state.machine.stage == Stage::Require && state.stalls == 0;
        // After the deadline only its mass matters, and to hash or weigh a large state takes long.
        let is_late = solver.budget.deadline.expired();
        let hash = if is_in_require || is_late {
            0
        } else {
            FxBuildHasher.hash_one((&state.machine, state.space.conditions()))
        };
        let is_twin = |id: &u64| {
            let other = &self.entries[id].state;
            other.machine == state.machine && other.space.conditions() == state.space.conditions()
        };
        if let Some(twin) = self
            .by_hash
            .get(&hash)
            .copied()
            .filter(|id| !is_late && is_twin(id))
            .and_then(|id| self.remove(id))
        {
            let [ours, theirs] = [&state, &twin].map(|state| solver.circuit.magnitude(&state.space.mass));
            let our_part = 1.0 / (1.0 + (theirs - ours).exp2());
            state.trail_share *= our_part;
            if twin.trail_share * (1.0 - our_part) >= state.trail_share {
                (state.trail, state.trail_share) = (twin.trail, twin.trail_share * (1.0 - our_part));
            }
            solver.circuit.add(&mut state.space.mass, &twin.space.mass);
            (state.clock, state.is_merged) = (state.clock.max(twin.clock), true);
            self.has_merged = true;
        }
        let mass = solver.mass(&state.space);
        let (magnitude, bytes, id) =
            (solver.circuit.magnitude(&mass), if is_late { 0 } else { state.bytes() }, self.next_id);
        let priority = (16.0 * magnitude) as i64 - 16 * i64::from(state.stalls);
        let words = mass.exact.denominator().as_words().len();
        solver.charge(bytes / 8 + 20 * words + words * words);
        if is_in_require {
            self.in_require.push(id);
        } else {
            self.by_hash.insert(hash, id);
            match priority >= self.threshold && state.stalls == 0 {
                true => self.sweep.push(Reverse((state.clock, id))),
                false => self.waiting.push((priority, Reverse(id))),
            }
        }
        (self.next_id, self.bytes, self.mass) = (id + 1, self.bytes + bytes, self.mass + magnitude.exp2());
        self.entries.insert(id, Box::new(Entry { state, hash, priority, mass: magnitude.exp2(), bytes }));
    }

    fn remove(&mut self, id: u64) -> Option<State> {
        let entry = self.entries.remove(&id)?;
        if self.by_hash.get(&entry.hash) == Some(&id) {
            self.by_hash.remove(&entry.hash);
        }
        (self.bytes, self.mass) = (self.bytes - entry.bytes, self.mass - entry.mass);
        Some(entry.state)
    }

    pub fn pop(&mut self) -> Option<State> {
        if let Some(id) = self.in_require.pop() {
            return self.remove(id);
        }
        while !self.is_empty() {
            let is_overlong = self.taken > 4 * self.taken_before + 2000;
            match if is_overlong { None } else { self.sweep.pop() } {
                Some(Reverse((_, id))) if let Some(state) = self.remove(id) => {
                    self.taken += 1;
                    return Some(state);
                }
                Some(_) => {}
                None => self.start_sweep(is_overlong),
            }
        }
        None
    }

    /// The threshold falls faster while sweeps are short, so that each is about as long as all before it.
    fn start_sweep(&mut self, was_overlong: bool) {
        for Reverse((_, id)) in self.sweep.drain() {
            self.waiting.extend(self.entries.get(&id).map(|entry| (entry.priority, Reverse(id))));
        }
        self.waiting.retain(|(_, id)| self.entries.contains_key(&id.0));
        self.step = match () {
            () if was_overlong => self.step / 4,
            () if self.taken < self.taken_before / 2 + 100 => self.step * 2,
            () => self.step,
        }
        .clamp(16, 1 << 30);
        self.taken_before += std::mem::take(&mut self.taken);
        self.threshold = self.waiting.peek().map_or(0, |(priority, _)| priority - self.step);
        // Many light states can outweigh a heavy one, as the exits of a long loop do, so a sweep takes most of the mass.
        self.mass = self.entries.values().map(|entry| entry.mass).sum();
        let mut left = self.mass;
        while let Some(&(priority, Reverse(id))) = self.waiting.peek() {
            let entry = &self.entries[&id];
            if priority < self.threshold && (left <= self.mass / 2.0 || entry.state.stalls > 0) {
                break;
            }
            self.waiting.pop();
            (left, self.threshold) = (left - entry.mass, self.threshold.min(priority));
            self.sweep.push(Reverse((entry.state.clock, id)));
        }
    }
}
