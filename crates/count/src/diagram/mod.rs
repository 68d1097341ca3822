//! Reduced ordered binary decision diagrams (Bryant, 1986) with complement edges (Brace, Rudell and Bryant, 1990).
//! `words` has arithmetic on vectors of them, and `parity` solves the systems that no order of variables suits.
//!
//! A variable is its place in the order, so a new one can go between any two. No node is ever freed.

mod parity;
mod words;

use std::hash::BuildHasher;
use std::ops::Not;

use hashbrown::HashTable;
pub use parity::Parities;
use rustc_hash::{FxBuildHasher, FxHashSet};
pub use words::Word;

use crate::{Budget, Stop};

/// Lesser ones are tested first.
pub type Variable = u64;

/// A boolean function: a node, and in the lowest bit whether it is negated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Bit(u32);

impl Bit {
    /// Always true.
    pub const TRUE: Bit = Bit(0);
    /// Always false.
    pub const FALSE: Bit = Bit(1);

    /// The function with this value everywhere.
    pub fn constant(value: bool) -> Bit {
        Bit((!value).into())
    }

    /// Its value, if it depends on no variable.
    pub fn as_constant(self) -> Option<bool> {
        (self.0 < 2).then_some(self == Bit::TRUE)
    }

    fn is_negated(self) -> bool {
        self.0 & 1 == 1
    }

    fn negated_if(self, condition: bool) -> Bit {
        Bit(self.0 ^ u32::from(condition))
    }
}

impl Not for Bit {
    type Output = Bit;

    fn not(self) -> Bit {
        self.negated_if(true)
    }
}

/// Where its variable is false, and where it is true. The latter is never negated.
#[derive(Clone, Copy, PartialEq, Hash)]
struct Node(Variable, [Bit; 2]);

const BYTES_A_NODE: u64 = 48;
const STEPS_A_NODE: usize = 7;
const LARGEST_CACHE: usize = 1 << 21;

/// A store of binary decision diagrams that share their nodes.
pub struct Diagrams {
    nodes: Vec<Node>,
    unique: HashTable<u32>,
    /// The operands of `choose` and its result, by their hash. A newer entry takes the place of an older one.
    cache: Vec<([Bit; 3], Bit)>,
    /// What building them may still cost.
    pub budget: Budget,
}

impl Diagrams {
    /// A store with only the constants.
    pub fn new(budget: Budget) -> Diagrams {
        let nodes = vec![Node(Variable::MAX, [Bit::TRUE; 2])];
        Diagrams { nodes, unique: HashTable::new(), cache: vec![Default::default(); 1 << 10], budget }
    }

    /// The function that is this variable.
    pub fn variable(&mut self, variable: Variable) -> Result<Bit, Stop> {
        self.node(variable, Bit::FALSE, Bit::TRUE)
    }

    /// Its first variable, and the function where that is false and where it is true.
    #[inline(always)]
    pub fn parts(&self, bit: Bit) -> (Variable, [Bit; 2]) {
        let Node(variable, sides) = self.nodes[bit.0 as usize >> 1];
        (variable, sides.map(|side| side.negated_if(bit.is_negated())))
    }

    #[inline]
    fn node(&mut self, variable: Variable, low: Bit, high: Bit) -> Result<Bit, Stop> {
        if low == high {
            return Ok(low);
        }
        let (node, nodes) =
            (Node(variable, [low, high].map(|side| side.negated_if(high.is_negated()))), &mut self.nodes);
        let (hash, next) = (FxBuildHasher.hash_one(node), nodes.len() as u32);
        if u64::from(next) * BYTES_A_NODE > self.budget.memory_bytes {
            return Err(Stop::Memory);
        }
        let entry = self.unique.entry(
            hash,
            |&at| nodes[at as usize] == node,
            |&at| FxBuildHasher.hash_one(nodes[at as usize]),
        );
        let at = *entry.or_insert(next).get();
        if at == next {
            nodes.push(node);
            if nodes.len() > self.cache.len() && self.cache.len() < LARGEST_CACHE {
                self.cache = vec![Default::default(); 2 * self.cache.len()];
            }
        }
        Ok(Bit(at << 1).negated_if(high.is_negated()))
    }

