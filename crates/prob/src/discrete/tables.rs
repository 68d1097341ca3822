//! What is too large for a value or an edge, by number. Sums and products of chances are computed once.

use indexmap::IndexSet;
use quod_cfg::Float;
use quod_math::Rational;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Value;
use crate::exec::Function;
use crate::state::Outcome;

/// A place in [`Tables::chances`].
pub type Chance = u32;
pub const CERTAIN: Chance = 0;
/// Places in [`Tables::outcomes`].
pub const SUCCESS: u32 = 0;
pub const REJECTED: u32 = 1;

#[derive(Clone)]
pub struct Tables {
    pub outcomes: IndexSet<Outcome, FxBuildHasher>,
    pub chances: IndexSet<Rational, FxBuildHasher>,
    /// A float, and the number that it stands for as a chance.
    pub decimals: IndexSet<(Float, Rational), FxBuildHasher>,
    pub wide: IndexSet<u128, FxBuildHasher>,
    /// A chance was a float that stands for no short fraction.
    pub is_rounded: bool,
    pub(super) results: FxHashMap<(Function, u8, Value, Value), Value>,
    /// The chances of `false` and of `true`.
    pub(super) flips: FxHashMap<Value, [Option<Chance>; 2]>,
    ratios: FxHashMap<(u128, u128), Chance>,
    products: FxHashMap<(Chance, Chance), Chance>,
    sums: FxHashMap<(Chance, Chance), Chance>,
}

impl Default for Tables {
    fn default() -> Tables {
        Tables {
            outcomes: [Outcome::Success(None), Outcome::Rejected].into_iter().collect(),
            chances: [Rational::ONE].into_iter().collect(),
            decimals: IndexSet::default(),
            wide: IndexSet::default(),
            is_rounded: false,
            results: FxHashMap::default(),
            flips: FxHashMap::default(),
            ratios: FxHashMap::default(),
            products: FxHashMap::default(),
            sums: FxHashMap::default(),
        }
    }
}

impl Tables {
    pub fn chance(&mut self, value: Rational) -> Chance {
        self.chances.insert_full(value).0 as Chance
    }

    pub fn ratio(&mut self, part: u128, whole: u128) -> Chance {
        let make = || self.chances.insert_full(Rational::from_parts(part.into(), whole.into())).0 as Chance;
        *self.ratios.entry((part, whole)).or_insert_with(make)
    }

    #[inline]
    pub fn product(&mut self, a: Chance, b: Chance) -> Chance {
        if a == CERTAIN {
            return b;
        }
        let make =
            || self.chances.insert_full(&self.chances[a as usize] * &self.chances[b as usize]).0 as Chance;
        *self.products.entry((a, b)).or_insert_with(make)
    }

    pub fn sum(&mut self, a: Chance, b: Chance) -> Chance {
        let make =
            || self.chances.insert_full(&self.chances[a as usize] + &self.chances[b as usize]).0 as Chance;
        *self.sums.entry((a, b)).or_insert_with(make)
    }

    #[inline]
    pub fn integer(&mut self, bits: u128) -> Value {
        u64::try_from(bits).map_or_else(|_| Value::Wide(self.wide.insert_full(bits).0 as u32), Value::Int)
    }

    /// The bits of a number.
    #[inline]
    pub fn bits(&self, value: Value) -> Option<u128> {
        match value {
            Value::Int(bits) => Some(bits.into()),
            Value::Wide(id) => Some(self.wide[id as usize]),
            Value::Decimal { id, bits, .. } => {
                Some(super::floats::bits(self.decimals[id as usize].0.0, bits).into())
            }
            _ => None,
        }
    }

    pub fn bytes(&self) -> usize {
        let memos = self.results.len() * 4 + self.ratios.len() * 2 + self.products.len() + self.sums.len();
        150 * self.chances.len() + 200 * self.decimals.len() + 40 * self.wide.len() + 30 * memos
    }
}
