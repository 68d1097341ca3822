mod brute_force;
mod calibration;
mod chains;
mod objects;
mod programs;
mod random_programs;
mod reals;
mod sampled_runs;
mod schedulers;
mod sequences;

use std::time::Duration;

use quod_ir::Program;
use quod_math::Rational;
use quod_prob::Options;
use quod_report::{Diagnostic, Finding, Run, Sources};

/// The members of one object, whose first is on line 3.
fn compile(members: &str) -> (Sources, Program) {
    let imports = "import quod.lang._; import quod.random._; import quod.tasks._; import scala.math._";
    let mut sources = Sources::default();
    let file = sources.add("T.scala", format!("{imports}\nobject T {{\n{members}\n}}\n"));
    match quod_scala::compile_with_text(&mut sources, &[file]) {
        Ok(program) => (sources, program),
        Err(errors) => panic!("{}\n{members}", errors[0].render(&sources, false)),
    }
}

/// `main`, or else `f`.
fn entry(program: &Program) -> quod_ir::FunctionId {
    ["main", "f"].iter().flat_map(|name| program.find(name)).next().expect("there is an entry")
}

fn try_analyse(members: &str, options: &Options) -> Result<Vec<Finding>, Diagnostic> {
    let (sources, program) = compile(members);
    quod_prob::analyse(
        entry(&program),
        &sources,
        &program,
        options,
        &Run { timeout: Duration::from_secs(300), ..Run::default() },
    )
}

fn analyse(members: &str, options: &Options) -> Vec<Finding> {
    try_analyse(members, options).unwrap_or_else(|error| panic!("{}\n{members}", error.message))
}

fn exact(finding: &Finding) -> Rational {
    let text = finding.fields.get("exact").unwrap_or_else(|| panic!("not exact: {finding:?}"));
    text.as_str().unwrap().parse().unwrap()
}

/// The exact figures of all findings.
fn figures(members: &str, options: &Options) -> Vec<String> {
    analyse(members, options).iter().map(|finding| exact(finding).to_string()).collect()
}

fn interval(finding: &Finding) -> std::ops::RangeInclusive<f64> {
    finding.fields["low"].as_f64().unwrap()..=finding.fields["high"].as_f64().unwrap()
}
