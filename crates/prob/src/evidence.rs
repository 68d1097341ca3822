//! What a user does with the answer: the lines that fail and an input for each, the likeliest failing paths, the
//! distribution of the result, and a scheduler's decisions. Each comes as lines of text and as JSON.

use std::cell::{Cell, OnceCell};

use quod_cfg::Way;
use quod_math::Rational;
use quod_report::{Deadline, Finding, Sources, Span};
use serde_json::{Value, json};

use crate::chain::Rule;
use crate::exec::fails_in_the_reals;
use crate::exploration::Exploration;
use crate::figures::{Caveats, nearest};
use crate::mass::{Tally, float};
use crate::measurement::Measurement;
use crate::model::Source;
use crate::native::Replayed;
use crate::reading::{Figure, Reading, Readings};
use crate::replay::{Example, Script, Step, replay};
use crate::schedulers::Policy;
use crate::state::{Outcome, State};
use crate::{Question, example};

const LINES_SHOWN: usize = 10;
const ITEMS_SHOWN: usize = 12;
const ROWS_SHOWN: usize = 50;
pub const MOST_DECISIONS: usize = 10_000;
/// In all decisions together. After a loop, each has a test for every round.
const MOST_TESTS: usize = 50_000;

pub struct Evidence<'a> {
    pub question: &'a Question<'a>,
    pub caveats: Caveats,
    machine: OnceCell<quod_cfg::machine::Machine>,
    /// The interpreter has seen a run end well that was taken to fail.
    pub is_contradicted: Cell<bool>,
}

/// The first few items, and how many more there are.
fn listed(items: impl ExactSizeIterator<Item = String>) -> String {
    let more = items.len().saturating_sub(ITEMS_SHOWN);
    items
        .take(ITEMS_SHOWN)
        .chain((more > 0).then(|| format!("and {more} more")))
        .collect::<Vec<_>>()
        .join(", ")
}

fn way_text(way: Way) -> String {
    match way {
        Way::If(taken) => if taken { "then" } else { "else" }.into(),
        Way::While(again) => if again { "again" } else { "exit" }.into(),
        Way::Case(case) => format!("case {}", case + 1),
    }
}

