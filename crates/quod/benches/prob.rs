//! The time that `quod prob` takes to reach 1% at 99.9% confidence, beside plain Monte Carlo on the same tapes.
//!
//! Both run on one thread in this process, and are timed by its CPU clock from the compiled program on. Plain Monte
//! Carlo is granted the normal approximation, which needs fewer samples than quod's bounds do. It draws them all,
//! unless they are too many, and is then not timed.

mod common;

use std::process::ExitCode;

use quod_count::sampled::plain_hits;
use quod_prob::Options;
use quod_report::{Run, Sources};

const USAGE: &str = "usage: cargo xtask bench prob FILE:ENTRY...";
/// The two-sided normal quantile for 99.9%.
const DEVIATIONS: f64 = 3.2905;
const MOST_SAMPLES: f64 = 3e9;
/// An event is likely from this probability on.
const LIKELY: f64 = 1e-3;

fn cpu_seconds<T>(work: impl FnOnce() -> T) -> (f64, T) {
    let now = || {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the pointer outlives the call.
        unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
        time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
    };
    let (started, result) = (now(), work());
    (now() - started, result)
}

fn main() -> ExitCode {
    let arguments = common::arguments();
    let Some(cases) = arguments
        .iter()
        .map(|case| case.rsplit_once(':'))
        .collect::<Option<Vec<_>>>()
        .filter(|all| !all.is_empty())
    else {
        eprintln!("{USAGE}");
        return ExitCode::from(2);
    };
    let (run, mut likely) = (Run::default(), vec![]);
    println!("| entry | failure | quod | plain Monte Carlo | ratio |\n|---|---|---|---|---|");
    for &(path, entry) in &cases {
        let mut sources = Sources::default();
        let file =
            sources.add(path, std::fs::read_to_string(common::from_checkout(path)).expect("a readable file"));
        let program = quod_scala::compile_with_text(&mut sources, &[file]).expect("a valid program");
        let (options, id) =
            (Options::default(), *program.find(entry).first().expect("a function of that name"));
        let (ours, findings) = cpu_seconds(|| {
            quod_prob::analyse(id, &sources, &program, &options, &run).expect("a valid entry")
        });
        assert!(findings[0].reason.is_none(), "{entry} did not reach its precision");
        let chance = findings[0].fields["estimate"].as_f64().expect("an estimate");
        // A sample is charged only for the clauses of one failing path, which favours plain Monte Carlo.
        let tapes = quod_prob::tapes_of_a_failing_path(id, &sources, &program, &options, &run)
            .expect("a valid entry");
        let samples = (DEVIATIONS / options.precision).powi(2) * (1.0 - chance) / chance;
        print!("| `{entry}` | {chance:.1e} | {:.1} ms | ", 1e3 * ours);
        if samples > MOST_SAMPLES {
            println!("not run: {samples:.0e} samples | |");
            continue;
        }
        let (theirs, ()) =
            cpu_seconds(|| tapes.iter().for_each(|tape| _ = plain_hits(tape, samples as u64, 0, &run)));
        println!("{:.1} ms | {:.1} |", 1e3 * theirs, theirs / ours);
        likely.extend((chance >= LIKELY).then(|| (theirs, (theirs / ours).ln())));
    }
    for (which, least) in [("likely events", 0.0), ("that take plain Monte Carlo over 10 ms", 0.01)] {
        let ratios = Vec::from_iter(likely.iter().filter(|row| row.0 > least).map(|row| row.1));
        if let count @ 1.. = ratios.len() {
            let mean = (ratios.iter().sum::<f64>() / count as f64).exp();
            println!("On the {count} {which}, quod is {mean:.1} times as fast, as a geometric mean.");
        }
    }
    ExitCode::SUCCESS
}
