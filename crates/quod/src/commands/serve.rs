//! `quod serve`: the playground.

use std::io::{self, Write};
use std::process::ExitCode;

use quod_driver::Driver;
use quod_report::{Diagnostic, Run, Sources};
use quod_web::{Limits, Playground};

use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// The port on 127.0.0.1; 0 takes any free one
    #[arg(long, default_value_t = 7863)]
    port: u16,
}

/// Returns only if it cannot start.
pub fn serve(args: &Args, run: &Run) -> ExitCode {
    let playground = match Playground::bind(args.port, Limits::default()) {
        Ok(playground) => playground,
        Err(error) => {
            let error = Diagnostic::general(format!("cannot listen on port {}: {error}", args.port));
            return output::fail(&error.hint("choose another with --port"), &Sources::default()).into();
        }
    };
    let _ = writeln!(io::stdout(), "The playground is at http://{}/ (Ctrl-C ends it)", playground.address());
    // Each run has solvers of its own, which end with it.
    playground.serve(&|request, sources, run| Driver::default().answer(request, sources, run, None), run)
}
