//! Measures a program with no open choices, in rounds of doubling effort. Each round follows more paths, narrows the
//! clauses that matter, and samples what is left, until the answer is exact or precise enough.

use std::collections::BTreeMap;

use quod_count::sampled::statistics::{samples_for, share_of_look, subseed};
use quod_math::Rational;
use quod_report::{Deadline, Expired};
use tracing::debug;

use crate::exploration::Exploration;
use crate::mass::{Bounds, Tally, float};
use crate::portfolio::Portfolio;
use crate::reading::{Amount, Figure, Ledger, Readings};
use crate::sampling::{Sampler, Samples};
use crate::scaled::log2;
use crate::schedulers::Policy;
use crate::state::{Outcome, State};
use crate::{Method, Question};

pub const FIRST_EFFORT: u64 = 1 << 20;
/// Rounds stop growing here, so that the interval is seen to narrow.
pub const MOST_EFFORT: u64 = 1 << 28;
/// The steps that an exact answer is worth once the interval is precise enough.
pub const STEPS_FOR_EXACTNESS: u64 = 250_000_000;
/// A step of symbolic execution takes about as long as this many operations on the tape.
pub const OPERATIONS_A_STEP: f64 = 15.0;

const STEPS_FOR_COMPILING: u64 = STEPS_FOR_EXACTNESS / 8;
const MOST_SAMPLED_STEPS: f64 = 1e10;
const MANY_LOST_RUNS: u64 = 1000;
const ROUND_TO_ENUMERATE: u32 = 3;
const ROUND_TO_SAMPLE: u32 = 4;
const ROUND_TO_SAMPLE_QUICKLY: u32 = 1;
/// With more clauses than this, whole runs may be cheaper to sample than each clause.
const FEW_CLAUSES: usize = 24;

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Done,
    Expired(Expired),
    /// The paths fill their share of the memory.
    Memory,
    /// Nothing is left to try.
    Stuck,
}

pub struct Measurement<'a> {
    question: &'a Question<'a>,
    /// The second, if there is one, enumerates small draws.
    pub explorations: Vec<Exploration<'a>>,
    pub portfolio: Option<Portfolio<'a>>,
    /// The readings come from that alone.
    pub is_from_portfolio: bool,
    pub readings: Readings,
    /// The mass that is not rejected.
    pub accepted: Bounds,
    pub sampled_runs: u64,
    /// A reason for which sampled runs could not be finished.
    pub sampled_loss: Option<Outcome>,
    pub ending: Ending,
    risk: f64,
    looks: u32,
    /// The narrowest intervals for failure that sampling runs and following paths have each given.
    sampled_width: f64,
    followed_width: f64,
    sampling_can_finish: bool,
    deadline: Deadline,
}

