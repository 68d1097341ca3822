//! What each operation gives on one lane, defined by exact arithmetic.

pub mod float;
pub mod integer;

use dashu::integer::UBig;

/// A scalar's bits, or `None` for poison.
pub type Lane = Option<UBig>;

/// The behaviour is undefined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Undefined;

/// Why a choice is made. From `ZeroSign` on, an instruction makes the same choice for the same operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Choice {
    /// The bits of one use of `undef`.
    Undef,
    /// Which of its values a partly undef input takes.
    Member,
    /// What `freeze` makes of poison, or where an empty `alloca` lies.
    Frozen,
    /// The sign of a zero under `nsz`: of an operand, or with 3 of the result.
    ZeroSign(u8),
    /// Bit 0 is the sign, bit 1 leaves a signalling NaN as it is, and the next two name the operand
    /// whose payload is kept, from 1.
    Nan,
    /// Whether `fmuladd` fuses, or how `minnum` treats signalling NaNs.
    Latitude,
    /// Any other value that LLVM leaves open.
    Unspecified,
}
