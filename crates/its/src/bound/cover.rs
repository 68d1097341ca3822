//! Shows that a bound is within one that somebody has stated, and fills that one's unknown constants.
//!
//! The bound is first rounded up into the factors that the statement has. Then each of its terms goes to a term of the
//! statement that is at least as large.

use std::sync::Arc;

use quod_math::{Linear, Ratio};

use super::{Bound, Factor, Names, Product};
use crate::Poly;

/// Of a bound in a logarithm in a power, and so on.
const MOST_NESTING: u32 = 4;

impl Bound {
    /// Some `c`, one for each shape, with `self <= fixed + sum of c * shape`. `None` if none is plain.
    pub fn cover(&self, fixed: &Bound, shapes: &[Bound], names: &dyn Names) -> Option<Vec<Ratio>> {
        Statement::new(fixed, shapes, names, 0).cover(self, false)
    }

    /// Whether it grows no faster than `order` once every size is large.
    pub fn is_in(&self, order: &Bound, names: &dyn Names) -> bool {
        let shapes: Vec<Bound> = order.terms().chain([1.into()]).collect();
        Statement::new(&Bound::zero(), &shapes, names, 0).cover(self, true).is_some()
    }
}

struct Statement<'a> {
    fixed: &'a Bound,
    shapes: &'a [Bound],
    factors: Vec<&'a Factor>,
    names: &'a dyn Names,
    nesting: u32,
}

fn parts(bound: &Bound) -> impl Iterator<Item = (Product, Ratio)> {
    let constant = Some((vec![], bound.sum.constant.clone())).filter(|part| !part.1.is_zero());
    bound.sum.terms.iter().cloned().chain(constant)
}

