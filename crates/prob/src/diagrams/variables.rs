//! Draws as independent coins, each of which is a variable, and the order of those.
//!
//! A variable's lowest bits hold the chance that it is true. Paths that exclude each other share variables.

use quod_count::diagram::{Bit, Diagrams, Parities, Variable, Word};
use quod_math::Rational;

use super::domain::{Built, Runner};
use crate::discrete::{Chance, Value, drawn, picked};
use crate::replay::Step;
use crate::words::signed;

const CHANCE_BITS: u32 = 28;
const COIN_BITS: u32 = 13;
const CLOCK_BITS: u32 = 12;
/// With fewer equations, or fewer variables in each, a system of parities has a small diagram.
const FEWEST_PARITIES: usize = 12;
const FEWEST_TERMS: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    /// As they are drawn, but the bits of wide integers come last and by significance, which suits sums and tests.
    Interleaved,
    /// As they are drawn, which suits a program that folds its inputs into a small state.
    Sequential,
    /// The latest draw first, so that a test of it leaves the diagram of the path as it is. That suits a parser.
    Backward,
    /// There are no coins, but the nodes of a network.
    Network,
}

pub enum Drawn {
    Integer(Word),
    /// Each option, and where it is taken.
    Option(Vec<(Step, Bit)>),
}

pub fn chance_of(variable: Variable) -> Chance {
    (variable & ((1 << CHANCE_BITS) - 1)) as Chance
}

impl Drawn {
    pub fn step(&self, holds: impl Fn(Bit) -> bool) -> Option<Step> {
        match self {
            Drawn::Integer(word) => {
                let bits = word.iter().rev().fold(0, |bits, &bit| bits << 1 | u128::from(holds(bit)));
                Some(drawn(signed(bits, word.len() as u8) as i64, word.len() as u8))
            }
            Drawn::Option(options) => {
                options.iter().find(|option| holds(option.1)).map(|option| option.0.clone())
            }
        }
    }
}

impl Runner<'_> {
    /// One of the coins of the current draw.
    fn coin(&mut self, number: usize, is_wide: bool, chance: Chance) -> Built<Bit> {
        let (clock, number) = (u64::from(self.run.path.clock), number as u64);
        // A diagram's depth is that of the recursion on it.
        if clock >> CLOCK_BITS > 0 || number >> COIN_BITS > 0 || chance >> CHANCE_BITS > 0 {
            return Err(quod_count::Stop::Unbounded);
        }
        let place = match self.domain.order {
            Order::Backward => ((1 << CLOCK_BITS) - 1 - clock) << COIN_BITS | number,
            Order::Interleaved if is_wide => (1 << COIN_BITS | number) << CLOCK_BITS | clock,
            _ => clock << COIN_BITS | number,
        };
        self.domain.has_wide_draws |= is_wide;
        self.domain.diagrams.variable(place << CHANCE_BITS | u64::from(chance))
    }

    fn note(&mut self, drawn: Drawn) {
        self.domain.bytes += 300;
        self.domain.log.push(([self.run.path.condition, self.domain.case], drawn));
        self.run.path.clock += 1;
    }

    /// While the bits so far are those of the greatest value, the next one is biased or zero (Cao and others, 2023).
    pub(super) fn integer(&mut self, low: i64, high: i64, width: u8) -> Built<Value> {
        let (greatest, fair) = (u128::from(high.abs_diff(low)), self.tables.ratio(1, 2));
        let (mut word, mut is_tight) = (vec![Bit::FALSE; width.into()], Bit::TRUE);
        for at in (0..128 - greatest.leading_zeros() as usize).rev() {
            let (number, is_wide, left) = (2 * (64 - at), greatest > 255, (greatest & ((2 << at) - 1)) + 1);
            let free = self.coin(number + 1, is_wide, fair)?;
            let held = match left.saturating_sub(1 << at) {
                0 => Bit::FALSE,
                upper if upper == 1 << at => free,
                upper => {
                    let chance = self.tables.ratio(upper, left);
                    self.coin(number, is_wide, chance)?
                }
            };
            word[at] = self.domain.diagrams.choose(is_tight, held, free)?;
            is_tight =
                if held == Bit::FALSE { is_tight } else { self.domain.diagrams.and(is_tight, held)? };
        }
        let word =
            self.domain.diagrams.add(&word, &Diagrams::constant(low as u128, width.into()), Bit::FALSE)?;
        self.note(Drawn::Integer(word.clone()));
        Ok(self.of_bits(word))
    }

    /// Where each option is taken: where the coins before its own are false, and that is true.
    pub(super) fn guards(&mut self, options: &[(u32, Chance, Value)]) -> Built<Vec<(Value, Bit)>> {
        let (mut left, mut none, mut guards) = (Rational::ONE, Bit::TRUE, vec![]);
        for (number, &(_, chance, value)) in options.iter().enumerate() {
            let chance = self.tables.chances[chance as usize].clone();
            let share = self.tables.chance(&chance / &left);
            let coin = if number + 1 == options.len() { Bit::TRUE } else { self.coin(number, false, share)? };
            guards.push((value, self.domain.diagrams.and(none, coin)?));
            (left, none) = (left - chance, self.domain.diagrams.and(none, !coin)?);
            self.work += 100;
        }
        Ok(guards)
    }

    pub(super) fn note_options(&mut self, options: &[(u32, Chance, Value)], guards: &[(Value, Bit)]) {
        let steps = options.iter().map(|option| picked(self.instruction(), option.0));
        self.note(Drawn::Option(steps.zip(guards.iter().map(|it| it.1)).collect()));
    }

    /// Where two words are equal, if that is a large system of parities. A new coin stands for it, which is right as
    /// long as no condition has both that coin and the system's own.
    pub(super) fn as_parities(&mut self, a: &[Bit], b: &[Bit]) -> Built<Option<Bit>> {
        let differences = self.domain.diagrams.bitwise(a, b, Diagrams::xor)?;
        let fair = self.tables.ratio(1, 2);
        let is_large = |system: &Parities| {
            (FEWEST_PARITIES..128).contains(&system.rank())
                && system.variables().count() >= FEWEST_TERMS * system.rank()
                && system.variables().all(|variable| chance_of(variable) == fair)
        };
        let Some(system) = Parities::of(&self.domain.diagrams, &differences).filter(is_large) else {
            return Ok(None);
        };
        if system.is_contradictory {
            return Ok(Some(Bit::FALSE));
        }
        // It is no other path's variable.
        let chance = self.tables.ratio(1, 1 << system.rank());
        let coin = self.coin((1 << COIN_BITS) / 2 + self.domain.parities.len(), false, chance)?;
        self.domain.parities.push((self.domain.diagrams.parts(coin).0, system));
        Ok(Some(coin))
    }
}
