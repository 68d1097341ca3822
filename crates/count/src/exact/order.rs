//! Constraints `x <= y` and `x < y` in one common range: Stanley's order polynomial.

use std::collections::BTreeMap;

use quod_math::Int;

use super::system::{Range, System};
use crate::{Budget, Stop};

/// A variable, and the sets of those that it must not be below and that it must be above.
#[derive(Clone, Copy)]
struct Element {
    bit: u64,
    weak: u64,
    strict: u64,
}

/// `None` if the system is not of this kind. `ranges` is a box that it implies.
pub(super) fn count(system: &System, ranges: &[Range], budget: &mut Budget) -> Result<Option<Int>, Stop> {
    let Some((elements, values)) = recognise(system, ranges) else { return Ok(None) };
    // The ways to give exactly `levels` distinct values to each downward closed set.
    let mut ways = BTreeMap::from([(0, Int::ONE)]);
    let (everything, mut total) = ((1 << elements.len()) - 1, Int::ZERO);
    for levels in 1..=elements.len() {
        let mut next = BTreeMap::new();
        for (&done, count) in &ways {
            let mut grown = vec![done];
            for element in elements.iter().filter(|e| e.bit & done == 0 && e.strict & !done == 0) {
                budget.spend(4 * grown.len())?;
                for i in 0..grown.len() {
                    if element.weak & !grown[i] == 0 {
                        grown.push(grown[i] | element.bit);
                    }
                }
            }
            grown[1..].iter().for_each(|&set| *next.entry(set).or_insert(Int::ZERO) += count.clone());
        }
        if let Some(count) = next.remove(&everything) {
            total += count * super::binomial(&values, levels, budget)?;
        }
        ways = next;
    }
    Ok(Some(total))
}

/// The elements in topological order, and the size of their range.
fn recognise(system: &System, ranges: &[Range]) -> Option<(Vec<Element>, Int)> {
    if system.variables > 63 {
        return None;
    }
    let mut waiting: Vec<_> =
        (0..system.variables).map(|j| Element { bit: 1 << j, weak: 0, strict: 0 }).collect();
    for row in system.rows.iter().filter(|row| !row.is_unary()) {
        let with = |value| row.support().find(|(_, a)| a.small() == Some(value)).map(|(j, _)| j);
        let (lower, upper) = (with(1)?, with(-1)?);
        match (row.support().count(), row.bound.small()?) {
            (2, 0) => waiting[upper].weak |= 1 << lower,
            (2, -1) => waiting[upper].strict |= 1 << lower,
            _ => return None,
        }
    }
    let stated = system.stated_ranges();
    let low = stated.iter().filter_map(|range| range[0].as_ref()).max()?;
    let high = stated.iter().filter_map(|range| range[1].as_ref()).min()?;
    if !ranges.iter().all(|range| matches!(range, [Some(l), Some(h)] if l >= low && h <= high)) {
        return None;
    }
    let (mut sorted, mut placed) = (vec![], 0);
    while !waiting.is_empty() {
        let element = waiting.remove(waiting.iter().position(|e| (e.weak | e.strict) & !placed == 0)?);
        placed |= element.bit;
        sorted.push(element);
    }
    Some((sorted, high - low + 1))
}
