//! One page with the findings, their pictures and the files that they are about.

use std::collections::BTreeSet;

use quod_report::{Diagnostic, Finding, Sources};
use serde_json::{Value, json};

use crate::{assets, view};

/// A larger file is named, and not listed.
const MOST_LISTED_BYTES: usize = 2 << 20;

/// Whether the text is a page that [`report`] made.
pub fn is_report(text: &[u8]) -> bool {
    const TITLE: &[u8] = b"<title>quod report</title>";
    text.windows(TITLE.len()).any(|part| part == TITLE)
}

/// A page that loads nothing else. It shows the command's `arguments`, since they can change the question.
pub fn report(
    arguments: &[String],
    sources: &Sources,
    findings: &[Finding],
    errors: &[Diagnostic],
) -> String {
    let targets =
        findings.iter().filter_map(|finding| finding.fields.get("sides")?["target"]["file"].as_str());
    let failures = findings.iter().filter_map(|finding| finding.fields.get("failures")?.as_array());
    let failing =
        failures.flatten().chain(findings.iter().filter_map(|finding| finding.fields.get("failure")));
    let failing = failing.filter_map(|failure| failure["file"].as_str());
    let faulty = errors.iter().chain(findings.iter().flat_map(|finding| &finding.error));
    let faulty = faulty.filter_map(|error| Some(sources[error.span?.file].name.as_str()));
    let cited: BTreeSet<&str> = findings
        .iter()
        .map(|finding| finding.file.as_str())
        .chain(targets)
        .chain(failing)
        .chain(faulty)
        .collect();
    // A schedule can pass through any file of its program.
    let has_trace = findings.iter().any(|finding| finding.fields.contains_key("trace"));
    let is_cited = |name: &str| cited.contains(name) || has_trace && !quod_driver::NOT_FILES.contains(&name);
    let files = sources.ids().map(|id| &sources[id]);
    let files = files.filter(|file| is_cited(&file.name) && file.text.len() <= MOST_LISTED_BYTES);
    let data = json!({
        "arguments": arguments,
        "findings": findings.iter().map(view::finding).collect::<Value>(),
        "errors": view::errors(sources, errors, findings),
        "files": files.map(|file| json!({"name": file.name, "text": file.text})).collect::<Value>(),
    });
    // Without a `<`, nothing can end the element that holds the data. It goes in last, so it is never searched.
    assets::REPORT_PAGE
        .replacen("{style}", assets::STYLE, 1)
        .replacen("{script}", &assets::script(&[assets::REPORT_SCRIPT]), 1)
        .replacen("{data}", &data.to_string().replace('<', "\\u003c"), 1)
}

#[cfg(test)]
mod tests {
    use quod_report::{Span, Verdict};

    use super::*;

    #[test]
    fn any_text_comes_back_whole_from_the_data() {
        let text = "</script><!-- <script> {script} {data} \"'\u{2028}";
        let mut sources = Sources::default();
        let span = Span::new(sources.add(text, text), 0..1);
        sources.add("uncited", "");
        let page = report(
            &[text.into()],
            &sources,
            &[Finding::new(&sources, span, text, "steps", Verdict::Proved)],
            &[],
        );
        assert!(is_report(page.as_bytes()));
        let data = page.split_once(r#"id="data">"#).unwrap().1.split_once('<').unwrap().0;
        let data: Value = serde_json::from_str(data).unwrap();
        assert_eq!(data["files"], json!([{"name": text, "text": text}]));
        assert_eq!(data["findings"][0]["name"], text);
    }
}
