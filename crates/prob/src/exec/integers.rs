//! Integer operations as the JVM does them, kept linear wherever a quotient by a constant can express them.

use quod_cfg::FailureKind;
use quod_count::sampled::{Atom, Comparison, IntegerOp, Linear, Node};
use quod_ir::{Arithmetic, IntType, Math, Op};
use quod_math::Int;

use super::{Executor, Mode, Step};
use crate::space::Split;
use crate::value::{Symbolic, Value};

pub(super) type Form = Linear<Int>;

/// An operand with this few values is split into cases, where that keeps a product or a quotient linear.
const FEW_VALUES: i64 = 128;
/// Below this many values, the other operand is better enumerated along with it.
const MANY_VALUES: i64 = 4096;
const MOST_ENUMERATED: i64 = 1 << 17;
const MOST_BITS: usize = 1 << 16;

pub(super) fn form(value: &Value) -> Form {
    match value {
        Value::Int(constant) => Form::constant(constant.clone()),
        Value::Integer(symbolic) => symbolic.form.clone(),
        _ => unreachable!("the program is typed"),
    }
}

pub(super) fn power_of_two(exponent: usize) -> Int {
    if exponent < 127 { Int::from(1i128 << exponent) } else { Int::from(2).pow(exponent) }
}

pub(super) fn minus(a: &Form, b: &Form) -> Form {
    a.plus(&Int::from(-1), b)
}

pub(super) fn negated(a: &Form) -> Form {
    a.scaled(&Int::from(-1))
}

