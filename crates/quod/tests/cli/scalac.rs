//! Every example compiles with `library/quod.scala`, and gives on the JVM what `quod run` gives.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::quod;

/// An object, and calls of its methods.
const CALLS: &[(&str, &[&str])] = &[
    ("BraunTree", &["add(2, add(3, add(1, Leaf)))", "add(1, Node(Leaf, 0, Node(Leaf, 0, Leaf)))"]),
    ("Gcd", &["gcd(1071, 462)", "power(-3, 101)", "gcd(1, 2)"]),
    ("InsertionSort", &["sort(List(3, -1, 2))"]),
    ("KthMinimum", &["kth(List(5, 3, 9, 1), 2)", "kth(List(5), 2)"]),
    ("MergeSort", &["sort(List(5, 3, 9, 1, 3))"]),
    ("Mistakes", &["sumRange(3, 10)", "middle(2000000000, 2000000002)"]),
    (
        "RealTimeQueue",
        &[
            "dequeue(enqueue(enqueue(enqueue(enqueue(empty, 1), 2), 3), 4)).back",
            "length(enqueue(empty, 1).front)",
        ],
    ),
    ("Squares", &["square(12)"]),
    ("Stairs", &["climb(12)"]),
    (
        "Library",
        &["slices(2)", "slices(-1)", "slices(9)", "edits(1)", "edits(5)", "folds", "searches", "options"],
    ),
    ("Library", &["numbers(-7)", "numbers(65)", "count(items)", "lemma(1)", "wrong(0)", "wrong(1)"]),
];

fn checkout() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn jvm(tool: &str, classes: &Path, args: &[&str], files: &[PathBuf]) -> String {
    let mut command = Command::new(tool);
    // Short runs are quicker without the optimising compiler.
    command.env("JAVA_OPTS", "-Xmx512m -XX:TieredStopAtLevel=1 -XX:+UseSerialGC").current_dir(classes);
    let output = command.args(["-nobootcp", "-cp", "."]).args(args).args(files).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn examples(folder: &str) -> Vec<PathBuf> {
    let paths =
        fs::read_dir(checkout().join("examples").join(folder)).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "scala")).collect()
}

fn by_quod(object: &str, call: &str) -> String {
    let folder = if object == "Library" { "crates/quod/tests/cli/fixtures" } else { "examples/bounds" };
    let file = format!("{folder}/{object}.scala");
    let ran = quod(&["run", &file, "--call", call, "--assume", "shared-lazy-vals", "--format", "json"]);
    let answer: Value =
        serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{call}: {}", ran.stderr));
    match ran.status {
        0 => answer["results"][0]["result"].as_str().unwrap().replace(' ', "").replace("()", ""),
        1 => "fails".into(),
        _ => panic!("{call}: {}", ran.stdout),
    }
}

#[test]
fn the_examples_compile_and_agree_with_quod_run() {
    if !crate::has_tool("scalac", "-version") {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let (classes, fixtures) = (folder.path(), checkout().join("crates/quod/tests/cli/fixtures"));
    let calls: Vec<(&str, &str)> =
        CALLS.iter().flat_map(|&(object, calls)| calls.iter().map(move |&call| (object, call))).collect();
    let show = |(object, call): &(&str, &str)| {
        format!("println(scala.util.Try {{ import {object}._; {call} }}.getOrElse(\"fails\"))\n")
    };
    let shown: String = calls.iter().map(show).collect();
    let main = format!(
        "import quod.lang.List\nobject Main {{ def main(args: Array[String]): Unit = {{\n{shown}Runtime.check()\n}} }}"
    );
    fs::write(classes.join("Main.scala"), main).unwrap();
    let own =
        vec![classes.join("Main.scala"), fixtures.join("Library.scala"), fixtures.join("Runtime.scala")];

    jvm(
        "scalac",
        classes,
        &["-feature", "-deprecation", "-Xfatal-warnings"],
        &[checkout().join("library/quod.scala")],
    );
    // Apart, since two folders have an object of the same name.
    jvm("scalac", classes, &[], &examples("prob"));
    jvm("scalac", classes, &[], &[examples("bounds"), examples("async"), own].concat());
    let printed = jvm("scala", classes, &["Main"], &[]);

    assert_eq!(printed.lines().count(), calls.len());
    for ((object, call), on_jvm) in calls.into_iter().zip(printed.lines()) {
        assert_eq!(on_jvm, by_quod(object, call), "{object}.{call}");
    }
}
