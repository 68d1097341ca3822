//! `run` on C, C++, Rust and LLVM IR: one call in the interpreter, told in the terms of the source.

use std::time::Instant;

use quod_llvm::debug::variables;
use quod_llvm::interpret::{Cost, DirectCall, Machine, Stop};
use quod_llvm::{Program, Role, Symbol};
use quod_report::{Diagnostic, Finding, Span, Verdict};
use serde_json::{Map, json};

use super::{CALL, literals};
use crate::analyses::places::Places;
use crate::compile::{ENTRY, FLUSH, Failure, NOTHING, NOTHING_HIDDEN, PAUSE, Project, RESULT};
use crate::job::Job;
use crate::request::{Call, Compilers};

/// The lines of a backtrace or of output that the text shows.
const LINES_SHOWN: usize = 10;
const UNDEFINED: &str = "undefined-behaviour";
/// How the panics of rustc's checks for undefined behaviour start.
const CHECKS_OF_RUSTC: [&str; 4] = [
    "unsafe precondition(s) violated",
    "null pointer dereference",
    "misaligned pointer dereference",
    "trying to construct an enum from an invalid value",
];

pub fn call(job: &mut Job, project: &Project, asked: &Call) -> Result<Finding, Diagnostic> {
    if asked.semantics.cost_model.is_some() {
        return Err(Diagnostic::general("--cost-model is for Scala"));
    }
    let (started, text) = (Instant::now(), asked.text.trim());
    let whole = Span::new(job.sources.add(CALL, text), 0..text.len());
    let blank = Finding::new(job.sources, whole, text, "result", Verdict::Unknown);
    let compilers = job.request.compilers.clone();
    let (mut finding, is_unsafe) = attempt(job, project, &compilers, text, blank.clone())?;
    if is_unsafe && finding.verdict == Verdict::Measured {
        finding.assumptions.push(NOTHING_HIDDEN.into());
        // rustc has its own checks only in a debug build, whose costs are others.
        if let Project::Crate(_) | Project::Package(_) = project
            && let Ok((checked, _)) =
                attempt(job, project, &Compilers { debug_assertions: true, ..compilers }, text, blank)
            && checked.fields.get("failure").is_some_and(|failure| failure["kind"] == UNDEFINED)
        {
            finding = checked;
        }
    }
    if let Some(reason) = finding.reason.as_ref().filter(|_| finding.verdict == Verdict::Refuted) {
        job.answer.counterexamples.push(crate::Counterexample::of(&finding, text.into(), reason.clone()));
    }
    Ok(Finding { seconds: started.elapsed().as_secs_f64(), ..finding })
}

/// Compiles and runs a call. Also tells whether the code can have undefined behaviour.
fn attempt(
    job: &mut Job,
    project: &Project,
    compilers: &Compilers,
    text: &str,
    blank: Finding,
) -> Result<(Finding, bool), Diagnostic> {
    let program = match project.compile(compilers, project.has_source().then_some(text), job.run) {
        Err(Failure::Expired(reason)) => return Ok((blank.because(reason), false)),
        compiled => compiled?,
    };
    let mut machine = match Machine::new(&program, job.run.deadline(), job.run.memory_bytes) {
        Ok(machine) => machine,
        Err(reason) => return Ok((blank.because(reason), false)),
    };
    if project.has_source() {
        machine.enforce_source_rules();
    }
    let mut runner = Runner { machine, places: Places::new(&program, project), text, finding: blank };
    let _span = tracing::info_span!("interpret").entered();
    if project.has_source() {
        runner.call_of_source(job)?
    } else {
        runner.call_of_ir(job)?
    }
    // A line that has not ended is still in a buffer. If a panic has left that unusable, so it is natively.
    added(&program, FLUSH).for_each(|flush| _ = runner.machine.call_symbol(flush, &[]));
    runner.add_output();
    runner.finding.assumptions.extend(runner.machine.assumptions.iter().map(|&assumption| assumption.into()));
    Ok((runner.finding, text.contains("unsafe") || runner.places.has_unsafe_code(job)))
}

/// The name before the last parentheses, if the text is one call and nothing more.
fn callee(text: &str) -> Option<&str> {
    let (mut outside, mut depth, mut quote, mut is_escaped) = (String::new(), 0, None, false);
    for symbol in text.chars() {
        match (quote, symbol) {
            (Some(_), _) if std::mem::replace(&mut is_escaped, false) => {}
            (Some(_), '\\') => is_escaped = true,
            (Some(open), _) => quote = (symbol != open).then_some(open),
            (None, '"' | '\'') => quote = Some(symbol),
            (None, '(' | '[' | '{') => depth += 1,
            (None, ')' | ']' | '}') => depth -= 1,
            (None, _) if depth == 0 => outside.push(symbol),
            _ => {}
        }
    }
    let is_chain = outside.chars().all(|symbol| symbol.is_alphanumeric() || "_:.<>, ".contains(symbol))
        && text.ends_with(')');
    let path = if outside.trim_end().ends_with('>') { outside.split('<').next()? } else { &outside };
    let name = path
        .trim_end_matches([':', ' '])
        .rsplit([':', '.', ' '])
        .next()
        .filter(|_| is_chain && !path.contains(['<', '>', ',']))?;
    text.rfind(name).map(|at| &text[at..at + name.len()])
}

