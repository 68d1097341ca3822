//! The growth of each function, saved so that a later run can tell what has changed.
//!
//! The file is JSON Lines: a heading, and then a record for each function, sorted, so that its diffs can be read.

use std::collections::BTreeMap;
use std::path::Path;

use quod_infer::{Summary, Unknown};
use quod_llvm::Program;
use quod_llvm::debug::variables;
use quod_report::{Diagnostic, Finding, Sources, Span, Verdict};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::functions::Function;
use super::growths::{Globals, Growths};
use crate::files;
use crate::job::Job;

const VERSION: u32 = 1;

#[derive(Deserialize, Serialize)]
struct Heading {
    baseline: u32,
    quod: String,
    compiler: String,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Record {
    function: String,
    name: String,
    /// `None` if it has no bound.
    bound: Option<Growths>,
    /// A limit was reached, which says nothing of the function.
    #[serde(skip)]
    has_expired: bool,
}

pub struct Baseline {
    heading: Heading,
    records: Vec<Record>,
}

impl Record {
    /// Of a generic function that has no general instance.
    pub fn unbounded(name: &str) -> Record {
        Record { function: name.into(), name: name.into(), bound: None, has_expired: false }
    }

    pub fn of(program: &Program, function: &Function, summary: &Summary, globals: &Globals) -> Record {
        let declared = variables(program, function.symbol).into_iter().filter(|it| it.is_parameter);
        let parameters = declared.map(|it| it.name.to_owned()).filter(|it| !it.is_empty()).collect();
        let cost = summary.costs[0].as_ref().ok().filter(|_| !function.is_async);
        let bound = cost.map(|cost| Growths::of(&cost.bound, summary, parameters, globals.clone()));
        Record {
            function: function.path.clone(),
            name: function.name.clone(),
            bound,
            has_expired: matches!(summary.costs[0], Err(Unknown::Expired(_))),
        }
    }
}

impl Baseline {
    pub fn new(program: &Program) -> Baseline {
        let producer = |symbol: quod_llvm::Symbol| {
            let module = program.module(symbol.module);
            Some(module.node(module.subprogram(symbol.global)?.field("unit"))?.text("producer"))
        };
        let (quod, compiler) = (
            env!("CARGO_PKG_VERSION").into(),
            program.symbols().find_map(producer).unwrap_or_default().into(),
        );
        Baseline { heading: Heading { baseline: VERSION, quod, compiler }, records: vec![] }
    }

    pub fn read(job: &mut Job, path: &Path) -> Result<Baseline, Diagnostic> {
        let file = job.read_path(path)?;
        let source = &job.sources[file];
        let bad = |line: usize, why: String| {
            Diagnostic::at(Span::new(file, source.line_range(line)), format!("this is no baseline: {why}"))
        };
        let mut lines = source.text.lines().zip(1..).filter(|line| !line.0.trim().is_empty());
        let first = lines.next().map_or("", |line| line.0);
        let heading: Heading = serde_json::from_str(first).map_err(|error| bad(1, error.to_string()))?;
        if heading.baseline != VERSION {
            return Err(bad(1, format!("its format is {}, and this quod reads {VERSION}", heading.baseline)));
        }
        let mut records = vec![];
        for (text, line) in lines {
            let record: Record = serde_json::from_str(text).map_err(|error| bad(line, error.to_string()))?;
            if let Some(growth) = record.bound.as_ref().and_then(Growths::strange_class) {
                return Err(bad(line, format!("`{growth}` is no class of growth")));
            }
            records.push(record);
        }
        Ok(Baseline { heading, records })
    }

