//! How likely is a program to fail? [`analyse`] takes Scala, and [`analyse_native`] what has been lifted from LLVM IR.
//! Probabilistic symbolic execution (Filieri, Pasareanu and Visser, 2013) takes turns with the methods for discrete
//! draws. Read `measurement` first, then `exec` and `space`, then `portfolio`.
//!
//! ```text
//! ir ─────┬► code ─┬► exec ◄─► space ─► walker, frontier ─┬► measurement ─┬► reading ─► answer
//!         │        ├► lockstep ─► sampling ───────────────┤               │
//! native ─┘        └► discrete ─► chain, diagrams ────────┴► schedulers ──┘
//! ```
//!
//! Invariants: the masses of the ended and the pending paths always add up to 1, so the answer is enclosed at every
//! moment. A figure is exact only when its ends meet in rational arithmetic. Every example has been replayed by the
//! interpreter. Work is metered in steps, so answers depend on the seed but not on the clock or the number of threads,
//! unless the deadline passes.

#![deny(missing_docs)]

mod answer;
mod chain;
mod code;
mod components;
mod diagrams;
mod discrete;
mod distribution;
mod evidence;
mod example;
mod exec;
mod exploration;
mod figures;
mod frontier;
mod lockstep;
mod mass;
mod measurement;
mod model;
mod native;
mod paving;
mod portfolio;
mod reading;
mod replay;
mod sampling;
mod scaled;
mod schedulers;
mod sequences;
mod shape_counts;
mod space;
mod state;
mod value;
mod walker;
mod weight;
mod words;

use std::time::{Duration, Instant};

use quod_count::sampled::Tape;
use quod_ir::{Program, Startup};
use quod_math::Rational;
use quod_report::{Deadline, Diagnostic, Finding, Run, Sources, Verdict};

use crate::exec::Results;
use crate::exploration::Exploration;
use crate::model::Model;
pub use crate::native::{Author, Demands, Native, PANIC, Replayed, has_model, is_draw};
use crate::reading::Reading;
use crate::schedulers::Policy;
pub use crate::sequences::Extent;

/// Examples and pictures are still made for this long after the time limit.
const GRACE: Duration = Duration::from_millis(300);

/// What a scheduler may know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheduler {
    /// It knows its earlier choices and which way each test has gone.
    Tree,
    /// A fixed sequence of choices.
    Linear,
}

/// The ways to an answer, which otherwise take turns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// Paths with their conditions counted or sampled. It alone takes every program.
    Paths,
    /// The graph of states.
    States,
    /// Every run, one after another.
    Runs,
    /// Decision diagrams.
    Diagrams,
    /// Variable elimination.
    Network,
    /// Whole runs, at random.
    Samples,
}

/// What the user can ask about a probability.
#[derive(Clone, Debug)]
pub struct Options {
    /// The only one to use.
    pub method: Option<Method>,
    /// Cut a run off after this many rounds of a loop, nested calls of a function, or tasks.
    pub unroll: Option<u32>,
    /// The class of schedulers.
    pub scheduler: Scheduler,
    /// Half the width of an interval that is good enough, as a share of the probability.
    pub precision: f64,
    /// Strictly between 0 and 1.
    pub confidence: f64,
    /// For every sample that is drawn.
    pub seed: u64,
    /// Prove or refute that the probability of failure is at most this.
    pub at_most: Option<Rational>,
    /// How many of the likeliest failing paths to give.
    pub paths: usize,
    /// Give the distribution of the entry's result.
    pub distribution: bool,
    /// Give the data for a picture of where the inputs fail.
    pub paving: bool,
    /// Of the parameters of a Scala function that are sequences.
    pub extents: Vec<Extent>,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            method: None,
            unroll: None,
            scheduler: Scheduler::Tree,
            precision: 0.01,
            confidence: 0.999,
            seed: 0,
            at_most: None,
            paths: 0,
            distribution: false,
            paving: false,
            extents: vec![],
        }
    }
}

