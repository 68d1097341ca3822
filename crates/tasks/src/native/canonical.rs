//! One form for the states that differ only in numbering and in garbage, and the split of a state into its core and
//! its tokens.
//!
//! The *core* is what the statics and the main thread reach, with the tasks whose keys are there. A *token* is a
//! connected part of the rest, such as a client with its handles and requests. It may point into the core, but nothing
//! points into it.

use std::hash::{BuildHasher, Hash, Hasher};

use rustc_hash::FxBuildHasher;

use super::code::{Code, Site};
use super::machine::Context;
use super::memory::{Kind, Life};
use super::precision::Location;
use super::state::{CONSTANT, FLEETING, Origin, Pointer, Range, State, Task, Thread, Value, flag};

/// Set in the number of a token's own object. The other numbers there are those of the core.
const OWN: u32 = 1 << 30;
const UNSEEN: u32 = u32::MAX;

/// What has become of an object.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Fate {
    InCore(u32),
    Ended(Site),
    /// It lives, and was made there, but is not in the core.
    Left(Site),
}

pub struct Split {
    pub core: State,
    pub tokens: Vec<State>,
    /// By object of the state that was split.
    pub fates: Vec<Fate>,
    /// By task of that state.
    pub is_in_core: Vec<bool>,
}

/// With `has_tokens`, also the objects that stay in the core because tokens may share them.
pub fn roots(context: &Context, state: &State, has_tokens: bool) -> Vec<usize> {
    let mut roots: Vec<usize> = (0..context.code.variables.len()).collect();
    roots.extend(state.main.values().filter_map(|value| value.object()));
    if has_tokens {
        let pinned = &context.precision.borrow().pinned;
        let objects =
            state.objects.iter().enumerate().filter(|(_, it)| it.life == Life::Live && it.kind == Kind::Heap);
        let mut kept: Vec<_> = objects.filter(|(_, it)| it.is_early || pinned.contains(&it.site)).collect();
        kept.sort_by_key(|(_, object)| object.site);
        roots.extend(kept.into_iter().map(|(at, _)| at));
    }
    roots
}

/// Marks the objects that the roots lead to, and gives those that were not marked, breadth first.
pub fn reach(state: &State, roots: impl IntoIterator<Item = usize>, is_seen: &mut [bool]) -> Vec<usize> {
    let mut is_new = |&object: &usize| !std::mem::replace(&mut is_seen[object], true);
    let (mut found, mut done): (Vec<usize>, _) = (roots.into_iter().filter(&mut is_new).collect(), 0);
    while let Some(&object) = found.get(done) {
        found.extend(
            state.objects[object].cells.iter().filter_map(|cell| cell.value.object()).filter(&mut is_new),
        );
        done += 1;
    }
    found
}

fn threads(state: &mut State) -> impl Iterator<Item = &mut Thread> {
    [&mut state.main].into_iter().chain(state.tasks.iter_mut().flat_map(|task| &mut task.thread))
}

/// Visits the cells, the slots and the counts of a state that is packed.
pub fn visit(code: &Code, state: &mut State, mut visit: impl FnMut(Location, &mut Value)) {
    for object in &mut state.objects {
        object
            .cells
            .iter_mut()
            .for_each(|cell| visit(Location::Field(object.site, cell.offset), &mut cell.value));
    }
    for frame in threads(state).flat_map(|thread| &mut thread.frames) {
        let slots = code.live(frame.site).iter().zip(&mut frame.slots);
        slots.for_each(|(&slot, value)| visit(Location::Slot(code.function(frame.site), slot), value));
    }
    state.totals.iter_mut().for_each(|total| visit(Location::Total, total));
    state.tasks.iter_mut().for_each(|task| visit(Location::Count, &mut task.count));
}

