//! Text to tokens, by chapter 1 of the Scala 2.13 specification.

use quod_report::{Diagnostic, FileId, Span};
use unicode_properties::{GeneralCategory, GeneralCategoryGroup, UnicodeGeneralCategory};

use crate::escapes::Decoded;

pub mod layout;
mod xml;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Word,
    /// An identifier in backquotes, which is never a keyword.
    Quoted,
    Operator,
    /// A reserved word, a reserved operator or a delimiter.
    Keyword,
    Number,
    /// A string, a character, a symbol or an XML literal.
    Text,
    End,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'s> {
    pub kind: Kind,
    pub text: &'s str,
    pub span: Span,
    /// 1 if a line ends between it and the token before, and 2 if a blank line stands there.
    pub line_breaks: u32,
    /// A Unicode escape in it, or in a comment before it, which hides code that stays within the brackets around it.
    pub escape: Option<Span>,
}

const KEYWORDS: [&str; 47] = [
    "abstract",
    "case",
    "catch",
    "class",
    "def",
    "do",
    "else",
    "extends",
    "false",
    "final",
    "finally",
    "for",
    "forSome",
    "if",
    "implicit",
    "import",
    "lazy",
    "match",
    "new",
    "null",
    "object",
    "override",
    "package",
    "private",
    "protected",
    "return",
    "sealed",
    "super",
    "this",
    "throw",
    "trait",
    "try",
    "true",
    "type",
    "val",
    "var",
    "while",
    "with",
    "yield",
    "_",
    ":",
    "=",
    "=>",
    "<-",
    "<:",
    ">:",
    "@",
];

/// Far above any program that could be verified.
const MAX_SOURCE_BYTES: usize = 8 << 20;

pub fn lex(decoded: &Decoded, file: FileId) -> Result<Vec<Token<'_>>, Diagnostic> {
    let place = |span| decoded.in_source(span);
    let mut tokens = tokens(&decoded.text, file, &mut false).map_err(|mut error| {
        error.span = error.span.map(place);
        error
    })?;
    for token in &mut tokens {
        (token.span, token.escape) = (place(token.span), token.escape.map(place));
    }
    Ok(tokens)
}

pub fn has_escape_in_code(text: &str) -> bool {
    let mut found = false;
    tokens(text, Span::default().file, &mut found).is_err() && found
}

