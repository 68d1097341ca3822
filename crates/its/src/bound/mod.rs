//! Symbolic bounds: sums of products of factors that are never negative. So a bound only grows with its parts, and any
//! operation may round up.

mod cover;
mod growth;
mod show;

use std::ops::{Add, Mul};
use std::sync::Arc;

pub use growth::Growth;
use quod_math::{Int, Linear, Ratio};
pub use show::Names;

use crate::{Poly, Var};

/// An expression that is never negative. Build it with `into()` from a number, with the functions here, and with `+`
/// and `*`. Clones are cheap.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Bound {
    sum: Arc<Linear<Product, Ratio>>,
    /// How many factors it has when written out, and more if it has huge numbers.
    weight: usize,
}

/// In rising order, each as often as its power.
type Product = Vec<Arc<Factor>>;

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Factor {
    /// `max(0, p)`, with no common divisor in the terms of p.
    Positive(Poly),
    /// `|p|`, likewise, and its first coefficient is positive.
    Absolute(Poly),
    /// `log2(max(1, b))`.
    Log(Bound),
    /// To a positive power. The power 1 is a pair of brackets.
    Power(Bound, Ratio),
    /// `max(1, base)^exponent`.
    Exponential(Bound, Bound),
}

/// A product with more terms than this is not multiplied out.
const MOST_TERMS: usize = 36;
/// Nor is a number with more bits.
const MOST_BITS: f64 = 512.0;

impl Bound {
    fn new(sum: Linear<Product, Ratio>) -> Bound {
        let weight = |factor: &Arc<Factor>| match &**factor {
            Factor::Positive(_) | Factor::Absolute(_) => 1,
            Factor::Log(inner) | Factor::Power(inner, _) => inner.weight.saturating_add(1),
            Factor::Exponential(base, exponent) => {
                base.weight.saturating_add(exponent.weight).saturating_add(1)
            }
        };
        let weight = sum.terms.iter().flat_map(|term| &term.0).map(weight).fold(0, usize::saturating_add);
        let digits: usize =
            sum.terms.iter().map(|term| &term.1).chain([&sum.constant]).map(|it| it.cost() - 1).sum();
        Bound { weight: weight.saturating_add(digits), sum: Arc::new(sum) }
    }

    fn of(factor: Factor) -> Bound {
        Bound::new(Linear::of(vec![Arc::new(factor)]))
    }

    /// 0.
    pub fn zero() -> Bound {
        0.into()
    }

    /// `max(0, poly)`.
    pub fn positive(poly: impl Into<Poly>) -> Bound {
        match poly.into().primitive() {
            (_, poly) if poly.terms().is_empty() => poly.constant().clone().into(),
            (content, poly) => Bound::of(Factor::Positive(poly)).scaled(&content),
        }
    }

    /// `|poly|`.
    pub fn absolute(poly: impl Into<Poly>) -> Bound {
        let (content, poly) = poly.into().primitive();
        match poly.terms().first().map(|term| term.1.sign()) {
            None => poly.constant().abs().into(),
            Some(sign) => Bound::of(Factor::Absolute(poly.scaled(&sign.into()))).scaled(&content),
        }
    }

    /// At least `log2(max(1, self))`.
    pub fn log2(&self) -> Bound {
        match self.as_constant() {
            Some(value) if *value <= Ratio::ONE => Bound::zero(),
            Some(value) => Ratio::from((value.ceil().numerator() - 1).bits() as i64).into(),
            None => Bound::of(Factor::Log(self.clone())),
        }
    }

    /// At least the logarithm of `max(1, self)` to a base above 1.
    pub fn log(&self, base: &Ratio) -> Bound {
        let two = Ratio::from(2);
        // Below 2, `base^k >= 1 + k * (base - 1)`.
        let crude = || (Ratio::ONE / (base - Ratio::ONE)).ceil();
        self.log2().scaled(&logarithm(&two, base, 10).unwrap_or_else(crude))
    }

    /// At least `self^exponent`, for a positive exponent such as 3 or 1/2.
    pub fn pow(&self, exponent: &Ratio) -> Bound {
        assert!(exponent.sign() > 0, "the exponent must be positive");
        let whole =
            exponent.ceil().numerator().small().filter(|whole| *whole <= 8).map(|whole| whole as usize);
        match (self.as_constant(), whole) {
            (Some(value), _) if value.is_zero() || *value == Ratio::ONE => self.clone(),
            (_, Some(whole)) if exponent.is_integer() => {
                (1..whole).fold(self.clone(), |power, _| &power * self)
            }
            (Some(value), Some(1)) if *exponent == Ratio::new(1, 2) => {
                let root = quod_math::dashu::base::SquareRoot::sqrt(&value.ceil().numerator().big());
                (Ratio::from(Int::from(quod_math::Integer::from(root))) + Ratio::ONE).into()
            }
            _ => Bound::of(Factor::Power(self.clone(), exponent.clone())),
        }
    }

