//! Folders as arguments.

use std::path::{Path, PathBuf};
use std::{fs, io};

use quod_report::Diagnostic;

/// Users keep `library/quod.scala` among their sources for scalac. quod has its own definitions of those names.
const SCALAC_LIBRARY: &str = "quod.scala";

/// Replaces each folder by the files below it that have one of `extensions`, sorted. No file comes twice.
pub fn expand(paths: &[PathBuf], extensions: &[&str]) -> Result<Vec<PathBuf>, Diagnostic> {
    if !paths.iter().any(|path| path.is_dir()) {
        return Ok(paths.to_vec());
    }
    let mut files = vec![];
    for path in paths {
        let known = files.len();
        if path.is_dir() {
            collect(path, extensions, &mut files)?;
        } else {
            files.push(path.clone());
        }
        if files.len() == known {
            let wanted = extensions.join(" or .");
            return Err(Diagnostic::general(format!("there is no .{wanted} file in {}", path.display())));
        }
    }
    let mut seen = std::collections::HashSet::new();
    files.retain(|file| seen.insert(fs::canonicalize(file).unwrap_or_else(|_| file.clone())));
    Ok(files)
}

pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|found| extensions.iter().any(|wanted| found.eq_ignore_ascii_case(wanted)))
}

/// Links to folders are not followed, so there is no cycle.
fn collect(folder: &Path, extensions: &[&str], files: &mut Vec<PathBuf>) -> Result<(), Diagnostic> {
    let refuse = |error| Diagnostic::general(format!("cannot read {}: {error}", folder.display()));
    let mut entries =
        fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>).map_err(refuse)?;
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        let (name, path) = (entry.file_name(), entry.path());
        if name.as_encoded_bytes().starts_with(b".") || name == SCALAC_LIBRARY {
            continue;
        }
        if entry.file_type().map_err(refuse)?.is_dir() {
            collect(&path, extensions, files)?;
        } else if has_extension(&path, extensions) && path.is_file() {
            files.push(path);
        }
    }
    Ok(())
}
