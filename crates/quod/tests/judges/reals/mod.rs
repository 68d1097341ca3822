//! Generated programs on real numbers. `quod prob` must agree with runs of them in astro-float, a library that the
//! product does not use: its interval must fit the share of the runs that fail, and each of its examples must fail.

mod generator;
mod number;
mod program;

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::Value;

use self::program::{Ending, Program};
use crate::common::quod;
use crate::{Tally, seeds};

const RUNS: usize = 200;
/// A count of failures that is less likely than this under quod's interval is a fault.
const SURPRISE: f64 = 1e-8;

/// The chance of `hits` or more in `runs`.
fn upper_tail(hits: usize, runs: usize, chance: f64) -> f64 {
    let mut choices = 1.0;
    let terms = (0..=runs).map(|k| {
        let term = choices * chance.powi(k as i32) * (1.0 - chance).powi((runs - k) as i32);
        choices *= (runs - k) as f64 / (k + 1) as f64;
        term
    });
    terms.collect::<Vec<_>>()[hits..].iter().sum()
}

/// The values of an example, by the line that gives each.
fn draws(example: &Value) -> BTreeMap<usize, &str> {
    let argument = example["call"].as_str().unwrap().strip_prefix("main(").unwrap().trim_end_matches(')');
    let drawn = example["draws"].as_array().unwrap().iter();
    let drawn = drawn.map(|draw| (draw["line"].as_u64().unwrap() as usize, draw["value"].as_str().unwrap()));
    drawn.chain((!argument.is_empty()).then_some((program::FIRST_LINE, argument))).collect()
}

fn judge(program: &Program, random: &mut Rng, tally: &mut Tally) -> Result<(), String> {
    let endings: Vec<Ending> = (0..RUNS).map(|_| program.run(random, &BTreeMap::new())).collect();
    let [failed, passed, open] = [Ending::Failed, Ending::Passed, Ending::Open]
        .map(|ending| endings.iter().filter(|&&other| other == ending).count());
    let runs = format!("{failed} runs fail, {passed} pass and {open} are open");

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("Reals.scala");
    std::fs::write(&path, program.to_string()).unwrap();
    // Whenever the time is up, the interval so far must hold.
    let flags = "--entry main --format json --precision 0.05 --confidence 0.99999999 --timeout 0.5 --jobs 1";
    let ran = quod(&["prob", path.to_str().unwrap()].into_iter().chain(flags.split(' ')).collect::<Vec<_>>());
    tally.count("programs");
    if ran.stderr.contains("leave no run") {
        return if failed + passed == 0 { Ok(()) } else { Err(format!("{runs}, but {}", ran.stderr)) };
    } else if ![0, 3].contains(&ran.status) {
        return Err(format!("status {}: {}", ran.status, ran.stderr));
    }
    let answer: Value = serde_json::from_str(&ran.stdout).unwrap();
    let result = &answer["results"][0];
    let [Some(low), Some(high)] = ["low", "high"].map(|end| result[end].as_f64()) else {
        return Err(format!("no interval: {result}"));
    };
    let all = failed + passed + open;
    if upper_tail(failed, all, high).min(upper_tail(passed, all, 1.0 - low)) < SURPRISE {
        return Err(format!("{runs}, but quod gives [{low}, {high}]"));
    }
    tally.count(match (high - low < 0.2, failed + passed > 4 * open) {
        (true, true) => "narrow intervals confirmed",
        (true, false) => "narrow intervals that the judge left open",
        (false, _) => "wide intervals",
    });
    for example in result["failures"].as_array().unwrap().iter().filter_map(|row| row.get("example")) {
        match program.run(random, &draws(example)) {
            Ending::Failed => tally.count("examples confirmed"),
            Ending::Open => tally.count("examples that the judge left open"),
            _ => return Err(format!("this example does not fail: {example}")),
        }
    }
    Ok(())
}

#[test]
fn intervals_and_examples_are_true_of_the_reals() {
    let mut tally = Tally::default();
    for seed in seeds(60) {
        let mut random = Rng::with_seed(seed);
        let program = generator::program(&mut random);
        if let Err(fault) = judge(&program, &mut random, &mut tally) {
            tally.fault(format!("seed {seed}: {fault}\n{program}"));
        }
    }
    tally.finish();
    assert!(tally.total("narrow intervals confirmed") > 0 && tally.total("examples confirmed") > 0);
}
