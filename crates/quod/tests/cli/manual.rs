//! Runs each `$ quod ...` in the README and the manual, and compares its output with the lines below it.

use std::fs;
use std::path::Path;
use std::process::Command;

/// A line `...` stands for any number of lines.
fn matches(expected: &[&str], actual: &[&str]) -> bool {
    match expected.split_first() {
        None => actual.is_empty(),
        Some((line, rest)) if line.trim() == "..." => {
            (0..=actual.len()).any(|skipped| matches(rest, &actual[skipped..]))
        }
        Some((line, rest)) => {
            actual.first().map(|first| first.trim_end()) == Some(line.trim_end())
                && matches(rest, &actual[1..])
        }
    }
}

#[test]
fn every_command_prints_what_the_manual_shows() {
    let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let docs = fs::read_dir(checkout.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = docs
        .filter(|path| path.extension().is_some_and(|extension| extension == "md"))
        .chain([checkout.join("README.md")]);
    let binaries = Path::new(env!("CARGO_BIN_EXE_quod")).parent().unwrap().display();
    let (mut commands, mut mismatches) = (0, vec![]);
    for page in pages {
        // Commands may write files, so they run in a folder that only links to the examples.
        let folder = tempfile::tempdir().unwrap();
        std::os::unix::fs::symlink(checkout.join("examples"), folder.path().join("examples")).unwrap();
        let text = fs::read_to_string(&page).unwrap();
        let blocks = text.split("```console").skip(1).map(|block| block.split("\n```").next().unwrap());
        for session in blocks.flat_map(|block| block.split("\n$ ").skip(1)) {
            let lines: Vec<&str> = session.trim_end().lines().collect();
            let script = format!("PATH='{binaries}':$PATH; exec 2>&1; {}", lines[0]);
            let output =
                Command::new("sh").args(["-c", &script]).current_dir(folder.path()).output().unwrap();
            let actual = String::from_utf8_lossy(&output.stdout);
            commands += 1;
            if !matches(&lines[1..], &actual.trim_end().lines().collect::<Vec<_>>()) {
                mismatches.push(format!("{}: $ {}\n{actual}", page.display(), lines[0]));
            }
        }
    }
    assert!(commands > 20 && mismatches.is_empty(), "{}", mismatches.join("\n"));
}
