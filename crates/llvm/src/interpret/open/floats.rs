//! Floats in the environment of a run: its rounding mode, and the denormal modes of the function.

use dashu::integer::UBig;

use crate::environment::{Constrained, Denormals, Flush};
use crate::interpret::{Machine, Step, Value, undefined, unknown};
use crate::op::{Flags, FloatOp, Op, Rounding};
use crate::semantics::float::{class, is_negative};
use crate::{Instruction, Operation, Type};

impl Machine<'_> {
    pub(super) fn constrained(
        &mut self,
        call: Constrained,
        instruction: &Instruction,
        mut arguments: Vec<Value>,
    ) -> Step<Value> {
        let mode = self.world().rounding(call.rounding);
        if call.rounding.is_some_and(|expected| expected != mode) {
            return undefined("an operation that names another rounding mode than the one in force");
        }
        arguments.truncate(call.count);
        self.side().rounding = mode;
        let value = self.open_compute(&Op::Float(call.op), instruction.flags, arguments, instruction);
        self.side().rounding = Rounding::NearestEven;
        value
    }

    pub(super) fn open_float(
        &mut self,
        op: FloatOp,
        flags: Flags,
        values: &mut [Value],
        instruction: &Instruction,
    ) -> Step<Value> {
        let (operands, ty) = (&instruction.operands[..values.len()], &instruction.ty);
        let is_constrained = matches!(instruction.operation, Operation::Call(_))
            && instruction.operands.iter().any(|one| one.ty == Type::Metadata);
        if self.is_source() && !is_constrained {
            let is_default = self.world().rounding(Some(Rounding::NearestEven)) == Rounding::NearestEven;
            if !is_default {
                return unknown("an operation takes the default rounding mode for granted");
            }
        }
        for (value, operand) in values.iter_mut().zip(operands) {
            *value = self.flushed(value, operand.ty.scalar(), true)?;
        }
        let value = self.compute(&Op::Float(op), flags, values, operands, ty)?;
        self.flushed(&value, ty.scalar(), false)
    }

    /// LLVM's own folds keep denormal operands, so the source may too.
    fn flushed(&mut self, value: &Value, ty: &Type, is_operand: bool) -> Step<Value> {
        let &Type::Float(format) = ty else { return Ok(value.clone()) };
        let symbol = self.functions[self.frame.function].symbol;
        let header = self.program.module(symbol.module).header(symbol.global);
        let Some(modes) = header.ok().and_then(|header| Denormals::of(&header.attributes, format)) else {
            return unknown("a denormal mode is not known");
        };
        let flush = if is_operand { modes.input } else { modes.output };
        Ok(match (value, value.partial()) {
            _ if flush == Flush::Never => value.clone(),
            (Value::Members(lanes), _) => Value::Members(
                lanes.iter().map(|lane| self.flushed(lane, ty, is_operand)).collect::<Step<_>>()?,
            ),
            (_, Some(own)) if own.undefined.is_zero() && class(format, &own.bits) & 0b1001_0000 != 0 => {
                let is_negative = flush == Flush::KeepingSign && is_negative(format, &own.bits);
                match is_operand && !self.is_source() || self.side().choose() {
                    true => (UBig::from(is_negative) << (format.bits() as usize - 1)).into(),
                    false => value.clone(),
                }
            }
            _ => value.clone(),
        })
    }
}
