//! Finds where an XML literal ends (section 1.5 of the specification), since its text need not be made of tokens.

use super::splice;

/// Each kind of markup that holds only text, by its two ends.
const OPAQUE: [(&str, &str); 4] =
    [("<!--", "-->"), ("<![CDATA[", "]]>"), ("<?", "?>"), ("<xml:unparsed", "</xml:unparsed>")];

pub fn starts(text: &str, at: usize) -> bool {
    let Some(rest) = text[at..].strip_prefix('<') else { return false };
    text[..at].ends_with([' ', '\t', '\n', '{', '(', '>'])
        && (starts_name(rest.strip_prefix('?').unwrap_or(rest))
            || rest.starts_with("!--")
            || rest.starts_with("!["))
}

fn starts_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_alphabetic() || c == '_')
}

/// The length of the element that starts `text`. `depth` counts the literals that it is spliced into.
pub fn literal(text: &str, depth: usize) -> Option<usize> {
    let (mut at, mut open) = (0, 0usize);
    loop {
        let rest = &text[at..];
        at += if let Some((_, end)) = OPAQUE.iter().find(|(start, _)| rest.starts_with(start)) {
            rest.find(end)? + end.len()
        } else if rest.starts_with("</") {
            open = open.checked_sub(1)?;
            rest.find('>')? + 1
        } else if rest.starts_with('<') {
            let length = tag(rest, depth)?;
            open += usize::from(!rest[..length].ends_with("/>"));
            length
        } else if rest.starts_with("{{") {
            2
        } else if rest.starts_with('{') {
            splice(rest, depth + 1)?
        } else {
            rest.find(['<', '{'])?
        };
        if open == 0 {
            return Some(at);
        }
    }
}

fn tag(text: &str, depth: usize) -> Option<usize> {
    let mut at = starts_name(&text[1..]).then_some(1)?;
    loop {
        let rest = &text[at..];
        at += match rest.chars().next()? {
            '>' => return Some(at + 1),
            quote @ ('"' | '\'') => rest[1..].find(quote)? + 2,
            '{' => splice(rest, depth + 1)?,
            c if c.is_alphanumeric() || c.is_whitespace() || "_-.:=/".contains(c) => c.len_utf8(),
            _ => return None,
        };
    }
}
