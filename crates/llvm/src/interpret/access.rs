//! Loads, stores and copies.
//!
//! A pointer keeps its provenance in memory while it fills an aligned word. Whatever splits it, or reads it as an
//! integer, exposes its object instead. So a pointer that is copied byte by byte still works, and is checked less.

use dashu::integer::UBig;

use super::memory::{Provenance, Spot};
use super::value::{Partial, ones};
use super::{Machine, Step, Value, undefined, unknown};
use crate::Type;

/// The most members of one array in a register.
const MAX_MEMBERS: u64 = 1 << 20;

impl Machine<'_> {
    /// Reads a value, or fails as the access would.
    #[inline]
    pub fn load(&mut self, pointer: &Value, ty: &Type, alignment: u64) -> Step<Value> {
        let size = self.size(ty);
        let spot = self.memory.locate(pointer, size, alignment, false)?;
        self.read(spot, ty, size as usize)
    }

    #[inline]
    pub(super) fn store(&mut self, pointer: &Value, value: &Value, ty: &Type, alignment: u64) -> Step<()> {
        let size = self.size(ty);
        let spot = self.memory.locate(pointer, size, alignment, true)?;
        self.write(spot, value, ty, size as usize)
    }

    #[inline]
    fn size(&self, ty: &Type) -> u64 {
        match *ty {
            Type::Int(bits) => bits.div_ceil(8).into(),
            Type::Pointer(0) => self.word as u64,
            _ => self.layout.store_size(ty),
        }
    }

    /// The offset of each member, or `None` for a scalar and for a vector of lanes that share bytes.
    pub(super) fn offsets<'t>(&self, ty: &'t Type) -> Step<Option<Vec<(&'t Type, usize)>>> {
        let (sequence, stride) = match ty {
            Type::Struct(structure) => {
                return Ok(Some(structure.fields.iter().map(|(ty, at)| (ty, *at as usize)).collect()));
            }
            Type::Array(array) => (array, self.layout.stride(&array.element)),
            Type::Vector(vector) if self.layout.bits(&vector.element).is_multiple_of(8) => {
                (vector, self.size(&vector.element))
            }
            _ => return Ok(None),
        };
        Ok(Some((0..members(ty)?).map(|index| (&sequence.element, index * stride as usize)).collect()))
    }

    #[inline]
    fn read(&mut self, spot: Spot, ty: &Type, size: usize) -> Step<Value> {
        let (Spot(slot, at), word) = (spot, self.word);
        let object = &self.memory.objects[slot];
        let is_whole = match *ty {
            Type::Int(bits) => bits.is_multiple_of(8) && bits <= 64,
            Type::Pointer(_) | Type::Float(_) => size <= 8,
            _ => false,
        };
        if !is_whole
            || self.layout.big_endian
            || !object.poison.is_empty()
            || little(&object.defined[at..at + size]) != mask(size)
        {
            return self.read_slowly(spot, ty, size);
        }
        let bits = little(&object.bytes[at..at + size]);
        Ok(match object.pointers.get(at / word) {
            None => Value::Bits(bits),
            Some(&provenance)
                if matches!(ty, Type::Pointer(_)) && provenance != Provenance::NONE && at % word == 0 =>
            {
                Value::Pointer(bits, provenance)
            }
            Some(_) => {
                self.expose_within(spot, size);
                Value::Bits(bits)
            }
        })
    }

    fn read_slowly(&mut self, spot: Spot, ty: &Type, size: usize) -> Step<Value> {
        let Spot(slot, at) = spot;
        if let Some(members) = self.offsets(ty)? {
            let read =
                |(ty, offset): (&Type, usize)| self.read(Spot(slot, at + offset), ty, self.size(ty) as usize);
            return members.into_iter().map(read).collect::<Step<_>>().map(Value::Members);
        }
        let (object, width) = (&self.memory.objects[slot], self.layout.bits(ty));
        let number = |bytes: &[u8]| {
            if self.layout.big_endian { UBig::from_be_bytes(bytes) } else { UBig::from_le_bytes(bytes) }
        };
        let (bits, defined) = (number(&object.bytes[at..at + size]), number(&object.defined[at..at + size]));
        let mut value =
            Partial { bits: bits & ones(width), undefined: (defined & ones(width)) ^ ones(width) }.into();
        if object.poison.get(at..at + size).is_some_and(|bytes| bytes.contains(&true)) {
            value = Value::Poison;
        }
        match (object.pointers.get(at / self.word), &value) {
            (Some(&provenance), &Value::Bits(address))
                if matches!(ty, Type::Pointer(_))
                    && provenance != Provenance::NONE
                    && at % self.word == 0 =>
            {
                return Ok(Value::Pointer(address, provenance));
            }
            _ => self.expose_within(spot, size),
        }
        Ok(if ty.lanes().is_some() { self.bitcast(&value, &Type::Int(width as u32), ty) } else { value })
    }

    /// Exposes each pointer that has a byte among these.
    pub(super) fn expose_within(&mut self, Spot(slot, at): Spot, size: usize) {
        for index in
            at / self.word..(at + size).div_ceil(self.word).min(self.memory.objects[slot].pointers.len())
        {
            self.memory.expose(self.memory.objects[slot].pointers[index]);
        }
    }

    /// Makes these bytes no part of a pointer, and no poison.
    #[inline]
    fn forget(&mut self, Spot(slot, at): Spot, size: usize) {
        let (word, end) = (self.word, at + size);
        if !self.memory.objects[slot].pointers.is_empty() && size > 0 {
            // The rest of a pointer that is overwritten in part may still be used, as a tagged pointer is.
            [at, end]
                .into_iter()
                .filter(|edge| edge % word != 0)
                .for_each(|edge| self.expose_within(Spot(slot, edge), 0));
            self.memory.objects[slot].pointers[at / word..end.div_ceil(word)].fill(Provenance::NONE);
        }
        if let Some(bytes) = self.memory.objects[slot].poison.get_mut(at..end) {
            bytes.fill(false);
        }
    }

    #[inline]
    pub(super) fn write(&mut self, spot: Spot, value: &Value, ty: &Type, size: usize) -> Step<()> {
        let Spot(slot, at) = spot;
        self.forget(spot, size);
        match value.small() {
            Some(bits) if size <= 8 && !self.layout.big_endian && ty.members().is_none() => {
                let object = &mut self.memory.objects[slot];
                put_little(&mut object.bytes[at..at + size], bits);
                put_little(&mut object.defined[at..at + size], u64::MAX);
            }
            _ => self.write_slowly(spot, value, ty, size)?,
        }
        if let Value::Pointer(_, provenance) = *value {
            self.attach(spot, size, provenance);
        }
        Ok(())
    }

    #[inline]
    fn attach(&mut self, Spot(slot, at): Spot, size: usize, provenance: Provenance) {
        if at % self.word != 0 || size != self.word {
            return self.memory.expose(provenance);
        }
        let object = &mut self.memory.objects[slot];
        object.pointers.resize(object.bytes.len().div_ceil(self.word), Provenance::NONE);
        object.pointers[at / self.word] = provenance;
    }

    fn write_slowly(&mut self, spot: Spot, value: &Value, ty: &Type, size: usize) -> Step<()> {
        let Spot(slot, at) = spot;
        if let Some(members) = self.offsets(ty)? {
            self.fill(spot, size, 0, 0);
            return members.into_iter().enumerate().try_for_each(|(index, (ty, offset))| {
                self.write(Spot(slot, at + offset), value.member(index), ty, self.size(ty) as usize)
            });
        }
        let whole = Type::Int(self.layout.bits(ty) as u32);
        let value = if ty.lanes().is_some() { self.bitcast(value, ty, &whole) } else { value.clone() };
        let object = &mut self.memory.objects[slot];
        let Some(Partial { bits, undefined }) = value.partial() else {
            object.poison.resize(object.bytes.len(), false);
            object.poison[at..at + size].fill(true);
            object.defined[at..at + size].fill(0);
            return Ok(());
        };
        for (number, bytes) in
            [(bits, &mut object.bytes), (undefined ^ ones(8 * size as u64), &mut object.defined)]
        {
            let mut own = number.to_le_bytes().into_vec();
            own.resize(size, 0);
            if self.layout.big_endian {
                own.reverse();
            }
            bytes[at..at + size].copy_from_slice(&own);
        }
        Ok(())
    }

    /// `defined` is the mask of each byte's defined bits.
    pub(super) fn fill(&mut self, spot: Spot, size: usize, byte: u8, defined: u8) {
        self.forget(spot, size);
        let (object, range) = (&mut self.memory.objects[spot.0], spot.1..spot.1 + size);
        object.bytes[range.clone()].fill(byte);
        object.defined[range].fill(defined);
    }

    /// Writes some bytes at a pointer.
    pub fn write_bytes(&mut self, pointer: &Value, bytes: &[u8]) -> Step<()> {
        if !bytes.is_empty() {
            let spot = self.memory.locate(pointer, bytes.len() as u64, 1, true)?;
            self.fill(spot, bytes.len(), 0, u8::MAX);
            self.memory.objects[spot.0].bytes[spot.1..][..bytes.len()].copy_from_slice(bytes);
        }
        Ok(())
    }

    /// Fails as a read would, and if any of the bytes is not defined.
    pub fn read_bytes(&self, pointer: &Value, size: u64) -> Step<&[u8]> {
        if size == 0 {
            return Ok(&[]);
        }
        let Spot(slot, at) = self.memory.locate(pointer, size, 1, false)?;
        let (object, range) = (&self.memory.objects[slot], at..at + size as usize);
        if object.defined[range.clone()].iter().any(|&mask| mask != u8::MAX) {
            return undefined(format!("a use of uninitialised bytes in {}", object.describe()));
        }
        Ok(&object.bytes[range])
    }

    /// Copies bytes as they are, with their provenance and their poison. Equal ranges do not count as overlapping.
    pub(super) fn copy(&mut self, to: &Value, from: &Value, size: u64, may_overlap: bool) -> Step<()> {
        if size == 0 {
            return Ok(());
        }
        let (source, target) =
            (self.memory.locate(from, size, 1, false)?, self.memory.locate(to, size, 1, true)?);
        let (size, word) = (size as usize, self.word);
        if !may_overlap && source.0 == target.0 && (1..size).contains(&source.1.abs_diff(target.1)) {
            return undefined("a copy between ranges that overlap");
        }
        let (range, old) = (source.1..source.1 + size, &self.memory.objects[source.0]);
        let poison =
            old.poison.get(range.clone()).filter(|bytes| bytes.contains(&true)).map(<[bool]>::to_vec);
        let mut pointers = std::mem::take(&mut self.copied_pointers);
        let words = old.pointers.iter().enumerate().take(range.end.div_ceil(word)).skip(range.start / word);
        pointers.extend(
            words.filter(|found| *found.1 != Provenance::NONE).map(|(index, &found)| (index * word, found)),
        );
        self.forget(target, size);
        match self.memory.objects.get_disjoint_mut([source.0, target.0]) {
            Ok([old, new]) => {
                new.bytes[target.1..][..size].copy_from_slice(&old.bytes[range.clone()]);
                new.defined[target.1..][..size].copy_from_slice(&old.defined[range.clone()]);
            }
            Err(_) => {
                self.memory.objects[source.0].bytes.copy_within(range.clone(), target.1);
                self.memory.objects[source.0].defined.copy_within(range.clone(), target.1);
            }
        }
        for (at, provenance) in pointers.drain(..) {
            match at >= range.start && at + word <= range.end {
                true => self.attach(Spot(target.0, target.1 + at - range.start), word, provenance),
                false => self.memory.expose(provenance),
            }
        }
        self.copied_pointers = pointers;
        if let Some(bytes) = poison {
            let new = &mut self.memory.objects[target.0];
            new.poison.resize(new.bytes.len(), false);
            new.poison[target.1..][..size].copy_from_slice(&bytes);
        }
        Ok(())
    }
}

/// How many members a value of this type has in a register.
pub fn members(ty: &Type) -> Step<usize> {
    match ty.members().unwrap_or(0) {
        count @ ..=MAX_MEMBERS => Ok(count as usize),
        _ => unknown(format!("a value of type `{ty}` is too large for a register")),
    }
}

#[inline]
fn mask(size: usize) -> u64 {
    u64::MAX >> (64 - 8 * size)
}

/// The common sizes are spelt out, since a copy of unknown length is a call.
#[inline]
fn little(bytes: &[u8]) -> u64 {
    match *bytes {
        [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        _ => bytes.iter().rev().fold(0, |high, &byte| high << 8 | u64::from(byte)),
    }
}

#[inline]
fn put_little(bytes: &mut [u8], bits: u64) {
    match bytes.len() {
        8 => bytes.copy_from_slice(&bits.to_le_bytes()),
        4 => bytes.copy_from_slice(&(bits as u32).to_le_bytes()),
        _ => bytes.iter_mut().zip(bits.to_le_bytes()).for_each(|(byte, new)| *byte = new),
    }
}
