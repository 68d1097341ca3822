//! Ranking functions and their kin. Each node of a region has some functions of the state. No edge moves them the wrong
//! way, and the counted edges move them the right way, which can happen only so often after each entry.

use std::collections::BTreeMap;

use quod_math::Ratio;

use super::graph::{Edge, EdgeId, NodeId};
use super::size::{NO_SIZE, Place};
use super::total::{Scope, Sum};
use super::{Checked, Checker, TOO_LARGE, require};
use crate::{Bound, Poly};

#[derive(Clone, Debug)]
pub struct Potential {
    pub scope: Scope,
    pub measure: Measure,
    pub region: BTreeMap<NodeId, Vec<Poly>>,
    /// The edges whose total is bounded, with their weights. The weight is 1 unless the measure says otherwise.
    pub counted: BTreeMap<EdgeId, Poly>,
    /// Edges within the region that may raise a [`Measure::Linear`], and by how much. With `None`, the edge counts as an
    /// entry, under any measure.
    pub rises: BTreeMap<EdgeId, Option<Poly>>,
}

/// What the counted edges do to the functions f and g.
#[derive(Clone, Debug, PartialEq)]
pub enum Measure {
    /// f is at least 1, and falls by 1. At a fork, the branches share it.
    Linear,
    /// So many functions. The first falls by 1, each other by 1 less the one before, and the last is at least 1
    /// (Ben-Amram and Genaim, CAV 2017).
    Phases(usize),
    /// `1 <= g <= f`. f grows by at most the first factor, and g by at least the second, which is greater.
    Quotient(Ratio, Ratio),
    /// Both are at least 1. f falls by g, and g rises by 1.
    Root,
    /// f is at least the weight, and falls by 1: a triangular sum.
    Falling,
    /// f is at least the weight, and rises by 1: a triangular sum.
    Rising,
    /// f is at least the weight and 0, and grows by at least this factor: a geometric sum.
    Growing(Ratio),
    /// f is at least the weight, and grows by at most this factor. At a fork, the branches share it. So each level of a
    /// recursion weighs at most the factor times the one above, as in the master theorem.
    Levels(Ratio),
}

/// This is at least 0: multiples of the functions before an edge and after it, and a constant.
pub struct Demand {
    pub before: Vec<(usize, Ratio)>,
    pub after: Vec<(usize, Ratio)>,
    pub constant: Ratio,
}

fn demand(before: &[(usize, i64)], after: &[(usize, i64)], constant: i64) -> Demand {
    let exact = |terms: &[(usize, i64)]| terms.iter().map(|&(at, factor)| (at, factor.into())).collect();
    Demand { before: exact(before), after: exact(after), constant: constant.into() }
}

impl Measure {
    /// How many functions a node has.
    pub fn functions(&self) -> usize {
        match self {
            Measure::Phases(depth) => *depth,
            Measure::Quotient(..) | Measure::Root => 2,
            _ => 1,
        }
    }

    /// Whether the weights are free, and each is at most the first function.
    pub fn is_weighted(&self) -> bool {
        matches!(self, Measure::Falling | Measure::Rising | Measure::Growing(_) | Measure::Levels(_))
    }

    /// Whether the branches of a fork may share it.
    pub fn divides(&self) -> bool {
        matches!(self, Measure::Linear | Measure::Levels(_))
    }

    /// What an edge in the region that is not counted must meet.
    pub fn holding(&self) -> Vec<Demand> {
        let (falls, rises) =
            (|at| demand(&[(at, 1)], &[(at, -1)], 0), |at| demand(&[(at, -1)], &[(at, 1)], 0));
        match self {
            Measure::Quotient(..) | Measure::Root => vec![falls(0), rises(1)],
            Measure::Rising | Measure::Growing(_) => vec![rises(0)],
            _ => (0..self.functions()).map(falls).collect(),
        }
    }

    /// What must hold before a counted edge, besides the limit on its weight.
    pub fn floors(&self) -> Vec<Demand> {
        match self {
            Measure::Linear | Measure::Phases(_) => vec![demand(&[(self.functions() - 1, 1)], &[], -1)],
            Measure::Quotient(..) => vec![demand(&[(1, 1)], &[], -1), demand(&[(0, 1), (1, -1)], &[], 0)],
            Measure::Root => vec![demand(&[(0, 1)], &[], -1), demand(&[(1, 1)], &[], -1)],
            Measure::Growing(_) => vec![demand(&[(0, 1)], &[], 0)],
            _ => vec![],
        }
    }

