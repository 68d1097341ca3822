//! Compares `quod peephole` with Alive2 on pairs of functions, a process for each pair.

mod common;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::Duration;

use common::{arguments, files, from_checkout, limit_cpu, measure, quod};

const USAGE: &str = "usage: cargo xtask bench functions FOLDER [--peer COMMAND...]

FOLDER holds pairs: NAME.src.ll with NAME.tgt.ll, or NAME.srctgt.ll. The peer gets a pair's files as its last
arguments, and prints what alive-tv does.";
const LIMIT: Duration = Duration::from_secs(5);

fn pair(file: &Path) -> Option<Vec<PathBuf>> {
    let name = file.to_str()?;
    match name.strip_suffix(".src.ll") {
        Some(stem) => Some(vec![file.into(), format!("{stem}.tgt.ll").into()]),
        None => name.ends_with(".srctgt.ll").then(|| vec![file.into()]),
    }
}

/// Whether it has decided some function, and has failed on none.
fn peer_decides(printed: &str) -> bool {
    // A file with `@src` and `@tgt` gets no summary.
    if !printed.contains("Summary:") {
        return printed.contains("Transformation seems to be correct!") || printed.contains("\nExample:");
    }
    let count = |what: &str| {
        printed.lines().find_map(|line| line.trim().strip_suffix(what)?.parse::<u32>().ok()).unwrap_or(0)
    };
    count(" correct transformations") + count(" incorrect transformations") > 0
        && count(" failed-to-prove transformations") + count(" Alive2 errors") == 0
}

#[derive(Default)]
struct Tally {
    decided: usize,
    seconds: f64,
    shared_seconds: f64,
    megabytes: f64,
}

fn main() -> ExitCode {
    let arguments = arguments();
    let (folder, peer) = match &arguments[..] {
        [folder] => (folder, None),
        [folder, flag, program, rest @ ..] if flag == "--peer" => (folder, Some((program, rest))),
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    let pairs: Vec<_> = files(&from_checkout(folder), "ll").iter().filter_map(|file| pair(file)).collect();
    let (mut tallies, mut shared) = ([Tally::default(), Tally::default()], 0);
    for pair in &pairs {
        let options = ["peephole", "--jobs", "1", "--timeout", &LIMIT.as_secs().to_string()];
        let own = measure(quod().args(options).args(pair), 12 * LIMIT);
        let mut runs = vec![(matches!(own.status, Some(0 | 1)), own)];
        if let Some((program, rest)) = peer {
            let ran = measure(limit_cpu(Command::new(program).args(rest).args(pair), LIMIT), 12 * LIMIT);
            runs.push((peer_decides(&ran.stdout), ran));
        }
        let is_shared = runs.iter().all(|run| run.0);
        shared += usize::from(is_shared);
        for (tally, (decides, ran)) in tallies.iter_mut().zip(runs) {
            tally.decided += usize::from(decides);
            tally.seconds += ran.cpu_seconds;
            tally.shared_seconds += if is_shared { ran.cpu_seconds } else { 0.0 };
            tally.megabytes = tally.megabytes.max(ran.peak_megabytes);
        }
    }
    for (name, tally) in ["quod", "the peer"].iter().zip(&tallies).take(1 + usize::from(peer.is_some())) {
        let Tally { decided, seconds, megabytes, .. } = tally;
        println!(
            "{name} decides {decided} of {} pairs, in {seconds:.2} s CPU and {megabytes:.0} MB",
            pairs.len()
        );
    }
    if peer.is_some() && shared > 0 {
        let [own, theirs] = tallies.map(|tally| tally.shared_seconds);
        println!(
            "on the {shared} that both decide: {own:.3} s against {theirs:.2} s, or 1/{:.0}",
            theirs / own
        );
    }
    ExitCode::SUCCESS
}
