//! The instructions of compiled programs on numbers: of any width, with a sign and a rule for overflow.
//!
//! An integer is any number with the right low bits if it is known. A symbolic one is within the signed range of its
//! type, or within the unsigned one if it is a [`Value::Natural`].

use quod_cfg::{Arithmetic, BitOp, Comparison, FailureKind, FloatType, Instruction, IntType, Op, Operation};
use quod_cfg::{Overflow, Sign, Type};
use quod_count::sampled::{Binary, Comparison as Test, IntegerOp};
use quod_math::{Int, Rational};

use super::integers::{Form, minus, negated, power_of_two};
use super::{Executor, Function, Step};
use crate::native::{ADDRESS_AS_NUMBER, PARTLY_DEFINED, spreads};
use crate::value::Value;
use crate::words::{Calculation, Fault, Operator, Word, low_bits, signed};

/// The bits of an integer or a boolean that is known.
#[inline(always)]
pub(super) fn word(value: &Value, bits: u8) -> Option<u128> {
    let number = match value {
        Value::Int(int) => match int.small() {
            Some(small) => small.into(),
            None => int.centred(&power_of_two(128)).to_i128().unwrap_or(i128::MIN),
        },
        Value::Bool(bit) => (*bit).into(),
        _ => return None,
    };
    Some(low_bits(number as u128, bits))
}

#[inline(always)]
pub(super) fn of_word(word: u128, bits: u8) -> Value {
    match bits {
        1 => Value::Bool(word == 1),
        ..=64 => Value::int(signed(word, bits) as i64),
        _ => Value::int(signed(word, bits)),
    }
}

/// A calculation on known integers that meets no fault.
#[inline(always)]
pub(super) fn quickly(calculation: Calculation, a: &Value, b: &Value) -> Option<Value> {
    let result = calculation.apply([word(a, calculation.from)?, word(b, calculation.from)?, 0]).ok()?;
    Some(of_word(result, calculation.to))
}

fn ends(bits: u8, sign: Sign) -> [Int; 2] {
    let (least, greatest) = IntType::Bits(bits.into()).range_as(sign).expect("it has a width");
    [least.into(), greatest.into()]
}