/// Drops dead slots, and the objects whose lives have ended.
pub fn pack(context: &Context, state: &mut State) {
    let code = context.code;
    for thread in threads(state) {
        let top = thread.frames.len() - 1;
        for (depth, frame) in thread.frames.iter_mut().enumerate().filter(|(_, frame)| !frame.is_packed) {
            if depth < top {
                code.instruction(frame.site - 1)
                    .results
                    .iter()
                    .for_each(|it| frame.slots[it.index()] = Value::Undefined);
            }
            frame.slots = code.live(frame.site).iter().map(|&slot| frame.slots[slot as usize]).collect();
            frame.is_packed = true;
        }
    }
    let lives: Vec<(Life, u32)> = state.objects.iter().map(|object| (object.life, object.size)).collect();
    let symbols = State { ranges: std::mem::take(&mut state.ranges), ..State::default() };
    for value in state.values_mut() {
        *value = match (*value, value.object().map(|object| lives[object].0)) {
            (_, Some(Life::Ended(site))) => Value::Dangling(site),
            (Value::Real(..), _) if context.is_proof() => Value::Vague,
            (value, _) => symbols.resolve(value),
        };
    }
    state.ranges = symbols.ranges;
    for range in state.ranges.iter_mut().filter(|_| context.is_proof()) {
        if let Origin::Name(facts) = &mut range.origin {
            *facts &= !FLEETING;
        }
    }
    let wide = &context.precision.borrow().wide;
    if !wide.is_empty() {
        visit(code, state, |location, value| match value {
            Value::Float(_) if wide.contains(&location) => *value = Value::Vague,
            Value::Pointer(pointer) if wide.contains(&location) => {
                let size = match pointer.object & CONSTANT {
                    0 => lives[pointer.object as usize].1,
                    _ => code.constants[(pointer.object - CONSTANT) as usize].size,
                };
                let (start, end) = if pointer.array.1 == 0 { (0, size) } else { pointer.array };
                (pointer.offset, pointer.spread) = (start as i32, end - start);
            }
            _ => {}
        });
    }
}

/// Numbers objects as it meets them.
struct Walk<'s> {
    state: &'s State,
    is_seen: Vec<bool>,
    numbers: Vec<u32>,
    /// The tasks not yet met, each with a hash of what it can be told by without numbers.
    rest: Vec<(usize, u64)>,
    objects: Vec<usize>,
    tasks: Vec<usize>,
    base: u32,
}

