//! Addresses, and the instructions that make, read, write and release objects.

use quod_cfg::{FloatType, Operation, Type};

use super::arithmetic::limits;
use super::races::overlap;
use super::{Machine, Mode, Note, Step, Stop};
use crate::native::Pointee;
use crate::native::memory::{Cell, Kind, Life, Object, wrap};
use crate::native::precision::Location;
use crate::native::state::{CONSTANT, LARGE, MOST_MEMORY, Origin, Pointer, Range, Value};

/// The bytes that an access touches, or with `is_exact` false, those among which it touches some.
#[derive(Clone, Copy)]
pub struct Extent {
    pub object: u32,
    pub start: u32,
    pub end: u32,
    pub is_exact: bool,
}

impl Extent {
    pub fn overlaps(self, other: Extent) -> bool {
        self.object == other.object && overlap((self.start, self.end), (other.start, other.end))
    }
}

impl Machine<'_> {
    pub(super) fn object(&self, number: u32) -> &Object {
        match number & CONSTANT {
            0 => &self.state.objects[number as usize],
            _ => &self.code.constants[(number & !CONSTANT) as usize],
        }
    }

    /// A copy or an offset, which may take the address of an array.
    pub(super) fn address(&mut self) -> Step<Value> {
        let mut value = self.operand(0);
        if let (Value::Pointer(pointer), Some(pointee)) =
            (&mut value, self.code.pointees[self.site() as usize])
            && let (Ok(start), 0) = (u32::try_from(pointer.offset), pointer.spread)
        {
            (pointer.array, pointer.starts_record) = match pointee {
                Pointee::Array(size) => (
                    (start, start.saturating_add(size)),
                    start == 0 && size < self.object(pointer.object).size,
                ),
                Pointee::FirstArray(size) => ((start, start.saturating_add(size)), true),
                Pointee::Record => ((0, 0), false),
            };
        }
        match self.instruction().operation {
            Operation::Offset { stride } => self.offset(value, self.operand(1), stride as i64),
            _ => Ok(value),
        }
    }

    pub(super) fn offset(&mut self, base: Value, index: Value, stride: i64) -> Step<Value> {
        let pointer = match (base, index) {
            (Value::Pointer(pointer), _) => pointer,
            (Value::Int(address), Value::Int(index)) => {
                return Ok(Value::Int(address.wrapping_add(index.wrapping_mul(stride))));
            }
            (Value::Int(0) | Value::Dangling(_) | Value::Dropped(_) | Value::Undefined, _) => {
                return Ok(base);
            }
            _ => return Ok(Value::Vague),
        };
        let (mut low, mut high) = match self.state.bounds(index) {
            Some(bounds) => bounds,
            None => self.undecided(index).map(|()| (-LARGE, LARGE))?,
        };
        let (start, end) = self.array(pointer);
        if low < high && self.is_proof() && stride > 0 {
            low = low.max((start - i64::from(pointer.offset) - i64::from(pointer.spread)) / stride);
            high = high.min((end - i64::from(pointer.offset)) / stride);
            if low > high {
                return Err(self.fail("bad-access", "a pointer leaves its array", None));
            }
            // The elements of an array of records or of pointers are told apart.
            if stride >= 8 && high - low < 40 {
                low += self.choose((high - low + 1) as usize)? as i64;
                high = low;
                self.state.narrow(index, low, high);
            }
        } else if low < high {
            low = self.pick(index)?;
            high = low;
        }
        let offset =
            low.checked_mul(stride).and_then(|by| i32::try_from(by.checked_add(pointer.offset.into())?).ok());
        let Some(offset) = offset else {
            return Err(self.fail("bad-access", "a pointer leaves its object", None));
        };
        let spread = (i64::from(pointer.spread) + (high - low) * stride).min(LARGE) as u32;
        // It may be on its way back from an array to the record around it.
        let array =
            if spread == 0 && !(start..=end).contains(&offset.into()) { (0, 0) } else { pointer.array };
        let starts_record = pointer.starts_record && offset == pointer.offset && spread == 0;
        Ok(Value::Pointer(Pointer { offset, spread, array, starts_record, ..pointer }))
    }

    pub(super) fn array(&self, pointer: Pointer) -> (i64, i64) {
        let size = self.object(pointer.object).size;
        let (start, end) = if pointer.array.1 == 0 { (0, size) } else { pointer.array };
        (start.into(), end.min(size).into())
    }

    /// The same pointer, unless it points to no live object.
    pub(super) fn live(&self, pointer: Value) -> Step<Pointer> {
        let released = match pointer {
            Value::Pointer(pointer) => match self.object(pointer.object).life {
                Life::Live => return Ok(pointer),
                Life::OutOfScope(site) | Life::Ended(site) => site,
            },
            Value::Dangling(site) => site,
            Value::Int(0..=0xffff) => {
                return Err(self.fail("null-dereference", "a null pointer is used", None));
            }
            Value::Dropped(site) => return Err(self.keep(site)),
            Value::Undefined => {
                return Err(self.fail("bad-access", "a pointer that is uninitialised is used", None));
            }
            _ => return Err(self.lost("where this pointer points is not known")),
        };
        Err(self.fail("use-after-free", "memory is used after its release", Some(released)))
    }

    /// Whether an access has no bytes, and so needs no object. The length is decided only if the pointer is bad.
    pub(super) fn is_empty(&mut self, pointer: Value, length: Value) -> Step<bool> {
        if length == Value::Int(0) {
            return Ok(true);
        }
        Ok(matches!(self.live(pointer), Err(Stop::Failed(_))) && !self.truth(length)?)
    }

    /// Checks an access of `length` bytes, and lets other threads go first if they could tell.
    pub(super) fn extent(&mut self, pointer: Value, skip: u64, length: Value, writes: bool) -> Step<Extent> {
        let pointer = self.live(pointer)?;
        let (size, start) =
            (i64::from(self.object(pointer.object).size), i64::from(pointer.offset) + skip as i64);
        let (array_start, array_end) = self.array(pointer);
        let mut length = self.state.resolve(length);
        if let (Value::Symbol(..), false) = (length, self.is_proof())
            && (self.is_at_most(length, -1)? || !self.is_at_most(length, size - start)?)
        {
            length = Value::Int(self.pick(length)?);
        }
        let (start, end, is_exact) = match (length, self.state.bounds(length)) {
            (Value::Int(length), _) if pointer.spread == 0 => {
                if start < 0 || length < 0 || length > size - start {
                    let (verb, length) = (if writes { "write" } else { "read" }, length as u64);
                    let message =
                        format!("a {verb} of {length} bytes at offset {start} of an object of {size} bytes");
                    return Err(self.fail("bad-access", message, None));
                }
                (start, start + length, true)
            }
            (Value::Dropped(site), _) if writes => return Err(self.keep(site)),
            (_, bounds) => {
                let most = bounds.filter(|bounds| bounds.0 >= 0).map_or(LARGE, |bounds| bounds.1.min(LARGE));
                // A length that may be more than the array holds is taken to be meant for what follows it too.
                let routine = self.code.routine(self.site());
                let may_be_record = pointer.starts_record && (routine.is_atomic || !routine.is_model);
                let limit =
                    if self.is_proof() && !may_be_record && bounds.is_none_or(|it| start + it.0 <= array_end)
                    {
                        array_end
                    } else {
                        size
                    };
                let end = (start + i64::from(pointer.spread) + most).min(limit);
                (start.max(array_start).min(end).max(0), end.max(0), false)
            }
        };
        let extent = Extent { object: pointer.object, start: start as u32, end: end as u32, is_exact };
        if pointer.object & CONSTANT == 0 {
            self.interleave(pointer.object as usize, (extent.start, extent.end), writes)?;
        } else if writes {
            return Err(self.fail("bad-access", "a constant is written", None));
        }
        Ok(extent)
    }

    fn size_of(&self, ty: Type) -> Value {
        Value::Int(self.code.program.size_of(ty).unwrap_or(0) as i64)
    }

    pub(super) fn load(&mut self, skip: u64) -> Step<Value> {
        let ty = self.result_type();
        let extent = self.extent(self.operand(0), skip, self.size_of(ty), false)?;
        if !extent.is_exact {
            return Ok(self.vague(ty));
        }
        let size = extent.end - extent.start;
        Ok(match (self.read(extent.object, extent.start, size)?, ty) {
            (Value::Int(bits), Type::Float(FloatType::F64)) => Value::Float(bits as u64),
            (Value::Int(bits), Type::Float(FloatType::F32)) => {
                Value::Float(f64::from(f32::from_bits(bits as u32)).to_bits())
            }
            (Value::Int(bits), Type::Bool) => Value::Int(bits & 1),
            (Value::Symbol(..), Type::Float(_) | Type::Bool) => Value::Vague,
            (Value::Vague, _) => self.vague(ty),
            (value, _) => value,
        })
    }

    /// Bytes from outside get a symbol when they are first read.
    pub(super) fn read(&mut self, object: u32, offset: u32, size: u32) -> Step<Value> {
        let value = self.object(object).read(offset, size);
        let Value::Input(length, plus) = value else { return Ok(value) };
        let has_arrived =
            |length| self.state.narrow(Value::Symbol(length, plus), (offset + size).into(), i64::MAX);
        if size > 8 || !length.is_none_or(has_arrived) {
            return Ok(Value::Vague);
        }
        let (low, high) = match (value, size) {
            (Value::LINE, 1) => [(i64::from(b'\r') + 1, 127), (0, 0)][self.choose(2)?],
            (Value::LINE, _) => return Ok(Value::Vague),
            _ => limits(8 * size),
        };
        let value = self.state.symbol(Range { low, high, origin: Origin::Input });
        self.state.objects[object as usize].write(Cell { offset, size, value });
        Ok(value)
    }

    pub(super) fn store(&mut self, skip: u64) -> Step<Value> {
        let (site, ty) = (self.site(), self.operand_type(1));
        let extent = self.extent(self.operand(0), skip, self.size_of(ty), true)?;
        self.check_guards(extent)?;
        if let Some(forgotten) = self.forgotten(extent) {
            self.put(forgotten, Value::Vague);
            return Ok(Value::Undefined);
        }
        let is_computed = |slot: quod_cfg::SlotId| self.code.routine(site).is_computed[slot.index()];
        let is_sliced = self.instruction().operands[1].slot().is_some_and(is_computed) && !self.is_kept(site);
        let value = match (self.operand(1), ty) {
            (Value::Int(_) | Value::Symbol(..) | Value::Float(_) | Value::Real(..) | Value::Vague, _)
                if is_sliced =>
            {
                Value::Dropped(site)
            }
            (Value::Float(bits), Type::Float(FloatType::F32)) => {
                Value::Int((f64::from_bits(bits) as f32).to_bits() as i32 as i64)
            }
            (Value::Float(bits), _) => Value::Int(bits as i64),
            (Value::Real(..), _) => Value::Vague,
            (value, _) => value,
        };
        self.put(extent, value);
        if !is_sliced && self.is_kept(site) {
            self.note_counter(extent);
        }
        let variable = self.code.static_at(self.object(extent.object).site);
        if let (Some(variable), Value::Int(number), Type::Int(_)) = (variable, self.operand(1), ty)
            && variable.size == u64::from(extent.end - extent.start)
            && !self.code.routine(site).is_model
        {
            self.note(|_| Note::Does(site, "sets", format!("{} = {number}", variable.name)));
        }
        Ok(Value::Undefined)
    }

    fn note_counter(&self, extent: Extent) {
        const MOST_COUNTERS: usize = 4;
        let (object, counters) =
            (self.object(extent.object), &mut self.context.precision.borrow_mut().counters);
        let (location, is_single) =
            (Location::Field(object.site, extent.start), object.kind != Kind::Heap || object.is_early);
        if matches!(self.context.mode, Mode::Proof { has_shares: true, .. })
            && is_single
            && counters.len() < MOST_COUNTERS
            && !counters.contains(&location)
        {
            counters.push(location);
            self.context.is_refined.set(true);
        }
    }

    pub(super) fn put(&mut self, extent: Extent, value: Value) {
        let value = if extent.is_exact { value } else { Value::Vague };
        let cell = Cell { offset: extent.start, size: extent.end - extent.start, value };
        self.state.objects[extent.object as usize].write(cell);
    }

    /// In a real run, a length that is a symbol is picked only once the bytes decide something.
    fn bulk(&mut self, to: Value, length: Value) -> Step<Option<Extent>> {
        let (extent, site) = (self.extent(to, 0, length, true)?, self.user_site());
        self.check_guards(extent)?;
        match extent.is_exact {
            true => return Ok(Some(extent)),
            false if self.is_proof() || self.state.bounds(length).is_none() => self.put(extent, Value::Vague),
            false if !self.is_kept(site) => {
                self.put(Extent { is_exact: true, ..extent }, Value::Dropped(site))
            }
            false => {
                let length = Value::Int(self.pick(length)?);
                return self.bulk(to, length);
            }
        }
        Ok(None)
    }

    pub(super) fn copy_bytes(
        &mut self,
        to: Value,
        from: Value,
        length: Value,
        may_overlap: bool,
    ) -> Step<Value> {
        if self.is_empty(from, length)? || self.is_empty(to, length)? {
            return Ok(to);
        }
        self.extent(from, 0, length, false)?;
        self.tear(&[(from, length)], (to, length))?;
        let Some(target) = self.bulk(to, length)? else { return Ok(to) };
        let source = self.extent(from, 0, length, false)?;
        if !source.is_exact {
            self.put(target, Value::Vague);
            return Ok(to);
        }
        // A structure may be assigned to itself.
        if !may_overlap && source.overlaps(target) && source.start != target.start {
            return Err(self.fail("undefined-behaviour", "the two sides of a copy overlap", None));
        }
        let cells: Vec<Cell> = self.object(source.object).slice(source.start, source.end).collect();
        let shift = i64::from(target.start) - i64::from(source.start);
        // Input can be anything only once, so in a real run the copy takes it over.
        for cell in cells.iter().filter(|cell| matches!(cell.value, Value::Input(..))) {
            if !self.is_proof() {
                self.state.objects[source.object as usize].write(Cell { value: Value::Vague, ..*cell });
            }
        }
        self.put(target, Value::Undefined);
        for cell in cells {
            let value = match cell.value {
                Value::Input(Some(length), plus) => Value::Input(Some(length), plus + shift),
                value => value,
            };
            let offset = (i64::from(cell.offset) + shift) as u32;
            self.state.objects[target.object as usize].write(Cell { offset, value, ..cell });
        }
        Ok(to)
    }

    pub(super) fn fill_bytes(&mut self, to: Value, byte: Value, length: Value) -> Step<Value> {
        const MOST_BYTES: u32 = 256;
        if self.is_empty(to, length)? {
            return Ok(to);
        }
        self.tear(&[], (to, length))?;
        let Some(extent) = self.bulk(to, length)? else { return Ok(to) };
        match byte {
            Value::Int(0) => self.put(extent, Value::Zeros),
            Value::Int(byte) if extent.end - extent.start <= MOST_BYTES => {
                for start in extent.start..extent.end {
                    self.put(Extent { start, end: start + 1, ..extent }, Value::Int(wrap(byte, 8)));
                }
            }
            _ => self.put(extent, Value::Vague),
        }
        Ok(to)
    }

    /// So many bytes arrive from outside.
    pub(super) fn input(&mut self, to: Value, length: Value) -> Step {
        let extent = self.extent(to, 0, length, true)?;
        let value = match self.state.resolve(length) {
            // A proof takes a new value at each read of a buffer, so that its states do not differ in their bytes.
            _ if self.is_proof() && (extent.end - extent.start > 8 || !extent.is_exact) => Value::Vague,
            Value::Int(_) => Value::Input(None, 0),
            Value::Symbol(symbol, plus) => Value::Input(Some(symbol), plus + i64::from(extent.start)),
            _ => Value::Vague,
        };
        self.put(Extent { is_exact: true, ..extent }, value);
        Ok(())
    }

    pub(super) fn allocate(&mut self, kind: Kind, size: Value) -> Step<Value> {
        let size = match (size, self.state.bounds(size)) {
            (_, Some((least, most))) if !self.is_proof() && (least > MOST_MEMORY || most < 0) => {
                return Err(self.lost("no allocation of this size succeeds"));
            }
            (_, Some((0.., most))) => most.min(LARGE),
            _ => LARGE,
        };
        let site = if kind == Kind::Heap { self.user_site() } else { self.site() };
        let is_early = kind == Kind::Heap && !self.state.has_started;
        self.state.objects.push(Object { is_early, ..Object::new(kind, site, size as u32) });
        Ok(Value::Pointer(Pointer::to(self.state.objects.len() as u32 - 1)))
    }

    /// The object behind a pointer that may be freed.
    pub(super) fn block(&mut self, pointer: Value) -> Step<usize> {
        match self.live(pointer) {
            Ok(it) if self.object(it.object).is_lent && !self.code.routine(self.site()).is_model => {
                Err(self.fail("bad-free", "what is freed belongs to a library", None))
            }
            Ok(it) if self.object(it.object).kind == Kind::Heap && (it.offset, it.spread) == (0, 0) => {
                Ok(it.object as usize)
            }
            Ok(_) => {
                Err(self.fail("bad-free", "what is freed is not the start of a block on the heap", None))
            }
            Err(Stop::Failed(fault)) if fault.released.is_some() => {
                Err(self.fail("double-free", "memory is freed after its release", fault.released))
            }
            Err(stop) => Err(stop),
        }
    }

    pub(super) fn release(&mut self, object: usize, life: Life) -> Step {
        self.interleave(object, (0, u32::MAX), true)?;
        let object = &mut self.state.objects[object];
        object.life = life;
        object.cells.clear();
        Ok(())
    }
}