struct Runner<'p> {
    machine: Machine<'p>,
    places: Places<'p>,
    text: &'p str,
    finding: Finding,
}

/// The functions of the harness with this name.
fn added<'p>(program: &'p Program, name: &'p str) -> impl Iterator<Item = Symbol> + 'p {
    let is_added = move |symbol: &Symbol| {
        program.units[symbol.module].role == Role::Source && program.global(*symbol).name.contains(name)
    };
    program.symbols().filter(is_added).filter(move |symbol| {
        program.module(symbol.module).definition(symbol.global).is_some_and(|place| place.function == name)
            && {
                // A closure in the call goes by the same name.
                !quod_llvm::debug::demangle(&program.global(*symbol).name).contains('{')
            }
    })
}

impl<'p> Runner<'p> {
    fn call_of_ir(&mut self, job: &mut Job) -> Result<(), Diagnostic> {
        let (function, signature, arguments) = literals::read(self.machine.program, self.text)?;
        self.name_after(job, function);
        match self.machine.run(function, &arguments) {
            Ok(value) => self.returned(literals::show(&value, &signature.result), vec![], self.machine.cost),
            Err(stop) => self.stopped(job, *stop),
        }
        Ok(())
    }

    fn call_of_source(&mut self, job: &mut Job) -> Result<(), Diagnostic> {
        let program = self.machine.program;
        let entry = added(program, ENTRY)
            .next()
            .ok_or_else(|| Diagnostic::general("the compiler has left the call out"))?;
        added(program, PAUSE).for_each(|pause| self.machine.pause_at(pause));
        let stop = self
            .machine
            .run(entry, &[])
            .map_or_else(|stop| *stop, |_| Stop::Unknown("the call has left its function".into()));
        let is_named = |function: Symbol| {
            let place = program.module(function.module).definition(function.global);
            place.is_some_and(|place| place.function.rsplit('.').next() == callee(self.text))
        };
        if stop != Stop::Paused {
            let outermost = self.machine.backtrace().map(|frame| frame.0).rev().nth(1);
            outermost.into_iter().for_each(|function| _ = self.name_after(job, function));
            self.stopped(job, stop);
            return Ok(());
        }
        let call = self.machine.direct_calls.iter().rfind(|call| is_named(call.function)).cloned();
        let (call, total) = (call.filter(|call| self.name_after(job, call.function)), self.machine.cost);
        let holder =
            self.machine.position().into_iter().flat_map(|(function, _)| variables(program, function));
        match holder.into_iter().find(|variable| variable.name == RESULT).map(|variable| {
            if variable.type_name() == NOTHING {
                Some("nothing".into())
            } else {
                variable.show(&mut self.machine, false)
            }
        }) {
            Some(Some(result)) => {
                let after = call.as_ref().map_or(vec![], |call| self.mutable_arguments(call));
                self.returned(result, after, call.map_or(total, |call| call.cost));
            }
            Some(None) => self.stopped(job, Stop::Undefined("a return of an uninitialised value".into())),
            None => self.finding.reason = Some("the compiler has not described the result".into()),
        }
        Ok(())
    }

    /// Makes the finding one about this function, if it is the user's.
    fn name_after(&mut self, job: &mut Job, function: Symbol) -> bool {
        let definition = self.places.definition(job, function);
        definition
            .map(|(span, name)| {
                self.finding = Finding::new(job.sources, span, &name, "result", Verdict::Unknown)
            })
            .is_some()
    }

    /// What the callee's references to mutable data lead to now. The IR passes a parameter in any number of pieces,
    /// so the callee is entered again, and run until it has put them together.
    fn mutable_arguments(&mut self, call: &DirectCall) -> Vec<(&'p str, String)> {
        let (machine, mut shown) = (&mut self.machine, vec![]);
        let mut parameters = variables(machine.program, call.function);
        parameters.retain(|variable| variable.is_parameter && variable.is_mutable_reference());
        if !parameters.is_empty() && machine.enter_only(call.function, &call.arguments).is_ok() {
            for parameter in parameters {
                if machine.run_prologue(parameter.ready_at) {
                    shown.extend(parameter.show(machine, false).map(|value| (parameter.name, value)));
                }
            }
        }
        shown
    }

