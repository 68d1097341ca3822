//! Symbolic execution on binary decision diagrams, with paths merged wherever they meet, and then weighted model
//! counting (Holtzen, Van den Broeck and Millstein, 2020). It suits Bayesian networks, bit tricks, and programs that
//! read a string from end to end. Read `domain` first.

mod circuits;
mod domain;
mod merge;
mod network;
mod symbols;
mod variables;

use std::collections::BTreeMap;

use quod_count::Budget;
use quod_count::diagram::{Bit, Diagrams};
use quod_math::Rational;
use quod_report::Deadline;
use rustc_hash::{FxHashMap, FxHashSet};

use self::domain::{Built, Path, Runner, Symbolic};
pub use self::variables::Order;
use self::variables::chance_of;
use crate::chain::INSTRUCTIONS_A_STEP;
use crate::discrete::{
    Code, MOST_NORMALISED_OBJECTS, Machine, REJECTED, Run, Stop, Tables, WORK_BETWEEN_WEIGHINGS,
};
use crate::mass::Bounds;
use crate::reading::{Amount, Ledger};
use crate::replay::Step;
use crate::state::Outcome;
use crate::weight::{Fraction, Rounded, Weight, exact_cost};

/// The runs at one place, and whether they have jumped back to it.
type Meeting = (Vec<Run<Path>>, bool);

pub struct Compilation<'a> {
    machine: Runner<'a>,
    /// By the calls that they are in and their own place. The earliest go on first.
    waiting: BTreeMap<Vec<u64>, Meeting>,
    waiting_runs: usize,
    /// What the runs took when they were last weighed, and the work since.
    run_bytes: usize,
    unweighed: u64,
    /// How often a run has gone on. That is about the same in each order, so it tells which is ahead.
    pub progress: u64,
    /// By outcome, the conditions of the runs that have ended.
    ended: BTreeMap<u32, Vec<Bit>>,
    /// In a network, the outcome and the conjuncts of each of those but the rejected ones.
    paths: Vec<(u32, Vec<Bit>)>,
    /// The masses of the first of these, and the operations that they have taken.
    sums: Vec<(Rounded, u64)>,
    deadline: Deadline,
    memory_bytes: usize,
    /// The program is unfit, or its diagrams are too large.
    pub has_given_up: bool,
}

impl<'a> Compilation<'a> {
    pub fn new(
        code: &'a Code<'a>,
        tables: Tables,
        order: Order,
        memory_bytes: usize,
        deadline: &Deadline,
    ) -> Self {
        let domain = Symbolic {
            diagrams: Diagrams::new(Budget::new(deadline.clone(), memory_bytes as u64 / 4 * 3)),
            symbols: Default::default(),
            order,
            has_wide_draws: false,
            ready: vec![Run::initial(code)],
            lineages: [vec![]].into_iter().collect(),
            relatives: vec![1],
            network: Default::default(),
            rows: vec![],
            log: vec![],
            case: Bit::TRUE,
            parities: vec![],
            uses_parities: order == Order::Interleaved,
            interruption: None,
            has_gone_back: false,
            bytes: 0,
        };
        Compilation {
            machine: Machine::new(code, tables, domain),
            waiting: BTreeMap::new(),
            waiting_runs: 0,
            run_bytes: 0,
            unweighed: 0,
            progress: 0,
            ended: BTreeMap::new(),
            paths: vec![],
            sums: vec![],
            deadline: deadline.clone(),
            memory_bytes,
            has_given_up: false,
        }
    }

    pub fn is_done(&self) -> bool {
        !self.has_given_up
            && self.waiting.is_empty()
            && self.machine.domain.ready.is_empty()
            && self.sums.len() == self.paths.len()
    }

    pub fn can_go_on(&self) -> bool {
        !self.has_given_up && !self.is_done()
    }

    pub fn is_rounded(&self) -> bool {
        self.machine.tables.is_rounded
    }

