#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    quod_fuzz::read("a.latte", bytes, |sources, file| {
        Vec::from_iter(quod_count::latte::parse(sources, file, &quod_report::Run::default().deadline()).err())
    });
});
