//! `peephole`

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use quod_peephole::{Options, PLUGIN_HEADER};
use quod_report::{Diagnostic, FileId};

use crate::cache::units;
use crate::compile::Project;
use crate::compile::opt::pipelines_of_test;
use crate::job::Job;
use crate::request::{Input, Peephole};
use crate::{Language, Outcome, files};

pub fn check(job: &mut Job, asked: &Peephole) -> Outcome {
    let findings = match pipelines(job, asked)? {
        runs if !runs.is_empty() => {
            let check = |(path, pipeline): (PathBuf, String)| {
                super::passes::check(job, asked, &options(asked), &path, &pipeline)
            };
            runs.into_iter().map(check).collect::<Result<Vec<_>, _>>()?.concat()
        }
        _ if asked.reduce.is_some() => return Err(Diagnostic::general("--reduce needs --passes").into()),
        _ => check_written(job, asked)?,
    };
    match &asked.functions[..] {
        _ if !findings.is_empty() => Ok(findings),
        [] => Err(Diagnostic::general("there is no function to check").into()),
        names => {
            Err(Diagnostic::general(format!("no function or rule is called `{}`", names.join("` or `")))
                .into())
        }
    }
}

fn options(asked: &Peephole) -> Options {
    let &Peephole { no_undef_inputs, infer_flags, .. } = asked;
    let (emit_cpp, functions) = (asked.emit_cpp.is_some(), asked.functions.clone());
    Options { no_undef_inputs, infer_flags, emit_cpp, functions, ..Default::default() }
}

/// Each file on which `opt` is to run, with a pipeline: the one that was asked for, or else those of a lit test.
fn pipelines(job: &mut Job, asked: &Peephole) -> Result<Vec<(PathBuf, String)>, Diagnostic> {
    let path = |input: &Input| if let Input::Path(path) = input { Some(path.clone()) } else { None };
    let Some(pipeline) = &asked.passes else {
        let paths: Vec<PathBuf> = job.request.inputs.iter().filter_map(path).collect();
        let is_source = |path: &&PathBuf| {
            matches!(Language::of(path), Some(Language::C | Language::Cpp | Language::Rust))
        };
        return match (&paths[..], paths.iter().find(is_source)) {
            (_, Some(source)) => {
                Err(Diagnostic::general(format!("{} has no rewrite to check", source.display()))
                    .hint("name the passes to run on it, as in --passes sroa,instcombine"))
            }
            ([only], _) if Language::of(only) == Some(Language::Llvm) && only.is_file() => {
                let text = files::read(only)?;
                let found = if has_pairs(&text) { vec![] } else { pipelines_of_test(&text) };
                Ok(found.into_iter().map(|pipeline| (only.clone(), pipeline)).collect())
            }
            _ => Ok(vec![]),
        };
    };
    if let Ok(Some(Project::Package(manifest))) = Project::of(&job.request.inputs) {
        return Ok(vec![(manifest, pipeline.clone())]);
    }
    let mut paths: Vec<PathBuf> = job
        .inputs(&[Language::Llvm, Language::C, Language::Cpp, Language::Rust])?
        .iter()
        .filter_map(path)
        .collect();
    if let Some(other) = paths.iter().find(|path| {
        !matches!(Language::of(path), Some(Language::Llvm | Language::C | Language::Cpp | Language::Rust))
    }) {
        return Err(Diagnostic::general(format!(
            "--passes takes LLVM IR, C, C++ or Rust, and not {}",
            other.display()
        )));
    }
    if !paths.iter().all(Language::is_header) {
        paths.retain(|path| !Language::is_header(path));
    }
    Ok(paths.into_iter().map(|path| (path, pipeline.clone())).collect())
}

fn check_written(job: &mut Job, asked: &Peephole) -> Outcome {
    let takes_ir = !asked.infer_flags && asked.emit_cpp.is_none();
    let inputs =
        job.inputs(if takes_ir { &[Language::Alive, Language::Llvm] } else { &[Language::Alive] })?;
    let files = job.read_all(&inputs)?;
    if !takes_ir || !job.has_folders() {
        return check_together(job, &files, asked);
    }
    // Two files of IR that happen to share a folder are not a source and a target.
    let mut findings = vec![];
    for (input, file) in inputs.iter().zip(files) {
        let source = &job.sources[file];
        let is_found_ir =
            Language::of(&source.name) == Some(Language::Llvm) && !job.request.inputs.contains(input);
        if !is_found_ir || has_pairs(&source.text) {
            findings.extend(check_together(job, &[file], asked)?);
        }
    }
    if findings.is_empty() && asked.functions.is_empty() {
        return Err(Diagnostic::general("no `.ll` file there has `@src` and `@tgt`").into());
    }
    Ok(findings)
}

/// Whether a text of LLVM IR is meant for quod. Most are not.
pub fn has_pairs(text: &str) -> bool {
    text.contains("@src")
}

fn check_together(job: &mut Job, files: &[FileId], asked: &Peephole) -> Outcome {
    if let Some(path) = &asked.emit_cpp {
        check_replaceable(path).map_err(|error| files::cannot_write(path, error))?;
    }
    let options = options(asked);
    let pool = job.driver.pool(job.run)?;
    if job.incremental.is_some() {
        let questions = quod_peephole::read(job.sources, files, &options)?.into_iter();
        let units =
            questions.map(|question| (units::of_rewrite(job.sources, &question, asked), question)).collect();
        return job.changed_units(units, |sources, questions, run| {
            Ok(quod_peephole::check_questions(sources, &questions, &options, pool, run).findings)
        });
    }
    let report = quod_peephole::check(job.sources, files, &options, pool, job.run)?;
    if let Some((path, plugin)) = asked.emit_cpp.as_ref().zip(report.plugin) {
        files::write(job.sources, path, &plugin)?;
    }
    Ok(report.findings)
}

fn check_replaceable(path: &Path) -> io::Result<()> {
    if !path.exists() {
        return Ok(());
    }
    let mut start = vec![];
    if path.is_file() {
        File::open(path)?.take(PLUGIN_HEADER.len() as u64).read_to_end(&mut start)?;
        if start.is_empty() || start == PLUGIN_HEADER.as_bytes() {
            return Ok(());
        }
    }
    Err(io::Error::other("it exists, and is not a plugin that quod generated"))
}
