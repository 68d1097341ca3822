//! Congruences for strided loops: if `end - p` is a multiple of 4, then `p += 4` cannot step over `p != end`.

use std::collections::BTreeSet;

use quod_math::Ratio;

use super::Search;
use crate::Poly;
use crate::check::graph::{Edge, NodeId, START};
use crate::check::{Congruence, Step};

const MOST_CLAIMS: usize = 200;
const MOST_STRIDES: usize = 4;

impl Search<'_> {
    /// For each atom `d >= 1` of a loop and each stride in it, tries to show that the stride divides d.
    pub(super) fn find_congruences(&mut self) {
        for nodes in self.graph().components(&Vec::from_iter(self.graph().nodes()), |_| true) {
            let graph = self.graph();
            let edges = nodes.iter().flat_map(|&node| &graph[node].outs).map(|&id| &graph[id]);
            let edges: Vec<&Edge> = edges.filter(|edge| nodes.binary_search(&edge.to).is_ok()).collect();
            let moves =
                edges.iter().flat_map(|edge| &edge.update).filter(|update| update.1.terms().len() == 1);
            let steps = BTreeSet::from_iter(
                moves.map(|update| update.1.constant().abs()).filter(|step| *step > Ratio::ONE),
            );
            let common = steps.iter().fold(Ratio::ZERO, |common, step| common.gcd(step));
            let strides = BTreeSet::from_iter(
                steps.into_iter().take(MOST_STRIDES).chain([common]).filter(|it| *it > Ratio::ONE),
            );
            let atoms =
                edges.iter().flat_map(|edge| edge.guard.atoms().iter().map(|atom| (edge.from, atom + 1)));
            let guesses = BTreeSet::from_iter(
                atoms.take_while(|_| !strides.is_empty()).filter(|it| graph[it.0].has_live(&it.1)),
            );
            for (node, poly) in guesses.into_iter().take_while(|_| !self.meter.is_out()) {
                if let Some(claims) =
                    strides.iter().rev().find_map(|stride| self.congruence(node, poly.clone(), stride))
                {
                    self.attempt(Step::Congruences(claims));
                }
            }
        }
    }

    /// Follows the claim backwards, until each path gives a multiple.
    fn congruence(&self, node: NodeId, poly: Poly, modulus: &Ratio) -> Option<Vec<Congruence>> {
        let graph = self.graph();
        let claim = |node, poly| Congruence { node, poly, modulus: modulus.clone(), reasons: vec![] };
        let is_multiple = |poly: &Poly| poly.scaled(&(Ratio::ONE / modulus)).is_integral();
        let mut claims = vec![claim(node, poly)];
        for at in 0..MOST_CLAIMS {
            let Some(node) = claims.get(at).map(|claim| claim.node) else { return Some(claims) };
            for edge in graph[node].ins.iter().map(|&id| &graph[id]) {
                let after = edge.after(&claims[at].poly)?;
                self.meter.charge(40 * (1 + edge.guard.atoms().len()));
                let spellings = edge.guard.equations().flat_map(|zero| [&after + zero, &after - zero]);
                let reason = [after.clone()].into_iter().chain(spellings).find_map(|value| {
                    let earlier = claims.iter().enumerate().filter(|claim| claim.1.node == edge.from);
                    let rests = earlier.map(|(at, claim)| (&value - &claim.poly, Some(at)));
                    [(value.clone(), None)].into_iter().chain(rests).find(|rest| is_multiple(&rest.0))
                });
                let reason = match reason {
                    Some(reason) => reason,
                    None => {
                        let is_needed = |product: &[_]| {
                            after.coefficient(product).is_some_and(|factor| !(factor / modulus).is_integer())
                        };
                        let earlier = after.filtered(is_needed).with_constant(after.constant().clone());
                        let is_repeated = claims
                            .iter()
                            .any(|claim| claim.node == edge.from && claim.poly.terms() == earlier.terms());
                        if edge.from == START
                            || earlier.terms().is_empty()
                            || earlier.has_temporaries()
                            || is_repeated
                        {
                            return None;
                        }
                        claims.push(claim(edge.from, earlier.clone()));
                        (after - earlier, Some(claims.len() - 1))
                    }
                };
                claims[at].reasons.push(reason);
            }
        }
        None
    }
}
