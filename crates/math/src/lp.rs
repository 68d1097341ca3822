//! Exact linear programming: the simplex method on a sparse tableau of variables with bounds (Dutertre and de Moura,
//! CAV 2006). A constraint on one unknown costs no row, and an equation no more than an inequality.
//!
//! Both an optimum and infeasibility come with Farkas's multipliers, so that checking either is addition.

use quod_report::{Deadline, Expired};

use crate::{Linear, Rational};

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

/// A variable's limit on one side. The constraint that sets it has the form `factor * (variable - value)`.
#[derive(Clone)]
struct Bound {
    value: Rational,
    constraint: usize,
    factor: Rational,
}

/// The points that meet some constraints, and one of them. One objective after another can be minimised from there.
#[derive(Clone)]
pub struct Polyhedron {
    unknowns: usize,
    /// Of the unknowns, and then of a slack for each constraint on several.
    values: Vec<Rational>,
    /// The lower and the upper.
    bounds: Vec<[Option<Bound>; 2]>,
    /// Each basic variable in terms of the others, which are all within their bounds.
    rows: Vec<(usize, Form)>,
}

/// After so many steps that gain nothing, Bland's rule takes over, which cannot cycle.
const STALLS_BEFORE_BLAND: u32 = 20;

impl Polyhedron {
    /// If no point meets the constraints, gives the multipliers of [`Optimum::Infeasible`].
    pub fn new(
        unknowns: usize,
        constraints: &[Constraint],
        deadline: &Deadline,
    ) -> Result<Result<Polyhedron, Multipliers>, Expired> {
        let (values, bounds) = (vec![Rational::ZERO; unknowns], vec![[None, None]; unknowns]);
        let mut this = Polyhedron { unknowns, values, bounds, rows: vec![] };
        constraints.iter().enumerate().for_each(|(position, constraint)| this.add(position, constraint));
        for variable in 0..this.values.len() {
            if let [Some(lower), Some(upper)] = &this.bounds[variable]
                && lower.value > upper.value
            {
                let terms = [
                    (lower.constraint, -Rational::ONE / &lower.factor),
                    (upper.constraint, Rational::ONE / &upper.factor),
                ];
                return Ok(Err(Linear::new(terms, Rational::ZERO)));
            }
            if let Some((_, limit)) = this.violated(variable) {
                this.values[variable] = limit.clone();
            }
        }
        for (basic, row) in &this.rows {
            this.values[*basic] = row.at(|variable| &this.values[variable]);
        }
        Ok(this.repair(deadline)?.map_or(Ok(this), Err))
    }

    fn add(&mut self, position: usize, constraint: &Constraint) {
        let (Constraint::AtMostZero(form) | Constraint::Zero(form)) = constraint;
        let (variable, factor) = match &form.terms[..] {
            [only] => only.clone(),
            _ => {
                self.rows.push((
                    self.values.len(),
                    Linear { terms: form.terms.clone(), constant: Rational::ZERO },
                ));
                self.values.push(Rational::ZERO);
                self.bounds.push([None, None]);
                (self.values.len() - 1, Rational::ONE)
            }
        };
        let bound = Bound { value: -&form.constant / &factor, constraint: position, factor };
        for (is_upper, known) in [false, true].into_iter().zip(&mut self.bounds[variable]) {
            let applies =
                matches!(constraint, Constraint::Zero(_)) || is_upper == (bound.factor > Rational::ZERO);
            if applies
                && known
                    .as_ref()
                    .is_none_or(|known| known.value != bound.value && is_upper == (bound.value < known.value))
            {
                *known = Some(bound.clone());
            }
        }
    }

    /// Whether the variable must rise, and to what, if it is out of bounds.
    fn violated(&self, variable: usize) -> Option<(bool, &Rational)> {
        match &self.bounds[variable] {
            [Some(lower), _] if self.values[variable] < lower.value => Some((true, &lower.value)),
            [_, Some(upper)] if self.values[variable] > upper.value => Some((false, &upper.value)),
            _ => None,
        }
    }

    fn limit(&self, variable: usize, rising: bool) -> Option<&Bound> {
        self.bounds[variable][usize::from(rising)].as_ref()
    }

