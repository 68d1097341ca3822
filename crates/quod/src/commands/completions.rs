//! `quod completions`

use std::io::{self, ErrorKind, Write};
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
    match io::stdout().write_all(&script) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            let _ = writeln!(io::stderr(), "error: cannot write the script: {error}");
            ExitCode::from(2)
        }
        _ => ExitCode::SUCCESS,
    }
}
