//! A program with finitely many states as a Markov chain, or with choices as a decision process. Read `graph` first,
//! then `flow`. `every_run` takes the same steps with no graph.
//!
//! ```text
//! ranges ─► graph ◄─► states  leap ─► decisions ─► a policy ─┐
//!             └──────────────────────────────────────────────┴► flow ◄─► elimination     witness
//! ```

mod decisions;
mod elimination;
mod every_run;
mod flow;
mod graph;
mod leap;
mod policies;
mod ranges;
mod states;
mod witness;

use quod_count::Budget;
use quod_math::Rational;
use quod_report::Deadline;

pub use self::every_run::EveryRun;
use self::flow::{Flow, Plan};
use self::graph::{Obstacle, ROOT, Search};
pub use self::policies::{Decided, Rule};
use self::ranges::Ranges;
use crate::discrete::{Code, Tables};
use crate::reading::{Amount, Ledger};
use crate::replay::Step;
use crate::state::Outcome;
use crate::weight::{Fraction, Rounded, Weight, exact_cost};

/// The machine runs about this many instructions in a step.
pub const INSTRUCTIONS_A_STEP: u64 = 3;
/// The steps for each edge that are spent on eliminating a component, before it is swept.
const PATIENCE: u64 = 100;

pub struct Chain<'a> {
    search: Search<'a>,
    /// The option at each choice.
    policy: Vec<u32>,
    /// The last one, which tells the way to each outcome, and what the exact one would cost.
    flow: Option<Flow<Rounded>>,
    is_swept: bool,
    deadline: Deadline,
    memory_bytes: usize,
    /// It cannot grow, since the program is unfit.
    pub is_unfit: bool,
}

impl<'a> Chain<'a> {
    pub fn new(code: &'a Code<'a>, tables: Tables, memory_bytes: usize, deadline: &Deadline) -> Chain<'a> {
        let mut ranges = Ranges::default();
        ranges.uneven = (!code.model.chooses).then(Default::default);
        let (search, deadline) = (Search::new(code, tables, ranges), deadline.clone());
        Chain { search, policy: vec![], flow: None, is_swept: false, deadline, memory_bytes, is_unfit: false }
    }

    /// The steps so far.
    pub fn spent(&self) -> u64 {
        self.search.machine.work / INSTRUCTIONS_A_STEP
    }

    pub fn is_closed(&self) -> bool {
        !self.is_unfit && self.search.is_closed()
    }

    pub fn can_grow(&self) -> bool {
        !self.is_unfit && !self.search.is_closed() && self.search.bytes() <= self.memory_bytes
    }

    /// Whether many paths meet, as they do if the states are few and the runs many.
    pub fn is_merging(&self) -> bool {
        8 * self.search.returns >= self.search.arrivals && !self.has_listed_many()
    }

    /// Whether it has states for each value of a wide draw.
    pub fn has_listed_many(&self) -> bool {
        self.search.machine.domain.has_listed_many
    }

    pub fn is_rounded(&self) -> bool {
        self.search.machine.tables.is_rounded
    }

    /// A reason for which some runs cannot be followed.
    pub fn loss(&self) -> Option<&Outcome> {
        self.search.machine.tables.outcomes.iter().find(|outcome| matches!(outcome, Outcome::Lost(..)))
    }

    /// Starts again, with the counter of one more loop in the states, or those of all.
    fn restart(&mut self, at: Option<u32>) {
        let (machine, mut ranges) = (&mut self.search.machine, Ranges::default());
        ranges.uneven =
            at.zip(machine.domain.uneven.take()).map(|(at, others)| others.into_iter().chain([at]).collect());
        let work = machine.work;
        self.search = Search::new(machine.code, std::mem::take(&mut machine.tables), ranges);
        (self.search.machine.work, self.flow) = (work, None);
    }

    pub fn explore(&mut self, steps: u64) {
        let end = self.search.machine.work + steps * INSTRUCTIONS_A_STEP;
        while !self.is_unfit {
            match self.search.explore(end, self.memory_bytes, &self.deadline) {
                Ok(()) => break,
                Err(Obstacle::Unfit) => self.is_unfit = true,
                Err(Obstacle::Uneven(at)) => self.restart(Some(at)),
            }
        }
    }

    fn budget(&self) -> Budget {
        Budget::new(self.deadline.clone(), self.memory_bytes as u64)
    }

    fn flow<W: Weight>(&self, patience: u64, depth: f64, steps: u64) -> Option<(Flow<W>, bool)> {
        let (graph, tables) = (&self.search.graph, &self.search.machine.tables);
        let roots = ROOT..if self.policy.is_empty() { graph.nodes.len() as u32 } else { ROOT + 1 };
        let solve = |budget: &mut Budget| {
            let plan = Plan::<W>::new(graph, tables, &self.policy, roots, patience, budget)?;
            Ok((Flow::of(graph, &plan, depth, budget)?, !plan.cycles.is_empty()))
        };
        self.budget().attempt(steps, solve).ok()?
    }

    fn ledger<W: Weight>(&self, flow: &Flow<W>) -> Ledger {
        let amount = |(outcome, mass): (&Option<u32>, &W)| {
            let outcome = outcome.map(|at| self.search.machine.tables.outcomes[at as usize].clone());
            (outcome, Amount { followed: mass.bounds(flow.roundings), hits: 0 })
        };
        let mut ledger = Ledger { amounts: flow.masses.iter().map(amount).collect(), sampled: None };
        if flow.dropped > 0.0 {
            ledger.amounts.entry(None).or_default().followed.high +=
                Rational::try_from(flow.dropped).unwrap_or(Rational::ONE);
        }
        ledger
    }

    /// The masses in floating point. Of a cycle that is swept, 2 to the power of `-depth` may stay open. `None` if
    /// that takes more than `steps`.
    pub fn enclose(&mut self, depth: f64, steps: u64) -> Option<Ledger> {
        let (flow, is_swept) = self.flow::<Rounded>(PATIENCE, depth, steps)?;
        let ledger = self.ledger(&flow);
        // The search has met a head first with fewer rounds left than a run can have there.
        let is_short = flow.has_met_open && self.is_closed();
        (self.flow, self.is_swept) = (Some(flow), is_swept);
        if is_short {
            self.restart(None);
        }
        Some(ledger)
    }

    /// Whether [`Chain::enclose`] has left some mass open that a greater depth would follow.
    pub fn has_left_mass(&self) -> bool {
        self.is_swept || self.flow.as_ref().is_some_and(|flow| flow.dropped > 0.0)
    }

    /// The masses as fractions, unless that is seen to take more than `steps`.
    pub fn solve(&self, steps: u64) -> Option<Ledger> {
        let flow = self.flow.as_ref()?;
        let bits = flow.masses.values().map(|mass| mass.bits).fold(0.0, f32::max);
        let is_in_reach = steps == u64::MAX
            || !self.is_swept && flow.operations.saturating_mul(exact_cost(bits / 2.0)) <= steps;
        let (flow, _) =
            is_in_reach.then(|| self.flow::<Fraction>(u64::MAX, 0.0, steps.saturating_mul(2)))??;
        Some(self.ledger(&flow))
    }

    /// The arguments and the draws of a run with this outcome.
    pub fn example(&mut self, outcome: &Outcome, deadline: &Deadline) -> Option<Vec<Step>> {
        let outcome = self.search.machine.tables.outcomes.get_index_of(outcome).filter(|_| !self.is_unfit)?;
        let path =
            witness::path(&self.search.graph, &self.policy, self.flow.as_ref()?, outcome as u32, deadline)?;
        self.search.script(&path, deadline)
    }
}
