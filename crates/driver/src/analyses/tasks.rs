//! `async`

use quod_tasks::Options;
use tracing::info_span;

use crate::cache::units::Scala;
use crate::compile::Project;
use crate::job::Job;
use crate::request::Async;
use crate::{Language, Outcome};

pub fn check(job: &mut Job, asked: &Async) -> Outcome {
    if let Some(project) = Project::of(&job.request.inputs)? {
        return super::event_loops::check(job, &project, asked);
    }
    let files = job.read_all(&job.inputs(&[Language::Scala])?)?;
    let program = info_span!("compile").in_scope(|| quod_scala::compile_for_async(job.sources, &files))?;
    let mut options = Options { method: asked.method, ..Options::default() };
    if !asked.properties.is_empty() {
        options.properties = asked.properties.clone();
    }
    let names = if asked.entries.is_empty() { std::slice::from_ref(&options.entry) } else { &asked.entries };
    let mut entries = vec![];
    for name in names {
        let named = Options { entry: name.clone(), ..options.clone() };
        entries.extend(quod_tasks::entries(&program, &named)?);
        if let Some(path) = &asked.emit_net {
            let (net, targets) = quod_tasks::net(&program, job.sources, &named, job.run)?;
            super::net::write(job.sources, path, &net, &targets)?;
        }
    }
    job.units(
        entries,
        |sources, entries| {
            let scala = Scala::new(sources, &program, Default::default(), &options);
            entries.iter().map(|&entry| scala.object_of(entry)).collect()
        },
        |sources, entries, run| Ok(quod_tasks::analyse_from(&entries, &program, sources, &options, run)),
    )
}
