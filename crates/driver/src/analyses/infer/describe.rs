//! Tells what is known of a function in the terms of its source.

use quod_cfg::FunctionId;
use quod_infer::{Assumption, Claim, Cost, Resource, Summary, Trace, Trial, Unknown, plain_name};
use quod_its::Growth;
use quod_lift::Lifted;
use quod_llvm::debug::variables;
use quod_report::{Diagnostic, Finding, Span, Verdict, plot};
use serde_json::json;

use super::functions::{Function, Instance, unqualified};
use super::judge::{Judged, Ruling};
use crate::Counterexample;
use crate::analyses::places::{Places, call_path};
use crate::job::Job;
use crate::request::Bounds;

pub struct Describer<'a, 'job, 'cache> {
    pub job: &'a mut Job<'job, 'cache>,
    pub places: Places<'a>,
    pub lifted: &'a Lifted<'a>,
    pub asked: &'a Bounds,
}

impl Describer<'_, '_, '_> {
    /// On `steps`, and then on each other resource that it uses.
    pub fn inferred(&mut self, function: &Function, summary: &Summary, judged: &Judged) -> Vec<Finding> {
        let is_used = |resource: &Resource| {
            let is_zero = summary.costs[*resource as usize].as_ref().is_ok_and(|cost| cost.bound.is_zero());
            *resource == Resource::Steps || !is_zero && summary.costs[0].is_ok() && !function.is_async
        };
        let mut findings: Vec<_> = Resource::ALL
            .into_iter()
            .filter(is_used)
            .map(|it| self.found(function, summary, judged, it))
            .collect();
        let others: Vec<&str> = findings[1..]
            .iter()
            .filter(|it| it.verdict == Verdict::Proved)
            .filter_map(|it| it.fields["bound"].as_str())
            .collect();
        let others = Some(others.join(", ")).filter(|text| !text.is_empty());
        findings[0].details.extend(others);
        let is_constant = |it: &Finding| it.fields.get("growth").is_some_and(|growth| growth == "1");
        for finding in &mut findings {
            let is_minor = finding.property != "steps" || is_constant(finding);
            finding.is_unstated = !finding.reason.as_ref().is_some_and(|reason| reason.starts_with(INTERNAL));
            finding.is_folded = is_minor && finding.is_unstated && !self.asked.all;
        }
        findings
    }

    /// The call as the crate's root, or the end of the function's file, would make it.
    fn spelt(&self, function: &Function, arguments: &[String]) -> String {
        let program = self.lifted.source;
        let mut parameters = variables(program, function.symbol).into_iter().filter(|it| it.is_parameter);
        let spell =
            |shown: &String| parameters.next().and_then(|it| it.spell(shown)).unwrap_or(shown.clone());
        format!(
            "{}({})",
            call_path(program, function.symbol),
            Vec::from_iter(arguments.iter().map(spell)).join(", ")
        )
    }

    fn found(
        &mut self,
        function: &Function,
        summary: &Summary,
        judged: &Judged,
        resource: Resource,
    ) -> Finding {
        let blank =
            Finding::new(self.job.sources, function.span, &function.name, resource.name(), Verdict::Unknown);
        let mut finding = Finding { seconds: judged.seconds, ..blank };
        let Cost { bound, cause } = match &summary.costs[resource as usize] {
            _ if function.is_async => {
                return finding.because("an `async fn` runs as it is polled, which is not modelled");
            }
            Ok(cost) => cost,
            Err(why) => {
                finding = finding.because(self.reason(why, function.span));
                finding.cause = why.trace().and_then(|trace| self.innermost(&trace.frames));
                let Some(arguments) = &judged.endless else { return finding };
                let call = call(function, arguments);
                finding.details.push(format!(
                    "{} never ends: its run comes back to the same state",
                    brief_call(function, arguments)
                ));
                let found = Counterexample::of(
                    &finding,
                    self.spelt(function, arguments),
                    format!("{call} never ends"),
                );
                self.job.answer.counterexamples.push(Counterexample { is_endless: true, ..found });
                return finding.with("endless", call);
            }
        };
        let shown = bound.rounded(summary);
        finding = shown.describe(finding, summary);
        if let Some(cause) = cause.as_ref().filter(|_| shown.growth() > Growth::CONSTANT) {
            finding.details.push(self.blame(cause, function.span));
            finding.cause = self.innermost(&cause.frames);
            let line = finding.cause.map(|span| self.job.sources.line(span));
            finding = finding.with("cause", line);
        }
        finding.assumptions = self.assumptions(function, summary);
        let sizes: Vec<&str> =
            bound.variables().iter().map(|var| &*summary.inputs[var.index() as usize].name).collect();
        match &judged.measured[resource as usize] {
            Some(trials) if self.asked.measure => measured(finding, function, trials, &sizes),
            // A picture adds no text, unless a run is above the bound.
            Some(trials) if shown.growth() > Growth::CONSTANT => {
                Finding { details: finding.details.clone(), ..measured(finding, function, trials, &sizes) }
            }
            _ => finding,
        }
    }

    /// One for each stated bound.
    pub fn stated(
        &mut self,
        function: &Function,
        summary: &Summary,
        judged: &Judged,
    ) -> Result<Vec<Finding>, Diagnostic> {
        let Some(stated) = &function.stated else { return Ok(vec![]) };
        if let Err(Unknown::Name(name)) = &summary.costs[0] {
            let line = stated
                .lines
                .iter()
                .find(|&&line| self.job.sources.text(line).contains(name))
                .unwrap_or(&stated.lines[0]);
            let error = Diagnostic::at(
                *line,
                format!("`{name}` is no size or number that `{}` starts with", function.name),
            );
            return Err(error.hint("name a parameter, a field, `v.len()` or `strlen(s)`"));
        }
        let claims = stated.contract.claims.iter().zip(&stated.claims).zip(&judged.rulings);
        let describe = |((claim, span), ruling): ((&Claim, &Span), &Ruling)| {
            let mut finding =
                self.found(function, summary, judged, claim.resource).with("stated", &*claim.text);
            match ruling {
                Ruling::Refuted(Trial { arguments, cost, allowed, .. }) => {
                    let (call, blank) = (call(function, arguments), (vec![], vec![], Default::default()));
                    (finding.verdict, (finding.details, finding.assumptions, finding.fields)) =
                        (Verdict::Refuted, blank);
                    let reason = format!(
                        "{} has {} = {cost}, and the bound allows {}",
                        brief_call(function, arguments),
                        claim.resource.name(),
                        allowed.floor()
                    );
                    finding
                        .summarised(&claim.text)
                        .because(reason)
                        .with("stated", &*claim.text)
                        .with("call", call)
                        .with("cost", *cost)
                }
                _ if finding.verdict == Verdict::Unknown => finding.summarised(&claim.text),
                Ruling::Proved(values) => filled(finding, claim, *span, values),
                Ruling::Open => {
                    let reason =
                        format!("it does not follow from the bound that was found: {}", finding.headline());
                    finding.fields.retain(|field, _| field == "stated");
                    Finding { verdict: Verdict::Unknown, ..finding }.summarised(&claim.text).because(reason)
                }
            }
        };
        Ok(claims.map(describe).collect())
    }

    /// The last of the user's own lines on the way to a place.
    fn innermost(&mut self, frames: &[(FunctionId, Span)]) -> Option<Span> {
        self.last_own(frames).map(|found| found.1)
    }

    fn last_own(&mut self, frames: &[(FunctionId, Span)]) -> Option<(usize, Span)> {
        frames.iter().enumerate().rev().find_map(|(depth, &(function, span))| {
            let (symbol, instruction) =
                (self.lifted.origins[function.index()].symbol, self.lifted.instruction(function, span)?);
            Some((depth, self.places.of(self.job, symbol, instruction).first()?.0))
        })
    }

    /// As the user would call it.
    fn name(&self, function: FunctionId) -> String {
        let symbol = self.lifted.origins[function.index()].symbol;
        let place = self.lifted.source.module(symbol.module).definition(symbol.global);
        place.map_or_else(
            || unqualified(&plain_name(&self.lifted.program[function].name)),
            |place| place.function.replace('.', "::"),
        )
    }

    fn at(&self, span: Option<Span>, home: Span) -> String {
        span.map_or(String::new(), |span| format!(" at {}", self.job.sources.place(span, home)))
    }

    /// What is at a place, on which line, and in which loop.
    fn blame(&mut self, trace: &Trace, home: Span) -> String {
        let (depth, line) = self.last_own(&trace.frames).unzip();
        let around = trace.in_loop.as_deref().and_then(|frames| self.innermost(frames));
        let callee =
            depth.and_then(|depth| trace.frames.get(depth + 1)).map(|frame| frame.0).or(trace.callee);
        let what = match callee {
            Some(_) if trace.is_recursive => "the recursive call".into(),
            Some(callee) => format!("`{}`", self.name(callee)),
            None if around == line => "the loop".into(),
            None => "the code".into(),
        };
        let within = around
            .filter(|_| around != line)
            .map(|span| format!(", in the loop{}", self.at(Some(span), home)));
        format!("{what}{}{}", self.at(line, home), within.unwrap_or_default())
    }

    fn reason(&mut self, why: &Unknown, home: Span) -> String {
        let mut blame = |trace| self.blame(trace, home);
        match why {
            Unknown::Loop(trace) => format!("no bound was found for {}", blame(trace)),
            Unknown::Cost(trace) => {
                format!("no bound was found for the size that is paid for by {}", blame(trace))
            }
            Unknown::Callee(trace) => format!("it calls a function that has no bound: {}", blame(trace)),
            Unknown::External(trace) => {
                let place = blame(trace);
                let callee = trace.callee.map(|id| plain_name(&self.lifted.program[id].name));
                if callee.as_deref() == Some(quod_generics::GENERIC_METHOD) {
                    return format!("a generic method of a type parameter may run any of your code: {place}");
                }
                format!(
                    "{} has no body here and no summary: {place}",
                    callee.map_or("a callee".into(), |name| format!("`{name}`"))
                )
            }
            Unknown::Precondition(trace) => format!("a precondition is not proved for {}", blame(trace)),
            Unknown::Unsupported(trace, why) => format!("{why}: {}", blame(trace)),
            Unknown::Name(name) => format!("`{name}` stands for nothing"),
            Unknown::Untrustworthy => "a bound that is assumed must be one that cannot be negative".into(),
            Unknown::TooLarge => "it is too large, with all that it calls".into(),
            Unknown::Expired(limit) => limit.to_string(),
            Unknown::Internal(why) => format!("{INTERNAL}the checker refused a step, since {why}"),
        }
    }

    fn assumptions(&mut self, function: &Function, summary: &Summary) -> Vec<String> {
        let required = function.stated.iter().flat_map(|stated| stated.contract.preconditions());
        let (mut texts, mut overflows): (Vec<String>, _) = (required.map(String::from).collect(), vec![]);
        texts.extend(
            (function.instance == Instance::General)
                .then(|| "values of a type parameter count as 8 bytes and number under 2^60".into()),
        );
        for assumption in &summary.assumptions {
            texts.push(match assumption {
                Assumption::Supplied => "a call into code that the caller supplies is one step".into(),
                Assumption::Acyclic => {
                    "no chain of nodes is a ring, and a shared node counts for each way to it".into()
                }
                Assumption::InBounds => "an access outside an object ends the run".into(),
                Assumption::Trusted(id) => format!("the bound that is stated for `{}`", self.name(*id)),
                Assumption::Note(note) => (*note).into(),
                Assumption::NoOverflow(frames) => {
                    overflows.push(self.innermost(frames).unwrap_or(function.span));
                    continue;
                }
            });
        }
        overflows.sort();
        overflows.dedup();
        let lines: Vec<String> =
            overflows.iter().map(|&span| self.job.sources.place(span, function.span)).collect();
        texts.extend(
            (!lines.is_empty()).then(|| format!("an overflow at {} ends the run", lines.join(" or "))),
        );
        texts
    }
}

