//! Facts of the form: over all firings of some edges, the sum of a weight is at most a bound. With the weight 1, that
//! is how often they fire (Brockschmidt et al., TOPLAS 2016, call it a runtime bound).

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::graph::{EdgeId, NodeId};
use super::{Checked, Checker, TOO_LARGE, require};
use crate::{Bound, Poly};

/// Which firings a total is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Scope {
    /// Those on any one path of a run.
    Path,
    /// Those in all branches of a run.
    Tree,
}

/// What is added up, in the values at an edge.
#[derive(Clone, Debug, PartialEq)]
pub enum Weight {
    /// `max(0, p)`.
    Positive(Poly),
    /// `1 / p`. A total of it also says that p is at least 1.
    Inverse(Poly),
}

impl Weight {
    pub const ONE: Weight = Weight::Positive(Poly::ONE);
}

/// An edge's part in a total.
#[derive(Clone)]
struct Share {
    scope: Scope,
    weight: Weight,
    total: usize,
}

#[derive(Clone, Default)]
pub struct Totals {
    bounds: Vec<Bound>,
    /// For each edge, the best for each scope and weight.
    shares: Vec<Rc<Vec<Share>>>,
}

/// A longer bound is not kept.
pub const MOST_WEIGHT: usize = 5000;

impl Totals {
    fn of(&self, edge: EdgeId) -> &[Share] {
        self.shares.get(edge.0).map_or(&[], |shares| shares)
    }

    fn find(&self, scope: Scope, edge: EdgeId, weight: &Weight) -> Option<usize> {
        self.of(edge)
            .iter()
            .find(|share| share.scope == scope && share.weight == *weight)
            .map(|share| share.total)
    }

    fn offer(&mut self, edge: EdgeId, share: Share) {
        let known = self.find(share.scope, edge, &share.weight);
        if known.is_none_or(|known| !self.bounds[known].is_better_than(&self.bounds[share.total])) {
            self.shares.resize(self.shares.len().max(edge.0 + 1), Rc::default());
            let shares = Rc::make_mut(&mut self.shares[edge.0]);
            shares.retain(|other| other.scope != share.scope || other.weight != share.weight);
            shares.push(share);
        }
    }

    pub(super) fn forget(&mut self, edge: EdgeId) {
        self.shares.get_mut(edge.0).map(std::mem::take);
    }

    /// Each firing of the new edge stands for one of the old, so it takes its place in the counts.
    pub(super) fn inherit(&mut self, new: EdgeId, old: EdgeId) {
        for share in self.of(old).to_vec().into_iter().filter(|share| share.weight == Weight::ONE) {
            self.offer(new, share);
        }
    }

    pub(super) fn add(
        &mut self,
        scope: Scope,
        weights: impl IntoIterator<Item = (EdgeId, Weight)>,
        bound: Bound,
    ) -> Checked {
        require(bound.weight() <= MOST_WEIGHT, "the bound is too long")?;
        self.bounds.push(bound);
        for (edge, weight) in weights {
            self.offer(edge, Share { scope, weight, total: self.bounds.len() - 1 });
        }
        Ok(())
    }
}

/// A sum over the firings of edges, as it is built. Edges in one total share it, so the dearest of them sets its price.
#[derive(Default)]
pub struct Sum {
    /// By total and edge, what each unit of the total costs.
    prices: BTreeMap<usize, BTreeMap<EdgeId, Bound>>,
}

