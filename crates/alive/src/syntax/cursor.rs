//! Scans text on demand, since `%u` is an operator or a register depending on where it stands.

use std::ops::Range;

use dashu::integer::IBig;
use quod_llvm::Problem;
use quod_report::{FileId, Span};

const MAX_DIGITS: usize = 6000;

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    /// The file up to where scanning must stop.
    text: &'a str,
    file: FileId,
    /// The start of the next token.
    at: usize,
    /// The end of the last one.
    last_end: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str, file: FileId, range: Range<usize>) -> Cursor<'a> {
        let mut cursor = Cursor { text: &text[..range.end], file, at: range.start, last_end: range.start };
        cursor.advance(0);
        cursor
    }

    pub fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    pub fn at_end(&self) -> bool {
        self.at == self.text.len()
    }

    /// Whether the next token touches the last.
    pub fn is_adjacent(&self) -> bool {
        self.last_end == self.at
    }

    /// Takes `bytes` bytes, then skips blanks and comments.
    pub fn advance(&mut self, bytes: usize) -> &'a str {
        let taken = &self.text[self.at..self.at + bytes];
        self.last_end = self.at + bytes;
        let mut rest = self.text[self.last_end..].trim_start();
        while rest.starts_with(';') {
            rest = rest.split_once('\n').map_or("", |(_, after)| after).trim_start();
        }
        self.at = self.text.len() - rest.len();
        taken
    }

    /// The next token, or the end of the last if there is none.
    pub fn here(&self) -> Span {
        let start = if self.at_end() { self.last_end } else { self.at };
        Span::new(self.file, start..start + self.token_length())
    }

    pub fn since(&self, start: Span) -> Span {
        Span { end: (self.last_end as u32).max(start.start), ..start }
    }

    /// The empty span after the last token.
    pub fn gap(&self) -> Span {
        Span::new(self.file, self.last_end..self.last_end)
    }

    pub fn text(&self, span: Span) -> &'a str {
        &self.text[span.range()]
    }

    fn name_length(&self, text: &str) -> usize {
        let is_part = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '.';
        match text.strip_prefix('"') {
            Some(inside) => inside.find('"').map_or(text.len(), |close| close + 2),
            None => text.find(|c| !is_part(c)).unwrap_or(text.len()),
        }
    }

    fn token_length(&self) -> usize {
        let rest = self.rest();
        let sigil = usize::from(rest.starts_with(['%', '@', '!', '#']));
        (sigil + self.name_length(&rest[sigil..])).max(rest.chars().next().map_or(0, char::len_utf8))
    }

    /// A word, a number, a string, a name with its sigil, or one other character.
    pub fn peek(&self) -> &'a str {
        &self.rest()[..self.token_length()]
    }

    pub fn token(&mut self) -> &'a str {
        self.advance(self.token_length())
    }

    pub fn eat(&mut self, symbol: &str) -> bool {
        let is_word = symbol.ends_with(|c: char| c.is_ascii_alphabetic());
        let found = self
            .rest()
            .strip_prefix(symbol)
            .is_some_and(|after| !is_word || after.starts_with('"') || self.name_length(after) == 0);
        if found {
            self.advance(symbol.len());
        }
        found
    }

    /// What a string holds.
    pub fn string(&mut self) -> Result<&'a str, Problem> {
        let inside = self.peek().strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
        inside.ok_or_else(|| self.expected("a string")).inspect(|_| _ = self.token())
    }

    pub fn at_label(&self) -> bool {
        let mut ahead = *self;
        let word = ahead.token();
        ahead.peek() == ":" && self.name_length(word) == word.len()
    }

    pub fn expect(&mut self, symbol: &str) -> Result<(), Problem> {
        if self.eat(symbol) { Ok(()) } else { Err(self.expected(&format!("`{symbol}`"))) }
    }

    pub fn expected(&self, what: &str) -> Problem {
        let found = if self.at_end() {
            "nothing".into()
        } else {
            format!("`{}`", self.peek().chars().take(40).collect::<String>())
        };
        Problem::invalid(self.here(), format!("expected {what}, found {found}"))
    }

    /// A name with its sigil. Needless quotes are dropped, since they do not make it another name.
    pub fn name(&mut self, sigil: char) -> Option<String> {
        let name = self.peek().strip_prefix(sigil)?;
        (!name.is_empty()).then(|| {
            let name = &self.token()[1..];
            format!("{sigil}{}", self.unquoted(name))
        })
    }

    pub fn unquoted(&self, name: &'a str) -> &'a str {
        let inside = name.trim_matches('"');
        let is_plain =
            self.name_length(inside) == inside.len() && inside.starts_with(|c: char| !c.is_ascii_digit());
        if is_plain { inside } else { name }
    }

    pub fn integer(&mut self) -> Result<IBig, Problem> {
        let sign = usize::from(self.rest().starts_with('-'));
        let length = sign + self.rest()[sign..].bytes().take_while(u8::is_ascii_digit).count();
        let value = Some(&self.rest()[..length])
            .filter(|digits| digits.len() <= MAX_DIGITS)
            .and_then(|digits| digits.parse().ok());
        let value =
            value.ok_or_else(|| self.expected(&format!("a number of at most {MAX_DIGITS} digits")))?;
        self.advance(length);
        Ok(value)
    }

    pub fn count(&mut self) -> Result<u32, Problem> {
        let span = self.here();
        self.integer()?.try_into().map_err(|_| Problem::invalid(span, "this number is out of range"))
    }
}
