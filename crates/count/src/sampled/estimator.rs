//! Narrows an interval around one clause's probability, as qCORAL does (Borges, Filieri, d'Amorim, Pasareanu and
//! Visser, 2014): boxes settle what they can, and samples measure the rest.
//!
//! Pilot samples plan each look and are then thrown away, so a look's size never depends on its own samples.

use fastrand::Rng;
use quod_math::Interval;
use quod_report::{Deadline, Run};

use super::convolution::Convolution;
use super::law::{TAIL_MASS, unit};
use super::paving::{Paving, Strata};
use super::statistics::{mean_within, samples_for, share_of_look, subseed, weighted_mean_within};
use super::tilting::Tilting;
use super::{Batch, LANES, Number, Tape};

/// A cut costs about as much as this many samples.
const SAMPLES_A_CUT: f64 = 100.0;
const CHUNK: u64 = 1 << 15;
const FIRST_GRID: f64 = 64.0;
const LAST_GRID: f64 = 65_536.0;

/// Narrows the probability of one clause, by boxes and by samples.
pub struct Estimator {
    /// Holds the probability, unless a risk that was given to [`Estimator::narrow`] came true.
    pub interval: Interval,
    /// The best guess within the interval.
    pub estimate: f64,
    /// How many have been drawn.
    pub samples: u64,
    /// How often samples have narrowed the interval. Until they do, it is certain.
    pub looks: u32,
    /// Samples have been seen that doubles cannot decide, and enough of them to matter.
    pub is_blurred: bool,
    /// Neither more boxes nor more samples would narrow the interval much.
    pub is_stuck: bool,
    /// A convolution has narrowed the interval.
    pub is_convolved: bool,
    /// A point where the clause holds.
    pub witness: Option<Vec<Number>>,
    /// The most memory that the boxes may take.
    pub memory_bytes: usize,
    tape: Tape,
    paving: Paving,
    /// Outer `None`: not tried yet.
    tilting: Option<Option<Tilting>>,
    /// Outer `None`: not tried yet.
    grid: Option<Option<Grid>>,
    /// The last cuts have settled next to nothing, as in many dimensions.
    is_paving_slow: bool,
    seed: u64,
    last_look: u64,
}

/// A convolution, and what its last grid has given.
struct Grid {
    convolution: Convolution,
    points: f64,
    width: f64,
    /// The part of the width that may be due to tails.
    spare: f64,
    work: f64,
}

