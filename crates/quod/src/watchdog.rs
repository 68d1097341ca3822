//! Ends the run if the process passes `--memory` where no search can give up, as while an input is read.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use quod_report::{Diagnostic, Expired, Finding, Sources, Span, Verdict, resident_bytes};

use crate::context::Context;
use crate::output::{self, Format};

/// More than threads can fill, so a nap that is this short for the room left misses no overrun.
const BYTES_A_MICROSECOND: u64 = 4000;

#[derive(Clone, Default)]
pub struct Watchdog(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    last_input: String,
    stopped: bool,
}

impl Watchdog {
    pub fn start(&self, context: &Context, command: &str, format: Format) {
        let (watchdog, progress, report) = (self.clone(), context.progress.clone(), context.report.clone());
        // Searches give up earlier, and keep their other results.
        let (most, command) = (context.run.memory_bytes / 10 * 11, command.to_owned());
        std::thread::spawn(move || {
            while let Some(room) = most.checked_sub(resident_bytes()) {
                std::thread::sleep(Duration::from_micros(250 + room / BYTES_A_MICROSECOND));
            }
            let state = watchdog.state();
            if !state.stopped {
                progress.finish();
                let mut sources = Sources::default();
                let span = Span::new(sources.add(&state.last_input, ""), 0..0);
                let finding = Finding::new(&sources, span, &command, "limit", Verdict::Unknown);
                let outcome = Ok(vec![finding.because(Expired::Memory.to_string())]);
                output::print(&outcome, &sources, format, "");
                let unfinished = Err(Diagnostic::general(Expired::Memory.to_string()).into());
                if let Err(error) = crate::report::write(report.as_deref(), &unfinished, &sources) {
                    output::fail(&error, &sources);
                }
                std::process::exit(output::UNKNOWN.into());
            }
        });
    }

    pub fn note_input(&self, name: &str) {
        name.clone_into(&mut self.state().last_input);
    }

    /// From here on the results are known, and are printed whole.
    pub fn stop(&self) {
        self.state().stopped = true;
    }

    fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.0.lock().expect("no holder of the lock panics")
    }
}
