//! One run so far, and its normal form, in which runs with the same future are mostly equal.

use std::cell::Cell;
use std::rc::Rc;

use quod_cfg::{CtorId, Tag};

use super::Code;
use crate::state::Stage;

/// The objects of a run come first, then the one that stands for all that have gone, the statics and the functions.
pub const GONE: u32 = 1 << 28;
pub const STATICS: u32 = GONE + 1;
pub const FUNCTIONS: u32 = 1 << 29;

/// A run is put in normal form at each round of a loop, which for one that keeps growing takes quadratic time.
pub const MOST_NORMALISED_OBJECTS: usize = 5_000;

/// In memory each is one byte: an `Int` that byte, and any other the `part` of a whole value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    Undefined,
    /// The bits of an integer, a boolean or a float, or an address outside all objects.
    Int(u64),
    Wide(u32),
    Decimal {
        id: u32,
        bits: u8,
        part: u8,
    },
    Pointer {
        object: u32,
        offset: i64,
        part: u8,
    },
    Symbol {
        id: u32,
        bits: u8,
        part: u8,
    },
    /// Data, a closure, an array, or loaded bytes that make no one value.
    Object(u32),
    /// Data with no field.
    Plain(CtorId),
}

impl Value {
    pub fn pointer(object: u32, offset: i64) -> Value {
        Value::Pointer { object, offset, part: 0 }
    }

    pub fn symbol(id: u32, bits: u8) -> Value {
        Value::Symbol { id, bits, part: 0 }
    }

    #[inline(always)]
    pub fn is_symbol(self) -> bool {
        matches!(self, Value::Symbol { .. })
    }

    /// Whether it means the same in every run.
    #[inline(always)]
    pub fn is_absolute(self) -> bool {
        !matches!(self, Value::Symbol { .. } | Value::Object(_) | Value::Pointer { object: ..GONE, .. })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ObjectKind {
    Data(Tag),
    Array,
    Local {
        is_live: bool,
    },
    ConstantLocal,
    /// With its allocator.
    Heap(u8),
    Static {
        is_constant: bool,
    },
    Bytes,
}

impl ObjectKind {
    pub fn holds_bytes(self) -> bool {
        !matches!(self, ObjectKind::Data(_) | ObjectKind::Array)
    }
}

#[derive(Clone, Debug)]
pub struct Object {
    pub kind: ObjectKind,
    pub cells: Vec<Value>,
    /// Its number among the stored objects, if it has one and its cells are all absolute.
    pub stored: Cell<Option<u32>>,
}

impl PartialEq for Object {
    fn eq(&self, other: &Object) -> bool {
        (self.kind, &self.cells) == (other.kind, &other.cells)
    }
}

impl Eq for Object {}

impl std::hash::Hash for Object {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        (self.kind, &self.cells).hash(state);
    }
}

/// The object, to be changed by one run alone.
pub fn own(object: &mut Rc<Object>) -> &mut Object {
    let object = Rc::make_mut(object);
    object.stored.set(None);
    object
}

pub struct Run<P> {
    pub next: u32,
    /// Where the slots of the innermost call start.
    pub base: usize,
    /// The instruction that made each call.
    pub calls: Vec<u32>,
    pub slots: Vec<Value>,
    /// One that is undefined has yet to be initialised.
    pub globals: Vec<Value>,
    pub objects: Vec<Option<Rc<Object>>>,
    /// Those that have been written, by rising number.
    pub statics: Vec<(u32, Rc<Object>)>,
    pub open_contracts: u32,
    pub stage: Stage,
    /// The option that the next instruction is to take.
    pub picked: Option<u32>,
    /// What its domain keeps.
    pub path: P,
}

impl<P: Clone + Default> Clone for Run<P> {
    fn clone(&self) -> Run<P> {
        let mut copy = Run::default();
        copy.clone_from(self);
        copy
    }

