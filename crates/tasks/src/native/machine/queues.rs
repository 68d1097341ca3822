//! The primitives on tasks: posting, taking, timers and the clock.

use super::access::Extent;
use super::primitives::Queue;
use super::{Duty, Machine, Mode, Note, Step, Stop};
use crate::native::memory::Life;
use crate::native::state::{Pause, RUNNING, State, Task, Thread, UNSTARTED, Value, flag};
use crate::native::summary;

pub fn duty(state: &State, task: &Task) -> Duty {
    match (task.key, task.key.object()) {
        (Value::Pointer(key), Some(object)) => Duty::Task(state.objects[object].site, key.offset),
        _ => Duty::Task(0, 0),
    }
}

impl Machine<'_> {
    pub(super) fn on_queues(&mut self, operation: Queue, arguments: &[Value]) -> Step<Value> {
        let [a, b, c, d, e] =
            std::array::from_fn(|at| arguments.get(at).map_or(Value::Undefined, |it| it.plain()));
        let bits = |value| {
            if let Value::Int(bits) = value {
                Ok(bits as u32)
            } else {
                Err(self.lost("a queue or a flag is not known"))
            }
        };
        let has_queue = !matches!(operation, Queue::Spawn | Queue::Last | Queue::Wait | Queue::PassTime);
        let queues = if has_queue { bits(a)? } else { 0 };
        let found = self.state.tasks.iter().position(|task| task.queue & queues != 0 && task.key == b);
        let task = |queue, key, flags, what| Task {
            queue,
            key,
            flags,
            what,
            owner: Value::NULL,
            count: Value::Int(1),
            ..Task::default()
        };
        self.check_lifetimes()?;
        let answer = match operation {
            Queue::Post => {
                let task = Task { owner: c, ..task(queues, b, bits(d)?, e) };
                self.post(task)?
            }
            Queue::PostTimer => {
                let task = task(queues, b, bits(d)?, e);
                self.post_timer(task, c)?
            }
            Queue::Spawn => {
                let Value::Function(function) = b else {
                    return Err(self.lost("the thread's function is not known"));
                };
                let thread = Thread { frames: vec![self.context.frame(function, [a])], ..Thread::default() };
                let task = Task { thread: Some(thread), ..task(UNSTARTED, a, bits(c)?, d) };
                self.post(task)?
            }
            Queue::Hold => {
                self.live(c)?;
                found.into_iter().for_each(|at| self.state.tasks[at].holds.push(c));
                0
            }
            Queue::Guard => {
                let (guard, mut guards) = ((queues, bits(b)?, bits(c)?), self.context.guards.borrow_mut());
                if !guards.contains(&guard) {
                    guards.push(guard);
                }
                0
            }
            Queue::Withdraw => self.withdraw(queues, b).into(),
            Queue::Requeue => {
                let queue = bits(c)?;
                if let Some(task) = found.map(|at| self.state.tasks.remove(at)) {
                    self.log.gain(task.queue, -1);
                    self.post(Task { queue, flags: task.flags & !flag::FIRST, ..task })?;
                }
                0
            }
            Queue::Mark => {
                let flags = bits(c)?;
                found.into_iter().for_each(|at| self.state.tasks[at].flags = flags);
                0
            }
            Queue::IsPosted => found.is_some().into(),
            Queue::Owned => {
                self.state.tasks.iter().filter(|it| it.queue & queues != 0 && it.owner == b).count() as i64
            }
            Queue::At => {
                let mut tasks = self.state.tasks.iter().filter(|it| it.queue & queues != 0);
                return Ok(tasks.nth(bits(b)? as usize).map_or(Value::NULL, |task| task.key));
            }
            Queue::Remaining if self.is_proof() => return Ok(Value::Vague),
            Queue::Remaining => found.and_then(|at| self.state.tasks[at].delay).unwrap_or(0),
            Queue::Next => {
                let option = bits(c)?;
                return self.next(queues, b, option != 0, option == 1);
            }
            Queue::Last => self.last_queue.into(),
            Queue::Exists => {
                let flags = bits(b)?;
                self.exists(queues, flags)?.into()
            }
            Queue::Move => {
                let to = bits(b)?;
                self.move_all(queues, to)?
            }
            Queue::Wait => {
                let blocks = bits(a)? != 0;
                self.state.has_started = true;
                self.pause(Pause::Wait { blocks }).map(|()| 0)?
            }
            Queue::PassTime => {
                let is_free = bits(a)? != 0;
                self.pass_time(is_free)?
            }
            Queue::IsDue => self
                .state
                .tasks
                .iter()
                .any(|it| it.queue & queues != 0 && it.delay.is_some_and(|left| left <= 0))
                .into(),
        };
        Ok(Value::Int(answer))
    }

    /// Memory that the library holds may go only if the library is never used again.
    fn check_lifetimes(&self) -> Step {
        for task in &self.state.tasks {
            for (at, &value) in [&task.key].into_iter().chain(&task.holds).enumerate() {
                let site = match (value, value.object().map(|object| self.state.objects[object].life)) {
                    (Value::Dangling(site), _) | (_, Some(Life::OutOfScope(site) | Life::Ended(site))) => {
                        site
                    }
                    _ => continue,
                };
                let (part, what) = (if at == 0 { "memory" } else { "data" }, self.text(task.what));
                let (kind, message) = match task.flags & flag::OVERWRITTEN {
                    0 => ("use-after-free", format!("the {part} of {what} is released")),
                    _ => ("misuse", format!("the memory of {what} is overwritten")),
                };
                let fault = super::Fault { kind, message, site, released: None };
                return Err(Stop::Failed(fault.into()));
            }
        }
        Ok(())
    }

    /// Notes a write of the program's over what the library keeps. It is misuse if the library is used again.
    pub(super) fn check_guards(&mut self, written: Extent) -> Step {
        let guards = self.context.guards.borrow();
        if self.code.routine(self.site()).is_atomic || !written.is_exact && !self.is_proof() {
            return Ok(());
        }
        for at in 0..self.state.tasks.len() {
            let Task { key: Value::Pointer(key), queue, .. } = self.state.tasks[at] else { continue };
            for guard in guards.iter().filter(|guard| key.object == written.object && guard.0 & queue != 0) {
                let (start, end) = (key.offset as u32 + guard.1, key.offset as u32 + guard.2);
                if written.is_exact && written.start <= start && end <= written.end {
                    let site = self.user_site();
                    let task = &mut self.state.tasks[at];
                    task.flags |= flag::OVERWRITTEN;
                    task.holds = vec![Value::Dangling(site)];
                } else if written.start < end && start < written.end {
                    let what = self.text(self.state.tasks[at].what);
                    return Err(self.lost(format!("the library's own fields of {what} may be written")));
                }
            }
        }
        Ok(())
    }

    pub(super) fn serve(&mut self, at: usize) {
        self.state.tasks[at].is_waiting = false;
        let duty = duty(&self.state, &self.state.tasks[at]);
        if self.state.tasks[at].flags & flag::OWED != 0 && !self.log.met.contains(&duty) {
            self.log.met.push(duty);
        }
    }

    fn withdraw(&mut self, queues: u32, key: Value) -> bool {
        let is_it = |task: &Task| task.queue & queues & !RUNNING != 0 && task.key == key;
        let mut was_posted = false;
        while let Some(at) = self.state.tasks.iter().position(is_it) {
            self.serve(at);
            self.log.gain(self.state.tasks[at].queue, -1);
            if self.state.tasks.remove(at).delay.is_some() {
                self.state.tasks.iter_mut().for_each(|task| task.after.retain(|&earlier| earlier != key));
            }
            was_posted = true;
        }
        was_posted
    }

    fn post(&mut self, mut task: Task) -> Step<i64> {
        if self.live(task.key)?.spread > 0 {
            return Err(self.lost("which element of the array this is is not known"));
        }
        self.withdraw(task.queue, task.key);
        let ranks = self
            .state
            .tasks
            .iter()
            .filter(|it| it.queue == task.queue && it.owner == task.owner)
            .map(|it| it.rank);
        task.rank = match (task.flags & flag::ORDERED != 0, task.flags & flag::FIRST != 0) {
            (false, _) => 0,
            (true, false) => ranks.max().unwrap_or(0).max(0) + 1,
            (true, true) => ranks.min().unwrap_or(0).min(0) - 1,
        };
        self.log.gain(task.queue, 1);
        self.state.tasks.push(task);
        Ok(0)
    }

    /// A timer that starts no earlier than another, and with a longer delay, fires after it.
    fn post_timer(&mut self, mut timer: Task, delay: Value) -> Step<i64> {
        match (self.context.mode, delay) {
            (Mode::Real, _) => {
                timer.delay = Some(self.pick(delay)?);
                self.withdraw(timer.queue, timer.key);
                self.note_ties(&mut timer);
            }
            (Mode::Proof { orders_timers: true, .. }, Value::Dropped(site)) => return Err(self.keep(site)),
            (Mode::Proof { orders_timers: true, .. }, Value::Int(delay @ 0..)) => {
                self.withdraw(timer.queue, timer.key);
                timer.delay = Some(delay);
                let is_exact = timer.flags & flag::EARLY == 0;
                timer.flags |= if is_exact { flag::FRESH } else { 0 };
                for other in self.state.tasks.iter_mut().filter(|it| it.count == Value::Int(1)) {
                    let Some(theirs) = other.delay else { continue };
                    if is_exact
                        && (theirs < delay || theirs == delay && timer.flags & flag::TIES_IN_ORDER != 0)
                    {
                        timer.after.push(other.key);
                    } else if other.flags & flag::FRESH != 0 && delay < theirs {
                        other.after.push(timer.key);
                    }
                }
            }
            _ => {}
        }
        self.post(timer)
    }

    /// A real run fires timers of one deadline by age. Each turn can be a little late, which gives that order unless the
    /// two count from one reading of the clock, or the younger counts from an earlier deadline.
    fn note_ties(&mut self, timer: &mut Task) {
        let counts_from_now = timer.flags & flag::EARLY == 0;
        let others: Vec<_> = self.state.tasks.iter_mut().filter(|other| other.queue == timer.queue).collect();
        let is_exact = |other: &&mut Task| {
            other.delay == timer.delay && (!counts_from_now || other.flags & flag::FRESH != 0)
        };
        let is_tied = timer.flags & flag::TIES_IN_ORDER == 0 && others.iter().any(is_exact);
        let is_fresh = counts_from_now && timer.flags & flag::TIES_IN_ORDER == 0;
        timer.flags |= flag::ORDERED
            | if is_fresh { flag::FRESH } else { 0 }
            | if is_tied { flag::TIED | flag::PAIRED } else { 0 };
        if others.len() > 1 {
            others.into_iter().chain([timer]).for_each(|it| it.flags &= !flag::PAIRED);
        }
    }

    /// Takes one task out of the many that the one at this position stands for, and gives its position.
    pub(super) fn single_out(&mut self, at: usize) -> Step<usize> {
        let count = self.state.tasks[at].count;
        if self.is_at_most(count, 1)? {
            self.state.tasks[at].count = Value::Int(1);
            self.state.tasks[at].shared.clear();
            return Ok(at);
        }
        Ok(summary::take_one(self.context, &mut self.state, at))
    }

    fn candidates(&self, queues: u32, owner: Value) -> Vec<usize> {
        let tasks = &self.state.tasks;
        let is_among = |task: &Task| task.queue & queues != 0 && task.owner == owner;
        let precedes = |other: &Task, task: &Task| match (other.delay, task.delay) {
            (Some(theirs), Some(own)) if !self.is_proof() => (theirs, other.rank) < (own, task.rank),
            _ => other.rank != 0 && task.rank != 0 && other.rank < task.rank,
        };
        let is_ready = |task: &Task| {
            let is_due = self.is_proof() || task.delay.is_none_or(|left| left <= 0);
            let mut others = tasks.iter().filter(|other| other.queue == task.queue && other.owner == owner);
            is_due && task.after.is_empty() && !others.any(|other| precedes(other, task))
        };
        (0..tasks.len()).filter(|&at| is_among(&tasks[at]) && is_ready(&tasks[at])).collect()
    }

    /// In a real run: whether a younger timer with the same deadline may be the one that the library takes first.
    fn has_open_tie(&self, at: usize) -> bool {
        let own = &self.state.tasks[at];
        let is_tied =
            |other: &&Task| other.queue == own.queue && other.delay == own.delay && other.key != own.key;
        let mut tied = self.state.tasks.iter().filter(is_tied);
        own.delay.is_some() && tied.any(|other| other.flags & (flag::TIED | flag::PAIRED) == flag::TIED)
    }

    fn next(&mut self, queues: u32, owner: Value, is_optional: bool, ends: bool) -> Step<Value> {
        let mut candidates = self.candidates(queues, owner);
        let focus = self.focus.filter(|_| self.is_resuming);
        if owner == Value::NULL {
            self.state.has_started = true;
            if !candidates.is_empty()
                || self.token_queues() & queues != 0
                || self.has_other_threads() && self.is_proof()
            {
                self.pause(Pause::Next { queues, is_optional, ends })?;
            }
        }
        candidates.retain(|&at| at >= focus.unwrap_or(0));
        let may_decline = focus.is_none() && (is_optional || candidates.is_empty());
        // Each way is a task, and whether it is the last of those that it stands for.
        let mut ways: Vec<Option<(usize, bool)>> = may_decline.then_some(None).into_iter().collect();
        for at in candidates {
            let (least, most) = self.state.bounds(self.state.tasks[at].count).expect("a count is a number");
            ways.extend(
                [(least <= 1).then_some((at, true)), (most > 1).then_some((at, false))]
                    .into_iter()
                    .filter(Option::is_some),
            );
        }
        let Some((at, is_last)) = ways[self.choose(ways.len())?] else {
            self.log.met.push(Duty::Phase(queues));
            self.log.absent.extend((!is_optional && owner == Value::NULL).then_some((queues, 0)));
            return Ok(Value::NULL);
        };
        if !self.is_proof() && self.has_open_tie(at) {
            return Err(self.lost("the order of timeouts with one deadline is not modelled"));
        }
        let count = self.state.tasks[at].count;
        self.state.narrow(count, if is_last { 1 } else { 2 }, if is_last { 1 } else { i64::MAX });
        self.log.picked.get_or_insert(at);
        let at = self.single_out(at)?;
        self.last_queue = self.state.tasks[at].queue;
        self.log.taken |= if owner == Value::NULL { 0 } else { self.last_queue };
        Ok(self.state.tasks[at].key)
    }

    pub(super) fn exists(&mut self, queues: u32, flags: u32) -> Step<bool> {
        if self.has_other_threads() && flags == 0 && self.is_proof() {
            self.pause(Pause::Exists { queues, flags })?;
        }
        if self.state.tasks.iter().any(|task| task.matches(queues, flags)) {
            return Ok(true);
        }
        if self.token_queues() & queues != 0 {
            self.pause(Pause::Exists { queues, flags })?;
        }
        self.log.absent.push((queues, flags));
        Ok(false)
    }

    fn move_all(&mut self, from: u32, to: u32) -> Step<i64> {
        if self.token_queues() & from != 0 || self.has_other_threads() && self.is_proof() {
            self.pause(Pause::Move)?;
        }
        self.log.moved.push((from, to));
        summary::move_all(&mut self.state, from, to);
        Ok(0)
    }

    /// In a real run the clock moves by what must have passed, or if it `is_free`, also to a deadline or to just before
    /// the first.
    fn pass_time(&mut self, is_free: bool) -> Step<i64> {
        const MILLISECOND: i64 = 1000;
        self.state.tasks.iter_mut().for_each(|task| task.flags &= !flag::FRESH);
        if self.is_proof() {
            return Ok(0);
        }
        let lag = self.state.lag;
        let mut times: Vec<i64> = self
            .state
            .tasks
            .iter()
            .filter_map(|task| task.delay)
            .filter(|&left| is_free && left > lag)
            .collect();
        times.sort_unstable();
        times.dedup();
        times.drain(times.len().min(2)..times.len().saturating_sub(1).max(times.len().min(2)));
        times.extend(times.first().map(|first| first - MILLISECOND).filter(|&before| before > lag));
        times.insert(0, lag);
        let passed = times[self.choose(times.len())?];
        self.state.lag = 0;
        self.log.has_time_passed |= passed > 0;
        for task in &mut self.state.tasks {
            task.delay.iter_mut().for_each(|left| *left = left.saturating_sub(passed));
            task.thread.iter_mut().for_each(|thread| thread.wakes = (thread.wakes - passed).max(0));
        }
        if passed > 0 {
            self.note(|_| Note::Passes(passed));
        }
        Ok(0)
    }
}
