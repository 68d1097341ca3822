//! The one way from a [`Request`] to an [`Answer`], for the command line, the playground and the language server. Read
//! `request` first, then `job`.
//!
//! ```text
//! Request ─► job ─► analyses ─► front ends and analyses
//!             │        └─ entry, cache
//!             └─ language, files, compile
//! ```
//!
//! Invariants:
//! - A file is opened only if the request names it. A request of texts with no path in it reads none of the user's,
//!   and nor does its compiler.
//! - Every file is written by `files::replace`: whole, or not at all.
//! - A finding is reused only if its fingerprint, which covers all that it can rest on, has not changed.
#![deny(missing_docs)]

mod analyses;
mod cache;
mod compile;
mod directives;
mod entry;
mod files;
mod job;
mod language;
pub mod library;
mod reproducer;
pub mod request;
mod staging;

pub use cache::{Cache, Incremental, Listener, Region};
pub use compile::{Sandbox, compile, project_around};
pub use directives::Directives;
pub use files::write;
pub use job::{Answer, Driver, Outcome, Solvers};
pub use language::Language;
pub use reproducer::{Counterexample, write_tests};
pub use request::Request;

/// The names of the sources that no file holds.
pub const NOT_FILES: [&str; 2] = [analyses::run::CALL, quod_scala::LIBRARY.0];
