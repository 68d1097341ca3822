//! Importance sampling for rare events in many dimensions, where boxes are too many, with weights that are bounded.
//!
//! Suppose the clause implies `g_1 + ... + g_n <= c`, where the parts share no variable. Cut each part's variables
//! into cells with masses `p` and least values `l`, and draw a cell with a chance that goes as `p exp(-t l)`. A point
//! then weighs `M exp(t sum(l))`, with `M` the product of the normalising sums. On the event that is at most
//! `M exp(t c)`, Chernoff's bound. So the weight over that bound lies in [0, 1], and Hoeffding's inequality applies.

use fastrand::Rng;
use quod_math::Interval;
use quod_report::Deadline;

use super::contractor::Contractor;
use super::law::{Slice, unit};
use super::paving::fringe_share;
use super::summands::Summand;
use super::tape::{Op, Tape};
use super::{Batch, LANES};

pub(super) struct Tilting {
    /// The bound on the weights, which also bounds the probability.
    pub envelope: f64,
    /// A bound on the relative error of the envelope and the weights.
    pub rounding: f64,
    /// A bound on the share of the draws that may lie beyond the true ends of a law, or in the wrong cell.
    pub strays: f64,
    rate: f64,
    limit: f64,
    groups: Vec<Group>,
    /// The box that holds all solutions, and the variables that no part uses.
    sides: Vec<Interval>,
    others: Vec<usize>,
}

#[derive(Default)]
struct Group {
    summand: Summand,
    cells: Vec<Cell>,
    /// The cells' chances, accumulated.
    ends: Vec<f64>,
    /// For equal steps of chance, the first cell that ends beyond the step (Chen and Asau's guide table).
    guide: Vec<usize>,
}

#[derive(Clone)]
struct Cell {
    sides: Vec<Interval>,
    slices: Vec<Slice>,
    mass: f64,
    values: Interval,
}

/// A slot is tried as a sum from each side. Long tapes are costly to cut up, so only the last few sums are.
const SUMS_TRIED: usize = 4;
const GUIDE_STEPS: usize = 1024;

impl Tilting {
    pub fn best(tape: &Tape, deadline: &Deadline) -> Option<Tilting> {
        let (mut sides, mut cut) = (tape.support(), Contractor::new(tape));
        if cut.narrow(&mut sides).is_some() || tape.cost() * tape.laws.len() > 100_000 {
            return None;
        }
        let mut free = Contractor::new(tape);
        free.forward(&sides);
        let mut candidates = vec![];
        for (slot, op) in tape.ops.iter().enumerate().rev().filter(|&(slot, _)| !free.may_be_nan[slot]) {
            let Op::Sum(parts, constant) = op else { continue };
            for sign in [1.0, -1.0].map(Interval::point) {
                if parts.len() > 1 && (cut.ranges[slot] * sign).high < (free.ranges[slot] * sign).high {
                    let parts: Vec<_> = parts.iter().map(|&(a, factor)| (a, factor.range * sign)).collect();
                    candidates.push((parts, ((cut.ranges[slot] - constant.range) * sign).high));
                }
            }
        }
        let tiltings = candidates
            .iter()
            .take(SUMS_TRIED)
            .filter_map(|(parts, limit)| Tilting::new(tape, &sides, parts, *limit, deadline));
        tiltings
            .filter(|tilting| tilting.envelope.is_normal() && tilting.rounding < 1e-3)
            .min_by(|a, b| a.envelope.total_cmp(&b.envelope))
    }

    fn new(
        tape: &Tape,
        sides: &[Interval],
        parts: &[(usize, Interval)],
        limit: f64,
        deadline: &Deadline,
    ) -> Option<Tilting> {
        let groups = Summand::all(tape, parts.iter().copied()).into_iter();
        let groups: Vec<Group> = groups.map(|summand| Group { summand, ..Group::default() }).collect();
        let others = (0..sides.len())
            .filter(|v| groups.iter().all(|group| !group.summand.variables.contains(v)))
            .collect();
        let mut tilting = Tilting {
            envelope: 1.0,
            rounding: 0.0,
            strays: 0.0,
            rate: 0.0,
            limit,
            groups,
            sides: sides.to_vec(),
            others,
        };
        let mut contractor = Contractor::new(tape);
        for group in &mut tilting.groups {
            let whole = group.summand.variables.iter().map(|&v| sides[v]).collect();
            group.cells = vec![group.cell(whole, tape, &mut contractor)];
        }
        let rounds =
            if tilting.groups.iter().any(|group| group.summand.variables.len() > 1) { 44 } else { 36 };
        for _ in 0..rounds {
            for group in &mut tilting.groups {
                deadline.check().ok()?;
                group.refine(tilting.rate, tape, &mut contractor);
            }
            tilting.rate = tilting.best_rate();
        }
        let outside: f64 = tilting.others.iter().map(|&v| tape.laws[v].mass(sides[v])).product();
        tilting.envelope = tilting.bound(tilting.rate).0.exp() * outside;
        tilting.strays = tilting.others.iter().map(|&v| fringe_share([&tape.laws[v]], &sides[v..])).sum();
        // No logarithm in the bound or in a weight is larger than this, and each goes through a few sums a group.
        let mut exponents = (tilting.rate * limit).abs();
        for group in &mut tilting.groups {
            let mut end = 0.0;
            let chances = group.chances(tilting.rate).1;
            let sums: Vec<f64> = chances.iter().map(|chance| (end += chance, end).1).collect();
            let drawn = || group.cells.iter().zip(&chances).filter(|(_, chance)| **chance > 0.0);
            exponents +=
                750.0 + drawn().map(|(cell, _)| (tilting.rate * cell.values.low).abs()).fold(0.0, f64::max);
            let laws = || group.summand.variables.iter().map(|&v| &tape.laws[v]);
            tilting.strays +=
                drawn().map(|(cell, chance)| chance / end * fringe_share(laws(), &cell.sides)).sum::<f64>();
            tilting.strays += (group.cells.len() as f64).powi(2) * f64::EPSILON;
            group.ends = sums.iter().map(|sum| sum / end).collect();
            group.guide = (0..GUIDE_STEPS)
                .map(|step| group.ends.partition_point(|&end| end < step as f64 / GUIDE_STEPS as f64))
                .collect();
        }
        tilting.rounding = 4.0 * (tilting.groups.len() + 4) as f64 * f64::EPSILON * exponents;
        Some(tilting)
    }