const INTERNAL: &str = "internal error: ";

fn call(function: &Function, arguments: &[String]) -> String {
    format!("{}({})", function.name.replace('.', "::"), arguments.join(", "))
}

/// For the text. JSON has the whole call.
fn brief_call(function: &Function, arguments: &[String]) -> String {
    const MAX_LETTERS: usize = 40;
    let brief = |text: &String| match text.char_indices().nth(MAX_LETTERS) {
        Some((end, _)) => format!("{} ...{}", text[..end].trim_end(), text.chars().last().unwrap_or(' ')),
        None => text.clone(),
    };
    call(function, &arguments.iter().map(brief).collect::<Vec<_>>())
}

/// A stated bound that is proved, with values in its holes.
fn filled(finding: Finding, claim: &Claim, span: Span, values: &[quod_math::Ratio]) -> Finding {
    let (mut text, start) = (claim.text.clone(), span.range().start);
    let holes = || claim.holes.iter().zip(values.iter().map(ToString::to_string));
    holes().rev().for_each(|(hole, value)| text.replace_range(hole.clone(), &value));
    let filling = |(hole, value): (&std::ops::Range<usize>, _)| json!({"start": start + hole.start, "end": start + hole.end, "value": value});
    let fillings: Vec<_> = holes().map(filling).collect();
    let finding = finding.summarised(&text).with("bound", text);
    if fillings.is_empty() { finding } else { finding.with("fillings", fillings) }
}

