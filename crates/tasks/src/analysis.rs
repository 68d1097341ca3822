//! From a program and options to findings.

use std::time::Instant;

use quod_ir::{FunctionId, Program};
use quod_nets::{Net, Target};
use quod_report::{Diagnostic, Finding, Run, Sources, Verdict};
use serde_json::{Map, Value, json};

use crate::concrete::lasso::{Goal, Lasso, Shown};
use crate::concrete::{Ending, History, Pause, Runner, trace};
use crate::decide::{self, Answer, Case, Proof};
use crate::meter::Meter;
use crate::model::{Place, Purpose};
use crate::subject::Subject;

/// What is to be shown of every schedule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Property {
    /// No run fails.
    Safety,
    /// Some number bounds the pending tasks.
    Bounded,
    /// No run is infinite.
    Termination,
    /// No handler runs for ever, and no fair run is infinite.
    FairTermination,
    /// No fair infinite run leaves a task pending for ever.
    NoStarvation,
    /// No run stops while something still waits.
    NoHang,
}

impl Property {
    /// Each of them.
    pub const ALL: [Property; 6] = [
        Property::Safety,
        Property::Bounded,
        Property::Termination,
        Property::FairTermination,
        Property::NoStarvation,
        Property::NoHang,
    ];

    /// As `--check` spells it.
    pub fn name(self) -> &'static str {
        match self {
            Property::Safety => "safety",
            Property::Bounded => "bounded",
            Property::Termination => "termination",
            Property::FairTermination => "fair-termination",
            Property::NoStarvation => "no-starvation",
            Property::NoHang => "no-hang",
        }
    }
}

/// How answers are sought.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Method {
    /// By the net, and by running schedules.
    #[default]
    Both,
    /// Every proof comes from the net, and so does every counterexample to safety.
    Nets,
    /// Only run schedules, as a testing tool does. It proves what has finitely many configurations.
    Explore,
}

/// What the user can ask about an asynchronous program.
#[derive(Clone, Debug)]
pub struct Options {
    /// What to check.
    pub properties: Vec<Property>,
    /// The first task: `f` or `Object.f`. Each object that has it is a program.
    pub entry: String,
    /// How to check it.
    pub method: Method,
    /// Ends each question after this much work in its searches for loops and rankings, as if its time were up.
    pub steps: Option<u64>,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            properties: vec![Property::Safety],
            entry: "main".into(),
            method: Method::default(),
            steps: None,
        }
    }
}

/// One finding for each program and property.
pub fn analyse(
    program: &Program,
    sources: &Sources,
    options: &Options,
    run: &Run,
) -> Result<Vec<Finding>, Vec<Diagnostic>> {
    Ok(analyse_from(&entries(program, options)?, program, sources, options, run))
}

/// As [`analyse`], from functions with no parameters in place of the options' entry.
pub fn analyse_from(
    entries: &[FunctionId],
    program: &Program,
    sources: &Sources,
    options: &Options,
    run: &Run,
) -> Vec<Finding> {
    let subjects: Vec<Subject> = entries.iter().map(|&entry| Subject::new(program, entry)).collect();
    let questions: Vec<_> =
        subjects.iter().flat_map(|subject| options.properties.iter().map(move |&p| (subject, p))).collect();
    run.observer.planned(questions.len());
    let each = Run { jobs: (run.jobs / questions.len().max(1)).max(1), ..run.clone() };
    run.map(&questions, |&(subject, property)| {
        let (started, (deadline, stop)) = (Instant::now(), run.deadline().stoppable());
        let mut runner = Runner::new(subject);
        runner.meter = Meter::new(options.steps, stop);
        let case = Case { subject, runner: &runner, sources, run: &each, deadline, method: options.method };
        let refused = subject.refusal.as_ref().map(|why| Answer::Unknown(case.cite(why)));
        let answer = refused.unwrap_or_else(|| match property {
            Property::Safety => decide::safety::decide(&case),
            Property::Bounded => decide::bounded::decide(&case),
            Property::Termination => decide::liveness::decide(&case, Goal::Endless),
            Property::FairTermination => decide::liveness::decide(&case, Goal::FairEndless),
            Property::NoStarvation => decide::liveness::decide(&case, Goal::Starvation),
            Property::NoHang => decide::hang::decide(&case),
        });
        let finding =
            Finding { seconds: started.elapsed().as_secs_f64(), ..finding(&case, property, answer) };
        run.observer.found(&finding);
        finding
    })
}

