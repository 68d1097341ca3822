use serde_json::Value;

use crate::{Ran, quod};

const COUNTDOWN: &str =
    "(STARTTERM (FUNCTIONSYMBOLS f))\n(RULES\n  f(A, B) -> g(A - B)\n  g(A) -> g(A - 1) :|: A > 0\n)\n";

fn bounds(text: &str, options: &[&str]) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("system.koat");
    std::fs::write(&path, text).unwrap();
    quod(&[&["bounds", path.to_str().unwrap(), "--format", "json"], options].concat())
}

fn results(ran: &Ran) -> Value {
    serde_json::from_str::<Value>(&ran.stdout).unwrap()["results"].take()
}

#[test]
fn bounds_a_file_however_it_was_saved() {
    let windows = format!("\u{feff}# déjà vu\r\n{}", COUNTDOWN.replace('\n', "\r\n"));
    for text in [COUNTDOWN, &windows, &COUNTDOWN.trim().replace(' ', "\t")] {
        let found = &results(&bounds(text, &[]))[0];
        let fields = ["name", "property", "verdict", "growth", "order", "bound"].map(|field| &found[field]);
        assert_eq!(fields, ["f", "steps", "proved", "n", "O(A - B)", "steps <= max(0, A - B) + 1"]);
    }
}

#[test]
fn a_loop_with_no_bound_is_named_and_fails_nothing() {
    let ran = bounds(&COUNTDOWN.replace("A - 1", "A + 1"), &[]);
    assert_eq!(results(&ran)[0]["reason"], "no bound was found for the loop through line 4");
    assert_eq!(ran.status, 0);
}

#[test]
fn a_folder_gives_a_result_for_each_file() {
    let found = results(&quod(&["bounds", "examples/its", "--format", "json"]));
    let growths: Vec<&Value> = found.as_array().unwrap().iter().map(|result| &result["growth"]).collect();
    assert_eq!(growths, ["n log n", "n^2", "n"]);
}

#[test]
fn what_does_not_apply_is_refused() {
    let refusals = [
        (bounds(COUNTDOWN, &["--fix"]), "--fix does not apply"),
        (bounds(COUNTDOWN, &["examples/bounds/Gcd.scala"]), "another language"),
        (bounds(&COUNTDOWN.replace("A - 1", "A / 2"), &[]), "system.koat:4:"),
    ];
    for (ran, message) in refusals {
        assert!(ran.status == 2 && ran.stderr.contains(message), "{}", ran.stderr);
    }
}
