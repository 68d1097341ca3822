//! The same programs, lifted to `cfg` from source and from optimised IR, and run by its interpreter.

use std::fs;
use std::path::Path;
use std::process::Command;

use quod_cfg::machine::{Fault, Machine, Memory, Settings, Stop, Thread, World};
use quod_cfg::{Cost, FunctionId, IntType, Pointer, Value};
use quod_driver::request::{Compilers, Input};
use quod_report::{Run, Sources};

use super::{CHECKED, CLANGS, SANITISED, c, inputs, natively, rust};
use crate::common::{has_tool, succeed};
use crate::{Tally, seeds};

#[derive(Debug, PartialEq)]
enum Ending {
    /// With the results and the steps.
    Returned(Vec<i64>, u64),
    Failed,
    Stuck(String),
}

/// The program is printed and read back on the way, so the text form is judged too.
fn lift(file: &Path, clang: Option<&str>) -> (Machine, FunctionId) {
    let (compilers, run) =
        (Compilers { clang: clang.map(Into::into), ..Compilers::default() }, Run::default());
    let source = quod_driver::compile(&[Input::Path(file.into())], &compilers, &run).unwrap();
    let symbol = source.find("entry").unwrap();
    let lifted = quod_lift::lift(&source, [symbol], &run.deadline()).unwrap();
    let mut sources = Sources::default();
    let text = sources.add("lifted", lifted.program.to_string());
    let program = quod_cfg::text::parse(&sources, text)
        .unwrap_or_else(|error| panic!("{}", error.render(&sources, false)));
    (Machine::new(program, Some(Default::default())), lifted.function(symbol).unwrap())
}

/// The few functions of the libraries that the programs need. `None` for any other.
fn library(
    machine: &Machine,
    memory: &mut Memory,
    name: &str,
    args: &[Value],
) -> Option<Result<Value, Fault>> {
    let number = |at: usize| u64::try_from(args[at].as_int().unwrap()).unwrap();
    let (pointer, float) =
        (|at: usize| args[at].as_pointer().unwrap(), |at: usize| args[at].as_float().unwrap());
    let mut zeroed = |size| {
        let block = memory.allocate(size)?;
        memory.fill(machine, block, Some(0), size).map(|()| Value::Pointer(block))
    };
    Some(match name.rsplit('.').next()? {
        "calloc" => zeroed(number(0) * number(1)),
        "__rust_alloc_zeroed" => zeroed(number(0)),
        "__rust_alloc" => memory.allocate(number(0)).map(Value::Pointer),
        "__rust_realloc" => memory.allocate(number(3)).and_then(|block: Pointer| {
            memory.copy(machine, block, pointer(0), number(1).min(number(3)))?;
            memory.free(pointer(0)).map(|()| Value::Pointer(block))
        }),
        "free" | "__rust_dealloc" => memory.free(pointer(0)).map(|()| Value::Unit),
        "memcpy" | "memmove" => {
            memory.copy(machine, pointer(0), pointer(1), number(2)).map(|_| args[0].clone())
        }
        "sqrt" => Ok(Value::float(float(0).sqrt())),
        "sqrtf" => Ok(Value::float((float(0) as f32).sqrt().into())),
        "fabs" => Ok(Value::float(float(0).abs())),
        "fmin" => Ok(Value::float(float(0).min(float(1)))),
        name if name.starts_with("__rust_no_alloc_shim") => Ok(Value::Unit),
        _ => return None,
    })
}

fn run((machine, entry): &(Machine, FunctionId), input: u64) -> Ending {
    let mut thread = Thread::start(machine, Settings::default(), *entry, vec![Value::int(input)]);
    let (mut world, mut fuel) = (World::new(machine), 50_000_000);
    loop {
        match thread.run(machine, &mut world, &mut fuel) {
            Stop::Returned(_, cost) => {
                let number = |value: &Value| i64::try_from(IntType::I64.wrap(value.as_int()?.clone())).ok();
                let undefined = || Ending::Stuck("a result is undefined".into());
                let results = thread.variables().map(number).collect::<Option<_>>();
                return results.map_or_else(undefined, |results| Ending::Returned(results, cost.steps));
            }
            Stop::Failed(_) => return Ending::Failed,
            Stop::External(Some(id), args, _) => {
                let name = &machine.program[id].name;
                match library(machine, &mut world.memory, name, &args) {
                    Some(Ok(value)) => thread.resume_external([value], &Cost::default()),
                    Some(Err(_)) => return Ending::Failed,
                    None if name.contains("panic") || name.contains("_fail") => return Ending::Failed,
                    None => return Ending::Stuck(name.clone()),
                }
            }
            Stop::Stuck(why) => return Ending::Stuck(why.message),
            other => panic!("{other:?}"),
        }
    }
}

