//! Instructions on machine integers that are known, and on addresses that stand where integers do.

use quod_cfg::{Arithmetic, BitOp, Comparison, Function, Instruction, IntType, Math, Op, Operation};
use quod_cfg::{Overflow, Sign, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Arithmetic(Arithmetic),
    Overflows(Arithmetic),
    Compare(Comparison),
    Bits(BitOp),
    Not,
    Negate,
    Abs,
    Min,
    Max,
    Convert,
}

/// An instruction whose operands and result are integers, booleans or pointers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Calculation {
    pub operator: Operator,
    /// The widths of the first operand and of the result, up to 128.
    pub from: u8,
    pub to: u8,
    pub sign: Sign,
    pub overflow: Overflow,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    DivisionByZero,
    /// Under `Overflow::Fail` or `Overflow::Poison`.
    Overflow,
}

/// A number, or an object and an offset into it.
#[derive(Clone, Copy)]
pub enum Word {
    Number(u128),
    Address(u32, i64),
}

/// An unbounded integer counts as one of 64 bits.
pub fn width(ty: Type) -> Option<u8> {
    match ty {
        Type::Unit | Type::Bool => Some(1),
        Type::Int(IntType::Bits(bits @ ..=128)) => Some(bits as u8),
        Type::Int(IntType::Big) | Type::Pointer => Some(64),
        _ => None,
    }
}

#[inline(always)]
pub fn low_bits(word: u128, bits: u8) -> u128 {
    word & u128::MAX >> (128 - bits)
}

#[inline(always)]
pub fn signed(word: u128, bits: u8) -> i128 {
    (word << (128 - bits)) as i128 >> (128 - bits)
}

impl Calculation {
    pub fn of(function: &Function, instruction: &Instruction) -> Option<Calculation> {
        let from = width(function.type_of(*instruction.operands.first()?))?;
        let operator = match instruction.operation {
            Operation::Op(Op::Arithmetic(op)) => Operator::Arithmetic(op),
            Operation::Op(Op::Compare(comparison)) => Operator::Compare(comparison),
            Operation::Op(Op::Not) => Operator::Not,
            Operation::Op(Op::Negate) => Operator::Negate,
            Operation::Op(Op::Math(Math::Abs)) => Operator::Abs,
            Operation::Op(Op::Math(Math::Min)) => Operator::Min,
            Operation::Op(Op::Math(Math::Max)) => Operator::Max,
            Operation::Op(Op::Convert) | Operation::Copy => Operator::Convert,
            Operation::Overflows(op) => Operator::Overflows(op),
            Operation::Bits(op) => Operator::Bits(op),
            _ => return None,
        };
        let to = instruction.results.first().map_or(Some(1), |slot| width(function[slot].ty))?;
        Some(Calculation { operator, from, to, sign: instruction.sign, overflow: instruction.overflow })
    }

    /// The same, with an unbounded integer as one that faults beyond 64 bits.
    pub fn on_words(function: &Function, instruction: &Instruction) -> Option<Calculation> {
        let calculation = Calculation::of(function, instruction)?;
        let is_big =
            instruction.results.first().is_some_and(|slot| function[slot].ty == Type::Int(IntType::Big));
        Some(Calculation {
            overflow: if is_big { Overflow::Fail } else { calculation.overflow },
            ..calculation
        })
    }

    /// That of an instruction from one width to another, either of which may be a float's.
    pub fn conversion(instruction: &Instruction, from: u8, to: u8) -> Calculation {
        Calculation {
            operator: Operator::Convert,
            from,
            to,
            sign: instruction.sign,
            overflow: instruction.overflow,
        }
    }

