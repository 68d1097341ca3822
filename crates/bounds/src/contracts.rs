//! Proves the checks in each body and the plain clauses of each postcondition.
//!
//! All are first assumed of the recursive calls. One that cannot be proved is dropped, and the rest are proved
//! again without it, as in Houdini (Flanagan and Leino, FME 2001).

use std::collections::VecDeque;
use std::sync::Arc;

use quod_ir::FunctionId;
use quod_report::Deadline;
use quod_smt::SolverError;
use quod_smt::logic::Term;

use crate::encode::{Check, Hazard, Root};
use crate::induction::Scheme;
use crate::knowledge::Clause;
use crate::outcome::{Doubt, Status};
use crate::prover::{FIRST_DEPTH, Prover, Search};
use crate::refute::{LITTLE_FUEL, MUCH_FUEL, Target};
use crate::scc::Scc;
use crate::subject::Claim;

/// How many speculative unfoldings deep a proof may go.
pub const MAX_DEPTH: u32 = 5;
const MAX_DEPTH_FOR_GUESSES: u32 = 2;
/// A larger proof goes no deeper if it lacks a callee's false postcondition, since unfolding seldom makes up for that.
const FEW_CALLS: usize = 200;

#[derive(Clone)]
pub enum Goal {
    Safety,
    Claim(Claim),
    /// With its index among the user's clauses, unless it is a guess.
    Clause(Clause, Option<usize>),
}

impl Goal {
    fn is(&self, other: &Goal) -> bool {
        match (self, other) {
            (Goal::Safety, Goal::Safety) => true,
            (Goal::Claim(a), Goal::Claim(b)) => a == b,
            (Goal::Clause(a, _), Goal::Clause(b, _)) => Arc::ptr_eq(&a.expr, &b.expr),
            _ => false,
        }
    }

    fn target(&self, function: FunctionId) -> Option<Target> {
        match self {
            Goal::Clause(_, index) => index.map(Target::Clause),
            Goal::Claim(claim) if *claim != Claim::KeepsCache(function) => None,
            _ => Some(Target::Body),
        }
    }
}

/// What is asked of one function.
pub struct Obligations {
    pub function: FunctionId,
    /// Whether the checks in its body are among the goals.
    pub checks: bool,
    pub clauses: Vec<(Clause, Option<usize>)>,
    pub failed: Vec<(Goal, Status)>,
}

impl Obligations {
    fn has_failed(&self, goal: &Goal) -> bool {
        self.failed.iter().any(|(other, _)| other.is(goal))
    }
}

struct Attempt {
    failed: Vec<(Goal, Status)>,
    /// The members whose hypotheses the proof could use.
    relied_on: Vec<FunctionId>,
    vacuous: bool,
}

