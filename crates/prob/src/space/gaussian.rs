//! A weighted sum of normal variables is normal. So a factor that only tests one such sum has one dimension.

use quod_count::sampled::{
    Atom, Ball, Binary, Clause, Law, Linear, Node, Number, Precision, Real, Term, Terms,
};
use quod_math::Interval;

use super::{Domain, Factor, Point};

pub(super) struct Projection {
    /// The sum's weights as a unit vector, by the factor's variables.
    direction: Vec<f64>,
    deviation: Interval,
    /// The sum's irrational constants.
    offset: Interval,
}

/// The value of a term that has only constants in it.
fn constant(terms: &Terms, term: Term) -> Option<Interval> {
    let is_constant = |term: &Term| matches!(terms[*term], Node::Constant(_));
    let sum = match &terms[term] {
        Node::RealSum(sum) if sum.terms.iter().all(|(term, _)| is_constant(term)) => sum.clone(),
        _ => Linear::of(Some(term).filter(is_constant)?),
    };
    Some(Point::new(terms, Precision::Rough).real_sum(&sum).interval())
}

/// Adds `weight` times a term to the weights of the variables, which the offset follows. `None` if it is not linear.
fn gather(
    terms: &Terms,
    factor: &Factor,
    term: Term,
    weight: Interval,
    weights: &mut [Interval],
    depth: u32,
) -> Option<()> {
    let (at, more) = match &terms[term] {
        Node::Variable { index, .. } => (factor.position(*index)?, weight),
        Node::Constant(index) => (weights.len() - 1, weight * terms.constant(*index).interval()),
        Node::RealSum(sum) if depth > 0 => {
            for (part, a) in &sum.terms {
                gather(terms, factor, *part, weight * Interval::around(a), weights, depth - 1)?;
            }
            (weights.len() - 1, weight * Interval::around(&sum.constant))
        }
        &Node::Binary(Binary::Multiply, a, b) if depth > 0 => {
            let (scale, other) =
                constant(terms, a).map(|a| (a, b)).or_else(|| Some((constant(terms, b)?, a)))?;
            return gather(terms, factor, other, weight * scale, weights, depth - 1);
        }
        &Node::Binary(Binary::Divide, a, b) if depth > 0 => {
            return gather(terms, factor, a, weight / constant(terms, b)?, weights, depth - 1);
        }
        _ => return None,
    };
    weights[at] = weights[at] + more;
    Some(())
}

impl Projection {
    pub fn of(terms: &Terms, factor: &Factor) -> Option<Projection> {
        const DEPTH: u32 = 4;
        let left = factor.atoms.first()?.left;
        let is_plain = factor.variables.len() > 1
            && factor.variables.iter().all(|(_, domain)| *domain == Domain::Normal(None, None))
            && factor.atoms.iter().all(|atom| atom.left == left && terms.mask(atom.right) == 0);
        let mut weights = is_plain.then(|| vec![Interval::point(0.0); factor.variables.len() + 1])?;
        gather(terms, factor, left, Interval::point(1.0), &mut weights, DEPTH)?;
        let offset = weights.pop()?;
        let deviation = weights.iter().fold(Interval::point(0.0), |sum, weight| sum + weight.square()).sqrt();
        let direction = weights.iter().map(|weight| weight.high / deviation.high).collect();
        let is_known = deviation.width() < 1e-6 * deviation.low && offset.width().is_finite();
        is_known.then_some(Projection { direction, deviation, offset })
    }

    pub fn clause(&self, terms: &mut Terms, factor: &Factor) -> Clause {
        let standard = terms.add(Node::Variable { index: 0, integer: false });
        let [deviation, offset] =
            [self.deviation, self.offset].map(|range| terms.add_constant(Real::Rough(Ball::covering(range))));
        let scaled = terms.add(Node::Binary(Binary::Multiply, deviation, standard));
        let left = terms.add(Node::RealSum(Linear::of(scaled).plus(&1.into(), &Linear::of(offset))));
        let atoms = factor.atoms.iter().map(|&atom| Atom { left, ..atom }).collect();
        Clause { variables: vec![(0, Law::STANDARD_NORMAL)], atoms }
    }

    /// The likeliest values of the factor's variables, given a solution of the clause.
    pub fn lift(&self, solution: &[Number]) -> Vec<Number> {
        let [Number::Real(standard)] = solution else { unreachable!("the clause has one real") };
        self.direction.iter().map(|share| Number::Real(share * standard)).collect()
    }
}