/// The findings `failure`, `success` and `grey`, or `failure-min` and `failure-max` if the program has choices.
pub fn analyse(
    entry: quod_ir::FunctionId,
    sources: &Sources,
    program: &Program,
    options: &Options,
    run: &Run,
) -> Result<Vec<Finding>, Diagnostic> {
    if let Some(unsupported) = &program[entry].unsupported {
        let finding =
            Finding::new(sources, program[entry].span, &program[entry].name, "failure", Verdict::Unknown);
        let place = unsupported.span.map_or(String::new(), |span| format!(" at {}", sources.cite(span)));
        return Ok(vec![finding.because(format!("{}{place}", unsupported.message))]);
    }
    let startup = Startup::hoisting(program, entry);
    measure(sources, &Model::new(program, &startup, entry, options)?, options, run)
}

/// As [`analyse`], for a compiled program.
pub fn analyse_native(
    native: &Native,
    sources: &Sources,
    options: &Options,
    run: &Run,
) -> Result<Vec<Finding>, Diagnostic> {
    measure(sources, &Model::of_native(native, options), options, run)
}

fn measure(
    sources: &Sources,
    model: &Model,
    options: &Options,
    run: &Run,
) -> Result<Vec<Finding>, Diagnostic> {
    let (started, deadline) = (Instant::now(), run.deadline());
    let last_call = &Run { timeout: run.timeout.saturating_add(GRACE), ..run.clone() }.deadline();
    run.observer.planned(1);
    let mut answers = Run::on_threads(1, |_| {
        let question = Question { sources, model, results: &Results::Ignored, options, run, last_call };
        let rows =
            options.distribution.then(|| distribution::rows(&question, &deadline.within(run.timeout / 4)));
        answer::answer(
            &Question { results: rows.as_ref().unwrap_or(question.results), ..question },
            &deadline,
        )
    });
    let mut findings = answers.remove(0)?;
    findings.iter_mut().for_each(|finding| finding.seconds = started.elapsed().as_secs_f64());
    let described = findings.iter_mut().filter(|finding| finding.fields.contains_key("methods"));
    described.for_each(|finding| finding.assumptions.extend(model.assumptions()));
    findings.iter().for_each(|finding| run.observer.found(finding));
    Ok(findings)
}

/// The compiled conditions of the likeliest failing path, for timing plain Monte Carlo against [`analyse`].
pub fn tapes_of_a_failing_path(
    entry: quod_ir::FunctionId,
    sources: &Sources,
    program: &Program,
    options: &Options,
    run: &Run,
) -> Result<Vec<Tape>, Diagnostic> {
    let startup = Startup::hoisting(program, entry);
    let model = Model::new(program, &startup, entry, options)?;
    let last_call = &run.deadline();
    let question = Question { sources, model: &model, results: &Results::Ignored, options, run, last_call };
    let mut exploration = Exploration::new(&question, Policy::default(), 0.5, false, &run.deadline());
    exploration.explore(measurement::STEPS_FOR_EXACTNESS, question.memory_bytes());
    let path = exploration.examples.values().max_by(|a, b| a.magnitude.total_cmp(&b.magnitude));
    let factors = path.into_iter().flat_map(|path| path.state.retired().chain(&path.state.space.factors));
    Ok(factors.filter_map(|factor| factor.tape(&exploration.walker.solver.terms).ok()).collect())
}

/// Everything that stays the same while one question is answered.
struct Question<'a> {
    sources: &'a Sources,
    model: &'a Model<'a>,
    results: &'a Results,
    options: &'a Options,
    run: &'a Run,
    /// When even the evidence for the answer must be done.
    last_call: &'a Deadline,
}

impl Question<'_> {
    fn allows(&self, method: Method) -> bool {
        self.options.method.is_none_or(|only| only == method)
    }

    /// What the searches may keep between them. Their sizes are estimates, so this leaves room below 1 GB.
    fn memory_bytes(&self) -> usize {
        (self.run.memory_bytes / 4 * 3).min(750 << 20) as usize
    }

    /// With `--at-most`: whether an interval lies on one side of the limit.
    fn settles(&self, failure: &Reading) -> Option<bool> {
        self.options.at_most.as_ref().map(|limit| failure.high <= *limit || failure.low > *limit)
    }

    fn show_progress(&self, what: &str, reading: &Reading) {
        self.run.observer.status(&format!("{what} in {}", figures::range(reading)));
    }

    fn finding(&self, property: &str, verdict: Verdict) -> Finding {
        Finding::new(self.sources, self.model.span, self.model.name, property, verdict)
    }
}
