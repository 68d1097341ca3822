//! The objects of compiled programs. The lanes that allocate together share one number, and each has its own bytes.
//!
//! Each byte has a tag, which tells whether it is uninitialised, or which part it is of what kind of value. A number is
//! a place in the table and a generation, so a pointer to an object that has gone finds nothing.

use quod_cfg::{Access, Base, Pointer, Program, Static};

use super::column::{LANES, Mask, Value, lanes, parts};
use crate::discrete::FUNCTIONS;
use crate::native::LARGEST_OBJECT;

const PLACES: u32 = 1 << 14;
const MOST_BYTES: usize = 24 << 20;

/// The tags of eight bytes of a number, of a pointer and of a real, and of the four of a real that is a `float`.
pub const NUMBER: u64 = 0x0101_0101_0101_0101;
pub const POINTER: u64 = 0x1817_1615_1413_1211;
pub const REAL: u64 = 0x2827_2625_2423_2221;
pub const SHORT_REAL: u64 = 0x3837_3631;

/// Whether bytes with these first and last tags hold no value in part.
pub fn are_whole(first: u8, last: u8) -> bool {
    first & 0xf <= 1 && (last <= 1 || last & 0xf == 8)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Local,
    /// With its allocator.
    Heap(u8),
    Static,
    Constant,
}

pub struct Object {
    number: u32,
    pub kind: Kind,
    /// The lanes that have it, and those that may use it just now. A static is used by none until it is loaded.
    pub exists: Mask,
    pub live: Mask,
    /// The lanes that may not write it.
    pub constant: Mask,
    /// From one lane's bytes to the next's. Eight spare ones follow each, so a word can be read at any of them.
    pub stride: usize,
    pub sizes: [u32; LANES],
    /// Of those of the lanes that have it.
    least_size: u32,
    pub bytes: Vec<u8>,
    pub tags: Vec<u8>,
    /// For every fourth byte, the ball of a real that starts there. Empty until there is one.
    pub balls: Vec<[u64; 2]>,
}

pub struct Objects {
    /// The statics come first.
    pub table: Vec<Object>,
    statics: usize,
    vacant: Vec<usize>,
    locals: Vec<usize>,
    bytes: usize,
}

pub fn pointer(pointer: Pointer) -> Option<Value> {
    match pointer.base {
        Base::Null => Some(Value::integer((pointer.offset as u64).into())),
        Base::Function(id) => Value::address(FUNCTIONS + id.0, pointer.offset),
        Base::Static(id) if id.0 < PLACES / 2 => Value::address(id.0, pointer.offset),
        Base::Static(_) | Base::Object(_) => None,
    }
}

#[inline(always)]
fn word_at(bytes: &[u8], at: usize) -> u64 {
    u64::from_le_bytes(bytes[at..at + 8].try_into().expect("it has eight bytes"))
}

/// The bits of so many bytes, from 1 to 8.
#[inline(always)]
pub fn bits_of_bytes(size: usize) -> u64 {
    u64::MAX >> (64 - 8 * size)
}

impl Object {
    fn new(number: u32, kind: Kind, size: u32, exists: Mask) -> Object {
        let (bytes, tags, balls) = Default::default();
        Object {
            number,
            kind,
            exists,
            live: 0,
            constant: if kind == Kind::Constant { Mask::MAX } else { 0 },
            stride: 0,
            sizes: [size; LANES],
            least_size: size,
            bytes,
            tags,
            balls,
        }
    }

    /// The bytes and their tags, as far as `bits` reach.
    #[inline(always)]
    pub fn read(&self, at: usize, bits: u64) -> [u64; 2] {
        [word_at(&self.bytes, at) & bits, word_at(&self.tags, at) & bits]
    }

    #[inline(always)]
    pub fn write(&mut self, at: usize, bits: u64, [word, tags]: [u64; 2]) {
        for (bytes, new) in [(&mut self.bytes, word), (&mut self.tags, tags)] {
            let merged = word_at(bytes, at) & !bits | new & bits;
            bytes[at..at + 8].copy_from_slice(&merged.to_le_bytes());
        }
    }

    pub fn balls_mut(&mut self) -> &mut [[u64; 2]] {
        if self.balls.len() < self.tags.len() / 4 {
            self.balls.resize(self.tags.len() / 4, [0; 2]);
        }
        &mut self.balls
    }

    pub fn forget(&mut self, lane: usize) {
        self.tags[lane * self.stride..][..self.stride].fill(0);
    }

    fn fill_from(&mut self, source: &Static) {
        let size = source.size as usize;
        self.bytes[..source.bytes.len()].copy_from_slice(&source.bytes);
        self.bytes[source.bytes.len()..size].fill(0);
        self.tags[..size].fill(NUMBER as u8);
        for &(at, address) in &source.pointers {
            let pair = match pointer(address) {
                Some(Value::Address(word)) => [word, POINTER],
                Some(Value::Number([word, _])) => [word, NUMBER],
                _ => [0, u64::MAX],
            };
            self.write(at as usize, u64::MAX, pair);
        }
        for start in (1..LANES).map(|lane| lane * self.stride).filter(|&start| start > 0) {
            [&mut self.bytes, &mut self.tags].into_iter().for_each(|it| it.copy_within(..size, start));
        }
    }
}

impl Objects {
    pub fn new(program: &Program) -> Objects {
        let object = |(number, source): (u32, &Static)| {
            let is_known = !source.is_external && source.size <= LARGEST_OBJECT;
            let kind = if source.is_constant { Kind::Constant } else { Kind::Static };
            Object::new(number, kind, source.size as u32, if is_known { Mask::MAX } else { 0 })
        };
        let table: Vec<Object> = (0..PLACES / 2).zip(&program.statics).map(object).collect();
        Objects { statics: table.len(), table, vacant: vec![], locals: vec![], bytes: 0 }
    }