impl<'a> Measurement<'a> {
    pub fn run(
        question: &'a Question<'a>,
        policy: Policy<'a>,
        portfolio: Option<Portfolio<'a>>,
        risk: f64,
        deadline: &Deadline,
    ) -> Measurement<'a> {
        let mut measurement = Measurement {
            question,
            explorations: vec![Exploration::new(question, policy, 0.6 * risk, false, deadline)],
            portfolio,
            is_from_portfolio: false,
            readings: Readings::new(),
            accepted: Bounds::exactly(Rational::ONE),
            sampled_runs: 0,
            sampled_loss: None,
            ending: Ending::Done,
            risk,
            looks: 0,
            sampled_width: 1.0,
            followed_width: 1.0,
            sampling_can_finish: false,
            deadline: deadline.clone(),
        };
        measurement.ending = measurement.rounds();
        // The report comes from the exploration that got furthest.
        measurement.explorations.sort_by(|a, b| a.frontier.rough_mass().total_cmp(&b.frontier.rough_mass()));
        measurement
    }

    fn rounds(&mut self) -> Ending {
        let follows_paths = self.question.allows(Method::Paths);
        let (samples, mut spent) = (follows_paths || self.question.allows(Method::Samples), 0);
        // Whether paths have narrowed the interval much since the round before last.
        let (mut is_gaining, mut earlier_width) = (false, 1.0);
        for round in 0.. {
            // Runs start where paths have met `require`.
            let needs_paths = follows_paths || samples && self.explorations[0].roots().is_none();
            let memory = if needs_paths { self.question.memory_bytes() / 3 } else { 0 };
            let effort = (FIRST_EFFORT << round.min(32)).min(MOST_EFFORT);
            let (first, is_closing) =
                (&self.explorations[0], self.portfolio.as_ref().is_some_and(Portfolio::is_closing));
            if round >= ROUND_TO_ENUMERATE
                && self.explorations.len() == 1
                && self.portfolio.as_ref().is_none_or(|it| it.chain.is_unfit || it.chain.has_listed_many())
                && first.walker.solver.could_enumerate
                && !first.frontier.is_empty()
            {
                self.explorations.push(Exploration::new(
                    self.question,
                    first.policy,
                    0.1 * self.risk,
                    true,
                    &self.deadline,
                ));
            }
            let (mut can_improve, open_before) = (false, self.open_mass());
            // The method that has given the narrower interval gets most of the effort.
            let width_before = self.followed_width;
            let favours_sampling =
                self.sampled_width < width_before && self.sampling_can_finish && !is_gaining;
            let negligible = if round % 4 == 0 { 0.0 } else { self.allowed_width(&Figure::Failure, 0.0) };
            for index in 0..self.explorations.len() {
                let exploration = &mut self.explorations[index];
                let is_estimating = exploration.walker.solver.circuit.estimators().next().is_some();
                let effort =
                    if favours_sampling && is_estimating || is_closing { effort / 8 } else { effort };
                // Paths far below what the clauses blur would only add more clauses.
                let is_deep_enough = is_estimating && exploration.frontier.rough_mass() < 1e-3 * negligible;
                exploration.explore(if is_deep_enough { 0 } else { effort }, memory);
                can_improve |= exploration.can_go_on(memory);
                can_improve |= self.narrow_clauses(index, effort);
                if self.explorations[index].walker.solver.bad_input.is_some() || self.is_exact(index) {
                    return Ending::Done;
                }
            }
            spent += effort;
            is_gaining = self.followed_width < 0.7 * std::mem::replace(&mut earlier_width, width_before);
            debug!(round, by_paths = self.followed_width, by_samples = self.sampled_width, "widths");
            let share = match () {
                () if is_closing => effort,
                () if spent - effort >= STEPS_FOR_COMPILING && self.is_precise() => 0,
                () if spent > 2 * STEPS_FOR_COMPILING && self.is_informative() => effort / 16,
                () if favours_sampling || is_gaining && 2 * spent > STEPS_FOR_COMPILING => effort / 4,
                () => effort,
            };
            if let Some(ending) = self.consult_portfolio(share) {
                return ending;
            }
            can_improve |= self.portfolio.as_ref().is_some_and(Portfolio::can_improve);
            if self.deadline.expired() {
                return if self.is_precise() { Ending::Done } else { Ending::Expired(self.deadline.cause()) };
            }
            let has_many_clauses =
                self.explorations[0].walker.solver.circuit.estimators().count() > FEW_CLAUSES;
            let is_quick = Sampler::suits_lockstep(self.question.model, self.question.results);
            if samples
                && !self.is_precise()
                && (round >= if is_quick { ROUND_TO_SAMPLE_QUICKLY } else { ROUND_TO_SAMPLE }
                    || has_many_clauses
                    || !can_improve)
            {
                let is_closing_in = can_improve && !has_many_clauses && self.open_mass() < 0.7 * open_before;
                let is_behind = is_closing || is_closing_in || self.looks > 0 && !favours_sampling;
                can_improve |= self.sample(FIRST_EFFORT << round.min(14) >> if is_behind { 3 } else { 0 });
            }
            self.question.show_progress("failure", &self.readings[&Figure::EverFailure]);
            let is_full = self.explorations.iter().any(|e| !e.frontier.is_empty() && !e.can_go_on(memory));
            match self.is_precise() {
                true if self.deadline.expired() || !self.may_become_exact(spent, memory) => {
                    return Ending::Done;
                }
                false if self.deadline.expired() => return Ending::Expired(self.deadline.cause()),
                false if !can_improve => {
                    return if is_full && follows_paths { Ending::Memory } else { Ending::Stuck };
                }
                _ => {}
            }
        }
        unreachable!("the deadline comes first")
    }

    /// Gives it a turn. `None` unless that has settled the question.
    fn consult_portfolio(&mut self, effort: u64) -> Option<Ending> {
        let is_precise = self.is_precise();
        let mut ledger = self.portfolio.as_mut().filter(|_| effort > 0)?.advance(effort, is_precise)?;
        loop {
            let others = std::mem::replace(&mut self.readings, ledger.readings());
            self.accepted = ledger.accepted();
            let (is_precise, portfolio) = (self.is_precise(), self.portfolio.as_mut()?);
            self.is_from_portfolio = portfolio.complete.is_some() && (is_precise || portfolio.is_final());
            if !self.is_from_portfolio {
                self.readings = others;
                self.read(&ledger);
                return None;
            } else if is_precise {
                return Some(Ending::Done);
            }
            match portfolio.insist() {
                Some(exact) => ledger = exact,
                None if self.deadline.expired() => return Some(Ending::Expired(self.deadline.cause())),
                None => return Some(Ending::Stuck),
            }
        }
    }

    fn open_mass(&self) -> f64 {
        self.explorations.iter().map(|exploration| exploration.frontier.rough_mass()).fold(1.0, f64::min)
    }

    /// What a run that was cut would have done stays open, whatever the method.
    fn is_exact(&self, index: usize) -> bool {
        let mut within =
            self.readings.iter().filter(|it| !matches!(it.0, Figure::EverFailure | Figure::EverSuccess));
        self.explorations[index].frontier.is_empty() && within.all(|it| it.1.exact().is_some())
    }

    /// The figures that must be precise, and the probability below which each need be no more precise.
    fn goals(&self) -> Vec<(Figure, f64)> {
        let rows = self.readings.keys().filter(|figure| matches!(figure, Figure::Of(Outcome::Success(_))));
        let grey = self.question.options.unroll.map(|_| (Figure::Grey, 0.01));
        [(Figure::Failure, 0.0)].into_iter().chain(grey).chain(rows.map(|row| (row.clone(), 0.1))).collect()
    }

    /// Whether the size of the probability is known.
    fn is_informative(&self) -> bool {
        self.readings[&Figure::Failure].is_precise(0.5, 0.0)
    }

    fn is_precise(&self) -> bool {
        let failure = &self.readings[&Figure::EverFailure];
        match self.question.settles(failure) {
            Some(is_settled) => is_settled,
            None => {
                // Open mass may hold results that no path has shown yet.
                let is_covered = !self.question.options.distribution
                    || self.readings[&Figure::Success].is_precise(self.question.options.precision, 0.1);
                is_covered
                    && self.goals().iter().all(|(figure, floor)| {
                        self.readings[figure].is_precise(self.question.options.precision, *floor)
                    })
            }
        }
    }

    fn may_become_exact(&self, spent: u64, memory: usize) -> bool {
        let options = self.question.options;
        let may_never_end = options.unroll.is_none() && self.question.model.may_run_for_ever;
        // An endless loop leaves ever less open, and never nothing.
        let is_nearly_exact = may_never_end && self.readings[&Figure::Failure].is_precise(1e-25, 0.0);
        let worth = match () {
            () if is_nearly_exact || options.at_most.is_some() => STEPS_FOR_EXACTNESS / 16,
            () if may_never_end => STEPS_FOR_EXACTNESS / 2,
            () => STEPS_FOR_EXACTNESS,
        };
        let is_hopeful = |e: &Exploration| {
            let is_measured = |state: &&State| state.space.is_exact();
            e.can_go_on(memory)
                && e.ended.values().all(Tally::is_exact)
                && e.frontier.states().iter().all(is_measured)
        };
        let is_compiling = spent < STEPS_FOR_COMPILING
            && options.at_most.is_none()
            && self.portfolio.as_ref().is_some_and(Portfolio::is_hopeful);
        spent < worth && self.explorations.iter().any(is_hopeful) || is_compiling
    }

    fn ledger(&mut self, index: usize, pending: Option<&Tally>) -> Ledger {
        let exploration = &self.explorations[index];
        let amount = |tally| Amount { followed: exploration.walker.solver.circuit.bounds(tally), hits: 0 };
        let ended = exploration.ended.iter().map(|(outcome, tally)| (Some(outcome.clone()), amount(tally)));
        Ledger { amounts: ended.chain(pending.map(|tally| (None, amount(tally)))).collect(), sampled: None }
    }

    fn read(&mut self, ledger: &Ledger) {
        let accepted = ledger.accepted();
        if ledger.sampled.is_none() || self.accepted.low != self.accepted.high {
            self.accepted = accepted;
        }
        let readings = ledger.readings();
        let width = if ledger.sampled.is_some() { &mut self.sampled_width } else { &mut self.followed_width };
        *width = width.min(readings[&Figure::Failure].interval().width());
        readings
            .into_iter()
            .for_each(|(figure, reading)| self.readings.entry(figure).or_default().meet(reading));
    }

    /// The width that a figure may have, as a mass.
    fn allowed_width(&self, figure: &Figure, floor: f64) -> f64 {
        self.allowed_share(figure, floor) * float(&self.accepted.estimate)
    }

    /// The same as a share of the accepted mass.
    fn allowed_share(&self, figure: &Figure, floor: f64) -> f64 {
        let (reading, options) = (&self.readings[figure], self.question.options);
        match &options.at_most {
            Some(limit) => (reading.estimate - float(limit))
                .abs()
                .max(0.2 * reading.interval().width())
                .min(0.7 * reading.interval().width()),
            None => 1.85 * options.precision * reading.estimate.max(floor),
        }
    }

    /// Reads the exploration, narrowing its clauses first. False if that cannot help any more.
    fn narrow_clauses(&mut self, index: usize, effort: u64) -> bool {
        const PASSES: usize = 3;
        let exploration = &mut self.explorations[index];
        let pending = exploration.frontier.tally(&mut exploration.walker.solver);
        let mut can_improve = false;
        for pass in 0..=PASSES {
            let ledger = self.ledger(index, Some(&pending));
            self.read(&ledger);
            if self.is_precise() || pass == PASSES || pass > 0 && !can_improve || self.deadline.expired() {
                break;
            }
            can_improve = false;
            let goals = self.goals();
            for (figure, floor) in goals.iter().take(64) {
                if self.question.options.at_most.is_none()
                    && self.readings[figure].is_precise(self.question.options.precision, *floor)
                {
                    continue;
                }
                let tally = self.tally_behind(index, figure, &pending);
                // There is no use in measuring the clauses much better than the open mass allows.
                let (accepted, allowed) = (log2(&self.accepted.estimate), self.allowed_share(figure, *floor));
                let open = (log2(&ledger.amounts[&None].followed.estimate) - accepted).exp2();
                let width = (allowed - open).max(0.5 * allowed).max(open / 2.0).log2() + accepted;
                let effort = effort as f64 * OPERATIONS_A_STEP / (PASSES * goals.len().min(8)) as f64;
                let (circuit, memory) =
                    (&mut self.explorations[index].walker.solver.circuit, self.question.memory_bytes() / 4);
                can_improve |=
                    circuit.narrow(&tally, width, effort, memory, self.question.run, &self.deadline);
            }
        }
        can_improve
    }

    /// A sum of masses that is about as uncertain as the figure, times the accepted mass.
    fn tally_behind(&self, index: usize, figure: &Figure, pending: &Tally) -> Tally {
        let ended = &self.explorations[index].ended;
        let is_conditioned = ended.get(&Outcome::Rejected).is_some_and(|rejected| !rejected.is_exact());
        let share = Rational::try_from(self.readings[figure].estimate).unwrap_or_default();
        let (mut tally, mut rest) = (pending.clone(), pending.clone());
        for (outcome, part) in ended {
            match (figure, outcome) {
                (_, Outcome::Rejected) => {}
                (Figure::Failure, Outcome::Failure(..))
                | (Figure::Grey, Outcome::Cut | Outcome::Endless)
                | (_, Outcome::Lost(..)) => {
                    tally.absorb(&Rational::ONE, part);
                }
                (Figure::Failure, Outcome::Cut) if self.question.options.at_most.is_some() => {
                    tally.absorb(&Rational::ONE, part)
                }
                (Figure::Of(row), _) if row == outcome => tally.absorb(&Rational::ONE, part),
                _ if is_conditioned => tally.absorb(&share, part),
                _ => rest.absorb(&Rational::ONE, part),
            }
        }
        // A figure is also 1 less all the rest, which may be far fewer clauses.
        let is_rest_simpler =
            3 * rest.uncertain_parts() < tally.uncertain_parts() && self.readings[figure].estimate > 0.02;
        if is_rest_simpler
            && !is_conditioned
            && self.question.options.at_most.is_none()
            && !ended.keys().any(|outcome| matches!(outcome, Outcome::Lost(..)))
        {
            rest
        } else {
            tally
        }
    }

    /// Samples whole runs for about `steps`. False if that cannot help.
    fn sample(&mut self, steps: u64) -> bool {
        const PILOT_RUNS: u64 = 64;
        let index = (0..self.explorations.len())
            .min_by_key(|&at| self.explorations[at].frontier.rough_mass().to_bits())
            .unwrap_or(0);
        let mut ledger = self.ledger(index, None);
        let (exploration, results) = (&self.explorations[index], self.question.results);
        let clauses = exploration.walker.solver.circuit.estimators().count();
        let trusts_clauses = clauses <= FEW_CLAUSES && !exploration.is_blurred();
        if exploration.frontier.is_empty() && trusts_clauses {
            return false;
        }
        if exploration.frontier.is_listing_inputs()
            && self.question.model.shape_counts.parameters.iter().any(|&(_, nodes)| nodes > 0)
        {
            // `require` is still rejecting shapes, and random ones would fare no better.
            return false;
        }
        let informed = (trusts_clauses && self.question.allows(Method::Paths))
            .then(|| Sampler::new(exploration, results, exploration.frontier.states()))
            .flatten();
        let (run, seed) =
            (self.question.run, subseed(self.question.options.seed, u64::MAX - u64::from(self.looks)));
        let (fuel, risk) = ((steps / 256) as i64, 0.3 * self.risk * share_of_look(self.looks + 1));
        let mut tried = vec![];
        for (sampler, is_informed) in [(informed, true), (Sampler::afresh(exploration, results), false)] {
            let Some(sampler) = sampler else { continue };
            match sampler.sample(PILOT_RUNS, fuel, subseed(seed, u64::MAX), run, &self.deadline) {
                Some(pilot) => tried.push((sampler, is_informed, pilot)),
                None => return true,
            }
        }
        // The runs that an interval needs go as the mass that they stand for.
        let cost =
            |(sampler, _, pilot): &(Sampler, _, Samples)| float(&sampler.envelope) * pilot.steps as f64;
        let Some((sampler, is_informed, pilot)) =
            tried.into_iter().min_by(|a, b| cost(a).total_cmp(&cost(b)))
        else {
            return false;
        };
        let envelope = float(&sampler.envelope);
        let rate = (self.readings[&Figure::Failure].estimate * float(&self.accepted.estimate) / envelope)
            .clamp(1e-12, 0.5);
        let needed = 1.15
            * samples_for(
                rate * (1.0 - rate),
                self.allowed_width(&Figure::Failure, 0.0) / envelope,
                risk / 4.0,
            );
        let affordable = (2 * steps * PILOT_RUNS / pilot.steps).max(PILOT_RUNS) as f64;
        // A look starts afresh, so one that is in reach is not put off, and one that is not is kept short.
        let runs = if self.is_informative() && needed <= 16.0 * affordable {
            needed.max(affordable / 16.0)
        } else {
            affordable / 2.0
        };
        debug!(is_informed, envelope, needed, runs, steps_a_run = pilot.steps / PILOT_RUNS, "sampling");
        let Some(samples) = sampler.sample(runs as u64 + 1, fuel, seed, run, &self.deadline) else {
            return true;
        };
        let is_lost = |outcome: &Option<Outcome>| matches!(outcome, Some(Outcome::Lost(..)));
        let lost: u64 =
            samples.outcomes.iter().filter(|(outcome, _)| is_lost(outcome)).map(|(_, (hits, _))| hits).sum();
        // More runs would only measure more closely how many are lost.
        let is_futile = lost > MANY_LOST_RUNS
            && self.question.options.at_most.is_none()
            && envelope * lost as f64 / samples.runs as f64 > 2.0 * self.allowed_width(&Figure::Failure, 0.0);
        if !is_informed {
            // What `require` rejected is all that the roots leave of 1.
            let roots = exploration.roots().unwrap_or_default();
            let is_exact =
                roots.iter().all(|root| root.space.factors.iter().all(|factor| factor.clause.is_none()));
            let rest = roots.iter().fold(Rational::ONE, |rest, root| rest - &root.space.mass.exact);
            let followed = if is_exact {
                Bounds::exactly(rest)
            } else {
                Bounds { high: Rational::ONE, ..Bounds::default() }
            };
            ledger.amounts = BTreeMap::from([(Some(Outcome::Rejected), Amount { followed, hits: 0 })]);
        }
        let (mut can_improve, mut failures) = (false, vec![]);
        for (outcome, (hits, seed)) in samples.outcomes {
            match &outcome {
                Some(failure @ Outcome::Failure(..))
                    if !exploration.sampled_failures.contains_key(failure) =>
                {
                    failures.extend(
                        sampler.trace(seed, fuel, &self.deadline).map(|state| (failure.clone(), state)),
                    );
                }
                Some(Outcome::Lost(..)) => self.sampled_loss = outcome.clone(),
                _ => {}
            }
            can_improve |= !is_lost(&outcome) && !is_futile;
            ledger.amounts.entry(outcome).or_default().hits += hits as i64;
        }
        self.sampling_can_finish = needed * (samples.steps / samples.runs) as f64 <= MOST_SAMPLED_STEPS;
        ledger.sampled = Some((sampler.envelope.clone(), samples.runs, risk));
        self.explorations[index].sampled_failures.extend(failures);
        (self.looks, self.sampled_runs) = (self.looks + 1, self.sampled_runs + samples.runs);
        self.read(&ledger);
        can_improve
    }
}
