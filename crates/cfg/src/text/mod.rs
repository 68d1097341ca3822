//! The text form. `Display` prints a program, and [`parse`] reads it back.
//!
//! Each item and each instruction is one line. Commas, colons and parentheses are blanks to the reader, and the text
//! after a `;` is the instruction's message, or else a comment.
//!
//! ```text
//! target pointer-bits=32 big-endian
//! class !int parent=!any
//! constructor #Nil singleton recursive
//! global ^count mutable initialiser=@zero
//! static &table size=16 constant bytes=0102 8=@zero
//! function @zero () -> i32 initialiser
//! b0:
//!   return i32 0
//! ```
//!
//! An instruction has its results and `=`, its operation with any fields, `unsigned` or an overflow other than `wrap`,
//! its targets, its operands, and its charge after a `$`. A field that is false or 0 is left out. A constant is `unit`,
//! `true`, `false`, or a type and a word: `i32 -1`, `f64 0.1`, `ptr null`, `ptr &table+8`, `ptr @zero`, `i8 undefined`.

mod parse;
mod print;
mod spelling;

pub use parse::parse;
pub use print::show_function;
