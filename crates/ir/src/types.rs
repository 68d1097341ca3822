//! The types of expressions.

use std::sync::Arc;

use crate::{DataId, FloatType, IntType};

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Type {
    Unit,
    Bool,
    Int(IntType),
    Float(FloatType),
    /// A sum of products. Tuples are data too.
    Data(DataId),
    Function(Arc<Signature>),
    /// Mutable, of fixed length, and shared by reference.
    Array(Arc<Type>),
    /// The n-th type parameter of a generic function that is checked for all types. It has only equality.
    Opaque(u32),
    /// A set of memoized calls.
    Cache,
    Event,
    Buffer,
}

impl Type {
    pub const BIG: Type = Type::Int(IntType::Big);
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

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Signature {
    pub params: Vec<Type>,
    pub result: Type,
}
