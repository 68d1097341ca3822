//! The volume of a polytope in which each variable meets the earlier ones through a single sum, as the steps of a walk do.
//!
//! The density of that sum is a piecewise polynomial, which is carried from each variable to the next.

use quod_math::{Integer, Rational};
use rustc_hash::FxHashMap;

use super::system::System;
use crate::{Budget, Stop};

/// What the densities that are remembered may take.
const MOST_BYTES: usize = 64 << 20;

/// By rising power.
type Polynomial = Vec<Rational>;

/// Piece `i` lies between the knots `i` and `i + 1`. It is 0 elsewhere.
#[derive(Default)]
struct Density {
    knots: Vec<Rational>,
    pieces: Vec<Polynomial>,
}

/// Takes in a variable `x`, beside the sum `y` of the earlier ones.
#[derive(PartialEq, Eq, Hash)]
struct Step {
    /// The next sum is `carry * y + x`, or with no carry `y` itself.
    carry: Option<Rational>,
    /// Each `[a, b, c]` says `a * y + b * x <= c`.
    rows: Vec<[Rational; 3]>,
}

struct Line {
    slope: Rational,
    offset: Rational,
}

/// The paths of a loop share their first steps, so the densities are remembered.
#[derive(Default)]
pub(super) struct Densities {
    all: Vec<Density>,
    next: FxHashMap<(usize, Step), usize>,
    bytes: usize,
}

impl Densities {
    /// Within the unit cube. `None` if some variable meets the earlier ones through several sums.
    pub fn volume(&mut self, system: &System, budget: &mut Budget) -> Result<Option<Rational>, Stop> {
        budget.spend(10 * system.size())?;
        let Some(steps) = steps(system) else { return Ok(None) };
        if self.all.is_empty() || self.bytes > MOST_BYTES / 2 {
            let knots = vec![Rational::ZERO, Rational::ONE];
            let uniform = Density { knots, pieces: vec![vec![Rational::ONE]] };
            *self = Densities { all: vec![uniform], ..Densities::default() };
        }
        let mut at = 0;
        for step in steps {
            let key = (at, step);
            at = match self.next.get(&key) {
                Some(&known) => known,
                None => {
                    let density = self.all[at].after(&key.1, budget)?;
                    self.bytes += density.pieces.iter().map(bytes).sum::<usize>() + 200 * key.1.rows.len();
                    self.next.insert(key, self.all.len());
                    self.all.push(density);
                    self.all.len() - 1
                }
            };
            if self.bytes > MOST_BYTES {
                return Err(Stop::Memory);
            }
        }
        Ok(Some(self.all[at].cumulative(budget)?.1))
    }
}

fn steps(system: &System) -> Option<Vec<Step>> {
    let lasts: Vec<_> = system.rows.iter().map(|row| row.support().last().map(|(j, _)| j)).collect();
    // The part of each row so far, as a multiple of the sum.
    let mut multiples = vec![Rational::ZERO; system.rows.len()];
    let step = |variable: usize| {
        let [zero, one] = [Rational::ZERO, Rational::ONE];
        let mut rows = vec![[zero.clone(), -&one, zero.clone()], [zero.clone(), one.clone(), one]];
        let mut carries = vec![];
        for ((row, multiple), &last) in system.rows.iter().zip(&mut multiples).zip(&lasts) {
            let own = row.coefficients[variable].rational();
            if last == Some(variable) {
                rows.push([multiple.clone(), own, row.bound.rational()]);
            } else if last > Some(variable) && !own.is_zero() {
                carries.push(Some(&*multiple / &own));
                *multiple = own;
            } else if last > Some(variable) && !multiple.is_zero() {
                carries.push(None);
            }
        }
        rows.sort_unstable();
        let carry = carries.pop().unwrap_or(Some(zero));
        carries.iter().all(|other| *other == carry).then_some(Step { carry, rows })
    };
    (0..system.variables).map(step).collect()
}

impl Line {
    fn at(&self, z: &Rational) -> Rational {
        &self.slope * z + &self.offset
    }

    fn meets(&self, other: &Line) -> Option<Rational> {
        (self.slope != other.slope).then(|| (&other.offset - &self.offset) / (&self.slope - &other.slope))
    }
}

impl Density {
    /// The integral up to a point of each piece, and the whole.
    fn cumulative(&self, budget: &mut Budget) -> Result<(Vec<Polynomial>, Rational), Stop> {
        let (mut all, mut total) = (vec![], Rational::ZERO);
        for (piece, ends) in self.pieces.iter().zip(self.knots.windows(2)) {
            budget.spend(4 * bytes(piece))?;
            let mut integral = vec![Rational::ZERO];
            integral.extend(piece.iter().zip(1u32..).map(|(a, power)| a / Rational::from(power)));
            let at = |integral: &Polynomial, x| integral.iter().rfold(Rational::ZERO, |sum, a| sum * x + a);
            integral[0] = total - at(&integral, &ends[0]);
            total = at(&integral, &ends[1]);
            all.push(integral);
        }
        Ok((all, total))
    }

