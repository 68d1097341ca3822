//! Judges whether a stretch of a run can be repeated for ever, and what the endless run then shows.
//!
//! Code cannot look at the pending tasks. So a stretch repeats if its end is its start with more tasks, up to a
//! renaming of events and buffers, or with a deeper stack that the stretch never returns into.

use std::hash::BuildHasher;

use quod_ir::{FunctionId, Value};
use rustc_hash::FxBuildHasher;

use super::{Config, Ending, History, Pause, Step, Worker};
use crate::IndexSet;
use crate::cycles::Duty;
use crate::names::{self, Name, Named, Task, Token, embed};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    Endless,
    /// A fair endless run, or a handler that never returns.
    FairEndless,
    Starvation,
    Growth,
}

#[derive(Clone, Debug)]
pub enum Shown {
    /// The task of this buffer never returns.
    Spins(Name),
    Endless {
        fair: bool,
    },
    Starves(Task),
    Grows(Task),
}

pub struct Lasso {
    pub history: History,
    /// The loop is the moves from here on.
    pub start: usize,
    pub shown: Shown,
}

#[derive(PartialEq, Eq, Hash)]
enum Part {
    Globals(Vec<Option<Value>>),
    Worker(Worker),
    Entering(Name, FunctionId, Vec<Value>, bool),
    Task(Task),
    Event(Name, bool),
    IdleBuffer(Name),
}

impl Named for Part {
    fn rename(&mut self, new: &mut dyn FnMut(Name) -> Name) {
        match self {
            Part::Globals(values) => values.rename(new),
            Part::Worker(worker) => worker.rename(new),
            Part::Entering(buffer, _, args, _) => {
                buffer.rename(new);
                args.rename(new);
            }
            Part::Task(task) => task.rename(new),
            Part::Event(name, _) | Part::IdleBuffer(name) => name.rename(new),
        }
    }
}

/// Equal for the two ends of any stretch that repeats.
pub fn key(config: &Config) -> u64 {
    let globals = config.world.globals.clone().renamed(&mut |_| names::dynamic(0, false));
    let fixed = |name: &Name| !names::is_dynamic(*name);
    let busy: Vec<Name> = config.workers.iter().map(|worker| worker.buffer).filter(fixed).collect();
    FxBuildHasher.hash_one((globals, busy, config.fired.iter().copied().filter(fixed).collect::<Vec<_>>()))
}

fn has_names(task: &Task) -> bool {
    !task.clone().normalise().is_empty()
}

/// `descending` buffers count by their newest call only.
fn tokens(config: &Config, descending: &[Name], parts: &mut IndexSet<Part>) -> Vec<Token> {
    let worker = |worker: &Worker| match worker.pause {
        Pause::Entry(function) if descending.contains(&worker.buffer) => Part::Entering(
            worker.buffer,
            function,
            worker.thread.variables().cloned().collect(),
            worker.atomic > 0,
        ),
        _ => Part::Worker(worker.clone()),
    };
    let mut all = vec![Part::Globals(config.world.globals.clone())];
    all.extend(config.workers.iter().map(worker));
    for (task, count) in config.pending.iter().filter(|entry| has_names(&entry.0)) {
        all.extend((0..*count).map(|_| Part::Task(task.clone())));
    }
    for name in config.live_names() {
        if !names::is_buffer(name) {
            all.push(Part::Event(name, config.fired.contains(&name)));
        } else if config.worker(name).is_none() {
            all.push(Part::IdleBuffer(name));
        }
    }
    let token = |mut part: Part| Token { names: part.normalise(), place: parts.insert_full(part).0 as u32 };
    let mut tokens: Vec<Token> = all.into_iter().map(token).collect();
    tokens.sort();
    tokens
}

