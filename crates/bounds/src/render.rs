//! Puts outcomes into words and JSON fields.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use quod_cfg::FailureKind;
use quod_cfg::machine::{Failure, Phase};
use quod_ir::{
    Comparison, Cost, Expr, ExprKind, Function, FunctionId, LIBRARY_MODULE, Op, Pattern, Program, Resource,
    Type, Value, show_call, show_call_with, show_value,
};
use quod_math::Rational;
use quod_report::{Finding, Sources, Span, Verdict};
use serde_json::{Map, json};

use crate::fillings::Widths;
use crate::inputs::Input;
use crate::knowledge::HoleValues;
use crate::outcome::{Bound, Outcome, Status};
use crate::refute::Counterexample;
use crate::subject::Subject;

/// `@memoize` is only a mark to scalac, so a cost that counts on hits needs a table that the user writes.
pub const TABLES: &str = "each @memoize function has a table";

/// The JVM compares closures by identity.
const EQUAL_CLOSURES: &str = "closures of one function on equal values are equal";

const PURE_CLOSURES: &str = "closures from outside are pure and return";
const STARTS: &str = "starts without failing";
const FLAT_EQUALITY: &str = "`==` on recursive data is one operator, though it recurses on the JVM";
const ERASED: &str = "`ensuring` is erased, so that a call under it can be a tail call";
const UNCHECKED: &str = "a call in a postcondition does not check that postcondition again";
const SUPPLIED_ORDER: &str =
    "a comparison that the caller supplies is one step, is pure, and is the only one on its type";

/// The source text on one line, without comments.
fn squeezed(text: &str) -> String {
    text.lines()
        .flat_map(|line| line.split("//").next().unwrap_or_default().split_whitespace())
        .collect::<Vec<_>>()
        .join(" ")
}

pub fn excerpt(sources: &Sources, span: Span) -> String {
    shortened(squeezed(sources.text(span)))
}

pub fn shortened(text: String) -> String {
    const MAX_BYTES: usize = 90;
    if text.len() <= MAX_BYTES {
        text
    } else {
        format!("{} ...", &text[..text.floor_char_boundary(MAX_BYTES)])
    }
}

/// Where a clause's holes stand, in order, with their values.
pub fn fillings<'v>(clause: &Expr, values: &'v HoleValues) -> Vec<(Span, &'v Rational)> {
    let mut found = vec![];
    clause.walk(&mut |expr| {
        if let ExprKind::Hole(hole) = expr.kind {
            found.extend(values.get(&hole).map(|value| (expr.span, value)));
        }
    });
    found.sort();
    found.dedup();
    found
}

/// The clause as the user wrote it, with its holes filled.
fn filled(sources: &Sources, clause: &Expr, values: &HoleValues) -> String {
    let (source, mut at) = (&sources[clause.span.file].text, clause.span.start as usize);
    let mut text = String::new();
    for (span, value) in fillings(clause, values) {
        if span.file != clause.span.file || (span.start as usize) < at || span.end > clause.span.end {
            continue;
        }
        text.push_str(&source[at..span.start as usize]);
        match text.trim_end().strip_suffix('+').filter(|_| *value < Rational::ZERO) {
            Some(before) => text = format!("{before}- {}", -value),
            None if *value < Rational::ZERO && text.trim_end().ends_with('-') => {
                text += &format!("({value})")
            }
            None => text.push_str(&value.to_string()),
        }
        at = span.end as usize;
    }
    squeezed(&(text + &source[at..clause.span.end as usize]))
}

pub struct Renderer<'a> {
    subject: &'a Subject<'a>,
    /// For each group, what it and all that it mentions assume.
    assumptions: Mutex<Vec<Option<Arc<BTreeSet<String>>>>>,
    /// Each function, with each that its postcondition calls.
    postcondition_calls: Vec<(FunctionId, FunctionId)>,
}

impl<'a> Renderer<'a> {
    pub fn new(subject: &'a Subject<'a>) -> Self {
        let mut postcondition_calls = vec![];
        for id in subject.program.function_ids() {
            let mut note = |expr: &Expr| {
                postcondition_calls.extend(subject.callees(id, expr).into_iter().map(|callee| (id, callee)))
            };
            subject.program[id].ensures.iter().for_each(|clause| clause.walk(&mut note));
        }
        Renderer { subject, assumptions: Mutex::new(vec![None; subject.groups.len()]), postcondition_calls }
    }

