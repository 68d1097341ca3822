//! Follows an expression backwards until it meets an entry, a limit in a guard, or itself. The cycles that this gives
//! are those of the result variable graph (Brockschmidt et al., TOPLAS 2016), but on whole expressions, as with
//! difference constraints (Sinn, Zuleger and Veith, JAR 2017). So `hi - lo` stays together, and a rotation comes back
//! to where it began.

use std::collections::BTreeSet;

use quod_math::Ratio;

use super::Search;
use super::component::Component;
use crate::check::Step;
use crate::check::graph::{EdgeId, NodeId, components};
use crate::check::size::{Effect, Place, Recurrence};
use crate::check::total::Scope;
use crate::{Poly, Var};

/// A rotation of integers in a few variables is back within so many rounds.
const MOST_MEMBERS_AT_A_NODE: usize = 12;
const MOST_RIVALS: usize = 3;

/// How an expression is followed round a loop.
#[derive(Clone, Copy, PartialEq)]
pub enum Grain {
    /// Whole, and never scaled up.
    Mixed,
    /// Whole. Its variables are of one class.
    Whole,
    Variables,
}

type Members = Vec<(NodeId, Poly, Vec<Effect>)>;

impl Search<'_> {
    /// Follows an expression backwards through a component, and proves what that gives.
    pub(super) fn follow(&mut self, component: &Component, node: NodeId, poly: &Poly, grain: Grain) {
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
                        let known = self
                            .checker
                            .size(Place::Edge(id), part)
                            .filter(|_| cycle.len() < members.len() && self.is_modest(part.constant()));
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
    pub(super) fn conserved(&mut self, component: &Component, node: NodeId, poly: &Poly) {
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
