//! Runs one thread from a pause to the next, on ranges of numbers and exact pointers.
//!
//! An instruction that can go several ways asks [`Machine::choose`], and is run again with each answer. So it asks
//! before it changes anything, except to narrow a range such that the question does not come up again.

mod access;
mod arithmetic;
mod bytes;
mod execute;
mod primitives;
mod printing;
mod queues;
mod races;
mod text;

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

pub use bytes::BYTE;
pub use primitives::Primitive;
pub use queues::duty;
use quod_cfg::FunctionId;
use quod_report::Deadline;
use rustc_hash::FxHashMap;

use super::code::{Code, Site};
use super::precision::Precision;
use super::state::{Frame, Pause, RUNNING, State, Thread, UNSTARTED, Value};

/// The instructions between two pauses, over all the ways that they can go.
const FUEL: u64 = 60_000_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// Only runs that the real library and some environment can produce.
    Real,
    /// At least all of them.
    Proof {
        /// Whether the order of timers is kept.
        orders_timers: bool,
        /// Whether the state leaves out any number of tokens.
        has_tokens: bool,
        /// Whether they have shares of counters.
        has_shares: bool,
    },
}

/// What the runs of one search share.
pub struct Context<'a> {
    pub code: &'a Code<'a>,
    pub mode: Mode,
    pub deadline: &'a Deadline,
    pub precision: RefCell<Precision>,
    /// The precision has grown, so what was found before is void.
    pub is_refined: Cell<bool>,
    /// What the user's code has dropped stays so, and a run that depends on it ends.
    pub is_frozen: bool,
    pub assumptions: RefCell<BTreeSet<String>>,
    /// Roughly, the instructions run so far.
    pub work: Cell<u64>,
    /// The loop of the user's that had most of the states of a proof that ran out of work.
    pub crowded: Cell<Option<Site>>,
    /// For some queues, the bytes after each task's key that are the library's.
    guards: RefCell<Vec<(u32, u32, u32)>>,
    /// The results of pure functions on numbers.
    results: RefCell<FxHashMap<(FunctionId, Vec<Value>), Value>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Actor {
    Main,
    /// The thread of the task at this position.
    Worker(usize),
}

#[derive(Clone, Debug)]
pub struct Fault {
    pub kind: &'static str,
    pub message: String,
    /// The innermost instruction of the user's.
    pub site: Site,
    /// Where the memory was released, if that is the cause.
    pub released: Option<Site>,
}

#[derive(Clone, Debug)]
pub enum Stop {
    Paused,
    /// A worker is done.
    Finished,
    Exited,
    Failed(Box<Fault>),
    /// No run goes this way.
    Impossible,
    /// The run is not followed, for this reason.
    Lost(Site, String),
    /// The instruction can go so many ways.
    Fork(u32),
}

pub type Step<T = ()> = Result<T, Stop>;

/// Who fairness is owed to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Duty {
    Main,
    /// The tasks or threads whose key is at this offset of an object from this site.
    Task(Site, i32),
    /// The phase of the loop that takes tasks from these queues ends.
    Phase(u32),
}

/// What a trace shows.
#[derive(Clone, Debug)]
pub enum Note {
    /// The library calls back.
    Enters(FunctionId),
    Leaves,
    /// Why it is about to.
    Cause(String),
    Passes(i64),
    At(Site),
    Does(Site, &'static str, String),
}

/// What happened between two pauses.
#[derive(Clone, Default)]
pub struct Log {
    pub decisions: Vec<u32>,
    pub met: Vec<Duty>,
    /// It relies on there being no task in these queues with these flags.
    pub absent: Vec<(u32, u32)>,
    pub moved: Vec<(u32, u32)>,
    /// The queues from which it took a thread or a task with an owner, and the position of the first task that it took.
    pub taken: u32,
    pub picked: Option<usize>,
    /// By the position of a queue's bit: how many tasks it has gained, apart from moves.
    pub gains: [i16; 32],
    pub has_time_passed: bool,
    pub notes: Option<Vec<Note>>,
}

impl Log {
    fn gain(&mut self, queue: u32, tasks: i16) {
        let gain = &mut self.gains[queue.trailing_zeros() as usize % 32];
        *gain = gain.saturating_add(tasks);
    }
}

pub struct Outcome {
    pub state: State,
    pub stop: Stop,
    pub log: Log,
}

/// Which ways to follow.
pub enum Decider<'a> {
    All,
    /// One, given how many there are.
    One(&'a mut dyn FnMut(u32) -> u32),
}

#[derive(Clone)]
pub struct Machine<'a> {
    context: &'a Context<'a>,
    code: &'a Code<'a>,
    state: State,
    thread: Thread,
    is_main: bool,
    /// The instruction at hand is the one at which the thread had paused.
    is_resuming: bool,
    /// The pause at which it began.
    began: Pause,
    /// The tasks from this position on are those of a token, one of which the first instruction must take.
    focus: Option<usize>,
    decision: Option<u32>,
    back_edges: u32,
    has_read_data: bool,
    is_atomic: bool,
    /// Some access has been one that another thread could tell.
    has_raced: bool,
    last_queue: u32,
    /// The call or the return by which it has last entered a model, unless it has paused since.
    entry: Option<Site>,
    /// The calls of those that have yet to return, each with the depth of its frame.
    pure_calls: Vec<(usize, (FunctionId, Vec<Value>))>,
    /// What a proof has learnt since the pause that ranges cannot say: that one number is less than another, and that
    /// a number has some bits set.
    lesser: Vec<(Value, Value)>,
    set_bits: Vec<(Value, i64)>,
    log: Log,
}