    pub fn findings(&self, id: FunctionId, outcomes: &[OnceLock<Outcome>]) -> Vec<Finding> {
        let (sources, function) = (self.subject.sources, &self.subject.program[id]);
        let outcome = outcomes[id.index()].get().expect("a reported function is analysed");
        let assumptions = self.assumed(
            self.subject.group_of[id.index()],
            outcomes,
            &mut self.assumptions.lock().unwrap_or_else(PoisonError::into_inner),
        );
        let finding = |property: &str, status: &Status| {
            let mut finding = self.with_status(
                Finding::new(sources, function.span, &function.name, property, Verdict::Proved),
                id,
                status,
            );
            if matches!(status, Status::Unknown(doubt) if doubt.is_out_of_time && doubt.is_final)
                && let Some(callee) = self.refuted_callee(id, outcomes)
            {
                finding = finding.because(format!(
                    "the time limit was reached, and the contract of `{callee}` is refuted; mend that first"
                ));
            }
            let applies = |assumption: &&String| {
                let is_bound = !["contract", "termination"].contains(&property);
                status.is_proved()
                    && (is_bound || **assumption != TABLES)
                    && (property == "stack" || **assumption != ERASED)
                    && (["stack", "depth"].contains(&property) || **assumption != FLAT_EQUALITY)
                    || finding.verdict == Verdict::Refuted
                        && ["shared-lazy-vals", EQUAL_CLOSURES].contains(&assumption.as_str())
            };
            finding.assumptions = assumptions.iter().filter(applies).cloned().collect();
            Finding { seconds: outcome.seconds, ..finding }
        };
        let is_vouched_for = function.attributes.trusted.is_some() && self.subject[id].unsupported.is_none();
        let ends = match self.endless_postcondition(id, outcomes) {
            Some(owner) if outcome.termination.is_proved() => Status::hopeless(format!(
                "the postcondition of `{owner}` calls a function that is not proved to terminate"
            )),
            _ => outcome.termination.clone(),
        };
        let mut contract = if is_vouched_for { Status::Proved } else { ends.clone() };
        let (templates, bounds): (Vec<&Bound>, Vec<&Bound>) =
            outcome.bounds.iter().partition(|bound| bound.resources.is_empty());
        [&outcome.safety, &outcome.contract]
            .into_iter()
            .chain(templates.iter().map(|bound| &bound.status))
            .for_each(|status| contract.merge(status.clone()));
        let is_refuted = |start: &&FunctionId| {
            outcomes[start.index()]
                .get()
                .is_some_and(|outcome| outcome.statuses().any(|status| matches!(status, Status::Refuted(_))))
        };
        if let Some(&start) = self.subject.unchecked_starts(id).iter().find(is_refuted) {
            let start = &self.subject.program[start];
            let place = sources.place(start.span, function.span);
            contract.merge(Status::hopeless(format!(
                "`{}` may not start, as its initialiser at {place} is refuted",
                start.module
            )));
        }
        let doubtful = if contract.is_proved() { self.doubtful_postconditions(id, outcomes) } else { vec![] };
        if let Some((callee, _)) = doubtful.iter().find(|it| matches!(it.1, Status::Refuted(_))) {
            contract = Status::hopeless(format!("it may call `{callee}`, whose postcondition is refuted"));
        }
        let mut first = finding("contract", &contract);
        let assumed = doubtful.iter().filter(|_| contract.is_proved());
        first.assumptions.extend(assumed.map(|(callee, _)| format!("the postcondition of `{callee}` holds")));
        if contract.is_proved() && !templates.is_empty() {
            let holes: HoleValues = templates.iter().flat_map(|bound| bound.holes.clone()).collect();
            first = self.with_holes(
                first,
                id,
                &templates.iter().flat_map(|bound| bound.clauses.clone()).collect::<Vec<_>>(),
                &holes,
            );
        }
        if outcome.vacuous && contract.is_proved() {
            first.warnings.push("no arguments meet the precondition".into());
        }
        if !outcome.inferred.is_empty() && outcome.termination.is_proved() {
            first = first.with("inferred", outcome.inferred.clone());
        }
        let ends = match outcome.may_wrap_for_ever && ends.is_proved() {
            true => Status::hopeless(
                "it ends unless an integer overflows; prove its contract, which rules that out",
            ),
            false
                if ends.is_proved()
                    && let Some(message) = self.message_that_may_run(id, outcome) =>
            {
                Status::hopeless(format!(
                    "it ends unless a check fails and the message at {} runs for ever; prove its contract, which rules that out",
                    sources.place(message, function.span)
                ))
            }
            false => ends,
        };
        let mut termination = finding("termination", &ends);
        if !outcome.measures.is_empty() {
            termination = termination.with("measures", outcome.measures.clone());
        }
        termination.assumptions.extend(outcome.termination_assumes.iter().cloned());
        let mut findings = vec![first, termination];
        for (bound, resource) in bounds
            .into_iter()
            .flat_map(|bound| bound.resources.iter().map(move |&resource| (bound, resource)))
        {
            let is_about = |index: &usize| {
                function.ensures[*index].resources().is_empty()
                    || function.ensures[*index].resources().contains(&resource)
            };
            let clauses: Vec<usize> = bound.clauses.iter().copied().filter(is_about).collect();
            let mut finding = finding(resource.name(), &bound.status);
            finding.assumptions.extend(BTreeSet::from_iter(bound.assumptions.clone()));
            findings.push(self.with_holes(finding, id, &clauses, &bound.holes));
        }
        findings
    }

