//! Publishes findings in batches. Each message repeats all that came before, so one for each would take quadratic time.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use quod_driver::Listener;
use quod_report::Finding;

const LEAST_PAUSE: Duration = Duration::from_millis(20);
/// The pause after a batch, as a multiple of the time that it took.
const PAUSE_PER_WORK: u32 = 8;

/// While `work` runs, `publish` gets all that its listener has heard. The last findings are left to the caller.
pub fn during<T>(work: impl FnOnce(Listener) -> T, publish: impl Fn(Vec<Finding>) + Send) -> T {
    let (sender, news) = mpsc::channel();
    thread::scope(|scope| {
        let (_is_working, has_ended) = mpsc::channel();
        // Without this thread, the findings only come later.
        let _ = thread::Builder::new().spawn_scoped(scope, move || pass_on(&news, &has_ended, publish));
        work(Arc::new(move |findings: &[Finding]| _ = sender.send(findings.to_vec())))
    })
}

fn pass_on(news: &Receiver<Vec<Finding>>, has_ended: &Receiver<()>, publish: impl Fn(Vec<Finding>)) {
    let (mut all, mut pause) = (vec![], LEAST_PAUSE);
    while has_ended.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
        if news.try_iter().map(|batch| all.extend(batch)).count() > 0 {
            let started = Instant::now();
            publish(all.clone());
            pause = LEAST_PAUSE.max(started.elapsed() * PAUSE_PER_WORK);
        }
    }
}
