//! Floating-point operations: real arithmetic in a program with continuous inputs, and IEEE 754 in any other.

use std::sync::Arc;

use quod_count::sampled::{Atom, Binary, Comparison, Linear, Node, Real, Term, Unary, fraction_bits};
use quod_ir::{Arithmetic, Float, FloatType, IntType, Math, Op};
use quod_math::dashu::base::Abs;
use quod_math::{Int, Rational};

use super::nonfinite::{cancelled, is_finite, may_be_infinite, may_be_nan, may_both_be_infinite, may_clash};
use super::{Executor, Mode, Step, integers};
use crate::state::TOO_CLOSE;
use crate::value::{Symbolic, Value};

pub(super) type Form = Linear<Rational>;

/// An integer with this few values is split into cases before it meets a real, which keeps the answer exact.
const FEW_VALUES: i64 = 128;
const LONGEST_DECIMAL_BITS: usize = 512;
/// Past this, an operation is kept as a term and not multiplied out, so that a loop's fractions stop growing.
const LONGEST_COEFFICIENT_BITS: usize = 8192;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Function {
    One(Unary),
    Two(Binary),
}

#[inline]
pub(super) fn binary(op: Arithmetic) -> Binary {
    match op {
        Arithmetic::Add => Binary::Add,
        Arithmetic::Subtract => Binary::Subtract,
        Arithmetic::Multiply => Binary::Multiply,
        Arithmetic::Divide => Binary::Divide,
        _ => Binary::Remainder,
    }
}

impl Function {
    #[inline]
    pub fn at(self, x: f64, y: f64) -> f64 {
        match self {
            Function::One(op) => op.apply(x),
            Function::Two(op) => op.apply(x, y),
        }
    }
}

#[inline(always)]
pub fn function(op: Op) -> Option<Function> {
    use Function::{One, Two};
    Some(match op {
        Op::Negate => One(Unary::Negate),
        Op::Arithmetic(op) => Two(binary(op)),
        Op::Math(Math::Abs) => One(Unary::Abs),
        Op::Math(Math::Sqrt) => One(Unary::Sqrt),
        Op::Math(Math::Exp) => One(Unary::Exp),
        Op::Math(Math::Log) => One(Unary::Log),
        Op::Math(Math::Sin) => One(Unary::Sin),
        Op::Math(Math::Cos) => One(Unary::Cos),
        Op::Math(Math::Tan) => One(Unary::Tan),
        Op::Math(Math::Floor) => One(Unary::Floor),
        Op::Math(Math::Ceil) => One(Unary::Ceil),
        Op::Math(Math::Min) => Two(Binary::Min),
        Op::Math(Math::Max) => Two(Binary::Max),
        Op::Math(Math::Pow) => Two(Binary::Pow),
        Op::Math(Math::Atan2) => Two(Binary::Atan2),
        _ => return None,
    })
}

/// The exact result, where that is a fraction of moderate size. `rounded` is what IEEE 754 gives.
pub fn exactly(function: Function, a: &Rational, b: &Rational, rounded: f64) -> Option<Rational> {
    let exact = match function {
        Function::One(Unary::Negate) => -a,
        Function::One(Unary::Abs) => a.clone().abs(),
        Function::One(Unary::Floor | Unary::Ceil) => Rational::try_from(rounded).ok()?,
        Function::One(Unary::Sqrt) => {
            Rational::simplest_from_f64(rounded).filter(|root| root * root == *a)?
        }
        Function::Two(Binary::Add) => a + b,
        Function::Two(Binary::Subtract) => a - b,
        Function::Two(Binary::Multiply) => a * b,
        Function::Two(Binary::Divide) if !b.is_zero() => a / b,
        Function::Two(Binary::Min) => a.min(b).clone(),
        Function::Two(Binary::Max) => a.max(b).clone(),
        Function::Two(Binary::Pow) if b.is_int() && !a.is_zero() => {
            let exponent = i8::try_from(b.numerator()).ok()?;
            let power = (0..exponent.unsigned_abs()).fold(Rational::ONE, |power, _| power * a);
            if exponent < 0 { Rational::ONE / power } else { power }
        }
        _ => return None,
    };
    (rounded.is_finite() && fraction_bits(&exact) <= LONGEST_DECIMAL_BITS).then_some(exact)
}

fn decimal(value: &Value) -> Option<&Rational> {
    if let Value::Decimal(decimal) = value { Some(&decimal.1) } else { None }
}

