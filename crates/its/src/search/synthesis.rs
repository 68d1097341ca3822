//! Finds coefficients that make some inequalities hold under their guards.
//!
//! Farkas's lemma would turn all of it into one large linear program. Here a small one has only the coefficients, and
//! each wrong guess adds the vertex or ray of a guard that refutes it (Gonnord, Monniaux and Radanne, PLDI 2015).

use std::rc::Rc;

use quod_math::simplex::{Form, Least, Simplex};
use quod_math::{Linear, Ratio};

use crate::Poly;
use crate::check::guard::Guard;
use crate::meter::{Meter, Spent};
use crate::poly::Monomial;

/// A polynomial that is linear in the unknowns.
#[derive(Clone)]
pub struct Template {
    /// Each unknown, and what it multiplies. One may come more than once.
    pub parts: Vec<(usize, Poly)>,
    pub fixed: Poly,
}

impl Template {
    pub fn fixed(fixed: Poly) -> Template {
        Template { parts: vec![], fixed }
    }

    /// `self + factor * other`.
    pub fn plus(mut self, factor: &Ratio, other: &Template) -> Template {
        self.parts.extend(other.parts.iter().map(|(unknown, part)| (*unknown, part.scaled(factor))));
        Template { fixed: self.fixed.plus(factor, &other.fixed), ..self }
    }

    pub fn map(&self, change: impl Fn(&Poly) -> Option<Poly>) -> Option<Template> {
        let parts = self
            .parts
            .iter()
            .map(|(unknown, part)| Some((*unknown, change(part)?)))
            .collect::<Option<_>>()?;
        Some(Template { parts, fixed: change(&self.fixed)? })
    }
}

/// The template must be at least 0 under the guard.
pub struct Goal {
    guard: Guard,
    template: Template,
}

impl Goal {
    pub fn new(guard: &Guard, mut template: Template) -> Rc<Goal> {
        template.parts.sort_by_key(|part| part.0);
        template
            .parts
            .dedup_by(|later, kept| (later.0 == kept.0).then(|| kept.1 = &kept.1 + &later.1).is_some());
        template.parts.retain(|part| part.1 != Poly::ZERO);
        Rc::new(Goal { guard: guard.clone(), template })
    }
}

/// The unknowns of a problem, as they are made. Each has a price for being above 0 and one for being below, or may not
/// be.
#[derive(Default)]
pub struct Unknowns {
    prices: Vec<[Option<Ratio>; 2]>,
    constants: Vec<usize>,
    allowances: Vec<usize>,
}

impl Unknowns {
    /// An unknown number, which costs next to nothing.
    pub fn constant(&mut self) -> Template {
        self.constants.push(self.prices.len());
        self.prices.push([Some(Ratio::ZERO), Some(Ratio::ZERO)]);
        Template { parts: vec![(self.prices.len() - 1, Poly::ONE)], fixed: Poly::ZERO }
    }

    /// An unknown number that stands for a limit, and is no part of any function.
    pub fn allowance(&mut self) -> Template {
        let template = self.constant();
        self.constants.pop();
        self.allowances.push(self.prices.len() - 1);
        template
    }

    /// A constant plus unknown multiples of some products. `price` is asked about each product and its negation.
    pub fn function(&mut self, basis: &[Monomial], mut price: impl FnMut(&Poly) -> Option<i64>) -> Template {
        let mut template = self.constant();
        for product in basis.iter().map(|product| Poly::of(product)) {
            let prices = [price(&product), price(&-&product)].map(|price| price.map(Ratio::from));
            if prices.iter().any(Option::is_some) {
                template.parts.push((self.prices.len(), product));
                self.prices.push(prices);
            }
        }
        template
    }
}

/// Goals, and the cheapest values of the unknowns that meet them. Unknown i is column 2i less column 2i + 1.
#[derive(Clone)]
pub struct Synthesis<'m> {
    simplex: Simplex,
    values: Vec<Ratio>,
    /// Each with the instance of it that was last seen to hold.
    goals: Vec<(Rc<Goal>, Option<Rc<Poly>>)>,
    objective: Rc<Form>,
    constants: Rc<[usize]>,
    allowances: Rc<[usize]>,
    meter: &'m Meter<'m>,
}

fn columns(terms: impl IntoIterator<Item = (usize, Ratio)>, constant: Ratio) -> Form {
    Linear::new(
        terms.into_iter().flat_map(|(at, factor)| [(2 * at + 1, -&factor), (2 * at, factor)]),
        constant,
    )
}

