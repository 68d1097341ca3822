//! The growth of each function, saved so that a later run can tell what has changed.
//!
//! The file is JSON Lines: a heading, and then a record for each function, sorted, so that its diffs can be read.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use quod_infer::{Access, Object, Summary, Unknown};
use quod_its::{Bound, Growth, Names, Var};
use quod_llvm::Program;
use quod_llvm::debug::{SourceVariable, variables};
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
    /// The offsets that lead to each size in a parameter's memory, by which a field is found if it is renamed.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    offsets: BTreeMap<String, String>,
}

pub struct Baseline {
    heading: Heading,
    records: Vec<Record>,
}

impl Growths {
    /// With each field called as in `other`, and each parameter at the position that its name has there. One that has
    /// none keeps its own, unless another has taken that.
    fn placed_as_in(&self, other: &Growths) -> Growths {
        let place = |position: usize| {
            let by_name =
                other.parameters.iter().position(|it| Some(it) == self.parameters.get(position - 1));
            let is_taken = other.parameters.get(position - 1).is_some_and(|it| self.parameters.contains(it));
            by_name.map_or(if is_taken { 0 } else { position }, |index| index + 1)
        };
        let renamed = |size: &String| {
            let offsets = self.offsets.get(size).filter(|_| !other.sizes.contains_key(size))?;
            other
                .offsets
                .iter()
                .find(|it| it.1 == offsets && !self.sizes.contains_key(it.0))
                .map(|it| it.0.clone())
        };
        let moved = |size: &String| {
            if let Some(name) = renamed(size) {
                return name;
            }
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

/// The way to an input, with no name in it, unless it starts at a global.
fn offsets(summary: &Summary, input: usize) -> Option<String> {
    let behind = |object| if let Object::Input(pointer) = object { offsets(summary, pointer) } else { None };
    Some(match summary.inputs.get(input)?.access {
        Access::Param(slot) => slot.0.to_string(),
        Access::Field(object, offset, _) => format!("{}+{offset}", behind(object)?),
        Access::Largest(object, element, _) => format!("{} largest {}", behind(object)?, element.offset),
        Access::Length(object) => behind(object)? + " strlen",
        Access::Nodes(object) => behind(object)? + " nodes",
        Access::Extent(object) => behind(object)? + " extent",
        Access::Count([start, end]) => format!("{} to {}", offsets(summary, start)?, offsets(summary, end)?),
        Access::Lent => return None,
    })
}

impl Record {
    /// Of a generic function that has no general instance.
    pub fn unbounded(name: &str) -> Record {
        Record { function: name.into(), name: name.into(), bound: None, has_expired: false }
    }

    pub fn of(program: &Program, function: &Function, summary: &Summary) -> Record {
        let declared = variables(program, function.symbol).into_iter().filter(|it| it.is_parameter);
        let name = |(it, number): (SourceVariable, usize)| {
            if it.name.is_empty() { format!("argument{number}") } else { it.name.into() }
        };
        let parameters: Vec<String> = declared.zip(1..).map(name).collect();
        let by_position = |name: String| -> String {
            let (is_of_a_name, mut is_field) =
                (|letter: char| letter.is_alphanumeric() || letter == '_', false);
            let renamed = |piece: &str| {
                let word = piece.trim_end_matches(|letter| !is_of_a_name(letter));
                let position = parameters.iter().position(|it| it == word).filter(|_| !is_field);
                is_field = piece.ends_with(['.', '>']);
                position.map_or(piece.into(), |position| format!("#{}{}", position + 1, &piece[word.len()..]))
            };
            name.split_inclusive(|letter| !is_of_a_name(letter)).map(renamed).collect()
        };
        let bound = summary.costs[0].as_ref().ok().filter(|_| !function.is_async).map(|cost| {
            let shown = cost.bound.rounded(summary);
            let bound = shown.without_deductions(summary);
            let size =
                |var| (by_position(summary.name(var)), bound.growth_in(&|other| other == var).to_string());
            let named = |(pair, growth): ([Var; 2], Growth)| {
                let [a, b] = pair.map(|var| by_position(summary.name(var)));
                [a.clone().min(b.clone()), a.max(b), growth.to_string()]
            };
            let products: BTreeSet<_> = bound.terms().flat_map(|term| products(&term)).map(named).collect();
            let way = |var: Var| {
                let name = Some(by_position(summary.name(var))).filter(|it| it.contains(['.', '>']))?;
                Some((name, offsets(summary, var.index() as usize)?))
            };
            Growths {
                offsets: bound.variables().into_iter().filter_map(way).collect(),
                products: products.into_iter().collect(),
                parameters: parameters.clone(),
                order: shown.asymptotic(summary),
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
        let rose = |from: &Growths, to: &Growths| to.exceeds(from) && to.placed_as_in(from).exceeds(from);
        match (&self.bound, &now.bound) {
            (Some(_), None) if now.has_expired => Some("limit"),
            (Some(_), None) => Some("lost"),
            (None, Some(_)) => Some("gained"),
            (Some(before), Some(now)) if rose(before, now) => Some("rose"),
            (Some(before), Some(now)) if rose(now, before) => Some("fell"),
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
