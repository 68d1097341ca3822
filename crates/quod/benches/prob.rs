//! The time that `quod prob` takes to reach 1% at 99.9% confidence, beside plain Monte Carlo on the same tapes.
//!
//! Both run on one thread in this process, and are timed by its CPU clock from the compiled program on. Plain Monte
//! Carlo is granted the normal approximation, which needs fewer samples than quod's bounds do, and is extrapolated
//! from a short run.

mod common;

use std::process::ExitCode;

use quod_count::sampled::plain_hits;
use quod_prob::Options;
use quod_report::{Run, Sources};

const USAGE: &str = "usage: cargo xtask bench prob FILE:ENTRY...";
/// The two-sided normal quantile for 99.9%.
const DEVIATIONS: f64 = 3.2905;
const TIMED_SAMPLES: u64 = 2_000_000;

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
    let (run, mut logarithms) = (Run::default(), 0.0);
    println!(
        "{:>20} {:>10} {:>9} {:>12} {:>10} {:>9}",
        "entry", "failure", "quod ms", "ns a sample", "plain s", "ratio"
    );
    for &(path, entry) in &cases {
        let mut sources = Sources::default();
        let file =
            sources.add(path, std::fs::read_to_string(common::from_checkout(path)).expect("a readable file"));
        let program = quod_scala::compile(&mut sources, &[file]).expect("a valid program");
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
        let (plain, ()) =
            cpu_seconds(|| tapes.iter().for_each(|tape| _ = plain_hits(tape, TIMED_SAMPLES, 0, &run)));
        let each = plain / TIMED_SAMPLES as f64;
        let theirs = each * (DEVIATIONS / options.precision).powi(2) * (1.0 - chance) / chance;
        println!(
            "{entry:>20} {chance:10.3e} {:9.1} {:12.1} {theirs:10.2e} {:9.2e}",
            1e3 * ours,
            1e9 * each,
            theirs / ours
        );
        logarithms += (theirs / ours).ln();
    }
    println!("quod is {:.0} times as fast, as a geometric mean", (logarithms / cases.len() as f64).exp());
    ExitCode::SUCCESS
}
