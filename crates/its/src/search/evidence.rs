//! Signs that a component's bound cannot be better, so that no effort goes into rewriting it. Cycles are accelerated
//! into single edges, as in LoAT (Frohn and Giesl, IJCAR 2022). This proves nothing: it takes the guards of the entries
//! for all that is known, and asks only whether linear programs have solutions.

use std::collections::BTreeMap;

use quod_math::Ratio;

use super::component::Component;
use crate::check::compose;
use crate::check::graph::{Edge, Graph, NodeId};
use crate::check::guard::Guard;
use crate::meter::Meter;
use crate::{Poly, Var};

/// So many rounds stand for a number that grows with the input.
const MANY: i64 = 1 << 40;
/// The degree of a loop that never ends.
pub const ENDLESS: usize = 100;
const LONGEST_WALK: usize = 5;
const MOST_WALKS: usize = 40;
const MOST_LOOPS_AT_A_NODE: usize = 3;
const MOST_STRENGTHENINGS: usize = 3;

/// Some steps as one edge, and the power of n in how many they are.
type Walk = (Edge, usize);

struct Explorer<'e> {
    graph: &'e Graph,
    component: &'e Component,
    /// Accelerated cycles, the highest degree first.
    loops: BTreeMap<NodeId, Vec<Walk>>,
    meter: &'e Meter<'e>,
}

/// Whether some run seems to take n to this power of steps in the component.
pub fn reaches(graph: &Graph, component: &Component, degree: usize, meter: &Meter) -> bool {
    let mut this = Explorer { graph, component, loops: BTreeMap::new(), meter };
    for round in 1..=if degree == ENDLESS { 2 } else { degree } {
        let mut found = vec![];
        for &node in &component.nodes {
            let stay = Edge {
                from: node,
                to: node,
                guard: Guard::default(),
                update: vec![],
                charges: vec![],
                tag: Default::default(),
            };
            let mut here = 0;
            this.walk(&(stay, 0), &mut vec![], &mut { MOST_WALKS }, &mut |(cycle, inner), is_closed| {
                if is_closed && inner + 1 >= round {
                    let repeated = endless(cycle, meter)
                        .map(|it| (it, ENDLESS))
                        .or_else(|| Some((accelerated(cycle, meter)?, inner + 1)));
                    here += usize::from(repeated.as_ref().is_some_and(|it| it.1 >= degree));
                    found.extend(repeated);
                }
                here >= MOST_LOOPS_AT_A_NODE
            });
        }
        for repeated in found {
            let loops = this.loops.entry(repeated.0.from).or_default();
            loops.insert(loops.partition_point(|other| other.1 >= repeated.1), repeated);
            loops.truncate(MOST_LOOPS_AT_A_NODE);
        }
        let is_found = this.loops.values().any(|loops| loops[0].1 >= degree);
        let mut entries =
            component.entries.iter().map(|&id| (Edge { charges: vec![], ..graph[id].clone() }, 0));
        let is_enough =
            &mut |(path, reached): &Walk, _| *reached >= degree && has_integers(&path.guard, meter);
        // An inner loop may grow long only in the later rounds of an outer one, so for those the invariants must do.
        if is_found
            && ((2..ENDLESS).contains(&degree)
                || entries.any(|entry| this.walk(&entry, &mut vec![], &mut { 2 * MOST_WALKS }, is_enough)))
        {
            return true;
        }
    }
    false
}

impl Explorer<'_> {
    /// Goes on from a walk without coming to a node twice, until `visit` is content. That is told if the walk is a
    /// cycle.
    fn walk(
        &self,
        walk: &Walk,
        seen: &mut Vec<NodeId>,
        left: &mut usize,
        visit: &mut dyn FnMut(&Walk, bool) -> bool,
    ) -> bool {
        let node = walk.0.to;
        seen.push(node);
        let loops = self.loops.get(&node).into_iter().flatten().map(Some);
        let is_content = loops.chain([None]).any(|repeated| {
            let Some(walk) = repeated.map_or(Some(walk.clone()), |it| self.then(walk, &it.0, it.1, left))
            else {
                return false;
            };
            visit(&walk, false)
                || walk.1 < ENDLESS
                    && self.graph[node].outs.iter().map(|&id| &self.graph[id]).any(|edge| {
                        let is_closed = edge.to == walk.0.from;
                        let is_onward = self.component.has(edge.to)
                            && !seen.contains(&edge.to)
                            && seen.len() < LONGEST_WALK;
                        match (is_closed || is_onward).then(|| self.then(&walk, edge, 0, left)).flatten() {
                            Some(cycle) if is_closed => visit(&cycle, true),
                            Some(longer) => self.walk(&longer, seen, left, visit),
                            None => false,
                        }
                    })
        });
        seen.pop();
        is_content
    }

    fn then(&self, walk: &Walk, edge: &Edge, degree: usize, left: &mut usize) -> Option<Walk> {
        *left = left.checked_sub(1).filter(|_| !self.meter.is_out())?;
        let both = compose(&walk.0, &Edge { charges: vec![], ..edge.clone() }, &self.graph[edge.to].live)?;
        self.meter.charge(60 + 12 * both.variables().count());
        let is_linear = both.guard.atoms().iter().all(|atom| atom.degree() <= 1);
        (is_linear && !both.guard.is_empty(self.meter)).then_some((both, walk.1.max(degree)))
    }
}

