//! Pairs the free choices of the two sides: those of `freeze`, and those about floats.
//!
//! Each instruction of the target chooses by a function of its own, which a proof must cover in full. The source may
//! choose by any function, so a pairing can only be unhelpful, and never unsound.

use quod_llvm::semantics::Choice;
use quod_smt::bits::Term;

use super::graph::{Function, Graph, Interner, SOURCE, Side, TARGET};
use super::value::{KindId, Scalar};

struct Instance {
    /// `None` for `freeze`.
    kind: Option<KindId>,
    operands: Vec<Scalar>,
    is_taken: [bool; 2],
}

/// How the source may choose about floats, to match a target that has no such choice.
#[derive(Clone, Copy, PartialEq)]
pub enum Habit {
    /// It passes its first operand's NaN on, and keeps denormals.
    Propagates,
    /// It makes the plainest NaN, and flushes denormals.
    Folds,
}

/// The instance of all that the source does by habit.
const HABITUAL: usize = u32::MAX as usize;

#[derive(Default)]
pub struct Choices {
    pub habit: Option<Habit>,
    instances: Vec<Instance>,
    /// Each instance that a side took, in order.
    trail: Vec<(usize, Side)>,
    functions: Interner<(usize, Choice)>,
    /// The target cannot take an earlier instance, since it chooses anew on each trip of the loop that it is in.
    pub first_in_loop: usize,
    /// Whether the target has fewer instructions that choose, so that the source had best repeat itself.
    pub source_repeats: bool,
}

impl Choices {
    pub fn instance(&mut self, side: Side, kind: Option<KindId>, operands: &[Scalar]) -> usize {
        if side == SOURCE && kind.is_some() && self.habit.is_some() {
            return HABITUAL;
        }
        let first = if side == TARGET { self.first_in_loop } else { 0 };
        let is_free = |one: &Instance| !one.is_taken[side] || side == SOURCE && self.source_repeats;
        let free = || {
            self.instances.iter().enumerate().skip(first).filter(|one| one.1.kind == kind && is_free(one.1))
        };
        // A frozen value must be one that the operand can take.
        let is_twin = |one: &Instance| match kind {
            None => one.operands == operands,
            Some(_) => operands.iter().all(|a| one.operands.iter().any(|b| a.bits == b.bits)),
        };
        let next = || free().next().filter(|_| side == TARGET && kind.is_some());
        let index =
            free().find(|one| is_twin(one.1)).or_else(next).map_or(self.instances.len(), |found| found.0);
        if index == self.instances.len() {
            self.instances.push(Instance { kind, operands: operands.to_vec(), is_taken: [false; 2] });
        }
        if !std::mem::replace(&mut self.instances[index].is_taken[side], true) {
            self.trail.push((index, side));
        }
        index
    }

    pub fn habit_of(&self, instance: usize) -> Option<Habit> {
        self.habit.filter(|_| instance == HABITUAL)
    }

    pub fn function(&mut self, instance: usize, choice: Choice) -> u32 {
        Function::COUNT + self.functions.insert_full((instance, choice)).0 as u32
    }

    /// A point to go back to, and the number of the next instance.
    pub fn mark(&self) -> (usize, usize) {
        (self.trail.len(), self.instances.len())
    }

    /// Instances that were made since are never used again.
    pub fn rewind(&mut self, (taken, made): (usize, usize)) {
        self.trail.drain(taken..).for_each(|(index, side)| self.instances[index].is_taken[side] = false);
        for instance in &mut self.instances[made..] {
            (instance.kind, instance.operands) = (None, vec![]);
        }
    }
}

impl Graph {
    pub fn choose(&mut self, instance: usize, choice: Choice, bits: u32, operands: &[Term]) -> Term {
        self.terms.application(self.choices.function(instance, choice), bits, operands)
    }
}
