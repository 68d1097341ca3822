//! The findings on one version of a text, as diagnostics, hints, hovers and edits.

use std::collections::BTreeSet;
use std::ops::{Range, RangeInclusive};
use std::sync::{Arc, OnceLock};

use quod_driver::{Language, Region};
use quod_report::{Diagnostic, FileId, Finding, Sources, Span, Verdict, hole_edits};
use serde_json::{Value, json};

use crate::positions::Positions;

const ERROR: u8 = 1;
const WARNING: u8 = 2;
const INFORMATION: u8 = 3;
const HINT: u8 = 4;

pub struct Text {
    pub version: i64,
    pub sources: Sources,
    pub file: FileId,
    pub positions: Positions,
    /// Why a file of its program is missing from `sources`.
    pub errors: Vec<Diagnostic>,
    pub regions: OnceLock<Vec<Region>>,
}

pub struct View {
    pub text: Arc<Text>,
    /// In source order.
    pub findings: Vec<Finding>,
    pub errors: Vec<Diagnostic>,
}

impl View {
    pub fn diagnostics(&self) -> Vec<Value> {
        let mut shown: Vec<Value> = self.errors.iter().map(|error| self.error(error, None)).collect();
        for unit in self.findings.chunk_by(|a, b| a.span == b.span) {
            let (proofs, others): (Vec<&Finding>, Vec<&Finding>) = unit
                .iter()
                .filter(|finding| !finding.is_unasked())
                .partition(|finding| finding.verdict == Verdict::Proved && finding.warnings.is_empty());
            if let Some(first) = proofs.first() {
                let headlines: Vec<&str> = proofs.iter().map(|finding| finding.headline()).collect();
                let assuming = if first.assumptions.is_empty() {
                    String::new()
                } else {
                    format!(", assuming {}", first.assumptions.join(", "))
                };
                shown.push(self.diagnostic(
                    Some(first.span),
                    HINT,
                    format!("proved: {}{assuming}", headlines.join("; ")),
                ));
            }
            for finding in others {
                let severity = match finding.verdict {
                    Verdict::Refuted => ERROR,
                    Verdict::Unknown | Verdict::Proved => WARNING,
                    Verdict::Measured => INFORMATION,
                };
                let notes = finding.reason.iter().chain(&finding.warnings);
                shown.push(match &finding.error {
                    Some(error) => self.error(error, Some(finding.span)),
                    None => self.diagnostic(
                        Some(finding.span),
                        severity,
                        notes.fold(headline(finding), |text, note| format!("{text}\n{note}")),
                    ),
                });
            }
        }
        shown
    }

    fn error(&self, error: &Diagnostic, fallback: Option<Span>) -> Value {
        let sources = &self.text.sources;
        let message = match error.span {
            Some(span) if span.file != self.text.file && sources.ids().any(|id| id == span.file) => {
                format!("{}: {}", sources.cite(span), error.message)
            }
            _ => error.message.clone(),
        };
        let message = error.hint.iter().fold(message, |text, hint| format!("{text}\nhelp: {hint}"));
        let message = error.quoted.iter().fold(message, |text, quoted| format!("{text}\n{quoted}"));
        // The language's own server reports what does not compile.
        let is_compiled = Language::of(&sources[self.text.file].name).is_some_and(Language::is_compiled);
        let severity = if is_compiled && error.span.is_none() { INFORMATION } else { ERROR };
        self.diagnostic(error.span.or(fallback), severity, message)
    }

    /// What has no place in the file is shown at its start.
    fn diagnostic(&self, span: Option<Span>, severity: u8, message: String) -> Value {
        let bytes = span.filter(|span| span.file == self.text.file).map_or(0..0, Span::range);
        json!({"range": self.text.positions.range(bytes), "severity": severity, "source": "quod", "message": message})
    }

    /// The findings on the innermost function, rule or object at a position of the protocol's.
    fn unit_at(&self, position: &Value) -> &[Finding] {
        let offset = self.text.positions.offset_in_code(position);
        let regions = self.text.regions.get().into_iter().flatten();
        let around = regions.filter(|region| offset.is_some_and(|at| region.extent.range().contains(&at)));
        let anchor = around.min_by_key(|region| region.extent.range().len()).map(|region| region.anchor);
        let mut units = self.findings.chunk_by(|a, b| a.span == b.span);
        units.find(|unit| Some(unit[0].span) == anchor).unwrap_or_default()
    }

    pub fn hover(&self, position: &Value) -> Option<Value> {
        let unit = self.unit_at(position);
        let mut text = unit.first()?.name.clone();
        for finding in unit {
            text.push_str(&format!("\n{}", headline(finding)));
            finding
                .notes()
                .for_each(|note| note.lines().for_each(|line| text.push_str(&format!("\n  {line}"))));
        }
        // No run of backticks in the user's names can close a longer fence.
        let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
        let fence = "`".repeat(longest.max(2) + 1);
        Some(json!({"contents": {"kind": "markdown", "value": format!("{fence}text\n{text}\n{fence}")}}))
    }

    fn edits(&self, findings: &[Finding]) -> Vec<(Range<usize>, String)> {
        hole_edits(&self.text.sources, self.text.file, findings)
    }

    pub fn hints(&self, lines: RangeInclusive<usize>) -> Vec<Value> {
        let positions = &self.text.positions;
        let edits = self
            .edits(&self.findings)
            .into_iter()
            .filter(|(hole, _)| lines.contains(&positions.line(hole.end)));
        let holes = edits.map(
            |(hole, value)| json!({"position": positions.position(hole.end), "label": format!("={value}")}),
        );
        let class = |unit: &[Finding]| {
            let inferred: Vec<_> =
                unit.iter().filter(|it| it.is_unstated && it.property == "steps").collect();
            let end = inferred
                .first()
                .map(|it| it.span.range().end)
                .filter(|&end| lines.contains(&positions.line(end)))?;
            // The instances of a generic function share a line.
            let orders: BTreeSet<&str> = inferred
                .iter()
                .map(|it| it.fields.get("order").and_then(Value::as_str).unwrap_or("no bound found"))
                .collect();
            let (label, notes) =
                (Vec::from_iter(orders).join(" or "), inferred[0].notes().collect::<Vec<_>>());
            Some(
                json!({"position": positions.position(end), "label": label, "paddingLeft": true, "tooltip": notes.join("\n")}),
            )
        };
        holes.chain(self.findings.chunk_by(|a, b| a.span == b.span).filter_map(class)).collect()
    }

    /// Each action's title and text edits.
    pub fn actions(&self, position: &Value) -> Vec<(String, Vec<Value>)> {
        let unit = self.unit_at(position);
        let (here, all) = (self.edits(unit), self.edits(&self.findings));
        let mut actions = vec![];
        if !here.is_empty() {
            actions.push((format!("Write in the inferred constants of {}", unit[0].name), &here));
        }
        if all.len() > here.len() {
            actions.push(("Write in all inferred constants".into(), &all));
        }
        let edit = |(hole, value): &(Range<usize>, String)| json!({"range": self.text.positions.range(hole.clone()), "newText": value});
        actions.into_iter().map(|(title, edits)| (title, edits.iter().map(edit).collect())).collect()
    }
}

fn headline(finding: &Finding) -> String {
    format!("{}: {}", finding.verdict.name(), finding.headline())
}