fn constant_float(rounded: f64, exact: Option<Rational>) -> Value {
    exact.map_or(Value::float(rounded), |exact| Value::Decimal(Arc::new((Float(rounded), exact))))
}

impl Executor<'_> {
    pub(super) fn float_operation(&mut self, op: Op, args: &[Value], width: FloatType) -> Step<Value> {
        let single = width == FloatType::F32 && !self.model.is_real;
        if args[0].is_integer() {
            return self.convert_integer(&args[0], single);
        }
        let (a, b) = (&args[0], &args[args.len() - 1]);
        let result = function(op).map_or(Ok(a.clone()), |function| self.apply(function, a, b))?;
        // A double holds the result of an operation on floats closely enough for rounding twice to be exact.
        Ok(match &result {
            Value::Ieee(symbolic) if single => self.ieee(Node::Unary(Unary::Single, symbolic.form)),
            _ if single && let Some(double) = result.as_float() => {
                let rounded = f64::from(double as f32);
                constant_float(rounded, decimal(&result).filter(|_| rounded.is_finite()).cloned())
            }
            _ => result,
        })
    }

    pub(super) fn convert_integer(&mut self, value: &Value, single: bool) -> Step<Value> {
        let form = integers::form(value);
        let keeps_decimals = self.model.keeps_decimals && matches!(self.mode, Mode::Symbolic(_));
        if form.terms.is_empty() || keeps_decimals && self.has_at_most(FEW_VALUES, &form) {
            let whole = self.concrete(&form)?;
            if let Some(precision) = self.sampled_precision() {
                return Ok(Value::enclosed(Real::Exact(whole.rational()), precision));
            } else if self.model.is_real {
                return Ok(Value::decimal(whole.rational()));
            }
            let rounded = if single { whole.big().to_f32().value().into() } else { whole.to_f64() };
            return Ok(constant_float(
                rounded,
                (keeps_decimals && rounded.is_finite()).then(|| whole.rational()),
            ));
        }
        if self.model.is_real {
            let form = self.real_of_integer(form);
            return Ok(self.real(form));
        }
        let integer = self.solver().terms.add(Node::IntegerSum(form));
        Ok(self.ieee(Node::Convert { integer, single }))
    }

    fn real_of_integer(&mut self, form: Linear<Int>) -> Form {
        let terms = &mut self.solver().terms;
        form.terms.iter().fold(Form::constant(form.constant.rational()), |sum, (integer, factor)| {
            sum.plus(
                &factor.rational(),
                &Form::of(terms.add(Node::Convert { integer: *integer, single: false })),
            )
        })
    }

    /// A form in integers alone, as an integer over a positive divisor. Such a form is compared and rounded exactly.
    fn as_ratio(&mut self, form: &Form) -> Option<(Linear<Int>, Int)> {
        let terms = &self.solver().terms;
        let integer =
            |term: Term| if let Node::Convert { integer, .. } = terms[term] { Some(integer) } else { None };
        let parts: Vec<_> =
            form.terms.iter().map(|(term, a)| Some((integer(*term)?, a))).collect::<Option<_>>()?;
        let factors = parts.iter().map(|(_, a)| *a).chain([&form.constant]);
        let divisor = factors
            .fold(Rational::ONE, |divisor, a| Rational::from((a * &divisor).denominator().clone()) * divisor);
        let whole = |a: &Rational| Int::from((a * &divisor).floor());
        let add = |sum: Linear<Int>, (term, a): &(Term, &Rational)| sum.plus(&whole(a), &Linear::of(*term));
        let sum = parts.iter().fold(Linear::constant(whole(&form.constant)), add);
        self.model.is_real.then(|| (sum, whole(&Rational::ONE)))
    }

    fn ieee(&mut self, node: Node) -> Value {
        let terms = &mut self.solver().terms;
        let form = terms.add(node);
        Value::Ieee(Arc::new(Symbolic { form, mask: terms.mask(form) }))
    }

    fn ieee_term(&mut self, value: &Value) -> Term {
        match value {
            Value::Ieee(symbolic) => symbolic.form,
            _ => self.solver().terms.add(Node::Float(value.as_float().expect("it is no real").to_bits())),
        }
    }

    /// A function of one argument gets it twice.
    pub(super) fn apply(&mut self, function: Function, a: &Value, b: &Value) -> Step<Value> {
        if let Some(precision) = self.sampled_precision() {
            return Ok(Executor::apply_to_samples(function, a, b, precision));
        }
        let is_long = longest_coefficient(a) + longest_coefficient(b) > LONGEST_COEFFICIENT_BITS;
        if self.model.is_real {
            if (is_long || !is_linear_in_a_term(function, a, b))
                && let Some(constant) = self.apply_to_constants(function, a, b)?
            {
                return Ok(constant);
            }
        } else if let (Some(x), Some(y)) = (a.as_float(), b.as_float()) {
            let rounded = function.at(x, y);
            let exact = decimal(a).zip(decimal(b)).and_then(|(a, b)| exactly(function, a, b, rounded));
            return Ok(constant_float(rounded, exact));
        }
        if matches!(a, Value::Real(_)) || matches!(b, Value::Real(_)) {
            let (a, b) = (self.real_form(a), self.real_form(b));
            if let Function::Two(op @ (Binary::Add | Binary::Subtract)) = function {
                let sign = if op == Binary::Add { Rational::ONE } else { Rational::NEG_ONE };
                if let Some(sum) = self.beside_finite(op, &a, &b) {
                    return Ok(Value::float(sum));
                } else if may_clash(&self.solver().terms, &a, &sign, &b) {
                    let form = self.opaque(function, &a, &b);
                    return Ok(self.real(form));
                }
            }
            if is_long {
                let form = self.opaque(function, &a, &b);
                return Ok(self.real(form));
            }
            let form = self.apply_to_reals(function, a.clone(), b.clone())?;
            let is_linear = match function {
                Function::Two(Binary::Add | Binary::Subtract) => true,
                _ => function == Function::Two(Binary::Multiply) && form.terms.is_empty(),
            };
            if is_linear && self.cancels_nan([&a, &b], &form)? {
                return Ok(Value::float(f64::NAN));
            }
            return Ok(self.real(form));
        }
        let (a, b) = (self.ieee_term(a), self.ieee_term(b));
        Ok(self.ieee(node(function, a, b)))
    }

    /// The sum or the difference, if one form is an infinity and the other is finite.
    fn beside_finite(&mut self, op: Binary, a: &Form, b: &Form) -> Option<f64> {
        let [a, b] = [a, b].map(|form| match self.infinity(form) {
            Some(positive) => Some(if positive { f64::INFINITY } else { f64::NEG_INFINITY }),
            None => is_finite(&self.solver().terms, form).then_some(0.0),
        });
        Some(op.apply(a?, b?)).filter(|sum| !sum.is_finite())
    }

    /// Whether a term that linear arithmetic has cancelled is NaN, as `s` in `s - s` may be. A run in which it is
    /// infinite is not followed.
    fn cancels_nan(&mut self, operands: [&Form; 2], result: &Form) -> Step<bool> {
        for right in cancelled(&self.solver().terms, operands, result) {
            let terms = &mut self.solver().terms;
            // The only constants that stay terms are NaN and the infinities.
            if matches!(terms[right], Node::Float(_)) {
                return Ok(true);
            }
            let left = terms.add(Node::Float(f64::NEG_INFINITY.to_bits()));
            if !self.decide(Atom { left, comparison: Comparison::AtMost, right, holds: true })? {
                return Ok(true);
            }
            let terms = &mut self.solver().terms;
            if may_be_infinite(terms, right) {
                let [left, right] = [Node::Unary(Unary::Abs, right), Node::Float(f64::INFINITY.to_bits())]
                    .map(|node| terms.add(node));
                if !self.decide(Atom { left, comparison: Comparison::Less, right, holds: true })? {
                    return Err(self.lost(TOO_CLOSE));
                }
            }
        }
        Ok(false)
    }

    pub(super) fn real(&mut self, form: Form) -> Value {
        match form.as_constant() {
            Some(exact) => Value::decimal(exact.clone()),
            None => Value::Real(Symbolic::sum(form, &self.solver().terms)),
        }
    }

    pub(super) fn real_form(&mut self, value: &Value) -> Form {
        match value {
            Value::Real(symbolic) => symbolic.form.clone(),
            Value::Decimal(decimal) => Form::constant(decimal.1.clone()),
            Value::Float(float) if let Ok(rounded) = Rational::try_from(float.0) => {
                self.solver().rounded = true;
                Form::constant(rounded)
            }
            _ => Form::of(self.ieee_term(value)),
        }
    }

    fn apply_to_reals(&mut self, function: Function, a: Form, b: Form) -> Step<Form> {
        use Function::{One, Two};
        let minus_one = Rational::NEG_ONE;
        // Cases keep these linear, which is only of use if their volume can be measured.
        let (a_range, b_range) = (self.real_range(&a), self.real_range(&b));
        let is_linear = a_range.is_some() && b_range.is_some();
        Ok(match (function, a.as_constant(), b.as_constant()) {
            (One(Unary::Negate), ..) => a.scaled(&minus_one),
            (Two(Binary::Add), ..) => a.plus(&Rational::ONE, &b),
            (Two(Binary::Subtract), ..) => a.plus(&minus_one, &b),
            (Two(Binary::Multiply), Some(factor), _) => b.scaled(factor),
            (Two(Binary::Multiply), _, Some(factor)) => a.scaled(factor),
            (Two(Binary::Divide), _, Some(divisor)) if !divisor.is_zero() => {
                a.scaled(&(Rational::ONE / divisor))
            }
            (Two(Binary::Pow), _, Some(exponent)) if exponent.is_one() => a,
            (Two(Binary::Pow), _, Some(exponent)) if *exponent == Rational::from(2) => {
                self.opaque(One(Unary::Square), &a, &a)
            }
            (One(Unary::Abs), ..) if is_linear => {
                if self.real_test(a.clone(), Comparison::Less)? {
                    a.scaled(&minus_one)
                } else {
                    a
                }
            }
            (Two(op @ (Binary::Min | Binary::Max)), ..) => match (self.infinity(&a), self.infinity(&b)) {
                (Some(positive), _) if positive != (op == Binary::Max) => b,
                (_, Some(positive)) if positive != (op == Binary::Max) => a,
                // NaN wins even over an infinity.
                (Some(_), _) if !may_be_nan(&self.solver().terms, &b) => a,
                (_, Some(_)) if !may_be_nan(&self.solver().terms, &a) => b,
                _ if !is_linear => self.opaque(function, &a, &b),
                _ => {
                    if self.real_test(a.plus(&minus_one, &b), Comparison::Less)? == (op == Binary::Min) {
                        a
                    } else {
                        b
                    }
                }
            },
            (One(op @ (Unary::Floor | Unary::Ceil)), ..) if let Some((sum, divisor)) = self.as_ratio(&a) => {
                let sum = if op == Unary::Ceil { sum.shifted(&(&divisor - 1)) } else { sum };
                let quotient = self.quotient(sum, &divisor);
                self.real_of_integer(quotient)
            }
            (One(op @ (Unary::Floor | Unary::Ceil)), ..) if let Some(floor) = self.floor(&a)? => {
                Form::constant((floor + i64::from(op == Unary::Ceil)).rational())
            }
            _ => self.opaque(function, &a, &b),
        })
    }

    fn opaque(&mut self, function: Function, a: &Form, b: &Form) -> Form {
        let terms = &mut self.solver().terms;
        let (a, b) = (terms.add(Node::RealSum(a.clone())), terms.add(Node::RealSum(b.clone())));
        Form::of(terms.add(node(function, a, b)))
    }

    /// Whether the form is plus or minus infinity, if it is either.
    fn infinity(&mut self, form: &Form) -> Option<bool> {
        let [(term, factor)] = &form.terms[..] else { return None };
        let Node::Float(bits) = self.solver().terms[*term] else { return None };
        f64::from_bits(bits).is_infinite().then(|| (f64::from_bits(bits) > 0.0) == (*factor > Rational::ZERO))
    }

    fn real_range(&self, form: &Form) -> Option<[Rational; 2]> {
        let Mode::Symbolic(solver) = &self.mode else { return None };
        solver.real_range(&self.state.space, form)
    }

    /// Splits a linear form with few whole parts into cases. It is almost never whole itself.
    fn floor(&mut self, form: &Form) -> Step<Option<Int>> {
        let Some([low, high]) = self.real_range(form).map(|ends| ends.map(|end| Int::from(end.floor())))
        else {
            return Ok(None);
        };
        let below_next = |this: &mut Self, n: &Int| {
            this.real_test(form.clone().shifted(&-(n + 1).rational()), Comparison::Less)
        };
        (&high - &low <= Int::from(8 * FEW_VALUES)).then(|| self.bisect(low, high, below_next)).transpose()
    }

    pub(super) fn truncate(&mut self, value: &Value, to: IntType) -> Step<Value> {
        let bits = to.bits().unwrap_or(64) as u32;
        let term = match value {
            _ if self.model.is_real
                && let Some(real) = self.constant(value) =>
            {
                return self.truncate_enclosure(&real, to);
            }
            Value::Real(symbolic)
                if let Some((sum, divisor)) = self.as_ratio(&symbolic.form)
                    && self.range(&sum).iter().all(|end| end.quotient(&divisor).bits() < bits as usize) =>
            {
                let sign = Int::from(if self.is_negative(&sum)? { -1 } else { 1 });
                let size = self.quotient(sum.scaled(&sign), &divisor);
                return Ok(self.integer(size.scaled(&sign)));
            }
            _ if let Some(float) = value.as_float() => {
                return Ok(match to {
                    IntType::I32 => Value::int(float as i32),
                    IntType::Bits(_) => Value::int(float as i64),
                    IntType::Big => {
                        Value::int(quod_math::Integer::try_from(float.trunc()).unwrap_or_default())
                    }
                });
            }
            _ if to == IntType::Big => return Err(self.lost("a random float turned into a BigInt")),
            Value::Real(symbolic) => match self.floor(&symbolic.form)? {
                Some(floor) => {
                    let (towards_zero, limit) =
                        (&floor + i64::from(floor.sign() < 0), Int::from(1i128 << (bits - 1)));
                    return Ok(Value::Int(towards_zero.clamp(-&limit, limit - 1)));
                }
                None => self.solver().terms.add(Node::RealSum(symbolic.form.clone())),
            },
            _ => self.ieee_term(value),
        };
        let term = self.solver().terms.add(Node::Truncate(term, bits));
        Ok(self.integer(Linear::of(term)))
    }

    pub(super) fn compare_floats(&mut self, a: &Value, comparison: Comparison, b: &Value) -> Step<bool> {
        if !matches!(a, Value::Real(_)) && !matches!(b, Value::Real(_)) {
            if self.model.is_real {
                return self.compare_enclosures(a, comparison, b);
            } else if let (Some(a), Some(b)) = (a.as_float(), b.as_float()) {
                return Ok(comparison.test(a, b));
            }
            let (left, right) = (self.ieee_term(a), self.ieee_term(b));
            return self.decide(Atom { left, comparison, right, holds: true });
        }
        let (a, b) = (self.real_form(a), self.real_form(b));
        match (self.infinity(&a), self.infinity(&b)) {
            (Some(positive), None) if is_finite(&self.solver().terms, &b) => {
                Ok(!positive && comparison != Comparison::Equal)
            }
            (None, Some(positive)) if is_finite(&self.solver().terms, &a) => {
                Ok(positive && comparison != Comparison::Equal)
            }
            (Some(a), Some(b)) => Ok(comparison.test(a, b)),
            _ => {
                let difference = a.plus(&Rational::NEG_ONE, &b);
                // Equal infinities have no difference.
                if may_both_be_infinite(&self.solver().terms, [&a, &b], &difference) {
                    if let (Some(a), Some(b)) = (self.constant_form(&a), self.constant_form(&b)) {
                        return self.compare_constants(&a, comparison, &b);
                    }
                    let [left, right] = [a, b].map(|sum| self.solver().terms.add(Node::RealSum(sum)));
                    return self.decide(Atom { left, comparison, right, holds: true });
                }
                Ok(!self.cancels_nan([&a, &b], &difference)? && self.real_test(difference, comparison)?)
            }
        }
    }

    /// A form with one `max`, `min` or `abs` is below zero if both of two simpler forms are, or if either is.
    fn as_two_tests(&mut self, form: &Form) -> Option<(bool, [Form; 2])> {
        let terms = &self.solver().terms;
        let linear =
            |term: Term| if let Node::RealSum(sum) = &terms[term] { sum.clone() } else { Form::of(term) };
        let mut pieces = form.terms.iter().filter_map(|(term, factor)| match terms[*term] {
            Node::Binary(op @ (Binary::Max | Binary::Min), a, b) => {
                Some((*term, factor, op == Binary::Max, [a, b].map(linear)))
            }
            Node::Unary(Unary::Abs, a) => {
                Some((*term, factor, true, [linear(a), linear(a).scaled(&Rational::NEG_ONE)]))
            }
            _ => None,
        });
        let ((term, factor, is_max, parts), None) = (pieces.next()?, pieces.next()) else { return None };
        let needs_both = is_max == (*factor > Rational::ZERO);
        // One NaN makes the whole NaN, which "either" would miss.
        let is_total = |&part: &Term| {
            use {Binary::*, Unary::*};
            matches!(
                terms[part],
                Node::Variable { .. }
                    | Node::Constant(_)
                    | Node::RealSum(_)
                    | Node::Unary(Abs | Square | Sin | Cos, _)
                    | Node::Binary(Max | Min | Multiply, ..)
            )
        };
        let is_safe = needs_both
            || matches!(terms[term], Node::Unary(..))
            || terms.reachable([term]).iter().all(is_total);
        let rest = form.plus(&-factor, &Form::of(term));
        let tests = parts.each_ref().map(|part| rest.plus(factor, part));
        let keeps_nan = parts.iter().zip(&tests).all(|(part, test)| {
            cancelled(terms, [&rest, part], test).is_empty() && !may_clash(terms, &rest, factor, part)
        });
        (is_safe && keeps_nan).then_some((needs_both, tests))
    }

    /// Compares a form with zero.
    pub(super) fn real_test(&mut self, form: Form, comparison: Comparison) -> Step<bool> {
        if comparison != Comparison::Equal
            && let Some((needs_both, [first, second])) = self.as_two_tests(&form)
        {
            let first = self.real_test(first, comparison)?;
            return if first == needs_both { self.real_test(second, comparison) } else { Ok(first) };
        }
        self.real_test_at_once(form, comparison)
    }

    /// The same, spawning one state at most.
    pub(super) fn real_test_at_once(&mut self, mut form: Form, mut comparison: Comparison) -> Step<bool> {
        if let Some(constant) = form.as_constant() {
            return Ok(comparison.test(constant, &Rational::ZERO));
        }
        if !self.state.machine.inputs.to_be_bounded.is_empty() {
            let terms = Vec::from_iter(form.terms.iter().map(|term| term.0));
            self.watch_inputs(&terms, || &form.constant / &form.terms[0].1);
        }
        if let Some(constant) = self.constant_form(&form) {
            return self.compare_constants(&constant, comparison, &Real::of_double(0.0));
        }
        if let Some((sum, _)) = self.as_ratio(&form) {
            let sum = self.integer(sum);
            return self.compare_integers(&sum, comparison, &Value::int(0));
        }
        let Mode::Symbolic(solver) = &self.mode else { unreachable!("a sampled run has no forms") };
        let is_variable = |(term, _): &(Term, _)| matches!(solver.terms[*term], Node::Variable { .. });
        let mut holds = true;
        // A sum of continuous draws is never NaN, and almost never any one number.
        if comparison == Comparison::Equal
            && is_finite(&solver.terms, &form)
            && form.terms.iter().any(is_variable)
        {
            return Ok(false);
        }
        let is_constant = |(term, _): &(Term, _)| matches!(solver.terms[*term], Node::Constant(_));
        if form.terms.iter().all(|part| is_variable(part) || is_constant(part)) {
            match solver.real_bounds(&self.state.space, &form) {
                [_, Some(high)] if high <= Rational::ZERO => return Ok(true),
                [Some(low), _] if low >= Rational::ZERO => return Ok(false),
                _ => (comparison, holds) = (Comparison::AtMost, form.terms[0].1 > Rational::ZERO),
            }
            form = form.scaled(&(Rational::ONE / &form.terms[0].1));
        }
        let bound = -std::mem::take(&mut form.constant);
        let [left, right] =
            [form, Form::constant(bound)].map(|sum| self.solver().terms.add(Node::RealSum(sum)));
        self.decide(Atom { left, comparison, right, holds })
    }
}

