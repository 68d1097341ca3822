//! The textual form of LLVM IR, from version 14 on. `scan` finds a module's items, and a [`Parser`] reads one.

mod attributes;
mod body;
mod calls;
mod constants;
mod globals;
mod instructions;
mod lexer;
mod memory;
mod metadata;
mod scan;
mod types;

pub use instructions::holds_floats;
use quod_report::Span;
pub use scan::scan;

use self::body::Scope;
use self::lexer::Lexer;
use crate::{Module, Parsed, Problem};

/// Of types, constants and metadata.
const MAX_NESTING: usize = 200;

pub struct Parser<'a> {
    module: &'a Module,
    lexer: Lexer<'a>,
    /// Present in the body of a function.
    scope: Option<Scope<'a>>,
    depth: usize,
}

impl<'a> Parser<'a> {
    pub fn new(module: &'a Module, start: u32) -> Parser<'a> {
        Parser {
            module,
            lexer: Lexer::new(&module.source.text, module.file, start as usize),
            scope: None,
            depth: 0,
        }
    }

    /// A parser for another item, which this one refers to.
    fn elsewhere(&self, start: u32) -> Parser<'a> {
        Parser { depth: self.depth, ..Parser::new(self.module, start) }
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == MAX_NESTING {
            return Err(Problem::invalid(
                self.lexer.here(),
                format!("this is nested more than {MAX_NESTING} deep"),
            ));
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    fn parenthesised<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.lexer.expect("(")?;
        let inside = self.nested(parse)?;
        self.lexer.expect(")").map(|()| inside)
    }

    /// Items with commas between them, up to `close`.
    fn list<T>(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = vec![];
        while !self.lexer.eat(close) {
            if !items.is_empty() && !self.lexer.eat(",") {
                return Err(self.lexer.expected(&format!("`,` or `{close}`")));
            }
            items.push(self.nested(&mut item)?);
        }
        Ok(items)
    }

    /// Fails, at all from `start` on, unless a rule of typing `holds`.
    fn require(&self, holds: bool, start: Span, rule: &str) -> Parsed<()> {
        if holds { Ok(()) } else { Err(Problem::invalid(self.lexer.since(start), rule)) }
    }

    fn unsupported<T>(&self, what: impl Into<String>) -> Parsed<T> {
        Err(Problem::Unsupported(what.into(), self.lexer.here()))
    }

    /// Fails unless the item has ended.
    fn finish<T>(&self, item: T) -> Parsed<T> {
        if scan::at_item(self.lexer) { Ok(item) } else { Err(self.lexer.expected("the next item")) }
    }
}
