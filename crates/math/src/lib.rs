//! Exact arithmetic that several analyses share.

#![deny(missing_docs)]

mod int;
mod interval;
mod linear;
pub mod lp;
mod precise;
mod ratio;
pub mod simplex;

pub use dashu;
pub use dashu::integer::{IBig as Integer, UBig as Natural};
pub use dashu::rational::RBig as Rational;
pub use int::Int;
pub use interval::{Interval, LIBRARY_ERROR, multiplies_exactly};
pub use linear::Linear;
pub use precise::Precise;
pub use ratio::Ratio;
