//! The files of the pages, all compiled in.

use serde_json::{Value, json};

use crate::job::{Analysis, Language};

pub const STYLE: &str = include_str!("../page/results.css");
pub const REPORT_PAGE: &str = include_str!("../page/report.html");
pub const REPORT_SCRIPT: &str = include_str!("../page/report.js");

/// Each after those that it imports.
const SHARED_MODULES: [&str; 8] = [
    include_str!("../page/dom.js"),
    include_str!("../page/cost.js"),
    include_str!("../page/rewrite.js"),
    include_str!("../page/timeline.js"),
    include_str!("../page/schedule.js"),
    include_str!("../page/net.js"),
    include_str!("../page/chances.js"),
    include_str!("../page/results.js"),
];

const PLAYGROUND_MODULES: [&str; 5] = [
    include_str!("../page/advice.js"),
    include_str!("../page/editor.js"),
    include_str!("../page/find.js"),
    include_str!("../page/settings.js"),
    include_str!("../page/playground.js"),
];

/// The command, the file's name and its text.
const EXAMPLES: &[(&str, &str, &str)] = include!(concat!(env!("OUT_DIR"), "/examples.rs"));

/// Joins the modules into one script, since a report is one file. So their top-level names must all differ.
pub fn script(own_modules: &[&str]) -> String {
    let lines = SHARED_MODULES.iter().chain(own_modules).flat_map(|module| module.split_inclusive('\n'));
    lines.filter(|line| !line.starts_with("import ")).collect()
}

fn examples() -> Value {
    let example = |&(command, name, text): &(&str, &str, &str)| {
        let analysis = match command {
            "bounds" => Analysis::Bounds,
            "async" => Analysis::Async,
            "prob" => Analysis::Prob,
            _ if name.ends_with(".opt") => Analysis::Rules,
            _ if text.contains("@src") => Analysis::Llvm,
            // One of two files to compare, and the editor holds only one.
            _ => return None,
        };
        let language = match name.rsplit('.').next() {
            Some("rs") => Language::Rust,
            Some("c") => Language::C,
            _ => Language::Scala,
        };
        Some(
            json!({"command": command, "name": name, "analysis": analysis, "language": language, "text": text}),
        )
    };
    EXAMPLES.iter().filter_map(example).collect()
}

/// The media type and the content at a path of the playground.
pub fn at(path: &str) -> Option<(&'static str, String)> {
    Some(match path {
        "/" => ("text/html", include_str!("../page/playground.html").into()),
        "/playground.css" => ("text/css", [STYLE, include_str!("../page/playground.css")].concat()),
        "/playground.js" => ("text/javascript", script(&PLAYGROUND_MODULES)),
        "/ace.js" => ("text/javascript", include_str!(concat!(env!("OUT_DIR"), "/ace.js")).into()),
        "/examples.json" => ("application/json", examples().to_string()),
        _ => return None,
    })
}
