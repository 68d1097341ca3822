//! The values of symbolic execution. Booleans and the shapes of data are always concrete.

use std::hash::BuildHasher;
use std::sync::Arc;

use quod_count::Int;
use quod_count::sampled::{Linear, Term, Terms};
use quod_ir::{Float, Tag};
use quod_math::Rational;
use rustc_hash::FxBuildHasher;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    Unit,
    Bool(bool),
    Int(Int),
    Float(Float),
    /// A float, and the number that it stands for beside a real: 0.1 and 1/10.
    Decimal(Arc<(Float, Rational)>),
    Integer(Arc<Symbolic<Linear<Int>>>),
    /// A float that is computed from discrete inputs alone.
    Ieee(Arc<Symbolic<Term>>),
    Real(Arc<Symbolic<Linear<Rational>>>),
    Object(Arc<Object>),
    Array(usize),
    /// An event or a buffer.
    Name(usize),
    /// A part of an input that is chosen when it is first looked at.
    Hole(usize),
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Symbolic<T> {
    pub form: T,
    /// The variables in it, as [`Terms::mask`] gives them.
    pub mask: u128,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Object {
    hash: u64,
    mask: u128,
    /// Its objects, counting a shared one each time.
    size: u32,
    pub tag: Tag,
    /// The declared fields, then the members that have been computed.
    pub fields: Vec<Value>,
}

impl std::hash::Hash for Object {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.hash.hash(state);
    }
}

impl<N> Symbolic<Linear<N>> {
    pub fn sum(form: Linear<N>, terms: &Terms) -> Arc<Self> {
        Arc::new(Symbolic {
            mask: form.terms.iter().fold(0, |mask, (term, _)| mask | terms.mask(*term)),
            form,
        })
    }
}

impl Value {
    pub fn int(value: impl Into<Int>) -> Value {
        Value::Int(value.into())
    }

    pub fn float(value: f64) -> Value {
        Value::Float(Float(value))
    }

    pub fn object(tag: Tag, fields: Vec<Value>) -> Value {
        let mask = fields.iter().fold(0, |mask, field| mask | field.mask());
        let size = fields.iter().fold(1u32, |size, field| size.saturating_add(field.size()));
        Value::Object(Arc::new(Object {
            hash: FxBuildHasher.hash_one((tag, &fields)),
            mask,
            size,
            tag,
            fields,
        }))
    }

    /// A clone that is inlined for the values that own nothing.
    #[inline(always)]
    pub fn copy(&self) -> Value {
        match self {
            Value::Int(int) if let Some(small) = int.small() => Value::int(small),
            Value::Float(float) => Value::Float(*float),
            _ => self.clone(),
        }
    }

    /// The same for dropping.
    #[inline(always)]
    pub fn discard(self) {
        if matches!(&self, Value::Unit | Value::Bool(_) | Value::Float(_))
            || matches!(&self, Value::Int(int) if int.small().is_some())
        {
            std::mem::forget(self);
        }
    }

    pub fn mask(&self) -> u128 {
        match self {
            Value::Integer(symbolic) => symbolic.mask,
            Value::Ieee(symbolic) => symbolic.mask,
            Value::Real(symbolic) => symbolic.mask,
            Value::Object(object) => object.mask,
            _ => 0,
        }
    }

    pub fn size(&self) -> u32 {
        if let Value::Object(object) = self { object.size } else { 0 }
    }

    /// The bytes that it alone is likely to keep alive.
    pub fn bytes(&self) -> usize {
        size_of::<Value>()
            + match self {
                Value::Integer(symbolic) => 96 + 24 * symbolic.form.terms.len(),
                Value::Real(symbolic) => 128 + 56 * symbolic.form.terms.len(),
                Value::Object(_) | Value::Decimal(_) => 120,
                _ => 0,
            }
    }

    pub fn as_float(&self) -> Option<f64> {
        match self {
            Value::Float(float) => Some(float.0),
            Value::Decimal(decimal) => Some(decimal.0.0),
            _ => None,
        }
    }

    pub fn is_integer(&self) -> bool {
        matches!(self, Value::Int(_) | Value::Integer(_))
    }

    pub fn is_true(&self) -> bool {
        matches!(self, Value::Bool(true))
    }
}
