//! What every analysis takes and gives: [`Sources`] and a [`Run`] go in, [`Finding`]s or [`Diagnostic`]s
//! come out. Read `finding` first.

#![deny(missing_docs)]

mod deadline;
mod diagnostic;
mod finding;
mod growth;
mod holes;
mod memory;
pub mod plot;
mod run;
mod source;

pub use deadline::{Cancel, Deadline, Expired};
pub use diagnostic::Diagnostic;
pub use finding::{Finding, Verdict};
pub use growth::growth_rank;
pub use holes::hole_edits;
pub use memory::{drop_in_background, resident_bytes};
pub use run::{Observer, Run, STACK_BYTES};
pub use source::{FileId, SourceFile, Sources, Span};