    fn returned(&mut self, result: String, after: Vec<(&str, String)>, cost: Cost) {
        let finding = &mut self.finding;
        (finding.verdict, finding.summary) = (Verdict::Measured, Some(format!("returns {result}")));
        finding.details.extend(after.iter().map(|(name, value)| format!("leaves {name} = {value}")));
        let after: Map<_, _> = after.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        finding.fields.extend([
            ("call".into(), self.text.into()),
            ("result".into(), result.into()),
            ("leaves".into(), after.into()),
        ]);
        self.add_cost(cost);
    }

    fn add_cost(&mut self, Cost { steps, alloc, rec, stack }: Cost) {
        self.finding.details.push(format!("steps = {steps}, alloc = {alloc}, stack = {stack}, rec = {rec}"));
        self.finding
            .fields
            .insert("cost".into(), json!({"steps": steps, "alloc": alloc, "stack": stack, "rec": rec}));
    }

    fn stopped(&mut self, job: &mut Job, stop: Stop) {
        let mut lines = vec![];
        for (function, instruction) in self.machine.backtrace() {
            if lines.len() > LINES_SHOWN {
                break;
            }
            lines.extend(self.places.of(job, function, instruction));
            lines.dedup();
        }
        let place = lines
            .first()
            .map_or(String::new(), |(span, name)| format!(" at {}, in {name}", job.sources.cite(*span)));
        let stop = match stop {
            Stop::Panicked(message) if CHECKS_OF_RUSTC.iter().any(|start| message.starts_with(start)) => {
                Stop::Undefined(message.lines().next().unwrap_or_default().into())
            }
            stop => stop,
        };
        let (kind, message, reason) = match stop {
            Stop::Undefined(what) => (UNDEFINED, what.clone(), format!("undefined behaviour{place}: {what}")),
            Stop::Panicked(message) if message.is_empty() => ("panic", message, format!("a panic{place}")),
            Stop::Panicked(message) => ("panic", message.clone(), format!("a panic{place}: {message}")),
            Stop::Aborted(what) => ("abort", what.clone(), format!("an abort{place}: {what}")),
            Stop::Exited(status) => {
                let status = status as u8;
                (self.finding.verdict, self.finding.summary) =
                    (Verdict::Measured, Some(format!("exits with status {status}{place}")));
                self.finding
                    .fields
                    .extend([("call".into(), self.text.into()), ("status".into(), status.into())]);
                return self.add_cost(self.machine.cost);
            }
            Stop::Expired(limit) => {
                return self.finding.reason = Some(format!("{limit}\nthe run was{place}"))
                    .filter(|_| !place.is_empty())
                    .or(Some(limit.to_string()));
            }
            Stop::Unknown(why) if place.is_empty() => return self.finding.reason = Some(why),
            Stop::Unknown(why) => return self.finding.reason = Some(format!("{why}\nthe run was{place}")),
            Stop::Paused => unreachable!("the caller takes a pause for the call's end"),
        };
        let callers = lines
            .iter()
            .skip(1)
            .map(|(span, name)| format!("called at {}, in {name}", job.sources.cite(*span)));
        self.finding.details.extend(callers);
        let at = lines.first().map_or(self.finding.span, |line| line.0);
        let failure = json!({"kind": kind, "message": message, "file": job.sources[at.file].name, "line": job.sources.line(at)});
        self.finding.fields.extend([("call".into(), self.text.into()), ("failure".into(), failure)]);
        (self.finding.verdict, self.finding.reason) = (Verdict::Refuted, Some(reason));
        self.finding.cause = Some(at);
    }

    fn add_output(&mut self) {
        for (field, bytes) in
            ["stdout", "stderr"].into_iter().zip(&self.machine.output).filter(|stream| !stream.1.is_empty())
        {
            let text = String::from_utf8_lossy(bytes);
            // Escaped, so that the program cannot drive the user's terminal.
            let shown = text
                .lines()
                .take(LINES_SHOWN)
                .map(|line| format!("{field}: {}", line.replace(char::is_control, "\u{fffd}")));
            let more = text
                .lines()
                .count()
                .checked_sub(LINES_SHOWN + 1)
                .map(|more| format!("{field}: and {} more, in --format json", more + 1));
            self.finding.details.extend(shown.chain(more));
            self.finding.fields.insert(field.into(), text.into());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::callee;

    #[test]
    fn only_a_whole_call_has_a_callee() {
        let calls =
            ["f(1)", "a::f (g(\")\"), ')')", "T::new(2).f(&mut [3])", "f::<Vec<u8>>(x)", "f<int, 2>(1 + 2)"];
        calls.into_iter().for_each(|text| assert_eq!(callee(text), Some("f"), "{text}"));
        let others = ["g(1) + f(2)", "-f(1)", "f(1).0", "g(1) < f(2)", "g(1), f(2)", "(f(1))", "N"];
        others.into_iter().for_each(|text| assert_ne!(callee(text), Some("f"), "{text}"));
    }
}
