#![no_main]

use quod_infer::{Analyser, Options, Unknown};
use quod_llvm::{Module, Program, Role, Unit};
use quod_report::Run;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    quod_fuzz::read("a.ll", bytes, |sources, file| {
        let Ok(module) = Module::read(sources, file) else { return vec![] };
        let program = Program::link(vec![Unit { module, role: Role::Ir }]).expect("one module links");
        let Ok(lifted) = quod_lift::lift(&program, program.symbols(), &quod_fuzz::deadline()) else { return vec![] };
        let defined: Vec<_> = lifted.program.function_ids().filter(|&id| !lifted.program[id].is_external).collect();
        let (types, options) = (lifted.source_types(lifted.program.function_ids()), Options::default());
        let run = Run { timeout: std::time::Duration::from_millis(200), ..Run::default() };
        let analyser = Analyser::new(&lifted.program, &types, &defined, &options, &run);
        for id in defined {
            assert!(!matches!(analyser.summary(id).costs[0], Err(Unknown::Internal(_))));
        }
        vec![]
    });
});
