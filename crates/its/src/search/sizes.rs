//! Size bounds, on demand. An expression is followed backwards until it meets the start, a limit in a guard, or itself.
//! The cycles that this gives are those of the result variable graph (Brockschmidt et al., TOPLAS 2016), but on whole
//! expressions, as with difference constraints (Sinn, Zuleger and Veith, JAR 2017). So `hi - lo` stays together, and a
//! rotation comes back to where it began.

use std::collections::BTreeSet;
use std::rc::Rc;

use quod_math::Ratio;

use super::Search;
use super::component::Component;
use super::synthesis::{Goal, Synthesis, Template, Unknowns};
use crate::check::Step;
use crate::check::graph::{EdgeId, NodeId, START, components};
use crate::check::guard::{Guard, Low};
use crate::check::size::{Effect, Place, Recurrence};
use crate::check::total::Scope;
use crate::poly::Monomial;
use crate::{Bound, Growth, Poly, Var};

const DEEPEST_QUERY: usize = 4000;
/// A size may lead to others of the same variables, but not on and on.
const MOST_DETOURS: usize = 5;
/// A rotation of integers in a few variables is back within so many rounds.
const MOST_MEMBERS_AT_A_NODE: usize = 12;
const MOST_RIVALS: usize = 3;

/// How an expression is followed round a loop.
#[derive(Clone, Copy, PartialEq)]
enum Grain {
    /// Whole, and never scaled up.
    Mixed,
    /// Whole. Its variables are of one class.
    Whole,
    Variables,
}