/// `expected` is `None` where the native run has failed. An optimiser may then have done anything.
fn judge(tally: &mut Tally, what: &str, file: &Path, ending: Ending, expected: Option<Ending>) {
    match (ending, expected) {
        (Ending::Stuck(why), _) => tally.count(&format!("{what} calls are stuck at {why}")),
        (Ending::Failed, None) => tally.count(&format!("{what} calls fail")),
        (ending, Some(expected)) if ending == expected => tally.count(&format!("{what} calls return")),
        (ending, expected) => {
            tally.fault(format!("{what}, {}: {ending:?}, but natively {expected:?}", file.display()))
        }
    }
}

fn without_cost(ending: Ending) -> Ending {
    if let Ending::Returned(results, _) = ending { Ending::Returned(results, 0) } else { ending }
}

#[test]
fn lifted_c_gives_the_result_the_cost_and_the_faults_of_a_sanitised_build() {
    if !CLANGS.iter().all(|clang| has_tool(clang, "--version")) {
        return;
    }
    let (mut folder, mut tally) = (tempfile::tempdir().unwrap(), Tally::default());
    for seed in seeds(24) {
        let (file, clang) = (folder.path().join(format!("p{seed}.c")), CLANGS[seed as usize % CLANGS.len()]);
        let (binary, ir) = (file.with_extension(""), file.with_extension("ll"));
        // The program also counts its recursive calls, which are no steps in `cfg`.
        let text = c::generate(seed, &["total(", "long double"]);
        fs::write(&file, text.replace("(ticks++, mix(deep", "(mix(deep")).unwrap();
        succeed(Command::new(clang).arg(&file).args(SANITISED.split_whitespace()).arg(&binary));
        succeed(Command::new(clang).arg(&file).args(["-w", "-O2", "-S", "-emit-llvm", "-o"]).arg(&ir));
        let (plain, optimised) = (lift(&file, Some(clang)), lift(&ir, None));
        for input in inputs(seed) {
            let (output, printed) = natively(&binary, input);
            let numbers = printed.split(' ').map(|word| word.parse::<u64>().unwrap() as i64);
            let numbers: Option<Vec<_>> = output.status.success().then(|| numbers.collect());
            let expected =
                || numbers.clone().map(|numbers| Ending::Returned(numbers.clone(), numbers[1] as u64));
            judge(&mut tally, "lifted C", &file, run(&plain, input), expected());
            if let Some(expected) = expected().map(without_cost) {
                judge(&mut tally, "optimised C", &ir, without_cost(run(&optimised, input)), Some(expected));
            }
        }
    }
    folder.disable_cleanup(tally.has_faults());
    tally.finish();
    assert!(tally.total("lifted C calls return") >= 20 && tally.total("optimised C calls return") >= 20);
    assert!(tally.total("lifted C calls fail") >= 1);
}

#[test]
fn lifted_rust_gives_the_result_or_the_panic_of_a_native_build() {
    let (mut folder, mut tally) = (tempfile::tempdir().unwrap(), Tally::default());
    for seed in seeds(6) {
        let file = folder.path().join(format!("p{seed}.rs"));
        let (binary, ir) = (file.with_extension(""), file.with_extension("ll"));
        fs::write(&file, rust::generate_plain(seed)).unwrap();
        succeed(Command::new("rustc").args(CHECKED).arg(&binary).arg(&file));
        let flags = ["-O", "--crate-type=lib", "--emit=llvm-ir", "-Cpanic=abort", "-Ccodegen-units=1"];
        succeed(Command::new("rustc").args(flags).args(CHECKED).arg(&ir).arg(&file));
        let (plain, optimised) = (lift(&file, None), lift(&ir, None));
        for input in inputs(seed) {
            let (output, printed) = natively(&binary, input);
            let expected =
                || output.status.success().then(|| Ending::Returned(vec![printed.parse().unwrap()], 0));
            judge(&mut tally, "lifted Rust", &file, without_cost(run(&plain, input)), expected());
            judge(&mut tally, "optimised Rust", &ir, without_cost(run(&optimised, input)), expected());
        }
    }
    folder.disable_cleanup(tally.has_faults());
    tally.finish();
    assert!(tally.total("lifted Rust calls return") >= 4 && tally.total("optimised Rust calls return") >= 4);
}
