//! The methods for programs whose draws are all discrete, which take turns with the search for paths.

use quod_report::Deadline;

use crate::chain::{Chain, EveryRun};
use crate::diagrams::{Compilation, Order};
use crate::discrete::{Code, Tables};
use crate::reading::Ledger;
use crate::replay::Step;
use crate::state::Outcome;
use crate::{Method, Question};

/// The steps that fractions are worth, once doubles have been precise enough.
const FOR_AN_EXACT_CHAIN: u64 = 8_000_000;
const FOR_EXACT_DIAGRAMS: u64 = 200_000_000;
/// The steps that closing the graph is worth then.
const FOR_CLOSING: u64 = 20_000_000;
/// An open graph is first solved when it has taken this many.
const BEFORE_A_LOOK: u64 = 200_000_000;
/// Of the first sweep of a cycle, in bits.
const FIRST_DEPTH: f64 = 30.0;
const LAST_DEPTH: f64 = 1000.0;
const COMPILED: [Method; 3] = [Method::Diagrams, Method::Diagrams, Method::Network];

pub struct Portfolio<'a> {
    pub chain: Chain<'a>,
    every_run: EveryRun<'a>,
    /// With coins in two orders, and as a network.
    compilations: [Compilation<'a>; 3],
    wants_fractions: bool,
    /// How far the chain's cycles are to be swept next, until it has been solved for good.
    depth: Option<f64>,
    /// The chain's work when it was last solved with some states open.
    last_look: u64,
    /// The one that has accounted for every run.
    pub complete: Option<Method>,
    pub has_looked: bool,
}

impl<'a> Portfolio<'a> {
    /// `None` if none of them can answer the question.
    pub fn prepare(question: &Question<'a>) -> Option<(Code<'a>, Tables)> {
        let (model, mut tables) = (question.model, Tables::default());
        let is_fit = question.options.method != Some(Method::Paths)
            && !model.is_real
            && !model.has_tasks
            && !question.options.distribution;
        (is_fit && (model.has_pure_require || !model.has_require()))
            .then(|| (Code::new(model, &mut tables), tables))
    }

