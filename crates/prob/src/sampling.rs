//! Informed sampling (Filieri, Pasareanu, Visser and Geldenhuys, 2014): the paths that have been followed count
//! exactly, and runs are sampled only from the rest. Each run starts at a random point of a pending state.

use std::collections::BTreeMap;
use std::ops::Range;

use fastrand::Rng;
use quod_count::sampled::statistics::subseed;
use quod_count::sampled::{Precision, Terms};
use quod_math::Rational;
use quod_report::{Deadline, Run};

use crate::exec::{Executor, Mode, Pause, Results};
use crate::exploration::Exploration;
use crate::lockstep::{LANES, Machine, lanes};
use crate::mass::float;
use crate::model::Model;
use crate::schedulers::Policy;
use crate::space::{Factor, Point, Space};
use crate::state::{Event, Outcome, State, TOO_CLOSE};
use crate::walker::{FUEL, Guide};

/// The precisions at which a run is tried in turn, and the steps that an instruction takes at each.
pub const PRECISIONS: [(Precision, u64); 5] = [
    (Precision::Quick, 1),
    (Precision::Rough, 4),
    (Precision::Bits(128), 30),
    (Precision::Bits(512), 100),
    (Precision::Bits(3072), 1000),
];
const CHUNK: u64 = 512;
/// A factor whose solutions fill less of its box than this is drawn once, and a miss counts as no run.
const LEAST_DENSITY: f64 = 1.0 / 32.0;

pub struct Sampler<'a> {
    model: &'a Model<'a>,
    results: &'a Results,
    terms: &'a Terms,
    policy: Policy<'a>,
    states: Vec<&'a State>,
    /// The states' envelopes as shares of their sum, accumulated.
    ends: Vec<f64>,
    /// The mass that the samples stand for.
    pub envelope: Rational,
    /// Its one state is the initial one, and `lockstep` makes the runs that it can.
    is_in_lockstep: bool,
}

#[derive(Default)]
pub struct Samples {
    pub runs: u64,
    pub steps: u64,
    /// How many runs ended in each way, and the seed of the first. `None` for those that ran out of fuel.
    pub outcomes: BTreeMap<Option<Outcome>, (u64, u64)>,
}

fn is_dense(factor: &Factor) -> bool {
    factor.clause.is_none()
        && (factor.points.is_some() || float(&(&factor.measure / factor.box_size())) >= LEAST_DENSITY)
}

/// Whether the point lies in the space. `None` if a dense factor was never hit, which leaves the run open.
fn draw_point(space: &Space, point: &mut Point, random: &mut Rng, fuel: &mut i64) -> Option<bool> {
    for (index, domain) in (0..).zip(space.domains.iter()) {
        domain.iter().for_each(|domain| point.draw_variable(index, domain, random));
    }
    for factor in &space.factors {
        let is_dense = is_dense(factor);
        let mut draw = |_| (*fuel -= 10 * factor.atoms.len() as i64, point.draw(factor, random)).1;
        if !(0..if is_dense { 10_000 } else { 1 }).any(&mut draw) {
            return (!is_dense).then_some(false);
        }
    }
    Some(true)
}