impl<'s> Walk<'s> {
    fn new(state: &'s State) -> Walk<'s> {
        let look = |task: &Task| {
            let mut hasher = FxBuildHasher.build_hasher();
            (task.flags, task.delay, task.thread.as_ref().and_then(|it| Some(it.frames.last()?.site)))
                .hash(&mut hasher);
            if let Some(object) = task.key.object().map(|object| &state.objects[object]) {
                object.site.hash(&mut hasher);
                let plain = object
                    .cells
                    .iter()
                    .filter(|cell| matches!(cell.value, Value::Int(_) | Value::Function(_)));
                plain.for_each(|cell| cell.hash(&mut hasher));
            }
            hasher.finish()
        };
        let (count, rest) = (state.objects.len(), state.tasks.iter().map(look).enumerate().collect());
        Walk {
            state,
            is_seen: vec![false; count],
            numbers: vec![UNSEEN; count],
            rest,
            objects: vec![],
            tasks: vec![],
            base: 0,
        }
    }

    fn meet(&mut self, roots: impl IntoIterator<Item = usize>) {
        for object in reach(self.state, roots, &mut self.is_seen) {
            self.numbers[object] = self.base + self.objects.len() as u32;
            self.objects.push(object);
        }
    }

    /// `None` for an object that has no number yet.
    fn position(&self, value: Value) -> Option<(u32, i32)> {
        match (value, value.object()) {
            (Value::Pointer(pointer), Some(object)) => {
                self.is_seen[object].then(|| (self.numbers[object], pointer.offset))
            }
            _ => Some((UNSEEN, 0)),
        }
    }

    /// Meets the first of the tasks that pass the test. False if there is none.
    fn meet_task(&mut self, test: impl Fn(&Walk, &Task) -> bool) -> bool {
        let order = |&(at, look): &(usize, u64)| {
            let task = &self.state.tasks[at];
            let (key, owner) =
                (self.position(task.key), self.position(task.owner).filter(|_| task.owner != Value::NULL));
            let offset = if let Value::Pointer(key) = task.key { key.offset } else { 0 };
            (key.is_none(), key, owner.is_none(), owner, task.queue, task.rank, offset, look)
        };
        let passing =
            self.rest.iter().enumerate().filter(|(_, entry)| test(self, &self.state.tasks[entry.0]));
        let Some((position, _)) = passing.min_by_key(|(_, entry)| order(entry)) else { return false };
        let (at, _) = self.rest.remove(position);
        self.tasks.push(at);
        self.meet(self.state.tasks[at].values().filter_map(|value| value.object()));
        true
    }

    /// What has been met since the last call.
    fn take(&mut self, main: Option<&Thread>) -> State {
        let state = self.state;
        let mut part = State {
            objects: self.objects.drain(..).map(|object| state.objects[object].clone()).collect(),
            tasks: self.tasks.drain(..).map(|at| state.tasks[at].clone()).collect(),
            ..main.map_or_else(State::default, |main| State {
                main: main.clone(),
                lag: state.lag,
                has_started: state.has_started,
                totals: state.totals.clone(),
                ..State::default()
            })
        };
        let keys: Vec<(u32, Value, Value, i32)> =
            part.tasks.iter().map(|it| (it.queue, it.key, it.owner, it.rank)).collect();
        for task in &mut part.tasks {
            task.after.retain(|&key| keys.iter().any(|other| other.1 == key));
            // A token cannot know its place among the tasks of others.
            if main.is_none() && task.owner == Value::NULL {
                (task.rank, task.flags) = (0, task.flags & !flag::FRESH);
            } else if task.rank != 0 {
                let peers = keys.iter().filter(|other| (other.0, other.2) == (task.queue, task.owner));
                task.rank = 1 + peers.filter(|other| other.3 != 0 && other.3 < task.rank).count() as i32;
            }
        }
        let (mut symbols, mut ranges): (Vec<(u32, i64)>, _) = (vec![], vec![]);
        for value in part.values_mut() {
            match value {
                Value::Pointer(Pointer { object, .. }) if *object & CONSTANT == 0 => {
                    *object = self.numbers[*object as usize]
                }
                Value::Symbol(symbol, plus)
                | Value::Real(symbol, plus)
                | Value::Input(Some(symbol), plus) => {
                    let known = symbols.iter().position(|known| known.0 == *symbol).unwrap_or_else(|| {
                        let Range { low, high, origin } = state.ranges[*symbol as usize];
                        ranges.push(Range {
                            low: low.saturating_add(*plus),
                            high: high.saturating_add(*plus),
                            origin,
                        });
                        symbols.push((*symbol, *plus));
                        symbols.len() - 1
                    });
                    (*symbol, *plus) = (known as u32, *plus - symbols[known].1);
                }
                _ => {}
            }
        }
        part.tasks.iter_mut().for_each(|task| task.after.sort_unstable());
        State { ranges, ..part }
    }
}

/// The state must be packed.
pub fn whole(context: &Context, state: &State) -> State {
    let mut walk = Walk::new(state);
    walk.meet(roots(context, state, false));
    while walk.meet_task(|_, _| true) {}
    context.spend(state.bytes() / 20);
    State { recent: state.recent, ..walk.take(Some(&state.main)) }
}

/// The state must be packed.
pub fn split(context: &Context, state: &State) -> Split {
    let mut walk = Walk::new(state);
    walk.meet(roots(context, state, true));
    let is_met = |walk: &Walk, value: Value| walk.position(value).is_some();
    while walk.meet_task(|walk, task| {
        is_met(walk, task.key) || task.owner != Value::NULL && is_met(walk, task.owner)
    }) {}
    let is_in_core = (0..state.tasks.len()).map(|at| walk.tasks.contains(&at)).collect();
    let fate = |(object, &number): (&super::memory::Object, &u32)| match object.life {
        Life::Ended(site) => Fate::Ended(site),
        _ if number == UNSEEN => Fate::Left(object.site),
        _ => Fate::InCore(number),
    };
    let fates = state.objects.iter().zip(&walk.numbers).map(fate).collect();
    let (core, in_core, mut tokens) = (walk.take(Some(&state.main)), walk.is_seen.clone(), vec![]);
    walk.base = OWN;
    while walk.meet_task(|_, _| true) {
        let touches = |walk: &Walk, task: &Task| {
            let reached =
                reach(state, task.values().filter_map(|value| value.object()), &mut in_core.clone());
            reached.into_iter().any(|object| walk.is_seen[object])
        };
        while walk.meet_task(touches) {}
        tokens.push(walk.take(None));
    }
    context.spend(state.bytes() / 15);
    Split { core, tokens, fates, is_in_core }
}

/// The core, with the token's objects and tasks after its own.
pub fn attach(core: &State, token: &State) -> State {
    let (mut state, mut token) = (core.clone(), token.clone());
    for value in token.values_mut() {
        match value {
            Value::Pointer(Pointer { object, .. }) if *object >> 30 == 1 => {
                *object = *object - OWN + core.objects.len() as u32
            }
            _ => value.symbol_mut().into_iter().for_each(|symbol| *symbol += core.ranges.len() as u32),
        }
    }
    state.objects.extend(token.objects);
    state.tasks.extend(token.tasks);
    state.ranges.extend(token.ranges);
    state
}

/// Follows the core's objects in a token. Fails with the site of one that it needs and that has left.
pub fn follow(token: &mut State, fates: &[Fate]) -> Result<(), Site> {
    for value in token.values_mut() {
        if let Value::Pointer(pointer) = value
            && pointer.object < OWN
        {
            match fates[pointer.object as usize] {
                Fate::InCore(number) => pointer.object = number,
                Fate::Ended(site) => *value = Value::Dangling(site),
                Fate::Left(site) => return Err(site),
            }
        }
    }
    Ok(())
}
