//! Bit-blasting: terms of fixed width to circuits, lowest bit first.

use std::rc::Rc;

use dashu::base::BitTest;
use rustc_hash::FxHashMap;

use super::circuit::{Circuit, Gate, Wire};
use super::{Op, Term, Terms};

const MAX_GATES: usize = 600_000;

#[derive(Default)]
pub struct Blaster {
    pub circuit: Circuit,
    done: FxHashMap<Term, Rc<[Wire]>>,
}

impl Blaster {
    /// `None` if the circuit would be too large.
    pub fn blast(&mut self, terms: &mut Terms, formula: Term) -> Option<Wire> {
        if self.circuit.gates.len() > MAX_GATES / 8 {
            *self = Blaster::default();
        }
        Some(self.wires(terms, formula)?[0])
    }

    fn wires(&mut self, terms: &mut Terms, term: Term) -> Option<Rc<[Wire]>> {
        if let Some(done) = self.done.get(&term) {
            return Some(done.clone());
        }
        let (node, bits) = (terms.node(term), terms.bits(term));
        terms.spend(bits as usize / 16);
        let wires: Rc<[Wire]> = match node.op {
            Op::Const(_) => {
                let value = terms.unsigned(term)?;
                (0..bits as usize).map(|bit| Wire::LOW.negated_if(value.bit(bit))).collect()
            }
            Op::Var(_) => (0..bits).map(|bit| self.circuit.add(Gate::Input(term, bit))).collect(),
            Op::Float(op) => {
                let expanded = terms.expand_float(op, node.args());
                self.wires(terms, expanded)?
            }
            op => {
                let args: Vec<_> =
                    node.args().iter().map(|&arg| self.wires(terms, arg)).collect::<Option<_>>()?;
                let gates_per_bit = if is_quadratic(op) { 4 * args[0].len() } else { 1 };
                if self.circuit.gates.len() + gates_per_bit * args[0].len() > MAX_GATES {
                    return None;
                }
                terms.spend(gates_per_bit * args[0].len());
                self.circuit.operator(op, bits as usize, &args).into()
            }
        };
        self.done.insert(term, wires.clone());
        Some(wires)
    }
}

pub fn is_quadratic(op: Op) -> bool {
    matches!(op, Op::Mul | Op::UDiv | Op::URem | Op::SDiv | Op::SRem | Op::UMulOverflows | Op::SMulOverflows)
}

fn extend(a: &[Wire], bits: usize, fill: Wire) -> Vec<Wire> {
    a.iter().copied().chain(std::iter::repeat(fill)).take(bits).collect()
}

impl Circuit {
    pub(super) fn operator(&mut self, op: Op, bits: usize, args: &[Rc<[Wire]>]) -> Vec<Wire> {
        let (a, b) = (&*args[0], &*args[args.len() - 1]);
        let (size, sign_a, sign_b) = (a.len(), a[a.len() - 1], b[b.len() - 1]);
        match op {
            Op::Not => a.iter().map(|&x| !x).collect(),
            Op::And => self.zip(a, b, Circuit::and),
            Op::Or => self.zip(a, b, Circuit::or),
            Op::Xor => self.zip(a, b, Circuit::xor),
            Op::Add => self.sum(a, b, false).0,
            Op::Sub => self.sum(a, b, true).0,
            Op::Mul => self.product(a, b),
            Op::UDiv => self.divide(a, b).0,
            Op::URem => self.divide(a, b).1,
            Op::SDiv | Op::SRem => {
                let (a, b) = (self.negate_if(sign_a, a), self.negate_if(sign_b, b));
                let ((quotient, remainder), signs_differ) = (self.divide(&a, &b), self.xor(sign_a, sign_b));
                if op == Op::SDiv {
                    self.negate_if(signs_differ, &quotient)
                } else {
                    self.negate_if(sign_a, &remainder)
                }
            }
            Op::Shl => self.shift(a, b, true, Wire::LOW),
            Op::LShr => self.shift(a, b, false, Wire::LOW),
            Op::AShr => self.shift(a, b, false, sign_a),
            Op::Eq => {
                let differences = self.zip(a, b, Circuit::xor);
                vec![!self.any(&differences)]
            }
            Op::Ult | Op::Slt => vec![(0..size).fold(Wire::LOW, |less, bit| {
                let flip = op == Op::Slt && bit == size - 1;
                self.majority(a[bit].negated_if(!flip), b[bit].negated_if(flip), less)
            })],
            Op::UMulOverflows => {
                let wide = self.product(&extend(a, 2 * size, Wire::LOW), &extend(b, 2 * size, Wire::LOW));
                vec![self.any(&wide[size..])]
            }
            Op::SMulOverflows => {
                let wide = self.product(&extend(a, 2 * size, sign_a), &extend(b, 2 * size, sign_b));
                let changes = self.zip(&wide[size..], &wide[size - 1..], Circuit::xor);
                vec![self.any(&changes)]
            }
            Op::Ite => self.zip(&args[1], b, |circuit, x, y| circuit.select(a[0], x, y)),
            Op::Resize => extend(a, bits, Wire::LOW),
            Op::SignResize => extend(a, bits, sign_a),
            Op::Popcount => a.iter().fold(vec![Wire::LOW; bits], |mut count, &bit| {
                let mut carry = bit;
                for digit in &mut count[..=bits.ilog2() as usize] {
                    (*digit, carry) = (self.xor(*digit, carry), self.and(*digit, carry));
                }
                count
            }),
            Op::LeadingZeros | Op::TrailingZeros => {
                let digit = |number: usize, place: u32| Wire::LOW.negated_if(number >> place & 1 == 1);
                let digits = (0..=size.ilog2()).map(|place| {
                    (0..size).rev().fold(digit(size, place), |otherwise, zeros| {
                        let first_one = a[if op == Op::LeadingZeros { size - 1 - zeros } else { zeros }];
                        self.select(first_one, digit(zeros, place), otherwise)
                    })
                });
                extend(&digits.collect::<Vec<_>>(), bits, Wire::LOW)
            }
            _ => unreachable!("{op:?} has no arguments, or was expanded"),
        }
    }

