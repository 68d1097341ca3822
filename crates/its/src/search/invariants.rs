//! Linear invariants, by abstract interpretation over templates (Sankaranarayanan, Sipma and Manna, VMCAI 2005). The
//! directions of a node's template are gathered on the way: from guards, from images, and from the first few joins.

use std::collections::{BTreeMap, BTreeSet};

use quod_math::Ratio;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Search;
use super::algebra::{affine_hull, image};
use crate::Poly;
use crate::check::Step;
use crate::check::graph::{Edge, EdgeId, NodeId};
use crate::check::guard::{Guard, Low};
use crate::meter::Meter;

/// So many visits of an edge may bring new directions.
const CURIOUS_VISITS: u32 = 2;
/// After so many, it widens.
const PATIENT_VISITS: u32 = 3;
const MOST_BLENDS: usize = 16;
const MOST_SEEDS: usize = 60;
const LARGEST_COEFFICIENT: i64 = 1 << 12;

/// What is known of a node that runs reach.
struct State {
    guard: Guard,
    /// The directions that had a limit once.
    seen: BTreeSet<Poly>,
}

pub fn direction(atom: &Poly) -> Poly {
    atom.with_constant(Ratio::ZERO).into_tightened()
}

/// The least value of a direction after an edge that fires under `guard`.
fn low_after(edge: &Edge, guard: &Guard, direction: &Poly, meter: &Meter) -> Option<Ratio> {
    match guard.low(&edge.after(direction)?, meter) {
        Low::At(value) => Some(value).filter(|value| value.bits() < 300),
        _ => None,
    }
}

fn at_least(direction: &Poly, value: Ratio) -> Poly {
    direction.with_constant(-value)
}

