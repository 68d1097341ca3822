//! Nonlinear arithmetic by incremental linearisation (Cimatti et al., 2018). The solver sees each product as a
//! variable. Where its model has one wrong, it gets lemmas of the form `a >= 0 && b >= 0 ==> a * b >= 0`.
//!
//! The factors `a` and `b` come from a finite family with small constants. So the search ends, and what is left
//! is a linear problem whose counterexamples generalise.

use quod_math::Integer;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Node, Term, Terms};

const MAX_VARIABLES: usize = 10;
const MAX_LEMMAS_AT_ONCE: usize = 24;

/// A sum of multiples of monomials. The empty monomial is 1.
type Polynomial = Vec<(Vec<Term>, Integer)>;

/// The products in a problem, which the solver takes for variables until lemmas say more.
#[derive(Default)]
pub struct Products {
    /// How many of the arena's terms have been looked at.
    scanned: usize,
    /// The products of the problem itself, and their factors.
    pub original: Vec<Term>,
    variables: Vec<Term>,
    /// Those too that only lemmas mention.
    all: FxHashMap<Vec<Term>, Term>,
    /// The linear sides of the problem's comparisons.
    comparisons: Vec<Term>,
    given: FxHashSet<Term>,
}

impl Products {
    /// Takes note of new terms, and returns those whose values `lemmas` needs. With a `focus`, only the products
    /// that are summands of those terms are refined.
    pub fn watched(&mut self, terms: &Terms, focus: Option<Vec<Term>>) -> Vec<Term> {
        let new = self.scan(terms);
        self.comparisons.extend(
            new.iter().filter_map(
                |&term| {
                    if let Node::AtMostZero(side) = terms[term] { Some(side) } else { None }
                },
            ),
        );
        let (mut pending, descends) = (focus.clone().unwrap_or(new), focus.is_some());
        pending.reverse();
        let mut seen = FxHashSet::default();
        while let Some(term) = pending.pop() {
            match &terms[term] {
                Node::Product(factors) if !self.original.contains(&term) => {
                    self.original.push(term);
                    for factor in factors {
                        self.variables.extend(
                            (self.variables.len() < MAX_VARIABLES && !self.variables.contains(factor))
                                .then_some(*factor),
                        );
                    }
                }
                node @ (Node::Sum(..) | Node::Ite(_)) if descends => {
                    pending.extend(node.children().filter(|&child| seen.insert(child)))
                }
                _ => {}
            }
        }
        let factors = self.original.iter().flat_map(|&term| terms[term].children());
        self.all.values().copied().filter(|_| !self.original.is_empty()).chain(factors).collect()
    }

    /// The terms made since the last look.
    fn scan(&mut self, terms: &Terms) -> Vec<Term> {
        let indices = std::mem::replace(&mut self.scanned, terms.count())..terms.count();
        let new: Vec<Term> =
            indices.map(|index| Term(index as u32)).filter(|&term| !terms.is_parametric(term)).collect();
        for &term in &new {
            if let Node::Product(factors) = &terms[term] {
                self.all.insert(factors.clone(), term);
            }
        }
        new
    }

    /// Whether these values make each product that of its factors.
    pub fn is_consistent(&self, terms: &Terms, values: &FxHashMap<Term, Integer>) -> bool {
        let product = |term: Term| {
            terms[term]
                .children()
                .map(|factor| values.get(&factor))
                .try_fold(Integer::ONE, |product, value| Some(product * value?))
        };
        self.original.iter().all(|&term| product(term).as_ref() == values.get(&term))
    }

    /// New lemmas that the model breaks. Relations among three variables are tried last.
    pub fn lemmas(&mut self, terms: &mut Terms, values: &FxHashMap<Term, Integer>) -> Vec<Term> {
        let multipliers = self.multipliers(terms, values);
        let mut lemmas = vec![];
        for relations in [self.simple_relations(terms, values), self.triples(values)] {
            let pairs = relations
                .iter()
                .flat_map(|relation| multipliers.iter().map(move |multiplier| (relation, multiplier)));
            let mut broken: Vec<_> =
                pairs.filter_map(|(a, b)| Some((self.breach(a, b, values)?, a, b))).collect();
            broken.sort_by_key(|&(new_products, a, b)| (new_products, a.len() + b.len()));
            for (_, a, b) in broken {
                let [a, b] = [a, b].map(|polynomial| build(terms, polynomial));
                let product = terms.multiply(a, b);
                let [a, b, product] = [a, b, product].map(|term| terms.at_most(Term::ZERO, term));
                let premise = terms.and([a, b]);
                let lemma = terms.implies(premise, product);
                lemmas.extend(self.given.insert(lemma).then_some(lemma));
                if lemmas.len() == MAX_LEMMAS_AT_ONCE {
                    break;
                }
            }
            if !lemmas.is_empty() {
                break;
            }
        }
        self.scan(terms);
        lemmas
    }

    /// If the model makes `a * b` negative: how many of its products are new. Those count at their true value.
    fn breach(&self, a: &Polynomial, b: &Polynomial, values: &FxHashMap<Term, Integer>) -> Option<usize> {
        let (mut total, mut new_products, mut monomial) = (Integer::ZERO, 0, vec![]);
        for ((left, first), (right, second)) in
            a.iter().flat_map(|left| b.iter().map(move |right| (left, right)))
        {
            monomial.clear();
            monomial.extend(left.iter().chain(right));
            monomial.sort();
            let known = self.all.get(&monomial).and_then(|term| values.get(term));
            new_products += usize::from(known.is_none() && monomial.len() > 1);
            total += first
                * second
                * known.cloned().unwrap_or_else(|| {
                    monomial.iter().fold(Integer::ONE, |product, factor| product * &values[factor])
                });
        }
        (total < Integer::ZERO).then_some(new_products)
    }

