//! Prints findings and errors, and picks the exit status.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, ErrorKind, Write};

use anstyle::{AnsiColor, Style};
use quod_driver::Outcome;
use quod_report::{Diagnostic, Finding, Sources, Verdict};

use crate::sarif;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    Sarif,
}

const REFUTED: u8 = 1;
const BAD_INPUT: u8 = 2;
const UNKNOWN: u8 = 3;

pub fn warn(message: &str) {
    let style = AnsiColor::Yellow.on_default().bold();
    let _ = writeln!(anstream::stderr(), "{style}warning{style:#}: {message}");
}

pub fn fail(error: &Diagnostic, sources: &Sources) -> u8 {
    let _ = writeln!(anstream::stderr(), "{}\n", error.render(sources, true));
    BAD_INPUT
}

pub fn print_file(what: &str, bytes: &[u8]) -> std::process::ExitCode {
    match io::stdout().write_all(bytes) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            fail(&Diagnostic::general(format!("cannot write {what}: {error}")), &Sources::default()).into()
        }
        _ => std::process::ExitCode::SUCCESS,
    }
}

pub fn print(outcome: &Outcome, sources: &Sources, format: Format, if_no_findings: &str) -> u8 {
    let show_error = |error: &Diagnostic| _ = fail(error, sources);
    let findings = match outcome {
        Ok(findings) => findings,
        Err(errors) => {
            errors.iter().for_each(show_error);
            if let Format::Sarif = format {
                let _ = writeln!(io::stdout(), "{:#}", sarif::log(sources, &[], errors));
            }
            return BAD_INPUT;
        }
    };
    findings.iter().filter_map(|finding| finding.error.as_ref()).for_each(show_error);
    let mut out = BufWriter::new(anstream::stdout().lock());
    let written = match format {
        Format::Text if findings.is_empty() => writeln!(out, "{if_no_findings}"),
        Format::Text => write_text(&mut out, findings),
        Format::Json => write_json(&mut out, findings),
        Format::Sarif => writeln!(out, "{:#}", sarif::log(sources, findings, &[])),
    };
    match written.and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            fail(&Diagnostic::general(format!("cannot write the results: {error}")), sources)
        }
        _ => exit_status(findings),
    }
}

fn exit_status(findings: &[Finding]) -> u8 {
    let any = |verdict| findings.iter().any(|finding| finding.verdict == verdict);
    if findings.iter().any(|finding| finding.error.is_some()) {
        BAD_INPUT
    } else if any(Verdict::Refuted) {
        REFUTED
    } else if findings.iter().any(|finding| finding.verdict == Verdict::Unknown && !finding.is_unstated) {
        UNKNOWN
    } else {
        0
    }
}

fn write_json(out: &mut impl Write, results: &[Finding]) -> io::Result<()> {
    #[derive(serde::Serialize)]
    struct Document<'a> {
        schema: u32,
        results: &'a [Finding],
    }
    serde_json::to_writer_pretty(&mut *out, &Document { schema: 1, results })?;
    writeln!(out)
}

fn write_text(out: &mut impl Write, findings: &[Finding]) -> io::Result<()> {
    const WIDEST_NAME_COLUMN: usize = 28;
    let bold = Style::new().bold();
    let shown: Vec<Finding> = findings.iter().filter(|finding| !finding.is_folded).cloned().collect();
    for file in shown.chunk_by(|a, b| a.file == b.file) {
        writeln!(out, "{bold}{}{bold:#}", file[0].file)?;
        let widths = file.iter().map(|finding| finding.name.chars().count());
        let width = widths.max().unwrap_or(0).min(WIDEST_NAME_COLUMN);
        for row in file.chunk_by(share_a_row) {
            write_row(out, row, width)?;
        }
    }
    // One inferred bound on steps stands for its function.
    let is_inferred = |finding: &&Finding| finding.is_unstated && finding.property == "steps";
    if findings.iter().any(|finding| finding.is_folded) || findings.iter().filter(is_inferred).count() > 1 {
        write_classes(out, &findings.iter().filter(is_inferred).collect::<Vec<_>>())?;
        return write_tally(
            out,
            &shown.into_iter().filter(|finding| !finding.is_unstated).collect::<Vec<_>>(),
        );
    }
    write_tally(out, findings)
}

/// How many functions there are in each class of growth.
fn write_classes(out: &mut impl Write, findings: &[&Finding]) -> io::Result<()> {
    let mut counts = BTreeMap::new();
    for finding in findings {
        let growth = finding.fields.get("growth").and_then(|growth| growth.as_str());
        let rank = growth.and_then(quod_report::growth_rank).unwrap_or((u32::MAX, u32::MAX));
        *counts.entry((rank, growth)).or_insert(0) += 1;
    }
    let is_folded = findings.iter().any(|finding| finding.is_folded);
    let class = |((_, growth), count): ((_, Option<&str>), usize)| match growth {
        Some("1") if is_folded => format!("{count} O(1) (shown with --all)"),
        Some(growth) => format!("{count} O({growth})"),
        None => format!("{count} unknown"),
    };
    let classes: Vec<String> = counts.into_iter().map(class).collect();
    if classes.is_empty() { Ok(()) } else { writeln!(out, "{}", classes.join(", ")) }
}

fn write_tally(out: &mut impl Write, findings: &[Finding]) -> io::Result<()> {
    let count = |verdict| findings.iter().filter(|finding| finding.verdict == verdict).count();
    let tally: Vec<String> = [Verdict::Proved, Verdict::Refuted, Verdict::Unknown]
        .into_iter()
        .filter(|&verdict| count(verdict) > 0)
        .map(|verdict| format!("{} {}", count(verdict), verdict.name()))
        .collect();
    if findings.len() > 1 && !tally.is_empty() {
        writeln!(out, "{}", tally.join(", "))?;
    }
    Ok(())
}

/// Plain proofs about one subject take one line, so that the rest stands out.
fn share_a_row(a: &Finding, b: &Finding) -> bool {
    let plain = |f: &Finding| {
        f.verdict == Verdict::Proved && !f.is_unstated && f.details.is_empty() && f.warnings.is_empty()
    };
    plain(a) && plain(b) && (&a.name, a.line, &a.assumptions) == (&b.name, b.line, &b.assumptions)
}

fn write_row(out: &mut impl Write, row: &[Finding], width: usize) -> io::Result<()> {
    let first = &row[0];
    let colour = match first.verdict {
        Verdict::Proved => AnsiColor::Green,
        Verdict::Refuted => AnsiColor::Red,
        Verdict::Unknown => AnsiColor::Yellow,
        Verdict::Measured => AnsiColor::Cyan,
    };
    let style = colour.on_default().bold();
    let summaries: Vec<&str> = row.iter().map(Finding::headline).collect();
    let (line, verdict, name) = (first.line, first.verdict.name(), &first.name);
    writeln!(out, "{line:>4}  {style}{verdict:<8}{style:#} {name:<width$}  {}", summaries.join("; "))?;
    for note in first.notes() {
        for line in note.lines() {
            writeln!(out, "{:8}{line}", "")?;
        }
    }
    Ok(())
}
