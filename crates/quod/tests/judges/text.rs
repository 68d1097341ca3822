//! `quod prob` on `Byte`, `Char` and `String`, against running every input on the JVM.

use std::fs;

use quod_math::Rational;
use serde_json::Value;

use crate::common::{has_tool, jvm, quod};

const PROGRAM: &str = include_str!("text.scala");
const HARNESS: &str = r#"object Main {
  def all(length: Int): Seq[String] =
    if (length == 0) Seq("") else for (s <- all(length - 1); c <- Text.First to Text.Last) yield s + c.toChar
  def fails(f: String => Unit, s: String) = try { f(s); false } catch { case _: Throwable => true }
  def count(f: String => Unit) = println((0 to 3).map(n => all(n).count(fails(f, _)) + "/" + all(n).size).mkString(" "))
  def main(args: Array[String]): Unit = { CALLS }
}"#;

#[test]
fn strings_fail_as_often_as_on_the_jvm() {
    if !has_tool("scalac", "-version") {
        return;
    }
    let entries = Vec::from_iter(PROGRAM.split("  def ").skip(1).filter_map(|rest| rest.split('(').next()));
    let calls: String = entries.iter().map(|entry| format!("count(Text.{entry}); ")).collect();
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("Text.scala");
    fs::write(&file, PROGRAM).unwrap();
    fs::write(folder.path().join("Main.scala"), HARNESS.replace("CALLS", &calls)).unwrap();
    jvm("scalac", folder.path(), &["Text.scala", "Main.scala"], &[]);
    let counts = jvm("scala", folder.path(), &["Main"], &[]);
    assert_eq!(counts.lines().count(), entries.len());
    for (entry, shares) in entries.into_iter().zip(counts.lines()) {
        let add = |sum, share: &str| sum + share.parse::<Rational>().unwrap();
        let truth = shares.split(' ').fold(Rational::ZERO, add) / Rational::from(4);
        for method in ["paths", "states", "runs", "diagrams"] {
            let options = "--len s=0..3 --range s=43..57 --precision 0 --format json".split(' ');
            let start = ["prob", file.to_str().unwrap(), "--entry", entry, "--method", method];
            let ran = quod(&Vec::from_iter(start.into_iter().chain(options)));
            let result = serde_json::from_str::<Value>(&ran.stdout).expect(&ran.stderr)["results"][0].take();
            assert_eq!(result["exact"], truth.to_string(), "{entry} by {method}: {result}");
            let lines = result["failures"].as_array().unwrap();
            assert!(lines.iter().all(|line| line["example"].is_object()), "{entry} by {method}: {result}");
        }
    }
}

#[test]
fn what_versions_of_scala_disagree_on_is_left_open() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("Text.scala");
    for (claim, length) in
        [("reverse.head == s.last", "s=2"), ("tail.isEmpty", "s=0"), ("init.isEmpty", "s=0")]
    {
        fs::write(&file, format!("object Text {{ def f(s: String): Unit = assert(s.{claim}) }}")).unwrap();
        let options = ["--entry", "f", "--len", length, "--at-most", "0", "--timeout", "3"];
        let ran = quod(&[&["prob", file.to_str().unwrap()], &options[..]].concat());
        assert!(ran.stdout.contains("unknown"), "{claim}: {}{}", ran.stdout, ran.stderr);
    }
}
