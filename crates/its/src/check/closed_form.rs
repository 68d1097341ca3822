//! Loops whose guards have closed forms (after Frohn, Hark and Giesl, SAS 2020; Lommen, Meyer and Giesl, IJCAR 2022).
//!
//! Let a round turn each `q[j]` into `b * q[j] + q[j + 1]`, with 0 after the last. After k rounds, `q[0]` is the sum of
//! `C(k, j) * b^(k - j) * q[j]`. An atom that is a sum of such `q[0]` therefore has, from some round on, the sign of
//! its leading `q[j]` that is not 0. No round changes that sign. So if no state meets a guard while those signs meet it
//! too, the loop has ended by then.

use std::collections::BTreeSet;

use quod_math::Ratio;

use super::graph::{Edge, EdgeId, NodeId};
use super::guard::Guard;
use super::total::{NO_TOTAL, Scope, Sum, Weight};
use super::{Checked, Checker, TOO_LARGE, require};
use crate::{Bound, Poly, Var};

#[derive(Clone, Debug)]
pub struct ClosedForm {
    pub scope: Scope,
    pub node: NodeId,
    /// Edges from the node to itself. Every other edge into it counts as an entry.
    pub edges: BTreeSet<EdgeId>,
    /// Some atoms, each as a sum of parts `q[0]` with their bases b, which fall.
    pub atoms: Vec<Vec<(Ratio, Poly)>>,
}

const LONGEST_CHAIN: usize = 16;
const LATEST_CROSSING: usize = 4096;
const MOST_CASES: usize = 2000;

/// A multiple of `C(k, order) * base^(k - order)`.
struct Term {
    base: Ratio,
    order: usize,
    factor: Poly,
}

impl ClosedForm {
    /// For each atom: itself, and its terms with the fastest first, scaled to be integral.
    fn expand(&self, edges: &[&Edge]) -> Checked<Vec<(Poly, Vec<Term>)>> {
        let expand = |parts: &Vec<(Ratio, Poly)>| {
            require(parts.is_sorted_by(|a, b| a.0 > b.0), "the bases must fall")?;
            let mut terms = vec![];
            for (base, part) in parts.iter().rev() {
                require(base.sign() >= 0 && base.is_integer(), "a base must be a natural number")?;
                let (mut factor, mut order) = (part.clone(), 0);
                while factor != Poly::ZERO {
                    require(order < LONGEST_CHAIN && !factor.has_temporaries(), "a part has no closed form")?;
                    let images = edges
                        .iter()
                        .map(|edge| edge.after(&factor).ok_or(TOO_LARGE))
                        .collect::<Checked<Vec<_>>>()?;
                    require(images.iter().all(|image| *image == images[0]), "the edges differ on a part")?;
                    let next = images[0].plus(&-base, &factor);
                    terms.push(Term { base: base.clone(), order, factor });
                    (factor, order) = (next, order + 1);
                }
            }
            let unit = terms
                .iter()
                .fold(Ratio::ONE, |unit, term| unit.gcd(&term.factor.content()).gcd(term.factor.constant()));
            terms.iter_mut().for_each(|term| term.factor = term.factor.scaled(&(Ratio::ONE / &unit)));
            terms.reverse();
            Ok((parts.iter().map(|part| part.1.clone()).sum(), terms))
        };
        self.atoms.iter().map(expand).collect()
    }
}

