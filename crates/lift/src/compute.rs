//! The instructions and intrinsics that only compute values. A vector is done lane by lane.

use quod_cfg::{
    Arithmetic, BitOp, Comparison, Constant, Instruction, Literal, Math, Op, Operand, Operation, Overflow,
    Results, Sign, SlotId, Type,
};
use quod_llvm::op::{self, Binary, Flags, FloatOp, OnNan, Orders, Rounding};
use quod_llvm::{self as llvm, PointerCast};
use quod_math::Integer;

use crate::body::Lifter;
use crate::{Modelled, parts};

pub fn sign(sign: op::Sign) -> Sign {
    if sign == op::Sign::Signed { Sign::Signed } else { Sign::Unsigned }
}

fn arithmetic(binary: Binary) -> Arithmetic {
    match binary {
        Binary::Add => Arithmetic::Add,
        Binary::Sub => Arithmetic::Subtract,
        Binary::Mul => Arithmetic::Multiply,
        Binary::UDiv | Binary::SDiv => Arithmetic::Divide,
        Binary::URem | Binary::SRem => Arithmetic::Remainder,
        Binary::Shl => Arithmetic::ShiftLeft,
        Binary::LShr => Arithmetic::ShiftRightUnsigned,
        Binary::AShr => Arithmetic::ShiftRight,
        Binary::And => Arithmetic::BitAnd,
        Binary::Or => Arithmetic::BitOr,
        Binary::Xor => Arithmetic::BitXor,
    }
}

/// The test that holds in just these orders of two numbers. `None` if it holds in all or in none.
fn comparison(orders: u8) -> Option<Op> {
    use Comparison::*;
    let tests = [Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual];
    tests.get(usize::from(orders).checked_sub(1)?).map(|&test| Op::Compare(test))
}

impl Lifter<'_, '_> {
    /// An instruction that can also be a constant.
    pub fn expression(&mut self, results: Results, instruction: &llvm::Instruction) -> Modelled<()> {
        match &instruction.operation {
            llvm::Operation::Compute(op) => {
                self.compute(results, op, instruction.flags, &instruction.operands)
            }
            llvm::Operation::Gep(gep) => self.gep(results, gep, &instruction.operands),
            llvm::Operation::Cast(PointerCast::AddressSpace) => {
                Err("`addrspacecast` is not supported".into())
            }
            _ => {
                let word = Type::bits(self.items.lifted.program.pointer_bits);
                for (result, value) in results.iter().zip(self.values(&instruction.operands[0])?) {
                    let steps = match (self.builder.function.type_of(value), self.builder.function[result].ty)
                    {
                        (from, to) if from == word || to == word => None,
                        (Type::Pointer, _) => Some([Operation::Reinterpret, Op::Convert.into()]),
                        _ => Some([Op::Convert.into(), Operation::Reinterpret]),
                    };
                    let Some([first, second]) = steps else {
                        self.builder.emit(result, Operation::Reinterpret, [value]);
                        continue;
                    };
                    let address = self.builder.slot("", word);
                    self.builder.emit(address, first, [value]).sign = Sign::Unsigned;
                    self.builder.emit(result, second, [address.into()]).sign = Sign::Unsigned;
                }
                Ok(())
            }
        }
    }

    pub fn copy(&mut self, results: Results, values: impl IntoIterator<Item = Operand>) {
        results
            .iter()
            .zip(values)
            .for_each(|(slot, value)| _ = self.builder.emit(slot, Operation::Copy, [value]));
    }

