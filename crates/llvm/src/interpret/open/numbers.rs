//! Numbers that the source is free to choose: how far from 0 `memcmp`'s result is, and where its own objects lie.
//!
//! Undefined bits alone cannot say "not 0". So each length in bits is one choice, and the bits below the highest stay
//! undefined.

use dashu::integer::UBig;

use super::Open;
use crate::interpret::value::{ones, without};
use crate::interpret::{Machine, Partial, Value};

/// With more choices made than this, a number would leave too few for the rest of the run.
const MAX_CHOSEN: u32 = 2;

impl Open<'_> {
    /// Over all choices, this covers each number from `least` on that fits in `bits` bits.
    pub(super) fn choose_at_least(&mut self, least: u64, bits: u32) -> Partial {
        if self.chosen > MAX_CHOSEN {
            return Partial { bits: UBig::ZERO, undefined: ones(bits.into()) };
        }
        let shortest = (u64::BITS - least.leading_zeros()).min(bits);
        let digits = (bits - shortest + 1).next_power_of_two().ilog2();
        let extra: u32 = (0..digits).map(|digit| u32::from(self.choose()) << digit).sum();
        let all = ones((shortest + extra).min(bits).into());
        Partial { bits: &all ^ &all >> 1, undefined: all >> 1 }
    }
}

impl Machine<'_> {
    /// What the address of a pointer's object is a multiple of, wherever the source puts it.
    pub(super) fn sure_alignment(&mut self, pointer: &Value) -> u64 {
        match *pointer {
            Value::Pointer(_, provenance) if self.is_local(pointer) => self.local_alignment(provenance),
            _ => self.memory.find(pointer).map_or(1, |found| 1 << found.0.base.trailing_zeros().min(32)),
        }
    }

    /// `to - from`, for the starts of two live objects of which the source places one or both. They cannot overlap.
    pub(super) fn distance(&mut self, to: &Value, from: &Value) -> Option<Value> {
        let size = |pointer| {
            let (object, offset) = self.memory.find(pointer)?;
            (object.is_live && offset == 0 && !object.bytes.is_empty()).then_some(object.bytes.len() as u64)
        };
        let (sizes, bits) = ([size(from)?, size(to)?], 8 * self.word as u32);
        // A plain number lies in a local object only by chance.
        let mut is_in_object = |one: &Value| {
            matches!(one, Value::Pointer(..))
                || self.identity(one).is_some_and(|id| !self.world().objects[id].is_local)
        };
        if !is_in_object(to)
            || !is_in_object(from)
            || self.memory.provenance(to)?.1 == self.memory.provenance(from)?.1
        {
            return None;
        }
        let alignment = self.sure_alignment(to).min(self.sure_alignment(from));
        let is_negative = self.side().choose();
        // The complement of a negative distance is its magnitude less 1.
        let least = sizes[usize::from(is_negative)].max(alignment) - u64::from(is_negative);
        let mut distance = self.side().choose_at_least(least, bits - 1);
        if is_negative {
            distance.bits ^= ones(bits.into());
        }
        let low = UBig::from(alignment - 1);
        Some(
            Partial { bits: without(&distance.bits, &low), undefined: without(&distance.undefined, &low) }
                .into(),
        )
    }
}