/// A round from which the atom has the sign of its leading term, in terms of the state at the entry.
fn threshold(terms: &[Term]) -> Checked<Bound> {
    // A term with the base 0 is gone after so many rounds.
    let highest = terms.iter().map(|term| term.order + 1).max().unwrap_or(0);
    let terms: Vec<&Term> = terms.iter().filter(|term| !term.base.is_zero()).collect();
    let lesser: Bound = terms.iter().skip(1).map(|term| Bound::absolute(&term.factor)).sum();
    let (lesser, mut round) = (lesser + 1.into(), Bound::zero());
    for (at, lead) in terms.iter().enumerate() {
        for other in &terms[at + 1..] {
            // From then on, `lead` without its factor is over `lesser` times `other` without its own.
            round = round.join(&match (lead.order, other.order) {
                (order, _) if lead.base == other.base => {
                    lesser.scaled(&(&lead.base * Ratio::from(order as i64)))
                }
                (0, 0) => lesser.log(&(&lead.base / &other.base)),
                (own, theirs) => {
                    // Half of the rounds outgrow `lesser`. The other half outgrow `base^own * k^theirs`, and from
                    // `k >= 2 * theirs * base` on they gain on it.
                    let gain = &lead.base / &other.base;
                    let is_past = |&half: &usize| {
                        let k = Ratio::from(2 * half as i64 + 1);
                        Ratio::from(half as i64) >= &lead.base * Ratio::from(theirs as i64)
                            && gain.pow(half) >= lead.base.pow(own) * k.pow(theirs)
                    };
                    let halves = (0..)
                        .map(|doublings| 1 << doublings)
                        .take_while(|&half| half * gain.bits() <= 16 * LATEST_CROSSING);
                    let half = { halves }.find(is_past).ok_or("the bases are too close")?;
                    lesser.log(&gain).scaled(&2.into()) + (2 * half as i64 + 1).into()
                }
            });
        }
    }
    Ok(round + (highest as i64 + 1).into())
}

impl Checker<'_> {
    /// What each entry grants, in terms of the state after it, if the loop ends.
    pub fn rounds(&self, form: &ClosedForm) -> Checked<Bound> {
        let edges = form.edges.iter().map(|&id| self.edge(id)).collect::<Checked<Vec<_>>>()?;
        let is_loop = |edge: &&Edge| edge.from == form.node && edge.to == form.node;
        require(!edges.is_empty() && edges.iter().all(is_loop), "an edge is no loop at the node")?;
        let atoms = form.expand(&edges)?;
        for edge in edges {
            let own =
                atoms.iter().filter(|atom| edge.guard.entails(&atom.0, self.meter)).map(|atom| &atom.1[..]);
            let ends = self.cannot_last(&edge.guard, &own.collect::<Vec<_>>(), &mut { MOST_CASES });
            require(ends, "the loop may go on for ever")?;
        }
        atoms.iter().try_fold(Bound::from(1), |most, atom| Ok(most.join(&threshold(&atom.1)?)))
    }

    /// Whether no state meets the guard while each atom's leading term is positive, or all its terms are 0.
    fn cannot_last(&self, guard: &Guard, atoms: &[&[Term]], cases: &mut usize) -> bool {
        *cases = cases.saturating_sub(1);
        if guard.is_empty(self.meter) {
            return true;
        }
        if *cases == 0 {
            return false;
        }
        let Some((terms, others)) = atoms.split_first() else {
            // The lemmas on a product say more once the signs of its variables are known.
            let products = guard.atoms().iter().flat_map(Poly::terms).filter(|term| term.0.len() > 1);
            let signs = |var: Var| [Poly::from(var) - 1, -Poly::from(var) - 1];
            let is_open = |&var: &Var| {
                !signs(var).iter().any(|side| guard.states(side))
                    && !signs(var).iter().all(|side| guard.states(&side.complement()))
            };
            let Some(var) = products.flat_map(|term| term.0.clone()).find(is_open) else { return false };
            let [above, below] = signs(var);
            let sides = [
                guard.and([&above]),
                guard.and([&below]),
                guard.and([&above.complement(), &below.complement()]),
            ];
            return sides.iter().all(|side| self.cannot_last(side, &[], cases));
        };
        let Some(Term { factor, .. }) = terms.first().filter(|term| !term.base.is_zero()) else {
            return self.cannot_last(guard, others, cases);
        };
        self.cannot_last(&guard.and([&(factor - 1)]), others, cases)
            && self.cannot_last(&guard.and([factor, &-factor]), &[&[&terms[1..]], others].concat(), cases)
    }

    pub(super) fn closed_form(&mut self, form: &ClosedForm) -> Checked {
        let (rounds, mut sum) = (self.rounds(form)?, Sum::default());
        for &id in self.inner(form.node, [])?.ins.iter().filter(|id| !form.edges.contains(id)) {
            let amount = rounds.map(&|poly| self.graph[id].after(poly)).ok_or(TOO_LARGE)?;
            self.add_up(&mut sum, form.scope, id, &amount).ok_or(NO_TOTAL)?;
        }
        self.totals.add(form.scope, form.edges.iter().map(|&id| (id, Weight::ONE)), self.value(&sum))
    }
}
