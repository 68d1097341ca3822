//! Grows the tree by trials from the root. A trial takes branches in proportion to what is still open below them, and
//! at a choice either the option that has done best so far or the one that still could. An option that cannot beat a
//! sibling is never entered again, and no path is followed twice, so the bounds meet at the exact value.
//!
//! The floats here only guide. `optimum` computes what is reported.

use std::collections::BTreeSet;

use fastrand::Rng;
use quod_math::Rational;
use quod_report::Deadline;

use super::optimum::{Evaluation, Optimum};
use super::tree::{Choice, Tree};
use super::{AIMS, Aim, Policy};
use crate::mass::{Bounds, Tally, float};
use crate::measurement::{Ending, FIRST_EFFORT, MOST_EFFORT, OPERATIONS_A_STEP, STEPS_FOR_EXACTNESS};
use crate::scaled::log2;
use crate::state::{Outcome, State};
use crate::walker::{Arrival, Walker};
use crate::{Method, Question, Scheduler};

const LONGEST_TRIAL: usize = 2000;
const BYTES_A_NODE: usize = 700;

/// For one aim, with more meaning better: what is sure, what is possible, and the open mass of the most promising
/// scheduler.
#[derive(Clone, Copy, Default)]
struct Score {
    low: f64,
    high: f64,
    gap: f64,
}

#[derive(Clone, Copy, Default)]
struct Guess {
    failure: f64,
    other: f64,
    scores: [Score; 2],
    /// The pending mass below, whatever is chosen.
    waiting: f64,
}

pub struct Search<'a> {
    question: &'a Question<'a>,
    pub walker: Walker<'a>,
    tree: Tree,
    guesses: Vec<Guess>,
    rejected: Tally,
    rejects_after_a_choice: bool,
    /// The best ratio so far for each aim, if `rejects_after_a_choice`.
    ratios: [f64; 2],
    pending_bytes: usize,
    random: Rng,

    pub loss: Option<Outcome>,
    /// By aim. `None` if every run is rejected.
    pub optima: Option<[Optimum; 2]>,
    pub ending: Ending,
}

