//! Conjunctions of polynomial inequalities over the integers, and what they entail.
//!
//! Each product of variables is an unknown of a linear program. The simplex method is not trusted: an entailment counts
//! only once its Farkas multipliers add up.

use std::cell::RefCell;
use std::rc::Rc;

use quod_math::simplex::{Form, Least, Simplex};
use quod_math::{Linear, Ratio};

use super::lemmas;
use crate::meter::{Meter, Spent};
use crate::poly::Monomial;
use crate::{Poly, Var};

/// Each of its atoms is at least 0.
#[derive(Clone, Default)]
pub struct Guard {
    /// Tightened and sorted. No two differ in their constant alone.
    atoms: Rc<[Poly]>,
    /// One for each set of products that was asked about, beyond those of the atoms.
    programs: Rc<RefCell<Programs>>,
}

type Programs = Vec<(Vec<Monomial>, Program)>;

/// How low a polynomial can be under a guard. Nothing has checked this.
pub enum Low {
    /// The guard cannot hold.
    Empty,
    At(Ratio),
    /// There may be no limit, or the meter ran out.
    Unknown,
}

/// A point under a guard, or a direction in which the guard goes on for ever.
pub struct Witness {
    values: Poly,
}

impl Witness {
    /// The polynomial's value at the point, or its slope in the direction.
    pub fn measure(&self, poly: &Poly) -> Ratio {
        let term = |(monomial, factor): &(Monomial, Ratio)| Some(self.values.coefficient(monomial)? * factor);
        poly.terms().iter().filter_map(term).sum::<Ratio>() + poly.constant() * self.values.constant()
    }
}

impl Guard {
    pub fn new(atoms: impl IntoIterator<Item = Poly>) -> Guard {
        let is_true = |atom: &Poly| atom.as_constant().is_some_and(|value| value.sign() >= 0);
        let atoms: Vec<Poly> =
            atoms.into_iter().filter(|atom| !is_true(atom)).map(Poly::into_tightened).collect();
        Guard::of_tightened(atoms)
    }

    fn of_tightened(mut atoms: Vec<Poly>) -> Guard {
        atoms.sort();
        atoms.dedup_by(|later, kept| later.terms() == kept.terms());
        Guard { atoms: atoms.into(), programs: Rc::default() }
    }

    pub fn atoms(&self) -> &[Poly] {
        &self.atoms
    }

