//! The files on disk around one of C or Rust, any of which its compiler may read.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use quod_driver::{Language, project_around};

/// A larger tree is watched only in part, the nearest folders first.
const MOST_ENTRIES: usize = 5_000;
/// How the names of the other files that a build reads end.
const INCLUDED: [&str; 11] = [
    ".hh",
    ".hpp",
    ".hxx",
    ".inc",
    ".inl",
    ".ipp",
    ".tcc",
    ".def",
    ".in",
    "Cargo.toml",
    "compile_commands.json",
];
const BETWEEN_LOOKS: Duration = Duration::from_secs(1);

pub struct Neighbours {
    /// The file's own, and each above it that is the root of a project.
    folders: Vec<PathBuf>,
    /// Of their names, sizes and times.
    hash: u64,
    looked: Instant,
}

impl Neighbours {
    pub fn of(own: &Path) -> Option<Neighbours> {
        let project = project_around(own);
        let is_root = |folder: &&Path| {
            project.as_ref().is_some_and(|it| {
                it.parent()
                    .is_some_and(|it| [folder.to_path_buf(), folder.join("build")].contains(&it.into()))
            }) || [".git", "Cargo.toml"].iter().any(|mark| folder.join(mark).exists())
                || own.starts_with(folder.join("src"))
        };
        let roots = own.ancestors().skip(2).filter(is_root);
        let folders = [own.parent()?].into_iter().chain(roots).map(PathBuf::from).collect();
        let found = Neighbours { folders, hash: 0, looked: Instant::now() };
        Some(Neighbours { hash: found.look(), ..found })
    }

    fn look(&self) -> u64 {
        let (mut entries, mut next, mut hasher) = (self.folders.clone(), 0, DefaultHasher::new());
        while let Some(path) = entries.get(next).filter(|_| next < MOST_ENTRIES).cloned() {
            next += 1;
            let (name, is_start) =
                (path.file_name().unwrap_or_default().to_string_lossy(), next <= self.folders.len());
            let is_read = Language::of(&path).is_some_and(Language::is_compiled)
                || INCLUDED.iter().any(|end| name.ends_with(end));
            if is_read && !is_start {
                (&path, fs::metadata(&path).ok().map(|it| (it.len(), it.modified().ok()))).hash(&mut hasher);
            } else if is_start
                || !name.starts_with('.')
                    && name != "target"
                    && !path.is_symlink()
                    && !self.folders.contains(&path)
            {
                let known = entries.len();
                entries.extend(fs::read_dir(&path).into_iter().flatten().flatten().map(|entry| entry.path()));
                entries[known..].sort();
            }
        }
        hasher.finish()
    }

    pub fn have_changed(&mut self) -> bool {
        let is_due = self.looked.elapsed() >= BETWEEN_LOOKS;
        let has_changed = is_due && self.look() != self.hash;
        if is_due {
            self.looked = Instant::now();
        }
        has_changed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_beside_the_sources_counts_and_a_note_does_not() {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
        fs::create_dir(folder.path().join("include")).unwrap();
        write("include/g.hh", "#define N 5");
        let neighbours = Neighbours::of(&folder.path().join("src/a.c")).unwrap();
        write("notes.txt", "");
        assert_eq!(neighbours.look(), neighbours.hash);
        write("include/g.hh", "#define N 500");
        assert_ne!(neighbours.look(), neighbours.hash);
    }
}
