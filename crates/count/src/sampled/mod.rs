//! The probability of a [`Clause`] that no exact method can measure. Read `estimator` first.
//!
//! ```text
//! term ── tape ──┬─► batch (values at 256 points) ──────────────┬─► estimator
//!                └─► contractor (intervals) ─► paving, tilting ──┘
//! ```

mod batch;
mod contractor;
mod estimator;
mod function;
mod law;
mod paving;
pub mod statistics;
mod tape;
mod term;
mod tilting;

pub use batch::{Batch, LANES};
pub use estimator::{Estimator, plain_hits};
pub use function::{Binary, IntegerOp, Unary};
pub use law::{Law, Number, TAIL_MASS};
pub use paving::{Tile, tiles};
pub use tape::{Tape, TooWide};
pub use term::{Atom, Clause, Comparison, Linear, Node, Term, Terms};
