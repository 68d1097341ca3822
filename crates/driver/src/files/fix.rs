//! Writes inferred constants into the source, in place of the holes.

use std::ops::Range;
use std::path::Path;
use std::{fs, io};

/// Applies edits of the text to the bytes that it was decoded from, which may start with a byte order mark and
/// have comments that are not UTF-8.
pub fn apply(bytes: &[u8], edits: &[(Range<usize>, String)]) -> Vec<u8> {
    let content = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let mut edited = bytes[..bytes.len() - content.len()].to_vec();
    let (mut edits, mut offset) = (edits.iter().peekable(), 0);
    for chunk in content.utf8_chunks() {
        let (valid, mut copied) = (chunk.valid().as_bytes(), 0);
        while let Some((range, replacement)) = edits.next_if(|(range, _)| range.end <= offset + valid.len()) {
            edited.extend([&valid[copied..range.start - offset], replacement.as_bytes()].concat());
            copied = range.end - offset;
        }
        edited.extend([&valid[copied..], chunk.invalid()].concat());
        offset += valid.len() + char::REPLACEMENT_CHARACTER.len_utf8();
    }
    edited
}

/// Replaces the file in one step, unless it no longer decodes to `text`.
pub fn write(path: &Path, text: &str, edits: &[(Range<usize>, String)]) -> io::Result<()> {
    let changed = || io::Error::other("it has changed since it was read");
    let before = fs::read(path)?;
    let decoded = String::from_utf8_lossy(&before);
    if decoded.strip_prefix('\u{feff}').unwrap_or(&decoded) != text {
        return Err(changed());
    }
    super::replace(path, &apply(&before, edits), || {
        if fs::read(path)? == before { Ok(()) } else { Err(changed()) }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_has_changed_is_left_alone() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, "steps <= ? // new").unwrap();
        assert!(write(file.path(), "steps <= ?", &[(9..10, "4".into())]).is_err());
        assert_eq!(fs::read_to_string(&file).unwrap(), "steps <= ? // new");
    }
}