impl Scc<'_> {
    pub fn prove_contracts(&mut self) {
        let subject = self.subject;
        let obligations = |id: FunctionId| {
            let plain = subject.program[id]
                .ensures
                .iter()
                .enumerate()
                .filter(|(_, clause)| clause.resources().is_empty() && clause.holes().is_empty());
            Obligations {
                function: id,
                checks: true,
                clauses: plain.map(|(index, clause)| (Clause::new(clause.clone()), Some(index))).collect(),
                failed: vec![],
            }
        };
        let all = self.provable().into_iter().map(obligations).collect();
        for Obligations { function: id, failed, .. } in self.prove_by_induction(all) {
            for (goal, status) in failed {
                let outcome = self.outcome(id);
                match goal {
                    Goal::Safety => outcome.safety = status,
                    Goal::Claim(claim) => outcome.broken_claims.push(claim),
                    Goal::Clause(..) => outcome.contract.merge(status),
                }
            }
            if subject.program[id].attributes.keeps_cache && !subject[id].keeps_cache && subject[id].writes {
                let refuted = self.refuter.test(id, Target::Body, &self.deadline()).map(Status::refuted);
                self.outcome(id).contract.merge(
                    refuted.unwrap_or(Status::hopeless("it is marked @invstate, but may add to the cache")),
                );
            }
        }
    }

    /// With no termination there is no proof, but there can still be a counterexample.
    pub fn refute_partial_functions(&mut self) {
        for id in self.members.clone() {
            let function = &self.subject.program[id];
            if self.knowledge.of(id).total || !function.declared || self.subject[id].unsupported.is_some() {
                continue;
            }
            let plain = (0..function.ensures.len()).filter(|&index| {
                function.ensures[index].resources().is_empty() && function.ensures[index].holes().is_empty()
            });
            let deadline = self.deadline();
            let refuted = [Target::Body]
                .into_iter()
                .chain(plain.map(Target::Clause))
                .find_map(|target| self.refuter.test(id, target, &deadline));
            refuted
                .into_iter()
                .for_each(|counterexample| self.outcome(id).contract.merge(Status::refuted(counterexample)));
        }
    }

    /// Leaves the clauses that hold among the hypotheses.
    pub fn prove_by_induction(&mut self, mut all: Vec<Obligations>) -> Vec<Obligations> {
        for obligations in &all {
            self.knowledge
                .hypothesis(obligations.function)
                .clauses
                .extend(obligations.clauses.iter().map(|(clause, _)| clause.clone()));
        }
        let mut queue: VecDeque<usize> = (0..all.len()).collect();
        let mut relied_on = vec![vec![]; all.len()];
        let mut time_left = vec![self.run.timeout; all.len()];
        while let Some(index) = queue.pop_front() {
            let (id, deadline) = (all[index].function, self.deadline().within(time_left[index]));
            let attempt = self.best_attempt(&all[index], &deadline);
            (relied_on[index], time_left[index]) = (attempt.relied_on, deadline.remaining());
            self.outcome(id).vacuous |= attempt.vacuous;
            let summary = self.knowledge.hypothesis(id);
            for (goal, _) in &attempt.failed {
                match goal {
                    Goal::Safety => summary.safe = false,
                    Goal::Clause(failed, _) => {
                        summary.clauses.retain(|clause| !Arc::ptr_eq(&clause.expr, &failed.expr))
                    }
                    Goal::Claim(_) => {}
                }
            }
            if attempt.failed.iter().any(|(goal, _)| !matches!(goal, Goal::Claim(_))) {
                let stale: Vec<usize> = (0..all.len())
                    .filter(|other| relied_on[*other].contains(&id) && !queue.contains(other))
                    .collect();
                queue.extend(stale);
            }
            all[index].failed.extend(attempt.failed);
        }
        all
    }

    fn best_attempt(&self, obligations: &Obligations, deadline: &Deadline) -> Attempt {
        let doubts = |attempt: &Attempt| {
            attempt.failed.iter().filter(|(_, status)| matches!(status, Status::Unknown(_))).count()
        };
        let mut schemes = self.schemes(obligations).into_iter();
        let mut best = self.attempt(obligations, schemes.next().unwrap_or(Scheme::None), deadline);
        for scheme in schemes {
            if doubts(&best) == 0 || deadline.expired() {
                break;
            }
            let other = self.attempt(obligations, scheme, deadline);
            if other.failed.len() < best.failed.len() {
                best = other;
            }
        }
        best
    }

    fn attempt(&self, obligations: &Obligations, scheme: Scheme, deadline: &Deadline) -> Attempt {
        let id = obligations.function;
        let mut prover = Prover::new(
            &self.knowledge,
            id,
            if obligations.checks { "contract" } else { "guesses" },
            deadline,
        );
        let root = prover.encoder.open(false, &[]);
        let checks = std::mem::take(&mut prover.encoder.checks);
        let mut goals: Vec<(Goal, Term)> = vec![];
        for check in checks.iter().filter(|_| obligations.checks) {
            let goal =
                if let Hazard::Claim(claim) = check.hazard { Goal::Claim(claim) } else { Goal::Safety };
            match goals.iter_mut().find(|(other, _)| other.is(&goal)) {
                Some((_, fails)) => *fails = prover.encoder.terms.or([*fails, check.fails]),
                None => goals.push((goal, check.fails)),
            }
        }
        // A clause that has failed is still evaluated, since it may call lemmas that the others need.
        for (clause, index) in &obligations.clauses {
            goals.push((Goal::Clause(clause.clone(), *index), prover.encoder.violation(&root, clause)));
        }
        let is_obliged = |clause: &Clause| {
            obligations.clauses.iter().any(|(other, _)| Arc::ptr_eq(&clause.expr, &other.expr))
        };
        prover.encoder.assume_of_root(&root, |clause| !is_obliged(clause) && clause.resources.is_empty());
        goals.retain(|(goal, _)| !obligations.has_failed(goal));
        self.assume_scheme(&mut prover.encoder, &root, scheme);
        let mut failed = vec![];
        let mut settling =
            Settling { group: self, prover: &mut prover, root: &root, checks: &checks, function: id };
        if let Err(error) = settling.settle(
            &mut goals,
            if obligations.checks { MAX_DEPTH } else { MAX_DEPTH_FOR_GUESSES },
            &mut failed,
        ) {
            failed.extend(goals.into_iter().map(|(goal, _)| (goal, error.clone().into())));
        }
        let function = &self.subject.program[id];
        let vacuous = obligations.checks
            && function.declared
            && !function.requires.is_empty()
            && prover.is_impossible_as_it_stands(root.allowed);
        let used = prover
            .encoder
            .instances
            .iter()
            .filter(|instance| !instance.guards.is_empty())
            .map(|instance| instance.function);
        let mut relied_on: Vec<FunctionId> =
            used.filter(|&other| self.subject.same_group(other, id)).collect();
        relied_on.sort();
        relied_on.dedup();
        Attempt { failed, relied_on, vacuous }
    }
}

