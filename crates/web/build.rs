//! Gathers what the playground serves and is not in this folder: the editor, and the examples.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, io};

/// Cargo fetches every dependency to describe it, also one that no target builds.
fn mdbook_sources() -> io::Result<PathBuf> {
    let mut cargo = Command::new(env::var_os("CARGO").expect("cargo sets it"));
    let output = cargo.args(["metadata", "--format-version=1"]).stderr(Stdio::inherit()).output()?;
    let metadata: serde_json::Value = serde_json::from_slice(&output.stdout)?;
    let mut packages = metadata["packages"].as_array().into_iter().flatten();
    let manifest = packages
        .find(|package| package["name"] == "mdbook")
        .and_then(|found| found["manifest_path"].as_str());
    manifest
        .map(|path| Path::new(path).with_file_name(""))
        .ok_or_else(|| io::Error::other("cargo lists no mdbook"))
}

fn main() -> io::Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    fs::copy(mdbook_sources()?.join("src/front-end/playground_editor/ace.js"), out.join("ace.js"))?;
    let mut examples = vec![];
    for folder in ["bounds", "infer", "peephole", "async", "event-loops", "prob"] {
        let command = folder.replace("infer", "bounds").replace("event-loops", "async");
        let folder = Path::new("../../examples").join(folder);
        println!("cargo::rerun-if-changed={}", folder.display());
        for entry in fs::read_dir(&folder)? {
            let name = entry?.file_name().to_string_lossy().into_owned();
            if [".scala", ".opt", ".ll", ".rs", ".c"].iter().any(|ending| name.ends_with(ending)) {
                let text = fs::read_to_string(folder.join(&name))?;
                examples.push((command.clone(), name, text));
            }
        }
    }
    examples.sort();
    fs::write(out.join("examples.rs"), format!("&{examples:?}"))
}
