//! Runs the binary, and the tools that tests compare it with.

use std::path::{Path, PathBuf};
use std::process::Command;

pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn checkout() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

/// `quod`, to be run from the root of the checkout.
pub fn command() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_quod"));
    command.current_dir(checkout());
    command
}

pub fn quod(args: &[&str]) -> Ran {
    let output = command().args(args).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { status: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

/// Whether a test that drives `tool` can run. CI installs them all, and lets no test be skipped.
pub fn has_tool(tool: &str, version_flag: &str) -> bool {
    let found = Command::new(tool).arg(version_flag).output().is_ok();
    assert!(found || std::env::var_os("QUOD_REQUIRE_TOOLS").is_none(), "{tool} is not installed");
    if !found {
        eprintln!("skipped: {tool} is not installed");
    }
    found
}

pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.success(), "{command:?}: {text}");
    text
}

/// Runs `scalac` or `scala` in the folder `classes`, and returns what it printed.
pub fn jvm(tool: &str, classes: &Path, args: &[&str], files: &[PathBuf]) -> String {
    let mut command = Command::new(tool);
    // Short runs are quicker without the optimising compiler.
    command.env("JAVA_OPTS", "-Xmx512m -XX:TieredStopAtLevel=1 -XX:+UseSerialGC").current_dir(classes);
    let output = command.args(["-nobootcp", "-cp", "."]).args(args).args(files).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
