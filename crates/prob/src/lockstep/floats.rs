//! Operations on floats: balls around real numbers, or IEEE 754 in a program with no continuous draw.

use quod_cfg::{Comparison, IntType, Op, Type};
use quod_count::sampled::{Ball, Binary, Unary};

use super::column::{Mask, Value, lanes, those};
use super::{Machine, Turn};
use crate::discrete::{bits_of, float_bits, float_of, nearest_float, truncated};
use crate::exec::{Function, function};
use crate::words::{Calculation, signed, width};

/// That of a function of the mathematical library, in one lane.
const WORK_A_FUNCTION: u64 = 16;

impl Machine<'_> {
    pub(super) fn on_floats(&mut self, turn: Turn, op: Op) {
        let mask = turn.numeric();
        let is_undefined = |lane| turn.operands().any(|operand| operand.get(lane).is_undefined());
        let undefined = those(turn.mask & !mask, is_undefined);
        self.keep(turn, mask | undefined);
        turn.result().fill(undefined, Value::UNDEFINED);
        let turn = Turn { mask, ..turn };
        let missed = match (turn.step.from, turn.step.to, op) {
            (Type::Float(_), _, Op::Compare(test)) => self.compare(turn, test),
            (Type::Float(_), Type::Float(_), _) => {
                match function(op) {
                    Some(function) if self.model.is_real => self.on_balls(turn, function),
                    None if self.model.is_real => turn.result().copy(turn.operand(0), mask, true),
                    function => rounding(turn, function),
                }
                0
            }
            (Type::Float(_), to @ Type::Int(IntType::Bits(..=64)), Op::Convert) => self.truncate(turn, to),
            (from, Type::Float(_), Op::Convert) if let Some(bits @ ..=64) = width(from) => {
                self.of_integer(turn, bits)
            }
            _ => mask,
        };
        self.drop(missed);
    }

    fn compare(&self, turn: Turn, test: Comparison) -> Mask {
        let (a, b, bits) = (turn.operand(0), turn.operand(1), bits_of(turn.step.from));
        let [less, equal, greater] = [-1, 0, 1].map(|sign: i8| test.holds(sign.cmp(&0)));
        let holds = |x: f64, y: f64| u64::from(less & (x < y) | equal & (x == y) | greater & (x > y));
        if self.model.is_real {
            return turn.result().compute(turn.mask, |lane| {
                let (a, b) = (a.ball(lane), b.ball(lane));
                (a.is_told_from(b) & !(a.value.is_nan() | b.value.is_nan())).then(|| holds(a.value, b.value))
            });
        }
        turn.result().compute(turn.mask, |lane| {
            let [x, y] = [a, b].map(|it| float_of(it.word(lane).into(), bits));
            Some(if x.is_nan() | y.is_nan() { (test == Comparison::NotEqual).into() } else { holds(x, y) })
        })
    }

    fn on_balls(&mut self, turn: Turn, function: Function) {
        #[inline(always)]
        fn each(turn: Turn, function: impl Fn(Ball, Ball) -> Ball) {
            let (a, b, result) = (turn.operand(0), turn.last(), turn.result());
            lanes(turn.mask).for_each(|lane| result.set_ball(lane, function(a.ball(lane), b.ball(lane))));
            result.mark(turn.mask, turn.mask, 0);
        }
        let mut work = 1;
        match function {
            Function::Two(Binary::Add) => each(turn, |a, b| a.binary(Binary::Add, b)),
            Function::Two(Binary::Subtract) => each(turn, |a, b| a.binary(Binary::Subtract, b)),
            Function::Two(Binary::Multiply) => each(turn, |a, b| a.binary(Binary::Multiply, b)),
            Function::Two(Binary::Divide) => each(turn, |a, b| a.binary(Binary::Divide, b)),
            Function::One(Unary::Negate) => each(turn, |a, _| a.unary(Unary::Negate)),
            Function::Two(op) => (work, ()) = (WORK_A_FUNCTION, each(turn, |a, b| a.binary(op, b))),
            Function::One(op) => (work, ()) = (WORK_A_FUNCTION, each(turn, |a, _| a.unary(op))),
        }
        self.work += work * u64::from(turn.mask.count_ones());
    }

    fn truncate(&mut self, turn: Turn, to: Type) -> Mask {
        let (column, from) = (turn.operand(0), bits_of(turn.step.from));
        let conversion = Calculation::conversion(turn.step.source, from, bits_of(to));
        those(turn.mask, |lane| {
            let float = match self.model.is_real {
                true if column.ball(lane).rounds_alike(f64::trunc) => column.ball(lane).value,
                true => return true,
                false => float_of(column.word(lane).into(), from),
            };
            let value = truncated(float, conversion).map(Value::integer);
            let value = value.map_or_else(|fault| self.fault(turn, 1 << lane, fault), Some);
            self.work += 8;
            self.give(turn, lane, value);
            false
        })
    }

    fn of_integer(&self, turn: Turn, from: u8) -> Mask {
        let (column, result) = (turn.operand(0), turn.result());
        let conversion = Calculation::conversion(turn.step.source, from, bits_of(turn.step.to));
        result.compute(turn.mask, |lane| {
            let word = column.word(lane).into();
            if !self.model.is_real {
                return Some(float_bits(nearest_float(word, conversion), conversion.to));
            }
            let ball =
                Ball::of_integer(if conversion.is_signed() { signed(word, from) } else { word as i128 });
            result.extras[lane].set(ball.error.to_bits());
            Some(ball.value.to_bits())
        })
    }
}

/// With no function, it converts from one format to another.
fn rounding(turn: Turn, function: Option<Function>) {
    let (a, b, from, to) = (turn.operand(0), turn.last(), bits_of(turn.step.from), bits_of(turn.step.to));
    turn.result().compute(turn.mask, |lane| {
        let [x, y] = [a, b].map(|it| float_of(it.word(lane).into(), from));
        Some(float_bits(function.map_or(x, |function| function.at(x, y)), to))
    });
}
