//! Petri nets with resets and transfers: file formats, coverability, reachability, boundedness, and evidence.
//!
//! [`analyse`] answers a question about a file. [`cover`], [`deadlock`] and [`bound`] answer it about a [`Net`] in memory.
//! Read `net` first, then `evidence`, then `decide`.
//!
//! Invariants:
//! - No verdict leaves this crate until `check` has accepted its evidence on the unreduced net.
//! - `check` shares the data types with `search`, and no code. Floating point stays inside `search`.
//! - The evidence does not depend on the number of threads.

#![deny(missing_docs)]

mod analysis;
pub mod check;
mod decide;
mod describe;
mod evidence;
pub mod format;
mod net;
mod search;
mod stepwise;

pub use analysis::{Options, Property, analyse};
pub use decide::{Boundedness, Coverability, bound, cover, deadlock};
pub use evidence::{Block, Case, Certificate, Evidence, Inequality, Pump, Separator, Step, Trace};
pub use format::Problem;
pub use net::{Bag, Goal, Initial, MAX_TOKENS, Move, Net, OMEGA, Place, Rule, Target, Tokens, bag};
pub use search::sieve::Sieve;
