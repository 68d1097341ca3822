//! Asks `recurrences` what the prover has left open, and for the bounds that nobody stated.
//!
//! It needs no template, and follows loops, arrays and runs that throw. It knows only linear facts about sizes, so it
//! comes second, and nothing that it finds goes back into a summary.

use std::time::Instant;

use quod_cfg::machine::Machine;
use quod_ir::{
    CostModel, Expr, ExprKind, FunctionId, FunctionKind, LIBRARY_MODULE, Op, Program, Resource, Type,
};
use quod_recurrences::{Analyser, Link, Unknown};
use quod_report::{Deadline, Finding, Run, Verdict, plot};
use rustc_hash::FxHashSet;

use crate::analysis::closure;
use crate::outcome::{Bound, Outcome, Status};
use crate::refute::{Refuter, Target};
use crate::render::shortened;
use crate::subject::Subject;
use crate::test_cache::TestCache;
use crate::{trial, wrapping};

const SUPPLIED: &str = "a call into code that the caller supplies is one step";
const SIZES_FIT: &str = "the number of nodes in a value fits an Int";

pub struct Inference<'a> {
    subject: &'a Subject<'a>,
    run: &'a Run,
    test_cache: &'a dyn TestCache,
    machine: Machine,
    analyser: Analyser<'a>,
    /// Where a call or a round may be free, a bound does not show termination.
    standard: Analyser<'a>,
}

fn assumptions(calls_supplied: bool, sizes_fit: bool) -> Vec<String> {
    [(calls_supplied, SUPPLIED), (sizes_fit, SIZES_FIT)]
        .into_iter()
        .filter(|it| it.0)
        .map(|it| it.1.into())
        .collect()
}

impl<'a> Inference<'a> {
    pub fn new(
        subject: &'a Subject<'a>,
        program: &'a Program,
        standard: &'a CostModel,
        run: &'a Run,
        test_cache: &'a dyn TestCache,
    ) -> Self {
        let (costs, machine) =
            (&subject.options.costs, subject.program.metered(subject.options.costs.clone()));
        Inference {
            subject,
            run,
            test_cache,
            machine,
            analyser: Analyser::new(program, costs),
            standard: Analyser::new(program, standard),
        }
    }

