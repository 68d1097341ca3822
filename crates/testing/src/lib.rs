//! Lets a test be skipped for want of a tool. `cargo xtask test` lists what was, and in CI it is a failure.
#![deny(missing_docs)]

use std::io::Write;
use std::process::Command;
use std::{env, fs, thread};

/// Whether the running test can go on. If not, it is recorded as skipped for want of `tool`.
pub fn needs(tool: &str, is_there: bool) -> bool {
    if !is_there {
        assert!(env::var_os("QUOD_REQUIRE_TOOLS").is_none(), "{tool} is missing");
        let line = format!("{} needs {tool}\n", thread::current().name().unwrap_or("a test"));
        eprint!("skipped: {line}");
        if let Some(list) = env::var_os("QUOD_SKIPPED") {
            let mut list = fs::File::options().append(true).open(list).expect("xtask has made the list");
            list.write_all(line.as_bytes()).expect("the list has room");
        }
    }
    is_there
}

/// As [`needs`], for a program on `PATH`.
pub fn has_tool(tool: &str, version_flag: &str) -> bool {
    needs(tool, Command::new(tool).arg(version_flag).output().is_ok())
}
