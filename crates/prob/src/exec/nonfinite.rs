//! Where a term may be NaN or infinite, and linear arithmetic on it would therefore be wrong.

use quod_count::sampled::Binary::{Divide, Multiply, Pow, Remainder};
use quod_count::sampled::Unary::{Abs, Exp, Log, Sqrt, Square};
use quod_count::sampled::{Node, Term, Terms};
use quod_math::Rational;

use super::reals::Form;

fn terms_of(form: &Form) -> impl Iterator<Item = Term> {
    form.terms.iter().map(|(term, _)| *term)
}

fn factor(form: &Form, term: Term) -> Option<&Rational> {
    form.terms.binary_search_by_key(&term, |(term, _)| *term).ok().map(|at| &form.terms[at].1)
}

/// A sufficient test that a form is neither NaN nor infinite.
pub(super) fn is_finite(terms: &Terms, form: &Form) -> bool {
    terms_of(form).all(|term| match terms[term] {
        Node::Variable { .. } | Node::Constant(_) => true,
        Node::Convert { .. } => terms.are_real,
        _ => false,
    })
}

fn is_partial(node: &Node) -> bool {
    matches!(node, Node::Float(_) | Node::Unary(Sqrt | Log, _) | Node::Binary(Divide | Remainder | Pow, ..))
}

pub(super) fn may_be_nan(terms: &Terms, form: &Form) -> bool {
    terms.reachable(terms_of(form)).iter().any(|part| is_partial(&terms[*part]))
}

/// A sufficient test that a term is 0 with probability 0. Even a smooth one may be 0 throughout, as `x / x - 1` is.
fn is_almost_never_zero(terms: &Terms, term: Term, depth: u32) -> bool {
    let inner = |part: &Term| depth > 0 && is_almost_never_zero(terms, *part, depth - 1);
    match &terms[term] {
        Node::Variable { .. } | Node::Unary(Exp, _) => true,
        Node::Unary(Abs | Sqrt | Square, a) => inner(a),
        Node::Binary(Multiply, a, b) => inner(a) && inner(b),
        Node::RealSum(sum) => match &sum.terms[..] {
            [] => !sum.constant.is_zero(),
            [(only, _)] if sum.constant.is_zero() => inner(only),
            _ => {
                is_finite(terms, sum)
                    && terms_of(sum).any(|part| matches!(terms[part], Node::Variable { .. }))
            }
        },
        _ => false,
    }
}

/// Whether a term may be infinite with a probability above 0.
pub(super) fn may_be_infinite(terms: &Terms, term: Term) -> bool {
    const DEPTH: u32 = 8;
    let is_natural = |exponent: Term| matches!(&terms[exponent], Node::RealSum(sum) if sum.as_constant().is_some_and(|n| *n >= Rational::ZERO));
    !matches!(terms[term], Node::Variable { .. })
        && terms.reachable([term]).iter().any(|part| match terms[*part] {
            Node::Float(_) => true,
            Node::Binary(Pow, _, exponent) if is_natural(exponent) => false,
            Node::Unary(Log, pole) | Node::Binary(Divide, _, pole) | Node::Binary(Pow, pole, _) => {
                !is_almost_never_zero(terms, pole, DEPTH)
            }
            _ => false,
        })
}

/// Whether `a + scale * b` may take an infinity from itself and leave some of it, as `2 * y - y` does.
pub(super) fn may_clash(terms: &Terms, a: &Form, scale: &Rational, b: &Form) -> bool {
    b.terms.iter().any(|(term, in_b)| {
        let is_opposed = |in_a: &Rational| {
            let added = scale * in_b;
            in_a.sign() != added.sign() && *in_a != -added
        };
        factor(a, *term).is_some_and(is_opposed) && may_be_infinite(terms, *term)
    })
}

/// Whether both sides of a comparison may be infinite, other than by a term that [`cancelled`] will name.
pub(super) fn may_both_be_infinite(terms: &Terms, sides: [&Form; 2], difference: &Form) -> bool {
    let stays = |term: &Term| matches!(terms[*term], Node::Float(_)) || factor(difference, *term).is_some();
    sides.iter().all(|side| !is_finite(terms, side))
        && sides.iter().all(|side| terms_of(side).filter(stays).any(|term| may_be_infinite(terms, term)))
}

/// The terms of the operands that may be NaN or infinite, where the result would not show it.
pub(super) fn cancelled(terms: &Terms, operands: [&Form; 2], result: &Form) -> Vec<Term> {
    let mut gone: Vec<Term> = operands.into_iter().flat_map(terms_of).collect();
    gone.retain(|term| !matches!(terms[*term], Node::Variable { .. }) && factor(result, *term).is_none());
    if !gone.is_empty() {
        let kept = terms.reachable(terms_of(result));
        // `toInt` and `pow(_, 0)` make a number of NaN, and many functions make one of an infinity.
        let keeps_nan =
            !kept.iter().any(|part| matches!(terms[*part], Node::Truncate(..) | Node::Binary(Pow, ..)));
        gone.retain(|&term| {
            let shows = keeps_nan && kept.binary_search(&term).is_ok() && !may_be_infinite(terms, term);
            !shows && may_be_nan(terms, &Form::of(term))
        });
    }
    gone
}
