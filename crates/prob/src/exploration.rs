//! Follows the paths of a program whose choices, if it has any, a fixed scheduler makes.

use std::collections::BTreeMap;

use quod_report::Deadline;

use crate::Question;
use crate::frontier::Frontier;
use crate::mass::{Mass, Tally};
use crate::schedulers::Policy;
use crate::state::{Outcome, Stage, State};
use crate::walker::{Arrival, Walker};

/// With more shapes of input than this, sampling cannot start from them.
const MOST_ROOTS: usize = 20_000;

#[derive(Clone)]
pub struct FailingPath {
    pub state: State,
    pub outcome: Outcome,
    /// Of all the paths that were merged into it.
    pub mass: Mass,
    pub magnitude: f64,
}

pub struct Exploration<'a> {
    pub walker: Walker<'a>,
    pub policy: Policy<'a>,
    pub frontier: Frontier,
    pub ended: BTreeMap<Outcome, Tally>,

    /// The likeliest path to each failure, and the likeliest failing paths of all.
    pub examples: BTreeMap<Outcome, FailingPath>,
    pub likeliest: Vec<FailingPath>,
    pub sampled_failures: BTreeMap<Outcome, State>,
    roots: Vec<State>,
    lost_an_input: bool,
    paths_wanted: usize,
}

impl<'a> Exploration<'a> {
    pub fn new(
        question: &Question<'a>,
        policy: Policy<'a>,
        risk: f64,
        enumerates: bool,
        deadline: &Deadline,
    ) -> Exploration<'a> {
        let (mut walker, mut frontier) =
            (Walker::new(question, risk, enumerates, deadline), Frontier::default());
        let initial = State::initial(question.model);
        let roots = if question.model.has_require() { vec![] } else { vec![initial.clone()] };
        frontier.push(initial, &mut walker.solver);
        // Spares, since some paths of an estimated probability turn out to have no run at all.
        let paths_wanted = 2 * question.options.paths;
        Exploration {
            walker,
            policy,
            frontier,
            ended: BTreeMap::new(),

            examples: BTreeMap::new(),
            likeliest: vec![],
            sampled_failures: BTreeMap::new(),
            roots,
            lost_an_input: false,
            paths_wanted,
        }
    }

    pub fn bytes(&self) -> usize {
        self.frontier.bytes + self.walker.solver.bytes() + 300 * self.ended.len()
    }

    /// Whether something was left open that a sampled run, with more precision, may decide.
    pub fn is_blurred(&self) -> bool {
        self.walker.solver.circuit.estimators().any(|estimator| estimator.is_blurred)
            || self.ended.keys().any(Outcome::is_too_close)
    }

    pub fn can_go_on(&self, memory_bytes: usize) -> bool {
        !self.frontier.is_empty() && self.bytes() < memory_bytes && self.walker.solver.bad_input.is_none()
    }

    pub fn explore(&mut self, steps: u64, memory_bytes: usize) {
        let end = self.walker.solver.budget.spent() + steps;
        self.walker.solver.allowance = steps;
        while self.walker.solver.budget.spent() < end
            && self.can_go_on(memory_bytes)
            && !self.walker.solver.budget.deadline.expired()
        {
            let Some(state) = self.frontier.pop() else { return };
            for (state, arrival) in self.walker.advance(state, &mut self.policy) {
                match arrival {
                    Arrival::Pending => self.frontier.push(state, &mut self.walker.solver),
                    Arrival::Accepted
                        if self.walker.model.has_require() && self.roots.len() <= MOST_ROOTS =>
                    {
                        self.roots.push(state)
                    }
                    Arrival::Accepted => {}
                    Arrival::Ended(outcome) => self.end(state, outcome),
                }
            }
        }
    }

    fn end(&mut self, state: State, outcome: Outcome) {
        let mass = self.walker.solver.mass(&state.space);
        self.lost_an_input |= state.machine.stage != Stage::Body && outcome != Outcome::Rejected;

        self.ended.entry(outcome.clone()).or_default().add(&mass);
        if !matches!(outcome, Outcome::Failure(..)) {
            return;
        }
        let magnitude = self.walker.solver.circuit.magnitude(&mass) + state.trail_share.log2();
        let path = FailingPath { state, outcome, mass, magnitude };
        if self.examples.get(&path.outcome).is_none_or(|best| best.magnitude < magnitude) {
            self.examples.insert(path.outcome.clone(), path.clone());
        }
        self.likeliest.insert(self.likeliest.partition_point(|other| other.magnitude >= magnitude), path);
        self.likeliest.truncate(self.paths_wanted);
    }

    /// States that between them stand for every run that meets `require`, once those are all known.
    pub fn roots(&self) -> Option<Vec<&State>> {
        let is_past_require = |state: &State| state.machine.stage == Stage::Body;
        let are_known = !self.walker.model.has_require()
            || !self.lost_an_input && self.frontier.states().into_iter().all(is_past_require);
        (are_known && (1..=MOST_ROOTS).contains(&self.roots.len())).then(|| self.roots.iter().collect())
    }
}
