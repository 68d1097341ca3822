//! Counts work in steps, so that a search gives up at the same point on every machine.

use std::cell::Cell;

use quod_math::simplex::Pace;
use quod_report::Deadline;

/// The clock is read once in so many steps.
const STEPS_PER_LOOK: u64 = 1 << 16;

thread_local! {
    /// The steps of arithmetic since the last charge. Operators can take no meter, and one product can be a lot of
    /// work.
    static OWED: Cell<usize> = const { Cell::new(0) };
}

/// Has the next charge on this thread pay for some work.
pub fn owe(steps: usize) {
    OWED.set(OWED.get().saturating_add(steps));
}

/// Once it runs out, nothing more is found to be entailed, and every search winds down.
pub struct Meter<'d> {
    spent: Cell<u64>,
    limit: Cell<u64>,
    expired: Cell<bool>,
    deadline: &'d Deadline,
}

/// A meter ran out.
pub struct Spent;

impl<'d> Meter<'d> {
    pub fn new(limit: u64, deadline: &'d Deadline) -> Meter<'d> {
        OWED.set(0);
        Meter {
            spent: Cell::new(0),
            limit: Cell::new(limit),
            expired: Cell::new(deadline.expired()),
            deadline,
        }
    }

    pub fn spent(&self) -> u64 {
        self.spent.get()
    }

    pub fn left(&self) -> u64 {
        self.limit.get().saturating_sub(self.spent())
    }

    pub fn charge(&self, steps: usize) {
        let before = self.spent.replace(self.spent() + steps as u64 + OWED.take() as u64);
        if before / STEPS_PER_LOOK != self.spent() / STEPS_PER_LOOK && self.deadline.expired() {
            self.expired.set(true);
        }
    }

    pub fn is_out(&self) -> bool {
        self.charge(0);
        self.expired.get() || self.left() == 0
    }

    /// Whether it was the deadline that stopped the work.
    pub fn has_expired(&self) -> bool {
        self.expired.get()
    }

    /// Grants `work` at most so many of the steps that are left.
    pub fn within<R>(&self, steps: u64, work: impl FnOnce() -> R) -> R {
        let outer = self.limit.replace(self.spent() + steps.min(self.left()));
        let result = work();
        self.limit.set(outer);
        result
    }
}

impl Pace for Meter<'_> {
    type Stop = Spent;

    fn spend(&self, steps: usize) -> Result<(), Spent> {
        self.charge(steps + 1);
        if self.expired.get() || self.left() == 0 { Err(Spent) } else { Ok(()) }
    }
}