impl<'a> Search<'a> {
    /// After each round the `rival` gets as many steps, and tells whether it has made the search needless.
    pub fn run(
        question: &'a Question<'a>,
        risk: f64,
        deadline: &Deadline,
        rival: impl FnMut(u64) -> bool,
    ) -> Search<'a> {
        let mut search = Search {
            question,
            walker: Walker::new(question, risk, false, deadline),
            tree: Tree::new((question.options.scheduler == Scheduler::Linear).then(Vec::new)),
            guesses: vec![],
            rejected: Tally::default(),
            rejects_after_a_choice: false,
            ratios: [0.0; 2],
            pending_bytes: 0,
            random: Rng::with_seed(question.options.seed),

            loss: None,
            optima: None,
            ending: Ending::Done,
        };
        search.plant();
        search.ending = search.rounds(deadline, rival);
        search
    }

    pub fn policy(&self, aim: Aim) -> Policy<'_> {
        Policy(self.optima.as_ref().map(|optima| (&self.tree, &optima[aim as usize].picks)))
    }

    fn plant(&mut self) {
        self.tree = Tree::new(self.tree.widths.take());
        (self.guesses, self.rejected, self.pending_bytes) = (vec![Guess::default()], Tally::default(), 0);
        self.arrive(State::initial(self.question.model), Arrival::Pending);
        self.update(0);
    }

    fn has_room(&self) -> bool {
        self.tree.nodes.len() * BYTES_A_NODE + self.pending_bytes + self.walker.solver.bytes()
            < self.question.memory_bytes()
    }

    fn rounds(&mut self, deadline: &Deadline, mut rival: impl FnMut(u64) -> bool) -> Ending {
        let (options, mut spent, mut is_exhaustive) = (self.question.options, 0, false);
        for round in 0.. {
            let effort = (FIRST_EFFORT << round.min(32)).min(MOST_EFFORT);
            let end = self.walker.solver.budget.spent()
                + if self.question.allows(Method::Paths) { effort } else { 0 };
            while self.walker.solver.budget.spent() < end && self.has_room() && !deadline.expired() {
                let open: Vec<Aim> =
                    AIMS.into_iter().filter(|&aim| self.guesses[0].scores[aim as usize].gap > 0.0).collect();
                match self.random.choice(open) {
                    None if !is_exhaustive || self.guesses[0].waiting == 0.0 => break,
                    aim => self.trial(aim),
                }
            }
            spent += effort;
            // Rounding or a rough estimate may have made an option look beaten when it is not.
            is_exhaustive = self.guesses[0].scores.iter().all(|score| score.gap == 0.0);
            self.evaluate();
            let Some(optima) = self.optima.as_ref().filter(|_| self.walker.solver.bad_input.is_none()) else {
                return Ending::Done;
            };
            self.question.show_progress("greatest failure", &optima[1].ever);
            let can_grow =
                self.guesses[0].waiting > 0.0 && self.has_room() && self.question.allows(Method::Paths);
            let is_precise = self
                .question
                .settles(&optima[1].ever)
                .unwrap_or_else(|| optima.iter().all(|o| o.within.is_precise(options.precision, 0.0)));
            let is_hopeful = can_grow
                && spent < STEPS_FOR_EXACTNESS
                && optima.iter().all(|optimum| optimum.behind.is_exact());
            if optima.iter().all(|optimum| optimum.within.exact().is_some())
                || rival(effort)
                || is_precise && (!is_hopeful || deadline.expired())
            {
                return Ending::Done;
            } else if deadline.expired() {
                return Ending::Expired(deadline.cause());
            } else if !self.narrow_clauses(effort, round, deadline) && !can_grow {
                return if self.has_room() { Ending::Stuck } else { Ending::Memory };
            }
        }
        unreachable!("the deadline comes first")
    }

    fn accepted(&self) -> Bounds {
        let Bounds { low, estimate, high } = self.walker.solver.circuit.bounds(&self.rejected);
        Bounds { low: Rational::ONE - high, estimate: Rational::ONE - estimate, high: Rational::ONE - low }
    }

    fn evaluate(&mut self) {
        let is_ratio = self.rejects_after_a_choice || !self.rejected.is_exact();
        let accepted = (!is_ratio).then(|| self.accepted());
        let evaluation = Evaluation::new(&self.tree, &mut self.walker.solver, accepted);
        self.optima =
            evaluation.optimum(Aim::Least).zip(evaluation.optimum(Aim::Greatest)).map(<[_; 2]>::from);
        if let Some([least, greatest]) = self.optima.as_ref().filter(|_| self.rejects_after_a_choice) {
            self.ratios = [float(&least.within.high), float(&greatest.within.low)];
            (0..self.tree.nodes.len()).rev().for_each(|node| self.update(node));
        }
    }

    fn narrow_clauses(&mut self, effort: u64, round: u32, deadline: &Deadline) -> bool {
        let (question, accepted) = (self.question, float(&self.accepted().estimate).clamp(1e-12, 1.0).log2());
        let is_ratio = !self.rejected.is_exact();
        // The accepted mass is only a guess when it depends on the scheduler, so the goal tightens until it is met.
        let precision = question.options.precision * 0.9f64.powi(round as i32);
        self.optima.iter().flatten().filter(|optimum| !optimum.behind.is_exact()).fold(
            false,
            |any, optimum| {
                let circuit = &self.walker.solver.circuit;
                // What is rejected may leave less than its own error, and then the rest is the better guess.
                let rest = if is_ratio { log2(&circuit.bounds(&optimum.behind).high) } else { 0.0 };
                let accepted = if accepted < -20.0 { accepted.min(rest) } else { accepted };
                let width = (1.85 * precision * optimum.within.estimate).log2() + accepted;
                let (effort, memory) = (effort as f64 * OPERATIONS_A_STEP, question.memory_bytes() / 4);
                let is_wide = question.options.at_most.is_some()
                    || !optimum.within.is_precise(question.options.precision, 0.0);
                if is_wide {
                    self.walker.solver.circuit.narrow(
                        &optimum.behind,
                        width,
                        effort,
                        memory,
                        question.run,
                        deadline,
                    );
                }
                any || is_wide && self.walker.solver.circuit.estimators().any(|estimator| !estimator.is_stuck)
            },
        )
    }

    /// With no aim, it goes wherever something is pending.
    fn trial(&mut self, aim: Option<Aim>) {
        let (mut at, is_greedy) = (0, self.random.bool());
        for _ in 0..LONGEST_TRIAL {
            while let Some(child) = self.descend(at, aim, is_greedy) {
                at = child;
                self.walker.solver.charge(10);
            }
            let Some(pending) = &mut self.tree.nodes[at].pending else { break };
            let before = pending.bytes;
            let state = pending.pop().expect("an empty frontier is dropped");
            self.pending_bytes -= before - pending.bytes;
            self.tree.nodes[at].pending.take_if(|pending| pending.is_empty());
            let arrivals = self.walker.advance(state, &mut self.tree);
            if self.tree.is_too_narrow {
                return self.plant();
            }
            self.guesses.resize(self.tree.nodes.len(), Guess::default());
            // Each node once, children first, since one with many options takes long.
            let mut changed = BTreeSet::new();
            for (state, arrival) in arrivals {
                let mut node = state.machine.knowledge;
                self.arrive(state, arrival);
                while node != at && changed.insert(node) {
                    node = self.tree.nodes[node].parent;
                }
            }
            changed.into_iter().rev().for_each(|node| self.update(node));
            self.update(at);
            if self.walker.solver.budget.deadline.expired() || !self.has_room() {
                break;
            }
        }
        self.update_up(at, 0);
        self.update(0);
    }

    /// The child to go on to, or `None` to take one of the node's own states.
    fn descend(&mut self, at: usize, aim: Option<Aim>, is_greedy: bool) -> Option<usize> {
        let (node, guesses, random) = (&self.tree.nodes[at], &self.guesses, &mut self.random);
        let gap =
            |child: usize| aim.map_or(guesses[child].waiting, |aim| guesses[child].scores[aim as usize].gap);
        let mut option = |choice: &Choice| {
            let Some(aim) = aim else {
                return choice.children.iter().copied().find(|&child| gap(child) > 0.0);
            };
            let score = |child: usize| guesses[child].scores[aim as usize];
            let promising = most_promising(choice, guesses, aim);
            let best = choice.children.iter().map(|&child| score(child).low).fold(f64::MIN, f64::max);
            let mut rivals: Vec<usize> =
                choice.children.iter().copied().filter(|&c| gap(c) > 0.0 && score(c).high > best).collect();
            random.shuffle(&mut rivals);
            let learnt = if random.u8(..8) == 0 {
                rivals.first().copied()
            } else {
                rivals.into_iter().max_by(|&a, &b| score(a).low.total_cmp(&score(b).low))
            };
            learnt.filter(|_| is_greedy).or(Some(promising))
        };
        let children: Vec<usize> =
            node.choices.iter().filter_map(&mut option).chain(node.seen.iter().map(|seen| seen.2)).collect();
        let own = node.pending.as_ref().map_or(0.0, |pending| pending.rough_mass());
        let mut left = self.random.f64() * (own + children.iter().map(|&child| gap(child)).sum::<f64>());
        let open = || children.iter().copied().filter(|&child| gap(child) > 0.0);
        open()
            .find(|&child| (left -= gap(child), left < 0.0).1)
            .or_else(|| open().next().filter(|_| own == 0.0))
    }

    fn arrive(&mut self, state: State, arrival: Arrival) {
        let (index, solver) = (state.machine.knowledge, &mut self.walker.solver);
        let node = &mut self.tree.nodes[index];
        let outcome = match arrival {
            Arrival::Accepted => return,
            Arrival::Ended(outcome) => outcome,
            Arrival::Pending => {
                let pending = node.pending.get_or_insert_default();
                self.pending_bytes -= pending.bytes;
                pending.push(state, solver);
                self.pending_bytes += pending.bytes;
                return;
            }
        };
        let mass = solver.mass(&state.space);
        if outcome == Outcome::Rejected {
            self.rejects_after_a_choice |= node.choices_made > 0;
            return if node.choices_made == 0 {
                self.rejected.add(&mass)
            };
        }
        let (ended, guess) = (node.ended.get_or_insert_default(), &mut self.guesses[index]);
        *if let Outcome::Failure(..) = outcome { &mut guess.failure } else { &mut guess.other } +=
            solver.circuit.magnitude(&mass).exp2();

        match outcome {
            Outcome::Failure(..) => ended.failure.add(&mass),
            Outcome::Cut => ended.cut.add(&mass),
            Outcome::Lost(..) => {
                ended.lost.add(&mass);
                self.loss = Some(outcome);
            }
            _ => ended.harmless.add(&mass),
        }
    }

    /// From a node up to, but not including, one of its ancestors.
    fn update_up(&mut self, mut node: usize, ancestor: usize) {
        while node != ancestor {
            self.update(node);
            node = self.tree.nodes[node].parent;
        }
    }

    fn update(&mut self, index: usize) {
        let (node, guesses) = (&self.tree.nodes[index], &self.guesses);
        let open = node.pending.as_ref().map_or(0.0, |pending| pending.rough_mass());
        let scores = AIMS.map(|aim| {
            let (ratio, Guess { failure, other, .. }) = (self.ratios[aim as usize], guesses[index]);
            let sure = (1.0 - ratio) * failure - ratio * other;
            let low = if aim == Aim::Greatest { sure - ratio * open } else { -sure - (1.0 - ratio) * open };
            let score = |child: usize| guesses[child].scores[aim as usize];
            let chosen = node.choices.iter().map(|choice| Score {
                low: choice.children.iter().map(|&child| score(child).low).fold(f64::MIN, f64::max),
                ..score(most_promising(choice, guesses, aim))
            });
            let add =
                |a: Score, b: Score| Score { low: a.low + b.low, high: a.high + b.high, gap: a.gap + b.gap };
            chosen
                .chain(node.seen.iter().map(|seen| score(seen.2)))
                .fold(Score { low, high: low + open, gap: open }, add)
        });
        let children = node
            .choices
            .iter()
            .flat_map(|choice| &choice.children)
            .chain(node.seen.iter().map(|seen| &seen.2));
        let waiting = children.fold(open, |sum, &child| sum + guesses[child].waiting);
        (self.guesses[index].scores, self.guesses[index].waiting) = (scores, waiting);
        self.walker.solver.charge(10);
    }
}

/// Among options that may do equally well, up to rounding, the one that is sure of most.
fn most_promising(choice: &Choice, guesses: &[Guess], aim: Aim) -> usize {
    let score = |child: usize| guesses[child].scores[aim as usize];
    let best = choice.children.iter().map(|&child| score(child).high).fold(f64::MIN, f64::max);
    let rivals =
        choice.children.iter().copied().filter(|&child| score(child).high >= best - 1e-12 * best.abs());
    rivals.max_by(|&a, &b| score(a).low.total_cmp(&score(b).low)).expect("a menu is not empty")
}