    fn refuter(&self) -> Refuter<'_> {
        Refuter { subject: self.subject, machine: &self.machine, test_cache: self.test_cache }
    }

    /// Settles what it can of the statuses that are unknown. `doubts_postcondition` is [`wrapping::doubts_postcondition`].
    pub fn complete(&self, id: FunctionId, outcome: &mut Outcome, doubts_postcondition: bool) {
        let (started, deadline, function) = (Instant::now(), self.run.deadline(), &self.subject.program[id]);
        let analyser =
            if self.subject.options.costs == CostModel::default() { &self.analyser } else { &self.standard };
        let may_wrap = outcome.ends_only_if_safe() && wrapping::may_recur(self.subject, id);
        if may_wrap {
            match analyser.termination(id, &deadline) {
                Ok(inferred) => outcome.termination_assumes = assumptions(false, inferred.sizes_fit),
                Err(_) => outcome.may_wrap_for_ever = true,
            }
        }
        if (may_wrap || doubts_postcondition) && !outcome.may_wrap_for_ever {
            outcome.may_wrap_for_ever = !self.unmetered_code_ends(id, &deadline);
        }
        // The prover knows which closures can arrive, and what they cost.
        let is_left = self.takes_closure(id) && !(self.is_imperative(id) && function.attributes.public);
        if function.body.is_none() || function.attributes.trusted.is_some() || is_left {
            return;
        }
        let is_unknown = |status: &Status| matches!(status, Status::Unknown(_));
        if is_unknown(&outcome.termination) && self.has_plain_contracts(id) {
            match analyser.termination(id, &deadline) {
                Ok(inferred) => {
                    outcome.termination_assumes = assumptions(false, inferred.sizes_fit);
                    // The prover has not looked at the checks of a function that it did not know to end.
                    outcome.termination = Status::Proved;
                    outcome.safety.merge(Status::hopeless("cannot prove that no run throws, overflows or breaks a contract, and found no counterexample"));
                }
                Err(why) if self.is_imperative(id) => {
                    outcome.termination = Status::hopeless(self.reason(id, &why))
                }
                Err(_) => {}
            }
        }
        let is_refuted =
            [&outcome.safety, &outcome.contract].iter().any(|it| matches!(it, Status::Refuted(_)));
        if outcome.termination.is_proved()
            && !is_refuted
            && (is_unknown(&outcome.safety) || is_unknown(&outcome.contract))
        {
            self.complete_contract(id, outcome, &deadline);
        }
        for bound in
            outcome.bounds.iter_mut().filter(|bound| is_unknown(&bound.status) && !bound.resources.is_empty())
        {
            self.fit(id, bound, &deadline);
        }
        outcome.seconds += started.elapsed().as_secs_f64();
    }

    /// Whether the code that a bound does not follow ends, even after an overflow: contracts, initialisers, and closures
    /// that are passed in.
    fn unmetered_code_ends(&self, id: FunctionId, deadline: &Deadline) -> bool {
        let (subject, calls) = (self.subject, wrapping::unmetered_calls(self.subject, id));
        let goes_round = |&(caller, callee): &(FunctionId, FunctionId)| {
            subject.same_group(caller, callee) && wrapping::may_recur(subject, callee)
        };
        let starts = calls.iter().map(|call| call.1).chain(self.takes_closure(id).then_some(id));
        let is_reached = closure(&subject.mentions, starts);
        let may_not_end = |other: FunctionId| {
            is_reached[other.index()]
                && wrapping::is_own_recursion(subject, other)
                && wrapping::may_recur(subject, other)
                && self.standard.termination(other, deadline).is_err()
        };
        !calls.iter().any(goes_round) && !subject.program.function_ids().any(may_not_end)
    }

    fn takes_closure(&self, id: FunctionId) -> bool {
        let (program, function) = (&self.subject.program, &self.subject.program[id]);
        let mut pending: Vec<&Type> = function.params.iter().map(|&param| &function[param].ty).collect();
        let mut seen = FxHashSet::default();
        while let Some(ty) = pending.pop() {
            match ty {
                Type::Function(_) => return true,
                Type::Array(item) => pending.push(item),
                &Type::Data(data) if seen.insert(data) => pending.extend(program.field_types(data)),
                _ => {}
            }
        }
        false
    }

    fn reached(&self, id: FunctionId) -> impl Iterator<Item = FunctionId> {
        let is_reached = closure(&self.subject.mentions, [id]);
        self.subject.program.function_ids().filter(move |id| is_reached[id.index()])
    }

    /// Whether the prover has passed over it for what only inference follows.
    fn is_imperative(&self, id: FunctionId) -> bool {
        self.reached(id).any(|id| {
            self.subject[id].unsupported.is_some() && self.subject.program[id].unsupported.is_none()
        })
    }

    /// Contracts and the initialisers of objects cost nothing, so a bound does not show that they end. These call only the library, whose functions do.
    fn has_plain_contracts(&self, id: FunctionId) -> bool {
        let program = &self.subject.program;
        let runs_code = |expr: &Expr| match expr.kind {
            ExprKind::While(..) | ExprKind::Op(Op::Apply | Op::Closure(_), _) => true,
            _ => self.subject.graph.callees(program, expr).iter().any(|&callee| !self.is_harmless(callee)),
        };
        self.reached(id)
            .filter(|&id| program[id].module != LIBRARY_MODULE && self.subject[id].helper.is_none())
            .all(|id| {
                let function = &program[id];
                let asserts =
                    |expr: &Expr| matches!(expr.kind, ExprKind::Assert(_)) && expr.contains(runs_code);
                let reads = |expr: &Expr| match expr.kind {
                    ExprKind::Op(Op::Global(_), _) => runs_code(expr),
                    ExprKind::Op(Op::Construct(ctor), _) => program[ctor].singleton && runs_code(expr),
                    _ => false,
                };
                !function
                    .requires
                    .iter()
                    .chain(&function.ensures)
                    .any(|contract| contract.contains(runs_code))
                    && !function.body.iter().any(|body| body.contains(|expr| asserts(expr) || reads(expr)))
            })
    }

    /// `termination` speaks only of bodies and preconditions, and a claim that is never decided would seem true.
    fn postconditions_end(&self, id: FunctionId, deadline: &Deadline) -> bool {
        let (subject, program) = (self.subject, &self.subject.program);
        self.reached(id).filter(|&id| program[id].module != LIBRARY_MODULE).all(|owner| {
            let ends = |&callee: &FunctionId| {
                self.is_harmless(callee)
                    || !subject.same_group(owner, callee)
                        && self.has_plain_contracts(callee)
                        && self.standard.termination(callee, deadline).is_ok()
            };
            let may_not_end = |expr: &Expr| {
                matches!(expr.kind, ExprKind::While(..))
                    || !subject.graph.callees(program, expr).iter().all(ends)
            };
            let mut on_values =
                program[owner].ensures.iter().filter(|it| it.resources().is_empty() && it.holes().is_empty());
            !on_values.any(|clause| clause.contains(may_not_end))
        })
    }

    /// It is sure to end.
    fn is_harmless(&self, id: FunctionId) -> bool {
        let may_repeat = |expr: &Expr| {
            matches!(expr.kind, ExprKind::While(..) | ExprKind::Op(Op::Apply, _))
                || !self.subject.graph.callees(&self.subject.program, expr).is_empty()
        };
        // The library calls the program's own `compare`.
        let is_simple = |other: FunctionId| {
            let function = &self.subject.program[other];
            function.unsupported.is_none()
                && (function.module == LIBRARY_MODULE
                    || self.subject[other].helper.is_some()
                    || !function.exprs().any(|root| root.contains(may_repeat)))
        };
        self.reached(id).all(is_simple)
    }

    fn complete_contract(&self, id: FunctionId, outcome: &mut Outcome, deadline: &Deadline) {
        let (program, function) = (&self.subject.program, &self.subject.program[id]);
        let claims_more = |id: FunctionId| {
            let attributes = &program[id].attributes;
            self.subject.starts.contains_key(&id)
                || program[id].module != LIBRARY_MODULE && (attributes.monotonic || attributes.keeps_cache)
        };
        // `is_safe` takes a member of an object for any value, and does not run its initialiser.
        let is_initialiser = |&other: &FunctionId| program[other].kind == FunctionKind::Initialiser;
        if !self.reached(id).any(claims_more)
            && self.analyser.is_safe(id, deadline)
            && self.reached(id).filter(is_initialiser).all(|other| self.analyser.is_safe(other, deadline))
            && self.postconditions_end(id, deadline)
        {
            (outcome.safety, outcome.contract) = (Status::Proved, Status::Proved);
            return;
        }
        let is_plain = |index: &usize| {
            function.ensures[*index].resources().is_empty() && function.ensures[*index].holes().is_empty()
        };
        let mut targets = [Target::Body]
            .into_iter()
            .chain((0..function.ensures.len()).filter(is_plain).map(Target::Clause));
        if let Some(counterexample) = targets.find_map(|target| self.refuter().test(id, target, deadline)) {
            outcome.safety = Status::refuted(counterexample);
        }
    }

    fn fit(&self, id: FunctionId, bound: &mut Bound, deadline: &Deadline) {
        let (mut holes, mut assumed) = (crate::knowledge::HoleValues::new(), vec![]);
        for &clause in &bound.clauses {
            match self.analyser.fit(id, clause, self.subject.options.integer_holes, deadline) {
                Ok(Some(fitted)) if fitted.holes.keys().all(|hole| !holes.contains_key(hole)) => {
                    holes.extend(fitted.holes.iter().map(|(&hole, value)| (hole, value.big())));
                    assumed.extend(assumptions(fitted.calls_supplied, fitted.sizes_fit));
                }
                failed => {
                    if self.is_imperative(id) {
                        bound.status =
                            Status::hopeless(failed.map_or_else(
                                |why| self.reason(id, &why),
                                |_| self.misfit(id, bound, deadline),
                            ));
                    }
                    return;
                }
            }
        }
        (bound.status, bound.holes, bound.assumptions) = (Status::Proved, holes, assumed);
    }

    fn misfit(&self, id: FunctionId, bound: &Bound, deadline: &Deadline) -> String {
        let resource = bound.resources[0];
        let found = matches!(resource, Resource::Steps | Resource::Alloc)
            .then(|| self.analyser.bound(id, resource, deadline));
        match found {
            Some(Ok(inferred)) => {
                let shown = inferred.bound.rounded(&inferred).show(&inferred);
                format!("it does not follow from the bound that was found: {} <= {shown}", resource.name())
            }
            Some(Err(why)) => self.reason(id, &why),
            None => "with loops or arrays, only `steps` and `alloc` can be bounded".into(),
        }
    }

    /// The bound on `steps` of a function that states none. `assumed` is what its other results assume.
    pub fn unstated(&self, id: FunctionId, assumed: Vec<String>, is_measured: bool) -> Finding {
        let (started, deadline) = (Instant::now(), self.run.deadline());
        let (sources, function) = (self.subject.sources, &self.subject.program[id]);
        let mut finding = Finding::new(sources, function.span, &function.name, "steps", Verdict::Unknown);
        finding.is_unstated = true;
        let inferred = match self.analyser.bound(id, Resource::Steps, &deadline) {
            Ok(inferred) => inferred,
            Err(why) => {
                finding.is_unstated = !matches!(why, Unknown::Internal(_));
                return Finding { seconds: started.elapsed().as_secs_f64(), ..finding }
                    .because(self.reason(id, &why));
            }
        };
        let shown = inferred.bound.rounded(&inferred);
        let samples = trial::sample(&self.refuter(), id, &inferred, &shown, is_measured, &deadline);
        finding.seconds = started.elapsed().as_secs_f64();
        if let Some((above, call)) = samples.iter().find(|(point, _)| point.cost > point.bound) {
            let reason = format!(
                "internal error: {call} has steps = {}, above {}; please report this",
                above.cost,
                shown.show(&inferred)
            );
            return Finding { is_unstated: false, ..finding }.because(reason);
        }
        finding = shown.describe(Finding { assumptions: assumed, ..finding }, &inferred);
        finding.assumptions.extend(assumptions(inferred.calls_supplied, inferred.sizes_fit));
        if shown.as_constant().is_some() {
            finding.is_folded = !self.subject.options.shows_constants;
        } else if let Some((text, line)) = self.blame(id, &inferred.cause) {
            finding.details.push(text);
            finding = finding.with("cause", line);
        }
        let costliest = samples
            .iter()
            .max_by(|a, b| a.0.cost.total_cmp(&b.0.cost))
            .map(|sample| shortened(sample.1.clone()));
        if let Some(costliest) = costliest.filter(|_| is_measured) {
            let series: Vec<_> = samples.into_iter().map(|sample| sample.0).collect();
            finding.details.extend(plot::lines(&series));
            finding = finding.with("measured", plot::json(&series, &[], costliest));
        }
        finding
    }

    /// The innermost of the user's places on a way, and the cycle around it.
    fn blame(&self, id: FunctionId, links: &[Link]) -> Option<(String, usize)> {
        let (sources, program) = (self.subject.sources, &self.subject.program);
        let own: Vec<&Link> =
            links.iter().filter(|link| sources[link.span.file].name != LIBRARY_MODULE).collect();
        let (last, before) = own.split_last()?;
        let show = |link: &Link| {
            let what = match link.callee {
                None => "the loop".into(),
                Some(_) if link.is_recursive => "the recursive call".into(),
                Some(callee) => format!("`{}`", program[callee].name),
            };
            format!("{what} at {}", sources.place(link.span, program[id].span))
        };
        let around = before.iter().rfind(|link| link.is_recursive && link.span != last.span);
        let around = around.map(|link| {
            format!(
                ", {} {}",
                if link.callee.is_some() { "for" } else { "in" },
                show(link).replacen("the recursive", "each recursive", 1)
            )
        });
        Some((show(last) + &around.unwrap_or_default(), sources.line(last.span)))
    }

    fn reason(&self, id: FunctionId, why: &Unknown) -> String {
        let (sources, home) = (self.subject.sources, self.subject.program[id].span);
        let blame = |links| self.blame(id, links).map_or("the body".into(), |blamed| blamed.0);
        match why {
            Unknown::Unsupported(why) => {
                let hint = why.hint.as_ref().map_or(String::new(), |hint| format!("; {hint}"));
                format!("{} ({}){hint}", why.message, sources.cite(why.span.unwrap_or(home)))
            }
            Unknown::Recursion(links) => format!("no bound was found for {}", blame(links)),
            Unknown::Size(links) => {
                format!("no bound was found for the size that is paid for by {}", blame(links))
            }
            Unknown::Overflow(span, growth) => format!(
                "it is O({growth}) unless an integer overflows before {}; add a `require` that limits it",
                sources.place(*span, home)
            ),
            Unknown::TooLarge => "it has too many paths, with all that it calls".into(),
            Unknown::Expired(limit) => limit.to_string(),
            Unknown::Internal(why) => format!("internal error: a certificate was refused, since {why}"),
        }
    }
}
