//! The `quod` binary: it reads arguments and files, calls an analysis, and prints its findings. Read
//! `commands` first.

mod commands;
mod context;
mod fix;
mod folders;
mod mistakes;
mod output;
mod progress;
mod report;
mod sarif;
mod watchdog;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};
use quod_report::{Run, Sources};

use crate::commands::Command;
use crate::context::{CommonArgs, Context};
use crate::watchdog::Printing;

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
    let mut cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let name = matches.subcommand_name().expect("clap requires a command");
    if !cli.command.gives_results() {
        // No error, so that a wrapper can pass the same options to every command.
        for option in cli.common.drop_result_options() {
            output::warn(&format!("`quod {name}` prints no results, so {option} has no effect"));
        }
    }
    Run::on_threads(1, |_| execute(&cli, name))[0]
}

fn execute(cli: &Cli, name: &str) -> ExitCode {
    let mut context = Context::new(&cli.common);
    match &cli.command {
        Command::Completions(args) => return commands::completions::print(args, Cli::command()),
        Command::Lsp { .. } => return commands::lsp::serve(&context),
        _ => {}
    }
    if cli.command.gives_results() {
        let printing =
            Printing { command: name.into(), format: cli.common.format, report: context.report.clone() };
        context.watchdog.start(&context.run, printing);
    }
    let mut outcome = cli.command.run(&mut context);
    context.watchdog.stop();
    mistakes::point_to_the_right_command(name, &mut outcome, &context.sources);
    let status = output::print(&outcome, &context.sources, cli.common.format, &context.if_no_findings);
    match report::write(context.report.as_deref(), &outcome, &context.sources) {
        Ok(()) => status.into(),
        Err(error) => output::fail(&error, &context.sources).into(),
    }
}
