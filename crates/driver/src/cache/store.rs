//! The findings and the fruitless tests of earlier checks, by fingerprint.

use std::sync::{Arc, Mutex, PoisonError};

use quod_bounds::{Test, TestCache};
use quod_ir::FunctionId;
use quod_report::{Finding, Sources, Span, Verdict};
use rustc_hash::{FxHashMap, FxHashSet};

use super::fingerprint::Fingerprint;

/// A function, a rule or a program: the least that can be checked again.
pub struct Unit {
    /// The span of its findings.
    pub anchor: Span,
    /// The text that they are about.
    pub extents: Vec<Span>,
    pub fingerprint: Fingerprint,
}

struct Entry {
    findings: Vec<Finding>,
    citations: u64,
    last_check: u64,
}

/// The findings of earlier checks of one document.
#[derive(Default)]
pub struct Cache {
    entries: FxHashMap<u64, Entry>,
    checks: u64,
    fruitless: Arc<Mutex<FxHashSet<(u64, Test)>>>,
}

/// The fruitless tests of one version of a program.
pub struct Tests<K> {
    known: Arc<Mutex<FxHashSet<(u64, Test)>>>,
    key: K,
}

impl<K: Fn(FunctionId) -> u64 + Sync> TestCache for Tests<K> {
    fn contains(&self, function: FunctionId, test: Test) -> bool {
        let test = ((self.key)(function), test);
        self.known.lock().unwrap_or_else(PoisonError::into_inner).contains(&test)
    }

    fn insert(&self, function: FunctionId, test: Test) {
        const MAX_TESTS: usize = 100_000;
        let test = ((self.key)(function), test);
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        if known.len() == MAX_TESTS {
            known.clear();
        }
        known.insert(test);
    }
}

impl Cache {
    /// Forgets what the last few checks have not used. The rest makes an undo instant.
    pub(crate) fn start_check(&mut self) {
        const CHECKS_KEPT: u64 = 64;
        self.checks += 1;
        self.entries.retain(|_, entry| entry.last_check + CHECKS_KEPT > self.checks);
    }

    /// `key` hashes all that a run of a function can depend on.
    pub(crate) fn tests<K>(&self, key: K) -> Tests<K> {
        Tests { known: self.fruitless.clone(), key }
    }

    pub(crate) fn store(&mut self, unit: &Unit, findings: Vec<Finding>) {
        // An error has a span of its own, and takes no time to find again.
        if !findings.is_empty() && findings.iter().all(|finding| finding.error.is_none()) {
            let entry = Entry { findings, citations: unit.fingerprint.citations, last_check: self.checks };
            self.entries.insert(unit.fingerprint.meaning, entry);
        }
    }

    /// The unit's findings, moved to where it stands now.
    pub(crate) fn recall(&mut self, sources: &Sources, unit: &Unit) -> Option<Vec<Finding>> {
        let entry = self.entries.get_mut(&unit.fingerprint.meaning)?;
        let cites_nothing = |finding: &Finding| {
            finding.verdict == Verdict::Proved && finding.details.is_empty() && finding.warnings.is_empty()
        };
        if entry.citations != unit.fingerprint.citations && !entry.findings.iter().all(cites_nothing) {
            return None;
        }
        entry.last_check = self.checks;
        Some(entry.findings.iter().map(|finding| moved(sources, finding.clone(), unit.anchor)).collect())
    }
}

fn moved(sources: &Sources, mut finding: Finding, anchor: Span) -> Finding {
    let shift = i64::from(anchor.start) - i64::from(finding.span.start);
    for filling in
        finding.fields.get_mut("fillings").and_then(|fillings| fillings.as_array_mut()).into_iter().flatten()
    {
        for end in ["start", "end"] {
            filling[end] = filling[end].as_i64().map(|offset| offset + shift).into();
        }
    }
    Finding { span: anchor, line: sources.line(anchor), ..finding }
}
