//! Counts integer points: simplifies, splits into components, and picks a method for each.

use quod_math::Int;

use super::system::{Range, Relation, System};
use super::tableau::Tableau;
use super::{Counter, barvinok, convolution, half_space, order, plane};
use crate::{Budget, Stop};

#[derive(Clone, Copy, PartialEq)]
enum Method {
    Best,
    /// Only slice, which the cache turns into dynamic programming.
    Slices,
}

impl Counter {
    /// The number of integer solutions.
    pub fn points(&mut self, system: System, budget: &mut Budget) -> Result<Int, Stop> {
        self.count(system, Method::Best, budget)
    }

    fn count(&mut self, system: System, method: Method, budget: &mut Budget) -> Result<Int, Stop> {
        let Some((system, ranges)) = simplified(system, budget)? else { return Ok(Int::ZERO) };
        if let Some(parts) = system.components() {
            let mut product = Ok(Int::ONE);
            for part in parts {
                budget.watch(product.as_ref().map_or(0, Int::cost))?;
                match self.count(part, method, budget) {
                    Ok(count) if count.is_zero() => return Ok(count),
                    Ok(count) => product = product.map(|product| product * count),
                    Err(Stop::Unbounded) => product = Err(Stop::Unbounded),
                    Err(stop) => return Err(stop),
                }
            }
            return product;
        }
        let holes = system.rows.iter().filter(|row| row.relation == Relation::Unequal).count();
        match (&ranges[..], holes) {
            ([[Some(low), Some(high)]], _) => return Ok(high - low + (1 - holes as i64)),
            ([_], _) => return Err(Stop::Unbounded),
            ([[Some(low), Some(high)], _], 0) => return plane::count(&system, low, high, budget),
            _ => {}
        }
        let key = system.canonical();
        if let Some(count) = self.counts.get(&key) {
            return Ok(count.clone());
        }
        let count = self.count_component(system, &ranges, method, budget)?;
        self.make_room_for(&key);
        self.counts.insert(key, count.clone());
        Ok(count)
    }

    fn count_component(
        &mut self,
        mut system: System,
        ranges: &[Range],
        method: Method,
        budget: &mut Budget,
    ) -> Result<Int, Stop> {
        if let Some(hole) = system.rows.iter().position(|row| row.relation == Relation::Unequal) {
            let mut on_hole = system.clone();
            on_hole.rows[hole].relation = Relation::Equal;
            system.rows.remove(hole);
            let whole = self.count(system, method, budget)?;
            return Ok(if whole.is_zero() { whole } else { whole - self.count(on_hole, method, budget)? });
        }
        if let Some(count) = half_space::points(&system, budget)? {
            return Ok(count);
        }
        if let Some(count) = convolution::count(&system, budget)? {
            return Ok(count);
        }
        if let Some(count) =
            budget.attempt(200_000, |budget| order::count(&system, ranges, budget))?.flatten()
        {
            return Ok(count);
        }
        let Some(mut tableau) = Tableau::feasible(&system, budget)? else { return Ok(Int::ZERO) };
        let ranges = tableau.integer_box(budget)?;
        let mut sizes: Vec<(Int, usize)> = ranges.iter().map(|[low, high]| high - low + 1).zip(0..).collect();
        sizes.sort();
        let (fewest, narrowest) = sizes[0].clone();
        let planes: f64 = sizes.iter().rev().skip(2).map(|(size, _)| size.to_f64()).product();
        // A wrap-around's quotient has few values and a huge coefficient, which is Barvinok's worst case.
        let is_quotient = system.rows.iter().any(|row| row.coefficients[narrowest].bits() > 24);
        let mut slices = |method, budget: &mut Budget| {
            let [mut value, high] = ranges[narrowest].clone();
            let mut sum = Int::ZERO;
            while value <= high {
                let mut slice = system.clone();
                slice.fix(narrowest, &value, budget)?;
                sum += self.count(slice, method, budget)?;
                value += Int::ONE;
            }
            Ok(sum)
        };
        if fewest <= Int::ONE || is_quotient && fewest <= Int::from(16) {
            return slices(method, budget);
        }
        let can_slice = fewest <= Int::from(100_000);
        if can_slice && (method == Method::Slices || planes <= 8.0 && system.variables > 2) {
            return slices(Method::Slices, budget);
        }
        tableau.drop_redundant_rows(budget)?;
        let most = sizes
            .iter()
            .try_fold(Int::ONE, |most, (size, _)| budget.watch(most.cost()).map(|()| most * size))?;
        if !can_slice {
            return barvinok::count(&tableau, &most, budget);
        }
        // Neither cost can be foreseen, so the two take turns. Slicing resumes where it was, by the cache.
        let mut steps = (planes * 2000.0).clamp(50_000.0, 8e6) as u64;
        loop {
            if let Some(count) = budget.attempt(steps, |budget| barvinok::count(&tableau, &most, budget))? {
                return Ok(count);
            }
            if let Some(count) = budget.attempt(steps / 2, |budget| slices(Method::Slices, budget))? {
                return Ok(count);
            }
            steps = steps.saturating_mul(4);
        }
    }
}

/// An equivalent system without equalities or fixed variables, and a box around it. `None` if it is empty.
fn simplified(mut system: System, budget: &mut Budget) -> Result<Option<(System, Vec<Range>)>, Stop> {
    loop {
        budget.spend(3 * system.size())?;
        let Some(tight) = system.tightened(budget)? else { return Ok(None) };
        system = tight;
        let equalities = system.rows.iter().zip(0..).filter(|(row, _)| row.relation == Relation::Equal);
        if let Some((_, sparsest)) = equalities.min_by_key(|(row, _)| row.support().count()) {
            system.eliminate(sparsest, budget)?;
            continue;
        }
        let stated = system.stated_ranges();
        system.drop_rows_implied_by(&stated, budget)?;
        let Some(ranges) = system.propagated(stated, budget)? else { return Ok(None) };
        let before = system.variables;
        for (variable, range) in ranges.iter().enumerate().rev() {
            if let [Some(low), Some(high)] = range
                && low == high
            {
                system.fix(variable, low, budget)?;
            }
        }
        if system.variables == before {
            return Ok(Some((system, ranges)));
        }
    }
}
