//! `--memory` holds for the whole process, as the kernel counts it.

use std::fs;
use std::process::Command;

use serde_json::Value;

const LIMIT_MB: u64 = 100;

/// The results, and the most megabytes that quod held. GNU time measures it, since the peak of a child of this
/// process would start at this process's own.
fn run_cramped(command: &str, files: &[(&str, String)], options: &[&str]) -> (Vec<Value>, u64) {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    let output = Command::new("time")
        .args(["--quiet", "--format", "%M", env!("CARGO_BIN_EXE_quod"), command])
        .args(files.iter().map(|file| file.0))
        .args(["--format", "json", "--timeout", "100000", "--memory", &LIMIT_MB.to_string()])
        .args(options)
        .current_dir(&folder)
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(3), "{output:?}");
    let kilobytes: u64 = String::from_utf8(output.stderr).unwrap().trim().parse().unwrap();
    let mut document: Value = serde_json::from_slice(&output.stdout).unwrap();
    (serde_json::from_value(document["results"].take()).unwrap(), kilobytes >> 10)
}

/// A token in every other place of a ring, each of which can move on.
fn ring(places: usize) -> String {
    let each =
        |part: &dyn Fn(usize) -> String, between| (0..places).map(part).collect::<Vec<_>>().join(between);
    let rule = |p| format!("p{p} >= 1 -> p{p}' = p{p} - 1, p{q}' = p{q} + 1;", q = (p + 1) % places);
    let (names, start) = (each(&|p| format!("p{p}"), " "), each(&|p| format!("p{p} = {}", p % 2), ", "));
    format!("vars {names}\nrules {}\ninit {start}\n", each(&rule, "\n"))
}

fn assert_stopped_by_memory(result: &Value, property: &str, peak_mb: u64) {
    assert_eq!((&result["property"], &result["verdict"]), (&property.into(), &"unknown".into()));
    assert!(result["reason"].as_str().unwrap().contains("--memory"), "{result}");
    assert!(peak_mb <= LIMIT_MB * 12 / 10, "{peak_mb} MB");
}

#[test]
fn a_search_gives_up_and_the_next_question_is_answered() {
    if !crate::has_tool("time", "--version") {
        return;
    }
    let program = "object A { def grow(n: BigInt): BigInt = 1 + grow(n + 1) }";
    let (results, peak) = run_cramped("run", &[("A.scala", program.into())], &["--call", "grow(0)"]);
    assert_stopped_by_memory(&results[0], "result", peak);

    // With a reset, weights give no bounds, and every marking must be listed.
    let wide = ring(8000).replace("rules ", "rules p0 >= 1 -> p1' = p2, p2' = p1, p0' = 0;");
    let nets = [("wide.spec", wide), ("small.spec", ring(4))];
    let (results, peak) = run_cramped("net", &nets, &["--check", "bounded"]);
    assert_stopped_by_memory(&results[0], "bounded", peak);
    assert_eq!(results[1]["verdict"], "proved");
}

#[test]
fn an_input_too_large_to_hold_ends_the_run_and_keeps_the_results_before_it() {
    if !crate::has_tool("time", "--version") {
        return;
    }
    let nets = [("small.spec", ring(4)), ("large.spec", ring(500_000))];
    let (results, peak) = run_cramped("net", &nets, &["--check", "bounded"]);
    assert_eq!((&results[0]["verdict"], &results[1]["file"]), (&"proved".into(), &"large.spec".into()));
    assert_stopped_by_memory(&results[1], "limit", peak);
}