    pub fn compute(
        &mut self,
        results: Results,
        op: &op::Op,
        flags: Flags,
        operands: &[llvm::Operand],
    ) -> Modelled<()> {
        let mut values: Vec<_> =
            operands.iter().map(|operand| self.values(operand)).collect::<Modelled<_>>()?;
        let (layout, lanes) = (&self.module.layout, results.count as usize);
        let lane = || Some(operands.last()?.literal()? as usize).filter(|&lane| lane < values[0].len());
        let moved = match op {
            op::Op::Copy => values.swap_remove(0),
            op::Op::ExtractValue(path) => values[0].split_off(parts::before(layout, &operands[0].ty, path)?),
            op::Op::InsertValue(path) => {
                let (first, member) = (parts::before(layout, &operands[0].ty, path)?, values.swap_remove(1));
                values[0][first..][..member.len()].copy_from_slice(&member);
                values.swap_remove(0)
            }
            op::Op::ExtractElement if let Some(lane) = lane() => vec![values[0][lane]],
            op::Op::InsertElement if let Some(lane) = lane() => {
                values[0][lane] = values[1][0];
                values.swap_remove(0)
            }
            op::Op::Shuffle(mask) => {
                let (both, ty) = (values.concat(), self.builder.function[results.start].ty);
                let undefined = self.builder.constant(Constant::Undefined(ty));
                mask.iter().map(|lane| lane.map_or(undefined, |lane| both[lane as usize])).collect()
            }
            op::Op::Pair(both) => {
                let halves = [0, 1].map(|half| SlotId(results.start.0 + half * results.count / 2));
                return halves.into_iter().zip(&**both).try_for_each(|(start, op)| {
                    self.compute(Results { start, count: results.count / 2 }, op, flags, operands)
                });
            }
            _ => {
                let is_lanewise = *op == op::Op::Select || values.iter().all(|value| value.len() == lanes);
                let mut slots = results.iter().enumerate();
                let is_modelled = is_lanewise
                    && slots.all(|(lane, result)| {
                        let operands: Vec<_> =
                            values.iter().map(|value| value[lane.min(value.len() - 1)]).collect();
                        self.scalar_op(result, op, flags, &operands).is_some()
                    });
                if !is_modelled {
                    let name = format!("{op:?}").to_lowercase();
                    self.opaque(results, format!("the operation `{name}` on `{}`", operands[0].ty));
                }
                return Ok(());
            }
        };
        self.copy(results, moved);
        Ok(())
    }

    /// Adds an instruction with a new slot for its result.
    pub fn temporary(
        &mut self,
        ty: Type,
        operation: impl Into<Operation>,
        operands: &[Operand],
        sign: Sign,
    ) -> Operand {
        let slot = self.builder.slot("", ty);
        self.builder.emit(slot, operation, operands.iter().copied()).sign = sign;
        slot.into()
    }

    pub fn test(&mut self, comparison: Comparison, a: Operand, b: Operand, sign: Sign) -> Operand {
        self.temporary(Type::Bool, Op::Compare(comparison), &[a, b], sign)
    }

    fn set(
        &mut self,
        result: SlotId,
        operation: impl Into<Operation>,
        operands: &[Operand],
    ) -> &mut Instruction {
        self.builder.emit(result, operation, operands.iter().copied())
    }

