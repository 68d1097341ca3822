//! Removes non-linear arithmetic. Sums, products, left shifts and remainders are multiplied out into
//! polynomials modulo 2^width. Each product of unknowns, each division and each floating-point operation then
//! becomes a variable, tied to its like by congruence (Ackermann, 1954).

use std::collections::BTreeMap;

use dashu::integer::IBig;
use rustc_hash::FxHashMap;

use super::blast::is_quadratic;
use super::{Op, Term, Terms, Width};

/// A coefficient for each sorted list of factors.
type Polynomial = BTreeMap<Vec<Term>, IBig>;

const MAX_MONOMIALS: usize = 64;
const MAX_DEGREE: usize = 16;
const MAX_LEMMAS: usize = 200;

/// A formula that is satisfiable if `formula` is.
pub fn linearise(terms: &mut Terms, formula: Term) -> Term {
    let mut algebra = Algebra {
        terms,
        linear: FxHashMap::default(),
        polynomials: FxHashMap::default(),
        applications: vec![],
        variables: FxHashMap::default(),
        lemmas: vec![],
    };
    let linear = algebra.linear(formula);
    let lemmas = algebra.terms.all(algebra.lemmas);
    terms.and(linear, lemmas)
}

struct Algebra<'a> {
    terms: &'a mut Terms,
    linear: FxHashMap<Term, Term>,
    polynomials: FxHashMap<Term, Polynomial>,
    /// An operator, its arguments and the variable that stands for them.
    applications: Vec<(Op, Vec<Term>, Term)>,
    variables: FxHashMap<(Op, Vec<Term>), Term>,
    lemmas: Vec<Term>,
}

fn constant(value: impl Into<IBig>) -> Polynomial {
    [(vec![], value.into())].into()
}

fn atom(term: Term) -> Polynomial {
    [(vec![term], IBig::ONE)].into()
}

fn combine(mut a: Polynomial, sign: i32, b: Polynomial) -> Polynomial {
    for (factors, coefficient) in b {
        *a.entry(factors).or_default() += coefficient * sign;
    }
    a.retain(|_, coefficient| !coefficient.is_zero());
    a
}

fn multiply(a: &Polynomial, b: &Polynomial) -> Option<Polynomial> {
    let mut product = Polynomial::new();
    for ((x, j), (y, k)) in a.iter().flat_map(|x| b.iter().map(move |y| (x, y))) {
        let mut factors = [&x[..], &y[..]].concat();
        factors.sort_unstable();
        if factors.len() > MAX_DEGREE || product.len() > MAX_MONOMIALS {
            return None;
        }
        *product.entry(factors).or_default() += j * k;
    }
    Some(product)
}