    /// For each function, the record that it had: by its qualified name, or else, if it has moved, by its short one.
    /// `others` are the paths of the functions that the program has beside these.
    pub fn earlier(&self, now: &[Record], others: &FxHashSet<&str>) -> Vec<Option<&Record>> {
        let mut found = vec![None; now.len()];
        let mut left: Vec<&Record> =
            self.records.iter().filter(|it| !others.contains(&*it.function)).collect();
        let keys: [fn(&Record) -> &str; 2] = [|it| &it.function, |it| &it.name];
        for key in keys {
            let mut groups = BTreeMap::<&str, (Vec<&Record>, Vec<usize>)>::new();
            left.drain(..).for_each(|old| groups.entry(key(old)).or_default().0.push(old));
            for at in (0..now.len()).filter(|&at| found[at].is_none()) {
                groups.entry(key(&now[at])).or_default().1.push(at);
            }
            for (mut old, new) in groups.into_values() {
                pair(&mut old, new, now).into_iter().for_each(|(at, old)| found[at] = Some(old));
                left.extend(old);
            }
        }
        found
    }

    /// A function that met a limit keeps the record that it had.
    pub fn add(&mut self, record: &Record, before: Option<&Record>) {
        let bound = before.filter(|_| record.has_expired).unwrap_or(record).bound.clone();
        self.records.push(Record { bound, ..record.clone() });
    }

    pub fn write(&self, sources: &Sources, path: &Path) -> Result<(), Diagnostic> {
        let mut records: Vec<&Record> = self.records.iter().collect();
        records.sort_by_key(|record| &record.function);
        let records = records.into_iter().map(serde_json::to_string);
        let lines: Result<Vec<_>, _> =
            [serde_json::to_string(&self.heading)].into_iter().chain(records).collect();
        files::write(
            sources,
            path,
            &(lines.map_err(|error| files::cannot_write(path, error))?.join("\n") + "\n"),
        )
    }
}

/// Pairs namesakes: first those whose bounds are as they were, and then the others in the order of the source. Where
/// some have come or gone, a function is compared only if it has changed in the same way whichever it was.
fn pair<'r>(old: &mut Vec<&'r Record>, mut new: Vec<usize>, now: &[Record]) -> Vec<(usize, &'r Record)> {
    let mut pairs = vec![];
    new.retain(|&at| {
        let same = old.iter().position(|it| it.change_to(&now[at]).is_none());
        pairs.extend(same.map(|same| (at, old.remove(same))));
        same.is_none()
    });
    let change = |old: &Record, at: usize| old.change_to(&now[at]);
    let is_alike =
        |(first, at)| old.iter().all(|it| new.iter().all(|&other| change(it, other) == change(first, at)));
    if old.len() == new.len() || old.first().copied().zip(new.first().copied()).is_some_and(is_alike) {
        let count = old.len().min(new.len());
        pairs.extend(new.into_iter().zip(old.drain(..count)));
    }
    pairs
}

impl Record {
    fn change_to(&self, now: &Record) -> Option<&'static str> {
        match (&self.bound, &now.bound) {
            (Some(_), None) if now.has_expired => Some("limit"),
            (Some(_), None) => Some("lost"),
            (None, Some(_)) => Some("gained"),
            (Some(before), Some(now)) if now.has_risen_from(before) => Some("rose"),
            (Some(before), Some(now)) if before.has_risen_from(now) => Some("fell"),
            _ => None,
        }
    }

    /// The finding about a function's steps, retold as a change, if there is one. A larger bound refutes nothing, so a
    /// regression is `unknown`.
    pub fn retell(&self, now: &Record, found: &Finding) -> Option<Finding> {
        let (change, before) = (self.change_to(now)?, &self.bound);
        let has_same_lead =
            before.as_ref().zip(now.bound.as_ref()).is_some_and(|(a, b)| a.growth == b.growth);
        let [before, after] =
            [before, &now.bound].map(|bound| bound.as_ref().map_or("no bound", |it| &it.order));
        let mut finding = found
            .clone()
            .summarised(format!("{before} -> {after}"))
            .with("change", change)
            .with("before", before);
        (finding.is_folded, finding.is_unstated) = (false, !matches!(change, "rose" | "lost"));
        // The cause is that of the leading term, which may not be the one that has changed.
        if has_same_lead && finding.cause.take().is_some() {
            finding.fields.remove("cause");
            finding.details.remove(0);
        }
        if change == "rose" {
            (finding.verdict, finding.reason) =
                (Verdict::Unknown, Some("its bound has risen above the baseline".into()));
        }
        Some(finding)
    }
}
