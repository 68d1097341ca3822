//! Closed forms of a loop's atoms. The images of an atom under more and more rounds soon depend on each other (Krylov).
//! The roots of that recurrence are the bases of its closed form. So the loop need not be triangular as it is written.

use quod_math::Ratio;

use super::Search;
use super::algebra::Echelon;
use crate::check::graph::{Edge, EdgeId};
use crate::check::guard::Guard;
use crate::check::total::Scope;
use crate::check::{ClosedForm, Step, compose};
use crate::meter::Meter;
use crate::{Poly, Var};

const LONGEST_RECURRENCE: usize = 14;
const LONGEST_PERIOD: usize = 6;
const MOST_TERMS: usize = 120;
const LARGEST_BASE: i64 = 1 << 16;

/// The coefficients of a polynomial in one unknown, the highest first.
type Dense = Vec<Ratio>;

/// The quotient by `x - root`, and the remainder.
fn divide(poly: &Dense, root: &Ratio) -> (Dense, Ratio) {
    let horner = |sum: &mut Ratio, factor: &Ratio| {
        *sum = &*sum * root + factor;
        Some(sum.clone())
    };
    let mut quotient: Dense = poly.iter().scan(Ratio::ZERO, horner).collect();
    let remainder = quotient.pop().expect("it has a coefficient");
    (quotient, remainder)
}

/// The first images of an atom that are independent, and the characteristic polynomial of their recurrence.
fn recurrence(edge: &Edge, atom: &Poly, meter: &Meter) -> Option<(Vec<Poly>, Dense)> {
    let (mut echelon, mut images, mut image) = (Echelon::default(), vec![], atom.clone());
    let unit = |at: usize| Var::state(at as u32);
    while images.len() <= LONGEST_RECURRENCE
        && image.weight() <= MOST_TERMS
        && image.degree() <= 12
        && !image.has_temporaries()
    {
        meter.charge(20 * image.weight() * (image.degree() + images.len()));
        if let Some(relation) = echelon.add(image.clone(), unit(images.len()).into()) {
            let factors = (0..=images.len())
                .rev()
                .map(|at| relation.coefficient(&[unit(at)]).cloned().unwrap_or(Ratio::ZERO));
            return Some((images.clone(), factors.collect()));
        }
        let next = edge.after(&image)?;
        images.push(std::mem::replace(&mut image, next));
    }
    None
}

/// The roots with their multiplicities, the greatest first, if all are natural numbers.
fn natural_roots(poly: &Dense, meter: &Meter) -> Option<Vec<(Ratio, usize)>> {
    let (mut rest, mut roots) = (poly.clone(), Vec::<(Ratio, usize)>::new());
    // With such roots the signs alternate, and Newton's method falls from their sum to each in turn without passing it.
    poly.iter()
        .zip([1, -1].into_iter().cycle())
        .all(|(factor, sign)| factor.is_integer() && factor.sign() != -sign)
        .then_some(())?;
    let mut root = poly.get(1).map_or(Ratio::ZERO, |sum| -sum).min(LARGEST_BASE.into());
    while rest.len() > 1 {
        let (quotient, value) = divide(&rest, &root);
        let slope = divide(&quotient, &root).1;
        meter.charge(40 * rest.len());
        if value.is_zero() {
            match roots.last_mut().filter(|last| last.0 == root) {
                Some(last) => last.1 += 1,
                None => roots.push((root.clone(), 1)),
            }
            rest = quotient;
        } else if value.sign() > 0 && slope.sign() > 0 && root.sign() > 0 && !meter.is_out() {
            root = &root - (value / slope).ceil();
        } else {
            return None;
        }
    }
    Some(roots).filter(|roots| roots.iter().all(|root| root.0.sign() >= 0))
}

/// The atom as a sum with one part for each base.
fn parts(edge: &Edge, atom: &Poly, meter: &Meter) -> Option<Vec<(Ratio, Poly)>> {
    let (images, characteristic) = recurrence(edge, atom, meter)?;
    let roots = natural_roots(&characteristic, meter)?;
    // Leaving out some of one root's factors gives a basis of the part for that root.
    let (mut basis, mut echelon) = (vec![], Echelon::default());
    for (at, (root, multiplicity)) in roots.iter().enumerate() {
        let mut factor = characteristic.clone();
        for _ in 0..*multiplicity {
            factor = divide(&factor, root).0;
            let vector: Poly =
                factor.iter().rev().zip(&images).map(|(times, image)| image.scaled(times)).sum();
            echelon.add(vector.clone(), Var::state(basis.len() as u32).into());
            basis.push((at, vector));
        }
    }
    let coordinates = -echelon.add(atom.clone(), Poly::ZERO)?;
    let mut parts: Vec<(Ratio, Poly)> = roots.into_iter().map(|root| (root.0, Poly::ZERO)).collect();
    for (unit, times) in coordinates.terms() {
        let (at, vector) = &basis[unit[0].index() as usize];
        parts[*at].1 = parts[*at].1.plus(times, vector);
    }
    Some(parts)
}

