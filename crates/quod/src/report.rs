//! `--report FILE.html`

use std::path::{Path, PathBuf};
use std::{env, fs};

use quod_driver::Outcome;
use quod_report::{Diagnostic, Sources};

/// The ending is required so that `--report A.scala B.scala` cannot overwrite a program.
pub fn path(text: &str) -> Result<PathBuf, &'static str> {
    let is_html = [".html", ".htm"].iter().any(|ending| text.to_ascii_lowercase().ends_with(ending));
    is_html.then(|| text.into()).ok_or("expected a name that ends in .html")
}

/// Bad input is reported too, so that the page of an earlier run is never taken for this one's.
pub fn write(path: Option<&Path>, outcome: &Outcome, sources: &Sources) -> Result<(), Diagnostic> {
    let Some(path) = path else { return Ok(()) };
    let arguments: Vec<String> =
        env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned()).collect();
    let page = match outcome {
        Ok(findings) => quod_web::report(&arguments, sources, findings, &[]),
        // The command may have stopped before it read every input, and `write` guards only those that it read.
        Err(_) if holds_something_else(path) => {
            let shown = path.display();
            return Err(Diagnostic::general(format!("{shown} is left as it was, since it is not a report")));
        }
        Err(errors) => quod_web::report(&arguments, sources, &[], errors),
    };
    quod_driver::write(sources, path, &page)
}

fn holds_something_else(path: &Path) -> bool {
    path.is_file() && !fs::read(path).is_ok_and(|text| text.is_empty() || quod_web::is_report(&text))
}
