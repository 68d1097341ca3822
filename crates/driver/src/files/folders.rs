//! Folders as inputs.

use std::collections::HashSet;
use std::path::Path;
use std::{fs, io};

use quod_report::Diagnostic;

use crate::Language;
use crate::request::Input;

pub fn is_folder(input: &Input) -> bool {
    matches!(input, Input::Path(path) if path.is_dir())
}

/// Replaces each folder by the files below it in one of `languages`, sorted. No file then comes twice.
pub fn expand(inputs: &[Input], languages: &[Language]) -> Result<Vec<Input>, Diagnostic> {
    if !inputs.iter().any(is_folder) {
        return Ok(inputs.to_vec());
    }
    let mut files = vec![];
    for input in inputs {
        let known = files.len();
        match input {
            Input::Path(path) if path.is_dir() => {
                collect(path, languages, &mut files)?;
                if files.len() == known {
                    let wanted = languages
                        .iter()
                        .map(|one| one.extensions())
                        .collect::<Vec<_>>()
                        .concat()
                        .join(" or .");
                    return Err(Diagnostic::general(format!(
                        "there is no .{wanted} file in {}",
                        path.display()
                    )));
                }
            }
            _ => files.push(input.clone()),
        }
    }
    let mut seen = HashSet::new();
    files.retain(|input| match input {
        Input::Path(file) => seen.insert(fs::canonicalize(file).unwrap_or_else(|_| file.clone())),
        Input::Text(_) => true,
    });
    Ok(files)
}

/// Links to folders are not followed, so there is no cycle.
fn collect(folder: &Path, languages: &[Language], files: &mut Vec<Input>) -> Result<(), Diagnostic> {
    let refuse = |error| Diagnostic::general(format!("cannot read {}: {error}", folder.display()));
    let mut entries =
        fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>).map_err(refuse)?;
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        let path = entry.path();
        if entry.file_name().as_encoded_bytes().starts_with(b".") || Language::is_scalac_library(&path) {
            continue;
        }
        if entry.file_type().map_err(refuse)?.is_dir() {
            collect(&path, languages, files)?;
        } else if Language::of(&path).is_some_and(|found| languages.contains(&found)) && path.is_file() {
            files.push(Input::Path(path));
        }
    }
    Ok(())
}
