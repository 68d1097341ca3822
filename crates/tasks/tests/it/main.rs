mod blocking;
mod generate;
mod oracle;
mod programs;
mod random;

use std::time::Duration;

use quod_report::{Finding, Run, Sources};
use quod_tasks::{Method, Options, Property};

fn check_within(text: &str, options: &Options, run: &Run) -> Vec<Finding> {
    let mut sources = Sources::default();
    let file = sources
        .add("Test.scala", format!("import quod.lang._; import quod.tasks._; object Test {{ {text}\n}}"));
    let program = quod_scala::compile_for_async(&mut sources, &[file])
        .unwrap_or_else(|errors| panic!("{}\n{text}", errors[0].render(&sources, false)));

    quod_tasks::analyse(&program, &sources, options, run).unwrap()
}

/// The small memory limit makes `unknown` come soon.
fn check(text: &str, property: Property, method: Method) -> Finding {
    let run = Run { memory_bytes: 200 << 20, timeout: Duration::from_secs(120), ..Run::default() };
    check_within(text, &Options { properties: vec![property], method, ..Options::default() }, &run).remove(0)
}
