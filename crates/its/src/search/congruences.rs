//! Congruences for strided loops: if `end - p` is a multiple of 4, then `p += 4` cannot step over `p != end`.

use quod_math::Ratio;

use super::Search;
use crate::Poly;
use crate::check::graph::{Edge, NodeId, START};
use crate::check::{Congruence, Step};

const MOST_CLAIMS: usize = 64;

impl Search<'_> {
    /// For each atom `d >= 1` of a loop whose rounds change d by multiples of some m, tries to show that m divides d.
    pub(super) fn find_congruences(&mut self) {
        let graph = self.graph();
        let mut guesses = vec![];
        for nodes in graph.components(&Vec::from_iter(graph.nodes()), |_| true) {
            let edges = nodes.iter().flat_map(|&node| &graph[node].outs).map(|&id| &graph[id]);
            let edges: Vec<&Edge> = edges.filter(|edge| nodes.binary_search(&edge.to).is_ok()).collect();
            let is_strided = |edge: &&Edge| {
                edge.update.iter().any(|(var, value)| {
                    (value - *var).as_constant().is_some_and(|step| step.abs() > Ratio::ONE)
                })
            };
            for edge in edges.iter().filter(|_| edges.len() <= MOST_CLAIMS && edges.iter().any(is_strided)) {
                for atom in edge.guard.atoms().iter().filter(|atom| graph[edge.from].has_live(atom)) {
                    let steps =
                        edges.iter().filter_map(|edge| (edge.after(atom)? - atom).as_constant().cloned());
                    let guess =
                        (edge.from, atom + 1, steps.fold(Ratio::ZERO, |modulus, step| modulus.gcd(&step)));
                    if guess.2 > Ratio::ONE && !guesses.contains(&guess) {
                        guesses.push(guess);
                    }
                }
            }
        }
        for (node, poly, modulus) in guesses {
            if let Some(claims) = self.congruence(node, poly, &modulus) {
                self.attempt(Step::Congruences(claims));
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
