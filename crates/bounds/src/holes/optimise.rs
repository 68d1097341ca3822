//! The best candidate that the counterexamples so far allow: a lexicographic optimum, by exact linear
//! programming. Constraints join the program only once a candidate breaks them, and disjunctions are branched on.

use quod_math::dashu::base::Abs;
use quod_math::lp::{self, Form, Optimum, Polyhedron};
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
        let rows = (0..self.aims.len())
            .flat_map(|hole| [1, -1].map(|sign| Form::new([(hole, sign.into())], -&radius)));
        let mut branching = Branching { space: self, constraints, best: None, branches: 0 };
        branching.explore(rows.collect(), vec![])?;
        Ok(branching.best)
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
        rows: &[Form],
        fixed: &[Rational],
        retries: &mut usize,
    ) -> Result<Option<Vec<Rational>>, Expired> {
        let (hole, holes) = (fixed.len(), self.aims.len());
        let pinned =
            fixed.iter().enumerate().map(|(at, value)| lp::Constraint::Zero(Form::of(at).shifted(&-value)));
        let constraints: Vec<_> =
            rows.iter().cloned().map(lp::Constraint::AtMostZero).chain(pinned).collect();
        let Ok(mut polyhedron) = Polyhedron::new(holes, &constraints, self.deadline)? else {
            return Ok(None);
        };
        if hole == holes {
            return Ok(Some(fixed.to_vec()));
        }
        let mut end =
            |sign: i32| match polyhedron.minimise(&Form::of(hole).scaled(&sign.into()), self.deadline)? {
                Optimum::At { mut point, .. } => Ok(point.swap_remove(hole)),
                _ => unreachable!("the radius bounds it"),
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
    /// Each of `rows` is at most 0, and `chosen` are the sides of disjunctions that this branch has taken.
    fn explore(&mut self, mut rows: Vec<Form>, mut chosen: Vec<&'a Constraint>) -> Result<(), Expired> {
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
                    Constraint::AtMostZero(form) => rows.push(form.clone()),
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