impl Executor<'_> {
    pub(super) fn integer(&mut self, mut form: Form) -> Value {
        if let Mode::Symbolic(solver) = &self.mode {
            solver.fold_fixed_variables(&self.state.space, &mut form);
        }
        if form.terms.is_empty() {
            Value::Int(form.constant)
        } else {
            Value::Integer(Symbolic::sum(form, &self.solver().terms))
        }
    }

    pub(super) fn range(&self, form: &Form) -> [Int; 2] {
        match &self.mode {
            Mode::Symbolic(solver) => solver.range(&self.state.space, form),
            Mode::Sampled { .. } => [form.constant.clone(), form.constant.clone()],
        }
    }

    pub(super) fn has_at_most(&self, values: i64, form: &Form) -> bool {
        let [low, high] = self.range(form);
        high - low < Int::from(values)
    }

    pub(super) fn integer_operation(&mut self, op: Op, args: &[Value], ty: IntType) -> Step<Value> {
        let (mut a, mut b) = (form(&args[0]), form(&args[args.len() - 1]));
        if let Op::Arithmetic(op) = op
            && !matches!(op, Arithmetic::Add | Arithmetic::Subtract)
            && (op != Arithmetic::Multiply || !a.terms.is_empty() && !b.terms.is_empty())
        {
            (a, b) = (self.enumerated(a)?, self.enumerated(b)?);
        }
        let bits = ty.bits().unwrap_or(64);
        let exact = match op {
            Op::Negate => negated(&a),
            Op::Math(Math::Abs) if self.is_negative(&a)? => negated(&a),
            Op::Math(Math::Min) if self.is_negative(&minus(&b, &a))? => return Ok(args[1].clone()),
            Op::Math(Math::Max) if self.is_negative(&minus(&a, &b))? => return Ok(args[1].clone()),
            Op::Math(Math::Min | Math::Max) => return Ok(args[0].clone()),
            Op::Arithmetic(Arithmetic::Add) => a.plus(&Int::ONE, &b),
            Op::Arithmetic(Arithmetic::Subtract) => minus(&a, &b),
            Op::Arithmetic(Arithmetic::Multiply) => self.product(a, b)?,
            Op::Arithmetic(op @ (Arithmetic::Divide | Arithmetic::Remainder)) => self.divide(op, a, b)?,
            Op::Arithmetic(Arithmetic::BitAnd) => self.bitwise(IntegerOp::And, a, b),
            Op::Arithmetic(Arithmetic::BitOr) => self.bitwise(IntegerOp::Or, a, b),
            Op::Arithmetic(Arithmetic::BitXor) => self.bitwise(IntegerOp::Xor, a, b),
            Op::Arithmetic(shift) => {
                let distance = self.modulo(b, &Int::from(bits as i64));
                let factor =
                    power_of_two(self.concrete(&distance)?.small().expect("it is below 64") as usize);
                let a = if shift == Arithmetic::ShiftRightUnsigned {
                    self.modulo(a, &power_of_two(bits))
                } else {
                    a
                };
                if shift == Arithmetic::ShiftLeft { a.scaled(&factor) } else { self.quotient(a, &factor) }
            }
            _ => a,
        };
        if exact.terms.iter().map(|(_, a)| a).chain([&exact.constant]).any(|a| a.bits() > MOST_BITS) {
            return Err(self.lost(&format!("an integer of more than {MOST_BITS} bits")));
        }
        let wrapped = if ty == IntType::Big { exact } else { self.wrap(exact, bits)? };
        Ok(self.integer(wrapped))
    }

    /// Quotients that feed on each other make terms grow without end, so an enumerating run takes small operands one
    /// value at a time.
    fn enumerated(&mut self, form: Form) -> Step<Form> {
        if form.terms.is_empty() || !self.has_at_most(MOST_ENUMERATED, &form) {
            return Ok(form);
        }
        self.solver().could_enumerate = true;
        if self.solver().enumerates { self.concrete(&form).map(Form::constant) } else { Ok(form) }
    }

    fn wrap(&mut self, form: Form, bits: usize) -> Step<Form> {
        let (half, [low, high]) = (power_of_two(bits - 1), self.range(&form));
        let (may_underflow, may_overflow) = (low < -&half, high >= half);
        if !may_underflow && !may_overflow {
            return Ok(form);
        }
        // The box allows a wrap-around, but the path's other conditions may not.
        if !form.terms.is_empty() && high - low < &half * 8 && self.is_constrained(&form) {
            let mut never = |beyond: Form| -> Step<bool> {
                let atom = self.atom(beyond, Comparison::AtMost);
                Ok(atom.is_some() && matches!(self.split(atom.expect("it is some"))?, Split::Always(false)))
            };
            if (!may_underflow || never(form.clone().shifted(&(&half + 1)))?)
                && (!may_overflow || never(negated(&form).shifted(&half))?)
            {
                return Ok(form);
            }
        }
        Ok(self.modulo(form.shifted(&half), &power_of_two(bits)).shifted(&-half))
    }

    fn is_constrained(&mut self, form: &Form) -> bool {
        let Mode::Symbolic(solver) = &self.mode else { return false };
        let is_variable = |(term, _): &(_, Int)| matches!(solver.terms[*term], Node::Variable { .. });
        let mask = form.terms.iter().fold(0, |mask, (term, _)| mask | solver.terms.mask(*term));
        form.terms.iter().all(is_variable) && self.state.space.has_exact_conditions_on(mask)
    }

    fn node(&mut self, make: impl FnOnce(quod_count::sampled::Term) -> Node, operand: Form) -> Form {
        let terms = &mut self.solver().terms;
        let operand = terms.add(Node::IntegerSum(operand));
        Form::of(terms.add(make(operand)))
    }

    /// The quotient, if the range leaves just one.
    fn fixed_quotient(&self, form: &Form, divisor: &Int) -> Option<Int> {
        let [low, high] = self.range(form).map(|end| end.floor_div(divisor));
        (low == high).then_some(low)
    }

    /// Rounds down, by a positive divisor.
    pub(super) fn quotient(&mut self, mut form: Form, divisor: &Int) -> Form {
        let whole = form.terms.extract_if(.., |(_, a)| a.modulo(divisor).is_zero());
        let whole =
            Form { terms: whole.map(|(term, a)| (term, a.quotient(divisor))).collect(), constant: Int::ZERO };
        match self.fixed_quotient(&form, divisor) {
            Some(quotient) => whole.shifted(&quotient),
            None => whole.plus(&Int::ONE, &self.node(|rest| Node::Quotient(rest, divisor.clone()), form)),
        }
    }

    pub(super) fn modulo(&mut self, form: Form, modulus: &Int) -> Form {
        if let Some(quotient) = self.fixed_quotient(&form, modulus) {
            return form.shifted(&-(quotient * modulus));
        }
        // An inner reduction by a multiple of the modulus changes nothing, so a chain of sums wraps only once.
        let terms = &self.solver().terms;
        let mut reduced = Form::constant(form.constant);
        for (term, a) in &form.terms {
            let inner = match &terms[*term] {
                Node::Modulo(inner, by) if (by * a).modulo(modulus).is_zero() => *inner,
                _ => *term,
            };
            reduced = match &terms[inner] {
                Node::IntegerSum(sum) => reduced.plus(a, sum),
                _ => reduced.plus(a, &Form::of(inner)),
            };
        }
        reduced.terms.iter_mut().for_each(|(_, a)| *a = a.centred(modulus));
        reduced.terms.retain(|(_, a)| !a.is_zero());
        reduced.constant = reduced.constant.modulo(modulus);
        match self.fixed_quotient(&reduced, modulus) {
            Some(quotient) => reduced.shifted(&-(quotient * modulus)),
            None => self.node(|sum| Node::Modulo(sum, modulus.clone()), reduced),
        }
    }

    /// The value of `few`, if that is constant or worth splitting into cases.
    fn as_factor(&mut self, few: &Form, other: &Form) -> Step<Option<Int>> {
        let splits = few.terms.is_empty()
            || self.has_at_most(FEW_VALUES, few) && !self.has_at_most(MANY_VALUES, other);
        splits.then(|| self.concrete(few)).transpose()
    }

    fn nonlinear(&mut self, op: IntegerOp, a: Form, b: Form) -> Form {
        let b = self.solver().terms.add(Node::IntegerSum(b));
        self.node(|a| Node::Integer(op, a, b), a)
    }

    pub(super) fn product(&mut self, a: Form, b: Form) -> Step<Form> {
        if let Some(constant) = a.as_constant() {
            return Ok(b.scaled(constant));
        }
        for (few, other) in [(&b, &a), (&a, &b)] {
            if let Some(factor) = self.as_factor(few, other)? {
                return Ok(other.scaled(&factor));
            }
        }
        Ok(self.nonlinear(IntegerOp::Multiply, a, b))
    }

    pub(super) fn divide(&mut self, op: Arithmetic, a: Form, b: Form) -> Step<Form> {
        if self.test(b.clone(), Comparison::Equal)? {
            return Err(self.fail(FailureKind::DivisionByZero));
        }
        let divides = op == Arithmetic::Divide;
        let Some(divisor) = self.as_factor(&b, &a)? else {
            return Ok(self.nonlinear(if divides { IntegerOp::Divide } else { IntegerOp::Remainder }, a, b));
        };
        let sign = Int::from(if self.is_negative(&a)? { -1 } else { 1 });
        Ok(match divides {
            true => self.quotient(a.scaled(&sign), &divisor.abs()).scaled(&(sign * divisor.sign())),
            false => self.modulo(a.scaled(&sign), &divisor.abs()).scaled(&sign),
        })
    }

    pub(super) fn bitwise(&mut self, op: IntegerOp, a: Form, b: Form) -> Form {
        let both = match (a.as_constant(), b.as_constant()) {
            (Some(a), Some(b)) => Some(Form::constant((a.big() & b.big()).into())),
            (Some(mask), _) => self.masked(&b, mask),
            (_, Some(mask)) => self.masked(&a, mask),
            _ => None,
        };
        match (both, op) {
            (None, _) => self.nonlinear(op, a, b),
            (Some(both), IntegerOp::And) => both,
            (Some(both), _) => {
                a.plus(&Int::ONE, &b).plus(&Int::from(if op == IntegerOp::Or { -1 } else { -2 }), &both)
            }
        }
    }

    /// Each run of ones in a mask is a difference of two remainders. `None` if there are many runs.
    fn masked(&mut self, form: &Form, mask: &Int) -> Option<Form> {
        let mask = mask.small()?;
        let edges = (mask ^ (mask >> 1)) as u64;
        (edges.count_ones() <= 4).then(|| {
            let start = if mask < 0 { form.clone() } else { Form::constant(Int::ZERO) };
            (0..63).filter(|bit| edges >> bit & 1 == 1).fold(start, |sum, bit| {
                let sign = Int::from(if mask >> bit & 1 == 1 { 1 } else { -1 });
                sum.plus(&sign, &self.modulo(form.clone(), &power_of_two(bit + 1)))
            })
        })
    }

    pub(super) fn compare_integers(&mut self, a: &Value, comparison: Comparison, b: &Value) -> Step<bool> {
        match (a, b) {
            (Value::Int(a), Value::Int(b)) => Ok(comparison.test(a, b)),
            _ if comparison == Comparison::Less => self.is_negative(&minus(&form(a), &form(b))),
            _ => self.test(minus(&form(a), &form(b)), comparison),
        }
    }

    pub(super) fn is_negative(&mut self, form: &Form) -> Step<bool> {
        self.test(form.clone().shifted(&Int::ONE), Comparison::AtMost)
    }

    /// Whether a form is at most, or equal to, zero.
    pub(super) fn test(&mut self, form: Form, comparison: Comparison) -> Step<bool> {
        if !self.state.machine.inputs.to_be_bounded.is_empty() {
            let terms = Vec::from_iter(form.terms.iter().map(|term| term.0));
            self.watch_inputs(&terms, || form.constant.rational() / form.terms[0].1.rational());
        }
        let [low, high] = self.range(&form);
        if low.sign() > 0
            || high.sign() < 0
            || high.is_zero() && (comparison == Comparison::AtMost || low.is_zero())
        {
            return Ok(comparison.test(high.sign(), 0));
        }
        self.atom(form, comparison).map_or(Ok(false), |atom| self.decide(atom))
    }

    /// Divided by its gcd, with a positive first coefficient. `None` for an equation with no solution.
    fn atom(&mut self, mut form: Form, comparison: Comparison) -> Option<Atom> {
        let flips = form.terms[0].1.sign() < 0;
        if flips {
            form = negated(&form).shifted(&Int::from(i64::from(comparison == Comparison::AtMost)));
        }
        let content = form.terms.iter().fold(Int::ZERO, |gcd, (_, a)| gcd.gcd(a));
        let bound = -std::mem::replace(&mut form.constant, Int::ZERO);
        if comparison == Comparison::Equal && !bound.modulo(&content).is_zero() {
            return None;
        }
        form.terms.iter_mut().for_each(|(_, a)| *a = a.quotient(&content));
        let [left, right] = [form, Form::constant(bound.floor_div(&content))]
            .map(|sum| self.solver().terms.add(Node::IntegerSum(sum)));
        Some(Atom { left, comparison, right, holds: !flips || comparison == Comparison::Equal })
    }

    /// Splits into cases until the form has one value.
    pub(super) fn concrete(&mut self, form: &Form) -> Step<Int> {
        let [low, high] = self.range(form);
        self.bisect(low, high, |this, middle| this.test(form.clone().shifted(&-middle), Comparison::AtMost))
    }

    pub(super) fn concrete_within(&mut self, value: &Value, low: Int, high: Int) -> Step<Int> {
        if let Value::Int(value) = value {
            return Ok(value.clone());
        }
        self.bisect(low, high, |this, middle| {
            this.compare_integers(value, Comparison::AtMost, &Value::Int(middle.clone()))
        })
    }

    /// The least number from `low` to `high` that passes `at_most`, given that `high` does.
    pub(super) fn bisect(
        &mut self,
        mut low: Int,
        mut high: Int,
        at_most: impl Fn(&mut Self, &Int) -> Step<bool>,
    ) -> Step<Int> {
        while low < high {
            let middle = (&low + &high).floor_div(&Int::from(2));
            if at_most(self, &middle)? { high = middle } else { low = middle + 1 }
        }
        Ok(low)
    }
}
