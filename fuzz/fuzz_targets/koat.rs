#![no_main]

use quod_its::{Options, Question, Unknown, koat};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    quod_fuzz::read("a.koat", bytes, |sources, file| match koat::parse(sources, file) {
        Ok(read) => {
            let (questions, options) = ([Question::Total(koat::STEPS)], Options { effort: 20_000 });
            let analysis = quod_its::analyse(&read.system, &questions, &options, &quod_fuzz::deadline());
            assert!(!matches!(analysis.answers[0], Err(Unknown::Refused(_))));
            vec![]
        }
        Err(error) => vec![error],
    });
});
