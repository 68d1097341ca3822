//! Operands: the values that instructions take, and that initialise globals.

use dashu::integer::UBig;

use crate::{GlobalId, Instruction, LocalId, Metadata, Type};

/// A value with its type.
#[derive(Clone, Debug)]
pub struct Operand {
    /// Its type.
    pub ty: Type,
    /// What it is.
    pub value: Value,
}

/// A register or a constant.
#[derive(Clone, Debug)]
pub enum Value {
    /// A parameter, or the result of an instruction.
    Local(LocalId),
    /// The bits of an integer, a float or a null pointer, if they fit.
    Bits(u64),
    /// Bits that do not fit a `u64`.
    Wide(Box<UBig>),
    /// The address of a function or a variable.
    Global(GlobalId),
    /// `zeroinitializer`, of a vector or an aggregate.
    Zero,
    /// Any bits, anew at each use.
    Undef,
    /// The result of a broken promise, which spreads to whatever uses it.
    Poison,
    /// An array of `i8`.
    Bytes(Box<[u8]>),
    /// The lanes, the elements or the fields.
    Members(Box<[Operand]>),
    /// A vector with this in each lane.
    Splat(Box<Operand>),
    /// An instruction on constants.
    Expression(Box<Instruction>),
    /// The address of the block with this label, in this function.
    BlockAddress(Box<(GlobalId, Box<str>)>),
    /// An argument of an intrinsic.
    Metadata(Box<Metadata>),
}

impl Operand {
    /// Its bits, if it is a scalar literal whose bits fit.
    pub fn literal(&self) -> Option<u64> {
        if let Value::Bits(bits) = self.value { Some(bits) } else { None }
    }

    /// The register that it names, if it is no constant.
    pub fn local(&self) -> Option<LocalId> {
        if let Value::Local(local) = self.value { Some(local) } else { None }
    }
}

impl From<UBig> for Value {
    fn from(bits: UBig) -> Value {
        u64::try_from(&bits).map_or_else(|_| Value::Wide(Box::new(bits)), Value::Bits)
    }
}
