//! Objects, their lives, and which of them a pointer may reach.
//!
//! No address is used twice, and objects do not touch, so an address tells at most one object.

use std::collections::BTreeMap;

use super::{Step, Value, undefined, unknown};
use crate::{BlockId, Symbol};

/// One object. A slot is used again once its object has gone, and then has another generation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(C, packed(2))]
pub struct Provenance {
    pub(super) slot: u32,
    generation: u16,
}

impl Provenance {
    /// Slot 0 holds no object.
    pub(super) const NONE: Provenance = Provenance { slot: 0, generation: 0 };
}

/// Which function must free a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Allocator {
    Malloc,
    New,
    NewArray,
    Rust,
}

/// What an object is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin<'p> {
    /// With the name of its `alloca`.
    Stack(&'p str),
    Heap(Allocator),
    /// With its symbol.
    Global(&'p str),
    /// A variable that no module defines.
    External(&'p str),
    Function(Symbol),
    Label(Symbol, BlockId),
}

pub struct Object<'p> {
    pub base: u64,
    /// What it was made with.
    pub alignment: u64,
    pub origin: Origin<'p>,
    generation: u16,
    /// False outside the lifetime of a local.
    pub is_live: bool,
    pub is_writable: bool,
    /// The size of an element, if it was made as an array, and else 0.
    pub stride: u64,
    is_exposed: bool,
    pub bytes: Vec<u8>,
    /// The mask of each byte's defined bits.
    pub defined: Vec<u8>,
    /// For each aligned word, the provenance of the pointer that fills it. Empty until one is stored.
    pub pointers: Vec<Provenance>,
    /// For each byte. Empty until poison is stored.
    pub poison: Vec<bool>,
}

/// Where an access lands: a slot, and an offset in its object.
#[derive(Clone, Copy)]
pub struct Spot(pub usize, pub usize);

pub struct Memory<'p> {
    pub objects: Vec<Object<'p>>,
    /// The slots to use again, of the stack and of the heap. They are kept apart so that a stale pointer tells which.
    free: [Vec<u32>; 2],
    /// By base.
    exposed: BTreeMap<u64, Provenance>,
    pub next_address: u64,
    last_address: u64,
    /// The most bytes of one object.
    largest: u64,
}

/// Faults below it are taken for uses of a null pointer.
const FIRST_ADDRESS: u64 = 1 << 16;
const GAP: u64 = 16;

