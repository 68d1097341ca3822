//! A sparse dual simplex in floating point, for `min sum(x)` subject to `A x <= r` and `x >= 0`.
//!
//! Only `r` changes between questions, so the last basis stays dual feasible and a few pivots usually do.
//! The answers only guide a search: whoever uses a ray checks it in integers.

use super::eta::{EtaFile, Sparse};

const TOLERANCE: f64 = 1e-7;
const NOT_BASIC: u32 = u32::MAX;

pub type Column = Vec<(u32, f64)>;

pub enum Solved {
    Optimal,
    /// Farkas's `y >= 0`, with `y A >= 0` and `y r < 0`.
    Infeasible(Column),
    /// The effort allowed is spent. Asking again goes on from here.
    Unfinished,
}

/// Variables `0..structural` are the columns of `A`, and the rest are the slacks.
pub struct Simplex {
    structural: usize,
    columns: Vec<Column>,
    rows: Vec<Column>,
    basis: Vec<u32>,
    row_of: Vec<u32>,
    inverse: EtaFile,
    /// The size of the inverse when it was last rebuilt, and the effort that its growth has cost since.
    fresh_size: usize,
    waste: usize,
    reduced_costs: Vec<f64>,
    devex: Vec<f64>,
    /// Unless it is 0, it gives each variable a cost of its own, from 1 to 2.
    seed: u32,
    values: Sparse,
    column: Sparse,
    ray: Sparse,
    pivot_row: Sparse,
    pub work: u64,
}

impl Simplex {
    pub fn new(height: usize, mut columns: Vec<Column>) -> Simplex {
        let structural = columns.len();
        columns.extend((0..height as u32).map(|row| vec![(row, 1.0)]));
        let mut rows = vec![vec![]; height];
        for (variable, column) in (0..).zip(&columns) {
            column.iter().for_each(|&(row, a)| rows[row as usize].push((variable, a)));
        }
        let mut simplex = Simplex {
            structural,
            rows,
            basis: vec![],
            row_of: vec![],
            inverse: EtaFile::default(),
            fresh_size: 0,
            waste: 0,
            reduced_costs: vec![],
            devex: vec![1.0; height],
            seed: 0,
            values: Sparse::new(height),
            column: Sparse::new(height),
            ray: Sparse::new(height),
            pivot_row: Sparse::new(columns.len()),
            work: 100 * columns.len() as u64,
            columns,
        };
        simplex.restart();
        simplex
    }

    /// Slightly uneven costs keep the many ties of a net from stalling the method.
    fn cost(&self, variable: usize) -> f64 {
        let noise = (variable as u32).wrapping_mul(0x9E37_79B9) as f64 / u32::MAX as f64;
        let bias = || fastrand::Rng::with_seed(u64::from(self.seed) << 32 | variable as u64).f64();
        let cost = if self.seed == 0 { 1.0 } else { 1.0 + bias() };
        1e-4 * noise + if variable < self.structural { cost } else { 0.0 }
    }

    /// From now on it prefers some variables to others, at random, unless the seed is 0.
    pub fn bias(&mut self, seed: u32) {
        self.seed = seed;
        self.restart();
    }

    fn restart(&mut self) {
        self.basis = (self.structural as u32..self.columns.len() as u32).collect();
        self.row_of =
            std::iter::repeat_n(NOT_BASIC, self.structural).chain(0..self.rows.len() as u32).collect();
        self.reduced_costs = (0..self.columns.len()).map(|variable| self.cost(variable)).collect();
        self.reduced_costs[self.structural..].fill(0.0);
        self.inverse.clear();
        (self.fresh_size, self.waste) = (0, 0);
    }

    pub fn bytes(&self) -> usize {
        16 * self.inverse.size() + 200 * self.columns.len()
    }

    /// The non-zero `x` of the last optimum.
    pub fn solution(&self) -> impl Iterator<Item = (usize, f64)> {
        let basic = self.values.entries().map(|(row, value)| (self.basis[row as usize] as usize, value));
        basic.filter(|&(variable, value)| variable < self.structural && value > TOLERANCE)
    }

    /// `right` may name a row twice, and then the entries add up.
    pub fn solve(&mut self, right: &[(u32, f64)], effort: u64) -> Solved {
        let stop = self.work + effort;
        self.load(right);
        loop {
            if self.waste > 30 * (self.fresh_size + self.rows.len()) {
                self.rebuild();
                self.load(right);
            }
            let score = |&(row, value): &(u32, f64)| value * value / self.devex[row as usize];
            let negative = self.values.entries().filter(|entry| entry.1 < -TOLERANCE);
            let Some((row, _)) = negative.max_by(|a, b| score(a).total_cmp(&score(b))) else {
                return Solved::Optimal;
            };
            if self.work > stop {
                return Solved::Unfinished;
            }
            let Some(entering) = self.entering(row) else {
                return Solved::Infeasible(self.ray.entries().collect());
            };
            if !self.pivot(row, entering) {
                self.restart();
                self.load(right);
            }
        }
    }

