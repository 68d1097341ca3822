//! One check of one text: cuts it into units, recalls those that have not changed, and has the rest analysed.

use std::sync::Arc;

use quod_ir::{ExprKind, FunctionId, FunctionKind, Program};
use quod_llvm::Question;
use quod_report::{Diagnostic, FileId, Finding, Run, Sources, Span, Verdict};
use quod_smt::Pool;
use rustc_hash::FxHashSet;

use crate::fingerprint::{Fingerprint, Graph, Node, hash};
use crate::memory::{Memory, Unit};
use crate::relay::{Listener, Relay};
use crate::settings::{Analysis, Settings};

pub struct Checked {
    /// In source order.
    pub findings: Vec<Finding>,
    /// How many units were analysed, and how many recalled.
    pub analysed: usize,
    pub reused: usize,
}

pub struct Check<'a> {
    pub memory: &'a mut Memory,
    pub solvers: &'a Result<Pool, Diagnostic>,
    pub run: &'a Run,
    pub listener: Listener,
    /// The file to report on. Any others belong to its program.
    pub file: FileId,
}

type Outcome<T> = Result<T, Vec<Diagnostic>>;

impl<'a> Check<'a> {
    /// If the run is cancelled, the result means nothing.
    pub fn run(mut self, sources: &mut Sources) -> Outcome<Checked> {
        let file = self.file;
        self.memory.start_check();
        if !sources[file].name.to_ascii_lowercase().ends_with(".scala") {
            return self.rewrites(sources, file);
        }
        let settings = Settings::read(sources, file)?;
        let program = quod_scala::compile(sources, &Vec::from_iter(sources.ids()))
            .map_err(|errors| errors.into_iter().map(suggest_companion).collect::<Vec<_>>())?;
        let graph = Graph::new(sources, &program);
        match settings.analysis {
            Analysis::Bounds => self.bounds(sources, &program, &graph, &settings),
            Analysis::Async => self.schedules(sources, &program, &graph, &settings),
            Analysis::Prob => self.probabilities(sources, &program, &graph, &settings),
        }
    }

