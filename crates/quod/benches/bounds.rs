//! `quod bounds` on folders of Scala programs, and on generated programs of growing size.

mod common;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use serde_json::Value;

const USAGE: &str = "usage: cargo xtask bench bounds scale [FUNCTIONS...]
       cargo xtask bench bounds tightness LEON/testcases/benchmarks/RESOURCE
       cargo xtask bench bounds FOLDER... [-- OPTIONS OF QUOD BOUNDS]

Each Scala file in a folder is one program, and so is each of its subfolders.";
const LIMIT: Duration = Duration::from_secs(600);

fn main() -> ExitCode {
    let arguments = common::arguments();
    let mut parts = arguments.splitn(2, |argument| argument == "--");
    match (parts.next().unwrap_or_default(), parts.next().unwrap_or_default()) {
        ([], _) => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
        ([first, counts @ ..], []) if first == "scale" => {
            scale(&counts.iter().map(|count| count.parse().expect(USAGE)).collect::<Vec<_>>())
        }
        ([first, folder], []) if first == "tightness" => tightness(&common::from_checkout(folder)),
        (folders, options) => {
            suite(folders.iter().flat_map(|folder| programs(&common::from_checkout(folder))), options)
        }
    }
    ExitCode::SUCCESS
}

fn programs(folder: &Path) -> Vec<Vec<PathBuf>> {
    let files = common::files(folder, "scala");
    files.chunk_by(|a, b| a.parent() == b.parent() && a.parent() != Some(folder)).map(<[_]>::to_vec).collect()
}

fn suite(programs: impl Iterator<Item = Vec<PathBuf>>, options: &[String]) {
    let (mut wall, mut cpu, mut peak) = (0.0, 0.0, 0.0f64);
    for files in programs {
        let ran = common::measure(
            common::quod().arg("bounds").args(&files).args(options).args(["--format", "json"]),
            LIMIT,
        );
        let json: Value = serde_json::from_str(&ran.stdout).unwrap_or_default();
        let results = json["results"].as_array().map_or(&[][..], Vec::as_slice);
        let proved = results.iter().filter(|result| result["verdict"] == "proved").count();
        println!(
            "{:6.2} s, {:6.2} s of CPU, {:4.0} MB, {proved:3} of {:3} proved  {}",
            ran.wall_seconds,
            ran.cpu_seconds,
            ran.peak_megabytes,
            results.len(),
            files[0].display()
        );
        for (result, tightness) in
            results.iter().filter_map(|result| Some((result, result["measured"]["tightness"].as_f64()?)))
        {
            println!("    {:3.0}% {} {}", 100.0 * tightness, result["name"], result["property"]);
        }
        (wall, cpu, peak) = (wall + ran.wall_seconds, cpu + ran.cpu_seconds, peak.max(ran.peak_megabytes));
    }
    println!("{wall:.1} s, {cpu:.1} s of CPU, and at most {peak:.0} MB in one process");
}

/// Measures the main function of each benchmark, in a copy that has its driver.
fn tightness(folder: &Path) {
    let (copies, mut shares) = (tempfile::tempdir().expect("a temporary folder"), vec![]);
    for block in include_str!("drivers.txt").split("\n\n").skip(1) {
        let (title, driver) = block.split_once('\n').expect("a title");
        let (name, function) = title.split_once(' ').expect("a function");
        let (original, copy) = (folder.join(name), copies.path().join("Driven.scala"));
        let mut text = std::fs::read_to_string(&original).expect(name);
        // One file ends in code that is commented out.
        let end = text.rfind("\n/*").filter(|_| text.trim_end().ends_with("*/")).unwrap_or(text.len());
        text.insert_str(text[..end].rfind('}').expect("an object"), &format!("\n{driver}\n"));
        std::fs::write(&copy, text).expect("it can be written");
        let program = programs(folder).into_iter().find(|files| files.contains(&original));
        let mut command = common::quod();
        command.arg("bounds").arg(&copy).args(program.iter().flatten().filter(|&file| *file != original));
        command
            .args("--measure --driver drive --assume termination,shared-lazy-vals --format json".split(' '));
        // The search for smaller constants can use up the limit of each function, twice over.
        let ran = common::measure(command.args(["--timeout", "10"]), LIMIT);
        let json: Value = serde_json::from_str(&ran.stdout).unwrap_or_default();
        let mut results = json["results"].as_array().into_iter().flatten();
        let result = results.find(|result| result["name"] == function && result["measured"].is_object());
        let result = result.unwrap_or_else(|| {
            panic!(
                "{title} was not measured in {:.0} s; status {:?}\n{}",
                ran.wall_seconds, ran.status, ran.stdout
            )
        });
        let share = |field| 100.0 * result["measured"][field].as_f64().unwrap_or(0.0);
        println!("{:3.0}% {:3.0}% {title}", share("tightness"), share("least"));
        shares.push([share("tightness"), share("least")]);
    }
    let mean = |at: usize| shares.iter().map(|pair| pair[at]).sum::<f64>() / shares.len() as f64;
    println!(
        "{:3.0}% {:3.0}% mean: of the runs, and of the least constants that cover them",
        mean(0),
        mean(1)
    );
}

/// Each function is recursive, and ends by calling the one before it.
fn scale(counts: &[usize]) {
    for &count in if counts.is_empty() { &[1, 100, 1000] } else { counts } {
        let function = |index: usize| {
            let last = if index == 0 { "n".into() } else { format!("f{}(n)", index - 1) };
            format!(
                "def f{index}(n: BigInt): BigInt = {{ require(n >= 0); if (n > 0) f{index}(n - 1) else {last} }} ensuring (_ => steps <= ? * n + ?)\n"
            )
        };
        let file = tempfile::Builder::new().suffix(".scala").tempfile().expect("a temporary file");
        std::fs::write(&file, format!("object Chain {{\n{}}}", (0..count).map(function).collect::<String>()))
            .expect("it can be written");
        let ran = common::measure(common::quod().arg("bounds").arg(file.path()), LIMIT);
        assert_eq!(ran.status, Some(0), "{}", ran.stdout);
        println!(
            "{count:5} functions: {:.3} s, {:.3} s of CPU, {:.0} MB",
            ran.wall_seconds, ran.cpu_seconds, ran.peak_megabytes
        );
    }
}