    fn spend_pass(&mut self) {
        self.work += 2 * self.inverse.size() as u64 + 3 * self.values.support.len() as u64 + 50;
        self.waste += self.inverse.size().saturating_sub(self.fresh_size);
    }

    fn load(&mut self, right: &[(u32, f64)]) {
        self.values.clear();
        right.iter().for_each(|&(row, value)| self.values.add(row, value));
        self.inverse.solve(&mut self.values);
        self.spend_pass();
    }

    /// Harris's ratio test: the largest pivot among those that are nearly the tightest.
    fn entering(&mut self, row: u32) -> Option<u32> {
        self.ray.clear();
        self.ray.add(row, 1.0);
        self.inverse.solve_row(&mut self.ray);
        self.pivot_row.clear();
        for (row, factor) in self.ray.entries() {
            self.rows[row as usize]
                .iter()
                .for_each(|&(variable, a)| self.pivot_row.add(variable, factor * a));
            self.work += 14 * self.rows[row as usize].len() as u64;
        }
        self.spend_pass();
        let candidates = || {
            let entries = self.pivot_row.entries();
            let usable = entries.filter(|&(v, a)| a < -TOLERANCE && self.row_of[v as usize] == NOT_BASIC);
            usable.map(|(variable, a)| (variable, -a, self.reduced_costs[variable as usize].max(0.0)))
        };
        let limit = candidates().map(|(_, a, cost)| (cost + TOLERANCE) / a).min_by(f64::total_cmp)?;
        let tight = candidates().filter(|&(_, a, cost)| cost / a <= limit);
        tight.max_by(|x, y| x.1.total_cmp(&y.1)).map(|best| best.0)
    }

    /// False if rounding errors have spoilt the basis.
    fn pivot(&mut self, row: u32, entering: u32) -> bool {
        self.transform(entering);
        self.spend_pass();
        let (at, expected) = (row as usize, self.pivot_row.values[entering as usize]);
        let pivot = self.column.values[at];
        if !pivot.is_finite() || (pivot - expected).abs() > 1e-5 * expected.abs() {
            return false;
        }
        let dual_step = self.reduced_costs[entering as usize].max(0.0) / pivot;
        for (variable, a) in self.pivot_row.entries() {
            self.reduced_costs[variable as usize] -= dual_step * a;
        }
        self.reduced_costs[entering as usize] = 0.0;
        let step = self.values.values[at] / pivot;
        let weight = (self.devex[at] / (pivot * pivot)).min(1e6);
        for (other, a) in self.column.entries() {
            self.values.add(other, -step * a);
            self.devex[other as usize] = self.devex[other as usize].max(a * a * weight);
        }
        self.values.values[at] = step;
        self.devex[at] = weight.max(1.0);
        self.inverse.push(row, &self.column);
        self.row_of[self.basis[at] as usize] = NOT_BASIC;
        (self.basis[at], self.row_of[entering as usize]) = (entering, row);
        true
    }

    fn transform(&mut self, variable: u32) {
        self.column.clear();
        self.columns[variable as usize].iter().for_each(|&(row, a)| self.column.add(row, a));
        self.inverse.solve(&mut self.column);
    }

