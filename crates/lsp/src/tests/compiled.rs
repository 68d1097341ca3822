//! Rust, which is checked as it is saved.

use std::fs;
use std::path::Path;

use quod_driver::{Cache, Request};
use quod_report::Sources;

use super::Session;

const TEXT: &str = "pub fn callee(n: usize) -> usize {
    (0..n).fold(0, |sum, at| sum ^ at)
}
pub fn caller(v: &[usize], n: usize) -> usize {
    for _ in 0..n { callee(n); }
    v[0]
}
pub fn apart(f: fn() -> bool) { while f() {} }
";

/// How many functions were analysed, and the hints.
fn save(cache: &mut Cache, path: &Path, text: &str) -> (usize, Vec<String>) {
    fs::write(path, text).unwrap();
    let (checked, view) = Session::new(cache).check(path.to_str().unwrap(), text);
    assert_eq!(view.diagnostics().len(), 0);
    let hints = view.hints(0..=99).into_iter();
    let show = |hint: serde_json::Value| {
        format!("{} {} {}", hint["position"]["line"], hint["label"], hint["tooltip"])
    };
    (checked.analysed, hints.map(show).collect())
}

#[test]
fn a_save_checks_only_what_it_can_have_changed() {
    let (folder, mut cache) = (tempfile::tempdir().unwrap(), Cache::default());
    let path = folder.path().join("a.rs");
    let (analysed, hints) = save(&mut cache, &path, TEXT);
    assert_eq!(analysed, 3);
    assert!(
        hints[1].starts_with(r#"3 "O(n^2)" "`callee` at line 5"#) && hints[2].contains("no bound found"),
        "{hints:?}"
    );
    let edits = [
        (format!("// é\r\n\n{TEXT}"), 0),
        (TEXT.replace("(0..n).fold", "(0..9).fold"), 2),
        (TEXT.replace("    for _", "\n    for _"), 1),
        (TEXT.replace("while f()", "if f()"), 1),
    ];
    for (text, changed) in edits {
        assert_eq!(
            save(&mut cache, &path, &text),
            (changed, save(&mut Cache::default(), &path, &text).1),
            "{text}"
        );
    }
    assert_eq!(Session::new(&mut cache).check(path.to_str().unwrap(), TEXT).1.hints(0..=99).len(), 0);
}

#[test]
fn a_package_is_built_only_once_that_is_allowed() {
    let folder = tempfile::tempdir().unwrap();
    let (path, mut sources) = (folder.path().join("lib.rs"), Sources::default());
    fs::write(&path, TEXT).unwrap();
    fs::write(folder.path().join("Cargo.toml"), "[package]").unwrap();
    let file = sources.add(path.to_str().unwrap(), TEXT);
    assert!(Request::of_document(&sources, file, false).unwrap_err().hint.unwrap().contains("--build"));
    assert!(format!("{:?}", Request::of_document(&sources, file, true).unwrap()).contains("Cargo.toml"));
}
