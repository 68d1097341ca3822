//! Runs the binary, and the tools that tests compare it with.

use std::path::{Path, PathBuf};
use std::process::Command;

pub use quod_testing::has_tool;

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
