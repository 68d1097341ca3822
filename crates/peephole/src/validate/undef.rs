//! Shows that a tangled value of the target has only values that the source's has.
//!
//! Both are written out as trees, down to the nodes that they share. The target picks a value of such a node at each
//! use, and the source picks among those.

use quod_smt::bits::{Term, Terms};
use rustc_hash::{FxHashMap, FxHashSet};

use super::graph::{Graph, SOURCE, Side, TARGET};
use super::value::{FIXED, Form, Scalar, ShapeId, Uses};
use crate::encode::Lane;

const MAX_NODES: usize = 3000;

/// Which of the target's picks the source takes at each of its uses.
#[derive(Clone, Copy)]
pub enum Order {
    Same,
    Reversed,
}

struct Expansion<'g> {
    graph: &'g mut Graph,
    shared: FxHashSet<ShapeId>,
    picks: FxHashMap<ShapeId, Vec<Lane>>,
    /// How often each node has been used on the way here.
    counts: FxHashMap<ShapeId, usize>,
    /// The leaves whose own terms stand for a pick already.
    spent: Uses,
    order: Order,
    nodes_left: usize,
}

impl Graph {
    fn children(&self, scalar: Scalar) -> &[Scalar] {
        match &self.shapes.of(scalar).form {
            Form::Operation(_, _, args) => args,
            Form::Gate(_, arms) => arms,
            _ => &[],
        }
    }

    fn shapes_below(&self, root: Scalar) -> FxHashSet<ShapeId> {
        let (mut found, mut pending) = (FxHashSet::default(), std::collections::VecDeque::from([root]));
        while let Some(scalar) = pending.pop_front().filter(|_| found.len() < MAX_NODES) {
            if found.insert(scalar.shape) {
                pending.extend(self.children(scalar));
            }
        }
        found
    }

    /// That some value of `new` is none of `old`, where `depth` levels of what they share are looked into.
    pub fn escapes(&mut self, old: Scalar, new: Scalar, depth: u32, order: Order) -> Option<Term> {
        let shared = &self.shapes_below(old) & &self.shapes_below(new);
        let (picks, counts, spent) = Default::default();
        let mut expansion =
            Expansion { graph: self, shared, picks, counts, spent, order, nodes_left: MAX_NODES };
        let picked = expansion.expand(TARGET, new, depth)?;
        expansion.counts.clear();
        let reply = expansion.expand(SOURCE, old, depth)?;
        let with = |lane: Lane| Scalar { bits: lane.bits, poison: lane.poison, ..old };
        let refines = self.refines(with(reply), with(picked));
        Some(self.terms.not(refines))
    }
}

impl Expansion<'_> {
    fn expand(&mut self, side: Side, scalar: Scalar, mut depth: u32) -> Option<Lane> {
        self.nodes_left = self.nodes_left.checked_sub(1)?;
        if scalar.shape == FIXED {
            return Some(scalar.lane());
        }
        if self.shared.contains(&scalar.shape) {
            let Some(less) = depth.checked_sub(1) else { return Some(self.pick(side, scalar)) };
            depth = less;
        }
        match self.graph.shapes.of(scalar).form.clone() {
            Form::Again(inner, _) if side == SOURCE && !self.picks.contains_key(&scalar.shape) => {
                self.expand(side, inner, depth)
            }
            Form::Leaf(_) | Form::Undef(_) | Form::Again(..) => Some(self.pick(side, scalar)),
            Form::Gate(condition, arms) => self.either(side, condition, arms, depth),
            Form::Operation(kind, instance, args) => {
                let kind = self.graph.shapes.kinds[kind as usize].clone();
                if kind == super::operations::Kind::Select {
                    let condition = self.expand(side, args[0], depth)?;
                    let picked = self.either(side, condition.bits, [args[1], args[2]], depth)?;
                    return Some(picked.or_poison(&mut self.graph.terms, condition.poison));
                }
                // The pieces that a load joins may be of one use.
                let is_one_use = side == SOURCE && kind == super::operations::Kind::Concat;
                let before = is_one_use.then(|| self.counts.clone());
                let lane = |&arg| {
                    before.iter().for_each(|before| self.counts.clone_from(before));
                    self.expand(side, arg, depth)
                };
                let lanes: Vec<Lane> = args.iter().map(lane).collect::<Option<_>>()?;
                Some(self.graph.evaluate(&kind, instance, &lanes))
            }
        }
    }

    /// Only one arm is used, so the two may have the same picks.
    fn either(&mut self, side: Side, condition: Term, [a, b]: [Scalar; 2], depth: u32) -> Option<Lane> {
        let before = self.counts.clone();
        let mut x = self.expand(side, a, depth)?;
        let first = std::mem::replace(&mut self.counts, before);
        let mut y = self.expand(side, b, depth)?;
        for (shape, count) in first {
            let most = self.counts.entry(shape).or_default();
            *most = count.max(*most);
        }
        let is_free =
            |arm: Scalar| side == SOURCE && arm.any == Terms::TRUE && !self.picks.contains_key(&arm.shape);
        match (is_free(a), is_free(b)) {
            (true, _) => x.bits = y.bits,
            (_, true) => y.bits = x.bits,
            _ => {}
        }
        Some(Lane::select(&mut self.graph.terms, condition, x, y))
    }

    fn pick(&mut self, side: Side, scalar: Scalar) -> Lane {
        let count = self.counts.entry(scalar.shape).or_default();
        let nth = std::mem::replace(count, *count + 1);
        if side == SOURCE {
            return self.picks.get(&scalar.shape).map_or(scalar.lane(), |picks| match self.order {
                Order::Same => picks[nth % picks.len()],
                Order::Reversed => picks[picks.len() - 1 - nth % picks.len()],
            });
        }
        let (picks, shape) = (self.picks.entry(scalar.shape).or_default(), self.graph.shapes.of(scalar));
        if nth < picks.len() {
            return picks[nth];
        }
        let varies = shape.varies;
        let has_one_poison =
            matches!(shape.form, Form::Undef(_)) || !shape.is_tangled && scalar.poison == Terms::FALSE;
        // Its own terms range over all its values, and the facts about them then hold of the pick.
        let lane = if !shape.is_tangled && !shape.uses.overlaps(self.spent) {
            self.spent = self.spent.join(shape.uses);
            scalar.lane()
        } else {
            let bits = self.graph.var(self.graph.terms.bits(scalar.bits));
            let poison = if has_one_poison { Terms::FALSE } else { self.graph.var(1) };
            Lane::select(&mut self.graph.terms, varies, Lane { bits, poison }, scalar.lane())
        };
        picks.push(lane);
        lane
    }
}
