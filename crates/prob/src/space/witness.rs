//! Finds one solution of a factor, however small a share of its box the solutions take.

use std::sync::Arc;

use fastrand::Rng;
use quod_count::sampled::{Atom, Comparison, Estimator, Linear, Node, Number, Precision};
use quod_math::Rational;
use quod_report::Run;

use super::gaussian::Projection;
use super::{Domain, Factor, Point, Solver, Space, Split};

const DRAWS_BETWEEN_CUTS: usize = 16;
const MOST_CUTS: usize = 2000;

impl Solver {
    pub fn witness(&mut self, factor: &Arc<Factor>, random: &mut Rng) -> Option<Vec<(u32, Number)>> {
        let indices = || factor.variables.iter().map(|(index, _)| *index);
        if let Some(clause) = factor.clause {
            let estimator = self.circuit.estimator(clause);
            let witness = estimator.witness.clone().or_else(|| {
                let mut search = Estimator::new(estimator.tape().clone(), 0);
                search.narrow(0.5, 0.0, 2e7, 0.5, &Run::default(), &self.budget.deadline);
                search.witness
            });
            let (witness, projection) = (witness?, Projection::of(&self.terms, factor));
            return Some(
                indices()
                    .zip(projection.map(|projection| projection.lift(&witness)).unwrap_or(witness))
                    .collect(),
            );
        }
        let mut domains = vec![None; indices().max()? as usize + 1];
        factor.variables.iter().for_each(|(index, domain)| domains[*index as usize] = Some(domain.clone()));
        let mut space =
            Space { domains: Arc::new(domains), factors: vec![factor.clone()], ..Space::default() };
        // Halve each variable in turn, keeping the half with more solutions, until a random point is one.
        for turn in 0..MOST_CUTS {
            let mut point = Point::new(&self.terms, Precision::Quick);
            let factor =
                space.factors.first().cloned().unwrap_or_else(|| Arc::new(space.unconstrained(|_| true)));
            if (0..DRAWS_BETWEEN_CUTS).any(|_| point.draw(&factor, random)) {
                return Some(
                    point
                        .assignment()
                        .into_iter()
                        .filter(|(index, _)| factor.position(*index).is_some())
                        .collect(),
                );
            }
            let (index, domain) = &factor.variables[turn % factor.variables.len()];
            let [low, high] = domain.ends()?;
            let (middle, integer) =
                ((low + high) / Rational::from(2), matches!(domain, Domain::Integers(..)));
            let bound = if integer {
                Node::IntegerSum(Linear::constant(middle.floor().into()))
            } else {
                Node::RealSum(Linear::constant(middle))
            };
            let [left, right] =
                [Node::Variable { index: *index, integer }, bound].map(|node| self.terms.add(node));
            let atom = Atom { left, comparison: Comparison::AtMost, right, holds: true };
            match self.split(&space, atom).ok()? {
                Split::Either(sides) => {
                    space = sides.into_iter().max_by(|a, b| a.mass.exact.cmp(&b.mass.exact))?
                }
                Split::Always(holds) => {
                    let side = super::linear::constrained(&self.terms, &factor, Atom { holds, ..atom })?;
                    Arc::make_mut(&mut space.domains)[*index as usize] =
                        Some(side.variables[turn % side.variables.len()].1.clone());
                    space.factors = vec![Arc::new(Factor { measure: factor.measure.clone(), ..side })];
                }
            }
            if space.factors.iter().any(|factor| factor.clause.is_some()) {
                return self.witness(&space.factors[0], random);
            }
        }
        None
    }
}