    fn pool(&self) -> Result<&'a Pool, Diagnostic> {
        self.solvers.as_ref().map_err(Clone::clone)
    }

    fn bounds(
        &mut self,
        sources: &Sources,
        program: &Program,
        graph: &Graph,
        settings: &Settings,
    ) -> Outcome<Checked> {
        let pool = self.pool()?;
        let unit = |id: FunctionId| {
            let (function, fingerprint) = (&program[id], graph.fingerprint([Node::Function(id)]));
            // A finding quotes the postcondition, and places each hole.
            let mut wording = vec![];
            for clause in &function.ensures {
                clause.walk(&mut |expr| {
                    if std::ptr::eq(expr, clause) || matches!(expr.kind, ExprKind::Hole(_)) {
                        let text = sources[expr.span.file].text.get(expr.span.range());
                        wording.push((expr.span.start.wrapping_sub(function.span.start), text));
                    }
                });
            }
            let meaning = hash((fingerprint.meaning, settings.hash(), wording));
            (Unit { anchor: function.span, fingerprint: Fingerprint { meaning, ..fingerprint } }, id)
        };
        let asked =
            program.function_ids().filter(|&id| program[id].declared && !program[id].attributes.inline);
        let tests = self.memory.tests(|id: FunctionId| {
            let roots: Vec<FunctionId> = if id.index() < program.functions.len() {
                vec![id]
            } else {
                program.function_ids().collect()
            };
            // The analysis numbers its own functions after the program's, and any of them may run any code.
            let number = id.index().checked_sub(program.functions.len());
            hash((
                graph.fingerprint(roots.into_iter().map(Node::Function)).meaning,
                number,
                settings.shared_lazy_vals,
            ))
        });
        self.units(sources, asked.map(unit).collect(), |only, run| {
            let options = quod_bounds::Options {
                assume_termination: settings.assume_termination,
                shared_lazy_vals: settings.shared_lazy_vals,
                integer_holes: true,
                only: Some(only),
                ..Default::default()
            };
            Ok(quod_bounds::check_again(sources, program, pool, &options, &tests, run))
        })
    }

    fn schedules(
        &mut self,
        sources: &Sources,
        program: &Program,
        graph: &Graph,
        settings: &Settings,
    ) -> Outcome<Checked> {
        let mut options = quod_tasks::Options::default();
        if !settings.properties.is_empty() {
            options.properties = settings.properties.clone();
        }
        let names = if settings.entries.is_empty() {
            std::slice::from_ref(&options.entry)
        } else {
            &settings.entries
        };
        let unit = |id: FunctionId| {
            let module = program.modules.iter().find(|(name, _)| *name == program[id].module);
            (entry_unit(program, graph, settings, id, module.map_or(program[id].span, |&(_, span)| span)), id)
        };
        self.units(sources, find(program, names)?.into_iter().map(unit).collect(), |entries, run| {
            let mut findings = vec![];
            for id in entries {
                let options = quod_tasks::Options { entry: full_name(program, id), ..options.clone() };
                findings.extend(quod_tasks::analyse(program, sources, &options, run)?);
            }
            Ok(findings)
        })
    }

    fn probabilities(
        &mut self,
        sources: &Sources,
        program: &Program,
        graph: &Graph,
        settings: &Settings,
    ) -> Outcome<Checked> {
        let entries = if settings.entries.is_empty() {
            uncalled(program, graph)
        } else {
            find(program, &settings.entries)?
        };
        let unit = |id: FunctionId| (entry_unit(program, graph, settings, id, program[id].span), id);
        self.units(sources, entries.into_iter().map(unit).collect(), |entries, run| {
            let analyse = |id: FunctionId| {
                let options = quod_prob::Options {
                    entry: full_name(program, id),
                    unroll: settings.unroll,
                    ..Default::default()
                };
                let blank =
                    Finding::new(sources, program[id].span, &program[id].name, "failure", Verdict::Unknown);
                quod_prob::analyse(sources, program, &options, run)
                    .unwrap_or_else(|error| vec![blank.ill_formed(error)])
            };
            Ok(entries.into_iter().take_while(|_| !run.cancel.is_cancelled()).flat_map(analyse).collect())
        })
    }

    fn rewrites(&mut self, sources: &Sources, file: FileId) -> Outcome<Checked> {
        let (options, source) = (quod_peephole::Options::default(), &sources[file]);
        // Most IR that people open is not meant for quod.
        if source.text.trim().is_empty()
            || source.name.to_ascii_lowercase().ends_with(".ll") && !source.text.contains("@src")
        {
            return Ok(Checked { findings: vec![], analysed: 0, reused: 0 });
        }
        let pool = self.pool()?;
        let questions = quod_peephole::read(sources, &[file], &options)?;
        let units =
            questions.into_iter().map(|question| (rewrite_unit(sources, &question), question)).collect();
        self.units(sources, units, |questions, run| {
            Ok(quod_peephole::check_questions(sources, &questions, &options, pool, run).findings)
        })
    }

    /// `analyse` gets the units that have changed.
    fn units<T>(
        &mut self,
        sources: &Sources,
        mut units: Vec<(Unit, T)>,
        analyse: impl FnOnce(Vec<T>, &Run) -> Outcome<Vec<Finding>>,
    ) -> Outcome<Checked> {
        units.retain(|(unit, _)| unit.anchor.file == self.file);
        let (mut findings, mut reused) = (vec![], 0);
        let (mut changed, mut subjects) = (vec![], vec![]);
        // Findings are matched to units by their span, so units that share one are never remembered.
        let mut anchors = FxHashSet::default();
        let shared: FxHashSet<Span> =
            units.iter().map(|(unit, _)| unit.anchor).filter(|&anchor| !anchors.insert(anchor)).collect();
        for (unit, subject) in units {
            if let Some(recalled) = self.memory.recall(sources, &unit) {
                findings.extend(recalled);
                reused += 1;
            } else {
                changed.push(unit);
                subjects.push(subject);
            }
        }
        if !changed.is_empty() {
            (self.listener)(&findings);
            let relay =
                Arc::new(Relay::new(findings.clone(), self.run.cancel.clone(), self.listener.clone()));
            let mut fresh = analyse(subjects, &Run { observer: relay.clone(), ..self.run.clone() })?;
            if self.run.cancel.is_cancelled() {
                fresh = relay.in_time();
            }
            for unit in changed.iter().filter(|unit| !shared.contains(&unit.anchor)) {
                self.memory.store(
                    unit,
                    fresh.iter().filter(|finding| finding.span == unit.anchor).cloned().collect(),
                );
            }
            findings.extend(fresh);
        }
        findings.sort_by_key(|finding| finding.span);
        Ok(Checked { findings, analysed: changed.len(), reused })
    }
}

