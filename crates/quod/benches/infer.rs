//! `quod bounds` on Cargo packages and on folders of C: how many functions get a bound, and the CPU time that this takes
//! beside an optimised build of the same code.

mod common;

use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::Duration;

use serde_json::Value;

const LIMIT: Duration = Duration::from_secs(1200);

/// The CPU time of a build from nothing.
fn build_seconds(input: &Path, scratch: &Path) -> f64 {
    let mut command;
    if input.join("Cargo.toml").is_file() {
        command = Command::new("cargo");
        command.current_dir(input).args(["build", "--release", "--target-dir"]).arg(scratch);
    } else {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        command = Command::new("sh");
        command.current_dir(scratch).arg("-c");
        command.arg(format!("printf '%s\\0' \"$@\" | xargs -0 -n 1 -P {cores} clang-22 -O2 -c")).arg("sh");
        command.args(if input.is_dir() { common::files(input, "c") } else { vec![input.into()] });
    }
    let built = common::measure(&mut command, LIMIT);
    assert_eq!(built.status, Some(0), "{command:?}");
    built.cpu_seconds
}

fn main() -> ExitCode {
    let inputs = common::arguments();
    if inputs.is_empty() {
        eprintln!("usage: cargo xtask bench infer PACKAGE_OR_C...");
        return ExitCode::from(2);
    }
    println!("| input | functions bounded | of those with a loop or a recursion | quod | a build | memory |");
    for name in inputs {
        let (input, scratch) =
            (common::from_checkout(&name), tempfile::tempdir().expect("a temporary folder"));
        let build = build_seconds(&input, scratch.path());
        let mut quod = common::quod();
        quod.env("XDG_CACHE_HOME", scratch.path()).arg("bounds").arg(&input).args(["--format", "json"]);
        let ran = common::measure(&mut quod, LIMIT);
        let json: Value = serde_json::from_str(&ran.stdout).expect("quod gives results");
        let results = json["results"].as_array().into_iter().flatten().filter(|it| it["property"] == "steps");
        let share = |results: Vec<&Value>| {
            format!("{} of {}", results.iter().filter(|it| it["verdict"] == "proved").count(), results.len())
        };
        println!(
            "| {name} | {} | {} | {:.1} s | {build:.1} s | {:.0} MB |",
            share(results.clone().collect()),
            share(results.filter(|it| it["repeats"] == true).collect()),
            ran.cpu_seconds,
            ran.peak_megabytes
        );
    }
    ExitCode::SUCCESS
}
