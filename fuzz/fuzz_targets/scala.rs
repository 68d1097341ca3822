#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    quod_fuzz::read("a.scala", bytes, |sources, file| {
        quod_scala::compile(sources, &[file]).err().unwrap_or_default()
    });
});