    /// A reason for which some runs cannot be followed.
    pub fn loss(&self) -> Option<&Outcome> {
        let has_mass = |at: &&u32| self.paths.is_empty() || self.with_mass(**at).is_some();
        let mut outcomes =
            self.ended.keys().filter(has_mass).map(|&at| &self.machine.tables.outcomes[at as usize]);
        outcomes.find(|outcome| matches!(outcome, Outcome::Lost(..)))
    }

    /// Frees the diagrams, and starts again in the other order if that may help.
    fn abandon(&mut self, may_retry: bool) {
        let Machine { code, tables, domain, .. } = &mut self.machine;
        let is_different =
            domain.order == Order::Interleaved && (domain.has_wide_draws || !domain.parities.is_empty());
        let again = Compilation::new(
            code,
            std::mem::take(tables),
            Order::Sequential,
            self.memory_bytes,
            &self.deadline,
        );
        *self = Compilation { has_given_up: !(may_retry && is_different), ..again };
    }

    pub fn advance(&mut self, steps: u64) {
        let budget = &mut self.machine.domain.diagrams.budget;
        budget.limit_to(budget.spent() + steps);
        match self.work() {
            Ok(()) if self.misuses_parities() => self.abandon(true),
            Ok(()) | Err(quod_count::Stop::Work | quod_count::Stop::Time) => {}
            Err(stop) => self.abandon(stop == quod_count::Stop::Memory),
        }
    }

    fn work(&mut self) -> Built<()> {
        loop {
            let machine = &mut self.machine;
            self.unweighed += machine.work;
            if self.unweighed > WORK_BETWEEN_WEIGHINGS + 20 * self.waiting_runs as u64 {
                let runs = self.waiting.values().flat_map(|it| &it.0).chain(&machine.domain.ready);
                (self.unweighed, self.run_bytes) = (0, runs.map(Run::bytes).sum());
            }
            machine
                .domain
                .diagrams
                .budget
                .spend((std::mem::take(&mut machine.work) / INSTRUCTIONS_A_STEP) as usize + 10)?;
            let runs =
                (self.waiting_runs + machine.domain.ready.len()) * (1000 + 16 * machine.run.slots.len());
            if machine.domain.bytes + machine.tables.bytes() + runs.max(self.run_bytes)
                > self.memory_bytes / 2
            {
                return Err(quod_count::Stop::Unbounded);
            } else if let Some(run) = machine.domain.ready.pop() {
                machine.run = run;
                let stop = machine.resume();
                self.progress += u64::from(machine.domain.interruption.is_none());
                self.put_away(stop)?;
            } else if let Some(mut first) = self.waiting.first_entry() {
                let (runs, has_gone_back) = first.get_mut();
                self.waiting_runs -= runs.len();
                let mut merge =
                    |are_equal| if runs.len() > 1 { machine.merge_all(runs, are_equal) } else { Ok(()) };
                let merged = merge(false).and_then(|()| if *has_gone_back { merge(true) } else { Ok(()) });
                merged.inspect_err(|_| self.waiting_runs += runs.len())?;
                machine.domain.ready = first.remove().0;
            } else if let Some((_, conditions)) = self.paths.get(self.sums.len()) {
                let Symbolic { diagrams, network, .. } = &mut machine.domain;
                let mut budget =
                    std::mem::replace(&mut diagrams.budget, Budget::new(self.deadline.clone(), 0));
                let sum = network.sum::<Rounded>(diagrams, &machine.tables, conditions, &mut budget);
                diagrams.budget = budget;
                self.sums.push(sum.map(|sum| (sum.mass, sum.operations))?);
            } else {
                return Ok(());
            }
        }
    }

