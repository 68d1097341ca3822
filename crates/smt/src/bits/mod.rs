//! Bit-vector formulas, at fixed widths or at all widths at once, and the procedures that decide them.
//! Read `term` first, then `solve`.
//!
//! Booleans are vectors of one bit. Operators are total, as in SMT-LIB. A procedure that abstracts
//! (`algebra`, `integers`, `automaton`, `lazy`) may only answer "unsatisfiable". Models come from exact ones.

mod algebra;
mod automaton;
mod bdd;
mod blast;
mod circuit;
mod facts;
mod forall;
mod integers;
mod interrupt;
mod lazy;
mod normal;
mod sat;
mod simplify;
mod smtlib;
mod softfloat;
mod solve;
mod term;
#[cfg(test)]
mod tests;

pub use facts::Facts;
pub use forall::Universal;
pub use interrupt::interruptible;
pub use lazy::{Attempt, Budget, Theory, refute};
pub use softfloat::{FloatOp, Format, Rounding};
pub use solve::{Effort, Engine, Model, Outcome};
pub use term::{Op, Term, Terms, Width};
