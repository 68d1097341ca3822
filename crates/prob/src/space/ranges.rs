//! The least and greatest value of a form in a space's box, which settle most conditions without a count.

use quod_count::sampled::{IntegerOp, Linear, Node, Term};
use quod_math::{Int, Rational};
use rustc_hash::FxHashMap;

use super::{Domain, Solver, Space};

type Range = [Int; 2];

impl Solver {
    pub fn range(&self, space: &Space, form: &Linear<Int>) -> Range {
        self.sum_range(space, form, &mut FxHashMap::default())
    }

    fn sum_range(&self, space: &Space, form: &Linear<Int>, known: &mut FxHashMap<Term, Range>) -> Range {
        form.terms.iter().fold([form.constant.clone(), form.constant.clone()], |[low, high], (term, a)| {
            let [from, to] = self.term_range(space, *term, known).map(|end| end * a);
            if a.sign() > 0 { [low + from, high + to] } else { [low + to, high + from] }
        })
    }

    fn term_range(&self, space: &Space, term: Term, known: &mut FxHashMap<Term, Range>) -> Range {
        let range = match &self.terms[term] {
            Node::Variable { index, .. } => {
                let Domain::Integers(low, high) = *space.domain(*index) else {
                    unreachable!("it is an integer")
                };
                return [low.into(), high.into()];
            }
            Node::Modulo(_, modulus) => return [Int::ZERO, modulus - 1],
            Node::Truncate(_, bits) => {
                return [Int::from(-1i128 << (bits - 1)), Int::from((1i128 << (bits - 1)) - 1)];
            }
            _ if let Some(range) = known.get(&term) => return range.clone(),
            Node::IntegerSum(sum) => self.sum_range(space, sum, known),
            Node::Quotient(operand, divisor) => {
                self.term_range(space, *operand, known).map(|end| end.floor_div(divisor))
            }
            Node::Integer(op, a, b) => {
                combined(*op, self.term_range(space, *a, known), self.term_range(space, *b, known), a == b)
            }
            _ => unreachable!("it is an integer"),
        };
        known.insert(term, range.clone());
        range
    }

    pub fn fold_fixed_variables(&self, space: &Space, form: &mut Linear<Int>) {
        form.terms.retain(|(term, a)| match self.terms[*term] {
            Node::Variable { index, .. }
                if let Domain::Integers(low, high) = *space.domain(index)
                    && low == high =>
            {
                form.constant += a * low;
                false
            }
            _ => true,
        });
    }

    /// The ends of a sum of continuous variables, where they are finite.
    pub fn real_bounds(&self, space: &Space, form: &Linear<Rational>) -> [Option<Rational>; 2] {
        [false, true].map(|is_upper| {
            form.terms.iter().try_fold(form.constant.clone(), |sum, (term, a)| {
                let Node::Variable { index, .. } = self.terms[*term] else { return None };
                let [low, high] = match space.domain(index) {
                    Domain::Uniform(low, high) => [Some(low), Some(high)],
                    Domain::Normal(low, high) => [low.as_ref(), high.as_ref()],
                    Domain::Exponential => [Some(&Rational::ZERO), None],
                    Domain::Integers(..) => [None, None],
                };
                Some(sum + a * if is_upper == (*a > Rational::ZERO) { high } else { low }?)
            })
        })
    }

    /// `None` unless the form is linear in uniform variables.
    pub fn real_range(&self, space: &Space, form: &Linear<Rational>) -> Option<[Rational; 2]> {
        form.terms.iter().try_fold(
            [form.constant.clone(), form.constant.clone()],
            |[low, high], (term, a)| {
                let Node::Variable { index, .. } = self.terms[*term] else { return None };
                let [from, to] = space.domain(index).ends()?.map(|end| end * a);
                Some(if from < to { [low + from, high + to] } else { [low + to, high + from] })
            },
        )
    }
}

fn combined(op: IntegerOp, a: Range, b: Range, same: bool) -> Range {
    let size = |range: &Range| range[0].abs().max(range[1].abs());
    let are_natural = a[0].sign() >= 0 && b[0].sign() >= 0;
    match op {
        IntegerOp::Multiply => {
            let mut corners = [&a[0] * &b[0], &a[0] * &b[1], &a[1] * &b[0], &a[1] * &b[1]];
            corners.sort();
            let [low, _, _, high] = corners;
            [if same { low.max(Int::ZERO) } else { low }, high]
        }
        IntegerOp::Divide => [if are_natural { Int::ZERO } else { -size(&a) }, size(&a)],
        IntegerOp::Remainder => {
            [a[0].clone().clamp(-size(&b), Int::ZERO), a[1].clone().clamp(Int::ZERO, size(&b))]
        }
        _ => {
            let [low, high] = [a, b].concat().iter().fold([Int::ZERO, Int::ZERO], |[low, high], end| {
                [low.min(end.clone()), high.max(end.clone())]
            });
            let power = Int::from(2).pow((-low - 1).max(high).bits());
            [if are_natural { Int::ZERO } else { -&power }, power - 1]
        }
    }
}
