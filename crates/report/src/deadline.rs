//! The limits of time and memory, and the stop button, that every search obeys.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::memory::Gauge;

/// Clones share one switch. A child is also off once its parent is.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<Switch>);

#[derive(Debug, Default)]
struct Switch {
    cancelled: AtomicBool,
    parent: Option<Cancel>,
}

impl Cancel {
    /// Stops all the work that watches this switch.
    pub fn cancel(&self) {
        self.0.cancelled.store(true, Ordering::Relaxed);
    }

    /// Whether it or one above it has been thrown.
    pub fn is_cancelled(&self) -> bool {
        self.0.cancelled.load(Ordering::Relaxed) || self.0.parent.as_ref().is_some_and(Cancel::is_cancelled)
    }

    /// A switch that is also thrown when this one is.
    pub fn child(&self) -> Cancel {
        Cancel(Arc::new(Switch { cancelled: AtomicBool::new(false), parent: Some(self.clone()) }))
    }
}

/// The limit that stopped a search.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expired {
    /// `--timeout`, or a cancellation.
    Time,
    /// `--memory`.
    Memory,
}

impl fmt::Display for Expired {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Expired::Time => "the time limit was reached; raise it with --timeout",
            Expired::Memory => "the memory limit was reached; raise it with --memory",
        })
    }
}

/// When a question must stop: its time is up, it is cancelled, or the process has no memory left for it.
#[derive(Clone, Debug)]
pub struct Deadline {
    at: Instant,
    cancel: Cancel,
    memory: Option<Arc<Gauge>>,
}

impl Deadline {
    /// Expires after `limit`, or when cancelled.
    pub fn new(limit: Duration, cancel: Cancel) -> Deadline {
        const TEN_YEARS: Duration = Duration::from_secs(10 * 365 * 24 * 3600);
        Deadline { at: Instant::now() + limit.min(TEN_YEARS), cancel, memory: None }
    }

    /// Also expires when the process is about to hold `bytes`.
    pub(crate) fn and_memory(self, bytes: Option<u64>) -> Deadline {
        Deadline { memory: bytes.map(|bytes| Arc::new(Gauge::new(bytes))), ..self }
    }

    /// Expires after `limit`.
    pub fn after(limit: Duration) -> Deadline {
        Deadline::new(limit, Cancel::default())
    }

    /// This deadline, or `limit` from now if that is sooner.
    pub fn within(&self, limit: Duration) -> Deadline {
        Deadline { at: self.at.min(Deadline::after(limit).at), ..self.clone() }
    }

    /// The same deadline with a switch of its own, for the rivals in a portfolio.
    pub fn stoppable(&self) -> (Deadline, Cancel) {
        let cancel = self.cancel.child();
        (Deadline { cancel: cancel.clone(), ..self.clone() }, cancel)
    }

    /// Zero once it has expired, for any cause.
    pub fn remaining(&self) -> Duration {
        let now = Instant::now();
        if self.cancel.is_cancelled() || self.memory.as_ref().is_some_and(|memory| memory.is_full(now)) {
            Duration::ZERO
        } else {
            self.at.saturating_duration_since(now)
        }
    }

    /// Whether the work must stop.
    pub fn expired(&self) -> bool {
        self.remaining().is_zero()
    }

    /// Fails with the cause once it has expired.
    pub fn check(&self) -> Result<(), Expired> {
        if self.expired() { Err(self.cause()) } else { Ok(()) }
    }

    /// What to blame once it has expired.
    pub fn cause(&self) -> Expired {
        if self.memory.as_ref().is_some_and(|memory| memory.was_full()) {
            Expired::Memory
        } else {
            Expired::Time
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_process_stops_a_question_and_its_parts() {
        let with = |bytes| Deadline::after(Duration::MAX).and_memory(Some(bytes));
        assert_eq!(with(1 << 40).check(), Ok(()));
        let cramped = with(1 << 10);
        assert_eq!(cramped.within(Duration::MAX).stoppable().0.check(), Err(Expired::Memory));
        assert_eq!(cramped.cause(), Expired::Memory);
    }

    #[test]
    fn cancelling_reaches_children_but_not_parents() {
        let root = Cancel::default();
        let outer = Deadline::new(Duration::MAX, root.clone());
        let (first, stop_first) = outer.stoppable();
        let (second, _) = outer.stoppable();
        stop_first.cancel();
        assert!(first.expired() && !second.expired() && !outer.expired());
        root.cancel();
        assert!(second.expired() && outer.within(Duration::MAX).expired());
    }
}
