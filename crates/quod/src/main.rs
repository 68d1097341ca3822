//! The `quod` binary: it reads arguments and files, calls an analysis, and prints its findings. Read
//! `commands` first.

mod commands;
mod context;
mod fix;
mod output;
mod progress;

use std::process::ExitCode;

use clap::Parser;
use quod_report::Run;

use crate::commands::Command;
use crate::context::{CommonArgs, Context};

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
        let outcome = cli.command.run(&mut context);
        context.progress.finish();
        output::print(&outcome, &context.sources, cli.common.format)
    };
    Run::on_threads(1, execute)[0]
}
