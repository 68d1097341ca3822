//! Each calculation on words of diagrams.

use quod_cfg::{Arithmetic, BitOp, Comparison, Overflow};
use quod_count::diagram::{Bit, Diagrams, Word};

use super::domain::Built;
use crate::words::{Calculation, Operator};

/// The result, and where it overflows unless it may wrap. A divisor is taken not to be zero.
pub fn calculate(diagrams: &mut Diagrams, calculation: Calculation, operands: &[Word]) -> Built<(Word, Bit)> {
    let (a, b, is_signed) = (&operands[0], &operands[operands.len().min(2) - 1], calculation.is_signed());
    let (zero, is_checked) = (vec![Bit::FALSE; a.len()], calculation.overflow != Overflow::Wrap);
    let mut circuit = Circuit { diagrams, is_signed, is_checked, width: calculation.to.into() };
    let (word, overflows) = match calculation.operator {
        Operator::Arithmetic(op) => circuit.arithmetic(op, a, b)?,
        Operator::Overflows(op) => {
            let (_, overflows) =
                Circuit { is_checked: true, width: a.len(), ..circuit }.arithmetic(op, a, b)?;
            return Ok((vec![overflows], Bit::FALSE));
        }
        Operator::Compare(test) => {
            let holds = match test {
                Comparison::Equal | Comparison::NotEqual => diagrams.differ(a, b)?,
                Comparison::Less | Comparison::GreaterOrEqual => diagrams.less(a, b, is_signed)?,
                Comparison::Greater | Comparison::LessOrEqual => diagrams.less(b, a, is_signed)?,
            };
            return Ok((
                vec![if test.holds(std::cmp::Ordering::Equal) { !holds } else { holds }],
                Bit::FALSE,
            ));
        }
        Operator::Not => (vec![!a[0]], Bit::FALSE),
        Operator::Negate => circuit.arithmetic(Arithmetic::Subtract, &zero, a)?,
        Operator::Abs => {
            let size = diagrams.negate_if(if is_signed { a[a.len() - 1] } else { Bit::FALSE }, a)?;
            let overflows = if is_signed { size[a.len() - 1] } else { Bit::FALSE };
            (size, overflows)
        }
        Operator::Min | Operator::Max => {
            let is_less = diagrams.less(a, b, is_signed)?;
            let takes_first = if calculation.operator == Operator::Min { is_less } else { !is_less };
            (diagrams.select(takes_first, a, b)?, Bit::FALSE)
        }
        Operator::Convert => circuit.fit(a.clone())?,
        Operator::Bits(op) => circuit.on_bits(op, operands)?,
    };
    Ok(match calculation.overflow {
        Overflow::Wrap => (word, Bit::FALSE),
        Overflow::Saturate => {
            let is_low = if is_signed {
                a[a.len() - 1]
            } else {
                Bit::constant(calculation.operator == Operator::Arithmetic(Arithmetic::Subtract))
            };
            let mut end = vec![!is_low; word.len()];
            end[word.len() - 1] = if is_signed { is_low } else { !is_low };
            (diagrams.select(overflows, &end, &word)?, Bit::FALSE)
        }
        _ => (word, overflows),
    })
}

struct Circuit<'d> {
    diagrams: &'d mut Diagrams,
    is_signed: bool,
    is_checked: bool,
    /// Of the result.
    width: usize,
}

fn reversed(word: &[Bit]) -> Word {
    word.iter().rev().copied().collect()
}

