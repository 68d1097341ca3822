//! What a counterexample says about the holes: a formula over linear inequalities.

use quod_math::Rational;

/// A constant plus a multiple of each hole.
#[derive(Clone, Debug, PartialEq)]
pub struct Affine {
    pub constant: Rational,
    pub coefficients: Vec<Rational>,
}

impl Affine {
    pub fn constant(value: impl Into<Rational>, holes: usize) -> Affine {
        Affine { constant: value.into(), coefficients: vec![Rational::ZERO; holes] }
    }

    pub fn plus(&self, factor: &Rational, other: &Affine) -> Affine {
        let coefficients =
            self.coefficients.iter().zip(&other.coefficients).map(|(a, b)| a + factor * b).collect();
        Affine { constant: &self.constant + factor * &other.constant, coefficients }
    }

    pub fn at(&self, point: &[Rational]) -> Rational {
        self.coefficients
            .iter()
            .zip(point)
            .fold(self.constant.clone(), |sum, (coefficient, value)| sum + coefficient * value)
    }
}

#[derive(Clone, Debug)]
pub enum Constraint {
    AtMostZero(Affine),
    All(Vec<Constraint>),
    Any(Vec<Constraint>),
}

impl Constraint {
    pub fn truth(value: bool) -> Constraint {
        if value { Constraint::All(vec![]) } else { Constraint::Any(vec![]) }
    }

    pub fn at_most_zero(form: Affine) -> Constraint {
        if form.coefficients.iter().all(Rational::is_zero) {
            Constraint::truth(form.constant <= Rational::ZERO)
        } else {
            Constraint::AtMostZero(form)
        }
    }

    /// A conjunction or a disjunction, flattened, with what is already decided taken out.
    pub fn junction(all: bool, parts: impl IntoIterator<Item = Constraint>) -> Constraint {
        let mut kept = vec![];
        for part in parts {
            match (part, all) {
                (Constraint::All(inner), true) | (Constraint::Any(inner), false) => kept.extend(inner),
                (Constraint::All(inner) | Constraint::Any(inner), _) if inner.is_empty() => {
                    return Constraint::truth(!all);
                }
                (other, _) => kept.push(other),
            }
        }
        match (kept.len(), all) {
            (1, _) => kept.remove(0),
            (_, true) => Constraint::All(kept),
            (_, false) => Constraint::Any(kept),
        }
    }

    pub fn holds(&self, point: &[Rational]) -> bool {
        match self {
            Constraint::AtMostZero(form) => form.at(point) <= Rational::ZERO,
            Constraint::All(parts) => parts.iter().all(|part| part.holds(point)),
            Constraint::Any(parts) => parts.iter().any(|part| part.holds(point)),
        }
    }
}
