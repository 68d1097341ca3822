//! `quod net` on folders of `.spec` files, beside mist.

mod common;

use std::process::{Command, ExitCode};
use std::time::Duration;

const USAGE: &str = "usage: cargo xtask bench net SECONDS FOLDER... [-- PEER ARGS...]";

fn main() -> ExitCode {
    let arguments = common::arguments();
    let mut parts = arguments.splitn(2, |argument| argument == "--");
    let (Some([seconds, folders @ ..]), peer) = (parts.next(), parts.next().and_then(<[_]>::split_first))
    else {
        eprintln!("{USAGE}");
        return ExitCode::from(2);
    };
    let limit = Duration::from_secs_f64(seconds.parse().expect(USAGE));
    let files = folders.iter().flat_map(|folder| common::files(&common::from_checkout(folder), "spec"));
    let (mut nets, mut decided, mut cpu, mut slowest, mut peak) = (0, 0, 0.0, 0.0f64, 0.0f64);
    let (mut both, mut disagreements) = (vec![], 0);
    for file in files {
        let ours =
            common::measure(common::quod().arg("net").arg(&file).args(["--timeout", seconds]), 2 * limit);
        let safe = ours.status.filter(|&status| status < 2).map(|status| status == 0);
        print!("{:>7} {:7.3} s {:5.0} MB", word(safe), ours.cpu_seconds, ours.peak_megabytes);
        (nets, decided, cpu) = (nets + 1, decided + usize::from(safe.is_some()), cpu + ours.cpu_seconds);
        (slowest, peak) = (slowest.max(ours.cpu_seconds), peak.max(ours.peak_megabytes));
        if let Some((program, flags)) = peer {
            let theirs = common::measure(Command::new(program).args(flags).arg(&file), limit);
            let their_safe = theirs.status.and_then(|_| peer_verdict(&theirs.stdout));
            print!("  peer {:>7} {:7.3} s", word(their_safe), theirs.cpu_seconds);
            if safe.is_some() && their_safe.is_some() {
                both.push((ours.cpu_seconds, theirs.cpu_seconds));
                disagreements += usize::from(safe != their_safe);
            }
        }
        println!("  {}", file.display());
    }
    println!(
        "quod decides {decided} of {nets} in {cpu:.2} s of CPU; at most {slowest:.2} s and {peak:.0} MB for one"
    );
    if !both.is_empty() {
        let (ours, theirs) = both.iter().fold((0.0, 0.0), |sum, times| (sum.0 + times.0, sum.1 + times.1));
        let mut ratios: Vec<f64> = both.iter().map(|times| times.1 / times.0).collect();
        ratios.sort_by(f64::total_cmp);
        println!("both decide {}, and disagree on {disagreements}", both.len());
        println!(
            "there quod takes {ours:.2} s and the peer {theirs:.2} s: {:.0} times as long",
            theirs / ours
        );
        println!("the median of the ratios is {:.1}", ratios[ratios.len() / 2]);
    }
    ExitCode::SUCCESS
}

fn word(safe: Option<bool>) -> &'static str {
    safe.map_or("open", |safe| if safe { "safe" } else { "unsafe" })
}

/// The last `safe` or `unsafe` that the peer prints.
fn peer_verdict(output: &str) -> Option<bool> {
    output.to_lowercase().rsplit(|c: char| !c.is_alphabetic()).find_map(|word| match word {
        "safe" => Some(true),
        "unsafe" => Some(false),
        _ => None,
    })
}
