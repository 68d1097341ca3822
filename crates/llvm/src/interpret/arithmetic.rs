//! Operations on values. The common cases use the host's arithmetic, and `semantics` decides every other.

use dashu::integer::UBig;

use super::access::members;
use super::execute::cause_of_poison;
use super::value::{Partial, ones};
use super::{Machine, Step, Value, shadow, undefined};
use crate::op::{Binary, Flags, FloatOp, Op, Orders, Rounding, Sign};
use crate::semantics::{Choice, float, integer};
use crate::{FloatType, Instruction, Operand, Scalar, Type};

/// `None` unless the result is plain: not poison, not undefined, and no NaN.
#[inline]
pub fn quickly(op: &Op, flags: Flags, [a, b]: [u64; 2], from: &Type, to: &Type) -> Option<u64> {
    let width = match *from {
        Type::Int(width @ ..=64) => width,
        Type::Pointer(_) if matches!(op, Op::ICmp(Sign::Unsigned, _)) && flags == Flags::NONE => 64,
        Type::Float(format) => return quickly_on_floats(op, flags, [a, b], format),
        _ => return None,
    };
    let signed = |bits: u64| (bits << (64 - width)) as i64 >> (64 - width);
    let mask = if let Type::Int(width @ ..=64) = *to { u64::MAX >> (64 - width) } else { return None };
    let (x, y) = (i128::from(signed(a)), i128::from(signed(b)));
    // The exact results of the operands as unsigned and as signed, for the flags.
    let wrapping = |unsigned: i128, exact: i128| {
        let bits = exact as u64 & mask;
        let breaks = flags.has(Flags::NUW) && unsigned != bits.into()
            || flags.has(Flags::NSW) && exact != signed(bits).into();
        (!breaks).then_some(bits)
    };
    match *op {
        Op::Binary(Binary::Add) => wrapping(i128::from(a) + i128::from(b), x + y),
        Op::Binary(Binary::Sub) => wrapping(i128::from(a) - i128::from(b), x - y),
        Op::Binary(Binary::Mul) => wrapping(i128::from(a).saturating_mul(b.into()), x * y),
        Op::ZExt if !flags.has(Flags::NNEG) || x >= 0 => Some(a),
        Op::Trunc if flags == Flags::NONE || flags == Flags::NUW && a <= mask => Some(a & mask),
        Op::Binary(Binary::UDiv) if flags == Flags::NONE || a.checked_rem(b)? == 0 => a.checked_div(b),
        _ if flags != Flags::NONE => None,
        Op::ICmp(sign, orders) => Some(
            orders
                .has(integer::order_bit(Some(if sign == Sign::Signed { x.cmp(&y) } else { a.cmp(&b) })))
                .into(),
        ),
        Op::Binary(Binary::And) => Some(a & b),
        Op::Binary(Binary::Or) => Some(a | b),
        Op::Binary(Binary::Xor) => Some(a ^ b),
        Op::Binary(Binary::Shl) if b < width.into() => Some(a << b & mask),
        Op::Binary(Binary::LShr) if b < width.into() => Some(a >> b),
        Op::Binary(Binary::AShr) if b < width.into() => Some((signed(a) >> b) as u64 & mask),
        Op::Binary(Binary::URem) => a.checked_rem(b),
        Op::Binary(Binary::SDiv) if y != -1 => {
            signed(a).checked_div(signed(b)).map(|bits| bits as u64 & mask)
        }
        Op::Binary(Binary::SRem) if y != -1 => {
            signed(a).checked_rem(signed(b)).map(|bits| bits as u64 & mask)
        }
        Op::SExt => Some(x as u64 & mask),
        _ => None,
    }
}

/// A `double` has over twice the digits of a `float`, so rounding twice does no harm (Figueroa, 1995).
fn quickly_on_floats(op: &Op, flags: Flags, operands: [u64; 2], format: FloatType) -> Option<u64> {
    let [x, y] = match format {
        FloatType::DOUBLE if flags == Flags::NONE => operands.map(f64::from_bits),
        FloatType::FLOAT if flags == Flags::NONE => operands.map(|bits| f32::from_bits(bits as u32).into()),
        _ => return None,
    };
    let result = match op {
        Op::Float(FloatOp::Add) => x + y,
        Op::Float(FloatOp::Sub) => x - y,
        Op::Float(FloatOp::Mul) => x * y,
        Op::Float(FloatOp::Div) => x / y,
        Op::Float(FloatOp::Sqrt) => x.sqrt(),
        Op::Float(FloatOp::Compare(Orders(orders))) => {
            return Some((orders & integer::order_bit(x.partial_cmp(&y)) != 0).into());
        }
        _ => return None,
    };
    (!result.is_nan()).then(|| {
        if format == FloatType::DOUBLE { result.to_bits() } else { (result as f32).to_bits().into() }
    })
}

