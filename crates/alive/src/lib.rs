//! The [`Rewrite`]: a source and a target without loops, over the same inputs. This crate makes one from a rule in
//! Alive's language or from two functions of LLVM IR, and runs it on concrete values. Read `ir` first.
//!
//! ```text
//! .opt ── rules ── syntax ── infer ── lower ────────┐
//!                                                   ├─► Rewrite ──► interpret
//! .ll ── quod_llvm ── module: admit, lower, compare ┘
//! ```
//!
//! Invariants:
//! - Whatever is not modelled is refused by name, as [`Problem::Unsupported`], and spoils no other [`Question`].
//! - Only a rule has types with variables. [`typings`] lists the widths that they can take.
//! - The interpreter knows nothing of the symbolic encoding, so it can check it.
#![deny(missing_docs)]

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
use quod_llvm::Problem;
use quod_report::Span;

/// One rule, or one pair of functions.
pub struct Question {
    /// That of the rule, or of the source's function.
    pub name: String,
    /// Where it is named.
    pub span: Span,
    /// The text of the source, with any precondition, and that of the target.
    pub sides: Option<[Span; 2]>,
    /// What it asks, or why that cannot be read.
    pub rewrite: Result<Rewrite, Problem>,
    /// For a pair of well-formed functions, the two of them. They may do what a rewrite cannot.
    pub functions: Option<[(module::File, quod_llvm::GlobalId); 2]>,
    /// What the user should know of its file, whatever the verdict.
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
        let (name, reading) = (name.into(), start.elapsed());
        Question { name, span, sides, rewrite, functions: None, warnings: vec![], reading }
    }
}
