//! `quod lsp`

use std::io::{self, Write};
use std::process::ExitCode;

use quod_driver::Solvers;
use quod_report::Run;

pub fn serve(solvers: Solvers, run: &Run, may_build: bool) -> ExitCode {
    match quod_lsp::serve_stdio(solvers, run, may_build) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let _ = writeln!(io::stderr(), "error: {error}");
            ExitCode::FAILURE
        }
    }
}
