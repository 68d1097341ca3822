//! Reads Alive's `.opt` rules and textual LLVM IR into one representation, the [`Rewrite`], and runs it on
//! concrete values. Read `ir` first.
//!
//! ```text
//! .opt ── rules ──┐
//!                 ├─ syntax ── infer ── lower ──► Rewrite ──► interpret
//! .ll ── module ──┘
//! ```
//!
//! - Whatever is not modelled is refused by name, as [`Problem::Unsupported`]. Nothing is silently dropped.
//! - The interpreter knows nothing of the symbolic encoding, so it can check it.

mod infer;
pub mod interpret;
pub mod ir;
mod lower;
pub mod module;
pub mod rules;
pub mod syntax;
pub mod types;
pub mod typings;

use std::time::{Duration, Instant};

pub use ir::Rewrite;
pub use quod_llvm::{Problem, op};
use quod_report::Span;

/// One rule, or one pair of functions.
pub struct Question {
    pub name: String,
    pub span: Span,
    /// The text of the source, with any precondition, and that of the target.
    pub sides: Option<[Span; 2]>,
    pub rewrite: Result<Rewrite, Problem>,
    pub warnings: Vec<String>,
    /// How long it took to read, which counts against its time limit.
    pub reading: Duration,
}

impl Question {
    pub(crate) fn read(
        name: &str,
        span: Span,
        sides: Option<[Span; 2]>,
        read: impl FnOnce() -> Result<Rewrite, Problem>,
    ) -> Question {
        let (start, rewrite) = (Instant::now(), read());
        Question { name: name.into(), span, sides, rewrite, warnings: vec![], reading: start.elapsed() }
    }
}
