//! Tests of the binary as users run it. One module a command, in one test binary to keep linking short.

mod bounds;
mod ci;
mod clients;
#[path = "../common/mod.rs"]
mod common;
mod count;
mod endings;
mod event_loops;
mod infer;
mod koat;
mod limits;
mod lsp;
mod manual;
mod mistakes;
mod native;
mod net;
mod pages;
mod peephole;
mod places;
mod prob;
mod prob_native;
mod reproducers;
mod scalac;
mod setups;
mod tasks;
mod undefined;
mod validation;
mod web;

use std::time::{Duration, Instant};

pub use common::{Ran, command, has_tool, quod, succeed};

pub fn eventually(what: &str, mut happened: impl FnMut() -> bool) {
    let started = Instant::now();
    while started.elapsed() < Duration::from_secs(120) {
        if happened() {
            return;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    panic!("gave up waiting until {what}");
}

#[test]
fn bad_usage_gives_status_2() {
    let ran = quod(&["frobnicate"]);
    assert_eq!((ran.status, ran.stdout.as_str()), (2, ""));
    assert!(ran.stderr.contains("frobnicate"));
}
