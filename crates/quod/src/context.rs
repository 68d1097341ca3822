//! What every command shares: the common flags, the files read so far, the limits and the solver.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use quod_report::{Diagnostic, FileId, Observer, Run, Sources};
use quod_smt::Pool;

use crate::output::Format;
use crate::watchdog::Watchdog;

const FOR_RESULTS: &str = "Options of commands that print results";

#[derive(clap::Args)]
#[command(next_help_heading = "Options of every command")]
pub struct CommonArgs {
    /// How to print the results
    #[arg(long, global = true, default_value = "text", help_heading = FOR_RESULTS)]
    pub format: Format,
    /// Threads to use [default: all cores]
    #[arg(long, short, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
    /// The time limit for one question: a function, a rule or a property
    #[arg(long, global = true, value_name = "SECONDS", default_value = "60", value_parser = seconds)]
    timeout: Duration,
    /// The memory limit for quod, and for each solver process
    #[arg(long, global = true, value_name = "MB", default_value_t = 2000, value_parser = megabytes)]
    memory: u32,
    /// Also write the results and their pictures as one HTML page
    #[arg(long, global = true, value_name = "FILE.html", value_parser = crate::report::path, help_heading = FOR_RESULTS)]
    report: Option<PathBuf>,
    /// Write every solver session to this folder
    #[arg(long, global = true, value_name = "DIR")]
    dump_smt: Option<PathBuf>,
}

impl CommonArgs {
    /// Resets the options that shape results, and names those that were set.
    pub fn drop_result_options(&mut self) -> impl Iterator<Item = &'static str> + use<> {
        let has_format = !matches!(std::mem::replace(&mut self.format, Format::Text), Format::Text);
        has_format.then_some("--format").into_iter().chain(self.report.take().map(|_| "--report"))
    }
}

fn megabytes(text: &str) -> Result<u32, &'static str> {
    text.parse().ok().filter(|&count| count >= 64).ok_or("expected a whole number of megabytes, at least 64")
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("expected a positive number of seconds")
}

pub struct Context {
    pub sources: Sources,
    pub run: Run,
    pub watchdog: Arc<Watchdog>,
    /// Whether the findings' JSON fields will be shown.
    pub json: bool,
    /// Where the HTML report goes. With one, analyses also gather the data for its pictures.
    pub report: Option<PathBuf>,
    /// The line that stands in place of findings, if there are none.
    pub if_no_findings: String,
    dump_smt: Option<PathBuf>,
}

impl Context {
    pub fn new(args: &CommonArgs) -> Context {
        let watchdog = Watchdog::new();
        let cores = || std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let run = Run {
            jobs: args.jobs.map_or_else(cores, usize::from),
            timeout: args.timeout,
            memory_bytes: u64::from(args.memory) << 20,
            owns_process: true,
            observer: watchdog.clone(),
            ..Run::default()
        };
        let json = matches!(args.format, Format::Json);
        Context {
            sources: Sources::default(),
            run,
            watchdog,
            json,
            report: args.report.clone(),
            if_no_findings: "nothing to check".into(),
            dump_smt: args.dump_smt.clone(),
        }
    }

    pub fn read(&mut self, path: &Path) -> Result<FileId, Diagnostic> {
        let name = path.display().to_string();
        let refuse =
            |cause: &dyn std::fmt::Display| Diagnostic::general(format!("cannot read {name}: {cause}"));
        // Reading an input gets as long as a question.
        self.watchdog.clock_started(self.run.timeout);
        self.watchdog.note_input(&name, &self.sources);
        let mut bytes = vec![];
        File::open(path)
            .and_then(|file| file.take(Sources::MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|error| refuse(&error))?;
        if bytes.len() as u64 > Sources::MAX_FILE_BYTES {
            return Err(refuse(&format!("it is larger than {} MB", Sources::MAX_FILE_BYTES >> 20)));
        }
        if bytes.contains(&0) {
            return Err(
                refuse(&"it holds NUL bytes, as UTF-16 and binary files do").hint("save it as UTF-8 text")
            );
        }
        // Other encodings differ from UTF-8 only in comments, and each lexer refuses U+FFFD elsewhere.
        let text =
            String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into());
        let file = self.sources.add(&name, text);
        self.watchdog.note_input(&name, &self.sources);
        Ok(file)
    }

    pub fn read_scala(&mut self, paths: &[PathBuf]) -> Result<Vec<FileId>, Diagnostic> {
        crate::folders::expand(paths, &["scala"])?.iter().map(|path| self.read(path)).collect()
    }

    pub fn solvers(&self) -> Result<Pool, Diagnostic> {
        if let Some(folder) = &self.dump_smt {
            fs::create_dir_all(folder).map_err(|error| {
                Diagnostic::general(format!("cannot create {}: {error}", folder.display()))
            })?;
        }
        Ok(Pool::new(quod_smt::locate()?, self.run.memory_bytes).dump_to(self.dump_smt.clone()))
    }
}

/// Replaces the file whole or not at all, and never one that was read as input.
pub fn write(sources: &Sources, path: &Path, text: &str) -> Result<(), Diagnostic> {
    let refuse = |cause: &dyn std::fmt::Display| {
        Diagnostic::general(format!("cannot write {}: {cause}", path.display()))
    };
    let real = fs::canonicalize(path).unwrap_or_else(|_| path.into());
    if sources.ids().any(|id| fs::canonicalize(&sources[id].name).is_ok_and(|input| input == real)) {
        return Err(refuse(&"it is an input"));
    }
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|found| !found.is_file()) {
        return fs::write(path, text).map_err(|error| refuse(&error));
    }
    let replace = || {
        let folder = real.parent().unwrap_or(Path::new("."));
        let mut draft = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
        draft.write_all(text.as_bytes())?;
        existing.map_or(Ok(()), |found| draft.as_file().set_permissions(found.permissions()))?;
        draft.persist(&real).map(drop).map_err(|failed| failed.error)
    };
    replace().map_err(|error| refuse(&error))
}
