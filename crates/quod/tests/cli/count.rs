use serde_json::Value;

use crate::{Ran, quod};

fn count(text: &str) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("shape.latte");
    std::fs::write(&path, text).unwrap();
    quod(&["count", path.to_str().unwrap(), "--format", "json"])
}

fn result(text: &str) -> Value {
    serde_json::from_str::<Value>(&count(text).stdout).unwrap()["results"][0].take()
}

#[test]
fn counts_a_file_however_it_was_saved() {
    let clean = "1 4\n10 -1 -2 -3\nlinearity 1 1\nnonnegative 3 1 2 3\n";
    let variants =
        [clean.into(), format!("\u{feff}{}", clean.replace('\n', "\r\n")), clean.trim().replace(' ', "\t")];
    for found in variants.iter().map(|text| result(text)) {
        assert_eq!([&found["name"], &found["property"], &found["exact"]], ["shape", "points", "14"]);
    }
    assert_eq!(
        result("2 2\n100000000000000000000000000000 -1\n+0 1")["exact"],
        "100000000000000000000000000001"
    );
}

#[test]
fn an_unbounded_polyhedron_is_unknown() {
    assert_eq!(count("1 3\n0 1 1").status, 3);
    assert!(result("1 3\n0 1 1")["reason"].as_str().unwrap().contains("unbounded"));
}

#[test]
fn a_list_of_vertices_is_not_read_as_inequalities() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("segment.vrep.latte");
    std::fs::write(&path, "2 2\n1 -3\n1 3\n").unwrap();
    let ran = quod(&["count", path.to_str().unwrap()]);
    assert!(ran.status == 2 && ran.stderr.contains("lists vertices"), "{}", ran.stderr);
}

#[test]
fn bad_files_are_refused_at_their_line() {
    let cases = [
        ("", "the file ends where the number of rows", ":1:"),
        ("2 2\n1 -1\n", "an entry of row 2", ":2:"),
        ("1 2\n1/2 -1", "common denominator", ":2:"),
        ("1 2\n1 -1\n0 1", "promises 1 rows of 2 numbers", ":3:"),
        ("1 2\n1 -1\nlinearity 1 2", "between 1 and 1", ":3:"),
        ("99999999999999 2", "the number of rows must be", ":1:"),
        ("H-representation\nbegin", "not cdd's format", ":1:"),
        ("1 2 rational\n1 -1", "but found `rational`", ":1:"),
        ("1 2\n1 -1\nequality 1 1", "but found `equality`", ":3:"),
        ("1 2\n1 -1\nnonnegative 1 1\n* a comment", "but found `*`", ":4:"),
        ("2 2\n1 -1\n0 1\nlinearity 1 1 2", "but found `2`", ":4:"),
    ];
    for (text, message, line) in cases {
        let ran = count(text);
        assert!(
            ran.status == 2 && ran.stderr.contains(message) && ran.stderr.contains(line),
            "{}",
            ran.stderr
        );
    }
}
