//! Certain bounds on the probability that a sum of independent parts stays below a limit.
//!
//! Each part's variables are cut into cells, and each cell's mass goes to a grid twice: at its least value, rounded down,
//! and at its greatest, rounded up. Convolving each kind gives a sum that is never above the true one, and one that is
//! never below it (Williamson and Downs, 1990). The gap shrinks as the grid does, whatever the number of dimensions.

use std::collections::BinaryHeap;

use quod_math::Interval;
use quod_report::Deadline;

use super::Comparison;
use super::contractor::Contractor;
use super::law::TAIL_MASS;
use super::summands::Summand;
use super::tape::{Op, Tape};

/// In operations on one sample: what a cell takes beside its slots, each of those, and one product of masses.
const WORK_A_CELL: f64 = 30.0;
const WORK_A_SLOT: f64 = 5.0;
const WORK_A_PRODUCT: f64 = 0.12;
const CUTS_FOR_A_TAIL: usize = 48;
/// With fewer parts, boxes do better.
const LEAST_PARTS: usize = 3;

/// The clause `parts < limit`, or `<=`.
pub(super) struct Convolution {
    summands: Vec<Summand>,
    limit: Interval,
    /// The operations so far.
    pub work: f64,
}

/// Masses at consecutive points of the grid.
#[derive(Clone)]
struct Histogram {
    start: i64,
    masses: Vec<f64>,
}

impl Histogram {
    fn end(&self) -> i64 {
        self.start + self.masses.len() as i64 - 1
    }
}

/// Evaluates one summand on cells of its variables.
struct Cutter<'a> {
    tape: &'a Tape,
    contractor: Contractor<'a>,
    cells: usize,
    deadline: &'a Deadline,
}

impl Cutter<'_> {
    fn values(&mut self, summand: &Summand, sides: &[Interval]) -> Interval {
        self.cells += 1;
        summand.values(sides, &mut self.contractor)
    }

    /// A value beyond which a summand has about `spare` of its mass at most. With `sign` -1, it is the lower end's negative.
    fn end(&mut self, summand: &Summand, sign: f64, mut spare: f64) -> f64 {
        // Flipping these bits makes floats sort as integers.
        let key = |float: f64| float.to_bits() as i64 ^ ((float.to_bits() as i64 >> 63) as u64 >> 1) as i64;
        let (mut cells, tape) = (vec![], self.tape);
        let mut add = |cells: &mut Vec<_>, sides: Vec<Interval>| {
            let end = (self.values(summand, &sides) * Interval::point(sign)).high;
            cells.push((end, sides));
            (key(end), cells.len() - 1)
        };
        let mut farthest = BinaryHeap::from([add(&mut cells, summand.support(tape))]);
        while let Some((_, at)) = farthest.pop() {
            let (end, sides) = std::mem::take::<(f64, Vec<_>)>(&mut cells[at]);
            let mass = summand.mass(tape, &sides);
            match summand.widest_side(tape, &sides) {
                _ if mass <= spare / 4.0 => spare -= mass,
                Some((at, halves)) if cells.len() < 2 * CUTS_FOR_A_TAIL * sides.len() => {
                    farthest.extend(halves.map(|half| {
                        let mut sides = sides.clone();
                        sides[at] = half;
                        add(&mut cells, sides)
                    }));
                }
                _ => return end,
            }
        }
        f64::INFINITY
    }

    /// The histograms of a summand's least and greatest values within a window of the grid. In the first, the mass that
    /// may lie below the window is left out, and given apart. In the second, what may lie above it is left out.
    fn histograms(
        &mut self,
        summand: &Summand,
        [first, last]: [i64; 2],
        step: f64,
        least_mass: f64,
        most_cells: usize,
    ) -> Option<([Histogram; 2], f64)> {
        let empty = Histogram { start: first, masses: vec![0.0; (last - first + 1) as usize] };
        let ([mut least, mut greatest], mut below) = ([empty.clone(), empty], 0.0);
        let (mut pending, size) = (summand.support(self.tape), summand.variables.len());
        while let Some(top) = pending.len().checked_sub(size) {
            (self.cells < most_cells && (!self.cells.is_multiple_of(1024) || !self.deadline.expired()))
                .then_some(())?;
            let values = self.values(summand, &pending[top..]);
            let points = values * Interval::point(step.recip());
            let [low, high] = [points.low.floor(), points.high.ceil()];
            let is_fine = values.width() <= step || low >= last as f64 || high < first as f64;
            // A cell that will soon be fine is not weighed before it is cut.
            let is_close = !is_fine && values.width() < 8.0 * step;
            let mass = if is_close { 1.0 } else { summand.mass(self.tape, &pending[top..]) };
            match (!is_fine && mass > least_mass)
                .then(|| summand.widest_side(self.tape, &pending[top..]))
                .flatten()
            {
                Some((at, [lower, upper])) => {
                    pending.extend_from_within(top..);
                    (pending[top + at], pending[top + size + at]) = (lower, upper);
                }
                None => {
                    let mass = if is_close { summand.mass(self.tape, &pending[top..]) } else { mass };
                    let place = |point: f64| (point.clamp(first as f64, last as f64) as i64 - first) as usize;
                    *(if low < first as f64 { &mut below } else { &mut least.masses[place(low)] }) += mass;
                    greatest.masses[place(high)] += if high <= last as f64 { mass } else { 0.0 };
                    pending.truncate(top);
                }
            }
        }
        Some(([least, greatest], below))
    }
}

