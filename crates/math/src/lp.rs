//! Exact linear programming in one call, over [`Rational`]s. The method is in [`crate::simplex`].
//!
//! Both an optimum and infeasibility come with Farkas's multipliers, so that checking either is addition.

use quod_report::{Deadline, Expired};

use crate::simplex::{Least, Simplex};
use crate::{Linear, Ratio, Rational};

/// A form over the unknowns, which are numbered from 0 and may have any sign.
pub type Form = Linear<usize, Rational>;

/// A condition on the unknowns.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Constraint {
    /// The form is at most 0.
    AtMostZero(Form),
    /// The form is 0.
    Zero(Form),
}

/// A factor for some constraints, by their positions. That of an inequality is positive.
pub type Multipliers = Linear<usize, Rational>;

/// What is least under some constraints.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Optimum {
    /// No point meets them: these multiples of their forms add up to a positive constant.
    Infeasible(Multipliers),
    /// The objective falls without end.
    Unbounded,
    /// It has a least value.
    At {
        /// That value.
        value: Rational,
        /// The unknowns where it is reached.
        point: Vec<Rational>,
        /// The objective plus these multiples of the constraints' forms is the constant `value`.
        duals: Multipliers,
    },
}

/// The least `objective` over so many unknowns.
pub fn minimise(
    unknowns: usize,
    objective: &Form,
    constraints: &[Constraint],
    deadline: &Deadline,
) -> Result<Optimum, Expired> {
    match Polyhedron::new(unknowns, constraints, deadline)? {
        Ok(mut polyhedron) => polyhedron.minimise(objective, deadline),
        Err(multipliers) => Ok(Optimum::Infeasible(multipliers)),
    }
}

/// The points that meet some constraints, and one of them. One objective after another can be minimised from there.
#[derive(Clone)]
pub struct Polyhedron(Simplex);

impl Polyhedron {
    /// If no point meets the constraints, gives the multipliers of [`Optimum::Infeasible`].
    pub fn new(
        unknowns: usize,
        constraints: &[Constraint],
        deadline: &Deadline,
    ) -> Result<Result<Polyhedron, Multipliers>, Expired> {
        let mut simplex = Simplex::new(unknowns);
        for constraint in constraints {
            let (Constraint::AtMostZero(form) | Constraint::Zero(form)) = constraint;
            simplex.add(&form.map(|factor| factor.clone().into()), matches!(constraint, Constraint::Zero(_)));
        }
        Ok(match simplex.repair(deadline)? {
            Some(multipliers) => Err(multipliers.map(Ratio::big)),
            None => Ok(Polyhedron(simplex)),
        })
    }

    /// It is never infeasible.
    pub fn minimise(&mut self, objective: &Form, deadline: &Deadline) -> Result<Optimum, Expired> {
        Ok(match self.0.minimise(&objective.map(|factor| factor.clone().into()), deadline)? {
            Least::Unbounded(_) => Optimum::Unbounded,
            Least::At(value) => Optimum::At {
                value: value.big(),
                point: self.0.point().iter().map(Ratio::big).collect(),
                duals: self.0.duals().map(Ratio::big),
            },
        })
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn form(rng: &mut fastrand::Rng, unknowns: usize) -> Form {
        let terms: Vec<_> =
            (0..rng.usize(..=4)).map(|_| (rng.usize(..unknowns), rng.i32(-3..4).into())).collect();
        // Many constants of 0 make many vertices degenerate.
        Linear::new(terms, (rng.i32(-6..3) * i32::from(rng.bool())).into())
    }

    /// `start` plus the multiples, which must be a constant.
    fn combined(start: &Form, multipliers: &Multipliers, constraints: &[Constraint]) -> Rational {
        let add = |sum: Form, (at, factor): &(usize, Rational)| match &constraints[*at] {
            Constraint::AtMostZero(_) if *factor < Rational::ZERO => panic!("an inequality is turned round"),
            Constraint::AtMostZero(form) | Constraint::Zero(form) => sum.plus(factor, form),
        };
        multipliers.terms.iter().fold(start.clone(), add).as_constant().unwrap().clone()
    }

    /// Weak duality makes each check a proof of the answer.
    #[test]
    fn every_answer_has_its_certificate() {
        let (mut rng, deadline, mut tally) =
            (fastrand::Rng::with_seed(1), Deadline::after(Duration::MAX), [0; 3]);
        for _ in 0..4000 {
            let unknowns = rng.usize(1..9);
            let constraint = |rng: &mut fastrand::Rng| {
                [Constraint::AtMostZero, Constraint::Zero][usize::from(rng.u8(..8) == 0)](form(rng, unknowns))
            };
            let mut constraints: Vec<_> =
                (0..rng.usize(..3 * unknowns)).map(|_| constraint(&mut rng)).collect();
            let objective = form(&mut rng, unknowns);
            let mut optimum = minimise(unknowns, &objective, &constraints, &deadline).unwrap();
            let floor = Rational::from(-1_000_000_000);
            if optimum == Optimum::Unbounded {
                // No vertex of such small numbers lies this low.
                constraints
                    .push(Constraint::AtMostZero(objective.scaled(&Rational::NEG_ONE).shifted(&floor)));
                optimum = minimise(unknowns, &objective, &constraints, &deadline).unwrap();
                assert!(matches!(&optimum, Optimum::At { value, .. } if *value == floor));
                tally[0] += 1;
            }
            match optimum {
                Optimum::Infeasible(multipliers) => {
                    assert!(
                        combined(&Linear::constant(Rational::ZERO), &multipliers, &constraints)
                            > Rational::ZERO
                    );
                    tally[1] += 1;
                }
                Optimum::At { value, point, duals } => {
                    let holds = |constraint: &Constraint| match constraint {
                        Constraint::AtMostZero(form) => form.at(|at| &point[at]) <= Rational::ZERO,
                        Constraint::Zero(form) => form.at(|at| &point[at]).is_zero(),
                    };
                    assert!(constraints.iter().all(holds) && objective.at(|at| &point[at]) == value);
                    assert_eq!(combined(&objective, &duals, &constraints), value);
                    tally[2] += u32::from(value != floor);
                }
                Optimum::Unbounded => unreachable!("the floor bounds it"),
            }
        }
        assert!(tally.iter().all(|&count| count > 500), "{tally:?}");
    }
}
