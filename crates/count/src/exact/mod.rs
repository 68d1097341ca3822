//! Exact measures of polytopes: [`Counter::points`] and [`Counter::volume`]. Read `points` first.

mod barvinok;
mod convolution;
mod half_space;
mod lll;
mod order;
mod plane;
mod points;
mod recurrence;
mod system;
mod tableau;
mod todd;
mod volume;

use quod_math::{Int, Rational};
use rustc_hash::FxHashMap;
pub use system::{Relation, Row, System};

/// Remembers the components it has measured, whatever their variables were called.
#[derive(Default)]
pub struct Counter {
    counts: FxHashMap<System, Int>,
    volumes: FxHashMap<System, Rational>,
    densities: recurrence::Densities,
    cached_numbers: usize,
}

impl Counter {
    fn make_room_for(&mut self, system: &System) {
        const MOST_CACHED_NUMBERS: usize = 4 << 20;
        self.cached_numbers += system.rows.len() * (system.variables + 4);
        if self.cached_numbers > MOST_CACHED_NUMBERS {
            *self = Counter::default();
        }
    }
}

/// `n` choose `k`, for `n >= 0`.
fn binomial(n: &Int, k: usize, budget: &mut crate::Budget) -> Result<Int, crate::Stop> {
    (0..k as i64).try_fold(Int::ONE, |product, i| {
        budget.watch(product.cost())?;
        Ok((product * (n - i)).quotient(&Int::from(i + 1)))
    })
}
