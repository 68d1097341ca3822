//! Runs the tests, and names those that were skipped.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::ExitCode;

pub fn run(checkout: &Path, args: &[String]) -> Result<ExitCode, String> {
    let list = checkout.join(format!(".solver/skipped-{}", std::process::id()));
    fs::write(&list, "").map_err(|error| format!("cannot write {}: {error}", list.display()))?;
    let status = crate::cargo_command().arg("test").args(args).env("QUOD_SKIPPED", &list).status();
    let skipped = fs::read_to_string(&list).unwrap_or_default();
    let _ = fs::remove_file(&list);
    let status = status.map_err(|error| format!("cannot run cargo: {error}"))?;
    if !skipped.is_empty() {
        eprintln!("Skipped for want of a tool, which `.ci/run` would install:");
        skipped.lines().collect::<BTreeSet<_>>().iter().for_each(|line| eprintln!("  {line}"));
    }
    Ok(if status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