/// The net of the one program, with all its tasks. Its targets are the failures, and the places past which it does
/// not follow a run. Dynamic names are forgotten.
pub fn net(
    program: &Program,
    sources: &Sources,
    options: &Options,
    run: &Run,
) -> Result<(Net, Vec<Target>), Diagnostic> {
    let [entry] = entries(program, options)?[..] else {
        return Err(Diagnostic::general("a net is of one program").hint("name it with --entry Object.main"));
    };
    let subject = &Subject::new(program, entry);
    subject.refusal.clone().map_or(Ok(()), Err)?;
    let case = Case {
        subject,
        runner: &Runner::new(subject),
        sources,
        run,
        deadline: run.deadline(),
        method: Method::Nets,
    };
    let (built, _) = case
        .settle(Purpose::Counting)
        .map_err(|why| Diagnostic::general(format!("cannot build the net: {why}")))?;
    let (model, mut net) = (built.model, built.net);
    net.places = (0..net.places.len() as u32).map(|place| model.describe(subject, place)).collect();

    let failed = match model.places.get_index_of(&Place::Failed) {
        Some(place) => place as u32,
        None => net.add_place("failed", quod_nets::Initial::exactly(0)),
    };
    let places = [failed].into_iter().chain(model.gaps.iter().map(|gap| gap.0));
    Ok((net, places.map(|place| Target::covering(vec![(place, 1)])).collect()))
}

/// The first tasks that the options name.
pub fn entries(program: &Program, options: &Options) -> Result<Vec<FunctionId>, Diagnostic> {
    let named = program.find(&options.entry);
    let Some(&first) = named.first() else {
        let missing = Diagnostic::general(format!("no object has a method `{}`", options.entry));
        let hint = "write `def main(): Unit`, or name the first task with --entry";
        return Err(if options.entry == Options::default().entry { missing.hint(hint) } else { missing });
    };
    let entries: Vec<FunctionId> = named.into_iter().filter(|&id| program[id].params.is_empty()).collect();
    if entries.is_empty() {
        let takes = || Diagnostic::at(program[first].span, "the first task must have no parameters");
        return Err(program[first].unsupported.clone().unwrap_or_else(takes));
    }
    Ok(entries)
}