    pub fn new(
        question: &Question,
        (code, tables): &'a (Code<'a>, Tables),
        deadline: &Deadline,
    ) -> Portfolio<'a> {
        let mut portfolio = Portfolio {
            chain: Chain::new(code, tables.clone(), question.memory_bytes() / 3 * 2, deadline),
            compilations: [(Order::Interleaved, 2), (Order::Backward, 4), (Order::Network, 8)].map(
                |(order, part)| {
                    Compilation::new(code, tables.clone(), order, question.memory_bytes() / part, deadline)
                },
            ),
            every_run: EveryRun::new(code, tables.clone(), deadline),
            wants_fractions: question.options.precision == 0.0,
            depth: Some(FIRST_DEPTH),
            last_look: BEFORE_A_LOOK / 2,
            complete: None,
            has_looked: false,
        };
        portfolio.chain.is_unfit = !question.allows(Method::States);
        portfolio.every_run.has_given_up |= !question.allows(Method::Runs);
        for (compilation, method) in portfolio.compilations.iter_mut().zip(COMPILED) {
            compilation.has_given_up = !question.allows(method);
        }
        portfolio
    }

    /// Whether the chain looks far more promising than any other method.
    pub fn is_closing(&self) -> bool {
        self.chain.is_merging() && self.chain.spent() > 0 && self.chain.can_grow()
    }

    pub fn can_improve(&self) -> bool {
        self.chain.can_grow()
            || self.chain.is_closed() && self.depth.is_some()
            || self.compilations.iter().any(Compilation::can_go_on)
            || self.every_run.can_go_on()
    }

    /// Whether it is worth going on for an exact answer, once the interval is precise enough.
    pub fn is_hopeful(&self) -> bool {
        self.complete.is_none()
            && (self.compilations.iter().any(Compilation::can_go_on)
                || self.every_run.can_go_on()
                || self.chain.can_grow() && self.chain.spent() < FOR_CLOSING)
    }

    /// Once it is complete and not precise enough: the masses as fractions, however long that takes.
    pub fn insist(&mut self) -> Option<Ledger> {
        match self.complete? {
            _ if self.loss().is_some() || std::mem::replace(&mut self.wants_fractions, true) => None,
            Method::States => self.chain.solve(u64::MAX),
            _ => self.compilations.iter().find(|it| it.is_done())?.ledger(u64::MAX),
        }
    }

    /// Whether it has accounted for every run as well as it can.
    pub fn is_final(&self) -> bool {
        self.complete.is_some_and(|method| method != Method::States || self.depth.is_none())
    }

    pub fn is_rounded(&self) -> bool {
        self.chain.is_rounded()
            || self.every_run.is_rounded()
            || self.compilations.iter().any(Compilation::is_rounded)
    }

    pub fn loss(&self) -> Option<&Outcome> {
        match self.compilations.iter().find(|it| it.is_done()) {
            Some(done) => done.loss(),
            None if self.every_run.is_done => self.every_run.loss(),
            None => self.chain.loss(),
        }
    }

    /// Works for some multiple of `effort` steps. Gives what it has newly learnt of the masses.
    pub fn advance(&mut self, effort: u64, is_precise: bool) -> Option<Ledger> {
        let steps = if self.is_closing() && !is_precise { 8 * effort } else { effort };
        if self.chain.can_grow() && !(is_precise && self.chain.spent() >= FOR_CLOSING) {
            self.chain.explore(steps);
        }
        if self.chain.is_closed()
            && let Some(ledger) = self.solve(if is_precise { effort } else { 32 * effort })
        {
            return Some(ledger);
        }
        let steps = if self.is_closing() { effort / 8 } else { 2 * effort };
        let lead = self.compilations[..2].iter().filter(|it| it.can_go_on()).map(|it| it.progress).max();
        for (compilation, method) in self.compilations.iter_mut().zip(COMPILED) {
            if compilation.can_go_on() {
                let is_behind = method == Method::Diagrams && Some(compilation.progress) < lead;
                compilation.advance(if is_behind { steps / 4 } else { steps });
                if compilation.is_done() {
                    self.complete = Some(method);
                    return compilation.ledger(if self.wants_fractions {
                        u64::MAX
                    } else {
                        FOR_EXACT_DIAGRAMS
                    });
                }
            }
        }
        // A part of the runs tells nothing, so they are made only once all are in reach.
        let in_reach = if self.is_closing() { 16 * effort } else { 48 * effort };
        if self.every_run.probe(effort / 8) <= in_reach as f64 {
            self.every_run.advance(2 * in_reach);
        }
        if self.every_run.is_done {
            self.complete = Some(Method::Runs);
            return Some(self.every_run.ledger());
        }
        let is_last = !self.chain.can_grow() && self.chain.spent() > self.last_look;
        let is_due = is_last || self.chain.spent() > 2 * self.last_look;
        if is_due && !is_precise && !self.chain.is_unfit && !self.chain.is_closed() {
            self.last_look = self.chain.spent();
            return self.chain.enclose(FIRST_DEPTH, self.last_look).inspect(|_| self.has_looked = true);
        }
        None
    }

    fn solve(&mut self, steps: u64) -> Option<Ledger> {
        let depth = self.depth?;
        let enclosed = self.chain.enclose(depth, steps.max(50_000_000))?;
        self.has_looked = true;
        if !self.chain.is_closed() {
            return Some(enclosed);
        }
        self.complete = Some(Method::States);
        let exact = self.chain.solve(if self.wants_fractions {
            u64::MAX
        } else {
            FOR_AN_EXACT_CHAIN.max(self.chain.spent() / 4)
        });
        self.depth = Some(3.0 * depth)
            .filter(|&next| exact.is_none() && self.chain.has_left_mass() && next < LAST_DEPTH);
        exact.or(Some(enclosed))
    }

    /// The arguments and the draws of a run with this outcome.
    pub fn example(&mut self, outcome: &Outcome, deadline: &Deadline) -> Option<Vec<Step>> {
        self.compilations
            .iter()
            .find_map(|it| it.example(outcome, deadline))
            .or_else(|| self.chain.example(outcome, deadline))
            .or_else(|| self.every_run.example(outcome))
    }
}
