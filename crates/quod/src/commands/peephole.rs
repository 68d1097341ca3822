//! `quod peephole`: is this compiler rewrite right?

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use quod_peephole::{Options, PLUGIN_HEADER};
use quod_report::{Diagnostic, FileId};

use super::Outcome;
use crate::context::Context;
use crate::folders;

#[derive(clap::Args)]
pub struct Args {
    /// Alive rules (.opt), one .ll file with @src and @tgt, two .ll files to compare, or folders
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Inputs may be poison, but never undef
    #[arg(long)]
    no_undef_inputs: bool,
    /// Print each rule with the fewest source flags and the most target flags that keep it right
    #[arg(long)]
    infer_flags: bool,
    /// Write the proved integer rules to this file, as a pass plugin for LLVM 19
    #[arg(long, value_name = "FILE")]
    emit_cpp: Option<PathBuf>,
}

pub fn run(args: &Args, context: &mut Context) -> Outcome {
    let takes_ir = !args.infer_flags && args.emit_cpp.is_none();
    let paths = folders::expand(&args.files, if takes_ir { &["opt", "ll"] } else { &["opt"] })?;
    let files = paths.iter().map(|path| context.read(path)).collect::<Result<Vec<_>, _>>()?;
    if !takes_ir || !args.files.iter().any(|path| path.is_dir()) {
        return check(&files, args, context);
    }
    // Two files of IR that happen to share a folder are not a source and a target.
    let mut findings = vec![];
    for (path, file) in paths.iter().zip(files) {
        let is_found_ir = folders::has_extension(path, &["ll"]) && !args.files.contains(path);
        if !is_found_ir || context.sources[file].text.contains("@src") {
            findings.extend(check(&[file], args, context)?);
        }
    }
    if findings.is_empty() {
        return Err(Diagnostic::general("no `.ll` file there has `@src` and `@tgt`").into());
    }
    Ok(findings)
}

fn check(files: &[FileId], args: &Args, context: &Context) -> Outcome {
    let cannot_write = |path: &Path, error: io::Error| {
        Diagnostic::general(format!("cannot write {}: {error}", path.display()))
    };
    if let Some(path) = &args.emit_cpp {
        check_replaceable(path).map_err(|error| cannot_write(path, error))?;
    }
    let options = Options {
        no_undef_inputs: args.no_undef_inputs,
        infer_flags: args.infer_flags,
        emit_cpp: args.emit_cpp.is_some(),
    };
    let report = quod_peephole::check(&context.sources, files, &options, &context.solvers()?, &context.run)?;
    if let Some((path, plugin)) = args.emit_cpp.as_ref().zip(report.plugin) {
        replace(path, &plugin).map_err(|error| cannot_write(path, error))?;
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

/// The file is either whole or as it was.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let create = |name: &Path| File::create_new(name);
    let mut file = tempfile::Builder::new().make_in(path.parent().unwrap_or(&path), create)?;
    file.write_all(text.as_bytes())?;
    file.persist(path).map(drop).map_err(|error| error.error)
}
