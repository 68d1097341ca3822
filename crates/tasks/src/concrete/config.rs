//! Configurations, and the steps between them.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use quod_cfg::FailureKind;
use quod_cfg::Way;
use quod_cfg::machine::{Failure, Machine, Observation, Stop, Thread, World};
use quod_ir::{Effect, FunctionId, GlobalId, Value};
use quod_report::{Diagnostic, Span};
use rustc_hash::{FxBuildHasher, FxHashSet};

use crate::cycles::Duty;
use crate::meter::Meter;
use crate::names::{self, Call, Name, Named, Task};
use crate::subject::{FUEL, Subject, choices, settings};

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Config {
    pub world: World,
    /// The threads that are inside a task, by buffer.
    pub workers: Vec<Worker>,
    /// Sorted by hash. A task forgets its events once it is ready.
    pub pending: Vec<(Task, u32)>,
    /// With the locks that are held.
    pub fired: Vec<Name>,
    /// Each queue, with its part of `pending` in order.
    pub queues: BTreeMap<Name, Vec<Task>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Worker {
    pub buffer: Name,
    pub thread: Thread,
    pub pause: Pause,
    /// How many `atomic` blocks it is inside.
    pub atomic: u32,
}

/// Every infinite run has infinitely many pauses. Other threads can tell only the first four.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Pause {
    Read(GlobalId, Span),
    Write(GlobalId, Value, Span),
    Atomic,
    Effect(Effect, Vec<Value>, Span),
    Choice(Effect, Vec<Value>, Span),
    Loop(Span),
    /// At the start of a function that can call itself.
    Entry(FunctionId),
    /// It is about to end the run. Until it does, the other threads can go on.
    Over,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Move {
    Start(Call),
    Proceed(Name),
    Choose(Name, Value),
}

#[derive(Clone, Default)]
pub struct Step {
    pub buffer: Name,
    pub met: Vec<Duty>,
    /// The tasks of which, for a moment, no instance was pending any more, or of which a queue started the oldest.
    pub emptied: Vec<Task>,
    /// The function of each cancel, also of one that found nothing.
    pub cancels: Vec<FunctionId>,
    pub created: Vec<Name>,
    /// The least depth of the stack at which it may have begun a call.
    pub entry_depth: Option<usize>,
    /// Whether it was inside `atomic` from start to end.
    pub exclusive: bool,
    pub ending: Option<Ending>,
    /// The locks that it has released, and the tasks that it has put in queues and started there.
    pub released: Vec<Name>,
    pub queued: Vec<Task>,
    pub started: Option<Call>,
    /// On linear forms: the choice at which it has paused is whether this form compares so with 0.
    pub test: Option<(quod_cfg::Comparison, quod_math::Linear<usize, quod_math::Integer>)>,
}

#[derive(Clone)]
pub enum Ending {
    Returned,
    Failed(Box<Failure>),
    Assumed,
    Stuck(Box<Diagnostic>),
}

pub enum Note {
    Passed,
    Chose(Value),
    /// Only where another thread may have written.
    Read(GlobalId, Value),
    Wrote(GlobalId, Value),
    Posted(Task),
    Cancelled(Call, u32),
    Fired(Name),
    Acquired(Name),
    Released(Name),
    /// The array, the index and the value.
    WroteElement([Value; 3]),
    Failed(FailureKind),
}

impl Move {
    pub fn buffer(&self) -> Name {
        match self {
            Move::Start(call) => call.buffer,
            Move::Proceed(buffer) | Move::Choose(buffer, _) => *buffer,
        }
    }
}

impl Worker {
    pub fn awaited_lock(&self) -> Option<Name> {
        if let Pause::Effect(Effect::Acquire, lock, _) = &self.pause {
            Some(names::of(&lock[0]))
        } else {
            None
        }
    }
}

impl Named for Worker {
    fn rename(&mut self, new: &mut dyn FnMut(Name) -> Name) {
        self.buffer.rename(new);
        self.thread.rename(new);
        match &mut self.pause {
            Pause::Effect(_, operands, _) => operands.rename(new),
            Pause::Write(_, value, _) => value.rename(new),
            _ => {}
        }
    }
}

impl Config {
    pub fn worker(&self, buffer: Name) -> Option<&Worker> {
        self.workers.iter().find(|worker| worker.buffer == buffer)
    }

    /// Roughly the memory that it takes.
    pub fn bytes(&self) -> usize {
        let stacks: usize = self.workers.iter().map(|worker| 200 + worker.thread.stack_bytes()).sum();
        let values = self.world.globals.len() + self.world.arrays.iter().map(Vec::len).sum::<usize>();
        400 + stacks
            + 32 * values
            + 120 * (self.pending.len() + self.queues.values().map(Vec::len).sum::<usize>())
    }

    pub fn exclusive(&self) -> Option<Name> {
        self.workers.iter().find(|worker| worker.atomic > 0).map(|worker| worker.buffer)
    }

    pub fn count(&self, task: &Task) -> u32 {
        self.pending.iter().find(|entry| entry.0 == *task).map_or(0, |entry| entry.1)
    }

    pub fn ready(&self) -> impl Iterator<Item = &Call> {
        self.pending.iter().filter(|entry| entry.0.waits.is_empty()).map(|entry| &entry.0.call)
    }

    /// Whether the call is ready, and in a queue, the first that is.
    fn is_next(&self, call: &Call) -> bool {
        let first = |queue: &Vec<Task>| {
            queue.iter().find(|task| task.waits.is_empty()).is_some_and(|task| task.call == *call)
        };
        self.queues.get(&call.buffer).is_none_or(first)
    }

    pub fn is_blocked(&self, worker: &Worker) -> bool {
        worker.awaited_lock().is_some_and(|lock| self.fired.contains(&lock))
    }

    /// Whether the run has stopped while something waits.
    pub fn hangs(&self) -> bool {
        let waits = !self.pending.is_empty() || !self.workers.is_empty();
        waits && self.workers.iter().all(|worker| worker.pause != Pause::Over) && self.moves().is_empty()
    }

    pub fn moves(&self) -> Vec<Move> {
        // No other thread can tell when a choice is made, so it is made at once.
        let choosing = || self.workers.iter().find(|worker| matches!(worker.pause, Pause::Choice(..)));
        let only = self.exclusive().or_else(|| choosing().map(|worker| worker.buffer));
        let mut moves = vec![];
        for worker in self.workers.iter().filter(|worker| only.is_none_or(|only| only == worker.buffer)) {
            match &worker.pause {
                Pause::Over => {}
                _ if self.is_blocked(worker) => {}
                Pause::Choice(effect, operands, _) => {
                    moves.extend(
                        choices(*effect, operands)
                            .into_iter()
                            .map(|value| Move::Choose(worker.buffer, value)),
                    );
                }
                _ => moves.push(Move::Proceed(worker.buffer)),
            }
        }
        let startable = self
            .ready()
            .filter(|call| only.is_none() && self.worker(call.buffer).is_none() && self.is_next(call));
        moves.extend(startable.cloned().map(Move::Start));
        moves
    }

    /// With `threads` false, as if another thread were inside `atomic`.
    pub fn duties(&self, threads: bool) -> Vec<Duty> {
        // No scheduler could run a task behind a thread that waits for ever.
        let owed =
            self.ready().filter(|call| !self.worker(call.buffer).is_some_and(|it| self.is_blocked(it)));
        let mut duties: Vec<Duty> = owed.map(|call| Duty::Call(call.function, call.args.clone())).collect();
        if threads {
            duties.extend(
                self.workers
                    .iter()
                    .filter(|worker| !self.is_blocked(worker))
                    .map(|worker| Duty::Busy(worker.buffer)),
            );
            duties.extend(
                self.ready()
                    .filter(|call| self.worker(call.buffer).is_none())
                    .map(|call| Duty::Idle(call.buffer)),
            );
        }
        duties
    }

    /// The dynamic names that anything still holds.
    pub fn live_names(&self) -> FxHashSet<Name> {
        let mut live = FxHashSet::default();
        let mut note = |name| {
            live.insert(name);
            name
        };
        self.world.globals.clone().rename(&mut note);
        self.world.arrays.clone().rename(&mut note);
        self.world.remembered.values().for_each(|value| value.clone().rename(&mut note));
        self.workers.clone().rename(&mut note);
        self.pending.iter().for_each(|entry| entry.0.clone().rename(&mut note));
        live
    }

    fn post(&mut self, task: Task, count: u32) {
        let hash = FxBuildHasher.hash_one(&task);
        let at = self.pending.partition_point(|entry| FxBuildHasher.hash_one(&entry.0) < hash);
        match self.pending[at..].iter_mut().find(|entry| entry.0 == task) {
            Some(entry) => entry.1 += count,
            None => self.pending.insert(at, (task, count)),
        }
    }
}

fn is_choice(operands: &[Value], value: &Value) -> bool {
    match (operands, value) {
        ([Value::Int(low), Value::Int(high)], Value::Int(n)) => low <= n && n <= high,
        _ => matches!((operands, value), ([], Value::Bool(_))),
    }
}

pub struct Runner<'a> {
    pub meter: Meter,
    pub subject: &'a Subject,
    machine: Machine,
    /// Integers may be linear forms.
    has_forms: bool,
}

