//! Takes the cycles out of a component by state elimination (Daws, 2004), with no subtraction (Grassmann, Taksar and
//! Heyman, 1985). The cheapest state goes first, and keeps edges only to later ones and to the outside.
//!
//! By the matrix-tree theorem, the chance to leave by an edge is a ratio of sums of products with one factor from each
//! row. So a relative error in a row counts at most twice, however slowly the chain mixes.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use quod_count::Budget;

use crate::weight::Weight;

/// By rising target. Those below the number of rows are in the component.
pub type Row<W> = Vec<(u32, W)>;

pub struct Eliminated<W> {
    /// Each state with its row, whose weights add up to 1.
    pub rows: Vec<(u32, Row<W>)>,
    pub roundings: u64,
}

/// Some edge must leave the component.
pub fn eliminate<W: Weight>(
    mut rows: Vec<Row<W>>,
    budget: &mut Budget,
) -> Result<Eliminated<W>, quod_count::Stop> {
    let count = rows.len();
    let (mut sources, mut is_gone) = (vec![vec![]; count], vec![false; count]);
    for (from, row) in (0u32..).zip(&rows) {
        row.iter().filter(|it| (it.0 as usize) < count).for_each(|it| sources[it.0 as usize].push(from));
    }
    let cost = |state: usize, rows: &[Row<W>], sources: &[Vec<u32>]| rows[state].len() * sources[state].len();
    let mut queue: BinaryHeap<_> =
        (0..count).map(|state| Reverse((cost(state, &rows, &sources), state))).collect();
    let (mut done, mut merged) = (Eliminated { rows: vec![], roundings: 2 * count as u64 }, vec![]);
    while let Some(Reverse((thought, state))) = queue.pop() {
        sources[state].retain(|&from| !is_gone[from as usize]);
        if cost(state, &rows, &sources) > thought {
            queue.push(Reverse((cost(state, &rows, &sources), state)));
            continue;
        }
        is_gone[state] = true;
        let mut row = std::mem::take(&mut rows[state]);
        row.retain(|it| it.0 as usize != state);
        let mut leaving = W::ZERO;
        row.iter().for_each(|it| leaving.add(&it.1));
        row.iter_mut().for_each(|it| it.1 = it.1.over(&leaving));
        budget.spend(20 + 4 * row.len() * leaving.cost() as usize)?;
        for from in std::mem::take(&mut sources[state]).into_iter().filter(|&from| from as usize != state) {
            let own = &mut rows[from as usize];
            let (_, share) = own.remove(own.partition_point(|it| (it.0 as usize) < state));
            budget.spend(4 + own.len() / 2 + row.len() * (4 * share.cost() - 3) as usize)?;
            let mut old = own.drain(..).peekable();
            for (to, weight) in &row {
                merged.extend(std::iter::from_fn(|| old.next_if(|it| it.0 < *to)));
                let mut sum = share.times(weight);
                match old.next_if(|it| it.0 == *to) {
                    Some((_, before)) => sum.add(&before),
                    None => sources.get_mut(*to as usize).into_iter().for_each(|sources| sources.push(from)),
                }
                sum.reduce();
                merged.push((*to, sum));
            }
            merged.extend(old);
            own.append(&mut merged);
            done.roundings += 2 * (row.len() as u64 + 3);
        }
        done.roundings += 2 * (row.len() as u64 + 3);
        done.rows.push((state as u32, row));
    }
    Ok(done)
}