impl<'a> Context<'a> {
    pub fn new(code: &'a Code<'a>, mode: Mode, deadline: &'a Deadline) -> Context<'a> {
        Context {
            code,
            mode,
            deadline,
            precision: RefCell::default(),
            is_refined: Cell::new(false),
            is_frozen: false,
            assumptions: RefCell::default(),
            work: Cell::new(0),
            crowded: Cell::new(None),
            guards: RefCell::default(),
            results: RefCell::default(),
        }
    }

    pub fn start(&self) -> State {
        let main = Thread { frames: vec![self.frame(self.code.input.start, [])], ..Thread::default() };
        let totals = vec![Value::Int(0); self.precision.borrow().counters.len()];
        State { objects: self.code.variables.clone(), main, totals, ..State::default() }
    }

    fn frame(&self, function: FunctionId, arguments: impl IntoIterator<Item = Value>) -> Frame {
        let defined = &self.code.program[function];
        let mut slots = Vec::with_capacity(defined.slots.len());
        slots.extend(arguments.into_iter().take(defined.params));
        slots.resize(defined.slots.len(), Value::Undefined);
        Frame {
            site: self.code.routines[function.index()].starts[0],
            slots,
            is_packed: false,
            locals: vec![],
        }
    }

    pub fn spend(&self, work: usize) {
        self.work.set(self.work.get() + work as u64);
    }

    pub fn is_proof(&self) -> bool {
        self.mode != Mode::Real
    }

    pub fn has_tokens(&self) -> bool {
        matches!(self.mode, Mode::Proof { has_tokens: true, .. })
    }

    /// Whether it soon gives up the exact indices of a loop over data. The proofs that order timers take their time.
    pub fn is_hasty(&self) -> bool {
        matches!(self.mode, Mode::Proof { orders_timers: false, .. })
            && !self.precision.borrow().data_loops.is_empty()
    }

    pub fn assume(&self, what: &str) {
        if !self.assumptions.borrow().contains(what) {
            self.assumptions.borrow_mut().insert(what.into());
        }
    }

    /// The workers that can take a step.
    pub fn workers<'s>(&self, state: &'s State) -> impl Iterator<Item = usize> + use<'s> {
        let ranks = state.tasks.iter().filter(|task| task.queue == UNSTARTED && task.rank != 0);
        let first = ranks.map(|task| task.rank).min();
        state.tasks.iter().enumerate().filter_map(move |(at, task)| {
            let is_next = task.queue == RUNNING || task.rank == 0 || Some(task.rank) == first;
            (is_next && !state.is_blocked(task.thread.as_ref()?)).then_some(at)
        })
    }

    pub fn actors(&self, state: &State) -> Vec<Actor> {
        let main = (!state.is_blocked(&state.main)).then_some(Actor::Main);
        main.into_iter().chain(self.workers(state).map(Actor::Worker)).collect()
    }

    /// The ways in which an actor can get to its next pause, but for those that no run takes.
    pub fn run(
        &self,
        state: State,
        actor: Actor,
        focus: Option<usize>,
        mut decider: Decider,
        log: Log,
    ) -> Vec<Outcome> {
        let machine = Machine {
            context: self,
            code: self.code,
            state,
            thread: Thread::default(),
            is_main: actor == Actor::Main,
            is_resuming: true,
            began: Pause::Step,
            focus,
            decision: None,
            back_edges: 0,
            has_read_data: false,
            is_atomic: false,
            has_raced: false,
            last_queue: 0,
            entry: None,
            pure_calls: vec![],
            lesser: vec![],
            set_bits: vec![],
            log,
        };
        let (mut pending, mut outcomes, mut fuel) = (vec![machine], vec![], FUEL);
        while let Some(mut machine) = pending.pop() {
            let stop = machine.run(actor, &mut fuel);
            self.spend(machine.state.bytes() / 40);
            match (stop, &mut decider) {
                (Stop::Impossible, _) => {}
                (Stop::Fork(ways), Decider::One(decide)) => pending.push(machine.deciding(decide(ways))),
                (Stop::Fork(ways), Decider::All) => {
                    fuel = fuel.saturating_sub(2000 * u64::from(ways));
                    pending.extend((1..ways).rev().map(|way| machine.clone().deciding(way)));
                    pending.push(machine.deciding(0));
                }
                (stop, _) => outcomes.push(machine.finish(stop)),
            }
        }
        outcomes
    }
}

