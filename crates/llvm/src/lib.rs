//! Whole modules of LLVM IR, read from their text, and the interpreter that runs them. Read `module` first, then
//! `function`.
//!
//! ```text
//! text ── parse ──► Module ── link ──► Program ──► interpret ── semantics
//!                     └─ debug: lines, names, and values in the source's terms
//! ```
//!
//! Invariants:
//! - Reading a module only finds its items. Each is parsed when it is first asked for, and a [`Problem`] with one
//!   spoils no other.
//! - Whatever is not modelled is refused by name, as [`Problem::Unsupported`].
//! - What has been parsed is well typed, so its users need not check again. The rest of what LLVM's verifier asks,
//!   which a compiler's output always meets, is checked only on request, by [`verify`].
#![deny(missing_docs)]

pub mod alias;
mod attribute;
pub mod debug;
pub mod effects;
pub mod environment;
mod function;
pub mod interpret;
pub mod intrinsic;
mod layout;
mod link;
mod metadata;
mod module;
pub mod op;
mod operand;
mod parse;
pub mod semantics;
mod types;
pub mod verify;

pub use attribute::{Argument, Attribute, Attributes};
pub use function::{
    Access, Block, BlockId, Body, Bundle, Call, DebugRecord, Gep, GepStep, Header, Instruction,
    InstructionId, Local, LocalId, Operation, Parameter, PointerCast, Update,
};
pub use layout::DataLayout;
pub use link::{ModuleId, Program, Role, Symbol, Unit};
pub use metadata::{Attachment, Metadata, Node, NodeId};
pub use module::{Global, GlobalId, GlobalKind, Linkage, Module, Variable};
pub use operand::{Operand, Value};
use quod_report::{Diagnostic, Expired, SourceFile, Span};
pub use types::{FloatType, Scalar, Sequence, Signature, StructType, Type};

/// Why something could not be read.
#[derive(Clone, Debug)]
pub enum Problem {
    /// LLVM would reject it too.
    Invalid(Diagnostic),
    /// A construct that is valid but not modelled.
    Unsupported(String, Span),
    /// The limit on time or memory was hit while reading.
    Expired(Expired),
}

impl Problem {
    /// An error at `span`.
    pub fn invalid(span: Span, message: impl Into<String>) -> Problem {
        Problem::Invalid(Diagnostic::at(span, message))
    }

    /// As one line, with its place in `source`.
    pub fn describe(&self, source: &SourceFile) -> String {
        let place = |span: Span| format!(" ({}:{})", source.name, source.line(span.start));
        match self {
            Problem::Invalid(error) => {
                format!("{}{}", error.message, error.span.map(place).unwrap_or_default())
            }
            Problem::Unsupported(what, span) => format!("{what} is not supported{}", place(*span)),
            Problem::Expired(limit) => limit.to_string(),
        }
    }
}

/// What was read, or why it could not be.
pub type Parsed<T> = Result<T, Problem>;

/// Whether `word` is one of `words`, which have blanks between them.
pub fn is_among(word: &str, words: &str) -> bool {
    words.split_ascii_whitespace().any(|known| known == word)
}