    fn clone_from(&mut self, other: &Run<P>) {
        (self.next, self.base, self.open_contracts) = (other.next, other.base, other.open_contracts);
        (self.stage, self.picked) = (other.stage, other.picked);
        self.calls.clone_from(&other.calls);
        self.slots.clone_from(&other.slots);
        self.globals.clone_from(&other.globals);
        self.objects.clone_from(&other.objects);
        self.statics.clone_from(&other.statics);
        self.path.clone_from(&other.path);
    }
}

impl<P: Default> Default for Run<P> {
    fn default() -> Run<P> {
        Run {
            next: 0,
            base: 0,
            calls: vec![],
            slots: vec![],
            globals: vec![],
            objects: vec![],
            statics: vec![],
            open_contracts: 0,
            stage: Stage::Initialisers,
            picked: None,
            path: P::default(),
        }
    }
}

impl<P: Default> Run<P> {
    pub fn initial(code: &Code) -> Run<P> {
        let boot = &code.functions[code.model.code.boot.function.index()];
        Run {
            next: boot.entry,
            slots: vec![Value::Undefined; boot.slots],
            globals: vec![Value::Undefined; code.model.code.program.globals.len()],
            ..Run::default()
        }
    }
}

impl<P> Run<P> {
    pub fn add_object(&mut self, kind: ObjectKind, cells: Vec<Value>) -> u32 {
        self.objects.push(Some(Rc::new(Object { kind, cells, stored: Cell::new(None) })));
        self.objects.len() as u32 - 1
    }

    /// About the memory that it takes, with its share of each object that others hold too.
    pub fn bytes(&self) -> usize {
        let objects = self.objects.iter().flatten().chain(self.statics.iter().map(|it| &it.1));
        let cells: usize =
            objects.map(|object| 1 + (8 + object.cells.len()) / Rc::strong_count(object)).sum();
        size_of::<Value>() * (cells + self.slots.len())
    }

    /// Calls `visit` with each slot that may still be read.
    #[inline]
    pub fn each_live_slot(code: &Code, calls: &[u32], next: u32, mut visit: impl FnMut(usize)) {
        let mut base = 0;
        for &call in calls {
            code.live(call, true).iter().for_each(|&slot| visit(base + slot as usize));
            base += code.function_at(call).slots;
        }
        code.live(next, false).iter().for_each(|&slot| visit(base + slot as usize));
    }

    /// Drops the objects that no live value leads to, numbers the others as they are met, and replaces each symbol, told
    /// whether it is a byte. Dead slots are left as they are, and mean nothing. Gives the number of values that it has looked at.
    pub fn normalise(&mut self, code: &Code, mut replace: impl FnMut(Value, bool) -> Value) -> usize {
        let Run { calls, slots, globals, objects, statics, .. } = self;
        let mut numbers: smallvec::SmallVec<[u32; 16]> = smallvec::smallvec![GONE; objects.len()];
        let mut kept: smallvec::SmallVec<[Option<Rc<Object>>; 16]> = Default::default();
        let mut renamed = |mut value: Value, is_byte: bool, kept: &mut smallvec::SmallVec<_>| {
            match &mut value {
                Value::Symbol { .. } => return replace(value, is_byte),
                Value::Object(object) | Value::Pointer { object: object @ ..GONE, .. } => {
                    if let Some(first) = objects[*object as usize].take() {
                        numbers[*object as usize] = kept.len() as u32;
                        kept.push(Some(first));
                    }
                    *object = numbers[*object as usize];
                }
                _ => {}
            }
            value
        };
        let mut work = globals.len();
        globals.iter_mut().for_each(|value| *value = renamed(*value, false, &mut kept));
        Self::each_live_slot(code, calls, self.next, |slot| {
            work += 1;
            if !slots[slot].is_absolute() {
                slots[slot] = renamed(slots[slot], false, &mut kept);
            }
        });
        let mut visit = |object: &mut Rc<Object>, kept: &mut smallvec::SmallVec<_>| {
            for at in 0..if object.stored.get().is_some() { 0 } else { object.cells.len() } {
                let old = object.cells[at];
                work += 1;
                if !old.is_absolute()
                    && let new = renamed(old, object.kind.holds_bytes(), kept)
                    && new != old
                {
                    own(object).cells[at] = new;
                }
            }
        };
        statics.iter_mut().for_each(|(_, object)| visit(object, &mut kept));
        let mut next = 0;
        while let Some(mut object) = kept.get_mut(next).and_then(Option::take) {
            visit(&mut object, &mut kept);
            (kept[next], next) = (Some(object), next + 1);
        }
        objects.clear();
        objects.extend(kept);
        work
    }
}
