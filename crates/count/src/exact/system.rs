//! Systems of linear constraints, and the rewriting that keeps their measure.

use std::cmp::Ordering;
use std::hash::BuildHasher;

use quod_math::Int;
use rustc_hash::FxBuildHasher;

use crate::{Budget, Stop};

/// How a row's sum stands to its bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Relation {
    /// `<=`
    AtMost,
    /// `==`
    Equal,
    /// `!=`
    Unequal,
}

/// `coefficients . x`, related to `bound`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Row {
    /// One for each variable.
    pub coefficients: Vec<Int>,
    /// Between the sum and the bound.
    pub relation: Relation,
    /// The right side.
    pub bound: Int,
}

/// A conjunction of linear constraints.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct System {
    /// How many there are.
    pub variables: usize,
    /// The constraints.
    pub rows: Vec<Row>,
}

/// The least and greatest value of a variable, where it has them.
pub(super) type Range = [Option<Int>; 2];

impl Row {
    /// `coefficients · x <= bound`.
    pub fn at_most(coefficients: Vec<Int>, bound: Int) -> Row {
        Row { coefficients, relation: Relation::AtMost, bound }
    }

    pub(super) fn support(&self) -> impl Iterator<Item = (usize, &Int)> {
        self.coefficients.iter().enumerate().filter(|(_, a)| !a.is_zero())
    }

    pub(super) fn is_unary(&self) -> bool {
        self.support().nth(1).is_none()
    }

    pub(super) fn negated(&self) -> Row {
        let coefficients = self.coefficients.iter().map(|a| -a).collect();
        Row { coefficients, relation: self.relation, bound: -&self.bound }
    }

    /// About the steps of one operation on each of its numbers.
    pub(super) fn cost(&self) -> usize {
        self.coefficients.iter().map(Int::cost).sum::<usize>() + self.bound.cost()
    }

    pub(super) fn content(&self) -> Int {
        self.coefficients.iter().fold(Int::ZERO, |gcd, a| gcd.gcd(a))
    }

    /// The least (`side` 0) or greatest (`side` 1) value of the left side in a box.
    fn extreme(&self, ranges: &[Range], side: usize) -> Option<Int> {
        self.support().map(|(j, a)| Some(a * ranges[j][side ^ usize::from(a.sign() < 0)].as_ref()?)).sum()
    }
}

impl System {
    /// With no constraints.
    pub fn new(variables: usize) -> System {
        System { variables, rows: vec![] }
    }

    /// Adds `factor * x[variable] <= bound`.
    pub fn bound(&mut self, variable: usize, factor: Int, bound: Int) {
        let mut coefficients = vec![Int::ZERO; self.variables];
        coefficients[variable] = factor;
        self.rows.push(Row::at_most(coefficients, bound));
    }

    pub(super) fn size(&self) -> usize {
        (self.rows.len() + 1) * (self.variables + 8)
    }

    pub(super) fn fix(&mut self, variable: usize, value: &Int, budget: &mut Budget) -> Result<(), Stop> {
        for row in &mut self.rows {
            budget.watch(value.cost() + self.variables / 8)?;
            row.bound = &row.bound - row.coefficients.remove(variable) * value;
        }
        self.variables -= 1;
        Ok(())
    }

