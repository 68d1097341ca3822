//! Convex hulls and widening (Cousot and Halbwachs, POPL 1978), by the double description method. Nothing here is
//! trusted: `facts` checks what comes of it.

use quod_its::{Poly, Var};
use quod_math::{Natural, Ratio};

use crate::guard::{Guard, slope};

const MOST_RAYS: usize = 300;

/// The constant comes first.
type Vector = Vec<Ratio>;

fn dot(a: &Vector, b: &Vector) -> Ratio {
    a.iter().zip(b).filter(|(a, b)| !a.is_zero() && !b.is_zero()).map(|(a, b)| a * b).sum()
}

/// A positive multiple of `a + factor * b`, in lowest terms.
fn combined(a: &Vector, factor: &Ratio, b: &Vector) -> Vector {
    let sum: Vector = a.iter().zip(b).map(|(a, b)| a + &(factor * b)).collect();
    let content = sum.iter().filter(|it| !it.is_zero()).map(Ratio::abs).reduce(|a, b| a.gcd(&b));
    content.map_or(sum.clone(), |content| sum.iter().map(|it| it / &content).collect())
}

/// What generates the vectors whose product with each of `normals` is at least 0. A line comes as two rays.
fn dual(width: usize, normals: &[Vector]) -> Option<Vec<Vector>> {
    let unit = |one: usize| (0..width).map(|at| Ratio::from(i64::from(at == one))).collect();
    let mut lines: Vec<Vector> = (0..width).map(unit).collect();
    // Each with the normals that it touches.
    let mut rays: Vec<(Vector, Natural)> = vec![];
    for (index, normal) in normals.iter().enumerate() {
        let bit = Natural::ONE << index;
        if let Some(at) = lines.iter().position(|line| !dot(line, normal).is_zero()) {
            let line = lines.remove(at);
            let height = dot(&line, normal);
            let flatten = |other: &Vector| combined(other, &(-dot(other, normal) / &height), &line);
            lines.iter_mut().for_each(|other| *other = flatten(other));
            rays.iter_mut().for_each(|ray| *ray = (flatten(&ray.0), &ray.1 | &bit));
            let sign = Ratio::from(height.sign());
            rays.push((line.iter().map(|it| it * &sign).collect(), bit - Natural::ONE));
            continue;
        }
        let heights: Vec<Ratio> = rays.iter().map(|ray| dot(&ray.0, normal)).collect();
        let side = |sign: i64| (0..rays.len()).filter(|&at| heights[at].sign() == sign).collect::<Vec<_>>();
        let mut next: Vec<_> = side(1).into_iter().map(|at| rays[at].clone()).collect();
        next.extend(side(0).into_iter().map(|at| (rays[at].0.clone(), &rays[at].1 | &bit)));
        for (above, below) in side(1).into_iter().flat_map(|a| side(-1).into_iter().map(move |b| (a, b))) {
            let common = &rays[above].1 & &rays[below].1;
            if !(0..rays.len()).any(|at| at != above && at != below && &rays[at].1 & &common == common) {
                let factor = -&heights[above] / &heights[below];
                next.push((combined(&rays[above].0, &factor, &rays[below].0), common | &bit));
            }
        }
        rays = Some(next).filter(|next| next.len() <= MOST_RAYS)?;
    }
    let both_ways = lines.into_iter().flat_map(|line| [line.iter().map(|it| -it).collect(), line]);
    Some(both_ways.chain(rays.into_iter().map(|ray| ray.0)).collect())
}

/// The variables that some polyhedra speak of.
pub struct Space(pub Vec<Var>);

impl Space {
    fn vector(&self, atom: &Poly) -> Vector {
        [atom.constant().clone()].into_iter().chain(self.0.iter().map(|&var| slope(atom, var))).collect()
    }

    fn generators(&self, guard: &Guard) -> Option<Vec<Vector>> {
        let normals =
            [self.vector(&Poly::ONE)].into_iter().chain(guard.atoms().iter().map(|atom| self.vector(atom)));
        dual(self.0.len() + 1, &normals.collect::<Vec<_>>())
    }

    /// One that holds them all: the least, unless that takes too much work.
    pub fn hull<'g>(&self, guards: impl IntoIterator<Item = &'g Guard>) -> Guard {
        let all: Option<Vec<_>> = guards.into_iter().map(|guard| self.generators(guard)).collect();
        let facets = all.and_then(|all| {
            let mut generators = all.concat();
            generators.sort();
            generators.dedup();
            dual(self.0.len() + 1, &generators)
        });
        let atom = |facet: &Vector| {
            let terms = self.0.iter().zip(&facet[1..]);
            terms.fold(Poly::from(facet[0].clone()), |sum, (&var, factor)| sum.plus(factor, &var.into()))
        };
        Guard::default().and(&Vec::from_iter(facets.iter().flatten().map(atom)))
    }

    /// The atoms of `old` that still hold, and those of `new` that could stand in for one of `old`.
    pub fn widen(&self, old: &Guard, new: &Guard) -> Guard {
        let generators = self.generators(old).unwrap_or_default();
        let touched = |atom: &Poly| {
            let normal = self.vector(atom);
            Vec::from_iter(generators.iter().map(|generator| dot(generator, &normal).is_zero()))
        };
        let faces: Vec<_> = old.atoms().iter().map(touched).collect();
        let stable = old.atoms().iter().filter(|atom| new.entails(atom));
        let stand_ins =
            new.atoms().iter().filter(|atom| !generators.is_empty() && faces.contains(&touched(atom)));
        Guard::default().and(stable.chain(stand_ins))
    }
}
