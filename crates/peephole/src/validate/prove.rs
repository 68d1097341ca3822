//! Asks whether a claim follows from the facts.

use quod_smt::bits::{Attempt, Budget, Effort as SolverEffort, Engine, Outcome, Term, Terms, refute};

use super::undef::Order;
use super::validator::{Claim, Failure, Mode, Step, Validator};
use super::value::{FIXED, Scalar};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// For a guess, whose failure costs only time.
    Guess,
    /// For what the proof most likely needs.
    Needed,
    /// The same, with Z3 as the last resort.
    Full,
}

impl Effort {
    fn budget(self) -> Budget {
        match self {
            Effort::Guess => Budget { gates: 12_000, conflicts: 1_500, rounds: 24 },
            Effort::Needed | Effort::Full => Budget { gates: 150_000, conflicts: 12_000, rounds: 400 },
        }
    }
}

impl Validator<'_> {
    pub fn proves(&mut self, context: Term, claim: Term, effort: Effort) -> bool {
        if self.facts.has(context, claim) || context == claim {
            return true;
        }
        tracing::trace!(
            ?effort,
            claim = self.graph.terms.show(claim, 5),
            line = self
                .functions
                .iter()
                .find(|one| one.module.file == self.span.file)
                .map(|one| one.module.source.line(self.span.start))
        );
        let negation = self.graph.terms.not(claim);
        match refute(&mut self.graph, &self.facts, context, negation, effort.budget()) {
            Attempt::Refuted => true,
            Attempt::Model(values) => {
                if effort != Effort::Guess {
                    self.model = self
                        .parameters
                        .iter()
                        .map(|value| values.get(&value.first()?.bits).copied())
                        .collect();
                    let is_leaf =
                        |term: Term| self.graph.terms.is_var(term) || self.graph.function_of(term).is_some();
                    let mut leaves: Vec<_> =
                        values.into_iter().filter(|one| one.1 > 1 && is_leaf(one.0)).collect();
                    leaves.sort_unstable();
                    self.hints = leaves.into_iter().map(|one| one.1).collect();
                }
                false
            }
            Attempt::Hard(formula) => effort == Effort::Full && self.is_unsatisfiable(formula),
        }
    }

    fn is_unsatisfiable(&mut self, formula: Term) -> bool {
        let (terms, deadline) =
            (std::mem::take(&mut self.graph.terms), self.deadline.within(self.deadline.remaining() / 4));
        let mut engine =
            Engine::new(terms, SolverEffort::Full, self.pool, &deadline, self.functions[0].name());
        let outcome = engine.solve(formula);
        self.graph.terms = engine.terms;
        outcome == Outcome::Unsat
    }

    /// Whether each value of `new` is one of `old`.
    pub fn covers(&mut self, context: Term, old: Scalar, new: Scalar, effort: Effort) -> bool {
        if old == new {
            return true;
        }
        let refines = self.graph.refines(old, new);
        if !self.proves(context, refines, effort) {
            return false;
        }
        if new.shape == FIXED || new.shape == old.shape || !self.graph.shapes.of(new).is_tangled {
            return true;
        }
        let varies = self.graph.varies(new);
        let context = self.graph.terms.and(context, varies);
        let ways = [
            (0, Order::Same),
            (0, Order::Reversed),
            (2, Order::Same),
            (2, Order::Reversed),
            (8, Order::Same),
        ];
        let mut tried = vec![];
        for &(depth, order) in if self.ties.is_in_pieces { &ways[..1] } else { &ways } {
            let escapes = self.graph.escapes(old, new, depth, order).unwrap_or(Terms::TRUE);
            let claim = self.graph.terms.not(escapes);
            if !tried.contains(&claim) && self.proves(context, claim, Effort::Guess) {
                return true;
            }
            tried.push(claim);
        }
        effort != Effort::Guess && self.proves(context, tried[0], Effort::Needed)
    }

    pub fn establishes(&mut self, context: Term, claim: &Claim, effort: Effort) -> bool {
        match claim {
            Claim::Holds(claim) => self.proves(context, *claim, effort),
            Claim::Refines(old, new) => self.covers(context, *old, *new, effort),
            Claim::Memory(both, view) => self.memories_agree(context, *both, view, effort),
        }
    }

    /// The target may do early what the source does in the next trip of a loop, so a failure is tried again with what
    /// those trips need.
    pub fn discharge(&mut self) -> Step<()> {
        for obligation in std::mem::take(&mut self.obligations) {
            let (context, claim) = (obligation.context, &obligation.claim);
            (self.side, self.span) = (super::graph::TARGET, obligation.span);
            if !self.trips.is_empty() {
                if self.establishes(context, claim, Effort::Guess) {
                    continue;
                }
                self.mode = Mode::Lookahead;
                for (cut, state) in std::mem::take(&mut self.trips) {
                    self.look_ahead(cut, state)?;
                }
            }
            if !self.establishes(context, claim, Effort::Full) {
                return Err(Failure::Unproved(obligation.what.into(), obligation.span));
            }
        }
        Ok(())
    }
}