/// The cycle, under a guard that it keeps for ever with the same choices. An atom lasts if it never falls.
fn endless(cycle: &Edge, meter: &Meter) -> Option<Edge> {
    let mut guard = cycle.guard.clone();
    for _ in 0..=MOST_STRENGTHENINGS {
        let afters =
            guard.atoms().iter().map(|atom| Some((atom, cycle.after(atom).filter(|it| it.degree() <= 1)?)));
        let afters = afters.collect::<Option<Vec<_>>>()?.into_iter();
        let changes: Vec<Poly> =
            afters.filter(|it| !guard.entails(&it.1, meter)).map(|(atom, after)| after - atom).collect();
        if changes.is_empty() {
            return Some(Edge { guard, ..cycle.clone() });
        }
        guard = Some(guard.and(&changes)).filter(|guard| !guard.is_empty(meter))?;
    }
    None
}

/// Many rounds of a cycle that adds constants to some variables, and sets the others from those.
fn accelerated(cycle: &Edge, meter: &Meter) -> Option<Edge> {
    let step =
        |var: Var| cycle.value(var).map_or(Some(Ratio::ZERO), |value| (value - var).as_constant().cloned());
    let rounds = Var::temporary(
        cycle.variables().filter(|var| var.is_temporary()).map(|var| var.index() + 1).max().unwrap_or(0),
    );
    // The state after one round more than `earlier`. A variable that follows no rule counts as staying.
    let state = |earlier: Poly| {
        let moved =
            cycle.update.iter().filter_map(|(var, _)| Some((*var, earlier.scaled(&step(*var)?) + *var)));
        let moved = Edge { update: moved.collect(), ..cycle.clone() };
        let update = cycle
            .update
            .iter()
            .map(|(var, value)| Some((*var, moved.after(value)?)))
            .collect::<Option<_>>()?;
        Some(Edge { update, ..moved })
    };
    let is_regular = |var: Var| {
        step(var).is_some() || cycle.value(var).is_some_and(|it| it.variables().all(|it| step(it).is_some()))
    };
    let (last, all) = (state(Poly::from(rounds) - 2)?, state(Poly::from(rounds) - 1)?);
    let mut atoms = vec![Poly::from(rounds) - MANY];
    for atom in cycle.guard.atoms() {
        match atom.variables().all(is_regular) {
            true => atoms.extend([cycle.after(atom)?, last.after(atom)?]),
            false => cycle.guard.entails(&cycle.after(atom)?, meter).then_some(())?,
        }
    }
    meter.charge(40 * atoms.len());
    let guard = cycle.guard.and(&atoms);
    (!guard.is_empty(meter)).then_some(Edge { guard, ..all })
}

/// Whether rounding one variable after another soon gives integers that meet the guard.
fn has_integers(guard: &Guard, meter: &Meter) -> bool {
    let (mut guard, impossible) = (guard.clone(), Poly::from(-1));
    for _ in 0..8 {
        let Ok(Some(point)) = guard.refute(&impossible, &[], meter) else { return false };
        let values =
            guard.atoms().iter().flat_map(Poly::variables).map(|var| (var, point.measure(&var.into())));
        let Some((var, value)) = { values }.find(|it| !it.1.is_integer()) else { return true };
        let above = guard.and([&(Poly::from(var) - Poly::from(value.ceil()))]);
        guard = if above.is_empty(meter) { guard.and([&(Poly::from(value.floor()) - var)]) } else { above };
    }
    false
}
