//! `run` and `prob` on one table of programs with undefined behaviour. Neither may take any of them for a success.

use std::fs;

use serde_json::{Value, json};

use crate::command;
use crate::native::{CLANGS, assert_has, fixture, has_clang};

const METHODS: [&str; 3] = ["paths", "states", "runs"];

/// The first result of a command on a file.
fn result(name: &str, text: &str, command_name: &str, options: &[&str]) -> Value {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(name), text).unwrap();
    let mut quod = command();
    quod.current_dir(&folder).args([command_name, name, "--format", "json"]).args(options);
    let output = quod.output().unwrap();
    serde_json::from_slice::<Value>(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"))["results"][0]
        .take()
}

/// A comment at the end of a line of the fixture has a call, and the fault that it meets on that line. If that ends in
/// `(open)`, `prob` leaves the run open.
fn assert_faults_are_found(name: &str) {
    let text = fixture(name);
    let cases = text
        .lines()
        .zip(1..)
        .filter_map(|(line, number)| Some((line.split_once("// ")?.1.split_once(": ")?, number)));
    let cases = Vec::from_iter(cases);
    assert!(cases.len() > 3);
    for (((call, message), line), clang) in cases.iter().zip(CLANGS.iter().cycle()) {
        let found = result(name, &text, "run", &["--call", call, "--clang", clang]);
        assert_eq!(
            (&found["verdict"], &found["failure"]["line"]),
            (&json!("refuted"), &json!(line)),
            "{found}"
        );
        assert_has(&found["failure"]["message"], message.trim_end_matches(" (open)"));
    }
    let is_rust = name.ends_with(".rs");
    let arms = cases.iter().enumerate().map(|(at, ((call, _), _))| match is_rust {
        true => format!("if which == {at} {{ let _ = {call}; }}\n"),
        false => format!("if (which == {at}) (void)({call});\n"),
    });
    let header = if is_rust { "pub fn all(which: u8)" } else { "void all(int which)" };
    let text = format!("{text}{header} {{\n{}}}", String::from_iter(arms));
    let failing = cases.iter().filter(|((_, message), _)| !message.ends_with("(open)")).count();
    let range = format!("which=0..{}", cases.len() - 1);
    for (method, clang) in METHODS.into_iter().zip(CLANGS) {
        let found = result(
            name,
            &text,
            "prob",
            &["--entry", "all", "--range", &range, "--method", method, "--clang", clang],
        );
        let low = found["low"].as_f64().unwrap() * cases.len() as f64;
        assert_eq!(
            (low.round(), &found["high"]),
            (failing as f64, &json!(1.0)),
            "{method}, {clang}: {found}"
        );
    }
}

#[test]
fn each_fault_of_c_is_found() {
    if has_clang() {
        ["faults.c", "faults.cpp"].into_iter().for_each(assert_faults_are_found);
    }
}

#[test]
fn each_fault_of_unsafe_rust_is_found() {
    assert_faults_are_found("faults.rs");
}

#[test]
fn code_that_is_near_a_fault_does_not_fail() {
    if !has_clang() {
        return;
    }
    let text = fixture("defined.c") + "void checked(void) { if (all(3)) abort(); }";
    for ((clang, method), language) in
        CLANGS.into_iter().zip(METHODS).flat_map(|it| [(it, "-xc"), (it, "-xc++")])
    {
        let found = result("a.c", &text, "run", &["--call", "all(3)", "--clang", clang, "--", language]);
        assert_eq!(found["result"], "0", "{clang} {language}: {found}");
        assert_has(&found["assumptions"][0], "undefined behaviour");
        let options = ["--entry", "checked", "--method", method, "--clang", clang, "--", language];
        let found = result("a.c", &text, "prob", &options);
        assert_eq!(found["exact"], "0", "{clang} {language}: {found}");
        assert_has(&found["assumptions"][0], "undefined behaviour");
    }
}

#[test]
fn a_line_that_clang_warns_of_leaves_its_runs_open() {
    if !has_clang() {
        return;
    }
    let text = "int f(int n) {\n  if (n > 0) return n;\n  return n++ + n++;\n}";
    for clang in CLANGS {
        let run = |call| result("a.c", text, "run", &["--call", call, "--clang", clang, "--", "-w"]);
        assert_eq!(run("f(1)")["result"], "1");
        assert_has(&run("f(0)")["reason"], "unsequenced");
        let found = result("a.c", text, "prob", &["--entry", "f", "--range", "n=0..3", "--clang", clang]);
        assert_eq!((&found["low"], &found["high"]), (&json!(0.0), &json!(0.25)), "{found}");
        assert_has(&found["reason"], "unsequenced");
    }
}

#[test]
fn a_real_float_that_its_integer_cannot_hold_fails() {
    if has_clang() {
        let text = "int f(float x) { return (unsigned char)x; }";
        let found = result("a.c", text, "prob", &["--entry", "f", "--range", "x=0..1024"]);
        assert_eq!(found["exact"], "3/4", "{found}");
    }
}

#[test]
fn an_enum_with_the_range_of_char_may_be_a_surrogate() {
    let text = "#[repr(u32)] #[derive(Clone, Copy)] pub enum Code { First, High = 0xd800, Last = 0x10ffff }
        pub fn number(code: &Code) -> u32 { *code as u32 }";
    let found = result("a.rs", text, "run", &["--call", "number(&Code::High)"]);
    assert_eq!(found["result"], "55296", "{found}");
}
