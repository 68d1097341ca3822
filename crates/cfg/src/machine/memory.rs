//! Objects: their lives, their bounds and their addresses.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Machine;
use super::cells::Cells;
use crate::{Base, FunctionId, Pointer, Program, Static, StaticId, Type, Value};

/// The upper half of an address tells the object, and the lower half the offset.
const OFFSET_BITS: u32 = 32;
const MAX_OBJECTS: u32 = 1 << 29;
const BYTES_OF_A_FUNCTION: i64 = 16;

/// The objects that a run has made, and the statics that it has written. Those that have gone do not tell two apart.
#[derive(Clone, Debug, Default, Eq)]
pub struct Memory {
    objects: BTreeMap<Base, Arc<Object>>,
    /// No number is used twice, so a pointer to an object that has gone stays dead.
    made: u32,
}

impl PartialEq for Memory {
    fn eq(&self, other: &Memory) -> bool {
        self.objects == other.objects
    }
}

impl std::hash::Hash for Memory {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.objects.hash(state);
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Object {
    size: u64,
    kind: Kind,
    cells: Cells,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Kind {
    Local { is_live: bool },
    Heap,
    Static { is_constant: bool },
}

/// Why memory could not be used.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The program is at fault, as in [`FailureKind::BadAccess`](crate::FailureKind::BadAccess).
    BadAccess,
    /// The interpreter cannot tell what happens, for this reason.
    Unknown(String),
}

impl Object {
    fn loaded(program: &Program, object: &Static) -> Object {
        let mut cells = Cells::filled(0, object.size);
        cells.write(program, 0, object.bytes.len() as u64, &Cells::of_bytes(&object.bytes));
        for &(at, pointer) in &object.pointers {
            cells.store(
                program,
                at,
                (program.pointer_bits / 8).into(),
                Type::Pointer,
                &Value::Pointer(pointer),
            );
        }
        Object { size: object.size, kind: Kind::Static { is_constant: object.is_constant }, cells }
    }
}

/// Where a pointer would point if objects lay far apart.
pub(super) fn address(pointer: Pointer) -> i64 {
    let start = match pointer.base {
        Base::Null => 0,
        Base::Function(id) => (1 << OFFSET_BITS) + i64::from(id.0) * BYTES_OF_A_FUNCTION,
        Base::Static(id) => (2 + 2 * i64::from(id.0)) << OFFSET_BITS,
        Base::Object(number) => (3 + 2 * i64::from(number)) << OFFSET_BITS,
    };
    start.wrapping_add(pointer.offset)
}

/// The pointer with this address.
pub(super) fn pointer_at(program: &Program, address: i64) -> Pointer {
    let (upper, offset) = ((address >> OFFSET_BITS) as u32, address & ((1 << OFFSET_BITS) - 1));
    let (base, offset) = match (upper, (offset / BYTES_OF_A_FUNCTION) as u32) {
        (1, id) if (id as usize) < program.functions.len() => {
            (Base::Function(FunctionId(id)), offset % BYTES_OF_A_FUNCTION)
        }
        (2.., _) if upper % 2 == 1 && upper / 2 <= MAX_OBJECTS => (Base::Object(upper / 2 - 1), offset),
        (2.., _) if upper / 2 <= program.statics.len() as u32 => {
            (Base::Static(StaticId(upper / 2 - 1)), offset)
        }
        _ => (Base::Null, address),
    };
    Pointer { base, offset }
}

impl Memory {
    /// A new block on the heap, with no contents.
    pub fn allocate(&mut self, size: u64) -> Result<Pointer, Fault> {
        self.add(size, Kind::Heap).map(|number| Pointer { base: Base::Object(number), offset: 0 })
    }

    /// Ends the life of a block on the heap.
    pub fn free(&mut self, block: Pointer) -> Result<(), Fault> {
        let is_block =
            block.offset == 0 && self.objects.get(&block.base).is_some_and(|it| it.kind == Kind::Heap);
        is_block.then(|| _ = self.objects.remove(&block.base)).ok_or(Fault::BadAccess)
    }

    /// The value of a type that can be in memory.
    pub fn load(&self, machine: &Machine, pointer: Pointer, ty: Type) -> Result<Value, Fault> {
        let size = machine.program.size_of(ty).ok_or(Fault::BadAccess)?;
        Ok(self.find(machine, pointer, size)?.cells.load(&machine.program, pointer.offset as u64, size, ty))
    }