type Members = Vec<(NodeId, Poly, Vec<Effect>)>;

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

    /// Finds the sizes in an amount.
    pub(super) fn lift(&mut self, id: EdgeId, amount: &Bound) -> Option<Bound> {
        amount.lift(&mut |poly| self.size(Place::Edge(id), poly))
    }

    fn is_small(&self, place: Place, poly: &Poly) -> bool {
        self.checker
            .size(place, poly)
            .is_some_and(|size| size.growth() <= Growth::power((poly.degree() as i64).into()))
    }

    /// A number that the guard keeps the polynomial at or below.
    pub(super) fn ceiling(&self, guard: &Guard, poly: &Poly) -> Option<Ratio> {
        match guard.low(&-poly, self.meter) {
            Low::Empty => Some(Ratio::ZERO),
            Low::At(low) => {
                Some(-low).filter(|most| self.largest.as_ref().is_none_or(|largest| most <= largest))
            }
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
    fn upper(
        &mut self,
        guard: &Guard,
        poly: &Poly,
        price: &mut dyn FnMut(&mut Self, &Poly) -> Option<i64>,
    ) -> Option<Poly> {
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

    /// Follows an expression backwards through a component, and proves what that gives.
    fn follow(&mut self, component: &Component, node: NodeId, poly: &Poly, grain: Grain) {
        let mut members = vec![(node, poly.clone(), vec![])];
        for at in 0.. {
            let Some((node, poly, _)) = members.get(at).cloned() else { break };
            for id in self.graph()[node].ins.clone() {
                let Some(effect) = self.effect(component, &mut members, id, &poly, grain) else { return };
                members[at].2.push(effect);
            }
        }
        self.prove_members(members);
    }

    /// What an edge makes of a member. It may add members.
    fn effect(
        &mut self,
        component: &Component,
        members: &mut Members,
        id: EdgeId,
        poly: &Poly,
        grain: Grain,
    ) -> Option<Effect> {
        let edge = self.edge(id);
        let mut after = edge.after(poly).filter(|_| !self.meter.is_out())?;
        self.meter.charge(40 + 4 * members.len());
        let reset = |value: Poly| Some(Effect { carried: vec![], rest: vec![value] });
        let carry = |at: usize, factor: Ratio, rest: Poly| {
            Some(Effect { carried: vec![(vec![at], factor)], rest: vec![rest] })
        };
        if !component.has(edge.from) || after.terms().is_empty() {
            return reset(after);
        }
        let rivals: Vec<(usize, Poly)> = members
            .iter()
            .enumerate()
            .filter(|it| it.1.0 == edge.from)
            .map(|(at, it)| (at, it.1.clone()))
            .collect();
        let alike = rivals.iter().filter(|rival| rival.1.terms() == after.terms());
        let steps = alike.chain(rivals.iter().take(MOST_RIVALS));
        let step =
            steps.filter_map(|(at, rival)| Some((self.ceiling(&edge.guard, &(&after - rival))?, *at))).min();
        if let Some((_, at)) = step.as_ref().filter(|step| step.0.sign() <= 0) {
            return carry(*at, Ratio::ONE, Poly::ZERO);
        }
        let classes: BTreeSet<usize> = poly.variables().filter_map(|var| component.class(var)).collect();
        let is_own = |var: Var| component.class(var).is_some_and(|class| classes.contains(&class));
        if !classes.is_empty() && !after.has_temporaries() && !after.variables().any(is_own) {
            return reset(after);
        }
        if !classes.is_empty() && (after != *poly || !rivals.is_empty()) {
            let mut lower =
                |_: &mut Self, term: &Poly| match term.variables().all(|var| component.is_stable(var)) {
                    true => Some(1),
                    false => term
                        .variables()
                        .all(|var| component.class(var) < classes.first().copied())
                        .then_some(8),
                };
            if let Some(limit) = self.upper(&edge.guard, &after, &mut lower)
                && let Some(size) = self.size(Place::Edge(id), &limit)
            {
                let rising = self.checker.count(Scope::Path, id).filter(|_| step.is_some());
                if rising.is_none_or(|count| size.growth() <= count.growth()) {
                    return reset(limit);
                }
            }
        }
        if let Some((step, at)) = step {
            return carry(at, Ratio::ONE, step.into());
        }
        let is_carried = |product: &[Var]| classes.is_empty() || product.iter().any(|&var| is_own(var));
        if after.has_temporaries() {
            after = self.upper(&edge.guard, &after, &mut |_, _| Some(1)).unwrap_or(after);
        }
        let own = after.filtered(is_carried);
        if own.has_temporaries() || rivals.len() >= MOST_MEMBERS_AT_A_NODE {
            return None;
        }
        let mut member = |poly: Poly| {
            members.iter().position(|it| it.0 == edge.from && it.1 == poly).unwrap_or_else(|| {
                members.push((edge.from, poly, vec![]));
                members.len() - 1
            })
        };
        if own == Poly::ZERO {
            reset(after)
        } else if grain == Grain::Variables {
            let mut carried = vec![];
            for (product, factor) in own.terms() {
                let known = |&var: &Var| {
                    [1, -1]
                        .into_iter()
                        .find(|&sign| edge.guard.entails(&(Poly::from(var) * sign), self.meter))
                };
                let mut signs: Vec<i64> = product.iter().map(|var| known(var).unwrap_or(1)).collect();
                let open: Vec<usize> =
                    (0..product.len()).filter(|&at| known(&product[at]).is_none()).collect();
                match open.first() {
                    _ if signs.iter().product::<i64>() == factor.sign() => {}
                    Some(&at) => signs[at] = -1,
                    None => continue,
                }
                for &at in open.iter().filter(|_| product.len() > 1) {
                    member(Poly::from(product[at]) * -signs[at]);
                }
                carried.push((
                    product.iter().zip(signs).map(|(&var, sign)| member(Poly::from(var) * sign)).collect(),
                    factor.abs(),
                ));
            }
            Some(Effect { carried, rest: vec![after - own] })
        } else if classes.is_empty() || rivals.is_empty() && after.degree() == 1 && !after.has_temporaries() {
            carry(member(after), Ratio::ONE, Poly::ZERO)
        } else if own.degree() > 1 {
            None
        } else {
            let (content, shape) = own.primitive();
            let top =
                |poly: &Poly| poly.filtered(|product| component.class(product[0]) == classes.last().copied());
            let multiple = rivals.iter().find_map(|(at, rival)| {
                let (its, same) = rival.filtered(is_carried).primitive();
                (same == shape).then(|| (*at, &content / its, rival))
            });
            match multiple {
                Some((_, factor, _)) if factor > Ratio::ONE && grain == Grain::Mixed => None,
                // The lower classes would pile up without end.
                None if grain == Grain::Mixed && rivals.iter().any(|rival| top(&rival.1) == top(&own)) => {
                    None
                }
                Some((at, factor, rival)) => carry(at, factor.clone(), after.plus(&-factor, rival)),
                None => carry(member(own.clone()), Ratio::ONE, after - own),
            }
        }
    }

    /// Proves the cycles of members one by one, each from those that it depends on.
    fn prove_members(&mut self, members: Members) {
        let uses = |at: usize| {
            Vec::from_iter(members[at].2.iter().flat_map(|it| &it.carried).flat_map(|it| it.0.clone()))
        };
        let arcs = (0..members.len()).flat_map(|at| uses(at).into_iter().map(move |used| (used, at)));
        // A product needs a limit on both sides of each factor, so its members stay together.
        let has_product =
            members.iter().flat_map(|it| &it.2).flat_map(|it| &it.carried).any(|it| it.0.len() > 1);
        let ring = (0..members.len()).filter(|_| has_product).map(|at| (at, (at + 1) % members.len()));
        for cycle in components(members.len(), arcs.chain(ring)) {
            let mut proved = vec![];
            for &at in &cycle {
                let (node, poly, mut effects) = members[at].clone();
                for (id, Effect { carried, rest }) in
                    self.graph()[node].ins.clone().into_iter().zip(&mut effects)
                {
                    rest.retain(|part| *part != Poly::ZERO);
                    for (product, factor) in std::mem::take(carried) {
                        match product.iter().map(|used| cycle.iter().position(|own| own == used)).collect() {
                            Some(renumbered) => carried.push((renumbered, factor)),
                            None => rest.push(
                                product.iter().fold(factor.into(), |all: Poly, &used| all * &members[used].1),
                            ),
                        }
                    }
                    for part in rest.iter() {
                        let known =
                            self.checker.size(Place::Edge(id), part).filter(|_| cycle.len() < members.len());
                        if known.or_else(|| self.size(Place::Edge(id), part)).is_none() {
                            return;
                        }
                    }
                    if !carried.is_empty() {
                        rest.iter().for_each(|part| self.series(Scope::Path, id, part));
                    }
                }
                proved.push((node, poly, effects));
            }
            if !self.attempt(Step::Recurrence(Recurrence { members: proved })) {
                return;
            }
        }
    }

    /// Looks for a function above the expression that the frequent edges do not raise, such as `moved + left`.
    fn conserved(&mut self, component: &Component, node: NodeId, poly: &Poly) {
        let Some(functions) = self.dominating(component, node, poly) else { return };
        let position = |node: NodeId| functions.keys().position(|own| *own == node);
        let mut members = vec![];
        for (&target, function) in &functions {
            let mut effects = vec![];
            for id in self.graph()[target].ins.clone() {
                let edge = self.edge(id);
                let Some(after) = edge.after(function) else { return };
                let rise = functions
                    .get(&edge.from)
                    .and_then(|before| self.rise(Scope::Path, id, before, &after, false));
                effects.push(match rise.zip(position(edge.from)) {
                    Some((rise, at)) => Effect { carried: vec![(vec![at], Ratio::ONE)], rest: vec![rise] },
                    None => Effect { carried: vec![], rest: vec![after] },
                });
            }
            members.push((target, function.clone(), effects));
        }
        self.prove_members(members);
        self.attempt(Step::Parts(Place::Node(node), poly.clone(), vec![functions[&node].clone()]));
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