    /// What a counted edge that stays in the region must meet.
    pub fn progress(&self) -> Vec<Demand> {
        let scales = |at, factor: Ratio, sign: i64| Demand {
            before: vec![(at, factor)],
            ..demand(&[], &[(at, sign)], 0)
        };
        let first = demand(&[(0, 1)], &[(0, -1)], -1);
        match self {
            Measure::Linear | Measure::Falling => vec![first],
            Measure::Phases(depth) => [first]
                .into_iter()
                .chain((1..*depth).map(|at| demand(&[(at, 1), (at - 1, 1)], &[(at, -1)], -1)))
                .collect(),
            Measure::Quotient(top, bottom) => vec![scales(0, top.clone(), -1), scales(1, -bottom, 1)],
            Measure::Root => {
                vec![demand(&[(0, 1), (1, -1)], &[(0, -1)], 0), demand(&[(1, -1)], &[(1, 1)], -1)]
            }
            Measure::Rising => vec![demand(&[(0, -1)], &[(0, 1)], -1)],
            Measure::Growing(factor) => vec![scales(0, -factor, 1)],
            Measure::Levels(factor) => vec![scales(0, factor.clone(), -1)],
        }
    }

    /// How many of the functions need a size at each entry. The others get theirs from the floors.
    pub fn sized_at_entry(&self) -> usize {
        match self {
            Measure::Phases(depth) => *depth,
            Measure::Rising | Measure::Growing(_) => 0,
            _ => 1,
        }
    }

    fn is_valid(&self) -> bool {
        match self {
            Measure::Phases(depth) => *depth > 0,
            Measure::Quotient(top, bottom) => top.sign() > 0 && top < bottom,
            Measure::Growing(factor) => *factor > Ratio::ONE,
            Measure::Levels(factor) => factor.sign() > 0,
            _ => true,
        }
    }

    /// The total after one entry, if the functions that matter are at most `size`.
    fn per_entry(&self, size: &Bound) -> Bound {
        match self {
            Measure::Linear | Measure::Levels(_) => size.clone(),
            // After k steps, the last is at most the sum over j < depth of C(k, j) * (size - (k - j) / (j + 1)).
            Measure::Phases(depth) => (size + &1.into()).scaled(&(*depth as i64).into()),
            Measure::Quotient(top, bottom) => size.log(&(bottom / top)) + 1.into(),
            Measure::Root => size.pow(&Ratio::new(1, 2)).scaled(&Ratio::new(3, 2)) + 1.into(),
            Measure::Falling | Measure::Rising => (size * &(size + &1.into())).scaled(&Ratio::new(1, 2)),
            Measure::Growing(factor) => size.scaled(&(factor / (factor - Ratio::ONE))),
        }
    }
}

impl Potential {
    /// Whether the functions go on through this edge, and do not start afresh.
    pub fn carries(&self, id: EdgeId, edge: &Edge) -> bool {
        self.region.contains_key(&edge.from)
            && self.region.contains_key(&edge.to)
            && self.rises.get(&id) != Some(&None)
    }

    fn after(&self, edge: &Edge) -> Checked<Vec<Poly>> {
        self.region[&edge.to].iter().map(|function| edge.after(function).ok_or(TOO_LARGE)).collect()
    }
}

