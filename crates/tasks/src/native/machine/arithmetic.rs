//! Operations on numbers. A symbol plus a constant, and its comparison with a constant, are exact. For anything else a
//! proof takes a new symbol with a range that holds the result, and a real run picks values for the operands.

use std::cmp::Ordering;

use quod_cfg::{Arithmetic, BitOp, Comparison, FloatType, IntType, Op, Operation, Overflow, Sign, Type};

use super::{Machine, Step, Stop};
use crate::native::memory::{Kind, Life, wrap};
use crate::native::state::{Origin, Range, Value};

/// Below this, a double holds every integer.
const EXACT: f64 = (1u64 << 53) as f64;

const NAME: &str = "the run depends on the number of a descriptor";
const OPAQUE: &str = "the run depends on a number that the model does not keep";

fn width(ty: Type) -> Option<u32> {
    match ty {
        Type::Bool => Some(1),
        Type::Int(IntType::Bits(bits @ ..=64)) => Some(bits),
        Type::Pointer => Some(64),
        _ => None,
    }
}

pub fn limits(bits: u32) -> (i64, i64) {
    if bits == 1 { (0, 1) } else { (i64::MIN >> (64 - bits), i64::MAX >> (64 - bits)) }
}

fn held(number: i128, bits: u32) -> Value {
    Value::Int(if bits == 1 { number as i64 & 1 } else { wrap(number as i64, bits) })
}

fn read(number: i64, bits: u32, sign: Sign) -> i128 {
    match (sign, bits) {
        (Sign::Signed, 1) => -i128::from(number),
        (Sign::Signed, _) => number.into(),
        (Sign::Unsigned, _) => (number as u64 & u64::MAX >> (64 - bits)).into(),
    }
}

fn float(number: f64, ty: Type) -> Value {
    Value::Float(if ty == Type::Float(FloatType::F32) { f64::from(number as f32) } else { number }.to_bits())
}

fn as_float(value: Value) -> Option<f64> {
    if let Value::Float(bits) = value { Some(f64::from_bits(bits)) } else { None }
}

fn boolean(holds: bool) -> Value {
    Value::Int(holds.into())
}

/// What an operation gives if an operand has no range.
fn unknown(operands: &[Value]) -> Value {
    let found = |test: fn(&&Value) -> bool| operands.iter().find(test).copied();
    found(|it| matches!(it, Value::Dropped(_)))
        .or(found(|it| **it == Value::Undefined))
        .unwrap_or(Value::Vague)
}

fn exact(op: Arithmetic, a: i128, b: i128, bits: u32) -> Option<i128> {
    Some(match op {
        Arithmetic::Add => a + b,
        Arithmetic::Subtract => a - b,
        Arithmetic::Multiply => a.wrapping_mul(b),
        Arithmetic::Divide => a.checked_div(b)?,
        Arithmetic::Remainder => a.checked_rem(b)?,
        Arithmetic::BitAnd => a & b,
        Arithmetic::BitOr => a | b,
        Arithmetic::BitXor => a ^ b,
        Arithmetic::ShiftLeft => a << b.rem_euclid(bits.into()),
        Arithmetic::ShiftRight | Arithmetic::ShiftRightUnsigned => a >> b.rem_euclid(bits.into()),
    })
}

/// Bounds on the exact result, for operands that are read alike as signed and as unsigned, or else as `is_signed` says.
fn interval(op: Arithmetic, a: (i64, i64), b: (i64, i64), is_signed: bool) -> Option<(i128, i128)> {
    let is_natural = a.0 >= 0 && b.0 >= 0;
    let corners = || {
        let all =
            [(a.0, b.0), (a.0, b.1), (a.1, b.0), (a.1, b.1)].map(|(a, b)| exact(op, a.into(), b.into(), 64));
        Some((all.into_iter().min()??, all.into_iter().max()??))
    };
    match op {
        Arithmetic::Add | Arithmetic::Subtract | Arithmetic::Multiply => corners(),
        Arithmetic::Divide if b.0 > 0 && (is_natural || is_signed) => corners(),
        Arithmetic::Remainder if b.0 > 0 => {
            Some((if a.0 < 0 && is_signed { 1 - i128::from(b.1) } else { 0 }, i128::from(b.1) - 1))
        }
        Arithmetic::BitAnd => {
            Some((0, [a, b].into_iter().filter(|it| it.0 >= 0).map(|it| it.1).min()?.into()))
        }
        Arithmetic::BitOr | Arithmetic::BitXor if is_natural => Some((0, i128::from(a.1) + i128::from(b.1))),
        Arithmetic::ShiftLeft | Arithmetic::ShiftRight | Arithmetic::ShiftRightUnsigned
            if is_natural && b.1 < 32 =>
        {
            corners()
        }
        _ => None,
    }
}

