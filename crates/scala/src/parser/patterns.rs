//! Patterns and cases.

use super::{Parser, is_keyword};
use crate::ast::{Case, Expr, ExprKind, Literal, Name, Pattern, PatternKind};
use crate::error::{Error, Result};
use crate::lexer::Kind;

impl Parser<'_> {
    /// From the first `case` to the closing brace.
    pub(super) fn cases(&mut self) -> Result<Vec<Case>> {
        let mut cases = vec![];
        while cases.is_empty() || self.is("case") {
            self.expect("case")?;
            let (pattern, guard) = self.with_lines(false, |parser| {
                let pattern = parser.pattern()?;
                Ok((pattern, if parser.eat("if") { Some(parser.infix(0)?) } else { None }))
            })?;
            self.expect("=>")?;
            let start = self.peek().span;
            let statements = self.statements()?;
            cases.push(Case {
                pattern,
                guard,
                body: Expr { kind: ExprKind::Block(statements), span: self.since(start) },
            });
        }
        Ok(cases)
    }

    fn pattern(&mut self) -> Result<Pattern> {
        let start = self.peek().span;
        let mut choices = vec![self.typed_pattern()?];
        while self.is_operator("|") {
            self.advance();
            choices.push(self.typed_pattern()?);
        }
        Ok(if choices.len() == 1 {
            choices.remove(0)
        } else {
            Pattern { kind: PatternKind::Either(choices), span: self.since(start) }
        })
    }

    pub(super) fn typed_pattern(&mut self) -> Result<Pattern> {
        if !is_keyword(self.ahead(1), ":") {
            return self.untyped_pattern();
        }
        let start = self.peek().span;
        let name = if self.eat("_") { None } else { Some(self.name()?) };
        self.advance();
        let typed = Pattern { kind: PatternKind::Typed(self.compound_type()?), span: self.since(start) };
        Ok(match name {
            Some(name) => Pattern { span: typed.span, kind: PatternKind::Bind(name, Box::new(typed)) },
            None => typed,
        })
    }

    pub(super) fn untyped_pattern(&mut self) -> Result<Pattern> {
        self.nested(|parser| {
            let start = parser.peek().span;
            if is_keyword(parser.ahead(1), "@") {
                let name = if parser.eat("_") { None } else { Some(parser.name()?) };
                parser.advance();
                let inner = parser.untyped_pattern()?;
                let Some(name) = name else { return Ok(inner) };
                return Ok(Pattern {
                    kind: PatternKind::Bind(name, Box::new(inner)),
                    span: parser.since(start),
                });
            }
            let left = parser.simple_pattern()?;
            if parser.is_operator("*") && is_keyword(parser.ahead(1), ")") {
                return Err(Error::unsupported(start, "a pattern for the rest of a sequence"));
            }
            if !parser.at_name() || parser.at_new_line() || parser.is_operator("|") {
                return Ok(left);
            }
            let operator = parser.name()?;
            if !operator.text.ends_with(':') {
                return Err(Error::unsupported(operator.span, format!("`{}` in a pattern", operator.text)));
            }
            let parts = vec![left, parser.untyped_pattern()?];
            Ok(Pattern {
                kind: PatternKind::Constructor(vec![operator], Some(parts)),
                span: parser.since(start),
            })
        })
    }

    fn simple_pattern(&mut self) -> Result<Pattern> {
        let first = self.peek();
        let kind = if let Some(literal) = self.literal()? {
            PatternKind::Literal(literal)
        } else if self.eat("_") {
            PatternKind::Wildcard
        } else if self.is("given") || self.is("null") || self.is("this") || self.is("super") {
            return Err(Error::unsupported(first.span, format!("`{}` in a pattern", first.text)));
        } else if self.is("(") {
            let mut parts = self.list("(", Self::pattern)?;
            match parts.len() {
                0 => PatternKind::Literal(Literal::Unit),
                1 => parts.remove(0).kind,
                _ => PatternKind::Tuple(parts),
            }
        } else if self.at_name() {
            let mut path = self.path()?;
            if self.is(".") {
                return Err(Error::unsupported(first.span, "a path through `this` in a pattern"));
            }
            // Leon allows type arguments here. No test at run time looks at them.
            if self.is("[") {
                self.skip();
            }
            let is_variable = first.kind == Kind::Word
                && first.text.starts_with(|c: char| c.is_lowercase() || c == '_')
                && path.len() == 1;
            if self.is("(") {
                PatternKind::Constructor(path, Some(self.list("(", Self::pattern)?))
            } else if is_variable {
                bind_anything(path.remove(0))
            } else {
                PatternKind::Constructor(path, None)
            }
        } else {
            return Err(self.expected("a pattern"));
        };
        Ok(Pattern { kind, span: self.since(first.span) })
    }
}

fn bind_anything(name: Name) -> PatternKind {
    let span = name.span;
    PatternKind::Bind(name, Box::new(Pattern { kind: PatternKind::Wildcard, span }))
}
