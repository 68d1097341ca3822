//! Compares `quod peephole` with Alive, on the rules that Alive proves within its limit.

mod common;

use std::fs;
use std::process::{Command, ExitCode};
use std::time::Duration;

use common::{Measured, arguments, files, from_checkout, limit_cpu, measure, quod};
use serde_json::Value;

const USAGE: &str = "usage: cargo xtask bench peephole FOLDER [--every N] [--peer COMMAND...]

FOLDER holds .opt files. The peer gets one rule's file as its last argument, and proves it by printing
`Optimization is correct`. --every N gives the peer only each Nth rule.";
const LIMIT: Duration = Duration::from_secs(5);

fn rules(text: &str) -> Vec<String> {
    let mut rules = vec![String::new()];
    for line in text.lines() {
        if line.starts_with("Name:") {
            rules.push(String::new());
        }
        rules.last_mut().into_iter().for_each(|rule| rule.extend([line, "\n"]));
    }
    rules.retain(|rule| rule.lines().any(|line| line.trim_start().starts_with("=>")));
    let named =
        |rule: String| if rule.starts_with("Name:") { rule } else { format!("Name: unnamed\n{rule}") };
    rules.into_iter().map(named).collect()
}

fn run(command: &mut Command, rules: &str, limit: Duration) -> Measured {
    let file = tempfile::Builder::new().suffix(".opt").tempfile().expect("a temporary file");
    fs::write(&file, rules).expect("the rules can be written");
    measure(command.arg(file.path()), limit)
}

/// Prints how quod does on these rules, and returns its CPU time.
fn report(title: &str, rules: &[String]) -> f64 {
    let options = ["peephole", "--jobs", "1", "--format", "json", "--timeout", &LIMIT.as_secs().to_string()];
    let ran = run(quod().args(options), &rules.concat(), LIMIT * (1 + rules.len() as u32));
    let output: Value = serde_json::from_str(&ran.stdout).expect("quod prints JSON");
    let results = output["results"].as_array().expect("a list of results");
    let count = |pointer: &str, value: &str| {
        results.iter().filter(|result| result.pointer(pointer).is_some_and(|found| found == value)).count()
    };
    println!(
        "quod on {title}: {} proved ({} at all widths), {} refuted, {} unknown; {:.2} s CPU, {:.0} MB",
        count("/verdict", "proved"),
        count("/widths/scope", "all"),
        count("/verdict", "refuted"),
        count("/verdict", "unknown"),
        ran.cpu_seconds,
        ran.peak_megabytes
    );
    ran.cpu_seconds
}

fn main() -> ExitCode {
    let arguments = arguments();
    let (own, peer) =
        arguments.split_at(arguments.iter().position(|word| word == "--peer").unwrap_or(arguments.len()));
    let (folder, every) = match own {
        [folder] => (folder, Some(1)),
        [folder, flag, every] if flag == "--every" => (folder, every.parse().ok().filter(|&every| every > 0)),
        _ => (&String::new(), None),
    };
    let Some(every) = every else {
        eprintln!("{USAGE}");
        return ExitCode::from(2);
    };
    let read = |path| rules(&fs::read_to_string(path).expect("the rules can be read"));
    let all: Vec<String> = files(&from_checkout(folder), "opt").into_iter().flat_map(read).collect();
    report(&format!("all {} rules", all.len()), &all);
    let [_, program, peer_arguments @ ..] = peer else { return ExitCode::SUCCESS };
    let (mut proved, mut seconds) = (vec![], 0.0);
    for rule in all.iter().step_by(every) {
        let ran = run(limit_cpu(Command::new(program).args(peer_arguments), LIMIT), rule, 12 * LIMIT);
        if ran.stdout.contains("Optimization is correct") {
            proved.push(rule.clone());
            seconds += ran.cpu_seconds;
        }
    }
    println!(
        "the peer proves {} of {} rules, in {seconds:.1} s CPU",
        proved.len(),
        all.len().div_ceil(every)
    );
    if !proved.is_empty() {
        println!("ratio of CPU times: 1/{:.0}", seconds / report("those", &proved));
    }
    ExitCode::SUCCESS
}
