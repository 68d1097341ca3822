#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    quod_fuzz::net("a.spec", bytes, &[]);
});