impl Executor<'_> {
    /// The number that an integer stands for.
    pub(super) fn read(&mut self, value: &Value, bits: u8, sign: Sign) -> Step<Form> {
        let form = match (value, sign) {
            (Value::Integer(symbolic), Sign::Signed) | (Value::Natural(symbolic), Sign::Unsigned) => {
                return Ok(symbolic.form.clone());
            }
            _ => self.congruent(value, bits)?,
        };
        let [least, _] = ends(bits, sign);
        Ok(self.modulo(form.shifted(&-&least), &power_of_two(bits.into())).shifted(&least))
    }

    /// Some number with the low bits of an integer, or of a float that has been taken for one.
    fn congruent(&mut self, value: &Value, bits: u8) -> Step<Form> {
        Ok(match value {
            Value::Integer(symbolic) | Value::Natural(symbolic) => symbolic.form.clone(),
            _ if let Some(word) = word(value, bits) => Form::constant(signed(word, bits).into()),
            _ if let Some(float) = value.as_float().filter(|_| !self.model.is_real) => {
                Form::constant(i128::from(crate::discrete::float_bits(float, bits)).into())
            }
            Value::Undefined => return Err(self.fail(FailureKind::BrokenPromise)),
            Value::Pointer(..) => return Err(self.lost(ADDRESS_AS_NUMBER)),
            Value::Bytes(_) => return Err(self.lost(PARTLY_DEFINED)),
            _ => {
                return Err(
                    self.lost("the bits of a real number, or of a float that is not known yet, are read")
                );
            }
        })
    }

    /// Of a number that is within the range.
    pub(super) fn fitting(&mut self, form: Form, bits: u8, sign: Sign) -> Step<Value> {
        if bits == 1 {
            return self.test(form, Test::Equal).map(|is_zero| Value::Bool(!is_zero));
        }
        Ok(match self.integer(form) {
            Value::Integer(symbolic) if sign == Sign::Unsigned => Value::Natural(symbolic),
            Value::Int(int) => of_word(word(&Value::Int(int), bits).unwrap_or(0), bits),
            value => value,
        })
    }

    fn wrapped(&mut self, form: Form, bits: u8) -> Step<Value> {
        let ([low, high], [least, greatest]) = (self.range(&form), ends(bits, Sign::Signed));
        if least <= low && high <= greatest && bits > 1 {
            return self.fitting(form, bits, Sign::Signed);
        }
        let natural = self.modulo(form, &power_of_two(bits.into()));
        self.fitting(natural, bits, Sign::Unsigned)
    }

    /// The end of the range that a number is beyond.
    fn excess(&mut self, form: &Form, bits: u8, sign: Sign) -> Step<Option<Int>> {
        let [least, greatest] = ends(bits, sign);
        if self.is_negative(&form.clone().shifted(&-&least))? {
            return Ok(Some(least));
        }
        Ok(self.is_negative(&negated(form).shifted(&greatest))?.then_some(greatest))
    }

    fn fault(&mut self, fault: Fault, overflow: Overflow) -> Step<Value> {
        match (fault, overflow) {
            (Fault::DivisionByZero, _) => Err(self.fail(FailureKind::DivisionByZero)),
            (_, Overflow::Fail) => Err(self.fail(FailureKind::Overflow)),
            _ => Ok(Value::Undefined),
        }
    }

    pub(super) fn calculate(&mut self, calculation: Calculation, args: &[Value]) -> Step<Value> {
        let (Calculation { from, to, overflow, .. }, last) = (calculation, args.len() - 1);
        if let [Some(a), Some(b), Some(c)] = [0, 1, 2].map(|at| word(&args[at.min(last)], from)) {
            return calculation
                .apply([a, b, c])
                .map(|word| of_word(word, to))
                .or_else(|fault| self.fault(fault, overflow));
        } else if args.contains(&Value::Undefined) {
            return if spreads(calculation) { Ok(Value::Undefined) } else { Err(self.lost(PARTLY_DEFINED)) };
        } else if !args.iter().any(|arg| matches!(arg, Value::Pointer(..))) {
            return self.symbolically(calculation, args);
        }
        let mut as_word = |value: &Value| match *value {
            Value::Pointer(object, offset) => Ok(Word::Address(object, offset)),
            _ => self.number(value, from).map(Word::Number),
        };
        let (a, b) = (as_word(&args[0])?, as_word(&args[last])?);
        match calculation.on_addresses(a, b, self.model.is_own(self.frame().function)) {
            Some(Word::Number(word)) => Ok(of_word(word, to)),
            Some(Word::Address(object, offset)) => Ok(Value::Pointer(object, offset)),
            None => Err(self.lost(ADDRESS_AS_NUMBER)),
        }
    }

    /// Splits into cases until an integer has one value.
    pub(super) fn number(&mut self, value: &Value, bits: u8) -> Step<u128> {
        if let Some(word) = word(value, bits) {
            return Ok(word);
        }
        let form = self.congruent(value, bits)?;
        Ok(word(&Value::Int(self.concrete(&form)?), bits).unwrap_or(0))
    }

    /// Whether the next instruction tests this one for overflow, so that its cases are better kept apart.
    fn is_checked(&self) -> bool {
        let frame = self.state.machine.thread.frames.last().expect("the boot frame stays");
        let next =
            &self.model.code.program[frame.function][frame.next.block].code[frame.next.index as usize + 1];
        let shares_an_operand =
            next.operands.iter().any(|it| it.slot().is_some() && self.instruction().operands.contains(it));
        shares_an_operand
            && matches!(
                next.operation,
                Operation::Overflows(_) | Operation::Op(Op::Compare(Comparison::Less))
            )
    }

    fn symbolically(&mut self, mut calculation: Calculation, args: &[Value]) -> Step<Value> {
        use Arithmetic::*;
        let (Calculation { operator, from, to, overflow, .. }, last) = (calculation, args.len() - 1);
        let is_checked =
            matches!(operator, Operator::Arithmetic(Add | Subtract | Multiply)) && self.is_checked();
        let is_any_sign = match operator {
            Operator::Compare(test) => matches!(test, Comparison::Equal | Comparison::NotEqual),
            Operator::Arithmetic(BitAnd | BitOr | BitXor | ShiftLeft) => true,
            Operator::Arithmetic(Add | Subtract | Multiply) => overflow == Overflow::Wrap,
            Operator::Convert => overflow == Overflow::Wrap && to <= from,
            _ => false,
        };
        if is_any_sign {
            let is_natural = args.iter().any(|arg| matches!(arg, Value::Natural(_)));
            calculation.sign = if is_natural { Sign::Unsigned } else { Sign::Signed };
        }
        let (sign, keeps_low_bits) =
            (calculation.sign, is_any_sign && !is_checked && !matches!(operator, Operator::Compare(_)));
        let mut operand =
            |arg| if keeps_low_bits { self.congruent(arg, from) } else { self.read(arg, from, sign) };
        let (a, b) = (operand(&args[0])?, operand(&args[last.min(1)])?);
        let exact = match operator {
            Operator::Compare(test) => {
                let (a, b) = (self.integer(a), self.integer(b));
                return self.compare(test, &a, &b).map(Value::Bool);
            }
            Operator::Arithmetic(shift @ (ShiftLeft | ShiftRight | ShiftRightUnsigned)) => {
                let distance = self.read(&args[1], from, Sign::Unsigned)?;
                if overflow != Overflow::Wrap
                    && !self.is_negative(&distance.clone().shifted(&Int::from(-i64::from(from))))?
                {
                    return self.fault(Fault::Overflow, overflow);
                }
                let factor = power_of_two(self.distance(distance, from)?);
                if shift == ShiftLeft {
                    return self.wrapped(a.scaled(&factor), to);
                }
                let sign = if shift == ShiftRight { Sign::Signed } else { Sign::Unsigned };
                let quotient = self.read(&args[0], from, sign).map(|a| self.quotient(a, &factor))?;
                return self.fitting(quotient, to, sign);
            }
            Operator::Arithmetic(op @ (BitAnd | BitOr | BitXor)) => {
                let op = if op == BitAnd {
                    IntegerOp::And
                } else if op == BitOr {
                    IntegerOp::Or
                } else {
                    IntegerOp::Xor
                };
                let exact = self.bitwise(op, a, b);
                return self.wrapped(exact, to);
            }
            Operator::Arithmetic(op @ (Divide | Remainder)) => {
                let is_extreme = sign == Sign::Signed
                    && self.test(b.clone().shifted(&Int::ONE), Test::Equal)?
                    && self.excess(&negated(&a), from, sign)?.is_some();
                if is_extreme {
                    return self.fault(Fault::Overflow, overflow);
                }
                return self.divide(op, a, b).and_then(|exact| self.fitting(exact, to, sign));
            }
            Operator::Arithmetic(Add) | Operator::Overflows(Add) => a.plus(&Int::ONE, &b),
            Operator::Arithmetic(Subtract) | Operator::Overflows(Subtract) => minus(&a, &b),
            Operator::Arithmetic(Multiply) | Operator::Overflows(_) => self.product(a, b)?,
            Operator::Min | Operator::Max => {
                let is_less = self.is_negative(&minus(&a, &b))?;
                return Ok(args[usize::from(is_less != (operator == Operator::Min))].clone());
            }
            Operator::Abs if !self.is_negative(&a)? => a,
            Operator::Negate | Operator::Abs => negated(&a),
            Operator::Not => negated(&a).shifted(&Int::from(-1)),
            Operator::Convert if to > from => return self.fitting(a, to, sign),
            Operator::Convert => a,
            Operator::Bits(op) => return self.on_bits(op, calculation, args),
        };
        if let Operator::Overflows(_) = operator {
            return Ok(Value::Bool(self.excess(&exact, from, sign)?.is_some()));
        } else if keeps_low_bits {
            return self.wrapped(exact, to);
        }
        match (self.excess(&exact, to, sign)?, overflow) {
            (None, _) => self.fitting(exact, to, sign),
            // A sum wraps around at most once.
            (Some(end), Overflow::Wrap) if matches!(operator, Operator::Arithmetic(Add | Subtract)) => {
                let span = power_of_two(to.into());
                self.fitting(exact.shifted(&if end.sign() > 0 { -span } else { span }), to, sign)
            }
            (Some(_), Overflow::Wrap) => self.wrapped(exact, to),
            (Some(end), Overflow::Saturate) => self.fitting(Form::constant(end), to, sign),
            _ => self.fault(Fault::Overflow, overflow),
        }
    }

    fn distance(&mut self, form: Form, bits: u8) -> Step<usize> {
        let distance = self.modulo(form, &Int::from(i64::from(bits)));
        Ok(self.concrete(&distance)?.small().expect("it is below the width") as usize)
    }

    /// So many bits of a number, from the `first` on.
    pub(super) fn field(&mut self, form: &Form, first: usize, count: usize) -> Form {
        let upper = self.quotient(form.clone(), &power_of_two(first));
        self.modulo(upper, &power_of_two(count))
    }

    fn on_bits(&mut self, op: BitOp, calculation: Calculation, args: &[Value]) -> Step<Value> {
        let (bits, width) = (calculation.from, usize::from(calculation.from));
        let all: Vec<Form> =
            args.iter().map(|arg| self.read(arg, bits, Sign::Unsigned)).collect::<Step<_>>()?;
        let mut moved = |size: usize, place: &dyn Fn(usize) -> usize| {
            let add = |sum: Form, at| sum.plus(&power_of_two(place(at)), &self.field(&all[0], at, size));
            (0..width).step_by(size).fold(Form::constant(Int::ZERO), add)
        };
        let result = match op {
            BitOp::Popcount => moved(1, &|_| 0),
            BitOp::ByteSwap => moved(8, &|at| width - 8 - at),
            BitOp::Reverse => moved(1, &|at| width - 1 - at),
            BitOp::LeadingZeros | BitOp::TrailingZeros => {
                let is_at_most = |this: &mut Self, count: &Int| {
                    let count = count.small().expect("it is below the width") as usize;
                    match op {
                        BitOp::LeadingZeros => {
                            this.is_negative(&all[0].clone().shifted(&-power_of_two(width - count - 1)))
                        }
                        _ => {
                            let low = this.field(&all[0], 0, count + 1);
                            this.test(low, Test::Equal)
                        }
                    }
                    .map(|are_zeros| !are_zeros)
                };
                let count = self.bisect(Int::ZERO, Int::from(width as i64), is_at_most)?;
                if count == Int::from(width as i64) && calculation.overflow != Overflow::Wrap {
                    return self.fault(Fault::Overflow, calculation.overflow);
                }
                Form::constant(count)
            }
            BitOp::FunnelLeft | BitOp::FunnelRight => {
                let distance = self.distance(all[2].clone(), bits)?;
                let left = if op == BitOp::FunnelLeft { distance } else { width - distance };
                let upper = self.field(&all[0], 0, width - left);
                self.field(&all[1], width - left, left).plus(&power_of_two(left), &upper)
            }
        };
        self.fitting(result, bits, Sign::Unsigned)
    }

    /// The value with the same bits in a type. A float that is taken for an integer stays as it is, in case it is only
    /// moved.
    pub(super) fn reinterpreted(&mut self, value: Value, ty: Type) -> Step<Value> {
        const MOST_FLOATS: i64 = 1 << 16;
        Ok(match (ty, &value) {
            (Type::Bool, Value::Int(_) | Value::Integer(_) | Value::Natural(_)) => {
                return self.congruent(&value, 8).and_then(|form| self.wrapped(form, 1));
            }
            (Type::Float(format), Value::Int(_) | Value::Integer(_) | Value::Natural(_)) => {
                let bits = crate::discrete::bits_of(ty);
                if !self.congruent(&value, bits).is_ok_and(|form| self.has_at_most(MOST_FLOATS, &form)) {
                    return Err(self.lost("a float is made of bits that are not known yet"));
                }
                let float = crate::discrete::float_of(self.number(&value, bits)?, bits);
                if self.model.is_real && crate::native::is_doubtful(float, format) {
                    self.model.doubtful_constant.get_or_init(|| float.to_string());
                }
                match crate::native::decimal(float, format).or(Rational::try_from(float).ok()) {
                    Some(exact) if self.model.is_real => self.real_constant(exact),
                    _ => Value::float(float),
                }
            }
            _ => value,
        })
    }

    fn real_constant(&self, exact: Rational) -> Value {
        match self.sampled_precision() {
            Some(precision) => Value::enclosed(quod_count::sampled::Real::Exact(exact), precision),
            None => Value::decimal(exact),
        }
    }

    /// An operation with a float among its operands or as its result.
    pub(super) fn on_floats(
        &mut self,
        instruction: &Instruction,
        op: Op,
        args: &[Value],
        [from, to]: [Type; 2],
    ) -> Step<Value> {
        if args.contains(&Value::Undefined) {
            return Ok(Value::Undefined);
        } else if args.iter().any(|arg| matches!(arg, Value::Bytes(_) | Value::Pointer(..))) {
            return Err(self.lost(PARTLY_DEFINED));
        }
        match (op, from, to) {
            (Op::Compare(test), ..) => self.compare(test, &args[0], &args[1]).map(Value::Bool),
            (_, Type::Float(_), Type::Float(format)) => self.float_operation(op, args, format),
            (_, Type::Float(_), _) => self.truncated(&args[0], crate::discrete::bits_of(to), instruction),
            _ => {
                let form = self.read(&args[0], crate::discrete::bits_of(from), instruction.sign)?;
                let whole = self.integer(form);
                self.convert_integer(&whole, to == Type::Float(FloatType::F32) && !self.model.is_real)
            }
        }
    }

    fn truncated(&mut self, value: &Value, bits: u8, instruction: &Instruction) -> Step<Value> {
        let (sign, [least, greatest]) = (instruction.sign, ends(bits, instruction.sign));
        let constant = |this: &Self, whole: Int| match this.model.is_real {
            true => this.real_constant(whole.rational()),
            false => Value::float(whole.to_f64()),
        };
        // No double lies just below the least of the wider types.
        let (test, below) = if bits > 53 && sign == Sign::Signed && !self.model.is_real {
            (Test::AtMost, least.clone())
        } else {
            (Test::Less, &least - 1)
        };
        let [below, above, zero] = [below, &greatest + 1, Int::ZERO].map(|whole| constant(self, whole));
        if !self.compare_floats(&below, test, value)? || !self.compare_floats(value, Test::Less, &above)? {
            let end = match instruction.overflow {
                Overflow::Fail | Overflow::Poison => {
                    return self.fault(Fault::Overflow, instruction.overflow);
                }
                _ if self.compare_floats(value, Test::Less, &zero)? => least,
                _ => {
                    if self.compare_floats(&zero, Test::Less, value)? {
                        greatest
                    } else {
                        Int::ZERO
                    }
                }
            };
            return self.fitting(Form::constant(end), bits, sign);
        }
        let [lowest, half, highest] =
            [-power_of_two(63), power_of_two(63), power_of_two(64)].map(|whole| constant(self, whole));
        if bits > 64
            && !(self.compare_floats(&lowest, Test::AtMost, value)?
                && self.compare_floats(value, Test::Less, &highest)?)
        {
            return Err(self.lost("a float becomes an integer of more than 64 bits"));
        }
        let is_upper = greatest.bits() > 63 && !self.compare_floats(value, Test::Less, &half)?;
        let rest =
            if is_upper { self.apply(Function::Two(Binary::Subtract), value, &half)? } else { value.clone() };
        let whole = super::integers::form(&self.truncate(&rest, IntType::I64)?);
        self.fitting(if is_upper { whole.shifted(&power_of_two(63)) } else { whole }, bits, sign)
    }
}