    /// `None` if it is not modelled.
    pub fn scalar_op(
        &mut self,
        result: SlotId,
        op: &op::Op,
        flags: Flags,
        operands: &[Operand],
    ) -> Option<()> {
        use {Overflow::*, Sign::*, op::Op::*};
        let (from, to) = (self.builder.function.type_of(operands[0]), self.builder.function[result].ty);
        let if_flagged = |flag| if flags.has(flag) { self.undefined } else { Wrap };
        // An instruction has one sign, so of two promises it keeps the one that the source's types have more use for.
        let promised = match (flags.has(Flags::NUW), flags.has(Flags::NSW)) {
            (true, true) if !self.module.is_rust(self.symbol.global) => (Signed, self.undefined),
            (true, _) => (Unsigned, self.undefined),
            (false, _) => (Signed, if_flagged(Flags::NSW)),
        };
        let bits = |op| (Operation::Bits(op), (Unsigned, if_flagged(Flags::STRICT)));
        let (operation, mode) = match *op {
            Select => (Operation::Select, (Signed, Wrap)),
            Freeze => (Operation::Freeze, (Signed, Wrap)),
            Bitcast if from == to => (Operation::Copy, (Signed, Wrap)),
            _ if matches!(from, Type::Bytes(_)) || matches!(to, Type::Bytes(_)) => return None,
            Bitcast => (Operation::Reinterpret, (Signed, Wrap)),
            Binary(op::Binary::Or) if flags.has(Flags::DISJOINT) => {
                (Op::Arithmetic(Arithmetic::Add).into(), (Unsigned, self.undefined))
            }
            Binary(binary) => {
                let mode = match binary {
                    op::Binary::UDiv | op::Binary::URem => (Unsigned, Fail),
                    op::Binary::SDiv | op::Binary::SRem => (Signed, Fail),
                    op::Binary::Shl | op::Binary::AShr => (Signed, self.undefined),
                    op::Binary::LShr => (Unsigned, self.undefined),
                    _ => promised,
                };
                (Op::Arithmetic(arithmetic(binary)).into(), mode)
            }
            ICmp(own, orders) => (comparison(orders.0)?.into(), (sign(own), Wrap)),
            Trunc => (Op::Convert.into(), promised),
            ZExt => (Op::Convert.into(), (Unsigned, Wrap)),
            SExt => (Op::Convert.into(), (Signed, Wrap)),
            Overflows(binary, own) => (Operation::Overflows(arithmetic(binary)), (sign(own), Wrap)),
            Saturating(binary @ (op::Binary::Add | op::Binary::Sub), own) => {
                (Op::Arithmetic(arithmetic(binary)).into(), (sign(own), Saturate))
            }
            Min(own) => (Op::Math(Math::Min).into(), (sign(own), Wrap)),
            Max(own) => (Op::Math(Math::Max).into(), (sign(own), Wrap)),
            Abs => (Op::Math(Math::Abs).into(), (Signed, if_flagged(Flags::STRICT))),
            LeadingZeros => bits(BitOp::LeadingZeros),
            TrailingZeros => bits(BitOp::TrailingZeros),
            Popcount => bits(BitOp::Popcount),
            ByteSwap => bits(BitOp::ByteSwap),
            BitReverse => bits(BitOp::Reverse),
            FunnelLeft => bits(BitOp::FunnelLeft),
            FunnelRight => bits(BitOp::FunnelRight),
            ThreeWay(own) => {
                let [less, greater] = [Comparison::Less, Comparison::Greater]
                    .map(|comparison| self.test(comparison, operands[0], operands[1], sign(own)));
                let [below, same, above] = [-1, 0, 1].map(|number| self.scalar(to, Integer::from(number)));
                let otherwise = self.temporary(to, Operation::Select, &[greater, above, same], Signed);
                self.set(result, Operation::Select, &[less, below, otherwise]);
                return Some(());
            }
            Float(op) => return self.float_op(result, op, operands),
            _ => return None,
        };
        let instruction = self.set(result, operation, operands);
        (instruction.sign, instruction.overflow) = mode;
        Some(())
    }

    /// Fast-math flags allow other results besides this one.
    fn float_op(&mut self, result: SlotId, op: FloatOp, operands: &[Operand]) -> Option<()> {
        use FloatOp::*;
        let (ty, undefined) = (self.builder.function[result].ty, self.undefined);
        let (a, b) = (operands[0], operands[operands.len() - 1]);
        let plain = match op {
            Add => Op::Arithmetic(Arithmetic::Add),
            Sub => Op::Arithmetic(Arithmetic::Subtract),
            Mul => Op::Arithmetic(Arithmetic::Multiply),
            Div => Op::Arithmetic(Arithmetic::Divide),
            Rem => Op::Arithmetic(Arithmetic::Remainder),
            Neg => Op::Negate,
            Abs => Op::Math(Math::Abs),
            Sqrt => Op::Math(Math::Sqrt),
            Min(OnNan::Propagate) => Op::Math(Math::Min),
            Max(OnNan::Propagate) => Op::Math(Math::Max),
            Integral(Rounding::Down) => Op::Math(Math::Floor),
            Integral(Rounding::Up) => Op::Math(Math::Ceil),
            Integral(rounding @ (Rounding::TowardZero | Rounding::NearestAway)) => {
                self.round(result, rounding, a);
                return Some(());
            }
            Extend | Truncate => Op::Convert,
            FromInt(own) | ToInt(own) | ToIntSaturating(own) => {
                let instruction = self.set(result, Op::Convert, operands);
                instruction.sign = sign(own);
                instruction.overflow = if op == ToInt(own) { undefined } else { Overflow::Saturate };
                return Some(());
            }
            MulAdd if !self.header.fuses(self.module) => {
                let product =
                    self.temporary(ty, Op::Arithmetic(Arithmetic::Multiply), &operands[..2], Sign::Signed);
                self.set(result, Op::Arithmetic(Arithmetic::Add), &[product, b]);
                return Some(());
            }
            Min(_) | Max(_) => {
                let [a, b] = [[a, b], [b, a]].map(|[own, other]| {
                    let is_number = self.test(Comparison::Equal, own, own, Sign::Signed);
                    self.temporary(ty, Operation::Select, &[is_number, own, other], Sign::Signed)
                });
                self.set(result, Op::Math(if matches!(op, Min(_)) { Math::Min } else { Math::Max }), &[a, b]);
                return Some(());
            }
            Compare(orders) => {
                self.compare_floats(result, orders, a, b);
                return Some(());
            }
            IsClass(classes) => return self.test_class(result, a, classes),
            _ => return None,
        };
        self.set(result, plain, operands);
        Some(())
    }

