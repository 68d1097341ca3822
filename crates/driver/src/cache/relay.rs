//! Passes findings on as they arrive, and keeps them, so that typing on does not lose finished work.

use std::sync::{Arc, Mutex, PoisonError};

use quod_report::{Cancel, Finding, Observer, Span};
use rustc_hash::FxHashSet;

/// Hears the findings that are recalled, and then each new one.
pub type Listener = Arc<dyn Fn(&[Finding]) + Send + Sync>;

pub struct Relay {
    heard: Mutex<Heard>,
    cancel: Cancel,
    listener: Listener,
}

#[derive(Default)]
struct Heard {
    findings: Vec<Finding>,
    /// The units with a finding that the cancellation may have cut short.
    too_late: FxHashSet<Span>,
}

impl Relay {
    pub fn new(cancel: Cancel, listener: Listener) -> Relay {
        Relay { heard: Mutex::default(), cancel, listener }
    }

    pub fn in_time(&self) -> Vec<Finding> {
        let heard = self.heard.lock().unwrap_or_else(PoisonError::into_inner);
        heard.findings.iter().filter(|finding| !heard.too_late.contains(&finding.span)).cloned().collect()
    }
}

impl Observer for Relay {
    fn found(&self, finding: &Finding) {
        let mut heard = self.heard.lock().unwrap_or_else(PoisonError::into_inner);
        if self.cancel.is_cancelled() {
            heard.too_late.insert(finding.span);
        } else {
            heard.findings.push(finding.clone());
            (self.listener)(std::slice::from_ref(finding));
        }
    }
}