    /// At least `max(1, self)^exponent`. Logarithms in the exponent become powers: `4^log(n)` is about `n^2`.
    pub fn raised_to(&self, exponent: &Bound) -> Bound {
        self.raised_in_steps(exponent, &Ratio::new(1, 1000))
    }

    /// As [`Bound::raised_to`], with each power that comes of a logarithm rounded up to a multiple of `step`.
    pub(crate) fn raised_in_steps(&self, exponent: &Bound, step: &Ratio) -> Bound {
        let general = |exponent: &Bound| Bound::of(Factor::Exponential(self.clone(), exponent.clone()));
        let base = match self.as_constant() {
            _ if exponent.is_zero() => return 1.into(),
            Some(base) if *base <= Ratio::ONE => return 1.into(),
            Some(base) => base,
            None => return general(exponent),
        };
        let (mut product, mut rest) = (Bound::from(1), Linear::constant(exponent.sum.constant.ceil()));
        if rest.constant.to_f64() * base.bits() as f64 <= MOST_BITS {
            product = base.pow(std::mem::replace(&mut rest.constant, Ratio::ZERO).to_f64() as usize).into();
        }
        for (factors, times) in &exponent.sum.terms {
            match (&*factors[0], logarithm(base, &2.into(), 1000)) {
                (Factor::Log(inner), Some(log)) if factors.len() == 1 => {
                    product = product * (inner + &1.into()).pow(&((log * times / step).ceil() * step))
                }
                _ => rest.terms.push((factors.clone(), times.clone())),
            }
        }
        Some(Bound::new(rest))
            .filter(|rest| !rest.is_zero())
            .map_or(product.clone(), |rest| product * general(&rest))
    }

    /// `factor * self`, for a factor that is not negative.
    pub fn scaled(&self, factor: &Ratio) -> Bound {
        assert!(factor.sign() >= 0, "a bound is never negative");
        if *factor == Ratio::ONE { self.clone() } else { Bound::new(self.sum.scaled(factor)) }
    }

    /// At least the greater of the two. What they have in common counts once, and the rest is added.
    pub fn join(&self, other: &Bound) -> Bound {
        if self == other || other.is_zero() {
            return self.clone();
        }
        let (mut unmatched, mut terms) = (self.sum.terms.clone(), vec![]);
        for (product, times) in &other.sum.terms {
            let mut left = times.clone();
            let same = unmatched.binary_search_by(|term| term.0.cmp(product)).ok();
            for at in same.into_iter().chain(0..unmatched.len().min(MOST_TERMS)) {
                let (own, room) = &mut unmatched[at];
                let greater = match () {
                    _ if left.is_zero() || room.is_zero() => continue,
                    _ if is_at_most(product, own) => &*own,
                    _ if is_at_most(own, product) => product,
                    _ => continue,
                };
                let shared = left.clone().min(room.clone());
                (left, *room) = (left - &shared, &*room - &shared);
                terms.push((greater.clone(), shared));
            }
            terms.push((product.clone(), left));
        }
        let constant = self.sum.constant.clone().max(other.sum.constant.clone());
        Bound::new(Linear::new(terms.into_iter().chain(unmatched), constant)).with_absolutes()
    }

    /// Writes `max(0, p) + max(0, -p)` as `|p|`.
    fn with_absolutes(self) -> Bound {
        let pair = self.sum.terms.iter().find_map(|(product, times)| {
            let [factor] = &product[..] else { return None };
            let Factor::Positive(poly) = &**factor else { return None };
            let shared = self.sum.coefficient(vec![Arc::new(Factor::Positive(-poly))])?.min(times);
            let change = Bound::absolute(poly)
                .sum
                .plus(&Ratio::NEG_ONE, &(Bound::positive(poly) + Bound::positive(-poly)).sum);
            Some(Bound::new(self.sum.plus(shared, &change)))
        });
        pair.map_or(self, Bound::with_absolutes)
    }

    /// Whether it is 0 everywhere.
    pub fn is_zero(&self) -> bool {
        self.as_constant().is_some_and(Ratio::is_zero)
    }

    /// Its value, if it is a plain number.
    pub fn as_constant(&self) -> Option<&Ratio> {
        self.sum.as_constant()
    }

    /// How long it is when written out.
    pub(crate) fn weight(&self) -> usize {
        self.weight
    }

