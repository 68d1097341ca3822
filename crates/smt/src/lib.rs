//! The one crate that knows the solver: Z3, as a child process that speaks SMT-LIB. Read `pool` first.

#![deny(missing_docs)]

pub mod bits;
mod locate;
pub mod logic;
mod pool;
mod process;
mod replies;
mod sexp;

pub use locate::locate;
pub use pool::{Answer, Pool, Solver};
pub use process::SolverError;
pub use sexp::Sexp;
