//! One check of one text: recalls the units that have not changed, and has the rest analysed.

use std::sync::{Arc, OnceLock};

use quod_bounds::Surroundings;
use quod_ir::{FunctionId, Program};
use quod_report::{Diagnostic, FileId, Finding, Run, Sources, Span, Verdict};
use quod_smt::Pool;
use rustc_hash::FxHashSet;

use crate::fingerprint::{Graph, Node, hash};
use crate::memory::{Memory, Unit};
use crate::relay::{Listener, Relay};
use crate::settings::{Analysis, Settings};
use crate::units::{self, Scala};
use crate::view::Region;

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
    /// Set before the listener hears anything.
    pub regions: &'a OnceLock<Vec<Region>>,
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
        let is_bounds = settings.analysis == Analysis::Bounds;
        let surroundings = if is_bounds { Surroundings::of(sources, &program) } else { Default::default() };
        let graph = Graph::new(sources, &program, surroundings);
        let scala = Scala { sources, program: &program, graph: &graph, settings: &settings };
        match settings.analysis {
            Analysis::Bounds => self.bounds(&scala),
            Analysis::Async => self.schedules(&scala),
            Analysis::Prob => self.probabilities(&scala),
        }
    }

    fn pool(&self) -> Result<&'a Pool, Diagnostic> {
        self.solvers.as_ref().map_err(Clone::clone)
    }

    fn bounds(&mut self, scala: &Scala) -> Outcome<Checked> {
        let (&Scala { sources, program, graph, settings }, pool) = (scala, self.pool()?);
        let asked =
            program.function_ids().filter(|&id| program[id].declared && !program[id].attributes.inline);
        let tests = self.memory.tests(|id: FunctionId| {
            // The analysis numbers its own functions after the program's, and any of them may run any code.
            let own = id.index().checked_sub(program.functions.len());
            let roots = if own.is_some() { program.function_ids().collect() } else { vec![id] };
            hash((graph.fingerprint(roots.into_iter().map(Node::Function)).meaning, own, settings.hash()))
        });
        self.units(sources, asked.map(|id| (scala.function(id), id)).collect(), |only, run| {
            let options = quod_bounds::Options {
                assume_termination: settings.assume_termination,
                shared_lazy_vals: settings.shared_lazy_vals,
                integer_holes: true,
                only: Some(only),
                ..Default::default()
            };
            quod_bounds::check_again(sources, program, pool, &options, &tests, run)
        })
    }

    fn schedules(&mut self, scala: &Scala) -> Outcome<Checked> {
        let &Scala { sources, program, settings, .. } = scala;
        let mut options = quod_tasks::Options::default();
        if !settings.properties.is_empty() {
            options.properties = settings.properties.clone();
        }
        let names = if settings.entries.is_empty() {
            std::slice::from_ref(&options.entry)
        } else {
            &settings.entries
        };
        let mut units = vec![];
        for name in names {
            find(program, name)?;
            let named = quod_tasks::Options { entry: name.clone(), ..options.clone() };
            units.extend(
                quod_tasks::entries(program, &named)?.into_iter().map(|id| (scala.object_of(id), id)),
            );
        }
        self.units(sources, units, |entries, run| {
            quod_tasks::analyse_from(&entries, program, sources, &options, run)
        })
    }

    fn probabilities(&mut self, scala: &Scala) -> Outcome<Checked> {
        let &Scala { sources, program, settings, .. } = scala;
        let mut entries = if settings.entries.is_empty() { scala.uncalled() } else { vec![] };
        for name in &settings.entries {
            entries.extend(find(program, name)?);
        }
        let options = quod_prob::Options { unroll: settings.unroll, ..Default::default() };
        self.units(
            sources,
            entries.into_iter().map(|id| (scala.run_from(id), id)).collect(),
            |entries, run| {
                let analyse = |id: FunctionId| {
                    let blank = Finding::new(
                        sources,
                        program[id].span,
                        &program[id].name,
                        "failure",
                        Verdict::Unknown,
                    );
                    quod_prob::analyse_from(id, sources, program, &options, run)
                        .unwrap_or_else(|error| vec![blank.ill_formed(error)])
                };
                entries.into_iter().take_while(|_| !run.cancel.is_cancelled()).flat_map(analyse).collect()
            },
        )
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
            questions.into_iter().map(|question| (units::of_rewrite(sources, &question), question)).collect();
        self.units(sources, units, |questions, run| {
            quod_peephole::check_questions(sources, &questions, &options, pool, run).findings
        })
    }

    /// `analyse` gets the units that have changed.
    fn units<T>(
        &mut self,
        sources: &Sources,
        mut units: Vec<(Unit, T)>,
        analyse: impl FnOnce(Vec<T>, &Run) -> Vec<Finding>,
    ) -> Outcome<Checked> {
        units.retain(|(unit, _)| unit.anchor.file == self.file);
        self.regions.get_or_init(|| {
            let regions = |(unit, _): &(Unit, T)| {
                Vec::from_iter(unit.extents.iter().map(|&extent| Region { extent, anchor: unit.anchor }))
            };
            units.iter().flat_map(regions).collect()
        });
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
            let failures = || self.solvers.as_ref().map_or(0, Pool::failures);
            let failures_before = failures();
            let mut fresh = analyse(subjects, &Run { observer: relay.clone(), ..self.run.clone() });
            if self.run.cancel.is_cancelled() {
                fresh = relay.in_time();
            }
            let is_undisturbed = failures() == failures_before;
            for unit in changed.iter().filter(|unit| is_undisturbed && !shared.contains(&unit.anchor)) {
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

fn find(program: &Program, name: &str) -> Result<Vec<FunctionId>, Diagnostic> {
    Some(program.find(name)).filter(|found| !found.is_empty()).ok_or_else(|| {
        Diagnostic::general(format!("there is no function `{name}` to start from"))
            .hint("name one in a comment: `// quod: --entry f`")
    })
}
