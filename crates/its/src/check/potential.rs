//! Ranking functions and their kin. Each node of a region has some functions of the state. No edge moves them the wrong
//! way, and the counted edges move them the right way, which can happen only so often after each entry.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use quod_math::Ratio;

use super::graph::{Edge, EdgeId, NodeId};
use super::measure::{Direction, Measure, Part};
use super::size::{NO_SIZE, Place};
use super::total::{NO_TOTAL, Scope, Sum, Weight};
use super::{Checked, Checker, TOO_LARGE, require};
use crate::{Bound, Poly};

#[derive(Clone, Debug)]
pub struct Potential {
    pub scope: Scope,
    pub measure: Measure,
    pub region: BTreeMap<NodeId, Vec<Poly>>,
    /// The edges whose total is bounded, with their weights.
    pub counted: BTreeMap<EdgeId, Poly>,
    /// Edges within the region that may raise a [`Measure::Linear`], and by how much. With `None`, the edge counts as
    /// an entry, under any measure.
    pub rises: BTreeMap<EdgeId, Option<Poly>>,
}

impl Potential {
    /// Whether the functions go on through this edge, and do not start afresh.
    fn carries(&self, id: EdgeId, edge: &Edge) -> bool {
        self.region.contains_key(&edge.from)
            && self.region.contains_key(&edge.to)
            && self.rises.get(&id) != Some(&None)
    }

    fn rise(&self, id: EdgeId) -> Poly {
        self.rises.get(&id).cloned().flatten().unwrap_or(Poly::ZERO)
    }

    fn after(&self, edge: &Edge) -> Checked<Vec<Poly>> {
        self.region[&edge.to].iter().map(|function| edge.after(function).ok_or(TOO_LARGE)).collect()
    }
}

impl Checker<'_> {
    pub(super) fn potential(&mut self, potential: &Potential) -> Checked {
        let Potential { scope, measure, region, counted, rises } = potential;
        require(measure.makes_progress(), "the measure makes no progress")?;
        for (id, rise) in rises {
            require(
                !counted.contains_key(id) && (rise.is_none() || *measure == Measure::Linear),
                "this edge cannot rise",
            )?;
        }
        for (&node, functions) in region {
            self.inner(node, functions.iter().chain([measure.weight(&Poly::ONE)]))?;
            require(functions.len() == measure.functions(), "a node has too few functions or too many")?;
            require(
                !matches!(measure, Measure::Triangular(_)) || functions[0].is_integral(),
                "this sum needs integers",
            )?;
        }
        for (&id, weight) in counted {
            require(region.contains_key(&self.edge(id)?.from), "a counted edge starts outside the region")?;
            require(!measure.only_counts() || *weight == Poly::ONE, "this measure only counts")?;
        }
        region.keys().try_for_each(|&node| self.leaving(potential, node))?;
        let mut total = self.entering(potential)?;
        if let Measure::Levels(factor) = measure {
            let depth = || self.count_all(Scope::Path, counted.keys().copied());
            let gap = || Ratio::ONE / (factor - Ratio::ONE).abs();
            total = match factor.cmp(&Ratio::ONE) {
                Ordering::Less => total.scaled(&gap()),
                Ordering::Equal => total * depth()?,
                Ordering::Greater => {
                    (total * Bound::from(factor.clone()).raised_to(&depth()?)).scaled(&gap())
                }
            };
        }
        let kind = if matches!(measure, Measure::Harmonic(_)) { Weight::Inverse } else { Weight::Positive };
        let is_whole = !matches!(measure, Measure::Harmonic(_)) && counted.values().all(Poly::is_integral);
        total = total.as_constant().filter(|_| is_whole).map_or(total.clone(), |most| most.floor().into());
        self.totals.add(*scope, counted.iter().map(|(&id, weight)| (id, kind(weight.clone()))), total)
    }

    /// Checks the edges that leave one node of the region.
    fn leaving(&self, potential: &Potential, node: NodeId) -> Checked {
        let Potential { measure, counted, .. } = potential;
        let before = &potential.region[&node];
        let mut branches = vec![];
        for &id in &self.graph[node].outs {
            let edge = &self.graph[id];
            let (weight, stays) =
                (counted.get(&id).map(|weight| measure.weight(weight)), potential.carries(id, edge));
            let after = if stays { potential.after(edge)? } else { vec![] };
            let mut demands = weight.map_or(vec![], |_| measure.floors());
            if stays {
                demands.extend(weight.map_or_else(|| measure.holding(), |weight| measure.progress(weight)));
                if let Measure::Strides(stride) = measure {
                    require(edge.after(stride).as_ref() == Some(stride), "an edge changes the stride")?;
                }
            }
            let value = |(factor, part): (Ratio, Part)| match part {
                Part::Before(at) => before[at].scaled(&factor),
                Part::After(at) => after[at].scaled(&factor),
                Part::Weight => weight.expect("only a counted edge is asked").scaled(&factor),
                Part::One => factor.into(),
            };
            for demand in demands {
                let margin = demand.into_iter().map(value).sum::<Poly>() + potential.rise(id);
                self.show(edge, &margin, "an edge moves a function the wrong way")?;
            }
            if stays || weight.is_some() {
                branches.push((edge, after.into_iter().next(), weight));
            }
        }
        if potential.scope == Scope::Tree && self.graph[node].is_fork && branches.len() > 1 {
            require(
                measure.divides() && branches.iter().all(|branch| branch.2.is_none()),
                "the branches cannot share",
            )?;
            // All of them fire in the same state, so all their guards hold.
            let guard = branches[0].0.guard.and(branches.iter().flat_map(|branch| branch.0.guard.atoms()));
            let shares: Vec<Poly> = branches.into_iter().filter_map(|branch| branch.1).collect();
            let left = &before[0] - shares.iter().cloned().sum::<Poly>();
            let is_fair = shares.iter().chain([&left]).all(|share| guard.entails(share, self.meter));
            require(is_fair, "the branches get more than there is")?;
        }
        Ok(())
    }

    /// What all entries and rises grant.
    fn entering(&self, potential: &Potential) -> Checked<Bound> {
        let Potential { scope, measure, region, counted, .. } = potential;
        let (mut sum, mut largest) = (Sum::default(), Bound::zero());
        for &id in counted.keys().filter(|_| measure.direction() == Direction::Up) {
            largest =
                largest.join(&self.size(Place::Edge(id), &region[&self.graph[id].from][0]).ok_or(NO_SIZE)?);
        }
        for &id in region.keys().flat_map(|&node| &self.graph[node].ins) {
            let edge = &self.graph[id];
            if potential.carries(id, edge) {
                self.add_up(&mut sum, *scope, id, &Bound::positive(potential.rise(id))).ok_or(NO_TOTAL)?;
                continue;
            }
            let values = potential.after(edge)?.into_iter().take(measure.sized_at_entry());
            let amount = measure
                .per_entry(&values.fold(Bound::zero(), |most, value| most.join(&Bound::positive(value))));
            match measure {
                Measure::Strides(stride) => {
                    let weight = Weight::Inverse(edge.after(stride).ok_or(TOO_LARGE)?);
                    self.add_each(&mut sum, *scope, id, &weight, self.lift(id, &amount).ok_or(NO_SIZE)?)?
                }
                _ if measure.direction() == Direction::Up => {
                    self.add_each(&mut sum, *scope, id, &Weight::ONE, measure.per_entry(&largest))?
                }
                _ => _ = self.add_up(&mut sum, *scope, id, &amount).ok_or(NO_TOTAL)?,
            }
        }
        Ok(self.value(&sum))
    }
}
