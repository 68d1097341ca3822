//! Bytes of data. A loop over what has arrived must not make a state for each text that it could leave behind.

use quod_cfg::{IntType, Type};

use super::access::Extent;
use super::{Machine, Step};
use crate::native::memory::{Cell, Kind};
use crate::native::state::Value;

pub const BYTE: Type = Type::Int(IntType::Bits(8));
/// A smaller array of bytes may well hold flags.
const LEAST_BUFFER: i64 = 16;

impl Machine<'_> {
    pub(super) fn is_unknown_byte(&self, value: Value) -> bool {
        match value {
            Value::Vague | Value::Dropped(_) => true,
            Value::Symbol(..) => self.state.bounds(value).is_some_and(|it| it.0 >= -128 && it.1 <= 255),
            _ => false,
        }
    }

    fn handles_bytes(&self, ty: Type) -> bool {
        ty == BYTE && self.is_proof() && !self.code.routine(self.site()).is_model
    }

    /// What a load of vague memory gives. With a symbol, the tests of one byte agree with each other.
    pub(super) fn vague(&mut self, ty: Type) -> Value {
        if !self.handles_bytes(ty) {
            return Value::Vague;
        }
        self.has_read_data = true;
        self.within(None, 8)
    }

    /// In a hasty proof the blocks for data of any length are alike, so that the requests that hold them merge.
    pub(super) fn malloc(&mut self, size: Value) -> Step<Value> {
        let varies = self.instruction().operands.last().is_some_and(|size| size.slot().is_some());
        if !varies || !self.context.is_hasty() || self.code.routine(self.site()).is_model {
            return self.allocate(Kind::Heap, size);
        }
        let block = self.allocate(Kind::Heap, Value::Vague)?;
        let object = self.state.objects.last_mut().expect("one was just made");
        object.write(Cell { offset: 0, size: object.size, value: Value::Vague });
        Ok(block)
    }

    /// The bytes that a proof forgets at the store at hand: a buffer that gets data, or a byte that was vague.
    pub(super) fn forgotten(&self, extent: Extent) -> Option<Extent> {
        let Value::Pointer(pointer) = self.operand(0) else { return None };
        if !extent.is_exact || !self.handles_bytes(self.operand_type(1)) {
            return None;
        }
        let (start, end) = self.array(pointer);
        if end - start < LEAST_BUFFER {
            return None;
        }
        let is_in_array = pointer.array.1 != 0;
        let is_indexed = |slot: quod_cfg::SlotId| self.code.routine(self.site()).is_indexed[slot.index()];
        let is_element = is_in_array || self.instruction().operands[0].slot().is_some_and(is_indexed);
        let is_data = self.is_unknown_byte(self.operand(1)) || self.has_read_data && self.context.is_hasty();
        if is_element && is_data {
            let start = if is_in_array { extent.start.min(start as u32) } else { extent.start };
            return Some(Extent { start, end: extent.end.max(end as u32), ..extent });
        }
        (self.object(extent.object).read(extent.start, 1) == Value::Vague).then_some(extent)
    }
}
