//! The `quod` binary: it reads arguments and files, calls an analysis, and prints its findings. Read
//! `commands` first.

mod commands;
mod context;
mod fix;
mod folders;
mod output;
mod progress;
mod report;
mod sarif;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use quod_report::Run;

use crate::commands::Command;
use crate::context::{CommonArgs, Context};
use crate::output::Format;

#[derive(Parser)]
#[command(version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    common: CommonArgs,
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    let execute = |_| {
        let mut context = Context::new(&cli.common);
        match &cli.command {
            Command::Completions(args) => return commands::completions::print(args, Cli::command()),
            Command::Lsp => return commands::lsp::serve(&context),
            _ => {}
        }
        let outcome = cli.command.run(&mut context);
        context.progress.finish();
        let status = output::print(&outcome, &context.sources, cli.common.format);
        match report::write(&outcome, &context) {
            Ok(()) => status,
            Err(error) => output::print(&Err(error.into()), &context.sources, Format::Text),
        }
    };
    Run::on_threads(1, execute)[0]
}
