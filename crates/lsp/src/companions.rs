//! The other files of a document's program, which its `// quod: --with` comments name.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use quod_report::{Diagnostic, FileId, Sources};

use crate::settings::Settings;

/// The file that an editor means, with links resolved if it has been saved.
pub fn path_of(uri: &str) -> Option<PathBuf> {
    let path = uri.strip_prefix("file://")?;
    Some(resolved(Path::new(&*percent_decode_str(&path[path.find('/')?..]).decode_utf8_lossy())))
}

fn resolved(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| path.into())
}

pub struct Companions {
    /// Also those that could not be read, since a change to one may mend that.
    pub paths: Vec<PathBuf>,
    pub errors: Vec<Diagnostic>,
}

impl Companions {
    /// Adds them to `sources`. `unsaved` gives the text of a file that is open in the editor.
    pub fn add<'a>(
        sources: &mut Sources,
        file: FileId,
        own_path: Option<&Path>,
        unsaved: impl Fn(&Path) -> Option<&'a str>,
    ) -> Companions {
        let (mut paths, mut errors) = (vec![], vec![]);
        for (name, comment) in Settings::read(sources, file).map_or(vec![], |settings| settings.companions) {
            let Some(folder) = own_path.and_then(Path::parent) else {
                errors.push(Diagnostic::at(comment, format!("save this file, so that quod can find {name}")));
                continue;
            };
            let path = resolved(&folder.join(&name));
            if Some(&*path) == own_path || paths.contains(&path) {
                continue;
            }
            match unsaved(&path).map_or_else(|| read(&path), |text| Ok(text.into())) {
                Ok(text) => _ = sources.add(name, &text),
                Err(error) => errors.push(Diagnostic::at(comment, format!("cannot read {name}: {error}"))),
            }
            paths.push(path);
        }
        Companions { paths, errors }
    }
}

fn read(path: &Path) -> io::Result<String> {
    // Reading a pipe or a device might never end.
    match fs::metadata(path)? {
        found if !found.is_file() => Err(io::Error::other("it is not a file")),
        found if found.len() > Sources::MAX_FILE_BYTES => Err(io::ErrorKind::FileTooLarge.into()),
        _ => Ok(String::from_utf8_lossy(&fs::read(path)?).into()),
    }
}
