//! The dual simplex method in floating point. It only says which columns of a large program to keep for the exact one.

use quod_math::simplex::{Form, Pace};

const NOISE: f64 = 1e-9;
const LEAST_PIVOT: f64 = 1e-7;

struct Row {
    /// By rising column.
    entries: Vec<(usize, f64)>,
    value: f64,
    /// `None` while no column is solved from it, and its value must be 0.
    basic: Option<usize>,
}

impl Row {
    fn entry(&self, column: usize) -> Option<f64> {
        self.entries.binary_search_by_key(&column, |entry| entry.0).ok().map(|at| self.entries[at].1)
    }

    fn violation(&self) -> f64 {
        if self.basic.is_some() { -self.value } else { self.value.abs() }
    }

    fn subtract(&mut self, factor: f64, other: &Row, spare: &mut Vec<(usize, f64)>) {
        let (mut own, mut at) = (std::mem::take(spare), 0);
        for &(column, entry) in &other.entries {
            while self.entries.get(at).is_some_and(|it| it.0 < column) {
                own.push(self.entries[at]);
                at += 1;
            }
            let mut sum = -factor * entry;
            if self.entries.get(at).is_some_and(|it| it.0 == column) {
                sum += self.entries[at].1;
                at += 1;
            }
            if sum.abs() > NOISE {
                own.push((column, sum));
            }
        }
        own.extend_from_slice(&self.entries[at..]);
        *spare = std::mem::replace(&mut self.entries, own);
        spare.clear();
        self.value -= factor * other.value;
    }
}

/// The columns of a cheapest basis that makes each form 0 with no column negative, or `None` if there seems to be none.
/// Every cost is positive.
pub fn support<P: Pace>(
    forms: &[Form],
    mut costs: Vec<f64>,
    pace: &P,
) -> Result<Option<Vec<usize>>, P::Stop> {
    let row = |form: &Form| Row {
        entries: form.terms.iter().map(|(column, factor)| (*column, factor.to_f64())).collect(),
        value: -form.constant.to_f64(),
        basic: None,
    };
    let (mut rows, mut spare): (Vec<Row>, _) = (forms.iter().map(row).collect(), vec![]);
    loop {
        let urgency =
            |row: &Row| row.violation().powi(2) / row.entries.iter().map(|it| it.1 * it.1).sum::<f64>();
        let broken = (0..rows.len())
            .filter(|&at| rows[at].violation() > LEAST_PIVOT)
            .map(|at| (urgency(&rows[at]), at));
        let Some((_, leaving)) = broken.max_by(|a, b| a.0.total_cmp(&b.0)) else {
            return Ok(Some(rows.iter().filter_map(|row| row.basic).collect()));
        };
        let sign = rows[leaving].value.signum();
        let able = rows[leaving].entries.iter().filter(|entry| entry.1 * sign > LEAST_PIVOT);
        let ratio = |entry: &(usize, f64)| (costs[entry.0] + LEAST_PIVOT) / entry.1.abs();
        let Some(&(entering, pivot)) = able.min_by(|a, b| ratio(a).total_cmp(&ratio(b))) else {
            return Ok(None);
        };
        let mut solved = rows.swap_remove(leaving);
        solved.entries.iter_mut().for_each(|entry| entry.1 /= pivot);
        (solved.value, solved.basic) = (solved.value / pivot, Some(entering));
        let (price, mut work) = (costs[entering], rows.len());
        solved
            .entries
            .iter()
            .for_each(|&(column, entry)| costs[column] = (costs[column] - price * entry).max(0.0));
        for row in &mut rows {
            if let Some(factor) = row.entry(entering) {
                row.subtract(factor, &solved, &mut spare);
                work += row.entries.len();
            }
        }
        rows.push(solved);
        pace.spend(work / 4)?;
    }
}
