//! `quod bounds` on C and Rust.

mod growth;
mod soundness;
mod statements;

use std::fs;

use serde_json::Value;

use crate::{Ran, has_tool, quod};

const LINEAR: &str = "void f(unsigned n, unsigned m) { for (unsigned i = 0; i < n; i++); }\n";
const QUADRATIC: &str =
    "void f(unsigned n, unsigned m) { for (unsigned i = 0; i < n; i++) for (unsigned j = 0; j < n; j++); }\n";

struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Option<Folder> {
        has_tool("clang-22", "--version").then(|| Folder(tempfile::tempdir().unwrap()))
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }

    fn bounds(&self, name: &str, text: &str, options: &[&str]) -> Ran {
        fs::write(self.path(name), text).unwrap();
        quod(&[&["bounds", &self.path(name), "--format", "json"], options].concat())
    }
}

fn results(ran: &Ran) -> Vec<Value> {
    let mut document: Value = serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{}", ran.stderr));
    serde_json::from_value(document["results"].take()).unwrap()
}

/// The growth of each function's steps, or `none`.
fn growths(ran: &Ran) -> Vec<String> {
    let of = |result: &Value| {
        format!("{} {}", result["name"].as_str().unwrap(), result["growth"].as_str().unwrap_or("none"))
    };
    results(ran).iter().filter(|result| result["property"] == "steps").map(of).collect()
}

/// The names of the functions that have no bound and do not start with `endless`, or that have one and do.
fn misjudged(ran: &Ran) -> Vec<String> {
    let mut growths = growths(ran);
    assert!(growths.iter().any(|it| it.starts_with("endless")));
    growths.retain(|it| it.starts_with("endless") != it.ends_with(" none"));
    growths
}

fn growths_of(ran: &Ran, is_wanted: impl Fn(&str) -> bool) -> Vec<String> {
    growths(ran).into_iter().filter(|it| is_wanted(it)).collect()
}

fn orders(ran: &Ran) -> Vec<String> {
    let steps = results(ran).into_iter().filter(|result| result["property"] == "steps");
    steps.map(|result| result["order"].as_str().unwrap_or("none").to_owned()).collect()
}
