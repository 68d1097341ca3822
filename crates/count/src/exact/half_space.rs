//! One half-space in a box, by inclusion and exclusion over the box's corners. Equal sides share their terms,
//! so a sum of a hundred like variables is cheap.

use std::collections::BTreeMap;

use quod_math::Int;

use super::system::System;
use crate::{Budget, Stop};

/// The signed number of subsets of `sides` with each sum up to `limit`.
pub(super) fn corners(sides: &[Int], limit: &Int, budget: &mut Budget) -> Result<BTreeMap<Int, Int>, Stop> {
    let mut corners = BTreeMap::new();
    if limit.sign() >= 0 {
        corners.insert(Int::ZERO, Int::ONE);
    }
    for side in sides {
        budget.spend(30 * corners.len())?;
        if (corners.len() * (512 + limit.bits() / 2)) as u64 > budget.memory_bytes {
            return Err(Stop::Memory);
        }
        let room = limit - side;
        let moved: Vec<_> = corners.range(..=room).map(|(sum, times)| (sum + side, -times)).collect();
        for (sum, times) in moved {
            budget.watch(10)?;
            *corners.entry(sum).or_insert(Int::ZERO) += times;
        }
    }
    Ok(corners)
}

/// `None` unless all rows but a pair of parallel ones bound a variable, and those have coefficients of 1 or -1.
pub(super) fn points(system: &System, budget: &mut Budget) -> Result<Option<Int>, Stop> {
    let rows: Vec<_> = system.rows.iter().filter(|row| !row.is_unary()).collect();
    let (row, floor) = match rows[..] {
        [row] => (row, None),
        [row, other] if other.negated().coefficients == row.coefficients => (row, Some(-&other.bound)),
        _ => return Ok(None),
    };
    let (mut sides, mut least) = (vec![], Int::ZERO);
    for (a, range) in row.coefficients.iter().zip(system.stated_ranges()) {
        let ([Some(low), Some(high)], Some(1 | -1)) = (range, a.small()) else { return Ok(None) };
        sides.push(&high - &low + 1);
        least += (a * low).min(a * high);
    }
    let mut at_most = |bound: &Int| {
        let limit = bound - &least;
        let mut total = Int::ZERO;
        for (sum, times) in corners(&sides, &limit, budget)? {
            budget.spend(10 * sides.len())?;
            total += times * super::binomial(&(&limit - sum + sides.len() as i64), sides.len(), budget)?;
        }
        Ok(total)
    };
    Ok(Some(at_most(&row.bound)? - floor.map_or(Ok(Int::ZERO), |floor| at_most(&(floor - 1)))?))
}