    /// As [`Calculation::apply`] on two operands at most. `None` if anything takes more than a word or meets a fault, and
    /// in some other rare cases.
    #[inline(always)]
    pub fn quickly(self, a: u64, b: u64) -> Option<u64> {
        use Arithmetic::*;
        let (unused, unused_after) = (64u8.checked_sub(self.from)?, 64u8.checked_sub(self.to)?);
        let extended = |word: u64, unused: u8| match self.is_signed() {
            true => (word << unused) as i64 >> unused,
            false => (word << unused >> unused) as i64,
        };
        let cut = |whole: i64| (whole as u64) << unused_after >> unused_after;
        let (x, y, wraps) = (extended(a, unused), extended(b, unused), self.overflow == Overflow::Wrap);
        let fits =
            |exact: i64, unused| extended(exact as u64, unused) == exact && (self.is_signed() || exact >= 0);
        let exact = match self.operator {
            Operator::Compare(test) => {
                return Some(test.holds(if self.is_signed() { x.cmp(&y) } else { a.cmp(&b) }).into());
            }
            Operator::Arithmetic(BitAnd) => return Some(a & b),
            Operator::Arithmetic(BitOr) => return Some(a | b),
            Operator::Arithmetic(BitXor) => return Some(a ^ b),
            Operator::Not => return Some(a ^ 1),
            Operator::Arithmetic(Add) if wraps => return Some(cut(x.wrapping_add(y))),
            Operator::Arithmetic(Subtract) if wraps => return Some(cut(x.wrapping_sub(y))),
            Operator::Arithmetic(Multiply) if wraps => return Some(cut(x.wrapping_mul(y))),
            Operator::Convert if wraps => return Some(cut(x)),
            Operator::Arithmetic(ShiftLeft) if b < self.from.into() => return Some(cut((a << b) as i64)),
            Operator::Arithmetic(ShiftRightUnsigned) if b < self.from.into() => return Some(a >> b),
            _ if !self.is_signed() && (x | y) < 0 => return None,
            Operator::Overflows(Add) => return Some((!fits(x.checked_add(y)?, unused)).into()),
            Operator::Overflows(Subtract) => return Some((!fits(x.checked_sub(y)?, unused)).into()),
            Operator::Overflows(Multiply) => return Some((!fits(x.checked_mul(y)?, unused)).into()),
            Operator::Arithmetic(Add) => x.checked_add(y)?,
            Operator::Arithmetic(Subtract) => x.checked_sub(y)?,
            Operator::Arithmetic(Multiply) => x.checked_mul(y)?,
            Operator::Arithmetic(Divide) if y > 0 => x / y,
            Operator::Arithmetic(Remainder) if y > 0 => x % y,
            Operator::Convert => x,
            _ => return self.apply([a.into(), b.into(), 0]).ok().map(|bits| bits as u64),
        };
        (wraps || fits(exact, unused_after)).then(|| cut(exact))
    }

    #[inline(always)]
    pub fn is_signed(self) -> bool {
        self.sign == Sign::Signed
    }

    /// Whether some operands may make it fail.
    pub fn may_fault(self) -> bool {
        self.overflow == Overflow::Fail
            || matches!(self.operator, Operator::Arithmetic(Arithmetic::Divide | Arithmetic::Remainder))
    }

    #[inline(always)]
    pub fn order(self, a: u128, b: u128) -> std::cmp::Ordering {
        if self.is_signed() { signed(a, self.from).cmp(&signed(b, self.from)) } else { a.cmp(&b) }
    }

    /// Each number is its bits, with zeros above them. Operands that the operator lacks are ignored.
    #[inline]
    pub fn apply(self, [a, b, c]: [u128; 3]) -> Result<u128, Fault> {
        use Operator::*;
        let (wrapped, fits) = match self.operator {
            Compare(comparison) => return Ok(comparison.holds(self.order(a, b)).into()),
            Overflows(op) => {
                return Ok((!Calculation { to: self.from, ..self }.arithmetic(op, a, b)?.1).into());
            }
            Arithmetic(op) => self.arithmetic(op, a, b)?,
            Not => (!a, true),
            Abs if !self.is_signed() || signed(a, self.from) >= 0 => (a, true),
            Negate | Abs => self.arithmetic(quod_cfg::Arithmetic::Subtract, 0, a)?,
            Min => (if self.order(a, b).is_le() { a } else { b }, true),
            Max => (if self.order(a, b).is_ge() { a } else { b }, true),
            Convert => self.arithmetic(quod_cfg::Arithmetic::Add, a, 0)?,
            Bits(op) => on_bits(op, self.from, [a, b, c]),
        };
        match self.overflow {
            _ if fits => Ok(low_bits(wrapped, self.to)),
            Overflow::Wrap => Ok(low_bits(wrapped, self.to)),
            Overflow::Saturate => Ok(self.saturated(a)),
            Overflow::Fail | Overflow::Poison => Err(Fault::Overflow),
        }
    }

    /// Only sums and differences saturate, and a signed one on the side of its first operand.
    fn saturated(self, a: u128) -> u128 {
        let ones = low_bits(u128::MAX, self.to);
        match (self.sign, self.operator) {
            (Sign::Signed, _) => (ones >> 1) + u128::from(signed(a, self.from) < 0),
            (Sign::Unsigned, Operator::Arithmetic(Arithmetic::Subtract)) => 0,
            (Sign::Unsigned, _) => ones,
        }
    }

    /// The low bits of the result, and whether it fits.
    #[inline(always)]
    fn arithmetic(self, op: Arithmetic, a: u128, b: u128) -> Result<(u128, bool), Fault> {
        use Arithmetic::*;
        macro_rules! exactly {
            ($a:expr, $b:expr, $cut:ident) => {{
                let (result, overflows) = match op {
                    Add => $a.overflowing_add($b),
                    Subtract => $a.overflowing_sub($b),
                    Multiply => $a.overflowing_mul($b),
                    _ => $a.overflowing_div($b),
                };
                let fits = !overflows && $cut(result as u128, self.to) == result;
                (
                    if op == Remainder { $a.wrapping_sub(result.wrapping_mul($b)) } else { result } as u128,
                    fits,
                )
            }};
        }
        let (distance, is_near) = (|| (b % u128::from(self.from)) as u32, b < self.from.into());
        Ok(match op {
            BitAnd => (a & b, true),
            BitOr => (a | b, true),
            BitXor => (a ^ b, true),
            ShiftLeft => (a << distance(), is_near),
            ShiftRight => ((signed(a, self.from) >> distance()) as u128, is_near),
            ShiftRightUnsigned => (a >> distance(), is_near),
            Divide | Remainder if b == 0 => return Err(Fault::DivisionByZero),
            _ if self.is_signed() => exactly!(signed(a, self.from), signed(b, self.from), signed),
            _ => exactly!(a, b, low_bits),
        })
    }

