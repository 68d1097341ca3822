//! Facts of the form: at a node, or whenever an edge fires, an expression is at most a bound in the values at the
//! start.

use std::collections::BTreeMap;
use std::rc::Rc;

use quod_math::Ratio;
use rustc_hash::FxHashMap;

use super::graph::{EdgeId, NodeId, START};
use super::total::{MOST_WEIGHT, NO_TOTAL, Scope, Sum};
use super::{Checked, Checker, TOO_LARGE, require};
use crate::{Bound, Poly, Var};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Place {
    Node(NodeId),
    /// In the values before it, and its temporaries.
    Edge(EdgeId),
}

/// By place and primitive polynomial.
#[derive(Clone, Default)]
pub struct Sizes(FxHashMap<Place, Rc<FxHashMap<Poly, Bound>>>);

/// Some expressions at nodes, each with what every edge into its node makes of it.
#[derive(Clone, Debug)]
pub struct Recurrence {
    pub members: Vec<(NodeId, Poly, Vec<Effect>)>,
}

/// After an edge, an expression is at most the sum of all this.
#[derive(Clone, Debug, Default)]
pub struct Effect {
    /// Products of members at the edge's source, by position, with a positive factor each. In a product of several,
    /// each must be at least 0, or its negation a member too.
    pub carried: Vec<(Vec<usize>, Ratio)>,
    /// Expressions whose sizes at the edge are known.
    pub rest: Vec<Poly>,
}

pub(super) const NO_SIZE: &str = "an expression has no size";

