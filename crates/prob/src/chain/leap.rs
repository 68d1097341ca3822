//! Close bounds for a component in which interval iteration is slow: guessed by policy iteration in doubles, and then
//! checked.
//!
//! The guesses solve the equations with each right side a little greater, or a little less. If there is no end component,
//! values that no step raises are upper bounds, and those that no step lowers are lower bounds.

use quod_count::{Budget, Stop};

use super::elimination::eliminate;
use crate::components::Components;
use crate::schedulers::Aim;

/// It is well above the rounding of a guess. The bounds are apart by about this, times the steps of a run.
const MARGIN: f64 = 1e-13;
const MOST_POLICIES: usize = 60;
/// The steps for each edge that the values of one policy may take.
const PATIENCE: u64 = 300;
/// These carry a better option further than one step.
const SWEEPS_A_POLICY: usize = 4;
/// Far below this, products may underflow.
pub const TINY: f64 = 1e-280;

/// Where the edges of a node start and end.
#[derive(Clone, Copy)]
pub struct Row {
    pub start: u32,
    pub end: u32,
    pub is_choice: bool,
}

/// The rows of the places from `first` on.
pub struct Part<'a> {
    pub rows: &'a [Row],
    pub first: usize,
    pub edges: &'a [(u32, u32)],
    pub chances: &'a [f64],
    pub values: &'a [[f64; 2]],
    pub aim: Aim,
}

/// Guesses at the lower (`side` 0) or the upper bounds.
struct Guess<'a> {
    part: &'a Part<'a>,
    side: usize,
    values: Vec<f64>,
    options: Vec<u32>,
}

/// By row: the bounds, and the option of a policy that does as well.
type Found = (Vec<[f64; 2]>, Vec<u32>);

impl Part<'_> {
    pub fn leap(&self, budget: &mut Budget) -> Result<Option<Found>, Stop> {
        let (count, side) = (self.rows.len(), usize::from(self.aim == Aim::Greatest));
        let values = self.values[self.first..][..count].iter().map(|ends| ends[1 - side]).collect();
        let mut guess = Guess { part: self, side, values, options: vec![0; count] };
        for _ in 0..MOST_POLICIES {
            (0..SWEEPS_A_POLICY).for_each(|_| guess.improve());
            if !guess.solve(budget)? {
                break;
            } else if guess.holds(true) {
                // The policy itself bounds the other side.
                let far = guess.values.clone();
                guess.side = 1 - side;
                let is_sound = guess.solve(budget)? && guess.holds(false);
                let ends =
                    guess.values.into_iter().zip(far).map(|(near, far)| [[far, near], [near, far]][side]);
                return Ok(is_sound.then(|| (ends.collect(), guess.options)));
            }
        }
        Ok(None)
    }

    fn edges(&self, row: usize) -> &[(u32, u32)] {
        &self.edges[self.rows[row].start as usize..self.rows[row].end as usize]
    }

    fn row_at(&self, place: u32) -> Option<usize> {
        (place as usize).checked_sub(self.first).filter(|&row| row < self.rows.len())
    }
}

