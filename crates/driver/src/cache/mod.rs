//! Checks a program again after an edit: recalls the units that have not changed, and has the rest analysed.

mod fingerprint;
mod relay;
mod store;
pub mod units;
mod whole_program;

use std::sync::{Arc, OnceLock};

pub use fingerprint::{Fingerprint, hash};
use quod_report::{FileId, Finding, Run, Sources, Span};
pub use relay::Listener;
use relay::Relay;
use rustc_hash::{FxHashMap, FxHashSet};
pub use store::{Cache, Unit};

use crate::Outcome;
use crate::job::Job;

/// What an editor adds to a request. What a cancelled run decides after it was cancelled is not remembered.
pub struct Incremental<'a> {
    /// The findings of earlier checks.
    pub cache: &'a mut Cache,
    /// The file to report on. Any others belong to its program.
    pub file: FileId,
    /// Hears the findings as they come.
    pub listener: Listener,
    /// Set before the listener hears anything.
    pub regions: &'a OnceLock<Vec<Region>>,
}

/// A stretch of text that some findings are about.
pub struct Region {
    /// The stretch.
    pub extent: Span,
    /// The span of those findings.
    pub anchor: Span,
}

impl Job<'_, '_> {
    /// Analyses the subjects, or with a cache those that have changed. `describe` gives the unit of each.
    pub fn units<T>(
        &mut self,
        subjects: Vec<T>,
        describe: impl FnOnce(&Sources, &[T]) -> Vec<Unit>,
        analyse: impl FnOnce(&Sources, Vec<T>, &Run) -> Outcome,
    ) -> Outcome {
        if self.incremental.is_none() {
            return analyse(self.sources, subjects, self.run);
        }
        self.changed_units(describe(self.sources, &subjects).into_iter().zip(subjects).collect(), analyse)
    }

    /// The findings of all the units, in source order. `analyse` gets those that the cache lacks.
    pub fn changed_units<T>(
        &mut self,
        mut units: Vec<(Unit, T)>,
        analyse: impl FnOnce(&Sources, Vec<T>, &Run) -> Outcome,
    ) -> Outcome {
        let Incremental { cache, file, listener, regions } =
            self.incremental.as_mut().expect("there is a cache");
        units.retain(|(unit, _)| unit.anchor.file == *file);
        regions.get_or_init(|| {
            let regions = |(unit, _): &(Unit, T)| {
                Vec::from_iter(unit.extents.iter().map(|&extent| Region { extent, anchor: unit.anchor }))
            };
            units.iter().flat_map(regions).collect()
        });
        // Findings are matched to units by their span, so units that share one are never remembered.
        let mut anchors = FxHashSet::default();
        let shared: FxHashSet<Span> =
            units.iter().map(|(unit, _)| unit.anchor).filter(|&anchor| !anchors.insert(anchor)).collect();
        let (mut findings, mut changed, mut subjects) = (vec![], vec![], vec![]);
        for (unit, subject) in units {
            if let Some(recalled) = cache.recall(self.sources, &unit) {
                findings.extend(recalled);
                self.answer.reused += 1;
            } else {
                changed.push(unit);
                subjects.push(subject);
            }
        }
        self.answer.analysed = changed.len();
        tracing::info!(reused = self.answer.reused, changed = changed.len(), "cache");
        if !changed.is_empty() {
            listener(&findings);
            let relay = Arc::new(Relay::new(self.run.cancel.clone(), listener.clone()));
            let failures_before = self.driver.solver_failures();
            let run = Run { observer: relay.clone(), ..self.run.clone() };
            let mut fresh = analyse(self.sources, subjects, &run)?;
            if self.run.cancel.is_cancelled() {
                fresh = relay.in_time();
            }
            let is_undisturbed = self.driver.solver_failures() == failures_before;
            let mut by_unit: FxHashMap<Span, Vec<Finding>> = FxHashMap::default();
            fresh.iter().for_each(|finding| by_unit.entry(finding.span).or_default().push(finding.clone()));
            for unit in changed.iter().filter(|unit| is_undisturbed && !shared.contains(&unit.anchor)) {
                cache.store(unit, by_unit.remove(&unit.anchor).unwrap_or_default());
            }
            findings.extend(fresh);
        }
        findings.sort_by_key(|finding| finding.span);
        Ok(findings)
    }
}
