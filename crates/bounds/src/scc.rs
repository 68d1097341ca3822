//! Analyses one group of mutually dependent functions, once all that it calls is finished.
//!
//! The contracts of the whole group are assumed at its recursive calls, and proved by induction. Nothing is
//! released to callers until termination, which makes that induction sound, is proved too.

use std::time::Instant;

use quod_ir::{ExprKind, FunctionId, Op, Resource};
use quod_report::{Deadline, Run, Span};
use rustc_hash::FxHashMap;

use crate::knowledge::{Clause, Knowledge, Summary};
use crate::outcome::{Bound, Outcome, Status};
use crate::refute::Refuter;
use crate::subject::{Claim, Helper, Subject};

pub struct Scc<'a> {
    pub subject: &'a Subject<'a>,
    pub knowledge: Knowledge<'a>,
    pub refuter: &'a Refuter<'a>,
    pub run: &'a Run,
    /// For each function, the resources whose bounds some question needs.
    pub wanted: &'a [Vec<Resource>],
    /// Also guess facts, inductions and better templates, which takes longer.
    pub thorough: bool,
    /// For each function, the bounds that are to keep the constants of an earlier pass.
    pub pinned: &'a FxHashMap<FunctionId, Vec<Bound>>,
    pub started: Instant,
    pub members: Vec<FunctionId>,
    pub outcomes: FxHashMap<FunctionId, Outcome>,
}