fn tokens<'s>(text: &'s str, file: FileId, escape_in_code: &mut bool) -> Result<Vec<Token<'s>>, Diagnostic> {
    if text.len() > MAX_SOURCE_BYTES {
        let message = format!("a Scala file may have at most {} MB", MAX_SOURCE_BYTES >> 20);
        return Err(Diagnostic::at(Span::new(file, 0..0), message));
    }
    let mut tokens = vec![];
    let mut at = 0;
    let mut gap_start = 0;
    let mut escape = None;
    // What starts like XML and is none, as in `a <b`, is an error to scalac, so no literal can follow it.
    let mut may_have_xml = true;
    // An operator that the file defines, such as `*?`, holds no hole.
    let defined: rustc_hash::FxHashSet<&str> = text
        .split("def ")
        .skip(1)
        .map(|rest| &rest[..operator(rest)])
        .filter(|name| name.len() > 1 && *name != "???")
        .collect();
    while let Some(first) = text[at..].chars().next() {
        let rest = &text[at..];
        let error = |message: String| Diagnostic::at(Span::new(file, at..at + first.len_utf8()), message);
        let mut markup = None;
        if may_have_xml && xml::starts(text, at) {
            markup = xml::literal(rest, 0);
            may_have_xml = markup.is_some();
        }
        let (kind, length) = match first {
            _ if let Some(length) = markup => (Some(Kind::Text), length),
            _ if first.is_whitespace() => (None, first.len_utf8()),
            _ if rest.starts_with("//") => (None, line_comment(rest).map_err(error)?),
            _ if rest.starts_with("/*") => {
                (None, block_comment(rest).ok_or_else(|| error("this comment never ends".into()))?)
            }
            _ if is_operator(first)
                && (tokens.last().is_some_and(|last: &Token| [".", "def"].contains(&last.text))
                    || defined.contains(&rest[..operator(rest)])) =>
            {
                (Some(Kind::Operator), operator(rest))
            }
            _ => token(rest, first, 0).map(|(kind, length)| (Some(kind), length)).map_err(error)?,
        };
        let lexeme = &rest[..length];
        if let Some(offset) = escape_that_matters(lexeme, kind, rest) {
            let span = Span::new(file, at + offset..at + offset + 2);
            // Whichever way this line is read, it defines nothing more, and the next line starts afresh.
            let line = rest.lines().next().unwrap_or(rest);
            let is_confined = kind == Some(Kind::Text)
                && lexeme.starts_with(['"', '\''])
                && length <= line.len()
                && ![";", "/*", "\"\"\""].iter().any(|mark| line.contains(mark));
            if !is_confined && (!lexeme.starts_with("//") || !is_self_contained(&lexeme[offset + 2..])) {
                *escape_in_code = kind.is_some_and(|kind| ![Kind::Text, Kind::Quoted].contains(&kind));
                return Err(escape_error(span));
            }
            escape = Some(span);
        }
        if let Some(kind) = kind {
            let (kind, lexeme) = match (kind, lexeme) {
                (Kind::Quoted, _) => (kind, lexeme.trim_matches('`')),
                (_, "⇒") => (Kind::Keyword, "=>"),
                (_, "←") => (Kind::Keyword, "<-"),
                _ if KEYWORDS.contains(&lexeme) => (Kind::Keyword, lexeme),
                _ => (kind, lexeme),
            };
            let (span, line_breaks) = (Span::new(file, at..at + length), line_breaks(&text[gap_start..at]));
            tokens.push(Token { kind, text: lexeme, span, line_breaks, escape: escape.take() });
            gap_start = at + length;
        }
        at += length;
    }
    let end = text.trim_end().len();
    let line_breaks = line_breaks(&text[gap_start..]);
    tokens.push(Token { kind: Kind::End, text: "", span: Span::new(file, end..end), line_breaks, escape });
    Ok(tokens)
}

pub fn escape_error(span: Span) -> Diagnostic {
    Diagnostic::at(span, "a Unicode escape that Scala 2.11 would read as code is not supported")
        .hint("write the character itself")
}

/// Whether this, read as code, closes each bracket that it opens and no other, and starts no string or comment.
fn is_self_contained(text: &str) -> bool {
    let depth = text.chars().try_fold(0u32, |depth, c| match c {
        '(' | '[' | '{' => Some(depth + 1),
        ')' | ']' | '}' => depth.checked_sub(1),
        '"' | '\'' | '`' | '\\' => None,
        _ => Some(depth),
    });
    depth == Some(0) && !text.contains("/*") && !text.contains("//")
}

fn line_breaks(gap: &str) -> u32 {
    let mut whole_lines = gap.split_inclusive('\n').skip(1).filter(|line| line.ends_with('\n'));
    u32::from(gap.contains('\n')) + u32::from(whole_lines.any(|line| line.trim().is_empty()))
}

/// Up to 2.13.1, scalac decodes `\u000a` before it finds tokens, and later only inside literals. This finds an escape on
/// which the two differ: one in code, or one that could end its comment or its literal. `rest` starts with `lexeme`.
fn escape_that_matters(lexeme: &str, kind: Option<Kind>, rest: &str) -> Option<usize> {
    let delimiters = match kind {
        None if lexeme.starts_with("//") => Some("\n\r\x1a"),
        None => Some("*/\x1a"),
        Some(Kind::Text) if lexeme.starts_with('\'') => Some("\\"),
        Some(Kind::Text) if lexeme.starts_with('"') => Some("\"\\"),
        Some(Kind::Text) => Some("\"\\${}"),
        Some(_) => None,
    };
    let mut backslashes = 0;
    lexeme.bytes().enumerate().find_map(|(at, byte)| {
        backslashes = if byte == b'\\' { backslashes + 1 } else { 0 };
        let digits = (backslashes % 2 == 1).then(|| rest[at + 1..].strip_prefix('u'))??;
        let code = u32::from_str_radix(digits.trim_start_matches('u').get(..4)?, 16).ok()?;
        delimiters.is_none_or(|all| all.chars().any(|delimiter| delimiter as u32 == code)).then_some(at)
    })
}

