//! Runs jobs on all cores, each as soon as those that it depends on are done.

use std::collections::BTreeSet;
use std::sync::{Condvar, Mutex, PoisonError};

use quod_report::Run;

struct Board {
    ready: BTreeSet<usize>,
    waiting_for: Vec<usize>,
    running: usize,
}

/// Frees the dependents of a job, also if it panics, so that the other threads end.
struct Finish<'a> {
    board: &'a (Mutex<Board>, Condvar),
    dependents: &'a [usize],
}

impl Drop for Finish<'_> {
    fn drop(&mut self) {
        let mut board = self.board.0.lock().unwrap_or_else(PoisonError::into_inner);
        board.running -= 1;
        for &dependent in self.dependents.iter().filter(|_| !std::thread::panicking()) {
            board.waiting_for[dependent] -= 1;
            if board.waiting_for[dependent] == 0 {
                board.ready.insert(dependent);
            }
        }
        self.board.1.notify_all();
    }
}

pub fn in_dependency_order(dependencies: &[Vec<usize>], threads: usize, work: impl Fn(usize) + Sync) {
    let mut dependents = vec![vec![]; dependencies.len()];
    for (job, needed) in dependencies.iter().enumerate() {
        needed.iter().for_each(|&other| dependents[other].push(job));
    }
    let ready = (0..dependencies.len()).filter(|&job| dependencies[job].is_empty()).collect();
    let board = (
        Mutex::new(Board { ready, waiting_for: dependencies.iter().map(Vec::len).collect(), running: 0 }),
        Condvar::new(),
    );
    let claim = || {
        let locked = board.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut locked = board
            .1
            .wait_while(locked, |board| board.ready.is_empty() && board.running > 0)
            .unwrap_or_else(PoisonError::into_inner);
        let job = locked.ready.pop_first()?;
        locked.running += 1;
        Some(job)
    };
    Run::on_threads(threads.clamp(1, dependencies.len().max(1)), |_| {
        while let Some(job) = claim() {
            let _finish = Finish { board: &board, dependents: &dependents[job] };
            work(job);
        }
    });
}
