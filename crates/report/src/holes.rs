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
        let follows_operator = !sources[file].text[..start].ends_with([' ', '\t', '\n', '(']);
        let literal = match value.parse::<i32>() {
            Err(_) => format!("BigInt(\"{value}\")"),
            Ok(_) if filling["wide"] == true => format!("BigInt({value})"),
            Ok(..0) if follows_operator => format!("({value})"),
            Ok(_) => value.to_owned(),
        };
        (!value.contains('/')).then_some((start..end, literal))
    };
    let mut edits: Vec<_> = fillings.flatten().filter_map(edit).collect();
    edits.sort_by_key(|(range, _)| range.start);
    edits.dedup();
    edits
}
