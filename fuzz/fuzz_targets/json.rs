#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(evidence) = serde_json::from_slice(bytes) else { return };
    let mut sources = quod_report::Sources::default();
    let file = sources.add("readers.spec", include_str!("../../examples/net/readers.spec"));
    let problem = quod_nets::format::spec::read(&sources, file).expect("the example is valid");
    let _ = quod_nets::format::saved::read(&problem.net, &evidence);
});
