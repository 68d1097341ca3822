//! Generated C and Rust, compiled and run natively, against `quod run` and `quod bounds`.

mod bounds;
mod c;
pub mod grammar;
mod lifted;
mod prob;
mod rust;

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use serde_json::Value;

use crate::common::{has_tool, quod, succeed};
use crate::{Tally, seeds};

const CLANGS: [&str; 3] = ["clang-14", "clang-19", "clang-22"];
const CALLS: u64 = 4;
const SANITISED: &str =
    "-w -O1 -fsanitize=signed-integer-overflow,shift,integer-divide-by-zero,float-cast-overflow,array-bounds
        -fsanitize-trap=all -DMAIN -lm -o";
const CHECKED: [&str; 4] = ["--edition=2021", "--cap-lints=allow", "-Coverflow-checks=on", "-o"];

fn inputs(seed: u64) -> impl Iterator<Item = u64> {
    (0..CALLS).map(move |call| call * call * 1_000_003 + seed % 7)
}

fn run(file: &Path, call: &str, options: &[&str]) -> Value {
    let ran = quod(&[&["run", file.to_str().unwrap(), "--call", call, "--format", "json"], options].concat());
    let document: Value =
        serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{call}: {}", ran.stderr));
    document["results"][0].clone()
}

fn natively(binary: &Path, input: u64) -> (Output, String) {
    let output = Command::new(binary).arg(input.to_string()).env_remove("RUST_BACKTRACE").output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout).trim_end().into();
    (output, printed)
}

/// The program counts its own loops and recursive calls, so the cost is judged too.
#[test]
fn c_gives_the_result_the_cost_and_the_faults_of_a_sanitised_build() {
    if !CLANGS.iter().all(|clang| has_tool(clang, "--version")) {
        return;
    }
    let (mut folder, mut tally) = (tempfile::tempdir().unwrap(), Tally::default());
    for seed in seeds(24) {
        let (file, clang) = (folder.path().join(format!("p{seed}.c")), CLANGS[seed as usize % CLANGS.len()]);
        fs::write(&file, c::generate(seed, &[])).unwrap();
        succeed(
            Command::new(clang).arg(&file).args(SANITISED.split_whitespace()).arg(file.with_extension("")),
        );
        for input in inputs(seed) {
            let ((output, printed), result) = (
                natively(&file.with_extension(""), input),
                run(&file, &format!("entry({input})"), &["--clang", clang]),
            );
            let agrees = match printed.split_once(' ').filter(|_| output.status.success()) {
                Some((hash, ticks)) => {
                    tally.count("C calls return");
                    result["result"] == format!("{{.hash = {hash}, .ticks = {ticks}}}")
                        && result["cost"]["steps"] == ticks.parse::<u64>().unwrap()
                }
                None => {
                    tally.count("C calls are undefined");
                    result["failure"]["kind"] == "undefined-behaviour"
                }
            };
            if !agrees {
                tally.fault(format!(
                    "{}, {clang}, {input}: natively {} `{printed}`, but {result}",
                    file.display(),
                    output.status
                ));
            }
        }
    }
    folder.disable_cleanup(tally.has_faults());
    tally.finish();
    assert!(tally.total("C calls return") >= 20 && tally.total("C calls are undefined") >= 1);
}

/// The result is compared as `Debug` writes it, and a panic by its message.
#[test]
fn rust_gives_the_result_or_the_panic_of_a_native_build() {
    let (mut folder, mut tally) = (tempfile::tempdir().unwrap(), Tally::default());
    for seed in seeds(6) {
        let file = folder.path().join(format!("p{seed}.rs"));
        fs::write(&file, rust::generate(seed)).unwrap();
        succeed(Command::new("rustc").args(CHECKED).arg(file.with_extension("")).arg(&file));
        for input in inputs(seed) {
            let ((output, printed), result) =
                (natively(&file.with_extension(""), input), run(&file, &format!("entry({input})"), &[]));
            let errors = String::from_utf8_lossy(&output.stderr);
            let agrees = if output.status.success() {
                tally.count("Rust calls return");
                result["result"] == printed
            } else {
                tally.count("Rust calls panic");
                let (place, message) = (errors.lines().nth(1).unwrap(), errors.lines().nth(2).unwrap());
                let is_on_its_line = place.contains("/rustc/")
                    || place.contains(&format!(".rs:{}:", result["failure"]["line"]));
                result["failure"]["message"] == message && is_on_its_line
            };
            if !agrees {
                tally.fault(format!(
                    "{}, {input}: natively `{printed}` {errors}, but {result}",
                    file.display()
                ));
            }
        }
    }
    folder.disable_cleanup(tally.has_faults());
    tally.finish();
    assert!(tally.total("Rust calls return") >= 4);
}
