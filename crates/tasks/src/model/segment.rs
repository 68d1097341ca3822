//! Runs the sliced program from one point to the next at which the model has a place.

use quod_cfg::Way;
use quod_cfg::machine::{Machine, Observation, Stop, Thread, World};
use quod_ir::{Cost, Effect, FunctionId, GlobalId, Type, Value};
use quod_report::{Diagnostic, Span};

use super::{Act, Cell, Deed, Place, Purpose, Sliced};
use crate::names::{self, Call, Name, Named, Task};
use crate::subject::{FUEL, MAX_CHOICES, Subject, choices, settings};

/// Where a thread is.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Control {
    pub buffer: Name,
    /// The task, or the recursive call that a grammar describes.
    pub function: FunctionId,
    pub thread: Thread,
    /// The callers of recursive functions that have a stack, outermost first.
    pub callers: Vec<Callers>,
    pub next: Next,
    pub atomic: u32,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Callers {
    One(Thread),
    /// One or more of these, in any order and number.
    Any(Vec<Thread>),
}

/// What the thread has stopped at, and not yet done.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Next {
    Run,
    Read(GlobalId),
    Write(GlobalId, Value),
    Atomic,
    Effect(Effect, Vec<Value>, Span),
    Recurse(FunctionId, Vec<Value>),
}

impl Named for Control {
    fn rename(&mut self, new: &mut dyn FnMut(Name) -> Name) {
        self.buffer.rename(new);
        self.thread.rename(new);
        for callers in &mut self.callers {
            match callers {
                Callers::One(thread) => thread.rename(new),
                Callers::Any(threads) => threads.rename(new),
            }
        }
        match &mut self.next {
            Next::Write(_, value) => value.rename(new),
            Next::Effect(_, values, _) | Next::Recurse(_, values) => values.rename(new),
            _ => {}
        }
    }
}

/// What a thread has done since its last place.
#[derive(Clone)]
pub struct Path {
    pub control: Control,
    /// Each cell that it has touched, with its value before and now.
    pub cells: Vec<(Cell, Value, Value)>,
    pub posts: Vec<Task>,
    pub follows: Vec<Place>,
    pub cancels: Vec<Call>,
    pub fired: Vec<Name>,
    /// Its dynamic names, and those of them that it made.
    pub names: Vec<Name>,
    pub fresh: Vec<Name>,
    pub script: Vec<Act>,
    /// Roughly how many paths share its start.
    pub siblings: usize,
    pub has_moved: bool,
}

pub enum End {
    /// The model needs a place here.
    Cut,
    /// It cannot go on without the value of this cell.
    Needs(Cell),
    /// At a call that the grammar describes.
    Summarised,
    Returned(Value),
    Failed,
    Assumed,
    /// It waits for a lock, so with these values there is no step.
    Blocked,
    Stuck(Diagnostic),
}

/// Paths are cut and joined again before they multiply past this.
const MOST_SIBLINGS: usize = 16;
/// A stack is kept whole up to this many recursive calls, and beyond until a caller repeats.
const EXACT_DEPTH: usize = 4;

impl Path {
    pub fn new(control: Control, names: Vec<Name>) -> Path {
        let (posts, cancels, fired, fresh, script) = Default::default();
        Path {
            control,
            cells: vec![],
            posts,
            follows: vec![],
            cancels,
            fired,
            names,
            fresh,
            script,
            siblings: 1,
            has_moved: false,
        }
    }

    pub fn record(&mut self, deed: Deed) {
        self.script.push(Act { buffer: self.control.buffer, deed });
    }

    pub fn cell(&mut self, cell: Cell) -> Option<&mut Value> {
        self.cells.iter_mut().find(|entry| entry.0 == cell).map(|entry| &mut entry.2)
    }

    pub fn new_name(&mut self, buffer: bool) -> Name {
        self.names.push(names::dynamic(self.names.len(), buffer));
        self.names[self.names.len() - 1]
    }
}

pub struct Segments<'a> {
    subject: &'a Subject,
    sliced: &'a Sliced,
    pub machine: Machine,
    /// Has the constants. A variable is put in just before it is read.
    world: World,
    pub forgotten: Option<FunctionId>,
    queued: crate::IndexSet<Call>,
}

