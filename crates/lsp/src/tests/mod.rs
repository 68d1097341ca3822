//! Checks as a document's thread makes them.

mod compiled;
mod reuse;
mod showing;

use std::sync::{Arc, LazyLock};

use quod_driver::{Cache, Driver, Incremental, Listener, Solvers};
use quod_report::{Finding, Run, Sources, hole_edits};

use crate::positions::Positions;
use crate::view::{Text, View};

fn driver(solvers: Solvers) -> Driver {
    Driver::new(Solvers { remember: true, ..solvers })
}

static DRIVER: LazyLock<Driver> = LazyLock::new(|| driver(Solvers::default()));

struct Checked {
    findings: Vec<Finding>,
    analysed: usize,
    reused: usize,
}

struct Session<'a> {
    cache: &'a mut Cache,
    driver: &'a Driver,
    run: Run,
    listener: Listener,
}

impl Session<'_> {
    fn new(cache: &mut Cache) -> Session<'_> {
        Session { cache, driver: &DRIVER, run: Run::default(), listener: Arc::new(|_| {}) }
    }

    fn check(self, name: &str, content: &str) -> (Checked, View) {
        let mut sources = Sources::default();
        let (file, positions) = (sources.add(name, content), Positions::new(content));
        let text = Text { version: 0, sources, file, positions, errors: vec![], regions: Default::default() };
        let Session { cache, driver, run, listener } = self;
        let incremental = Incremental { cache, listener, file, regions: &text.regions };
        let answer = crate::check::check(driver, &text.sources, &run, incremental, false);
        let findings = answer.outcome.unwrap_or_else(|errors| panic!("{errors:?} in {content}"));
        let checked =
            Checked { findings: findings.clone(), analysed: answer.analysed, reused: answer.reused };
        (checked, View { text: Arc::new(text), findings, errors: vec![] })
    }
}

/// Also gives all that an editor could show of it.
fn check(cache: &mut Cache, name: &str, text: &str) -> (Checked, Vec<String>) {
    let (checked, View { text, findings, .. }) = Session::new(cache).check(name, text);
    let show = |f: &Finding| {
        format!("{}: {} {:?} {} {:?}", f.line, f.name, f.verdict, f.headline(), f.notes().collect::<Vec<_>>())
    };
    let edits = format!("{:?}", hole_edits(&text.sources, text.file, &findings));
    (checked, findings.iter().map(show).chain([edits]).collect())
}
