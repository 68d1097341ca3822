//! How large is the set where some constraints hold? [`exact`] counts the integer points and measures the volume of
//! polytopes, [`sampled`] encloses the probability of anything else, and [`count`] is `quod count`. Read
//! `exact::points` first, then `sampled::estimator`.
//!
//! Invariants: floating point never decides an exact answer. A sampled interval rests on an inequality that holds
//! at every sample size, never on a normal approximation. Work is metered in steps, so no answer depends on the
//! clock or the number of threads unless the deadline passes.

mod budget;
pub mod exact;
mod int;
pub mod latte;
pub mod sampled;

use std::path::Path;
use std::time::Instant;

pub use budget::{Budget, Stop};
pub use int::Int;
use quod_report::{Diagnostic, Expired, FileId, Finding, Run, Sources, Span, Verdict};

/// The number of integer points of the polytope in a LattE file.
pub fn count(sources: &Sources, file: FileId, run: &Run) -> Result<Finding, Diagnostic> {
    let started = Instant::now();
    let system = latte::parse(sources, file)?;
    let (variables, rows) = (system.variables, system.rows.len());
    run.observer.planned(1);
    let name = Path::new(&sources[file].name).file_stem().unwrap_or_default().to_string_lossy();
    let finding = |verdict| Finding::new(sources, Span::new(file, 0..0), &name, "points", verdict);
    let unknown = |reason: &str| finding(Verdict::Unknown).because(reason);
    let mut budget = Budget::new(run.deadline(), run.memory_bytes);
    let finding = match exact::Counter::default().points(system, &mut budget) {
        Ok(count) => {
            let noun = if count == Int::ONE { "point" } else { "points" };
            finding(Verdict::Measured).summarised(format!("{count} {noun}")).with("exact", count.to_string())
        }
        Err(Stop::Unbounded) => unknown(
            "the polyhedron is unbounded, so it has no integer points or infinitely many; bound every variable",
        ),
        Err(Stop::Memory) => unknown(&Expired::Memory.to_string()),
        Err(Stop::Time | Stop::Work) => unknown(&budget.deadline.cause().to_string()),
    };
    let seconds = started.elapsed().as_secs_f64();
    let finding = Finding { seconds, ..finding.with("variables", variables).with("rows", rows) };
    run.observer.found(&finding);
    Ok(finding)
}
