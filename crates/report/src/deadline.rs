//! The time limit and the stop button that every search obeys.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// Clones share one switch. A child is also off once its parent is.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<Switch>);

#[derive(Debug, Default)]
struct Switch {
    cancelled: AtomicBool,
    parent: Option<Cancel>,
}

impl Cancel {
    pub fn cancel(&self) {
        self.0.cancelled.store(true, Ordering::Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.0.cancelled.load(Ordering::Relaxed) || self.0.parent.as_ref().is_some_and(Cancel::is_cancelled)
    }

    pub fn child(&self) -> Cancel {
        Cancel(Arc::new(Switch { cancelled: AtomicBool::new(false), parent: Some(self.clone()) }))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Expired;

impl fmt::Display for Expired {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("the time limit was reached; raise it with --timeout")
    }
}

#[derive(Clone, Debug)]
pub struct Deadline {
    at: Instant,
    cancel: Cancel,
}

impl Deadline {
    pub fn new(limit: Duration, cancel: Cancel) -> Deadline {
        const TEN_YEARS: Duration = Duration::from_secs(10 * 365 * 24 * 3600);
        Deadline { at: Instant::now() + limit.min(TEN_YEARS), cancel }
    }

    pub fn after(limit: Duration) -> Deadline {
        Deadline::new(limit, Cancel::default())
    }

    /// This deadline, or `limit` from now if that is sooner.
    pub fn within(&self, limit: Duration) -> Deadline {
        Deadline::new(limit.min(self.remaining()), self.cancel.clone())
    }

    /// The same deadline with a switch of its own, for the rivals in a portfolio.
    pub fn stoppable(&self) -> (Deadline, Cancel) {
        let cancel = self.cancel.child();
        (Deadline { at: self.at, cancel: cancel.clone() }, cancel)
    }

    pub fn remaining(&self) -> Duration {
        if self.cancel.is_cancelled() {
            Duration::ZERO
        } else {
            self.at.saturating_duration_since(Instant::now())
        }
    }

    pub fn expired(&self) -> bool {
        self.remaining().is_zero()
    }

    pub fn check(&self) -> Result<(), Expired> {
        if self.expired() { Err(Expired) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