    /// Its terms, with the constant last.
    pub fn terms(&self) -> impl Iterator<Item = Bound> {
        let term =
            |term: &(Product, Ratio)| Bound::new(Linear { terms: vec![term.clone()], constant: Ratio::ZERO });
        let constant = Some(self.sum.constant.clone()).filter(|constant| !constant.is_zero());
        self.sum.terms.iter().map(term).chain(constant.map(Bound::from))
    }

    /// For a single term: some ways to bound it by `max(0, p)` times something.
    pub(crate) fn factorings(&self) -> Vec<(Poly, Bound)> {
        let [(product, times)] = &self.sum.terms[..] else { return vec![] };
        let split = |taken: &[usize]| {
            let poly = taken.iter().try_fold(Poly::ONE, |all, &at| match &*product[at] {
                Factor::Positive(poly) => all.times(poly),
                _ => None,
            })?;
            let others = (0..product.len())
                .filter(|at| !taken.contains(at))
                .map(|at| Bound::of((*product[at]).clone()));
            let (content, poly) = poly.primitive();
            Some((poly, others.fold((times * content).into(), Mul::mul)))
        };
        let singles = (0..product.len()).filter_map(|at| split(&[at]));
        singles
            .chain((product.len() == 2).then(|| split(&[0, 1])).flatten())
            .filter(|_| self.sum.constant.is_zero())
            .collect()
    }

    /// Replaces each `max(0, p)` by what `positive` gives for p. `|p|` counts as the greater of two of those.
    pub(crate) fn lift(&self, positive: &mut dyn FnMut(&Poly) -> Option<Bound>) -> Option<Bound> {
        self.rebuild(&mut |poly, is_absolute| {
            if is_absolute { Some(positive(poly)?.join(&positive(&-poly)?)) } else { positive(poly) }
        })
    }

    /// `leaf` is told whether the polynomial stands in `|p|`.
    fn rebuild(&self, leaf: &mut dyn FnMut(&Poly, bool) -> Option<Bound>) -> Option<Bound> {
        let mut sum = Bound::from(self.sum.constant.clone());
        for (product, times) in &self.sum.terms {
            let mut term = Bound::from(times.clone());
            for factor in product {
                term = term
                    * match &**factor {
                        Factor::Positive(poly) => leaf(poly, false)?,
                        Factor::Absolute(poly) => leaf(poly, true)?,
                        Factor::Log(inner) => inner.rebuild(leaf)?.log2(),
                        Factor::Power(inner, exponent) => inner.rebuild(leaf)?.pow(exponent),
                        Factor::Exponential(base, exponent) => {
                            base.rebuild(leaf)?.raised_to(&exponent.rebuild(leaf)?)
                        }
                    };
            }
            sum = sum + term;
        }
        Some(sum)
    }

    /// Replaces the variables for which `value` has something, all at once. `None` if a polynomial would be huge.
    pub fn substitute<'v>(&self, value: impl Fn(Var) -> Option<&'v Poly>) -> Option<Bound> {
        self.map(&|poly| poly.substitute(&value))
    }

    pub(crate) fn map(&self, change: &dyn Fn(&Poly) -> Option<Poly>) -> Option<Bound> {
        if self.as_constant().is_some() {
            return Some(self.clone());
        }
        self.rebuild(&mut |poly, is_absolute| {
            change(poly).map(|poly| if is_absolute { Bound::absolute(poly) } else { Bound::positive(poly) })
        })
    }

    /// Its variables, in rising order.
    pub fn variables(&self) -> Vec<Var> {
        let mut found = vec![];
        for factor in self.sum.terms.iter().flat_map(|term| &term.0) {
            match &**factor {
                Factor::Positive(poly) | Factor::Absolute(poly) => found.extend(poly.variables()),
                Factor::Log(inner) | Factor::Power(inner, _) => found.extend(inner.variables()),
                Factor::Exponential(base, exponent) => {
                    found.extend([base.variables(), exponent.variables()].concat())
                }
            }
        }
        found.sort_unstable();
        found.dedup();
        found
    }

    /// Its value, given each variable's. It is rounded up by a billionth, which covers the errors of floating point.
    pub fn evaluate(&self, value: &dyn Fn(Var) -> Int) -> f64 {
        self.approximate(&|poly| poly.evaluate(value).to_f64()) * (1.0 + 1e-9)
    }

    fn approximate(&self, value: &dyn Fn(&Poly) -> f64) -> f64 {
        let factor = |factor: &Arc<Factor>| match &**factor {
            Factor::Positive(poly) => value(poly).max(0.0),
            Factor::Absolute(poly) => value(poly).abs(),
            Factor::Log(inner) => inner.approximate(value).max(1.0).log2(),
            Factor::Power(inner, exponent) => inner.approximate(value).powf(exponent.to_f64()),
            Factor::Exponential(base, exponent) => {
                base.approximate(value).max(1.0).powf(exponent.approximate(value))
            }
        };
        // A factor of 0 beats one that overflowed.
        let times = |a: f64, b: f64| if a == 0.0 || b == 0.0 { 0.0 } else { a * b };
        let term = |term: &(Product, Ratio)| term.0.iter().map(factor).fold(term.1.to_f64(), times);
        self.sum.terms.iter().map(term).sum::<f64>() + self.sum.constant.to_f64()
    }

    /// Whether it grows more slowly than `other`, or as fast and looks smaller. This only chooses among true bounds.
    pub(crate) fn is_better_than(&self, other: &Bound) -> bool {
        let large = |poly: &Poly| {
            let term = |(monomial, factor): &(crate::poly::Monomial, Ratio)| {
                monomial.iter().fold(factor.to_f64().abs(), |product, _| product * 1000.0)
            };
            poly.terms().iter().map(term).sum::<f64>() + poly.constant().to_f64().max(-500.0)
        };
        let (own, others) = (self.growth(), other.growth());
        own < others || own == others && self.approximate(&large) * (1.0 + 1e-9) < other.approximate(&large)
    }
}