fn longest_coefficient(value: &Value) -> usize {
    match value {
        Value::Decimal(decimal) => fraction_bits(&decimal.1),
        Value::Real(real) => real
            .form
            .terms
            .iter()
            .map(|(_, a)| a)
            .chain([&real.form.constant])
            .map(fraction_bits)
            .max()
            .unwrap_or(0),
        _ => 0,
    }
}

/// Whether an operation only adds or scales the terms of its operands, of which there are some.
fn is_linear_in_a_term(function: Function, a: &Value, b: &Value) -> bool {
    use {Binary::*, Function::*, Value::*};
    match (function, a, b) {
        (Two(Divide), Real(_), Decimal(divisor)) => !divisor.1.is_zero(),
        (One(Unary::Negate) | Two(Add | Subtract), Real(_), Real(_)) => true,
        (Two(Add | Subtract | Multiply), Real(_), Decimal(_))
        | (Two(Add | Subtract | Multiply), Decimal(_), Real(_)) => true,
        _ => false,
    }
}

fn node(function: Function, a: Term, b: Term) -> Node {
    match function {
        Function::One(op) => Node::Unary(op, a),
        Function::Two(Binary::Multiply) if a == b => Node::Unary(Unary::Square, a),
        Function::Two(op) => Node::Binary(op, a, b),
    }
}
