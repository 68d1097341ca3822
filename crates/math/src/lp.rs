//! Exact linear programming: the two-phase simplex method on a dense dictionary, with Bland's rule (Chvátal,
//! *Linear Programming*, chapters 2 and 3). It suits problems with few variables and up to hundreds of rows.

use quod_report::{Deadline, Expired};

use crate::Rational;

/// `coefficients · x <= bound`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Row {
    pub coefficients: Vec<Rational>,
    pub bound: Rational,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Optimum {
    Infeasible,
    Unbounded,
    At { value: Rational, point: Vec<Rational> },
}

/// The least `objective · x` over all `x`, of any sign, that satisfy the rows.
pub fn minimise(objective: &[Rational], rows: &[Row], deadline: &Deadline) -> Result<Optimum, Expired> {
    let Some(mut polyhedron) = Polyhedron::new(objective.len(), rows, deadline)? else {
        return Ok(Optimum::Infeasible);
    };
    Ok(match polyhedron.minimise(objective, deadline)? {
        Some(value) => Optimum::At { value, point: polyhedron.point() },
        None => Optimum::Unbounded,
    })
}

/// A feasible dictionary, from which one objective after another can be minimised.
///
/// Variables are numbered: the unknowns, then a slack for each row, then the artificial one of phase 1.
#[derive(Clone)]
pub struct Polyhedron {
    unknowns: usize,
    basic: Vec<usize>,
    nonbasic: Vec<usize>,
    /// For each basic variable: its coefficient on each nonbasic one, then its value.
    rows: Vec<Vec<Rational>>,
}

impl Polyhedron {
    /// `None` if no point satisfies the rows.
    pub fn new(unknowns: usize, rows: &[Row], deadline: &Deadline) -> Result<Option<Polyhedron>, Expired> {
        let artificial = unknowns + rows.len();
        let slack = |row: &Row| {
            row.coefficients.iter().map(|c| -c).chain([Rational::ONE, row.bound.clone()]).collect()
        };
        let mut this = Polyhedron {
            unknowns,
            basic: (unknowns..artificial).collect(),
            nonbasic: (0..unknowns).chain([artificial]).collect(),
            rows: rows.iter().map(slack).collect(),
        };
        let worst = (0..rows.len()).min_by_key(|&row| &rows[row].bound);
        if let Some(worst) = worst.filter(|&row| rows[row].bound < Rational::ZERO) {
            this.pivot(worst, unknowns, &mut vec![]);
            let cost = this.rows[worst].clone();
            if this.descend(cost, deadline)?.is_none_or(|least| !least.is_zero()) {
                return Ok(None);
            }
            if let Some(row) = this.basic.iter().position(|&variable| variable == artificial) {
                let column = this.rows[row].iter().position(|c| !c.is_zero()).expect("the slacks define it");
                this.pivot(row, column, &mut vec![]);
            }
        }
        let column =
            this.nonbasic.iter().position(|&variable| variable == artificial).expect("pivoted out above");
        this.nonbasic.remove(column);
        this.rows.iter_mut().for_each(|row| _ = row.remove(column));
        Ok(Some(this))
    }

    /// `None` if the objective is unbounded below.
    pub fn minimise(
        &mut self,
        objective: &[Rational],
        deadline: &Deadline,
    ) -> Result<Option<Rational>, Expired> {
        let own = |&variable: &usize| objective.get(variable).cloned().unwrap_or_default();
        let mut cost: Vec<Rational> = self.nonbasic.iter().map(own).chain([Rational::ZERO]).collect();
        for (variable, row) in self.basic.iter().zip(&self.rows) {
            add_multiple(&mut cost, &own(variable), row);
        }
        self.descend(cost, deadline)
    }

    /// The current vertex.
    pub fn point(&self) -> Vec<Rational> {
        let mut point = vec![Rational::ZERO; self.unknowns];
        for (&variable, row) in
            self.basic.iter().zip(&self.rows).filter(|(variable, _)| **variable < self.unknowns)
        {
            point[variable] = row[row.len() - 1].clone();
        }
        point
    }

