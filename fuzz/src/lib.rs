//! What the fuzz targets share.

use quod_llvm::Problem;
use quod_report::{Deadline, Diagnostic, FileId, Sources};

/// Has `parse` read `bytes` as the binary would: decoded with losses. Every error must be printable.
pub fn read(name: &str, bytes: &[u8], parse: impl Fn(&mut Sources, FileId) -> Vec<Diagnostic>) {
    let mut sources = Sources::default();
    let file = sources.add(name, String::from_utf8_lossy(bytes));
    for error in parse(&mut sources, file) {
        assert!(error.render(&sources, false).starts_with("error"));
    }
}

pub fn net(name: &str, bytes: &[u8], targets: &[&str]) {
    let options = quod_nets::Options {
        targets: targets.iter().map(|&target| target.into()).collect(),
        ..Default::default()
    };
    read(name, bytes, |sources, file| {
        Vec::from_iter(quod_nets::Problem::read(sources, file, &options).err())
    });
}

pub fn deadline() -> Deadline {
    Deadline::after(std::time::Duration::from_secs(2))
}

pub fn error_of(problem: Problem) -> Option<Diagnostic> {
    match problem {
        Problem::Invalid(error) => Some(error),
        Problem::Unsupported(what, span) => Some(Diagnostic::at(span, what)),
        Problem::Expired(_) => None,
    }
}

pub fn errors_of(questions: Vec<quod_alive::Question>) -> Vec<Diagnostic> {
    questions.into_iter().filter_map(|question| error_of(question.rewrite.err()?)).collect()
}
