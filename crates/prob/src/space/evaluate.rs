//! Terms and values at one point, for sampling the rest of a path and for examples.

use fastrand::Rng;
use quod_count::sampled::{
    Atom, Ball, Binary, IntegerOp, Linear, Node, Number, Precision, Real, Term, Terms,
};
use quod_math::{Int, Rational};
use rustc_hash::FxHashMap;

use super::draw::coefficient;
use super::{Domain, Drawn, Factor};
use crate::value::{Byte, Value};

pub struct Point<'a> {
    terms: &'a Terms,
    pub precision: Precision,
    /// Something was asked that the precision could not decide, and the answer that it got was a guess.
    pub is_blurred: bool,
    numbers: Vec<Drawn>,
    integers: FxHashMap<Term, Int>,
    floats: FxHashMap<Term, Option<f64>>,
    reals: FxHashMap<Term, Real>,
}

impl<'a> Point<'a> {
    pub fn new(terms: &'a Terms, precision: Precision) -> Point<'a> {
        let (integers, floats, reals) = Default::default();
        Point { terms, precision, is_blurred: false, numbers: vec![], integers, floats, reals }
    }

    fn set(&mut self, index: u32, number: Drawn) {
        self.integers.clear();
        self.floats.clear();
        self.reals.clear();
        self.numbers.resize(self.numbers.len().max(index as usize + 1), Drawn::Integer(0));
        self.numbers[index as usize] = number;
    }

    pub fn assign(&mut self, values: impl IntoIterator<Item = (u32, Number)>) {
        for (index, number) in values {
            self.set(
                index,
                match number {
                    Number::Integer(value) => Drawn::Integer(value),
                    Number::Real(value) => Drawn::Real(Real::Rough(Ball::exactly(value))),
                },
            );
        }
    }

    pub fn assignment(&self) -> Vec<(u32, Number)> {
        let number = |drawn: &Drawn| match drawn {
            Drawn::Integer(value) => Number::Integer(*value),
            Drawn::Real(real) => Number::Real(real.ball().value),
        };
        (0..).zip(self.numbers.iter().map(number)).collect()
    }

    pub fn draw_variable(&mut self, index: u32, domain: &Domain, random: &mut Rng) {
        let drawn = domain.draw(random, self.precision);
        self.is_blurred |= drawn.is_none();
        self.set(index, drawn.unwrap_or(Drawn::Real(Real::UNKNOWN)));
    }

    /// Draws from the factor's list or else from its box, and tells whether that may have given a solution.
    pub fn draw(&mut self, factor: &Factor, random: &mut Rng) -> bool {
        let Some(points) = &factor.points else {
            factor.variables.iter().for_each(|(index, domain)| self.draw_variable(*index, domain, random));
            return factor.atoms.iter().all(|&atom| self.may_meet(atom));
        };
        let width = factor.variables.len();
        let row = &points[random.usize(..points.len() / width) * width..];
        self.assign(
            factor.variables.iter().zip(row).map(|((index, _), &value)| (*index, Number::Integer(value))),
        );
        true
    }

    fn may_meet(&mut self, atom: Atom) -> bool {
        let outcome = match self.terms[atom.left].is_integer() {
            true => Some(atom.comparison.test(self.integer(atom.left), self.integer(atom.right))),
            false => self.real(atom.left).compare(atom.comparison, &self.real(atom.right), self.precision),
        };
        self.is_blurred |= outcome.is_none();
        outcome != Some(!atom.holds)
    }

    pub fn value(&mut self, value: &Value) -> Value {
        match value {
            Value::Integer(symbolic) | Value::Natural(symbolic) => {
                Value::Int(self.integer_sum(&symbolic.form))
            }
            Value::Bytes(bytes) => Value::Bytes(
                bytes.iter().map(|byte| Byte { value: self.value(&byte.value), ..*byte }).collect(),
            ),
            Value::Ieee(symbolic) => Value::float(self.real(symbolic.form).ball().value),
            Value::Real(symbolic) => Value::enclosed(self.real_sum(&symbolic.form), self.precision),
            Value::Object(object) if value.mask() != 0 => {
                Value::object(object.tag, object.fields.iter().map(|field| self.value(field)).collect())
            }
            _ => value.clone(),
        }
    }

    fn integer_sum(&mut self, sum: &Linear<Int>) -> Int {
        sum.terms.iter().fold(sum.constant.clone(), |sum, (term, a)| sum + a * self.integer(*term))
    }

    pub fn real_sum(&mut self, sum: &Linear<Rational>) -> Real {
        let precision = self.precision;
        sum.terms.iter().fold(coefficient(&sum.constant, precision), |sum, (term, a)| {
            let part = self.real(*term).binary(Binary::Multiply, &coefficient(a, precision), precision);
            sum.binary(Binary::Add, &part, precision)
        })
    }

    fn integer(&mut self, term: Term) -> Int {
        let value = match &self.terms[term] {
            Node::Variable { index, .. } if let Drawn::Integer(value) = self.numbers[*index as usize] => {
                return value.into();
            }
            _ if let Some(value) = self.integers.get(&term) => return value.clone(),
            Node::IntegerSum(sum) => self.integer_sum(sum),
            Node::Quotient(operand, divisor) => self.integer(*operand).floor_div(divisor),
            Node::Modulo(operand, divisor) => self.integer(*operand).modulo(divisor),
            Node::Truncate(operand, bits) => {
                let real = match self.float(*operand) {
                    Some(float) => Real::of_double(float),
                    None => self.real(*operand),
                };
                let whole = real.truncated(*bits, self.precision);
                self.is_blurred |= whole.is_none();
                whole.unwrap_or_default().into()
            }
            Node::Integer(op, a, b) => match (op, self.integer(*a), self.integer(*b)) {
                (IntegerOp::Multiply, a, b) => a * b,
                (IntegerOp::Divide | IntegerOp::Remainder, _, b) if b.is_zero() => b,
                (IntegerOp::Divide, a, b) => a.quotient(&b),
                (IntegerOp::Remainder, a, b) => &a - a.quotient(&b) * b,
                (IntegerOp::And, a, b) => (a.big() & b.big()).into(),
                (IntegerOp::Or, a, b) => (a.big() | b.big()).into(),
                (IntegerOp::Xor, a, b) => (a.big() ^ b.big()).into(),
            },
            _ => unreachable!("it is an integer"),
        };
        self.integers.insert(term, value.clone());
        value
    }

    /// `None` unless IEEE 754 rounds the term.
    fn float(&mut self, term: Term) -> Option<f64> {
        let value = match &self.terms[term] {
            _ if self.terms.are_real => return None,
            _ if let Some(value) = self.floats.get(&term) => return *value,
            Node::Float(bits) => Some(f64::from_bits(*bits)),
            Node::Unary(op, a) => self.float(*a).map(|a| op.apply(a)),
            Node::Binary(op, a, b) => self.float(*a).zip(self.float(*b)).map(|(a, b)| op.apply(a, b)),
            Node::Convert { integer, single: true } => {
                Some(self.integer(*integer).big().to_f32().value().into())
            }
            Node::Convert { integer, single: false } => Some(self.integer(*integer).to_f64()),
            _ => return None,
        };
        self.floats.insert(term, value);
        value
    }

    fn real(&mut self, term: Term) -> Real {
        let terms = self.terms;
        let value = match &terms[term] {
            Node::Variable { index, .. } if let Drawn::Real(value) = &self.numbers[*index as usize] => {
                return value.clone();
            }
            Node::Constant(index) => return terms.constant(*index).clone(),
            _ if let Some(float) = self.float(term) => return Real::Rough(Ball::exactly(float)),
            _ if let Some(value) = self.reals.get(&term) => return value.clone(),
            Node::RealSum(sum) => self.real_sum(sum),
            Node::Float(bits) => Real::of_double(f64::from_bits(*bits)),
            Node::Unary(op, a) => self.real(*a).unary(*op, self.precision),
            Node::Binary(op, a, b) => self.real(*a).binary(*op, &self.real(*b), self.precision),
            Node::Convert { integer, .. } => Real::Exact(self.integer(*integer).rational()),
            _ => unreachable!("it is a real"),
        };
        self.reals.insert(term, value.clone());
        value
    }
}
