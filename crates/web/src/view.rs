//! Findings and errors as the pages read them. `page/types.d.ts` has the same shapes.

use quod_report::{Diagnostic, Finding, Sources};
use serde_json::{Value, json};

/// As in `--format json`, and with the wording of the text output.
pub fn finding(finding: &Finding) -> Value {
    let mut shown = json!(finding);
    shown["summary"] = json!(finding.summary.as_ref().unwrap_or(&finding.property));
    shown["details"] = json!(finding.details);
    shown["folded"] = finding.is_folded.into();
    // JavaScript would round a number above 2^53.
    let costs = shown.get_mut("cost").and_then(Value::as_object_mut);
    for amount in costs.into_iter().flat_map(|costs| costs.values_mut()).filter(|amount| amount.is_number()) {
        *amount = amount.to_string().into();
    }
    shown
}

/// The errors of the whole input, then those of single questions.
pub fn errors(sources: &Sources, errors: &[Diagnostic], findings: &[Finding]) -> Value {
    let error = |error: &Diagnostic| {
        json!({
            "file": error.span.map(|span| &sources[span.file].name),
            "line": error.span.map(|span| sources.line(span)),
            "message": error.message,
            "text": error.render(sources, false),
        })
    };
    errors.iter().chain(findings.iter().filter_map(|finding| finding.error.as_ref())).map(error).collect()
}
