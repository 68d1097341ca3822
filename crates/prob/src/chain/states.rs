//! The states that have been met, each packed into a few bytes. Equal objects are stored once.

use std::hash::BuildHasher;
use std::rc::Rc;

use hashbrown::HashTable;
use indexmap::IndexSet;
use quod_cfg::CtorId;
use rustc_hash::FxBuildHasher;

use super::ranges::{COUNTER, Counter, Draw, Leg, Path, settled};
use crate::discrete::{Code, Object, Run, Value};
use crate::state::Stage;

pub struct States {
    bytes: Vec<u8>,
    /// By node. One that is no state has no bytes.
    starts: Vec<usize>,
    /// Each node with a part of its hash.
    table: HashTable<(u32, u32)>,
    objects: IndexSet<Rc<Object>, FxBuildHasher>,
    object_bytes: usize,
}

impl Default for States {
    fn default() -> States {
        States {
            bytes: vec![],
            starts: vec![0],
            table: HashTable::new(),
            objects: IndexSet::default(),
            object_bytes: 0,
        }
    }
}

/// Puts a run into its normal form. Gives how often the counter is in it, and the work.
pub fn normalise(code: &Code, run: &mut Run<Path>) -> (usize, usize) {
    let mut draws = std::mem::take(&mut run.path.draws);
    let (mut kept, mut counters) = (smallvec::SmallVec::<[(u32, Draw); 8]>::new(), 0);
    let mut numbers: smallvec::SmallVec<[Option<u32>; 16]> = smallvec::smallvec![None; draws.len()];
    let work = run.normalise(code, |symbol, is_byte| match symbol {
        Value::Symbol { id: id @ ..COUNTER, bits, part } => match draws[id as usize] {
            Draw { low, high, .. } if low == high => settled(low, symbol, is_byte),
            draw => {
                let id = *numbers[id as usize]
                    .get_or_insert_with(|| (kept.push((id, draw)), kept.len() as u32 - 1).1);
                Value::Symbol { id, bits, part }
            }
        },
        _ => (counters += 1, symbol).1,
    });
    draws.clear();
    draws.extend(kept.iter().map(|it| it.1));
    run.path.draws = draws;
    run.path.counter.take_if(|_| counters == 0);
    (counters, work)
}

#[inline(always)]
fn put(bytes: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}

fn put_signed(bytes: &mut Vec<u8>, number: i64) {
    put(bytes, (number << 1 ^ number >> 63) as u64);
}

/// The codes below this tell the kind of a value, and the others are integers.
const KINDS: u64 = 9;

#[inline(always)]
fn put_value(bytes: &mut Vec<u8>, value: Value) {
    let packed = |id: u32, bits: u8, part: u8| u64::from(id) << 12 | u64::from(part) << 8 | u64::from(bits);
    let (kind, rest) = match value {
        Value::Int(small @ ..0x8000_0000) => return put(bytes, small + KINDS),
        Value::Undefined => return bytes.push(0),
        Value::Int(word @ ..=0xffff_ffff) => (1, word ^ 0xffff_ffff),
        Value::Int(word) => (2, word),
        Value::Wide(id) => (3, id.into()),
        Value::Decimal { id, bits, part } => (4, packed(id, bits, part)),
        Value::Symbol { id, bits, part } => (5, packed(id.wrapping_add(2), bits, part)),
        Value::Object(object) => (6, object.into()),
        Value::Plain(ctor) => (7, ctor.0.into()),
        Value::Pointer { object, offset, .. } => {
            bytes.push(8);
            put(bytes, object.into());
            return put_signed(bytes, offset);
        }
    };
    bytes.push(kind);
    put(bytes, rest);
}

struct Reader<'a>(std::slice::Iter<'a, u8>);

impl Reader<'_> {
    #[inline(always)]
    fn number(&mut self) -> u64 {
        let (mut number, mut shift) = (0, 0);
        for &byte in &mut self.0 {
            (number, shift) = (number | u64::from(byte & 0x7f) << shift, shift + 7);
            if byte < 0x80 {
                break;
            }
        }
        number
    }

    fn signed(&mut self) -> i64 {
        let number = self.number();
        (number >> 1) as i64 ^ -(number as i64 & 1)
    }

    #[inline(always)]
    fn value(&mut self) -> Value {
        let kind = self.number();
        if let Some(small) = kind.checked_sub(KINDS) {
            return Value::Int(small);
        }
        let rest = if kind == 0 { 0 } else { self.number() };
        let (id, bits, part) = ((rest >> 12) as u32, rest as u8, (rest >> 8) as u8 & 0xf);
        match kind {
            0 => Value::Undefined,
            1 => Value::Int(rest ^ 0xffff_ffff),
            2 => Value::Int(rest),
            3 => Value::Wide(rest as u32),
            4 => Value::Decimal { id, bits, part },
            5 => Value::Symbol { id: id.wrapping_sub(2), bits, part },
            6 => Value::Object(rest as u32),
            7 => Value::Plain(CtorId(rest as u32)),
            _ => Value::pointer(rest as u32, self.signed()),
        }
    }
}

