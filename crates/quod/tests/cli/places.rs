//! Programs of several files: a line in another file is cited with that file's name, and namesakes are kept apart.

use std::fs;

use crate::command;

fn output(args: &[&str], main: &str, other: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("Main.scala"), main).unwrap();
    fs::write(folder.path().join("Other.scala"), other).unwrap();
    let output = command().current_dir(&folder).args(args).args(["Main.scala", "Other.scala"]).output();
    String::from_utf8(output.unwrap().stdout).unwrap()
}

#[test]
fn in_a_schedule() {
    let main = "import quod.tasks._\nobject Main { def main(): Unit = async(Other.fail()) }";
    let other = "object Other {\n\n  def fail(): Unit =\n    assert(false)\n}";
    let text = output(&["async"], main, other);
    for part in ["line 2: posts", "fail(), Other.scala:3", "Other.scala:4: fails"] {
        assert!(text.contains(part), "{text}");
    }
    let json: serde_json::Value = output(&["async", "--format", "json"], main, other).parse().unwrap();
    let (result, turn) = (&json["results"][0], &json["results"][0]["trace"][1]);
    assert_eq!(
        [&result["failure"], turn, &turn["actions"][0]].map(|place| &place["file"]),
        ["Other.scala"; 3]
    );
}

#[test]
fn in_the_reason_for_no_proof() {
    let main = "object Main { def spin(n: BigInt): BigInt = Other.again(n) }";
    let other = "object Other {\n\n  @inline def again(n: BigInt): BigInt = Main.spin(n + 1)\n}";
    let text = output(&["bounds"], main, other);
    assert!(text.contains("the call at Other.scala:3"), "{text}");
}

#[test]
fn an_object_is_not_its_namesake_in_another_package() {
    let main = "package app\nobject State { var ready = false }\nobject Main { def main(): Unit = assert(State.ready) }";
    let other =
        "package demo\nobject Main { val early = { app.State.ready = true; 0 }; def main(): Unit = () }";
    let text = output(&["async"], main, other);
    assert!(text.contains("3  refuted  app.Main") && text.contains("2  proved   demo.Main"), "{text}");
    let text = output(&["prob", "--entry", "app.Main.main"], main, other);
    assert!(text.contains("failure 1\n"), "{text}");
    let text = output(&["async", "--entry", "Main.main"], main, "");
    assert!(text.contains("3  refuted  Main "), "{text}");
}