    /// Divides rows by their gcd and merges parallel ones, over the integers. `None` if that shows it empty.
    pub(super) fn tightened(self, budget: &mut Budget) -> Result<Option<System>, Stop> {
        // Each row with a positive leading coefficient, and whether it is then a lower bound.
        let mut oriented = Vec::with_capacity(self.rows.len());
        for mut row in self.rows {
            budget.watch(row.cost())?;
            let content = row.content();
            if content != Int::ONE {
                let solvable = if content.is_zero() {
                    row.bound.is_zero()
                } else {
                    row.bound.modulo(&content).is_zero()
                };
                match row.relation {
                    Relation::Equal if !solvable => return Ok(None),
                    Relation::Unequal if !solvable => continue,
                    Relation::Unequal if content.is_zero() => return Ok(None),
                    _ if content.is_zero() && row.bound.sign() < 0 => return Ok(None),
                    _ if content.is_zero() => continue,
                    _ => {}
                }
                row.coefficients.iter_mut().for_each(|a| *a = a.quotient(&content));
                row.bound = row.bound.floor_div(&content);
            }
            let flip = row.support().next().is_some_and(|(_, a)| a.sign() < 0);
            oriented.push((if flip { row.negated() } else { row }, flip));
        }
        oriented.sort_unstable();
        let mut rows = Vec::with_capacity(oriented.len());
        for parallel in oriented.chunk_by(|a, b| a.0.coefficients == b.0.coefficients) {
            budget.watch(self.variables + parallel.len())?;
            if merge_parallel(parallel, &mut rows).is_none() {
                return Ok(None);
            }
        }
        Ok(Some(System { variables: self.variables, rows }))
    }

    /// Removes an equality whose gcd is 1, and one variable, by a unimodular change of variables.
    pub(super) fn eliminate(&mut self, equality: usize, budget: &mut Budget) -> Result<(), Stop> {
        loop {
            let row = &self.rows[equality];
            let (pivot, least) = row.support().min_by_key(|(_, a)| a.abs()).expect("a tightened row");
            if row.is_unary() {
                let value = row.bound.quotient(least);
                return self.fix(pivot, &value, budget);
            }
            let others = row.support().filter(|&(j, _)| j != pivot);
            let steps: Vec<_> = others.map(|(j, a)| (j, a.quotient(least))).collect();
            for row in self.rows.iter_mut().filter(|row| !row.coefficients[pivot].is_zero()) {
                for (j, times) in &steps {
                    budget.watch(times.cost() + row.coefficients[pivot].cost())?;
                    row.coefficients[*j] = &row.coefficients[*j] - times * &row.coefficients[pivot];
                }
            }
        }
    }

    /// The box of the rows with one variable, in a tightened system.
    pub(super) fn stated_ranges(&self) -> Vec<Range> {
        let mut ranges = vec![[None, None]; self.variables];
        for row in self.rows.iter().filter(|row| row.relation == Relation::AtMost && row.is_unary()) {
            for (j, a) in row.support() {
                ranges[j][usize::from(a.sign() > 0)] = Some(a * &row.bound);
            }
        }
        ranges
    }

    pub(super) fn drop_rows_implied_by(&mut self, ranges: &[Range], budget: &mut Budget) -> Result<(), Stop> {
        let mut watched = Ok(());
        self.rows.retain(|row| {
            watched = watched.and_then(|()| budget.watch(row.cost()));
            let beyond =
                |side, ordering| row.extreme(ranges, side).is_some_and(|x| x.cmp(&row.bound) == ordering);
            match row.relation {
                _ if watched.is_err() => true,
                Relation::AtMost => row.is_unary() || row.extreme(ranges, 1).is_none_or(|x| x > row.bound),
                Relation::Equal => true,
                Relation::Unequal => !beyond(0, Ordering::Greater) && !beyond(1, Ordering::Less),
            }
        });
        watched
    }

    /// Narrows a box of integers by each inequality in turn. `None` if it becomes empty.
    pub(super) fn propagated(
        &self,
        mut ranges: Vec<Range>,
        budget: &mut Budget,
    ) -> Result<Option<Vec<Range>>, Stop> {
        for _ in 0..self.variables.min(12) {
            let mut changed = false;
            for row in self.rows.iter().filter(|row| row.relation == Relation::AtMost && !row.is_unary()) {
                budget.watch(row.cost())?;
                let Some(least) = row.extreme(&ranges, 0) else { continue };
                let slack = &row.bound - least;
                if slack.sign() < 0 {
                    return Ok(None);
                }
                for (j, a) in row.support() {
                    let far = usize::from(a.sign() > 0);
                    let reach = ranges[j][1 - far].as_ref().expect("it gave `least`") + slack.quotient(a);
                    if ranges[j][far].as_ref().is_none_or(|old| (old - &reach).sign() == a.sign()) {
                        ranges[j][far] = Some(reach);
                        changed = true;
                    }
                }
            }
            if !changed {
                break;
            }
        }
        Ok(Some(ranges))
    }

