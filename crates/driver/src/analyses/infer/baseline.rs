//! The growth of each function, saved so that a later run can tell what has changed.
//!
//! The file is JSON Lines: a heading, and then a record for each function, sorted, so that its diffs can be read.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use quod_infer::{Summary, Unknown};
use quod_its::{Bound, Growth, Names, Var};
use quod_llvm::Program;
use quod_llvm::debug::variables;
use quod_report::{Diagnostic, Finding, Sources, Span, Verdict, growth_rank};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::functions::Function;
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

#[derive(Clone, Deserialize, Serialize)]
struct Growths {
    order: String,
    growth: String,
    /// In each size alone. A parameter goes by its position, so that it can be renamed.
    sizes: BTreeMap<String, String>,
    /// Two sizes that one term multiplies, and its growth in both.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    products: Vec<[String; 3]>,
    /// The names of the parameters, by which one is found if it moves.
    #[serde(default)]
    parameters: Vec<String>,
}

pub struct Baseline {
    heading: Heading,
    records: BTreeMap<String, Record>,
    /// Those of its functions that the program no longer has. One may have moved, or gained a namesake.
    missing: Vec<Record>,
}

impl Growths {
    /// With each parameter at the position that its name has in `other`. One that has none there keeps its own, unless
    /// another has taken that.
    fn placed_as_in(&self, other: &Growths) -> Growths {
        let place = |position: usize| {
            let by_name =
                other.parameters.iter().position(|it| Some(it) == self.parameters.get(position - 1));
            let is_taken = other.parameters.get(position - 1).is_some_and(|it| self.parameters.contains(it));
            by_name.map_or(if is_taken { 0 } else { position }, |index| index + 1)
        };
        let moved = |size: &String| {
            let piece = |piece: &str| {
                let rest = piece.trim_start_matches(|it: char| it.is_ascii_digit());
                match piece[..piece.len() - rest.len()].parse() {
                    Ok(position @ 1..) => format!("#{}{rest}", place(position)),
                    _ => format!("#{piece}"),
                }
            };
            let mut pieces = size.split('#');
            pieces.next().map(String::from).into_iter().chain(pieces.map(piece)).collect::<String>()
        };
        let product =
            |[a, b, growth]: &[String; 3]| [moved(a).min(moved(b)), moved(a).max(moved(b)), growth.clone()];
        Growths {
            sizes: self.sizes.iter().map(|(size, growth)| (moved(size), growth.clone())).collect(),
            products: self.products.iter().map(product).collect(),
            ..self.clone()
        }
    }

    fn exceeds(&self, other: &Growths) -> bool {
        let alone = |size: &String| growth_rank(other.sizes.get(size).map_or("1", |it| it));
        let rose = |(size, growth): (&String, &String)| growth_rank(growth) > alone(size);
        // `a^2 + b^2` covers `a * b`.
        let is_new = |[a, b, growth]: &[String; 3]| {
            let covers = |old: &[String; 3]| {
                (&old[0], &old[1]) == (a, b) && growth_rank(&old[2]) >= growth_rank(growth)
            };
            !other.products.iter().any(covers) && (rose((a, growth)) || rose((b, growth)))
        };
        growth_rank(&self.growth) > growth_rank(&other.growth)
            || self.sizes.iter().any(rose)
            || self.products.iter().any(is_new)
    }
}

/// The pairs of variables that a term multiplies, each with its growth in both.
fn products(term: &Bound) -> Vec<([Var; 2], Growth)> {
    let (all, growth) = (term.variables(), |some: &[Var]| term.growth_in(&|var| some.contains(&var)));
    let pairs = all.iter().enumerate().flat_map(|(at, &a)| all[at + 1..].iter().map(move |&b| [a, b]));
    let is_product = |&([a, b], ref both): &([Var; 2], Growth)| {
        let least = growth(&[a]).min(growth(&[b]));
        Growth::CONSTANT < least && least < *both
    };
    pairs.map(|pair| (pair, growth(&pair))).filter(is_product).collect()
}

impl Record {
    /// Of a generic function that has no general instance.
    pub fn unbounded(name: &str) -> Record {
        Record { function: String::new(), name: name.into(), bound: None, has_expired: false }
    }