impl Circuit<'_> {
    fn fit(&mut self, exact: Word) -> Built<(Word, Bit)> {
        let word = Diagrams::resized(&exact, self.width, self.is_signed);
        let again = Diagrams::resized(&word, exact.len(), self.is_signed);
        Ok((word, if self.is_checked { self.diagrams.differ(&exact, &again)? } else { Bit::FALSE }))
    }

    /// A distance modulo the width, and where it is no less than that.
    fn distance(&mut self, word: &[Bit]) -> Built<(Word, Bit)> {
        if word.len().is_power_of_two() {
            let (low, high) = word.split_at(word.len().ilog2() as usize);
            return Ok((low.to_vec(), if self.is_checked { self.diagrams.any(high)? } else { Bit::FALSE }));
        }
        let [quotient, rest] =
            self.diagrams.divide(word, &Diagrams::constant(word.len() as u128, word.len()))?;
        Ok((rest, self.diagrams.any(&quotient)?))
    }

    fn arithmetic(&mut self, op: Arithmetic, a: &[Bit], b: &[Bit]) -> Built<(Word, Bit)> {
        use Arithmetic::*;
        let (last, more) = (a.len() - 1, if op == Multiply { a.len() } else { 1 });
        let [x, y] = [a, b].map(|word| {
            Diagrams::resized(word, a.len() + more * usize::from(self.is_checked), self.is_signed)
        });
        let diagrams = &mut *self.diagrams;
        let exact = match op {
            Add => diagrams.add(&x, &y, Bit::FALSE)?,
            Subtract => diagrams.subtract(&x, &y)?,
            Multiply => diagrams.multiply(&x, &y)?,
            BitAnd => diagrams.bitwise(a, b, Diagrams::and)?,
            BitOr => diagrams.bitwise(a, b, Diagrams::or)?,
            BitXor => diagrams.bitwise(a, b, Diagrams::xor)?,
            Divide | Remainder => {
                let [a_sign, b_sign] =
                    [a, b].map(|word| if self.is_signed { word[last] } else { Bit::FALSE });
                let (a, b) = (diagrams.negate_if(a_sign, a)?, diagrams.negate_if(b_sign, b)?);
                let ([quotient, rest], is_negative) =
                    (diagrams.divide(&a, &b)?, diagrams.xor(a_sign, b_sign)?);
                let overflows =
                    if self.is_signed { diagrams.and(quotient[last], !is_negative)? } else { Bit::FALSE };
                let (sign, size) = if op == Divide { (is_negative, quotient) } else { (a_sign, rest) };
                return Ok((diagrams.negate_if(sign, &size)?, overflows));
            }
            ShiftLeft | ShiftRight | ShiftRightUnsigned => {
                let (distance, overflows) = self.distance(b)?;
                let word = match op {
                    ShiftLeft => reversed(&self.diagrams.shift_down(&reversed(a), &distance, Bit::FALSE)?),
                    _ => self.diagrams.shift_down(
                        a,
                        &distance,
                        if op == ShiftRight { a[last] } else { Bit::FALSE },
                    )?,
                };
                return Ok((word, overflows));
            }
        };
        self.fit(exact)
    }

    fn on_bits(&mut self, op: BitOp, operands: &[Word]) -> Built<(Word, Bit)> {
        let (a, width) = (&operands[0], self.width);
        let word = match op {
            BitOp::LeadingZeros | BitOp::TrailingZeros => {
                let count = self.diagrams.trailing_zeros(&if op == BitOp::LeadingZeros {
                    reversed(a)
                } else {
                    a.clone()
                })?;
                return Ok((count, !self.diagrams.any(a)?));
            }
            BitOp::Popcount => self.diagrams.ones(a)?,
            BitOp::ByteSwap => a.rchunks(8).flatten().copied().collect(),
            BitOp::Reverse => reversed(a),
            BitOp::FunnelLeft | BitOp::FunnelRight => {
                let (both, (distance, _)) = ([&operands[1][..], a].concat(), self.distance(&operands[2])?);
                match op {
                    BitOp::FunnelLeft => {
                        reversed(&self.diagrams.shift_down(&reversed(&both), &distance, Bit::FALSE)?[..width])
                    }
                    _ => self.diagrams.shift_down(&both, &distance, Bit::FALSE)?[..width].to_vec(),
                }
            }
        };
        Ok((word, Bit::FALSE))
    }
}