impl<'a> Statement<'a> {
    fn new(fixed: &'a Bound, shapes: &'a [Bound], names: &'a dyn Names, nesting: u32) -> Statement<'a> {
        let products = shapes.iter().chain([fixed]).flat_map(|bound| &bound.sum.terms);
        Statement {
            fixed,
            shapes,
            factors: products.flat_map(|term| &term.0).map(|it| &**it).collect(),
            names,
            nesting,
        }
    }

    fn cover(&self, bound: &Bound, are_large: bool) -> Option<Vec<Ratio>> {
        let mut needs: Vec<_> = parts(&self.rewrite(bound)?).collect();
        let (mut room, mut constants): (Vec<_>, _) =
            (parts(self.fixed).collect(), vec![Ratio::ZERO; self.shapes.len()]);
        room.sort_by_key(|part| part.0.len());
        let growth = |product: &Product| {
            product.iter().map(|it| Bound::of((**it).clone())).fold(Bound::from(1), |a, b| a * b).growth()
        };
        while let Some(at) = (0..needs.len()).max_by_key(|&at| (growth(&needs[at].0), needs[at].0.len())) {
            let (product, mut need) = needs.swap_remove(at);
            let slack = |large: &Product| excess(&product, large, are_large);
            let mut spill = Ratio::ZERO;
            for (large, left) in &mut room {
                if let Some(excess) = slack(large) {
                    let taken = need.clone().min(left.clone());
                    (need, *left, spill) = (need - &taken, &*left - &taken, spill + taken * excess);
                }
            }
            if !need.is_zero() {
                let offers = self
                    .shapes
                    .iter()
                    .enumerate()
                    .flat_map(|(index, shape)| parts(shape).map(move |part| (index, part)));
                let offers = offers.filter_map(|(index, (large, times))| {
                    Some((growth(&large), slack(&large)?, index, times))
                });
                let (_, excess, index, times) = offers.min()?;
                // The other terms of the shape come with it.
                let more = &need / &times;
                room.extend(parts(&self.shapes[index].scaled(&more)));
                let own =
                    room.iter_mut().rfind(|part| part.1 == need && slack(&part.0) == Some(excess.clone()))?;
                (own.1, spill) = (Ratio::ZERO, spill + need * excess);
                constants[index] += more;
            }
            needs.extend((!spill.is_zero()).then_some((vec![], spill)));
        }
        Some(constants)
    }

    /// A bound that is no less, with only the factors of the statement if it can.
    fn rewrite(&self, bound: &Bound) -> Option<Bound> {
        let term = |(product, times): (Product, Ratio)| {
            product
                .iter()
                .try_fold(Bound::from(times), |term, factor| Some(term * self.rewrite_factor(factor)?))
        };
        parts(bound).map(term).sum()
    }

    fn rewrite_factor(&self, factor: &Factor) -> Option<Bound> {
        let own = || Bound::of(factor.clone());
        if self.factors.contains(&factor) {
            return Some(own());
        }
        let stated =
            |larger: &dyn Fn(&Factor) -> Option<Bound>| self.factors.iter().find_map(|it| larger(it));
        match factor {
            Factor::Positive(poly) | Factor::Absolute(poly) => {
                let is_absolute = matches!(factor, Factor::Absolute(_));
                let above = |other: &Factor| match other {
                    Factor::Positive(large) | Factor::Absolute(large)
                        if !is_absolute && poly.terms().len() > 1 =>
                    {
                        let is_natural = |(monomial, times): &(crate::poly::Monomial, Ratio)| {
                            times.sign() > 0 && monomial.iter().all(|&var| self.names.is_natural(var))
                        };
                        let gap = large - poly;
                        gap.terms()
                            .iter()
                            .all(is_natural)
                            .then(|| Bound::of(other.clone()) + (-gap.constant()).into())
                    }
                    _ => None,
                };
                stated(&above).or_else(|| Some(self.split(poly, is_absolute)))
            }
            Factor::Log(inner) => {
                let above = |other: &Factor| {
                    let Factor::Log(large) = other else { return None };
                    let [times, more] = self.within(inner, large)?;
                    Some(Bound::of(other.clone()) + Bound::from(times + more).log2())
                };
                stated(&above).or_else(|| self.rewrite(inner))
            }
            Factor::Power(inner, exponent) => {
                let above = |other: &Factor| match other {
                    Factor::Power(large, power) if power >= exponent => {
                        let [times, more] = self.within(inner, large)?;
                        let scale = (times + more).max(Ratio::ONE).pow(exponent.ceil().to_f64() as usize);
                        Some((Bound::of(other.clone()) + 1.into()).scaled(&scale))
                    }
                    _ => None,
                };
                let whole = || {
                    Some(
                        (self.rewrite(inner)? + Bound::from(i64::from(!exponent.is_integer())))
                            .pow(&exponent.ceil()),
                    )
                };
                stated(&above).or_else(whole)
            }
            Factor::Exponential(base, exponent) => stated(&|other| {
                let Factor::Exponential(large_base, large) = other else { return None };
                let ([times, more], base) = (self.within(exponent, large)?, base.as_constant()?);
                (times <= Ratio::ONE && base <= large_base.as_constant()?)
                    .then(|| Bound::of(other.clone()) * Bound::from(base.clone()).raised_to(&more.into()))
            }),
        }
    }

    /// Some `a` and `b` with `small <= a * large + b`.
    fn within(&self, small: &Bound, large: &Bound) -> Option<[Ratio; 2]> {
        let (nothing, shapes) = (Bound::zero(), [large.clone(), 1.into()]);
        let inner = Statement::new(&nothing, &shapes, self.names, self.nesting + 1);
        (self.nesting < MOST_NESTING).then(|| inner.cover(small, false))??.try_into().ok()
    }

    /// A sum of products of single variables that is at least a polynomial, or its magnitude.
    fn split(&self, poly: &Poly, is_absolute: bool) -> Bound {
        let term = |(monomial, times): &(crate::poly::Monomial, Ratio)| {
            let is_natural = monomial.iter().all(|&var| self.names.is_natural(var));
            let size = |&var: &crate::Var| {
                let signed = Factor::Positive(Poly::from(var).scaled(&times.sign().into()));
                match () {
                    _ if self.names.is_natural(var) => Bound::positive(var),
                    _ if monomial.len() == 1 && !is_absolute && self.factors.contains(&&signed) => {
                        Bound::of(signed)
                    }
                    _ => Bound::absolute(var),
                }
            };
            let product = monomial.iter().map(size).fold(Bound::from(times.abs()), |a, b| a * b);
            if is_natural && times.sign() < 0 && !is_absolute { Bound::zero() } else { product }
        };
        let constant = if is_absolute { poly.constant().abs() } else { poly.constant().clone() };
        poly.terms().iter().map(term).sum::<Bound>() + Bound::new(Linear::constant(constant.max(Ratio::ZERO)))
    }
}

/// The most by which `small` can be above `large`, if that is plain. Where sizes `are_large`, no factor is below 1.
fn excess(small: &Product, large: &Product, are_large: bool) -> Option<Ratio> {
    let mut others: Vec<&Arc<Factor>> = large.iter().collect();
    for factor in small {
        others.swap_remove(others.iter().position(|other| *other == factor)?);
    }
    let is_whole = |factor: &Factor| matches!(factor, Factor::Positive(poly) | Factor::Absolute(poly) if poly.is_integral());
    others.into_iter().try_fold(Ratio::ZERO, |excess, other| match &**other {
        Factor::Exponential(..) => Some(excess),
        _ if are_large || is_whole(other) && small.contains(other) => Some(excess),
        // Only for a size of 1 is its logarithm below 1.
        Factor::Log(inner)
            if small.iter().all(|it| is_whole(it) && *inner == Bound::of((**it).clone()))
                && !small.is_empty() =>
        {
            Some(Ratio::ONE)
        }
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use quod_math::Int;

    use super::*;
    use crate::Var;

    /// Only the first variable can be negative.
    struct Sizes;

    impl Names for Sizes {
        fn name(&self, var: Var) -> String {
            format!("x{}", var.index())
        }

        fn is_natural(&self, var: Var) -> bool {
            var.index() > 0
        }
    }

    fn random(rng: &mut fastrand::Rng, depth: u32) -> Bound {
        let variable = |rng: &mut fastrand::Rng| Poly::from(Var::state(rng.u32(..3)));
        match if depth == 0 { rng.u8(..5) } else { rng.u8(..10) } {
            0 => rng.i64(1..4).into(),
            1 | 2 => Bound::positive(variable(rng)),
            3 => Bound::absolute(variable(rng)),
            4 => {
                Bound::positive(variable(rng).scaled(&rng.i64(1..3).into()) - variable(rng) + rng.i64(-2..3))
            }
            5 => random(rng, depth - 1) + random(rng, depth - 1),
            6 => random(rng, depth - 1) * random(rng, depth - 1),
            7 => random(rng, depth - 1).log2(),
            8 => random(rng, depth - 1).pow(&Ratio::new(1, 2)),
            _ => Bound::from(2).raised_to(&random(rng, 0)),
        }
    }

    #[test]
    fn a_cover_holds_at_every_point() {
        let (mut rng, mut covered) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..6000 {
            let (bound, fixed) = (random(&mut rng, 2), random(&mut rng, 1));
            let shapes = [random(&mut rng, 2), random(&mut rng, 1), rng.i64(0..2).into()];
            let Some(constants) = bound.cover(&fixed, &shapes, &Sizes) else { continue };
            let stated =
                shapes.iter().zip(&constants).map(|(shape, times)| shape.scaled(times)).sum::<Bound>()
                    + fixed;
            covered += usize::from(bound.as_constant().is_none());
            for _ in 0..60 {
                let point = [rng.i64(-9..9), rng.i64(0..4), rng.i64(0..40)];
                let at = |bound: &Bound| bound.evaluate(&|var| Int::from(point[var.index() as usize]));
                assert!(
                    at(&bound) <= at(&stated) * (1.0 + 1e-6),
                    "{bound:?} is above {stated:?} at {point:?}"
                );
            }
        }
        assert!(covered > 500, "{covered}");
    }
}
