//! Times each command through the command line, the language server and the playground, on generated inputs of three
//! sizes. Times are by the clock, from starting quod to its last result.

#[path = "../../tests/cli/clients.rs"]
#[expect(dead_code, reason = "the tests use the rest")]
mod clients;
#[path = "../common/mod.rs"]
mod common;
mod inputs;

use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clients::{Editor, Playground};
use inputs::{WORKLOADS, Workload};
use serde_json::json;

const LIMIT: Duration = Duration::from_secs(600);

fn seconds(work: impl FnOnce()) -> String {
    let started = Instant::now();
    work();
    format!("{:.2}", started.elapsed().as_secs_f64())
}

/// For each door that takes this input.
fn times(workload: &Workload, path: &Path, text: &str) -> [Option<String>; 3] {
    let ran = common::measure(common::quod().args(workload.command.split(' ')).arg(path), LIMIT);
    if ran.status == Some(3) {
        return [true, workload.is_in_editors, workload.job.is_some()]
            .map(|has| has.then(|| "unknown".into()));
    }
    assert!(ran.status == Some(0), "{} on {}: {}", workload.command, workload.file, ran.stdout);
    let editor = || {
        let uri = format!("file://{}", path.display());
        let shown = Editor::open(common::quod().arg("lsp"), &uri, text).diagnostics();
        assert!(!shown.contains(r#""severity":1"#), "{shown}");
    };
    let browser = |(analysis, language)| {
        let playground = Playground::start(common::quod().arg("serve"));
        let job = json!({"analysis": analysis, "language": language, "text": text, "check": "safety"});
        let answer = std::io::read_to_string(playground.request("POST /run", &job.to_string()));
        assert!(answer.as_ref().is_ok_and(|answer| answer.contains("\"verdict\"")), "{answer:?}");
    };
    [
        Some(format!("{:.2}", ran.wall_seconds)),
        workload.is_in_editors.then(|| seconds(editor)),
        workload.job.map(|job| seconds(|| browser(job))),
    ]
}

fn main() -> ExitCode {
    let sizes: Option<Vec<usize>> = common::arguments().iter().map(|size| size.parse().ok()).collect();
    let Some(sizes) = sizes.filter(|sizes| !sizes.is_empty()) else {
        eprintln!("usage: cargo xtask bench doors SIZE...");
        return ExitCode::from(2);
    };
    let folder = tempfile::tempdir().expect("a temporary folder");
    println!("| command | size is | command line | language server | playground |");
    for workload in WORKLOADS {
        let measure = |&size: &usize| {
            let (path, text) = (folder.path().join(workload.file), (workload.text)(size));
            std::fs::write(&path, &text).expect("the input can be written");
            times(workload, &path, &text)
        };
        let rows: Vec<_> = sizes.iter().map(measure).collect();
        let cells = [0, 1, 2]
            .map(|door| rows.iter().filter_map(|row| row[door].clone()).collect::<Vec<_>>().join(", "));
        let name = workload.command.split(' ').next().unwrap_or_default();
        println!("| `{name}` | {} | {} |", workload.unit, cells.join(" | "));
    }
    ExitCode::SUCCESS
}