    fn put_away(&mut self, stop: Stop) -> Built<()> {
        const LONGEST_LEAK: usize = 64;
        let Machine { code, run, domain, work, .. } = &mut self.machine;
        let (mut run, interruption) = (std::mem::take(run), domain.interruption.take());
        match (stop, interruption) {
            (Stop::Unfit, _) => return Err(quod_count::Stop::Unbounded),
            (Stop::Ended(outcome), _) => {
                domain.relatives[run.path.lineage] -= 1;
                self.ended.entry(outcome).or_default().push(run.path.condition);
                domain.bytes += 100 + 4 * run.path.decisions.len();
                if domain.order == Order::Network && outcome != REJECTED {
                    self.paths.push((outcome, run.path.decisions));
                }
            }
            (Stop::Paused, Some(stop)) => return Err((domain.ready.push(run), stop).1),
            (Stop::Paused, None) => {
                // One that has jumped back waits for all that are still in the loop, and an inner loop goes first.
                let end = code.instructions[run.next as usize].loop_end;
                let own = match domain.has_gone_back && end >= run.next {
                    true => u64::from(end) << 32 | u64::from(!run.next),
                    false => u64::from(run.next) << 32,
                };
                let place = run.calls.iter().map(|&at| u64::from(at) << 32).chain([own]).collect();
                *work += 30 + run.calls.len() as u64;
                if run.objects.len() > LONGEST_LEAK {
                    *work += run.normalise(code, |symbol, _| symbol) as u64;
                }
                if run.objects.len() > MOST_NORMALISED_OBJECTS {
                    return Err(quod_count::Stop::Unbounded);
                }
                self.waiting.entry(place).or_insert((vec![], domain.has_gone_back)).0.push(run);
                self.waiting_runs += 1;
            }
        }
        Ok(())
    }

    /// Whether a variable that stands for a system of parities is not independent of the others that matter.
    fn misuses_parities(&self) -> bool {
        let Symbolic { diagrams, parities, .. } = &self.machine.domain;
        let all = self.ended.values().flatten().copied().filter(|_| !parities.is_empty());
        let mut used: FxHashSet<_> =
            diagrams.below(all).into_iter().map(|bit| diagrams.parts(bit).0).collect();
        parities.iter().any(|(variable, system)| {
            used.contains(variable)
                && !system.variables().collect::<FxHashSet<_>>().into_iter().all(|own| used.insert(own))
        })
    }

    fn weigh<W: Weight>(&self, bits: &[Bit]) -> Option<BTreeMap<u32, W>> {
        let (diagrams, tables) = (&self.machine.domain.diagrams, &self.machine.tables);
        let (mut coins, mut budget) = (FxHashMap::default(), Budget::new(self.deadline.clone(), 0));
        let mut masses: FxHashMap<Bit, W> =
            [(Bit::TRUE, W::ONE), (Bit::FALSE, W::ZERO)].into_iter().collect();
        for &bit in bits {
            let (variable, [low, high]) = diagrams.parts(bit);
            let [no, yes] = coins.entry(chance_of(variable)).or_insert_with_key(|&chance| {
                let chance = &tables.chances[chance as usize];
                [W::of(&(Rational::ONE - chance)), W::of(chance)]
            });
            let mut mass = masses[&low].times(no);
            mass.add(&masses[&high].times(yes));
            budget.spend(mass.cost() as usize).ok()?;
            masses.insert(bit, mass);
        }
        let total = |conditions: &Vec<Bit>| {
            conditions.iter().fold(W::ZERO, |mut sum, bit| (sum.add(&masses[bit]), sum).1)
        };
        Some(self.ended.iter().map(|(&outcome, conditions)| (outcome, total(conditions))).collect())
    }

    /// The conjuncts of a path of the network that has this outcome and can be taken.
    fn with_mass(&self, outcome: u32) -> Option<&[Bit]> {
        self.paths
            .iter()
            .zip(&self.sums)
            .find(|(path, sum)| path.0 == outcome && !sum.0.is_zero())
            .map(|it| &it.0.1[..])
    }

