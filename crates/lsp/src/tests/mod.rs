//! Checks as a document's thread makes them.

mod reuse;
mod showing;

use std::sync::{Arc, LazyLock};

use quod_report::{Diagnostic, Finding, Run, Sources, hole_edits};
use quod_smt::Pool;

use crate::check::{Check, Checked};
use crate::memory::Memory;
use crate::positions::Positions;
use crate::relay::Listener;
use crate::view::{Text, View};

fn pool() -> Pool {
    Pool::new(quod_smt::locate().unwrap(), Run::default().memory_bytes).remembering()
}

static SOLVERS: LazyLock<Result<Pool, Diagnostic>> = LazyLock::new(|| Ok(pool()));

struct Session<'a> {
    memory: &'a mut Memory,
    solvers: &'a Result<Pool, Diagnostic>,
    run: Run,
    listener: Listener,
}

impl Session<'_> {
    fn new(memory: &mut Memory) -> Session<'_> {
        Session { memory, solvers: &SOLVERS, run: Run::default(), listener: Arc::new(|_| {}) }
    }

    fn check(self, name: &str, content: &str) -> (Checked, View) {
        let mut sources = Sources::default();
        let (file, positions) = (sources.add(name, content), Positions::new(content));
        let text = Text { version: 0, sources, file, positions, errors: vec![], regions: Default::default() };
        let Session { memory, solvers, run, listener } = self;
        let checked = Check { memory, solvers, run: &run, listener, file, regions: &text.regions }
            .run(&mut text.sources.clone())
            .unwrap_or_else(|errors| panic!("{errors:?} in {content}"));
        let findings = checked.findings.clone();
        (checked, View { text: Arc::new(text), findings, errors: vec![] })
    }
}

/// Also gives all that an editor could show of it.
fn check(memory: &mut Memory, name: &str, text: &str) -> (Checked, Vec<String>) {
    let (checked, View { text, findings, .. }) = Session::new(memory).check(name, text);
    let show = |f: &Finding| {
        format!("{}: {} {:?} {} {:?}", f.line, f.name, f.verdict, f.headline(), f.notes().collect::<Vec<_>>())
    };
    let edits = format!("{:?}", hole_edits(&text.sources, text.file, &findings));
    (checked, findings.iter().map(show).chain([edits]).collect())
}
