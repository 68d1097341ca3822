//! What a path knows: a value for each live slot and each tracked cell, and facts about their symbols.

use std::collections::BTreeMap;
use std::rc::Rc;

use quod_cfg::{AliasClassId, Comparison, LayoutId, Sign, SlotId};

use crate::forms::{Atom, Form, Symbol};
use crate::summary::{Element, Object, Root};
use crate::system::Step;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Number(Number),
    /// 1 if the test holds, and else 0, in so many bits.
    Test(Rc<Test>, u32),
    Pointer(Pointer),
    /// An integer that was loaded from several cells, each with its offset and its size.
    Packed(Rc<[(i128, i128, Value)]>),
    /// A float that was an integer, or the square root of one.
    Real {
        whole: Form,
        is_root: bool,
    },
    Opaque,
}

/// A machine integer. Its form has the same low bits, and is read with a sign only where that matters.
#[derive(Clone, Debug)]
pub struct Number {
    pub form: Form,
    pub bits: u32,
    /// It was written down and not computed, so it may be a flag or the tag of a variant.
    pub is_literal: bool,
}

impl PartialEq for Number {
    fn eq(&self, other: &Number) -> bool {
        self.form == other.form && self.bits == other.bits
    }
}

impl Value {
    pub fn number(form: impl Into<Form>, bits: u32) -> Value {
        Value::Number(Number { form: form.into(), bits, is_literal: false })
    }

    pub fn literal(number: i128, bits: u32) -> Value {
        let range = crate::forms::Range::of(bits, if bits == 1 { Sign::Unsigned } else { Sign::Signed });
        Value::Number(Number { form: range.wrap(number).into(), bits, is_literal: true })
    }

    pub fn as_literal(&self) -> Option<i128> {
        if let Value::Number(Number { form, is_literal: true, .. }) = self {
            form.as_constant()
        } else {
            None
        }
    }
}

/// A condition. It is taken apart only at a branch, where each case can be a path.
#[derive(Debug, PartialEq)]
pub enum Test {
    Atom(Atom),
    Compare(Comparison, Sign, [Number; 2]),
    /// The exact result of an operation is outside its type.
    Overflows(Form, u32, Sign),
    Not(Value),
    /// Both hold, if it is `true`, or else either does.
    Join(bool, [Value; 2]),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Pointer {
    pub base: BaseId,
    pub offset: Form,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BaseId(pub u32);

impl BaseId {
    /// Its address is 0, so the offset is the address.
    pub const NULL: BaseId = BaseId(0);
}

/// An address from which pointers are derived. Two bases may be the same object, or overlap.
#[derive(Clone)]
pub struct Base {
    pub address: Symbol,
    /// Sorted.
    pub roots: Vec<Root>,
    pub layout: Option<LayoutId>,
    /// If it is memory that the entry starts with, and so its cells can be inputs.
    pub object: Option<Object>,
    /// The bytes from it to the end of its object.
    pub extent: Option<Form>,
    /// Whether it is the start of its object.
    pub is_start: bool,
    pub nodes: Option<Form>,
    /// It is behind a shared reference, so only what its layout has in a cell can change.
    pub is_shared: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    /// In the frame at this depth.
    Slot(usize, SlotId),
    Cell(BaseId, Cell),
    /// Whether no link of a recursive type has been written.
    LinksAreIntact,
    /// Whether no store has left a cell alone only for its class.
    ClassesAreIntact,
}

/// Some bytes of an object, or a ghost value that describes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cell {
    Bytes {
        offset: i128,
        size: i128,
        class: AliasClassId,
    },
    /// The offset of its first zero byte, or of its end.
    Length,
    Largest(Element, AliasClassId),
    /// The nodes behind the link at this offset.
    Nodes(i128),
}

#[derive(Clone)]
pub struct Path {
    pub values: BTreeMap<Place, Value>,
    /// The latest last.
    pub facts: Vec<Atom>,
    pub step: Step,
}

impl Path {
    /// Those of one base.
    pub fn cells(&self, base: BaseId) -> impl Iterator<Item = (Cell, &Value)> {
        self.all_cells_from(base).take_while(move |found| found.0 == base).map(|found| (found.1, found.2))
    }

    pub fn all_cells(&self) -> impl Iterator<Item = (BaseId, Cell, &Value)> {
        self.all_cells_from(BaseId::NULL)
    }

    fn all_cells_from(&self, base: BaseId) -> impl Iterator<Item = (BaseId, Cell, &Value)> {
        let first = Place::Cell(base, Cell::Bytes { offset: i128::MIN, size: 0, class: AliasClassId(0) });
        self.values.range(first..).filter_map(|(place, value)| match *place {
            Place::Cell(base, cell) => Some((base, cell, value)),
            _ => None,
        })
    }

    /// Drops the cells of one base.
    pub fn forget(&mut self, base: BaseId) {
        if self.cells(base).next().is_some() {
            self.values.retain(|place, _| !matches!(place, Place::Cell(owner, _) if *owner == base));
        }
    }

    /// Drops the slots of a frame that are not `live`.
    pub fn prune(&mut self, depth: usize, live: impl Fn(SlotId) -> bool) {
        let frame = Place::Slot(depth, SlotId(0))..=Place::Slot(depth, SlotId(u32::MAX));
        self.values
            .extract_if(frame, |place, _| !matches!(*place, Place::Slot(_, slot) if live(slot)))
            .for_each(drop);
    }

    /// Drops the cells that no pointer leads to any more, unless their base is one to `keep`.
    pub fn collect_garbage(&mut self, keep: impl Fn(BaseId) -> bool) {
        let target =
            |value: &Value| if let Value::Pointer(pointer) = value { Some(pointer.base) } else { None };
        let held = self.values.iter().filter_map(|(place, value)| match *place {
            Place::Cell(base, _) => Some(base).filter(|&base| keep(base)),
            _ => target(value),
        });
        let (mut open, mut reached): (Vec<_>, _) = (held.collect(), rustc_hash::FxHashSet::default());
        while let Some(base) = open.pop() {
            if reached.insert(base) {
                open.extend(self.cells(base).filter_map(|cell| target(cell.1)));
            }
        }
        self.values.retain(|place, _| !matches!(place, Place::Cell(base, _) if !reached.contains(base)));
    }
}
