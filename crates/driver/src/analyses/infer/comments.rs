//! Reads the `// quod:` lines above a function.

use quod_infer::Contract;
use quod_report::{Diagnostic, FileId, Finding, Sources, Span, Verdict};

use super::functions::Function;

/// A contract, and where it is written.
#[derive(Clone, Default)]
pub struct Stated {
    pub contract: Contract,
    /// By claim.
    pub claims: Vec<Span>,
    /// Every statement.
    pub lines: Vec<Span>,
}

/// The statement on a line.
fn statement(line: &str) -> Option<&str> {
    let line = line.trim();
    let comment = ["//", "/*", "*"].iter().find_map(|start| line.strip_prefix(start))?.trim_end_matches("*/");
    let statement = comment.trim_start_matches(['/', '*']).trim_start().strip_prefix("quod:")?;
    Some(statement.trim()).filter(|statement| !statement.contains("*/"))
}

/// Whether a line can stand between a comment and the name of its function.
fn is_of_a_heading(line: &str) -> bool {
    let line = line.trim_start();
    ["//", "/*", "* ", "#["].iter().any(|start| line.starts_with(start)) && !line.contains("fn ")
        || line.starts_with("//")
        || !line.contains([';', '{', '}'])
}

/// Gives each function what is stated of it. A statement about nothing that was compiled is not proved, so it gets a
/// finding.
pub fn attach(
    sources: &Sources,
    files: &[FileId],
    functions: &mut [Function],
) -> Result<Vec<Finding>, Diagnostic> {
    let mut orphans = vec![];
    for &file in files.iter().filter(|&&file| sources[file].text.contains("quod:")) {
        let (text, mut stated) = (&sources[file].text, Stated::default());
        let span = |part: &str| {
            let start = part.as_ptr().addr() - text.as_ptr().addr();
            Span::new(file, start..start + part.len())
        };
        for line in text.lines().chain([&text[text.len()..]]) {
            let is_last = span(line).range().start == text.len();
            if let Some(statement) = statement(line) {
                let error = |(at, message)| Diagnostic::at(span(&statement[at..]), message);
                stated.contract.add(statement).map_err(error)?;
                stated.claims.resize(stated.contract.claims.len(), span(statement));
                stated.lines.push(span(statement));
                continue;
            }
            if line.split_once("quod:").is_some_and(|(code, _)| code.trim_end().ends_with(['/', '*', '!'])) {
                let finding = Finding::new(sources, span(line), "quod:", "statement", Verdict::Unknown);
                orphans.push(finding.because("a statement needs a line of its own, above its function"));
            }
            if !stated.lines.is_empty() {
                let is_here = |function: &&mut Function| {
                    function.span.file == file && sources.line(function.span) == sources.line(span(line))
                };
                let owners = functions
                    .iter_mut()
                    .filter(is_here)
                    .map(|function| function.stated = Some(stated.clone()))
                    .count();
                if owners == 0 && (is_last || !is_of_a_heading(line)) {
                    let finding =
                        Finding::new(sources, stated.lines[0], "quod:", "statement", Verdict::Unknown);
                    orphans.push(finding.because("no function that was compiled follows this comment"));
                } else if owners == 0 {
                    continue;
                }
                stated = Stated::default();
            }
        }
    }
    Ok(orphans)
}
