//! Which random tests have found no counterexample. Each takes millions of steps, and would give the same again.

use std::sync::{Mutex, PoisonError};

use quod_ir::FunctionId;
use rustc_hash::FxHashSet;

use crate::refute::Target;
use crate::subject::Subject;

/// One test of a function, told apart from its others.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Test {
    target: Target,
    /// How many closures have an invariant on the cache. Each excuses some failures, until it is retracted.
    excuses: usize,
}

impl Test {
    pub(crate) fn new(subject: &Subject, target: Target) -> Test {
        Test {
            target,
            excuses: subject.program.function_ids().filter(|&id| subject[id].invariant_reads).count(),
        }
    }
}

/// A log that is wrong can hide a counterexample, but can prove nothing.
pub trait TestCache: Sync {
    /// Whether the test has been run and found nothing.
    fn contains(&self, function: FunctionId, test: Test) -> bool;
    /// Notes that the test found nothing.
    fn insert(&self, function: FunctionId, test: Test);
}

/// For the passes over one program.
#[derive(Default)]
pub struct InOneProgram(Mutex<FxHashSet<(FunctionId, Test)>>);

impl TestCache for InOneProgram {
    fn contains(&self, function: FunctionId, test: Test) -> bool {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).contains(&(function, test))
    }

    fn insert(&self, function: FunctionId, test: Test) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert((function, test));
    }
}
