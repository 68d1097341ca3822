//! Conjunctions of inequalities over the integers. An *atom* is a polynomial that is at least 0.
//!
//! Entailment and projection read only the linear atoms. The simplex method is not trusted: a conjunction counts as
//! empty only once Farkas's multipliers have been added up.

use quod_its::{Poly, Var};
use quod_math::simplex::{Form, Pace, Simplex};
use quod_math::{Linear, Ratio};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::effort;

/// Eliminating a variable may make so many atoms. Otherwise those that hold it are dropped.
const MOST_COMBINATIONS: usize = 40;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Guard(Vec<Poly>);

struct Unstoppable;

impl Pace for Unstoppable {
    type Stop = std::convert::Infallible;

    fn spend(&self, steps: usize) -> Result<(), Self::Stop> {
        effort::spend(steps);
        Ok(())
    }
}

pub fn slope(poly: &Poly, var: Var) -> Ratio {
    poly.coefficient(&[var]).cloned().unwrap_or(Ratio::ZERO)
}

/// `poly` with `values` for its state variables.
pub fn at(poly: &Poly, values: &[Poly]) -> Poly {
    let value = |var: Var| values.get(var.index() as usize).filter(|_| !var.is_temporary());
    poly.substitute(value).expect("the polynomials are small")
}

pub fn is_on_state(poly: &Poly) -> bool {
    poly.variables().all(|var| !var.is_temporary())
}

/// The two atoms that say `a == b`.
pub fn equal(a: &Poly, b: &Poly) -> [Poly; 2] {
    [a - b, b - a]
}

/// Without the atoms that some variable can meet by itself, since no other atom holds it back.
fn entangled<'p>(atoms: &[&'p Poly]) -> Vec<&'p Poly> {
    let mut atoms = atoms.to_vec();
    loop {
        let mut signs: FxHashMap<Var, u8> = FxHashMap::default();
        for (monomial, factor) in atoms.iter().flat_map(|atom| atom.terms()) {
            *signs.entry(monomial[0]).or_default() |= if factor.sign() > 0 { 1 } else { 2 };
        }
        if signs.values().all(|&seen| seen == 3) {
            return atoms;
        }
        atoms.retain(|atom| atom.terms().iter().all(|term| signs[&term.0[0]] == 3));
    }
}

fn is_empty(atoms: &[&Poly]) -> bool {
    effort::spend(10 * atoms.len());
    let atoms = entangled(atoms);
    effort::spend(30 * atoms.len());
    let mut numbers = FxHashMap::default();
    let mut negated = |atom: &&Poly| {
        let terms = atom.terms().iter().map(|(monomial, factor)| {
            let next = numbers.len();
            (*numbers.entry(monomial[0]).or_insert(next), -factor)
        });
        Linear::new(terms, -atom.constant())
    };
    let forms: Vec<Form> = atoms.iter().map(&mut negated).collect();
    let mut simplex = Simplex::new(numbers.len());
    forms.iter().for_each(|form| simplex.add(form, false));
    let Ok(Some(multipliers)) = simplex.repair(&Unstoppable) else { return false };
    let sum = multipliers.terms.iter().fold(Poly::ZERO, |sum, (at, factor)| sum.plus(factor, atoms[*at]));
    multipliers.terms.iter().all(|term| term.1.sign() > 0)
        && sum.as_constant().is_some_and(|it| it.sign() < 0)
}

impl Guard {
    pub fn atoms(&self) -> &[Poly] {
        &self.0
    }

    pub fn add(&mut self, atom: &Poly) {
        if atom.as_constant().is_some_and(|value| value.sign() >= 0) {
            return;
        }
        let atom = if atom.degree() == 1 { atom.tightened() } else { atom.clone() };
        match self.0.iter_mut().find(|known| known.terms() == atom.terms()) {
            Some(known) if known.constant() <= atom.constant() => {}
            Some(known) => *known = atom,
            None => self.0.push(atom),
        }
    }