    pub fn and<'a>(&self, more: impl IntoIterator<Item = &'a Poly>) -> Guard {
        let more: Vec<_> = more.into_iter().filter(|atom| !self.states(atom)).map(Poly::tightened).collect();
        if more.is_empty() {
            self.clone()
        } else {
            Guard::of_tightened(self.atoms.iter().cloned().chain(more).collect())
        }
    }

    /// The constant of the atom with these terms.
    pub fn slack(&self, like: &Poly) -> Option<&Ratio> {
        self.atoms
            .binary_search_by(|atom| atom.terms().cmp(like.terms()))
            .ok()
            .map(|at| self.atoms[at].constant())
    }

    /// Whether `goal >= 0` is plain from one atom, or from none.
    pub fn states(&self, goal: &Poly) -> bool {
        let slack = if goal.terms().is_empty() { Some(&Ratio::ZERO) } else { self.slack(goal) };
        slack.is_some_and(|slack| slack <= goal.constant())
    }

    /// The atoms that are 0, one of each pair.
    pub fn equations(&self) -> impl Iterator<Item = &Poly> {
        let leads = |atom: &&Poly| atom.terms().first().is_some_and(|term| term.1.sign() > 0);
        self.atoms.iter().filter(leads).filter(|atom| self.is_tight(atom))
    }

    /// Whether the negation of this atom is one too.
    pub fn is_tight(&self, atom: &Poly) -> bool {
        let negated = || atom.terms().iter().map(|term| (&term.0, -&term.1));
        let found = self.atoms.binary_search_by(|other| {
            other.terms().iter().map(|term| (&term.0, term.1.clone())).cmp(negated())
        });
        found.is_ok_and(|at| (self.atoms[at].constant() + atom.constant()).is_zero())
    }

    fn with_program<R>(
        &self,
        about: &[&Poly],
        meter: &Meter,
        work: impl FnOnce(&mut Program) -> R,
    ) -> Result<R, Spent> {
        let mut products = products_of(about.iter().copied());
        products.retain(|product| self.atoms.iter().all(|atom| atom.coefficient(product).is_none()));
        let mut programs = self.programs.borrow_mut();
        let at = match programs.iter().position(|program| program.0 == products) {
            Some(at) => at,
            None if meter.is_out() => return Err(Spent),
            None => {
                let mut known = self.and(&lemmas::cuts(self));
                let all = [products_of(self.atoms()), products.clone()].concat();
                if !all.is_empty() {
                    let mut plain = Program::new(&known, meter)?;
                    known =
                        known.and(&lemmas::products(&self.atoms, all, &mut |goal| plain.least(goal, meter)));
                }
                programs.push((products, Program::new(&known, meter)?));
                programs.len() - 1
            }
        };
        Ok(work(&mut programs[at].1))
    }

    /// Whether it was shown that it cannot hold.
    pub fn is_empty(&self, meter: &Meter) -> bool {
        !self.atoms.is_empty() && self.with_program(&[], meter, |program| program.is_empty).unwrap_or(false)
    }

    /// Whether it was shown that `goal >= 0` wherever it holds.
    pub fn entails(&self, goal: &Poly, meter: &Meter) -> bool {
        if self.states(goal) {
            return true;
        }
        let goal = goal.tightened();
        let prove = |program: &mut Program| {
            program.is_empty || program.least(&goal, meter).is_some_and(|least| least.sign() >= 0)
        };
        self.with_program(&[&goal], meter, prove).unwrap_or(false)
    }

    /// For the search only.
    pub fn low(&self, poly: &Poly, meter: &Meter) -> Low {
        let (content, primitive) = poly.primitive();
        let solve = |program: &mut Program| match program.is_empty {
            true => Low::Empty,
            false => match program.minimise(&primitive, meter) {
                Ok(Least::At(value)) => Low::At(value.ceil() * content + poly.constant()),
                _ => Low::Unknown,
            },
        };
        self.with_program(&[poly], meter, solve).unwrap_or(Low::Unknown)
    }

    /// For the search only: where `goal` is negative, if anywhere. The witness also suits the polynomials `about`.
    pub fn refute(&self, goal: &Poly, about: &[&Poly], meter: &Meter) -> Result<Option<Witness>, Spent> {
        if self.states(goal) {
            return Ok(None);
        }
        self.with_program(about, meter, |program| {
            if program.is_empty {
                return Ok(None);
            }
            if let Some((free, factor)) =
                goal.terms().iter().find(|term| program.unknowns.binary_search(&term.0).is_err())
            {
                return Ok(Some(Witness { values: Poly::of(free).scaled(&(-factor.sign()).into()) }));
            }
            let named = |(at, value): (usize, &Ratio)| (program.unknowns[at].clone(), value.clone());
            let form = program.form(goal).expect("it has no free unknown");
            let values = match program.simplex.minimise(&form, meter)? {
                Least::At(value) if (&value + goal.constant()).sign() >= 0 => return Ok(None),
                Least::At(_) => Poly::new(program.simplex.point().iter().enumerate().map(named), Ratio::ONE),
                Least::Unbounded(ray) => {
                    Poly::new(ray.terms.iter().map(|term| named((term.0, &term.1))), Ratio::ZERO)
                }
            };
            Ok(Some(Witness { values }))
        })?
    }
}

fn products_of<'p>(polys: impl IntoIterator<Item = &'p Poly>) -> Vec<Monomial> {
    let terms = polys.into_iter().flat_map(Poly::terms);
    let mut products: Vec<Monomial> =
        terms.filter(|term| term.0.len() > 1).map(|term| term.0.clone()).collect();
    products.sort_unstable();
    products.dedup();
    products
}

