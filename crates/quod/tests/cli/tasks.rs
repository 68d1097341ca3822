use serde_json::{Value, json};

use crate::quod;

fn results(args: &[&str]) -> Value {
    let ran = quod(&[&["async", "--format", "json"], args].concat());
    serde_json::from_str::<Value>(&ran.stdout).unwrap()["results"].take()
}

#[test]
fn each_example_has_its_bug_and_its_fix() {
    let safety = ["Backup", "Checkout", "Crawler", "Search", "Seats"].map(|name| (name, "safety"));
    for (name, property) in safety.into_iter().chain([("Doorway", "fair-termination")]) {
        let status = |suffix: &str| {
            quod(&["async", &format!("examples/async/{name}{suffix}.scala"), "--check", property]).status
        };
        assert_eq!((status(""), status("Fixed")), (1, 0), "{name}");
    }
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
