//! Floats, as IEEE 754 has them. Where one may become a chance, its decimal is kept beside it.

use quod_cfg::{Comparison, Float, Op, Overflow, Type};
use quod_count::sampled::Unary;
use quod_math::Rational;

use super::{Domain, Instruction, Machine, Step, Stop, Tables, Value};
use crate::exec::{Function, exactly, function};
use crate::words::{Calculation, Fault, low_bits, signed};

const WORK_A_DECIMAL: u64 = 300;

pub fn bits(float: f64, bits: u8) -> u64 {
    if bits == 32 { (float as f32).to_bits().into() } else { float.to_bits() }
}

pub fn float(word: u128, bits: u8) -> f64 {
    if bits == 32 { f32::from_bits(word as u32).into() } else { f64::from_bits(word as u64) }
}

/// The integer that a float is converted to.
pub fn truncated(float: f64, conversion: Calculation) -> Result<u128, Fault> {
    let (whole, is_signed, to) = (float.trunc(), conversion.is_signed(), conversion.to);
    let (end, ones) = (2f64.powi(i32::from(to) - i32::from(is_signed)), low_bits(u128::MAX, to));
    let (least, greatest) = if is_signed { (ones / 2 + 1, ones / 2) } else { (0, ones) };
    Ok(match conversion.overflow {
        _ if is_signed && (-end..end).contains(&whole) => low_bits(whole as i128 as u128, to),
        _ if !is_signed && (0.0..end).contains(&whole) => whole as u128,
        Overflow::Fail | Overflow::Poison => return Err(Fault::Overflow),
        _ if whole.is_nan() => 0,
        _ if whole < 0.0 => least,
        _ => greatest,
    })
}

/// The float that an integer is converted to.
pub fn nearest_float(word: u128, conversion: Calculation) -> f64 {
    let number = signed(word, conversion.from);
    match (conversion.is_signed(), conversion.to) {
        (true, 32) => (number as f32).into(),
        (true, _) => number as f64,
        (false, 32) => (word as f32).into(),
        (false, _) => word as f64,
    }
}

/// A double holds the result of an operation on floats closely enough for rounding twice to be exact.
pub fn value(tables: &mut Tables, double: f64, width: u8, exact: Option<Rational>) -> Value {
    let word = bits(double, width);
    let rounded = float(word.into(), width);
    match exact.filter(|_| rounded.is_finite()) {
        Some(exact) => Value::Decimal {
            id: tables.decimals.insert_full((Float(rounded), exact)).0 as u32,
            bits: width,
            part: 0,
        },
        None => Value::Int(word),
    }
}

impl<D: Domain> Machine<'_, D> {
    pub(super) fn on_floats(&mut self, instruction: &Instruction, op: Op, operands: &[Value]) -> Step<Value> {
        let (calculation, [first, last]) =
            (instruction.calculation, [operands[0], operands[operands.len() - 1]]);
        let (Some(a), Some(b)) = (self.tables.bits(first), self.tables.bits(last)) else {
            let is_undefined = operands.contains(&Value::Undefined);
            return if is_undefined {
                Ok(Value::Undefined)
            } else {
                Err(self.lost(crate::native::PARTLY_DEFINED))
            };
        };
        let (x, y) = (float(a, calculation.from), float(b, calculation.from));
        let function = match op {
            Op::Compare(test) => {
                let holds = x.partial_cmp(&y).map_or(test == Comparison::NotEqual, |order| test.holds(order));
                return Ok(Value::Int(holds.into()));
            }
            Op::Convert => return self.convert(instruction, first, a),
            _ => function(op).ok_or(Stop::Unfit)?,
        };
        self.work +=
            if let Function::One(Unary::Negate | Unary::Abs) | Function::Two(_) = function { 0 } else { 8 };
        let (Value::Decimal { id: left, .. }, Value::Decimal { id: right, .. }) = (first, last) else {
            return Ok(Value::Int(bits(function.at(x, y), calculation.to)));
        };
        let key = (function, calculation.to, first, last);
        if let Some(&known) = self.tables.results.get(&key) {
            return Ok(known);
        }
        let ([left, right], rounded) =
            ([left, right].map(|id| &self.tables.decimals[id as usize].1), function.at(x, y));
        let exact = exactly(function, left, right, rounded);
        let result = value(&mut self.tables, rounded, calculation.to, exact);
        self.tables.results.insert(key, result);
        self.work += WORK_A_DECIMAL;
        Ok(result)
    }

    fn convert(&mut self, instruction: &Instruction, operand: Value, word: u128) -> Step<Value> {
        let (function, calculation) =
            (&self.code.model.code.program[instruction.function], instruction.calculation);
        let (from, to) = (calculation.from, calculation.to);
        match (
            function.type_of(instruction.source.operands[0]),
            function[instruction.source.results.start].ty,
        ) {
            (Type::Float(_), Type::Float(_)) => {
                let exact = match operand {
                    Value::Decimal { id, .. } => Some(self.tables.decimals[id as usize].1.clone()),
                    _ => None,
                };
                Ok(value(&mut self.tables, float(word, from), to, exact))
            }
            (Type::Float(_), _) => truncated(float(word, from), calculation)
                .map(|bits| self.tables.integer(bits))
                .or_else(|fault| self.fault(instruction, fault)),
            _ => {
                let (number, rounded) = (signed(word, from), nearest_float(word, calculation));
                let exact =
                    || if calculation.is_signed() { Rational::from(number) } else { Rational::from(word) };
                let exact = self.code.model.keeps_decimals.then(exact);
                self.work += if exact.is_some() { 20 } else { 0 };
                Ok(value(&mut self.tables, rounded, to, exact))
            }
        }
    }
}
