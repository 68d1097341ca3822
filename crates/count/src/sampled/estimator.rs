//! Narrows an interval around one clause's probability, as qCORAL does (Borges, Filieri, d'Amorim, Pasareanu and
//! Visser, 2014): boxes settle what they can, and samples measure the rest.
//!
//! Pilot samples plan each look and are then thrown away, so a look's size never depends on its own samples.

use fastrand::Rng;
use quod_math::Interval;
use quod_report::{Deadline, Run};

use super::law::{TAIL_MASS, unit};
use super::paving::{Paving, Strata};
use super::statistics::{mean_within, samples_for, share_of_look, subseed, weighted_mean_within};
use super::tilting::Tilting;
use super::{Batch, LANES, Number, Tape};

/// A cut costs about as much as this many samples.
const SAMPLES_A_CUT: f64 = 100.0;
/// Covers the rounding in the boxes' masses and their sum.
const MASS_ERROR: f64 = 1e-9;
const CHUNK: u64 = 1 << 15;

pub struct Estimator {
    /// Holds the probability, unless a risk that was given to [`Estimator::narrow`] came true.
    pub interval: Interval,
    pub estimate: f64,
    pub samples: u64,
    /// How often samples have narrowed the interval. Until they do, it is certain.
    pub looks: u32,
    /// A point where the clause holds.
    pub witness: Option<Vec<Number>>,
    /// The most memory that the boxes may take.
    pub memory_bytes: usize,
    tape: Tape,
    paving: Paving,
    /// Outer `None`: not tried yet.
    tilting: Option<Option<Tilting>>,
    seed: u64,
    last_look: u64,
}