    /// Inverts the basis afresh. Its triangular parts, which are most of it, cost no fill-in.
    fn rebuild(&mut self) {
        let height = self.rows.len();
        let mut open: Vec<bool> =
            (0..height).map(|row| self.row_of[self.structural + row] == NOT_BASIC).collect();
        let variables: Vec<u32> =
            self.basis.iter().copied().filter(|&v| (v as usize) < self.structural).collect();
        let mut users = vec![vec![]; height];
        let mut widths = vec![0; variables.len()];
        for (index, &variable) in variables.iter().enumerate() {
            for &(row, _) in self.columns[variable as usize].iter().filter(|entry| open[entry.0 as usize]) {
                users[row as usize].push(index);
                widths[index] += 1;
            }
        }
        let mut counts: Vec<usize> = users.iter().map(Vec::len).collect();
        let mut placed = vec![false; variables.len()];
        // Columns with one open row go last, and rows with one column first.
        let (mut first, mut last) = (vec![], vec![]);
        let mut lone_columns: Vec<usize> = (0..variables.len()).filter(|&index| widths[index] == 1).collect();
        while let Some(index) = lone_columns.pop() {
            let column = &self.columns[variables[index] as usize];
            let Some(&(row, _)) = column.iter().find(|entry| open[entry.0 as usize]) else {
                return self.restart();
            };
            (placed[index], open[row as usize]) = (true, false);
            last.push((index, row));
            for &other in users[row as usize].iter().filter(|&&other| !placed[other]) {
                widths[other] -= 1;
                lone_columns.extend((widths[other] == 1).then_some(other));
            }
        }
        let mut lone_rows: Vec<usize> = (0..height).filter(|&row| open[row] && counts[row] == 1).collect();
        while let Some(row) = lone_rows.pop() {
            let Some(&index) = users[row].iter().find(|&&index| !placed[index]) else {
                return self.restart();
            };
            (placed[index], open[row]) = (true, false);
            first.push((index, row as u32));
            for &(other, _) in self.columns[variables[index] as usize].iter().filter(|e| open[e.0 as usize]) {
                counts[other as usize] -= 1;
                lone_rows.extend((counts[other as usize] == 1).then_some(other as usize));
            }
        }
        let mut middle: Vec<usize> = (0..variables.len()).filter(|&index| !placed[index]).collect();
        middle.sort_by_key(|&index| widths[index]);

        self.inverse.clear();
        self.basis = (self.structural as u32..self.columns.len() as u32).collect();
        first.into_iter().for_each(|(index, row)| self.install_as_is(variables[index], row));
        for index in middle {
            self.transform(variables[index]);
            self.work += self.inverse.size() as u64 / 2;
            let choices = || self.column.entries().filter(|entry| open[entry.0 as usize]);
            let largest = choices().map(|entry| entry.1.abs()).fold(TOLERANCE, f64::max);
            let stable = choices().filter(|entry| entry.1.abs() >= 0.1 * largest);
            let Some((row, _)) = stable.min_by_key(|entry| counts[entry.0 as usize]) else {
                return self.restart();
            };
            open[row as usize] = false;
            self.inverse.push(row, &self.column);
            self.basis[row as usize] = variables[index];
        }
        last.into_iter().rev().for_each(|(index, row)| self.install_as_is(variables[index], row));
        (0..).zip(&self.basis).for_each(|(row, &variable)| self.row_of[variable as usize] = row);
        self.devex.fill(1.0);
        (self.fresh_size, self.waste) = (self.inverse.size(), 0);
        self.work += 40 * (height + self.fresh_size) as u64;
    }

    /// For a column that is zero in the rows of all the columns installed before it.
    fn install_as_is(&mut self, variable: u32, row: u32) {
        self.column.clear();
        self.columns[variable as usize].iter().for_each(|&(row, a)| self.column.add(row, a));
        self.inverse.push(row, &self.column);
        self.basis[row as usize] = variable;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each answer carries its own proof: a point or a ray.
    #[test]
    fn random_systems_get_a_point_or_a_ray() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut points, mut rays) = (0, 0);
        for _ in 0..30 {
            let height = rng.u32(5..40);
            let mut entry =
                |row| (rng.u32(..height) < 4).then(|| (row, [-2.0, -1.0, 1.0, 1.0][rng.usize(..4)]));
            let columns: Vec<Column> =
                (0..2 * height).map(|_| (0..height).filter_map(&mut entry).collect()).collect();
            let mut simplex = Simplex::new(height as usize, columns.clone());
            for _ in 0..60 {
                let mut slack: Vec<f64> = (0..height).map(|_| f64::from(rng.i8(-2..3))).collect();
                let right: Column = (0..).zip(slack.iter().copied()).collect();
                match simplex.solve(&right, 1 << 30) {
                    Solved::Optimal => {
                        for (variable, x) in simplex.solution() {
                            columns[variable].iter().for_each(|&(row, a)| slack[row as usize] -= a * x);
                        }
                        assert!(slack.iter().all(|&left| left > -1e-5));
                        points += 1;
                    }
                    Solved::Infeasible(ray) => {
                        let y = |row| ray.iter().find(|entry| entry.0 == row).map_or(0.0, |entry| entry.1);
                        let dot = |column: &Column| column.iter().map(|&(row, a)| y(row) * a).sum::<f64>();
                        assert!(ray.iter().all(|entry| entry.1 > -1e-6) && dot(&right) < 0.0);
                        assert!(columns.iter().all(|column| dot(column) > -1e-5));
                        rays += 1;
                    }
                    Solved::Unfinished => panic!("the simplex stalled"),
                }
            }
        }
        assert!(points > 100 && rays > 100, "{points} {rays}");
    }
}
