//! Merges parallel edges into one that says only what they have in common, so that branches do not multiply.

use std::collections::{BTreeMap, BTreeSet};

use super::Search;
use super::algebra::project;
use super::invariants::direction;
use crate::check::graph::{Edge, EdgeId, NodeId, SINK};
use crate::check::guard::{Guard, Low};
use crate::check::{Step, differences};
use crate::{Poly, Var};

/// The changes of so many variables are also related in pairs.
const MOST_PAIRED: usize = 4;
/// The directions come from so many of the edges.
const MOST_SAMPLES: usize = 3;
const MOST_GAPS: usize = 2;

impl Search<'_> {
    pub(super) fn coarsen(&mut self, node: NodeId, most: usize) {
        let (graph, mut groups) = (self.graph(), BTreeMap::<_, Vec<EdgeId>>::new());
        for &id in graph[node].outs.iter().filter(|&&id| !graph[node].is_fork && graph[id].to != SINK) {
            // An edge whose cost varies may be rarer than the others.
            let varying: Vec<_> = graph[id]
                .charges
                .iter()
                .filter(|it| it.amount.as_constant().is_none())
                .map(|it| &it.amount)
                .collect();
            if !varying.iter().flat_map(|amount| amount.variables()).any(Var::is_temporary) {
                groups.entry((graph[id].to, !varying.is_empty())).or_default().push(id);
            }
        }
        for group in groups.into_values().filter(|group| group.len() > most) {
            for group in self.by_sides(group).into_iter().filter(|group| group.len() > 1) {
                let atoms = self.common_guard(&Vec::from_iter(group.iter().map(|&id| &self.graph()[id])));
                self.attempt(Step::Merge(group, atoms));
            }
        }
    }

    /// Parts the edges by their side of a `!=` that all of them have, such as `p != end`. No convex guard could keep
    /// it.
    fn by_sides(&self, edges: Vec<EdgeId>) -> Vec<Vec<EdgeId>> {
        let guard = |id: EdgeId| &self.graph()[id].guard;
        let is_gap = |atom: &&Poly| {
            let other = -*atom - 2;
            !atom.has_temporaries()
                && edges.iter().all(|&id| guard(id).states(atom) || guard(id).states(&other))
                && edges.iter().any(|&id| !guard(id).states(atom))
        };
        let mut gaps: Vec<&Poly> = guard(edges[0]).atoms().iter().filter(is_gap).collect();
        gaps.sort_by_key(|atom| atom.terms().len() != 2);
        let mut sides = BTreeMap::<Vec<bool>, Vec<EdgeId>>::new();
        for &id in &edges {
            sides
                .entry(gaps.iter().take(MOST_GAPS).map(|atom| guard(id).states(atom)).collect())
                .or_default()
                .push(id);
        }
        sides.into_values().collect()
    }

    /// What holds on each edge of the old values and the new ones.
    fn common_guard(&self, edges: &[&Edge]) -> Vec<Poly> {
        let meter = self.meter;
        let free = differences(edges, &self.graph()[edges[0].to].live);
        let values = |edge: &Edge| {
            Vec::from_iter(free.iter().map(|it| edge.value(it.0).cloned().unwrap_or(it.0.into())))
        };
        let values: Vec<Vec<Poly>> = edges.iter().map(|edge| values(edge)).collect();
        let limit = |direction: &Poly| {
            let low = |(edge, values): (&&Edge, &Vec<Poly>)| {
                let own = direction.substitute(|var| {
                    free.binary_search_by_key(&var, |it| it.1).ok().map(|at| &values[at])
                })?;
                if let Low::At(low) = edge.guard.low(&own, meter) { Some(low) } else { None }
            };
            let least = edges.iter().zip(&values).map(low).collect::<Option<Vec<_>>>()?.into_iter().min()?;
            Some(direction.with_constant(-least))
        };
        let is_old = |var: &Var| self.graph()[edges[0].from].live.contains(var);
        let changes = free.iter().filter(|it| is_old(&it.0)).map(|it| Poly::from(it.1) - it.0);
        let steady: Vec<Poly> =
            changes.filter(|change| limit(change).or_else(|| limit(&-change)).is_some()).collect();
        let mut directions: BTreeSet<Poly> =
            steady.iter().cloned().chain(free.iter().map(|it| it.1.into())).collect();
        for (at, first) in steady.iter().enumerate().filter(|_| steady.len() <= MOST_PAIRED) {
            directions.extend(steady[..at].iter().flat_map(|second| [first + second, first - second]));
        }
        directions.extend(Vec::from_iter(directions.iter().map(|it| -it)));
        for at in (0..edges.len()).step_by(edges.len().div_ceil(MOST_SAMPLES)) {
            const APART: u32 = 1 << 29;
            let apart = |poly: &Poly| {
                poly.renamed(|var| if var.is_temporary() { Var::temporary(APART + var.index()) } else { var })
            };
            let zeros = free.iter().zip(&values[at]).map(|(it, value)| apart(value) - it.1);
            let atoms: Vec<Poly> = edges[at]
                .guard
                .atoms()
                .iter()
                .map(apart)
                .chain(zeros.flat_map(|zero| [-&zero, zero]))
                .collect();
            let is_kept = |var: Var| !var.is_temporary() || var.index() < APART;
            directions.extend(project(&atoms, &is_kept, meter).iter().map(direction));
            // What the guard says of an old value, it may say of the new one too.
            let renamed =
                |atom: &Poly| atom.renamed(|var| free.iter().find(|it| it.0 == var).map_or(var, |it| it.1));
            let own = edges[at].guard.atoms().iter().filter(|atom| !atom.has_temporaries());
            directions.extend(own.flat_map(|atom| [direction(atom), direction(&renamed(atom))]));
        }
        self.irredundant(&Guard::new(directions.iter().filter_map(limit)))
    }
}
