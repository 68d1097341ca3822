//! A view of the file system in which some files have more text, so that code can be added to a crate in its own place.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// The text to put at some bytes of each file. The paths are absolute, and an offset past the end is the end.
pub type Additions = BTreeMap<PathBuf, BTreeMap<usize, String>>;

pub fn at_end(file: &Path, text: String) -> Additions {
    Additions::from([(file.into(), BTreeMap::from([(usize::MAX, text)]))])
}

/// Where an absolute path lies in the view at `root`.
pub fn within(root: &Path, path: &Path) -> PathBuf {
    root.join(path.strip_prefix("/").unwrap_or(path))
}

/// Makes the view at `root` afresh. The folders down to the changed files are real, and all else in them is a link, so
/// `mod`, `include!` and a workspace's paths lead where they did.
pub fn create(root: &Path, additions: &Additions) -> io::Result<()> {
    if root.exists() {
        fs::remove_dir_all(root)?;
    }
    for (file, texts) in additions {
        let (copy, original) = (within(root, file), fs::read(file)?);
        let (mut changed, mut copied) = (vec![], 0);
        for (&offset, text) in texts {
            let offset = offset.min(original.len());
            changed.extend(&original[copied..offset]);
            // The last line may end in a comment.
            changed.extend((offset == original.len() && !text.is_empty()).then_some(b'\n'));
            changed.extend(text.bytes());
            copied = offset;
        }
        changed.extend(&original[copied..]);
        fs::create_dir_all(copy.parent().unwrap_or(root))?;
        fs::write(copy, changed)?;
    }
    let real: BTreeSet<_> = additions.keys().flat_map(|file| file.ancestors()).collect();
    for folder in real.iter().filter(|path| !additions.contains_key(**path)) {
        // A folder may let one pass and not look.
        for entry in fs::read_dir(folder).into_iter().flatten() {
            let path = entry?.path();
            match within(root, &path) {
                _ if real.contains(&*path) => {}
                // Cargo would write through a link.
                copy if path.ends_with("Cargo.lock") => fs::write(copy, fs::read(path)?)?,
                link => symlink(path, link)?,
            }
        }
    }
    Ok(())
}
