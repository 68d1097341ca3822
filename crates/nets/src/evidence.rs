//! What a verdict rests on. All of it speaks of the unreduced net.

use crate::net::{Bag, Place, Tokens};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Evidence {
    /// A run that ends in a target.
    Trace(Trace),
    /// No run ends in a target.
    Invariant(Certificate),
    /// A place has no bound.
    Pump(Pump),
    /// No place exceeds its entry of `bounds`.
    Bounds { bounds: Vec<Tokens>, certificate: Certificate },
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trace {
    pub initial: Bag,
    pub blocks: Vec<Block>,
}

/// `steps`, repeated. Only plain rules may be repeated, here or in a [`Step`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block {
    pub steps: Vec<Step>,
    pub times: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    /// An index into [`crate::Net::rules`].
    pub rule: usize,
    pub times: u64,
    /// How many tokens of a broadcast go from where to where. The others take the first destination.
    pub choices: Vec<(Place, Place, Tokens)>,
}

impl Step {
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
    pub stem: Trace,
    pub round: Vec<Step>,
    pub place: Place,
}

/// An inductive invariant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Certificate {
    /// No reachable marking marks a place of `empty`, breaks an inequality or covers an element of `basis`.
    Excluded { empty: Vec<Place>, inequalities: Vec<Inequality>, basis: Vec<Bag> },
    /// Every reachable marking is below one of `markings`, which all have omega on the places of `ignored`.
    Covered { ignored: Vec<Place>, markings: Vec<Bag> },
    /// Every reachable marking is one of these.
    Listed { markings: Vec<Bag> },
    /// Every reachable marking meets the `separators`. Each rule of `disabled` has one that its guard breaks. `cases`
    /// goes depth first through the targets, or through the ways to be a deadlock.
    Cases { separators: Vec<Separator>, disabled: Vec<(usize, usize)>, cases: Vec<Case> },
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
    pub weights: Vec<(Place, i64)>,
    pub traps: Vec<(u64, Vec<Place>)>,
    pub bound: i64,
}

/// `weights · m <= bound` in every reachable marking `m`.
///
/// Let `w` be `weights` plus each trap's factor on each of its places. No rule raises `w · m`, and each trap
/// always holds a token, so any bound from `w · m0` less the factors is true.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inequality {
    pub weights: Bag,
    pub traps: Vec<(u64, Vec<Place>)>,
    pub bound: u64,
}
