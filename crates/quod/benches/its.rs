//! `quod bounds` on folders of `.koat` files, one process a file: the classes that it proves, and the CPU that it takes.

mod common;

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::time::Duration;

const LIMIT: Duration = Duration::from_secs(10);

fn main() -> ExitCode {
    let folders = common::arguments();
    if folders.is_empty() {
        eprintln!("usage: cargo xtask bench its FOLDER...");
        return ExitCode::from(2);
    }
    let mut seconds = BTreeMap::<Option<String>, Vec<f64>>::new();
    for path in folders.iter().flat_map(|folder| common::files(&common::from_checkout(folder), "koat")) {
        let ran = common::measure(common::quod().arg("bounds").arg(&path).args(["--format", "json"]), LIMIT);
        let json: serde_json::Value = serde_json::from_str(&ran.stdout).unwrap_or_default();
        let growth = json["results"][0]["growth"].as_str();
        let shown = growth.unwrap_or(if ran.status == Some(0) { "unknown" } else { "FAILED" });
        println!("{:7.3} s {:5.0} MB  {shown:12} {}", ran.cpu_seconds, ran.peak_megabytes, path.display());
        seconds.entry(growth.map(String::from)).or_default().push(ran.cpu_seconds);
    }
    for (growth, times) in &seconds {
        println!("{:5} {}", times.len(), growth.as_deref().unwrap_or("unknown"));
    }
    let all: Vec<f64> = seconds.values().flatten().copied().collect();
    let bounded = &all[seconds.get(&None).map_or(0, Vec::len)..];
    let mean = |times: &[f64]| times.iter().sum::<f64>() / times.len().max(1) as f64;
    println!(
        "{} of {} bounded; mean CPU {:.3} s for those and {:.3} s for all, and at most {:.2} s",
        bounded.len(),
        all.len(),
        mean(bounded),
        mean(&all),
        all.iter().copied().fold(0.0, f64::max)
    );
    ExitCode::SUCCESS
}