/// `sizes` are those that the bound mentions.
fn measured(mut finding: Finding, function: &Function, trials: &[Trial], sizes: &[&str]) -> Finding {
    if let Some(above) = trials.iter().find(|trial| trial.cost as f64 > trial.allowed * (1.0 + 1e-9)) {
        let reason = format!(
            "{INTERNAL}{} costs {}, above {}; please report this",
            call(function, &above.arguments),
            above.cost,
            finding.headline()
        );
        (finding.verdict, finding.summary, finding.fields) = (Verdict::Unknown, None, Default::default());
        return finding.because(reason);
    }
    let Some(worst) = trials.iter().max_by_key(|trial| trial.cost) else {
        finding.details.push("not measured: no input could be made on which it returns".into());
        return finding;
    };
    let series: Vec<_> = trials
        .iter()
        .map(|it| plot::Point { size: it.size, cost: it.cost as f64, bound: it.allowed })
        .collect();
    finding.details.extend(plot::lines(&series));
    let mut measured = plot::json(&series, &[], call(function, &worst.arguments));
    measured["axis"] = match sizes {
        _ if !trials.iter().all(|trial| trial.is_on_axis) => "size of the input".into(),
        [only] => (*only).into(),
        _ => format!("max({})", sizes.join(", ")).into(),
    };
    finding.with("measured", measured)
}