impl<'m> Synthesis<'m> {
    pub fn new(Unknowns { prices, constants, allowances }: Unknowns, meter: &'m Meter<'m>) -> Synthesis<'m> {
        let (mut simplex, values) = (Simplex::new(2 * prices.len()), vec![Ratio::ZERO; prices.len()]);
        let prices = prices.into_iter().flatten().enumerate();
        let priced = prices.filter_map(|(column, price)| {
            simplex.add(&Form::of(column).scaled(&Ratio::NEG_ONE), price.is_none());
            Some((column, price?))
        });
        let objective = Rc::new(Linear::new(priced, Ratio::ZERO));
        // This only tells the tableau of the objective, which is least where it starts.
        _ = simplex.minimise(&objective, meter);
        meter.charge(20 * values.len());
        Synthesis {
            simplex,
            values,
            goals: vec![],
            objective,
            constants: constants.into(),
            allowances: allowances.into(),
            meter,
        }
    }

    pub fn value(&self, template: &Template) -> Poly {
        let parts = template.parts.iter().filter(|part| !self.values[part.0].is_zero());
        parts.fold(template.fixed.clone(), |sum, (unknown, part)| sum.plus(&self.values[*unknown], part))
    }

    /// Adds the goals, or is of no further use.
    pub fn require(&mut self, goals: impl IntoIterator<Item = Rc<Goal>>) -> bool {
        self.goals.extend(goals.into_iter().map(|goal| (goal, None)));
        self.solve().unwrap_or(false)
    }

    /// Adds the goals if they can be met too, and otherwise stays as it is.
    pub fn prefer(&mut self, goals: Vec<Rc<Goal>>) -> bool {
        if self.meets(&goals) {
            self.goals.extend(goals.into_iter().map(|goal| (goal, None)));
            return true;
        }
        let mut trial = self.clone();
        self.meter.charge(10 * (self.values.len() + self.goals.len()));
        trial.require(goals).then(|| *self = trial).is_some()
    }

    pub fn meets(&self, goals: &[Rc<Goal>]) -> bool {
        goals.iter().all(|goal| matches!(self.refute(goal, &self.value(&goal.template)), Ok(None)))
    }

    /// A constraint on the unknowns that their values break.
    fn refute(&self, Goal { guard, template }: &Goal, instance: &Poly) -> Result<Option<Form>, Spent> {
        let about: Vec<&Poly> = template.parts.iter().map(|part| &part.1).chain([&template.fixed]).collect();
        self.meter.charge(10 + 3 * about.len());
        Ok(guard.refute(instance, &about, self.meter)?.map(|witness| {
            let terms = template.parts.iter().map(|(unknown, part)| (*unknown, -witness.measure(part)));
            columns(terms, -witness.measure(&template.fixed))
        }))
    }

    fn solve(&mut self) -> Result<bool, Spent> {
        loop {
            let mut is_done = true;
            for at in (0..self.goals.len()).rev() {
                let (goal, held) = &self.goals[at];
                let instance = self.value(&goal.template);
                self.meter.charge(4 + goal.template.parts.len());
                if held.as_deref() == Some(&instance) {
                    continue;
                }
                match self.refute(goal, &instance)? {
                    None => self.goals[at].1 = Some(instance.into()),
                    Some(cut) => {
                        is_done = false;
                        self.simplex.add(&cut, false);
                    }
                }
            }
            if is_done {
                return Ok(true);
            }
            if self.simplex.repair(self.meter)?.is_some() || !self.optimise()? {
                return Ok(false);
            }
        }
    }

    fn optimise(&mut self) -> Result<bool, Spent> {
        let is_bounded = matches!(self.simplex.minimise(&self.objective, self.meter)?, Least::At(_));
        self.values = self.simplex.point().chunks(2).map(|pair| &pair[0] - &pair[1]).collect();
        Ok(is_bounded)
    }

    /// Keeps the coefficients, and lowers the constants and the allowances as far as they go. A constant that could
    /// fall for ever stays as it is.
    pub fn tighten(&mut self) {
        let reach = self.values.iter().map(Ratio::abs).sum::<Ratio>() * Ratio::from(4) + Ratio::from(1000);
        let mut falling = self.constants.to_vec();
        for _ in 0..2 {
            let mut trial = Synthesis {
                simplex: Simplex::new(2 * self.values.len()),
                goals: self.goals.clone(),
                ..self.shell()
            };
            for (at, value) in self.values.iter().enumerate() {
                let (is_allowance, falls) =
                    (self.allowances.binary_search(&at).is_ok(), falling.binary_search(&at).is_ok());
                let least = if is_allowance {
                    Ratio::ZERO
                } else if falls {
                    value - &reach
                } else {
                    value.clone()
                };
                trial
                    .simplex
                    .add(&Form::of(2 * at).scaled(&Ratio::NEG_ONE).shifted(&least), !is_allowance && !falls);
                trial.simplex.add(&Form::of(2 * at + 1), true);
            }
            let dear = Ratio::from(falling.len() as i64 + 1);
            let prices = falling
                .iter()
                .map(|at| (2 * at, Ratio::ONE))
                .chain(self.allowances.iter().map(|at| (2 * at, dear.clone())));
            trial.objective = Linear::new(prices, Ratio::ZERO).into();
            self.meter.charge(20 * self.values.len());
            if !trial.optimise().unwrap_or(false) || !trial.require([]) {
                return;
            }
            let before = falling.len();
            falling.retain(|&at| (&self.values[at] - &trial.values[at]) * Ratio::from(2) < reach);
            if falling.len() == before {
                self.values = trial.values;
                return;
            }
        }
    }

    /// The same unknowns, with no goal.
    fn shell(&self) -> Synthesis<'m> {
        let (objective, constants, allowances) =
            (self.objective.clone(), self.constants.clone(), self.allowances.clone());
        Synthesis {
            simplex: Simplex::new(0),
            values: vec![],
            goals: vec![],
            objective,
            constants,
            allowances,
            meter: self.meter,
        }
    }
}