    pub fn of(program: &Program, function: &Function, summary: &Summary) -> Record {
        let parameters: Vec<&str> = variables(program, function.symbol)
            .iter()
            .filter(|it| it.is_parameter)
            .map(|it| it.name)
            .collect();
        let by_position = |name: String| -> String {
            let (is_of_a_name, mut is_field) =
                (|letter: char| letter.is_alphanumeric() || letter == '_', false);
            let renamed = |piece: &str| {
                let word = piece.trim_end_matches(|letter| !is_of_a_name(letter));
                let position = parameters.iter().position(|it| *it == word).filter(|_| !is_field);
                is_field = piece.ends_with(['.', '>']);
                position.map_or(piece.into(), |position| format!("#{}{}", position + 1, &piece[word.len()..]))
            };
            name.split_inclusive(|letter| !is_of_a_name(letter)).map(renamed).collect()
        };
        let bound = summary.costs[0].as_ref().ok().filter(|_| !function.is_async).map(|cost| {
            let bound = cost.bound.rounded(summary);
            let size =
                |var| (by_position(summary.name(var)), bound.growth_in(&|other| other == var).to_string());
            let named = |(pair, growth): ([Var; 2], Growth)| {
                let [a, b] = pair.map(|var| by_position(summary.name(var)));
                [a.clone().min(b.clone()), a.max(b), growth.to_string()]
            };
            let products: BTreeSet<_> = bound.terms().flat_map(|term| products(&term)).map(named).collect();
            Growths {
                products: products.into_iter().collect(),
                parameters: parameters.iter().map(|&it| it.into()).collect(),
                order: bound.asymptotic(summary),
                growth: bound.growth().to_string(),
                sizes: bound.variables().into_iter().map(size).collect(),
            }
        });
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
        Baseline {
            heading: Heading { baseline: VERSION, quod, compiler },
            records: BTreeMap::new(),
            missing: vec![],
        }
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
        let mut records = BTreeMap::new();
        for (text, line) in lines {
            let record: Record = serde_json::from_str(text).map_err(|error| bad(line, error.to_string()))?;
            let strange = |bound: &Growths| {
                bound
                    .sizes
                    .values()
                    .chain([&bound.growth])
                    .chain(bound.products.iter().map(|it| &it[2]))
                    .find(|it| growth_rank(it).is_none())
                    .cloned()
            };
            if let Some(growth) = record.bound.as_ref().and_then(strange) {
                return Err(bad(line, format!("`{growth}` is no class of growth")));
            }
            records.insert(record.function.clone(), record);
        }
        Ok(Baseline { heading, records, missing: vec![] })
    }

    pub fn note_missing(&mut self, functions: &[Function]) {
        let present: FxHashSet<&str> = functions.iter().map(|function| &*function.path).collect();
        self.missing = self.records.values().filter(|it| !present.contains(&*it.function)).cloned().collect();
    }

    /// A function that met a limit keeps the record that it had.
    pub fn add(&mut self, record: Record, before: Option<&Baseline>) {
        let kept =
            before.and_then(|before| before.records.get(&record.function)).filter(|_| record.has_expired);
        let record = kept.cloned().unwrap_or(record);
        self.records.insert(record.function.clone(), record);
    }

    pub fn write(&self, sources: &Sources, path: &Path) -> Result<(), Diagnostic> {
        let records = self.records.values().map(serde_json::to_string);
        let lines: Result<Vec<_>, _> =
            [serde_json::to_string(&self.heading)].into_iter().chain(records).collect();
        files::write(
            sources,
            path,
            &(lines.map_err(|error| files::cannot_write(path, error))?.join("\n") + "\n"),
        )
    }

    /// The finding about a function's steps, retold as a change, if there is one. A larger bound refutes nothing, so a
    /// regression is `unknown`.
    pub fn change(&self, now: &Record, found: &Finding) -> Option<Finding> {
        let moved = || self.missing.iter().find(|record| record.name == now.name);
        let before = &self.records.get(&now.function).or_else(moved)?.bound;
        let change = match (before, &now.bound) {
            (Some(_), None) if now.has_expired => "limit",
            (Some(_), None) => "lost",
            (None, Some(_)) => "gained",
            (Some(before), Some(now)) if now.exceeds(before) && now.placed_as_in(before).exceeds(before) => {
                "rose"
            }
            (Some(before), Some(now)) if before.exceeds(now) && before.placed_as_in(now).exceeds(now) => {
                "fell"
            }
            _ => return None,
        };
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
