//! Which of two pointers into one object comes first, where paths join. With `p <= end` known there, `p != end`
//! is one case and not two, and needs no invariant.

use super::join::Partition;
use super::state::{BaseId, Path, Place, Value};
use super::{Explorer, remember};
use crate::forms::Atom;

const MAX_ORDERS: usize = 20;
const NEIGHBOURS: usize = 3;

/// The pointer at the first place is at or before that at the second.
pub type Order = [Place; 2];

/// `None` unless both are pointers with one base.
fn as_fact(path: &Path, order: Order) -> Option<Atom> {
    let [Some(Value::Pointer(a)), Some(Value::Pointer(b))] = order.map(|place| path.values.get(&place))
    else {
        return None;
    };
    (a.base == b.base).then(|| Atom { is_order: true, ..a.offset.at_most(&b.offset) })
}

impl Partition {
    /// They hold on each path that comes here.
    pub fn assume_orders(&mut self, orders: &[Order]) {
        for &order in orders.iter().filter(|order| order.iter().any(|place| self.shapes.contains_key(place)))
        {
            as_fact(&self.start, order).into_iter().for_each(|fact| remember(&mut self.start, fact));
        }
    }
}

impl Explorer<'_> {
    pub(super) fn is_ordered(&self, path: &Path, order: Order) -> bool {
        as_fact(path, order).is_some_and(|fact| self.prover(path).proves(&fact))
    }

    /// Those that hold of neighbours in one variable or one frame, which is how an iterator keeps its two ends.
    pub(super) fn likely_orders(&self, path: &Path) -> Vec<Order> {
        let are_together = |a: Place, b: Place| match (a, b) {
            (Place::Cell(a, _), Place::Cell(b, _)) => a == b,
            (Place::Slot(a, _), Place::Slot(b, _)) => a == b,
            _ => false,
        };
        let pointers = path.values.iter().filter_map(|(place, value)| match value {
            Value::Pointer(it) if it.base != BaseId::NULL => Some((*place, it)),
            _ => None,
        });
        let pointers: Vec<_> = pointers.collect();
        let pairs = pointers.iter().enumerate().flat_map(|(at, a)| {
            let together = pointers[at + 1..].iter().take_while(move |b| are_together(a.0, b.0));
            let near = together.filter(move |b| a.1.base == b.1.base).take(NEIGHBOURS);
            near.flat_map(move |b| [[a.0, b.0], [b.0, a.0]])
        });
        let mut orders: Vec<_> = pairs.filter(|&order| self.is_ordered(path, order)).collect();
        // Cells come after slots, and the innermost frame after the others.
        orders.split_off(orders.len().saturating_sub(MAX_ORDERS))
    }
}
