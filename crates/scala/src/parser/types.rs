//! Types.

use super::{Parser, annotations, is_keyword};
use crate::ast::{Type, TypeKind};
use crate::error::Result;
use crate::lexer::Kind;

impl Parser<'_> {
    pub(super) fn ty(&mut self) -> Result<Type> {
        self.nested(|parser| {
            let start = parser.peek().span;
            let kind = if parser.eat("=>") {
                parser.ty()?;
                TypeKind::Unsupported("a by-name parameter")
            } else if parser.is_scala_3 && parser.is("[") {
                parser.skip();
                parser.advance();
                parser.ty()?;
                TypeKind::Unsupported("a polymorphic function type or a type lambda")
            } else if parser.is("(") && is_keyword(parser.tokens[parser.closers[parser.at] + 1], "=>") {
                // Scala 3 can name a parameter. A result that depends on it has a singleton type, which is refused.
                let params = parser.list("(", |parser| {
                    parser.at += 2 * usize::from(parser.at_name() && is_keyword(parser.ahead(1), ":"));
                    parser.ty()
                })?;
                parser.advance();
                TypeKind::Function(params, Box::new(parser.ty()?))
            } else {
                let first = parser.infix_type()?;
                if parser.eat("=>") {
                    TypeKind::Function(vec![first], Box::new(parser.ty()?))
                } else if parser.is_scala_3 && parser.eat("match") {
                    parser.skip();
                    TypeKind::Unsupported("a match type")
                } else if parser.eat("forSome") {
                    parser.skip();
                    TypeKind::Unsupported("an existential type")
                } else if parser.is_operator("*") {
                    parser.advance();
                    TypeKind::Repeated(Box::new(first))
                } else {
                    first.kind
                }
            };
            Ok(Type { kind, span: parser.since(start) })
        })
    }

    /// Anything but a function type.
    pub(super) fn infix_type(&mut self) -> Result<Type> {
        let mut ty = self.compound_type()?;
        let starts_type =
            |parser: &Self| parser.ahead(1).kind == Kind::Word || is_keyword(parser.ahead(1), "(");
        while self.at_name() && self.peek().line_breaks == 0 && starts_type(self) {
            self.advance();
            self.compound_type()?;
            ty = Type { kind: TypeKind::Unsupported("an infix type"), span: self.since(ty.span) };
        }
        Ok(ty)
    }

    pub(super) fn compound_type(&mut self) -> Result<Type> {
        let mut ty = self.simple_type()?;
        loop {
            if self.eat("with") {
                self.simple_type()?;
            } else if self.is("{") && self.peek().line_breaks == 0 {
                self.skip();
            } else {
                return Ok(ty);
            }
            ty = Type { kind: TypeKind::Unsupported("a compound type"), span: self.since(ty.span) };
        }
    }

    pub(super) fn simple_type(&mut self) -> Result<Type> {
        let start = self.peek().span;
        let mut kind = if self.is("(") {
            let mut parts = self.list("(", Self::ty)?;
            if parts.len() == 1 { parts.remove(0).kind } else { TypeKind::Tuple(parts) }
        } else if self.is("_") || self.peek().text == "?" {
            self.advance();
            while self.eat("<:") || self.eat(">:") {
                self.ty()?;
            }
            TypeKind::Wildcard
        } else if self.is("{") {
            self.skip();
            TypeKind::Unsupported("a structural type")
        } else if self.is_scala_3 && self.literal()?.is_some() {
            TypeKind::Unsupported("a literal type")
        } else if self.is("this")
            || self.is("super")
            || is_keyword(self.ahead(1), ".") && is_keyword(self.ahead(2), "this")
        {
            self.advance();
            while self.eat(".") || self.is("[") {
                self.skip();
            }
            TypeKind::Unsupported("a type that starts from `this`")
        } else if self.at_name() {
            let path = self.path()?;
            if self.eat(".") {
                self.expect("type")?;
                TypeKind::Singleton(path)
            } else {
                TypeKind::Named(path, if self.is("[") { self.list("[", Self::ty)? } else { vec![] })
            }
        } else {
            return Err(self.expected("a type"));
        };
        while self.is_operator("#") {
            self.advance();
            self.name()?;
            if self.is("[") {
                self.skip();
            }
            kind = TypeKind::Unsupported("a type projection");
        }
        while self.peek().line_breaks == 0 && self.eat("@") {
            if !annotations::is_known(&self.annotation()?) {
                kind = TypeKind::Unsupported("a type with this annotation");
            }
        }
        Ok(Type { kind, span: self.since(start) })
    }
}
