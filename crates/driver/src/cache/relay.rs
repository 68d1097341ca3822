//! Passes findings on as they arrive, and keeps them, so that typing on does not lose finished work.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use quod_report::{Cancel, Finding, Observer, STACK_BYTES, Span};
use rustc_hash::FxHashSet;

/// Hears all the findings so far, soon after there are more.
pub type Listener = Arc<dyn Fn(&[Finding]) + Send + Sync>;

/// Findings are passed on in batches, since a listener's work grows with all that it has heard.
const LEAST_PAUSE: Duration = Duration::from_millis(20);
/// The pause after a batch, as a multiple of the listener's time for it.
const PAUSE_PER_WORK: u32 = 8;

pub struct Relay {
    heard: Mutex<Heard>,
    cancel: Cancel,
    listener: Listener,
}

struct Heard {
    findings: Vec<Finding>,
    /// The units with a finding that the cancellation may have cut short.
    too_late: FxHashSet<Span>,
}

impl Relay {
    /// `known` are the findings that need no analysis.
    pub fn new(known: Vec<Finding>, cancel: Cancel, listener: Listener) -> Relay {
        Relay {
            heard: Mutex::new(Heard { findings: known, too_late: FxHashSet::default() }),
            cancel,
            listener,
        }
    }

    /// Passes findings on while `work` runs. The last of them may be left for the caller to report.
    pub fn during<T>(&self, work: impl FnOnce() -> T) -> T {
        let known = self.heard().findings.len();
        thread::scope(|scope| {
            let (_working, has_ended) = mpsc::channel();
            // Without this thread, the findings only come later.
            let _ = thread::Builder::new()
                .stack_size(STACK_BYTES)
                .spawn_scoped(scope, move || self.pass_on(known, &has_ended));
            work()
        })
    }

    fn pass_on(&self, mut told: usize, has_ended: &Receiver<()>) {
        let mut pause = LEAST_PAUSE;
        while has_ended.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
            if self.heard().findings.len() > told {
                let (start, findings) = (Instant::now(), self.heard().findings.clone());
                (self.listener)(&findings);
                (told, pause) = (findings.len(), LEAST_PAUSE.max(start.elapsed() * PAUSE_PER_WORK));
            }
        }
    }

    pub fn in_time(&self) -> Vec<Finding> {
        let heard = self.heard();
        heard.findings.iter().filter(|finding| !heard.too_late.contains(&finding.span)).cloned().collect()
    }

    fn heard(&self) -> MutexGuard<'_, Heard> {
        self.heard.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Observer for Relay {
    fn found(&self, finding: &Finding) {
        let mut heard = self.heard();
        if self.cancel.is_cancelled() {
            heard.too_late.insert(finding.span);
        } else {
            heard.findings.push(finding.clone());
        }
    }
}
