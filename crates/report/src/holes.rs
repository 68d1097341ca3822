//! The edits that write inferred constants into the source, for `--fix` and for editors.

use std::ops::Range;

use crate::{FileId, Finding, Sources};

/// For each hole of a proved bound in `file`, in order: its bytes in the text, and the Scala that replaces it.
/// The holes must have been solved as integers.
pub fn hole_edits(sources: &Sources, file: FileId, findings: &[Finding]) -> Vec<(Range<usize>, String)> {
    let fillings = findings
        .iter()
        .filter(|finding| finding.span.file == file)
        .filter_map(|finding| finding.fields.get("fillings")?.as_array());
    let edit = |filling: &serde_json::Value| {
        let (start, end, value) = (
            filling["start"].as_u64()? as usize,
            filling["end"].as_u64()? as usize,
            filling["value"].as_str()?,
        );
        let literal = match value.parse::<i32>() {
            // Only Scala has integers of two widths.
            _ if filling.get("wide").is_none() => value.to_owned(),
            Err(_) => format!("BigInt(\"{value}\")"),
            Ok(_) if filling["wide"] == true => format!("BigInt({value})"),
            Ok(_) => value.to_owned(),
        };
        let text = &sources[file].text;
        let literal = if stands_apart(&text[..start], &literal, &text[end..]) {
            literal
        } else {
            format!("({literal})")
        };
        (!value.contains('/')).then_some((start..end, literal))
    };
    let mut edits: Vec<_> = fillings.flatten().filter_map(edit).collect();
    edits.sort_by_key(|(range, _)| range.start);
    edits.dedup();
    edits
}

/// Whether Scala reads `literal` as one operand between `before` and `after`. It does not in `else4`, in `- 4.abs`,
/// where the sign joins the digits, or in `- -4`, since an operand has at most one prefix.
fn stands_apart(before: &str, literal: &str, after: &str) -> bool {
    let is_of_word = |c: char| c.is_alphanumeric() || c == '_';
    if before.ends_with(is_of_word) || after.starts_with(is_of_word) || after.trim_start().starts_with('.') {
        return false;
    }
    // On an earlier line, what looks like an operator may be the end of a comment.
    let follows_infix = before.ends_with([' ', '\t']) && {
        let line = before.trim_end_matches([' ', '\t']);
        let ends_operand = |c: char| is_of_word(c) || c == ')' || c == '?';
        line.ends_with(['=', '<', '>', '*', ','])
            || line.strip_suffix(" +").is_some_and(|left| left.ends_with(ends_operand))
    };
    !literal.starts_with('-') || before.ends_with('(') || follows_infix
}
