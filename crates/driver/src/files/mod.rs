//! Reads and writes users' files.

pub mod fix;
mod folders;

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::Path;

pub use folders::{expand, is_folder};
use quod_report::{Diagnostic, Sources};

pub fn read(path: &Path) -> Result<String, Diagnostic> {
    let refuse = |cause: &dyn std::fmt::Display| cannot_read(path, cause);
    let mut bytes = vec![];
    File::open(path)
        .and_then(|file| file.take(Sources::MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| refuse(&error))?;
    if bytes.len() as u64 > Sources::MAX_FILE_BYTES {
        return Err(refuse(&format!("it is larger than {} MB", Sources::MAX_FILE_BYTES >> 20)));
    }
    if bytes.contains(&0) {
        return Err(
            refuse(&"it holds NUL bytes, as UTF-16 and binary files do").hint("save it as UTF-8 text")
        );
    }
    // Other encodings differ from UTF-8 only in comments, and each lexer refuses U+FFFD elsewhere.
    Ok(String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into()))
}

/// Writes the file whole or not at all, and never over one of the `sources`.
pub fn write(sources: &Sources, path: &Path, text: &str) -> Result<(), Diagnostic> {
    let is_input =
        |real| sources.ids().any(|id| fs::canonicalize(&sources[id].name).is_ok_and(|input| input == real));
    let written = match fs::canonicalize(path) {
        Ok(real) if is_input(real.as_path()) => Err(io::Error::other("it is an input")),
        // A pipe or a device cannot be replaced.
        _ if path.exists() && !path.is_file() => fs::write(path, text),
        _ => replace(path, text.as_bytes(), || Ok(())),
    };
    written.map_err(|error| cannot_write(path, error))
}

pub fn cannot_read(path: &Path, cause: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::general(format!("cannot read {}: {cause}", path.display()))
}

pub fn cannot_write(path: &Path, cause: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::general(format!("cannot write {}: {cause}", path.display()))
}

/// Renames a finished draft to `path`, unless `last_check` fails. An old file's owner and permissions stay.
fn replace(path: &Path, bytes: &[u8], last_check: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    // Through a symbolic link, the file itself is replaced and the link stays.
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().unwrap_or(&path);
    let mut draft = tempfile::Builder::new().make_in(folder, |name| File::create_new(name))?;
    if let Ok(old) = fs::metadata(&path) {
        if old.permissions().readonly() || !old.is_file() {
            return Err(io::Error::other("it is read-only"));
        }
        // Only a privileged user can give a file away, and anyone else then keeps it, as an editor would.
        let _ = fchown(draft.as_file(), Some(old.uid()), Some(old.gid()));
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.write_all(bytes)?;
    draft.as_file().sync_all()?;
    last_check()?;
    draft.persist(&path).map(drop).map_err(|failed| failed.error)
}
