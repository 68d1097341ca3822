//! Where threads interleave: before each access that another thread could tell, and in the middle of a wide one.

use super::access::Extent;
use super::{Machine, Step, Stop};
use crate::native::memory::Object;
use crate::native::precision::{Access, Accessor};
use crate::native::state::{CONSTANT, Pause, Value};

pub fn overlap(first: (u32, u32), second: (u32, u32)) -> bool {
    first.0.max(second.0) < first.1.min(second.1)
}

impl Machine<'_> {
    /// A library's own functions are atomic, but for where they yield.
    pub(super) fn interleave(&mut self, object: usize, bytes: (u32, u32), writes: bool) -> Step {
        if !self.has_other_threads() {
            return Ok(());
        }
        let mut locals = self.thread.frames.iter().flat_map(|frame| &frame.locals);
        let by = match self.is_main {
            true => Accessor::Loop,
            false if locals.any(|local| local.object() == Some(object)) => Accessor::Owner,
            false => Accessor::Worker,
        };
        let Object { site, copied: [read, written], .. } = self.state.objects[object];
        if overlap(bytes, written) || writes && overlap(bytes, read) {
            return Err(
                self.lost("this races with another thread's copy of several words, which may be torn")
            );
        }
        let (context, is_atomic) = (self.context, self.code.routine(self.site()).is_atomic);
        let mut precision = context.precision.borrow_mut();
        let (races, is_news) = precision.access(site, Access { bytes, writes, by });
        if is_news || races && is_atomic && self.entry.is_some_and(|entry| precision.yielding.insert(entry)) {
            context.is_refined.set(true);
        }
        self.has_raced |= races && !is_atomic;
        if races && !is_atomic { self.pause(Pause::Step) } else { Ok(()) }
    }

    /// The user's instruction at hand goes into a model, which other threads cannot interrupt. So they go first.
    pub(super) fn enter_model(&mut self) -> Step {
        if self.context.precision.borrow().yielding.contains(&self.site()) && self.has_other_threads() {
            self.pause(Pause::Step)?;
        }
        self.entry = Some(self.site());
        Ok(())
    }

    /// A proof pauses in the middle of a copy, and gives up on a thread that touches its bytes then. Until that first
    /// happens every copy could as well be atomic, so one at a time is enough.
    pub(super) fn tear(&mut self, sources: &[(Value, Value)], (to, length): (Value, Value)) -> Step {
        let is_word = sources.len() <= 1 && matches!(length, Value::Int(1 | 2 | 4 | 8));
        let is_second_half = self.is_resuming && self.began == Pause::Copy;
        if !self.is_proof() || !self.has_other_threads() || self.is_atomic || is_word || is_second_half {
            return Ok(());
        }
        self.has_raced = false;
        let mut extents = vec![(self.extent(to, 0, length, true)?, true)];
        for &(from, length) in sources {
            extents.push((self.extent(from, 0, length, false)?, false));
        }
        if !self.has_raced || self.state.objects.iter().any(|object| object.copied != [(0, 0); 2]) {
            return Ok(());
        }
        for (Extent { object, start, end, .. }, writes) in
            extents.into_iter().filter(|it| it.0.object & CONSTANT == 0)
        {
            let bytes = &mut self.state.objects[object as usize].copied[usize::from(writes)];
            *bytes = if bytes.1 == 0 { (start, end) } else { (start.min(bytes.0), end.max(bytes.1)) };
        }
        self.thread.pause = Pause::Copy;
        Err(Stop::Paused)
    }
}