impl Checker<'_> {
    /// The scope of a whole run. Without forks, a run is one path.
    pub fn whole(&self) -> Scope {
        if self.has_forks { Scope::Tree } else { Scope::Path }
    }

    /// How often the edge can fire.
    pub fn count(&self, scope: Scope, edge: EdgeId) -> Option<&Bound> {
        self.total(scope, edge, &Weight::ONE)
    }

    /// The most that a weight adds up to over the edge's firings, if a step has said so.
    pub fn total(&self, scope: Scope, edge: EdgeId, weight: &Weight) -> Option<&Bound> {
        self.totals.find(scope, edge, weight).map(|total| &self.totals.bounds[total])
    }

    /// Adds an amount for each firing of an edge, and gives what this alone comes to. The amount is in the values at
    /// the edge.
    pub(super) fn add_up(&self, sum: &mut Sum, scope: Scope, edge: EdgeId, amount: &Bound) -> Option<Bound> {
        let mut alone = Bound::zero();
        for term in amount.terms() {
            let whole = self.lift(edge, &term);
            if whole.as_ref().is_some_and(Bound::is_zero) {
                continue;
            }
            let plain = whole.and_then(|price| Some((self.totals.find(scope, edge, &Weight::ONE)?, price)));
            let weighted = term.factorings().into_iter().filter_map(|(weight, rest)| {
                Some((self.totals.find(scope, edge, &Weight::Positive(weight))?, self.lift(edge, &rest)?))
            });
            let priced = plain
                .into_iter()
                .chain(weighted)
                .map(|(total, price)| (&self.totals.bounds[total] * &price, total, price));
            let (value, total, price) = priced.reduce(|a, b| if b.0.is_better_than(&a.0) { b } else { a })?;
            alone = alone + value;
            sum.add(total, edge, price);
        }
        Some(alone)
    }

    /// Adds a price in the values at the start for each unit of an edge's weight.
    pub(super) fn add_each(
        &self,
        sum: &mut Sum,
        scope: Scope,
        edge: EdgeId,
        weight: &Weight,
        price: Bound,
    ) -> Checked {
        if !price.is_zero() {
            sum.add(self.totals.find(scope, edge, weight).ok_or(NO_TOTAL)?, edge, price);
        }
        Ok(())
    }

    /// How often any of these edges can fire.
    pub(super) fn count_all(&self, scope: Scope, edges: impl IntoIterator<Item = EdgeId>) -> Checked<Bound> {
        let mut sum = Sum::default();
        edges
            .into_iter()
            .try_for_each(|edge| self.add_each(&mut sum, scope, edge, &Weight::ONE, 1.into()))?;
        Ok(self.value(&sum))
    }

    pub(super) fn value(&self, sum: &Sum) -> Bound {
        let dearest = |prices: &BTreeMap<EdgeId, Bound>| {
            prices.values().fold(Bound::zero(), |most, price| most.join(price))
        };
        let value: Bound =
            sum.prices.iter().map(|(total, prices)| &self.totals.bounds[*total] * &dearest(prices)).sum();
        self.meter.charge(20 + 10 * value.weight());
        value
    }

    pub(super) fn pass(&mut self, scope: Scope, id: EdgeId, weight: &Poly) -> Checked {
        let mut sum = Sum::default();
        for &earlier in &self.inner(self.edge(id)?.from, [weight])?.ins {
            let amount = Bound::positive(self.graph[earlier].after(weight).ok_or(TOO_LARGE)?);
            self.add_up(&mut sum, scope, earlier, &amount).ok_or(NO_TOTAL)?;
        }
        self.totals.add(scope, [(id, Weight::Positive(weight.clone()))], self.value(&sum))
    }

    pub(super) fn once(&mut self, edges: &[EdgeId]) -> Checked {
        let (graph, mut seen) = (&self.graph, FxHashSet::default());
        let sources = edges.iter().map(|&id| Ok(self.edge(id)?.from)).collect::<Checked<FxHashSet<_>>>()?;
        let last = sources.iter().map(|&node| graph[node].stage).max().unwrap_or(0);
        let mut work: Vec<NodeId> = edges.iter().map(|&id| graph[id].to).collect();
        while let Some(node) = work.pop() {
            require(!sources.contains(&node), "one edge can follow another")?;
            if graph[node].stage <= last && seen.insert(node) {
                self.meter.charge(graph[node].outs.len());
                work.extend(graph[node].outs.iter().map(|&id| graph[id].to));
            }
        }
        let weights = || edges.iter().map(|&id| (id, Weight::ONE));
        if self.has_forks && sources.iter().all(|&node| !graph[node].is_in_branch) {
            self.totals.add(Scope::Tree, weights(), 1.into())?;
        }
        self.totals.add(Scope::Path, weights(), 1.into())
    }
}

pub(super) const NO_TOTAL: &str = "an edge has no total";

impl Sum {
    fn add(&mut self, total: usize, edge: EdgeId, price: Bound) {
        let known = self.prices.entry(total).or_default().entry(edge).or_insert_with(Bound::zero);
        *known = &*known + &price;
    }
}
