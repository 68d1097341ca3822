//! The types of expressions.

use std::sync::Arc;

use crate::{DataId, FloatType, IntType};

/// The type of a value, with no type parameter left to instantiate.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Type {
    /// Has one value.
    Unit,
    /// True or false.
    Bool,
    /// A signed integer.
    Int(IntType),
    /// An IEEE 754 number.
    Float(FloatType),
    /// A sum of products. Tuples are data too.
    Data(DataId),
    /// A closure.
    Function(Arc<Signature>),
    /// Mutable, of fixed length, and shared by reference.
    Array(Arc<Type>),
    /// The n-th type parameter of a generic function that is checked for all types. It has only equality.
    Opaque(u32),
    /// A set of memoized calls.
    Cache,
    /// What tasks wait for.
    Event,
    /// Where tasks are posted.
    Buffer,
}

impl Type {
    /// An integer of any size.
    pub const BIG: Type = Type::Int(IntType::Big);
    /// An integer of 32 bits.
    pub const I32: Type = Type::Int(IntType::I32);
    /// It is only converted and compared.
    pub const BYTE: Type = Type::Int(IntType::Bits(8));
    /// A code unit of UTF-16, with one more bit for a sign that is never set. It too is only converted and compared.
    pub const CHAR: Type = Type::Int(IntType::Bits(17));

    /// The type of a slot that holds it.
    pub fn flat(&self) -> quod_cfg::Type {
        match *self {
            Type::Unit => quod_cfg::Type::Unit,
            Type::Bool => quod_cfg::Type::Bool,
            Type::Int(int) => quod_cfg::Type::Int(int),
            Type::Float(float) => quod_cfg::Type::Float(float),
            _ => quod_cfg::Type::Reference,
        }
    }
}

/// The type of a closure.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Signature {
    /// What it takes.
    pub params: Vec<Type>,
    /// What it returns.
    pub result: Type,
}