    pub fn and<'p>(&self, atoms: impl IntoIterator<Item = &'p Poly>) -> Guard {
        let mut both = self.clone();
        atoms.into_iter().for_each(|atom| both.add(atom));
        both
    }

    /// Whether `atoms` may hold too. Only what is connected to them is looked at.
    pub fn allows(&self, atoms: &[Poly]) -> bool {
        if atoms.iter().any(|atom| atom.as_constant().is_some_and(|value| value.sign() < 0)) {
            return false;
        }
        let new: Vec<Poly> = atoms.iter().filter(|atom| atom.degree() == 1).map(Poly::tightened).collect();
        let mut variables: FxHashSet<Var> = new.iter().flat_map(Poly::variables).collect();
        let (mut near, mut far) = (Vec::from_iter(&new), Vec::from_iter(&self.0));
        far.retain(|atom| atom.degree() == 1);
        loop {
            let known = near.len();
            near.extend(far.extract_if(.., |atom| atom.variables().any(|var| variables.contains(&var))));
            if near.len() == known {
                return !is_empty(&near);
            }
            variables.extend(near[known..].iter().flat_map(|atom| atom.variables()));
        }
    }

    pub fn is_empty(&self) -> bool {
        !Guard::default().allows(&self.0)
    }

    pub fn entails(&self, atom: &Poly) -> bool {
        let is_known = |known: &Poly| known.terms() == atom.terms() && known.constant() <= atom.constant();
        match atom.as_constant() {
            Some(value) => value.sign() >= 0,
            None => self.0.iter().any(is_known) || atom.degree() == 1 && !self.allows(&[atom.complement()]),
        }
    }

    /// Solves equations for the variables that `may_go`, latest first, and substitutes them here and in `others`.
    pub fn solve_equations(&mut self, may_go: &dyn Fn(Var) -> bool, others: &mut [&mut Poly]) {
        loop {
            let equations = self.0.iter().filter(|atom| atom.degree() == 1 && self.0.contains(&-*atom));
            let choices = equations.flat_map(|atom| {
                let movable = atom.variables().filter(|&var| may_go(var));
                movable.map(move |var| (slope(atom, var).abs() == Ratio::ONE, var, atom))
            });
            let Some((_, var, equation)) = choices.max() else { return };
            let value = Poly::from(var).plus(&(Ratio::NEG_ONE / slope(equation, var)), equation);
            let replaced = |poly: &Poly| {
                poly.substitute(|other| (other == var).then_some(&value)).expect("the polynomials are small")
            };
            others.iter_mut().for_each(|other| **other = replaced(other));
            *self = Guard::default().and(&Vec::from_iter(self.0.iter().map(replaced)));
        }
    }

    /// What follows for the variables that are kept, and for those of nonlinear atoms, by Fourier and Motzkin's method.
    pub fn project(&self, is_kept: &dyn Fn(Var) -> bool) -> Guard {
        let nonlinear = self.0.iter().filter(|atom| atom.degree() > 1);
        let pinned: FxHashSet<Var> = nonlinear.flat_map(Poly::variables).collect();
        let may_go = |var: Var| !is_kept(var) && !pinned.contains(&var);
        let mut guard = self.clone();
        guard.solve_equations(&may_go, &mut []);
        loop {
            let count = |var, sign| guard.0.iter().filter(|atom| slope(atom, var).sign() == sign).count();
            let variables = guard.0.iter().flat_map(Poly::variables).filter(|&var| may_go(var));
            let Some((pairs, var)) = variables.map(|var| (count(var, 1) * count(var, -1), var)).min() else {
                return guard.without_redundancy();
            };
            let holders: Vec<Poly> = guard.0.extract_if(.., |atom| !slope(atom, var).is_zero()).collect();
            for low in holders.iter().filter(|atom| pairs <= MOST_COMBINATIONS && slope(atom, var).sign() > 0)
            {
                for high in holders.iter().filter(|atom| slope(atom, var).sign() < 0) {
                    guard.add(&low.plus(&(-slope(low, var) / slope(high, var)), high));
                }
            }
            if pairs > holders.len() {
                guard = guard.without_redundancy();
            }
        }
    }

    pub fn linear(&self) -> Guard {
        Guard(self.0.iter().filter(|atom| atom.degree() <= 1).cloned().collect())
    }

    /// An atom stays if it follows only over the integers, since products of atoms know nothing of those.
    fn without_redundancy(mut self) -> Guard {
        for at in (0..self.0.len()).rev() {
            let (atom, others) = (&self.0[at], self.0.iter().enumerate().filter(|other| other.0 != at));
            let mut others: Vec<&Poly> = others.map(|other| other.1).filter(|it| it.degree() == 1).collect();
            let is_covered = |var| others.iter().any(|it| slope(it, var).sign() == slope(atom, var).sign());
            if atom.degree() == 1 && atom.variables().all(is_covered) {
                let beyond = -atom - Poly::from(Ratio::new(1, 1024));
                others.push(&beyond);
                if is_empty(&others) {
                    self.0.remove(at);
                }
            }
        }
        self
    }

    /// Forms over the state variables that are at least `poly`.
    pub fn ceilings(&self, poly: &Poly) -> Vec<Poly> {
        if is_on_state(poly) {
            return vec![poly.clone()];
        }
        let top = Var::temporary(1 << 28);
        let seen =
            self.linear().and(&equal(&top.into(), poly)).project(&|var| var == top || !var.is_temporary());
        let above = seen.0.iter().filter(|atom| slope(atom, top).sign() < 0);
        above.map(|atom| Poly::from(top).plus(&(Ratio::NEG_ONE / slope(atom, top)), atom)).collect()
    }
}