impl<'a> Segments<'a> {
    pub fn new(subject: &'a Subject, sliced: &'a Sliced) -> Segments<'a> {
        let machine = sliced.program.unmetered();
        Segments {
            subject,
            sliced,
            machine,
            world: subject.world.clone(),
            forgotten: None,
            queued: Default::default(),
        }
    }

    /// What stands for a call in the order of a queue.
    pub fn number(&mut self, call: &Call) -> Value {
        Value::int(self.queued.insert_full(call.clone()).0)
    }

    pub fn start(&self, buffer: Name, function: FunctionId, args: Vec<Value>) -> Control {
        let thread = Thread::start(&self.machine, settings(), function, args);
        Control { buffer, function, thread, callers: vec![], next: Next::Run, atomic: 0 }
    }

    /// Every way in which `path` can go on, each up to its end.
    pub fn follow(&mut self, path: Path) -> Vec<(Path, End)> {
        let (mut open, mut ended) = (vec![path], vec![]);
        while let Some(mut path) = open.pop() {
            let mut fuel = FUEL;
            let end = loop {
                if let Err(end) = self
                    .perform(&mut path, &mut open)
                    .and_then(|()| self.advance(&mut path, &mut ended, &mut fuel))
                {
                    break end;
                }
            };
            ended.push((path, end));
        }
        ended.iter_mut().for_each(|(path, _)| path.control.thread.forget_dead_variables(&self.machine));
        ended
    }

    fn range(&self, cell: Cell) -> usize {
        let Cell::Global(global) = cell else { return 2 };
        let program = &self.sliced.program;
        match &program[global].ty {
            Type::Bool => 2,
            &Type::Data(id) if program.field_types(id).next().is_none() => program[id].constructors.len(),
            _ => MOST_SIBLINGS / 2,
        }
    }

    /// Does what the thread has stopped at, or ends the path before it.
    fn perform(&mut self, path: &mut Path, open: &mut Vec<Path>) -> Result<(), End> {
        let interleaves = self.subject.concurrent && path.control.atomic == 0;
        let (cell, shared) = match &path.control.next {
            Next::Run => return Ok(()),
            Next::Read(global) | Next::Write(global, _) => (Some(Cell::Global(*global)), true),
            Next::Effect(Effect::Sync, event, _) => {
                (Some(names::of(&event[0])).filter(|&e| !names::is_dynamic(e)).map(Cell::Event), true)
            }
            Next::Effect(Effect::Acquire | Effect::Release, lock, span)
                if names::is_dynamic(names::of(&lock[0])) =>
            {
                return Err(End::Stuck(Diagnostic::at(
                    *span,
                    "locks that are made without bound have no place in a net",
                )));
            }
            Next::Effect(Effect::Acquire, ..) if path.has_moved => return Err(End::Cut),
            Next::Effect(Effect::Acquire | Effect::Release, lock, _) => {
                (Some(Cell::Event(names::of(&lock[0]))), true)
            }
            Next::Effect(Effect::Post(task), operands, _) => {
                let buffer = names::of(&operands[self.sliced.program[*task].params.len()]);
                (self.sliced.ordered.contains(&buffer).then_some(Cell::Tail(buffer)), true)
            }
            Next::Atomic | Next::Effect(Effect::Cancel(_), ..) => (None, true),
            // A name is made with the step that follows, so that no place has to hold it beside the thread's own.
            Next::Effect(Effect::NewEvent | Effect::NewBuffer, ..) if path.has_moved && interleaves => {
                return Err(End::Cut);
            }
            &Next::Effect(effect @ (Effect::NewEvent | Effect::NewBuffer), ..) => {
                let name = path.new_name(effect == Effect::NewBuffer);
                path.fresh.push(name);
                path.record(Deed::Create(name));
                path.control.thread.resume(Value::Name(name));
                path.control.next = Next::Run;
                return Ok(());
            }
            Next::Effect(..) => (None, false),
            Next::Recurse(..) => {
                return Err(if path.has_moved || !path.fresh.is_empty() {
                    End::Cut
                } else {
                    End::Summarised
                });
            }
        };
        let interacts = shared && interleaves;
        let hides_posts = matches!(path.control.next, Next::Effect(Effect::Cancel(_), ..))
            && self.sliced.purpose == Purpose::Counting
            && !path.posts.is_empty();
        if interacts && path.has_moved || hides_posts {
            return Err(End::Cut);
        }
        let multiply = |path: &mut Path, ways: usize| {
            if path.siblings > 1 && path.siblings * ways > MOST_SIBLINGS {
                return Err(End::Cut);
            }
            path.siblings *= ways.max(1);
            Ok(())
        };
        if let Some(cell) = cell.filter(|&cell| path.cell(cell).is_none()) {
            multiply(path, self.range(cell))?;
            return Err(End::Needs(cell));
        }
        if let Next::Effect(effect @ (Effect::Nondet | Effect::NondetInt), operands, span) =
            &path.control.next
        {
            let (mut values, span) = (choices(*effect, operands), *span);
            if values.len() > MAX_CHOICES {
                return Err(End::Stuck(Diagnostic::at(
                    span,
                    format!("this choice has more than {MAX_CHOICES} values"),
                )));
            }
            multiply(path, values.len())?;
            (path.control.next, path.has_moved) = (Next::Run, true);
            let choose = |path: &mut Path, value: Value| {
                path.control.thread.resume(value.clone());
                path.record(Deed::Choose(value));
            };
            values.reverse();
            let first = values.pop().ok_or(End::Assumed)?;
            for value in values {
                open.push(path.clone());
                open.last_mut().into_iter().for_each(|sibling| choose(sibling, value.clone()));
            }
            choose(path, first);
            return Ok(());
        }
        let is_acquiring = matches!(path.control.next, Next::Effect(Effect::Acquire, ..));
        if is_acquiring && cell.and_then(|cell| path.cell(cell)).is_some_and(|held| held.is_true()) {
            return Err(End::Blocked);
        }
        if interacts {
            path.record(Deed::Interact);
        }
        path.has_moved = true;
        let store = |path: &mut Path, value| cell.and_then(|cell| path.cell(cell)).map(|held| *held = value);
        match std::mem::replace(&mut path.control.next, Next::Run) {
            Next::Read(global) => {
                let (value, declared) =
                    (path.cell(Cell::Global(global)).cloned(), &self.sliced.program[global]);
                if value == Some(Value::Unit) && declared.ty != Type::Unit {
                    return Err(End::Stuck(Diagnostic::at(
                        declared.span,
                        format!("`{}` is read before it is initialised", declared.name),
                    )));
                }
                self.world.globals[global.index()] = value;
            }
            Next::Write(_, value) => drop(store(path, value)),
            Next::Atomic => path.control.atomic += 1,
            Next::Effect(effect, operands, _) => {
                path.control.thread.resume(Value::Unit);
                match effect {
                    Effect::Post(function) => {
                        let task = Task::new(&self.sliced.program, function, &operands);
                        if let Some(tail) = cell.and_then(|cell| path.cell(cell)) {
                            let own = self.number(&task.call);
                            let before = std::mem::replace(tail, own.clone());
                            path.follows.push(Place::Follows(task.call.buffer, before, own));
                        }
                        path.posts.push(task);
                    }
                    Effect::Release => drop(store(path, Value::Bool(false))),
                    Effect::Cancel(function) => {
                        let call = Task::new(&self.sliced.program, function, &operands).call;
                        path.posts.retain(|task| task.call != call);
                        path.cancels.push(call);
                    }
                    _ => store(path, Value::Bool(true))
                        .unwrap_or_else(|| path.fired.push(names::of(&operands[0]))),
                }
            }
            Next::Run | Next::Recurse(..) => unreachable!("these have returned above"),
        }
        Ok(())
    }

    /// Runs the thread until it stops.
    fn advance(&mut self, path: &mut Path, ended: &mut Vec<(Path, End)>, fuel: &mut u64) -> Result<(), End> {
        let stuck = |span, why: &str| Err(End::Stuck(Diagnostic::at(span, why)));
        let span = self.sliced.program[path.control.function].span;
        let control = &mut path.control;
        match control.thread.run(&self.machine, &mut self.world, fuel) {
            Stop::Returned(value, _) if control.callers.is_empty() => return Err(End::Returned(value)),
            Stop::Returned(value, _) => return Err(return_to_callers(path, &value, ended)),
            Stop::Failed(_) => return Err(End::Failed),
            Stop::Stuck(why) => return Err(End::Stuck(why)),
            Stop::OutOfFuel => return stuck(span, "this function computes for too long"),
            Stop::Template { .. } => return stuck(span, "this function has a hole"),
            Stop::External(function, args, span) => {
                match function.and_then(|id| Some((id, self.sliced.recursions.get(&id)?))) {
                    Some((id, recursion)) if recursion.footprint.is_some() => {
                        control.next = Next::Recurse(id, args)
                    }
                    Some((id, recursion)) => {
                        self.push_call(
                            control,
                            id,
                            Thread::start(&self.machine, settings(), recursion.body, args),
                        );
                        return Err(End::Cut);
                    }
                    None => return stuck(span, "this function has no body"),
                }
            }
            Stop::Seen(observation, _) => match observation {
                Observation::WillRead(global) => control.next = Next::Read(global),
                Observation::WillWrite(global, value) => control.next = Next::Write(global, value),
                Observation::AtomicBegin if self.subject.concurrent => control.next = Next::Atomic,
                Observation::AtomicEnd => control.atomic = control.atomic.saturating_sub(1),
                Observation::Took(Way::While(true)) => return Err(End::Cut),
                _ => {}
            },
            Stop::Effect(effect, operands, span) => match effect {
                // One that is made without bound is a bag here.
                Effect::NewQueue if path.names.len() < 64 => {
                    control.next = Next::Effect(Effect::NewBuffer, operands, span)
                }
                Effect::Assume if operands[0].is_true() => control.thread.resume(Value::Unit),
                Effect::Assume => return Err(End::Assumed),
                Effect::CurrentBuffer => control.thread.resume(Value::Name(control.buffer)),
                Effect::NewEvent | Effect::NewBuffer | Effect::NewQueue if path.names.len() >= 64 => {
                    return stuck(span, "a task holds too many events and buffers");
                }
                Effect::NewEvent
                | Effect::NewBuffer
                | Effect::Nondet
                | Effect::NondetInt
                | Effect::Post(_)
                | Effect::Cancel(_)
                | Effect::Acquire
                | Effect::Release
                | Effect::Sync => {
                    control.next = Next::Effect(effect, operands, span);
                }
                _ => return stuck(span, "a random draw belongs to `quod prob`"),
            },
        }
        Ok(())
    }

    /// Whether all that `caller` does with a result of no value is to return it.
    fn only_returns(&mut self, caller: &Thread) -> bool {
        let (mut rest, mut fuel) = (caller.clone(), 200);
        rest.resume_external([Value::Unit], &Cost::default());
        matches!(rest.run(&self.machine, &mut self.world, &mut fuel), Stop::Returned(Value::Unit, _))
    }

    fn push_call(&mut self, control: &mut Control, function: FunctionId, callee: Thread) {
        let mut caller = std::mem::replace(&mut control.thread, callee);
        caller.forget_dead_variables(&self.machine);
        if *self.sliced.program[function].result_type() == Type::Unit && self.only_returns(&caller) {
            return;
        }
        let holds = |callers: &Callers| match callers {
            Callers::One(thread) => *thread == caller,
            Callers::Any(threads) => threads.contains(&caller),
        };
        let repeated = control.callers.iter().position(holds);
        let summarising = |at: &usize| {
            control.callers.len() >= EXACT_DEPTH || matches!(control.callers[*at], Callers::Any(_))
        };
        let Some(at) = repeated.filter(summarising) else {
            return control.callers.push(Callers::One(caller));
        };
        let threads = control.callers.drain(at..).flat_map(|callers| match callers {
            Callers::One(thread) => vec![thread],
            Callers::Any(threads) => threads,
        });
        let distinct: crate::IndexSet<Thread> = threads.collect();
        control.callers.push(Callers::Any(distinct.into_iter().collect()));
        self.forgotten = Some(function);
    }
}

/// Ends `path` in one of the callers that it can return to, and a copy of it in each of the others.
fn return_to_callers(path: &mut Path, value: &Value, ended: &mut Vec<(Path, End)>) -> End {
    let mut returns = vec![];
    match path.control.callers.pop().expect("the thread has a caller") {
        Callers::One(thread) => returns.push((thread, None)),
        Callers::Any(threads) => {
            let more = Some(Callers::Any(threads.clone()));
            returns.extend(
                threads.into_iter().flat_map(|thread| [(thread.clone(), None), (thread, more.clone())]),
            );
        }
    }
    let mut paths: Vec<Path> = vec![];
    for (mut thread, more) in returns {
        thread.resume_external([value.clone()], &Cost::default());
        let callers = path.control.callers.iter().cloned().chain(more).collect();
        paths.push(Path { control: Control { thread, callers, ..path.control.clone() }, ..path.clone() });
    }
    *path = paths.swap_remove(0);
    ended.extend(paths.into_iter().map(|other| (other, End::Cut)));
    End::Cut
}