impl<'p> Memory<'p> {
    pub fn new(pointer_bits: u64, largest: u64) -> Memory<'p> {
        let last_address = u64::MAX >> (65 - pointer_bits);
        let (objects, free, exposed) =
            (vec![Object::new(Origin::External(""))], Default::default(), BTreeMap::new());
        Memory { objects, free, exposed, next_address: FIRST_ADDRESS, last_address, largest }
    }

    /// A pointer to `size` undefined bytes.
    pub fn allocate(&mut self, size: u64, alignment: u64, origin: Origin<'p>) -> Step<Value> {
        if size > self.largest {
            return unknown(format!(
                "an object of {size} bytes is past the memory limit; raise it with --memory"
            ));
        }
        let base = self.next_address.next_multiple_of(alignment.max(GAP));
        self.next_address = base + size + GAP;
        if self.next_address > self.last_address {
            return unknown("the run has used up the machine's addresses");
        }
        let reused = match origin {
            Origin::Stack(_) => self.free[0].pop(),
            Origin::Heap(_) => self.free[1].pop(),
            _ => None,
        };
        let slot = reused.unwrap_or_else(|| {
            self.objects.push(Object::new(origin));
            self.objects.len() as u32 - 1
        });
        let object = &mut self.objects[slot as usize];
        (object.base, object.origin, object.is_live, object.is_writable) = (base, origin, true, true);
        (object.stride, object.alignment) = (0, alignment);
        for bytes in [&mut object.bytes, &mut object.defined] {
            // Fresh zeros cost nothing until they are touched.
            if bytes.capacity() < size as usize {
                *bytes = vec![0; size as usize]
            } else {
                bytes.resize(size as usize, 0)
            }
        }
        Ok(Value::Pointer(base, Provenance { slot, generation: object.generation }))
    }

    pub fn mark_array(&mut self, pointer: &Value, stride: u64) {
        if let Value::Pointer(_, provenance) = *pointer {
            self.objects[provenance.slot as usize].stride = stride;
        }
    }

    pub fn release(&mut self, provenance: Provenance) {
        const KEPT_BYTES: usize = 1024;
        let object = &mut self.objects[provenance.slot as usize];
        if std::mem::take(&mut object.is_exposed) {
            self.exposed.remove(&object.base);
        }
        if object.bytes.capacity() > KEPT_BYTES {
            *object = Object { generation: object.generation, ..Object::new(object.origin) };
        }
        object.bytes.clear();
        object.defined.clear();
        object.pointers.clear();
        object.poison.clear();
        object.generation += 1;
        if object.generation < u16::MAX {
            self.free[usize::from(matches!(object.origin, Origin::Heap(_)))].push(provenance.slot);
        }
    }

    /// `None` once the object has gone.
    #[inline]
    pub fn object(&self, provenance: Provenance) -> Option<&Object<'p>> {
        Some(&self.objects[provenance.slot as usize])
            .filter(|object| object.generation == provenance.generation)
    }

    pub fn object_mut(&mut self, provenance: Provenance) -> Option<&mut Object<'p>> {
        Some(&mut self.objects[provenance.slot as usize])
            .filter(|object| object.generation == provenance.generation)
    }

    /// From now on, an integer that is an address in the object can reach it.
    pub fn expose(&mut self, provenance: Provenance) {
        if let Some(object) =
            self.object_mut(provenance).filter(|object| !object.is_exposed && object.base != 0)
        {
            object.is_exposed = true;
            let base = object.base;
            self.exposed.insert(base, provenance);
        }
    }

    /// The address, and the object that it may reach.
    #[inline]
    pub fn provenance(&self, pointer: &Value) -> Option<(u64, Provenance)> {
        match *pointer {
            Value::Pointer(address, provenance) => Some((address, provenance)),
            Value::Bits(address) => {
                let (base, &provenance) = self.exposed.range(..=address).next_back()?;
                (address - base <= self.object(provenance)?.bytes.len() as u64)
                    .then_some((address, provenance))
            }
            _ => None,
        }
    }

    /// The object that a pointer may reach, and its offset there.
    pub fn find(&self, pointer: &Value) -> Option<(&Object<'p>, u64)> {
        let (address, provenance) = self.provenance(pointer)?;
        self.object(provenance).map(|object| (object, address.wrapping_sub(object.base)))
    }

    /// Fails unless the access is defined.
    #[inline]
    pub fn locate(&self, pointer: &Value, size: u64, alignment: u64, writes: bool) -> Step<Spot> {
        if let Some((address, provenance)) = self.provenance(pointer)
            && let Some(object) = self.object(provenance)
            && let offset = address.wrapping_sub(object.base)
            && offset.checked_add(size).is_some_and(|end| end <= object.bytes.len() as u64)
            && object.is_live
            && (object.is_writable || !writes)
            && address & (alignment - 1) == 0
        {
            return Ok(Spot(provenance.slot as usize, offset as usize));
        }
        self.fault(pointer, size, alignment, writes)
    }

    #[cold]
    fn fault(&self, pointer: &Value, size: u64, alignment: u64, writes: bool) -> Step<Spot> {
        let access = format!("a {} of {}", if writes { "write" } else { "read" }, bytes(size));
        let Some((address, provenance)) = self.provenance(pointer) else {
            return undefined(match pointer.small() {
                Some(..FIRST_ADDRESS) => format!("{access} through a null pointer"),
                Some(_) => format!("{access} through a pointer to no object"),
                None => format!("{access} through {}", pointer.flaw()),
            });
        };
        let Some(object) = self.object(provenance) else {
            return undefined(format!("{access} in {}", self.gone(provenance)));
        };
        let (offset, name) = (address.wrapping_sub(object.base) as i64, object.describe());
        undefined(match object.origin {
            Origin::External(name) => {
                return unknown(format!("`{}` is not defined in the inputs", crate::debug::demangle(name)));
            }
            _ if !object.is_live => format!("{access} in {name}, which is out of scope"),
            _ if offset < 0 || (offset as u64).saturating_add(size) > object.bytes.len() as u64 => {
                format!("{access} at offset {offset} of {name}")
            }
            _ if writes && !object.is_writable => format!("{access} in {name}, which is constant"),
            _ => format!("{access} at an address that is not a multiple of {alignment}"),
        })
    }

    /// What a message calls an object that has gone.
    pub fn gone(&self, provenance: Provenance) -> &'static str {
        match self.objects[provenance.slot as usize].origin {
            Origin::Heap(_) => "memory that was freed",
            _ => "a local variable of a call that has returned",
        }
    }
}

pub fn bytes(count: u64) -> String {
    format!("{count} byte{}", if count == 1 { "" } else { "s" })
}

impl<'p> Object<'p> {
    fn new(origin: Origin<'p>) -> Object<'p> {
        let (bytes, defined, pointers, poison) = Default::default();
        let (is_live, is_writable, is_exposed) = Default::default();
        Object {
            base: 0,
            alignment: 1,
            stride: 0,
            origin,
            generation: 0,
            is_live,
            is_writable,
            is_exposed,
            bytes,
            defined,
            pointers,
            poison,
        }
    }

    /// As in "`buffer`, which has 8 bytes".
    pub fn describe(&self) -> String {
        let is_named = |name: &str| name.starts_with(char::is_alphabetic) && !name.starts_with("alloc_");
        let name = match self.origin {
            Origin::Stack(name) if name.trim_end_matches(|c: char| c.is_ascii_digit()) == "vla" => {
                "an array of variable length".into()
            }
            // Compilers put a suffix after the source's name, or a function's name before it.
            Origin::Stack(name) if is_named(name) => format!("`{}`", name.split('.').next().unwrap_or(name)),
            Origin::Stack(_) => "a temporary".into(),
            Origin::Heap(_) => "a block on the heap".into(),
            Origin::Global(name) if is_named(name) || name.starts_with("_Z") || name.starts_with("_R") => {
                format!("`{}`", crate::debug::demangle(name))
            }
            Origin::Global(_) | Origin::External(_) => "a literal".into(),
            Origin::Function(_) | Origin::Label(..) => return "code".into(),
        };
        format!("{name} ({})", bytes(self.bytes.len() as u64))
    }
}
