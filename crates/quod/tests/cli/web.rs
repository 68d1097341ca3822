//! `--report`, `quod serve` and SARIF's locations. What the pages show is tested in `crates/web/tests`.

use std::fs;
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::quod;

/// The status, and the data in the page.
fn report(args: &[&str]) -> (i32, Value) {
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("report.html");
    let status = quod(&[args, &["--report", page.to_str().unwrap()]].concat()).status;
    let page = fs::read_to_string(page).unwrap();
    let data = page.split_once(r#"id="data">"#).unwrap().1.split_once('<').unwrap().0;
    (status, serde_json::from_str(data).unwrap())
}

#[test]
fn a_report_keeps_the_status_and_tells_of_bad_input() {
    let (status, data) = report(&["peephole", "examples/peephole/wrong.opt"]);
    assert_eq!((status, &data["findings"][0]["sides"]["target"]["first"]), (1, &6.into()));
    let (status, data) = report(&["count", "missing.latte"]);
    assert_eq!(status, 2);
    assert!(data["errors"][0]["message"].as_str().unwrap().starts_with("cannot read missing.latte"));
}

#[test]
fn a_report_replaces_no_program_and_its_failure_loses_no_result() {
    let program = tempfile::Builder::new().suffix(".latte").tempfile().unwrap();
    let count = |page| quod(&["count", "--report", page, "examples/count/change.latte"]);
    assert_eq!(count(program.path().to_str().unwrap()).status, 2);
    assert_eq!(fs::read(&program).unwrap(), b"");
    let ran = count("no/such/folder.html");
    assert!(ran.status == 2 && ran.stdout.contains("measured") && ran.stderr.contains("cannot write"));
}

#[test]
fn bad_input_replaces_an_earlier_report_and_no_other_file() {
    let folder = tempfile::tempdir().unwrap();
    let [program, link, page] = ["A.scala", "link.html", "page.html"].map(|name| folder.path().join(name));
    fs::write(&program, "object A {}").unwrap();
    std::os::unix::fs::symlink(&program, &link).unwrap();
    let [program, link, page] = [&program, &link, &page].map(|path| path.to_str().unwrap());
    for first in ["missing.scala", "examples/async/Search.scala"] {
        assert_eq!(quod(&["async", first, program, "--report", link]).status, 2);
        assert_eq!(fs::read_to_string(program).unwrap(), "object A {}");
    }
    quod(&["count", "examples/count/change.latte", "--report", page]);
    quod(&["count", "missing.latte", "--report", page]);
    assert!(fs::read_to_string(page).unwrap().contains("cannot read missing.latte"));
}

#[test]
fn the_markings_of_a_repeated_block_end_in_the_target() {
    let (_, data) = report(&["net", "examples/net/queue.pnml", "--target", "queue >= 1000000"]);
    let steps = data["findings"][0]["replay"]["steps"].as_array().unwrap();
    let mut counts = steps.iter().flat_map(|step| step["after"].as_array().unwrap());
    assert!(steps.iter().any(|step| step["label"].as_str().unwrap().contains(" × ")));
    assert_eq!(counts.rfind(|entry| entry[0] == "queue").unwrap()[1], "1000000");
}

#[test]
fn a_turn_points_at_no_line_of_the_library() {
    let program = tempfile::Builder::new().suffix(".scala").tempfile().unwrap();
    let text = "import quod.lang._\nobject A { def main(): Unit = assert(List[BigInt](1).size == 0) }";
    fs::write(&program, text).unwrap();
    let (_, data) = report(&["async", program.path().to_str().unwrap()]);
    assert_eq!(data["findings"][0]["trace"][0]["lines"], serde_json::json!([2]));
}

fn sarif_run(args: &[&str]) -> Value {
    let log = quod(&[args, &["--format", "sarif"]].concat()).stdout;
    serde_json::from_str::<Value>(&log).unwrap()["runs"][0].take()
}

#[test]
fn sarif_has_a_uri_only_for_a_file() {
    let run = sarif_run(&["peephole", ".//examples/./peephole//wrong.opt"]);
    let place = &run["results"][0]["locations"][0]["physicalLocation"];
    assert_eq!(place["artifactLocation"]["uri"], "examples/peephole/wrong.opt");
    let run = sarif_run(&["run", "examples/bounds/Gcd.scala", "--call", "nope(1)"]);
    let told = &run["invocations"][0]["toolExecutionNotifications"][0]["message"]["text"];
    assert!(told.as_str().unwrap().starts_with("--call:1: "), "{told}");
    assert_eq!(run["results"], Value::Array(vec![]));
}

#[test]
fn sarif_calls_no_run_with_an_ill_formed_rule_successful() {
    let rules = tempfile::Builder::new().suffix(".opt").tempfile().unwrap();
    fs::write(&rules, "Name: good\n%r = add %x, 0\n=>\n%r = %x\n\nName: bad\n%r = nope\n").unwrap();
    let run = sarif_run(&["peephole", rules.path().to_str().unwrap()]);
    assert_eq!(run["properties"]["proved"], 1);
    assert_eq!(run["invocations"][0]["executionSuccessful"], false);
}

#[test]
fn equal_draws_on_one_line_are_two_inputs_of_a_paving() {
    let program = tempfile::Builder::new().suffix(".scala").tempfile().unwrap();
    let text =
        "import quod.random._\nobject P { def f(): Unit = assert(uniformInt(1, 6) + uniformInt(1, 6) > 3) }";
    fs::write(&program, text).unwrap();
    let (_, data) = report(&["prob", program.path().to_str().unwrap(), "--entry", "f"]);
    assert_eq!(data["findings"][0]["paving"]["planes"][0]["failure"].as_str().map(str::len), Some(36));
}

#[test]
fn a_paving_agrees_with_brute_force() {
    let program = tempfile::Builder::new().suffix(".scala").tempfile().unwrap();
    let text = "import quod.random._
        object P { def f(x: Int): Unit = {
          require(-5 <= x && x <= 14)
          val y = uniformInt(1, 12)
          if (x > 8) assert(flip(0.75)) else assert(x * y < 20 || x + y == 11)
        } }";
    fs::write(&program, text).unwrap();
    let (_, data) = report(&["prob", program.path().to_str().unwrap(), "--entry", "f"]);
    let plane = &data["findings"][0]["paving"]["planes"][0];
    let cells = (1..=12).flat_map(|y| (-5..=14).map(move |x| (x, y)));
    let shown = plane["failure"].as_str().unwrap().chars().map(|digit| digit.to_digit(36).unwrap());
    assert_eq!(shown.clone().count(), 240);
    for ((x, y), level) in cells.zip(shown) {
        // A quarter of 32, which rounding may lift.
        let levels = if x > 8 {
            8..=9
        } else if x * y < 20 || x + y == 11 {
            0..=0
        } else {
            32..=32
        };
        assert!(levels.contains(&level), "{x}, {y}: {level}");
    }
    assert_eq!(plane["grey"], "0".repeat(240));
}

#[test]
fn a_port_in_use_is_named() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    let ran = quod(&["serve", "--port", &port]);
    assert!(ran.status == 2 && ran.stderr.contains(&format!("cannot listen on port {port}")));
}

