//! Takes one state up to its next fork, on behalf of an exploration or a search for schedulers.

use quod_cfg::Way;
use quod_count::Budget;
use quod_report::{Deadline, Span};

use crate::Question;
use crate::exec::{Executor, Menu, Mode, Pause, Results};
use crate::mass::Circuit;
use crate::model::Model;
use crate::space::Solver;
use crate::state::{Event, Outcome, Stage, State};

/// The instructions that a state may run without a fork before others get their turn.
pub const FUEL: i64 = 20_000;
/// An instruction can fork into millions of cases. Past this many, they wait in the frontier.
const MOST_RETRIES: usize = 512;
/// All options of a choice get their state and their node at once.
const BYTES_AN_OPTION: usize = 2000;

/// Keeps track of what a scheduler knows, and says what it may do.
pub trait Guide {
    fn observe(&mut self, knowledge: usize, span: Span, way: Way) -> usize;
    /// Each option to follow, and what is known after it.
    fn choose(&mut self, knowledge: usize, span: Span, menu: Menu) -> Vec<(usize, usize)>;
}

pub enum Arrival {
    Pending,
    /// A copy of a state whose input has just met `require`. The state itself goes on.
    Accepted,
    Ended(Outcome),
}

pub struct Walker<'a> {
    pub model: &'a Model<'a>,
    pub results: &'a Results,
    pub solver: Solver,
}

impl<'a> Walker<'a> {
    pub fn new(question: &Question<'a>, risk: f64, enumerates: bool, deadline: &Deadline) -> Walker<'a> {
        let budget = Budget::new(deadline.clone(), question.memory_bytes() as u64 / 4);
        let solver = Solver::new(
            budget,
            Circuit::new(risk, question.options.seed),
            enumerates,
            question.model.is_real,
        );
        Walker { model: question.model, results: question.results, solver }
    }

    pub fn advance(&mut self, state: State, guide: &mut impl Guide) -> Vec<(State, Arrival)> {
        let (mut arrivals, mut spawned, mut retries) = (vec![], vec![], 0);
        let (mut next, mut fuel) = (Some(state), FUEL);
        let deadline = &self.solver.budget.deadline.clone();
        let most_options = (self.solver.budget.memory_bytes as usize / BYTES_AN_OPTION).max(MOST_RETRIES);
        while let Some(mut state) = next {
            let arrival = loop {
                let mode = Mode::Symbolic(&mut self.solver);
                let mut executor = Executor {
                    model: self.model,
                    results: self.results,
                    mode,
                    state: &mut state,
                    spawned: &mut spawned,
                    deadline,
                };
                let pause = match retries {
                    0 => executor.run(&mut fuel),
                    1..=MOST_RETRIES if !deadline.expired() => executor.retry(),
                    _ => Pause::Forked,
                };
                match pause {
                    Pause::Ended(outcome) => break Some(Arrival::Ended(outcome)),
                    Pause::Forked | Pause::OutOfTime => break Some(Arrival::Pending),
                    Pause::OutOfFuel if state.is_endless() => {
                        break Some(Arrival::Ended(state.endless_outcome()));
                    }
                    Pause::OutOfFuel => break Some(Arrival::Pending),
                    Pause::Accepted => arrivals.push((state.clone(), Arrival::Accepted)),
                    Pause::Observed(span, way) => {
                        state.machine.knowledge = guide.observe(state.machine.knowledge, span, way)
                    }
                    Pause::Choice(span, menu) if menu.options() > most_options => {
                        let why = "a choice has more options than fit in memory; raise it with --memory";
                        break Some(Arrival::Ended(Outcome::Lost(span, why.into())));
                    }
                    Pause::Choice(span, menu) => {
                        for (option, knowledge) in guide.choose(state.machine.knowledge, span, menu) {
                            let mut chosen = State { stalls: 0, earlier_self: None, ..state.clone() };
                            (chosen.machine.picked, chosen.machine.knowledge) = (Some(option), knowledge);
                            spawned.push(chosen);
                        }
                        break None;
                    }
                }
            };
            if matches!(arrival, Some(Arrival::Pending)) && !deadline.expired() {
                self.settle(&mut state);
            }
            arrivals.extend(arrival.map(|arrival| (state, arrival)));
            (next, retries) = (spawned.pop(), retries + 1);
        }
        self.solver.charge(
            (FUEL - fuel) as usize
                + arrivals
                    .iter()
                    .map(|(state, _)| 100 + 40 * state.space.mass.exact.denominator().as_words().len())
                    .sum::<usize>(),
        );
        arrivals
    }

    /// Drops what the rest of the run cannot depend on, so that the state can merge with others.
    fn settle(&mut self, state: &mut State) {
        if state.machine.stage == Stage::Require || self.solver.keeps_variables {
            return;
        }
        state.machine.thread.forget_dead_slots(self.model);
        if state.space.domains.is_empty() {
            return;
        }
        let mut live = 0;
        state.machine.each_value(|value| live |= value.mask());
        for factor in state.space.retire(live) {
            factor.clause.iter().for_each(|&clause| self.solver.circuit.times(&mut state.space.mass, clause));
            state.record(Event::Retired(factor));
        }
    }
}
