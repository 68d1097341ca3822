//! Reads a `compile_commands.json`, as clang's documentation defines it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use quod_llvm::debug::normalised;
use quod_report::Diagnostic;

use super::clang::Source;
use crate::{Language, files};

#[derive(serde::Deserialize)]
struct Entry {
    directory: PathBuf,
    file: PathBuf,
    arguments: Option<Vec<String>>,
    command: Option<String>,
}

/// A file that is compiled several times counts once, with its first flags. Assembly is left out, and what it defines is
/// then missing by name.
pub fn read(path: &Path) -> Result<Vec<Source>, Diagnostic> {
    let text = files::read(path)?;
    let entries: Vec<Entry> = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| files::cannot_read(path, error))?;
    let (mut sources, mut seen) = (vec![], HashSet::new());
    for Entry { directory, file, arguments, command } in entries {
        let folder = path.parent().unwrap_or(path).join(directory);
        let (whole, language) = (normalised(&folder.join(&file)), Language::of(&file));
        if !matches!(language, Some(Language::C | Language::Cpp)) || !seen.insert(whole.clone()) {
            continue;
        }
        let words = arguments.or_else(|| shlex::split(&command?));
        let words = words.ok_or_else(|| {
            files::cannot_read(path, format!("{} has no command that can be read", file.display()))
        })?;
        // The compiler comes first, perhaps after a launcher such as `ccache`.
        let (programs, flags) =
            words.split_at(words.iter().position(|word| word.starts_with(['-', '@'])).unwrap_or(words.len()));
        let is_for_cpp =
            |program: &String| program.rsplit('/').next().is_some_and(|name| name.contains("++"));
        let is_cpp = language == Some(Language::Cpp) || programs.iter().any(is_for_cpp);
        let flags = flags
            .iter()
            .filter(|word| *word != "--" && normalised(&folder.join(word)) != whole)
            .cloned()
            .collect();
        sources.push(Source { file, folder: Some(folder), flags, is_cpp });
    }
    if sources.is_empty() { Err(files::cannot_read(path, "it compiles no C or C++")) } else { Ok(sources) }
}
