//! `peephole`

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use quod_peephole::{Options, PLUGIN_HEADER};
use quod_report::{Diagnostic, FileId};

use crate::cache::units;
use crate::job::Job;
use crate::request::Peephole;
use crate::{Language, Outcome, files};

pub fn check(job: &mut Job, asked: &Peephole) -> Outcome {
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
    if findings.is_empty() {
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
    let options = Options {
        no_undef_inputs: asked.no_undef_inputs,
        infer_flags: asked.infer_flags,
        emit_cpp: asked.emit_cpp.is_some(),
    };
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
