//! Two variables: sweeps the polygon from left to right, and adds each trapezoid by floor sums.

use quod_math::Int;

use super::system::System;
use crate::{Budget, Stop};

/// The function `(offset + slope * x) / scale` of `x`, with a positive scale.
struct Line {
    offset: Int,
    slope: Int,
    scale: Int,
}

/// The points of a system of inequalities whose first variable lies within `low..=high`.
pub(super) fn count(system: &System, low: &Int, high: &Int, budget: &mut Budget) -> Result<Int, Stop> {
    // `y` is at most each roof, and `-y` is at most each floor.
    let lines = |sign| -> Vec<Line> {
        let rows = system.rows.iter().filter(|row| row.coefficients[1].sign() == sign);
        rows.map(|row| Line {
            offset: row.bound.clone(),
            slope: -&row.coefficients[0],
            scale: row.coefficients[1].abs(),
        })
        .collect()
    };
    let (roofs, floors) = (lines(1), lines(-1));
    if roofs.is_empty() || floors.is_empty() {
        return Err(Stop::Unbounded);
    }
    let (mut x, mut total) = (low.clone(), Int::ZERO);
    while x <= *high {
        budget.spend(12 * system.rows.len() + 40)?;
        let mut end = high.clone();
        let (roof, floor) = (lowest(&roofs, &x, &mut end, budget)?, lowest(&floors, &x, &mut end, budget)?);
        // The column is not empty over the reals where `offset + slope * x >= 0`.
        let offset = &roof.offset * &floor.scale + &floor.offset * &roof.scale;
        let slope = &roof.slope * &floor.scale + &floor.slope * &roof.scale;
        let (first, last) = match slope.sign() {
            1 => (x.max((-&offset).ceil_div(&slope)), end.clone()),
            -1 => (x, end.clone().min(offset.floor_div(&-slope))),
            _ if offset.sign() >= 0 => (x, end.clone()),
            _ => (Int::ONE, Int::ZERO),
        };
        if first <= last {
            let columns = last - &first + 1;
            for line in [roof, floor] {
                let offset = &line.offset + &line.slope * &first;
                total += floor_sum(&columns, &line.scale, &line.slope, &offset, budget)?;
            }
            total += columns;
        }
        x = end + 1;
    }
    Ok(total)
}

/// The lowest line at `x`. Cuts `end` back to where it stays the lowest.
fn lowest<'a>(lines: &'a [Line], x: &Int, end: &mut Int, budget: &mut Budget) -> Result<&'a Line, Stop> {
    let height = |line: &Line, other: &Line| (&line.offset + &line.slope * x) * &other.scale;
    let mut best = &lines[0];
    for line in lines {
        budget.watch(line.scale.cost())?;
        if height(line, best) < height(best, line) {
            best = line;
        }
    }
    for line in lines {
        budget.watch(line.scale.cost())?;
        let closing = &best.slope * &line.scale - &line.slope * &best.scale;
        if closing.sign() > 0 {
            let crossing = (&line.offset * &best.scale - &best.offset * &line.scale).floor_div(&closing);
            *end = crossing.min(end.clone());
        }
    }
    Ok(best)
}

/// The sum of `floor((a * i + b) / m)` for `i` in `0..n`, by Euclid's algorithm.
fn floor_sum(n: &Int, m: &Int, a: &Int, b: &Int, budget: &mut Budget) -> Result<Int, Stop> {
    budget.watch(n.cost() + m.cost())?;
    let whole = (n * (n - 1)).quotient(&Int::from(2)) * a.floor_div(m) + n * b.floor_div(m);
    let (a, b) = (a.modulo(m), b.modulo(m));
    let top = &a * n + b;
    Ok(if top < *m { whole } else { whole + floor_sum(&top.floor_div(m), &a, m, &top.modulo(m), budget)? })
}