/// Whether each queue would start the same tasks in every round. It does if it is as before, if it starts none, or if
/// what it has and gets is, for ever, what it starts.
fn queues_repeat(from: &Config, to: &Config, steps: &[&Step]) -> bool {
    from.queues.iter().all(|(&name, before)| {
        let Some(after) = to.queues.get(&name) else { return false };
        let started: Vec<_> =
            steps.iter().flat_map(|step| &step.started).filter(|call| call.buffer == name).collect();
        if before == after || started.is_empty() {
            return true;
        }
        let queued: Vec<_> =
            steps.iter().flat_map(|step| &step.queued).filter(|task| task.call.buffer == name).collect();
        let is_plain =
            before.iter().chain(queued.iter().copied()).all(|task| task.waits.is_empty() && !has_names(task));
        // Two periodic words that agree for the sum of their periods are one (Fine and Wilf).
        let coming = before
            .iter()
            .chain(queued.iter().copied().cycle())
            .take(before.len() + queued.len() + started.len());
        is_plain
            && steps.iter().all(|step| step.cancels.is_empty())
            && queued.len() >= started.len()
            && coming.zip(started.iter().cycle()).all(|(task, call)| task.call == **call)
    })
}

/// How the names of `from` are called in `to`, if the stretch repeats.
fn renaming(from: &Config, to: &Config, steps: &[&Step]) -> Option<Vec<(Name, Name)>> {
    let fixed = |config: &Config| {
        let names = config.fired.iter().copied().chain(config.workers.iter().map(|worker| worker.buffer));
        names.filter(|&name| !names::is_dynamic(name)).collect::<Vec<_>>()
    };
    let kept = from.pending.iter().all(|(task, count)| *count <= to.count(task) || has_names(task));
    let same_heap = from.world.arrays == to.world.arrays && from.world.cache == to.world.cache;
    if !kept
        || !queues_repeat(from, to, steps)
        || !same_heap
        || fixed(from) != fixed(to)
        || from.exclusive().is_some() != to.exclusive().is_some()
    {
        return None;
    }
    let descends = |worker: &&Worker| {
        let depth = worker.thread.call_stack().len();
        let mut own = steps.iter().filter(|step| step.buffer == worker.buffer).peekable();
        matches!(worker.pause, Pause::Entry(_))
            && own.peek().is_some()
            && own.all(|step| step.ending.is_none() && step.entry_depth.is_none_or(|entered| entered > depth))
    };
    let descending: Vec<Name> = from.workers.iter().filter(descends).map(|worker| worker.buffer).collect();
    let mut parts = IndexSet::default();
    let renaming =
        embed(&tokens(from, &descending, &mut parts), &tokens(to, &descending, &mut parts), &mut 2000)?;
    // Names inside arrays, queues and remembered values are not renamed, so they must stay as they are.
    let heap_is_empty = from.world.arrays.is_empty() && to.world.remembered.is_empty();
    let is_named =
        |(queue, tasks): (&Name, &Vec<Task>)| names::is_dynamic(*queue) || tasks.iter().any(has_names);
    let heap_is_empty = heap_is_empty && !from.queues.iter().chain(&to.queues).any(is_named);
    (heap_is_empty || renaming.iter().all(|pair| pair.0 == pair.1)).then_some(renaming)
}

/// What repeating `steps`, which lead from `from` to `to`, shows of `goal`.
pub fn judge(from: &Config, to: &Config, steps: &[&Step], goal: Goal) -> Option<Shown> {
    if steps.iter().any(|step| !matches!(step.ending, None | Some(Ending::Returned))) {
        return None;
    }
    let renaming = renaming(from, to, steps)?;
    // A name that `from` does not have gets one that no step has.
    let mut old = |name: Name| renaming.iter().find(|pair| pair.1 == name).map_or(Name::MAX, |pair| pair.0);
    let fair = is_fair(to, steps, &renaming, &mut old);
    let spins = |buffer: &Name| {
        let mut own = steps.iter().filter(|step| step.buffer == *buffer).peekable();
        buffer.renamed(&mut { old }) == *buffer
            && own.peek().is_some()
            && own.all(|step| step.ending.is_none())
    };
    let spinning = from.workers.iter().map(|worker| worker.buffer).find(spins).map(Shown::Spins);
    match goal {
        Goal::Endless => spinning.or(Some(Shown::Endless { fair })),
        Goal::FairEndless => spinning.or(fair.then_some(Shown::Endless { fair })),
        Goal::Starvation => {
            let stays = |task: &&Task| {
                (*task).clone().renamed(&mut { old }) == **task
                    && steps.iter().all(|step| !step.emptied.contains(task))
            };
            from.pending
                .iter()
                .map(|entry| &entry.0)
                .find(stays)
                .filter(|_| fair)
                .cloned()
                .map(Shown::Starves)
        }
        Goal::Growth => {
            let spared = |task: &Task| steps.iter().all(|step| !step.cancels.contains(&task.call.function));
            let grows = |(task, count): &&(Task, u32)| {
                *count > from.count(&task.clone().renamed(&mut { old })) && spared(task)
            };
            to.pending.iter().find(grows).map(|entry| Shown::Grows(entry.0.clone()))
        }
    }
}