/// A guard as a linear program.
struct Program {
    unknowns: Vec<Monomial>,
    atoms: Rc<[Poly]>,
    /// The atom of each constraint, and whether it is exactly 0.
    rows: Vec<(usize, bool)>,
    simplex: Simplex,
    is_empty: bool,
}

impl Program {
    fn new(guard: &Guard, meter: &Meter) -> Result<Program, Spent> {
        let mut unknowns: Vec<&Monomial> =
            guard.atoms.iter().flat_map(Poly::terms).map(|term| &term.0).collect();
        meter.charge(20 + 8 * unknowns.len());
        unknowns.sort_unstable();
        unknowns.dedup();
        let (simplex, unknowns) = (Simplex::new(unknowns.len()), unknowns.into_iter().cloned().collect());
        let mut this =
            Program { unknowns, atoms: guard.atoms.clone(), rows: vec![], simplex, is_empty: false };
        for (at, atom) in guard.atoms.iter().enumerate() {
            let is_equation = atom.terms().len() > 1 && guard.is_tight(atom);
            if !is_equation || atom.terms()[0].1.sign() > 0 {
                let form = this.form(atom).expect("it has no free unknown").shifted(atom.constant());
                this.simplex.add(&form.map(|factor| -factor), is_equation);
                this.rows.push((at, is_equation));
            }
        }
        if let Some(multipliers) = this.simplex.repair(meter)? {
            // The rows add up to a negative constant, or else this is a fault, and nothing may follow from it.
            this.is_empty = this.remainder(&Poly::ZERO, &multipliers).is_some_and(|rest| rest.sign() > 0);
            if !this.is_empty {
                return Err(Spent);
            }
        }
        Ok(this)
    }

    /// Without the constant. `None` if no row has one of its products.
    fn form(&self, poly: &Poly) -> Option<Form> {
        let term = |(monomial, factor): &(Monomial, Ratio)| {
            Some((self.unknowns.binary_search(monomial).ok()?, factor.clone()))
        };
        Some(Linear { terms: poly.terms().iter().map(term).collect::<Option<_>>()?, constant: Ratio::ZERO })
    }

    /// Of the polynomial's terms, without its constant.
    fn minimise(&mut self, poly: &Poly, meter: &Meter) -> Result<Least, Spent> {
        meter.charge(4 + 2 * poly.terms().len());
        match self.form(poly) {
            Some(form) => self.simplex.minimise(&form, meter),
            None => Ok(Least::Unbounded(Linear::constant(Ratio::ZERO))),
        }
    }

    /// A number that the integral polynomial was shown never to be below.
    fn least(&mut self, poly: &Poly, meter: &Meter) -> Option<Ratio> {
        if self.is_empty || !matches!(self.minimise(poly, meter).ok()?, Least::At(_)) {
            return None;
        }
        self.remainder(poly, &self.simplex.duals()).map(|least| least.ceil())
    }

    /// What is left of `poly` without these multiples of the rows, if that is a constant and none is turned round.
    fn remainder(&self, poly: &Poly, multipliers: &Form) -> Option<Ratio> {
        let subtract = |rest: Poly, (at, factor): &(usize, Ratio)| {
            let (row, is_equation) = &self.rows[*at];
            (*is_equation || factor.sign() >= 0).then(|| rest.plus(&-factor, &self.atoms[*row]))
        };
        multipliers.terms.iter().try_fold(poly.clone(), subtract)?.as_constant().cloned()
    }
}

/// The value that `equation = 0` gives to a variable, if that is a polynomial with integer coefficients.
pub fn solve(equation: &Poly, var: Var) -> Option<Poly> {
    let factor = equation.coefficient(&[var]).filter(|factor| factor.abs() == Ratio::ONE)?;
    let value = Poly::from(var).plus(&-factor, equation);
    let is_free = value.variables().all(|other| other != var);
    is_free.then_some(value)
}
