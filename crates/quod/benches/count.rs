//! `quod count` on LattE's files, beside a peer that reads PolyLib's format, such as `barvinok_count`.

mod common;

use std::fmt::Write;
use std::process::{Command, ExitCode};
use std::time::Duration;

use quod_count::exact::Relation;
use quod_report::Sources;

const USAGE: &str = "usage: cargo xtask bench count SECONDS PEER FILE...";

fn polylib(text: &str) -> String {
    let mut sources = Sources::default();
    let file = sources.add("input", text);
    let system = quod_count::latte::parse(&sources, file, &quod_report::Run::default().deadline());
    let system = system.expect("a file in LattE's format").expect("it is read in time");
    let mut matrix = format!("{} {}\n", system.rows.len(), system.variables + 2);
    for row in &system.rows {
        let coefficients: Vec<String> = row.coefficients.iter().map(|a| (-a).to_string()).collect();
        let is_inequality = u8::from(row.relation == Relation::AtMost);
        writeln!(matrix, "{is_inequality} {} {}", coefficients.join(" "), row.bound)
            .expect("strings take text");
    }
    matrix
}

fn main() -> ExitCode {
    let arguments = common::arguments();
    let [seconds, peer, files @ ..] = &arguments[..] else {
        eprintln!("{USAGE}");
        return ExitCode::from(2);
    };
    let limit = Duration::from_secs_f64(seconds.parse().expect(USAGE));
    let (mut totals, mut agreed) = ([0.0; 2], 0);
    for path in files.iter().map(|file| common::from_checkout(file)) {
        let ours = common::measure(common::quod().arg("count").arg(&path).args(["--format", "json"]), limit);
        let json: serde_json::Value = serde_json::from_str(&ours.stdout).unwrap_or_default();
        let input = tempfile::NamedTempFile::new().expect("a temporary file");
        std::fs::write(&input, polylib(&std::fs::read_to_string(&path).expect("a readable file")))
            .expect("room for it");
        let mut command = Command::new("sh");
        let theirs =
            common::measure(command.args(["-c", r#"exec "$0" < "$1""#, peer]).arg(input.path()), limit);
        let count = json["results"][0]["exact"].as_str();
        let agrees = count.is_some() && count == theirs.stdout.split_whitespace().last();
        (totals, agreed) =
            ([totals[0] + ours.cpu_seconds, totals[1] + theirs.cpu_seconds], agreed + usize::from(agrees));
        let verdict = if agrees { "same" } else { "DIFFERENT" };
        println!(
            "{:7.3} s  peer {:7.3} s  {verdict}  {}",
            ours.cpu_seconds,
            theirs.cpu_seconds,
            path.display()
        );
    }
    println!(
        "{agreed} of {} agree; quod takes {:.2} s of CPU and the peer {:.2} s",
        files.len(),
        totals[0],
        totals[1]
    );
    ExitCode::SUCCESS
}