/// What is due in the loop is met there or is still due at its end. So the run is fair if the next round, which is
/// this one renamed, meets all that is due at the end.
fn is_fair(
    to: &Config,
    steps: &[&Step],
    renaming: &[(Name, Name)],
    old: &mut dyn FnMut(Name) -> Name,
) -> bool {
    // A name that was freed and made again within the loop means two things there.
    let is_reused = |name: Name| steps.iter().any(|step| step.created.contains(&name));
    let until_reused = |duty: &Duty| {
        let names = match duty {
            Duty::Call(_, args) => args.clone().normalise(),
            Duty::Busy(buffer) | Duty::Idle(buffer) => vec![*buffer],
            Duty::At(_) => vec![],
        };
        let reused = names.iter().any(|&name| is_reused(name));
        let mut own =
            steps.iter().take_while(|step| !reused || !step.created.iter().any(|name| names.contains(name)));
        own.any(|step| step.met.contains(duty))
    };
    let mut renamed = |duty: Duty| match duty {
        Duty::Call(function, args) => Duty::Call(function, args.renamed(old)),
        Duty::Busy(buffer) => Duty::Busy(buffer.renamed(old)),
        Duty::Idle(buffer) => Duty::Idle(buffer.renamed(old)),
        Duty::At(_) => duty,
    };
    let all_met = to
        .duties(!steps.iter().all(|step| step.exclusive))
        .into_iter()
        .map(&mut renamed)
        .all(|duty| until_reused(&duty));
    // A task that the loop leaves behind must not be woken by a later round, which would never run it.
    let may_fire = |event: &Name| {
        renaming.iter().any(|pair| pair.1 == *event && (pair.0 != pair.1 || is_reused(pair.0)))
    };
    let was_there = |task: &Task| steps.iter().any(|step| step.emptied.contains(task));
    let waking = to.pending.iter().filter(|entry| entry.0.waits.iter().any(may_fire));
    // A thread that waits for a lock could step whenever that is released.
    let releases = |lock: Name| {
        steps.iter().flat_map(|step| &step.released).any(|&it| it == lock || names::is_dynamic(it))
    };
    let passed_over = to.workers.iter().filter(|worker| worker.awaited_lock().is_some_and(releases));
    let mut owed = passed_over.flat_map(|worker| {
        let behind = to.ready().filter(|call| call.buffer == worker.buffer);
        behind.map(|call| Duty::Call(call.function, call.args.clone())).chain([Duty::Busy(worker.buffer)])
    });
    let all_met = owed.all(|duty| until_reused(&renamed(duty))) && all_met;
    all_met && waking.into_iter().all(|entry| was_there(&entry.0.clone().renamed(old)))
}

/// The shortest loop that ends where `history` does. `keys` has the [`key`] of each configuration.
pub fn closing(history: &History, keys: &[u64], goal: Goal, tries: usize) -> Option<(usize, Shown)> {
    let end = history.moves.len();
    (0..end).rev().filter(|&start| keys[start] == keys[end]).take(tries).find_map(|start| {
        let steps: Vec<&Step> = history.steps[start..].iter().collect();
        Some((start, judge(&history.configs[start], history.last(), &steps, goal)?))
    })
}

/// The earliest lasso within `whole`.
pub fn within(whole: &History, goal: Goal, deadline: &quod_report::Deadline) -> Option<Lasso> {
    let mut history = History { configs: vec![whole.configs[0].clone()], moves: vec![], steps: vec![] };
    let keys: Vec<u64> = whole.configs.iter().map(key).collect();
    for index in (0..whole.moves.len()).take_while(|_| !deadline.expired()) {
        history.configs.push(whole.configs[index + 1].clone());
        history.moves.push(whole.moves[index].clone());
        history.steps.push(whole.steps[index].clone());
        if let Some((start, shown)) = closing(&history, &keys, goal, 200) {
            return Some(Lasso { history, start, shown });
        }
    }
    None
}