/// One step in the making.
struct Stepping<'a> {
    subject: &'a Subject,
    config: Config,
    worker: Worker,
    step: Step,
    notes: Option<&'a mut Vec<(Span, Note)>>,
    /// Names that a new one must avoid, so that none means two things within a step.
    taken: Option<FxHashSet<Name>>,
}

impl<'a> Runner<'a> {
    pub fn new(subject: &'a Subject) -> Runner<'a> {
        Runner { meter: Meter::default(), subject, machine: subject.program.unmetered(), has_forms: false }
    }

    /// Runs `program`, which has the subject's functions and globals, and pauses at each comparison of linear forms.
    pub fn on_forms(subject: &'a Subject, program: &quod_ir::Program) -> Runner<'a> {
        Runner { meter: Meter::default(), subject, machine: program.unmetered(), has_forms: true }
    }

    pub fn start(&self) -> Config {
        let call = Call { buffer: names::MAIN_BUFFER, function: self.subject.entry, args: vec![] };
        let pending = vec![(Task { call, waits: vec![] }, 1)];
        let queues = self.subject.queues.iter().map(|&queue| (queue, vec![])).collect();
        Config { world: self.subject.world.clone(), workers: vec![], pending, fired: vec![], queues }
    }

    /// Runs one thread to its next pause. `None` if the move is not possible.
    pub fn step(
        &self,
        before: &Config,
        next: &Move,
        notes: Option<&mut Vec<(Span, Note)>>,
    ) -> Option<(Config, Step)> {
        let buffer = next.buffer();
        if before.exclusive().is_some_and(|only| only != buffer) {
            return None;
        }
        let mut config = before.clone();
        let mut step = Step { buffer, met: vec![Duty::Busy(buffer), Duty::Idle(buffer)], ..Step::default() };
        let at = config.workers.partition_point(|worker| worker.buffer < buffer);
        let worker = match (next, before.worker(buffer)) {
            (Move::Start(call), None) if before.is_next(call) => {
                let index = config
                    .pending
                    .iter()
                    .position(|(task, _)| task.call == *call && task.waits.is_empty())?;
                config.pending[index].1 -= 1;
                if config.pending[index].1 == 0 {
                    step.emptied.push(config.pending.remove(index).0);
                }
                if let Some(queue) = config.queues.get_mut(&buffer) {
                    step.emptied.push(queue.remove(queue.iter().position(|task| task.waits.is_empty())?));
                    step.started = Some(call.clone());
                }
                step.met.push(Duty::Call(call.function, call.args.clone()));
                let thread = Thread::start(&self.machine, settings(), call.function, call.args.clone());
                Worker { buffer, thread, pause: Pause::Entry(call.function), atomic: 0 }
            }
            (Move::Proceed(_) | Move::Choose(..), Some(worker)) if !before.is_blocked(worker) => {
                config.workers.remove(at)
            }
            _ => return None,
        };
        step.exclusive = worker.atomic > 0;
        let taken = self.subject.has_dynamic_names().then(|| before.live_names());
        let mut stepping = Stepping { subject: self.subject, config, worker, step, notes, taken };
        stepping.resume(next)?;
        let pause = stepping.run(&self.machine, self.has_forms);
        let Stepping { mut config, mut worker, mut step, .. } = stepping;
        match pause {
            Err(Ending::Returned) => step.ending = Some(Ending::Returned),
            _ => {
                (worker.pause, step.ending) =
                    pause.map_or_else(|ending| (Pause::Over, Some(ending)), |pause| (pause, None));
                worker.thread.forget_dead_variables(&self.machine);
                config.workers.insert(at, worker);
            }
        }
        if self.subject.has_dynamic_names() {
            let live = config.live_names();
            config.fired.retain(|event| !names::is_dynamic(*event) || live.contains(event));
            config.queues.retain(|queue, _| !names::is_dynamic(*queue) || live.contains(queue));
        }
        Some((config, step))
    }
}

impl Stepping<'_> {
    fn note(&mut self, span: Span, note: impl FnOnce() -> Note) {
        if let Some(notes) = &mut self.notes {
            notes.push((span, note()));
        }
    }

    fn resume(&mut self, next: &Move) -> Option<()> {
        match (std::mem::replace(&mut self.worker.pause, Pause::Over), next) {
            (Pause::Choice(_, operands, span), Move::Choose(_, value)) if is_choice(&operands, value) => {
                self.note(span, || Note::Chose(value.clone()));
                self.worker.thread.resume(value.clone());
            }
            (Pause::Over | Pause::Choice(..), _) | (_, Move::Choose(..)) => return None,
            (Pause::Effect(effect, operands, span), _) => self.perform(effect, &operands, span),
            (Pause::Atomic, _) => self.worker.atomic += 1,
            (Pause::Write(global, value, span), _) => self.note(span, || Note::Wrote(global, value)),
            (Pause::Read(global, span), _) => {
                if let Some(value) = self.config.world.globals[global.index()].clone() {
                    self.note(span, || Note::Read(global, value));
                }
            }
            (Pause::Loop(_) | Pause::Entry(_), _) => {}
        }
        Some(())
    }

    fn run(&mut self, machine: &Machine, has_forms: bool) -> Result<Pause, Ending> {
        let stuck = |span, why: &str| Err(Ending::Stuck(Box::new(Diagnostic::at(span, why))));
        let mut fuel = FUEL;
        loop {
            let interleaves = self.subject.concurrent && self.worker.atomic == 0;
            match self.advance(machine, &mut fuel) {
                Stop::Returned(..) => return Err(Ending::Returned),
                Stop::Failed(failure) => {
                    self.note(failure.span, || Note::Failed(failure.kind));
                    return Err(Ending::Failed(Box::new(failure)));
                }
                Stop::Stuck(why) => return Err(Ending::Stuck(Box::new(why))),
                Stop::OutOfFuel => return stuck(self.function_span(), "this function computes for too long"),
                Stop::External(.., span) => return stuck(span, "this function has no body"),
                Stop::Template { comparison, form, span } if has_forms => {
                    self.step.test = Some((comparison, form));
                    return Ok(Pause::Choice(Effect::Nondet, vec![], span));
                }
                Stop::Template { .. } => return stuck(self.function_span(), "this function has a hole"),
                Stop::Seen(observation, span) => {
                    self.note(span, || Note::Passed);
                    match observation {
                        Observation::WillRead(global) if interleaves => return Ok(Pause::Read(global, span)),
                        Observation::WillWrite(global, value) if interleaves => {
                            return Ok(Pause::Write(global, value, span));
                        }
                        Observation::WillWrite(global, value) => {
                            self.note(span, || Note::Wrote(global, value))
                        }
                        Observation::AtomicBegin if interleaves => return Ok(Pause::Atomic),
                        Observation::AtomicBegin => self.worker.atomic += 1,
                        Observation::AtomicEnd => {
                            self.worker.atomic -= 1;
                            self.step.exclusive &= self.worker.atomic > 0;
                        }
                        Observation::Took(Way::While(true)) => return Ok(Pause::Loop(span)),
                        Observation::Enter(function) => {
                            let recursive = self.subject.recursive[function.index()];
                            self.note_entry(recursive);
                            if recursive {
                                return Ok(Pause::Entry(function));
                            }
                        }
                        _ => {}
                    }
                }
                Stop::Effect(effect, operands, span) => match effect {
                    Effect::Nondet | Effect::NondetInt if choices(effect, &operands).is_empty() => {
                        return Err(Ending::Assumed);
                    }
                    Effect::Nondet | Effect::NondetInt => return Ok(Pause::Choice(effect, operands, span)),
                    Effect::Assume if operands[0].is_true() => self.worker.thread.resume(Value::Unit),
                    Effect::Assume => return Err(Ending::Assumed),
                    Effect::CurrentBuffer => self.worker.thread.resume(Value::Name(self.worker.buffer)),
                    Effect::NewEvent | Effect::NewBuffer | Effect::NewQueue => self.create(effect),
                    // The pause before a cancel lets a count of pending tasks see those that it removes.
                    Effect::Cancel(_) | Effect::Acquire => return Ok(Pause::Effect(effect, operands, span)),
                    Effect::Post(_) | Effect::Sync | Effect::Release if interleaves => {
                        return Ok(Pause::Effect(effect, operands, span));
                    }
                    Effect::Post(_) | Effect::Sync | Effect::Release => self.perform(effect, &operands, span),
                    _ => return stuck(span, "a random draw belongs to `quod prob`"),
                },
            }
        }
    }

    /// For a trace it runs one instruction at a time, to see the writes to arrays.
    fn advance(&mut self, machine: &Machine, fuel: &mut u64) -> Stop {
        while self.notes.is_some() && *fuel > 0 {
            let write = self.worker.thread.element_write(machine);
            let stop = self.worker.thread.run(machine, &mut self.config.world, &mut 1);
            *fuel -= 1;
            match (stop, write) {
                (Stop::OutOfFuel, Some((span, operands))) => self.note(span, || Note::WroteElement(operands)),
                (Stop::OutOfFuel, None) => {}
                (stop, _) => return stop,
            }
        }
        self.worker.thread.run(machine, &mut self.config.world, fuel)
    }

    /// A call is seen only after its precondition, so one that may still be in there counts as just begun.
    fn note_entry(&mut self, recursive: bool) {
        let mut stack = self.worker.thread.call_stack();
        let depth = stack.len();
        let unseen = recursive.then(|| stack.position(|id| self.subject.recurses_before_entry[id.index()]));
        let least = unseen.flatten().map_or(depth, |index| index + 1);
        self.step.entry_depth = Some(self.step.entry_depth.map_or(least, |known| known.min(least)));
    }

    fn function_span(&self) -> Span {
        self.worker
            .thread
            .call_stack()
            .next_back()
            .map_or_else(Span::default, |id| self.subject.program[id].span)
    }

    /// The least free name, so that a program which drops its names has few configurations.
    fn create(&mut self, effect: Effect) {
        let buffer = effect != Effect::NewEvent;
        let taken = self.taken.get_or_insert_default();
        let name = (0..)
            .map(|index| names::dynamic(index, buffer))
            .find(|&name| taken.insert(name))
            .unwrap_or_default();
        self.step.created.push(name);
        self.config.queues.extend((effect == Effect::NewQueue).then_some((name, vec![])));
        self.worker.thread.resume(Value::Name(name));
    }

    fn perform(&mut self, effect: Effect, operands: &[Value], span: Span) {
        self.worker.thread.resume(Value::Unit);
        match effect {
            Effect::Post(function) => {
                let mut task = Task::new(&self.subject.program, function, operands);
                self.note(span, || Note::Posted(task.clone()));
                if task.waits.iter().any(|event| self.config.fired.contains(event)) {
                    task.waits.clear();
                }
                if let Some(queue) = self.config.queues.get_mut(&task.call.buffer) {
                    queue.push(task.clone());
                    self.step.queued.push(task.clone());
                }
                self.config.post(task, 1);
            }
            Effect::Cancel(function) => {
                let call = Task::new(&self.subject.program, function, operands).call;
                let removed: Vec<_> =
                    self.config.pending.extract_if(.., |entry| entry.0.call == call).collect();
                self.step.cancels.push(function);
                self.config.queues.values_mut().for_each(|queue| queue.retain(|task| task.call != call));
                if !removed.is_empty() {
                    self.step.met.extend([Duty::Call(function, call.args.clone()), Duty::Idle(call.buffer)]);
                }
                self.note(span, || Note::Cancelled(call, removed.iter().map(|entry| entry.1).sum()));
                self.step.emptied.extend(removed.into_iter().map(|entry| entry.0));
            }
            Effect::Release => {
                let lock = names::of(&operands[0]);
                self.note(span, || Note::Released(lock));
                self.config.fired.retain(|&held| held != lock);
                self.step.released.push(lock);
            }
            _ => {
                let event = names::of(&operands[0]);
                self.note(span, || {
                    if effect == Effect::Acquire { Note::Acquired(event) } else { Note::Fired(event) }
                });
                let queued = self.config.queues.values_mut().flatten();
                queued.filter(|task| task.waits.contains(&event)).for_each(|task| task.waits.clear());
                if let Err(at) = self.config.fired.binary_search(&event) {
                    self.config.fired.insert(at, event);
                }
                let woken: Vec<_> =
                    self.config.pending.extract_if(.., |entry| entry.0.waits.contains(&event)).collect();
                for (task, count) in woken {
                    self.config.post(Task { call: task.call.clone(), waits: vec![] }, count);
                    self.step.emptied.push(task);
                }
            }
        }
    }
}
