//! Tasks that are alike become one task with a count, as the writes that wait on one connection do.

use super::canonical::reach;
use super::machine::Context;
use super::memory::{Kind, Life, Object};
use super::precision::Location;
use super::state::{LARGE, Origin, Pointer, RUNNING, Range, State, Task, Value};

/// Set in the number of an object of a group, which is then its position there.
const OWN: u32 = 1 << 29;

/// A task, with the objects that only it reaches.
#[derive(PartialEq)]
struct Group {
    task: Task,
    objects: Vec<Object>,
}

impl Group {
    fn of(state: &State, at: usize, own: &[usize]) -> Group {
        let objects = own.iter().map(|&object| state.objects[object].clone()).collect();
        let task = Task { rank: 0, count: Value::Undefined, shared: vec![], ..state.tasks[at].clone() };
        let mut group = Group { task, objects };
        for value in group.values_mut() {
            if let Value::Pointer(Pointer { object, .. }) = value
                && let Some(position) = own.iter().position(|&it| it as u32 == *object)
            {
                *object = OWN | position as u32;
            }
        }
        group
    }

    fn values_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        let cells = self.objects.iter_mut().flat_map(|object| &mut object.cells);
        self.task.values_mut().chain(cells.map(|cell| &mut cell.value))
    }

    /// The objects that it points to and that are not its own, but for those that never could be.
    fn shared(&mut self, state: &State) -> Vec<Value> {
        let (owner, mut shared) = (self.task.owner.object(), vec![]);
        for object in self.values_mut().filter_map(|value| value.object()) {
            let pointer = Value::Pointer(Pointer::to(object as u32));
            if object as u32 & OWN == 0
                && state.objects[object].kind != Kind::Static
                && Some(object) != owner
                && !shared.contains(&pointer)
            {
                shared.push(pointer);
            }
        }
        shared
    }

    /// Takes out the numbers in which two groups may differ, and gives their bounds.
    fn blank(&mut self, context: &Context, state: &State) -> Vec<(i64, i64)> {
        let (wide, mut bounds) = (&context.precision.borrow().wide, vec![]);
        let mut blank = |value: &mut Value, is_wide: bool| match *value {
            Value::Int(_) if !is_wide => {}
            Value::Int(_) | Value::Symbol(..) => {
                bounds.extend(state.bounds(std::mem::replace(value, Value::Symbol(0, 0))));
            }
            Value::Real(..) | Value::Input(..) => *value = Value::Vague,
            _ => {}
        };
        self.task.values_mut().for_each(|value| blank(value, false));
        for Object { site, cells, .. } in &mut self.objects {
            cells
                .iter_mut()
                .for_each(|it| blank(&mut it.value, wide.contains(&Location::Field(*site, it.offset))));
        }
        bounds
    }

    /// Adds it to the state, with a new symbol in place of each of its own.
    fn add(mut self, state: &mut State, mut symbol: impl FnMut(&mut State, Value) -> Value) -> Task {
        let first = state.objects.len() as u32;
        for value in self.values_mut() {
            match value {
                Value::Pointer(Pointer { object, .. }) if *object >> 29 == 1 => {
                    *object = *object - OWN + first
                }
                Value::Symbol(..) => *value = symbol(state, *value),
                _ => {}
            }
        }
        state.objects.extend(self.objects);
        self.task
    }
}

fn any(state: &mut State, (low, high): (i64, i64)) -> Value {
    state.symbol(Range { low, high, origin: Origin::Input })
}

/// By task: the objects that nothing else reaches, in the order in which it does.
fn own_objects(context: &Context, state: &State) -> Vec<Vec<usize>> {
    let mut is_rooted = vec![false; state.objects.len()];
    reach(state, super::canonical::roots(context, state, context.has_tokens()), &mut is_rooted);
    let shared = state.tasks.iter().flat_map(|task| task.shared.iter().chain([&task.owner]));
    reach(state, shared.filter_map(|it| it.object()), &mut is_rooted);
    let reached =
        |task: &Task| reach(state, task.values().filter_map(|it| it.object()), &mut is_rooted.clone());
    let mut all: Vec<Vec<usize>> = state.tasks.iter().map(reached).collect();
    let mut holders = vec![0; state.objects.len()];
    all.iter().flatten().for_each(|&object| holders[object] += 1);
    all.iter_mut().for_each(|own| own.retain(|&object| holders[object] == 1));
    all
}

