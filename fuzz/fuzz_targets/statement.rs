#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Err((at, _)) = quod_infer::Contract::default().add(text) {
        assert!(text.is_char_boundary(at));
    }
});
