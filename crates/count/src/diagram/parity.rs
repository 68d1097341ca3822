//! Systems of parities, as a CRC gives, by Gaussian elimination. Their diagrams may need a node for each remainder.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::{Bit, Diagrams, Variable};

/// Independent equations, each of which says that the parity of some variables is odd or is even. The first variable of
/// each is in no later one.
pub struct Parities {
    rows: Vec<(BTreeSet<Variable>, bool)>,
    /// They have no solution.
    pub is_contradictory: bool,
}

impl Parities {
    /// That all the bits are false. `None` unless each is a parity.
    pub fn of(diagrams: &Diagrams, bits: &[Bit]) -> Option<Parities> {
        let mut system = Parities { rows: vec![], is_contradictory: false };
        for &(mut bit) in bits {
            let mut variables = BTreeSet::new();
            while bit.as_constant().is_none() {
                let (variable, [low, high]) = diagrams.parts(bit);
                bit = (low == !high).then_some(low)?;
                variables.insert(variable);
            }
            let mut is_odd = bit == Bit::TRUE;
            for (row, parity) in &system.rows {
                if row.first().is_some_and(|first| variables.contains(first)) {
                    (variables, is_odd) = (&variables ^ row, is_odd != *parity);
                }
            }
            system.is_contradictory |= variables.is_empty() && is_odd;
            system.rows.extend((!variables.is_empty()).then_some((variables, is_odd)));
        }
        Some(system)
    }

    /// Each equation halves the solutions.
    pub fn rank(&self) -> usize {
        self.rows.len()
    }

    /// Each once for every equation that has it.
    pub fn variables(&self) -> impl Iterator<Item = Variable> {
        self.rows.iter().flat_map(|row| &row.0).copied()
    }

    /// Changes which of its variables are true, so that it holds or does not.
    pub fn impose(&self, holds: bool, set: &mut FxHashSet<Variable>) {
        for (row, is_odd) in self.rows.iter().rev() {
            let is_met = (row.iter().filter(|variable| set.contains(variable)).count() % 2 == 1) == *is_odd;
            if let Some(&first) = row.first().filter(|_| is_met != holds)
                && !set.remove(&first)
            {
                set.insert(first);
            }
        }
    }
}
