//! A pool of live solver processes, and the incremental session that borrows one.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use quod_report::{Deadline, Expired};
use tracing::field::display;

use crate::Sexp;
use crate::process::{Process, SolverError};
use crate::replies::{History, Replies};

/// Z3 keeps its options over `reset`.
const RESET: &str =
    "(reset)(set-option :global-declarations false)(set-option :rlimit 0)(set-option :timeout 4294967295)\n";

/// Solver processes, which are started on demand and used again.
pub struct Pool {
    binary: PathBuf,
    memory_bytes: u64,
    dump_folder: Option<PathBuf>,
    dumps: AtomicUsize,
    failures: AtomicUsize,
    idle: Mutex<Vec<Process>>,
    replies: Replies,
    remembers: bool,
}

impl Pool {
    /// Starts no process until one is needed. `memory_bytes` caps each of them.
    pub fn new(binary: PathBuf, memory_bytes: u64) -> Pool {
        Pool {
            binary,
            memory_bytes,
            dump_folder: None,
            dumps: AtomicUsize::new(0),
            failures: AtomicUsize::new(0),
            idle: Mutex::default(),
            replies: Replies::new(memory_bytes),
            remembers: false,
        }
    }

    /// Writes each session to a file in `folder`, which must exist.
    pub fn dump_to(self, folder: Option<PathBuf>) -> Pool {
        Pool { dump_folder: folder, ..self }
    }

    /// Each of its sessions is [`Solver::remembering`].
    pub fn remembering(self) -> Pool {
        Pool { remembers: true, ..self }
    }

    /// A session with nothing declared. `label` names its dump.
    pub fn solver(&self, label: &str) -> Solver<'_> {
        Solver {
            pool: self,
            label: label.into(),
            state: State::Unused,
            unsent: String::new(),
            dump: None,
            remembers: self.remembers,
            history: History::default(),
            skipped: String::new(),
        }
    }

    /// How often a solver has died or answered nonsense. What was decided meanwhile might go better another time.
    pub fn failures(&self) -> usize {
        self.failures.load(Ordering::Relaxed)
    }

    fn take_idle(&self) -> Option<Process> {
        let mut idle = self.idle.lock().ok()?;
        idle.retain_mut(Process::is_alive);
        idle.pop()
    }

    fn create_dump(&self, label: &str) -> std::io::Result<Option<File>> {
        let Some(folder) = &self.dump_folder else { return Ok(None) };
        let stem: String =
            label.chars().take(80).map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect();
        let number = self.dumps.fetch_add(1, Ordering::Relaxed);
        File::create(folder.join(format!("{number:05}-{stem}.smt2"))).map(Some)
    }
}

/// What a solver says of a query.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    /// It is satisfiable.
    Sat,
    /// It is not.
    Unsat,
    /// The solver gave up, or used up a limit set by an option. The session goes on.
    Unknown,
}

enum State {
    Unused,
    Live(Process),
    /// A command was lost or refused, so no later answer could be trusted.
    Broken(SolverError),
}

/// One solver of a [`Pool`], for as long as it is held.
pub struct Solver<'pool> {
    pool: &'pool Pool,
    label: String,
    state: State,
    unsent: String,
    dump: Option<File>,
    remembers: bool,
    history: History,
    /// The commands that were answered from memory, which a process must catch up on.
    skipped: String,
}

impl Solver<'_> {
    /// A session that repeats an earlier one then needs no process, for as long as it does.
    pub fn remembering(mut self) -> Self {
        self.remembers = true;
        self
    }

    /// Queues commands that print nothing. They go with the next question.
    pub fn send(&mut self, commands: &str) {
        self.unsent.push_str(commands);
        self.unsent.push('\n');
    }

    /// Runs `(check-sat)` or one of its relatives.
    pub fn check(&mut self, command: &str, deadline: &Deadline) -> Result<Answer, SolverError> {
        let span = tracing::debug_span!("z3", label = self.label, answer = tracing::field::Empty).entered();
        let reply =
            self.ask(command, deadline).inspect_err(|error| _ = span.record("answer", display(error)))?;
        span.record("answer", display(&reply));
        match reply.atom() {
            Some("sat") => Ok(Answer::Sat),
            Some("unsat") => Ok(Answer::Unsat),
            Some("unknown") => Ok(Answer::Unknown),
            _ => Err(self.fail(SolverError::Failed(format!("answered `{reply}`")))),
        }
    }

    /// Runs a command that prints one expression, such as `(get-value ...)`.
    pub fn ask(&mut self, command: &str, deadline: &Deadline) -> Result<Sexp, SolverError> {
        self.send(command);
        self.exchange(deadline).map_err(|error| self.fail(error))
    }

    fn fail(&mut self, error: SolverError) -> SolverError {
        self.pool
            .failures
            .fetch_add(usize::from(error != SolverError::Expired(Expired::Time)), Ordering::Relaxed);
        self.state = State::Broken(error.clone());
        error
    }

    fn exchange(&mut self, deadline: &Deadline) -> Result<Sexp, SolverError> {
        let (commands, replies) =
            (std::mem::take(&mut self.unsent), self.remembers.then_some(&self.pool.replies));
        if let Some(replies) = replies {
            self.history = replies.extend(self.history, &commands);
            if let (State::Unused, Some(reply)) = (&self.state, replies.get(self.history)) {
                deadline.check()?;
                self.skipped.push_str(&commands);
                return parse_reply(&reply);
            }
        }
        if !self.skipped.is_empty() {
            let skipped = std::mem::take(&mut self.skipped);
            let reply = self.ask_process(skipped, deadline)?;
            if let Some(error) = reply.lines().find(|line| line.starts_with("(error")) {
                return Err(SolverError::Failed(format!("answered `{error}`")));
            }
        }
        let reply = self.ask_process(commands, deadline)?;
        let parsed = parse_reply(&reply)?;
        replies.inspect(|replies| replies.insert(self.history, &reply));
        Ok(parsed)
    }

    fn ask_process(&mut self, mut commands: String, deadline: &Deadline) -> Result<String, SolverError> {
        let cannot_dump = |error| SolverError::Failed(format!("query could not be dumped: {error}"));
        if let State::Unused = self.state {
            self.dump = self.pool.create_dump(&self.label).map_err(cannot_dump)?;
            self.state = State::Live(match self.pool.take_idle() {
                Some(process) => {
                    commands.insert_str(0, RESET);
                    process
                }
                None => Process::start(&self.pool.binary, self.pool.memory_bytes)?,
            });
        }
        let process = match &mut self.state {
            State::Live(process) => process,
            State::Broken(error) => return Err(error.clone()),
            State::Unused => unreachable!("started above"),
        };
        if let Some(dump) = &mut self.dump {
            dump.write_all(commands.as_bytes()).map_err(cannot_dump)?;
        }
        process.exchange(&commands, deadline)
    }
}

fn parse_reply(reply: &str) -> Result<Sexp, SolverError> {
    let is_error = |sexp: &Sexp| sexp.list().and_then(|items| items.first()?.atom()) == Some("error");
    match Sexp::parse_all(reply) {
        Some(mut replies) if replies.len() == 1 && !is_error(&replies[0]) => Ok(replies.remove(0)),
        _ => Err(SolverError::Failed(format!("answered `{}`", reply.lines().next().unwrap_or_default()))),
    }
}

impl Drop for Solver<'_> {
    fn drop(&mut self) {
        if let (State::Live(process), Ok(mut idle)) =
            (std::mem::replace(&mut self.state, State::Unused), self.pool.idle.lock())
        {
            idle.push(process);
        }
    }
}