    /// For new runs. What has been allocated is kept for them.
    pub fn clear(&mut self) {
        for (place, object) in (0..).zip(&mut self.table) {
            match object.kind {
                Kind::Constant => {}
                Kind::Static => object.live = 0,
                Kind::Local | Kind::Heap(_) => (object.number, object.exists, object.live) = (place, 0, 0),
            }
        }
        self.vacant.clear();
        self.vacant.extend((self.statics..self.table.len()).rev());
    }

    /// False if there is no room.
    fn reserve(&mut self, place: usize, size: usize, is_shared: bool) -> bool {
        let (object, stride) = (&mut self.table[place], size.next_multiple_of(8) + 8);
        let length = if is_shared { stride } else { LANES * stride };
        let growth = length.saturating_sub(object.bytes.len());
        if self.bytes + growth > MOST_BYTES {
            return false;
        }
        self.bytes += growth;
        [&mut object.bytes, &mut object.tags].into_iter().for_each(|it| it.resize(it.len() + growth, 0));
        object.stride = if is_shared { 0 } else { stride };
        true
    }

    /// The address of new objects, whose sizes are at most [`LARGEST_OBJECT`].
    pub fn allocate(&mut self, mask: Mask, kind: Kind, size: impl Fn(usize) -> u64) -> Option<u64> {
        if self.vacant.is_empty() && self.table.len() < PLACES as usize {
            self.vacant.push(self.table.len());
            self.table.push(Object::new(self.table.len() as u32, kind, 0, 0));
        }
        let (&place, mut least, mut largest) = (self.vacant.last()?, u64::MAX, 0);
        for lane in lanes(mask) {
            self.table[place].sizes[lane] = size(lane) as u32;
            (least, largest) = (least.min(size(lane)), largest.max(size(lane)));
        }
        self.reserve(place, largest as usize, false).then_some(())?;
        self.vacant.pop();
        self.locals.extend((kind == Kind::Local).then_some(place));
        let object = &mut self.table[place];
        (object.kind, object.exists, object.live, object.least_size) = (kind, mask, mask, least as u32);
        object.constant = 0;
        if object.stride <= 32 && mask.count_ones() > 4 {
            object.tags[..LANES * object.stride].fill(0);
        } else {
            lanes(mask).for_each(|lane| object.forget(lane));
        }
        Some(u64::from(object.number) << 32)
    }

    pub fn free(&mut self, place: usize, mask: Mask) {
        let object = &mut self.table[place];
        (object.exists, object.live) = (object.exists & !mask, object.live & !mask);
        if object.exists == 0 && object.number + PLACES < FUNCTIONS {
            object.number += PLACES;
            self.vacant.push(place);
        }
    }

    /// How many locals the calls under way have.
    pub fn locals(&self) -> usize {
        self.locals.len()
    }

    pub fn free_locals(&mut self, kept: usize) {
        while let Some(place) = self.locals.get(kept..).and_then(<[usize]>::last).copied() {
            self.locals.pop();
            self.free(place, Mask::MAX);
        }
    }

    /// The place of the object that a lane's address points into, if the lane has it.
    #[inline(always)]
    pub fn find(&self, address: u64, lane: usize) -> Option<usize> {
        let (number, _) = parts(address);
        let place = (number % PLACES) as usize;
        self.table.get(place).filter(|it| it.number == number && it.exists >> lane & 1 == 1).map(|_| place)
    }

    /// Whether a lane's address points into an object whose life has ended.
    pub fn has_ended(&self, address: u64, lane: usize) -> bool {
        (self.statics..FUNCTIONS as usize).contains(&(parts(address).0 as usize))
            && self.find(address, lane).is_none_or(|place| self.table[place].live >> lane & 1 == 0)
    }

    /// The place of the object that holds so many bytes at an address, and where they start.
    #[inline(always)]
    pub fn locate(&self, address: u64, lane: usize, access: Access, size: u64) -> Option<(usize, usize)> {
        let (place, start) = self.holding(address, 1 << lane, access, size, |object| object.sizes[lane])?;
        Some((place, lane * self.table[place].stride + start))
    }

    /// The same for all lanes of a mask at once, with the start among each one's own bytes.
    #[inline(always)]
    pub fn locate_all(&self, address: u64, mask: Mask, access: Access, size: u64) -> Option<(usize, usize)> {
        self.holding(address, mask, access, size, |object| object.least_size)
    }

    #[inline(always)]
    fn holding(
        &self,
        address: u64,
        mask: Mask,
        access: Access,
        size: u64,
        room: impl Fn(&Object) -> u32,
    ) -> Option<(usize, usize)> {
        let (number, offset) = parts(address);
        let (place, start) = ((number % PLACES) as usize, (offset as u64).wrapping_add(access.offset));
        let object = self.table.get(place)?;
        let is_allowed = (object.number == number)
            & (mask & !object.live == 0)
            & (start.saturating_add(size) <= room(object).into())
            & (offset as u64 & access.alignment.saturating_sub(1) == 0);
        is_allowed.then_some((place, start as usize))
    }

    /// Loads the static that an address points into, if that has not been done. Tells whether the object is known.
    #[cold]
    pub fn load(&mut self, address: u64, program: &Program, work: &mut u64) -> bool {
        let place = parts(address).0 as usize;
        if place >= self.statics || self.table[place].live != 0 {
            return true;
        }
        let source = &program.statics[place];
        let is_known =
            self.table[place].exists != 0 && self.reserve(place, source.size as usize, source.is_constant);
        if is_known {
            self.table[place].fill_from(source);
            self.table[place].live = Mask::MAX;
            *work += self.table[place].bytes.len() as u64 / 8;
        }
        is_known
    }
}