/// Whether that is plain from their factors, pair by pair.
fn is_at_most(small: &Product, large: &Product) -> bool {
    let below = |p: &Poly, q: &Poly| p.terms() == q.terms() && p.constant() <= q.constant();
    let pair = |(a, b): (&Arc<Factor>, &Arc<Factor>)| match (&**a, &**b) {
        (Factor::Positive(p), Factor::Positive(q)) => below(p, q),
        (Factor::Positive(p), Factor::Absolute(q)) => below(p, q) || below(p, &-q),
        (a, b) => a == b,
    };
    small.len() == large.len() && small.iter().zip(large).all(pair)
}

/// A multiple of `1 / parts` that is at least the logarithm of `value` to `base`, if a small one is. Both are above 1.
fn logarithm(value: &Ratio, base: &Ratio, parts: i64) -> Option<Ratio> {
    let guess = (value.to_f64().ln() / base.to_f64().ln() * parts as f64 - 1e-6).ceil().max(1.0);
    if guess * base.bits() as f64 > 100_000.0 || value.bits() > 100 {
        return None;
    }
    let is_enough = |log: &Ratio| {
        let [above, below] = [log.numerator(), log.denominator()].map(|part| part.to_f64() as usize);
        base.pow(above) >= value.pow(below)
    };
    [0, 1].into_iter().map(|more| Ratio::new(guess as i64 + more, parts)).find(is_enough)
}

impl From<Ratio> for Bound {
    /// A negative number gives 0.
    fn from(value: Ratio) -> Bound {
        Bound::new(Linear::constant(value.max(Ratio::ZERO)))
    }
}

impl From<i64> for Bound {
    /// A negative number gives 0.
    fn from(value: i64) -> Bound {
        Ratio::from(value).into()
    }
}

impl Add for &Bound {
    type Output = Bound;
    fn add(self, other: &Bound) -> Bound {
        Bound::new(self.sum.plus(&Ratio::ONE, &other.sum))
    }
}

impl Mul for &Bound {
    type Output = Bound;
    fn mul(self, other: &Bound) -> Bound {
        let longest = |bound: &Bound| bound.sum.terms.iter().map(|term| term.0.len()).max().unwrap_or(0);
        let is_large =
            self.sum.terms.len() * other.sum.terms.len() > MOST_TERMS || longest(self) + longest(other) > 16;
        let [left, right] = [self, other].map(|side| {
            if is_large { Bound::of(Factor::Power(side.clone(), Ratio::ONE)) } else { side.clone() }
        });
        let (left, right) = (&*left.sum, &*right.sum);
        crate::meter::owe(10 + 2 * left.terms.len() * other.weight + 2 * right.terms.len() * self.weight);
        let crossed = left.terms.iter().flat_map(|(first, a)| {
            right.terms.iter().map(move |(second, b)| {
                let mut product = [&first[..], second].concat();
                product.sort();
                (product, a * b)
            })
        });
        let crossed = Linear::new(crossed, -(&left.constant * &right.constant));
        Bound::new(crossed.plus(&left.constant, right).plus(&right.constant, left))
    }
}

impl Add for Bound {
    type Output = Bound;
    fn add(self, other: Bound) -> Bound {
        &self + &other
    }
}

impl Mul for Bound {
    type Output = Bound;
    fn mul(self, other: Bound) -> Bound {
        &self * &other
    }
}

impl std::iter::Sum for Bound {
    fn sum<I: Iterator<Item = Bound>>(parts: I) -> Bound {
        parts.reduce(Add::add).unwrap_or_else(Bound::zero)
    }
}