struct Settling<'s, 'k> {
    group: &'s Scc<'k>,
    prover: &'s mut Prover<'k>,
    root: &'s Root,
    checks: &'s [Check],
    function: FunctionId,
}

impl Settling<'_, '_> {
    /// Proves goals or moves them to `failed`. After an error, `goals` has those that are undecided.
    fn settle(
        &mut self,
        goals: &mut Vec<(Goal, Term)>,
        max_depth: u32,
        failed: &mut Vec<(Goal, Status)>,
    ) -> Result<(), SolverError> {
        const DEPTH_OF_TESTING: u32 = 3;
        // The first `stuck` goals wait for the next depth, so that they do not slow down the others.
        let mut stuck = 0;
        let mut one_at_a_time = false;
        while !goals.is_empty() {
            if stuck == goals.len() {
                (stuck, self.prover.depth) = (0, self.prover.depth + 1);
            }
            let asked = stuck..if one_at_a_time { stuck + 1 } else { goals.len() };
            let any = self.prover.encoder.terms.or(goals[asked.clone()].iter().map(|&(_, fails)| fails));
            let can_go_deeper = match self.prover.search(any)? {
                Search::Impossible => {
                    goals.drain(asked);
                    continue;
                }
                Search::GaveUp if asked.len() > 1 => {
                    one_at_a_time = true;
                    continue;
                }
                Search::GaveUp => {
                    let (goal, _) = goals.remove(stuck);
                    let status = self.test(&goal).unwrap_or(Status::unknown(format!(
                        "the solver gave up on {}",
                        self.describe(&goal)
                    )));
                    failed.push((goal, status));
                    continue;
                }
                Search::Model { can_go_deeper } => {
                    let is_futile = self.prover.depth > FIRST_DEPTH
                        && self.prover.encoder.instances.len() > FEW_CALLS
                        && self.group.rests_on_a_flaw();
                    can_go_deeper && self.prover.depth < max_depth && !is_futile
                }
            };
            self.prover.prefetch(goals[asked.clone()].iter().map(|&(_, fails)| fails))?;
            let (input, before) = (std::cell::OnceCell::new(), (stuck, goals.len()));
            let mut index = asked.start;
            for _ in asked {
                let (goal, fails) = goals[index].clone();
                if !self.prover.holds(fails)? {
                    index += 1;
                    continue;
                }
                let replay = |target| {
                    let input = input.get_or_init(|| self.prover.input(self.root)).clone()?;
                    self.group.refuter.replay(
                        self.function,
                        target,
                        input,
                        if can_go_deeper { LITTLE_FUEL } else { MUCH_FUEL },
                        &self.prover.deadline,
                    )
                };
                let mut status = goal.target(self.function).and_then(replay).map(Status::refuted);
                if status.is_none()
                    && (self.prover.depth == DEPTH_OF_TESTING
                        || self.prover.depth < DEPTH_OF_TESTING && !can_go_deeper)
                {
                    status = self.test(&goal);
                }
                if status.is_none() && !can_go_deeper {
                    status = Some(self.explain(&goal)?);
                }
                match status {
                    Some(status) => failed.push((goals.remove(index).0, status)),
                    None => {
                        goals.swap(stuck, index);
                        (stuck, index) = (stuck + 1, index + 1);
                    }
                }
            }
            if before == (stuck, goals.len()) {
                return Err(SolverError::Failed("gave a model that meets no goal".into()));
            }
        }
        Ok(())
    }

