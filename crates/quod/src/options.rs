//! The options of every command.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use quod_driver::Solvers;
use quod_report::Run;

use crate::output::Format;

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
    pub report: Option<PathBuf>,
    /// Also write the calls of C, C++ or Rust that fail or never end, as a test for your compiler
    #[arg(long, global = true, value_name = "FILE", help_heading = FOR_RESULTS)]
    pub emit_test: Option<PathBuf>,
    /// Write every solver session to this folder
    #[arg(long, global = true, value_name = "DIR")]
    dump_smt: Option<PathBuf>,
    /// Trace what the run does and where its time goes, on standard error; twice for each solver query
    #[arg(long, short, global = true, action = clap::ArgAction::Count)]
    pub verbose: u8,
}

impl CommonArgs {
    pub fn run(&self) -> Run {
        let cores = || std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        Run {
            jobs: self.jobs.map_or_else(cores, usize::from),
            timeout: self.timeout,
            memory_bytes: u64::from(self.memory) << 20,
            owns_process: true,
            ..Run::default()
        }
    }

    pub fn solvers(&self) -> Solvers {
        Solvers { dump_to: self.dump_smt.clone(), ..Solvers::default() }
    }

    /// The options that shape results, and were set.
    pub fn result_options(&self) -> impl Iterator<Item = &'static str> {
        let has_format = !matches!(self.format, Format::Text);
        let all = [
            ("--format", has_format),
            ("--report", self.report.is_some()),
            ("--emit-test", self.emit_test.is_some()),
        ];
        all.into_iter().filter_map(|(option, is_set)| is_set.then_some(option))
    }
}

fn megabytes(text: &str) -> Result<u32, &'static str> {
    text.parse().ok().filter(|&count| count >= 64).ok_or("expected a whole number of megabytes, at least 64")
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("expected a positive number of seconds")
}
