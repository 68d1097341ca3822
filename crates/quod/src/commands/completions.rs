//! `quod completions`

use std::process::ExitCode;

use clap_complete::Shell;

#[derive(clap::Args)]
pub struct Args {
    /// The shell that will read the script
    shell: Shell,
}

pub fn print(args: &Args, mut command: clap::Command) -> ExitCode {
    // The generator panics if a write fails, as one to a closed pipe does.
    let mut script = vec![];
    clap_complete::generate(args.shell, &mut command, "quod", &mut script);
    crate::output::print_file("the script", &script)
}
