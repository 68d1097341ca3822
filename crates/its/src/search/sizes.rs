//! Size bounds, on demand. An expression is taken whole if that gives a small size, and else by its parts, or by what a
//! guard keeps it below.

use std::collections::BTreeSet;
use std::rc::Rc;

use quod_math::Ratio;

use super::Search;
use super::recurrences::Grain;
use super::synthesis::{Goal, Synthesis, Template, Unknowns};
use crate::check::Step;
use crate::check::graph::{EdgeId, NodeId, START};
use crate::check::guard::{Guard, Low};
use crate::check::size::Place;

use crate::poly::Monomial;
use crate::{Bound, Growth, Poly, Var};

const DEEPEST_QUERY: usize = 4000;
/// A size may lead to others of the same variables, but not on and on.
const MOST_DETOURS: usize = 5;
/// What it costs to use something of this size in a template.
pub fn price(size: Option<Bound>) -> Option<i64> {
    Some(match size?.growth() {
        Growth::Polynomial { degree, logs } => {
            (degree.to_f64() * 4.0 + logs.to_f64()).min(24.0).exp2() as i64
        }
        Growth::Exponential => 1 << 26,
    })
}

impl Search<'_> {
    /// Finds a size for `max(0, poly)`, as small as it readily can.
    pub(super) fn size(&mut self, place: Place, poly: &Poly) -> Option<Bound> {
        if !self.is_modest(poly.constant()) {
            return self.size_after_wrap(place, poly);
        }
        let node = match place {
            Place::Node(node) => node,
            Place::Edge(id) => self.graph()[id].from,
        };
        let component = self.components.get(&node);
        let topic = component
            .map_or((node, None), |it| (it.nodes[0], poly.variables().filter_map(|var| it.class(var)).max()));
        let is_circling = self.asking.iter().filter(|&&other| other == topic).count() >= MOST_DETOURS;
        if !poly.terms().is_empty()
            && place != Place::Node(START)
            && self.asking.len() < DEEPEST_QUERY
            && !is_circling
            && !self.meter.is_out()
        {
            // Only new counts in the component at hand can give a better answer than last time.
            let epoch =
                if self.open.as_ref().is_some_and(|open| open.has(node)) { self.epoch } else { u32::MAX };
            let (content, own) = poly.primitive();
            let asked = Rc::make_mut(self.asked.entry(place).or_default());
            let last = asked.insert(own.with_constant(Ratio::ZERO), (epoch, own.constant().clone()));
            self.meter.charge(30);
            let is_new = match last {
                None => true,
                Some((then, constant)) if constant == *own.constant() => {
                    then != epoch && !self.is_small(place, poly)
                }
                // A small size is soon found again, and more tightly. A large one is not worth a second search.
                Some((then, constant)) => {
                    let near = own.with_constant(constant).scaled(&content);
                    let is_reused = then == epoch && !self.is_small(place, &near);
                    if is_reused && self.checker.size(place, &near).is_some() {
                        self.attempt(Step::Parts(place, poly.clone(), vec![poly - &near, near]));
                    }
                    !is_reused && !self.is_small(place, poly)
                }
            };
            if is_new {
                self.asking.push(topic);
                match place {
                    Place::Node(node) => self.size_at_node(node, poly),
                    Place::Edge(id) => self.size_at_edge(id, poly),
                }
                self.asking.pop();
            }
        }
        self.checker.size(place, poly)
    }

    /// Where a value has wrapped, the guard may cancel the constant that this has added.
    fn size_after_wrap(&mut self, place: Place, poly: &Poly) -> Option<Bound> {
        let Place::Edge(id) = place else { return None };
        if self.checker.size(place, poly).is_none() && !poly.terms().is_empty() && !self.meter.is_out() {
            let (edge, node) = (self.edge(id), Place::Node(self.graph()[id].from));
            let upper = self.upper(&edge.guard, poly, &mut |this, term| price(this.size(node, term)))?;
            self.by_parts(place, poly, vec![upper]);
        }
        self.checker
            .size(place, poly)
            .filter(|size| self.largest.as_ref().is_none_or(|it| size.evaluate(&|_| 0.into()) <= it.to_f64()))
    }

    /// Finds the sizes in an amount.
    pub(super) fn lift(&mut self, id: EdgeId, amount: &Bound) -> Option<Bound> {
        amount.lift(&mut |poly| self.size(Place::Edge(id), poly))
    }

    fn is_small(&self, place: Place, poly: &Poly) -> bool {
        self.checker
            .size(place, poly)
            .is_some_and(|size| size.growth() <= Growth::power((poly.degree() as i64).into()))
    }

    /// Whether a number may stand in a bound.
    pub(super) fn is_modest(&self, number: &Ratio) -> bool {
        self.largest.as_ref().is_none_or(|largest| number <= largest)
    }

    /// A number that the guard keeps the polynomial at or below.
    pub(super) fn ceiling(&self, guard: &Guard, poly: &Poly) -> Option<Ratio> {
        match guard.low(&-poly, self.meter) {
            Low::Empty => Some(Ratio::ZERO),
            Low::At(low) => Some(-low).filter(|most| self.is_modest(most)),
            Low::Unknown => None,
        }
    }

    fn is_constant(&mut self, place: Place, guard: &Guard, poly: &Poly) -> bool {
        self.ceiling(guard, poly)
            .is_some_and(|most| self.attempt(Step::Parts(place, poly.clone(), vec![most.into()])))
    }

    fn size_at_edge(&mut self, id: EdgeId, poly: &Poly) {
        let (edge, place) = (self.edge(id), Place::Edge(id));
        if self.is_constant(place, &edge.guard, poly) {
            return;
        }
        let source = Place::Node(edge.from);
        if !poly.has_temporaries() {
            self.size(source, poly);
        } else if let Some(upper) = self.upper(&edge.guard, poly, &mut |_, _| Some(1)) {
            self.by_parts(place, poly, vec![upper]);
        }
        // The guard's own limit is often tighter than what holds at the node.
        if let Some(component) = self.components.get(&edge.from).cloned()
            && poly.variables().any(|var| component.class(var).is_some())
            && let Some(upper) = self.upper(&edge.guard, poly, &mut |_, term| {
                term.variables().all(|var| component.is_stable(var)).then_some(1)
            })
        {
            self.by_parts(place, poly, vec![upper]);
        }
        if !self.is_small(place, poly)
            && let Some(upper) =
                self.upper(&edge.guard, poly, &mut |this, term| price(this.size(source, term)))
        {
            self.by_parts(place, poly, vec![upper]);
        }
        if !self.is_small(place, poly) && (poly.terms().len() > 1 || poly.degree() > 1) {
            self.by_parts(place, poly, split(poly, |_| None::<()>));
        }
    }

    fn size_at_node(&mut self, node: NodeId, poly: &Poly) {
        let (place, invariant) = (Place::Node(node), self.graph()[node].invariant.clone());
        let Some(component) = self.components.get(&node).cloned() else { return };
        if self.is_constant(place, &invariant, poly) {
            return;
        }
        let classes: BTreeSet<usize> = poly.variables().filter_map(|var| component.class(var)).collect();
        if classes.is_empty() || poly.degree() == 1 {
            self.follow(&component, node, poly, if classes.len() > 1 { Grain::Mixed } else { Grain::Whole });
        }
        if self.is_small(place, poly) || classes.is_empty() && self.checker.size(place, poly).is_some() {
            return;
        }
        let by_class = split(poly, |product| (product.len() == 1).then(|| component.class(product[0])));
        if by_class.len() > 1 || poly.degree() > 1 {
            self.by_parts(place, poly, by_class);
        }
        if !self.is_small(place, poly) && poly.degree() == 1 && !classes.is_empty() {
            self.conserved(&component, node, poly);
        }
        if self.checker.size(place, poly).is_none() && poly.degree() == 1 {
            match poly.terms() {
                [_] if poly.constant().is_zero() => self.follow(&component, node, poly, Grain::Variables),
                _ => self.by_parts(place, poly, split(poly, |_| None::<()>)),
            }
        }
    }

    fn by_parts(&mut self, place: Place, poly: &Poly, parts: Vec<Poly>) {
        for part in &parts {
            if part != poly {
                self.size(place, part);
            }
            if let [(product, _)] = part.terms() {
                for &var in product.iter().filter(|_| product.len() > 1) {
                    [Poly::from(var), -Poly::from(var)].iter().for_each(|side| _ = self.size(place, side));
                }
            }
        }
        self.attempt(Step::Parts(place, poly.clone(), parts));
    }

    /// The cheapest polynomial in state variables that the guard keeps at or above `poly`.
    pub(super) fn upper(
        &mut self,
        guard: &Guard,
        poly: &Poly,
        price: &mut dyn FnMut(&mut Self, &Poly) -> Option<i64>,
    ) -> Option<Poly> {
        // The limit of a type would be the cheapest of all, and then be refused.
        let modest = guard.atoms().iter().filter(|atom| self.is_modest(atom.constant()));
        let without_limits =
            (modest.clone().count() < guard.atoms().len()).then(|| Guard::new(modest.cloned()));
        let guard = without_limits.as_ref().unwrap_or(guard);
        let mut related: BTreeSet<&Monomial> = poly.terms().iter().map(|term| &term.0).collect();
        loop {
            let touching =
                guard.atoms().iter().filter(|atom| atom.terms().iter().any(|term| related.contains(&term.0)));
            let (before, more) =
                (related.len(), Vec::from_iter(touching.flat_map(Poly::terms).map(|term| &term.0)));
            self.meter.charge(4 * guard.atoms().len());
            related.extend(more);
            if related.len() == before {
                break;
            }
        }
        let basis =
            related.into_iter().filter(|product| !product.iter().any(|var| var.is_temporary())).cloned();
        let mut unknowns = Unknowns::default();
        let template = unknowns.function(&Vec::from_iter(basis), |term| price(self, term));
        let mut synthesis = Synthesis::new(unknowns, self.meter);
        let goal = Goal::new(guard, template.clone().plus(&Ratio::NEG_ONE, &Template::fixed(poly.clone())));
        synthesis.require([goal]).then_some(())?;
        let terms = synthesis.value(&template).with_constant(Ratio::ZERO);
        Some(terms.with_constant(self.ceiling(guard, &(poly - &terms))?))
    }
}

/// The terms in groups, and the constant if it is positive. A term with no `group` stands alone.
fn split<G: PartialEq>(poly: &Poly, group: impl Fn(&[Var]) -> Option<G>) -> Vec<Poly> {
    let mut parts: Vec<(Option<G>, Poly)> = vec![];
    for (product, factor) in poly.terms() {
        let (key, term) = (group(product), Poly::of(product).scaled(factor));
        match parts.iter_mut().find(|part| key.is_some() && part.0 == key) {
            Some(part) => part.1 = &part.1 + term,
            None => parts.push((key, term)),
        }
    }
    let constant = (poly.constant().sign() > 0).then(|| poly.constant().clone().into());
    parts.into_iter().map(|part| part.1).chain(constant).collect()
}