fn token(rest: &str, first: char, depth: usize) -> Result<(Kind, usize), String> {
    let starts_fraction = first == '.' && rest[1..].starts_with(|c: char| c.is_ascii_digit());
    Ok(match first {
        _ if first.is_ascii_digit() || starts_fraction => (Kind::Number, number(rest)),
        '(' | ')' | '[' | ']' | '{' | '}' | ',' | ';' | '.' => (Kind::Keyword, 1),
        '"' => (Kind::Text, string(rest, "", depth).ok_or("this string never ends")?),
        '\'' => (Kind::Text, character(rest)),
        '`' => (
            Kind::Quoted,
            rest[1..]
                .find(['`', '\n'])
                .filter(|&end| rest[1 + end..].starts_with('`'))
                .ok_or("this backquote is never closed")?
                + 2,
        ),
        _ if is_operator(first) => operator_or_hole(&rest[..operator(rest)]),
        _ if is_letter(first) => {
            let mut length = span_of(rest, is_in_word);
            if length > 1 && rest[..length].ends_with('_') {
                length += operator(&rest[length..]);
            }
            match rest[length..].starts_with('"') && !KEYWORDS.contains(&&rest[..length]) {
                true => (
                    Kind::Text,
                    length
                        + string(&rest[length..], &rest[..length], depth).ok_or("this string never ends")?,
                ),
                false => (Kind::Word, length),
            }
        }
        char::REPLACEMENT_CHARACTER => return Err("this is not UTF-8; save the file as UTF-8".into()),
        _ => return Err(format!("unexpected character `{}`", first.escape_debug())),
    })
}

/// A hole stands alone beside the operators of a bound, so that `?*n` and `<=?` mean what they seem to.
fn operator_or_hole(run: &str) -> (Kind, usize) {
    const BESIDE: [&str; 15] =
        ["", "+", "-", "*", "/", "<", "<=", "<=-", ">", ">=", "==", "!=", "&&", "||", "==>"];
    let is_beside = |before: &str, after: &str| {
        run.len() < 16
            && BESIDE.contains(&before)
            && after.split('?').all(|part| BESIDE.contains(&part))
            && !run.contains("??")
            && !after.starts_with('>')
    };
    match run.split_once('?') {
        _ if run == "???" => (Kind::Word, 3),
        Some(("", after)) if is_beside("", after) || [">", ">="].contains(&after) => (Kind::Word, 1),
        Some((before, after)) if is_beside(before, after) => (Kind::Operator, before.len()),
        _ => (Kind::Operator, run.len()),
    }
}

pub fn is_letter(c: char) -> bool {
    c.is_alphabetic() && !is_operator(c) || c == '_' || c == '$'
}

fn is_in_word(c: char) -> bool {
    is_letter(c)
        || c.is_numeric()
        || !c.is_ascii() && c.general_category_group() == GeneralCategoryGroup::Mark
}

fn is_operator(c: char) -> bool {
    match c {
        _ if c.is_ascii() => "!#%&*+-/:<=>?@\\^|~".contains(c),
        char::REPLACEMENT_CHARACTER => false,
        _ => matches!(c.general_category(), GeneralCategory::MathSymbol | GeneralCategory::OtherSymbol),
    }
}

fn span_of(text: &str, test: impl Fn(char) -> bool) -> usize {
    text.find(|c| !test(c)).unwrap_or(text.len())
}

