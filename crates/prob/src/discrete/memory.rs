//! Objects in memory, with a value for each byte.

use std::cell::Cell;
use std::rc::Rc;

use quod_cfg::{Access, FailureKind, Operation, Overflow};

use super::code::{bits_of, pointer};
use super::run::{FUNCTIONS, GONE, STATICS, own};
use super::tables::SUCCESS;
use super::{Domain, Instruction, Machine, Object, ObjectKind, Step, Stop, Value};
use crate::native::{LARGEST_OBJECT, Primitive, TOO_LARGE};
use crate::words::{low_bits, moved, signed};

/// One byte of a value that is no integer.
pub fn part_of(mut value: Value, index: u8) -> Value {
    if let Value::Decimal { part, .. } | Value::Pointer { part, .. } | Value::Symbol { part, .. } = &mut value
    {
        *part = index;
    }
    value
}

impl<D: Domain> Machine<'_, D> {
    fn object(&self, number: u32) -> Option<&Rc<Object>> {
        match number {
            ..GONE => self.run.objects[number as usize].as_ref(),
            GONE | FUNCTIONS.. => None,
            _ if let Ok(at) = self.run.statics.binary_search_by_key(&number, |it| it.0) => {
                Some(&self.run.statics[at].1)
            }
            _ => {
                let index = (number - STATICS) as usize;
                let object = &self.code.model.code.program.statics[index];
                (!object.is_external && object.size <= LARGEST_OBJECT).then(|| {
                    self.code.statics[index].get_or_init(|| {
                        let mut cells: Vec<_> =
                            object.bytes.iter().map(|&byte| Value::Int(byte.into())).collect();
                        cells.resize(object.size as usize, Value::Int(0));
                        for &(at, address) in &object.pointers {
                            spread(&mut cells[at as usize..][..8], pointer(address), None);
                        }
                        let kind = ObjectKind::Static { is_constant: object.is_constant };
                        Rc::new(Object { kind, cells, stored: Cell::new(None) })
                    })
                })
            }
        }
    }

    /// The object that holds so many bytes at a pointer, and where they start.
    #[inline]
    fn locate(&mut self, address: Value, access: Access, size: u128) -> Step<(u32, usize)> {
        let Value::Pointer { object: number, offset, .. } = self.known(address)? else {
            return Err(match address {
                Value::Int(4096..) if size > 0 => self.lost(crate::native::NUMBER_AS_ADDRESS),
                Value::Object(_) => self.no_number(address),
                _ => self.fail(FailureKind::BadAccess),
            });
        };
        let start = offset.wrapping_add(access.offset as i64) as u64;
        match self.object(number) {
            Some(object)
                if u128::from(start) + size <= object.cells.len() as u128
                    && object.kind != (ObjectKind::Local { is_live: false })
                    && offset as u64 & access.alignment.saturating_sub(1) == 0 =>
            {
                Ok((number, start as usize))
            }
            None if (STATICS..FUNCTIONS).contains(&number) => {
                let object = &self.code.model.code.program.statics[(number - STATICS) as usize];
                Err(self.lost(&crate::native::unknown_contents(object)))
            }
            _ => Err(self.fail(FailureKind::BadAccess)),
        }
    }

    fn cells(&self, (number, start): (u32, usize), size: usize) -> &[Value] {
        &self.object(number).expect("it was located").cells[start..][..size]
    }

    fn cells_mut(&mut self, (number, start): (u32, usize), size: usize) -> Step<&mut [Value]> {
        let object = if number < GONE {
            if self.object(number).is_some_and(|it| it.kind == ObjectKind::ConstantLocal) {
                return Err(self.fail(FailureKind::BadAccess));
            }
            self.run.objects[number as usize].as_mut().expect("it was located")
        } else {
            let at = match self.run.statics.binary_search_by_key(&number, |it| it.0) {
                Ok(at) => at,
                Err(at) => match self.object(number).expect("it was located").clone() {
                    object if object.kind == (ObjectKind::Static { is_constant: true }) => {
                        return Err(self.fail(FailureKind::BadAccess));
                    }
                    object => (self.run.statics.insert(at, (number, object)), at).1,
                },
            };
            &mut self.run.statics[at].1
        };
        self.work += if Rc::strong_count(object) > 1 { 8 + object.cells.len() as u64 / 4 } else { 0 };
        Ok(&mut own(object).cells[start..][..size])
    }

    /// Whether a pointer is null, or the life of its object has ended.
    fn is_to_nothing(&self, pointer: Value) -> bool {
        match pointer {
            Value::Pointer { object: number @ ..=GONE, .. } => {
                self.object(number).is_none_or(|it| it.kind == ObjectKind::Local { is_live: false })
            }
            _ => pointer == Value::Int(0),
        }
    }

    pub(super) fn offset(
        &mut self,
        instruction: &Instruction,
        base: Value,
        index: Value,
        stride: u64,
    ) -> Step<Value> {
        let Some(word) = self.tables.bits(index) else {
            return match (base, index) {
                (Value::Int(by), Value::Pointer { object, offset, .. }) if stride == 1 => {
                    Ok(Value::pointer(object, offset.wrapping_add(by as i64)))
                }
                (_, Value::Undefined) => Ok(index),
                _ => Err(self.no_number(index)),
            };
        };
        let (function, calculation) =
            (&self.code.model.code.program[instruction.function], instruction.calculation);
        let bits = bits_of(function.type_of(instruction.source.operands[1]));
        let index = if calculation.is_signed() { signed(word, bits) } else { word as i128 };
        match base {
            _ if calculation.overflow == Overflow::Fail
                && index != 0
                && stride > 0
                && self.is_to_nothing(base) =>
            {
                Err(self.fail(FailureKind::BadAccess))
            }
            Value::Pointer { object, offset, .. } => {
                let size = self.object(object).filter(|_| calculation.overflow != Overflow::Wrap);
                match moved(offset, index, stride, size.map(|object| object.cells.len() as u64)) {
                    Some(offset) => Ok(Value::pointer(object, offset)),
                    None if calculation.overflow == Overflow::Poison => Ok(Value::Undefined),
                    None => Err(self.fail(FailureKind::BadAccess)),
                }
            }
            Value::Int(address) => Ok(Value::Int(address.wrapping_add((index as u64).wrapping_mul(stride)))),
            Value::Undefined => Ok(base),
            _ => Err(self.no_number(base)),
        }
    }

    /// The least and the greatest index with which an instruction does not fail, if it fails with any other.
    pub fn indices(&self, instruction: &Instruction, base: Value) -> Option<[i64; 2]> {
        match (&instruction.source.operation, base) {
            (&Operation::Offset { stride: stride @ 1.. }, Value::Pointer { object, offset, .. }) => {
                let size = self
                    .object(object)
                    .filter(|_| instruction.source.overflow == Overflow::Fail)?
                    .cells
                    .len() as i64;
                (0..=size)
                    .contains(&offset)
                    .then(|| [-(offset / stride as i64), (size - offset) / stride as i64])
            }
            (_, Value::Object(array)) if !self.code.model.is_native() => {
                Some([0, self.object(array)?.cells.len() as i64 - 1])
            }
            _ => None,
        }
    }

    fn size_of(&self, instruction: &Instruction, operand: quod_cfg::Operand) -> usize {
        let program = &self.code.model.code.program;
        program.size_of(program[instruction.function].type_of(operand)).unwrap_or(0) as usize
    }

    pub(super) fn load(&mut self, instruction: &Instruction, address: Value, access: Access) -> Step<Value> {
        let (size, bits) =
            (self.size_of(instruction, instruction.source.results.start.into()), instruction.calculation.to);
        let place = self.locate(address, access, size as u128)?;
        let (cells, mut word) = (self.cells(place, size), 0);
        let is_byte =
            |cell: &Value| matches!(*cell, Value::Int(byte) if (word = word << 8 | u128::from(byte), true).1);
        if size <= 16 && cells.iter().rev().all(is_byte) {
            return Ok(self.tables.integer(if usize::from(bits).div_ceil(8) == size {
                low_bits(word, bits)
            } else {
                word
            }));
        }
        let whole = match cells[0] {
            Value::Undefined => true,
            Value::Pointer { .. } => size == 8,
            Value::Decimal { bits: own, .. } | Value::Symbol { bits: own, .. } => own == bits,
            _ => false,
        };
        if whole && (0..).zip(cells).all(|(index, &cell)| cell == part_of(cells[0], index)) {
            return Ok(cells[0]);
        }
        let cells = cells.to_vec();
        self.assembled(cells, bits)
    }

    /// Bytes that make no integer are kept as they are, so that they can be stored again.
    fn assembled(&mut self, mut cells: Vec<Value>, bits: u8) -> Step<Value> {
        self.work += 20;
        if cells.len() > 16
            || cells.iter().any(|cell| matches!(cell, Value::Undefined | Value::Pointer { .. }))
        {
            return Ok(Value::Object(self.run.add_object(ObjectKind::Bytes, cells)));
        }
        for cell in &mut cells {
            if let Value::Decimal { part, .. } = *cell {
                *cell = Value::Int((self.tables.bits(*cell).unwrap_or(0) >> (8 * part)) as u8 as u64);
            }
        }
        Ok(match D::assemble(self, &cells)? {
            Value::Symbol { id, .. } => Value::symbol(id, bits),
            value => self.tables.integer(low_bits(self.tables.bits(value).unwrap_or(0), bits)),
        })
    }

    pub(super) fn on_memory(&mut self, instruction: &Instruction, [a, b, c]: [Value; 3]) -> Step<Value> {
        match instruction.source.operation {
            Operation::Store(access) => {
                let function = &self.code.model.code.program[instruction.function];
                let size = self.size_of(instruction, instruction.source.operands[1]);
                let place = self.locate(a, access, size as u128)?;
                match b {
                    Value::Object(bytes) => {
                        let bytes = self.run.objects[bytes as usize].clone().expect("only memory is freed");
                        self.cells_mut(place, size)?.copy_from_slice(&bytes.cells);
                    }
                    Value::Symbol { id, .. } => {
                        let bits = bits_of(function.type_of(instruction.source.operands[1]));
                        spread(self.cells_mut(place, size)?, Value::symbol(id, bits), None);
                    }
                    Value::Wide(_) => {
                        let word = self.tables.bits(b);
                        spread(self.cells_mut(place, size)?, b, word);
                    }
                    _ => spread(self.cells_mut(place, size)?, b, None),
                }
            }
            Operation::Local => return self.allocate(a, ObjectKind::Local { is_live: true }),
            Operation::Lifetime { starts } => {
                if let Value::Pointer { object: number @ ..GONE, .. } = a
                    && let Some(object) = &mut self.run.objects[number as usize]
                    && let ObjectKind::Local { .. } | ObjectKind::ConstantLocal = object.kind
                {
                    let object = own(object);
                    object.kind = ObjectKind::Local { is_live: starts };
                    object.cells.fill(Value::Undefined);
                    self.work += object.cells.len() as u64 / 8;
                }
            }
            Operation::CopyBytes { may_overlap } => {
                let size @ 1.. = self.number(c)? else { return Ok(Value::Int(0)) };
                let (to, from) =
                    (self.locate(a, Access::default(), size)?, self.locate(b, Access::default(), size)?);
                if !may_overlap && to.0 == from.0 && (1..size as usize).contains(&to.1.abs_diff(from.1)) {
                    return Err(self.fail(FailureKind::BadAccess));
                }
                let cells = smallvec::SmallVec::<[Value; 32]>::from_slice(self.cells(from, size as usize));
                self.cells_mut(to, cells.len())?.copy_from_slice(&cells);
                self.work += size as u64 / 4;
            }
            Operation::FillBytes => {
                let size @ 1.. = self.number(c)? else { return Ok(Value::Int(0)) };
                let place = self.locate(a, Access::default(), size)?;
                let byte = if let Value::Symbol { id, .. } = b { Value::symbol(id, 8) } else { b };
                self.cells_mut(place, size as usize)?.fill(byte);
                self.work += size as u64 / 8;
            }
            Operation::Freeze => {
                return match a {
                    Value::Undefined => Ok(Value::Int(0)),
                    Value::Object(bytes) => {
                        let cells =
                            &self.run.objects[bytes as usize].as_ref().expect("only memory is freed").cells;
                        let zeroed = |&cell| if cell == Value::Undefined { Value::Int(0) } else { cell };
                        self.assembled(cells.iter().map(zeroed).collect(), instruction.calculation.to)
                    }
                    _ => Ok(a),
                };
            }
            Operation::External => return self.primitive(instruction, a, b),
            _ => return Err(Stop::Unfit),
        }
        Ok(Value::Int(0))
    }

    fn allocate(&mut self, size: Value, kind: ObjectKind) -> Step<Value> {
        let size = self.number(size)?;
        if size > LARGEST_OBJECT.into() {
            return Err(self.lost(TOO_LARGE));
        }
        self.work += 8 + size as u64 / 8;
        Ok(Value::pointer(self.run.add_object(kind, vec![Value::Undefined; size as usize]), 0))
    }

    fn primitive(&mut self, instruction: &Instruction, argument: Value, allocator: Value) -> Step<Value> {
        let heap =
            ObjectKind::Heap(if instruction.all.is_empty() { 0 } else { self.number(allocator)? as u8 });
        let primitive = Primitive::named(&self.code.model.code.program[instruction.function].name);
        match (primitive.ok_or(Stop::Unfit)?, argument) {
            (Primitive::Allocate, _) => self.allocate(argument, heap),
            (Primitive::Protect, _) => {
                if let Value::Pointer { object: number @ ..GONE, .. } = argument
                    && let Some(object) = &mut self.run.objects[number as usize]
                    && object.kind != (ObjectKind::Local { is_live: false })
                {
                    own(object).kind = match allocator {
                        Value::Int(0) => ObjectKind::ConstantLocal,
                        _ => ObjectKind::Local { is_live: true },
                    };
                }
                Ok(Value::Int(0))
            }
            (Primitive::Exit, _) => Err(Stop::Ended(SUCCESS)),
            (primitive, Value::Pointer { object: number, offset: 0, .. })
                if let Some(object) = self.object(number).filter(|object| object.kind == heap) =>
            {
                let size = object.cells.len() as u64;
                self.run.objects[number as usize].take_if(|_| primitive == Primitive::Free);
                Ok(Value::Int(size))
            }
            _ => Err(self.fail(FailureKind::BadAccess)),
        }
    }
}

/// Writes a value as bytes. `wide` has its bits if they take more than a word.
#[inline]
fn spread(cells: &mut [Value], value: Value, wide: Option<u128>) {
    match if let Value::Int(word) = value { Some(word.into()) } else { wide } {
        Some(word) => (0..)
            .zip(cells)
            .for_each(|(at, cell)| *cell = Value::Int(word.unbounded_shr(8 * at) as u8 as u64)),
        None => (0..=u8::MAX).zip(cells).for_each(|(at, cell)| *cell = part_of(value, at)),
    }
}
