//! Decides "some values make this true for all values of these variables". A universal variable is first
//! replaced by the term that its caller expects to defeat the formula. Then come exact elimination, and
//! counterexample-guided instantiation (Reynolds et al., CAV 2015) with terms in place of numbers.

use dashu::integer::UBig;

use super::solve::{AUTOMATON_STEPS, BDD_STEPS};
use super::{Effort, Engine, Model, Op, Outcome, Term, Terms, automaton};

/// A variable under a universal quantifier.
#[derive(Clone, Debug)]
pub struct Universal {
    /// The variable.
    pub var: Term,
    /// Terms without universal variables to try in its place, the likeliest first.
    pub hints: Vec<Term>,
}

const MAX_HINTS: usize = 24;
const MAX_COMBINED_HINTS: usize = 6;
const ROUNDS_WITH_CORNERS: usize = 16;

impl Engine<'_> {
    /// Runs one query in a span, which shows its answer and its time.
    fn traced(&mut self, method: &str, decide: impl FnOnce(&mut Self) -> Outcome) -> Outcome {
        let (label, effort, answer) = (&self.label, self.effort, tracing::field::Empty);
        let span = tracing::debug_span!("query", label, method, ?effort, answer).entered();
        let outcome = decide(self);
        let answer = match outcome {
            Outcome::Sat(_) => "sat",
            Outcome::Unsat => "unsat",
            Outcome::Unknown => "unknown",
        };
        span.record("answer", tracing::field::display(answer));
        outcome
    }

    fn occurring<'u>(&self, formula: Term, universals: &'u [Universal]) -> Vec<&'u Universal> {
        let vars = if universals.is_empty() { vec![] } else { self.terms.vars_of(formula) };
        universals.iter().filter(|universal| vars.binary_search(&universal.var).is_ok()).collect()
    }

    fn likeliest_instance(&mut self, formula: Term, universals: &[&Universal]) -> Term {
        let mut pair = |u: &&Universal| {
            (u.var, u.hints.first().copied().unwrap_or_else(|| self.terms.int_like(0, u.var)))
        };
        let pairs: Vec<_> = universals.iter().map(&mut pair).collect();
        self.terms.replace(formula, pairs)
    }

    /// Whether it was shown that at no widths do any values make `formula` true for all `universals`.
    /// Below `Effort::Full` this uses the procedures in this process, and at `Full` only Z3. `by_hints` tries
    /// the first hints alone, in place of every value.
    pub fn refutes_at_all_widths(&mut self, formula: Term, universals: &[Universal], by_hints: bool) -> bool {
        let universals = self.occurring(formula, universals);
        let instance = self.likeliest_instance(formula, &universals);
        let vars: Vec<Term> = universals.iter().map(|universal| universal.var).collect();
        let outcome = self.traced("all widths", |this| {
            let is_refuted = if by_hints || vars.is_empty() {
                this.refutes_everywhere(instance)
            } else {
                this.effort < Effort::Full && automaton::refutes(&this.terms, formula, &vars, AUTOMATON_STEPS)
            };
            if is_refuted { Outcome::Unsat } else { Outcome::Unknown }
        });
        outcome == Outcome::Unsat
    }

    /// Whether the first hints alone defeat `formula`.
    pub fn refutes_by_hints(&mut self, formula: Term, universals: &[Universal]) -> bool {
        let universals = self.occurring(formula, universals);
        let instance = self.likeliest_instance(formula, &universals);
        self.traced("hints", |this| this.solve(instance)) == Outcome::Unsat
    }

    /// Seeks values of the other variables that make `formula` true for all `universals`, at fixed widths.
    pub fn solve_for_all(&mut self, formula: Term, universals: &[Universal]) -> Outcome {
        self.traced("fixed widths", |this| this.instantiate(formula, universals))
    }

    fn instantiate(&mut self, formula: Term, universals: &[Universal]) -> Outcome {
        let universals = self.occurring(formula, universals);
        let vars: Vec<Term> = universals.iter().map(|universal| universal.var).collect();
        let mut instances = self.likeliest_instance(formula, &universals);
        if vars.is_empty() {
            return self.solve(formula);
        }
        let rounds = match self.effort {
            Effort::Glance => 2,
            Effort::Local => 12,
            Effort::Full => 48,
        };
        for round in 0..rounds {
            // What the first hints leave open tends to be a rare meeting of special values.
            let corner = (self.has_floats && (1..ROUNDS_WITH_CORNERS).contains(&round))
                .then(|| self.try_corners(instances))
                .flatten();
            let candidate = match corner.unwrap_or_else(|| self.solve(instances)) {
                Outcome::Sat(candidate) => candidate,
                Outcome::Unsat => return Outcome::Unsat,
                Outcome::Unknown => break,
            };
            let free = self.terms.vars_of(formula).into_iter().filter(|var| !vars.contains(var));
            let values = self.constants(free, &candidate);
            let remaining = self.terms.replace(formula, values);
            let defeated = self.terms.not(remaining);
            match self.solve(defeated) {
                Outcome::Unsat => return Outcome::Sat(candidate),
                Outcome::Unknown => break,
                Outcome::Sat(reply) => {
                    let witnesses = self.generalise(remaining, &universals, &candidate, &reply);
                    let instance = self.terms.replace(formula, witnesses);
                    instances = self.terms.and(instances, instance);
                }
            }
            if round == 1
                && self.effort > Effort::Glance
                && let Some(wire) = self.blaster.blast(&mut self.terms, formula)
            {
                let cone = self.blaster.circuit.cone(wire, &self.terms);
                match self.by_diagrams(formula, &cone, &vars, BDD_STEPS) {
                    Outcome::Unknown => {}
                    decided => return decided,
                }
            }
        }
        if self.may_ask_z3() { self.ask_z3(formula, &vars, 0) } else { Outcome::Unknown }
    }

    fn constants(&mut self, vars: impl Iterator<Item = Term>, model: &Model) -> Vec<(Term, Term)> {
        vars.map(|var| (var, self.terms.int_like(model.get(&var).cloned().unwrap_or_default(), var)))
            .collect()
    }

    /// Terms for the universal variables that, under `candidate`, make `remaining` false as `reply` does.
    fn generalise(
        &mut self,
        remaining: Term,
        universals: &[&Universal],
        candidate: &Model,
        reply: &Model,
    ) -> Vec<(Term, Term)> {
        let mut values = self.constants(universals.iter().map(|universal| universal.var), reply);
        let mut witnesses = values.clone();
        let hinted: Vec<Vec<(Term, Term)>> = universals
            .iter()
            .map(|universal| {
                let hints = universal.hints.iter().take(MAX_HINTS);
                hints.map(|&hint| (hint, self.constant_under(hint, candidate))).collect()
            })
            .collect();
        // Giving all variables their hints of one rank keeps equal what the formula needs to be equal.
        for rank in 0..MAX_COMBINED_HINTS {
            let ranked =
                |index: usize| hinted[index].get(rank).copied().unwrap_or((values[index].1, values[index].1));
            let trial: Vec<_> = (0..values.len()).map(|index| (values[index].0, ranked(index).1)).collect();
            if self.terms.replace(remaining, trial.clone()) == Terms::FALSE {
                values = trial;
                break;
            }
        }
        for (index, hints) in hinted.iter().enumerate() {
            let (var, needed) = values[index];
            witnesses[index].1 = needed;
            if self.deadline.expired() {
                continue;
            }
            let top = self.terms.sign_bit(self.terms.width(var));
            let extremes =
                [self.terms.int_like(0, var), self.terms.int_like(-1, var), top, self.terms.not(top)];
            let fits = hints.iter().copied().chain(extremes.map(|extreme| (extreme, extreme))).find(
                |&(_, value)| {
                    values[index].1 = value;
                    self.terms.replace(remaining, values.iter().copied()) == Terms::FALSE
                },
            );
            values[index].1 = fits.map_or(needed, |(_, value)| value);
            witnesses[index].1 =
                fits.map(|(hint, _)| hint).or_else(|| self.combination(hints, needed)).unwrap_or(needed);
        }
        witnesses
    }

    fn constant_under(&mut self, term: Term, model: &Model) -> Term {
        let value: UBig = self.evaluate(term, model);
        self.terms.int_like(value, term)
    }

    /// An invertible operator on two hints whose value is `needed`.
    fn combination(&mut self, hints: &[(Term, Term)], needed: Term) -> Option<Term> {
        let hints = &hints[..hints.len().min(MAX_COMBINED_HINTS)];
        let pairs = hints.iter().flat_map(|a| hints.iter().map(move |b| (a, b)));
        let mut trials = pairs.flat_map(|(a, b)| [Op::Sub, Op::Add, Op::Xor].map(|op| (op, a, b)));
        let (op, a, b) = trials.find(|(op, a, b)| self.terms.binary(*op, a.1, b.1) == needed)?;
        Some(self.terms.binary(op, a.0, b.0))
    }
}
