//! The programs of `corners.txt`, which the generator is unlikely to write, against `run`.

use std::fs;
use std::path::Path;

use serde_json::Value;

use super::jvm;
use crate::Tally;
use crate::common::{command, has_tool};

const HELPERS: &str = "def second[T](a: T, b: T) = b; def same[T](a: T, b: T) = a == b
def ifSame[T](a: T, b: T, yes: T, no: T) = if (a == b) yes else no
def twice[T](x: T)(g: T => T) = g(g(x))
def count(n: Int) = { assert(n < 9); n + 1 }
def which(x: List[Long]) = 1; def which[T](x: T) = 2
var log = 0; def t(k: Int) = { log = log * 10 + k; k }
val z = 1; def isGood(k: Int) = true; object Other { val z = 2; val K = 2 }; object Third { val K = 3 }; import Third._
sealed trait Tree { def g(a: Int, b: Int): Int; def +:(a: Int): Int }
case class Leaf() extends Tree { def g(a: Int, b: Int) = a - b; def +:(a: Int) = a }
case class Fork(x: Int, y: Int) extends Tree { def g(a: Int, b: Int) = b; def +:(a: Int) = 0 }
def tree(k: Int): Tree = Fork(t(k), 0)
class Plain(val a: Int, b: Int) { def sum = a + b }
def larger[T](a: T, b: T)(implicit order: Ordering[T]) = if (order.lt(a, b)) b else a";

#[test]
fn corners_agree_with_the_jvm() {
    if !has_tool("scalac", "-version") {
        return;
    }
    let (folder, mut tally) = (tempfile::tempdir().unwrap(), Tally::default());
    let lines = include_str!("corners.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let corners: Vec<_> = lines.map(|line| line.split_once(' ').unwrap()).collect();
    let home = |index: usize| folder.path().join(format!("programs/c{index}"));
    for (index, (_, body)) in corners.iter().enumerate() {
        let body = body.replace(r"\n", "\n");
        let text = format!("package c{index}\nobject Main {{\n{HELPERS}\ndef e0(n: Int) = {{ {body} }}\n}}");
        fs::create_dir_all(home(index)).unwrap();
        fs::write(home(index).join("Main.scala"), text).unwrap();
    }
    let results = jvm::run(folder.path(), &["e0:16777217".into()]);
    for (index, (mark, body)) in corners.iter().enumerate() {
        let expected = results.get(&format!("c{index}")).map_or("invalid", |scripts| &scripts[0][0]);
        compare(
            &home(index).join("Main.scala"),
            "e0(16777217)",
            &format!("{mark} {body}"),
            expected,
            &mut tally,
        );
    }
    tally.finish();
}

/// `title` starts with `?` if quod may say `unknown`.
pub fn compare(file: &Path, call: &str, title: &str, expected: &str, tally: &mut Tally) {
    let output = command().arg("run").arg(file).args(["--call", call, "--format", "json"]).output().unwrap();
    let document: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
    let result = &document["results"][0];
    match result["verdict"].as_str() {
        Some("unknown") if title.starts_with('?') && expected != "invalid" => tally.count("corners unknown"),
        Some("refuted") if expected == "fails" => tally.count("corners agree"),
        _ if result["result"] == expected => tally.count("corners agree"),
        _ => tally.fault(format!("{call} of `{title}` gives {expected} on the JVM, but {result}")),
    }
}
