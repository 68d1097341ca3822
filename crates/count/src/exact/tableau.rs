//! The vertices of a polytope, by fraction-free pivoting (Edmonds, Bareiss).
//!
//! Row `i` is loosened by `epsilon^(i + 1)`. That keeps the integer points and, in the limit, the volume, and it
//! makes the polytope simple and full-dimensional: every vertex has a simplicial cone and no pivot is degenerate.

use std::cmp::Ordering;

use quod_math::Int;
use rustc_hash::FxHashSet;

use super::system::System;
use crate::{Budget, Stop};

/// Each row gives `determinant` times a basic variable, in terms of the tight rows' slacks and then a constant.
#[derive(Clone)]
pub(super) struct Tableau {
    /// The slacks that are not tight.
    slacks: Vec<Vec<Int>>,
    /// The coordinates. Column `j` is an edge of the vertex, and the last column is the vertex.
    pub coordinates: Vec<Vec<Int>>,
    pub determinant: Int,
    /// Which of the system's rows each slack and each column stands for.
    basic: Vec<usize>,
    tight: Vec<usize>,
    bounds: Vec<Int>,
}

const FREE: usize = usize::MAX;

impl Tableau {
    /// Some vertex of a system of inequalities, or `None` if it has no real solution.
    pub fn feasible(system: &System, budget: &mut Budget) -> Result<Option<Tableau>, Stop> {
        let d = system.variables;
        let slack =
            |row: &super::Row| row.coefficients.iter().map(|a| -a).chain([row.bound.clone()]).collect();
        let unit = |i| (0..=d).map(|j| Int::from(i64::from(i == j))).collect();
        let mut tableau = Tableau {
            slacks: system.rows.iter().map(slack).collect(),
            coordinates: (0..d).map(unit).collect(),
            determinant: Int::ONE,
            basic: (0..system.rows.len()).collect(),
            tight: vec![FREE; d],
            bounds: system.rows.iter().map(|row| row.bound.clone()).collect(),
        };
        for column in 0..d {
            let usable = (0..tableau.slacks.len()).filter(|&r| !tableau.slacks[r][column].is_zero());
            if let Some(row) = usable.min_by_key(|&r| tableau.slacks[r][column].abs()) {
                tableau.pivot(row, column, budget)?;
                tableau.slacks.remove(row);
                tableau.basic.remove(row);
            }
        }
        match tableau.restore(budget)? {
            false => Ok(None),
            true if tableau.tight.contains(&FREE) => Err(Stop::Unbounded),
            true => Ok(Some(tableau)),
        }
    }

    pub fn dimension(&self) -> usize {
        self.tight.len()
    }

    /// The bounds of the rows that are tight at this vertex.
    pub fn tight_bounds(&self) -> impl Iterator<Item = &Int> {
        self.tight.iter().map(|&row| &self.bounds[row])
    }

    fn pivot(&mut self, row: usize, column: usize, budget: &mut Budget) -> Result<(), Stop> {
        let words = 1 + self.determinant.bits() / 32;
        budget.spend((self.slacks.len() + self.dimension()) * (self.dimension() + 1) * words * words / 2)?;
        let mut leaving = std::mem::take(&mut self.slacks[row]);
        // Solved for the entering variable: `size * entering = -(leaving . others)`, with a positive size.
        let size = std::mem::replace(&mut leaving[column], -&self.determinant);
        if size.sign() < 0 {
            leaving.iter_mut().for_each(|a| *a = -&*a);
        }
        let size = size.abs();
        let cost = leaving.iter().map(Int::cost).fold(size.cost(), usize::max);
        for other in self.slacks.iter_mut().chain(&mut self.coordinates).filter(|other| !other.is_empty()) {
            let factor = std::mem::replace(&mut other[column], Int::ZERO);
            if !factor.is_zero() || size != self.determinant {
                budget.watch(leaving.len() * factor.cost())?;
                for (a, b) in other.iter_mut().zip(&leaving) {
                    if cost > 1 {
                        budget.watch(cost)?;
                    }
                    *a = Int::cross(a, &size, &factor, b, &self.determinant);
                }
            }
        }
        leaving.iter_mut().for_each(|a| *a = -&*a);
        self.slacks[row] = leaving;
        self.determinant = size;
        std::mem::swap(&mut self.basic[row], &mut self.tight[column]);
        Ok(())
    }

    fn is_violated(&self, row: usize) -> bool {
        let slack = &self.slacks[row];
        match slack[self.dimension()].sign() {
            0 => {
                let earlier =
                    (0..self.dimension()).filter(|&j| self.tight[j] < self.basic[row] && !slack[j].is_zero());
                earlier.min_by_key(|&j| self.tight[j]).is_some_and(|j| slack[j].sign() > 0)
            }
            sign => sign < 0,
        }
    }

