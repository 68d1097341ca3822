//! Over many seeds, intervals hold the known value as often as they claim, and the estimates have no bias.

use quod_prob::Options;
use quod_report::Run;

use crate::{analyse, compile, interval};

#[track_caller]
fn is_calibrated(members: &str, truth: f64, seeds: u64, method: &str) {
    let options = |seed| Options { seed, confidence: 0.8, precision: 0.05, ..Options::default() };
    let findings: Vec<_> = (0..seeds).map(|seed| analyse(members, &options(seed)).remove(0)).collect();
    assert!(
        findings.iter().all(|f| f.fields["methods"].as_array().unwrap().contains(&method.into())),
        "{:?}",
        findings[0]
    );
    let misses = findings.iter().filter(|finding| !interval(finding).contains(&truth)).count();
    let mean = findings.iter().map(|finding| finding.fields["estimate"].as_f64().unwrap()).sum::<f64>()
        / seeds as f64;
    assert!(misses as u64 <= seeds / 5, "{misses} misses");
    assert!((mean / truth - 1.0).abs() < 0.06 / (seeds as f64).sqrt(), "{mean} for {truth}");
}

const BALL: &str =
    "def inBall(): Boolean = { var s = 0.0; for (i <- 1 to 4) s += pow(uniform(0.0, 1.0), 2); s < 1 }\n";
const IN_BALL: f64 = std::f64::consts::PI * std::f64::consts::PI / 32.0;

#[test]
fn a_clause_that_many_paths_share() {
    let members = format!(
        "{BALL}def main(): Unit = {{ var n = 0; for (i <- 1 to 3) if (inBall()) n += 1; assert(n != 1) }}"
    );
    is_calibrated(&members, 3.0 * IN_BALL * (1.0 - IN_BALL).powi(2), 60, "stratified sampling");
}

#[test]
fn a_condition_that_is_itself_estimated() {
    let members =
        format!("{BALL}def main(): Unit = {{ val ill = flip(0.2); assume(ill || inBall()); assert(!ill) }}");
    is_calibrated(&members, 0.2 / (0.2 + 0.8 * IN_BALL), 60, "stratified sampling");
}

/// Each step tests the running product again, so no two paths share a clause or a state.
const TOO_MANY_PATHS: &str = "def main(): Unit = {
    var x = uniform(0.0, 1.0); var odd = false
    for (i <- 1 to 20) { x = sin(9 * x + uniform(0.0, 1.0)); if (x > 0) odd = !odd }
    assert(odd == flip(0.5))
  }";

#[test]
fn sampling_of_whole_runs() {
    is_calibrated(TOO_MANY_PATHS, 0.5, 4, "informed sampling");
}

#[test]
fn informed_sampling_adds_to_the_paths_that_were_followed() {
    let members = "def main(): Unit = if (flip(0.3)) assert(false) else {
        var h = 0L; for (i <- 1 to 60) h = 2 * h + (if (flip(0.5)) 1 else 0); assert(h % 4 != 0) }";
    let finding =
        analyse(members, &Options { at_most: "48/100".parse().ok(), ..Options::default() }).remove(0);
    assert!(interval(&finding).contains(&0.475) && *interval(&finding).end() <= 0.48, "{finding:?}");
}

#[test]
fn the_number_of_threads_changes_nothing() {
    for members in [TOO_MANY_PATHS, &format!("{BALL}def main(): Unit = assert(!inBall() || !inBall())")] {
        let (sources, program) = compile(members);
        let fields = |jobs| {
            quod_prob::analyse(
                crate::entry(&program),
                &sources,
                &program,
                &Options { precision: 0.04, ..Options::default() },
                &Run { jobs, ..Run::default() },
            )
            .unwrap()
            .remove(0)
            .fields
        };
        assert_eq!(fields(1), fields(3));
    }
}
