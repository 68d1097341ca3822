//! A view of the file system in which one file has more text, so that code can be added to a crate in its own place.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// Where an absolute path lies in the view at `root`.
pub fn within(root: &Path, path: &Path) -> PathBuf {
    root.join(path.strip_prefix("/").unwrap_or(path))
}

/// Makes the view at `root`, with `addition` at the end of `file`, which is absolute. The folders down to it are real,
/// and all else in them is a link, so `mod`, `include!` and a workspace's paths lead where they did.
pub fn create(root: &Path, file: &Path, addition: &str) -> io::Result<()> {
    let copy = within(root, file);
    fs::create_dir_all(copy.parent().unwrap_or(root))?;
    fs::write(copy, [&fs::read(file)?, addition.as_bytes()].concat())?;
    for folder in file.ancestors().skip(1) {
        // A folder may let one pass and not look.
        for entry in fs::read_dir(folder).into_iter().flatten() {
            let path = entry?.path();
            match within(root, &path) {
                _ if file.starts_with(&path) => {}
                // Cargo would write through a link.
                copy if path.ends_with("Cargo.lock") => fs::write(copy, fs::read(path)?)?,
                link => symlink(path, link)?,
            }
        }
    }
    Ok(())
}
