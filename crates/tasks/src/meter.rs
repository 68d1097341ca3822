//! A limit on the work of one question that does not depend on the clock.

use std::sync::atomic::{AtomicU64, Ordering};

use quod_report::Cancel;

/// The searches whose work the memory limit does not bound count it here.
#[derive(Default)]
pub struct Meter {
    spent: AtomicU64,
    /// The most steps, and the switch of the question's deadline.
    limit: Option<(u64, Cancel)>,
}

impl Meter {
    pub fn new(most: Option<u64>, stop: Cancel) -> Meter {
        Meter { spent: 0.into(), limit: most.map(|most| (most, stop)) }
    }

    pub fn spend(&self, steps: usize) {
        if let Some((most, stop)) = &self.limit
            && self.spent.fetch_add(steps as u64, Ordering::Relaxed) > *most
        {
            stop.cancel();
        }
    }
}
