//! Potentials: sums of products of sizes and of their logarithms, with no negative coefficient.

use quod_its::{Bound, Poly};
use quod_math::Ratio;

use crate::guard::at;

/// Over linear forms. `L(x)` is the number of binary digits of x, and 0 unless x is positive.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Factor {
    /// `max(0, x)`
    Clamp(Poly),
    /// `L(x)`
    Log(Poly),
    /// `max(0, L(x) - L(y))`, which falls as y doubles.
    Gap(Poly, Poly),
    /// `x`, of either sign. Only a stated bound has one.
    Plain(Poly),
}

/// The powers of n and of its logarithm.
pub type Class = (usize, usize);

impl Factor {
    pub fn at(&self, values: &[Poly]) -> Factor {
        match self {
            Factor::Clamp(form) => Factor::Clamp(at(form, values)),
            Factor::Log(form) => Factor::Log(at(form, values)),
            Factor::Gap(high, low) => Factor::Gap(at(high, values), at(low, values)),
            Factor::Plain(form) => Factor::Plain(at(form, values)),
        }
    }

    /// It grows with this.
    pub fn form(&self) -> &Poly {
        let (Factor::Clamp(form) | Factor::Log(form) | Factor::Gap(form, _) | Factor::Plain(form)) = self;
        form
    }

    pub fn is_log(&self) -> bool {
        matches!(self, Factor::Log(_) | Factor::Gap(..))
    }
}

pub fn class_of<'f>(factors: impl IntoIterator<Item = &'f Factor>) -> Class {
    factors
        .into_iter()
        .fold((0, 0), |(degree, logs), it| if it.is_log() { (degree, logs + 1) } else { (degree + 1, logs) })
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Potential(pub Vec<(Vec<Factor>, Ratio)>);

impl Potential {
    pub fn class(&self) -> Class {
        self.0.iter().map(|term| class_of(&term.0)).max().unwrap_or_default()
    }

    pub fn factors(&self) -> impl Iterator<Item = &Factor> {
        self.0.iter().flat_map(|term| &term.0)
    }

    /// For a linear form with no negative coefficient, in natural variables.
    pub fn of(form: &Poly) -> Potential {
        let terms = form
            .terms()
            .iter()
            .map(|(monomial, factor)| (vec![Factor::Clamp(monomial[0].into())], factor.clone()));
        Potential(terms.chain([(vec![], form.constant().clone())]).collect())
    }

    pub fn times(&self, other: &Potential) -> Potential {
        let pairs =
            self.0.iter().flat_map(|a| other.0.iter().map(move |b| ([&a.0[..], &b.0].concat(), &a.1 * &b.1)));
        Potential(pairs.collect())
    }

    /// At least as large.
    pub fn bound(&self) -> Bound {
        let of = |factor: &Factor| match factor.is_log() {
            true => {
                let (mut form, mut digits) = (factor.form().clone(), 1);
                while form.degree() > 0
                    && form.terms().iter().all(|term| (&term.1 / Ratio::from(2)).is_integer())
                {
                    let half = form.scaled(&Ratio::new(1, 2));
                    (form, digits) = (half.with_constant(half.constant().floor()), digits + 1);
                }
                Bound::positive(form).log2() + Bound::from(digits)
            }
            false => Bound::positive(factor.form()),
        };
        self.0
            .iter()
            .map(|(factors, times)| factors.iter().map(of).fold(Bound::from(times.clone()), |a, b| a * b))
            .sum()
    }
}
