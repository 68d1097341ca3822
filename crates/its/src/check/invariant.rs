//! Invariants by induction. Each one that is proved goes into the guards of the edges that leave its node.

use quod_math::Ratio;
use rustc_hash::FxHashMap;

use super::graph::{Edge, NodeId};
use super::guard::Guard;
use super::{Checked, Checker, TOO_LARGE, require};
use crate::Poly;

/// At the node, `poly` is a multiple of `modulus`.
#[derive(Clone, Debug)]
pub struct Congruence {
    pub node: NodeId,
    pub poly: Poly,
    pub modulus: Ratio,
    /// For each edge into the node: a multiple of the modulus, and perhaps the position of a claim on the edge's
    /// source. After the edge, `poly` is their sum.
    pub reasons: Vec<(Poly, Option<usize>)>,
}

impl Checker<'_> {
    pub(super) fn invariants(&mut self, claims: &[(NodeId, Vec<Poly>)]) -> Checked {
        let assumed: FxHashMap<NodeId, &Vec<Poly>> =
            claims.iter().map(|(node, atoms)| (*node, atoms)).collect();
        let mut stronger = FxHashMap::default();
        for (node, atoms) in claims {
            for &id in &self.inner(*node, atoms)?.ins {
                let edge = &self.graph[id];
                let guard = edge.guard.and(assumed.get(&edge.from).copied().into_iter().flatten());
                for atom in atoms {
                    let holds = guard.entails(&edge.after(atom).ok_or(TOO_LARGE)?, self.meter);
                    require(holds, "an edge does not keep an invariant")?;
                }
                stronger.insert(id, guard);
            }
        }
        for (node, atoms) in claims {
            self.graph.node_mut(*node).invariant = self.graph[*node].invariant.and(atoms).into();
            for id in self.graph[*node].outs.clone() {
                let guard = stronger.get(&id).unwrap_or(&self.graph[id].guard).and(atoms);
                self.graph.replace(id, Edge { guard, ..self.graph[id].clone() });
            }
        }
        Ok(())
    }

    /// A congruence rounds the atoms that differ from it by a constant: with `d` a multiple of 4, `d >= 1` is `d >= 4`.
    pub(super) fn congruences(&mut self, claims: &[Congruence]) -> Checked {
        for Congruence { node, poly, modulus, reasons } in claims {
            let ins = &self.inner(*node, [poly])?.ins;
            require(modulus.sign() > 0 && ins.len() == reasons.len(), "each edge needs a reason")?;
            for (edge, (multiple, earlier)) in ins.iter().map(|&id| &self.graph[id]).zip(reasons) {
                require(multiple.scaled(&(Ratio::ONE / modulus)).is_integral(), "that is no multiple")?;
                let mut rest = edge.after(poly).ok_or(TOO_LARGE)? - multiple;
                if let Some(at) = earlier {
                    let earlier = claims.get(*at).filter(|it| it.node == edge.from && it.modulus == *modulus);
                    rest = rest - &earlier.ok_or("the claim is on something else")?.poly;
                }
                [-&rest, rest]
                    .iter()
                    .try_for_each(|side| self.show(edge, side, "an edge does not keep a congruence"))?;
            }
        }
        for Congruence { node, poly, modulus, .. } in claims {
            let sides = [poly.clone(), -poly];
            let round = |atom: &Poly| match sides.iter().find(|side| side.terms() == atom.terms()) {
                Some(side) => {
                    side + Poly::from(((atom.constant() - side.constant()) / modulus).floor() * modulus)
                }
                None => atom.clone(),
            };
            for id in self.graph[*node].outs.clone() {
                let guard = Guard::new(self.graph[id].guard.atoms().iter().map(round));
                self.graph.replace(id, Edge { guard, ..self.graph[id].clone() });
            }
        }
        Ok(())
    }
}
