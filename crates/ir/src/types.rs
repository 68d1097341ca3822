//! Types, and the ranges of the machine integers.

use std::sync::Arc;

use quod_math::Integer;

use crate::DataId;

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
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Signature {
    pub params: Vec<Type>,
    pub result: Type,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum IntType {
    I32,
    I64,
    /// Unbounded.
    Big,
}

impl IntType {
    pub fn bits(self) -> Option<usize> {
        match self {
            IntType::I32 => Some(32),
            IntType::I64 => Some(64),
            IntType::Big => None,
        }
    }

    /// The least and the greatest value.
    pub fn range(self) -> Option<(Integer, Integer)> {
        let half = Integer::ONE << (self.bits()? - 1);
        Some((-&half, half - 1))
    }

    /// Two's complement wrap-around.
    pub fn wrap(self, value: Integer) -> Integer {
        match (self, i128::try_from(&value)) {
            (IntType::Big, _) => value,
            (IntType::I32, Ok(small)) => (small as i32).into(),
            (IntType::I64, Ok(small)) => (small as i64).into(),
            (_, Err(_)) => self.wrap(value & Integer::from(u64::MAX)),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum FloatType {
    F32,
    F64,
}