impl States {
    pub fn bytes(&self) -> usize {
        self.bytes.len() + 8 * self.starts.len() + 10 * self.table.capacity() + self.object_bytes
    }

    /// Takes the next number for a node that is no state.
    pub fn skip(&mut self) {
        self.starts.push(self.bytes.len());
    }

    fn put_object(&mut self, object: &Rc<Object>, work: &mut u64) {
        let number = object.stored.get().unwrap_or_else(|| {
            let (number, is_new) = self.objects.insert_full(object.clone());
            self.object_bytes += if is_new { 100 + size_of::<Value>() * object.cells.len() } else { 0 };
            *work += 10 + object.cells.len() as u64 / 2;
            object.stored.set(object.cells.iter().all(|cell| cell.is_absolute()).then_some(number as u32));
            number as u32
        });
        put(&mut self.bytes, number.into());
    }

    /// The number of a run in normal form, which is the next one if it is new. The `role` tells equal runs apart.
    pub fn number(&mut self, code: &Code, run: &Run<Path>, role: u8, work: &mut u64) -> u32 {
        let (start, bytes) = (self.bytes.len(), &mut self.bytes);
        bytes.push(role << 3 | (run.stage as u8) << 1 | u8::from(run.path.counter.is_some()));
        let counts = [run.calls.len(), run.objects.len(), run.statics.len(), run.path.draws.len()];
        counts.into_iter().for_each(|count| put(bytes, count as u64));
        run.calls.iter().chain([&run.next, &run.open_contracts]).for_each(|&at| put(bytes, at.into()));
        Run::<Path>::each_live_slot(code, &run.calls, run.next, |slot| put_value(bytes, run.slots[slot]));
        run.globals.iter().for_each(|&value| put_value(bytes, value));
        run.path.draws.iter().flat_map(|draw| [draw.low, draw.high]).for_each(|end| put_signed(bytes, end));
        if let Some(Counter { at, first, last }) = run.path.counter {
            [at.into(), first, last].into_iter().for_each(|number| put_signed(bytes, number));
        }
        run.objects.iter().flatten().for_each(|object| self.put_object(object, work));
        for (number, object) in &run.statics {
            put(&mut self.bytes, (*number).into());
            self.put_object(object, work);
        }
        let (States { bytes, starts, table, .. }, spread) =
            (self, |hash: u32| u64::from(hash) << 32 | u64::from(hash));
        let (key, next) = (&bytes[start..], starts.len() as u32 - 1);
        let hash = FxBuildHasher.hash_one(key) as u32;
        *work += 15 + key.len() as u64 / 2;
        let is_equal = |&(node, own): &(u32, u32)| {
            own == hash && bytes[starts[node as usize]..starts[node as usize + 1]] == *key
        };
        let node = table.entry(spread(hash), is_equal, |it| spread(it.1)).or_insert((next, hash)).get().0;
        if node == next {
            starts.push(bytes.len())
        } else {
            bytes.truncate(start)
        }
        node
    }

    pub fn restore(&self, code: &Code, node: u32, run: &mut Run<Path>) {
        let mut reader =
            Reader(self.bytes[self.starts[node as usize]..self.starts[node as usize + 1]].iter());
        let flags = reader.number();
        let [calls, objects, statics, draws] = [(); 4].map(|()| reader.number());
        run.stage = [Stage::Initialisers, Stage::Require, Stage::Body][flags as usize >> 1 & 3];
        run.calls.clear();
        run.calls.extend((0..calls).map(|_| reader.number() as u32));
        (run.next, run.open_contracts, run.picked) = (reader.number() as u32, reader.number() as u32, None);
        run.base = run.calls.iter().map(|&at| code.function_at(at).slots).sum();
        run.slots.clear();
        run.slots.resize(run.base + code.function_at(run.next).slots, Value::Undefined);
        Run::<Path>::each_live_slot(code, &run.calls, run.next, |slot| run.slots[slot] = reader.value());
        run.globals.iter_mut().for_each(|value| *value = reader.value());
        run.path.draws.clear();
        run.path.draws.extend((0..draws).map(|_| Draw {
            low: reader.signed(),
            high: reader.signed(),
            entry: 0,
        }));
        run.path.counter = (flags & 1 == 1).then(|| Counter {
            at: reader.signed() as u32,
            first: reader.signed(),
            last: reader.signed(),
        });
        run.path.leg = Leg::default();
        run.objects.clear();
        run.objects.extend((0..objects).map(|_| Some(self.objects[reader.number() as usize].clone())));
        run.statics.clear();
        run.statics.extend(
            (0..statics).map(|_| (reader.number() as u32, self.objects[reader.number() as usize].clone())),
        );
    }
}
