//! What a verdict rests on. All of it speaks of the unreduced net.

use crate::net::{Bag, Place, Tokens};

/// What backs a verdict, and can be checked without a search.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Evidence {
    /// A run that ends in a target.
    Trace(Trace),
    /// No run ends in a target.
    Invariant(Certificate),
    /// A place has no bound.
    Pump(Pump),
    /// No place exceeds its entry of `bounds`.
    Bounds {
        /// The most tokens, by place.
        bounds: Vec<Tokens>,
        /// The invariant that shows them.
        certificate: Certificate,
    },
}

/// A run from an initial marking.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trace {
    /// The marking that it starts from.
    pub initial: Bag,
    /// What it does, in order.
    pub blocks: Vec<Block>,
}

/// `steps`, repeated. Only plain rules may be repeated, here or in a [`Step`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block {
    /// One round.
    pub steps: Vec<Step>,
    /// How many rounds there are.
    pub times: u64,
}

/// The firings of one rule in a row.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    /// An index into [`crate::Net::rules`].
    pub rule: usize,
    /// How many there are.
    pub times: u64,
    /// How many tokens of a broadcast go from where to where. The others take the first destination.
    pub choices: Vec<(Place, Place, Tokens)>,
}

impl Step {
    /// One firing, with no choices.
    pub fn once(rule: usize) -> Step {
        Step { rule, times: 1, choices: vec![] }
    }
}

impl Trace {
    /// The rules in firing order, with repeats written out.
    pub fn rules(&self) -> impl Iterator<Item = usize> {
        let rounds = self.blocks.iter().flat_map(|block| (0..block.times).flat_map(|_| &block.steps));
        rounds.flat_map(|step| (0..step.times).map(|_| step.rule))
    }

    /// How many it has in all.
    pub fn firings(&self) -> u128 {
        let round = |block: &Block| block.steps.iter().map(|step| u128::from(step.times)).sum::<u128>();
        let blocks = self.blocks.iter().map(|block| round(block).saturating_mul(block.times.into()));
        blocks.fold(0, u128::saturating_add)
    }
}

/// After `stem`, `round` can be repeated for ever, and adds to `place` each time. An empty `round` says that
/// the initial markings leave `place` open.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pump {
    /// The run that leads to the first round.
    pub stem: Trace,
    /// What can be repeated.
    pub round: Vec<Step>,
    /// The place that grows.
    pub place: Place,
}

/// An inductive invariant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Certificate {
    /// No reachable marking marks a place of `empty`, breaks an inequality or covers an element of `basis`.
    Excluded {
        /// The places that stay empty.
        empty: Vec<Place>,
        /// What every reachable marking meets.
        inequalities: Vec<Inequality>,
        /// The markings that cannot be covered.
        basis: Vec<Bag>,
    },
    /// Every reachable marking is below one of `markings`, which all have omega on the places of `ignored`.
    Covered {
        /// The places of which nothing is said.
        ignored: Vec<Place>,
        /// The greatest markings.
        markings: Vec<Bag>,
    },
    /// Every reachable marking is one of these.
    Listed {
        /// All that can be reached.
        markings: Vec<Bag>,
    },
    /// Every reachable marking meets the `separators`. Each rule of `disabled` has one that its guard breaks. `cases`
    /// goes depth first through the targets, or through the ways to be a deadlock.
    Cases {
        /// The inequalities.
        separators: Vec<Separator>,
        /// Rules, each with the separator that its guard breaks.
        disabled: Vec<(usize, usize)>,
        /// What becomes of each case.
        cases: Vec<Case>,
    },
}

/// What becomes of a case, which bounds some places.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Case {
    /// Its bounds contradict each other.
    Empty,
    /// All its markings break this separator.
    Separated(usize),
    /// It gives one case for each condition of this rule: that one is false, and those before it are true.
    Split(usize),
}

/// An [`Inequality`] whose weights and bound may be negative.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Separator {
    /// By place.
    pub weights: Vec<(Place, i64)>,
    /// Sets of places that stay marked, each with its factor.
    pub traps: Vec<(u64, Vec<Place>)>,
    /// The right side.
    pub bound: i64,
}

/// `weights · m <= bound` in every reachable marking `m`.
///
/// Let `w` be `weights` plus each trap's factor on each of its places. No rule raises `w · m`, and each trap
/// always holds a token, so any bound from `w · m0` less the factors is true.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inequality {
    /// By place.
    pub weights: Bag,
    /// Sets of places that stay marked, each with its factor.
    pub traps: Vec<(u64, Vec<Place>)>,
    /// The right side.
    pub bound: u64,
}