    /// The logarithm of Chernoff's bound, and its slope in the rate.
    fn bound(&self, rate: f64) -> (f64, f64) {
        self.groups.iter().fold((rate * self.limit, self.limit), |(logarithm, slope), group| {
            let (scale, chances) = group.chances(rate);
            let total: f64 = chances.iter().sum();
            let mean: f64 =
                chances.iter().zip(&group.cells).map(|(chance, cell)| chance * cell.values.low).sum();
            (logarithm + scale + total.ln(), slope - mean / total)
        })
    }

    /// The bound is convex in the rate, and each round moves its minimum only a little.
    fn best_rate(&self) -> f64 {
        let falls = |rate| self.bound(rate).1 < 0.0;
        if !falls(0.0) {
            return 0.0;
        }
        let (mut rate, mut step) = if self.rate > 0.0 { (self.rate, 2f64) } else { (1.0, 1e6) };
        while step > 1.005 {
            rate = if falls(rate) { rate * step } else { rate / step };
            step = step.sqrt();
        }
        rate
    }

    /// Draws `lanes` points, and gives each one's weight over the envelope.
    pub fn draw(&self, batch: &mut Batch, lanes: usize, random: &mut Rng) -> [f64; LANES] {
        let mut sums = [-self.limit; LANES];
        for group in &self.groups {
            for (lane, sum) in sums[..lanes].iter_mut().enumerate() {
                let at = unit(random);
                let mut index = group.guide[(at * GUIDE_STEPS as f64) as usize];
                while group.ends[index] < at {
                    index += 1;
                }
                let cell = &group.cells[index];
                *sum += cell.values.low;
                for (&variable, &slice) in group.summand.variables.iter().zip(&cell.slices) {
                    batch.draw_from(variable, slice, lane..lane + 1, random);
                }
            }
        }
        self.others.iter().for_each(|&variable| batch.draw(variable, self.sides[variable], 0..lanes, random));
        sums.map(|sum| (self.rate * sum).min(0.0).exp())
    }
}

impl Group {
    fn cell(&self, sides: Vec<Interval>, tape: &Tape, contractor: &mut Contractor) -> Cell {
        let (mass, values) = (self.summand.mass(tape, &sides), self.summand.values(&sides, contractor));
        let laws = self.summand.variables.iter().map(|&variable| tape.laws[variable]);
        let slices = laws.zip(&sides).map(|(law, &side)| law.within(side)).collect();
        Cell { sides, slices, mass, values }
    }

    /// Each cell's `p exp(-t l)`, over a common scale whose logarithm comes first.
    fn chances(&self, rate: f64) -> (f64, Vec<f64>) {
        let mut chances: Vec<f64> =
            self.cells.iter().map(|cell| cell.mass.ln() - rate * cell.values.low).collect();
        let scale = chances.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        chances.iter_mut().for_each(|chance| *chance = (*chance - scale).exp());
        (scale, chances)
    }

    /// Halves the cells that make the bound loosest.
    fn refine(&mut self, rate: f64, tape: &Tape, contractor: &mut Contractor) {
        let looseness = |cell: &Cell| {
            if rate > 0.0 { -(-rate * cell.values.width()).exp_m1() } else { cell.values.width() }
        };
        let chances = self.chances(rate).1;
        let mut order: Vec<(f64, usize)> =
            self.cells.iter().zip(chances).map(|(c, p)| p * looseness(c)).zip(0..).collect();
        order.sort_by(|a, b| b.0.total_cmp(&a.0));
        for &(_, index) in &order[..order.len().div_ceil(7)] {
            let sides = &self.cells[index].sides;
            let Some((at, halves)) = self.summand.widest_side(tape, sides) else { continue };
            let [lower, upper] = halves.map(|half| {
                let mut sides = sides.clone();
                sides[at] = half;
                self.cell(sides, tape, contractor)
            });
            self.cells[index] = lower;
            self.cells.push(upper);
        }
    }
}
