//! Generated inputs, on which the binary must agree with a judge that we did not write. Each module is one judge.
//!
//! A round is a fixed set of seeds. The tests run round 0, and `cargo xtask judge` the later ones.

#[path = "../common/mod.rs"]
mod common;

mod event_loops;
mod llvm;
mod native;
mod reals;
mod scala;
mod text;

use std::collections::BTreeMap;
use std::ops::Range;

/// The `count` seeds of this round.
pub fn seeds(count: u64) -> Range<u64> {
    let round: u64 = std::env::var("QUOD_JUDGE_ROUND").map_or(0, |round| round.parse().unwrap());
    round * count..(round + 1) * count
}

/// What a test has compared, and where quod was wrong.
#[derive(Default)]
pub struct Tally {
    counts: BTreeMap<String, u64>,
    faults: Vec<String>,
}

impl Tally {
    pub fn count(&mut self, what: &str) {
        *self.counts.entry(what.into()).or_default() += 1;
    }

    pub fn total(&self, what: &str) -> u64 {
        self.counts.get(what).copied().unwrap_or(0)
    }

    /// Records a disagreement and goes on, so that one round shows them all.
    pub fn fault(&mut self, description: String) {
        self.faults.push(description);
    }

    pub fn has_faults(&self) -> bool {
        !self.faults.is_empty()
    }

    /// Prints the counts for `cargo xtask judge` to sum, and fails the test if there was a fault.
    pub fn finish(&self) {
        self.counts.iter().for_each(|(what, count)| println!("judged: {count} {what}"));
        println!("judged: {} faults", self.faults.len());
        assert!(self.faults.is_empty(), "{}", self.faults.join("\n\n"));
    }
}
