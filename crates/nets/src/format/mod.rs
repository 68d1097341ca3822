//! Readers and writers: mist's `.spec`, BFC's `.tts`, PNML, Graphviz, and our own file of evidence.

mod constraint;
pub mod dot;
pub mod pnml;
pub mod saved;
pub mod spec;
pub mod spec_writer;
pub mod tts;

use quod_report::Span;

use crate::net::{MAX_TOKENS, Net, Target, Tokens};

pub(crate) use constraint::{Range, ranges, target};

/// A net with the bad markings that its file or the command line names.
#[derive(Clone, Debug, Default)]
pub struct Problem {
    /// Its places, rules and initial markings.
    pub net: Net,
    /// The markings that must not be reached.
    pub targets: Vec<Target>,
    /// Where the targets stand, or else the start of the file.
    pub span: Span,
}

/// A format of nets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// mist's `.spec`.
    Spec,
    /// BFC's thread transition systems.
    Tts,
    /// The Petri Net Markup Language.
    Pnml,
    /// Graphviz, which is only written.
    Dot,
}

impl Format {
    /// The one that a file's extension names.
    pub fn of(file_name: &str) -> Option<Format> {
        match file_name.rsplit_once('.')?.1.to_ascii_lowercase().as_str() {
            "spec" => Some(Format::Spec),
            "tts" => Some(Format::Tts),
            "pnml" | "xml" => Some(Format::Pnml),
            "dot" | "gv" => Some(Format::Dot),
            _ => None,
        }
    }

    /// Fails if the format cannot express the net.
    pub fn write(self, net: &Net, targets: &[Target]) -> Result<String, String> {
        match self {
            Format::Spec => spec_writer::write(net, targets),
            Format::Pnml => pnml::write(net),
            Format::Dot => Ok(dot::write(net, targets)),
            Format::Tts => Err("quod does not write .tts files".into()),
        }
    }
}

fn number(text: &str) -> Result<Tokens, String> {
    if text.is_empty() || !text.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(format!("expected a whole number, found `{}`", shortened(text)));
    }
    text.parse().ok().filter(|&n| n <= MAX_TOKENS).ok_or_else(|| "a number may be at most 10^18".into())
}

fn shortened(text: &str) -> &str {
    &text[..text.floor_char_boundary(40)]
}