/// Adds a copy of the task at this position, which then stands for one fewer. Gives the position of the copy.
pub fn take_one(context: &Context, state: &mut State, at: usize) -> usize {
    let group = Group::of(state, at, &own_objects(context, state)[at]);
    let copy = group.add(state, |state, value| any(state, state.bounds(value).expect("it is a symbol")));
    let rest = &mut state.tasks[at];
    match &mut rest.count {
        Value::Int(count) | Value::Symbol(_, count) => *count -= 1,
        _ => unreachable!("a count is a number"),
    }
    let rank = rest.rank;
    state.tasks.push(Task { rank, count: Value::Int(1), ..copy });
    state.tasks.len() - 1
}

/// Merges the tasks that are alike. The objects of both are replaced, and the order between them is forgotten.
pub fn merge(context: &Context, state: &mut State) {
    while let Some((first, second, mut group, bounds)) = twins(context, state) {
        let (mut bounds, shared) = (bounds.into_iter(), group.shared(state));
        let merged = group.add(state, |state, _| any(state, bounds.next().expect("each blank has bounds")));
        let [later, earlier] = [second, first].map(|at| state.tasks.remove(at));
        let count = match (earlier.count, later.count) {
            (Value::Int(a), Value::Int(b)) => Value::Int(a + b),
            (Value::Symbol(symbol, a), Value::Int(b)) | (Value::Int(b), Value::Symbol(symbol, a)) => {
                Value::Symbol(symbol, a + b)
            }
            (a, b) => {
                let [a, b] = [a, b].map(|count| state.bounds(count).expect("a count is a number"));
                any(state, ((a.0 + b.0).min(LARGE), a.1.saturating_add(b.1)))
            }
        };
        let (low, high) = (earlier.rank.min(later.rank), earlier.rank.max(later.rank));
        let rank = if earlier.rank == 0 || later.rank == 0 { 0 } else { low };
        for task in &mut state.tasks {
            if (task.queue, task.owner) == (merged.queue, merged.owner)
                && task.rank != 0
                && (low..=high).contains(&task.rank)
            {
                task.rank = rank;
            }
            task.after.retain(|&key| key != earlier.key && key != later.key);
        }
        state.tasks.push(Task { rank, count, shared, ..merged });
    }
}

type Twins = (usize, usize, Group, Vec<(i64, i64)>);

fn twins(context: &Context, state: &State) -> Option<Twins> {
    let kind = |task: &Task| {
        let object = &state.objects[task.key.object()?];
        let may_merge = object.life == Life::Live
            && task.after.is_empty()
            && (task.queue != RUNNING || context.is_proof());
        may_merge.then_some((task.queue, task.owner, task.flags, object.site))
    };
    let kinds: Vec<_> = state.tasks.iter().map(kind).collect();
    let pairs = (0..kinds.len()).flat_map(|second| (0..second).map(move |first| (first, second)));
    let mut own = None;
    pairs.filter(|&(first, second)| kinds[first].is_some() && kinds[first] == kinds[second]).find_map(
        |(first, second)| {
            let own = own.get_or_insert_with(|| own_objects(context, state));
            let group = |at: usize| {
                own[at].contains(&state.tasks[at].key.object()?).then(|| {
                    let mut group = Group::of(state, at, &own[at]);
                    let bounds = group.blank(context, state);
                    (group, bounds)
                })
            };
            let ((a, a_bounds), (b, b_bounds)) = (group(first)?, group(second)?);
            let hull = a_bounds.iter().zip(b_bounds).map(|(a, b)| (a.0.min(b.0), a.1.max(b.1)));
            (a == b).then(|| (first, second, a, hull.collect()))
        },
    )
}

/// The tasks of some queues go to the back of another, or to none.
pub fn move_all(state: &mut State, from: u32, to: u32) {
    let ranks =
        |queues: u32| state.tasks.iter().filter(move |task| task.queue & queues != 0).map(|task| task.rank);
    let shift = ranks(to).max().unwrap_or(0).max(0) + 1 - ranks(from).min().unwrap_or(0);
    for task in state.tasks.iter_mut().filter(|task| task.queue & from != 0) {
        task.queue = to;
        task.rank += if task.rank == 0 { 0 } else { shift };
    }
    state.tasks.retain(|task| task.queue != 0);
}
