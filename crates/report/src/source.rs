//! Input files and positions in them.

use std::ops::{Index, Range};
use std::sync::Arc;

/// A file among the [`Sources`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FileId(u32);

/// A range of bytes in the text of one file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span {
    /// The file.
    pub file: FileId,
    /// The first byte.
    pub start: u32,
    /// The byte after the last.
    pub end: u32,
}

impl Span {
    /// Some bytes of a file.
    pub fn new(file: FileId, bytes: Range<usize>) -> Span {
        Span { file, start: bytes.start as u32, end: bytes.end as u32 }
    }

    /// From the start of `self` to the end of `other`.
    pub fn to(self, other: Span) -> Span {
        Span { end: other.end.max(self.end), ..self }
    }

    /// Its bytes.
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// A text, with its name.
#[derive(Clone, Debug)]
pub struct SourceFile {
    /// As messages show it.
    pub name: String,
    /// Without a leading byte order mark. Line ends are as the user saved them.
    pub text: String,
    line_starts: Vec<u32>,
}

impl SourceFile {
    /// The line of a byte offset, counted from 1.
    pub fn line(&self, offset: u32) -> usize {
        self.line_starts.partition_point(|&start| start <= offset)
    }

    /// The bytes of a line counted from 1, without its line end. Empty past the last line.
    pub fn line_range(&self, line: usize) -> Range<usize> {
        let offset = |index: usize| self.line_starts.get(index).map_or(self.text.len(), |&at| at as usize);
        let start = offset(line.saturating_sub(1));
        start..start + self.text[start..offset(line).max(start)].trim_end_matches(['\r', '\n']).len()
    }
}

/// All the texts that a run has read.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    files: Vec<Arc<SourceFile>>,
}

impl Sources {
    /// Larger files are refused before they are read, which also keeps offsets within a `u32`.
    pub const MAX_FILE_BYTES: u64 = 256 << 20;

    /// Adds a text, without its byte order mark.
    pub fn add(&mut self, name: impl Into<String>, text: impl Into<String>) -> FileId {
        let mut text = text.into();
        if text.starts_with('\u{feff}') {
            text.remove(0);
        }
        let breaks = text.match_indices(['\n', '\r']).filter(|&(at, _)| !text[at..].starts_with("\r\n"));
        let breaks = breaks.map(|(at, _)| at as u32 + 1);
        let line_starts = std::iter::once(0).chain(breaks).collect();
        self.files.push(Arc::new(SourceFile { name: name.into(), text, line_starts }));
        FileId(self.files.len() as u32 - 1)
    }

    /// The file, for a holder that outlives a borrow.
    pub fn shared(&self, id: FileId) -> Arc<SourceFile> {
        self.files[id.0 as usize].clone()
    }

    /// Those of all its files.
    pub fn ids(&self) -> impl Iterator<Item = FileId> + use<> {
        (0..self.files.len() as u32).map(FileId)
    }

    /// What a span covers.
    pub fn text(&self, span: Span) -> &str {
        &self[span.file].text[span.range()]
    }

    /// The line on which a span starts, from 1.
    pub fn line(&self, span: Span) -> usize {
        self[span.file].line(span.start)
    }

    /// `name:line`, as messages cite a place.
    pub fn cite(&self, span: Span) -> String {
        format!("{}:{}", self[span.file].name, self.line(span))
    }

    /// `line 7`, in a message about `home`. A place in another file is cited in full.
    pub fn place(&self, span: Span, home: Span) -> String {
        if span.file == home.file { format!("line {}", self.line(span)) } else { self.cite(span) }
    }
}

impl Index<FileId> for Sources {
    type Output = SourceFile;

    fn index(&self, id: FileId) -> &SourceFile {
        &self.files[id.0 as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_ignore_bom_and_crlf() {
        let mut sources = Sources::default();
        let id = sources.add("a", "\u{feff}one\r\ntwo\r\n");
        let file = &sources[id];
        assert_eq!((file.line(0), file.line(4), file.line(5)), (1, 1, 2));
        assert_eq!(&file.text[file.line_range(2)], "two");
        assert_eq!(&file.text[file.line_range(9)], "");
    }
}