    /// `yes` where the condition holds, and `no` elsewhere.
    pub fn choose(&mut self, condition: Bit, yes: Bit, no: Bit) -> Result<Bit, Stop> {
        let given = |side: Bit, holds: bool| match side.0 ^ condition.0 {
            different @ 0..2 => Bit::constant(holds == (different == 0)),
            _ => side,
        };
        // Equal questions get the same operands.
        let [condition, yes, no] = match (condition, given(yes, true), given(no, false)) {
            (Bit::TRUE, ..) => return Ok(yes),
            (Bit::FALSE, ..) => return Ok(no),
            (_, yes, no) if yes == no => return Ok(yes),
            (_, Bit::TRUE, Bit::FALSE) => return Ok(condition),
            (_, Bit::FALSE, Bit::TRUE) => return Ok(!condition),
            (_, yes, no @ Bit(0..2)) if yes < condition => {
                [yes.negated_if(no == Bit::TRUE), condition.negated_if(no == Bit::TRUE), no]
            }
            (_, yes @ Bit(0..2), no) if no < condition => {
                [no.negated_if(yes == Bit::TRUE), condition.negated_if(yes == Bit::FALSE), yes]
            }
            (_, yes, no) => [condition, yes, no],
        };
        let [condition, yes, no] =
            if condition.is_negated() { [!condition, no, yes] } else { [condition, yes, no] };
        let key = [condition, yes.negated_if(yes.is_negated()), no.negated_if(yes.is_negated())];
        let hash = FxBuildHasher.hash_one((key[0], key[1], key[2])) as usize;
        let (known, result) = self.cache[hash & (self.cache.len() - 1)];
        if known == key {
            return Ok(result.negated_if(yes.is_negated()));
        }
        self.budget.spend(STEPS_A_NODE)?;
        let parts = key.map(|bit| self.parts(bit));
        let first = parts[0].0.min(parts[1].0).min(parts[2].0);
        let mut side = |side: usize| {
            let [condition, yes, no] =
                [0, 1, 2].map(|at| if parts[at].0 == first { parts[at].1[side] } else { key[at] });
            self.choose(condition, yes, no)
        };
        let (low, high) = (side(0)?, side(1)?);
        let (result, mask) = (self.node(first, low, high)?, self.cache.len() - 1);
        self.cache[hash & mask] = (key, result);
        Ok(result.negated_if(yes.is_negated()))
    }

    /// Conjunction.
    pub fn and(&mut self, a: Bit, b: Bit) -> Result<Bit, Stop> {
        self.choose(a, b, Bit::FALSE)
    }

    /// Disjunction.
    pub fn or(&mut self, a: Bit, b: Bit) -> Result<Bit, Stop> {
        self.and(!a, !b).map(Not::not)
    }

    /// Exclusive or.
    pub fn xor(&mut self, a: Bit, b: Bit) -> Result<Bit, Stop> {
        self.choose(a.min(b), !a.max(b), a.max(b))
    }

    /// The variables that are true in one solution.
    pub fn solution(&self, mut bit: Bit) -> FxHashSet<Variable> {
        let mut set = FxHashSet::default();
        while bit.as_constant().is_none() {
            let (variable, [low, high]) = self.parts(bit);
            set.extend((low == Bit::FALSE).then_some(variable));
            bit = if low == Bit::FALSE { high } else { low };
        }
        set
    }

    /// Where just these variables are true.
    pub fn holds(&self, mut bit: Bit, set: &FxHashSet<Variable>) -> bool {
        while bit.as_constant().is_none() {
            let (variable, sides) = self.parts(bit);
            bit = sides[usize::from(set.contains(&variable))];
        }
        bit == Bit::TRUE
    }

    /// The functions that some lead to, but for the constants, each after those that it leads to.
    pub fn below(&self, roots: impl IntoIterator<Item = Bit>) -> Vec<Bit> {
        let (mut found, mut seen, mut pending) = (vec![], FxHashSet::default(), Vec::from_iter(roots));
        while let Some(bit) = pending.pop() {
            if bit.as_constant().is_none() && seen.insert(bit) {
                found.push(bit);
                pending.extend(self.parts(bit).1);
            }
        }
        found.sort_unstable();
        found
    }
}
