#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    quod_fuzz::read("a.ll", bytes, |sources, file| {
        quod_alive::module::read_both(sources, file, file, &quod_fuzz::deadline)
            .map_or_else(Vec::from, quod_fuzz::errors_of)
    });
});
