//! A quick interpreter for programs whose draws are all discrete. Values are machine words, and what is not known yet
//! is a symbol whose meaning a [`Domain`] gives: a range for `chain` and a decision diagram for `diagrams`.
//! Read `run` first, then `machine`.
//!
//! As in `exec`, an instruction asks all its questions before it changes anything, so a fork copies the run, and the
//! copy tries the instruction again.

mod code;
mod data;
mod draws;
mod floats;
mod layout;
mod machine;
mod memory;
mod run;
mod tables;

pub use code::{Code, Instruction, Kind, bits_of, pointer};
pub use draws::{drawn, picked};
pub use floats::{bits as float_bits, float as float_of, nearest_float, truncated};
pub use layout::Layout;
pub use machine::{Domain, Machine, Step, Stop, WORK_BETWEEN_WEIGHINGS};
pub use run::{FUNCTIONS, GONE, MOST_NORMALISED_OBJECTS, Object, ObjectKind, Run, STATICS, Value, own};
pub use tables::{CERTAIN, Chance, REJECTED, Tables};
