//! The other files of a document's program, which its `// quod: --with` comments name.

use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use quod_driver::Directives;
use quod_report::{Diagnostic, FileId, Sources};

fn hash(text: impl AsRef<str>) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(text.as_ref())
}

pub fn path_of(uri: &str) -> Option<PathBuf> {
    let path = uri.strip_prefix("file:")?;
    let path = path.strip_prefix("//").map_or(Some(path), |host| Some(&host[host.find('/')?..]))?;
    Some(percent_decode_str(path).decode_utf8_lossy().into_owned().into())
}

/// With links followed as far as the path exists, since an open file may not have been saved yet.
fn resolved(path: &Path) -> PathBuf {
    let resolve = |start: &Path| Some(fs::canonicalize(start).ok()?.join(path.strip_prefix(start).ok()?));
    path.ancestors().find_map(resolve).map_or_else(|| path.into(), |found| found.components().collect())
}

/// The files that the editor has open, each with its text.
pub struct OpenFiles<'a>(pub Vec<(&'a Path, &'a str)>);

impl OpenFiles<'_> {
    fn text(&self, path: &Path) -> Option<&str> {
        let path = resolved(path);
        self.0.iter().find(|(open, _)| resolved(open) == path).map(|&(_, text)| text)
    }

    fn read(&self, path: &Path) -> io::Result<String> {
        if let Some(text) = self.text(path) {
            return Ok(text.into());
        }
        // Reading a pipe or a device might never end.
        match fs::metadata(path)? {
            found if !found.is_file() => Err(io::Error::other("it is not a file")),
            found if found.len() > Sources::MAX_FILE_BYTES => Err(io::ErrorKind::FileTooLarge.into()),
            _ => Ok(String::from_utf8_lossy(&fs::read(path)?).into()),
        }
    }
}

/// Each with a hash of its text, if it could be read.
#[derive(Default)]
pub struct Companions(Vec<(PathBuf, Option<u64>)>);

impl Companions {
    /// Adds them to `sources`, and says why any is missing.
    pub fn add(
        sources: &mut Sources,
        file: FileId,
        own_path: Option<&Path>,
        open: &OpenFiles,
    ) -> (Companions, Vec<Diagnostic>) {
        let (mut companions, mut errors) = (Companions::default(), vec![]);
        let mut seen = Vec::from_iter(own_path.map(resolved));
        for (name, comment) in Directives::read(sources, file).map_or(vec![], |found| found.companions) {
            let Some(path) = own_path.and_then(Path::parent).map(|folder| folder.join(&name)) else {
                errors.push(Diagnostic::at(comment, format!("save this file, so that quod can find {name}")));
                continue;
            };
            if seen.contains(&resolved(&path)) {
                continue;
            }
            seen.push(resolved(&path));
            let text = open.read(&path);
            companions.0.push((path, text.as_ref().ok().map(hash)));
            match text {
                Ok(text) => _ = sources.add(name, &text),
                Err(error) => errors.push(Diagnostic::at(comment, format!("cannot read {name}: {error}"))),
            }
        }
        (companions, errors)
    }

    pub fn have_changed(&self, open: &OpenFiles) -> bool {
        self.0.iter().any(|(path, known)| open.read(path).ok().map(hash) != *known)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_is_seen_through_links_and_before_the_first_save() {
        let folder = tempfile::tempdir().unwrap();
        let [real, link] = ["real", "link"].map(|name| folder.path().join(name));
        fs::create_dir(&real).unwrap();
        std::os::unix::fs::symlink(&real, &link).unwrap();
        let (other, nothing) = (real.join("B.scala"), OpenFiles(vec![]));
        let add = |open: &OpenFiles| {
            let mut sources = Sources::default();
            let file = sources.add("A.scala", "// quod: --with ../link/B.scala");
            let (companions, errors) = Companions::add(&mut sources, file, Some(&link.join("A.scala")), open);
            assert!(!companions.have_changed(open));
            (companions, errors.len(), sources.ids().nth(1).map(|id| sources[id].text.clone()))
        };
        let (missing, errors, _) = add(&nothing);
        let unsaved = OpenFiles(vec![(&other, "unsaved")]);
        assert!(errors == 1 && missing.have_changed(&unsaved));
        fs::write(&other, "saved").unwrap();
        assert!(missing.have_changed(&nothing));
        assert_eq!(add(&unsaved).2.unwrap(), "unsaved");
        let (saved, _, text) = add(&nothing);
        fs::remove_file(&other).unwrap();
        assert!(text.unwrap() == "saved" && saved.have_changed(&nothing));
    }

    #[test]
    fn a_uri_may_have_a_host_or_none() {
        for uri in ["file:///a%20b/%C3%A9", "file://localhost/a%20b/é", "file:/a b/é"] {
            assert_eq!(path_of(uri).unwrap(), Path::new("/a b/é"));
        }
        assert_eq!(path_of("untitled:a"), None);
    }
}
