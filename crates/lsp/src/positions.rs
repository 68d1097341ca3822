//! Between byte offsets in a source and the protocol's lines and UTF-16 columns.

use std::ops::Range;

use serde_json::{Value, json};

pub struct Positions {
    text: String,
    /// The length of a byte order mark, which the editor counts and `Sources` does not.
    skipped: usize,
    line_starts: Vec<usize>,
}

impl Positions {
    pub fn new(text: &str) -> Positions {
        let ends_line = |&(at, end): &(usize, &str)| end == "\n" || !text[at..].starts_with("\r\n");
        let breaks = text.match_indices(['\n', '\r']).filter(ends_line).map(|(at, _)| at + 1);
        let skipped = if text.starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 };
        Positions { text: text.into(), skipped, line_starts: std::iter::once(0).chain(breaks).collect() }
    }

    /// Counted from 0.
    pub fn line(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|&start| start <= offset + self.skipped) - 1
    }

    pub fn position(&self, offset: usize) -> Value {
        let line = self.line(offset);
        let before = &self.text[self.line_starts[line]..self.text.floor_char_boundary(offset + self.skipped)];
        json!({"line": line, "character": before.encode_utf16().count()})
    }

    /// The offset of the character at a position, or of the nearest on its line that is not blank space around it.
    pub fn offset_in_code(&self, position: &Value) -> Option<usize> {
        let start = *self.line_starts.get(position["line"].as_u64()? as usize)?;
        let line = self.text[start..].split(['\n', '\r']).next()?.trim_end();
        let (wanted, mut column) = (position["character"].as_u64()? as usize, 0);
        let under = line.char_indices().find(|(_, c)| {
            column += c.len_utf16();
            column > wanted
        });
        let indent = line.len() - line.trim_start().len();
        let at = under.map_or(line.len().saturating_sub(1), |(at, _)| at.max(indent));
        Some((start + at).saturating_sub(self.skipped))
    }

    pub fn range(&self, bytes: Range<usize>) -> Value {
        json!({"start": self.position(bytes.start), "end": self.position(bytes.end.max(bytes.start))})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_count_utf16_and_lines_end_in_three_ways() {
        let positions = Positions::new("\u{feff}a\r\né😀?\rb\nc");
        let place = |line: u32, character: u32| json!({"line": line, "character": character});
        assert_eq!(
            [0, 9, 11, 13, 99].map(|at| positions.position(at)),
            [place(0, 1), place(1, 3), place(2, 0), place(3, 0), place(3, 1)]
        );
    }
}
