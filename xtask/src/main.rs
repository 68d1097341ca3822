//! Chores, run as `cargo xtask CHORE`. Each one first installs the pinned solver inside the checkout.

mod judge;
mod solver;
mod test;

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};

const USAGE: &str = "usage: cargo xtask CHORE [ARGS]

  solver           install the pinned Z3 in .solver/
  quod ARGS        build quod and run it
  test [ARGS]      run the tests, and name those that lack a tool; ARGS go to `cargo test`
  bench NAME ARGS  run the benchmark crates/quod/benches/NAME
  judge NAME MINUTES [ROUND]
                   run new rounds of the judge crates/quod/tests/judges/NAME, from ROUND on";

fn main() -> ExitCode {
    let mut args = std::env::args().skip(1);
    let (mut judging, mut is_test) = (None, false);
    let cargo_args: Vec<String> = match args.next().as_deref() {
        Some("solver") => vec![],
        Some("judge") if let Some(plan) = judge::Plan::parse(&mut args) => {
            judging = Some(plan);
            vec![]
        }
        // Not quiet: the first build takes minutes.
        Some("quod") => words("run --release --package quod --").chain(args).collect(),
        Some("test") => {
            is_test = true;
            args.collect()
        }
        Some("bench") if args.len() > 0 => {
            words("bench --package quod --bench").chain(args.next()).chain(words("--")).chain(args).collect()
        }
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let chore = || match judging {
        Some(plan) => plan.run(),
        None if is_test => test::run(&checkout, &cargo_args),
        None => cargo(&cargo_args),
    };
    match solver::install(&checkout).and_then(|()| chore()) {
        Ok(status) => status,
        Err(message) => {
            eprintln!("error: {message}");
            ExitCode::from(2)
        }
    }
}

fn words(line: &str) -> impl Iterator<Item = String> {
    line.split(' ').map(String::from)
}

fn cargo(args: &[String]) -> Result<ExitCode, String> {
    if args.is_empty() {
        return Ok(ExitCode::SUCCESS);
    }
    // In place of this process, so that a signal reaches whatever cargo runs, and its status is ours.
    let error = cargo_command().args(args).exec();
    Err(format!("cannot run cargo: {error}"))
}

fn cargo_command() -> Command {
    Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()))
}
