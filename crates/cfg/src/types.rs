//! The types of slots, and the ranges of the machine integers.

use quod_math::Integer;
use quod_math::dashu::base::BitTest;

use crate::Sign;

/// What a slot holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// The one value of a statement.
    Unit,
    /// As a number it is an integer of one bit.
    Bool,
    /// An integer, which has no sign of its own.
    Int(IntType),
    /// An IEEE 754 number.
    Float(FloatType),
    /// An object in memory and an offset into it.
    Pointer,
    /// So many bytes, which can only be moved, as those of a `long double`.
    Bytes(u32),
    /// A reference to what is not in memory: data, a closure, an array, a cache, an event or a buffer.
    Reference,
}

impl Type {
    /// The type of integers with this width.
    pub const fn bits(width: u32) -> Type {
        Type::Int(IntType::Bits(width))
    }
}

/// The width of an integer. Whatever its width, its value is held as a signed number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum IntType {
    /// A machine integer of so many bits, at least one.
    Bits(u32),
    /// Unbounded.
    Big,
}

impl IntType {
    /// 32 bits.
    pub const I32: IntType = IntType::Bits(32);
    /// 64 bits.
    pub const I64: IntType = IntType::Bits(64);

    /// Its width, unless it is unbounded.
    pub fn bits(self) -> Option<usize> {
        if let IntType::Bits(bits) = self { Some(bits as usize) } else { None }
    }

    /// The least and the greatest value that it holds.
    pub fn range(self) -> Option<(Integer, Integer)> {
        self.range_as(Sign::Signed)
    }

    /// The least and the greatest number that its bits can stand for.
    pub fn range_as(self, sign: Sign) -> Option<(Integer, Integer)> {
        let half = Integer::ONE << (self.bits()? - 1);
        Some(match sign {
            Sign::Signed => (-&half, half - 1),
            Sign::Unsigned => (Integer::ZERO, half * 2 - 1),
        })
    }

    /// The value with the low bits of a number, in two's complement.
    pub fn wrap(self, number: Integer) -> Integer {
        match (self, i128::try_from(&number)) {
            (IntType::Big, _) => number,
            (IntType::Bits(bits @ ..=128), Ok(small)) => (small << (128 - bits) >> (128 - bits)).into(),
            (IntType::Bits(bits), _) => {
                let (bits, modulus) = (bits as usize, Integer::ONE << bits as usize);
                let low = number & (&modulus - Integer::ONE);
                if low.bit(bits - 1) { low - modulus } else { low }
            }
        }
    }

    /// The number that a value stands for.
    pub fn read(self, value: &Integer, sign: Sign) -> Integer {
        match (self.bits(), sign) {
            (Some(bits), Sign::Unsigned) if *value < Integer::ZERO => value + (Integer::ONE << bits),
            _ => value.clone(),
        }
    }
}

/// The format of a float.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum FloatType {
    /// `binary32`
    F32,
    /// `binary64`
    F64,
}
