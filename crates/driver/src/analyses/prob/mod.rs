//! `prob`

mod dialect;
mod inputs;
mod native;
mod replay;

use quod_ir::{FunctionId, Program};
use quod_report::{Diagnostic, Finding, Verdict};

use crate::cache::units::Scala;
use crate::compile::Project;
use crate::job::Job;
use crate::request::{Entries, Prob, ProbOptions};
use crate::{Answer, Outcome, entry};

pub fn measure(job: &mut Job, asked: &Prob) -> Outcome {
    if let Some(project) = Project::of(&job.request.inputs)? {
        return Ok(native::measure(job, &project, asked)?);
    } else if !asked.profile.ranges.is_empty() || !asked.profile.lengths.is_empty() {
        return Err(Diagnostic::general("--range and --len are for C and Rust")
            .hint("in Scala, use `require`")
            .into());
    }
    let program = job.scala()?;
    let entries = entries(&program, &asked.entries, &mut job.answer)?;
    let options = ProbOptions { paving: job.request.pictures, ..asked.options.clone() };
    let is_alone = entries.len() == 1;
    job.units(
        entries,
        |sources, entries| {
            let scala = Scala::new(sources, &program, Default::default(), &options);
            entries.iter().map(|&entry| scala.run_from(entry)).collect()
        },
        |sources, entries, run| {
            let mut findings = vec![];
            for (index, id) in entries.into_iter().enumerate() {
                if index > 0 && run.cancel.is_cancelled() {
                    break;
                }
                let blank = || {
                    Finding::new(sources, program[id].span, &program[id].name, "failure", Verdict::Unknown)
                };
                match quod_prob::analyse(id, sources, &program, &options, run) {
                    Ok(found) => findings.extend(found),
                    Err(error) if is_alone => return Err(error.into()),
                    Err(error) => findings.push(blank().ill_formed(error)),
                }
            }
            Ok(findings)
        },
    )
}

fn entries(program: &Program, asked: &Entries, answer: &mut Answer) -> Result<Vec<FunctionId>, Diagnostic> {
    match asked {
        Entries::Named(names) if names.is_empty() => Ok(entry::roots(program)),
        Entries::Named(names) => names.iter().map(|name| entry::named(program, name)).collect(),
        Entries::Preferring(preferred) => {
            let (all, roots) = (entry::candidates(program), entry::roots(program));
            let root = roots.iter().find(|&&id| program[id].name == "main").or(roots.last());
            let kept = all.iter().find(|found| Some(&found.1) == preferred.as_ref());
            let picked = kept.or_else(|| all.iter().find(|found| Some(&found.0) == root)).cloned();
            answer.entries = all.into_iter().map(|found| found.1).collect();
            answer.entry = picked.as_ref().map(|found| found.1.clone());
            Ok(picked.into_iter().map(|found| found.0).collect())
        }
    }
}
