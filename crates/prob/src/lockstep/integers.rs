//! Calculations on integers, and on the addresses and uninitialised values that stand where they do.

use quod_cfg::{Arithmetic, Comparison, FailureKind, Overflow};

use super::column::{Mask, Value, lanes, parts};
use super::{Machine, Turn};
use crate::words::{Calculation, Fault, Operator, Word};

impl Machine<'_> {
    #[inline(never)]
    pub(super) fn calculate(&mut self, turn: Turn, calculation: Calculation, is_users: bool) {
        let is_plain = calculation.from.max(calculation.to) <= 64 && turn.step.operands.len() < 3;
        let common = |at| turn.unsettled(at).common_number(turn.mask);
        if is_plain
            && let (Some(a), Some(b)) = (common(0), common(turn.step.operands.len() - 1))
            && let Some(word) = calculation.quickly(a, b)
        {
            return turn.result().share(turn.mask, word, false);
        }
        let (a, b, result) = (turn.operand(0), turn.last(), turn.result());
        let mask = if is_plain { turn.numeric() } else { 0 };
        // Each common operator gets a loop of its own, with no dispatch inside.
        macro_rules! loops {
            ($($operator:ident $(($inner:path))?),*) => {
                match calculation.operator {
                    $(Operator::$operator $(($inner))? => {
                        let calculation = Calculation { operator: Operator::$operator $(($inner))?, ..calculation };
                        result.compute(mask, |lane| calculation.quickly(a.word(lane), b.word(lane)))
                    })*
                    _ => result.compute(mask, |lane| calculation.quickly(a.word(lane), b.word(lane))),
                }
            };
        }
        use {Arithmetic::*, Comparison::*};
        #[rustfmt::skip]
        let missed = loops!(
            Arithmetic(Add), Arithmetic(Subtract), Arithmetic(Multiply), Arithmetic(BitAnd), Arithmetic(BitOr),
            Arithmetic(BitXor), Overflows(Add), Overflows(Subtract), Compare(Equal), Compare(NotEqual), Compare(Less),
            Compare(LessOrEqual), Compare(Greater), Compare(GreaterOrEqual), Convert
        );
        if let rest @ 1.. = turn.mask & !mask | missed {
            self.calculate_slowly(Turn { mask: rest, ..turn }, calculation, is_users);
        }
    }

    fn calculate_slowly(&mut self, turn: Turn, calculation: Calculation, is_users: bool) {
        let columns = [0, 1, 2].map(|at| turn.operand(at.min(turn.step.operands.len() - 1)));
        for lane in lanes(turn.mask) {
            let word = |at: usize| match columns[at].get(lane) {
                Value::Number(_) => Some(Word::Number(columns[at].bits(lane, calculation.from))),
                Value::Address(address) => Some(Word::Address(parts(address).0, parts(address).1)),
                Value::Bytes { .. } => None,
            };
            let value = match [word(0), word(1), word(2)] {
                [Some(Word::Number(a)), Some(Word::Number(b)), Some(Word::Number(c))] => {
                    match calculation.apply([a, b, c]) {
                        Ok(bits) => Some(Value::integer(bits)),
                        Err(fault) => self.fault(turn, 1 << lane, fault),
                    }
                }
                [Some(a), Some(_), Some(b)] => {
                    calculation.on_addresses(a, b, is_users).and_then(|word| match word {
                        Word::Number(bits) => Some(Value::integer(bits)),
                        Word::Address(object, offset) => Value::address(object, offset),
                    })
                }
                _ => {
                    let is_undefined = columns.iter().any(|column| column.get(lane).is_undefined());
                    (is_undefined && crate::native::spreads(calculation)).then_some(Value::UNDEFINED)
                }
            };
            self.work += 8;
            self.give(turn, lane, value);
        }
    }

    /// What a calculation gives that has met a fault, if the run goes on.
    pub(super) fn fault(&mut self, turn: Turn, mask: Mask, fault: Fault) -> Option<Value> {
        match (fault, turn.step.source.overflow) {
            (Fault::DivisionByZero, _) => self.fail(turn, mask, FailureKind::DivisionByZero),
            (_, Overflow::Fail) if self.model.is_native() => self.fail(turn, mask, FailureKind::Overflow),
            (_, Overflow::Poison) => return Some(Value::UNDEFINED),
            // An unbounded integer has outgrown 64 bits.
            _ => {}
        }
        None
    }

    /// Writes the result in one lane, or drops the lane if there is none.
    pub(super) fn give(&mut self, turn: Turn, lane: usize, value: Option<Value>) {
        match value {
            Some(value) => turn.result().fill(1 << lane, value),
            None => self.drop(1 << lane),
        }
    }
}
