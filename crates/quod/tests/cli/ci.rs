//! SARIF, and folders as arguments.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::{command, quod};

/// The standard's schema, from the sources of a crate that cargo downloads and never builds.
static SCHEMA: LazyLock<PathBuf> = LazyLock::new(|| {
    let output = Command::new(env!("CARGO")).args(["metadata", "--format-version", "1"]).output().unwrap();
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let package =
        metadata["packages"].as_array().unwrap().iter().find(|package| package["name"] == "serde-sarif");
    Path::new(package.unwrap()["manifest_path"].as_str().unwrap()).with_file_name("src/schema.json")
});

/// The exit status and the log's one run, after a check against the schema if Debian's validator is installed.
fn sarif(folder: &Path, args: &[&str]) -> (i32, Value) {
    const VALIDATOR: &str = "/usr/bin/jsonschema";
    let output = command().current_dir(folder).args(args).args(["--format", "sarif"]).output().unwrap();
    if crate::has_tool(VALIDATOR, "--version") {
        let log = tempfile::NamedTempFile::new().unwrap();
        fs::write(&log, &output.stdout).unwrap();
        let validated =
            Command::new(VALIDATOR).arg("--instance").arg(log.path()).arg(&*SCHEMA).output().unwrap();
        assert!(validated.status.success(), "{}", String::from_utf8_lossy(&validated.stderr));
    }
    let mut log: Value = serde_json::from_slice(&output.stdout).unwrap();
    (output.status.code().unwrap(), log["runs"][0].take())
}

fn examples() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples")
}

#[test]
fn every_analysis_gives_valid_sarif() {
    for (args, status, rule, level) in [
        (&["bounds", "bounds/Mistakes.scala"][..], 1, "steps", "error"),
        (&["peephole", "peephole/wrong.opt"], 1, "refinement", "error"),
        (&["async", "async/Search.scala"], 1, "safety", "error"),
        (&["prob", "prob/Checkout.scala", "--entry", "midpoint"], 0, "failure", "none"),
    ] {
        let (found, run) = sarif(&examples(), args);
        let first = &run["results"][0];
        assert_eq!((found, &first["ruleId"], &first["level"]), (status, &json!(rule), &json!(level)));
        assert_eq!(first["locations"][0]["physicalLocation"]["artifactLocation"]["uri"], args[1]);
    }
    let (status, run) = sarif(&examples(), &["async", "async/SearchFixed.scala"]);
    assert_eq!((status, &run["results"], &run["properties"]["proved"]), (0, &json!([]), &json!(1)));
}

#[test]
fn hostile_names_stay_text() {
    let folder = tempfile::tempdir().unwrap();
    let name = r#"<script>"'\ {0} [a](b)"#;
    fs::write(folder.path().join("a:b #é.opt"), format!("Name: {name}\n%r = add %x, 1\n=>\n%r = %x\n"))
        .unwrap();
    let result = &sarif(folder.path(), &["peephole", "."]).1["results"][0];
    let text = result["message"]["text"].as_str().unwrap();
    assert!(text.starts_with(r#"refuted <script>"'\ {{0}} [a] (b): "#), "{text}");
    assert_eq!(result["locations"][0]["logicalLocations"][0]["name"], name);
    assert_eq!(
        result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"],
        "a%3Ab%20%23%C3%A9.opt"
    );
}

#[test]
fn bad_input_is_in_the_log() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("A.scala"), "object A {\r\n/*😀*/ def f = nope\r\n}").unwrap();
    let (status, run) = sarif(folder.path(), &["bounds", "A.scala"]);
    let region = json!({"startLine": 2, "startColumn": 16, "endLine": 2, "endColumn": 20});
    assert_eq!((status, &run["results"][0]["locations"][0]["physicalLocation"]["region"]), (2, &region));
    let invocation = &sarif(folder.path(), &["bounds", "B.scala"]).1["invocations"][0];
    assert_eq!(invocation["executionSuccessful"], false);
    assert!(
        invocation["toolExecutionNotifications"][0]["message"]["text"].as_str().unwrap().contains("B.scala")
    );
}

fn files_in(args: &[&str]) -> Vec<String> {
    let ran = quod(&[args, &["--format", "json"]].concat());
    let answer: Value = serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{}", ran.stderr));
    let name = |result: &Value| result["file"].as_str().unwrap().rsplit('/').next().unwrap().to_owned();
    let mut files: Vec<String> = answer["results"].as_array().unwrap().iter().map(name).collect();
    files.dedup();
    files
}

#[test]
fn a_folder_stands_for_its_files() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().to_str().unwrap();
    let empty = quod(&["bounds", root]);
    assert!(empty.status == 2 && empty.stderr.contains("there is no .scala file"), "{}", empty.stderr);
    let pair = "define i8 @src(i8 %x) {\nret i8 %x\n}\ndefine i8 @tgt(i8 %x) {\nret i8 %x\n}\n";
    let net = "vars p\nrules p >= 1 -> p' = p - 1;\ninit p = 1\ntarget p >= 2\n";
    for (name, text) in [
        ("B.scala", "object B { def g(): BigInt = A.f() }"),
        ("A/A.scala", "object A { def f(): BigInt = { 1 } ensuring (res => res <= ?) }"),
        (".git/C.scala", "broken"),
        ("quod.scala", "broken"),
        ("a.ll", pair),
        ("b.ll", pair),
        ("other.ll", "define void @f() {\nret void\n}\n"),
        ("c.opt", "%r = add %x, 0\n=>\n%r = %x\n"),
        ("m.spec", net),
        ("n.spec", net),
    ] {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    std::os::unix::fs::symlink(root, folder.path().join("cycle")).unwrap();
    assert_eq!(files_in(&["bounds", root, &format!("{root}/B.scala"), "--fix"]), ["A.scala", "B.scala"]);
    assert!(fs::read_to_string(folder.path().join("A/A.scala")).unwrap().contains("res <= 1"));
    assert_eq!(files_in(&["peephole", root]), ["a.ll", "b.ll", "c.opt"]);
    assert_eq!(files_in(&["net", root]), ["m.spec", "n.spec"]);
    assert_eq!(quod(&["net", root, "--certificate", &format!("{root}/c.json")]).status, 2);
    assert_eq!(files_in(&["count", "examples/count"]), ["change.latte", "triangles.latte"]);
}
