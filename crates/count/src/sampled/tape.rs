//! A clause compiled to a flat list of operations. Operation `i` writes slot `i`.

use quod_math::{Int, Interval, Rational};

use super::contractor::Contractor;
use super::{Ball, Binary, Clause, Comparison, IntegerOp, LANES, Law, Node, Term, Terms, Unary};

/// A constant as points use it and as intervals do.
#[derive(Clone, Copy, Debug)]
pub(super) struct Constant {
    pub real: Ball,
    pub integer: i128,
    pub range: Interval,
}

#[derive(Clone, Debug)]
pub(super) enum Op {
    Input,
    Sum(Vec<(usize, Constant)>, Constant),
    Quotient(usize, Constant),
    Modulo(usize, Constant),
    Integer(IntegerOp, usize, usize),
    Truncate(usize, u32),
    Float(f64),
    Constant(Constant),
    Unary(Unary, usize),
    Binary(Binary, usize, usize),
    Convert(usize, bool),
}

#[derive(Clone, Debug)]
pub(super) struct Test {
    pub left: usize,
    pub comparison: Comparison,
    pub right: usize,
    pub holds: bool,
}

/// The first slots are the clause's variables.
#[derive(Clone, Debug)]
pub struct Tape {
    pub(super) laws: Vec<Law>,
    pub(super) ops: Vec<Op>,
    pub(super) is_integer: Vec<bool>,
    /// The slots that hold real numbers. The other floats are rounded by IEEE 754.
    pub(super) is_real: Vec<bool>,
    pub(super) tests: Vec<Test>,
}

/// Some integer in the clause may not fit 128 bits.
#[derive(Clone, Copy, Debug)]
pub struct TooWide;

impl Constant {
    fn real(value: &Rational) -> Constant {
        Constant { real: Ball::around(value), integer: 0, range: Interval::around(value) }
    }

    fn integer(value: &Int) -> Result<Constant, TooWide> {
        let (integer, real) = (value.to_i128().ok_or(TooWide)?, value.to_f64());
        let range =
            if real as i128 == integer { Interval::point(real) } else { Interval::point(real).widened() };
        Ok(Constant { real: Ball::of_integer(integer), integer, range })
    }
}

impl Tape {
    /// The instructions that evaluate a clause.
    pub fn compile(terms: &Terms, clause: &Clause) -> Result<Tape, TooWide> {
        let laws: Vec<Law> = clause.variables.iter().map(|&(_, law)| law).collect();
        let mut order = terms.reachable(clause.atoms.iter().flat_map(|atom| [atom.left, atom.right]));
        order.retain(|&term| !matches!(terms[term], Node::Variable { .. }));
        let slot = |term: &Term| {
            let found = match terms[*term] {
                Node::Variable { index, .. } => {
                    clause.variables.binary_search_by_key(&index, |&(index, _)| index)
                }
                _ => order.binary_search(term).map(|at| laws.len() + at),
            };
            found.expect("a clause lists its variables")
        };
        let mut ops = vec![Op::Input; laws.len()];
        for &term in &order {
            ops.push(match &terms[term] {
                Node::Variable { .. } => unreachable!("variables come first"),
                Node::IntegerSum(sum) => {
                    let parts = sum.terms.iter().map(|(term, a)| Ok((slot(term), Constant::integer(a)?)));
                    Op::Sum(parts.collect::<Result<_, _>>()?, Constant::integer(&sum.constant)?)
                }
                Node::RealSum(sum) => {
                    let parts = sum.terms.iter().map(|(term, a)| (slot(term), Constant::real(a)));
                    Op::Sum(parts.collect(), Constant::real(&sum.constant))
                }
                Node::Quotient(a, divisor) => Op::Quotient(slot(a), Constant::integer(divisor)?),
                Node::Modulo(a, divisor) => Op::Modulo(slot(a), Constant::integer(divisor)?),
                Node::Integer(op, a, b) => Op::Integer(*op, slot(a), slot(b)),
                Node::Truncate(a, bits) => Op::Truncate(slot(a), *bits),
                Node::Float(bits) => Op::Float(f64::from_bits(*bits)),
                Node::Constant(index) => {
                    let value = terms.constant(*index);
                    Op::Constant(Constant { real: value.ball(), integer: 0, range: value.interval() })
                }
                Node::Unary(op, a) => Op::Unary(*op, slot(a)),
                Node::Binary(op, a, b) => Op::Binary(*op, slot(a), slot(b)),
                Node::Convert { integer, single } => Op::Convert(slot(integer), *single),
            });
        }
        let tests = clause.atoms.iter().map(|atom| Test {
            left: slot(&atom.left),
            comparison: atom.comparison,
            right: slot(&atom.right),
            holds: atom.holds,
        });
        let tests = tests.collect();
        let inputs = laws.iter().map(|law| matches!(law, Law::Integers(..)));
        let is_integer: Vec<bool> =
            inputs.chain(order.iter().map(|&term| terms[term].is_integer())).collect();
        let mut is_real = vec![];
        for (op, &is_integer) in ops.iter().zip(&is_integer) {
            is_real.push(match *op {
                _ if is_integer || terms.are_real => !is_integer,
                Op::Unary(_, a) => is_real[a],
                Op::Binary(_, a, b) => is_real[a] || is_real[b],
                _ => !matches!(op, Op::Float(_) | Op::Convert(..)),
            });
        }
        let tape = Tape { laws, ops, is_integer, is_real, tests };
        let mut contractor = Contractor::new(&tape);
        contractor.forward(&tape.support());
        let fits = (0..tape.ops.len())
            .all(|slot| !tape.is_integer[slot] || contractor.ranges[slot].magnitude() < 1.7e38);
        if fits { Ok(tape) } else { Err(TooWide) }
    }

