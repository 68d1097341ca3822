//! Turns a decision into a finding, which says exactly which widths it covers.

use quod_alive::Rewrite;
use quod_alive::typings::{Domain, MAX_WIDTH, Variable};
use quod_llvm::FloatType;
use quod_report::{Finding, Sources, Span, Verdict};
use serde_json::json;

use crate::decide::{Coverage, Decision, Typing};

const MAX_RANGES_SHOWN: usize = 4;

fn value(variable: &Variable, value: u32) -> String {
    match (variable.domain, value) {
        (Domain::Float, _) => FloatType::NAMED[value as usize].0.into(),
        (Domain::Pointer, _) => format!("{value}-bit"),
        (Domain::Length, _) => value.to_string(),
        _ => format!("i{value}"),
    }
}

/// The typings, with runs of the last free integer joined: `%x i3, %r i4..i9`.
fn ranges(rewrite: &Rewrite, typings: &[Typing]) -> Vec<String> {
    let variables = rewrite.typings.variables.iter().enumerate();
    let mut shown: Vec<(usize, &Variable)> =
        variables.filter(|(_, variable)| variable.domain != Domain::Representative).collect();
    shown.sort_by_key(|(_, variable)| variable.domain == Domain::Int);
    let Some((&(_, last), others)) = shown.split_last() else { return vec![] };
    let mut rows: Vec<Vec<u32>> =
        typings.iter().map(|typing| shown.iter().map(|&(var, _)| typing[var]).collect()).collect();
    rows.sort_unstable();
    let end = others.len();
    let run = |run: &[Vec<u32>]| {
        let (low, high) = (value(last, run[0][end]), value(last, run[run.len() - 1][end]));
        let range = if run.len() == 1 { low } else { format!("{low}..{high}") };
        let fixed = others
            .iter()
            .zip(&run[0])
            .map(|((_, variable), &own)| format!("{} {}, ", variable.name, value(variable, own)));
        if others.is_empty() { range } else { format!("{}{} {range}", fixed.collect::<String>(), last.name) }
    };
    rows.chunk_by(|a, b| last.domain != Domain::Float && a[..end] == b[..end] && a[end] + 1 == b[end])
        .map(run)
        .collect()
}

fn abridged(ranges: &[String]) -> String {
    let more = if ranges.len() > MAX_RANGES_SHOWN { "; and more, which --format json lists" } else { "" };
    format!("{}{more}", ranges[..ranges.len().min(MAX_RANGES_SHOWN)].join("; "))
}

/// The lines that the source and the target take.
pub fn sides(sources: &Sources, spans: [Span; 2]) -> serde_json::Value {
    let [source, target] = spans.map(|span| {
        let file = &sources[span.file];
        json!({"file": file.name, "first": file.line(span.start), "last": file.line(span.end)})
    });
    json!({"source": source, "target": target})
}

pub const USUAL_NANS: &str = "the machine, like x86 and Arm, makes no NaN payloads of its own";

/// What a proof assumes of the types and the machine that the input leaves open.
pub fn assumptions(rewrite: &Rewrite) -> impl Iterator<Item = &'static str> {
    let is_open = |domain| rewrite.typings.variables.iter().any(|variable| variable.domain == domain);
    let makes_nans = rewrite.target.picks_nans() && !rewrite.source.is_same_as(&rewrite.target);
    let assumptions = [
        (is_open(Domain::Float), "no open float type is x86_fp80 or ppc_fp128"),
        (is_open(Domain::Pointer), "pointers have 32 or 64 bits"),
        (is_open(Domain::Length), "no array of open length has more than 7 elements"),
        (makes_nans && !rewrite.names_machine, USUAL_NANS),
    ];
    assumptions.into_iter().filter_map(|(applies, text)| applies.then_some(text))
}

pub fn describe(mut finding: Finding, rewrite: &Rewrite, decision: &Decision) -> Finding {
    let has = |domain| rewrite.typings.variables.iter().any(|variable| variable.domain == domain);
    match decision {
        Decision::Proved(coverage) => {
            finding.verdict = Verdict::Proved;
            let is_generic =
                [Domain::Int, Domain::Float, Domain::Pointer, Domain::Length].into_iter().any(has);
            let (summary, widths) = match coverage {
                _ if !is_generic => ("at the written types".into(), json!({"scope": "written"})),
                Coverage::AllWidths => ("at all widths".into(), json!({"scope": "all"})),
                Coverage::Typings(count) => {
                    let limit = if has(Domain::Int) { format!(" up to i{MAX_WIDTH}") } else { String::new() };
                    (
                        format!("at each of its {count} typings{limit}"),
                        json!({"scope": "each", "up_to": MAX_WIDTH, "typings": count}),
                    )
                }
            };
            finding.summarised(summary).with("widths", widths)
        }
        Decision::Refuted(counterexample, is_narrowest) => {
            let (lines, object) = counterexample.show(rewrite);
            let (failure, at) = (
                &counterexample.failure,
                ranges(rewrite, std::slice::from_ref(&counterexample.typing)).pop(),
            );
            (finding.verdict, finding.details) = (Verdict::Refuted, lines);
            finding.details.extend((!is_narrowest).then(|| "a narrower typing was left undecided".into()));
            let summary = at.as_ref().map_or(format!("{} mismatch", failure.kind()), |at| {
                format!("{} mismatch at {at}", failure.kind())
            });
            let widths = json!({"scope": "counterexample", "at": at, "narrowest": is_narrowest});
            let finding = finding.summarised(summary).because(failure.describe());
            finding.with("failure", failure.kind()).with("counterexample", object).with("widths", widths)
        }
        Decision::Unknown { reason, proved, undecided } => {
            let (proved, undecided) = (ranges(rewrite, proved), ranges(rewrite, undecided));
            for (what, ranges) in [("proved", &proved), ("undecided", &undecided)] {
                finding
                    .details
                    .extend((!ranges.is_empty()).then(|| format!("{what} at {}", abridged(ranges))));
            }
            let widths = json!({"scope": "some", "proved": proved, "undecided": undecided});
            finding.summarised("undecided").because(reason).with("widths", widths)
        }
    }
}
