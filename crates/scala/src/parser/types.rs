//! Types.

use super::Parser;
use crate::ast::{Type, TypeKind};
use crate::error::Result;

impl Parser<'_> {
    pub(super) fn ty(&mut self) -> Result<Type> {
        self.nested(|parser| {
            let start = parser.peek().span;
            let kind = if parser.eat("=>") {
                parser.ty()?;
                TypeKind::Unsupported("a by-name parameter")
            } else if parser.is("(") && super::is_keyword(parser.tokens[parser.closers[parser.at] + 1], "=>")
            {
                let params = parser.list("(", Self::ty)?;
                parser.advance();
                TypeKind::Function(params, Box::new(parser.ty()?))
            } else {
                let first = parser.simple_type()?;
                if parser.eat("=>") {
                    TypeKind::Function(vec![first], Box::new(parser.ty()?))
                } else if parser.eat("with") {
                    parser.ty()?;
                    TypeKind::Unsupported("a compound type")
                } else if parser.is_operator("*") {
                    parser.advance();
                    TypeKind::Unsupported("a repeated parameter")
                } else {
                    first.kind
                }
            };
            Ok(Type { kind, span: parser.since(start) })
        })
    }

    pub(super) fn simple_type(&mut self) -> Result<Type> {
        let start = self.peek().span;
        let kind = if self.is("(") {
            let mut parts = self.list("(", Self::ty)?;
            if parts.len() == 1 { parts.remove(0).kind } else { TypeKind::Tuple(parts) }
        } else if self.eat("_") {
            TypeKind::Wildcard
        } else if self.at_name() {
            let path = self.path()?;
            if self.eat(".") {
                self.expect("type")?;
            }
            TypeKind::Named(path, if self.is("[") { self.list("[", Self::ty)? } else { vec![] })
        } else {
            return Err(self.expected("a type"));
        };
        // As in `(x: @unchecked)` and `T @tailrec`, which change nothing.
        while self.is("@") && self.peek().line_breaks == 0 {
            self.advance();
            self.path()?;
        }
        Ok(Type { kind, span: self.since(start) })
    }
}
