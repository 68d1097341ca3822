//! Barvinok's algorithm (1994), with the signed decomposition done on the dual cones (Dyer and Kannan, 1997).
//!
//! By Brion's theorem a polytope's generating function is the sum of those of its vertex cones. A cone
//! `U x <= U v` whose rows have a determinant above 1 is a signed sum of cones in which one row is swapped for a
//! short lattice vector. What that leaves out has a dual of lower dimension, so it holds a line and adds nothing.

use quod_math::Int;

use super::lll;
use super::tableau::Tableau;
use super::todd::ToddSum;
use crate::{Budget, Stop};

/// The cone `U x <= U v`, without `U` itself.
struct Cone {
    negative: bool,
    index: Int,
    /// Generates the lattice `index * Z^d * U^-1`: the integer vectors, as combinations of the rows of `U`.
    lattice: Vec<Vec<Int>>,
    /// `index * direction * U^-1`.
    slopes: Vec<Int>,
    /// `U v`, times the denominator of the vertex.
    heights: Vec<Int>,
}

/// The number of integer points, which is known to be at most `most`.
pub(super) fn count(tableau: &Tableau, most: &Int, budget: &mut Budget) -> Result<Int, Stop> {
    let mut random = fastrand::Rng::with_seed(1);
    loop {
        let direction: Vec<Int> = (0..tableau.dimension()).map(|_| random.i64(1..1 << 40).into()).collect();
        let mut sum = ToddSum::new(tableau.dimension(), most, budget)?;
        tableau.clone().vertices(budget, |vertex, budget| {
            let d = vertex.dimension();
            let cone = Cone {
                negative: false,
                index: vertex.determinant.clone(),
                lattice: vertex.coordinates.iter().map(|row| row[..d].to_vec()).collect(),
                slopes: vertex.along(&direction)[..d].iter().map(|slope| -slope).collect(),
                heights: vertex.tight_bounds().map(|bound| bound * &vertex.determinant).collect(),
            };
            decompose(cone, &vertex.determinant, &mut sum, budget)
        })?;
        // It has no total if the direction was orthogonal to an edge.
        if let Some(total) = sum.total(budget)? {
            assert!(total <= *most, "the cones' terms must add up to a count");
            return Ok(total);
        }
    }
}

fn decompose(mut cone: Cone, denominator: &Int, sum: &mut ToddSum, budget: &mut Budget) -> Result<(), Stop> {
    let d = cone.slopes.len();
    if cone.index == Int::ONE {
        budget.spend(sum.steps_for_a_cone())?;
        cone.heights.iter_mut().for_each(|height| *height = height.floor_div(denominator));
        return sum.add(cone.negative, &cone.slopes, &cone.heights, budget);
    }
    budget.spend(d * d * (d + 4) * (1 + cone.index.bits() / 32))?;
    let mut short = short_vector(&mut cone.lattice, &cone.index, budget)?;
    if short.iter().all(|weight| weight.sign() <= 0) {
        short.iter_mut().for_each(|weight| *weight = -&*weight);
    }
    let height = short.iter().zip(&cone.heights).map(|(a, b)| a * b).sum::<Int>().quotient(&cone.index);
    for (i, weight) in short.iter().enumerate().filter(|(_, weight)| !weight.is_zero()) {
        let divisor = &cone.index * weight.sign();
        let mut rewrite = |row: &Vec<Int>| -> Result<Vec<Int>, Stop> {
            budget.watch(d * divisor.cost())?;
            let entry = |j| match j == i {
                true => &row[i] * weight.sign(),
                false => Int::cross(&row[j], weight, &row[i], &short[j], &divisor),
            };
            Ok((0..d).map(entry).collect())
        };
        let index = weight.abs();
        let lattice = if index == Int::ONE {
            vec![]
        } else {
            cone.lattice.iter().map(&mut rewrite).collect::<Result<_, _>>()?
        };
        let mut heights = cone.heights.clone();
        heights[i] = height.clone();
        let negative = cone.negative != (weight.sign() < 0);
        let child = Cone { negative, index, lattice, slopes: rewrite(&cone.slopes)?, heights };
        decompose(child, denominator, sum, budget)?;
    }
    Ok(())
}

/// A lattice vector whose entries are at most half the index, however well the reduction went: the lattice
/// holds `index` times each unit vector, and has other points too.
fn short_vector(lattice: &mut [Vec<Int>], index: &Int, budget: &mut Budget) -> Result<Vec<Int>, Stop> {
    if *index > Int::from(3) {
        lll::reduce(lattice, budget)?;
    }
    // A guess at how many unimodular cones the children come to.
    let cost = |vector: &Vec<Int>| -> f64 {
        vector.iter().filter(|a| !a.is_zero()).map(|a| (1.0 + a.to_f64().abs().ln()).powi(3)).sum()
    };
    let centred = lattice.iter().map(|row| row.iter().map(|a| a.centred(index)).collect::<Vec<_>>());
    let priced = centred.map(|vector| (cost(&vector), vector)).filter(|(cost, _)| *cost > 0.0);
    Ok(priced.min_by(|a, b| a.0.total_cmp(&b.0)).expect("the index is above 1").1)
}
