//! What the analysis of a function takes from code that the function does not mention, for callers that reuse results.

use quod_ir::{FunctionId, Program, Type};
use quod_report::Sources;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Options;
use crate::subject::{Starts, Strangers, Subject};

/// What the rest of a program tells the analysis of each function, so that a cache can notice when it changes.
#[derive(Default)]
pub struct Surroundings {
    /// The types of closures that can also come from outside.
    pub open_types: FxHashSet<Type>,
    /// The functions of which more is guessed, since some caller recurses on their result.
    pub feeders: FxHashSet<FunctionId>,
    /// The closures that cannot reach each function.
    pub strangers: Strangers,
    /// By function: the initialisers that it rests on, and that may fail.
    pub starts: FxHashMap<FunctionId, Starts>,
}

impl Surroundings {
    /// Those of a whole program.
    pub fn of(sources: &Sources, program: &Program) -> Surroundings {
        let options = Options::default();
        let subject = Subject::new(program, sources, &options, &FxHashSet::default());
        let feeders = program.function_ids().filter(|&id| subject[id].feeds_recursion).collect();
        Surroundings {
            open_types: subject.open_types,
            feeders,
            strangers: subject.strangers,
            starts: subject.starts,
        }
    }
}
