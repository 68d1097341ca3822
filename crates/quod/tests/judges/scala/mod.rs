//! Generated Scala, compiled by scalac and run on the JVM, against `run`, `prob`, `bounds` and `async`.
//!
//! quod may answer `unknown`. It may not call a valid program invalid, or answer otherwise than the JVM.

mod corners;
mod definitions;
mod expressions;
mod generator;
mod jvm;
mod operations;
mod program;
mod scala3;
mod scope;
mod trial;

use std::fs;

use crate::common::has_tool;
use crate::{Tally, seeds};

const PROGRAMS: u64 = 60;

#[test]
fn every_command_agrees_with_the_jvm() {
    if !has_tool("scalac", "-version") {
        return;
    }
    let mut folder = tempfile::tempdir().unwrap();
    let mut tally = Tally::default();
    for seed in seeds(PROGRAMS) {
        let (program, home) = (program::generate(seed), folder.path().join(format!("programs/p{seed}")));
        fs::create_dir_all(&home).unwrap();
        let missing = program.missing.map(|text| ("Missing.scala", text));
        for (name, text) in program.files.into_iter().chain(missing) {
            fs::write(home.join(name), text).unwrap();
        }
        tally.count("programs generated");
    }
    for (name, behaviour) in jvm::observe(folder.path()) {
        tally.count("programs compiled");
        trial::Trial { home: folder.path().join("programs").join(name), behaviour, tally: &mut tally }.hold();
    }
    // A fault names its program's folder.
    folder.disable_cleanup(tally.has_faults());
    tally.finish();
    for decided in trial::DECIDED {
        assert!(tally.total(decided) >= PROGRAMS / 20, "too few {decided}");
    }
}
