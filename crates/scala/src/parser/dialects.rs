//! A file with no syntax of Scala 3's own may be of either dialect. It is parsed as both, and where an expression or a
//! definition ends elsewhere in the two, indentation would change its meaning.

use quod_report::Span;
use rustc_hash::FxHashMap;

use super::{Parser, is_keyword};
use crate::lexer::Token;

/// By the byte at which they start: where the expressions and definitions of one parse end.
#[derive(Default)]
pub struct Extents(FxHashMap<u32, Vec<u32>>);

impl Extents {
    /// The tokens that follow the shorter of two readings. What only one parse has is inside a part that the other skips.
    pub fn doubts(&self, other: &Extents, tokens: &[Token]) -> Vec<Span> {
        let shorter = |(start, ends): (&u32, &Vec<u32>)| {
            let others = other.0.get(start)?;
            let end =
                ends.iter().chain(others).filter(|end| !ends.contains(end) || !others.contains(end)).min()?;
            let next = tokens.partition_point(|token| token.span.start < *end);
            Some(tokens[next.min(tokens.len() - 1)].span)
        };
        let mut doubts: Vec<Span> = self.0.iter().filter_map(shorter).collect();
        doubts.sort();
        doubts
    }
}

impl Parser<'_> {
    /// Notes that the tokens from `first` to the cursor are an expression or a definition.
    pub(super) fn note_extent(&mut self, first: usize) {
        let is_written = |token: &&Token| token.span.start < token.span.end && !is_keyword(**token, ";");
        let tokens = &self.tokens[first..self.at];
        // Scala 2 has the statements of an indented block, but no expression for them all.
        let is_indented =
            tokens.first().is_some_and(|it| !is_written(&it)) && self.closers[first] + 1 == self.at;
        if let (Some(start), Some(end), false) =
            (tokens.iter().find(is_written), tokens.iter().rfind(is_written), is_indented)
        {
            self.extents.0.entry(start.span.start).or_default().push(end.span.end);
        }
    }
}
