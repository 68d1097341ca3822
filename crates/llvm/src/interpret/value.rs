//! The values of a run.

use std::rc::Rc;

use dashu::integer::UBig;

use super::memory::Provenance;

/// What a register holds. A float is its bits.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// A scalar whose bits are all defined, and fit. As a pointer, it can reach any object that was exposed.
    Bits(u64),
    /// An address, and the one object that it can reach.
    Pointer(u64, Provenance),
    /// A scalar that is poison.
    Poison,
    /// Any other scalar.
    Partial(Rc<Partial>),
    /// The lanes, the elements or the fields.
    Members(Rc<[Value]>),
}

/// A scalar of any width, some of whose bits may be undefined. Real code copies such bits, in padding and bit-fields.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Partial {
    /// With 0 for each undefined bit.
    pub bits: UBig,
    /// The mask of those.
    pub undefined: UBig,
}

/// The mask of the lowest `bits` bits.
pub fn ones(bits: u64) -> UBig {
    (UBig::ONE << bits as usize) - UBig::ONE
}

/// The bits of `value` that are not in `mask`.
pub fn without(value: &UBig, mask: &UBig) -> UBig {
    value ^ (value & mask)
}

impl From<Partial> for Value {
    fn from(Partial { bits, undefined }: Partial) -> Value {
        match u64::try_from(&bits) {
            Ok(small) if undefined.is_zero() => Value::Bits(small),
            _ => Value::Partial(Rc::new(Partial { bits: without(&bits, &undefined), undefined })),
        }
    }
}

impl From<UBig> for Value {
    fn from(bits: UBig) -> Value {
        Partial { bits, undefined: UBig::ZERO }.into()
    }
}

impl Value {
    /// A scalar with no defined bit.
    pub fn undefined(bits: u64) -> Value {
        Partial { bits: UBig::ZERO, undefined: ones(bits) }.into()
    }

    /// The bits of a small, defined scalar, or the address of a pointer.
    #[inline]
    pub fn small(&self) -> Option<u64> {
        if let Value::Bits(bits) | Value::Pointer(bits, _) = *self { Some(bits) } else { None }
    }

    /// The bits of a scalar that is not poison.
    pub fn partial(&self) -> Option<Partial> {
        match self {
            Value::Partial(partial) => Some((**partial).clone()),
            _ => self.small().map(|bits| Partial { bits: bits.into(), undefined: UBig::ZERO }),
        }
    }

    /// Whether no part of it is undefined or poison.
    pub fn is_defined(&self) -> bool {
        match self {
            Value::Bits(_) | Value::Pointer(..) => true,
            Value::Poison => false,
            Value::Partial(partial) => partial.undefined.is_zero(),
            Value::Members(members) => members.iter().all(Value::is_defined),
        }
    }

    /// One lane or member. A scalar stands for every lane.
    pub fn member(&self, index: usize) -> &Value {
        if let Value::Members(members) = self { members.get(index).unwrap_or(&Value::Poison) } else { self }
    }

    /// The same pointer, so many bytes on.
    pub fn offset(&self, bytes: u64) -> Value {
        match *self {
            Value::Bits(address) => Value::Bits(address.wrapping_add(bytes)),
            Value::Pointer(address, provenance) => Value::Pointer(address.wrapping_add(bytes), provenance),
            _ => self.clone(),
        }
    }

    /// What a message calls a value that is not defined.
    pub(super) fn flaw(&self) -> &'static str {
        if *self == Value::Poison { "poison" } else { "an uninitialised value" }
    }
}
