//! `quod bounds`: contracts, termination and resource bounds of `ir` programs. Read `scc` first, then
//! `encode`.
//!
//! ```text
//! ir ─ subject ─► analysis ─► scc ─► facts, contracts, termination, monotonic, holes ─► outcome ─ render ─► findings
//!                                        └─► prover ─► encode ─► smt          └─► refute ─► interpreter
//! ```
//!
//! What stays open goes to `inference`, which also bounds the functions that state no bound.
//!
//! Invariants: a caller uses only what is in its callee's summary, and a summary holds only what is proved or
//! declared. `proved` always comes from the solver's `unsat` or from a checked certificate, and `refuted` from a run of
//! the interpreter.

#![deny(missing_docs)]

mod analysis;
mod contracts;
mod encode;
mod exprs;
mod facts;
mod fillings;
mod holes;
mod induction;
mod inference;
mod inputs;
mod knowledge;
mod measure;
mod monotonic;
mod outcome;
mod prover;
mod refute;
mod render;
mod run;
mod scc;
mod schedule;
mod subject;
mod surroundings;
mod termination;
mod test_cache;
mod trial;
mod wrapping;

use std::cell::LazyCell;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use quod_ir::{CostModel, FunctionId, FunctionKind, Program, Resource};
use quod_report::{Finding, Observer, Run, Sources, Verdict};
use quod_smt::Pool;
use rustc_hash::FxHashSet;

pub use run::run;
pub use surroundings::Surroundings;
pub use test_cache::{Test, TestCache};

use crate::analysis::{Analysis, is_reported};
use crate::inference::Inference;
use crate::outcome::{Outcome, Status};
use crate::render::Renderer;
use crate::subject::Subject;
use crate::test_cache::InOneProgram;

/// What the user can ask of the prover.
#[derive(Clone, Default)]
pub struct Options {
    /// Takes every function to end.
    pub assume_termination: bool,
    /// Equal objects share their lazy members.
    pub shared_lazy_vals: bool,
    /// What each operation is charged.
    pub costs: CostModel,
    /// No hole may be a fraction, so that the bound can be written back into the source.
    pub integer_holes: bool,
    /// How many levels deeper to unfold after the first proof, for smaller constants.
    pub extra_unfoldings: u32,
    /// `measure` makes only enough runs for a picture, and does not look for smaller constants.
    pub sketch: bool,
    /// Also bound `steps` for each function that does not.
    pub infer: bool,
    /// The text shows those among them that are constant.
    pub shows_constants: bool,
    /// Report on these functions alone. What they rest on is still proved.
    pub only: Option<Vec<FunctionId>>,
}

/// For each of the user's functions, in source order: its contract, its termination, and each resource.
pub fn check(
    sources: &Sources,
    program: &Program,
    pool: &Pool,
    options: &Options,
    run: &Run,
) -> Vec<Finding> {
    check_again(sources, program, pool, options, &InOneProgram::default(), run)
}

/// As [`check`], for a caller that knows which tests were made on earlier versions of the program. `test_cache` is
/// also asked about functions of the analysis's own, whose ids come after the program's.
pub fn check_again(
    sources: &Sources,
    program: &Program,
    pool: &Pool,
    options: &Options,
    test_cache: &dyn TestCache,
    run: &Run,
) -> Vec<Finding> {
    prove(sources, program, pool, options, test_cache, run, false)
        .into_iter()
        .flat_map(|report| report.findings)
        .collect()
}

/// As [`check`], and runs the program to see how tight each bound is. While some are loose and unfolding further
/// helps, it unfolds further. `driver` takes a size, and makes the calls to be measured.
pub fn measure(
    sources: &Sources,
    program: &Program,
    pool: &Pool,
    options: &Options,
    driver: Option<FunctionId>,
    run: &Run,
) -> Vec<Finding> {
    const TIGHT_ENOUGH: f64 = 0.9;
    const MAX_EXTRA_UNFOLDINGS: u32 = 2;
    let quiet = Run { observer: Arc::new(OnlyClocks(run.observer.clone())), ..run.clone() };
    let test_cache = InOneProgram::default();
    let mut best = prove(sources, program, pool, options, &test_cache, run, !options.sketch);
    run.observer.status("measuring");
    let is_safe =
        |report: &&Report| report.outcome.safety.is_proved() && report.outcome.termination.is_proved();
    let entries: Vec<FunctionId> = best.iter().filter(is_safe).map(|report| report.id).collect();
    let subject = Subject::new(program, sources, options, &FxHashSet::default());
    let samples =
        Run::on_threads(1, |_| measure::sample(&subject, &entries, driver, &run.deadline())).remove(0);
    let annotate = |report: &mut Report| {
        let bounds =
            report.outcome.bounds.iter().flat_map(|bound| bound.resources.iter().map(move |_| bound));
        let proved =
            report.findings.iter_mut().skip(2).zip(bounds).filter(|(_, bound)| bound.status.is_proved());
        let ratios = proved.filter_map(|(finding, bound)| {
            measure::report(
                program,
                report.id,
                &bound.holes,
                &samples,
                driver.is_some(),
                finding,
                &run.deadline(),
            )
        });
        ratios.collect::<Vec<f64>>()
    };
    let mut ratios: Vec<Vec<f64>> = best.iter_mut().map(annotate).collect();
    for extra_unfoldings in 1..=MAX_EXTRA_UNFOLDINGS {
        let loose =
            best.iter().zip(&ratios).filter(|(_, ratios)| ratios.iter().any(|&ratio| ratio < TIGHT_ENOUGH));
        if options.sketch || loose.count() == 0 {
            break;
        }
        run.observer.status("tightening");
        let mut deeper = prove(
            sources,
            program,
            pool,
            &Options { extra_unfoldings, ..options.clone() },
            &test_cache,
            &quiet,
            true,
        );
        let deeper_ratios: Vec<Vec<f64>> = deeper.iter_mut().map(annotate).collect();
        let proved = |reports: &[Report]| {
            reports
                .iter()
                .flat_map(|report| &report.findings)
                .filter(|finding| finding.verdict == Verdict::Proved)
                .count()
        };
        let total = |ratios: &[Vec<f64>]| ratios.iter().flatten().sum::<f64>();
        // A caller's constants rest on its callees', so the two sets of results are not mixed.
        if proved(&deeper) < proved(&best) || total(&deeper_ratios) <= total(&ratios) {
            break;
        }
        (best, ratios) = (deeper, deeper_ratios);
    }
    best.into_iter().flat_map(|report| report.findings).collect()
}

