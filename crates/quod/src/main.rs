//! The `quod` binary: it turns arguments into a request for the driver, and prints the answer. Read
//! `commands` first.

mod commands;
mod log;
mod mistakes;
mod options;
mod output;
mod progress;
mod report;
mod sarif;
mod watchdog;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};
use quod_driver::{Driver, Request};
use quod_report::{Run, Sources};

use crate::commands::Command;
use crate::options::CommonArgs;
use crate::watchdog::{Printing, Watchdog};

const EXIT_STATUS: &str = "Exit status:
  0  everything is proved or measured
  1  something is refuted
  2  the input or the usage is bad
  3  nothing is refuted, and something is unknown

`quod serve` has examples of each analysis to try.";

#[derive(Parser)]
#[command(version, about, after_help = EXIT_STATUS)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    common: CommonArgs,
}

fn main() -> ExitCode {
    let matches = match Cli::command().try_get_matches() {
        Ok(matches) => matches,
        Err(error) => {
            let Some(mistake) = mistakes::file_in_place_of_a_command(&error) else { error.exit() };
            return output::fail(&mistake, &Sources::default()).into();
        }
    };
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    if let Err(error) = log::start(cli.common.verbose) {
        return output::fail(&error, &Sources::default()).into();
    }
    if let Some(request) = cli.command.request(&cli.common) {
        return Run::on_threads(1, |_| answer(&request, &cli.common))[0];
    }
    // No error, so that a wrapper can pass the same options to every command.
    let name = matches.subcommand_name().expect("clap requires a command");
    for option in cli.common.result_options() {
        output::warn(&format!("`quod {name}` prints no results, so {option} has no effect"));
    }
    match &cli.command {
        Command::Completions(args) => commands::completions::print(args, Cli::command()),
        Command::Library(args) => commands::library::print(args),
        Command::Serve(args) => commands::serve::serve(args, &cli.common.run()),
        command => {
            let may_build = matches!(command, Command::Lsp { build: true, .. });
            commands::lsp::serve(cli.common.solvers(), &cli.common.run(), may_build)
        }
    }
}

fn answer(request: &Request, common: &CommonArgs) -> ExitCode {
    let (command, watchdog, mut sources) = (request.analysis.name(), Watchdog::new(), Sources::default());
    let run = Run { observer: watchdog.clone(), ..common.run() };
    watchdog.start(&run, Printing { command, format: common.format, report: common.report.clone() });
    let mut answer = Driver::new(common.solvers()).answer(request, &mut sources, &run, None);
    watchdog.stop();
    mistakes::point_to_the_right_command(command, &mut answer.outcome, &sources);
    let if_no_findings =
        answer.converted.map_or("nothing to check".into(), |path| format!("wrote {}", path.display()));
    let status = output::print(&answer.outcome, &sources, common.format, &if_no_findings);
    let write_tests = |()| {
        let Some(path) = common.emit_test.as_ref().filter(|_| answer.outcome.is_ok()) else { return Ok(()) };
        let left_out = quod_driver::write_tests(request, &answer.counterexamples, &sources, path, &run)?;
        left_out.iter().for_each(|what| output::warn(what));
        Ok(())
    };
    match report::write(common.report.as_deref(), &answer.outcome, &sources).and_then(write_tests) {
        Ok(()) => status.into(),
        Err(error) => output::fail(&error, &sources).into(),
    }
}
