//! The interpreter's values. Nothing here recurses, since a list can be a million cells long.

use std::cell::Cell;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use quod_math::{Integer, Linear};
use rustc_hash::FxBuildHasher;

use crate::{CtorId, FunctionId, Literal, Tag};

/// `==` on values tells apart identities, and compares floats by their bits. The program's own equality
/// is [`crate::Comparison::Equal`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    Unit,
    Bool(bool),
    Int(Integer),
    /// A 32-bit float is held as the double with its value.
    Float(Float),
    Object(Arc<Object>),
    /// An index into the world's arrays.
    Array(usize),
    /// An event, a buffer, or a value of an opaque type.
    Name(u64),
    Cache(Arc<Cache>),
    /// In a template: a form over the numbers of its holes.
    Linear(Arc<Linear<usize, Integer>>),
}

impl Value {
    pub fn int(value: impl Into<Integer>) -> Value {
        Value::Int(value.into())
    }

    pub fn float(value: f64) -> Value {
        Value::Float(Float(value))
    }

    pub fn construct(ctor: CtorId, fields: Vec<Value>) -> Value {
        Object::value(Tag::Constructor(ctor), fields, 0)
    }

    pub fn as_int(&self) -> Option<&Integer> {
        if let Value::Int(value) = self { Some(value) } else { None }
    }

    pub fn as_float(&self) -> Option<f64> {
        if let Value::Float(value) = self { Some(value.0) } else { None }
    }

    pub fn as_object(&self) -> Option<&Object> {
        if let Value::Object(object) = self { Some(object) } else { None }
    }

    pub fn is_true(&self) -> bool {
        matches!(self, Value::Bool(true))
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

#[derive(Clone, Debug)]
pub struct Object {
    pub tag: Tag,
    /// For a closure, the captured values.
    pub fields: Vec<Value>,
    /// 0 unless the constructor has an identity.
    pub identity: u64,
    /// The members computed so far. One that is missing is computed, free of charge, when it is read.
    pub(crate) members: Vec<(FunctionId, Value)>,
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
    pub fn contains(&self, key: &Key) -> bool {
        self.0.contains(key)
    }

    pub fn insert(&mut self, key: Key) {
        self.0.insert_mut(key);
    }

    pub fn is_subset(&self, other: &Cache) -> bool {
        self.0.is_subset(&other.0)
    }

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
