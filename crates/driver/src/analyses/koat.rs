//! `bounds`, on the competition's transition systems.

use std::time::Instant;

use quod_its::koat::{self, Koat};
use quod_its::{Growth, Options, Proved, Question, Tag, Unknown, Var};
use quod_report::{Diagnostic, Finding, Run, Sources, Verdict};

use crate::job::Job;
use crate::request::{Bounds, Holes, Input};
use crate::{Language, Outcome, files};

/// Whether the inputs name such a file, or else are folders that hold some and no program.
pub fn is_asked(job: &Job) -> bool {
    let holds = |language| job.request.inputs.iter().all(files::is_folder) && job.inputs(&[language]).is_ok();
    let has_program = |input: &Input| {
        let languages = [Language::Scala, Language::Rust, Language::C, Language::Cpp, Language::Llvm];
        files::expand(std::slice::from_ref(input), &languages).is_ok()
    };
    job.request.inputs.iter().any(|input| is_koat(job.sources, input))
        || holds(Language::Koat) && !job.request.inputs.iter().any(has_program)
}

fn is_koat(sources: &Sources, input: &Input) -> bool {
    let language = match input {
        Input::Path(path) => Language::of(path).filter(|_| !path.is_dir()),
        Input::Text(file) => Language::of(&sources[*file].name),
    };
    language == Some(Language::Koat)
}

pub fn check(job: &mut Job, asked: &Bounds) -> Outcome {
    let inputs = job.inputs(&[Language::Koat])?;
    if !inputs.iter().all(|input| is_koat(job.sources, input)) {
        let error = Diagnostic::general("a .koat file cannot be part of a program in another language");
        return Err(error.hint("give the .koat files to a command of their own").into());
    }
    super::bounds::refuse_native_options(job, asked)?;
    let semantics = &asked.semantics;
    let assumes = semantics.assume_termination || semantics.shared_lazy_vals;
    let options = [
        ("--measure", asked.measure),
        ("--fix", asked.holes == Holes::Filled),
        ("--assume", assumes),
        ("--cost-model", semantics.cost_model.is_some()),
    ];
    if let Some((option, _)) = options.iter().find(|option| option.1) {
        return Err(Diagnostic::general(format!("{option} does not apply to a .koat file")).into());
    }
    let mut systems = vec![];
    for input in &inputs {
        let file = job.read(input)?;
        systems.push(koat::parse(job.sources, file)?);
    }
    let (sources, run) = (&*job.sources, job.run);
    run.observer.planned(systems.len());
    Ok(run.map(&systems, |system| bound(sources, system, run)))
}

fn bound(sources: &Sources, Koat { system, start, inputs, rules }: &Koat, run: &Run) -> Finding {
    let (started, questions) = (Instant::now(), [Question::Total(koat::STEPS)]);
    let answer =
        quod_its::analyse(system, &questions, &Options::default(), &run.deadline()).answers.remove(0);
    let finding = |verdict| Finding::new(sources, start.1, &start.0, "steps", verdict);
    let line = |tag: Tag| sources.line(rules[tag.0 as usize]);
    let mut finding = match answer {
        Ok(Proved { bound, cause }) => {
            let names = |var: Var| inputs[var.index() as usize].clone();
            let bound = bound.rounded(&names);
            let (order, text) = (bound.asymptotic(&names), format!("steps <= {}", bound.show(&names)));
            let mut finding = finding(Verdict::Proved).summarised(format!("{order}   {text}"));
            finding =
                finding.with("growth", bound.growth().to_string()).with("order", order).with("bound", text);
            if let Some(cause) = cause.filter(|_| bound.growth() > Growth::CONSTANT) {
                finding.details.push(format!("most of them in the loop through line {}", line(cause)));
                finding = finding.with("cause", line(cause));
            }
            finding
        }
        Err(why) => finding(Verdict::Unknown).because(match why {
            Unknown::Loop { tag, .. } => {
                format!("no bound was found for the loop through line {}", line(tag))
            }
            Unknown::Cost(tag) => {
                format!("no bound was found for the cost of the rule at line {}", line(tag))
            }
            Unknown::Expired(limit) => limit.to_string(),
            Unknown::Refused(why) => format!("internal error: the checker refused a step, since {why}"),
        }),
    };
    (finding.is_unstated, finding.seconds) = (true, started.elapsed().as_secs_f64());
    run.observer.found(&finding);
    finding
}