impl Algebra<'_> {
    fn linear(&mut self, term: Term) -> Term {
        if let Some(&known) = self.linear.get(&term) {
            return known;
        }
        let node = self.terms.node(term);
        let linear = match node.op {
            _ if node.args().is_empty() => term,
            Op::Add | Op::Sub | Op::Mul | Op::Shl | Op::URem | Op::SRem => {
                let polynomial = self.polynomial(term);
                self.rebuild(&polynomial, node.width)
            }
            Op::Eq => {
                let (a, b) = (self.polynomial(node.args()[0]), self.polynomial(node.args()[1]));
                let difference = combine(a, -1, b);
                let (plus, minus): (Polynomial, Polynomial) =
                    difference.into_iter().partition(|(_, k)| *k > IBig::ZERO);
                let width = self.terms.width(node.args()[0]);
                let (a, b) =
                    (self.rebuild(&plus, width), self.rebuild(&combine(Polynomial::new(), -1, minus), width));
                self.terms.eq(a, b)
            }
            op => {
                let args: Vec<Term> = node.args().iter().map(|&arg| self.linear(arg)).collect();
                let exact = self.terms.apply(op, node.width, &args);
                self.hide(exact)
            }
        };
        self.linear.insert(term, linear);
        linear
    }

    fn polynomial(&mut self, term: Term) -> Polynomial {
        if let Some(known) = self.polynomials.get(&term) {
            return known.clone();
        }
        let node = self.terms.node(term);
        let (a, b) = (self.terms.arg(term, 0), self.terms.arg(term, 1));
        let expanded = match node.op {
            Op::Const(_) => self.terms.signed(term).cloned().map(constant),
            Op::Not => Some(combine(constant(-1), -1, self.polynomial(a))),
            Op::Add => Some(combine(self.polynomial(a), 1, self.polynomial(b))),
            Op::Sub => Some(combine(self.polynomial(a), -1, self.polynomial(b))),
            Op::Mul => multiply(&self.polynomial(a), &self.polynomial(b)),
            Op::Shl => {
                let power = match self.terms.small(b) {
                    Some(amount) if amount <= 1024 => constant(IBig::ONE << amount as usize),
                    _ => {
                        let (one, amount) = (self.terms.int_like(1, a), self.linear(b));
                        atom(self.terms.shl(one, amount))
                    }
                };
                multiply(&self.polynomial(a), &power)
            }
            Op::URem | Op::SRem => {
                let quotient = self.terms.binary(if node.op == Op::URem { Op::UDiv } else { Op::SDiv }, a, b);
                let taken = multiply(&self.polynomial(quotient), &self.polynomial(b));
                taken.map(|taken| combine(self.polynomial(a), -1, taken))
            }
            _ => Some(atom(self.linear(term))),
        };
        let polynomial = match expanded {
            Some(mut polynomial) if polynomial.len() <= MAX_MONOMIALS => {
                for coefficient in polynomial.values_mut() {
                    let reduced = self.terms.int(coefficient.clone(), node.width);
                    *coefficient = self.terms.signed(reduced).cloned().unwrap_or_default();
                }
                polynomial
            }
            _ => {
                let args = vec![self.linear(a), self.linear(b)];
                atom(self.application(node.op, args, node.width))
            }
        };
        self.polynomials.insert(term, polynomial.clone());
        polynomial
    }

    fn rebuild(&mut self, polynomial: &Polynomial, width: Width) -> Term {
        let mut sum = self.terms.int(0, width);
        for (factors, coefficient) in polynomial.iter().rev() {
            let mut product = self.terms.int(1, width);
            for &factor in factors {
                let exact = self.terms.mul(product, factor);
                product = self.hide(exact);
            }
            let negative = *coefficient < IBig::ZERO;
            let scaled =
                self.terms.with(Op::Mul, product, if negative { -coefficient } else { coefficient.clone() });
            sum = self.terms.binary(if negative { Op::Sub } else { Op::Add }, sum, scaled);
        }
        sum
    }

    fn hide(&mut self, term: Term) -> Term {
        let node = self.terms.node(term);
        if is_quadratic(node.op) || matches!(node.op, Op::Float(_)) {
            self.application(node.op, node.args().to_vec(), node.width)
        } else {
            term
        }
    }

    fn application(&mut self, op: Op, args: Vec<Term>, width: Width) -> Term {
        if let Some(&var) = self.variables.get(&(op, args.clone())) {
            return var;
        }
        let (terms, commutes) = (&mut *self.terms, op.commutes());
        let var = terms.var(width);
        self.variables.insert((op, args.clone()), var);
        if self.lemmas.len() > MAX_LEMMAS {
            return var;
        }
        for (old_op, old_args, old_var) in self.applications.iter().rev() {
            if *old_op != op
                || terms.width(old_args[0]) != terms.width(args[0])
                || self.lemmas.len() > MAX_LEMMAS
            {
                continue;
            }
            for swap in 0..=usize::from(commutes) {
                let partner = |index: usize| old_args[if index < 2 { index ^ swap } else { index }];
                let equal: Vec<Term> =
                    (0..args.len()).map(|index| terms.eq(args[index], partner(index))).collect();
                let (same_args, same_result) = (terms.all(equal), terms.eq(var, *old_var));
                self.lemmas.push(terms.implies(same_args, same_result));
            }
        }
        if let Op::Float(op) = op {
            self.lemmas.push(terms.propagates_nan(op, &args, var));
        }
        if op == Op::Mul {
            for (factor, other) in [(args[0], args[1]), (args[1], args[0])] {
                for (value, product) in [(0, factor), (1, other)] {
                    let (applies, holds) = (terms.with(Op::Eq, factor, value), terms.eq(var, product));
                    self.lemmas.push(terms.implies(applies, holds));
                }
            }
        }
        self.applications.push((op, args, var));
        var
    }
}