    /// The dual simplex method with Bland's rule. False if there is no solution.
    fn restore(&mut self, budget: &mut Budget) -> Result<bool, Stop> {
        while let Some(row) =
            (0..self.slacks.len()).filter(|&r| self.is_violated(r)).min_by_key(|&r| self.basic[r])
        {
            let helpful = (0..self.dimension()).filter(|&j| self.slacks[row][j].sign() > 0);
            let Some(column) = helpful.min_by_key(|&j| self.tight[j]) else { return Ok(false) };
            self.pivot(row, column, budget)?;
        }
        Ok(true)
    }

    /// The row that an edge meets first, apart from `ignored`.
    fn blocking(&self, column: usize, ignored: Option<usize>) -> Option<usize> {
        let d = self.dimension();
        let nearer = |&r: &usize, &s: &usize| {
            let (first, second) = (&self.slacks[r], &self.slacks[s]);
            let lead = |j: usize| (&second[j] * &first[column]).cmp(&(&first[j] * &second[column]));
            lead(d).then_with(|| {
                let own = if self.basic[r] < self.basic[s] { Ordering::Greater } else { Ordering::Less };
                let earlier = (0..d).filter(|&j| self.tight[j] < self.basic[r].min(self.basic[s]));
                earlier
                    .filter(|&j| lead(j).is_ne())
                    .min_by_key(|&j| self.tight[j])
                    .map_or(own, |j| lead(j).reverse())
            })
        };
        (0..self.slacks.len())
            .filter(|&r| self.slacks[r][column].sign() < 0 && Some(r) != ignored)
            .min_by(nearer)
    }

    /// The least box of integers that holds the polytope's integer points, as far as its real extent tells.
    pub fn integer_box(&mut self, budget: &mut Budget) -> Result<Vec<[Int; 2]>, Stop> {
        let d = self.dimension();
        let mut ranges = vec![[Int::ZERO, Int::ZERO]; d];
        for (side, sign) in [(0, -1), (1, 1)] {
            for (i, range) in ranges.iter_mut().enumerate() {
                while let Some(column) = (0..d).find(|&j| self.coordinates[i][j].sign() == sign) {
                    self.pivot(self.blocking(column, None).ok_or(Stop::Unbounded)?, column, budget)?;
                }
                range[side] = (&self.coordinates[i][d] * sign).floor_div(&self.determinant) * sign;
            }
        }
        Ok(ranges)
    }

    /// A redundant row that touches the polytope would split the vertices it touches. The polytope is bounded.
    pub fn drop_redundant_rows(&mut self, budget: &mut Budget) -> Result<(), Stop> {
        let d = self.dimension();
        let mut labels: Vec<usize> = self.basic.iter().chain(&self.tight).copied().collect();
        labels.sort_unstable();
        for label in labels {
            if let Some(column) = self.tight.iter().position(|&tight| tight == label) {
                self.pivot(self.blocking(column, None).ok_or(Stop::Unbounded)?, column, budget)?;
            }
            let row = self.basic.iter().position(|&basic| basic == label).expect("it has just left");
            while self.slacks[row][d].sign() >= 0 {
                let Some(column) = (0..d).find(|&j| self.slacks[row][j].sign() < 0) else {
                    self.slacks.remove(row);
                    self.basic.remove(row);
                    break;
                };
                let Some(blocking) = self.blocking(column, Some(row)) else { break };
                self.pivot(blocking, column, budget)?;
            }
            self.restore(budget)?;
        }
        Ok(())
    }

    /// Visits every vertex once, depth first.
    pub fn vertices(
        mut self,
        budget: &mut Budget,
        mut visit: impl FnMut(&Tableau, &mut Budget) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        let toggle = |set: &mut [u64], label: usize| set[label / 64] ^= 1 << (label % 64);
        let words = self.basic.iter().chain(&self.tight).max().map_or(1, |last| last / 64 + 1);
        let name = |tableau: &Tableau| {
            let mut set = vec![0; words].into_boxed_slice();
            tableau.tight.iter().for_each(|&label| toggle(&mut set, label));
            set
        };
        let mut seen = FxHashSet::from_iter([name(&self)]);
        let (mut way_back, mut column) = (vec![], 0);
        visit(&self, budget)?;
        loop {
            if column == self.dimension() {
                let Some((row, came_by)) = way_back.pop() else { return Ok(()) };
                self.pivot(row, came_by, budget)?;
                column = came_by + 1;
                continue;
            }
            let row = self.blocking(column, None).ok_or(Stop::Unbounded)?;
            let mut neighbour = name(&self);
            toggle(&mut neighbour, self.tight[column]);
            toggle(&mut neighbour, self.basic[row]);
            if !seen.insert(neighbour) {
                column += 1;
                continue;
            }
            if (seen.len() * (128 + 8 * words)) as u64 > budget.memory_bytes {
                return Err(Stop::Memory);
            }
            self.pivot(row, column, budget)?;
            way_back.push((row, column));
            column = 0;
            visit(&self, budget)?;
        }
    }

    /// `determinant` times the value of a linear form on each edge, and then at the vertex.
    pub fn along(&self, form: &[Int]) -> Vec<Int> {
        let column = |j: usize| form.iter().zip(&self.coordinates).map(|(c, row)| c * &row[j]).sum();
        (0..=self.dimension()).map(column).collect()
    }
}
