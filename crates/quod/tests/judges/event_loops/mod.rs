//! Generated sequences of calls, run against the real libuv and libevent, whose callbacks and results the models must allow.
//!
//! A program logs what it sees. Compiled again with that log, it fails if it sees the same, and exits at the first difference.
//! So the proof must not succeed. The peer is the other end of a pair of sockets.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::common::{has_tool, quod, succeed};
use crate::{Tally, seeds};

const STEPS: usize = 7;

fn verdict(file: &Path, log: &str, method: &str) -> String {
    let (log, file) = (format!("-DLOG={log}"), file.to_str().unwrap());
    let ran = quod(&["async", file, &log, "--method", method, "--memory", "256", "--format", "json"]);
    let document: Value = serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{}", ran.stderr));
    let result = &document["results"][0];
    // The log ends in the only assertion.
    let reason = result["reason"].as_str().unwrap_or_default();
    if reason.contains("the assertion") {
        "reached".into()
    } else {
        format!("{} {reason}", result["verdict"].as_str().unwrap())
    }
}

fn judge(library: &str, header: &str, harness: &str, calls: u32) {
    if !has_tool("clang-22", "--version")
        || !quod_testing::needs(header, Path::new("/usr/include").join(header).exists())
    {
        return;
    }
    let (folder, mut tally) = (tempfile::tempdir().unwrap(), Tally::default());
    let [file, binary] = ["calls.c", "calls"].map(|name| folder.path().join(name));
    for seed in seeds(8) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut step = |at: usize| {
            let made: String = (0..if at == 0 { 7 } else { rng.u8(1..4) })
                .map(|_| format!("call({}); ", rng.u32(..calls)))
                .collect();
            format!("case {at}: {made}break; ")
        };
        let script: String = (0..STEPS).map(&mut step).collect();
        fs::write(&file, format!("#define SCRIPT {script}\n{}\n{harness}", include_str!("log.h"))).unwrap();
        succeed(
            Command::new("clang-22").arg("-w").arg(&file).arg(format!("-l{library}")).arg("-o").arg(&binary),
        );
        let log = succeed(&mut Command::new(&binary));
        match verdict(&file, &log, "nets").as_str() {
            "reached" => tally.count("logs that the model allows"),
            other => tally.fault(format!("seed {seed}: {other}\n{script}\n{log}")),
        }
        // No callback has this number, so a proof that is sharp enough to tell shows that the other could have.
        if seed % 4 == 0 && verdict(&file, &format!("{log}99999"), "nets").starts_with("proved") {
            tally.count("false logs that it rules out");
        }
    }
    assert!(tally.has_faults() || tally.total("false logs that it rules out") > 0);
    tally.finish();
}

#[test]
fn the_model_allows_what_libuv_does() {
    judge("uv", "uv.h", include_str!("libuv.c"), 32);
}

#[test]
fn the_model_allows_what_libevent_does() {
    judge("event", "event2/event.h", include_str!("libevent.c"), 30);
}
