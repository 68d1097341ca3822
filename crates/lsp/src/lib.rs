//! `quod lsp`: findings in an editor, over the Language Server Protocol. Read `check` first, then `memory`.
//!
//! ```text
//! editor ◄─► server ─► document ─► check ─► the analyses
//!              └─ view ◄───┤         └─ settings, units, fingerprint, memory
//!                          └─ companions
//! ```
//!
//! Invariants:
//! - A finding is reused only if its fingerprint, which covers all that it can rest on, has not changed.
//! - What a cancelled run decides after it was cancelled is neither shown nor remembered.
//! - Hints, hovers and edits come only from the text that the editor has now.
//! - No file is written, and none is read unless a document names it and the editor does not have it open.

mod check;
mod companions;
mod document;
mod fingerprint;
mod memory;
mod positions;
mod relay;
mod server;
mod settings;
#[cfg(test)]
mod tests;
mod transport;
mod units;
mod view;
mod whole;

pub use server::serve_stdio;