impl Machine<'_> {
    pub(super) fn compute(&mut self) -> Step<Value> {
        let (instruction, a, b) = (self.instruction(), self.operand(0), self.operand(1));
        let (from, to) = (self.operand_type(0), self.result_type());
        // A widened range can be larger than its type.
        if let Some((low, high)) = width(from).map(limits)
            && !(self.state.narrow(a, low, high) && self.state.narrow(b, low, high))
        {
            return Err(Stop::Impossible);
        }
        let is_wide = |ty| matches!(ty, Type::Int(IntType::Bits(65..)) | Type::Bytes(_));
        Ok(match (&instruction.operation, a) {
            _ if is_wide(from) || is_wide(to) => Value::Vague,
            (Operation::Op(Op::Not), Value::Int(holds)) => boolean(holds == 0),
            (Operation::Op(Op::Negate), Value::Float(bits)) => float(-f64::from_bits(bits), to),
            (Operation::Op(Op::Compare(test)), _) if width(from).is_some() => {
                self.compare(*test, instruction.sign, a, b)?
            }
            (Operation::Op(Op::Compare(test)), _) => self.compare_floats(*test, a, b)?,
            (Operation::Op(Op::Arithmetic(op)), _) => match (width(to), as_float(a).zip(as_float(b)), op) {
                (Some(bits), ..) => self.arithmetic(*op, a, b, bits)?,
                (_, Some((a, b)), Arithmetic::Add) => float(a + b, to),
                (_, Some((a, b)), Arithmetic::Subtract) => float(a - b, to),
                (_, Some((a, b)), Arithmetic::Multiply) => float(a * b, to),
                (_, Some((a, b)), Arithmetic::Divide) => float(a / b, to),
                _ => unknown(&[a, b]),
            },
            (Operation::Op(Op::Convert), _) => self.convert(a, from, to)?,
            (Operation::Reinterpret, _) => match (a, from, to) {
                _ if width(from).is_some() && width(to).is_some() => a,
                (Value::Float(bits), Type::Float(FloatType::F64), _) => Value::Int(bits as i64),
                (Value::Int(bits), _, Type::Float(FloatType::F64)) => Value::Float(bits as u64),
                _ => unknown(&[a]),
            },
            (Operation::Bits(BitOp::ByteSwap), Value::Int(number)) => {
                Value::Int(number.swap_bytes() >> (64 - width(to).unwrap_or(64)))
            }
            _ => unknown(&[a, b]),
        })
    }

    /// In a proof only: any number within these bounds, or else any of its type.
    pub(super) fn within(&mut self, bounds: Option<(i128, i128)>, bits: u32) -> Value {
        let (least, most) = limits(bits);
        let fitting = bounds.filter(|&(low, high)| i128::from(least) <= low && high <= i128::from(most));
        let (low, high) = fitting.map_or((least, most), |(low, high)| (low as i64, high as i64));
        self.state.symbol(Range { low, high, origin: Origin::Input })
    }

    /// A number that the run needs to know. A real run tries both ends of a range, and some values near the lower.
    pub(super) fn pick(&mut self, value: Value) -> Step<i64> {
        const FEW: i64 = 64;
        let Some((low, high)) = self.state.bounds(value) else {
            self.undecided(value)?;
            return Err(self.lost("this needs a number that is not known"));
        };
        let mut values = vec![low, high];
        match self.state.origin(value) {
            Some(Origin::Name(_) | Origin::Retired) if low < high => return Err(self.lost(NAME)),
            Some(Origin::Opaque) => return Err(self.lost(OPAQUE)),
            _ if high.saturating_sub(low) < if self.is_proof() { FEW } else { 6 } => values.extend(low..high),
            _ if self.is_proof() => {
                return Err(self.lost("this needs a number that can have too many values"));
            }
            _ => values.extend([low + 1, low + 3, 0, 1].into_iter().filter(|it| (low..high).contains(it))),
        }
        values.sort_by_key(|value| (value.unsigned_abs(), *value));
        values.dedup();
        let picked = values[self.choose(values.len())?];
        self.state.narrow(value, picked, picked);
        Ok(picked)
    }

    /// Whether a number is at most `bound`.
    pub(super) fn is_at_most(&mut self, value: Value, bound: i64) -> Step<bool> {
        let (low, high) = self.state.bounds(value).expect("it is a number");
        if high <= bound || low > bound {
            return Ok(high <= bound);
        }
        if self.state.origin(value) == Some(Origin::Opaque) {
            return Err(self.lost(OPAQUE));
        }
        let holds = self.choose(2)? == 0;
        let (low, high) = if holds { (low, bound) } else { (bound + 1, high) };
        // With one value it would be a plain number, which another name could have too.
        let is_name = matches!(self.state.origin(value), Some(Origin::Name(_) | Origin::Retired));
        if is_name && low == high && !self.is_proof() {
            return Err(self.lost(NAME));
        }
        self.state.narrow(value, low, high);
        Ok(holds)
    }

    fn compare_with(&mut self, test: Comparison, value: Value, bound: i64) -> Step<bool> {
        let mut is_below = || Ok(bound > i64::MIN && self.is_at_most(value, bound - 1)?);
        Ok(match test {
            Comparison::Less => is_below()?,
            Comparison::GreaterOrEqual => !is_below()?,
            Comparison::Equal => !is_below()? && self.is_at_most(value, bound)?,
            Comparison::NotEqual => is_below()? || !self.is_at_most(value, bound)?,
            Comparison::LessOrEqual => self.is_at_most(value, bound)?,
            Comparison::Greater => !self.is_at_most(value, bound)?,
        })
    }

    pub(super) fn compare(&mut self, test: Comparison, sign: Sign, a: Value, b: Value) -> Step<Value> {
        let is_equality = matches!(test, Comparison::Equal | Comparison::NotEqual);
        let (Some(_), Some(_)) = (self.state.bounds(a), self.state.bounds(b)) else {
            let is_open = self.is_proof() && (self.may_reuse(a, b) || self.may_reuse(b, a));
            return Ok(compare_addresses(test, a, b).filter(|_| !is_open).map_or(unknown(&[a, b]), boolean));
        };
        if sign == Sign::Unsigned && !is_equality {
            let (a, b) = (self.is_at_most(a, -1)?, self.is_at_most(b, -1)?);
            if a != b {
                return Ok(boolean(test.holds(a.cmp(&b))));
            }
        }
        Ok(boolean(match (self.state.resolve(a), self.state.resolve(b)) {
            (Value::Symbol(first, a), Value::Symbol(second, b)) if first == second => test.holds(a.cmp(&b)),
            (_, Value::Int(bound)) => self.compare_with(test, a, bound)?,
            (Value::Int(bound), _) => self.compare_with(mirrored(test), b, bound)?,
            _ => self.compare_symbols(test, a, b)?,
        }))
    }

    /// Whether the object of `new` may lie where that of `old` did.
    fn may_reuse(&self, old: Value, new: Value) -> bool {
        let Some(new) = new.object().filter(|&new| self.state.objects[new].kind != Kind::Static) else {
            return false;
        };
        // An object that is made after another has ended in this step comes after it.
        matches!(old, Value::Dangling(_))
            || old.object().is_some_and(|old| old < new && self.state.objects[old].life != Life::Live)
    }

    fn compare_symbols(&mut self, test: Comparison, a: Value, b: Value) -> Step<bool> {
        let [(a_low, a_high), (b_low, b_high)] =
            [a, b].map(|it| self.state.bounds(it).expect("it is a number"));
        let possible = [a_low < b_high, a_low <= b_high && b_low <= a_high, a_high > b_low];
        let orders = [Ordering::Less, Ordering::Equal, Ordering::Greater].into_iter().zip(possible);
        let orders: Vec<Ordering> = orders.filter(|it| it.1).map(|it| it.0).collect();
        if orders.iter().all(|&order| test.holds(order) == test.holds(orders[0])) {
            return Ok(test.holds(orders[0]));
        }
        if !self.is_proof() {
            let bound = self.pick(b)?;
            return self.compare_with(test, a, bound);
        }
        let order = orders[self.choose(orders.len())?];
        let gap = i64::from(order.is_ne());
        self.lesser.extend(order.is_ne().then_some(if order.is_lt() { (a, b) } else { (b, a) }));
        if order.is_le() {
            self.state.narrow(a, a_low, b_high - gap);
            self.state.narrow(b, a_low + gap, b_high);
        }
        if order.is_ge() {
            self.state.narrow(a, b_low + gap, a_high);
            self.state.narrow(b, b_low, a_high - gap);
        }
        Ok(test.holds(order))
    }

    fn compare_floats(&mut self, test: Comparison, a: Value, b: Value) -> Step<Value> {
        Ok(match (a, b, as_float(a), as_float(b)) {
            (_, _, Some(a), Some(b)) => {
                boolean(a.partial_cmp(&b).map_or(test == Comparison::NotEqual, |order| test.holds(order)))
            }
            // Rounding keeps order, and is exact near such a bound.
            (Value::Real(..), _, _, Some(bound)) if bound.abs() < EXACT && bound.fract() == 0.0 => {
                boolean(self.compare_with(test, a, bound as i64)?)
            }
            (_, Value::Real(..), Some(_), _) => self.compare_floats(mirrored(test), b, a)?,
            _ => unknown(&[a, b]),
        })
    }

    pub(super) fn arithmetic(&mut self, op: Arithmetic, a: Value, b: Value, bits: u32) -> Step<Value> {
        let (instruction, (least, most)) = (self.instruction(), limits(bits));
        let sign = if bits == 1 { Sign::Unsigned } else { instruction.sign };
        match (op, a, b) {
            (Arithmetic::Divide | Arithmetic::Remainder, _, Value::Int(0)) => {
                return Err(self.fail("undefined-behaviour", "a number is divided by zero", None));
            }
            (_, Value::Int(a), Value::Int(b)) => {
                let result = exact(op, read(a, bits, sign), read(b, bits, sign), bits);
                return Ok(held(result.expect("the divisor is not zero"), bits));
            }
            (Arithmetic::Subtract, Value::Symbol(first, a), Value::Symbol(second, b)) if first == second => {
                return Ok(held(i128::from(a) - i128::from(b), bits));
            }
            (Arithmetic::Subtract, Value::Pointer(a), Value::Pointer(b)) if a.object == b.object => {
                let distance = i128::from(a.offset) - i128::from(b.offset);
                let bounds = (distance - i128::from(b.spread), distance + i128::from(a.spread));
                return Ok(if a.spread + b.spread == 0 || self.is_proof() {
                    self.within(Some(bounds), bits)
                } else {
                    Value::Vague
                });
            }
            (Arithmetic::Add, Value::Pointer(_), _) => return self.offset(a, b, 1),
            (Arithmetic::Subtract, Value::Pointer(_), Value::Int(_)) => return self.offset(a, b, -1),
            (Arithmetic::Multiply | Arithmetic::Divide, _, Value::Int(1)) => return Ok(a),
            (Arithmetic::Add | Arithmetic::Multiply, Value::Int(_), _) => {
                return self.arithmetic(op, b, a, bits);
            }
            (Arithmetic::BitAnd, _, Value::Int(mask)) if mask & !self.ones(a) == 0 && mask != 0 => {
                return Ok(b);
            }
            (Arithmetic::Add | Arithmetic::Subtract, Value::Symbol(symbol, plus), Value::Int(by))
                if by.unsigned_abs() < 1 << 40 && plus.unsigned_abs() < 1 << 40 =>
            {
                let by = if op == Arithmetic::Add { by } else { -by };
                let fitting = (least.saturating_sub(by.min(0)), most.saturating_sub(by.max(0)));
                let (low, high) = self.state.bounds(a).expect("it is a number");
                // At ten million steps a second, it would take a century to get to the limit.
                let is_slow = by > 0 && (most - low.max(0)) / by >= 1 << 55;
                let is_counter = self.state.ranges[symbol as usize].origin == Origin::Counter && is_slow;
                let may_not_wrap = sign == Sign::Signed && instruction.overflow == Overflow::Fail;
                if is_counter && !may_not_wrap && high > fitting.1 {
                    self.context.assume("no counter of 64 bits grows past half of its range");
                }
                if may_not_wrap || is_counter || fitting.0 <= low && high <= fitting.1 {
                    let fits = self.state.narrow(a, fitting.0, fitting.1);
                    return if fits { Ok(Value::Symbol(symbol, plus + by)) } else { Err(Stop::Impossible) };
                }
            }
            _ => {}
        }
        let whole = |value| {
            self.state.bounds(value).or((value == Value::Vague && self.is_proof()).then_some((least, most)))
        };
        let (Some(first), Some(second)) = (whole(a), whole(b)) else { return Ok(unknown(&[a, b])) };
        if self.is_proof() {
            let mut bounds = interval(op, first, second, sign == Sign::Signed);
            if sign == Sign::Signed && instruction.overflow == Overflow::Fail && op != Arithmetic::ShiftLeft {
                bounds = bounds.map(|(low, high)| {
                    (low.clamp(least.into(), most.into()), high.clamp(least.into(), most.into()))
                });
            }
            if op == Arithmetic::Subtract && self.lesser.contains(&(b, a)) {
                bounds = bounds.map(|(low, high)| (low.max(1), high.max(1)));
            }
            let result = if bits == 1 { Value::Vague } else { self.within(bounds, bits) };
            if let (Arithmetic::BitOr, Value::Symbol(..)) = (op, result) {
                self.set_bits.push((result, self.ones(a) | self.ones(b)));
            }
            return Ok(result);
        }
        if !self.is_kept(self.site()) {
            return Ok(Value::Dropped(self.site()));
        }
        let (a, b) = (self.pick(a)?, self.pick(b)?);
        self.arithmetic(op, Value::Int(a), Value::Int(b), bits)
    }

    /// The bits that a number is known to have.
    fn ones(&self, value: Value) -> i64 {
        match value {
            Value::Int(number) => number,
            _ => self.set_bits.iter().find(|it| it.0 == value).map_or(0, |it| it.1),
        }
    }

    pub(super) fn convert(&mut self, value: Value, from: Type, to: Type) -> Step<Value> {
        let sign = self.instruction().sign;
        Ok(match (value, width(from), width(to)) {
            (Value::Int(number), Some(from), Some(to)) => held(read(number, from, sign), to),
            (Value::Int(number), Some(from), None) => float(read(number, from, sign) as f64, to),
            (Value::Float(bits), None, Some(to)) => held(f64::from_bits(bits) as i128, to),
            (Value::Float(bits), None, None) => float(f64::from_bits(bits), to),
            (Value::Symbol(symbol, plus), Some(_), None) if to == Type::Float(FloatType::F64) => {
                if sign == Sign::Unsigned && self.is_at_most(value, -1)? {
                    Value::Vague
                } else {
                    Value::Real(symbol, plus)
                }
            }
            (Value::Symbol(..), Some(from), Some(to)) => self.resize(value, from, to, sign)?,
            (Value::Vague, Some(from), Some(to))
                if self.is_proof() && from < to && (from > 1 || sign == Sign::Unsigned) =>
            {
                let (low, high) = if sign == Sign::Signed { limits(from) } else { (0, limits(from + 1).1) };
                self.within(Some((low.into(), high.into())), to)
            }
            _ => unknown(&[value]),
        })
    }

    fn resize(&mut self, value: Value, from: u32, to: u32, sign: Sign) -> Step<Value> {
        let (Value::Symbol(symbol, plus), Some((low, high))) = (value, self.state.bounds(value)) else {
            return Ok(value);
        };
        if from < to {
            let is_shifted = sign == Sign::Unsigned && self.is_at_most(value, -1)?;
            return Ok(Value::Symbol(symbol, plus + (i64::from(is_shifted) << from)));
        }
        let (least, most) = limits(to);
        // Its values may all wrap by the same amount.
        let shift = wrap(low, to).wrapping_sub(low);
        if to > 1
            && high.checked_add(shift).is_some_and(|high| high <= most)
            && shift.unsigned_abs() < 1 << 40
        {
            return Ok(Value::Symbol(symbol, plus + shift));
        }
        match (to, self.is_proof()) {
            (1, true) => Ok(Value::Vague),
            (_, true) => Ok(self.within(None, to)),
            (2.., false) if !self.is_at_most(value, least - 1)? && self.is_at_most(value, most)? => Ok(value),
            _ if self.is_kept(self.site()) => Ok(held(self.pick(value)?.into(), to)),
            _ => Ok(Value::Dropped(self.site())),
        }
    }
}

fn mirrored(test: Comparison) -> Comparison {
    match test {
        Comparison::Less => Comparison::Greater,
        Comparison::LessOrEqual => Comparison::GreaterOrEqual,
        Comparison::Greater => Comparison::Less,
        Comparison::GreaterOrEqual => Comparison::LessOrEqual,
        same => same,
    }
}

fn compare_addresses(test: Comparison, a: Value, b: Value) -> Option<bool> {
    let is_address =
        |value| matches!(value, Value::Pointer(_) | Value::Function(_) | Value::Dangling(_) | Value::Int(_));
    match (a, b) {
        (Value::Pointer(a), Value::Pointer(b)) if a.object == b.object => {
            let distance = i64::from(a.offset) - i64::from(b.offset);
            let [least, most] =
                [distance - i64::from(b.spread), distance + i64::from(a.spread)].map(|it| it.cmp(&0));
            (least == most).then(|| test.holds(least))
        }
        (Value::Dangling(_), Value::Dangling(_)) => None,
        _ if is_address(a) && is_address(b) && matches!(test, Comparison::Equal | Comparison::NotEqual) => {
            Some((a == b) == (test == Comparison::Equal))
        }
        _ => None,
    }
}
