//! `net`

use std::path::Path;
use std::time::Instant;

use quod_nets::format::{Format, saved};
use quod_nets::{Options, Problem, Target};
use quod_report::{Diagnostic, Finding, Run, Sources};

use crate::job::Job;
use crate::request::{Input, Net, NetAction};
use crate::{Language, Outcome, files};

pub fn check(job: &mut Job, asked: &Net) -> Outcome {
    if asked.action != NetAction::Decide && (job.request.inputs.len() != 1 || job.has_folders()) {
        let message = "--certificate, --verify and --emit-net take one net, not a folder or several";
        return Err(Diagnostic::general(message).into());
    }
    let mut findings = vec![];
    for input in job.inputs(&[Language::Net])? {
        findings.extend(check_one(job, &input, asked)?);
    }
    Ok(findings)
}

fn check_one(job: &mut Job, input: &Input, asked: &Net) -> Result<Option<Finding>, Diagnostic> {
    let (file, started) = (job.read(input)?, Instant::now());
    let targets =
        asked.targets.iter().map(|target| targets(job, target)).collect::<Result<Vec<_>, _>>()?.concat();
    let options =
        Options { property: asked.property, targets, initial: asked.initial.clone(), brief: asked.brief };
    let problem = Problem::read(job.sources, file, &options)?;
    // A net is one question, and a large one takes a while to read.
    let run = Run { timeout: job.run.timeout.saturating_sub(started.elapsed()), ..job.run.clone() };
    match &asked.action {
        NetAction::Convert(path) => {
            write(job.sources, path, &problem.net, &problem.targets)?;
            job.answer.converted = Some(path.clone());
            Ok(None)
        }
        NetAction::Verify(path) => {
            let certificate = job.read_path(path)?;
            problem.verify(job.sources, certificate, &options, &run).map(Some)
        }
        NetAction::Decide | NetAction::Certify(_) => {
            let (finding, evidence) = problem.decide(job.sources, &options, &run)?;
            if let (NetAction::Certify(path), Some(evidence)) = (&asked.action, evidence) {
                files::write(job.sources, path, &saved::write(&problem.net, asked.property, &evidence))?;
            }
            Ok(Some(finding))
        }
    }
}

/// The marking itself, or those in the `.prop` file that it names.
fn targets(job: &mut Job, target: &str) -> Result<Vec<String>, Diagnostic> {
    if !target.ends_with(".prop") {
        return Ok(vec![target.into()]);
    }
    let file = job.read_path(Path::new(target))?;
    let lines = job.sources[file].text.lines().filter_map(|line| line.split('#').next());
    let found: Vec<String> = lines.filter(|line| !line.trim().is_empty()).map(String::from).collect();
    if found.is_empty() { Err(Diagnostic::general(format!("{target} holds no target"))) } else { Ok(found) }
}

/// Writes a net in the format that `path` ends in.
pub fn write(
    sources: &Sources,
    path: &Path,
    net: &quod_nets::Net,
    targets: &[Target],
) -> Result<(), Diagnostic> {
    let format =
        Format::of(&path.to_string_lossy()).ok_or("its name must end in .spec, .pnml or .dot".into());
    let text = format.and_then(|format| format.write(net, targets));
    files::write(sources, path, &text.map_err(|why| files::cannot_write(path, why))?)
}