    fn descend(&mut self, mut cost: Vec<Rational>, deadline: &Deadline) -> Result<Option<Rational>, Expired> {
        let last = self.nonbasic.len();
        loop {
            deadline.check()?;
            let improves = |&column: &usize| {
                cost[column] < Rational::ZERO
                    || self.nonbasic[column] < self.unknowns && !cost[column].is_zero()
            };
            let Some(column) = (0..last).filter(improves).min_by_key(|&column| self.nonbasic[column]) else {
                return Ok(cost.pop());
            };
            let rising = cost[column] < Rational::ZERO;
            let blocks = |&row: &usize| {
                let slope = &self.rows[row][column];
                self.basic[row] >= self.unknowns && !slope.is_zero() && (*slope < Rational::ZERO) == rising
            };
            let room = |row: usize| {
                let ratio = &self.rows[row][last] / &self.rows[row][column];
                (if rising { -ratio } else { ratio }, self.basic[row])
            };
            let Some(row) = (0..self.rows.len()).filter(blocks).min_by_key(|&row| room(row)) else {
                return Ok(None);
            };
            self.pivot(row, column, &mut cost);
        }
    }

    fn pivot(&mut self, row: usize, column: usize, cost: &mut Vec<Rational>) {
        let mut solved = std::mem::take(&mut self.rows[row]);
        let scale = -Rational::ONE / std::mem::replace(&mut solved[column], -Rational::ONE);
        solved.iter_mut().for_each(|entry| *entry *= &scale);
        for other in self.rows.iter_mut().chain([cost]).filter(|other| !other.is_empty()) {
            let factor = std::mem::take(&mut other[column]);
            add_multiple(other, &factor, &solved);
        }
        self.rows[row] = solved;
        std::mem::swap(&mut self.basic[row], &mut self.nonbasic[column]);
    }
}

fn add_multiple(target: &mut [Rational], factor: &Rational, row: &[Rational]) {
    if !factor.is_zero() {
        target
            .iter_mut()
            .zip(row)
            .filter(|(_, entry)| !entry.is_zero())
            .for_each(|(sum, entry)| *sum += factor * entry);
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn dot(a: &[Rational], b: &[Rational]) -> Rational {
        a.iter().zip(b).fold(Rational::ZERO, |sum, (a, b)| sum + a * b)
    }

    fn row(a: i32, b: i32, bound: i32) -> Row {
        Row { coefficients: vec![a.into(), b.into()], bound: bound.into() }
    }

    #[test]
    fn agrees_with_trying_every_vertex() {
        let mut rng = fastrand::Rng::with_seed(1);
        let deadline = Deadline::after(Duration::MAX);
        for _ in 0..500 {
            let mut rows = vec![row(1, 0, 9), row(-1, 0, 9), row(0, 1, 9), row(0, -1, 9)];
            rows.extend((0..rng.usize(..6)).map(|_| row(rng.i32(-3..4), rng.i32(-3..4), rng.i32(-6..7))));
            let objective = row(rng.i32(-3..4), rng.i32(-3..4), 0).coefficients;
            let crossing = |p: &Row, q: &Row| {
                let ([a, b], [c, d]) =
                    ([0, 1].map(|i| &p.coefficients[i]), [0, 1].map(|i| &q.coefficients[i]));
                let det = a * d - b * c;
                (!det.is_zero())
                    .then(|| [(&p.bound * d - b * &q.bound) / &det, (a * &q.bound - &p.bound * c) / &det])
            };
            let inside =
                |point: &[Rational]| rows.iter().all(|row| dot(&row.coefficients, point) <= row.bound);
            let vertices = rows.iter().flat_map(|p| rows.iter().filter_map(move |q| crossing(p, q)));
            let least = vertices.filter(|vertex| inside(vertex)).map(|vertex| dot(&objective, &vertex)).min();
            match minimise(&objective, &rows, &deadline).unwrap() {
                Optimum::At { value, point } => {
                    assert!(inside(&point) && dot(&objective, &point) == value);
                    assert_eq!(Some(value), least);
                }
                other => assert_eq!((other, least), (Optimum::Infeasible, None)),
            }
        }
    }

    #[test]
    fn finds_a_ray() {
        let optimum =
            minimise(&row(1, 1, 0).coefficients, &[row(-1, 1, -2)], &Deadline::after(Duration::MAX));
        assert_eq!(optimum, Ok(Optimum::Unbounded));
    }
}