    /// The parts that share no variable, or `None` if there is just one. No row may be all zero.
    pub(super) fn components(&self) -> Option<Vec<System>> {
        let mut label: Vec<usize> = (0..self.variables).collect();
        let mut firsts = Vec::with_capacity(self.rows.len());
        for row in &self.rows {
            let mut support = row.support().map(|(j, _)| j);
            let first = support.next()?;
            firsts.push(first);
            for j in support {
                let (from, to) = (label[j], label[first]);
                if from != to {
                    label.iter_mut().filter(|l| **l == from).for_each(|l| *l = to);
                }
            }
        }
        let roots: Vec<usize> = (0..self.variables).filter(|&j| label[j] == j).collect();
        let part = |&root: &usize| {
            let columns: Vec<usize> = (0..self.variables).filter(|&j| label[j] == root).collect();
            let rows = self.rows.iter().zip(&firsts).filter(|(_, first)| label[**first] == root);
            System {
                variables: columns.len(),
                rows: rows.map(|(row, _)| with_columns(row, &columns)).collect(),
            }
        };
        (roots.len() != 1).then(|| roots.iter().map(part).collect())
    }

    /// The same system with columns and rows sorted, so that most renamings look alike.
    pub(super) fn canonical(&self) -> System {
        let signature = |&j: &usize| {
            let entries = self.rows.iter().filter(|row| !row.coefficients[j].is_zero());
            entries
                .map(|row| FxBuildHasher.hash_one((&row.coefficients[j], &row.bound)))
                .fold(0, u64::wrapping_add)
        };
        let mut columns: Vec<usize> = (0..self.variables).collect();
        columns.sort_by_cached_key(signature);
        let mut rows: Vec<Row> = self.rows.iter().map(|row| with_columns(row, &columns)).collect();
        rows.sort_unstable();
        System { variables: self.variables, rows }
    }
}

fn with_columns(row: &Row, columns: &[usize]) -> Row {
    let coefficients = columns.iter().map(|&j| row.coefficients[j].clone()).collect();
    Row { coefficients, relation: row.relation, bound: row.bound.clone() }
}

/// Rows with one left side become a range with holes, or an equality.
fn merge_parallel(parallel: &[(Row, bool)], rows: &mut Vec<Row>) -> Option<()> {
    let bounds = |lower: bool| {
        let limits = move |(row, flip): &&(Row, bool)| {
            row.relation == Relation::Equal || row.relation == Relation::AtMost && *flip == lower
        };
        parallel.iter().filter(limits).map(|(row, _)| row.bound.clone())
    };
    let (mut low, mut high) = (bounds(true).max(), bounds(false).min());
    let unequal = parallel.iter().filter(|(row, _)| row.relation == Relation::Unequal);
    let mut holes: Vec<&Int> = unequal.map(|(row, _)| &row.bound).collect();
    holes.dedup();
    for (end, step) in [(&mut low, 1), (&mut high, -1)] {
        while let Some(value) = end.as_mut().filter(|value| holes.binary_search(&&**value).is_ok()) {
            *value = &*value + step;
        }
    }
    let row = |relation, bound| Row { coefficients: parallel[0].0.coefficients.clone(), relation, bound };
    match (&low, &high) {
        (Some(low), Some(high)) if low > high => return None,
        (Some(low), Some(high)) if low == high => rows.push(row(Relation::Equal, low.clone())),
        _ => {
            holes.retain(|&hole| {
                low.as_ref().is_none_or(|l| l < hole) && high.as_ref().is_none_or(|h| hole < h)
            });
            rows.extend(holes.into_iter().map(|hole| row(Relation::Unequal, hole.clone())));
            rows.extend(low.map(|low| row(Relation::AtMost, low).negated()));
            rows.extend(high.map(|high| row(Relation::AtMost, high)));
        }
    }
    Some(())
}
