//! Sparse linear forms.

use std::ops::{Add, Mul};

/// A constant plus multiples of some variables. Equal forms are equal as values.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Linear<V, N> {
    /// By rising variable, and with no zero coefficient.
    pub terms: Vec<(V, N)>,
    /// Its value where every variable is 0.
    pub constant: N,
}

impl<V: Clone + Ord, N: Clone + PartialEq + From<i64>> Linear<V, N>
where
    for<'a> &'a N: Add<&'a N, Output = N> + Mul<&'a N, Output = N>,
{
    /// The terms may come in any order, and a variable more than once.
    pub fn new(terms: impl IntoIterator<Item = (V, N)>, constant: N) -> Linear<V, N> {
        let (mut terms, zero) = (Vec::from_iter(terms), N::from(0));
        terms.sort_by(|a, b| a.0.cmp(&b.0));
        terms.dedup_by(|later, kept| (later.0 == kept.0).then(|| kept.1 = &kept.1 + &later.1).is_some());
        terms.retain(|term| term.1 != zero);
        Linear { terms, constant }
    }

    /// The form with no variable.
    pub fn constant(constant: N) -> Linear<V, N> {
        Linear { terms: vec![], constant }
    }

    /// The form that is this variable.
    pub fn of(variable: V) -> Linear<V, N> {
        Linear { terms: vec![(variable, N::from(1))], constant: N::from(0) }
    }

    /// Its value, if it has no variable.
    pub fn as_constant(&self) -> Option<&N> {
        self.terms.is_empty().then_some(&self.constant)
    }

    /// The variable that it is, if it is nothing more.
    pub fn as_variable(&self) -> Option<V> {
        let [(variable, coefficient)] = &self.terms[..] else { return None };
        (*coefficient == N::from(1) && self.constant == N::from(0)).then(|| variable.clone())
    }

    /// `None` in place of 0.
    pub fn coefficient(&self, variable: V) -> Option<&N> {
        self.terms.binary_search_by(|term| term.0.cmp(&variable)).ok().map(|at| &self.terms[at].1)
    }

    /// Takes a variable's term out, and gives its coefficient.
    pub fn remove(&mut self, variable: V) -> Option<N> {
        self.terms.binary_search_by(|term| term.0.cmp(&variable)).ok().map(|at| self.terms.remove(at).1)
    }

    /// `self + by`.
    pub fn shifted(mut self, by: &N) -> Linear<V, N> {
        self.constant = &self.constant + by;
        self
    }

    /// `factor * self`.
    pub fn scaled(&self, factor: &N) -> Linear<V, N> {
        Linear::constant(N::from(0)).plus(factor, self)
    }

    /// `self + factor * other`.
    pub fn plus(&self, factor: &N, other: &Linear<V, N>) -> Linear<V, N> {
        let (mut terms, zero) = (Vec::with_capacity(self.terms.len() + other.terms.len()), N::from(0));
        let mut own = self.terms.iter().peekable();
        for (variable, coefficient) in &other.terms {
            while let Some(term) = own.next_if(|term| term.0 < *variable) {
                terms.push(term.clone());
            }
            let added = factor * coefficient;
            let sum = if let Some(term) = own.next_if(|term| term.0 == *variable) {
                &term.1 + &added
            } else {
                added
            };
            if sum != zero {
                terms.push((variable.clone(), sum));
            }
        }
        terms.extend(own.cloned());
        Linear { terms, constant: &self.constant + &(factor * &other.constant) }
    }

    /// Adds `factor * other` in place. `spare` is empty room to work in, and stays empty.
    pub fn add(&mut self, factor: &N, other: &Linear<V, N>, spare: &mut Vec<(V, N)>) {
        spare.reserve(self.terms.len() + other.terms.len());
        let (mut added, zero) = (other.terms.iter().peekable(), N::from(0));
        let scaled = |term: &(V, N)| (term.0.clone(), factor * &term.1);
        for (variable, mut coefficient) in self.terms.drain(..) {
            while let Some(term) = added.next_if(|term| term.0 < variable) {
                spare.push(scaled(term));
            }
            if let Some(term) = added.next_if(|term| term.0 == variable) {
                coefficient = &coefficient + &(factor * &term.1);
            }
            spare.push((variable, coefficient));
        }
        spare.extend(added.map(scaled));
        spare.retain(|term| term.1 != zero);
        std::mem::swap(&mut self.terms, spare);
        self.constant = &self.constant + &(factor * &other.constant);
    }

    /// The same form over other numbers. Only 0 may become 0.
    pub fn map<M>(&self, convert: impl Fn(&N) -> M) -> Linear<V, M> {
        let terms = self.terms.iter().map(|(variable, factor)| (variable.clone(), convert(factor))).collect();
        Linear { terms, constant: convert(&self.constant) }
    }

    /// Its value, given each variable's.
    pub fn at<'v>(&self, value: impl Fn(V) -> &'v N) -> N
    where
        N: 'v,
    {
        self.terms
            .iter()
            .fold(self.constant.clone(), |sum, (variable, factor)| &sum + &(factor * value(variable.clone())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sum_has_the_sum_of_the_values_and_one_spelling() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let mut terms = || Vec::from_iter((0..rng.usize(..6)).map(|_| (rng.usize(..4), rng.i64(-2..3))));
            let (first, second, factor, point) = (terms(), terms(), rng.i64(-2..3), [3, 50, 700, 9000]);
            let sum =
                Linear::<usize, i64>::new(first.clone(), 1).plus(&factor, &Linear::new(second.clone(), 2));
            let all: Vec<_> =
                first.into_iter().chain(second.into_iter().map(|(at, n)| (at, factor * n))).collect();
            assert_eq!(
                sum.at(|at| &point[at]),
                1 + 2 * factor + all.iter().map(|(at, n)| point[*at] * n).sum::<i64>()
            );
            assert_eq!(sum, Linear::new(all, 1 + 2 * factor));
            let mut doubled = sum.clone();
            doubled.add(&factor, &sum, &mut vec![]);
            assert_eq!(doubled, sum.scaled(&(factor + 1)));
        }
    }
}
