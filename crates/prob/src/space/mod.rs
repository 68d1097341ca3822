//! What a path knows about the draws: a box, and conditions that fall into factors with no variable in common.
//! Read `solver` for how a condition splits it.

mod draw;
mod evaluate;
mod gaussian;
mod linear;
mod listing;
mod ranges;
mod solver;
mod witness;

use std::hash::{Hash, Hasher};
use std::sync::Arc;

pub use draw::{Drawn, TRIES_BY_REJECTION, ratio_of_uniforms};
pub use evaluate::Point;
use quod_count::sampled::{Atom, Clause, Ends, Law, Tape, Terms, TooWide};
use quod_math::{Int, Interval, Rational};
pub use solver::{Method, Solver, Split};

use crate::mass::{Gate, Mass};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Domain {
    Integers(i64, i64),
    Uniform(Rational, Rational),
    /// The standard normal within a range. `None` is an infinite end.
    Normal(Option<Rational>, Option<Rational>),
    Exponential,
}

#[derive(Clone)]
pub struct Factor {
    /// By rising index.
    pub variables: Vec<(u32, Domain)>,
    /// Sorted.
    pub atoms: Vec<Atom>,
    /// The number or the volume of its solutions. With a `clause`, that of its box.
    pub measure: Rational,
    /// The share of the box that its solutions take, if that can only be estimated.
    pub clause: Option<Gate>,
    /// Its solutions one after another, if they are few.
    pub points: Option<Arc<[i64]>>,
}

#[derive(Clone, Default)]
pub struct Space {
    /// The path's probability, but for the clauses of its factors.
    pub mass: Mass,
    /// By variable. `None` for a number that is free to be used again.
    pub domains: Arc<Vec<Option<Domain>>>,
    /// By first variable. A variable in none of them has no condition but its domain.
    pub factors: Vec<Arc<Factor>>,
}

impl Domain {
    pub fn law(&self) -> Law {
        match self {
            Domain::Integers(low, high) => Law::Integers(*low, *high),
            Domain::Uniform(low, high) => {
                Law::Uniform(Ends::between(Interval::around(low), Interval::around(high)))
            }
            Domain::Normal(low, high) => {
                let end = |end: &Option<Rational>, infinity| {
                    end.as_ref().map_or(Interval::point(infinity), Interval::around)
                };
                Law::Normal(Ends::between(end(low, f64::NEG_INFINITY), end(high, f64::INFINITY)))
            }
            Domain::Exponential => Law::Exponential(0.0),
        }
    }

    fn size(&self) -> Rational {
        match self {
            Domain::Integers(low, high) => (Int::from(*high) - *low + 1).rational(),
            Domain::Uniform(low, high) => high - low,
            _ => Rational::ONE,
        }
    }

    fn ends(&self) -> Option<[Rational; 2]> {
        match self {
            Domain::Integers(low, high) => Some([*low, *high].map(Rational::from)),
            Domain::Uniform(low, high) => Some([low.clone(), high.clone()]),
            _ => None,
        }
    }
}

impl Factor {
    pub fn unconstrained(variables: Vec<(u32, Domain)>) -> Factor {
        let factor = Factor { variables, atoms: vec![], measure: Rational::ONE, clause: None, points: None };
        Factor { measure: factor.box_size(), ..factor }
    }

    pub fn box_size(&self) -> Rational {
        self.variables.iter().fold(Rational::ONE, |size, (_, domain)| size * domain.size())
    }

    fn mask(&self) -> u128 {
        self.variables.iter().fold(0, |mask, (index, _)| mask | Terms::bit(*index))
    }

    fn position(&self, variable: u32) -> Option<usize> {
        self.variables.binary_search_by_key(&variable, |(index, _)| *index).ok()
    }

    fn is_discrete(&self) -> bool {
        self.variables.iter().all(|(_, domain)| matches!(domain, Domain::Integers(..)))
    }

    pub fn tape(&self, terms: &Terms) -> Result<Tape, TooWide> {
        Tape::compile(terms, &self.with_atoms(self.atoms.clone()))
    }

    fn with_atoms(&self, atoms: Vec<Atom>) -> Clause {
        Clause {
            variables: self.variables.iter().map(|(index, domain)| (*index, domain.law())).collect(),
            atoms,
        }
    }
}

impl PartialEq for Factor {
    fn eq(&self, other: &Factor) -> bool {
        (&self.variables, &self.atoms, self.clause) == (&other.variables, &other.atoms, other.clause)
    }
}

impl Eq for Factor {}

impl Hash for Factor {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.variables, &self.atoms).hash(state);
    }
}

impl Space {
    /// All but the mass. Paths that agree on it and on their machine have the same future.
    pub fn conditions(&self) -> (&[Option<Domain>], &[Arc<Factor>]) {
        (&self.domains, &self.factors)
    }

    pub fn bytes(&self) -> usize {
        let points = |factor: &Arc<Factor>| {
            factor.points.as_ref().map_or(0, |points| 8 * points.len() / Arc::strong_count(factor))
        };
        let factor =
            |f: &Arc<Factor>| 150 + 12 * f.atoms.len() + size_of::<Domain>() * f.variables.len() + points(f);
        self.domains.len() * size_of::<Domain>() + self.factors.iter().map(factor).sum::<usize>()
    }

    pub fn is_exact(&self) -> bool {
        self.mass.uncertain.is_none() && self.factors.iter().all(|factor| factor.clause.is_none())
    }

    pub fn has_exact_conditions_on(&self, mask: u128) -> bool {
        let mut touched = self.factors.iter().filter(|factor| factor.mask() & mask != 0).peekable();
        touched.peek().is_some() && touched.all(|factor| factor.clause.is_none())
    }

    fn domain(&self, variable: u32) -> &Domain {
        self.domains[variable as usize].as_ref().expect("a variable that is used is not retired")
    }

    /// The variables that are in no factor, as one factor.
    pub fn unconstrained(&self, wanted: impl Fn(u32) -> bool) -> Factor {
        let is_free =
            |index| wanted(index) && self.factors.iter().all(|factor| factor.position(index).is_none());
        let variables =
            (0..).zip(self.domains.iter()).filter(|&(index, domain)| domain.is_some() && is_free(index));
        Factor::unconstrained(
            variables.filter_map(|(index, domain)| Some((index, domain.clone()?))).collect(),
        )
    }

    /// Takes out the factors that have none of the `live` variables. The caller accounts for their clauses.
    pub fn retire(&mut self, live: u128) -> Vec<Arc<Factor>> {
        let free = self.unconstrained(|index| Terms::bit(index) & live == 0);
        let mut retired: Vec<_> = self.factors.extract_if(.., |factor| factor.mask() & live == 0).collect();
        retired.extend((!free.variables.is_empty()).then(|| Arc::new(free)));
        if !retired.is_empty() {
            let domains = Arc::make_mut(&mut self.domains);
            retired
                .iter()
                .flat_map(|factor| &factor.variables)
                .for_each(|(index, _)| domains[*index as usize] = None);
            domains.truncate(domains.iter().rposition(Option::is_some).map_or(0, |last| last + 1));
        }
        retired
    }
}
