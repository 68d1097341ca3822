//! Operands: a register's slots, or the scalars of a constant.

use quod_cfg::{Constant, FloatType, Literal, Operand, Pointer, Type};
use quod_llvm::{self as llvm, Value};
use quod_math::Integer;

use crate::body::Lifter;
use crate::{Modelled, parts};

/// Those of a scalar literal, as a natural number.
pub fn bits(value: &Value) -> Option<Integer> {
    match value {
        Value::Bits(bits) => Some((*bits).into()),
        Value::Wide(bits) => Some((**bits).clone().into()),
        _ => None,
    }
}

impl Lifter<'_, '_> {
    /// The operands of the parts of each, one after another.
    pub fn all_values(&mut self, operands: &[llvm::Operand]) -> Modelled<Vec<Operand>> {
        let mut all = vec![];
        operands.iter().try_for_each(|operand| self.values(operand).map(|values| all.extend(values)))?;
        Ok(all)
    }

    /// That of a scalar.
    pub fn value(&mut self, operand: &llvm::Operand) -> Modelled<Operand> {
        match self.values(operand)?[..] {
            [only] => Ok(only),
            _ => Err(format!("an operand of type `{}` is not supported here", operand.ty)),
        }
    }

    /// One for each part. A constant that has to be computed adds instructions.
    pub fn values(&mut self, operand: &llvm::Operand) -> Modelled<Vec<Operand>> {
        if let Value::Local(local) = operand.value {
            return Ok(self.register(local)?.iter().map(Operand::from).collect());
        }
        if operand.ty == llvm::Type::POINTER
            && let Some(pointer) = self.items.pointer(self.symbol.module, operand)?
        {
            return Ok(vec![self.builder.constant(Constant::Pointer(pointer))]);
        }
        let types = parts::types(&self.module.layout, &operand.ty)?;
        Ok(match &operand.value {
            Value::Members(members) => self.all_values(members)?,
            Value::Splat(lane) => vec![self.value(lane)?; types.len()],
            Value::Bytes(bytes) => {
                bytes.iter().map(|&byte| self.scalar(Type::bits(8), byte.into())).collect()
            }
            Value::Undef | Value::Poison => {
                types.into_iter().map(|ty| self.builder.constant(Constant::Undefined(ty))).collect()
            }
            Value::Zero | Value::Bits(_) | Value::Wide(_) => types
                .into_iter()
                .map(|ty| self.scalar(ty, bits(&operand.value).unwrap_or_default()))
                .collect(),
            other => {
                let results = self.builder.slots("", types);
                match other {
                    Value::Expression(expression) => self.expression(results, expression)?,
                    Value::Metadata(_) => {}
                    _ => self.opaque(results, "the address of a label"),
                }
                results.iter().map(Operand::from).collect()
            }
        })
    }

    /// The value with these bits.
    pub fn scalar(&mut self, ty: Type, bits: Integer) -> Operand {
        let word = u64::try_from(&bits).unwrap_or_default();
        let constant = match ty {
            Type::Bool => Constant::Literal(ty, Literal::Bool(word == 1)),
            Type::Int(int) => Constant::int(int, bits),
            Type::Float(FloatType::F32) => {
                Constant::Literal(ty, Literal::float(f32::from_bits(word as u32).into()))
            }
            Type::Float(FloatType::F64) => Constant::Literal(ty, Literal::float(f64::from_bits(word))),
            Type::Pointer => Constant::Pointer(Pointer::NULL.plus(word as i64)),
            _ => {
                let slot = self.builder.slot("", ty);
                self.opaque(slot.into(), "a float that is neither a `float` nor a `double`");
                return slot.into();
            }
        };
        self.builder.constant(constant)
    }
}
