//! The interpreter's values. Nothing here recurses, since a list can be a million cells long.

use std::cell::Cell;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use quod_math::{Integer, Linear};
use rustc_hash::FxBuildHasher;

use crate::machine::Cells;
use crate::{Constant, CtorId, FunctionId, Literal, Pointer, Tag};

/// `==` on values tells apart identities, and compares floats by their bits. The program's own equality
/// is [`crate::Comparison::Equal`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    /// The one value of its type.
    Unit,
    /// `true` or `false`.
    Bool(bool),
    /// As a signed number, whatever its width.
    Int(Integer),
    /// A 32-bit float is held as the double with its value.
    Float(Float),
    /// Data or a closure.
    Object(Arc<Object>),
    /// An index into the world's arrays.
    Array(usize),
    /// An event, a buffer, or a value of an opaque type.
    Name(u64),
    /// A set of memoized calls.
    Cache(Arc<Cache>),
    /// In a template: a form over the numbers of its holes.
    Linear(Arc<Linear<usize, Integer>>),
    /// Into the world's memory.
    Pointer(Pointer),
    /// Uninitialised or poison. If it was loaded, it has whatever parts were defined, which a store puts back.
    Undefined(Option<Arc<Cells>>),
}

impl Value {
    /// A value of which nothing is defined.
    pub const UNDEFINED: Value = Value::Undefined(None);

    /// An integer.
    pub fn int(value: impl Into<Integer>) -> Value {
        Value::Int(value.into())
    }

    /// A float.
    pub fn float(value: f64) -> Value {
        Value::Float(Float(value))
    }

    /// Data with no identity.
    pub fn construct(ctor: CtorId, fields: Vec<Value>) -> Value {
        Object::value(Tag::Constructor(ctor), fields, 0)
    }

    /// The integer, if it is one.
    pub fn as_int(&self) -> Option<&Integer> {
        if let Value::Int(value) = self { Some(value) } else { None }
    }

    /// The float, if it is one.
    pub fn as_float(&self) -> Option<f64> {
        if let Value::Float(value) = self { Some(value.0) } else { None }
    }

    /// The data or the closure, if it is one.
    pub fn as_object(&self) -> Option<&Object> {
        if let Value::Object(object) = self { Some(object) } else { None }
    }

    /// The pointer, if it is one.
    pub fn as_pointer(&self) -> Option<Pointer> {
        if let Value::Pointer(pointer) = self { Some(*pointer) } else { None }
    }

    /// Whether it is `true`.
    pub fn is_true(&self) -> bool {
        matches!(self, Value::Bool(true))
    }

    pub(crate) fn member(&self, member: FunctionId) -> Option<&Value> {
        self.as_object()?.members.iter().find(|known| known.0 == member).map(|known| &known.1)
    }

    pub(crate) fn with_member(&self, member: FunctionId, value: Value) -> Value {
        let mut object = self.as_object().expect("members belong to data").clone();
        LIVE_OBJECTS.set(LIVE_OBJECTS.get() + 1);
        object.members.push((member, value));
        Value::Object(object.into())
    }
}

impl From<&Constant> for Value {
    fn from(constant: &Constant) -> Value {
        match constant {
            Constant::Literal(_, literal) => literal.into(),
            Constant::Pointer(pointer) => Value::Pointer(*pointer),
            Constant::Undefined(_) => Value::UNDEFINED,
        }
    }
}

impl From<&Literal> for Value {
    fn from(literal: &Literal) -> Value {
        match literal {
            Literal::Unit => Value::Unit,
            Literal::Bool(value) => Value::Bool(*value),
            Literal::Int(value) => Value::Int(value.clone()),
            Literal::Float { rounded, .. } => Value::float(*rounded),
        }
    }
}

/// A double that is compared and hashed by its bits.
#[derive(Clone, Copy, Debug)]
pub struct Float(pub f64);

impl PartialEq for Float {
    fn eq(&self, other: &Float) -> bool {
        self.0.to_bits() == other.0.to_bits()
    }
}

impl Eq for Float {}

impl Hash for Float {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.to_bits().hash(state);
    }
}

/// Data or a closure, which never changes.
#[derive(Clone, Debug)]
pub struct Object {
    /// What made it.
    pub tag: Tag,
    /// For a closure, the captured values.
    pub fields: Vec<Value>,
    /// 0 unless the constructor has an identity.
    pub identity: u64,
    /// The members computed so far. One that is missing is computed, free of charge, when it is read.
    members: Vec<(FunctionId, Value)>,
    hash: u64,
}

thread_local! {
    /// The objects made on this thread, less those dropped on it.
    static LIVE_OBJECTS: Cell<isize> = const { Cell::new(0) };
}

impl Object {
    pub(crate) fn live_bytes() -> usize {
        LIVE_OBJECTS.get().max(0) as usize * (size_of::<Object>() + 3 * size_of::<Value>())
    }

    /// A new one, with no member computed.
    pub fn value(tag: Tag, fields: Vec<Value>, identity: u64) -> Value {
        LIVE_OBJECTS.set(LIVE_OBJECTS.get() + 1);
        let hash = FxBuildHasher.hash_one((tag, &fields, identity));
        Value::Object(Arc::new(Object { tag, fields, identity, members: vec![], hash }))
    }
}

impl Hash for Object {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.hash.hash(state);
    }
}

impl PartialEq for Object {
    fn eq(&self, other: &Object) -> bool {
        let mut pending = vec![(self, other)];
        while let Some((a, b)) = pending.pop() {
            if std::ptr::eq(a, b) {
                continue;
            }
            if (a.hash, a.tag, a.identity) != (b.hash, b.tag, b.identity) {
                return false;
            }
            for pair in a.fields.iter().zip(&b.fields) {
                match pair {
                    (Value::Object(a), Value::Object(b)) => pending.push((a, b)),
                    (a, b) if a != b => return false,
                    _ => {}
                }
            }
        }
        true
    }
}

impl Eq for Object {}

impl Drop for Object {
    fn drop(&mut self) {
        LIVE_OBJECTS.set(LIVE_OBJECTS.get() - 1);
        let mut pending = std::mem::take(&mut self.fields);
        pending.extend(self.members.drain(..).map(|(_, value)| value));
        while let Some(value) = pending.pop() {
            if let Value::Object(shared) = value
                && let Some(mut last) = Arc::into_inner(shared)
            {
                pending.append(&mut last.fields);
                pending.extend(last.members.drain(..).map(|(_, value)| value));
            }
        }
    }
}

/// A memoized function and its arguments.
pub type Key = (FunctionId, Vec<Value>);

/// A set of keys that is cheap to copy, since contracts keep old ones.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cache(rpds::HashTrieSetSync<Key>);

impl Default for Cache {
    fn default() -> Cache {
        Cache(rpds::HashTrieSet::new_sync())
    }
}

impl Cache {
    /// Whether the call is in it.
    pub fn contains(&self, key: &Key) -> bool {
        self.0.contains(key)
    }

    /// Adds a call.
    pub fn insert(&mut self, key: Key) {
        self.0.insert_mut(key);
    }

    /// Whether `other` has each of its calls.
    pub fn is_subset(&self, other: &Cache) -> bool {
        self.0.is_subset(&other.0)
    }

    /// How many calls it has.
    pub fn size(&self) -> usize {
        self.0.size()
    }

    /// In no fixed order.
    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        self.0.iter()
    }
}

impl Hash for Cache {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.size().hash(state);
    }
}
