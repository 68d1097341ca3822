//! Metadata nodes and attachments.

use std::sync::Arc;

use super::Parser;
use crate::{Attachment, Metadata, Node, NodeId, Parsed, Problem};

const KINDS: &str = "DILocation DILocalVariable DIExpression DIDerivedType DISubprogram DILexicalBlock DICompositeType
    DISubroutineType DITemplateTypeParameter DINamespace DIBasicType DIFile DIEnumerator DILexicalBlockFile DISubrange
    DIArgList DIAssignID DICommonBlock DICompileUnit DIFixedPointType DIGenericSubrange DIGlobalVariable
    DIGlobalVariableExpression DIImportedEntity DILabel DIMacro DIMacroFile DIModule DIObjCProperty DIStringType
    DISubrangeType DITemplateValueParameter GenericDINode";

impl Parser<'_> {
    pub fn node_definition(&mut self) -> Parsed<Arc<Node>> {
        self.lexer.eat("distinct");
        let node = self.node()?;
        self.finish(node)
    }

    /// What follows the `=` of an item such as `!llvm.ident`.
    pub fn named_node_definition(&mut self) -> Parsed<Arc<Node>> {
        self.lexer.expect("!").and_then(|()| self.lexer.expect("{"))?;
        let fields = self.list("}", |this| match this.lexer.peek().strip_prefix('!') {
            Some(word) if word == "DIExpression" || word.parse::<u32>().is_ok() => {
                Ok(("".into(), this.node_or_reference()?))
            }
            _ => Err(this.lexer.expected("the number of a node")),
        })?;
        self.finish(Arc::new(Node { kind: "", fields: fields.into() }))
    }

    pub(super) fn attachment(&mut self) -> Parsed<Attachment> {
        let span = self.lexer.here();
        let kind = self
            .lexer
            .peek()
            .strip_prefix('!')
            .filter(|kind| kind.starts_with(|c: char| c.is_ascii_alphabetic()));
        let kind = kind.ok_or_else(|| self.lexer.expected("a kind of metadata"))?.into();
        self.lexer.take();
        Ok(Attachment { kind, node: self.node_or_reference()?, span })
    }

    pub(super) fn node_or_reference(&mut self) -> Parsed<Metadata> {
        let Some(Ok(number)) = self.lexer.peek().strip_prefix('!').map(str::parse) else {
            return self.node().map(Metadata::Inline);
        };
        if !self.module.nodes.contains_key(&NodeId(number)) {
            return Err(Problem::invalid(self.lexer.here(), format!("`!{number}` is not defined")));
        }
        self.lexer.take();
        Ok(Metadata::Reference(NodeId(number)))
    }

    fn node(&mut self) -> Parsed<Arc<Node>> {
        let written = self.lexer.peek().strip_prefix('!');
        let kind = written
            .and_then(|written| KINDS.split_ascii_whitespace().chain([""]).find(|kind| *kind == written));
        let kind = kind.ok_or_else(|| self.lexer.expected("a node of metadata"))?;
        self.lexer.take();
        let fields = if kind.is_empty() {
            self.lexer.expect("{")?;
            self.list("}", |this| Ok(("".into(), this.metadata()?)))?
        } else {
            self.lexer.expect("(")?;
            self.list(")", Self::field)?
        };
        Ok(Arc::new(Node { kind, fields: fields.into() }))
    }

    /// An operand of a tuple, or an argument of type `metadata`.
    pub(super) fn metadata(&mut self) -> Parsed<Metadata> {
        if self.lexer.peek().starts_with("!\"") {
            self.lexer.drop_sigil();
            self.lexer.string().map(Metadata::String)
        } else if self.lexer.first() == b'!' {
            self.node_or_reference()
        } else if self.lexer.eat("null") {
            Ok(Metadata::Null)
        } else {
            self.typed_operand().map(|operand| Metadata::Value(Box::new(operand)))
        }
    }

    fn field(&mut self) -> Parsed<(Box<str>, Metadata)> {
        let name = if self.lexer.at_label() { self.lexer.take() } else { "" };
        self.lexer.eat(":");
        let start = self.lexer.here();
        let value = match self.lexer.first() {
            b'"' => Metadata::String(self.lexer.string()?),
            b'{' => {
                self.lexer.take();
                let fields = self.list("}", |this| Ok(("".into(), this.metadata()?)))?.into();
                Metadata::Inline(Arc::new(Node { kind: "", fields }))
            }
            b'0'..=b'9' | b'-' if self.lexer.second() != "|" => {
                // An enumerator may need all of a `u128`, and keeps its bits.
                let bits = self.lexer.peek().parse::<u128>().map(|bits| bits as i128);
                Metadata::Number(if let Ok(bits) = bits {
                    (self.lexer.take(), bits).1
                } else {
                    self.lexer.number()?
                })
            }
            b'A'..=b'Z' | b'0'..=b'9' | b't' | b'f' if !self.at_type() => {
                self.lexer.take();
                while self.lexer.eat("|") {
                    self.lexer.take();
                }
                Metadata::Words(self.lexer.text(self.lexer.since(start)).into())
            }
            _ => self.metadata()?,
        };
        Ok((name.into(), value))
    }
}
