//! Gathers what the playground serves and is not in this folder: the editor, and the examples.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    fs::write(out.join("ace.js"), mdbook::theme::playground_editor::ACE_JS)?;
    let mut examples = vec![];
    for command in ["bounds", "peephole", "async", "prob"] {
        let folder = Path::new("../../examples").join(command);
        println!("cargo::rerun-if-changed={}", folder.display());
        for entry in fs::read_dir(folder)? {
            let name = entry?.file_name().to_string_lossy().into_owned();
            if [".scala", ".opt", ".ll"].iter().any(|ending| name.ends_with(ending)) {
                let text = fs::read_to_string(Path::new("../../examples").join(command).join(&name))?;
                examples.push((command, name, text));
            }
        }
    }
    examples.sort();
    fs::write(out.join("examples.rs"), format!("&{examples:?}"))
}