/// Keeps a repeated proof's findings to itself. A watchdog that missed its clocks would take it for an overrun.
struct OnlyClocks(Arc<dyn Observer>);

impl Observer for OnlyClocks {
    fn clock_started(&self, limit: Duration) {
        self.0.clock_started(limit);
    }
}

struct Report {
    id: FunctionId,
    outcome: Outcome,
    findings: Vec<Finding>,
}

fn needs_inference(outcome: &Outcome) -> bool {
    outcome.ends_only_if_safe() || outcome.statuses().any(|status| matches!(status, Status::Unknown(_)))
}

fn prove(
    sources: &Sources,
    program: &Program,
    pool: &Pool,
    options: &Options,
    test_cache: &dyn TestCache,
    run: &Run,
    is_measured: bool,
) -> Vec<Report> {
    let mut retracted = FxHashSet::default();
    let is_unstated = |id: FunctionId| {
        let states = |clause: &quod_ir::Expr| clause.resources().contains(&Resource::Steps);
        let is_called = matches!(program[id].kind, FunctionKind::Plain | FunctionKind::Memoized);
        options.infer
            && is_called
            && program[id].attributes.trusted.is_none()
            && !program[id].ensures.iter().any(states)
    };
    let announced = Mutex::new(FxHashSet::default());
    loop {
        let subject = Subject::new(program, sources, options, &retracted);
        let mut reported: Vec<FunctionId> =
            program.function_ids().filter(|&id| is_reported(&subject, id)).collect();
        reported.sort_by_key(|&id| program[id].span);
        if retracted.is_empty() {
            run.observer.planned(
                reported
                    .iter()
                    .map(|&id| {
                        2 + usize::from(is_unstated(id))
                            + program[id]
                                .ensures
                                .iter()
                                .flat_map(|clause| clause.resources())
                                .collect::<FxHashSet<_>>()
                                .len()
                    })
                    .sum(),
            );
        }
        let announce = |id: FunctionId, findings: &[Finding]| {
            if announced.lock().unwrap_or_else(PoisonError::into_inner).insert(id) {
                findings.iter().for_each(|finding| run.observer.found(finding));
            }
        };
        let early = Renderer::new(&subject);
        let settled = |id: FunctionId, outcomes: &[OnceLock<Outcome>]| {
            if is_reported(&subject, id)
                && !is_unstated(id)
                && !outcomes[id.index()].get().is_some_and(needs_inference)
                && !wrapping::doubts_postcondition(&subject, id, outcomes)
            {
                announce(id, &early.findings(id, outcomes));
            }
        };
        match Analysis::new(&subject, pool, run, test_cache).run(&settled) {
            Ok(outcomes) => {
                let finish = |_| {
                    let (standard, mut outcomes) = (CostModel::default(), outcomes.clone());
                    let inference =
                        LazyCell::new(|| Inference::new(&subject, program, &standard, run, test_cache));
                    let (renderer, mut reports) = (Renderer::new(&subject), vec![]);
                    for &id in &reported {
                        let doubts = wrapping::doubts_postcondition(&subject, id, &outcomes);
                        if let Some(outcome) =
                            outcomes[id.index()].get_mut().filter(|it| doubts || needs_inference(it))
                        {
                            inference.complete(id, outcome, doubts);
                        }
                        let mut findings = renderer.findings(id, &outcomes);
                        let assumed = || renderer.assumed_of_costs(id, &outcomes);
                        findings
                            .extend(is_unstated(id).then(|| inference.unstated(id, assumed(), is_measured)));
                        announce(id, &findings);
                        reports.push(Report {
                            id,
                            findings,
                            outcome: outcomes[id.index()].get().cloned().unwrap_or_default(),
                        });
                    }
                    reports
                };
                // Inference recurses along chains of calls, and needs the stack of a worker.
                return Run::on_threads(1, finish).remove(0);
            }
            Err(broken) => retracted.extend(broken),
        }
    }
}
