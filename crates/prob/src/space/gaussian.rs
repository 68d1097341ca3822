//! A weighted sum of normal variables is normal. So a factor that only tests one such sum has one dimension.

use quod_count::sampled::{Atom, Clause, Law, Linear, Node, Number, Terms};
use quod_math::{Interval, Rational};

use super::Factor;
use crate::mass::float;

pub(super) struct Projection {
    /// The sum's weights as a unit vector, by the factor's variables.
    direction: Vec<f64>,
    deviation: f64,
}

impl Projection {
    pub fn of(terms: &Terms, factor: &Factor) -> Option<Projection> {
        let left = factor.atoms.first()?.left;
        let Node::RealSum(sum) = &terms[left] else { return None };
        let is_plain = factor.variables.iter().all(|(_, domain)| domain.law() == Law::Normal(Interval::ALL))
            && factor.atoms.iter().all(|atom| atom.left == left && terms.mask(atom.right) == 0)
            && sum.constant.is_zero();
        let mut weights = vec![0.0; factor.variables.len()];
        for (term, weight) in &sum.terms {
            let Node::Variable { index, .. } = terms[*term] else { return None };
            weights[factor.position(index)?] = float(weight);
        }
        let deviation = weights.iter().map(|weight| weight * weight).sum::<f64>().sqrt();
        let direction = weights.iter().map(|weight| weight / deviation).collect();
        (is_plain && deviation.is_normal()).then_some(Projection { direction, deviation })
    }

    pub fn clause(&self, terms: &mut Terms, factor: &Factor) -> Clause {
        let standard = Linear::of(terms.add(Node::Variable { index: 0, integer: false }));
        let left = terms
            .add(Node::RealSum(standard.scaled(&Rational::try_from(self.deviation).expect("it is finite"))));
        let atoms = factor.atoms.iter().map(|&atom| Atom { left, ..atom }).collect();
        Clause { variables: vec![(0, Law::Normal(Interval::ALL))], atoms }
    }

    /// The likeliest values of the factor's variables, given a solution of the clause.
    pub fn lift(&self, solution: &[Number]) -> Vec<Number> {
        let [Number::Real(standard)] = solution else { unreachable!("the clause has one real") };
        self.direction.iter().map(|share| Number::Real(share * standard)).collect()
    }
}
