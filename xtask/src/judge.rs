//! Long runs of a judge. The tests run round 0, and never look at the clock; this runs the later ones.

use std::collections::BTreeMap;
use std::process::{ExitCode, Stdio};
use std::time::{Duration, Instant};

pub struct Plan {
    name: String,
    length: Duration,
    first_round: u64,
}

impl Plan {
    pub fn parse(args: &mut impl Iterator<Item = String>) -> Option<Plan> {
        let name = args.next()?;
        let length = Duration::try_from_secs_f64(args.next()?.parse::<f64>().ok()? * 60.0).ok()?;
        let first_round = args.next().map_or(Some(1), |round| round.parse().ok())?;
        Some(Plan { name, length, first_round })
    }

    /// Runs rounds until the time is up, and sums the lines `judged: N WHAT` that they print.
    pub fn run(self) -> Result<ExitCode, String> {
        let (started, mut round) = (Instant::now(), self.first_round);
        let (mut totals, mut failed) = (BTreeMap::<String, u64>::new(), vec![]);
        while round == self.first_round || started.elapsed() < self.length {
            let (passed, printed) = self.run_round(round)?;
            let counts = printed.lines().filter_map(|line| line.split_once("judged: ")?.1.split_once(' '));
            for (count, what) in counts {
                *totals.entry(what.into()).or_default() += count.parse().unwrap_or(0);
            }
            if !passed {
                eprintln!("round {round} failed:\n{printed}");
                failed.push(round);
            }
            if totals.is_empty() {
                return Err(format!(
                    "`{}` judged nothing; the judges are llvm, native, reals and scala",
                    self.name
                ));
            }
            round += 1;
        }
        println!("rounds {} to {}, in {:.0?}", self.first_round, round - 1, started.elapsed());
        totals.iter().for_each(|(what, count)| println!("{count:>9} {what}"));
        if failed.is_empty() {
            return Ok(ExitCode::SUCCESS);
        }
        println!("failed rounds: {failed:?}; repeat one with `cargo xtask judge {} 0 ROUND`", self.name);
        Ok(ExitCode::FAILURE)
    }

    fn run_round(&self, round: u64) -> Result<(bool, String), String> {
        let output = crate::cargo_command()
            .args(["test", "--quiet", "--package", "quod", "--test", "judges", "--", "--show-output"])
            .arg(format!("{}::", self.name))
            .envs([("QUOD_JUDGE_ROUND", round.to_string()), ("QUOD_REQUIRE_TOOLS", "1".into())])
            .stderr(Stdio::inherit())
            .output()
            .map_err(|error| format!("cannot run cargo: {error}"))?;
        Ok((output.status.success(), String::from_utf8_lossy(&output.stdout).into()))
    }
}
