//! Metadata, as written. `debug` gives meaning to the nodes of debug information.

use std::sync::Arc;

use quod_report::Span;

use crate::Operand;

/// The number after the `!`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NodeId(pub u32);

/// An operand of a node, or what is attached to something.
#[derive(Clone, Debug)]
pub enum Metadata {
    /// `null`
    Null,
    /// A node that is defined elsewhere.
    Reference(NodeId),
    /// A node that is written here.
    Inline(Arc<Node>),
    /// A string.
    String(Box<str>),
    /// A number in a field.
    Number(i128),
    /// Keywords in a field, as in `DIFlagA | DIFlagB`.
    Words(Box<str>),
    /// A typed value.
    Value(Box<Operand>),
}

/// A tuple, or a node of debug information.
#[derive(Debug)]
pub struct Node {
    /// As in `DILocation`, or `""` for a tuple.
    pub kind: &'static str,
    /// The operands, each with the name of its field or `""`.
    pub fields: Box<[(Box<str>, Metadata)]>,
}

/// Metadata on an instruction or a global.
#[derive(Clone, Debug)]
pub struct Attachment {
    /// As in `tbaa`.
    pub kind: Box<str>,
    /// The node.
    pub node: Metadata,
    /// Where the kind stands.
    pub span: Span,
}

impl Node {
    /// The field with this name, or null.
    pub fn field(&self, name: &str) -> &Metadata {
        self.fields.iter().find(|field| *field.0 == *name).map_or(&Metadata::Null, |field| &field.1)
    }

    /// The field's string or keywords, or `""`.
    pub fn text(&self, name: &str) -> &str {
        if let Metadata::String(text) | Metadata::Words(text) = self.field(name) { text } else { "" }
    }

    /// The field's number, written bare or as an integer constant.
    pub fn number(&self, name: &str) -> Option<i128> {
        match self.field(name) {
            Metadata::Number(number) => Some(*number),
            Metadata::Value(operand) => match &operand.value {
                crate::Value::Wide(bits) => u128::try_from(&**bits).ok().map(|bits| bits as i128),
                _ => operand.literal().map(i128::from),
            },
            _ => None,
        }
    }

    /// The operands, in order.
    pub fn operands(&self) -> impl Iterator<Item = &Metadata> {
        self.fields.iter().map(|field| &field.1)
    }
}