impl<'a> Evidence<'a> {
    pub fn new(question: &'a Question<'a>, caveats: Caveats) -> Evidence<'a> {
        Evidence { question, caveats, machine: OnceCell::new(), is_contradicted: Cell::new(false) }
    }

    fn sources(&self) -> &Sources {
        self.question.sources
    }

    /// The file is named only if it is not the entry's.
    pub fn place(&self, span: Span) -> String {
        self.sources().place(span, self.question.model.span)
    }

    fn located(&self, span: Span, rest: Value) -> Value {
        let mut object = json!({"file": self.sources()[span.file].name, "line": self.sources().line(span)});
        rest.as_object().into_iter().flatten().for_each(|(name, value)| object[name] = value.clone());
        object
    }

    fn ways(&self, ways: &[(Span, Way)]) -> (String, Value) {
        let runs: Vec<_> = ways.chunk_by(|a, b| a == b).collect();
        let text = |run: &&[(Span, Way)]| {
            let times = if run.len() > 1 { format!(" x{}", run.len()) } else { String::new() };
            format!("{} {}{times}", self.place(run[0].0), way_text(run[0].1))
        };
        (
            listed(runs.iter().map(text)),
            ways.iter().map(|&(span, way)| self.located(span, json!({"way": way_text(way)}))).collect(),
        )
    }

    fn example(&self, example: &Example) -> (String, Value) {
        let mut last_line = None;
        let draws = listed(example.draws.iter().map(|(span, value)| {
            let place = self.place(*span);
            if last_line.replace(place.clone()).as_ref() == Some(&place) {
                value.clone()
            } else {
                format!("{place}: {value}")
            }
        }));
        let text =
            if draws.is_empty() { example.call.clone() } else { format!("{} with {draws}", example.call) };
        let draws: Value =
            example.draws.iter().map(|(span, value)| self.located(*span, json!({"value": value}))).collect();
        let mut fields = json!({"call": example.call, "draws": draws});
        let Some(message) = &example.message else { return (text, fields) };
        fields["message"] = json!(message);
        // Escaped, so that the program cannot drive the user's terminal.
        let first_line = message.lines().next().unwrap_or_default().replace(char::is_control, "\u{fffd}");
        (format!("{text}: {first_line:.200}"), fields)
    }

    fn replayed(
        &self,
        walker: &mut crate::walker::Walker,
        state: &State,
        outcome: &Outcome,
    ) -> Option<Example> {
        walker.solver.budget.deadline.check().ok()?;
        let script = example::script(self.question.model, &mut walker.solver, state)?;
        self.confirmed(script, outcome, &walker.solver.budget.deadline)
    }

    /// `None` unless the run fails just as `outcome` says.
    pub fn confirmed(&self, script: Script, outcome: &Outcome, deadline: &Deadline) -> Option<Example> {
        let model = self.question.model;
        let once = |script: Script| match model.source {
            Source::Tree(program) => {
                replay(model, self.machine.get_or_init(|| program.unmetered()), script, outcome, deadline)
            }
            Source::Native(native) => {
                match (native.replay)(
                    &Vec::from_iter(script.steps.into_iter().filter_map(Step::drawn)),
                    deadline,
                ) {
                    Replayed::Failed { span, message, call, draws } => {
                        matches!(outcome, Outcome::Failure(own, _) if *own == span).then(|| Example {
                            call,
                            draws,
                            ways: vec![],
                            message: Some(message).filter(|it| !it.is_empty()),
                        })
                    }
                    Replayed::Returned => {
                        (self.is_contradicted.update(|before| before || !model.is_real), None).1
                    }
                    Replayed::Unknown => None,
                }
            }
        };
        let replayed = |script: Script| {
            once(script.clone())
                .filter(|_| !model.is_real || fails_in_the_reals(model, &script, outcome, deadline))
        };
        if !model.is_real {
            return replayed(script);
        }
        replayed(script.rounded(3)).or_else(|| replayed(script.rounded(6))).or_else(|| replayed(script))
    }

    fn any_example(&self, explorations: &mut [Exploration], outcome: &Outcome) -> Option<Example> {
        explorations.iter_mut().find_map(
            |Exploration { walker, examples, sampled_failures, likeliest, .. }| {
                let others = likeliest.iter().filter(|path| path.outcome == *outcome);
                let mut states = examples
                    .get(outcome)
                    .into_iter()
                    .chain(others)
                    .map(|path| &path.state)
                    .chain(sampled_failures.get(outcome));
                states.find_map(|state| self.replayed(walker, state, outcome))
            },
        )
    }

    /// True if some failure was replayed.
    pub fn add_failures(&self, finding: &mut Finding, measurement: &mut Measurement) -> bool {
        let Measurement { explorations, portfolio, readings, .. } = measurement;
        let deadline = explorations[0].walker.solver.budget.deadline.clone();
        self.add_lines(finding, readings, |outcome| {
            self.any_example(explorations, outcome).or_else(|| {
                let steps = portfolio.as_mut()?.example(outcome, &deadline)?;
                self.confirmed(Script { args: vec![], steps }, outcome, &deadline)
            })
        })
    }

    /// The same, with the examples from elsewhere.
    pub fn add_lines(
        &self,
        finding: &mut Finding,
        readings: &Readings,
        mut find: impl FnMut(&Outcome) -> Option<Example>,
    ) -> bool {
        let mut failures: Vec<_> = (readings.iter())
            .filter_map(|(figure, reading)| {
                if let Figure::Of(outcome @ Outcome::Failure(span, cause)) = figure {
                    Some((outcome, *span, cause, reading))
                } else {
                    None
                }
            })
            .collect();
        failures.sort_by(|a, b| b.3.estimate.total_cmp(&a.3.estimate));
        let (mut rows, mut any_replayed) = (vec![], false);
        for (index, &(outcome, span, cause, reading)) in failures.iter().enumerate() {
            let mut row = self.located(span, self.caveats.fields(reading, reading).into());
            row["cause"] = json!(cause);
            let example = find(outcome).map(|example| self.example(&example));
            if index < LINES_SHOWN {
                let share = if failures.len() > 1 {
                    format!(": {}", self.caveats.text(reading))
                } else {
                    String::new()
                };
                finding.details.push(format!(
                    "{}at {}, {cause}{share}",
                    if reading.low.is_zero() && example.is_none() { "perhaps " } else { "" },
                    self.place(span)
                ));
                finding.details.extend(example.iter().map(|(text, _)| format!("  for example {text}")));
            }
            if let Some((_, example)) = example {
                (row["example"], any_replayed) = (example, true);
            }
            rows.push(row);
        }
        finding.details.extend(
            (failures.len() > LINES_SHOWN)
                .then(|| format!("and at {} more places", failures.len() - LINES_SHOWN)),
        );
        finding.fields.insert("failures".into(), rows.into());
        any_replayed
    }

    pub fn add_paths(&self, finding: &mut Finding, measurement: &mut Measurement) {
        let (accepted, mut rows) = (&measurement.accepted, vec![]);
        let Exploration { walker, likeliest, .. } = &mut measurement.explorations[0];
        let mut paths = vec![];
        for path in likeliest.iter().filter(|_| !accepted.estimate.is_zero()) {
            let mut tally = Tally::default();
            tally.add(&path.mass);
            let bounds = walker.solver.circuit.bounds(&tally);
            let is_exact = tally.is_exact()
                && !path.state.is_merged
                && accepted.low == accepted.high
                && !self.caveats.rounded;
            let share = Rational::try_from(path.state.trail_share).unwrap_or_default();
            paths.push(((bounds.estimate * share / &accepted.estimate).min(Rational::ONE), is_exact, path));
        }
        paths.sort_by(|a, b| b.0.cmp(&a.0));
        for (chance, is_exact, path) in paths {
            let Outcome::Failure(span, _) = path.outcome else { continue };
            let Some(example) = (rows.len() < self.question.options.paths)
                .then(|| self.replayed(walker, &path.state, &path.outcome))
                .flatten()
            else {
                continue;
            };
            let ((ways, ways_json), (example, example_json)) =
                (self.ways(&example.ways), self.example(&example));
            let mut row = self.located(
                span,
                json!({"estimate": float(&chance), "branches": ways_json, "example": example_json}),
            );
            if is_exact {
                row["exact"] = json!(chance.to_string());
            }
            rows.push(row);
            let (about, through) = (
                if is_exact { "" } else { "about " },
                if ways.is_empty() { ways } else { format!(" through {ways}") },
            );
            finding.details.push(format!(
                "path {}: {about}{} to {}{through}",
                rows.len(),
                nearest(&chance),
                self.place(span)
            ));
            finding.details.push(format!("  for example {example}"));
        }
        if self.question.options.paths > 0 {
            finding.fields.insert("paths".into(), rows.into());
        }
    }

    pub fn add_distribution(&self, finding: &mut Finding, measurement: &Measurement) {
        let rows: Vec<(&str, &Reading)> = (measurement.readings.iter())
            .filter_map(|(figure, reading)| {
                if let Figure::Of(Outcome::Success(Some((_, label)))) = figure {
                    Some((&**label, reading))
                } else {
                    None
                }
            })
            .collect();
        let width = rows.iter().take(ROWS_SHOWN).map(|(label, _)| label.chars().count()).max().unwrap_or(0);
        let highest = rows.iter().map(|(_, reading)| reading.estimate).fold(f64::MIN_POSITIVE, f64::max);
        for (label, reading) in rows.iter().take(ROWS_SHOWN) {
            let bar = "#".repeat((20.0 * reading.estimate / highest).round() as usize);
            finding.details.push(format!("{label:>width$} {bar:20} {}", self.caveats.text(reading)));
        }
        finding.details.extend(
            (rows.len() > ROWS_SHOWN)
                .then(|| format!("and {} more values, in --format json", rows.len() - ROWS_SHOWN)),
        );
        let row = |(label, reading): &(&str, &Reading)| {
            Value::Object(
                [("value".into(), json!(label))]
                    .into_iter()
                    .chain(self.caveats.fields(reading, reading))
                    .collect(),
            )
        };
        finding.fields.insert("distribution".into(), rows.iter().map(row).collect());
    }

    /// A scheduler that goes by the state, and can meet `size` choices.
    pub fn add_rules(&self, finding: &mut Finding, size: usize, rules: &[Rule]) {
        finding.details.push(
            if size == 0 { "the scheduler has no choice" } else { "the scheduler, by the state:" }.into(),
        );
        for Rule { span, state, choice } in rules.iter().take(ITEMS_SHOWN) {
            let given = if state.is_empty() { String::new() } else { format!("with {state}: ") };
            finding.details.push(format!("  {given}at {} pick {choice}", self.place(*span)));
        }
        let more = size.saturating_sub(ITEMS_SHOWN);
        finding.details.extend((more > 0).then(|| format!("  and {more} more decisions, in --format json")));
        let rows = rules
            .iter()
            .map(|rule| self.located(rule.span, json!({"state": rule.state, "pick": rule.choice})));
        finding.fields.insert(
            "scheduler".into(),
            json!({"kind": "state", "size": size, "decisions": rows.collect::<Value>()}),
        );
    }

    pub fn add_scheduler(&self, finding: &mut Finding, policy: Policy, is_linear: bool) {
        let decisions = policy.decisions(self.question.model);
        if is_linear && !decisions.is_empty() {
            finding.details.push(format!(
                "the scheduler's picks: {}",
                listed(decisions.iter().map(|decision| decision.choice.clone()))
            ));
        } else {
            finding.details.push(
                if decisions.is_empty() { "the scheduler has no choice" } else { "the scheduler:" }.into(),
            );
            for decision in decisions.iter().take(ITEMS_SHOWN) {
                let tests = policy.tests_before(decision);
                let after =
                    if tests.is_empty() { String::new() } else { format!("after {}: ", self.ways(&tests).0) };
                let indent = "  ".repeat(1 + decision.depth);
                finding.details.push(match decision.is_of_threads {
                    true => format!("{indent}{after}{}", decision.choice),
                    false => {
                        format!("{indent}{after}at {} pick {}", self.place(decision.span), decision.choice)
                    }
                });
            }
            let more = decisions.len().saturating_sub(ITEMS_SHOWN);
            finding
                .details
                .extend((more > 0).then(|| format!("  and {more} more decisions, in --format json")));
        }
        let rows = decisions.iter().take(MOST_DECISIONS).scan(0, |shown, decision| {
            let tests = (*shown < MOST_TESTS).then(|| policy.tests_before(decision))?;
            *shown += tests.len();
            let fields =
                json!({"depth": decision.depth, "after": self.ways(&tests).1, "pick": decision.choice});
            Some(self.located(decision.span, fields))
        });
        let kind = if is_linear { "linear" } else { "tree" };
        finding.fields.insert(
            "scheduler".into(),
            json!({"kind": kind, "size": decisions.len(), "decisions": rows.collect::<Value>()}),
        );
    }
}
