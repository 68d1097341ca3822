//! From a file and options to a finding.

use std::time::Instant;

use quod_report::{Diagnostic, FileId, Finding, Run, Sources, Span, Verdict};

use crate::decide::{Boundedness, Coverability, bound, cover, deadlock};
use crate::describe::{self, counted};
use crate::evidence::Evidence;
use crate::format::{self, Format, Problem, Range, pnml, saved, spec, tts};
use crate::net::{Goal, Initial, Net, Target};

/// What is to be shown of a net.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Property {
    /// No run reaches a target.
    #[default]
    Safety,
    /// No place ever holds two tokens.
    OneSafe,
    /// Some number bounds the tokens on every place.
    Bounded,
    /// In every reachable marking some rule is enabled.
    Deadlock,
}

impl Property {
    /// Each of them.
    pub const ALL: [Property; 4] =
        [Property::Safety, Property::OneSafe, Property::Bounded, Property::Deadlock];

    /// As `--check` spells it.
    pub fn name(self) -> &'static str {
        match self {
            Property::Safety => "safety",
            Property::OneSafe => "one-safe",
            Property::Bounded => "bounded",
            Property::Deadlock => "deadlock",
        }
    }
}

/// What the user can ask about a net.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// What to check.
    pub property: Property,
    /// Alternatives that replace the file's targets: `p >= 2, q >= 1`, or `s|a,b` for a `.tts` file.
    pub targets: Vec<String>,
    /// New initial values: `p = 1, q >= 0`, or `s|a,b/c` for a `.tts` file.
    pub initial: Option<String>,
    /// Leaves the evidence out of the finding's JSON fields, where it can be large.
    pub brief: bool,
}

/// Answers the question of `options` about the net in `file`, whose name tells its format.
pub fn analyse(
    sources: &Sources,
    file: FileId,
    options: &Options,
    run: &Run,
) -> Result<Vec<Finding>, Vec<Diagnostic>> {
    Ok(vec![Problem::read(sources, file, options)?.decide(sources, options, run)?.0])
}

fn evidence(answer: Coverability) -> Result<Evidence, String> {
    match answer {
        Coverability::Covered(trace) => Ok(Evidence::Trace(trace)),
        Coverability::Safe(certificate) => Ok(Evidence::Invariant(certificate)),
        Coverability::Unknown(why) => Err(why),
    }
}

impl Problem {
    /// Reads a file in the format that its name tells.
    pub fn read(sources: &Sources, file: FileId, options: &Options) -> Result<Problem, Diagnostic> {
        let name = &sources[file].name;
        let mut problem = match Format::of(name) {
            Some(Format::Tts) => {
                return tts::read(sources, file, &options.targets, options.initial.as_deref());
            }
            Some(Format::Spec) => spec::read(sources, file)?,
            Some(Format::Pnml) => pnml::read(sources, file)?,
            _ => {
                let error = Diagnostic::general(format!("cannot tell the format of {name}"));
                return Err(error.hint("its name must end in .spec, .tts or .pnml"));
            }
        };
        let ranges = |option: &str, text: &str| {
            format::ranges(&problem.net, text)
                .map_err(|why| Diagnostic::general(format!("in --{option}: {why}")))
        };
        if !options.targets.is_empty() {
            let targets = options.targets.iter().map(|text| Ok(format::target(&ranges("target", text)?)));
            problem.targets = targets.collect::<Result<_, Diagnostic>>()?;
        }
        for Range { place, least, most } in
            options.initial.as_ref().map_or(Ok(vec![]), |text| ranges("init", text))?
        {
            if least > most {
                return Err(Diagnostic::general(format!(
                    "in --init: no value is left for `{}`",
                    problem.net.name(place)
                )));
            }
            problem.net.initial[place as usize] = Initial { least, most };
        }
        Ok(problem)
    }

    fn targets_of(&self, property: Property) -> Result<Vec<Target>, Diagnostic> {
        match property {
            Property::Safety if self.targets.is_empty() => {
                Err(Diagnostic::at(self.span, "the net has no target")
                    .hint("name one with --target, or ask for --check one-safe or --check bounded"))
            }
            Property::Safety => Ok(self.targets.clone()),
            Property::OneSafe => Ok(Net::exceeding(self.net.places.iter().map(|_| 1))),
            Property::Bounded | Property::Deadlock => Ok(vec![]),
        }
    }

