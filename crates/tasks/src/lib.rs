//! Safety and liveness of asynchronous programs. [`analyse`] is the entry point; read `decide` first.
//!
//! ```text
//! ir ── subject ──┬─► model: slice, tabulate ──► Petri net or data net ──► proofs, and scripts of runs
//!                 └─► concrete: the interpreter, with buffers and events ──► every counterexample
//! ```
//!
//! Invariants:
//! - The model has every run of the program, or else a marked *gap* where it stops following one. A proof counts
//!   only once no gap can be reached, so no bound on values, depth or tasks hides behind `proved`.
//! - `refuted` always comes with a schedule that `concrete` has run on the unsliced program.

#![deny(missing_docs)]

mod analysis;
mod concrete;
mod cycles;
mod decide;
mod first_use;
mod meter;
mod model;
mod names;
pub mod native;
mod refusal;
mod subject;

pub use analysis::{Method, Options, Property, analyse, analyse_from, entries, net};

type IndexSet<T> = indexmap::IndexSet<T, rustc_hash::FxBuildHasher>;
