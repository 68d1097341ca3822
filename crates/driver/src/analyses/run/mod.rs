//! `run`

mod literals;
mod native;

use crate::compile::Project;
use crate::job::Job;
use crate::request::Call;
use crate::{Language, Outcome};

/// The name of the source that holds the call.
pub const CALL: &str = "--call";

pub fn call(job: &mut Job, asked: &Call) -> Outcome {
    if asked.semantics.assume_acyclic {
        return Err(quod_report::Diagnostic::general("--assume acyclic is for `quod bounds`").into());
    }
    if let Some(project) = Project::of(&job.request.inputs)? {
        return Ok(vec![native::call(job, &project, asked)?]);
    }
    let options = super::semantics::options(job, &asked.semantics)?;
    let files = job.read_all(&job.inputs(&[Language::Scala])?)?;
    let call = job.sources.add(CALL, &asked.text);
    let (program, call) = quod_scala::compile_call(job.sources, &files, call)?;
    Ok(vec![quod_bounds::run(job.sources, &program, [call.arguments, call.function], &options, job.run)])
}