enum Proposal<'a> {
    Boxes(Strata<'a>),
    Tilted(&'a Tilting),
}

impl Estimator {
    pub fn new(tape: Tape, seed: u64) -> Estimator {
        let mut estimator = Estimator {
            interval: Interval::new(0.0, 1.0),
            estimate: 0.5,
            samples: 0,
            looks: 0,
            witness: None,
            memory_bytes: 64 << 20,
            paving: Paving::new(&tape),
            tape,
            tilting: None,
            seed,
            last_look: 0,
        };
        estimator.pave(0);
        estimator
    }

    /// A first look that takes no risk: a few boxes, and a guess at the rest.
    pub fn survey(&mut self, deadline: &Deadline) {
        self.pave(if self.tape.laws.len() == 1 { 64 } else { 24 });
        self.pilot(LANES as u64, deadline);
    }

    /// Whether the boxes have ruled out everything but the far tails.
    pub fn is_refuted(&self) -> bool {
        self.paving.inner == 0.0 && self.paving.undecided() == 0.0
    }

    /// About how many operations it has taken so far.
    pub fn effort(&self) -> f64 {
        (self.boxes() as f64 * SAMPLES_A_CUT + self.samples as f64) * self.tape.cost() as f64
    }

    pub fn bytes(&self) -> usize {
        self.paving.bytes() + 150 * self.tape.cost() + 500
    }

    pub fn tape(&self) -> &Tape {
        &self.tape
    }

    pub fn boxes(&self) -> usize {
        self.paving.cuts + 1
    }

    pub fn used_importance_sampling(&self) -> bool {
        self.chosen_tilting().is_some()
    }

    /// Aims for an interval `share` times as wide as the estimate, or `width` wide if that is more, with about
    /// `effort` operations at most. The calls on one estimator take `risk` between them, if all pass the same.
    pub fn narrow(&mut self, share: f64, width: f64, effort: f64, risk: f64, run: &Run, deadline: &Deadline) {
        let risk = risk * share_of_look(self.looks + 1);
        let affordable = (effort / self.tape.cost() as f64).max(1024.0);
        let mut variance = self.pilot(1024, deadline);
        let needed = loop {
            let (sure, open) = self.split();
            let goal = width.max(share * self.estimate);
            if self.interval.width() <= goal || open == 0.0 || deadline.expired() {
                return;
            }
            let needed = samples_for(variance, goal / open, risk);
            let worth_paving =
                if self.chosen_tilting().is_some() { 0.15 } else { 0.7 } * needed.min(2.0 * affordable);
            let boxes_have_had_a_go = self.paving.cuts >= 1000 || self.tape.laws.len() >= 8;
            if self.tilting.is_none() && boxes_have_had_a_go && needed > 1e6 && sure < open {
                let tilting = Tilting::best(&self.tape);
                self.learn(
                    Interval::new(0.0, tilting.as_ref().map_or(1.0, |tilting| tilting.envelope)),
                    self.estimate,
                );
                self.tilting = Some(tilting);
            } else if self.paving.cuts as f64 * SAMPLES_A_CUT < worth_paving
                && self.paving.can_cut()
                && self.paving.bytes() < self.memory_bytes
            {
                self.pave((self.paving.cuts / 2).max(32).min(2 + 5_000_000 / self.tape.cost()));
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
        let Some([sum, squares]) = self.sample(samples, run, deadline) else { return };
        let (sure, open) = self.split();
        let mean = match self.chosen_tilting() {
            Some(_) => weighted_mean_within(sum, squares, samples, risk),
            None => mean_within(sum, samples, risk),
        };
        (self.looks, self.last_look) = (self.looks + 1, samples);
        self.learn(
            Interval::new(sure + open * mean.low, sure + open * mean.high),
            sure + open * sum / samples as f64,
        );
    }

    fn chosen_tilting(&self) -> Option<&Tilting> {
        self.tilting.as_ref()?.as_ref().filter(|tilting| tilting.envelope < 0.25 * self.paving.undecided())
    }

    /// The probability is the first number, plus the second times the mean of the samples.
    fn split(&self) -> (f64, f64) {
        self.chosen_tilting()
            .map_or((self.paving.inner, self.paving.undecided()), |tilting| (0.0, tilting.envelope))
    }

    fn learn(&mut self, interval: Interval, estimate: f64) {
        let has_tails = self.tape.laws.iter().any(|law| law.has_tails());
        let tails = if has_tails { TAIL_MASS } else { 0.0 };
        let interval =
            Interval::new(interval.low * (1.0 - MASS_ERROR), interval.high * (1.0 + MASS_ERROR) + tails);
        let both = self.interval.meet(interval);
        // Two intervals that share nothing mean that a risk came true, and either may be the one that missed.
        self.interval = if both.is_empty() { self.interval.hull(interval) } else { both };
        self.estimate = estimate.clamp(self.interval.low, self.interval.high);
    }

    fn pave(&mut self, cuts: usize) {
        self.paving.cut(&self.tape, cuts);
        let (inner, undecided) = (self.paving.inner, self.paving.undecided());
        self.learn(Interval::new(inner, inner + undecided), self.estimate);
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
        let ([hits, squares], samples) = (sums.unwrap_or_default(), samples as f64);
        if self.looks == 0 || hits >= 4.0 && self.interval.width() > self.estimate {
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

    /// The sums of the samples' values and of their squares, or `None` at the deadline.
    fn sample(&mut self, samples: u64, run: &Run, deadline: &Deadline) -> Option<[f64; 2]> {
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
    sample(tape, &proposal, samples, seed, run, &run.deadline()).map(|([hits, _], _)| hits as u64)
}

fn added(a: [f64; 2], b: [f64; 2]) -> [f64; 2] {
    [a[0] + b[0], a[1] + b[1]]
}

type Tally = ([f64; 2], Option<Vec<Number>>);

fn sample(
    tape: &Tape,
    proposal: &Proposal,
    samples: u64,
    seed: u64,
    run: &Run,
    deadline: &Deadline,
) -> Option<Tally> {
    let size = CHUNK.max(samples / 4096);
    let chunk = |&first: &u64| {
        let mut random = Rng::with_seed(subseed(seed, first));
        let (mut batch, mut tally) = (Batch::new(tape, LANES), ([0.0; 2], None));
        let end = samples.min(first + size);
        for start in (first..end).step_by(LANES) {
            deadline.check().ok()?;
            let lanes = LANES.min((end - start) as usize);
            let weights = match proposal {
                Proposal::Boxes(strata) => {
                    draw_stratified(strata, &mut batch, start, lanes, samples, &mut random);
                    None
                }
                Proposal::Tilted(tilting) => Some(tilting.draw(&mut batch, lanes, &mut random)),
            };
            let holds = batch.run(lanes);
            let more = match weights {
                None => [holds.iter().filter(|&&holds| holds).count() as f64; 2],
                Some(weights) => holds.iter().zip(weights).fold([0.0; 2], |sums, (&holds, weight)| {
                    added(sums, [f64::from(holds) * weight, f64::from(holds) * weight * weight])
                }),
            };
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
    tallies.into_iter().try_fold(([0.0; 2], None), |(sum, witness), tally| {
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