    /// The other functions that `id` reaches, whose postconditions the JVM checks and are not proved.
    fn doubtful_postconditions<'o>(
        &self,
        id: FunctionId,
        outcomes: &'o [OnceLock<Outcome>],
    ) -> Vec<(&str, &'o Status)> {
        let program = &self.subject.program;
        let is_reached = LazyCell::new(|| crate::analysis::closure(&self.subject.mentions, [id]));
        let doubtful = |other: FunctionId| {
            let status = &outcomes[other.index()].get()?.contract;
            let is_checked = program[other].attributes.checks_postcondition;
            (other != id && is_checked && !status.is_proved() && is_reached[other.index()])
                .then_some((&*program[other].name, status))
        };
        program.function_ids().filter_map(doubtful).collect()
    }

    /// A function that `id` reaches, and whose postcondition may not end. The JVM evaluates it at each call.
    fn endless_postcondition(&self, id: FunctionId, outcomes: &[OnceLock<Outcome>]) -> Option<&str> {
        let (subject, program) = (self.subject, &self.subject.program);
        let is_partial = |callee: &FunctionId| {
            outcomes[callee.index()].get().is_some_and(|outcome| !outcome.termination.is_proved())
        };
        let is_reached = LazyCell::new(|| crate::analysis::closure(&subject.mentions, [id]));
        let mut all = self.postcondition_calls.iter();
        let &(owner, _) = all.find(|(owner, callee)| is_partial(callee) && is_reached[owner.index()])?;
        Some(&program[owner].name)
    }

    /// The message, which has code, of a check that `id` reaches and is not proved to pass.
    fn message_that_may_run(&self, id: FunctionId, outcome: &Outcome) -> Option<Span> {
        let (subject, program) = (self.subject, &self.subject.program);
        let body = program[id].body.iter().filter(|_| !outcome.safety.is_proved());
        let ensures = program[id].ensures.iter().filter(|_| !outcome.statuses().all(Status::is_proved));
        let mut found = None;
        subject.graph.explore(program, body.chain(ensures), |expr| {
            let is_message = |callee: &FunctionId| program[*callee].attributes.is_message;
            found =
                found.or(subject.graph.callees(program, expr).iter().any(is_message).then_some(expr.span));
            true
        });
        found
    }

    /// A proof that lacks a callee's false postcondition is unlikely to come with more time.
    fn refuted_callee(&self, id: FunctionId, outcomes: &[OnceLock<Outcome>]) -> Option<&str> {
        let (program, is_reached) =
            (&self.subject.program, crate::analysis::closure(&self.subject.mentions, [id]));
        let is_refuted = |other: &FunctionId| {
            outcomes[other.index()]
                .get()
                .is_some_and(|outcome| matches!(outcome.contract, Status::Refuted(_)))
        };
        let callee = program
            .function_ids()
            .filter(|&other| other != id && is_reached[other.index()])
            .find(is_refuted)?;
        Some(&program[callee].name)
    }

    /// What an inferred bound assumes of the code that it can reach.
    pub fn assumed_of_costs(&self, id: FunctionId, outcomes: &[OnceLock<Outcome>]) -> Vec<String> {
        let mut known = self.assumptions.lock().unwrap_or_else(PoisonError::into_inner);
        let all = self.assumed(self.subject.group_of[id.index()], outcomes, &mut known);
        let is_of_proofs = |text: &str| {
            ["termination", "shared-lazy-vals", PURE_CLOSURES, ERASED, FLAT_EQUALITY, UNCHECKED]
                .contains(&text)
                || text.ends_with(STARTS)
        };
        all.iter().filter(|text| !is_of_proofs(text)).cloned().collect()
    }

    fn with_holes(
        &self,
        mut finding: Finding,
        id: FunctionId,
        clauses: &[usize],
        values: &HoleValues,
    ) -> Finding {
        let (sources, function) = (self.subject.sources, &self.subject.program[id]);
        let clauses: Vec<&Expr> = clauses.iter().map(|&index| &function.ensures[index]).collect();
        let text =
            clauses.iter().map(|clause| filled(sources, clause, values)).collect::<Vec<_>>().join(" && ");
        if finding.verdict != Verdict::Proved {
            return finding.summarised(text);
        }
        let mut holes: Vec<usize> = clauses.iter().flat_map(|clause| clause.holes()).collect();
        holes.sort_by_key(|&hole| function.holes[hole].0);
        holes.dedup();
        let widths = Widths::of(&function.ensures);
        let place = |(span, value): (Span, &Rational)| {
            let wide = widths.wide.contains(&span);
            json!({"start": span.start, "end": span.end, "value": value.to_string(), "wide": wide})
        };
        let mut places: Vec<_> =
            clauses.iter().flat_map(|clause| fillings(clause, values)).map(place).collect();
        if let Some(span) =
            widths.fragile.filter(|_| self.subject.options.integer_holes && !places.is_empty())
        {
            let part = excerpt(sources, span);
            finding
                .warnings
                .push(format!("the constants cannot be written in, as `{part}` could then overflow"));
            places.clear();
        }
        let holes: Vec<String> = holes.iter().map(|hole| values[hole].to_string()).collect();
        finding.summarised(&text).with("bound", text).with("holes", holes).with("fillings", places)
    }

    fn with_status(&self, mut finding: Finding, id: FunctionId, status: &Status) -> Finding {
        match status {
            Status::Proved => finding,
            Status::Unknown(doubt) => {
                if !doubt.path.is_empty() {
                    let lines: Vec<String> = doubt.path.iter().map(usize::to_string).collect();
                    finding.details.push(format!(
                        "the proof breaks on the path through line{} {}",
                        if lines.len() > 1 { "s" } else { "" },
                        lines.join(", ")
                    ));
                    finding = finding.with("path", doubt.path.clone());
                }
                let mut reason = doubt.reason.clone();
                if let Some(suggestion) = &doubt.suggestion {
                    reason.push_str(&format!("; try `{suggestion}`"));
                    finding = finding.with("suggestion", suggestion.clone());
                }
                Finding { verdict: Verdict::Unknown, ..finding }.because(reason)
            }
            Status::Refuted(counterexample) => match &**counterexample {
                Counterexample::Fails(input, failure) => {
                    self.with_failure(Finding { verdict: Verdict::Refuted, ..finding }, id, input, failure)
                }
                Counterexample::OutOfOrder(calls) => {
                    let program = &self.subject.program;
                    let [low, high] = calls.each_ref().map(|(input, result)| {
                        (show_call(program, id, &input.args), show_value(program, &[], result))
                    });
                    let reason =
                        format!("it is not monotonic: {} is {}, but {} is {}", low.0, low.1, high.0, high.1);
                    let counterexample = json!({"call": low.0, "result": low.1, "larger_call": high.0, "larger_result": high.1});
                    Finding { verdict: Verdict::Refuted, ..finding }
                        .because(reason)
                        .with("counterexample", counterexample)
                }
            },
        }
    }

    fn with_failure(&self, finding: Finding, id: FunctionId, input: &Input, failure: &Failure) -> Finding {
        let (sources, program) = (self.subject.sources, &self.subject.program);
        let (function, show) = (&program[id], |value: &Value| show_value(program, &input.arrays, value));
        let call = show_call_with(program, &input.arrays, id, &input.args);
        let inputs: Map<String, _> = function
            .params
            .iter()
            .zip(&input.args)
            .map(|(&param, arg)| (function[param].name.clone(), show(arg).into()))
            .collect();
        let place = if failure.kind == FailureKind::Precondition {
            failure.called_at.unwrap_or(failure.span)
        } else {
            failure.span
        };
        let place = if place == Span::default() { function.span } else { place };
        let mut fields = json!({"call": call, "inputs": inputs, "failure": failure.kind.describe(), "file": sources[place.file].name, "line": sources.line(place)});
        let mut story = call;
        if input.cache.size() > 0 {
            let cache = show(&Value::Cache(Arc::new(input.cache.clone())));
            story.push_str(&format!(", with {cache} cached,"));
            fields["cache"] = cache.into();
        }
        if let Some((result, cost)) = &failure.outcome {
            let resource = Resource::stated()
                .find(|resource| resource.name() == finding.property)
                .unwrap_or(Resource::Steps);
            let result = match self.subject.graph.holds_array(program, function.result_type()) {
                true => "a value with an array".into(),
                false => show(result),
            };
            story.push_str(&format!(
                " returns {result} with {} = {}, and",
                resource.name(),
                cost.of(resource)
            ));
            (fields["result"], fields["cost"]) = (result.into(), costs(cost));
        } else {
            story.push_str(" fails:");
        }
        let holds_array = |&param: &quod_ir::VarId| {
            self.subject.graph.holds_array(program, &program[failure.function][param].ty)
        };
        // The arrays of the run are gone.
        let inner = match program[failure.function].params.iter().any(holds_array) {
            true => format!("`{}`", program[failure.function].name),
            false => show_call(program, failure.function, &failure.args),
        };
        let at = sources.place(place, function.span);
        let event = match failure.kind {
            FailureKind::Postcondition => format!("`{}` is false", excerpt(sources, failure.span)),
            FailureKind::Precondition => format!("{at} calls {inner}, against its precondition"),
            FailureKind::CacheChanged => "it adds to the cache, though it is marked @invstate".into(),
            kind if failure.called_at.is_some() || failure.phase == Phase::Postcondition => {
                format!("{} at {at}, in {inner}", kind.describe())
            }
            kind => format!("{} at {at}", kind.describe()),
        };
        finding.because(format!("{story} {event}")).with("counterexample", fields)
    }

    fn assumed(
        &self,
        group: usize,
        outcomes: &[OnceLock<Outcome>],
        known: &mut [Option<Arc<BTreeSet<String>>>],
    ) -> Arc<BTreeSet<String>> {
        if let Some(assumptions) = &known[group] {
            return assumptions.clone();
        }
        let (subject, program) = (self.subject, &self.subject.program);
        let mut all = BTreeSet::new();
        for &id in &subject.groups[group] {
            let function = &program[id];
            all.extend(function.attributes.trusted.as_ref().filter(|_| !function.attributes.is_gap).map(
                |annotation| match function.module == LIBRARY_MODULE {
                    true => SUPPLIED_ORDER.into(),
                    false => format!("{annotation} {}", function.name),
                },
            ));
            all.extend(
                outcomes[id.index()]
                    .get()
                    .is_some_and(|outcome| outcome.assumes_termination)
                    .then(|| "termination".into()),
            );
            let is_doubtful = |start: &&FunctionId| {
                !outcomes[start.index()]
                    .get()
                    .is_some_and(|outcome| outcome.statuses().all(Status::is_proved))
            };
            let doubtful = subject.unchecked_starts(id).iter().filter(is_doubtful);
            all.extend(doubtful.map(|&start| format!("`{}` {STARTS}", program[start].module)));
            all.extend(
                (function.attributes.erases_contracts && subject.runs[id.index()].contains(&id))
                    .then(|| ERASED.into()),
            );
            let calls_itself =
                |expr: &Expr| matches!(expr.kind, ExprKind::Op(Op::Call(callee), _) if callee == id);
            all.extend(
                (function.attributes.erases_contracts
                    && !function.attributes.checks_postcondition
                    && function.ensures.iter().any(|clause| clause.contains(calls_itself)))
                .then(|| UNCHECKED.into()),
            );
            let compares_deeply = |expr: &Expr| matches!(&expr.kind, ExprKind::Op(Op::Compare(_), operands) if program.is_recursive(&operands[0].ty));
            let has_deep_equality = function.body.as_ref().is_some_and(|body| body.contains(compares_deeply));
            all.extend(has_deep_equality.then(|| FLAT_EQUALITY.into()));
            all.extend(function.attributes.needs_table.then(|| TABLES.into()));
            all.extend(
                function
                    .attributes
                    .sizes_fit
                    .then(|| "the sizes of Scala's sequences, and sums of those, fit an Int".into()),
            );
            if subject[id].helper.is_none() {
                all.extend(
                    open_classes(program, function).map(|class| format!("`{class}` has no other subclass")),
                );
            }
            let is_lazy = |ty: &Type| matches!(ty, &Type::Data(data) if program[data].constructors.iter().any(|&ctor| program[ctor].has_identity));
            let mut note = |expr: &Expr| {
                let compares =
                    program.compares_closures(expr) || matches!(expr.kind, ExprKind::Op(Op::IsClosure(_), _));
                all.extend(compares.then(|| EQUAL_CLOSURES.into()));
                let assumption = match &expr.kind {
                    ExprKind::Op(Op::Apply, operands) if subject.open_types.contains(&operands[0].ty) => {
                        PURE_CLOSURES
                    }
                    ExprKind::Op(Op::Compare(Comparison::Equal | Comparison::NotEqual), operands)
                        if matches!(operands[0].ty, Type::Opaque(_))
                            && !function
                                .ensures
                                .iter()
                                .any(|clause| clause.contains(|other| std::ptr::eq(other, expr))) =>
                    {
                        "`==` on a type parameter takes one step"
                    }
                    _ if subject.options.shared_lazy_vals && is_lazy(&expr.ty) => "shared-lazy-vals",
                    _ => return,
                };
                all.insert(assumption.into());
            };
            function.exprs().filter(|_| subject[id].helper.is_none()).for_each(|expr| expr.walk(&mut note));
            for other in subject.mentions[id.index()]
                .iter()
                .map(|other| subject.group_of[other.index()])
                .filter(|&other| other != group)
            {
                all.extend(self.assumed(other, outcomes, known).iter().cloned());
            }
        }
        known[group].insert(Arc::new(all)).clone()
    }
}