fn suggest_companion(error: Diagnostic) -> Diagnostic {
    if error.hint.is_none() && error.message.starts_with("cannot find") {
        return error.hint("if it is in another file, name that in a comment: `// quod: --with Other.scala`");
    }
    error
}

fn full_name(program: &Program, id: FunctionId) -> String {
    format!("{}.{}", program[id].module, program[id].name)
}

fn find(program: &Program, names: &[String]) -> Result<Vec<FunctionId>, Diagnostic> {
    let mut entries = vec![];
    for name in names {
        let found = program.find(name);
        if found.is_empty() {
            return Err(Diagnostic::general(format!("there is no function `{name}` to start from"))
                .hint("name one in a comment: `// quod: --entry f`"));
        }
        entries.extend(found);
    }
    Ok(entries)
}

/// The user's functions that no other function mentions.
fn uncalled(program: &Program, graph: &Graph) -> Vec<FunctionId> {
    let callees =
        |id| graph.mentions(Node::Function(id)).iter().filter(move |&&node| node != Node::Function(id));
    let called: FxHashSet<&Node> = program.function_ids().flat_map(callees).collect();
    let is_plain = |id: FunctionId| {
        program[id].declared && program[id].kind == FunctionKind::Plain && !program[id].attributes.inline
    };
    program.function_ids().filter(|&id| is_plain(id) && !called.contains(&Node::Function(id))).collect()
}

/// A whole run from `entry`, before which initialisers run.
fn entry_unit(
    program: &Program,
    graph: &Graph,
    settings: &Settings,
    entry: FunctionId,
    anchor: Span,
) -> Unit {
    let fingerprint = graph
        .fingerprint(std::iter::once(Node::Function(entry)).chain(program.global_ids().map(Node::Global)));
    Unit {
        anchor,
        fingerprint: Fingerprint { meaning: hash((fingerprint.meaning, settings.hash())), ..fingerprint },
    }
}

fn rewrite_unit(sources: &Sources, question: &Question) -> Unit {
    let content = match &question.rewrite {
        Ok(rewrite) if let Some(rule) = &rewrite.rule => sources.text(rule.span).to_owned(),
        // Functions of IR also rest on declarations and attributes elsewhere, which reading has folded in.
        Ok(rewrite) => {
            let mut rewrite = rewrite.clone();
            for instruction in rewrite.source.instructions.iter_mut().chain(&mut rewrite.target.instructions)
            {
                (instruction.span, instruction.flags_span) = (Span::default(), None);
            }
            format!("{rewrite:?}")
        }
        Err(problem) => format!("{problem:?}"),
    };
    let meaning = hash((&question.name, &question.warnings, content));
    Unit {
        anchor: question.span,
        fingerprint: Fingerprint { meaning, citations: hash(&sources[question.span.file].text) },
    }
}
