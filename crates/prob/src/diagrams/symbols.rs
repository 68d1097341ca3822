//! What a symbol stands for: a diagram for each bit, or a few values with a diagram for where each is taken.
//!
//! Cases suit flips and what is computed from them, and can hold floats and addresses. Bits suit wide integers.

use indexmap::IndexMap;
use quod_count::diagram::{Bit, Diagrams, Word};
use rustc_hash::FxBuildHasher;

use super::domain::{Built, Runner};
use crate::discrete::Value;

/// A symbol with more values than this is never taken apart.
pub const MOST_CASES: usize = 4096;

/// No two hold at once, and one does wherever the path that has the symbol does.
pub type Cases = Vec<(Value, Bit)>;

#[derive(PartialEq, Eq, Hash)]
pub enum Symbol {
    Bits(Word),
    Cases(Cases),
}

impl Runner<'_> {
    fn intern(&mut self, symbol: Symbol) -> Value {
        let size = match &symbol {
            Symbol::Bits(word) => 4 * word.len(),
            Symbol::Cases(cases) => size_of_val(&cases[..]),
        };
        let (id, is_new) = self.domain.symbols.insert_full(symbol);
        self.domain.bytes += if is_new { 80 + size } else { 0 };
        self.work += 30 + size as u64 / 2;
        Value::symbol(id as u32, 0)
    }

    pub(super) fn of_bits(&mut self, mut word: Word) -> Value {
        let constant =
            word.iter().rev().try_fold(0, |bits, bit| Some(bits << 1 | u128::from(bit.as_constant()?)));
        word.truncate(word.iter().rposition(|&bit| bit != Bit::FALSE).map_or(0, |last| last + 1));
        match constant {
            Some(bits) => self.tables.integer(bits),
            None => self.intern(Symbol::Bits(word)),
        }
    }

    pub(super) fn symbol(&self, value: Value) -> Option<&Symbol> {
        if let Value::Symbol { id, .. } = value { Some(&self.domain.symbols[id as usize]) } else { None }
    }

    /// Whether it is a number in every case.
    pub(super) fn has_bits(&self, value: Value) -> bool {
        match self.symbol(value) {
            Some(Symbol::Bits(_)) => true,
            Some(Symbol::Cases(cases)) => cases.iter().all(|case| self.tables.bits(case.0).is_some()),
            None => self.tables.bits(value).is_some(),
        }
    }

    /// Of one that [`Self::has_bits`].
    pub(super) fn bits(&mut self, value: Value, width: usize) -> Built<Word> {
        let number = |value| self.tables.bits(value).unwrap_or(0);
        let Value::Symbol { id, .. } = value else { return Ok(Diagrams::constant(number(value), width)) };
        let cases = match &self.domain.symbols[id as usize] {
            Symbol::Bits(word) => return Ok(Diagrams::resized(word, width, false)),
            Symbol::Cases(cases) => cases,
        };
        self.work += (width * cases.len()) as u64;
        let bit = |at: usize| {
            let set: Vec<Bit> =
                cases.iter().filter(|case| number(case.0) >> at & 1 == 1).map(|case| case.1).collect();
            if set.len() == cases.len() { Ok(Bit::TRUE) } else { self.domain.diagrams.any(&set) }
        };
        (0..width).map(bit).collect()
    }

    /// One byte of an object, which must be part of a number.
    pub(super) fn byte(&mut self, cell: Value) -> Built<Word> {
        let first = if let Value::Symbol { part, .. } = cell { 8 * usize::from(part) } else { 0 };
        Ok(self.bits(cell, first + 8)?.split_off(first))
    }

    /// `None` if there are too many. With `are_feasible`, only those that the path allows.
    pub(super) fn cases(&mut self, value: Value, are_feasible: bool) -> Built<Option<Cases>> {
        let Value::Symbol { id, .. } = value else { return Ok(Some(vec![(value, Bit::TRUE)])) };
        let (diagrams, path) = (&mut self.domain.diagrams, self.run.path.condition);
        let word = match &self.domain.symbols[id as usize] {
            Symbol::Bits(word) => word,
            Symbol::Cases(cases) => {
                let mut kept = vec![];
                for &case in cases {
                    kept.extend((!are_feasible || diagrams.and(path, case.1)? != Bit::FALSE).then_some(case));
                }
                return Ok(Some(kept));
            }
        };
        let is_narrow = word.iter().filter(|bit| bit.as_constant().is_none()).count() <= 8;
        let mut found = vec![(0, Bit::TRUE, if is_narrow && !are_feasible { Bit::TRUE } else { path })];
        for &bit in word.iter().rev() {
            for (bits, guard, within) in std::mem::take(&mut found) {
                for (digit, side) in [(0, !bit), (1, bit)] {
                    let within = diagrams.and(within, side)?;
                    if within != Bit::FALSE {
                        found.push((bits << 1 | digit, diagrams.and(guard, side)?, within));
                    }
                }
            }
            self.work += 10 * found.len() as u64;
            if found.len() > MOST_CASES {
                return Ok(None);
            }
        }
        Ok(Some(found.into_iter().map(|(bits, guard, _)| (self.tables.integer(bits), guard)).collect()))
    }

    /// Whether [`Self::join`] can make one value of these.
    pub(super) fn can_join(&self, mut values: impl Iterator<Item = Value> + Clone) -> bool {
        match values.clone().any(|value| matches!(self.symbol(value), Some(Symbol::Bits(_)))) {
            true => values.all(|value| self.has_bits(value)),
            false => values.all(|value| value.is_absolute() || value.is_symbol()),
        }
    }

    /// The value that is each of some values where its guard holds.
    pub(super) fn join(&mut self, parts: &[(Value, Bit)]) -> Built<Value> {
        let length = |value| match self.symbol(value) {
            Some(Symbol::Bits(word)) => word.len(),
            Some(Symbol::Cases(cases)) => cases
                .iter()
                .map(|case| 128 - self.tables.bits(case.0).unwrap_or(0).leading_zeros())
                .max()
                .unwrap_or(0) as usize,
            None => 128 - self.tables.bits(value).unwrap_or(0).leading_zeros() as usize,
        };
        if parts.iter().any(|part| matches!(self.symbol(part.0), Some(Symbol::Bits(_)))) {
            let width = parts.iter().map(|part| length(part.0)).max().unwrap_or(0);
            let mut word = self.bits(parts[0].0, width)?;
            for &(value, guard) in &parts[1..] {
                let own = self.bits(value, width)?;
                word = self.domain.diagrams.select(guard, &own, &word)?;
            }
            return Ok(self.of_bits(word));
        }
        let mut guards: IndexMap<Value, Bit, FxBuildHasher> = IndexMap::default();
        for &(part, guard) in parts {
            for (value, inner) in self.cases(part, false)?.unwrap_or_default() {
                let both = self.domain.diagrams.and(guard, inner)?;
                if both != Bit::FALSE {
                    let known = guards.entry(value).or_insert(Bit::FALSE);
                    *known = self.domain.diagrams.or(*known, both)?;
                }
            }
        }
        let mut cases: Cases = guards.into_iter().collect();
        cases.sort_by_key(|case| self.tables.bits(case.0));
        Ok(if let [(only, _)] = cases[..] { only } else { self.intern(Symbol::Cases(cases)) })
    }
}
