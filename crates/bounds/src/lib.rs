//! `quod bounds`: contracts, termination and resource bounds of `ir` programs. Read `group` first, then
//! `encode`.
//!
//! ```text
//! ir ─ subject ─► analysis ─► group ─► facts, contracts, termination, monotonic, holes ─► outcome ─ wording ─► findings
//!                                        └─► prover ─► encode ─► smt          └─► refute ─► interpreter
//! ```
//!
//! Invariants: a caller uses only what is in its callee's summary, and a summary holds only what is proved or
//! declared. `proved` always comes from the solver's `unsat`, and `refuted` from a run of the interpreter.

mod analysis;
mod contracts;
mod encode;
mod exprs;
mod facts;
mod group;
mod holes;
mod induction;
mod inputs;
mod knowledge;
mod monotonic;
mod outcome;
mod prover;
mod refute;
mod run;
mod schedule;
mod subject;
mod termination;
mod wording;

use std::sync::{Mutex, PoisonError};

use quod_ir::{CostModel, FunctionId, Program};
use quod_report::{Finding, Run, Sources};
use quod_smt::Pool;
use rustc_hash::FxHashSet;

pub use run::run;

use crate::analysis::{Analysis, is_reported};
use crate::subject::Subject;
use crate::wording::Wording;

#[derive(Clone, Default)]
pub struct Options {
    pub assume_termination: bool,
    /// Equal objects share their lazy members.
    pub shared_lazy_vals: bool,
    pub costs: CostModel,
    /// No hole may be a fraction, so that the bound can be written back into the source.
    pub integer_holes: bool,
    /// How many levels deeper to unfold after the first proof, for smaller constants.
    pub extra_unfoldings: u32,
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
    let mut retracted = FxHashSet::default();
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
                        2 + program[id]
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
        let early = Wording::new(&subject);
        let settled = |id, outcomes: &[_]| {
            if is_reported(&subject, id) {
                announce(id, &early.findings(id, outcomes));
            }
        };
        match Analysis::new(&subject, pool, run).run(&settled) {
            Ok(outcomes) => {
                let wording = Wording::new(&subject);
                let findings = reported.into_iter().map(|id| (id, wording.findings(id, &outcomes)));
                return findings
                    .inspect(|(id, findings)| announce(*id, findings))
                    .flat_map(|(_, findings)| findings)
                    .collect();
            }
            Err(broken) => retracted.extend(broken),
        }
    }
}