/// The mass of the sums that are at most `limit`, and how many products that took.
fn mass_up_to(parts: &[Histogram], limit: i64, deadline: &Deadline) -> Option<(f64, usize)> {
    let (mut sums, mut inside, mut products) = (Histogram { start: 0, masses: vec![1.0] }, 0.0, 0);
    let mut rest = [parts.iter().map(|it| it.start).sum::<i64>(), parts.iter().map(Histogram::end).sum()];
    for part in parts {
        rest = [rest[0] - part.start, rest[1] - part.end()];
        // A sum below `start` stays within the limit whatever follows, and one above `end` never does.
        let (start, end) = (
            (limit - rest[1] + 1).max(sums.start + part.start),
            (limit - rest[0]).min(sums.end() + part.end()),
        );
        let mut next = Histogram { start, masses: vec![0.0; (end - start + 1).max(0) as usize] };
        let mut total = 0.0;
        let below: Vec<f64> =
            [0.0].into_iter().chain(part.masses.iter().map(|mass| (total += mass, total).1)).collect();
        inside *= total;
        for (point, &mass) in (sums.start + part.start..).zip(&sums.masses).filter(|it| *it.1 > 0.0) {
            let [from, to] =
                [start, end + 1].map(|at| (at - point).clamp(0, part.masses.len() as i64) as usize);
            inside += mass * below[from];
            if from < to {
                (point % 64 != 0 || !deadline.expired()).then_some(())?;
                let kept = &mut next.masses[(point + from as i64 - start) as usize..];
                kept.iter_mut().zip(&part.masses[from..to]).for_each(|(sum, other)| *sum += mass * other);
                products += to - from;
            }
        }
        sums = next;
    }
    Some((inside, products))
}

impl Convolution {
    /// `None` unless the whole clause is one test of such a sum against a constant.
    pub fn of(tape: &Tape) -> Option<Convolution> {
        let [test] = &tape.tests[..] else { return None };
        let mut contractor = Contractor::new(tape);
        contractor.forward(&tape.support());
        let mut is_variable = vec![false; tape.ops.len()];
        is_variable[test.right] = true;
        tape.mark_operands(&mut is_variable);
        let Op::Sum(parts, constant) = &tape.ops[test.left] else { return None };
        let is_plain = test.comparison != Comparison::Equal
            && parts.len() >= LEAST_PARTS
            && tape.cost() * parts.len() <= 1_000_000
            && !is_variable[..tape.laws.len()].contains(&true)
            && [test.left, test.right].iter().all(|&slot| !contractor.may_be_nan[slot]);
        is_plain.then_some(())?;
        let sign = Interval::point(if test.holds { 1.0 } else { -1.0 });
        let summands = Summand::all(tape, parts.iter().map(|&(a, factor)| (a, factor.range * sign)));
        let limit = (contractor.ranges[test.right] - constant.range) * sign;
        (summands.len() >= LEAST_PARTS && limit.magnitude().is_finite()).then_some(Convolution {
            summands,
            limit,
            work: 0.0,
        })
    }

