//! Real numbers with no variable in them: those of a sampled run, and the constants of a path.
//!
//! A question about them is answered only if its answer is the same throughout their enclosures. A sampled run that
//! meets any other is run again, on the same draws and with more precision.

use quod_cfg::{IntType, Op, Type};
use quod_count::sampled::{Ball, Binary, Comparison, Linear, Node, Precision, Real, Unary};
use quod_math::Int;

use super::reals::{Form, Function, function};
use super::{Executor, Mode, Step};
use crate::space::Point;
use crate::state::TOO_CLOSE;
use crate::value::Value;

const OF_CONSTANTS: Precision = Precision::Bits(192);
const STEPS_A_CONSTANT: usize = 1000;

/// The commonest operations of a run at the quickest precision.
#[inline(always)]
pub(super) fn quickly(op: Op, operands: &[&Value], ty: Type) -> Option<Value> {
    if let (Op::Convert, [Value::Int(whole)], Type::Float(_)) = (op, operands, ty) {
        return Some(Value::near(Ball::of_integer(whole.small()?.into())));
    }
    let (a, b) = (operands.first()?.ball()?, operands.last()?.ball()?);
    if let Op::Compare(comparison) = op {
        let order = a.value.partial_cmp(&b.value).filter(|_| a.is_told_from(b))?;
        return Some(Value::Bool(comparison.holds(order)));
    }
    Some(Value::near(match function(op)? {
        Function::One(op) => a.unary(op),
        Function::Two(op) => a.binary(op, b),
    }))
}

fn enclosure(value: &Value) -> Real {
    value.as_real().expect("it has no variable")
}

/// A number is equal to itself however loosely it is known.
fn are_one(a: &Value, b: &Value) -> bool {
    matches!((a, b), (Value::Enclosed(a), Value::Enclosed(b)) if a == b && a.0.is_finite())
}

impl Function {
    fn enclosing(self, a: &Real, b: &Real, precision: Precision) -> Real {
        match self {
            Function::One(op) => a.unary(op, precision),
            Function::Two(op) => a.binary(op, b, precision),
        }
    }
}

impl Executor<'_> {
    /// `None` unless this is a sampled run on reals.
    pub(super) fn sampled_precision(&self) -> Option<Precision> {
        match self.mode {
            Mode::Sampled { precision, .. } if self.model.is_real => Some(precision),
            _ => None,
        }
    }

    pub(super) fn known<T>(&self, answer: Option<T>) -> Step<T> {
        answer.ok_or_else(|| self.lost(TOO_CLOSE))
    }

    pub(super) fn apply_to_samples(function: Function, a: &Value, b: &Value, precision: Precision) -> Value {
        let (x, y) = (enclosure(a), enclosure(b));
        let below = |x: &Real, y: &Real| x.compare(Comparison::Less, y, precision);
        // The result stays the same number as its operand, so that a later tie between them is decided.
        match function {
            Function::Two(Binary::Min | Binary::Max) if are_one(a, b) => a.clone(),
            Function::Two(op @ (Binary::Min | Binary::Max))
                if x.is_finite()
                    && y.is_finite()
                    && let Some(is_below) = below(&x, &y) =>
            {
                if is_below == (op == Binary::Min) { a } else { b }.clone()
            }
            Function::One(Unary::Abs) if below(&Real::of_double(0.0), &x) == Some(true) => a.clone(),
            Function::Two(Binary::Subtract) if are_one(a, b) => {
                Value::enclosed(Real::of_double(0.0), precision)
            }
            _ => Value::enclosed(function.enclosing(&x, &y, precision), precision),
        }
    }

    pub(super) fn compare_enclosures(&self, a: &Value, comparison: Comparison, b: &Value) -> Step<bool> {
        if are_one(a, b) {
            return Ok(comparison != Comparison::Less);
        }
        let precision = self.sampled_precision().unwrap_or(OF_CONSTANTS);
        self.known(enclosure(a).compare(comparison, &enclosure(b), precision))
    }

    pub(super) fn truncate_enclosure(&self, real: &Real, to: IntType) -> Step<Value> {
        let precision = self.sampled_precision().unwrap_or(OF_CONSTANTS);
        let whole = match to.bits() {
            Some(bits) => real.truncated(bits as u32, precision),
            None => real.towards_zero(precision),
        };
        self.known(whole).map(|whole| Value::Int(Int::from(whole)))
    }

    /// On a path it becomes a constant term, as its own absolute value.
    pub(super) fn irrational(&mut self, positive: &Value) -> Step<Value> {
        match self.mode {
            Mode::Sampled { .. } => Ok(positive.clone()),
            Mode::Symbolic(_) => self.apply(Function::One(Unary::Abs), positive, positive),
        }
    }

    /// The value of a form, if it has no variable.
    pub(super) fn constant_form(&mut self, form: &Form) -> Option<Real> {
        let terms = &self.solver().terms;
        let is_constant =
            form.terms.iter().all(|(term, _)| matches!(terms[*term], Node::Constant(_) | Node::Float(_)));
        is_constant.then(|| Point::new(terms, OF_CONSTANTS).real_sum(form))
    }

    pub(super) fn constant(&mut self, value: &Value) -> Option<Real> {
        if let Value::Real(symbolic) = value { self.constant_form(&symbolic.form) } else { value.as_real() }
    }

    pub(super) fn compare_constants(&self, a: &Real, comparison: Comparison, b: &Real) -> Step<bool> {
        self.known(a.compare(comparison, b, OF_CONSTANTS))
    }

    /// `None` unless both are constants. One that is no fraction becomes a term, the same each time, which sums can
    /// cancel.
    pub(super) fn apply_to_constants(
        &mut self,
        function: Function,
        a: &Value,
        b: &Value,
    ) -> Step<Option<Value>> {
        let Some((x, y)) = self.constant(a).and_then(|x| Some((x, self.constant(b)?))) else {
            return Ok(None);
        };
        if let Function::Two(Binary::Min | Binary::Max) = function
            && x.is_finite()
            && y.is_finite()
        {
            let is_below = self.compare_floats(a, Comparison::Less, b)?;
            return Ok(Some(
                if is_below == (function == Function::Two(Binary::Min)) { a } else { b }.clone(),
            ));
        }
        let key = (function, a.clone(), b.clone());
        if let Some(&term) = self.solver().constants.get(&key) {
            return Ok(Some(self.real(Linear::of(term))));
        }
        Ok(Some(match function.enclosing(&x, &y, OF_CONSTANTS) {
            Real::Special(value) => Value::float(value),
            Real::Exact(fraction) => self.real(Form::constant(fraction)),
            real => {
                let (real, solver) = (self.known(real.is_finite().then_some(real))?, self.solver());
                let term = solver.terms.add_constant(real);
                solver.constants.insert(key, term);
                solver.charge(STEPS_A_CONSTANT);
                self.real(Linear::of(term))
            }
        }))
    }
}