    /// Writes a value of a type that can be in memory.
    pub fn store(
        &mut self,
        machine: &Machine,
        pointer: Pointer,
        ty: Type,
        value: &Value,
    ) -> Result<(), Fault> {
        let size = machine.program.size_of(ty).ok_or(Fault::BadAccess)?;
        self.cells_mut(machine, pointer, size)?.store(
            &machine.program,
            pointer.offset as u64,
            size,
            ty,
            value,
        );
        Ok(())
    }

    /// Copies bytes as they are, defined or not, and gives the number of cells that they make. The ranges may overlap.
    pub fn copy(&mut self, machine: &Machine, to: Pointer, from: Pointer, size: u64) -> Result<usize, Fault> {
        if size == 0 {
            return Ok(0);
        }
        let cells = self.find(machine, from, size)?.cells.read(&machine.program, from.offset as u64, size);
        self.cells_mut(machine, to, size)?.write(&machine.program, to.offset as u64, size, &cells);
        Ok(cells.count())
    }

    /// Writes one byte so many times, or leaves the range undefined.
    pub fn fill(&mut self, machine: &Machine, to: Pointer, byte: Option<u8>, size: u64) -> Result<(), Fault> {
        if size > 0 {
            let cells = byte.map(|byte| Cells::filled(byte, size)).unwrap_or_default();
            self.cells_mut(machine, to, size)?.write(&machine.program, to.offset as u64, size, &cells);
        }
        Ok(())
    }

    /// The bytes of an object, unless it has gone or its size is not known.
    pub fn size(&self, machine: &Machine, base: Base) -> Option<u64> {
        match base {
            Base::Static(id) => Some(&machine.program[id]).filter(|it| !it.is_external).map(|it| it.size),
            _ => self.objects.get(&base).map(|object| object.size),
        }
    }

    pub(super) fn add_local(&mut self, size: u64) -> Result<u32, Fault> {
        self.add(size, Kind::Local { is_live: true })
    }

    pub(super) fn remove(&mut self, number: u32) {
        self.objects.remove(&Base::Object(number));
    }

    /// It does nothing to an object that is not local.
    pub(super) fn set_lifetime(&mut self, base: Base, is_live: bool) {
        if let Some(object) = self.objects.get_mut(&base).filter(|it| matches!(it.kind, Kind::Local { .. })) {
            *object = Arc::new(Object {
                size: object.size,
                kind: Kind::Local { is_live },
                cells: Cells::default(),
            });
        }
    }

    pub(super) fn heap_bytes(&self) -> usize {
        const BYTES_OF_A_CELL: usize = 100;
        self.objects.values().map(|object| (2 + object.cells.count()) * BYTES_OF_A_CELL).sum()
    }

    fn add(&mut self, size: u64, kind: Kind) -> Result<u32, Fault> {
        if size >> OFFSET_BITS > 0 || self.made == MAX_OBJECTS {
            return Err(Fault::Unknown(format!(
                "an object takes 4 GB or more, or there have been {MAX_OBJECTS}"
            )));
        }
        self.objects
            .insert(Base::Object(self.made), Arc::new(Object { size, kind, cells: Cells::default() }));
        self.made += 1;
        Ok(self.made - 1)
    }

    /// The live object that holds so many bytes at a pointer.
    fn find<'a>(&'a self, machine: &'a Machine, pointer: Pointer, size: u64) -> Result<&'a Object, Fault> {
        let program = &machine.program;
        let object = match (self.objects.get(&pointer.base), pointer.base) {
            (Some(object), _) => &**object,
            (None, Base::Static(id)) if program[id].is_external => {
                return Err(Fault::Unknown(format!("the contents of `{}` are not known", program[id].name)));
            }
            (None, Base::Static(id)) => {
                machine.statics[id.index()].get_or_init(|| Object::loaded(program, &program[id]))
            }
            _ => return Err(Fault::BadAccess),
        };
        let end = u64::try_from(pointer.offset).ok().and_then(|offset| offset.checked_add(size));
        let is_allowed =
            end.is_some_and(|end| end <= object.size) && object.kind != Kind::Local { is_live: false };
        is_allowed.then_some(object).ok_or(Fault::BadAccess)
    }

    fn cells_mut(&mut self, machine: &Machine, pointer: Pointer, size: u64) -> Result<&mut Cells, Fault> {
        let object = self.find(machine, pointer, size)?;
        if object.kind == (Kind::Static { is_constant: true }) {
            return Err(Fault::BadAccess);
        }
        let object = self.objects.entry(pointer.base).or_insert_with(|| {
            let Base::Static(id) = pointer.base else {
                unreachable!("any other object that is found is here")
            };
            Object::loaded(&machine.program, &machine.program[id]).into()
        });
        Ok(&mut Arc::make_mut(object).cells)
    }
}
