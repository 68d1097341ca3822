//! Work is metered in steps, not seconds, so that a choice between methods is the same on every machine.

use quod_report::Deadline;

const WORK_BETWEEN_LOOKS: usize = 2000;

/// Why a count or a volume has no answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The steps that were allowed are spent.
    Work,
    /// The deadline has expired, for the reason that it gives.
    Time,
    /// The memory that was allowed is full.
    Memory,
    /// The answer is infinite.
    Unbounded,
}

/// A step is about one arithmetic operation on an [`Int`](crate::Int), or ten nanoseconds.
pub struct Budget {
    /// When to give up.
    pub deadline: Deadline,
    /// The most that a count may hold.
    pub memory_bytes: u64,
    spent: u64,
    limit: u64,
    /// The work since the last look at the deadline.
    unwatched: usize,
}

impl Budget {
    /// With no limit on steps.
    pub fn new(deadline: Deadline, memory_bytes: u64) -> Budget {
        Budget { deadline, memory_bytes, spent: 0, limit: u64::MAX, unwatched: WORK_BETWEEN_LOOKS }
    }

    /// The steps so far.
    pub fn spent(&self) -> u64 {
        self.spent
    }

    /// Lets it stop once so many steps have been spent in all.
    pub fn limit_to(&mut self, limit: u64) {
        self.limit = limit;
    }

    /// Gives the limit that it had.
    pub fn lift_limit(&mut self) -> u64 {
        std::mem::replace(&mut self.limit, u64::MAX)
    }

    /// Pays for steps, and fails past a limit.
    #[inline]
    pub fn spend(&mut self, steps: usize) -> Result<(), Stop> {
        self.spent += steps as u64;
        self.watch(steps)?;
        if self.spent > self.limit { Err(Stop::Work) } else { Ok(()) }
    }

    /// Keeps the deadline inside work that was paid for in advance, or at the price of short numbers.
    #[inline]
    pub fn watch(&mut self, steps: usize) -> Result<(), Stop> {
        self.unwatched = self.unwatched.saturating_add(steps);
        if self.unwatched >= WORK_BETWEEN_LOOKS {
            self.deadline.check().map_err(|_| Stop::Time)?;
            self.unwatched = 0;
        }
        Ok(())
    }

    /// Runs `work` with at most `steps` more steps. `None` if those ran out before this budget's own did.
    pub fn attempt<T>(
        &mut self,
        steps: u64,
        work: impl FnOnce(&mut Budget) -> Result<T, Stop>,
    ) -> Result<Option<T>, Stop> {
        let outer = self.limit;
        self.limit = outer.min(self.spent.saturating_add(steps));
        let result = work(self);
        self.limit = outer;
        match result {
            Err(Stop::Work) if self.spent <= outer => Ok(None),
            other => other.map(Some),
        }
    }
}