impl Machine<'_> {
    fn deciding(mut self, way: u32) -> Self {
        self.decision = Some(way);
        self.pure_calls.clear();
        self.log.decisions.push(way);
        self
    }

    fn run(&mut self, actor: Actor, fuel: &mut u64) -> Stop {
        if self.thread.frames.is_empty()
            && let Err(stop) = self.wake(actor)
        {
            return stop;
        }
        let before = *fuel;
        let stop = loop {
            if *fuel == 0 || fuel.is_multiple_of(1 << 16) && self.context.deadline.expired() {
                *fuel = 0;
                break self.lost("this takes too many steps");
            }
            *fuel -= 1;
            if let Err(stop) = self.step() {
                break stop;
            }
            self.is_resuming = false;
        };
        self.context.spend((before - *fuel).min(FUEL / 8) as usize);
        stop
    }

    fn wake(&mut self, actor: Actor) -> Step {
        self.thread = match actor {
            Actor::Main => {
                self.log.met.push(Duty::Main);
                std::mem::take(&mut self.state.main)
            }
            Actor::Worker(at) => {
                let at = self.single_out(at)?;
                self.serve(at);
                self.log.picked = Some(at);
                let task = &mut self.state.tasks[at];
                self.log.taken |= task.queue;
                self.log.gain(task.queue, -1);
                self.log.gain(RUNNING, 1);
                (task.queue, task.rank) = (RUNNING, 0);
                task.thread.take().expect("a worker has a thread")
            }
        };
        self.began = std::mem::take(&mut self.thread.pause);
        if self.began == Pause::Copy {
            self.state.objects.iter_mut().for_each(|object| object.copied = Default::default());
        }
        self.thread.awaited = Value::Undefined;
        self.state.lag = self.state.lag.max(std::mem::take(&mut self.thread.wakes));
        self.unpack();
        Ok(())
    }

    fn finish(mut self, stop: Stop) -> Outcome {
        let own = self.state.tasks.iter().position(|task| task.queue == RUNNING && task.thread.is_none());
        match (own, &stop) {
            (Some(at), Stop::Finished) => self.log.gain(self.state.tasks.remove(at).queue, -1),
            (Some(at), _) => self.state.tasks[at].thread = Some(self.thread),
            (None, _) => self.state.main = self.thread,
        }
        Outcome { state: self.state, stop, log: self.log }
    }

    /// One of so many ways, from 0.
    fn choose(&mut self, ways: usize) -> Step<usize> {
        match ways {
            0 => Err(Stop::Impossible),
            1 => Ok(0),
            _ => self.decision.take().map(|way| way as usize).ok_or(Stop::Fork(ways as u32)),
        }
    }

    /// Stops before the instruction at hand, unless the thread has just done so.
    fn pause(&mut self, pause: Pause) -> Step {
        if self.is_resuming || self.is_atomic {
            return Ok(());
        }
        self.thread.pause = pause;
        Err(Stop::Paused)
    }

    fn is_proof(&self) -> bool {
        self.context.is_proof()
    }

    fn token_queues(&self) -> u32 {
        self.context.precision.borrow().token_queues
    }

    fn has_other_threads(&self) -> bool {
        let threads = UNSTARTED | RUNNING;
        self.token_queues() & threads != 0 || self.state.tasks.iter().any(|task| task.queue & threads != 0)
    }

    /// Asked by a worker, which is one of the tasks.
    fn has_other_workers(&self) -> bool {
        let threads = UNSTARTED | RUNNING;
        self.token_queues() & threads != 0 || self.state.tasks.iter().any(|task| task.thread.is_some())
    }

    fn site(&self) -> Site {
        self.thread.frames.last().map_or(0, |frame| frame.site)
    }

    /// The innermost instruction of the user's. The frames below the top are just past their calls.
    fn user_site(&self) -> Site {
        let sites = self.thread.frames.iter().rev().zip(0..).map(|(frame, depth)| frame.site - depth.min(1));
        sites.into_iter().find(|&site| !self.code.routine(site).is_model).unwrap_or(self.site())
    }

    fn lost(&self, why: impl Into<String>) -> Stop {
        Stop::Lost(self.user_site(), why.into())
    }

    fn fail(&self, kind: &'static str, message: impl Into<String>, released: Option<Site>) -> Stop {
        Stop::Failed(Box::new(Fault { kind, message: message.into(), site: self.user_site(), released }))
    }

    /// The run depends on what this instruction dropped.
    fn keep(&self, site: Site) -> Stop {
        let may_keep = !self.context.is_frozen || self.code.routine(site).is_model;
        if may_keep && self.context.precision.borrow_mut().kept.insert(site) {
            self.context.is_refined.set(true);
        }
        Stop::Impossible
    }

    fn is_kept(&self, site: Site) -> bool {
        self.context.precision.borrow().kept.contains(&site)
    }

    fn note(&mut self, note: impl FnOnce(&Self) -> Note) {
        if self.log.notes.is_some() {
            let note = note(self);
            self.log.notes.iter_mut().for_each(|notes| notes.push(note.clone()));
        }
    }
}
