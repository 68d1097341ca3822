//! The flat memory of rules. A read walks the log of stores, down to an initial memory that is a variable
//! for each address asked about.

use quod_alive::ir::{Base, Site, ValueId};
use quod_llvm::op::Op;
use quod_llvm::semantics::Choice;
use quod_smt::bits::{Op as Bits, Term, Terms, Width};

use super::{Encoder, Lane, Value, World, width};

const BYTE: Width = Width::Fixed(8);

#[derive(Clone, Copy)]
pub struct Cell {
    pub address: Term,
    pub byte: Lane,
    pub mapped: Term,
    pub writable: Term,
}

#[derive(Clone, Copy)]
pub struct Allocation {
    pub id: ValueId,
    pub start: Term,
    size: Term,
    entered: Term,
}

impl Allocation {
    pub fn holds(&self, terms: &mut Terms, address: Term) -> Term {
        let offset = terms.sub(address, self.start);
        let inside = terms.ult(offset, self.size);
        terms.and(self.entered, inside)
    }

    pub fn overlaps(&self, terms: &mut Terms, other: &Allocation) -> Term {
        let (first, second) = (self.holds(terms, other.start), other.holds(terms, self.start));
        let conditions = [terms.or(first, second), terms.is_nonzero(self.size), terms.is_nonzero(other.size)];
        terms.all(conditions)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Stored {
    id: ValueId,
    address: Term,
}

impl World {
    pub fn cell(&mut self, terms: &mut Terms, address: Term) -> Cell {
        if let Some(&known) = self.cells.iter().find(|cell| cell.address == address) {
            return known;
        }
        let byte = Lane { bits: terms.var(BYTE), poison: terms.var(Width::BOOL) };
        let mut cell =
            Cell { address, byte, mapped: terms.var(Width::BOOL), writable: terms.var(Width::BOOL) };
        for earlier in &self.cells {
            let same = terms.eq(address, earlier.address);
            cell.writable = terms.ite(same, earlier.writable, cell.writable);
            (cell.byte, cell.mapped) = (
                Lane::select(terms, same, earlier.byte, cell.byte),
                terms.ite(same, earlier.mapped, cell.mapped),
            );
        }
        self.cells.push(cell);
        cell
    }
}

/// Whether a block is not at null, is aligned, and does not wrap.
fn is_placed(terms: &mut Terms, start: Term, size: Term, alignment: u32) -> Term {
    let (misalignment, end) = (terms.with(Bits::And, start, alignment - 1), terms.add(start, size));
    let flaws = [terms.is_zero(start), terms.is_nonzero(misalignment), terms.ult(end, start)];
    let flawed = terms.any(flaws);
    terms.not(flawed)
}

impl Encoder<'_> {
    pub(super) fn access(&mut self, id: ValueId, site: Site) -> (Value, Term) {
        let (instruction, ty) = (&self.function.instructions[id], self.type_of(id));
        let first = self.operand(id, site, 0)[0];
        match instruction.op {
            Op::Alloca(alignment) => {
                let start = self.operand(id, site, 1)[0].bits;
                let count = self.terms.resize(first.bits, Width::Fixed(self.terms.bits(first.bits).max(64)));
                // No object takes half of all addresses.
                let stride = ty.inner().stride(self.world.layout.max_alignment);
                if stride > 0 {
                    let limit = (1u64 << (ty.bits() - 1)).div_ceil(stride.into());
                    let fits = self.terms.with(Bits::Ult, count, limit);
                    self.execution
                        .placement
                        .push(self.terms.implies(self.execution.entered[instruction.block], fits));
                }
                let count = self.terms.resize(count, width(ty));
                let size = self.terms.with(Bits::Mul, count, stride);
                let (empty, entered) = (self.terms.is_zero(size), self.execution.entered[instruction.block]);
                let anywhere = if empty == Terms::FALSE {
                    start
                } else {
                    let picked = self.choose(site, id, 0, Choice::Frozen, width(ty));
                    let aligned = self.terms.with(Bits::And, picked, -i64::from(alignment));
                    let (is_null, first) =
                        (self.terms.is_zero(aligned), self.terms.int_like(alignment, aligned));
                    self.terms.ite(is_null, first, aligned)
                };
                self.execution.placement.push(is_placed(self.terms, start, size, alignment));
                self.execution.allocations.push(Allocation { id, start, size, entered });
                (vec![Lane::plain(self.terms.ite(empty, anywhere, start))], Terms::FALSE)
            }
            Op::Store(alignment) => {
                self.stores.push(Stored { id, address: first.bits });
                (
                    vec![],
                    self.is_invalid(id, first.bits, self.type_of(instruction.args[1]).bytes(), alignment),
                )
            }
            Op::Load(alignment) => {
                let (mut value, mut offsets) = (vec![], 0..);
                for lane in ty.lanes() {
                    let mut whole: Option<Lane> = None;
                    let mut offsets: Vec<usize> = offsets.by_ref().take(lane.bytes() as usize).collect();
                    if self.world.layout.big_endian {
                        offsets.reverse();
                    }
                    for offset in offsets {
                        let address = self.terms.with(Bits::Add, first.bits, offset);
                        let byte = self.byte(id, site, address, offset);
                        let above = |low: Lane| {
                            Lane { bits: self.terms.concat(byte.bits, low.bits), ..low }
                                .or_poison(self.terms, byte.poison)
                        };
                        whole = Some(whole.map_or(byte, above));
                    }
                    value.extend(
                        whole.map(|whole| Lane { bits: self.terms.resize(whole.bits, width(lane)), ..whole }),
                    );
                }
                (value, self.is_invalid(id, first.bits, ty.bytes(), alignment))
            }
            _ => {
                let (mut address, mut element) = (first, self.type_of(instruction.args[0]));
                for index in 1..instruction.args.len() {
                    element = element.inner();
                    let steps = self.operand(id, site, index)[0];
                    let wide = self.terms.sign_resize(steps.bits, width(ty));
                    let offset =
                        self.terms.with(Bits::Mul, wide, element.stride(self.world.layout.max_alignment));
                    address = Lane { bits: self.terms.add(address.bits, offset), ..address }
                        .or_poison(self.terms, steps.poison);
                }
                if let Op::Gep(_, Some(broken)) = instruction.op {
                    address = address.or_poison(self.terms, self.world.inputs[broken][0].lane.bits);
                }
                (vec![address], Terms::FALSE)
            }
        }
    }

    /// Whether one of the allocations that `wanted` accepts holds the address.
    fn is_allocated(&mut self, address: Term, wanted: impl Fn(ValueId) -> bool) -> Term {
        let blocks = self.execution.allocations.iter().filter(|block| wanted(block.id));
        let inside: Vec<Term> = blocks.map(|block| block.holds(self.terms, address)).collect();
        self.terms.any(inside)
    }

    fn is_invalid(&mut self, id: ValueId, start: Term, size: u32, alignment: u32) -> Term {
        let (base, length) =
            (self.function.base(self.function.instructions[id].args[0]), self.terms.int_like(size, start));
        let mut valid = is_placed(self.terms, start, length, alignment);
        for offset in 0..size {
            let address = self.terms.with(Bits::Add, start, offset);
            let local = self.is_allocated(address, |block| {
                base == Base::Alloca(block) || base == Base::Unknown && block < id
            });
            let may_be_outside = matches!(base, Base::Input | Base::Unknown);
            let mapped = match may_be_outside.then(|| self.world.cell(self.terms, address)) {
                Some(cell) if matches!(self.function.instructions[id].op, Op::Load(_)) => cell.mapped,
                Some(cell) => self.terms.and(cell.mapped, cell.writable),
                None => Terms::FALSE,
            };
            let accessible = self.terms.or(local, mapped);
            valid = self.terms.and(valid, accessible);
        }
        self.terms.not(valid)
    }

    /// The `nth` byte that `reader` reads, which sees the stores before it.
    fn byte(&mut self, reader: ValueId, site: Site, address: Term, nth: usize) -> Lane {
        let fresh = self.is_allocated(address, |block| block < reader);
        let mut byte = if fresh == Terms::TRUE {
            Lane::plain(self.terms.int(0, BYTE))
        } else {
            self.world.cell(self.terms, address).byte
        };
        if fresh != Terms::FALSE {
            let undef = Lane::plain(self.choose(site, reader, nth, Choice::Undef, BYTE));
            byte = Lane::select(self.terms, fresh, undef, byte);
        }
        for store in self.stores.clone().into_iter().filter(|store| store.id < reader) {
            let instruction = &self.function.instructions[store.id];
            let (value, mut offset) =
                (self.value(instruction.args[1], site.operand(reader, 2 + store.id)), 0);
            let old = byte;
            for (lane, ty) in value.into_iter().zip(self.type_of(instruction.args[1]).lanes()) {
                for nth in 0..ty.bytes() {
                    let low = 8 * if self.world.layout.big_endian { ty.bytes() - 1 - nth } else { nth };
                    let written = self.terms.with(Bits::Add, store.address, offset);
                    let (same, bits) =
                        (self.terms.eq(address, written), self.terms.extract(lane.bits, low, 8));
                    let kept = self.terms.with(Bits::And, old.bits, -1 << (ty.bits() - low).min(8));
                    let (hit, bits) = (
                        self.terms.and(self.execution.entered[instruction.block], same),
                        self.terms.or(bits, kept),
                    );
                    byte = Lane::select(self.terms, hit, Lane { bits, ..lane }, byte);
                    offset += 1;
                }
            }
        }
        byte
    }

    /// A byte of the memory at the end.
    pub fn final_byte(&mut self, address: Term) -> Lane {
        self.byte(self.function.instructions.len(), Site::observation(0), address, 0)
    }
}
