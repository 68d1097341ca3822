//! Stops work on terms at a deadline. Every procedure builds or walks terms in its inner loops, so the check
//! lives there, and leaves by unwinding, as a cancelled query of rust-analyzer does.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use quod_report::{Deadline, Expired};

/// Steps between two looks at the clock.
const PERIOD: usize = 1024;

#[derive(Default)]
pub(super) struct Watch {
    pub deadline: Option<Deadline>,
    steps: Cell<usize>,
}

impl Watch {
    pub fn spend(&self, steps: usize) {
        self.steps.set(self.steps.get() + steps);
        if self.steps.get() >= PERIOD {
            self.look();
        }
    }

    #[cold]
    fn look(&self) {
        self.steps.set(0);
        if let Some(Err(expired)) = self.deadline.as_ref().map(Deadline::check) {
            resume_unwind(Box::new(expired));
        }
    }
}

/// Runs work on [watched](super::Terms::watched) terms. If it is interrupted, those terms must be dropped.
pub fn interruptible<T>(work: impl FnOnce() -> T) -> Result<T, Expired> {
    catch_unwind(AssertUnwindSafe(work))
        .map_err(|payload| *payload.downcast().unwrap_or_else(|panic| resume_unwind(panic)))
}