fn operator(rest: &str) -> usize {
    let ends = |&(at, c): &(usize, char)| {
        !is_operator(c) || rest[at..].starts_with("//") || rest[at..].starts_with("/*")
    };
    rest.char_indices().find(ends).map_or(rest.len(), |(at, _)| at)
}

fn number(rest: &str) -> usize {
    let digits_from = |at: usize| at + span_of(&rest[at..], |c| c.is_ascii_digit() || c == '_');
    let digit_at = |at: usize| rest.as_bytes().get(at).is_some_and(u8::is_ascii_digit);
    let mut length = digits_from(0);
    if rest[length..].starts_with('.') && digit_at(length + 1) {
        length = digits_from(length + 1);
    }
    if rest[length..].starts_with(['e', 'E'])
        && rest[length + 1..].starts_with(['+', '-'])
        && digit_at(length + 2)
    {
        length += 2;
    }
    length + span_of(&rest[length..], |c| c.is_ascii_alphanumeric() || c == '_')
}

fn line_comment(rest: &str) -> Result<usize, String> {
    let length = span_of(rest, |c| c != '\n');
    if rest[..length].trim_end().contains('\r') {
        return Err("lines end in a bare carriage return; save the file with LF or CRLF".into());
    }
    Ok(length)
}

fn block_comment(rest: &str) -> Option<usize> {
    let (mut depth, mut at) = (0, 0);
    loop {
        match rest.as_bytes().get(at..at + 2)? {
            b"/*" => (depth, at) = (depth + 1, at + 2),
            b"*/" if depth == 1 => return Some(at + 2),
            b"*/" => (depth, at) = (depth - 1, at + 2),
            _ => at += 1,
        }
    }
}

/// `interpolator` is the word before the quote, if any. `depth` counts the strings that this one is spliced into.
fn string(rest: &str, interpolator: &str, depth: usize) -> Option<usize> {
    let is_triple = rest.starts_with("\"\"\"");
    let mut at = if is_triple { 3 } else { 1 };
    loop {
        at += match rest.as_bytes().get(at..)? {
            [] => return None,
            [b'"', b'"', b'"', ..] if is_triple => return Some(at + span_of(&rest[at..], |c| c == '"')),
            [b'"', ..] if !is_triple => return Some(at + 1),
            [b'\n', ..] if !is_triple => return None,
            [b'\\', b'"' | b'\\', ..] if !is_triple && interpolator != "raw" => 2,
            [b'$', b'$', ..] if !interpolator.is_empty() => 2,
            [b'$', b'{', ..] if !interpolator.is_empty() => 1 + splice(&rest[at + 1..], depth + 1)?,
            _ => 1,
        };
    }
}

/// The code in braces after a `$`.
fn splice(code: &str, depth: usize) -> Option<usize> {
    const MAX_DEPTH: usize = 100;
    let (mut at, mut braces) = (0, 0);
    while depth <= MAX_DEPTH && at < code.len() {
        let (rest, first) = (&code[at..], code[at..].chars().next()?);
        braces += i32::from(first == '{') - i32::from(first == '}');
        at += match first {
            _ if braces == 0 => return Some(at + 1),
            _ if first.is_whitespace() => first.len_utf8(),
            _ if rest.starts_with("//") => line_comment(rest).ok()?,
            _ if rest.starts_with("/*") => block_comment(rest)?,
            _ if xml::starts(code, at) => xml::literal(rest, depth)?,
            _ => token(rest, first, depth).ok()?.1,
        };
    }
    None
}

fn character(rest: &str) -> usize {
    let content = if rest[1..].starts_with('\\') { 2..8 } else { 1..2 };
    let closing = rest.char_indices().skip(1 + content.start).take(content.len()).find(|&(_, c)| c == '\'');
    let symbol = || span_of(&rest[1..], is_in_word).max(operator(&rest[1..]));
    closing.map_or_else(|| 1 + symbol(), |(at, _)| at + 1)
}
