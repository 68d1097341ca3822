//! Splits the text of a module into tokens, on demand.

use std::borrow::Cow;

use quod_report::{FileId, Span};

use crate::{Parsed, Problem};

const IS_NAME_PART: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0u8);
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'-' | b'$');
        byte += 1;
    }
    table
};

pub fn is_name_part(byte: u8) -> bool {
    IS_NAME_PART[usize::from(byte)]
}

/// A token is a word, a number, a string, a name with its sigil, or one other character. At the end it is empty.
#[derive(Clone, Copy)]
pub struct Lexer<'a> {
    text: &'a str,
    file: FileId,
    start: usize,
    end: usize,
    /// The end of the token before.
    last_end: usize,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str, file: FileId, start: usize) -> Lexer<'a> {
        let mut lexer = Lexer { text, file, start, end: start, last_end: start };
        lexer.take();
        lexer
    }

    pub fn peek(&self) -> &'a str {
        &self.text[self.start..self.end]
    }

    /// The first byte of the token, or 0 at the end.
    pub fn first(&self) -> u8 {
        self.byte(self.start)
    }

    /// The token after this one.
    pub fn second(mut self) -> &'a str {
        self.take();
        self.peek()
    }

    pub fn take(&mut self) -> &'a str {
        let taken = self.peek();
        self.last_end = self.end;
        self.start = self.after_blanks(self.end);
        self.end = self.token_end(self.start);
        taken
    }

    fn byte(&self, at: usize) -> u8 {
        self.text.as_bytes().get(at).copied().unwrap_or(0)
    }

    fn after(&self, at: usize, close: char) -> usize {
        self.text[at..].find(close).map_or(self.text.len(), |found| at + found + 1)
    }

    /// A comment also ends at a carriage return.
    fn after_comment(&self, at: usize) -> usize {
        let line = &self.text[at..self.after(at, '\n')];
        at + line.find('\r').unwrap_or(line.len())
    }

    fn after_blanks(&self, mut at: usize) -> usize {
        loop {
            at = match self.byte(at) {
                b' ' | b'\n' | b'\t' | b'\r' => at + 1,
                b';' => self.after_comment(at),
                b'/' if self.byte(at + 1) == b'*' => match self.text[at + 2..].find("*/") {
                    Some(length) => at + length + 4,
                    None => return at,
                },
                _ => return at,
            };
        }
    }

    fn token_end(&self, start: usize) -> usize {
        let first = self.byte(start);
        let mut end = start + usize::from(matches!(first, b'%' | b'@' | b'!' | b'#' | b'$' | b'^' | b'+'));
        if self.byte(end) == b'"' {
            return self.after(end + 1, '"');
        }
        // The sign of an exponent is part of its number.
        let is_number = matches!(first, b'0'..=b'9' | b'-' | b'+');
        while IS_NAME_PART[usize::from(self.byte(end))]
            || is_number && self.byte(end) == b'+' && matches!(self.byte(end - 1), b'e' | b'E')
        {
            end += 1;
        }
        if end == start { self.text.ceil_char_boundary((start + 1).min(self.text.len())) } else { end }
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.peek() == token;
        if found {
            self.take();
        }
        found
    }

    /// Takes one of `words`, which have blanks between them.
    pub fn eat_among(&mut self, words: &'static str) -> Option<&'static str> {
        words.split_ascii_whitespace().find(|word| self.eat(word))
    }

    pub fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    #[cold]
    pub fn expected(&self, what: &str) -> Problem {
        let found = match self.peek() {
            "" => "nothing".into(),
            token => format!("`{}`", token.chars().take(40).collect::<String>()),
        };
        Problem::invalid(self.here(), format!("expected {what}, found {found}"))
    }

    /// The token, or the end of the last if there is none.
    pub fn here(&self) -> Span {
        let at_end = self.start == self.end;
        Span::new(self.file, if at_end { self.last_end..self.last_end } else { self.start..self.end })
    }

    /// From `start` to the end of the last token that was taken.
    pub fn since(&self, start: Span) -> Span {
        Span { end: (self.last_end as u32).max(start.start), ..start }
    }

    pub fn text(&self, span: Span) -> &'a str {
        &self.text[span.range()]
    }

    /// Whether a colon touches the token, as after a label or the name of a field.
    pub fn at_label(&self) -> bool {
        self.byte(self.end) == b':' && (self.first() == b'"' || IS_NAME_PART[usize::from(self.first())])
    }

    pub fn number<T: std::str::FromStr>(&mut self) -> Parsed<T> {
        let number = self.peek().parse().ok().filter(|_| self.first() != b'+');
        number.ok_or_else(|| self.expected("a number that fits")).inspect(|_| _ = self.take())
    }

    /// The bytes that a string stands for.
    pub fn bytes(&mut self) -> Parsed<Cow<'a, [u8]>> {
        let inside = inside_quotes(self.peek()).ok_or_else(|| self.expected("a string"))?;
        self.take();
        Ok(unescape(inside))
    }

    /// Makes the token what follows its sigil.
    pub fn drop_sigil(&mut self) {
        self.start += 1;
    }

    pub fn string(&mut self) -> Parsed<Box<str>> {
        Ok(String::from_utf8_lossy(&self.bytes()?).into())
    }

    /// Takes a name with this sigil, and gives it without.
    pub fn name(&mut self, sigil: u8) -> Option<Cow<'a, str>> {
        let name = (self.first() == sigil).then(|| plain_name(&self.peek()[1..]))??;
        self.take();
        Some(name)
    }

    /// Takes the bracket here with all that it holds. This looks only at bytes, since it passes over most of a module.
    pub fn skip_brackets(&mut self) -> Parsed<()> {
        let (mut at, mut depth) = (self.start, 0usize);
        loop {
            let rest = &self.text.as_bytes()[at..];
            let is_notable =
                |byte: &u8| matches!(byte, b'(' | b')' | b'[' | b']' | b'{' | b'}' | b'"' | b';' | b'/');
            let Some(found) = rest.iter().position(is_notable) else {
                return Err(Problem::invalid(self.here(), "this bracket is never closed"));
            };
            at += found + 1;
            match rest[found] {
                b'"' => at = self.after(at, '"'),
                b';' | b'/' => at = self.after_blanks(at - 1).max(at),
                b'(' | b'[' | b'{' => depth += 1,
                _ if depth <= 1 => break,
                _ => depth -= 1,
            }
        }
        self.end = at;
        self.take();
        Ok(())
    }

    /// What the parentheses here hold, without blanks.
    pub fn parenthesised_text(&mut self) -> Parsed<Box<str>> {
        let start = self.here();
        if self.peek() != "(" {
            return Err(self.expected("`(`"));
        }
        self.skip_brackets()?;
        let text = self.text(self.since(start));
        Ok(text[1..text.len() - 1].split_whitespace().collect())
    }
}

