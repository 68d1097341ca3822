//! What the source calls the values that a function starts with. Nothing that runs depends on it.

use crate::{Sign, SlotId, arena};

arena! {
    /// A layout among the source's types.
    LayoutId: SourceTypes.layouts -> Layout;
}

/// The types of parameters and statics, and all that they point to.
#[derive(Clone, Debug, Default)]
pub struct SourceTypes {
    /// Of what pointers point to.
    pub layouts: Vec<Layout>,
    /// By function and by parameter. Any may be missing.
    pub params: Vec<Vec<Option<Field>>>,
    /// By static, with its name.
    pub statics: Vec<Option<(String, LayoutId)>>,
}

/// The scalars in a value of some type.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    /// Of a type of the standard library.
    pub name: Option<String>,
    /// The bytes from one such value to the next.
    pub size: u64,
    /// Whether more such values may follow it, as they do not behind a reference.
    pub is_array: bool,
    /// It is a character, so an array of them may end in a zero.
    pub is_text: bool,
    /// In C and C++, its structure and those inside that, named as in alias classes.
    pub records: Vec<String>,
    /// None where variants disagree on what the bytes mean.
    pub fields: Vec<Field>,
}

/// An integer or a pointer in a value.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Field {
    /// In bytes.
    pub offset: u64,
    /// In bytes.
    pub size: u64,
    /// As in `{}->length`, where `{}` stands for the pointer to the value.
    pub name: String,
    /// How the source reads it.
    pub sign: Sign,
    /// What it points to.
    pub target: Option<LayoutId>,
    /// It is the one pointer that owns its target, so no chain of such pointers comes back.
    pub is_owner: bool,
    /// It may change behind a shared reference, as in a `Cell`.
    pub is_interior: bool,
    /// What the language promises of its target.
    pub borrow: Borrow,
    /// If it points to the end of a sequence, the offset of the pointer to the start. Its name is that of the length.
    pub start: Option<u64>,
}

/// How a pointer holds its target, by Rust's rule that what a shared reference leads to does not change.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Borrow {
    /// Nothing is promised.
    #[default]
    Raw,
    /// The target is shared if the pointer itself is, as that of a `Box`, a `Vec` or a `&mut`.
    Owned,
    /// The target is shared.
    Shared,
}

impl Field {
    /// Whether its target is behind a shared reference, given whether it is itself.
    pub fn shares(&self, is_shared: bool) -> bool {
        self.borrow == Borrow::Shared || self.borrow == Borrow::Owned && is_shared && !self.is_interior
    }
}

impl Layout {
    /// The field with just these bytes.
    pub fn field(&self, offset: u64, size: u64) -> Option<&Field> {
        self.fields.iter().find(|field| (field.offset, field.size) == (offset, size))
    }
}

/// A parameter of the source, for which values can be made up.
#[derive(Clone, Debug)]
pub struct Parameter {
    /// Its type.
    pub shape: Shape,
    /// Each slot that takes a part of its value, with the offset of that, or else `None` if the slot takes its address.
    pub slots: Vec<(SlotId, Option<u64>)>,
}

/// A type whose values are plain enough to make up.
#[derive(Clone, Debug)]
pub struct Shape {
    /// In bytes.
    pub size: u64,
    /// What its values are made of.
    pub kind: ShapeKind,
}

/// What the values of a [`Shape`] are made of.
#[derive(Clone, Debug)]
pub enum ShapeKind {
    /// Any integer of its size.
    Int(Sign),
    /// 0 or 1.
    Bool,
    /// A `float` or a `double`.
    Float,
    /// A pointer to one value, which the source writes after this prefix.
    Reference(&'static str, Box<Shape>),
    /// A pointer to some elements.
    Sequence {
        /// What the source writes before them, and after them.
        affixes: [&'static str; 2],
        /// Their type.
        element: Box<Shape>,
        /// They are characters. With no `counts`, a zero follows them.
        is_text: bool,
        /// The offset of the pointer.
        pointer: u64,
        /// The offset of each word that holds their number, as a length and a capacity do.
        counts: Vec<u64>,
    },
    /// Its name, and the name, the offset and the type of each member.
    Struct(String, Vec<(String, u64, Shape)>),
}
