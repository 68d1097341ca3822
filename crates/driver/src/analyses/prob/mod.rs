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
use crate::request::{Bound, Entries, Prob, ProbOptions, Profile};
use crate::{Answer, Outcome, entry};

pub fn measure(job: &mut Job, asked: &Prob) -> Outcome {
    if let Some(project) = Project::of(&job.request.inputs)? {
        return Ok(native::measure(job, &project, asked)?);
    }
    let extents = extents(&asked.profile)?;
    let program = job.scala_with_text()?;
    let entries = entries(&program, &asked.entries, &mut job.answer)?;
    let options = ProbOptions { paving: job.request.pictures, extents, ..asked.options.clone() };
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

/// What the options say of the sequences among a Scala function's parameters.
fn extents(Profile { ranges, lengths }: &Profile) -> Result<Vec<quod_prob::Extent>, Diagnostic> {
    if let Some(range) = ranges.iter().find(|range| lengths.iter().all(|length| length.name != range.name)) {
        return Err(Diagnostic::general(format!("--range {0} needs --len {0}", range.name))
            .hint("in Scala it is for the elements of a sequence. Bound a number with `require`"));
    }
    let ends = |option: &str, Bound { name, low, high }: &Bound| {
        let [low, high] = [low, high].map(|end| i64::try_from(inputs::whole(end)?).ok());
        let wrong = || Diagnostic::general(format!("{option} {name} must be of integers"));
        low.zip(high).map(<[i64; 2]>::from).ok_or_else(wrong)
    };
    let extent = |length: &Bound| {
        let range = ranges.iter().rfind(|range| range.name == length.name);
        let values = range.map(|range| ends("--range", range)).transpose()?;
        Ok(quod_prob::Extent { name: length.name.clone(), lengths: ends("--len", length)?, values })
    };
    lengths.iter().map(extent).collect()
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