impl Guess<'_> {
    fn at(&self, place: u32) -> f64 {
        self.part
            .row_at(place)
            .map_or_else(|| self.part.values[place as usize][self.side], |row| self.values[row])
    }

    fn factor(&self) -> f64 {
        [1.0 - MARGIN, 1.0 + MARGIN][self.side]
    }

    /// The places to which a row leads under the policy, with their chances.
    fn taken(&self, row: usize) -> impl Iterator<Item = (u32, f64)> {
        let (edges, is_choice) = (self.part.edges(row), self.part.rows[row].is_choice);
        let edges = if is_choice { &edges[self.options[row] as usize..][..1] } else { edges };
        edges
            .iter()
            .map(move |&(to, chance)| (to, if is_choice { 1.0 } else { self.part.chances[chance as usize] }))
    }

    fn step(&self, row: usize) -> f64 {
        self.taken(row).map(|(to, chance)| chance * self.at(to)).sum()
    }

    /// One sweep, which keeps an option unless another is clearly better.
    fn improve(&mut self) {
        let sign = if self.part.aim == Aim::Greatest { 1.0 } else { -1.0 };
        for row in 0..self.values.len() {
            let mut best = self.step(row);
            let options = if self.part.rows[row].is_choice { self.part.edges(row) } else { &[] };
            for (option, &(to, _)) in (0..).zip(options) {
                if sign * (self.at(to) - best) > best * MARGIN / 2.0 {
                    (best, self.options[row]) = (self.at(to), option);
                }
            }
            self.values[row] = best * self.factor();
        }
    }

    /// Finds the values of the policy. False if that takes too long.
    fn solve(&mut self, budget: &mut Budget) -> Result<bool, Stop> {
        let (part, count) = (self.part, self.values.len());
        let edges = (part.rows[count - 1].end - part.rows[0].start) as usize;
        let inside = |row: u32| self.taken(row as usize).filter_map(|(to, _)| Some(part.row_at(to)? as u32));
        let (components, mut numbers) =
            (Components::of(count, 0..count as u32, inside), vec![u32::MAX; count]);
        let solve = |budget: &mut Budget| {
            budget.spend(5 * edges)?;
            components.iter().try_for_each(|members| self.solve_among(members, &mut numbers, budget))
        };
        Ok(budget.attempt(PATIENCE * (edges as u64 + 1000), solve)?.is_some())
    }

    fn solve_among(&mut self, members: &[u32], numbers: &mut [u32], budget: &mut Budget) -> Result<(), Stop> {
        let (part, factor, count) = (self.part, self.factor(), members.len() as u32);
        if let &[row] = members
            && self.taken(row as usize).all(|(to, _)| part.row_at(to) != Some(row as usize))
        {
            self.values[row as usize] = factor * self.step(row as usize);
            return Ok(());
        }
        (0..).zip(members).for_each(|(number, &row)| numbers[row as usize] = number);
        // What leaves goes to two more states, with the values 1 and 0. The second makes each row add up to 1.
        let weights = |&row: &u32| {
            let mut weights = vec![(count, 0.0), (count + 1, 1.0 - factor)];
            for (to, chance) in self.taken(row as usize) {
                match part.row_at(to).map(|row| numbers[row]).filter(|&number| number < count) {
                    Some(number) => weights.push((number, factor * chance)),
                    None => {
                        weights[0].1 += factor * chance * self.at(to);
                        weights[1].1 += factor * chance * (1.0 - self.at(to));
                    }
                }
            }
            weights.sort_unstable_by_key(|it| it.0);
            weights.dedup_by(|next, kept| next.0 == kept.0 && (kept.1 += next.1, true).1);
            weights
        };
        for (number, row) in eliminate(members.iter().map(weights).collect(), budget)?.rows.iter().rev() {
            let value = |to: u32| {
                members.get(to as usize).map_or(f64::from(to == count), |&row| self.values[row as usize])
            };
            self.values[members[*number as usize] as usize] =
                row.iter().map(|&(to, weight)| weight * value(to)).sum();
        }
        members.iter().for_each(|&row| numbers[row as usize] = u32::MAX);
        Ok(())
    }

    /// Whether no step takes a value outward, with any option or with that of the policy.
    fn holds(&self, with_any_option: bool) -> bool {
        (0..self.values.len()).all(|row| {
            let (own, edges) = (self.values[row], self.part.edges(row));
            let slack = (edges.len() + 3) as f64 * f64::EPSILON;
            let is_within = |next: f64| [own <= next * (1.0 - slack), next * (1.0 + slack) <= own][self.side];
            (TINY..2.0).contains(&own)
                && match with_any_option && self.part.rows[row].is_choice {
                    true => edges.iter().all(|&(to, _)| is_within(self.at(to))),
                    false => is_within(self.step(row)),
                }
        })
    }
}
