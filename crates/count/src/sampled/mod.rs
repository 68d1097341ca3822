//! The probability of a [`Clause`] that no exact method can measure. Read `estimator` first.
//!
//! ```text
//! term ── tape ──┬─► batch (balls at 256 points) ────────────────────────────┬─► estimator
//!                └─► contractor (intervals) ─► paving, convolution, tilting ──┘
//! ```

mod ball;
mod batch;
mod contractor;
mod convolution;
mod estimator;
mod function;
mod law;
mod normal;
mod paving;
mod real;
pub mod statistics;
mod summands;
mod tape;
mod term;
mod tilting;

pub use ball::Ball;
pub use batch::{Batch, LANES};
pub use estimator::{Estimator, plain_hits};
pub use function::{Binary, IntegerOp, Unary};
pub use law::{Ends, Law, Number};
pub use paving::{Tile, tiles};
pub use real::{Precision, Real, fraction_bits};
pub use tape::{Tape, TooWide};
pub use term::{Atom, Clause, Comparison, Linear, Node, Term, Terms};
