use serde_json::{Value, json};

use crate::quod;

fn results(args: &[&str]) -> Value {
    let ran = quod(&[&["async", "--format", "json"], args].concat());
    serde_json::from_str::<Value>(&ran.stdout).unwrap()["results"].take()
}

#[test]
fn each_example_has_its_bug_and_its_fix() {
    let safety = ["Backup", "Checkout", "Crawler", "Search", "Seats", "Uploads"].map(|name| (name, "safety"));
    for (name, property) in
        safety.into_iter().chain([("Doorway", "fair-termination"), ("Transfer", "no-hang")])
    {
        let status = |suffix: &str| {
            quod(&["async", &format!("examples/async/{name}{suffix}.scala"), "--check", property]).status
        };
        assert_eq!((status(""), status("Fixed")), (1, 0), "{name}");
    }
}

#[test]
fn namesakes_are_told_apart_or_counted_together() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("Disk.scala");
    let program = "import quod.tasks._
      object Read { var busy = false; def go(): Unit = busy = true }
      object Write { var busy = false; def go(): Unit = busy = true }
      object Disk {
        def seek(to: Int): Unit = ()
        def seek(to: Long): Unit = assert(!(Read.busy && Write.busy) || to == 1)
        def main(): Unit = {
          async(Read.go()); async(Write.go()); async(Write.go()); async(seek(1)); async(seek(1L)); async(seek(LAST))
        }
      }";
    let checked = |last: &str, flags: &[&str]| {
        std::fs::write(&path, program.replace("LAST", last)).unwrap();
        results(&[&[path.to_str().unwrap()], flags].concat())[0].take()
    };
    for method in ["explore", "nets"] {
        let bounds = &checked("1L", &["--check", "bounded", "--method", method])["bounds"];
        assert_eq!([&bounds["Read.go()"], &bounds["Write.go()"], &bounds["seek(1)"]], [1, 2, 3], "{method}");
    }
    let trace = checked("2L", &["--check", "safety"])["trace"].to_string();
    assert!(trace.contains("Read.busy = true") && trace.contains("Write.busy = true"), "{trace}");
}

#[test]
fn json_has_the_schedule_and_the_loop() {
    let results = results(&["examples/async/Checkout.scala", "--check", "termination,safety"]);
    let (safety, termination) = (&results[0], &results[1]);
    assert_eq!((&safety["name"], &safety["failure"]["line"]), (&json!("Checkout"), &json!(9)));
    let tasks: Vec<_> =
        safety["trace"].as_array().unwrap().iter().map(|turn| turn["task"].as_str().unwrap()).collect();
    assert_eq!((tasks.len(), &tasks[5..]), (7, &["charge()", "charge()"][..]));
    assert_eq!(safety["trace"][5]["actions"][0]["what"], "paid = true");
    assert_eq!(safety["trace"][5]["pending"], json!([{"task": "charge()", "count": 1}]));
    assert_eq!(termination["loop"][0]["task"], "user()");
}

#[test]
fn the_emitted_net_has_the_same_verdict() {
    let folder = tempfile::tempdir().unwrap();
    let net = folder.path().join("net.spec");
    for name in ["Search", "SearchFixed", "Crawler", "CrawlerFixed"] {
        let ran =
            quod(&["async", &format!("examples/async/{name}.scala"), "--emit-net", net.to_str().unwrap()]);
        assert_eq!(quod(&["net", net.to_str().unwrap()]).status, ran.status, "{name}");
    }
}

#[test]
fn the_entry_must_exist_and_take_nothing() {
    for (entry, words) in [("start", "no object has a method `start`"), ("copy", "no parameters")] {
        let ran = quod(&["async", "examples/async/Backup.scala", "--entry", entry]);
        assert!(ran.status == 2 && ran.stderr.contains(words), "{}", ran.stderr);
    }
    assert_eq!(quod(&["async", "examples/async/Checkout.scala", "--entry", "click"]).status, 0);
}