    /// Holds the probability within the laws' supports. The widest part gets `points` of the grid or up to twice as
    /// many, and tails of `spare` mass in all are left open. `None` if that takes more than `work`.
    pub fn enclose(
        &mut self,
        tape: &Tape,
        points: f64,
        spare: f64,
        work: f64,
        deadline: &Deadline,
    ) -> Option<Interval> {
        let (mut cutter, count) = (
            Cutter { tape, contractor: Contractor::new(tape), cells: 0, deadline },
            self.summands.len() as f64,
        );
        let slots = self.summands.iter().map(|it| it.slots.len()).sum::<usize>() as f64;
        let cell = WORK_A_CELL + WORK_A_SLOT * slots / count;
        let result = self.on_a_grid(&mut cutter, points, spare / count, (work / cell) as usize, deadline);
        self.work += cutter.cells as f64 * cell + result.map_or(0.0, |it| it.1 as f64 * WORK_A_PRODUCT);
        // Each mass has gone through a sum for each cell, and through one for each point of each convolution.
        let rounding = (cutter.cells as f64 + count * count * (4.0 * points + 16.0)) * f64::EPSILON;
        result.map(|(interval, _)| Interval::new(interval.low, interval.high + TAIL_MASS).padded(rounding))
    }

    fn on_a_grid(
        &self,
        cutter: &mut Cutter,
        points: f64,
        spare: f64,
        most_cells: usize,
        deadline: &Deadline,
    ) -> Option<(Interval, usize)> {
        let ranges = self
            .summands
            .iter()
            .map(|it| [-cutter.end(it, -1.0, spare / 2.0), cutter.end(it, 1.0, spare / 2.0)]);
        let ranges: Vec<[f64; 2]> = ranges.collect();
        // Beyond its window, a part settles the test alone. Any window is sound.
        let [least, most] = [0, 1].map(|end| ranges.iter().map(|range| range[end]).sum::<f64>());
        let window = |&[low, high]: &[f64; 2]| {
            let from = (self.limit.low - (most - high)).max(low).min(high);
            [from, (self.limit.high - (least - low)).min(high).max(from)]
        };
        let windows: Vec<[f64; 2]> = ranges.iter().map(window).collect();
        let step =
            (windows.iter().map(|[low, high]| high - low).fold(0.0, f64::max) / points).log2().floor().exp2();
        let is_near = |value: f64| (value / step).abs() < 1e12;
        let ends = windows.iter().flatten().chain([&self.limit.low, &self.limit.high]);
        // The step is a power of two, so its reciprocal is exact.
        (step.is_normal() && step.recip().is_normal() && ends.copied().all(is_near)).then_some(())?;
        let (mut least, mut greatest, mut below) = (vec![], vec![], 0.0);
        for (summand, (window, range)) in self.summands.iter().zip(windows.iter().zip(&ranges)) {
            let margin =
                |end: usize| if window[end] == range[end] { 1 } else { self.summands.len() as i64 + 1 };
            let ends =
                [(window[0] / step).floor() as i64 - margin(0), (window[1] / step).ceil() as i64 + margin(1)];
            let ([low, high], mass) = cutter.histograms(summand, ends, step, spare / 64.0, most_cells)?;
            below += mass;
            least.push(low);
            greatest.push(high);
        }
        let limit = self.limit * Interval::point(step.recip());
        let (low, products) = mass_up_to(&greatest, limit.low.ceil() as i64 - 1, deadline)?;
        let (high, more) = mass_up_to(&least, limit.high.floor() as i64, deadline)?;
        Some((Interval::new(low, high + below), products + more))
    }
}
