#![no_main]

use quod_llvm::{Module, verify};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    quod_fuzz::read("a.ll", bytes, |sources, file| {
        let problems = Module::read(sources, file).map_or_else(
            |problem| vec![problem],
            |module| {
                let functions = module.globals.indices().filter_map(|id| verify::function(&module, id).err());
                functions.chain(verify::items(&module).err()).chain(module.problems()).collect()
            },
        );
        problems.into_iter().filter_map(quod_fuzz::error_of).collect()
    });
});
