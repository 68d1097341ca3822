//! How large is the set where some constraints hold? [`exact`] counts the integer points and measures the volume of
//! polytopes, [`diagram`] weighs conditions on bits, [`sampled`] encloses the probability of anything else, and
//! [`count`] is `quod count`. Read `exact::points` first, then `sampled::estimator`.
//!
//! Invariants: floating point never decides an exact answer. A sampled interval rests on an inequality that holds
//! at every sample size, never on a normal approximation. Work is metered in steps, so no answer depends on the
//! clock or the number of threads unless the deadline passes.

#![deny(missing_docs)]

mod budget;
pub mod diagram;
pub mod exact;
pub mod latte;
pub mod sampled;

use std::path::Path;
use std::time::Instant;

pub use budget::{Budget, Stop};
use quod_math::Int;
use quod_report::{Diagnostic, Expired, FileId, Finding, Run, Sources, Span, Verdict};

/// Writing a number in decimal cannot be interrupted.
const MOST_BITS: usize = 1_000_000;

/// The number of integer points of the polytope in a LattE file.
pub fn count(sources: &Sources, file: FileId, run: &Run) -> Result<Finding, Diagnostic> {
    let started = Instant::now();
    let mut budget = Budget::new(run.deadline(), run.memory_bytes);
    let system = latte::parse(sources, file, &budget.deadline)?;
    let size = system.as_ref().map(|system| (system.variables, system.rows.len()));
    run.observer.planned(1);
    let name = Path::new(&sources[file].name).file_stem().unwrap_or_default().to_string_lossy();
    let finding = |verdict| Finding::new(sources, Span::new(file, 0..0), &name, "points", verdict);
    let unknown = |reason: &str| finding(Verdict::Unknown).because(reason);
    let count =
        system.ok_or(Stop::Time).and_then(|system| exact::Counter::default().points(system, &mut budget));
    let mut finding = match count {
        Ok(count) if count.bits() > MOST_BITS => {
            unknown("the count is too long to write: over 300,000 digits")
        }
        Ok(count) => {
            let noun = if count == Int::ONE { "point" } else { "points" };
            let digits = count.to_string();
            finding(Verdict::Measured).summarised(format!("{digits} {noun}")).with("exact", digits)
        }
        Err(Stop::Unbounded) => unknown(
            "the polyhedron is unbounded, so it has no integer points or infinitely many; bound every variable",
        ),
        Err(Stop::Memory) => unknown(&Expired::Memory.to_string()),
        Err(Stop::Time | Stop::Work) => unknown(&budget.deadline.cause().to_string()),
    };
    if let Some((variables, rows)) = size {
        finding = finding.with("variables", variables).with("rows", rows);
    }
    finding.seconds = started.elapsed().as_secs_f64();
    run.observer.found(&finding);
    Ok(finding)
}
