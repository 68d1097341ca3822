//! Ends a run that passes `--timeout` or `--memory` where no search can give up, as while an input is read. The
//! results so far are printed, with one more that names the limit.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use quod_report::{Diagnostic, Expired, Finding, Observer, Run, Sources, Span, Verdict, resident_bytes};

use crate::output::{self, Format};
use crate::progress::Progress;

/// More than threads can fill, so a nap that is this short for the room left misses no overrun.
const BYTES_A_MICROSECOND: u64 = 4000;
const LONGEST_NAP: Duration = Duration::from_millis(50);

pub struct Watchdog {
    progress: Progress,
    /// `None` unless a command is at work.
    state: Mutex<Option<State>>,
}

struct State {
    sources: Sources,
    input: String,
    findings: Vec<Finding>,
    /// When the last question's time is up.
    expiry: Instant,
}

/// What the watchdog needs to print in the command's place.
pub struct Printing {
    pub command: &'static str,
    pub format: Format,
    pub report: Option<PathBuf>,
}

impl Watchdog {
    pub fn new() -> Arc<Watchdog> {
        Arc::new(Watchdog { progress: Progress::new(), state: Mutex::new(None) })
    }

    pub fn start(self: &Arc<Self>, run: &Run, printing: Printing) {
        let (sources, expiry) = (Sources::default(), Instant::now());
        *self.state() = Some(State { sources, input: String::new(), findings: vec![], expiry });
        // Searches give up before either of these, and then the run goes on.
        let (bytes, grace) = (run.memory_bytes / 10 * 11, Duration::from_millis(750) + run.timeout / 50);
        let watchdog = self.clone();
        std::thread::spawn(move || {
            let Some(limit) = watchdog.wait_for_overrun(bytes, grace) else { return };
            // The lock is held to the end, so that the command prints nothing too.
            let mut state = watchdog.state();
            if let Some(state) = state.take() {
                watchdog.progress.finish();
                std::process::exit(state.print(limit, &printing).into());
            }
        });
    }

    /// `None` once the command has ended.
    fn wait_for_overrun(&self, bytes: u64, grace: Duration) -> Option<Expired> {
        // Only work counts as an overrun, and not a busy machine, a slow pipe or Ctrl+Z.
        let mut work_in_time = cpu_time();
        while let Some(room) = bytes.checked_sub(resident_bytes()) {
            match Instant::now().checked_duration_since(self.state().as_ref()?.expiry) {
                None => work_in_time = cpu_time(),
                Some(late) if late.min(cpu_time() - work_in_time) > grace => return Some(Expired::Time),
                Some(_) => {}
            }
            std::thread::sleep(Duration::from_micros(250 + room / BYTES_A_MICROSECOND).min(LONGEST_NAP));
        }
        Some(Expired::Memory)
    }

    /// From here on the results are known, and are printed whole.
    pub fn stop(&self) {
        *self.state() = None;
        self.progress.finish();
    }

    fn state(&self) -> MutexGuard<'_, Option<State>> {
        self.state.lock().expect("no holder of the lock panics")
    }
}

impl Observer for Watchdog {
    fn planned(&self, questions: usize) {
        self.progress.planned(questions);
    }

    fn clock_started(&self, limit: Duration) {
        if let Some(state) = &mut *self.state() {
            state.expiry = state.expiry.max(Instant::now() + limit.min(Duration::from_secs(u32::MAX.into())));
        }
    }

    fn reading(&self, name: &str, sources: &Sources) {
        if let Some(state) = &mut *self.state() {
            (state.input, state.sources) = (name.into(), sources.clone());
        }
    }

    fn status(&self, line: &str) {
        self.progress.status(line);
    }

    fn found(&self, finding: &Finding) {
        self.progress.advance();
        let Finding { name, property, verdict, seconds, .. } = finding;
        tracing::info!(name, property, verdict = verdict.name(), seconds, "decided");
        if let Some(state) = &mut *self.state() {
            state.findings.push(finding.clone());
        }
    }
}

impl State {
    fn print(mut self, limit: Expired, printing: &Printing) -> u8 {
        // The bundled library is no input, so its text is not at hand.
        let is_known = |span: Span| self.sources.ids().any(|file| file == span.file);
        self.findings
            .retain(|found| is_known(found.span) && found.error.iter().flat_map(|e| e.span).all(is_known));
        self.findings.sort_by_key(|finding| finding.span);
        let span = Span::new(self.sources.add(self.input, ""), 0..0);
        let unfinished = Finding::new(&self.sources, span, printing.command, "limit", Verdict::Unknown);
        self.findings
            .push(unfinished.because(format!("{limit}\nthe run was stopped, so results may be missing")));
        let status = output::print(&Ok(self.findings), &self.sources, printing.format, "");
        let outcome = Err(Diagnostic::general(limit.to_string()).into());
        let written = crate::report::write(printing.report.as_deref(), &outcome, &self.sources);
        written.map_or_else(|error| output::fail(&error, &self.sources), |()| status)
    }
}

fn cpu_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call only writes to `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_past_the_last_limit_is_an_overrun() {
        let watchdog = Watchdog::new();
        assert_eq!(watchdog.wait_for_overrun(u64::MAX, Duration::ZERO), None);
        let (sources, expiry) = (Sources::default(), Instant::now());
        *watchdog.state() = Some(State { sources, input: String::new(), findings: vec![], expiry });
        assert_eq!(watchdog.wait_for_overrun(u64::MAX, Duration::ZERO), Some(Expired::Time));
        watchdog.clock_started(Duration::MAX);
        assert_eq!(watchdog.wait_for_overrun(1, Duration::ZERO), Some(Expired::Memory));
    }
}