impl Scc<'_> {
    pub fn analyse(&mut self) {
        let subject = self.subject;
        let program = &subject.program;
        for &id in &self.members {
            let function = &program[id];
            let is_given = function.attributes.trusted.is_some()
                || subject[id].helper.is_some_and(|helper| helper != Helper::Dispatch);
            let given = function
                .ensures
                .iter()
                .filter(|clause| is_given && clause.holes().is_empty())
                .cloned()
                .map(Clause::new);
            let total = subject[id].unsupported.is_none();
            let summary = Summary {
                total,
                transparent: total && function.body.is_some(),
                safe: true,
                monotonic: is_given && function.attributes.monotonic,
                is_flawed: false,
                clauses: given.collect(),
            };
            self.knowledge.hypotheses.insert(id, summary);
            self.outcomes.insert(id, Outcome::default());
        }
        if self.members.iter().all(|&id| subject[id].helper.is_none_or(|helper| helper == Helper::Dispatch)) {
            self.spread_partiality();
            self.infer_facts();
            self.prove_contracts();
            self.prove_termination();
            self.refute_partial_functions();
            self.prove_monotonicity();
            self.solve_templates();
            self.retract_unproved_claims();
        }
        let is_refuted = |outcome: &Outcome| matches!(outcome.contract, Status::Refuted(_));
        let is_flawed = self.rests_on_a_flaw() || self.outcomes.values().any(is_refuted);
        self.knowledge.hypotheses.values_mut().for_each(|summary| summary.is_flawed = is_flawed);
        let each = self.started.elapsed() / self.members.len() as u32;
        for outcome in self.outcomes.values_mut() {
            outcome.seconds = each.as_secs_f64();
            if each >= self.run.timeout {
                outcome.note_time_limit();
            }
        }
    }

    /// Whether a member reaches a function outside the group whose postcondition is refuted.
    pub fn rests_on_a_flaw(&self) -> bool {
        let mut mentioned = self.members.iter().flat_map(|id| &self.subject.mentions[id.index()]);
        mentioned.any(|&other| self.knowledge.of(other).is_flawed)
    }

    pub fn outcome(&mut self, id: FunctionId) -> &mut Outcome {
        self.outcomes.get_mut(&id).expect("it is in the group")
    }

    /// The file is named unless all of the user's members stand in it.
    pub fn place(&self, span: Span) -> String {
        let (program, sources) = (&self.subject.program, self.subject.sources);
        let mut homes = self.members.iter().filter(|&&id| program[id].declared).map(|&id| program[id].span);
        sources.place(span, homes.find(|home| home.file != span.file).unwrap_or(span))
    }

    /// For one question. In a pass, all those of a function together get twice as long.
    pub fn deadline(&self) -> Deadline {
        let in_all = self.run.timeout.saturating_mul(2 * self.members.len() as u32);
        self.run.deadline().within(in_all.saturating_sub(self.started.elapsed()))
    }

    pub fn is_recursive(&self) -> bool {
        self.members.len() > 1 || self.subject.mentions[self.members[0].index()].contains(&self.members[0])
    }

    /// The members whose own text has to be proved.
    pub fn provable(&self) -> Vec<FunctionId> {
        let is_provable = |id: &FunctionId| {
            self.knowledge.of(*id).transparent && self.subject.program[*id].attributes.trusted.is_none()
        };
        self.members.iter().copied().filter(is_provable).collect()
    }

    pub fn give_up_on(&mut self, id: FunctionId, why: Status) {
        let summary = self.knowledge.hypothesis(id);
        summary.transparent = false;
        // The user vouches for such a contract, so callers lose only the body.
        if self.subject.program[id].attributes.trusted.is_none() || self.subject[id].unsupported.is_some() {
            *summary = Summary::default();
        }
        self.outcome(id).termination.merge(why);
    }

    /// A function that can reach an unsupported or endless one is not known to terminate either.
    pub fn spread_partiality(&mut self) {
        let (subject, mut changed) = (self.subject, true);
        while std::mem::take(&mut changed) {
            for id in self.members.clone() {
                if self.outcomes[&id].termination.is_proved()
                    && let Some(reason) = self.cause_of_partiality(id)
                {
                    let is_final = subject[id].unsupported.is_some();
                    self.give_up_on(
                        id,
                        if is_final { Status::hopeless(reason) } else { Status::unknown(reason) },
                    );
                    changed = true;
                }
            }
        }
    }

    fn cause_of_partiality(&self, id: FunctionId) -> Option<String> {
        let (subject, function) = (self.subject, &self.subject.program[id]);
        if let Some(unsupported) = &subject[id].unsupported {
            let hint = unsupported.hint.as_ref().map_or(String::new(), |hint| format!("; {hint}"));
            return Some(format!(
                "{} ({}){hint}",
                unsupported.message,
                subject.sources.cite(unsupported.span.unwrap_or(function.span))
            ));
        }
        let mut callees = vec![];
        function
            .requires
            .iter()
            .chain(&function.body)
            .for_each(|expr| expr.walk(&mut |expr| callees.extend(subject.callees(id, expr))));
        callees
            .into_iter()
            .find(|&callee| !self.knowledge.of(callee).total)
            .map(|callee| self.rests_on(callee))
    }

    pub fn rests_on(&self, callee: FunctionId) -> String {
        let (subject, function) = (self.subject, &self.subject.program[callee]);
        match &subject[callee].unsupported {
            Some(unsupported) => {
                let place = subject.sources.cite(unsupported.span.unwrap_or(function.span));
                format!("it rests on `{}`, where {} ({place})", function.name, unsupported.message)
            }
            None if subject[callee].helper.is_some() => {
                "it applies a closure that is not proved to terminate".into()
            }
            None => format!("it rests on `{}`, which is not proved to terminate", function.name),
        }
    }

    /// Only a function whose checks were all examined has kept its claims.
    fn retract_unproved_claims(&mut self) {
        let (subject, examined) = (self.subject, self.provable());
        for id in self.members.clone().into_iter().filter(|id| !examined.contains(id)) {
            let function = &subject.program[id];
            let mut claims = Vec::from_iter(
                (subject[id].keeps_cache && function.attributes.trusted.is_none())
                    .then_some(Claim::KeepsCache(id)),
            );
            let mut note = |expr: &quod_ir::Expr| match expr.kind {
                ExprKind::Op(Op::Closure(lambda), _) if subject[lambda].invariant_length > 0 => {
                    claims.push(Claim::ClosureInvariant(lambda))
                }
                _ => {}
            };
            function.exprs().for_each(|expr| expr.walk(&mut note));
            self.outcome(id).broken_claims.extend(claims);
        }
    }
}