impl Checker<'_> {
    /// The most that `max(0, poly)` can be there.
    pub fn size(&self, place: Place, poly: &Poly) -> Option<Bound> {
        if let Some(value) = poly.as_constant() {
            return Some(value.clone().into());
        }
        if place == Place::Node(START) && !poly.has_temporaries() {
            // Bounds that differ only by a constant then share their factor.
            let surplus = poly.constant().clone().max(Ratio::ZERO);
            return Some(Bound::positive(poly - Poly::from(surplus.clone())) + surplus.into());
        }
        let (content, primitive) = poly.primitive();
        let own = self
            .sizes
            .0
            .get(&place)
            .and_then(|known| known.get(&primitive))
            .map(|size| size.scaled(&content));
        let at_source = match place {
            Place::Edge(id) if !poly.has_temporaries() => {
                self.size(Place::Node(self.graph.edge(id)?.from), poly)
            }
            _ => None,
        };
        own.into_iter().chain(at_source).reduce(|a, b| if b.is_better_than(&a) { b } else { a })
    }

    /// The most that an amount in the values at an edge can be.
    pub fn lift(&self, edge: EdgeId, amount: &Bound) -> Option<Bound> {
        amount.lift(&mut |poly| self.size(Place::Edge(edge), poly))
    }

    fn learn(&mut self, place: Place, poly: &Poly, size: &Bound) {
        self.meter.charge(20 + 4 * size.weight());
        if size.weight() <= MOST_WEIGHT
            && self.size(place, poly).is_none_or(|known| size.is_better_than(&known))
        {
            let (content, primitive) = poly.primitive();
            Rc::make_mut(self.sizes.0.entry(place).or_default())
                .insert(primitive, size.scaled(&(Ratio::ONE / content)));
        }
    }

    pub(super) fn parts(&mut self, place: Place, poly: &Poly, parts: &[Poly]) -> Checked {
        let guard = match place {
            Place::Node(id) => &self.inner(id, [poly])?.invariant,
            Place::Edge(id) => &self.edge(id)?.guard,
        };
        require(
            guard.entails(&(parts.iter().cloned().sum::<Poly>() - poly), self.meter),
            "the parts may be less",
        )?;
        let of = |part: &Poly| {
            let by_factors = match part.terms() {
                [(product, factor)] if product.len() > 1 && part.constant().sign() <= 0 => {
                    self.product(place, product, factor)
                }
                _ => None,
            };
            self.size(place, part)
                .into_iter()
                .chain(by_factors)
                .reduce(|a, b| if b.is_better_than(&a) { b } else { a })
        };
        let size = parts.iter().map(of).sum::<Option<Bound>>().ok_or(NO_SIZE)?;
        self.learn(place, poly, &size);
        Ok(())
    }

    /// The size of a product of variables, from how far each can be above 0 and below it.
    fn product(&self, place: Place, variables: &[Var], factor: &Ratio) -> Option<Bound> {
        let times = |a: &Option<Bound>, b: &Option<Bound>| match (a, b) {
            (Some(zero), _) | (_, Some(zero)) if zero.is_zero() => Some(Bound::zero()),
            _ => Some(a.as_ref()? * b.as_ref()?),
        };
        let either = |a: Option<Bound>, b: Option<Bound>| Some(a?.join(&b?));
        let (mut above, mut below) = (Some(Bound::from(factor.clone())), Some(Bound::from(-factor)));
        for &var in variables {
            let [mut up, mut down] = [Poly::from(var), -Poly::from(var)].map(|side| self.size(place, &side));
            if [&up, &down].iter().all(|side| side.as_ref().is_some_and(|size| !size.is_zero())) {
                up = either(up, down);
                down = up.clone();
            }
            (above, below) = (
                either(times(&above, &up), times(&below, &down)),
                either(times(&above, &down), times(&below, &up)),
            );
        }
        above
    }

    /// Let M be the greatest member at the run's node. An edge makes it at most `max(reset, factor * M^power + step)`.
    /// So with powers of 1, it stays below the greatest reset plus all steps, times all factors.
    pub(super) fn recurrence(&mut self, Recurrence { members }: &Recurrence) -> Checked {
        let (mut reset, mut edges) = (Bound::zero(), BTreeMap::new());
        for (node, poly, effects) in members {
            let ins = &self.inner(*node, [poly])?.ins;
            require(ins.len() == effects.len(), "each edge needs an effect")?;
            for (&id, Effect { carried, rest }) in ins.iter().zip(effects) {
                let edge = &self.graph[id];
                let mut most: Poly = rest.iter().cloned().sum();
                for (product, factor) in carried {
                    require(factor.sign() > 0 && !product.is_empty(), "a member is turned round")?;
                    let mut term = Poly::from(factor.clone());
                    for &at in product {
                        let member =
                            members.get(at).filter(|member| member.0 == edge.from).ok_or("no such member")?;
                        let is_opposite =
                            |other: &(NodeId, Poly, _)| other.0 == member.0 && other.1 == -&member.1;
                        if product.len() > 1 && !members.iter().any(is_opposite) {
                            self.show(edge, &member.1, "a member of a product may be negative")?;
                        }
                        term = term.times(&member.1).ok_or(TOO_LARGE)?;
                    }
                    most = most + term;
                }
                self.show(
                    edge,
                    &(most - edge.after(poly).ok_or(TOO_LARGE)?),
                    "an edge has a greater effect",
                )?;
                let amount: Bound = rest.iter().map(Bound::positive).sum();
                if carried.is_empty() {
                    reset = reset.join(&self.lift(id, &amount).ok_or(NO_SIZE)?);
                } else {
                    let (step, factor, power) = edges.entry(id).or_insert((Bound::zero(), Ratio::ONE, 1));
                    *step = step.join(&amount);
                    *factor = factor.clone().max(carried.iter().map(|part| part.1.clone()).sum());
                    *power = carried.iter().map(|part| part.0.len()).fold(*power, usize::max);
                }
            }
        }
        let mut steps = Sum::default();
        for (&id, (step, ..)) in &edges {
            self.add_up(&mut steps, Scope::Path, id, step).ok_or(NO_TOTAL)?;
        }
        let raising = edges.iter().filter(|edge| edge.1.2 > 1);
        let mut size = reset + self.value(&steps) + i64::from(raising.clone().next().is_some()).into();
        let scaling = edges.iter().filter(|edge| edge.1.1 > Ratio::ONE);
        if let Some(factor) = scaling.clone().map(|edge| &edge.1.1).max() {
            let firings = self.count_all(Scope::Path, scaling.map(|edge| *edge.0))?;
            // Whole powers multiply out, so the terms of later bounds can still be collected.
            size = size * Bound::from(factor.clone()).raised_in_steps(&firings, &Ratio::ONE);
        }
        // Above 1, a power that comes last does more than one that comes earlier.
        if let Some(power) = raising.clone().map(|edge| edge.1.2 as i64).max() {
            let firings = self.count_all(Scope::Path, raising.map(|edge| *edge.0))?;
            size = size.raised_to(&Bound::from(power).raised_to(&firings));
        }
        members.iter().for_each(|(node, poly, _)| self.learn(Place::Node(*node), poly, &size));
        Ok(())
    }
}
