//! Findings as a SARIF 2.1.0 log. Section numbers are those of the OASIS standard.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use quod_driver::NOT_FILES;
use quod_report::{Diagnostic, Finding, Sources, Span, Verdict};
use serde_json::{Value, json};

const BAD_INPUT: &str = "input";

/// Proofs are only counted: code scanning services raise an alert for every result.
pub fn log(sources: &Sources, findings: &[Finding], errors: &[Diagnostic]) -> Value {
    let is_plain_proof =
        |finding: &&Finding| finding.verdict == Verdict::Proved && finding.warnings.is_empty();
    let shown = findings.iter().filter(|finding| !is_plain_proof(finding) && !finding.is_unasked());
    let (placed, general): (Vec<_>, Vec<_>) =
        errors.iter().partition(|error| error.span.is_some_and(|span| is_in_a_file(sources, span)));
    let results: Vec<Value> = shown
        .map(|finding| finding_result(sources, finding))
        .chain(placed.into_iter().map(|error| error_result(sources, error)))
        .collect();
    let ids: BTreeSet<&str> = results.iter().filter_map(|result| result["ruleId"].as_str()).collect();
    let rules: Vec<Value> = ids.into_iter().map(|id| json!({"id": id})).collect();
    let notifications: Vec<Value> = general.into_iter().map(|error| notification(sources, error)).collect();
    let is_well_formed = errors.is_empty() && findings.iter().all(|finding| finding.error.is_none());
    let proved = findings.iter().filter(|finding| finding.verdict == Verdict::Proved).count();
    json!({
        "$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "quod", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
            "invocations": [{"executionSuccessful": is_well_formed, "toolExecutionNotifications": notifications}],
            "columnKind": "utf16CodeUnits",
            "results": results,
            "properties": {"proved": proved},
        }],
    })
}

fn is_in_a_file(sources: &Sources, span: Span) -> bool {
    !NOT_FILES.contains(&sources[span.file].name.as_str())
}

fn notification(sources: &Sources, error: &Diagnostic) -> Value {
    let place = error.span.map(|span| format!("{}: ", sources.cite(span))).unwrap_or_default();
    let placed = Diagnostic { message: place + &error.message, ..error.clone() };
    json!({"level": "error", "message": error_message(&placed)})
}

fn finding_result(sources: &Sources, finding: &Finding) -> Value {
    if let Some(error) = &finding.error {
        return error_result(
            sources,
            &Diagnostic { span: error.span.or(Some(finding.span)), ..error.clone() },
        );
    }
    let (kind, level) = match finding.verdict {
        Verdict::Refuted => ("fail", "error"),
        Verdict::Unknown | Verdict::Proved => ("fail", "warning"),
        Verdict::Measured => ("informational", "none"),
    };
    let headline = format!("{} {}: {}", finding.verdict.name(), finding.name, finding.headline());
    let lines: Vec<String> = std::iter::once(headline).chain(finding.notes()).collect();
    let mut location = location(sources, finding.cause.unwrap_or(finding.span));
    location["logicalLocations"] = json!([{"name": finding.name}]);
    json!({
        "ruleId": finding.property,
        "kind": kind,
        "level": level,
        "message": message(&lines.join("\n")),
        "locations": [location],
        "properties": {"verdict": finding.verdict},
    })
}

fn error_result(sources: &Sources, error: &Diagnostic) -> Value {
    let locations = Vec::from_iter(error.span.map(|span| location(sources, span)));
    json!({"ruleId": BAD_INPUT, "level": "error", "message": error_message(error), "locations": locations})
}

fn error_message(error: &Diagnostic) -> Value {
    let text = error.quoted.iter().fold(error.message.clone(), |text, quoted| format!("{text}\n{quoted}"));
    message(&error.hint.iter().fold(text, |text, hint| format!("{text}\nhelp: {hint}")))
}

/// Even in plain text, `{0}` is a placeholder (3.11.5) and `[a](b)` is a link (3.11.6).
fn message(text: &str) -> Value {
    json!({"text": text.replace('{', "{{").replace('}', "}}").replace("](", "] (")})
}

fn location(sources: &Sources, span: Span) -> Value {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
    if !is_in_a_file(sources, span) {
        return json!({});
    }
    let file = &sources[span.file];
    let tidy: PathBuf =
        Path::new(&file.name).components().filter(|part| *part != Component::CurDir).collect();
    let tidy = tidy.to_string_lossy();
    let path = utf8_percent_encode(&tidy, ESCAPED);
    let uri = if file.name.starts_with('/') { format!("file://{path}") } else { path.to_string() };
    let place = |offset: u32| {
        let line = file.line(offset);
        let before = &file.text[file.line_range(line).start..file.text.floor_char_boundary(offset as usize)];
        (line, before.encode_utf16().count() + 1)
    };
    let (start, end) = (place(span.start), place(span.end.max(span.start)));
    let region = json!({"startLine": start.0, "startColumn": start.1, "endLine": end.0, "endColumn": end.1});
    json!({"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}})
}
