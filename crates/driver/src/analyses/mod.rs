//! One module an analysis. Each reads its inputs, calls its crate, and writes what was asked for.

pub mod bounds;
pub mod count;
mod event_loops;
pub mod infer;
pub mod koat;
pub mod net;
mod passes;
pub mod peephole;
mod places;
pub mod prob;
pub mod run;
mod semantics;
pub mod tasks;