    /// About how many operations one point takes.
    pub fn cost(&self) -> usize {
        let weight = |op: &Op| if let Op::Sum(parts, _) = op { parts.len() } else { 1 };
        self.ops.iter().map(weight).sum::<usize>() + self.tests.len()
    }

    /// How many samples to run at once: fewer on a long tape, so that a batch takes little memory and time.
    pub fn lanes(&self) -> usize {
        ((1 << 19) / self.cost().max(1)).clamp(1, LANES)
    }

    pub(super) fn support(&self) -> Vec<Interval> {
        self.laws.iter().map(|law| law.support()).collect()
    }

    /// A box that holds every solution, however far out in a tail. `None` if there is no solution.
    pub fn hull(&self) -> Option<Vec<Interval>> {
        let mut sides: Vec<Interval> = self.laws.iter().map(|law| law.whole()).collect();
        (Contractor::new(self).narrow(&mut sides) != Some(false)).then_some(sides)
    }

    /// Moves the laws out to the tails that hold all solutions, so that no mass is cut off or underflows. Gives the
    /// logarithm of those tails' probability, if there are any.
    pub fn condition_on_tails(&mut self) -> Option<Interval> {
        let hull = self.has_tails().then(|| self.hull())??;
        let logarithms = self.laws.iter_mut().zip(hull).filter_map(|(law, side)| {
            let (given, logarithm) = law.given_tail(side)?;
            *law = given;
            Some(logarithm)
        });
        logarithms.reduce(|a, b| a + b)
    }

    pub(super) fn has_tails(&self) -> bool {
        self.laws.iter().any(|law| law.support() != law.whole())
    }

    /// Marks the slots that the marked ones are computed from.
    pub(super) fn mark_operands(&self, marked: &mut [bool]) {
        for slot in (self.laws.len()..self.ops.len()).rev() {
            match self.ops[slot] {
                _ if !marked[slot] => {}
                Op::Input | Op::Float(_) | Op::Constant(_) => {}
                Op::Sum(ref parts, _) => parts.iter().for_each(|&(a, _)| marked[a] = true),
                Op::Quotient(a, _)
                | Op::Modulo(a, _)
                | Op::Truncate(a, _)
                | Op::Unary(_, a)
                | Op::Convert(a, _) => {
                    marked[a] = true;
                }
                Op::Integer(_, a, b) | Op::Binary(_, a, b) => (marked[a], marked[b]) = (true, true),
            }
        }
    }
}
