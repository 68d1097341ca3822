//! Factors with few integer points are measured by trying each point on the tape. A factor keeps its list, so a
//! deeper condition costs only as much as there are points left.

use std::sync::Arc;

use quod_count::sampled::{Atom, Batch, Tape, Terms};
use quod_count::{Budget, Stop};

use super::{Domain, Factor};
use crate::mass::float;

pub(super) fn candidates(parts: &[Arc<Factor>]) -> f64 {
    parts
        .iter()
        .map(|part| if part.points.is_some() { float(&part.measure) } else { float(&part.box_size()) })
        .product()
}

/// One wheel of an odometer: some columns, and the rows of values that they take together.
struct Wheel<'a> {
    columns: Vec<usize>,
    /// `None` for one column that counts up from `first`.
    rows: Option<&'a [i64]>,
    first: i64,
    length: usize,
}

fn wheels<'a>(part: &'a Factor, whole: &Factor) -> Vec<Wheel<'a>> {
    let column = |index: u32| whole.position(index).expect("the whole has it");
    if let Some(points) = &part.points {
        let columns = part.variables.iter().map(|(index, _)| column(*index)).collect();
        return vec![Wheel {
            columns,
            rows: Some(points),
            first: 0,
            length: points.len() / part.variables.len(),
        }];
    }
    let wheel = |(index, domain): &(u32, Domain)| {
        let Domain::Integers(low, high) = *domain else { unreachable!("the factor is discrete") };
        Wheel {
            columns: vec![column(*index)],
            rows: None,
            first: low,
            length: high.abs_diff(low) as usize + 1,
        }
    };
    part.variables.iter().map(wheel).collect()
}

/// Loads every combination into the batches, and calls `visit` with how many lanes are filled.
fn each_batch(
    wheels: &[Wheel],
    batches: &mut [Batch],
    cost: usize,
    room: usize,
    budget: &mut Budget,
    mut visit: impl FnMut(&mut [Batch], usize),
) -> Result<(), Stop> {
    let total: usize = wheels.iter().map(|wheel| wheel.length).product();
    for start in (0..total).step_by(room) {
        let lanes = room.min(total - start);
        budget.spend(lanes * cost / 2)?;
        let mut period = 1;
        for wheel in wheels {
            for (at, &column) in wheel.columns.iter().enumerate() {
                let (mut row, mut ticks) = (start / period % wheel.length, start % period);
                for value in &mut batches[0].column(column)[..lanes] {
                    *value = wheel
                        .rows
                        .map_or_else(|| wheel.first + row as i64, |rows| rows[row * wheel.columns.len() + at])
                        .into();
                    ticks += 1;
                    if ticks == period {
                        (ticks, row) = (0, if row + 1 == wheel.length { 0 } else { row + 1 });
                    }
                }
                if let [first, second] = batches {
                    second.column(column).copy_from_slice(first.column(column));
                }
            }
            period *= wheel.length;
        }
        visit(batches, lanes);
    }
    Ok(())
}

/// The parent's points where the atom holds, and those where it does not. `None` if its integers are too wide,
/// or some point is left open.
pub(super) fn split(
    terms: &Terms,
    parts: &[Arc<Factor>],
    parent: &Factor,
    atom: Atom,
    budget: &mut Budget,
) -> Result<Option<[Vec<i64>; 2]>, Stop> {
    let unlisted = parts
        .iter()
        .filter(|part| part.points.is_none())
        .flat_map(|part| part.atoms.iter().copied())
        .collect();
    let [Ok(test), Ok(filter)] =
        [vec![atom], unlisted].map(|atoms| Tape::compile(terms, &parent.with_atoms(atoms)))
    else {
        return Ok(None);
    };
    let wheels: Vec<_> = parts.iter().flat_map(|part| wheels(part, parent)).collect();
    let lanes = test.lanes().min(filter.lanes()).min(candidates(parts) as usize).max(1);
    let (mut sides, mut is_open) = ([vec![], vec![]], false);
    budget.spend(30 * test.cost())?;
    let mut batches = [Batch::new(&test, lanes), Batch::new(&filter, lanes)];
    each_batch(&wheels, &mut batches, test.cost() + filter.cost(), lanes, budget, |batches, lanes| {
        let [test, filter] = batches else { unreachable!("there are two") };
        let ([holds, open], [kept, may_be_kept]) = (test.run(lanes), filter.run(lanes));
        is_open |= open.iter().chain(may_be_kept).fold(false, |any, open| any | open);
        let kept = kept.to_vec();
        for lane in (0..lanes).filter(|&lane| kept[lane]) {
            sides[usize::from(!holds[lane])]
                .extend((0..parent.variables.len()).map(|column| filter.column(column)[lane] as i64));
        }
    })?;
    Ok((!is_open).then_some(sides))
}

/// Counts without keeping the points.
pub(super) fn count(terms: &Terms, factor: &Factor, budget: &mut Budget) -> Result<Option<u64>, Stop> {
    let Ok(tape) = factor.tape(terms) else { return Ok(None) };
    let (mut count, mut is_open) = (0, false);
    each_batch(
        &wheels(factor, factor),
        &mut [Batch::new(&tape, tape.lanes())],
        tape.cost(),
        tape.lanes(),
        budget,
        |batches, lanes| {
            let [holds, open] = batches[0].run(lanes);
            count += holds.iter().filter(|&&holds| holds).count() as u64;
            is_open |= open.iter().fold(false, |any, open| any | open);
        },
    )?;
    Ok((!is_open).then_some(count))
}
