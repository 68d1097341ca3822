//! Programs go in, and what the interpreter makes of them comes out.

mod access;
mod closed;
mod costs;
mod errors;
mod inferred;
mod language;
mod names;
mod valid;

use quod_cfg::machine::{Settings, Stop, Thread, World};
use quod_ir::{Cost, CostModel, show_value};
use quod_report::{Run, Sources};

/// The result of `call`, or why there is none. `members` go in an object.
fn evaluate(members: &str, call: &str) -> Result<(String, Cost), String> {
    evaluate_files(&[&format!("object Test {{\n{members}\n}}")], call)
}

fn evaluate_files(texts: &[&str], call: &str) -> Result<(String, Cost), String> {
    let run = |_| {
        let mut sources = Sources::default();
        let files: Vec<_> = texts.iter().map(|&text| sources.add("test.scala", text)).collect();
        let call = sources.add("call", call);
        let (program, call) = quod_scala::compile_call(&mut sources, &files, call)
            .map_err(|errors| errors[0].render(&sources, false))?;
        let machine = program.metered(CostModel::default());
        let mut world = World::new(&machine);
        let mut finish = |function, args| match Thread::start(&machine, Settings::default(), function, args)
            .run(&machine, &mut world, &mut 100_000_000)
        {
            Stop::Returned(value, cost) => Ok((value, cost)),
            Stop::Failed(failure) => {
                Err(format!("{} at line {}", failure.kind.describe(), sources.line(failure.span) - 1))
            }
            Stop::Stuck(why) => Err(why.message),
            other => Err(format!("{other:?}")),
        };
        let args = finish(call.arguments, vec![])?.0.as_object().unwrap().fields.clone();
        let (value, cost) = finish(call.function, args)?;
        Ok((show_value(&program, &world.arrays, &value), cost))
    };
    Run::on_threads(1, run).remove(0)
}

#[track_caller]
fn gives(members: &str, call: &str, expected: &str) {
    assert_eq!(evaluate(members, call).map_or_else(|why| why, |(value, _)| value), expected);
}

#[track_caller]
fn fails(members: &str, call: &str, expected: &str) {
    let why = evaluate(members, call).unwrap_err();
    assert!(why.contains(expected), "{why}");
}
