//! Decodes the Unicode escapes that cannot move the end of a comment or a literal. Each version of Scala that accepts
//! one of these in code reads it as its character. A file with any other in its code is valid only up to Scala 2.13.1,
//! which decodes those everywhere.

use quod_report::Span;

pub struct Decoded {
    pub text: String,
    /// Where each decoded escape ends, in `text` and in the source.
    ends: Vec<(usize, usize)>,
}

impl Decoded {
    pub fn new(source: &str) -> Decoded {
        let decoded = Decoded::keeping(source, "*/\"'`${}");
        let is_old = decoded.text.contains(r"\u") && crate::lexer::has_escape_in_code(&decoded.text);
        if is_old { Decoded::keeping(source, "") } else { decoded }
    }

    fn keeping(source: &str, delimiters: &str) -> Decoded {
        let mut decoded = Decoded { text: String::new(), ends: vec![] };
        let mut at = 0;
        while let Some(gap) = source[at..].find('\\') {
            decoded.text.push_str(&source[at..at + gap]);
            at += gap;
            let rest = &source[at..];
            let (text, length) = match escape(rest) {
                // To Scala 2.11 this backslash starts an escape of its own.
                Some(('\\', length)) => match escape(&rest[length..]) {
                    Some(('\\', more)) => (r"\\".into(), length + more),
                    _ if rest[length..].starts_with(['b', 't', 'n', 'f', 'r']) => (r"\".into(), length),
                    _ => (rest[..length].into(), length),
                },
                Some((c, length)) if !c.is_control() && !delimiters.contains(c) => (c.to_string(), length),
                _ if rest.starts_with(r"\\") => (r"\\".into(), 2),
                _ => (r"\".into(), 1),
            };
            decoded.text.push_str(&text);
            at += length;
            decoded.ends.extend((text.len() != length).then_some((decoded.text.len(), at)));
        }
        decoded.text.push_str(&source[at..]);
        decoded
    }

    pub fn in_source(&self, span: Span) -> Span {
        let place = |at: usize| {
            let before = &self.ends[..self.ends.partition_point(|&(end, _)| end <= at)];
            before.last().map_or(at, |&(end, in_source)| at - end + in_source)
        };
        Span::new(span.file, place(span.range().start)..place(span.range().end))
    }
}

/// The character and the length of the escape that starts `text`.
fn escape(text: &str) -> Option<(char, usize)> {
    let rest = text.strip_prefix(r"\u")?.trim_start_matches('u');
    let digits = rest.get(..4).filter(|digits| digits.bytes().all(|byte| byte.is_ascii_hexdigit()))?;
    Some((char::from_u32(u32::from_str_radix(digits, 16).ok()?)?, text.len() - rest.len() + 4))
}