impl Checker<'_> {
    pub(super) fn potential(&mut self, potential: &Potential) -> Checked {
        let Potential { scope, measure, region, counted, rises } = potential;
        require(measure.is_valid(), "the measure makes no progress")?;
        require(
            *measure == Measure::Linear || rises.values().all(Option::is_none),
            "this measure cannot rise",
        )?;
        for (&node, functions) in region {
            self.inner(node, functions)?;
            require(functions.len() == measure.functions(), "a node has too few functions or too many")?;
            let is_triangular = matches!(measure, Measure::Falling | Measure::Rising);
            require(!is_triangular || functions[0].is_integral(), "a triangular sum needs integers")?;
        }
        for (&id, weight) in counted {
            require(region.contains_key(&self.edge(id)?.from), "a counted edge starts outside the region")?;
            require(measure.is_weighted() || *weight == Poly::ONE, "this measure only counts")?;
            require(
                !region.contains_key(&self.graph[id].to) || potential.carries(id, &self.graph[id]),
                "an entry is counted",
            )?;
        }
        region.keys().try_for_each(|&node| self.leaving(potential, node))?;
        let mut total = self.entering(potential)?;
        if let Measure::Levels(factor) = measure {
            let depth = || self.count_all(Scope::Path, counted.keys().copied());
            total = match factor.cmp(&Ratio::ONE) {
                std::cmp::Ordering::Less => total.scaled(&(Ratio::ONE / (Ratio::ONE - factor))),
                std::cmp::Ordering::Equal => total * depth()?,
                std::cmp::Ordering::Greater => (total * Bound::from(factor.clone()).raised_to(&depth()?))
                    .scaled(&(Ratio::ONE / (factor - Ratio::ONE))),
            };
        } else if let Some(most) = total.as_constant().filter(|_| !measure.is_weighted()) {
            total = most.floor().into();
        }
        self.totals.add(*scope, counted.clone(), total)
    }

    /// Checks the edges that leave one node of the region.
    fn leaving(&self, potential: &Potential, node: NodeId) -> Checked {
        let Potential { measure, counted, .. } = potential;
        let before = &potential.region[&node];
        let mut branches = vec![];
        for &id in &self.graph[node].outs {
            let edge = &self.graph[id];
            let (weight, stays) = (counted.get(&id), potential.carries(id, edge));
            let after = if stays { potential.after(edge)? } else { vec![] };
            let mut demands = if weight.is_some() { measure.floors() } else { vec![] };
            if stays {
                demands.extend(if weight.is_some() { measure.progress() } else { measure.holding() });
            }
            let rise = potential
                .rises
                .get(&id)
                .cloned()
                .flatten()
                .filter(|_| weight.is_none())
                .unwrap_or(Poly::ZERO);
            for Demand { before: first, after: second, constant } in demands {
                let terms = first.iter().map(|term| before[term.0].scaled(&term.1));
                let sum: Poly = terms.chain(second.iter().map(|term| after[term.0].scaled(&term.1))).sum();
                self.show(
                    edge,
                    &(sum + Poly::from(constant) + &rise),
                    "an edge moves a function the wrong way",
                )?;
            }
            if let Some(weight) = weight.filter(|_| measure.is_weighted()) {
                self.show(edge, &(&before[0] - weight), "a weight may exceed the function")?;
            }
            if stays || weight.is_some() {
                branches.push((edge, after.into_iter().next(), weight.is_some()));
            }
        }
        if potential.scope == Scope::Tree && self.graph[node].is_fork && branches.len() > 1 {
            // All of them fire in the same state, so all their guards hold.
            let guard = branches[0].0.guard.and(branches.iter().flat_map(|branch| branch.0.guard.atoms()));
            let mut left = before[0].clone();
            for (_, share, is_counted) in branches {
                require(
                    measure.divides() && (!is_counted || *measure == Measure::Linear),
                    "the branches cannot share",
                )?;
                let share = share.unwrap_or(Poly::ZERO);
                require(guard.entails(&share, self.meter), "a branch's share may be negative")?;
                left = left - share - i64::from(is_counted);
            }
            require(guard.entails(&left, self.meter), "the branches get more than there is")?;
        }
        Ok(())
    }

    /// What all entries and rises grant.
    fn entering(&self, potential: &Potential) -> Checked<Bound> {
        let Potential { scope, measure, region, counted, rises } = potential;
        let mut largest = Bound::zero();
        for &id in counted.keys().filter(|_| measure.sized_at_entry() == 0) {
            largest =
                largest.join(&self.size(Place::Edge(id), &region[&self.graph[id].from][0]).ok_or(NO_SIZE)?);
        }
        let mut sum = Sum::default();
        for &id in region.keys().flat_map(|&node| &self.graph[node].ins) {
            let edge = &self.graph[id];
            let amount = if potential.carries(id, edge) {
                rises.get(&id).cloned().flatten().map_or_else(Bound::zero, Bound::positive)
            } else if measure.sized_at_entry() == 0 {
                self.add_each(&mut sum, *scope, id, measure.per_entry(&largest))?;
                continue;
            } else {
                let values = potential.after(edge)?.into_iter().take(measure.sized_at_entry());
                measure
                    .per_entry(&values.fold(Bound::zero(), |most, value| most.join(&Bound::positive(value))))
            };
            self.add_up(&mut sum, *scope, id, &amount).ok_or("an entry has no total")?;
        }
        Ok(self.value(&sum))
    }
}
