//! Makes one run of those that stand at the same place, so that a branch costs no more than its two sides.

use std::hash::{Hash, Hasher};
use std::rc::Rc;

use quod_count::diagram::Bit;
use rustc_hash::{FxHashMap, FxHasher};

use super::domain::{Built, Path, Runner};
use super::network::Row;
use super::symbols::Symbol;
use super::variables::Order;
use crate::discrete::{CERTAIN, Object, Run, Value, own};

/// Runs stay apart for indices below this.
const MOST_APART: u64 = 4096;

/// Whether a value can become a case or a byte of a symbol.
fn is_flexible(value: Value, is_byte: bool) -> bool {
    matches!(value, Value::Int(_) | Value::Symbol { .. })
        || !is_byte && value.is_absolute() && value != Value::Undefined
}

fn objects(run: &Run<Path>) -> impl Iterator<Item = &Rc<Object>> {
    run.objects.iter().flatten().chain(run.statics.iter().map(|it| &it.1))
}

impl Runner<'_> {
    /// Each live value of a run in normal form, and whether it is a byte.
    fn values(&self, run: &Run<Path>) -> Vec<(Value, bool)> {
        let mut values: Vec<_> = run.globals.iter().map(|&value| (value, false)).collect();
        Run::<Path>::each_live_slot(self.code, &run.calls, run.next, |slot| {
            values.push((run.slots[slot], false))
        });
        objects(run).for_each(|object| {
            values.extend(object.cells.iter().map(|&cell| (cell, object.kind.holds_bytes())))
        });
        values
    }

    /// With `are_equal`, only runs with the same values merge, of whatever lineage. The runs that are left stay in the
    /// list even if the budget runs out.
    pub(super) fn merge_all(&mut self, runs: &mut Vec<Run<Path>>, are_equal: bool) -> Built<()> {
        let (mut firsts, mut at) = (FxHashMap::default(), 0);
        while at < runs.len() {
            let run = &mut runs[at];
            if !are_equal && self.domain.relatives[run.path.lineage] == 1 {
                at += 1;
                continue;
            }
            self.work += 100 + 3 * run.normalise(self.code, |symbol, _| symbol) as u64;
            let mut hasher = FxHasher::default();
            (!are_equal).then_some(run.path.lineage).hash(&mut hasher);
            for (value, is_byte) in self.values(run) {
                (are_equal || !is_flexible(value, is_byte)).then_some(value).hash(&mut hasher);
            }
            // An index that took several values would only be split again.
            let indexes = &self.code.function_at(run.next).indexes;
            for &slot in self.code.live(run.next, false).iter().filter(|&&slot| indexes[slot as usize]) {
                Some(run.slots[run.base + slot as usize])
                    .filter(|it| matches!(it, Value::Int(..MOST_APART)))
                    .hash(&mut hasher);
            }
            let first = *firsts.entry(hasher.finish()).or_insert(at);
            match if first == at { None } else { self.merged(&runs[first], &runs[at])? } {
                Some(merged) => {
                    runs[first] = merged;
                    self.domain.relatives[runs.swap_remove(at).path.lineage] -= 1;
                }
                None => at += 1,
            }
        }
        Ok(())
    }

    /// In a network, the same value as a node of its own, so that what is computed from it does not rest on its parts.
    fn named(&mut self, value: Value) -> Built<Value> {
        let Some(Symbol::Cases(cases)) = self.symbol(value).filter(|_| self.domain.order == Order::Network)
        else {
            return Ok(value);
        };
        let rows = cases.iter().map(|&(value, guard)| Row { guard, options: vec![(value, CERTAIN, None)] });
        self.add_node(rows.collect())
    }

    /// `None` if they differ in more than flexible values.
    fn merged(&mut self, a: &Run<Path>, b: &Run<Path>) -> Built<Option<Run<Path>>> {
        let shape = |run: &Run<Path>| {
            let objects: Vec<_> = objects(run).map(|object| (object.kind, object.cells.len())).collect();
            (run.stage, run.open_contracts, objects, run.statics.iter().map(|it| it.0).collect::<Vec<_>>())
        };
        let (ours, theirs) = (self.values(a), self.values(b));
        let can_merge = |(&(x, is_byte), &(y, _)): (&(Value, bool), &(Value, bool))| {
            x == y
                || is_flexible(x, is_byte)
                    && is_flexible(y, is_byte)
                    && if is_byte {
                        self.has_bits(x) && self.has_bits(y)
                    } else {
                        self.can_join([x, y].into_iter())
                    }
        };
        if shape(a) != shape(b) || !ours.iter().zip(&theirs).all(can_merge) {
            return Ok(None);
        }
        // What they have in common says nothing about which is which.
        let common = a.path.decisions.iter().zip(&b.path.decisions).take_while(|(x, y)| x == y).count();
        let diagrams = &mut self.domain.diagrams;
        let mut rest = |run: &Run<Path>| {
            run.path.decisions[common..].iter().try_fold(Bit::TRUE, |all, &it| diagrams.and(all, it))
        };
        let (first, other) = (rest(a)?, rest(b)?);
        let is_ours = match (a.path.decisions.get(common), b.path.decisions.get(common)) {
            (Some(&x), Some(&y)) if x == !y => x,
            _ => first,
        };
        let (mut run, either) = (a.clone(), diagrams.or(first, other)?);
        (run.path.condition, run.path.clock) =
            (diagrams.or(a.path.condition, b.path.condition)?, a.path.clock.max(b.path.clock));
        run.path.decisions.truncate(common);
        run.path.decisions.extend((either != Bit::TRUE).then_some(either));
        let mut values = vec![];
        for (&(x, is_byte), &(y, _)) in ours.iter().zip(&theirs) {
            values.push(match is_byte {
                _ if x == y => x,
                false => self.join(&[(y, !is_ours), (x, is_ours)]).and_then(|value| self.named(value))?,
                true => {
                    let (x, y) = (self.byte(x)?, self.byte(y)?);
                    let byte = self.domain.diagrams.select(is_ours, &x, &y)?;
                    match self.of_bits(byte) {
                        Value::Symbol { id, .. } => Value::symbol(id, 8),
                        byte => byte,
                    }
                }
            });
        }
        let mut rest = &values[..];
        let mut take = |count: usize| rest.split_off(..count).expect("there is one for each");
        let globals = take(run.globals.len());
        run.globals.copy_from_slice(globals);
        Run::<Path>::each_live_slot(self.code, &run.calls, run.next, |slot| run.slots[slot] = take(1)[0]);
        for object in run.objects.iter_mut().flatten().chain(run.statics.iter_mut().map(|it| &mut it.1)) {
            let cells = take(object.cells.len());
            if object.cells != cells {
                own(object).cells.copy_from_slice(cells);
            }
        }
        self.work += 200 + 2 * values.len() as u64;
        Ok(Some(run))
    }
}