    /// The sets of classes that `isnan`, `isinf` and `isfinite` ask for.
    fn test_class(&mut self, result: SlotId, x: Operand, classes: u32) -> Option<()> {
        let orders = match classes {
            0b00_0000_0011 => Orders::UNORDERED,
            0b10_0000_0100 => Orders::EQUAL,
            0b01_1111_1000 => Orders::LESS,
            _ => return None,
        };
        let ty = self.builder.function.type_of(x);
        let infinity = self.builder.constant(Constant::Literal(ty, Literal::float(f64::INFINITY)));
        let size = self.temporary(ty, Op::Math(Math::Abs), &[x], Sign::Signed);
        self.compare_floats(result, Orders(orders), size, infinity);
        Some(())
    }

    /// Towards zero, and then perhaps away from it. The part that is cut off is exact.
    fn round(&mut self, result: SlotId, rounding: Rounding, x: Operand) {
        let ty = self.builder.function[result].ty;
        let [zero, half] =
            [0.0, 0.5].map(|value| self.builder.constant(Constant::Literal(ty, Literal::float(value))));
        let [down, up] =
            [Math::Floor, Math::Ceil].map(|op| self.temporary(ty, Op::Math(op), &[x], Sign::Signed));
        let is_negative = self.test(Comparison::Less, x, zero, Sign::Signed);
        let inner = self.temporary(ty, Operation::Select, &[is_negative, up, down], Sign::Signed);
        if rounding == Rounding::TowardZero {
            return self.copy(result.into(), [inner]);
        }
        let outer = self.temporary(ty, Operation::Select, &[is_negative, down, up], Sign::Signed);
        let rest = self.temporary(ty, Op::Arithmetic(Arithmetic::Subtract), &[x, inner], Sign::Signed);
        let size = self.temporary(ty, Op::Math(Math::Abs), &[rest], Sign::Signed);
        let is_far = self.test(Comparison::GreaterOrEqual, size, half, Sign::Signed);
        self.set(result, Operation::Select, &[is_far, outer, inner]);
    }

    /// A test that holds of a NaN is the negation of one that does not.
    fn compare_floats(&mut self, result: SlotId, orders: Orders, a: Operand, b: Operand) {
        const DIFFERENT: u8 = Orders::LESS | Orders::GREATER;
        if orders.has(Orders::UNORDERED) {
            self.compare_floats(result, Orders(!orders.0 & (DIFFERENT | Orders::EQUAL)), a, b);
            self.set(result, Op::Not, &[result.into()]);
        } else if let Some(test) = comparison(orders.0).filter(|_| orders.0 != DIFFERENT) {
            self.set(result, test, &[a, b]);
        } else if orders.0 == 0 {
            let never = self.scalar(Type::Bool, Integer::ZERO);
            self.set(result, Operation::Copy, &[never]);
        } else {
            let rest =
                if orders.has(Orders::EQUAL) { Comparison::GreaterOrEqual } else { Comparison::Greater };
            let both = [Comparison::Less, rest].map(|comparison| self.test(comparison, a, b, Sign::Signed));
            self.set(result, Op::Arithmetic(Arithmetic::BitOr), &both);
        }
    }
}