impl<'a> Sampler<'a> {
    /// `None` if the mass of some state is not known exactly.
    pub fn new(
        exploration: &'a Exploration,
        results: &'a Results,
        states: Vec<&'a State>,
    ) -> Option<Sampler<'a>> {
        let envelope = |state: &&State| {
            let sparse = state.space.factors.iter().filter(|factor| !is_dense(factor));
            let widened = sparse.fold(state.space.mass.exact.clone(), |mass, factor| {
                mass * factor.box_size() / &factor.measure
            });
            state.space.mass.uncertain.is_none().then_some(widened)
        };
        let envelopes: Vec<Rational> = states.iter().map(envelope).collect::<Option<_>>()?;
        let envelope = envelopes.iter().fold(Rational::ZERO, |sum, part| sum + part);
        let mut end = 0.0;
        let ends = envelopes
            .iter()
            .map(|part| (end += (part.as_relaxed() / envelope.as_relaxed()).to_f64().value(), end).1)
            .collect();
        let (model, terms) = (exploration.walker.model, &exploration.walker.solver.terms);
        (!states.is_empty()).then_some(Sampler {
            model,
            results,
            terms,
            policy: exploration.policy,
            states,
            ends,
            envelope,
            is_in_lockstep: false,
        })
    }

    /// One whose runs start afresh. `None` until the ways to meet `require` are all known.
    pub fn afresh(exploration: &'a Exploration, results: &'a Results) -> Option<Sampler<'a>> {
        let is_in_lockstep = Sampler::suits_lockstep(exploration.walker.model, results);
        Some(Sampler { is_in_lockstep, ..Sampler::new(exploration, results, exploration.roots()?)? })
    }

    pub fn suits_lockstep(model: &Model, results: &Results) -> bool {
        !model.has_require() && !model.chooses && matches!(results, Results::Ignored)
    }

    /// Whether `exec` ends the run for a seed in this way, if it can tell.
    fn confirms(&self, seed: u64, outcome: &Outcome, fuel: i64, deadline: &Deadline) -> bool {
        let mut point = Point::new(self.terms, Precision::Quick);
        match self.refined(seed, fuel, false, &mut point, &mut 0, deadline) {
            Some((_, None | Some(Outcome::Lost(..)))) => true,
            ending => ending.is_some_and(|(_, own)| own.as_ref() == Some(outcome)),
        }
    }

    fn sample_chunk(&self, runs: Range<u64>, fuel: i64, seed: u64, deadline: &Deadline) -> Option<Samples> {
        let (mut samples, mut point) = (Samples::default(), Point::new(self.terms, Precision::Quick));
        let mut machine = self.is_in_lockstep.then(|| Machine::new(self.model, 8 * fuel, deadline));
        for first in runs.clone().step_by(LANES) {
            let seeds = Vec::from_iter((first..runs.end).take(LANES).map(|index| subseed(seed, index)));
            let mut left = u64::MAX >> (LANES - seeds.len());
            let sources = seeds.iter().map(|&seed| self.start(seed).1);
            for (outcome, mask) in machine.as_mut().map_or(&[][..], |machine| machine.sample(sources)) {
                let seed = seeds[mask.trailing_zeros() as usize];
                samples.outcomes.entry(Some(outcome.clone())).or_insert((0, seed)).0 +=
                    u64::from(mask.count_ones());
                left &= !mask;
                debug_assert!(
                    first > 0 || lanes(*mask).all(|lane| self.confirms(seeds[lane], outcome, fuel, deadline)),
                    "a run in lockstep has ended otherwise: {outcome:?}"
                );
            }
            for seed in lanes(left).map(|lane| seeds[lane]) {
                deadline.check().ok()?;
                if let Some((_, outcome)) =
                    self.refined(seed, fuel, false, &mut point, &mut samples.steps, deadline)
                {
                    samples.outcomes.entry(outcome).or_insert((0, seed)).0 += 1;
                }
            }
        }
        samples.steps += machine.map_or(0, |machine| machine.steps());
        deadline.check().ok().map(|()| samples)
    }

    /// The state at which the run for a seed starts, and its random bits from there on.
    fn start(&self, seed: u64) -> (&State, Rng) {
        let mut random = Rng::with_seed(seed);
        let at = random.f64();
        (self.states[self.ends.partition_point(|&end| end < at).min(self.ends.len() - 1)], random)
    }

    /// `None` at the deadline.
    pub fn sample(&self, runs: u64, fuel: i64, seed: u64, run: &Run, deadline: &Deadline) -> Option<Samples> {
        // Each chunk in lockstep compiles the functions again.
        let size =
            CHUNK.max(runs / if self.is_in_lockstep { 32 } else { 1024 }).next_multiple_of(LANES as u64);
        let chunks = run.map(&(0..runs).step_by(size as usize).collect::<Vec<_>>(), |&first| {
            self.sample_chunk(first..runs.min(first + size), fuel, seed, deadline)
        });
        chunks.into_iter().try_fold(Samples { runs, ..Samples::default() }, |mut all, chunk| {
            let chunk = chunk?;
            all.steps += chunk.steps;
            chunk.outcomes.into_iter().for_each(|(outcome, (hits, seed))| {
                all.outcomes.entry(outcome).or_insert((0, seed)).0 += hits
            });
            Some(all)
        })
    }

    /// The last state of a sampled run, with its whole history.
    pub fn trace(&self, seed: u64, fuel: i64, deadline: &Deadline) -> Option<State> {
        let mut point = Point::new(self.terms, Precision::Quick);
        // A lane has more fuel, and may have gone on after others used that up.
        let fuel = if self.is_in_lockstep { fuel.saturating_mul(32 * LANES as i64) } else { fuel };
        self.refined(seed, fuel, true, &mut point, &mut 0, deadline).map(|(state, _)| state)
    }

    /// Repeats a run with more precision for as long as it meets numbers that are too close to compare.
    fn refined(
        &self,
        seed: u64,
        fuel: i64,
        records: bool,
        point: &mut Point,
        steps: &mut u64,
        deadline: &Deadline,
    ) -> Option<(State, Option<Outcome>)> {
        // Each variable of the state is drawn, and put into the forms that have it.
        let (mut ending, start) = (None, 50 + 30 * self.start(seed).0.space.domains.len() as u64);
        for (precision, cost) in &PRECISIONS[..if self.model.is_real { PRECISIONS.len() } else { 1 }] {
            let mut left = fuel;
            (point.precision, point.is_blurred) = (*precision, false);
            ending = self.run(seed, &mut left, records, point, deadline);
            *steps += ((fuel - left) as u64 + start) * cost;
            if !matches!(&ending, Some((_, Some(outcome))) if outcome.is_too_close()) {
                break;
            }
        }
        ending
    }

    /// `None` if the point missed the state.
    fn run(
        &self,
        seed: u64,
        fuel: &mut i64,
        records: bool,
        point: &mut Point,
        deadline: &Deadline,
    ) -> Option<(State, Option<Outcome>)> {
        let (source, mut random) = self.start(seed);
        let mut state = State::at(
            source.machine.clone(),
            Space::default(),
            source.trail.as_ref().filter(|_| records).cloned(),
        );
        let is_inside = draw_point(&source.space, point, &mut random, fuel);
        if is_inside == Some(true) && (self.model.is_real || !source.space.domains.is_empty()) {
            state.machine.substitute(|value| point.value(value));
            if records {
                state.record(Event::Assigned(point.assignment()));
            }
        }
        if point.is_blurred {
            return Some((state, Some(Outcome::Lost(self.model.span, TOO_CLOSE.into()))));
        } else if is_inside != Some(true) {
            return is_inside.is_none().then_some((state, None));
        }
        let (mut policy, mut slice) = (self.policy, FUEL);
        let outcome = loop {
            let mode =
                Mode::Sampled { random: &mut random, records, precision: point.precision, script: None };
            let pause = Executor {
                model: self.model,
                results: self.results,
                mode,
                state: &mut state,
                spawned: &mut vec![],
                deadline,
            }
            .run(&mut slice);
            let machine = &mut state.machine;
            match pause {
                Pause::Ended(outcome) => break Some(outcome),
                Pause::Observed(span, way) => {
                    machine.knowledge = policy.observe(machine.knowledge, span, way)
                }
                Pause::Choice(span, menu) => {
                    let (option, knowledge) = policy.choose(machine.knowledge, span, menu)[0];
                    (machine.picked, machine.knowledge) = (Some(option), knowledge);
                }
                Pause::OutOfFuel if state.is_endless() => break Some(state.endless_outcome()),
                Pause::OutOfFuel if *fuel < 0 || deadline.expired() => break None,
                Pause::OutOfFuel => (*fuel, slice) = (*fuel - FUEL, FUEL),
                Pause::OutOfTime => break None,
                Pause::Accepted | Pause::Forked => {}
            }
        };
        *fuel -= FUEL - slice;
        Some((state, outcome))
    }
}
