//! What the caller grants an analysis: cores, time, memory, and someone who listens to its progress.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use crate::{Cancel, Deadline, Finding, Sources};

/// The stack of every thread that runs an analysis. Limits on nesting are set to fit it, and only the pages
/// in use take memory.
pub const STACK_BYTES: usize = 512 << 20;

/// Hears of a run's progress.
pub trait Observer: Send + Sync {
    /// `questions` more findings are to come.
    fn planned(&self, _questions: usize) {}
    /// A question has `limit` from now.
    fn clock_started(&self, _limit: Duration) {}
    /// `name` is the input at hand, which `sources` may not have yet.
    fn reading(&self, _name: &str, _sources: &Sources) {}
    /// One line on what a long search is doing.
    fn status(&self, _line: &str) {}
    /// Findings arrive here as they are decided, in any order.
    fn found(&self, _finding: &Finding) {}
}

struct Nobody;

impl Observer for Nobody {}

/// The limits and the surroundings of one run.
#[derive(Clone)]
pub struct Run {
    /// How many threads may work at once.
    pub jobs: usize,
    /// The limit for one question.
    pub timeout: Duration,
    /// What one search or one solver process plans to keep within.
    pub memory_bytes: u64,
    /// Whether `memory_bytes` limits the whole process too. Only a program that owns its process can say so.
    pub owns_process: bool,
    /// Stops the run.
    pub cancel: Cancel,
    /// Hears of its progress.
    pub observer: Arc<dyn Observer>,
}

impl Default for Run {
    fn default() -> Run {
        Run {
            jobs: 1,
            timeout: Duration::from_secs(60),
            memory_bytes: 2000 << 20,
            owns_process: false,
            cancel: Cancel::default(),
            observer: Arc::new(Nobody),
        }
    }
}

impl Run {
    /// Starts the clock for one question.
    pub fn deadline(&self) -> Deadline {
        self.observer.clock_started(self.timeout);
        Deadline::new(self.timeout, self.cancel.clone())
            .and_memory(self.owns_process.then_some(self.memory_bytes))
    }

    /// Runs `work` once on each of `threads` threads with a deep stack, and passes on any panic.
    pub fn on_threads<R: Send>(threads: usize, work: impl Fn(usize) -> R + Sync) -> Vec<R> {
        thread::scope(|scope| {
            let work = &work;
            let spawn = |index| {
                thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, move || work(index))
            };
            let workers: Vec<_> =
                (0..threads).map(|index| spawn(index).expect("the system refused a thread")).collect();
            workers
                .into_iter()
                .map(|worker| worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect()
        })
    }

    /// Maps `items` on up to `jobs` threads, keeping their order.
    pub fn map<T: Sync, R: Send>(&self, items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
        let next = AtomicUsize::new(0);
        let shares = Run::on_threads(self.jobs.max(1).min(items.len()), |_| {
            let claim = || {
                let index = next.fetch_add(1, Ordering::Relaxed);
                items.get(index).map(|item| (index, work(item)))
            };
            std::iter::from_fn(claim).collect::<Vec<_>>()
        });
        let mut results: Vec<_> = shares.into_iter().flatten().collect();
        results.sort_by_key(|&(index, _)| index);
        results.into_iter().map(|(_, result)| result).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn map_keeps_the_order() {
        let items: Vec<u32> = (0..100).collect();
        let doubled = Run { jobs: 3, ..Run::default() }.map(&items, |n| 2 * n);
        assert_eq!(doubled, (0..200).step_by(2).collect::<Vec<_>>());
    }
}
