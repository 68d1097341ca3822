//! Compiles C, C++ and Rust, and parses every item of the IR. It lists those that the reader does not take.

mod common;

use std::process::ExitCode;
use std::time::Instant;

use quod_driver::request::{Compilers, Input};
use quod_report::{Run, Sources};

const USAGE: &str = "usage: cargo xtask bench load INPUT... [-- FLAG...]

Each input is a program of its own. For one that is a `.ll` file, the first time is that of reading it.";

fn main() -> ExitCode {
    let arguments = common::arguments();
    let mut parts = arguments.split(|argument| argument == "--");
    let (Some(inputs @ [_, ..]), flags) = (parts.next(), parts.next()) else {
        eprintln!("{USAGE}");
        return ExitCode::from(2);
    };
    let compilers = Compilers {
        clang: std::env::var_os("CLANG").map(Into::into),
        flags: flags.unwrap_or_default().into(),
        ..Compilers::default()
    };
    let (mut functions, mut lost) = (0, 0);
    for input in inputs {
        let started = Instant::now();
        let program = match quod_driver::compile(
            &[Input::Path(common::from_checkout(input))],
            &compilers,
            &Run::default(),
        ) {
            Ok(program) => program,
            Err(error) => {
                println!("{input}: {}", error.render(&Sources::default(), false));
                lost += 1;
                continue;
            }
        };
        let (compiled, modules) = (started.elapsed(), program.units.iter().map(|unit| &unit.module));
        let problems: Vec<_> = modules
            .clone()
            .flat_map(|module| module.problems().into_iter().map(|one| module.describe(&one)))
            .collect();
        let megabytes = modules.map(|module| module.source.text.len()).sum::<usize>() as f64 / 1e6;
        let (parsed, resident) = (started.elapsed() - compiled, quod_report::resident_bytes() >> 20);
        println!(
            "{input}: {megabytes:.1} MB of IR, {compiled:.2?} to get, {parsed:.2?} to parse whole, {resident} MB resident"
        );
        problems.iter().take(5).for_each(|problem| println!("  {problem}"));
        let is_function = |symbol: &_| {
            program.global(*symbol).is_defined && program.module(symbol.module).header(symbol.global).is_ok()
        };
        (functions, lost) =
            (functions + program.symbols().filter(is_function).count(), lost + problems.len());
    }
    println!("{} inputs, {functions} functions, {lost} inputs or items lost", inputs.len());
    ExitCode::from(u8::from(lost > 0))
}
