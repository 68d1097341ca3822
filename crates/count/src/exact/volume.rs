//! The exact volume of a polytope in a box: a closed form for one half-space, Lawrence's formula (1991) for more.

use quod_math::{Int, Rational};

use super::system::{Relation, Row, System};
use super::tableau::Tableau;
use super::{Counter, half_space};
use crate::{Budget, Stop};

/// With fewer, the vertices are few too.
const MANY_VARIABLES: usize = 5;

impl Counter {
    /// The volume of the part of the unit cube that meets a system.
    pub fn volume(&mut self, mut system: System, budget: &mut Budget) -> Result<Rational, Stop> {
        budget.spend(3 * system.size())?;
        let mut rows = vec![];
        for mut row in std::mem::take(&mut system.rows) {
            let always_equal = row.support().next().is_none() && row.bound.is_zero();
            let holds = match row.relation {
                Relation::Equal => always_equal,
                Relation::Unequal => !always_equal,
                Relation::AtMost if greatest(&row) <= row.bound => true,
                Relation::AtMost if -greatest(&row.negated()) >= row.bound => false,
                Relation::AtMost => {
                    let content = row.content().gcd(&row.bound);
                    row.coefficients
                        .iter_mut()
                        .chain([&mut row.bound])
                        .for_each(|a| *a = a.quotient(&content));
                    rows.push(row);
                    true
                }
            };
            if !holds {
                return Ok(Rational::ZERO);
            }
        }
        budget.spend(rows.len().pow(2) * system.variables)?;
        for row in rows {
            budget.watch(system.rows.len() * row.cost())?;
            if !system.rows.iter().any(|kept| implies(kept, &row)) {
                system.rows.retain(|kept| !implies(&row, kept));
                system.rows.push(row);
            }
        }
        if system.rows.is_empty() {
            return Ok(Rational::ONE);
        }
        if let Some(parts) = system.components() {
            return parts
                .into_iter()
                .try_fold(Rational::ONE, |product, part| Ok(product * self.volume(part, budget)?));
        }
        if system.variables >= MANY_VARIABLES
            && system.rows.len() > 2
            && let Some(volume) = self.densities.volume(&system, budget)?
        {
            return Ok(volume);
        }
        let system = system.canonical();
        if let Some(volume) = self.volumes.get(&system) {
            return Ok(volume.clone());
        }
        let volume = self.component_volume(system.clone(), budget)?;
        self.make_room_for(&system);
        self.volumes.insert(system, volume.clone());
        Ok(volume)
    }

    fn component_volume(&mut self, mut system: System, budget: &mut Budget) -> Result<Rational, Stop> {
        if let [row] = &system.rows[..] {
            return below_one_row(row, budget);
        }
        // Where the far side of a row implies another row, both terms of the difference have fewer rows.
        let simplifies = |row: &Row| system.rows.iter().any(|other| implies(&row.negated(), other));
        if system.rows.len() <= 4
            && let Some(index) = system.rows.iter().position(simplifies)
        {
            let mut beyond = system.clone();
            beyond.rows[index] = system.rows.remove(index).negated();
            return Ok(self.volume(system, budget)? - self.volume(beyond, budget)?);
        }
        for variable in 0..system.variables {
            system.bound(variable, Int::ONE, Int::ONE);
            system.bound(variable, -Int::ONE, Int::ZERO);
        }
        let Some(mut tableau) = Tableau::feasible(&system, budget)? else { return Ok(Rational::ZERO) };
        tableau.drop_redundant_rows(budget)?;
        lawrence(&tableau, budget)
    }
}

/// The greatest value of the left side in the unit cube.
fn greatest(row: &Row) -> Int {
    row.coefficients.iter().filter(|a| a.sign() > 0).cloned().sum()
}

/// A sufficient test: `second` less a multiple of `first` holds in the whole cube.
fn implies(first: &Row, second: &Row) -> bool {
    let pairs = || first.coefficients.iter().zip(&second.coefficients);
    pairs().find(|(a, b)| a.sign() * b.sign() > 0).is_some_and(|(a, b)| {
        let (a, b) = (a.abs(), b.abs());
        let excess: Int = pairs().map(|(x, y)| (y * &a - x * &b).max(Int::ZERO)).sum();
        excess <= &second.bound * &a - &first.bound * &b
    })
}

fn factorial(n: usize) -> Int {
    (1..=n as i64).map(Int::from).product()
}

fn below_one_row(row: &Row, budget: &mut Budget) -> Result<Rational, Stop> {
    let sides: Vec<Int> = row.support().map(|(_, a)| a.abs()).collect();
    let limit = &row.bound + greatest(&row.negated());
    let mut total = Int::ZERO;
    for (sum, times) in half_space::corners(&sides, &limit, budget)? {
        budget.spend(20 + sides.len() * limit.bits() / 4)?;
        total += times * (&limit - sum).pow(sides.len());
    }
    Ok(total.rational() / (factorial(sides.len()) * sides.into_iter().product::<Int>()).rational())
}

/// Each vertex `v` with edges `e` adds `(c . v)^d * |det e| / (d! * prod(-c . e))`, for any generic `c`.
fn lawrence(tableau: &Tableau, budget: &mut Budget) -> Result<Rational, Stop> {
    let d = tableau.dimension();
    let mut random = fastrand::Rng::with_seed(1);
    // A small direction keeps the fractions small.
    let mut spread = 4 * (d * d) as i64;
    loop {
        let direction: Vec<Int> = (0..d).map(|_| random.i64(1..=spread).into()).collect();
        let (mut total, mut generic) = (Rational::ZERO, true);
        let walk = tableau.clone().vertices(budget, |vertex, budget| {
            let along = vertex.along(&direction);
            let denominator = along[..d].iter().map(|slope| -slope).product::<Int>() * &vertex.determinant;
            if denominator.is_zero() {
                generic = false;
                return Err(Stop::Work);
            }
            total += along[d].pow(d).rational() / denominator.rational();
            budget.spend(100 + 10 * total.denominator().as_words().len())
        });
        if generic {
            return walk.map(|()| total / factorial(d).rational());
        }
        spread = (spread * 8).min(1 << 40);
    }
}