    /// The terms of a form over nonbasic variables whose variable has room to lower it.
    fn lowering<'f>(&self, form: &'f Form) -> impl Iterator<Item = &'f (usize, Rational)> {
        let has_room = |variable, rising| {
            self.limit(variable, rising).is_none_or(|bound| bound.value != self.values[variable])
        };
        form.terms.iter().filter(move |(variable, slope)| has_room(*variable, *slope < Rational::ZERO))
    }

    /// For a form that no variable can lower: the multiples of the constraints that stop each, which cancel it.
    fn blame(&self, form: &Form) -> Multipliers {
        let multiplier = |(variable, slope): &(usize, Rational)| {
            let bound = self.limit(*variable, *slope < Rational::ZERO).expect("it has no room");
            (bound.constraint, -slope / &bound.factor)
        };
        Linear::new(form.terms.iter().map(multiplier), Rational::ZERO)
    }

    /// Brings each basic variable within its bounds, the lowest first, or shows that one cannot be.
    fn repair(&mut self, deadline: &Deadline) -> Result<Option<Multipliers>, Expired> {
        loop {
            deadline.check()?;
            let broken =
                self.rows.iter().enumerate().filter_map(|(at, row)| Some((row.0, at, self.violated(row.0)?)));
            let Some((basic, at, (rising, limit))) = broken.min_by_key(|found| found.0) else {
                return Ok(None);
            };
            let sign = if rising { Rational::NEG_ONE } else { Rational::ONE };
            let (excess, gap) = (self.rows[at].1.scaled(&sign), limit - &self.values[basic]);
            let Some((entering, slope)) = self.lowering(&excess).next() else {
                return Ok(Some(self.blame(&excess.plus(&-sign, &Linear::of(basic)))));
            };
            self.shift(*entering, &(gap * sign / slope));
            self.pivot(at, *entering);
        }
    }

    /// It is never infeasible.
    pub fn minimise(&mut self, objective: &Form, deadline: &Deadline) -> Result<Optimum, Expired> {
        let (mut cost, mut stalls) = (objective.clone(), 0);
        self.rows.iter().for_each(|(basic, row)| substitute(&mut cost, *basic, row));
        loop {
            deadline.check()?;
            let steepest = || self.lowering(&cost).min_by_key(|(_, slope)| slope.clone().min(-slope));
            let entering =
                if stalls < STALLS_BEFORE_BLAND { steepest() } else { self.lowering(&cost).next() };
            let Some((entering, rising)) =
                entering.map(|(variable, slope)| (*variable, *slope < Rational::ZERO))
            else {
                let (value, point) =
                    (objective.at(|variable| &self.values[variable]), self.values[..self.unknowns].to_vec());
                return Ok(Optimum::At { value, point, duals: self.blame(&cost) });
            };
            // How far the entering variable can move before this one, which moves `slope` times as fast, meets a bound.
            let room = |variable: usize, slope: &Rational, row: Option<usize>| {
                let bound = self.limit(variable, rising == (*slope > Rational::ZERO))?;
                let change = (&bound.value - &self.values[variable]) / slope;
                Some((if rising { change } else { -change }, variable, row))
            };
            let rows = self
                .rows
                .iter()
                .enumerate()
                .filter_map(|(at, (basic, row))| room(*basic, row.coefficient(entering)?, Some(at)));
            let Some((distance, _, row)) = rows.chain(room(entering, &Rational::ONE, None)).min() else {
                return Ok(Optimum::Unbounded);
            };
            stalls = if distance.is_zero() { stalls + 1 } else { 0 };
            self.shift(entering, &if rising { distance } else { -distance });
            if let Some(at) = row {
                self.pivot(at, entering);
                substitute(&mut cost, entering, &self.rows[at].1);
            }
        }
    }

    /// Moves a nonbasic variable, and the basic ones with it.
    fn shift(&mut self, variable: usize, change: &Rational) {
        self.values[variable] += change;
        for (basic, row) in self.rows.iter().filter(|_| !change.is_zero()) {
            row.coefficient(variable).into_iter().for_each(|slope| self.values[*basic] += slope * change);
        }
    }

    fn pivot(&mut self, at: usize, entering: usize) {
        let (leaving, row) = &mut self.rows[at];
        let slope = row.remove(entering).expect("it is in the row");
        let solved = row.plus(&Rational::NEG_ONE, &Linear::of(*leaving)).scaled(&(Rational::NEG_ONE / slope));
        self.rows.iter_mut().for_each(|(_, other)| substitute(other, entering, &solved));
        self.rows[at] = (entering, solved);
    }
}

fn substitute(form: &mut Form, variable: usize, by: &Form) {
    if let Some(factor) = form.remove(variable) {
        *form = form.plus(&factor, by);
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
