//! Work is metered in steps, not seconds, so that a choice between methods is the same on every machine.

use quod_report::Deadline;

/// Why a count or a volume has no answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    Work,
    Time,
    Memory,
    Unbounded,
}

/// A step is about one arithmetic operation on an [`Int`](crate::Int), or ten nanoseconds.
pub struct Budget {
    pub deadline: Deadline,
    pub memory_bytes: u64,
    spent: u64,
    limit: u64,
    next_look_at_clock: u64,
}

impl Budget {
    pub fn new(deadline: Deadline, memory_bytes: u64) -> Budget {
        Budget { deadline, memory_bytes, spent: 0, limit: u64::MAX, next_look_at_clock: 0 }
    }

    pub fn spent(&self) -> u64 {
        self.spent
    }

    #[inline]
    pub fn spend(&mut self, steps: usize) -> Result<(), Stop> {
        self.spent += steps as u64;
        if self.spent >= self.next_look_at_clock {
            self.deadline.check().map_err(|_| Stop::Time)?;
            self.next_look_at_clock = self.spent + 20_000;
        }
        if self.spent > self.limit { Err(Stop::Work) } else { Ok(()) }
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