impl Search<'_> {
    /// Proves invariants of one component, given those before it, and drops the edges that they rule out.
    pub(super) fn strengthen(&mut self, nodes: &[NodeId]) {
        let ascend = || Some(self.ascend(nodes)).filter(|_| !self.meter.is_out());
        let Some(mut states) = self.meter.within(self.meter.left() / 2, ascend) else { return };
        let claim = |&node: &NodeId| match states.remove(&node) {
            Some(state) => (node, self.irredundant(&state.guard)),
            None => (node, vec![(-1).into()]),
        };
        let claims: Vec<_> = nodes.iter().map(claim).collect();
        if claims.iter().any(|claim| !claim.1.is_empty()) && !self.attempt(Step::Invariants(claims.clone())) {
            self.attempt(Step::Invariants(self.inductive(claims)));
        }
        self.prune_after(nodes);
    }

    pub(super) fn prune_after(&mut self, nodes: &[NodeId]) {
        for &node in nodes {
            self.graph()[node].outs.clone().into_iter().for_each(|id| _ = self.prune(id));
        }
    }

    fn ascend(&self, nodes: &[NodeId]) -> BTreeMap<NodeId, State> {
        let (graph, meter) = (self.graph(), self.meter);
        let is_inside = |node: NodeId| nodes.binary_search(&node).is_ok();
        let entries =
            nodes.iter().flat_map(|&node| &graph[node].ins).filter(|&&id| !is_inside(graph[id].from));
        let mut work: std::collections::VecDeque<EdgeId> = entries.copied().collect();
        let (mut states, mut visits) =
            (BTreeMap::<NodeId, State>::new(), FxHashMap::<EdgeId, u32>::default());
        let mut guards = FxHashMap::<EdgeId, Guard>::default();
        let (seeds, mut waiting) = (self.seeds(nodes), FxHashSet::default());
        while let Some(id) = work.pop_front().filter(|_| !meter.is_out()) {
            waiting.remove(&id);
            let edge = &graph[id];
            let guard =
                edge.guard.and(states.get(&edge.from).into_iter().flat_map(|state| state.guard.atoms()));
            meter.charge(10 * guard.atoms().len());
            if guard.is_empty(meter) {
                continue;
            }
            let visit = visits.entry(id).or_default();
            *visit += 1;
            let changed = match states.get_mut(&edge.to) {
                Some(state) => self.join(state, edge, &guard, *visit),
                None => {
                    let target = &graph[edge.to];
                    let own = image(edge, &guard, &target.live, meter);
                    let signed = target.live.iter().flat_map(|&var| [Poly::from(var), -Poly::from(var)]);
                    let guessed = seeds.iter().filter(|seed| target.has_live(seed)).cloned().chain(signed);
                    let directions: BTreeSet<Poly> =
                        own.atoms().iter().map(direction).chain(guessed).collect();
                    let atoms = directions
                        .iter()
                        .filter_map(|it| Some(at_least(it, low_after(edge, &guard, it, meter)?)));
                    let guard = Guard::new(atoms);
                    states.insert(
                        edge.to,
                        State { seen: guard.atoms().iter().map(direction).collect(), guard },
                    );
                    true
                }
            };
            guards.insert(id, guard);
            meter.charge(usize::from(changed) * graph[edge.to].outs.len());
            for &next in graph[edge.to].outs.iter().filter(|&&next| changed && is_inside(graph[next].to)) {
                if waiting.insert(next) {
                    work.push_back(next);
                }
            }
        }
        // One round of narrowing wins back some of what widening gave up.
        let has_looped = visits.values().any(|&visit| visit > 1);
        for (node, state) in states.iter_mut().filter(|_| has_looped && !meter.is_out()) {
            let ins: Vec<_> =
                graph[*node].ins.iter().filter_map(|id| Some((&graph[*id], guards.get(id)?))).collect();
            let least = |it: &Poly| {
                let lows = ins.iter().rev().map(|(edge, guard)| low_after(edge, guard, it, meter));
                Some(at_least(it, lows.collect::<Option<Vec<_>>>()?.into_iter().min()?))
            };
            let regained: Vec<Poly> =
                state.seen.iter().filter(|it| state.guard.slack(it).is_none()).filter_map(least).collect();
            state.guard = state.guard.and(&regained);
        }
        states
    }

    /// The directions of the guards in and just after a component, and of the caller's goals.
    fn seeds(&self, nodes: &[NodeId]) -> Vec<Poly> {
        let graph = self.graph();
        let edges = nodes.iter().flat_map(|&node| &graph[node].outs);
        let atoms = edges.flat_map(|&id| graph[id].guard.atoms()).chain(&self.goals);
        let atoms =
            atoms.filter(|atom| atom.terms().len() > 1 && atom.degree() == 1 && !atom.has_temporaries());
        let mut seeds =
            Vec::from_iter(BTreeSet::from_iter(atoms.flat_map(|atom| [direction(atom), -direction(atom)])));
        seeds.sort_by_key(|seed| seed.terms().len());
        seeds.truncate(MOST_SEEDS);
        seeds
    }

    /// Loosens a state until it covers what an edge leads to. Gives whether it had to.
    fn join(&self, state: &mut State, edge: &Edge, guard: &Guard, visit: u32) -> bool {
        let (meter, old) = (self.meter, &state.guard);
        // With how far each fell short, or had to spare.
        let (mut atoms, mut broken, mut spare, mut lost_equation) = (vec![], vec![], vec![], false);
        for atom in old.atoms() {
            let Some(after) = edge.after(atom) else { continue };
            meter.charge(8);
            let low = match guard.slack(&after) {
                Some(slack) if slack <= after.constant() => Some(after.constant() - slack),
                _ => low_after(edge, guard, atom, meter),
            };
            match low {
                Some(low) if low.sign() >= 0 => {
                    atoms.push(atom.clone());
                    spare.extend((low.sign() > 0).then_some((atom, low)));
                    continue;
                }
                Some(low) if visit <= PATIENT_VISITS => {
                    atoms.push(atom - Poly::from(low.clone()));
                    broken.push((atom, -low));
                }
                Some(low) => {
                    // Widening stops at what the edge's own guard ensures, and at the sign.
                    let (direction, reached) = (direction(atom), low - atom.constant());
                    let signs = [Ratio::ONE, Ratio::ZERO].into_iter().filter(|sign| *sign <= reached);
                    let threshold = signs.chain(low_after(edge, &edge.guard, &direction, meter)).max();
                    atoms.extend(threshold.map(|threshold| at_least(&direction, threshold.min(reached))));
                }
                None => {}
            }
            lost_equation |= old.is_tight(atom);
        }
        if atoms == old.atoms() {
            return false;
        }
        let mut fresh = BTreeSet::new();
        if visit <= CURIOUS_VISITS || lost_equation && visit <= 4 * PATIENT_VISITS {
            let new = image(edge, guard, &self.graph()[edge.to].live, meter);
            if lost_equation {
                fresh.extend(
                    affine_hull(old, &new, meter).iter().flat_map(|zero| [direction(zero), -direction(zero)]),
                );
            }
            if visit <= CURIOUS_VISITS {
                // Where one atom loses what another gains, a blend of the two holds on both sides.
                let pairs = broken.iter().flat_map(|a| spare.iter().map(move |b| (a, b)));
                let mut pairs: Vec<_> = pairs.take(64 * MOST_BLENDS).collect();
                pairs.sort_by_key(|(a, b)| a.0.terms().len() + b.0.terms().len());
                let blends = pairs.into_iter().map(|(a, b)| direction(&a.0.scaled(&b.1).plus(&a.1, b.0)));
                fresh.extend(blends.filter(|blend| blend.terms().len() > 1).take(MOST_BLENDS));
                fresh.extend(new.atoms().iter().map(direction));
            }
        }
        let is_small = |it: &Poly| it.terms().iter().all(|term| term.1.abs() <= LARGEST_COEFFICIENT.into());
        for it in
            fresh.into_iter().filter(|it| !it.terms().is_empty() && old.slack(it).is_none() && is_small(it))
        {
            if let Low::At(before) = old.low(&it, meter)
                && let Some(after) = low_after(edge, guard, &it, meter)
            {
                atoms.push(at_least(&it, before.min(after)));
                state.seen.insert(it);
            }
        }
        state.guard = Guard::new(atoms);
        true
    }

    /// Without the atoms that shorter ones entail.
    pub(super) fn irredundant(&self, guard: &Guard) -> Vec<Poly> {
        let (short, mut long): (Vec<&Poly>, Vec<&Poly>) =
            guard.atoms().iter().partition(|atom| atom.terms().len() <= 1);
        long.sort_by_cached_key(|atom| {
            (!guard.is_tight(atom), atom.terms().iter().map(|term| term.1.abs()).sum::<Ratio>())
        });
        let mut kept = Guard::new(short.into_iter().cloned());
        for atom in long {
            if !kept.entails(atom, self.meter) {
                kept = kept.and([atom]);
            }
        }
        kept.atoms().to_vec()
    }

    /// The greatest part of the claims that is inductive (Flanagan and Leino's Houdini).
    fn inductive(&self, claims: Vec<(NodeId, Vec<Poly>)>) -> Vec<(NodeId, Vec<Poly>)> {
        let (graph, mut claims) = (self.graph(), BTreeMap::from_iter(claims));
        let mut work: BTreeSet<EdgeId> = claims.keys().flat_map(|&node| &graph[node].ins).copied().collect();
        while let Some(edge) = work.pop_first().map(|id| &graph[id]) {
            let guard = edge.guard.and(claims.get(&edge.from).into_iter().flatten());
            let Some(atoms) = claims.get_mut(&edge.to) else { continue };
            let before = atoms.len();
            atoms.retain(|atom| edge.after(atom).is_some_and(|after| guard.entails(&after, self.meter)));
            if atoms.len() < before {
                work.extend(&graph[edge.to].outs);
            }
        }
        claims.into_iter().collect()
    }
}