/// How many rounds of a loop undo its sign changes and rotations, if it has any and a few do.
pub fn period(edge: &Edge, live: &[Var], meter: &Meter) -> Option<usize> {
    let is_natural =
        |edge: &Edge, atom: &Poly| Some(natural_roots(&recurrence(edge, atom, meter)?.1, meter).is_some());
    let turning: Vec<&Poly> =
        edge.guard.atoms().iter().filter(|atom| is_natural(edge, atom) == Some(false)).collect();
    // Only what the atoms depend on is worth multiplying out.
    let mut read: Vec<Var> = turning.iter().flat_map(|atom| atom.variables()).collect();
    for at in 0..live.len() * live.len() {
        let Some(&var) = read.get(at) else { break };
        read.extend(
            edge.value(var)
                .into_iter()
                .flat_map(Poly::variables)
                .filter(|var| !read.contains(var))
                .collect::<Vec<_>>(),
        );
    }
    let update = edge.update.iter().filter(|update| read.contains(&update.0)).cloned().collect();
    let round = Edge { guard: Guard::default(), update, charges: vec![], ..*edge };
    let mut several = round.clone();
    turning.first()?;
    for rounds in 2..=LONGEST_PERIOD {
        several = compose(&several, &round, live)?;
        if turning
            .iter()
            .map(|atom| is_natural(&several, atom))
            .collect::<Option<Vec<_>>>()?
            .iter()
            .all(|is| *is)
        {
            return Some(rounds);
        }
    }
    None
}

impl Search<'_> {
    /// Whether it proved a count for these edges, which all lead from one node to itself.
    pub(super) fn closed_form(&mut self, scope: Scope, edges: &[EdgeId]) -> bool {
        let (graph, meter) = (self.graph(), self.meter);
        let (first, node) = (&graph[edges[0]], graph[edges[0]].from);
        if edges.iter().all(|&id| {
            super::component::only_counts(&graph[id])
                && graph[id].guard.atoms().iter().all(|atom| atom.degree() == 1)
        }) {
            return false;
        }
        let atoms =
            std::collections::BTreeSet::from_iter(edges.iter().flat_map(|&id| graph[id].guard.atoms()));
        let is_shared = |parts: &Vec<(Ratio, Poly)>| {
            parts.iter().all(|(base, part)| {
                let mut link = part.clone();
                (0..LONGEST_RECURRENCE).all(|_| {
                    let image = first.after(&link);
                    let is_same = edges[1..].iter().all(|&id| graph[id].after(&link) == image);
                    link = image.map_or(Poly::ZERO, |image| image.plus(&-base, &link));
                    is_same
                })
            })
        };
        let moving = atoms.into_iter().filter(|&atom| first.after(atom).as_ref() != Some(atom));
        let atoms: Vec<_> = moving.filter_map(|atom| parts(first, atom, meter)).filter(is_shared).collect();
        let mut form = ClosedForm { scope, node, edges: edges.iter().copied().collect(), atoms };
        if form.atoms.is_empty() {
            return false;
        }
        let Ok(mut rounds) = self.checker.rounds(&form) else { return false };
        // Each atom that the argument can do without may have been the one that settles last.
        form.atoms
            .sort_by_cached_key(|parts| std::cmp::Reverse(parts.iter().map(|part| part.1.degree()).max()));
        for atom in form.atoms.clone() {
            let fewer = ClosedForm {
                atoms: form.atoms.iter().filter(|other| **other != atom).cloned().collect(),
                ..form.clone()
            };
            if let Ok(sooner) = self.checker.rounds(&fewer) {
                (form, rounds) = (fewer, sooner);
            }
        }
        for id in self.graph()[node].ins.clone().into_iter().filter(|id| !edges.contains(id)) {
            let amount = rounds.map(&|poly| self.graph()[id].after(poly));
            amount.map(|amount| self.lift(id, &amount));
        }
        self.attempt(Step::ClosedForm(form))
    }
}