#[test]
fn the_pages_work_in_chromium() {
    let web = Path::new(env!("CARGO_MANIFEST_DIR")).join("../web");
    let chromium = std::env::var("QUOD_CHROMIUM").unwrap_or("/usr/bin/chromium".into());
    let is_ready = Path::new(&chromium).exists() && web.join("node_modules").exists();
    if !quod_testing::needs("Chromium, and `npm ci` in crates/web", is_ready) {
        return;
    }
    let mut node = Command::new("node");
    node.args(["--test", "tests/playground.test.js", "tests/report.test.js"]).current_dir(web);
    let ran = node.env("QUOD", env!("CARGO_BIN_EXE_quod")).env("QUOD_CHROMIUM", chromium).output().unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&[ran.stdout, ran.stderr].concat()));
}

/// The last event of a run of the playground.
fn play(language: &str, text: &str) -> Value {
    let playground =
        crate::clients::Playground::start(crate::command().arg("serve").env("SECRET", "7654321"));
    let body = serde_json::json!({"analysis": "bounds", "language": language, "text": text}).to_string();
    let response = std::io::read_to_string(playground.request("POST /run", &body)).unwrap();
    serde_json::from_str::<Value>(response.lines().last().unwrap()).unwrap()["done"].take()
}

#[test]
fn the_playground_compiles_with_no_file_and_no_variable_of_the_user() {
    if !crate::has_tool("clang-22", "--version") {
        return;
    }
    let secret = tempfile::Builder::new().suffix(".h").tempfile().unwrap();
    fs::write(&secret, "7654321\n").unwrap();
    let path = secret.path().display();
    let fine = play("c", "#include <string.h>\nint f(char *s) { return strlen(s); }");
    if fine["errors"][0]["message"].as_str().is_some_and(|message| message.contains("only in a sandbox")) {
        // The kernel has no Landlock, so nothing is compiled at all.
        return assert_eq!(play("rust", "pub fn f() {}")["errors"], fine["errors"]);
    }
    assert_eq!(
        (&fine["findings"][0]["growth"], &fine["findings"][0]["file"]),
        (&"n".into(), &"playground.c".into())
    );
    let attempts = [
        ("c", format!("void f(void) {{ for (int i = 0; i <\n#include \"{path}\"\n; i++); }}")),
        ("c", "#include \"/proc/self/environ\"".into()),
        ("rust", format!("pub fn f() {{ for _ in 0..include!(\"{path}\") {{}} }}")),
        ("rust", format!("compile_error!(include_str!(\"{path}\"));")),
        ("rust", format!("#[path = \"{path}\"] mod secret;")),
        ("rust", "compile_error!(env!(\"SECRET\"));".into()),
    ];
    for (language, text) in attempts {
        let answer = play(language, &text);
        assert!(
            answer["errors"][0]["line"].is_number() && !answer.to_string().contains("7654321"),
            "{answer}"
        );
    }
    // quod's own search for generic functions follows `mod` too. The sandbox is a folder beside this one.
    let beside = tempfile::tempdir().unwrap();
    fs::write(beside.path().join("m.rs"), "pub const N: usize = 7654321; pub fn g<T>() {}").unwrap();
    let name = beside.path().file_name().unwrap().display();
    let answer =
        play("rust", &format!("#[path = \"../{name}/m.rs\"] mod m; pub fn f() {{ for _ in 0..m::N {{}} }}"));
    assert!(answer["errors"][0].is_object() && !answer.to_string().contains("7654321"), "{answer}");
    assert_eq!(play("rust", "pub fn f<T>(v: &[T]) { for _ in v {} }")["findings"][0]["growth"], "n");
    let renamed =
        play("c", &format!("#line 1 \"{path}\"\n// quod: nonsense\nvoid f(int n) {{ while (n--); }}"));
    assert!(!renamed.to_string().contains("7654321"), "{renamed}");
}

#[test]
fn a_regression_is_an_alert_at_its_cause_and_no_other_inferred_bound_is_one() {
    let folder = tempfile::tempdir().unwrap();
    let [file, saved] = ["a.rs", "saved"].map(|name| folder.path().join(name).display().to_string());
    let text = "pub fn f(v: &mut Vec<u8>) {\n    while v.len() > 1 {\n        v.pop();\n    }\n}
        pub fn open(f: fn() -> bool) { while f() {} }";
    fs::write(&file, text).unwrap();
    assert_eq!(sarif_run(&["bounds", &file, "--save-baseline", &saved])["results"], serde_json::json!([]));
    fs::write(&file, text.replace("pop()", "remove(0)")).unwrap();
    let results = sarif_run(&["bounds", &file, "--baseline", &saved])["results"].take();
    assert_eq!(results.as_array().unwrap().len(), 1);
    assert_eq!(results[0]["locations"][0]["physicalLocation"]["region"]["startLine"], 3);
}