/// What x86-64 does: `fmuladd` rounds twice, and a NaN is the first operand's, or else negative.
fn choose(choice: Choice, first_nan: Option<(usize, bool)>) -> UBig {
    match (choice, first_nan) {
        (Choice::Nan, Some((position, is_negative))) => {
            UBig::from((position + 1) << 2 | usize::from(is_negative))
        }
        (Choice::Nan | Choice::Latitude, _) => UBig::ONE,
        _ => UBig::ZERO,
    }
}

impl<'p> Machine<'p> {
    #[inline]
    pub(super) fn compute_instruction(&mut self, op: &Op, instruction: &'p Instruction) -> Step<Value> {
        let operands = &*instruction.operands;
        let (first, second) =
            (self.operand(&operands[0])?, self.operand(&operands[operands.len().min(2) - 1])?);
        match (op, first.small(), second.small()) {
            (Op::Select, Some(1), _) => return Ok(second),
            (Op::Select, Some(_), _) => return self.operand(&operands[2]),
            (_, Some(a), Some(b))
                if let Some(bits) =
                    quickly(op, instruction.flags, [a, b], &operands[0].ty, &instruction.ty) =>
            {
                return Ok(Value::Bits(bits));
            }
            _ => {}
        }
        let third = operands.get(2).map_or(Ok(Value::Poison), |operand| self.operand(operand))?;
        self.compute_checked(op, instruction.flags, &[first, second, third][..operands.len()], instruction)
    }

    /// As `compute`, for the instruction that is running.
    pub(super) fn compute_checked(
        &mut self,
        op: &Op,
        flags: Flags,
        values: &[Value],
        instruction: &Instruction,
    ) -> Step<Value> {
        match self.compute(op, flags, values, &instruction.operands, &instruction.ty)? {
            Value::Poison if values.iter().all(Value::is_defined) => {
                self.poisoned(|| cause_of_poison(op, flags))
            }
            value => Ok(value),
        }
    }

    /// `operands` only give the types of `values`.
    pub(super) fn compute(
        &mut self,
        op: &Op,
        flags: Flags,
        values: &[Value],
        operands: &[Operand],
        ty: &Type,
    ) -> Step<Value> {
        let (first, from) = (&values[0], &operands[0].ty);
        let vector = |lane: &mut dyn FnMut(usize) -> Step<Value>| {
            (0..members(ty)?).map(lane).collect::<Step<_>>().map(Value::Members)
        };
        let index =
            |value: &Value| value.small().filter(|&lane| Some(lane) < from.lanes()).map(|lane| lane as usize);
        Ok(match op {
            Op::Copy => first.clone(),
            Op::ExtractValue(path) => {
                path.iter().fold(first, |whole, &index| whole.member(index as usize)).clone()
            }
            Op::InsertValue(path) => inserted(first, from, path, &values[1])?,
            Op::Freeze => frozen(first),
            Op::Bitcast => self.bitcast(first, from, ty),
            Op::Select if from.lanes().is_none() => match first.small() {
                Some(test) => values[2 - test as usize].clone(),
                None if *first == Value::Poison => self.uniform(ty, &|_| Value::Poison)?,
                None if values[1] == values[2] => values[1].clone(),
                None => self.uniform(ty, &Value::undefined)?,
            },
            Op::ExtractElement => index(&values[1]).map_or(Value::Poison, |lane| first.member(lane).clone()),
            Op::InsertElement => match index(&values[2]) {
                Some(lane) => inserted(first, from, &[lane as u32], &values[1])?,
                None => Value::Poison,
            },
            Op::Shuffle(picks) => {
                let length = members(from)?;
                let pick = |pick: u32| values[pick as usize / length].member(pick as usize % length).clone();
                vector(&mut |lane| Ok(picks[lane].map_or(Value::Poison, pick)))?
            }
            Op::Pair(ops) => {
                let part =
                    |(op, index)| self.compute(op, flags, values, operands, ty.member(index).unwrap_or(ty));
                Value::Members(ops.iter().zip(0..).map(part).collect::<Step<_>>()?)
            }
            Op::Reduce(op) => {
                let (last, start) = values.split_last().expect("it has an operand");
                let mut lanes = start
                    .iter()
                    .chain((0..members(&operands[start.len()].ty)?).map(|lane| last.member(lane)));
                let first = lanes.next().cloned().unwrap_or(Value::Poison);
                lanes.try_fold(first, |total, next| {
                    self.scalar(op, flags.without(Flags::NINF), &[&total, next], [ty; 2], ty)
                })?
            }
            _ if ty.lanes().is_some() => vector(&mut |lane| {
                let lanes: Vec<&Value> = values.iter().map(|value| value.member(lane)).collect();
                self.scalar(
                    op,
                    flags,
                    &lanes,
                    [from.scalar(), operands[values.len() - 1].ty.scalar()],
                    ty.scalar(),
                )
            })?,
            _ => {
                let all = [0, 1, 2].map(|index| &values[index.min(values.len() - 1)]);
                self.scalar(op, flags, &all[..values.len()], [from, &operands[values.len() - 1].ty], ty)?
            }
        })
    }