fn finding(case: &Case, property: Property, answer: Answer) -> Finding {
    let Case { subject, sources, .. } = case;
    let entry = &subject.program[subject.entry];
    let span = subject
        .program
        .modules
        .iter()
        .find(|module| module.0 == entry.module)
        .map_or(entry.span, |module| module.1);
    let blank = |verdict| Finding {
        summary: (entry.name != "main").then(|| format!("{} from {}()", property.name(), entry.name)),
        ..Finding::new(sources, span, subject.program.short_name(&entry.module), property.name(), verdict)
    };
    match answer {
        Answer::Unknown(why) => blank(Verdict::Unknown).because(why),
        Answer::Proved(proof) => proved(blank(Verdict::Proved), proof),
        Answer::Fails(history) => {
            let Some(Ending::Failed(failure)) = history.steps.last().and_then(|step| step.ending.as_ref())
            else {
                unreachable!("the run has failed")
            };
            let (line, what) = (sources.line(failure.span), failure.kind.describe());
            let reason = format!(
                "{what} in `{}`, at {}",
                subject.program[failure.function].name,
                case.place(failure.span)
            );
            told(case, blank(Verdict::Refuted).because(reason), &history, None)
                .with("failure", json!({"file": sources[failure.span.file].name, "line": line, "kind": what}))
        }
        Answer::Hangs(history) => {
            let (config, mut waiting) = (history.last(), vec![]);
            for worker in &config.workers {
                if let (Pause::Effect(_, lock, span), Some(task)) =
                    (&worker.pause, worker.thread.call_stack().next())
                {
                    let lock = subject.show_name(crate::names::of(&lock[0]));
                    waiting.push(format!(
                        "`{}` waits for the lock {lock} at {}",
                        subject.program[task].name,
                        case.place(*span)
                    ));
                }
            }
            let tasks = config.pending.iter().filter(|entry| !entry.0.waits.is_empty());
            waiting.extend(tasks.take(4).map(|entry| format!("{} never runs", subject.show_task(&entry.0))));
            let reason = format!("a run stops while {}", waiting.join(", and "));
            told(case, blank(Verdict::Refuted).because(reason), &history, None).with("kind", "hang")
        }
        Answer::Deepens { history, task, peaks } => {
            let grows = task.map_or("the pending tasks".into(), |task| subject.show_task(&task));
            let counts = peaks.iter().map(u64::to_string).collect::<Vec<_>>().join(", ");
            let reason = format!(
                "a deeper recursion adds to {grows} without bound; replays left {counts} tasks pending"
            );
            told(case, blank(Verdict::Refuted).because(reason), &history, None).with("kind", "recursion")
        }
        Answer::Loops(Lasso { history, start, shown }) => {
            let (kind, reason) = match shown {
                Shown::Spins(buffer) => ("handler", spinning(case, &history, start, buffer)),
                Shown::Endless { fair: true } => ("schedule", "a fair run goes on for ever".into()),
                Shown::Endless { fair: false } => ("schedule", "a run goes on for ever".into()),
                Shown::Starves(task) => (
                    "starvation",
                    format!("in a fair run, one {} stays pending for ever", subject.show_task(&task)),
                ),
                Shown::Grows(task) => (
                    "growth",
                    format!("each round of a loop leaves more of {} pending", subject.show_task(&task)),
                ),
            };
            told(case, blank(Verdict::Refuted).because(reason), &history, Some(start)).with("kind", kind)
        }
    }
}

fn spinning(case: &Case, history: &History, start: usize, buffer: u64) -> String {
    let program = &case.subject.program;
    let workers = || history.configs[start..].iter().filter_map(|config| config.worker(buffer));
    let task =
        workers().find_map(|worker| worker.thread.call_stack().next()).map_or("", |id| &program[id].name);
    let cause = workers().find_map(|worker| match worker.pause {
        Pause::Loop(span) => Some(format!(": the loop at {} goes on for ever", case.place(span))),
        Pause::Entry(function) => Some(format!(": `{}` recurses for ever", program[function].name)),
        _ => None,
    });
    format!("the handler `{task}` never returns{}", cause.unwrap_or_default())
}

fn proved(mut finding: Finding, Proof { method, bounds, rankings, tracked }: Proof) -> Finding {
    const MOST_SHOWN: usize = 12;
    if !bounds.is_empty() {
        let shown = bounds.iter().take(MOST_SHOWN).map(|(call, bound)| format!("{bound} {call}"));
        let more = (bounds.len() > MOST_SHOWN).then(|| "...".into());
        finding
            .details
            .push(format!("pending at most: {}", shown.chain(more).collect::<Vec<_>>().join(", ")));
        finding = finding.with(
            "bounds",
            bounds.into_iter().map(|(call, bound)| (call, bound.into())).collect::<Map<_, _>>(),
        );
    }
    if !rankings.is_empty() {
        finding = finding.with("rankings", rankings);
    }
    finding.with("method", method).with("tracked", tracked.map_or(Value::Null, Value::from))
}

/// Adds the schedule. If it has a loop, that begins at the move `start`.
fn told(case: &Case, mut finding: Finding, history: &History, start: Option<usize>) -> Finding {
    let Case { subject, sources, .. } = case;
    let [stem, round] = trace::turns(case.runner, history, start.unwrap_or(usize::MAX));
    finding.details = trace::text(subject, sources, &stem, 1);
    finding = finding.with("trace", trace::json(subject, sources, &stem));
    if start.is_some() {
        finding.details.push("then again and again:".into());
        finding.details.extend(trace::text(subject, sources, &round, stem.len() + 1));
        finding = finding.with("loop", trace::json(subject, sources, &round));
    }
    finding
}
