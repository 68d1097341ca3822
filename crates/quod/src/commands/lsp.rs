//! `quod lsp`

use std::io::{self, Write};
use std::process::ExitCode;

use crate::context::Context;

pub fn serve(context: &Context) -> ExitCode {
    match quod_lsp::serve_stdio(context.solvers(), &context.run) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let _ = writeln!(io::stderr(), "error: {error}");
            ExitCode::FAILURE
        }
    }
}
