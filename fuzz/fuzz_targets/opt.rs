#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    quod_fuzz::read("a.opt", bytes, |sources, file| {
        quod_fuzz::errors_of(quod_alive::rules::read(sources, file, &quod_fuzz::deadline))
    });
});