    /// What is rejected is what the other paths leave.
    fn ledger_of_network(&self, steps: u64) -> Ledger {
        let (Symbolic { diagrams, network, .. }, tables) = (&self.machine.domain, &self.machine.tables);
        let cost = self
            .sums
            .iter()
            .fold(0u64, |cost, sum| cost.saturating_add(sum.1.saturating_mul(exact_cost(sum.0.bits / 2.0))));
        let mut budget = Budget::new(self.deadline.clone(), 0);
        budget.limit_to(if cost <= steps { steps.saturating_mul(2) } else { 0 });
        let (mut ledger, mut total) = (Ledger::default(), Bounds::default());
        for ((outcome, conditions), (mass, operations)) in
            self.paths.iter().zip(&self.sums).filter(|it| !it.1.0.is_zero())
        {
            let exact = network.sum::<Fraction>(diagrams, tables, conditions, &mut budget);
            let bounds = exact.map_or_else(
                |_| mass.bounds(4 * operations + 1000 * self.machine.domain.log.len() as u64),
                |sum| sum.mass.bounds(0),
            );
            let amount = ledger.amounts.entry(Some(tables.outcomes[*outcome as usize].clone())).or_default();
            (amount.followed, total) =
                (amount.followed.plus(&Rational::ONE, &bounds), total.plus(&Rational::ONE, &bounds));
        }
        let [high, estimate, low] =
            [total.low, total.estimate, total.high].map(|mass| (Rational::ONE - mass).max(Rational::ZERO));
        if self.ended.contains_key(&REJECTED) {
            ledger.amounts.insert(
                Some(Outcome::Rejected),
                Amount { followed: Bounds { low, estimate, high }, hits: 0 },
            );
        }
        ledger
    }

    /// Once it is done, the masses: as fractions, unless that is seen to take more than `steps`.
    pub fn ledger(&self, steps: u64) -> Option<Ledger> {
        if self.machine.domain.order == Order::Network {
            return Some(self.ledger_of_network(steps / 8));
        }
        let bits = self.machine.domain.diagrams.below(self.ended.values().flatten().copied());
        let operations = (2 * bits.len() + self.ended.values().map(Vec::len).sum::<usize>()) as u64;
        let rounded = self.weigh::<Rounded>(&bits)?;
        let longest = rounded.values().map(|mass| mass.bits).fold(0.0, f32::max);
        let fits = bits.len() * (100 + longest as usize / 4) <= self.memory_bytes;
        let exact = (fits && operations.saturating_mul(exact_cost(longest / 2.0)) <= steps)
            .then(|| self.weigh::<Fraction>(&bits));
        let bounds: Vec<_> = match exact.flatten() {
            Some(exact) => exact.values().map(|mass| mass.bounds(0)).collect(),
            None => rounded.values().map(|mass| mass.bounds(3 * operations)).collect(),
        };
        let outcomes = self.ended.keys().map(|&at| Some(self.machine.tables.outcomes[at as usize].clone()));
        Some(Ledger {
            amounts: outcomes.zip(bounds.into_iter().map(|followed| Amount { followed, hits: 0 })).collect(),
            sampled: None,
        })
    }

    /// The arguments and the draws of a run with this outcome.
    pub fn example(&self, outcome: &Outcome, deadline: &Deadline) -> Option<Vec<Step>> {
        let Symbolic { diagrams, log, parities, network, order, .. } = &self.machine.domain;
        let outcome = self.machine.tables.outcomes.get_index_of(outcome).filter(|_| self.is_done())?;
        let mut set = if *order == Order::Network {
            let (conditions, mut budget) =
                (self.with_mass(outcome as u32)?, Budget::new(deadline.clone(), 0));
            network.solution(
                diagrams,
                &network.sum::<Rounded>(diagrams, &self.machine.tables, conditions, &mut budget).ok()?,
            )
        } else {
            diagrams.solution(*self.ended.get(&(outcome as u32))?.first()?)
        };
        let conditions =
            diagrams.below(self.ended.values().flatten().copied().filter(|_| !parities.is_empty()));
        for (variable, system) in
            parities.iter().filter(|it| conditions.iter().any(|&bit| diagrams.parts(bit).0 == it.0))
        {
            system.impose(set.contains(variable), &mut set);
        }
        let holds = |bit| diagrams.holds(bit, &set);
        log.iter()
            .filter(|(conditions, _)| conditions.iter().all(|&bit| holds(bit)))
            .map(|it| it.1.step(holds))
            .collect()
    }
}
