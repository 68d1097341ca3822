//! The flat memory of rules. Stores are kept as a log, so that a stored undef is chosen again
//! by each load.

use std::collections::BTreeMap;

use dashu::integer::{IBig, UBig};
use quod_llvm::op::Op;
use quod_llvm::semantics::Choice;

use super::{InputLane, Lane, Machine, Undefined, Value, integer};
use crate::ir::{Base, Site, ValueId};

/// A byte of the memory that both sides start with.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cell {
    /// Its value.
    pub bits: u8,
    /// Whether it is poison, whatever its bits.
    pub is_poison: bool,
    /// Whether it belongs to an object outside the rule.
    pub is_mapped: bool,
    /// Whether a `store` may change it.
    pub is_writable: bool,
}

/// A missing byte is not mapped.
pub type Heap = BTreeMap<u64, Cell>;

pub(super) struct Allocation {
    id: ValueId,
    start: u64,
    size: u64,
}

impl Allocation {
    fn holds(&self, address: u64) -> bool {
        address.wrapping_sub(self.start) < self.size
    }
}

#[derive(Clone, Copy)]
pub(super) struct Stored {
    id: ValueId,
    address: u64,
}

fn address_of(value: &Value) -> u64 {
    value[0].as_ref().and_then(|bits| bits.try_into().ok()).unwrap_or(0)
}

impl Machine<'_> {
    pub(super) fn access(&mut self, id: ValueId, site: Site) -> Result<Value, Undefined> {
        let (instruction, ty) = (&self.function.instructions[id], self.type_of(id));
        let operand =
            |this: &mut Self, index: usize| this.value(instruction.args[index], site.operand(id, index));
        let first = operand(self, 0);
        match instruction.op {
            Op::Alloca(alignment) => {
                let size = address_of(&first)
                    .wrapping_mul(ty.inner().stride(self.world.layout.max_alignment).into());
                if size == 0 {
                    // Any address that is aligned and not null.
                    let (picked, step) =
                        (self.choose(site, id, 0, Choice::Frozen, ty.bits()), UBig::from(alignment));
                    return Ok(vec![Some((picked / &step).max(UBig::ONE) * step)]);
                }
                let address = operand(self, 1);
                self.allocations.push(Allocation { id, start: address_of(&address), size });
                Ok(address)
            }
            Op::Store(alignment) => {
                self.check(id, address_of(&first), self.type_of(instruction.args[1]).bytes(), alignment)?;
                self.stores.push(Stored { id, address: address_of(&first) });
                Ok(vec![])
            }
            Op::Load(alignment) => {
                self.check(id, address_of(&first), ty.bytes(), alignment)?;
                let mut offsets = 0..;
                let lanes = ty.lanes().into_iter().map(|lane| {
                    let offsets = offsets.by_ref().take(lane.bits().div_ceil(8) as usize);
                    let mut bytes: Vec<Lane> = offsets
                        .map(|offset| self.byte(id, site, address_of(&first) + offset, offset as usize))
                        .collect();
                    if self.world.layout.big_endian {
                        bytes.reverse();
                    }
                    let whole =
                        bytes.into_iter().rev().try_fold(UBig::ZERO, |high, byte| Some(high << 8 | byte?));
                    whole.map(|whole| integer::wrap(whole.into(), lane.bits()))
                });
                Ok(lanes.collect())
            }
            _ => {
                let (mut address, mut element) =
                    (first[0].clone().map(IBig::from), self.type_of(instruction.args[0]));
                for (index, &arg) in instruction.args.iter().enumerate().skip(1) {
                    element = element.inner();
                    let steps = operand(self, index)
                        .remove(0)
                        .map(|steps| integer::signed(&steps, self.type_of(arg).bits()));
                    let stride = element.stride(self.world.layout.max_alignment);
                    address = address.zip(steps).map(|(address, steps)| address + steps * stride);
                }
                if let Op::Gep(_, Some(broken)) = instruction.op {
                    address = address.filter(|_| self.world.inputs[broken] != [InputLane::Bits(UBig::ONE)]);
                }
                Ok(vec![address.map(|address| integer::wrap(address, ty.bits()))])
            }
        }
    }

    fn check(&self, id: ValueId, address: u64, size: u32, alignment: u32) -> Result<(), Undefined> {
        let pointer = self.function.instructions[id].args[0];
        let wraps = (u128::from(address) + u128::from(size)) >> self.type_of(pointer).bits() != 0;
        let reads = matches!(self.function.instructions[id].op, Op::Load(_));
        let is_mapped = |byte| {
            self.world.heap.get(&byte).is_some_and(|cell| cell.is_mapped && (reads || cell.is_writable))
        };
        let is_valid = |byte| match self.function.base(pointer) {
            Base::Null => false,
            Base::Input => is_mapped(byte),
            Base::Alloca(own) => self.allocations.iter().any(|block| block.id == own && block.holds(byte)),
            Base::Unknown => is_mapped(byte) || self.allocations.iter().any(|block| block.holds(byte)),
        };
        let is_placed = address != 0 && address.is_multiple_of(alignment.into()) && !wraps;
        if is_placed && (address..address + u64::from(size)).all(is_valid) { Ok(()) } else { Err(Undefined) }
    }

    /// The `nth` byte that `reader` reads, which sees the stores before it.
    fn byte(&mut self, reader: ValueId, site: Site, address: u64, nth: usize) -> Lane {
        self.check_deadline().ok()?;
        let cell = self.world.heap.get(&address).cloned().unwrap_or_default();
        let (mut bits, mut is_poison) = (cell.bits, cell.is_poison);
        if self.allocations.iter().any(|block| block.id < reader && block.holds(address)) {
            (bits, is_poison) =
                (self.choose(site, reader, nth, Choice::Undef, 8).try_into().unwrap_or(0), false);
        }
        for store in self.stores.clone().into_iter().filter(|store| store.id < reader) {
            let stored = self.function.instructions[store.id].args[1];
            let mut offset = address.wrapping_sub(store.address);
            for (lane, ty) in self.type_of(stored).lanes().into_iter().enumerate() {
                let size = u64::from(ty.bits().div_ceil(8));
                if offset < size {
                    let offset = if self.world.layout.big_endian { size - 1 - offset } else { offset };
                    let value = self.value(stored, site.operand(reader, 2 + store.id)).swap_remove(lane);
                    let written = u8::MAX >> (8 * (offset as u32 + 1)).saturating_sub(ty.bits());
                    is_poison = value.is_none();
                    bits = bits & !written | value.unwrap_or_default() >> (8 * offset as usize) & written;
                }
                offset = offset.wrapping_sub(size);
            }
        }
        (!is_poison).then(|| bits.into())
    }

    /// A byte of the memory at the end.
    pub fn final_byte(&mut self, address: u64) -> Lane {
        self.byte(self.function.instructions.len(), Site::observation(0), address, 0)
    }
}
