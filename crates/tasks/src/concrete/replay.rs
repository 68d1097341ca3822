//! Runs a script of the model on the interpreter, and shortens failing runs.

use std::collections::VecDeque;

use quod_report::Deadline;
use rustc_hash::FxHashMap;

use super::{History, Move, Pause, Runner};
use crate::model::{Act, Deed};
use crate::names::{Name, Named};

struct Replay<'a> {
    runner: &'a Runner<'a>,
    tracked: &'a [bool],
    deadline: &'a Deadline,
    history: History,
    /// The bytes that the history may still take.
    room: usize,
    /// By buffer, the names that its thread has made and the script has not yet claimed.
    created: FxHashMap<Name, VecDeque<Name>>,
}

/// As much of the script as can be run, and whether that is all of it. It stops at a failure.
pub fn script(
    runner: &Runner,
    tracked: &[bool],
    script: &[Act],
    room: usize,
    deadline: &Deadline,
) -> (History, bool) {
    let mut replay = Replay {
        runner,
        tracked,
        deadline,
        room,
        history: History::new(runner),
        created: FxHashMap::default(),
    };
    let mut names: FxHashMap<Name, Name> = FxHashMap::default();
    let whole = script.iter().try_for_each(|act| {
        let mut real = |name: Name| names.get(&name).copied().unwrap_or(Name::MAX);
        let buffer = act.buffer.renamed(&mut real);
        while let Some(other) = replay.history.last().exclusive().filter(|&only| only != buffer) {
            replay.pass(other)?;
        }
        match &act.deed {
            Deed::Start(call) => {
                replay.pass_until(buffer, |replay| replay.pause(buffer).is_none())?;
                replay.created.remove(&buffer);
                replay.make(Move::Start(call.clone().renamed(&mut real)))
            }
            Deed::Choose(value) => {
                replay
                    .pass_until(buffer, |replay| matches!(replay.pause(buffer), Some(Pause::Choice(..))))?;
                replay.make(Move::Choose(buffer, value.clone()))
            }
            Deed::Interact => {
                replay.pass_until(buffer, |replay| replay.interacts(buffer))?;
                replay.make(Move::Proceed(buffer))
            }
            Deed::Create(name) => {
                replay.pass_until(buffer, |replay| {
                    replay.created.get(&buffer).is_some_and(|made| !made.is_empty())
                })?;
                names.insert(*name, replay.created.get_mut(&buffer)?.pop_front()?);
                Some(())
            }
            Deed::Fail => replay.pass_until(buffer, |replay| replay.history.has_failed()),
            Deed::Derive { .. } => unreachable!("derivations are written out before a replay"),
        }
    });
    (replay.history, whole.is_some())
}

impl Replay<'_> {
    fn pause(&self, buffer: Name) -> Option<&Pause> {
        self.history.last().worker(buffer).map(|worker| &worker.pause)
    }

    /// Whether the thread is about to do something that the model lets other threads see.
    fn interacts(&self, buffer: Name) -> bool {
        let Some(worker) = self.history.last().worker(buffer) else { return false };
        match worker.pause {
            Pause::Read(global, _) | Pause::Write(global, ..) => self.tracked[global.index()],
            Pause::Atomic | Pause::Effect(..) => self.runner.subject.concurrent && worker.atomic == 0,
            _ => false,
        }
    }

    fn make(&mut self, next: Move) -> Option<()> {
        self.room = self.room.checked_sub(self.history.last().bytes() + 300)?;
        if self.history.has_failed() || self.deadline.expired() {
            return None;
        }
        self.history.push(self.runner, next)?;
        let step = self.history.steps.last()?;
        self.created.entry(step.buffer).or_default().extend(&step.created);
        Some(())
    }

    /// Takes a step of which the script says nothing.
    fn pass(&mut self, buffer: Name) -> Option<()> {
        (!self.interacts(buffer)).then(|| self.make(Move::Proceed(buffer)))?
    }

    fn pass_until(&mut self, buffer: Name, done: impl Fn(&Self) -> bool) -> Option<()> {
        while !done(self) {
            self.pass(buffer)?;
        }
        Some(())
    }
}

/// Drops each task run that the failure does not need.
pub fn shorten(runner: &Runner, mut best: History, deadline: &Deadline) -> History {
    let mut effort: usize = 60_000;
    let mut index = best.moves.len();
    while index > 1 && effort > 0 && !deadline.expired() {
        index -= 1;
        let Some(Move::Start(call)) = best.moves.get(index) else { continue };
        let mut trial = History { configs: vec![best.configs[index].clone()], moves: vec![], steps: vec![] };
        for next in &best.moves[index + 1..] {
            // The moves of the dropped run are not possible, and nor are those of the tasks that it posted.
            if !trial.has_failed()
                && trial.push(runner, next.clone()).is_none()
                && next.buffer() != call.buffer
            {
                break;
            }
        }
        effort = effort.saturating_sub(best.moves.len() - index);
        if trial.has_failed() {
            best.truncate(index);
            best.configs.extend(trial.configs.drain(1..));
            best.moves.append(&mut trial.moves);
            best.steps.append(&mut trial.steps);
        }
    }
    best
}
