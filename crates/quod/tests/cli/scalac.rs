//! Every example, and a call of each member of the prelude, compiles with `library/quod.scala`, and gives on the JVM
//! what `quod run` gives.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use quod_ir::{ExprKind, Op};
use quod_report::Sources;
use serde_json::Value;

use crate::common::{checkout, jvm};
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
    ("Contracts", &["count(List(3, 1))", "lemma(1)", "wrong(0)", "wrong(1)"]),
];

const FIXTURES: &str = "crates/quod/tests/cli/fixtures";

fn examples(folder: &str) -> Vec<PathBuf> {
    let paths =
        fs::read_dir(checkout().join("examples").join(folder)).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "scala")).collect()
}

fn by_quod(object: &str, call: &str) -> String {
    let folder = if ["Contracts", "Library"].contains(&object) { FIXTURES } else { "examples/bounds" };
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

/// Writes a `Main` that prints the result of each call, and then runs `last`.
fn write_main(folder: &Path, calls: &[(&str, &str)], last: &str) -> PathBuf {
    let show = |(object, call): &(&str, &str)| {
        format!("println(scala.util.Try {{ import {object}._; {call} }}.getOrElse(\"fails\"))\n")
    };
    let shown: String = calls.iter().map(show).collect();
    let main = format!(
        "import quod.lang.List\nobject Main {{ def main(args: Array[String]): Unit = {{\n{shown}{last}\n}} }}"
    );
    let path = folder.join("Main.scala");
    fs::write(&path, main).unwrap();
    path
}

/// Runs `Main`, and returns the results, which are those of `quod run` too.
fn agreed_results(classes: &Path, calls: &[(&str, &str)]) -> Vec<String> {
    let printed = jvm("scala", classes, &["Main"], &[]);
    assert_eq!(printed.lines().count(), calls.len());
    for ((object, call), on_jvm) in calls.iter().zip(printed.lines()) {
        assert_eq!(on_jvm, by_quod(object, call), "{object}.{call}");
    }
    printed.lines().map(String::from).collect()
}

/// As in `log2` and `List.zip`.
fn prelude_members() -> Vec<String> {
    let text = fs::read_to_string(checkout().join("crates/scala/library/prelude.scala")).unwrap();
    let name_after = |line: &str, keyword: &str| {
        let mut words = line.split(' ').skip_while(|word| *word != keyword);
        let word = words.nth(1)?.split(['[', '(']).next()?;
        Some(if word.starts_with(char::is_alphabetic) { word.trim_end_matches(':') } else { word }.to_owned())
    };
    let (mut class, mut members) = (None, vec![]);
    for line in text.lines().filter(|line| !line.is_empty() && !line.trim_start().starts_with("//")) {
        if !line.starts_with(' ') {
            class = name_after(line, "class");
        }
        let is_local = line.starts_with(if class.is_some() { "   " } else { " " });
        let name = name_after(line, "def").or(name_after(line, "val")).filter(|_| !is_local);
        members
            .extend(name.map(|name| class.as_ref().map_or(name.clone(), |class| format!("{class}.{name}"))));
    }
    members
}

#[test]
fn every_member_of_the_prelude_agrees_with_the_jvm() {
    let fixture = checkout().join(FIXTURES).join("Library.scala");
    let mut sources = Sources::default();
    let file = sources.add("Library.scala", fs::read_to_string(&fixture).unwrap());
    let program = quod_scala::compile(&mut sources, &[file]).unwrap();
    let cases: Vec<_> =
        program.functions.iter().filter(|case| case.declared && case.params.is_empty()).collect();
    let must_fail = |name: &str| name.ends_with("Fails");

    let mut called = BTreeSet::new();
    for body in cases.iter().filter(|case| !must_fail(&case.name)).flat_map(|case| &case.body) {
        body.walk(&mut |expr| {
            if let ExprKind::Op(Op::Call(callee), _) = expr.kind
                && program[callee].span.file != file
            {
                called.insert(program[callee].name.clone());
            }
        });
    }
    assert_eq!(called, prelude_members().into_iter().collect(), "call each member in {}", fixture.display());

    if !crate::has_tool("scalac", "-version") {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let calls: Vec<_> = cases.iter().map(|case| ("Library", case.name.as_str())).collect();
    let files = [checkout().join("library/quod.scala"), fixture, write_main(folder.path(), &calls, "")];
    jvm("scalac", folder.path(), &[], &files);
    for ((_, name), result) in calls.iter().zip(agreed_results(folder.path(), &calls)) {
        assert_eq!(result == "fails", must_fail(name), "{name}");
    }
}

#[test]
fn the_examples_compile_and_agree_with_quod_run() {
    if !crate::has_tool("scalac", "-version") {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let (classes, fixtures) = (folder.path(), checkout().join(FIXTURES));
    let calls: Vec<(&str, &str)> =
        CALLS.iter().flat_map(|&(object, calls)| calls.iter().map(move |&call| (object, call))).collect();
    let main = write_main(classes, &calls, "Runtime.check()");
    let own = vec![main, fixtures.join("Contracts.scala"), fixtures.join("Runtime.scala")];

    jvm(
        "scalac",
        classes,
        &["-feature", "-deprecation", "-Xfatal-warnings"],
        &[checkout().join("library/quod.scala")],
    );
    // Apart, since two folders have an object of the same name.
    jvm("scalac", classes, &[], &examples("prob"));
    jvm("scalac", classes, &[], &[examples("bounds"), examples("async"), own].concat());
    agreed_results(classes, &calls);
}
