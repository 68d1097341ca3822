//! One weighted sum of many variables with few values each, as a checksum is: the ways to get each sum, by convolution.

use quod_math::Int;

use super::system::{Relation, System};
use crate::{Budget, Stop};

/// With fewer variables, or more sums, the other methods are quicker.
const FEWEST_VARIABLES: usize = 5;
const MOST_SUMS: i64 = 1 << 20;

/// `None` unless every row but the bounds limits the same sum, which has few values.
pub(super) fn count(system: &System, budget: &mut Budget) -> Result<Option<Int>, Stop> {
    let mut rows = system.rows.iter().filter(|row| !row.is_unary());
    let Some(first) = rows.next().filter(|_| system.variables >= FEWEST_VARIABLES) else { return Ok(None) };
    let (mut least, mut greatest, opposite) = (None, first.bound.clone(), first.negated());
    for row in rows {
        if row.coefficients != opposite.coefficients || least.replace(-&row.bound).is_some() {
            return Ok(None);
        }
    }
    // From here on each variable counts up from 0, and adds a positive step to the sum.
    let (mut terms, mut start) = (vec![], Int::ZERO);
    for (a, range) in first.coefficients.iter().zip(system.stated_ranges()) {
        let [Some(low), Some(high)] = range else { return Ok(None) };
        start += a * if a.sign() > 0 { &low } else { &high };
        terms.push((a.abs(), high - low + 1));
    }
    let span: Int = terms.iter().map(|(step, values)| step * (values - 1)).sum();
    greatest = (greatest - &start).min(span.clone());
    let least = least.map_or(Int::ZERO, |least: Int| (least - &start).max(Int::ZERO));
    // The sums are symmetric, so the nearer end serves.
    let [least, greatest] =
        if &span - &least < greatest { [&span - greatest, span - least] } else { [least, greatest] };
    let is_plain = system.rows.iter().all(|row| row.relation == Relation::AtMost)
        && terms.iter().all(|it| !it.0.is_zero());
    let Some(last @ 0..MOST_SUMS) = greatest.small().filter(|_| is_plain) else { return Ok(None) };
    let mut ways = vec![Int::ZERO; last as usize + 1];
    ways[0] = Int::ONE;
    for (step, values) in &terms {
        budget.spend(ways.len() * 2 * ways[ways.len() / 2].cost())?;
        // Times (1 - z^(step * values)) / (1 - z^step).
        let within = |distance: Int| distance.small().map_or(usize::MAX, |distance| distance as usize);
        let (near, far) = (within(step.clone()), within(step * values));
        (far..ways.len()).rev().for_each(|sum| ways[sum] = &ways[sum] - &ways[sum - far]);
        (near..ways.len()).for_each(|sum| ways[sum] = &ways[sum] + &ways[sum - near]);
    }
    Ok(Some(ways.into_iter().skip(least.small().map_or(usize::MAX, |least| least as usize)).sum()))
}