fn inside_quotes(token: &str) -> Option<&str> {
    token.strip_prefix('"')?.strip_suffix('"')
}

/// Quotes do not make another name, except that they tell `"1"` from the number 1.
pub fn plain_name(written: &str) -> Option<Cow<'_, str>> {
    let is_number = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    match inside_quotes(written) {
        Some(inside) if is_number(inside) => Some(written.into()),
        Some(inside) if !inside.contains('\\') => Some(inside.into()),
        Some(inside) => Some(String::from_utf8_lossy(&unescape(inside)).into_owned().into()),
        None if written.starts_with(|c: char| c.is_ascii_digit()) => Some(if written.starts_with('0') {
            written.parse::<u32>().ok()?.to_string().into()
        } else {
            written.into()
        })
        .filter(|_| is_number(written)),
        None => Some(written.into()).filter(|_| !written.is_empty() && !written.starts_with('"')),
    }
}

fn unescape(text: &str) -> Cow<'_, [u8]> {
    if !text.contains('\\') {
        return text.as_bytes().into();
    }
    let (mut bytes, mut rest) = (Vec::with_capacity(text.len()), text.as_bytes());
    let digit = |byte: &u8| char::from(*byte).to_digit(16).map(|digit| digit as u8);
    while let [first, after @ ..] = rest {
        let (byte, taken) = match (first, after) {
            (b'\\', [b'\\', ..]) => (b'\\', 2),
            (b'\\', [high, low, ..]) if let Some((high, low)) = digit(high).zip(digit(low)) => {
                (high << 4 | low, 3)
            }
            _ => (*first, 1),
        };
        bytes.push(byte);
        rest = &rest[taken..];
    }
    bytes.into()
}
