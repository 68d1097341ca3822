//! `--report FILE.html`

use std::path::PathBuf;

use quod_report::Diagnostic;

use crate::commands::Outcome;
use crate::context::Context;

/// The ending is required so that `--report A.scala B.scala` cannot overwrite a program.
pub fn path(text: &str) -> Result<PathBuf, &'static str> {
    let is_html = [".html", ".htm"].iter().any(|ending| text.to_ascii_lowercase().ends_with(ending));
    is_html.then(|| text.into()).ok_or("expected a name that ends in .html")
}

/// Bad input is reported too, so that the page of an earlier run is never taken for this one's.
pub fn write(outcome: &Outcome, context: &Context) -> Result<(), Diagnostic> {
    let Some(path) = &context.report else { return Ok(()) };
    let page = match outcome {
        Ok(findings) => quod_web::report(&context.sources, findings, &[]),
        Err(errors) => quod_web::report(&context.sources, &[], errors),
    };
    context.write(path, &page)
}
