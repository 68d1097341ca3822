//! Buffers, events and the points at which the scheduler may switch threads.

use std::sync::Arc;

use quod_ir::{Effect, FunctionId};

use super::{Executor, Menu, Mode, Pause, Step};
use crate::state::{Buffer, Event, Frame, Outcome, Stage, Task, Tasks, Thread};
use crate::value::Value;

fn name(value: &Value) -> usize {
    if let Value::Name(name) = value { *name } else { unreachable!("the program is typed") }
}

impl Executor<'_> {
    fn tasks(&mut self) -> &mut Tasks {
        let first = || Arc::new(Tasks { buffers: vec![Buffer::default()], started: 1, ..Tasks::default() });
        Arc::make_mut(self.state.machine.tasks.get_or_insert_with(first))
    }

    pub(super) fn task_effect(&mut self, effect: Effect, args: &[Value]) -> Value {
        let tasks = self.tasks();
        match effect {
            Effect::NewBuffer => {
                tasks.buffers.push(Buffer::default());
                Value::Name(tasks.buffers.len() - 1)
            }
            Effect::NewEvent => {
                tasks.fired.push(false);
                Value::Name(tasks.fired.len() - 1)
            }
            Effect::Sync => {
                tasks.fired[name(&args[0])] = true;
                Value::Unit
            }
            _ => Value::Name(tasks.current),
        }
    }

    pub(super) fn post(&mut self, function: FunctionId, mut args: Vec<Value>) -> Value {
        let places = args.split_off(self.model.tree()[function].params.len());
        let task = Task { function, args, waits_for: places[1..].iter().map(name).collect() };
        self.tasks().buffers[name(&places[0])].pending.push(task);
        Value::Unit
    }

    pub(super) fn cancel(&mut self, function: FunctionId, mut args: Vec<Value>) -> Step<Value> {
        let buffer = name(&args.pop().expect("the buffer comes last"));
        let mut kept = vec![];
        for task in self.tasks().buffers[buffer].pending.clone() {
            let mut same = task.function == function;
            for (theirs, ours) in task.args.iter().zip(&args) {
                same = same && self.equal(theirs, ours)?;
            }
            kept.extend((!same).then_some(task));
        }
        self.tasks().buffers[buffer].pending = kept;
        Ok(Value::Unit)
    }

    /// Before a step that other threads can notice. False if another thread now runs instead.
    pub(super) fn may_step(&mut self) -> Step<bool> {
        let machine = &self.state.machine;
        let is_alone =
            machine.thread.open_atomics + machine.thread.open_contracts > 0 || machine.stage != Stage::Body;
        if !self.model.has_tasks || is_alone || machine.thread.may_step {
            return Ok(true);
        }
        self.switch(true).map(|()| false)
    }

    pub(super) fn end_task(&mut self) -> Step {
        if self.model.has_tasks { self.switch(false) } else { Err(self.success()) }
    }

    fn success(&self) -> Box<Pause> {
        Pause::Ended(Outcome::Success(self.state.machine.result.clone())).into()
    }

    fn switch(&mut self, is_running: bool) -> Step {
        let tasks = self.tasks();
        let mut options = vec![];
        for (index, buffer) in tasks.buffers.iter().enumerate() {
            if buffer.paused.is_some() || is_running && index == tasks.current {
                options.push((index, None));
                continue;
            }
            for (at, task) in buffer.pending.iter().enumerate() {
                // Offering equal tasks once would tell the scheduler that their arguments are equal.
                let is_repeat = task.args.is_empty() && buffer.pending[..at].contains(task);
                if !is_repeat
                    && (task.waits_for.is_empty() || task.waits_for.iter().any(|&event| tasks.fired[event]))
                {
                    options.push((index, Some(at)));
                }
            }
        }
        if options.is_empty() {
            return Err(self.success());
        }
        let named = |&(buffer, at): &(usize, Option<usize>)| {
            (buffer, at.map(|at| tasks.buffers[buffer].pending[at].function))
        };
        let menu = Menu::Threads(options.iter().map(named).collect());
        let (buffer, at) = match self.scripted_switch()? {
            Some(option) => self.fits(options.contains(&option)).map(|()| option)?,
            None => options[self.choose(menu)?],
        };
        if at.is_some() && self.model.unroll.is_some() {
            self.tasks().started += 1;
            let started = self.tasks().started;
            self.cut_beyond(started.into())?;
        }
        self.record(|| Event::Switched(buffer, at));
        let (model, mut leaving) = (self.model, std::mem::take(&mut self.state.machine.thread));
        if let Mode::Symbolic(_) = self.mode {
            leaving.forget_dead_slots(model);
        }
        let tasks = self.tasks();
        tasks.buffers[tasks.current].paused = is_running.then_some(leaving);
        tasks.current = buffer;
        self.state.machine.thread = match at {
            None => Thread { may_step: true, ..tasks.buffers[buffer].paused.take().expect("it was offered") },
            Some(at) => {
                let Task { function, args, .. } = tasks.buffers[buffer].pending.remove(at);
                let mut thread = Thread::booting(model, model.code.boot.ending);
                let frame = Frame {
                    function,
                    next: Default::default(),
                    base: thread.stack.len(),
                    depth: 0,
                    initialises: None,
                };
                thread.stack.extend(args);
                thread.push_frame(model, frame);
                thread
            }
        };
        Ok(())
    }
}
