//! The best candidate that the counterexamples so far allow: a lexicographic optimum, by exact linear
//! programming. Constraints join the program only once a candidate breaks them, and disjunctions are branched on.

use quod_math::dashu::base::Abs;
use quod_math::lp::{Polyhedron, Row};
use quod_math::{Integer, Rational};
use quod_report::{Deadline, Expired};

use super::constraint::Constraint;

/// Counterexamples approach a limit and never reach it, so values are rounded up to a simple fraction.
const MAX_DENOMINATOR: u32 = 12;
const MAX_BRANCHES: usize = 400;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Aim {
    NearZero,
    Least,
    Greatest,
}

pub struct Space<'a> {
    /// For each hole, most important first.
    pub aims: &'a [Aim],
    /// No hole is larger than this, either way.
    pub radius: Integer,
    pub integral: bool,
    pub deadline: &'a Deadline,
}

struct Branching<'a> {
    space: &'a Space<'a>,
    constraints: &'a [&'a Constraint],
    best: Option<Vec<Rational>>,
    branches: usize,
}

impl Space<'_> {
    pub fn best(&self, constraints: &[&Constraint]) -> Result<Option<Vec<Rational>>, Expired> {
        let radius = Rational::from(self.radius.clone());
        let rows = (0..self.aims.len()).flat_map(|hole| {
            [1, -1].map(|sign| Row { coefficients: self.unit(hole, sign), bound: radius.clone() })
        });
        let mut branching = Branching { space: self, constraints, best: None, branches: 0 };
        branching.explore(rows.collect(), vec![])?;
        Ok(branching.best)
    }

    fn unit(&self, hole: usize, sign: i32) -> Vec<Rational> {
        (0..self.aims.len()).map(|other| if other == hole { sign.into() } else { Rational::ZERO }).collect()
    }

    fn rank(&self, point: &[Rational]) -> Vec<Rational> {
        let badness = |(aim, value): (&Aim, &Rational)| match aim {
            Aim::NearZero => value.clone().abs(),
            Aim::Least => value.clone(),
            Aim::Greatest => -value,
        };
        self.aims.iter().zip(point).map(badness).collect()
    }

    /// Fixes the holes after `fixed` one by one.
    fn optimum(
        &self,
        rows: &[Row],
        fixed: &[Rational],
        retries: &mut usize,
    ) -> Result<Option<Vec<Rational>>, Expired> {
        let (hole, free) = (fixed.len(), self.aims.len() - fixed.len());
        let restricted = |row: &Row| Row {
            coefficients: row.coefficients[hole..].to_vec(),
            bound: row
                .coefficients
                .iter()
                .zip(fixed)
                .fold(row.bound.clone(), |bound, (coefficient, value)| bound - coefficient * value),
        };
        let Some(mut polyhedron) =
            Polyhedron::new(free, &rows.iter().map(restricted).collect::<Vec<_>>(), self.deadline)?
        else {
            return Ok(None);
        };
        if free == 0 {
            return Ok(Some(fixed.to_vec()));
        }
        let mut end = |sign: i32| {
            Ok(polyhedron
                .minimise(&self.unit(hole, sign)[hole..], self.deadline)?
                .expect("the radius bounds it")
                * Rational::from(sign))
        };
        let (low, high) = (end(1)?, end(-1)?);
        let (start, upwards) = match self.aims[hole] {
            Aim::NearZero if high < Rational::ZERO => (high.clone(), false),
            Aim::NearZero => (low.clone().max(Rational::ZERO), true),
            Aim::Least => (low.clone(), true),
            Aim::Greatest => (high.clone(), false),
        };
        let mut value = if upwards { self.round_up(&start) } else { -self.round_up(&-&start) };
        if !self.integral && (value < low || high < value) {
            value = start;
        }
        while low <= value && value <= high {
            let found = self.optimum(rows, &[fixed, std::slice::from_ref(&value)].concat(), retries)?;
            if found.is_some() || *retries == 0 {
                return Ok(found);
            }
            *retries -= 1;
            value += Rational::from(if upwards { 1 } else { -1 });
        }
        Ok(None)
    }

    fn round_up(&self, value: &Rational) -> Rational {
        let denominators = (1..=if self.integral { 1 } else { MAX_DENOMINATOR }).map(Rational::from);
        denominators
            .map(|denominator| Rational::from((value * &denominator).ceil()) / denominator)
            .min()
            .expect("1 is among them")
    }
}

impl<'a> Branching<'a> {
    /// `chosen` are the sides of disjunctions that this branch has taken.
    fn explore(&mut self, mut rows: Vec<Row>, mut chosen: Vec<&'a Constraint>) -> Result<(), Expired> {
        const MAX_RETRIES: usize = 16;
        loop {
            let Some(point) = self.space.optimum(&rows, &[], &mut { MAX_RETRIES })? else { return Ok(()) };
            if self.best.as_ref().is_some_and(|best| self.space.rank(best) <= self.space.rank(&point)) {
                return Ok(());
            }
            let mut pending: Vec<&Constraint> = self.constraints.iter().chain(&chosen).copied().collect();
            let (known_rows, mut disjunction) = (rows.len(), None);
            while let Some(constraint) = pending.pop() {
                match constraint {
                    _ if constraint.holds(&point) => {}
                    Constraint::All(parts) => pending.extend(parts),
                    Constraint::AtMostZero(form) => {
                        rows.push(Row { coefficients: form.coefficients.clone(), bound: -&form.constant })
                    }
                    Constraint::Any(sides) => {
                        disjunction =
                            disjunction.filter(|other: &&Vec<_>| other.len() <= sides.len()).or(Some(sides))
                    }
                }
            }
            if rows.len() > known_rows {
                continue;
            }
            let Some(sides) = disjunction else {
                self.best = Some(point);
                return Ok(());
            };
            for side in sides {
                self.branches += 1;
                if self.branches < MAX_BRANCHES * if self.best.is_some() { 1 } else { 10 } {
                    chosen.push(side);
                    self.explore(rows.clone(), chosen.clone())?;
                    chosen.pop();
                }
            }
            return Ok(());
        }
    }
}
