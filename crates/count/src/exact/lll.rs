//! Lenstra-Lenstra-Lovasz reduction. Floating point picks the steps and integers carry them out, so rounding can
//! leave the basis longer than it might be but never changes the lattice.

use quod_math::{Int, Integer};

use crate::{Budget, Stop};

pub(super) fn reduce(basis: &mut [Vec<Int>], budget: &mut Budget) -> Result<(), Stop> {
    let d = basis.len();
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(x, y)| x * y).sum::<f64>();
    let (mut orthogonal, mut norms) = (vec![0.0; d * d], vec![0.0; d]);
    let (mut k, mut vector) = (0, vec![0.0; d]);
    let load =
        |vector: &mut [f64], row: &[Int]| vector.iter_mut().zip(row).for_each(|(x, a)| *x = a.to_f64());
    let bits = basis.iter().flatten().map(Int::bits).max().unwrap_or(0);
    for _ in 0..d * d * (bits + 4) {
        budget.watch(d * (k + 1) * (1 + bits / 64))?;
        load(&mut vector, &basis[k]);
        for j in (0..k).rev() {
            let times = (dot(&vector, &orthogonal[j * d..][..d]) / norms[j]).round_ties_even();
            if times != 0.0 {
                let Ok(times) = Integer::try_from(times).map(Int::from) else { return Ok(()) };
                let (done, rest) = basis.split_at_mut(k);
                rest[0].iter_mut().zip(&done[j]).for_each(|(a, b)| *a = &*a - &times * b);
                load(&mut vector, &basis[k]);
            }
        }
        let mut last = 0.0;
        for j in 0..k {
            let axis = &orthogonal[j * d..][..d];
            last = dot(&vector, axis) / norms[j];
            vector.iter_mut().zip(axis).for_each(|(x, y)| *x -= last * y);
        }
        norms[k] = dot(&vector, &vector);
        orthogonal[k * d..][..d].copy_from_slice(&vector);
        if k > 0 && norms[k] < (0.95 - last * last) * norms[k - 1] {
            basis.swap(k, k - 1);
            k -= 1;
        } else if k + 1 == d {
            break;
        } else {
            k += 1;
        }
    }
    Ok(())
}
