//! The values of symbolic execution. Booleans and the shapes of data are always concrete.

use std::hash::BuildHasher;
use std::sync::Arc;

use quod_count::sampled::{Ball, Linear, Precision, Real, Term, Terms, fraction_bits};
use quod_ir::{Float, Tag};
use quod_math::dashu::base::{BitTest, PowerOfTwo};
use quod_math::{Int, Rational};
use rustc_hash::FxBuildHasher;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    Unit,
    Bool(bool),
    Int(Int),
    /// Among reals, only NaN or an infinity.
    Float(Float),
    /// A float, and the number that it stands for as a real or as a chance: 0.1 and 1/10.
    Decimal(Arc<(Float, Rational)>),
    Integer(Arc<Symbolic<Linear<Int>>>),
    /// A real of a sampled run, as the value and the error of a [`Ball`].
    Near(Float, Float),
    /// The same in a run with more precision.
    Enclosed(Enclosed),
    /// A float of a program with no reals.
    Ieee(Arc<Symbolic<Term>>),
    Real(Arc<Symbolic<Linear<Rational>>>),
    Object(Arc<Object>),
    Array(usize),
    /// An event or a buffer.
    Name(usize),
    /// A part of an input that is chosen when it is first looked at.
    Hole(usize),
    /// A machine integer that is within the unsigned range of its type.
    Natural(Arc<Symbolic<Linear<Int>>>),
    /// An object in memory and an offset.
    Pointer(u32, i64),
    /// Uninitialised, or poison.
    Undefined,
    /// Loaded bytes that make no one value.
    Bytes(Arc<[Byte]>),
}

/// One of the bytes of a value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Byte {
    pub value: Value,
    pub size: u8,
    pub part: u8,
}

impl Byte {
    pub const UNDEFINED: Byte = Byte { value: Value::Undefined, size: 1, part: 0 };

    pub fn of(byte: u8) -> Byte {
        Byte { value: Value::int(i64::from(byte as i8)), size: 1, part: 0 }
    }
}

/// Equal only to its own copies, which stand for the same number.
#[derive(Clone, Debug)]
pub struct Enclosed(pub Arc<Real>);

impl PartialEq for Enclosed {
    fn eq(&self, other: &Enclosed) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Enclosed {}

/// Sampled runs never merge, so their hashes need tell nothing apart.
impl std::hash::Hash for Enclosed {
    fn hash<H: std::hash::Hasher>(&self, _: &mut H) {}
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

    pub fn pointer(pointer: quod_cfg::Pointer) -> Value {
        match crate::discrete::pointer(pointer) {
            crate::discrete::Value::Pointer { object, offset, .. } => Value::Pointer(object, offset),
            _ => Value::int(pointer.offset),
        }
    }

    pub fn float(value: f64) -> Value {
        Value::Float(Float(value))
    }

    pub fn decimal(exact: Rational) -> Value {
        Value::Decimal((Float(exact.to_f64().value()), exact).into())
    }

    #[inline(always)]
    pub fn near(ball: Ball) -> Value {
        Value::Near(Float(ball.value), Float(ball.error))
    }

    pub fn enclosed(real: Real, precision: Precision) -> Value {
        match real {
            _ if precision == Precision::Quick => Value::near(real.ball()),
            Real::Special(value) => Value::float(value),
            _ => Value::Enclosed(Enclosed(real.into())),
        }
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
            Value::Near(value, error) => Value::Near(*value, *error),
            _ => self.clone(),
        }
    }

    /// An assignment that is inlined where the old value owns nothing.
    #[inline(always)]
    pub fn replace(&mut self, new: Value) {
        match self {
            Value::Unit | Value::Bool(_) | Value::Float(_) | Value::Near(..) => {}
            Value::Int(int) if int.small().is_some() => {}
            _ => return *self = new,
        }
        std::mem::forget(std::mem::replace(self, new));
    }

    pub fn mask(&self) -> u128 {
        match self {
            Value::Integer(symbolic) | Value::Natural(symbolic) => symbolic.mask,
            Value::Bytes(bytes) => bytes.iter().fold(0, |mask, byte| mask | byte.value.mask()),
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
                Value::Int(int) if int.small().is_none() => 32 + int.bits() / 8,
                Value::Decimal(decimal) => 120 + fraction_bits(&decimal.1) / 8,
                Value::Object(_) => 120,
                _ => 0,
            }
    }

    /// Of a real, only an approximation.
    pub fn as_float(&self) -> Option<f64> {
        match self {
            Value::Float(float) | Value::Near(float, _) => Some(float.0),
            Value::Decimal(decimal) => Some(decimal.0.0),
            Value::Enclosed(real) => Some(real.0.ball().value),
            _ => None,
        }
    }

    /// `None` unless it is a number with no term in it.
    pub fn as_real(&self) -> Option<Real> {
        match self {
            Value::Float(float) => Some(Real::of_double(float.0)),
            Value::Decimal(decimal) => Some(Real::Exact(decimal.1.clone())),
            Value::Enclosed(real) => Some(Real::clone(&real.0)),
            _ => self.ball().map(Real::Rough),
        }
    }

    /// For a program on reals, whose decimals are rounded only once.
    #[inline(always)]
    pub fn ball(&self) -> Option<Ball> {
        match self {
            Value::Near(value, error) => Some(Ball { value: value.0, error: error.0 }),
            Value::Float(special) => Some(Ball::exactly(special.0)),
            Value::Decimal(decimal) => {
                let (Float(value), exact) = &**decimal;
                let is_short = exact.numerator().bit_len() < 53 && exact.denominator().bit_len() < 64;
                Some(if is_short && exact.denominator().is_power_of_two() {
                    Ball::exactly(*value)
                } else {
                    Ball::rounded(*value)
                })
            }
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