enum Proposal<'a> {
    Boxes(Strata<'a>),
    Tilted(&'a Tilting),
}

impl Estimator {
    /// One that has drawn nothing yet.
    pub fn new(tape: Tape, seed: u64) -> Estimator {
        let mut estimator = Estimator {
            interval: Interval::new(0.0, 1.0),
            estimate: 0.5,
            samples: 0,
            looks: 0,
            is_blurred: false,
            is_stuck: false,
            witness: None,
            memory_bytes: 64 << 20,
            paving: Paving::new(&tape),
            tape,
            tilting: None,
            is_convolved: false,
            grid: None,
            is_paving_slow: false,
            seed,
            last_look: 0,
        };
        estimator.learn_from_boxes();
        estimator
    }

    /// A first look that takes no risk: a few boxes, and a guess at the rest.
    pub fn survey(&mut self, deadline: &Deadline) {
        self.pave(if self.tape.laws.len() == 1 { 64 } else { 24 }, deadline);
        self.pilot(LANES as u64, deadline);
    }

    /// Whether the boxes show that its probability is 0.
    pub fn is_refuted(&self) -> bool {
        self.interval.high == 0.0
    }

    /// About how many operations it has taken so far.
    pub fn effort(&self) -> f64 {
        let convolving = self.grid.iter().flatten().map(|grid| grid.convolution.work).sum::<f64>();
        (self.boxes() as f64 * SAMPLES_A_CUT + self.samples as f64) * self.tape.cost() as f64 + convolving
    }

    /// Roughly the memory that it holds.
    pub fn bytes(&self) -> usize {
        self.paving.bytes() + 150 * self.tape.cost() + 500
    }

    /// The clause, compiled.
    pub fn tape(&self) -> &Tape {
        &self.tape
    }

    /// How many its paving has made.
    pub fn boxes(&self) -> usize {
        self.paving.cuts + 1
    }

    /// Whether its samples come from a tilted distribution.
    pub fn used_importance_sampling(&self) -> bool {
        self.chosen_tilting().is_some()
    }

    /// Aims for an interval `share` times as wide as the estimate, or `width` wide if that is more, with about
    /// `effort` operations at most. The calls on one estimator take `risk` between them, if all pass the same.
    pub fn narrow(&mut self, share: f64, width: f64, effort: f64, risk: f64, run: &Run, deadline: &Deadline) {
        let risk = risk * share_of_look(self.looks + 1);
        if self.is_stuck {
            return;
        }
        let affordable = (effort / self.tape.cost() as f64).max(1024.0);
        let mut variance = self.pilot(1024, deadline);
        let needed = loop {
            let (sure, open) = self.split();
            let goal = width.max(share * self.estimate);
            self.is_stuck |= open <= 0.1 * self.interval.width();
            if self.interval.width() <= goal || self.is_stuck || deadline.expired() {
                return;
            }
            let needed = samples_for(variance, goal / open, risk);
            match self.convolve(goal, needed * self.tape.cost() as f64, 16.0 * effort, deadline) {
                Some(true) => continue,
                Some(false) => return,
                None => {}
            }
            let share = match () {
                () if self.is_paving_slow => 0.03,
                () if self.chosen_tilting().is_some() => 0.15,
                () => 0.7,
            };
            let worth_paving = share * needed.min(2.0 * affordable);
            let boxes_have_had_a_go = self.paving.cuts >= 1000 || self.tape.laws.len() >= 8;
            if self.tilting.is_none() && boxes_have_had_a_go && needed > 1e6 && sure < open {
                let tilting = Tilting::best(&self.tape, deadline);
                let bound =
                    tilting.as_ref().map_or(1.0, |tilting| tilting.envelope * (1.0 + tilting.rounding));
                self.learn(Interval::new(0.0, bound), self.estimate);
                self.tilting = Some(tilting);
            } else if self.paving.cuts as f64 * SAMPLES_A_CUT < worth_paving
                && self.paving.can_cut()
                && self.paving.bytes() < self.memory_bytes
            {
                self.pave((self.paving.cuts / 2).max(32).min(2 + 5_000_000 / self.tape.cost()), deadline);
            } else {
                break needed;
            }
            variance = self.pilot((self.paving.cuts as u64 * 4).clamp(1024, CHUNK), deadline);
        };
        // Each look starts afresh and takes its share of the risk, so one that falls short must be far larger than
        // the last, and one that is in reach is not put off.
        let samples = if needed <= 8.0 * affordable { needed } else { affordable } as u64 + 1;
        if (samples as f64) < needed && samples < 4 * self.last_look {
            return;
        }
        let Some(sums) = self.sample(samples, run, deadline) else { return };
        (self.looks, self.last_look) = (self.looks + 1, samples);
        self.learn_from_samples(sums, samples, risk);
    }

    /// Tries a finer grid, if one promises to reach the goal for less than sampling would take. False if that must wait
    /// until more effort is allowed.
    fn convolve(&mut self, goal: f64, sampling: f64, effort: f64, deadline: &Deadline) -> Option<bool> {
        let first = |convolution| Grid { convolution, points: 0.0, width: 0.0, spare: 0.0, work: 0.0 };
        let grid = self.grid.get_or_insert_with(|| Convolution::of(&self.tape).map(first)).as_mut()?;
        // The width goes as the step, and a coarse grid foretells it only roughly.
        let growth = ((grid.width - grid.spare).max(0.0) / goal).log2().ceil().clamp(1.0, 30.0).exp2();
        let cost = |growth: f64| grid.work * growth * (1.0 + growth * grid.points / 4000.0);
        let (whole_cost, growth) = (cost(growth), if growth > 32.0 { 16.0 } else { growth });
        let points = (growth * grid.points).max(FIRST_GRID);
        if whole_cost > sampling || points > LAST_GRID {
            return None;
        } else if cost(growth) > effort {
            return Some(false);
        }
        let (before, work) = (grid.convolution.work, (4.0 * cost(growth)).max(sampling.min(effort) / 16.0));
        grid.spare = 0.02 * goal;
        let enclosed = grid.convolution.enclose(&self.tape, points, grid.spare, work, deadline);
        let width = enclosed.map_or(f64::INFINITY, Interval::width);
        let has_stalled = grid.points > 0.0 && width > 0.8 * grid.width;
        (grid.points, grid.work) = (points, grid.convolution.work - before);
        grid.width = if has_stalled { f64::INFINITY } else { width };
        let Interval { low, high } = enclosed?;
        let fringes: f64 = self.tape.laws.iter().map(|law| law.fringe(law.whole())).sum();
        self.is_convolved |= width < self.interval.width();
        self.learn(
            Interval::new(low - fringes, high),
            if low > 0.0 { (low * high).sqrt() } else { high / 4.0 },
        );
        Some(true)
    }

    /// An open sample counts as a miss for the lower end, and as a hit for the upper one.
    fn learn_from_samples(&mut self, [sum, squares, open_sum, open_squares]: Sums, samples: u64, risk: f64) {
        let ((sure, open), tilting) = (self.split(), self.chosen_tilting());
        let within = |sum, squares| match tilting {
            Some(_) => weighted_mean_within(sum, squares, samples, risk),
            None => mean_within(sum, samples, risk),
        };
        // Strata are laid end to end in doubles, which moves each border by an ulp at most.
        let strays = tilting.map_or(2.0 * self.boxes() as f64 * f64::EPSILON, |tilting| tilting.strays);
        let (low, high) = (within(sum, squares).low, within(sum + open_sum, squares + open_squares).high);
        let (fringe, rounding) =
            tilting.map_or_else(|| (self.fringe(), 0.0), |tilting| (0.0, tilting.rounding));
        let interval = Interval::new(sure + open * (low - strays) - fringe, sure + open * (high + strays));
        let blur = open * open_sum / samples as f64;
        self.learn(interval.padded(rounding), sure + open * sum / samples as f64 + blur / 2.0);
        self.is_blurred |= blur > 0.2 * self.interval.width();
        self.is_stuck |= blur > 0.8 * self.interval.width();
    }

    fn fringe(&self) -> f64 {
        if self.tape.laws.iter().all(|law| law.fringe(law.whole()) == 0.0) {
            0.0
        } else {
            self.paving.fringe(&self.tape)
        }
    }

    fn chosen_tilting(&self) -> Option<&Tilting> {
        self.tilting.as_ref()?.as_ref().filter(|tilting| tilting.envelope < 0.25 * self.paving.undecided())
    }

    /// The probability is the first number, plus the second times the mean of the samples.
    fn split(&self) -> (f64, f64) {
        self.chosen_tilting()
            .map_or((self.paving.inner, self.paving.undecided()), |tilting| (0.0, tilting.envelope))
    }

    /// Takes the probability as the boxes have it, and widens it by what they leave out.
    fn learn(&mut self, interval: Interval, estimate: f64) {
        let laws = &self.tape.laws;
        let rounding =
            laws.iter().map(|law| law.mass_error()).sum::<f64>() + (self.boxes() + 8) as f64 * f64::EPSILON;
        // The true laws have up to this much less to divide by.
        let fringes = 2.0 * laws.iter().map(|law| law.fringe(law.whole())).sum::<f64>();
        let tails = if self.tape.has_tails() || self.paving.has_underflowed { TAIL_MASS } else { 0.0 };
        let interval = match fringes < 1.0 {
            true => Interval::new(
                interval.low * (1.0 - rounding),
                (interval.high * (1.0 + rounding) + tails) / (1.0 - fringes),
            ),
            false => Interval::new(0.0, 1.0),
        };
        // Doubles are too coarse for the range of some variable.
        self.is_blurred |= fringes > 1e-4;
        self.is_stuck |= fringes >= 1.0;
        let both = self.interval.meet(interval);
        // Two intervals that share nothing mean that a risk came true, and either may be the one that missed.
        self.interval = if both.is_empty() { self.interval.hull(interval) } else { both };
        self.estimate = estimate.clamp(self.interval.low, self.interval.high);
    }

    fn pave(&mut self, cuts: usize, deadline: &Deadline) {
        let before = self.paving.undecided();
        self.paving.cut(&self.tape, cuts, deadline);
        self.is_paving_slow = self.tape.laws.len() > 4 && self.paving.undecided() > 0.98 * before;
        self.learn_from_boxes();
    }

    fn learn_from_boxes(&mut self) {
        let (inner, undecided) = (self.paving.inner, self.paving.undecided());
        self.learn(Interval::new(inner - self.fringe(), inner + undecided), self.estimate);
        // A box far out in a tail would give an absurd example.
        if let Some((_, sides)) = &self.paving.heaviest_inner
            && (self.witness.is_none() || inner >= undecided)
        {
            let (mut batch, mut random) = (Batch::new(&self.tape, 1), Rng::with_seed(self.seed));
            sides
                .iter()
                .enumerate()
                .for_each(|(variable, &side)| batch.draw(variable, side, 0..1, &mut random));
            self.witness = Some(batch.point(0));
        }
    }

    /// A guess at the variance of the samples, on the high side so that the look is not too small.
    fn pilot(&mut self, samples: u64, deadline: &Deadline) -> f64 {
        let (sure, open) = self.split();
        let sums = if open > 0.0 { self.sample(samples, &Run::default(), deadline) } else { None };
        let ([hits, squares, ..], samples) = (sums.unwrap_or_default(), samples as f64);
        if self.looks == 0 && !self.is_convolved || hits >= 4.0 && self.interval.width() > self.estimate {
            let guess = sure + open * (hits + 0.5) / (samples + 1.0);
            self.estimate = guess.clamp(self.interval.low, self.interval.high);
        }
        let mean = if open > 0.0 { ((self.estimate - sure) / open).clamp(0.0, 1.0) } else { 0.0 };
        let spread = if self.chosen_tilting().is_some() {
            (squares + 0.5) / (hits + 0.5)
        } else {
            1.0 - hits / (samples + 2.0)
        };
        spread * if hits >= 100.0 { hits / samples } else { mean }
    }

    /// `None` at the deadline.
    fn sample(&mut self, samples: u64, run: &Run, deadline: &Deadline) -> Option<Sums> {
        let proposal = self
            .chosen_tilting()
            .map_or_else(|| Proposal::Boxes(self.paving.strata(&self.tape)), Proposal::Tilted);
        let (sum, witness) =
            sample(&self.tape, &proposal, samples, subseed(self.seed, self.samples), run, deadline)?;
        self.samples += samples;
        self.witness = witness.or(self.witness.take());
        Some(sum)
    }
}

/// Plain Monte Carlo: how many of `samples` points meet the clause. `None` at the deadline.
pub fn plain_hits(tape: &Tape, samples: u64, seed: u64, run: &Run) -> Option<u64> {
    let whole = tape.support();
    let proposal = Proposal::Boxes(Strata { ends: vec![1.0], boxes: vec![&whole] });
    sample(tape, &proposal, samples, seed, run, &run.deadline()).map(|([hits, ..], _)| hits as u64)
}

/// The sums of the weights of the samples that meet the clause and of their squares, then those of the open ones.
type Sums = [f64; 4];

fn added(a: Sums, b: Sums) -> Sums {
    std::array::from_fn(|at| a[at] + b[at])
}

type Tally = (Sums, Option<Vec<Number>>);

fn sample(
    tape: &Tape,
    proposal: &Proposal,
    samples: u64,
    seed: u64,
    run: &Run,
    deadline: &Deadline,
) -> Option<Tally> {
    let (size, room) = (CHUNK.max(samples / 4096), tape.lanes());
    let chunk = |&first: &u64| {
        deadline.check().ok()?;
        let mut random = Rng::with_seed(subseed(seed, first));
        let (mut batch, mut tally) = (Batch::new(tape, room), ([0.0; 4], None));
        let end = samples.min(first + size);
        for start in (first..end).step_by(room) {
            deadline.check().ok()?;
            let lanes = room.min((end - start) as usize);
            let weights = match proposal {
                Proposal::Boxes(strata) => {
                    draw_stratified(strata, &mut batch, start, lanes, samples, &mut random);
                    None
                }
                Proposal::Tilted(tilting) => Some(tilting.draw(&mut batch, lanes, &mut random)),
            };
            let [holds, open] = batch.run(lanes);
            let sums = |counted: &[bool]| match &weights {
                None => [counted.iter().map(|&is| u16::from(is)).sum::<u16>().into(); 2],
                Some(weights) => (counted.iter().zip(weights).map(|(&is, weight)| f64::from(is) * weight))
                    .fold([0.0; 2], |[sum, squares], weight| [sum + weight, squares + weight * weight]),
            };
            let ([sum, squares], [open_sum, open_squares]) = (sums(holds), sums(open));
            let more = [sum, squares, open_sum, open_squares];
            tally.0 = added(tally.0, more);
            if more[0] > 0.0 && tally.1.is_none() {
                tally.1 = holds.iter().position(|&holds| holds).map(|lane| batch.point(lane));
            }
        }
        Some(tally)
    };
    let starts: Vec<u64> = (0..samples).step_by(size as usize).collect();
    let tallies = if run.jobs > 1 && starts.len() > 2 {
        run.map(&starts, chunk)
    } else {
        starts.iter().map(chunk).collect()
    };
    tallies.into_iter().try_fold(([0.0; 4], None), |(sum, witness), tally| {
        tally.map(|(more, found)| (added(sum, more), witness.or(found)))
    })
}

/// Sample `k` of `n` falls anywhere in the `k`-th `n`-th of the undecided mass, so each box gets its share.
fn draw_stratified(
    strata: &Strata,
    batch: &mut Batch,
    first: u64,
    lanes: usize,
    samples: u64,
    random: &mut Rng,
) {
    let last = strata.ends.len() - 1;
    let step = strata.ends[last] / samples as f64;
    let mut lane = 0;
    let mut stratum = strata.ends.partition_point(|&end| end < first as f64 * step).min(last);
    while lane < lanes {
        let at = ((first + lane as u64) as f64 + unit(random)) * step;
        while stratum < last && strata.ends[stratum] < at {
            stratum += 1;
        }
        let wholly_inside = ((strata.ends[stratum] / step) as u64).saturating_sub(first) as usize;
        let end = wholly_inside.clamp(lane + 1, lanes);
        for (variable, &side) in strata.boxes[stratum].iter().enumerate() {
            batch.draw(variable, side, lane..end, random);
        }
        lane = end;
    }
}