/// The classes that are not sealed, and whose cases `function` tells apart: by a match, by `==`, or by calling a method.
fn open_classes<'p>(program: &'p Program, function: &'p Function) -> impl Iterator<Item = &'p String> {
    let is_one_case = |value: &Expr| match value.kind {
        ExprKind::Var(var) => function[var].narrowed.as_ref().is_some_and(|ctors| ctors.len() == 1),
        _ => matches!(value.kind, ExprKind::Op(Op::Construct(_), _)),
    };
    let is_method =
        |callee: &Function| callee.params.first().is_some_and(|&first| callee[first].name == "this");
    let mut found = vec![];
    let mut note = |expr: &Expr| match &expr.kind {
        ExprKind::Match(_, cases) => cases.iter().for_each(|case| {
            case.pattern.walk(&mut |pattern| {
                if let Pattern::Constructor(ctor, _) = pattern {
                    found.push(program[*ctor].data);
                }
            })
        }),
        ExprKind::Op(Op::Compare(_) | Op::Same, operands) => {
            found.extend(program.data_within(&operands[0].ty))
        }
        ExprKind::Op(Op::Call(callee), operands)
            if is_method(&program[*callee]) && !is_one_case(&operands[0]) =>
        {
            found.extend(if let Type::Data(data) = operands[0].ty { Some(data) } else { None })
        }
        _ => {}
    };
    function.exprs().for_each(|root| root.walk(&mut note));
    found.into_iter().filter_map(|data| program[data].open.as_ref())
}

pub fn costs(cost: &Cost) -> serde_json::Value {
    let amount = |resource: Resource| {
        i64::try_from(cost.of(resource))
            .map_or_else(|_| cost.of(resource).to_string().into(), serde_json::Value::from)
    };
    Resource::ALL
        .into_iter()
        .map(|resource| (resource.name().to_owned(), amount(resource)))
        .collect::<Map<_, _>>()
        .into()
}
