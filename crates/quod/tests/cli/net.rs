use std::fs;

use serde_json::{Value, json};

use crate::quod;

const READERS: &str = "examples/net/readers.spec";
const QUEUE: &str = "examples/net/queue.pnml";
const LOCK: &str = "examples/net/lock.tts";

#[test]
fn json_has_the_evidence_in_the_names_of_the_net() {
    let result = |args: &[&str]| {
        let ran = quod(&[&["net", "--format", "json"], args].concat());
        (ran.status, serde_json::from_str::<Value>(&ran.stdout).unwrap()["results"][0].take())
    };
    let (status, proof) = result(&[READERS]);
    assert_eq!(
        (status, &proof["name"], &proof["certificate"]["kind"]),
        (0, &json!("readers"), &json!("excluded"))
    );
    let (status, pump) = result(&[QUEUE, "--check", "bounded"]);
    assert_eq!((status, &pump["unbounded"]), (1, &json!("queue")));
    assert_eq!(pump["loop"], json!([{"rule": "make"}, {"rule": "send"}]));
    let (_, bounded) = result(&[READERS, "--check", "bounded", "--init", "idle = 5"]);
    assert_eq!(bounded["bounds"], json!({"idle": 5, "reading": 3, "writing": 1, "tickets": 3}));
}

#[test]
fn saved_evidence_verifies_for_its_own_question_only() {
    let folder = tempfile::tempdir().unwrap();
    let saved = folder.path().join("evidence.json");
    let saved = saved.to_str().unwrap();
    let questions: [(&[&str], i32, &[&str]); 5] = [
        (&[READERS], 0, &[READERS, "--init", "tickets = 4"]),
        (&[LOCK, "--target", "1|2,2"], 1, &[LOCK, "--target", "1|2,2", "--init", "0|0"]),
        (&[QUEUE, "--check", "one-safe"], 1, &[QUEUE, "--check", "bounded"]),
        (&[QUEUE, "--check", "bounded"], 1, &[QUEUE, "--check", "bounded", "--init", "ready = 0"]),
        (&[LOCK, "--check", "bounded", "--init", "0|0,0"], 0, &[LOCK, "--check", "bounded"]),
    ];
    for (question, status, another) in questions {
        assert_eq!(quod(&[&["net", "--certificate", saved], question].concat()).status, status);
        assert_eq!(quod(&[&["net", "--verify", saved], question].concat()).status, status);
        let refused = quod(&[&["net", "--verify", saved], another].concat());
        assert!(refused.status == 2 && refused.stderr.contains("is refused"), "{}", refused.stderr);
    }
    fs::write(saved, fs::read_to_string(saved).unwrap().replace("\"version\":1", "\"version\":2")).unwrap();
    assert!(quod(&["net", READERS, "--verify", saved]).stderr.contains("has version 2"));
}

#[test]
fn version_1_of_the_certificate_still_opens() {
    assert_eq!(quod(&["net", READERS, "--verify", "examples/net/readers.json"]).status, 0);
}

#[test]
fn conversion_keeps_the_verdict_and_spares_the_input() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name).to_str().unwrap().to_owned();
    let (spec, target) = (path("lock.spec"), path("lock.prop"));
    fs::write(&target, "1|2,2\r\n").unwrap();
    assert_eq!(quod(&["net", LOCK, "--target", &target, "--emit-net", &spec]).status, 0);
    let clash = quod(&["net", &spec, "--certificate", &spec]);
    assert!(clash.status == 2 && clash.stderr.contains("it is an input"));
    assert_eq!(quod(&["net", &spec]).status, 1);
    assert!(
        quod(&["net", "examples/net/cache.spec", "--emit-net", &path("a.pnml")]).stderr.contains("rule r1")
    );
}

#[test]
fn a_net_without_a_target_is_bad_usage() {
    let ran = quod(&["net", QUEUE]);
    assert!(ran.status == 2 && ran.stderr.contains("--target"));
}

#[test]
fn counts_that_double_do_not_crash_the_directed_search() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("doubling.spec");
    let rules = "a >= 0 -> a' = a+b-1, b' = b+a+1; a = 2 -> a' = a+b+2, b' = 1; b in [3,4] -> a' = a-2;";
    fs::write(&file, format!("vars a b rules {rules} init a = 0, b = 2")).unwrap();
    let ran = quod(&["net", file.to_str().unwrap(), "--check", "deadlock", "--timeout", "5"]);
    assert!(matches!(ran.status, 0 | 3), "{}", ran.stderr);
}
