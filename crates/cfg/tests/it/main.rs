//! Programs in the text form, run against Rust's own arithmetic and against plain bytes.

mod liveness;
mod memory;
mod numbers;
mod text;

use quod_cfg::machine::{Machine, Settings, Stop, Thread, World};
use quod_cfg::{CostModel, Program, Value};
use quod_report::{Diagnostic, Sources};

fn try_parse(text: &str) -> Result<Program, Diagnostic> {
    let mut sources = Sources::default();
    let file = sources.add("test", text);
    quod_cfg::text::parse(&sources, file)
}

fn parse(text: &str) -> Program {
    try_parse(text).unwrap_or_else(|error| panic!("{}, in\n{text}", error.message))
}

fn machine(text: &str) -> Machine {
    Machine::new(parse(text), Some(CostModel::default()))
}

/// Calls `main`.
fn run(machine: &Machine, args: Vec<Value>) -> Stop {
    let mut thread = Thread::start(machine, Settings::default(), machine.program.find("main").unwrap(), args);
    thread.run(machine, &mut World::new(machine), &mut 100_000)
}