    /// `from` has the types of the first operand and of the last.
    fn scalar(
        &mut self,
        op: &Op,
        flags: Flags,
        values: &[&Value],
        from: [&Type; 2],
        to: &Type,
    ) -> Step<Value> {
        let rounding = self.open.as_ref().map_or(Rounding::NearestEven, |open| open.rounding);
        if rounding == Rounding::NearestEven
            && let (Some(a), Some(b)) = (values[0].small(), values[values.len().min(2) - 1].small())
            && let Some(bits) = quickly(op, flags, [a, b], from[0], to)
        {
            return Ok(Value::Bits(bits));
        }
        let (width, result_width) = (self.layout.bits(from[0]) as u32, self.layout.bits(to) as u32);
        if *op == Op::Select {
            let unsure = if *values[0] == Value::Poison {
                Value::Poison
            } else {
                Value::undefined(result_width.into())
            };
            return Ok(values[0].small().map_or(unsure, |test| values[2 - test as usize].clone()));
        }
        if matches!(op, Op::Binary(binary) if binary.divides()) {
            let lane =
                |value: &Value| value.partial().filter(|_| value.is_defined()).map(|partial| partial.bits);
            if integer::check_division(op, &[lane(values[0]), lane(values[1])], width).is_err() {
                return undefined(match values[1] {
                    Value::Bits(0) => "a division by zero".into(),
                    divisor if divisor.is_defined() => "a signed integer overflow in a division".into(),
                    divisor => format!("a division by {}", divisor.flaw()),
                });
            }
        }
        let Some(mut partials) = values.iter().map(|value| value.partial()).collect::<Option<Vec<_>>>()
        else {
            return Ok(Value::Poison);
        };
        self.spend(u64::from(width / 64).pow(2) + 8)?;
        if partials.iter().any(|partial| !partial.undefined.is_zero())
            && let Some(value) =
                self.open.as_mut().and_then(|open| open.on_undefined(op, flags, &mut partials))
        {
            return Ok(value);
        }
        if partials.iter().any(|partial| !partial.undefined.is_zero()) {
            return Ok(shadow::operate(op, &partials, width, result_width));
        }
        let mut bits: Vec<UBig> = partials.into_iter().map(|partial| partial.bits).collect();
        let Op::Float(op) = *op else {
            return Ok(
                integer::operate(op, flags, &bits, width, result_width).map_or(Value::Poison, Value::from)
            );
        };
        let scalar = |ty: &Type| match *ty {
            Type::Float(format) => Scalar::Float(format),
            Type::Extended => Scalar::Float(FloatType::EXTENDED),
            _ => Scalar::Int(self.layout.bits(ty) as u32),
        };
        let floats = if op == FloatOp::Ldexp { 1 } else { bits.len() };
        if *from[0] == Type::Extended {
            bits[..floats].iter_mut().for_each(|bits| *bits = float::from_x87(bits));
        }
        let first_nan = match scalar(from[0]) {
            Scalar::Float(format) => bits[..floats]
                .iter()
                .position(|bits| float::is_nan(format, bits))
                .map(|at| (at, float::is_negative(format, &bits[at]))),
            Scalar::Int(_) => None,
        };
        let result = float::operate_rounding(
            rounding,
            op,
            flags,
            bits,
            &from.map(scalar),
            scalar(to),
            &mut |choice, _| choose(choice, first_nan),
        );
        Ok(result.map_or(Value::Poison, |bits| {
            if *to == Type::Extended { float::to_x87(&bits) } else { bits }.into()
        }))
    }

    /// The same bits in lanes of another width. A lane is poison if any of its bits is.
    pub(super) fn bitcast(&self, value: &Value, from: &Type, to: &Type) -> Value {
        let [old, new] =
            [from, to].map(|ty| (ty.lanes().unwrap_or(1) as usize, self.layout.bits(ty.scalar()) as usize));
        let place = |lane: usize, count: usize| if self.layout.big_endian { count - 1 - lane } else { lane };
        let lane = |lane: usize| {
            if old == new {
                return Some(value.member(lane).clone());
            }
            let start = place(lane, new.0) * new.1;
            let mut joined = Partial::default();
            for index in (start / old.1..(start + new.1).div_ceil(old.1)).rev() {
                let part = value.member(place(index, old.0)).partial()?;
                joined = Partial {
                    bits: joined.bits << old.1 | part.bits,
                    undefined: joined.undefined << old.1 | part.undefined,
                };
            }
            let cut = |bits: UBig| bits >> (start % old.1) & ones(new.1 as u64);
            Some(Partial { bits: cut(joined.bits), undefined: cut(joined.undefined) }.into())
        };
        let lane = |index| lane(index).unwrap_or(Value::Poison);
        if to.lanes().is_some() { Value::Members((0..new.0).map(lane).collect()) } else { lane(0) }
    }
}

