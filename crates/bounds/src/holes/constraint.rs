//! What a counterexample says about the holes: a formula over linear inequalities.

use quod_math::Rational;
use quod_math::lp::Form;

#[derive(Clone, Debug)]
pub enum Constraint {
    AtMostZero(Form),
    All(Vec<Constraint>),
    Any(Vec<Constraint>),
}

impl Constraint {
    pub fn truth(value: bool) -> Constraint {
        if value { Constraint::All(vec![]) } else { Constraint::Any(vec![]) }
    }

    pub fn at_most_zero(form: Form) -> Constraint {
        if form.terms.is_empty() {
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
            Constraint::AtMostZero(form) => form.at(|hole| &point[hole]) <= Rational::ZERO,
            Constraint::All(parts) => parts.iter().all(|part| part.holds(point)),
            Constraint::Any(parts) => parts.iter().any(|part| part.holds(point)),
        }
    }
}