    fn zip(&mut self, a: &[Wire], b: &[Wire], gate: impl Fn(&mut Circuit, Wire, Wire) -> Wire) -> Vec<Wire> {
        a.iter().zip(b).map(|(&x, &y)| gate(self, x, y)).collect()
    }

    fn any(&mut self, wires: &[Wire]) -> Wire {
        wires.iter().fold(Wire::LOW, |any, &wire| self.or(any, wire))
    }

    fn majority(&mut self, a: Wire, b: Wire, carry: Wire) -> Wire {
        let (both, differ) = (self.and(a, b), self.xor(a, b));
        let passed = self.and(differ, carry);
        self.or(both, passed)
    }

    /// The sum or the difference, and the carry out.
    fn sum(&mut self, a: &[Wire], b: &[Wire], subtract: bool) -> (Vec<Wire>, Wire) {
        let mut carry = Wire::LOW.negated_if(subtract);
        let digits = a.iter().zip(b).map(|(&x, &y)| {
            let y = y.negated_if(subtract);
            let half = self.xor(x, y);
            let digit = self.xor(half, carry);
            carry = self.majority(x, y, carry);
            digit
        });
        (digits.collect(), carry)
    }

    fn negate_if(&mut self, condition: Wire, a: &[Wire]) -> Vec<Wire> {
        let mut seen_one = Wire::LOW;
        let digit = |&bit: &Wire| {
            let flip = self.and(condition, seen_one);
            seen_one = self.or(seen_one, bit);
            self.xor(bit, flip)
        };
        a.iter().map(digit).collect()
    }

    fn product(&mut self, a: &[Wire], b: &[Wire]) -> Vec<Wire> {
        let mut total = vec![Wire::LOW; a.len()];
        for (place, &digit) in b.iter().enumerate().filter(|&(_, &digit)| digit != Wire::LOW) {
            let row: Vec<Wire> = a[..a.len() - place].iter().map(|&bit| self.and(bit, digit)).collect();
            let (upper, _) = self.sum(&total[place..], &row, false);
            total[place..].copy_from_slice(&upper);
        }
        total
    }

    /// Restoring division. After k steps the remainder has only k bits.
    fn divide(&mut self, a: &[Wire], b: &[Wire]) -> (Vec<Wire>, Vec<Wire>) {
        let mut any_from = vec![Wire::LOW; b.len() + 1];
        for bit in (0..b.len()).rev() {
            any_from[bit] = self.or(any_from[bit + 1], b[bit]);
        }
        let (mut quotient, mut remainder) = (vec![Wire::LOW; a.len()], vec![]);
        for bit in (0..a.len()).rev() {
            remainder.insert(0, a[bit]);
            let (reduced, no_borrow) = self.sum(&remainder, b, true);
            let fits = self.and(no_borrow, !any_from[remainder.len()]);
            remainder = self.zip(&reduced, &remainder, |circuit, x, y| circuit.select(fits, x, y));
            quotient[bit] = fits;
        }
        (quotient, remainder)
    }

    fn shift(&mut self, a: &[Wire], amount: &[Wire], left: bool, fill: Wire) -> Vec<Wire> {
        let stages = a.len().next_power_of_two().ilog2() as usize;
        let mut value = a.to_vec();
        for (stage, &digit) in amount[..stages].iter().enumerate().filter(|&(_, &digit)| digit != Wire::LOW) {
            let from = |bit: usize| if left { bit.checked_sub(1 << stage) } else { Some(bit + (1 << stage)) };
            let moved = |bit| from(bit).and_then(|from| value.get(from).copied()).unwrap_or(fill);
            value = (0..a.len()).map(|bit| self.select(digit, moved(bit), value[bit])).collect();
        }
        let too_far = self.any(&amount[stages..]);
        value.into_iter().map(|bit| self.select(too_far, fill, bit)).collect()
    }
}
