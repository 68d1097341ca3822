//! `-v` and `QUOD_LOG`: a trace of what a run does, and of where its time goes.

use quod_report::Diagnostic;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::fmt::time::uptime;
use tracing_subscriber::prelude::*;

/// `verbosity` counts the `-v`s, and overrides the variable.
pub fn start(verbosity: u8) -> Result<(), Diagnostic> {
    let targets = match (verbosity, std::env::var("QUOD_LOG")) {
        (0, Ok(text)) if !text.is_empty() => text.parse().map_err(|error| {
            Diagnostic::general(format!("cannot read QUOD_LOG: {error}"))
                .hint("it is a level, or levels by crate: `info,quod_smt=debug`")
        })?,
        (0, _) => return Ok(()),
        (1, _) => Targets::new().with_default(Level::INFO),
        _ => Targets::new().with_default(Level::DEBUG),
    };
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_timer(uptime());
    tracing_subscriber::registry().with(lines.with_span_events(FmtSpan::CLOSE)).with(targets).init();
    Ok(())
}
