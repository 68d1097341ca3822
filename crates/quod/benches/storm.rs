//! The CPU time of `quod prob` on the protocols in `examples/`, beside Storm's on the PRISM models that they follow.
//!
//! Both are asked for six digits, which is Storm's default. The least of three runs counts.

mod common;

use std::process::{Command, ExitCode};
use std::time::Duration;

use common::Measured;

const USAGE: &str = "usage: cargo xtask bench storm MODELS START STORM...
runs the entries whose names begin with START; MODELS is that folder of the PRISM benchmark suite";
const LIMIT: Duration = Duration::from_secs(120);
const RUNS: usize = 3;
/// Storm's default iteration stops by the size of a step, so it can be further off than it was asked to be.
const AGREEMENT: f64 = 1e-2;

const FAILS: &str = "P=? [F s=5]";
const EXPOSED: &str = "P=? [F observe0>1]";
const RELIABLE: &str = "P=? [F s=4 & z/N<0.1]";
const DISAGREE: &str = r#"Pmax=? [F "finished" & !"agree"]"#;

/// The entry, the model with its constants, the property, and whether that is about success.
const CASES: [(&str, &str, &str, &str, bool); 10] = [
    ("smallTransfer", "dtmcs/brp/brp.pm", "N=16,MAX=2", FAILS, false),
    ("smallCrowd", "dtmcs/crowds/crowds.pm", "TotalRuns=3,CrowdSize=5", EXPOSED, false),
    ("smallMultiplexer", "dtmcs/nand/nand.pm", "N=10,K=1", RELIABLE, true),
    ("smallRing", "dtmcs/herman/herman7.pm", "", r#"filter(min, P=? [F<=50 "stable"], num_tokens=7)"#, true),
    ("smallCoin", "mdps/consensus/coin2.nm", "K=2", DISAGREE, false),
    ("largeTransfer", "dtmcs/brp/brp.pm", "N=4096,MAX=10", FAILS, false),
    ("largeCrowd", "dtmcs/crowds/crowds.pm", "TotalRuns=6,CrowdSize=15", EXPOSED, false),
    ("largeMultiplexer", "dtmcs/nand/nand.pm", "N=40,K=3", RELIABLE, true),
    (
        "largeRing",
        "dtmcs/herman/herman13.pm",
        "",
        r#"filter(min, P=? [F<=200 "stable"], num_tokens=13)"#,
        true,
    ),
    ("largeCoin", "mdps/consensus/coin4.nm", "K=8", DISAGREE, false),
];

fn quickest(command: impl Fn() -> Command) -> Measured {
    let runs = (0..RUNS).map(|_| common::measure(&mut command(), LIMIT));
    runs.min_by(|a, b| a.cpu_seconds.total_cmp(&b.cpu_seconds)).expect("there are runs")
}

fn our_answer(output: &str) -> Option<f64> {
    let report: serde_json::Value = serde_json::from_str(output).ok()?;
    let is_wanted =
        |result: &&serde_json::Value| ["failure", "failure-max"].iter().any(|it| result["property"] == *it);
    let result = report["results"].as_array()?.iter().find(is_wanted)?;
    result["estimate"].as_f64().filter(|_| result["verdict"] == "measured")
}

fn their_answer(output: &str) -> Option<f64> {
    output.lines().find(|line| line.starts_with("Result"))?.rsplit(' ').next()?.parse().ok()
}

fn main() -> ExitCode {
    let [folder, start, storm, flags @ ..] = &common::arguments()[..] else {
        eprintln!("{USAGE}");
        return ExitCode::from(2);
    };
    let mut status = ExitCode::SUCCESS;
    println!("| entry | failure | by Storm | quod | Storm | ratio |\n|---|---|---|---|---|---|");
    for (entry, model, constants, property, is_success) in
        CASES.into_iter().filter(|case| case.0.starts_with(start))
    {
        let ours = quickest(|| {
            let mut quod = common::quod();
            quod.arg("prob").arg(common::from_checkout("examples/prob/Protocols.scala"));
            quod.args(["--entry", entry, "--precision", "1e-6", "--format", "json"]);
            quod
        });
        let theirs = quickest(|| {
            let mut command = Command::new(storm);
            command.args(flags);
            command.arg("--prism").arg(common::from_checkout(folder).join(model)).args(["--prop", property]);
            command.args(["--constants", constants].iter().filter(|_| !constants.is_empty()));
            command
        });
        let failure = our_answer(&ours.stdout).unwrap_or(f64::NAN);
        let other =
            their_answer(&theirs.stdout).map_or(f64::NAN, |it| if is_success { 1.0 - it } else { it });
        let [our_cost, their_cost] =
            [&ours, &theirs].map(|run| format!("{:.3} s, {:.0} MB", run.cpu_seconds, run.peak_megabytes));
        let ratio = ours.cpu_seconds / theirs.cpu_seconds;
        println!("| `{entry}` | {failure:.5e} | {other:.5e} | {our_cost} | {their_cost} | {ratio:.2} |");
        if !(0.0..=AGREEMENT * failure).contains(&(failure - other).abs()) {
            eprintln!("the answers for {entry} differ");
            status = ExitCode::FAILURE;
        }
    }
    status
}
