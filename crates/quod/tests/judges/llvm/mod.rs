//! Generated and mutated IR, against `opt` 22.

mod generator;
mod optimiser;
mod pipelines;
mod plugin;
mod verifier;

use std::path::Path;
use std::process::{Command, Output};

use serde_json::Value;

use crate::common::{has_tool, quod};

fn has_opt() -> bool {
    has_tool("opt-22", "--version")
}

fn opt(args: &[&str], file: &str) -> Output {
    Command::new("opt-22").args(args).arg(file).output().unwrap()
}

/// What `opt` makes of a file that must be valid.
fn optimised(args: &[&str], file: &str) -> String {
    let output = opt(&[args, &["-S"]].concat(), file);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Gives the file's path.
fn write(folder: &Path, name: &str, text: &str) -> String {
    std::fs::write(folder.join(name), text).unwrap();
    folder.join(name).display().to_string()
}

fn results(args: &[&str]) -> Vec<Value> {
    let ran = quod(&[&["peephole", "--format", "json", "--timeout", "0.5"], args].concat());
    let output: Value = serde_json::from_str(&ran.stdout).unwrap_or_default();
    output["results"]
        .as_array()
        .filter(|all| !all.is_empty())
        .unwrap_or_else(|| panic!("{}{}", ran.stdout, ran.stderr))
        .clone()
}

/// The definition that a result is about.
fn definition<'a>(module: &'a str, result: &Value) -> &'a str {
    let name = module.find(&format!("@{}(", result["name"].as_str().unwrap())).unwrap();
    let start = module[..name].rfind("define").unwrap();
    &module[start..start + module[start..].find("\n}").unwrap() + 2]
}