    /// The rows make a polygon in the plane of the next sum `z` and of `u`, which is integrated out: `y`, or with no
    /// carry `x`. Between two cuts, each end of `u` stays on one line and in one piece.
    fn after(&self, step: &Step, budget: &mut Budget) -> Result<Density, Stop> {
        let [first, .., last] = &self.knots[..] else { return Ok(Density::default()) };
        let support =
            [[-Rational::ONE, Rational::ZERO, -first], [Rational::ONE, Rational::ZERO, last.clone()]];
        let (mut below, mut above, mut walls, mut cuts) = (vec![], vec![], vec![], vec![]);
        for [a, b, c] in step.rows.iter().chain(&support) {
            let (of_u, of_z) = step.carry.as_ref().map_or((b.clone(), a), |carry| (a - b * carry, b));
            if of_u.is_zero() {
                cuts.push(c / of_z);
                walls.push((of_z, c));
            } else {
                let side = if of_u > Rational::ZERO { &mut above } else { &mut below };
                side.push(Line { slope: -of_z / &of_u, offset: c / &of_u });
            }
        }
        let lines = || below.iter().chain(&above);
        let count = lines().count();
        budget.spend(100 * count * (count + self.knots.len()))?;
        cuts.extend(lines().flat_map(|line| lines().filter_map(|other| line.meets(other))));
        for knot in &self.knots {
            let level = Line { slope: Rational::ZERO, offset: knot.clone() };
            match step.carry {
                Some(_) => cuts.extend(lines().filter_map(|line| line.meets(&level))),
                None => cuts.push(level.offset),
            }
        }
        cuts.sort_unstable();
        cuts.dedup();
        let integrals = if step.carry.is_some() { self.cumulative(budget)?.0 } else { vec![] };
        let piece_at = |y: &Rational| self.knots.partition_point(|knot| knot <= y).min(self.pieces.len()) - 1;
        let (mut next, mut previous) = (Density::default(), None);
        for ends in cuts.windows(2) {
            budget.spend(50 * count)?;
            let z = (&ends[0] + &ends[1]) / Rational::from(2);
            let values = |lines: &[Line]| Vec::from_iter(lines.iter().map(|line| line.at(&z)).zip(0usize..));
            let (low, floor) = values(&below).into_iter().max().expect("the cube and the support bound it");
            let (high, ceiling) =
                values(&above).into_iter().min().expect("the cube and the support bound it");
            if low >= high || walls.iter().any(|&(slope, bound)| slope * &z > *bound) {
                continue;
            }
            let [from, to] = if step.carry.is_some() { [&low, &high] } else { [&z, &z] }.map(piece_at);
            if previous.replace([floor, ceiling, from, to]) != previous {
                let (floor, ceiling) = (&below[floor], &above[ceiling]);
                next.pieces.push(if step.carry.is_some() {
                    let whole = along(&integrals[to], ceiling, budget)?;
                    difference(whole, &along(&integrals[from], floor, budget)?)
                } else {
                    budget.spend(2 * bytes(&self.pieces[from]))?;
                    difference(times(&self.pieces[from], ceiling), &times(&self.pieces[from], floor))
                });
                next.knots.truncate(next.pieces.len() - 1);
                next.knots.push(ends[0].clone());
            }
            next.knots.truncate(next.pieces.len());
            next.knots.push(ends[1].clone());
        }
        Ok(next)
    }
}

fn bytes(polynomial: &Polynomial) -> usize {
    let words = |a: &Rational| a.numerator().as_sign_words().1.len() + a.denominator().as_words().len();
    polynomial.iter().map(|a| 48 + 8 * words(a)).sum()
}

fn difference(mut first: Polynomial, second: &Polynomial) -> Polynomial {
    first.resize(first.len().max(second.len()), Rational::ZERO);
    first.iter_mut().zip(second).for_each(|(a, b)| *a -= b);
    first.truncate(first.iter().rposition(|a| !a.is_zero()).map_or(1, |degree| degree + 1));
    first
}

fn times(polynomial: &Polynomial, line: &Line) -> Polynomial {
    let mut product: Polynomial =
        polynomial.iter().map(|a| a * &line.offset).chain([Rational::ZERO]).collect();
    product[1..].iter_mut().zip(polynomial).for_each(|(sum, a)| *sum += a * &line.slope);
    product
}

/// The polynomial of a line, by Horner's rule. It is done in integers, since reducing fractions would take most of the time.
fn along(polynomial: &Polynomial, line: &Line, budget: &mut Budget) -> Result<Polynomial, Stop> {
    budget.spend(bytes(polynomial) * (3 + polynomial.len() / 8))?;
    let (coefficients, mut denominator) = over_one_denominator(polynomial);
    let (line, scale) = over_one_denominator(&[line.offset.clone(), line.slope.clone()]);
    let (mut sum, mut power) = (Vec::<Integer>::new(), Integer::ONE);
    for coefficient in coefficients.iter().rev() {
        power *= &scale;
        let mut carried = coefficient * &power;
        for term in &mut sum {
            (*term, carried) = (&*term * &line[0] + carried, &*term * &line[1]);
        }
        sum.push(carried);
    }
    denominator *= power;
    Ok(sum.into_iter().map(|term| Rational::from_parts_signed(term, denominator.clone())).collect())
}

fn over_one_denominator(numbers: &[Rational]) -> (Vec<Integer>, Integer) {
    let common = numbers.iter().rfold(Integer::ONE, |common, a| {
        let missing = (a * &common).denominator().clone();
        common * missing
    });
    (numbers.iter().map(|a| a.numerator() * (&common / a.denominator())).collect(), common)
}
