//! Integer terms, kept as sums of products so that equal polynomials are one term.

use std::collections::BTreeMap;

use quod_math::{Integer, Linear};

use super::{Node, Sort, Term, Terms};

/// A product of sums with more pairs than this is left as it is.
const MAX_EXPANDED_PAIRS: usize = 64;
const MAX_DEGREE: usize = 8;
/// Above this, constants are no longer multiplied out, since repeated squaring would fill the memory.
const MAX_CONSTANT_BITS: usize = 4096;
/// A longer sum is a summand as a whole, so that a long chain of additions takes linear space.
const MAX_FLATTENED_SUMMANDS: usize = 64;

impl Terms {
    /// A constant.
    pub fn int(&mut self, value: impl Into<Integer>) -> Term {
        self.intern(Node::Int(value.into()), Sort::Int)
    }

    /// An unknown constant of a template, by its number.
    pub fn parameter(&mut self, index: usize) -> Term {
        self.intern(Node::Parameter(index), Sort::Int)
    }

    /// Any integer term as a sum.
    pub fn as_sum(&self, term: Term) -> Linear<Term, Integer> {
        match &self[term] {
            Node::Int(value) => Linear::constant(value.clone()),
            Node::Sum(sum) if sum.terms.len() <= MAX_FLATTENED_SUMMANDS => sum.clone(),
            _ => Linear::of(term),
        }
    }

    /// The sum of multiples of terms.
    pub fn sum(&mut self, parts: impl IntoIterator<Item = (Term, Integer)>) -> Term {
        let (mut summands, mut constant) = (vec![], Integer::ZERO);
        for (part, factor) in parts {
            let inner = self.as_sum(part);
            constant += inner.constant * &factor;
            summands.extend(inner.terms.into_iter().map(|(term, coefficient)| (term, coefficient * &factor)));
        }
        let sum = Linear::new(summands, constant);
        match sum.as_variable() {
            Some(only) => only,
            None if sum.terms.is_empty() => self.int(sum.constant),
            None => self.intern(Node::Sum(sum), Sort::Int),
        }
    }

    /// `a + b`
    pub fn add(&mut self, a: Term, b: Term) -> Term {
        match (a, b) {
            (Term::ZERO, other) | (other, Term::ZERO) => other,
            _ => self.sum([(a, Integer::ONE), (b, Integer::ONE)]),
        }
    }

    /// `a - b`
    pub fn subtract(&mut self, a: Term, b: Term) -> Term {
        self.sum([(a, Integer::ONE), (b, Integer::NEG_ONE)])
    }

    /// `-term`
    pub fn negate(&mut self, term: Term) -> Term {
        self.subtract(Term::ZERO, term)
    }

    /// `a * b`
    pub fn multiply(&mut self, a: Term, b: Term) -> Term {
        use quod_math::dashu::base::BitTest;
        let monomials = |term: Term| {
            let Linear { constant, terms: summands } = self.as_sum(term);
            let factors =
                |term| if let Node::Product(factors) = &self[term] { factors.clone() } else { vec![term] };
            let constant = (!constant.is_zero()).then(|| (vec![], constant));
            summands
                .into_iter()
                .map(|(term, coefficient)| (factors(term), coefficient))
                .chain(constant)
                .collect::<Vec<_>>()
        };
        let (left, right) = (monomials(a), monomials(b));
        let is_large = |(factors, coefficient): &(Vec<Term>, Integer)| {
            factors.len() > MAX_DEGREE || coefficient.bit_len() > MAX_CONSTANT_BITS
        };
        if left.len() * right.len() > MAX_EXPANDED_PAIRS || left.iter().chain(&right).any(is_large) {
            return self.intern(Node::Product(vec![a, b]), Sort::Int);
        }
        let mut parts = vec![];
        for (first, second) in left.iter().flat_map(|first| right.iter().map(move |second| (first, second))) {
            let mut factors = [&first.0[..], &second.0].concat();
            factors.sort();
            let monomial = match factors[..] {
                [] => self.int(1),
                [only] => only,
                _ => self.intern(Node::Product(factors), Sort::Int),
            };
            parts.push((monomial, &first.1 * &second.1));
        }
        self.sum(parts)
    }

    /// Rounds down. `divisor` is positive.
    pub fn divide(&mut self, term: Term, divisor: Integer) -> Term {
        match &self[term] {
            _ if divisor.is_one() => term,
            Node::Int(value) => self.int(quod_math::dashu::base::DivEuclid::div_euclid(value, divisor)),
            _ => self.intern(Node::Divide(term, divisor), Sort::Int),
        }
    }

    /// `a <= b`
    pub fn at_most(&mut self, a: Term, b: Term) -> Term {
        let difference = self.subtract(a, b);
        match &self[difference] {
            Node::Int(value) => Terms::bool(*value <= Integer::ZERO),
            _ => self.intern(Node::AtMostZero(difference), Sort::Bool),
        }
    }

    /// `a < b`
    pub fn less(&mut self, a: Term, b: Term) -> Term {
        let at_least = self.at_most(b, a);
        self.not(at_least)
    }

    /// The greater of the two.
    pub fn max(&mut self, a: Term, b: Term) -> Term {
        let second = self.at_most(a, b);
        self.ite(second, b, a)
    }

    /// Writes `term` as a sum of parameters times plain terms. `None` is the key of the part with no parameter.
    /// Gives `None` if it is not linear in its parameters.
    pub fn split(&mut self, term: Term) -> Option<BTreeMap<Option<usize>, Term>> {
        let mut parts = BTreeMap::new();
        match self[term].clone() {
            _ if !self.is_parametric(term) => _ = parts.insert(None, term),
            Node::Parameter(index) => _ = parts.insert(Some(index), self.int(1)),
            Node::Sum(Linear { constant, terms: summands }) => {
                parts.insert(None, self.int(constant));
                for (summand, coefficient) in summands {
                    for (key, part) in self.split(summand)? {
                        let so_far = parts.get(&key).copied().unwrap_or(Term::ZERO);
                        parts.insert(key, self.sum([(so_far, Integer::ONE), (part, coefficient.clone())]));
                    }
                }
            }
            Node::Product(factors) => {
                let (parametric, plain): (Vec<Term>, Vec<Term>) =
                    factors.iter().partition(|&&factor| self.is_parametric(factor));
                let [only] = parametric[..] else { return None };
                for (key, part) in self.split(only)? {
                    parts.insert(
                        key,
                        plain.iter().fold(part, |product, &factor| self.multiply(product, factor)),
                    );
                }
            }
            Node::Ite([condition, yes, no]) if !self.is_parametric(condition) => {
                let branches = [self.split(yes)?, self.split(no)?];
                for &key in branches.iter().flat_map(BTreeMap::keys) {
                    let [yes, no] =
                        branches.each_ref().map(|branch| branch.get(&key).copied().unwrap_or(Term::ZERO));
                    parts.insert(key, self.ite(condition, yes, no));
                }
            }
            _ => return None,
        }
        Some(parts)
    }
}
