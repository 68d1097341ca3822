//! The readers on bad input, and the interpreter against LLVM.

mod folder;
mod reading;