    /// Polynomials that are not negative in the model: the bounds of each variable, and for cubes, of products.
    fn multipliers(&self, terms: &Terms, values: &FxHashMap<Term, Integer>) -> Vec<Polynomial> {
        let mut found: Vec<Polynomial> = self.bounds(values).chain(self.stated(terms, values)).collect();
        let degree = self.original.iter().map(|&term| terms[term].children().count()).max().unwrap_or(0);
        let mut products: Vec<(&Vec<Term>, &Term)> =
            self.all.iter().filter(|(factors, _)| factors.len() < degree).collect();
        let divisors = self
            .original
            .iter()
            .filter_map(|&term| if let Node::Product(factors) = &terms[term] { Some(factors) } else { None });
        let divisors = divisors.filter(|factors| factors.len() > 2).flat_map(|factors| {
            (0..factors.len()).map(|left_out| [&factors[..left_out], &factors[left_out + 1..]].concat())
        });
        products.sort();
        let mut monomials: Vec<Vec<Term>> =
            products.into_iter().map(|(factors, _)| factors.clone()).chain(divisors).collect();
        monomials.sort();
        monomials.dedup();
        let is_usable = |monomial: &Vec<Term>| {
            monomial.iter().all(|factor| self.variables.contains(factor))
                && self.all.get(monomial).is_none_or(|term| values[term] >= Integer::ZERO)
        };
        found.extend(monomials.into_iter().filter(is_usable).map(|monomial| vec![(monomial, Integer::ONE)]));
        found
    }

    fn bounds<'s>(&'s self, values: &'s FxHashMap<Term, Integer>) -> impl Iterator<Item = Polynomial> + 's {
        let sides =
            self.variables.iter().flat_map(|&x| [(x, 1, &[0, 1, 2][..]), (x, -1, &[0, 1]), (x, -1, &[-1])]);
        sides.flat_map(move |(x, sign, offsets)| {
            offsets.iter().filter_map(move |&offset| holding(&[(x, sign)], offset, values))
        })
    }

    /// The problem's own comparisons among the variables, each the way that the model has it.
    fn stated(&self, terms: &Terms, values: &FxHashMap<Term, Integer>) -> Vec<Polynomial> {
        let as_true = |&side: &Term| {
            let quod_math::Linear { constant, terms: summands } = terms.as_sum(side);
            let value = summands.iter().try_fold(constant.clone(), |sum, (x, k)| {
                self.variables.contains(x).then(|| sum + k * &values[x])
            })?;
            let (sign, constant) = if value <= Integer::ZERO { (-1, -constant) } else { (1, constant - 1) };
            Some(summands.into_iter().map(|(x, k)| (vec![x], k * sign)).chain([(vec![], constant)]).collect())
        };
        self.comparisons.iter().filter_map(as_true).take(4 * MAX_VARIABLES).collect()
    }

    fn simple_relations(&self, terms: &Terms, values: &FxHashMap<Term, Integer>) -> Vec<Polynomial> {
        let pairs = self
            .variables
            .iter()
            .flat_map(|&x| self.variables.iter().filter(move |&&y| x != y).map(move |&y| [(x, 1), (y, -1)]));
        let ordered = pairs.flat_map(|pair| {
            [1, 0, -1].into_iter().filter_map(move |offset| holding(&pair, offset, values)).take(2)
        });
        self.bounds(values).chain(self.stated(terms, values)).chain(ordered).collect()
    }

    fn triples(&self, values: &FxHashMap<Term, Integer>) -> Vec<Polynomial> {
        let mut found = vec![];
        for (index, &y) in self.variables.iter().enumerate() {
            for (&x, &z) in self
                .variables
                .iter()
                .flat_map(|x| self.variables[index + 1..].iter().map(move |z| (x, z)))
                .filter(|&(&x, &z)| x != y && x != z)
            {
                found.extend(
                    [1, 0]
                        .into_iter()
                        .find_map(|offset| holding(&[(x, 1), (y, -1), (z, -1)], offset, values)),
                );
            }
        }
        found
    }
}

/// The sum less `offset`, if the model has that at 0 or above.
fn holding(summands: &[(Term, i32)], offset: i32, values: &FxHashMap<Term, Integer>) -> Option<Polynomial> {
    let value = summands.iter().fold(Integer::from(-offset), |sum, (x, sign)| sum + &values[x] * sign);
    let parts = summands
        .iter()
        .map(|&(x, sign)| (vec![x], sign.into()))
        .chain((offset != 0).then(|| (vec![], (-offset).into())));
    (value >= Integer::ZERO).then(|| parts.collect())
}

fn build(terms: &mut Terms, polynomial: &Polynomial) -> Term {
    let one = terms.int(1);
    let parts: Vec<(Term, Integer)> = polynomial
        .iter()
        .map(|(monomial, k)| {
            (monomial.iter().fold(one, |product, &factor| terms.multiply(product, factor)), k.clone())
        })
        .collect();
    terms.sum(parts)
}
