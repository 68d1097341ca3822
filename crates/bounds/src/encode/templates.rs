//! Comparisons on costs and holes. Each is recorded, since the search for holes works on them.

use quod_ir::{Comparison, FunctionId};
use quod_math::{Integer, Rational};
use quod_report::Span;
use quod_smt::logic::{Relation, Sort, Term};

use super::{Encoder, Frame};

pub type Hole = (FunctionId, usize);

/// `rest` plus each unknown hole times its factor is at most 0.
pub struct Inequality {
    /// With unknown holes, this boolean gets its meaning anew for each candidate.
    pub truth: Term,
    pub reached: Term,
    /// The call whose postcondition holds it.
    pub instance: usize,
    pub rest: Term,
    pub factors: Vec<(Hole, Term)>,
}

impl Inequality {
    /// What `truth` means for these values, with `slack` added to the right side.
    pub fn relation(&self, value: impl Fn(Hole) -> Rational, slack: &Integer) -> Relation {
        let parts = self.factors.iter().map(|&(hole, factor)| (factor, value(hole)));
        let summands = integral(parts.chain([(self.rest, Rational::ONE)]).collect());
        (self.truth, -slack * &summands[summands.len() - 1].1, summands)
    }
}

/// Scales by the least positive number that clears the denominators.
fn integral(parts: Vec<(Term, Rational)>) -> Vec<(Term, Integer)> {
    let scale = parts.iter().fold(Rational::ONE, |scale, (_, value)| {
        Rational::from((&scale * value).denominator().clone()) * scale
    });
    parts.into_iter().map(|(term, value)| (term, (value * &scale).trunc())).collect()
}

impl Encoder<'_> {
    pub(super) fn hole(&mut self, frame: &Frame, index: usize) -> Term {
        let hole = (frame.function, index);
        let parameter = self.holes.iter().position(|&other| other == hole).unwrap_or_else(|| {
            self.holes.push(hole);
            self.holes.len() - 1
        });
        self.terms.parameter(parameter)
    }

    pub(super) fn compare(
        &mut self,
        frame: &Frame,
        comparison: Comparison,
        a: Term,
        b: Term,
        span: Span,
    ) -> Term {
        let difference = self.terms.subtract(a, b);
        let is_cost = |term: Term| {
            frame
                .post
                .is_some_and(|(index, _)| self.instances[index].costs.iter().any(|&(_, cost)| cost == term))
        };
        let recorded = self.terms.is_parametric(difference)
            || self.terms.as_sum(difference).terms.iter().any(|&(term, _)| is_cost(term));
        let at_most = |this: &mut Self, a: Term, b: Term| {
            if recorded { this.inequality(frame, a, b, span) } else { this.terms.at_most(a, b) }
        };
        let (positive, truth) = match comparison {
            Comparison::LessOrEqual => (true, at_most(self, a, b)),
            Comparison::GreaterOrEqual => (true, at_most(self, b, a)),
            Comparison::Less if !recorded => (false, at_most(self, b, a)),
            Comparison::Greater if !recorded => (false, at_most(self, a, b)),
            // The holes of a template with a strict comparison are integers.
            Comparison::Less | Comparison::Greater => {
                let ((low, high), one) =
                    (if comparison == Comparison::Less { (a, b) } else { (b, a) }, self.terms.int(1));
                let next = self.terms.add(low, one);
                (true, at_most(self, next, high))
            }
            Comparison::Equal | Comparison::NotEqual if !recorded => {
                (comparison == Comparison::Equal, self.terms.equal(a, b))
            }
            Comparison::Equal | Comparison::NotEqual => {
                let sides = [at_most(self, a, b), at_most(self, b, a)];
                (comparison == Comparison::Equal, self.terms.and(sides))
            }
        };
        if positive { truth } else { self.terms.not(truth) }
    }

    fn inequality(&mut self, frame: &Frame, low: Term, high: Term, span: Span) -> Term {
        let difference = self.terms.subtract(low, high);
        let (Some(mut parts), Some((instance, solved))) = (self.terms.split(difference), frame.post) else {
            self.malformed = Some(span);
            return self.terms.fresh(Sort::Bool);
        };
        let mut rest = parts.remove(&None).unwrap_or(Term::ZERO);
        let mut factors: Vec<(Hole, Term)> =
            parts.into_iter().filter_map(|(key, factor)| Some((self.holes[key?], factor))).collect();
        let truth = match solved {
            Some(values) => {
                let known = factors.drain(..).map(|((_, hole), factor)| (factor, values[&hole].clone()));
                rest = self.terms.sum(integral(known.chain([(rest, Rational::ONE)]).collect()));
                self.terms.at_most(rest, Term::ZERO)
            }
            None if factors.is_empty() => self.terms.at_most(rest, Term::ZERO),
            None => self.terms.fresh(Sort::Bool),
        };
        let reached = self.reached(frame);
        self.inequalities.push(Inequality { truth, reached, instance, rest, factors });
        truth
    }
}