    /// The finding, and its checked evidence unless it is `unknown`.
    pub fn decide(
        &self,
        sources: &Sources,
        options: &Options,
        run: &Run,
    ) -> Result<(Finding, Option<Evidence>), Diagnostic> {
        let (started, deadline, targets) =
            (Instant::now(), run.deadline(), self.targets_of(options.property)?);
        run.observer.planned(1);
        let mut least_bounds = None;
        let answer = match options.property {
            Property::Bounded => match bound(&self.net, run, &deadline) {
                Boundedness::Bounded { bounds, least, certificate } => {
                    least_bounds = Some(least);
                    Ok(Evidence::Bounds { bounds, certificate })
                }
                Boundedness::Unbounded(pump) => Ok(Evidence::Pump(pump)),
                Boundedness::Unknown(why) => Err(why),
            },
            Property::Deadlock => evidence(deadlock(&self.net, run, &deadline)),
            _ => evidence(cover(&self.net, &targets, run, &deadline)),
        };
        let mut finding = self.finding(sources, options, &answer);
        if let Some(least) = least_bounds {
            finding = finding.with("least", least);
            finding.details.extend((!least).then(|| "a place may never reach its bound".into()));
        }
        finding.seconds = started.elapsed().as_secs_f64();
        run.observer.found(&finding);
        Ok((finding, answer.ok()))
    }

    /// Checks the evidence saved in `certificate`, with no search.
    pub fn verify(
        &self,
        sources: &Sources,
        certificate: FileId,
        options: &Options,
        run: &Run,
    ) -> Result<Finding, Diagnostic> {
        let (started, deadline, file) = (Instant::now(), run.deadline(), &sources[certificate]);
        let json = serde_json::from_str(&file.text).map_err(|error| {
            let line = file.line_range(error.line());
            let at = (line.start + error.column().saturating_sub(1)).min(line.end);
            Diagnostic::at(Span::new(certificate, at..at), format!("this is not JSON: {error}"))
        })?;
        let refuse = |why| Diagnostic::general(format!("{} is refused: {why}", file.name));
        let (property, evidence) = saved::read(&self.net, &json).map_err(refuse)?;
        if property != options.property {
            let about = property.name();
            return Err(refuse(format!("it is about `{about}`")).hint(format!("add --check {about}")));
        }
        run.observer.planned(1);
        let targets = self.targets_of(property)?;
        let goal = if property == Property::Deadlock { Goal::Deadlock } else { Goal::Targets(&targets) };
        let answer = match crate::check::evidence(&self.net, goal, &evidence, &deadline) {
            Ok(()) => Ok(evidence),
            Err(_) if deadline.expired() => Err(deadline.cause().to_string()),
            Err(why) => return Err(refuse(why)),
        };
        let mut finding = self.finding(sources, options, &answer);
        finding.seconds = started.elapsed().as_secs_f64();
        run.observer.found(&finding);
        Ok(finding)
    }

    fn finding(&self, sources: &Sources, options: &Options, answer: &Result<Evidence, String>) -> Finding {
        let path = std::path::Path::new(&sources[self.span.file].name);
        let (stem, property) =
            (path.file_stem().unwrap_or_default().to_string_lossy(), options.property.name());
        let finding = |verdict| {
            let finding = Finding::new(sources, self.span, &stem, property, verdict);
            finding.with("places", self.net.places.len()).with("rules", self.net.rules.len())
        };
        let evidence = match answer {
            Ok(evidence) => evidence,
            Err(why) => return finding(Verdict::Unknown).because(why),
        };
        let mut finding = match evidence {
            Evidence::Invariant(_) | Evidence::Bounds { .. } => finding(Verdict::Proved),
            Evidence::Pump(pump) => {
                finding(Verdict::Refuted).because(format!("`{}` has no bound", self.net.name(pump.place)))
            }
            Evidence::Trace(trace) if options.property == Property::Deadlock => {
                let steps = counted(trace.firings(), "step", "steps");
                finding(Verdict::Refuted).because(format!("after a run of {steps} no rule is enabled"))
            }
            Evidence::Trace(trace) => {
                let steps = counted(trace.firings(), "step", "steps");
                let target = self.targets_of(options.property).ok().and_then(|targets| {
                    let index = crate::check::trace(&self.net, &targets, trace).ok()?;
                    targets.into_iter().nth(index)
                });
                let Target { at_least, at_most } = target.expect("the trace was checked");
                let reached = format::spec_writer::conjunction(&self.net.places, &at_least, &at_most);
                finding(Verdict::Refuted).because(format!("a run of {steps} reaches {reached}"))
            }
        };
        finding.details = describe::evidence(sources, &self.net, evidence);
        let replay = crate::stepwise::replay(sources, &self.net, evidence);
        finding.fields.extend(replay.map(|replay| ("replay".into(), replay)));
        if !options.brief {
            finding.fields.extend(
                saved::fields(&self.net, evidence).into_iter().map(|(key, value)| (key.into(), value)),
            );
        }
        finding
    }
}
