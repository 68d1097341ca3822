//! `quod lsp`: findings in an editor, over the Language Server Protocol. Read `server` first, then `document`.
//!
//! ```text
//! editor ◄─► server ─► document ─► check ─► driver
//!              └─ view ◄───┤
//!                          └─ companions
//! ```
//!
//! Invariants:
//! - What a cancelled run decides after it was cancelled is neither shown nor remembered.
//! - Hints, hovers and edits come only from the text that the editor has now.
//! - No file of the user's is written. Scala reads none unless a document names it and the editor does not have it open.
//! - C and Rust are checked as they are saved. Nothing that can run a project's code is built without `may_build`.

#![deny(missing_docs)]

mod batches;
mod check;
mod companions;
mod document;
mod neighbours;
mod positions;
mod server;
#[cfg(test)]
mod tests;
mod transport;
mod view;

pub use server::serve_stdio;