fn inserted(whole: &Value, ty: &Type, path: &[u32], member: &Value) -> Step<Value> {
    let Some((&index, rest)) = path.split_first() else { return Ok(member.clone()) };
    let new = inserted(whole.member(index as usize), ty.member(index.into()).unwrap_or(ty), rest, member)?;
    let pick = |position: usize| {
        if position == index as usize { new.clone() } else { whole.member(position).clone() }
    };
    Ok(Value::Members((0..members(ty)?).map(pick).collect()))
}

/// Whatever is not defined becomes 0.
fn frozen(value: &Value) -> Value {
    match value {
        Value::Members(members) => Value::Members(members.iter().map(frozen).collect()),
        Value::Poison => Value::Bits(0),
        Value::Partial(partial) => partial.bits.clone().into(),
        _ => value.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quick_cases_agree_with_the_semantics() {
        let (mut rng, mut answered) = (fastrand::Rng::with_seed(1), 0);
        let binaries = Binary::NAMED.map(|named| Op::Binary(named.1));
        let comparisons = Orders::ICMP.map(|(_, (sign, orders))| Op::ICmp(sign, orders));
        let ops = [&binaries[..], &comparisons, &[Op::Trunc, Op::ZExt, Op::SExt]].concat();
        for _ in 0..200_000 {
            let (op, width) = (rng.choice(&ops).unwrap(), rng.choice([2, 3, 8, 31, 32, 63, 64]).unwrap());
            let to = match op {
                Op::ICmp(..) => 1,
                Op::Trunc => rng.u32(1..width),
                Op::ZExt | Op::SExt => rng.u32(width + 1..70),
                _ => width,
            };
            let flags =
                Flags::NAMED.iter().filter(|_| rng.u8(..3) == 0).fold(Flags::NONE, |all, one| all | one.1)
                    & op.allowed_flags();
            let near_an_edge = |_| {
                (rng.u64(..) << rng.u32(..64) >> rng.u32(..64)).wrapping_sub(rng.u64(..3))
                    & u64::MAX >> (64 - width)
            };
            let operands = [(); 2].map(near_an_edge);
            let Some(bits) = quickly(op, flags, operands, &Type::Int(width), &Type::Int(to)) else {
                continue;
            };
            let exact = operands.map(UBig::from);
            assert_eq!(
                integer::check_division(op, &exact.clone().map(Some), width),
                Ok(()),
                "{op:?} {operands:?}"
            );
            assert_eq!(
                integer::operate(op, flags, &exact, width, to),
                Some(bits.into()),
                "{op:?} {flags:?} {operands:?} i{width}"
            );
            answered += 1;
        }
        assert!(answered > 100_000);
    }

    #[test]
    fn the_quick_cases_on_floats_agree_with_the_semantics() {
        let (mut rng, mut answered) = (fastrand::Rng::with_seed(2), 0);
        for _ in 0..20_000 {
            let comparison = FloatOp::Compare(Orders(rng.u8(..16)));
            let op = rng
                .choice([FloatOp::Add, FloatOp::Sub, FloatOp::Mul, FloatOp::Div, FloatOp::Sqrt, comparison])
                .unwrap();
            let format = rng.choice([FloatType::FLOAT, FloatType::DOUBLE]).unwrap();
            let operands = [(); 2].map(|()| {
                (rng.u64(..) << rng.u32(..64) | rng.u64(..) >> rng.u32(8..64)) >> (64 - format.bits())
            });
            let Some(bits) = quickly_on_floats(&Op::Float(op), Flags::NONE, operands, format) else {
                continue;
            };
            let (from, count) = (Scalar::Float(format), if op == FloatOp::Sqrt { 1 } else { 2 });
            let (exact, to) = (
                operands.map(UBig::from)[..count].to_vec(),
                if op == comparison { Scalar::Int(1) } else { from },
            );
            assert_eq!(
                float::operate(op, Flags::NONE, exact, &[from; 2], to, &mut |_, _| UBig::ZERO),
                Some(bits.into())
            );
            answered += 1;
        }
        assert!(answered > 10_000);
    }
}
