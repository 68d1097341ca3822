//! Terms and values at one point, for sampling the rest of a path and for examples.

use fastrand::Rng;
use quod_count::Int;
use quod_count::sampled::{Atom, IntegerOp, Linear, Node, Number, Term, Terms};
use quod_math::Rational;
use rustc_hash::FxHashMap;

use super::Factor;
use crate::value::Value;

pub struct Point<'a> {
    terms: &'a Terms,
    numbers: Vec<Number>,
    integers: FxHashMap<Term, Int>,
    reals: FxHashMap<Term, f64>,
}

impl<'a> Point<'a> {
    pub fn new(terms: &'a Terms) -> Point<'a> {
        Point { terms, numbers: vec![], integers: FxHashMap::default(), reals: FxHashMap::default() }
    }

    pub fn assign(&mut self, values: impl IntoIterator<Item = (u32, Number)>) {
        self.integers.clear();
        self.reals.clear();
        for (index, number) in values {
            self.numbers.resize(self.numbers.len().max(index as usize + 1), Number::Integer(0));
            self.numbers[index as usize] = number;
        }
    }

    pub fn assignment(&self) -> Vec<(u32, Number)> {
        (0..).zip(self.numbers.iter().copied()).collect()
    }

    /// Draws from the factor's list or else from its box, and tells whether that gave a solution.
    pub fn draw(&mut self, factor: &Factor, random: &mut Rng) -> bool {
        let Some(points) = &factor.points else {
            self.assign(factor.variables.iter().map(|(index, domain)| (*index, domain.law().draw(random))));
            return factor.atoms.iter().all(|&atom| self.meets(atom));
        };
        let width = factor.variables.len();
        let row = &points[random.usize(..points.len() / width) * width..];
        self.assign(
            factor.variables.iter().zip(row).map(|((index, _), &value)| (*index, Number::Integer(value))),
        );
        true
    }

    fn meets(&mut self, atom: Atom) -> bool {
        atom.holds
            == match self.terms[atom.left].is_integer() {
                true => atom.comparison.test(self.integer(atom.left), self.integer(atom.right)),
                false => atom.comparison.test(self.real(atom.left), self.real(atom.right)),
            }
    }

    pub fn value(&mut self, value: &Value) -> Value {
        match value {
            Value::Integer(symbolic) => Value::Int(self.integer_sum(&symbolic.form)),
            Value::Ieee(symbolic) => Value::float(self.real(symbolic.form)),
            Value::Real(symbolic) => Value::float(self.real_sum(&symbolic.form)),
            Value::Object(object) if value.mask() != 0 => {
                Value::object(object.tag, object.fields.iter().map(|field| self.value(field)).collect())
            }
            _ => value.clone(),
        }
    }

    fn integer_sum(&mut self, sum: &Linear<Int>) -> Int {
        sum.terms.iter().fold(sum.constant.clone(), |sum, (term, a)| sum + a * self.integer(*term))
    }

    fn real_sum(&mut self, sum: &Linear<Rational>) -> f64 {
        sum.terms
            .iter()
            .fold(sum.constant.to_f64_fast(), |sum, (term, a)| sum + a.to_f64_fast() * self.real(*term))
    }

    fn integer(&mut self, term: Term) -> Int {
        let value = match &self.terms[term] {
            Node::Variable { index, .. } if let Number::Integer(value) = self.numbers[*index as usize] => {
                return value.into();
            }
            _ if let Some(value) = self.integers.get(&term) => return value.clone(),
            Node::IntegerSum(sum) => self.integer_sum(sum),
            Node::Quotient(operand, divisor) => self.integer(*operand).floor_div(divisor),
            Node::Modulo(operand, divisor) => self.integer(*operand).modulo(divisor),
            Node::Truncate(operand, 32) => (self.real(*operand) as i32).into(),
            Node::Truncate(operand, _) => (self.real(*operand) as i64).into(),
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

    fn real(&mut self, term: Term) -> f64 {
        let value = match &self.terms[term] {
            Node::Variable { index, .. } if let Number::Real(value) = self.numbers[*index as usize] => {
                return value;
            }
            _ if let Some(value) = self.reals.get(&term) => return *value,
            Node::RealSum(sum) => self.real_sum(sum),
            Node::Float(bits) => f64::from_bits(*bits),
            Node::Unary(op, a) => op.apply(self.real(*a)),
            Node::Binary(op, a, b) => op.apply(self.real(*a), self.real(*b)),
            Node::Convert { integer, single: true } => self.integer(*integer).big().to_f32().value().into(),
            Node::Convert { integer, single: false } => self.integer(*integer).to_f64(),
            _ => unreachable!("it is a real"),
        };
        self.reals.insert(term, value);
        value
    }
}
