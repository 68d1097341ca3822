//! The files on disk around one of C or Rust, any of which its compiler may read.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use quod_driver::{Language, project_around};

/// A larger tree is watched only in part, the nearest folders first.
const MOST_ENTRIES: usize = 5_000;
const BETWEEN_LOOKS: Duration = Duration::from_secs(1);

pub struct Neighbours {
    own: PathBuf,
    folder: PathBuf,
    /// Of their names, sizes and times.
    hash: u64,
    looked: Instant,
}

impl Neighbours {
    pub fn of(own: &Path) -> Option<Neighbours> {
        let project = project_around(own);
        let mut folders = own.ancestors().skip(1);
        let folder =
            folders.find(|folder| project.as_ref().is_none_or(|project| project.starts_with(folder)))?;
        let found = Neighbours { own: own.into(), folder: folder.into(), hash: 0, looked: Instant::now() };
        Some(Neighbours { hash: found.look(), ..found })
    }

    fn look(&self) -> u64 {
        let (mut entries, mut next, mut hasher) = (vec![self.folder.clone()], 0, DefaultHasher::new());
        while let Some(path) = entries.get(next).filter(|_| next < MOST_ENTRIES).cloned() {
            next += 1;
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let is_read = Language::of(&path).is_some_and(Language::is_compiled)
                || ["Cargo.toml", "compile_commands.json"].contains(&&*name);
            if is_read && path != self.own {
                (&path, fs::metadata(&path).ok().map(|it| (it.len(), it.modified().ok()))).hash(&mut hasher);
            } else if next == 1 || !name.starts_with('.') && name != "target" && !path.is_symlink() {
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
    fn a_header_counts_and_the_file_itself_does_not() {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
        fs::create_dir(folder.path().join("include")).unwrap();
        write("include/g.h", "#define N 5");
        let neighbours = Neighbours::of(&folder.path().join("a.c")).unwrap();
        write("a.c", "int n;");
        write("notes.txt", "");
        assert_eq!(neighbours.look(), neighbours.hash);
        write("include/g.h", "#define N 500");
        assert_ne!(neighbours.look(), neighbours.hash);
    }
}
