//! Races searches against each other. The winner is the one that needs the least work, as the searches count it,
//! and not the first by the clock. So the evidence is the same on any number of threads.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use quod_report::{Deadline, Expired, Run};

use super::{Engine, Outcome};

/// A search is built only when its first turn comes, which most never reach on an easy net.
pub struct Entrant<'a> {
    start: Option<Box<dyn FnOnce() -> Box<dyn Engine + 'a> + Send + 'a>>,
    engine: Option<Box<dyn Engine + 'a>>,
    handicap: u64,
    /// Its work counts so many times.
    weight: u64,
    clock: u64,
    status: String,
    outcome: Option<Outcome>,
}

impl<'a> Entrant<'a> {
    pub fn new<E: Engine + 'a>(handicap: u64, start: impl FnOnce() -> E + Send + 'a) -> Entrant<'a> {
        let start: Box<dyn FnOnce() -> Box<dyn Engine + 'a> + Send> = Box::new(|| Box::new(start()));
        Entrant {
            start: Some(start),
            engine: None,
            handicap,
            weight: 1,
            clock: handicap,
            status: String::new(),
            outcome: None,
        }
    }

    /// Gives it a smaller share of the time.
    pub fn slowed(self, weight: u64) -> Entrant<'a> {
        Entrant { weight, ..self }
    }

    fn take_turn(&mut self, memory: u64) {
        let engine = self.engine.get_or_insert_with(|| self.start.take().expect("it starts once")());
        let stop = self.clock + (self.clock / 8).clamp(20_000, 2_000_000);
        while self.outcome.is_none() && self.clock < stop {
            self.outcome = engine.step();
            self.clock = (self.clock + 1).max(self.handicap + self.weight * engine.work());
        }
        self.status = engine.status();
        if self.outcome.is_none() && engine.bytes() as u64 > memory {
            self.outcome = Some(Outcome::GaveUp(Expired::Memory.to_string()));
        }
        if self.outcome.is_some() {
            self.engine = None;
        }
    }

    fn has_decided(&self) -> bool {
        matches!(self.outcome, Some(Outcome::Covered { .. } | Outcome::Safe(_)))
    }
}

/// The work after which more threads are worth starting.
const SOLO: u64 = 20_000_000;

pub fn race(entrants: Vec<Entrant>, run: &Run, deadline: &Deadline) -> Outcome {
    // Vectors grow by doubling, and the winner's evidence needs room too.
    let memory = run.memory_bytes * 2 / 3 / entrants.len() as u64;
    let threads = run.jobs.clamp(1, entrants.len());
    let statuses = Mutex::new(vec![String::new(); entrants.len()]);
    let entrants: Vec<Mutex<Entrant>> = entrants.into_iter().map(Mutex::new).collect();
    let best = AtomicU64::new(u64::MAX);
    let picking = Mutex::new(());
    let compete = |until: u64| {
        while !deadline.expired() {
            let picked = {
                let _alone = picking.lock();
                let free =
                    entrants.iter().enumerate().filter_map(|(index, e)| Some((index, e.try_lock().ok()?)));
                let limit = until.min(best.load(Ordering::Relaxed));
                free.filter(|(_, e)| e.outcome.is_none() && e.clock <= limit).min_by_key(|(_, e)| e.clock)
            };
            let Some((index, mut entrant)) = picked else { return };
            entrant.take_turn(memory);
            if entrant.has_decided() {
                best.fetch_min(entrant.clock, Ordering::Relaxed);
            }
            let mut statuses = statuses.lock().expect("no thread panics");
            statuses[index].clone_from(&entrant.status);
            if entrant.clock > SOLO {
                run.observer.status(&statuses.join("; "));
            }
        }
    };
    compete(if threads > 1 { SOLO } else { u64::MAX });
    if threads > 1 && best.load(Ordering::Relaxed) > SOLO {
        Run::on_threads(threads, |_| compete(u64::MAX));
    }
    let entrants: Vec<Entrant> =
        entrants.into_iter().map(|e| e.into_inner().expect("no thread panics")).collect();
    let unfinished = entrants.iter().any(|entrant| entrant.outcome.is_none());
    let first = entrants.into_iter().min_by_key(|e| if e.has_decided() { e.clock } else { u64::MAX });
    match first.and_then(|entrant| entrant.outcome) {
        Some(Outcome::GaveUp(_)) | None if unfinished => {
            let statuses = statuses.into_inner().expect("no thread panics");
            let started: Vec<String> = statuses.into_iter().filter(|status| !status.is_empty()).collect();
            Outcome::GaveUp(format!("{}\n{}", deadline.cause(), started.join("; ")).trim_end().into())
        }
        outcome => outcome.expect("every search has ended"),
    }
}
