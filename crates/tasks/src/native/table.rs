//! The states of a proof. Those that differ only in symbols, counts and wide locations are joined into one, which keeps
//! the ranges of its numbers and the differences between them that are constant. Ranges are widened to thresholds.

use rustc_hash::{FxHashMap, FxHashSet};

use super::canonical::visit;
use super::machine::Context;
use super::precision::Location;
use super::state::{Frame, LARGE, Origin, Range, State, Value};
use crate::IndexSet;

/// The joins of one state before its ranges are widened.
const PATIENCE: u32 = 4;
/// The values that a hasty proof lets a location have in the loops over data.
const FEW_VALUES: usize = 3;

pub struct Table {
    shapes: IndexSet<State>,
    pub states: Vec<State>,
    joins: Vec<u32>,
    /// A location with more values than this becomes wide.
    most_values: usize,
    /// In all states, and in those of a loop over data.
    seen: FxHashMap<(Location, bool), FxHashSet<Value>>,
    pub bytes: usize,
}

#[derive(PartialEq, Eq)]
pub enum Entry {
    New,
    Grown,
    Known,
}

pub fn is_joined(wide: &FxHashSet<Location>, location: Location, value: Value) -> bool {
    match value {
        Value::Symbol(..) => true,
        Value::Int(_) => {
            matches!(location, Location::Count | Location::Total)
                || !wide.is_empty() && wide.contains(&location)
        }
        _ => false,
    }
}

/// Takes the numbers that are joined out of a state.
fn numbers(context: &Context, state: &mut State) -> Vec<(Location, Value)> {
    let (wide, mut numbers) = (&context.precision.borrow().wide, vec![]);
    visit(context.code, state, |location, value| {
        if is_joined(wide, location, *value) {
            numbers.push((location, std::mem::replace(value, Value::Symbol(0, 0))));
        }
    });
    numbers
}

impl Table {
    pub fn new(most_values: usize) -> Table {
        Table {
            shapes: IndexSet::default(),
            states: vec![],
            joins: vec![],
            most_values,
            seen: FxHashMap::default(),
            bytes: 0,
        }
    }

    pub fn add(&mut self, context: &Context, mut state: State) -> (u32, Entry) {
        let mut shape = State { ranges: vec![], ..state.clone() };
        let new = numbers(context, &mut shape);
        context.spend(state.bytes() / 20);
        let (id, is_new) = self.shapes.insert_full(shape);
        if is_new {
            self.count_values(context, &mut state);
            self.bytes += 2 * state.bytes();
            self.states.push(state);
            self.joins.push(0);
            return (id as u32, Entry::New);
        }
        if self.states[id] == state {
            return (id as u32, Entry::Known);
        }
        let old = numbers(context, &mut self.states[id].clone());
        let widens = self.joins[id] >= if context.is_hasty() { 1 } else { PATIENCE };
        let (values, ranges) = join(context, (&self.states[id], &old), (&state, &new), widens);
        let (mut joined, mut values) = (State { ranges, ..self.shapes[id].clone() }, values.into_iter());
        visit(context.code, &mut joined, |_, value| {
            if let Value::Symbol(..) = value {
                *value = values.next().expect("each blank has a number");
            }
        });
        if joined == self.states[id] {
            return (id as u32, Entry::Known);
        }
        self.states[id] = joined;
        self.joins[id] += 1;
        (id as u32, Entry::Grown)
    }

    fn count_values(&mut self, context: &Context, state: &mut State) {
        let is_at_data = |frame: &Frame| context.precision.borrow().data_loops.contains(&frame.site);
        let is_hasty = context.is_hasty() && state.main.frames.last().is_some_and(is_at_data);
        let wide = &mut context.precision.borrow_mut().wide;
        visit(context.code, state, |location, value| {
            let (value, most) = match *value {
                Value::Int(_) | Value::Float(_) if !matches!(location, Location::Count | Location::Total) => {
                    (*value, self.most_values)
                }
                Value::Pointer(pointer) => (Value::Int(pointer.offset.into()), 4 * self.most_values),
                _ => return,
            };
            for (in_loop, most) in
                [(false, most), (true, FEW_VALUES)].into_iter().take(1 + usize::from(is_hasty))
            {
                let seen = self.seen.entry((location, in_loop)).or_default();
                if seen.len() <= most && seen.insert(value) && seen.len() > most && wide.insert(location) {
                    context.is_refined.set(true);
                }
            }
        });
    }
}

/// Each side has its greatest value. The result is a name only if each is one, or is the negative number that says "none".
fn joined_origin(sides: [(Option<Origin>, i64); 2]) -> Origin {
    match sides {
        [(Some(Origin::Name(a)), _), (Some(Origin::Name(b)), _)] => Origin::Name(a & b),
        [(Some(name @ Origin::Name(_)), _), (_, ..0)] | [(_, ..0), (Some(name @ Origin::Name(_)), _)] => name,
        [(Some(Origin::Counter), _), _] | [_, (Some(Origin::Counter), _)] => Origin::Counter,
        _ => Origin::Input,
    }
}

type Side<'a> = (&'a State, &'a [(Location, Value)]);

/// Two numbers share a symbol if they differ by the same constant on both sides.
fn join(context: &Context, old: Side, new: Side, widens: bool) -> (Vec<Value>, Vec<Range>) {
    let parts = |value| match value {
        Value::Symbol(symbol, plus) => (Some(symbol), plus),
        Value::Int(number) => (None, number),
        _ => unreachable!("only numbers are joined"),
    };
    let (mut classes, mut ranges, mut values) = (Vec::<(_, i64)>::new(), Vec::<Range>::new(), vec![]);
    for (&(location, a), &(_, b)) in old.1.iter().zip(new.1) {
        let ((first, a_plus), (second, b_plus)) = (parts(a), parts(b));
        if a == b && first.is_none() {
            values.push(a);
            continue;
        }
        let class = (first, second, i128::from(a_plus) - i128::from(b_plus));
        let known = classes.iter().position(|known| known.0 == class && known.1.abs_diff(a_plus) < 1 << 40);
        let symbol = known.unwrap_or_else(|| {
            let (before, other) = (old.0.bounds(a).expect("a number"), new.0.bounds(b).expect("a number"));
            let origin = joined_origin([(old.0.origin(a), before.1), (new.0.origin(b), other.1)]);
            let mut range = Range { low: before.0.min(other.0), high: before.1.max(other.1), origin };
            let thresholds = if context.is_hasty() { &context.code.limits } else { &context.code.thresholds };
            if widens && range.low < before.0 {
                range.low = thresholds[thresholds.partition_point(|&it| it <= range.low) - 1];
            }
            if widens && range.high > before.1 {
                range.high = thresholds[thresholds.partition_point(|&it| it < range.high)];
                range.origin = if range.high >= LARGE - 1 { Origin::Counter } else { origin };
            }
            classes.push((class, a_plus));
            ranges.push(range);
            ranges.len() - 1
        });
        let plus = a_plus - classes[symbol].1;
        if let Location::Count | Location::Total = location {
            ranges[symbol].low = ranges[symbol].low.max(i64::from(location == Location::Count) - plus);
        }
        values.push(Value::Symbol(symbol as u32, plus));
    }
    (values, ranges)
}