    /// `None` if the result depends on where objects lie. Each counts as aligned to a page, and they lie in the order
    /// of their numbers, which are below 2^30. A library works in any layout, but the user's code need not. So
    /// there no two objects are ordered, and each is aligned only as `malloc` does it.
    pub fn on_addresses(self, a: Word, b: Word, is_users: bool) -> Option<Word> {
        use {Arithmetic::*, Word::*};
        let alignment: u128 = if is_users { 16 } else { 4096 };
        let is_order = match self.operator {
            Operator::Compare(test) => !matches!(test, Comparison::Equal | Comparison::NotEqual),
            operator => matches!(operator, Operator::Min | Operator::Max),
        };
        if is_users && is_order && matches!((a, b), (Address(one, _), Address(other, _)) if one != other) {
            return None;
        }
        let place = |word| match word {
            Number(number) => number,
            Address(object, offset) => ((i64::from(object) + 1) << 32).wrapping_add(offset) as u64 as u128,
        };
        let op = match self.operator {
            Operator::Compare(test) => {
                return Some(Number(test.holds(self.order(place(a), place(b))).into()));
            }
            Operator::Convert => return (self.to == 64).then_some(a),
            Operator::Min | Operator::Max => {
                return Some(if (place(a) < place(b)) == (self.operator == Operator::Min) { a } else { b });
            }
            Operator::Overflows(Add | Subtract) => {
                return self.apply([place(a), place(b), 0]).ok().map(Number);
            }
            Operator::Arithmetic(op) if self.overflow != Overflow::Saturate => op,
            _ => return None,
        };
        Some(match (op, a, b) {
            (Add | BitAnd | BitOr, Number(_), Address(..)) => return self.on_addresses(b, a, is_users),
            (Add, Address(object, at), Number(by)) => Address(object, at.wrapping_add(by as i64)),
            (Subtract, Address(object, at), Number(by)) => Address(object, at.wrapping_sub(by as i64)),
            (Subtract, Address(one, to), Address(other, from)) if one == other => {
                Number((to.wrapping_sub(from) as u64).into())
            }
            (BitAnd, Address(_, at), Number(mask)) if mask < alignment => Number(at as u128 & mask),
            (BitAnd, Address(object, at), Number(mask)) if low_bits(!mask, 64) < alignment => {
                Address(object, at & mask as i64)
            }
            (BitOr, Address(object, at), Number(bits)) if bits < alignment => {
                Address(object, at | bits as i64)
            }
            (Remainder, Address(_, at), Number(by)) if by <= alignment && by.is_power_of_two() => {
                Number(at as u128 % by)
            }
            _ => return None,
        })
    }
}

fn on_bits(op: BitOp, bits: u8, [a, b, c]: [u128; 3]) -> (u128, bool) {
    let (bits, unused) = (u32::from(bits), 128 - u32::from(bits));
    let joined = |left: u32| a.unbounded_shl(left) | b.unbounded_shr(bits - left);
    match op {
        BitOp::LeadingZeros => ((a.leading_zeros() - unused).into(), a != 0),
        BitOp::TrailingZeros => (a.trailing_zeros().min(bits).into(), a != 0),
        BitOp::Popcount => (a.count_ones().into(), true),
        BitOp::ByteSwap => (a.swap_bytes() >> unused, true),
        BitOp::Reverse => (a.reverse_bits() >> unused, true),
        BitOp::FunnelLeft => (joined((c % u128::from(bits)) as u32), true),
        BitOp::FunnelRight => (joined(bits - (c % u128::from(bits)) as u32), true),
    }
}

/// The offset of a pointer that has moved. `None` if it must stay within an object of `size` bytes and has not.
#[inline]
pub fn moved(offset: i64, index: i128, stride: u64, size: Option<u64>) -> Option<i64> {
    // An index that is cut to a word still leads outside.
    let near = index.clamp(i64::MIN.into(), i64::MAX.into()) as i64;
    let exact = (i128::from(near) * i128::from(stride)).saturating_add(offset.into());
    let is_inside = |size: u64| exact as u128 <= size.into() && offset as u64 <= size;
    (exact == offset.into() || size.is_none_or(is_inside))
        .then(|| offset.wrapping_add((index as i64).wrapping_mul(stride as i64)))
}