    fn test(&self, goal: &Goal) -> Option<Status> {
        self.group
            .refuter
            .test(self.function, goal.target(self.function)?, &self.prover.deadline)
            .map(Status::refuted)
    }

    fn describe(&self, goal: &Goal) -> String {
        match goal {
            Goal::Clause(clause, Some(_)) => {
                format!("`{}`", crate::render::excerpt(self.group.subject.sources, clause.expr.span))
            }
            _ => "the checks in the body".into(),
        }
    }

    fn explain(&mut self, goal: &Goal) -> Result<Status, SolverError> {
        let reason = match goal {
            Goal::Clause(_, None) | Goal::Claim(_) => return Ok(Status::unknown("")),
            Goal::Clause(clause, _) => {
                let checks = self.prover.encoder.checks.clone();
                let within = |check: &Check| {
                    clause.expr.span.file == check.span.file
                        && clause.expr.span.range().contains(&(check.span.start as usize))
                };
                let cause = self.failing_check(&checks.into_iter().filter(within).collect::<Vec<_>>())?;
                cause.unwrap_or_else(|| format!("cannot prove {}, and found no counterexample; it may need a lemma or a stronger contract", self.describe(goal)))
            }
            Goal::Safety => self.failing_check(self.checks)?.unwrap_or_default(),
        };
        Ok(Status::Unknown(Doubt {
            reason,
            path: self.prover.path()?,

            is_final: self.prover.is_exhausted(),
            ..Doubt::default()
        }))
    }

    fn failing_check(&mut self, checks: &[Check]) -> Result<Option<String>, SolverError> {
        self.prover.prefetch(checks.iter().map(|check| check.fails))?;
        for check in checks {
            if self.prover.holds(check.fails)? {
                return Ok(Some(self.group.describe_hazard(check)));
            }
        }
        Ok(None)
    }
}

impl Scc<'_> {
    pub fn describe_hazard(&self, check: &Check) -> String {
        let name = |id: FunctionId| &self.subject.program[id].name;
        let claim = match check.hazard {
            Hazard::NotTotal(callee) => return self.rests_on(callee),
            Hazard::Precondition(callee) => format!("the precondition of `{}` holds", name(callee)),
            Hazard::Inside(callee) if self.subject[callee].helper.is_some() => {
                "the closure's precondition and checks hold".into()
            }
            Hazard::Inside(callee) if let Some(gap) = self.subject.program.gap_in(callee) => {
                format!("no run meets {},", name(gap.function))
            }
            Hazard::Inside(callee) => format!("the checks inside `{}` pass", name(callee)),
            Hazard::Assertion => "the assertion holds".into(),
            Hazard::NoCase => "some case matches".into(),
            Hazard::DivisionByZero => "the divisor is not 0".into(),
            Hazard::Overflow => "the integer does not overflow".into(),
            Hazard::Thrown => "no exception is thrown".into(),
            Hazard::Claim(_) => "the closure's precondition holds".into(),
        };
        let place = if check.span == Default::default() {
            String::new()
        } else {
            format!(" at {}", self.place(check.span))
        };
        format!("cannot prove that {claim}{place}, and found no counterexample")
    }
}
