//! Counts the work on each question about one relation, so that a search gives up at the same point on every machine.

use std::cell::Cell;

/// About half a second.
const LIMIT: usize = 24_000_000;

thread_local! {
    static SPENT: Cell<usize> = const { Cell::new(0) };
}

pub fn spend(steps: usize) {
    SPENT.set(SPENT.get().saturating_add(steps));
}

pub fn is_spent() -> bool {
    SPENT.get() > LIMIT
}

/// Gives `work` an allowance of its own, which does not count towards its caller's.
pub fn apart<T>(work: impl FnOnce() -> T) -> T {
    let outer = SPENT.replace(0);
    let result = work();
    SPENT.set(outer);
    result
}
