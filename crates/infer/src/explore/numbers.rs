//! Arithmetic on machine integers. A result that may wrap keeps its exact form until something reads it.

use quod_cfg::{
    Arithmetic, BitOp, Constant, Instruction, IntType, Literal, Math, Op, Operation, Overflow, Sign, Type,
};

use super::Explorer;
use super::flow::Frame;
use super::state::{Number, Path, Test, Value};
use crate::forms::{Atom, Form, MAX_FACTOR, Range};

/// `None` for a type whose values are not followed.
pub fn width(ty: Type) -> Option<u32> {
    match ty {
        Type::Bool => Some(1),
        Type::Int(IntType::Bits(bits @ ..=64)) => Some(bits),
        _ => None,
    }
}

impl Explorer<'_> {
    /// Any value of a type.
    pub(super) fn any(&mut self, path: &mut Path, ty: Type) -> Value {
        match width(ty) {
            Some(bits) => Value::Number(self.any_number(path, bits)),
            None if ty == Type::Pointer => Value::Pointer(self.any_pointer(path)),
            None => Value::Opaque,
        }
    }

    fn any_number(&mut self, path: &mut Path, bits: u32) -> Number {
        let [signed, unsigned] = [Sign::Signed, Sign::Unsigned].map(|sign| Range::of(bits, sign));
        let symbol = self.fresh(path, if bits == 1 { unsigned } else { signed.hull(unsigned) });
        self.round.unsigned_so_far.extend((bits > 1).then_some((symbol, bits)));
        self.round.arbitrary.insert(symbol);
        Number { form: symbol.into(), bits, is_literal: false }
    }

    pub(super) fn constant(&mut self, path: &mut Path, constant: &Constant) -> Value {
        match (constant, width(constant.ty())) {
            (Constant::Literal(_, Literal::Bool(holds)), _) => Value::literal((*holds).into(), 1),
            (Constant::Literal(_, Literal::Int(number)), Some(bits)) => {
                Value::literal(number.try_into().unwrap_or(0), bits)
            }
            (Constant::Pointer(pointer), _) => Value::Pointer(self.constant_pointer(*pointer)),
            // To use it is undefined behaviour, so it needs no object.
            (Constant::Undefined(Type::Pointer), _) => {
                Value::Pointer(self.constant_pointer(quod_cfg::Pointer::NULL.plus(1)))
            }
            _ => self.any(path, constant.ty()),
        }
    }

    /// A value as a number, of so many bits unless it has a width of its own.
    pub(super) fn number(&mut self, path: &mut Path, value: &Value, bits: u32) -> Number {
        match value {
            Value::Number(number) => number.clone(),
            Value::Test(_, bits) => {
                let sides = [false, true].map(|holds| self.cases(path, value, holds));
                let form = self.define(path, Range::new(0, 1), |flag| {
                    let side = |(cases, bit): (Vec<Vec<Atom>>, i128)| {
                        cases.into_iter().map(move |case| [case, vec![flag.equals(bit)]].concat())
                    };
                    (vec![], sides.into_iter().zip(0..).flat_map(side).collect())
                });
                Number { form, bits: *bits, is_literal: false }
            }
            _ => self.any_number(path, bits),
        }
    }

    /// The number that a value of at most 64 bits is, read as unsigned.
    pub(super) fn unsigned(&mut self, path: &mut Path, value: &Value) -> Form {
        let number = self.number(path, value, 64);
        self.read(path, &number, Sign::Unsigned)
    }

    /// A number that is no less than that, and simpler, since what wraps only gets smaller.
    pub(super) fn at_most(&mut self, path: &mut Path, value: &Value) -> Form {
        let number = self.number(path, value, 64);
        self.pick_signs(&number.form, Sign::Unsigned);
        if self.prover(path).proves(&number.form.at_least(0)) {
            number.form
        } else {
            self.read(path, &number, Sign::Unsigned)
        }
    }

    /// The first use of an arbitrary value picks its sign, which loses nothing.
    pub(super) fn pick_signs(&mut self, form: &Form, sign: Sign) {
        for symbol in form.symbols() {
            if let Some(bits) = self.round.unsigned_so_far.remove(&symbol) {
                self.round.symbols.ranges[symbol.0 as usize] = Range::of(bits, sign);
            }
        }
    }

    /// The sign with which a number is its own form, or else the likelier one. `None` if both will do.
    pub(super) fn natural_sign(&mut self, path: &Path, number: &Number) -> Option<Sign> {
        let usual = if number.bits == 32 { Sign::Signed } else { Sign::Unsigned };
        self.pick_signs(&number.form, usual);
        let fits = |sign| self.prover(path).is_within(&number.form, Range::of(number.bits, sign));
        match (fits(Sign::Signed), fits(Sign::Unsigned)) {
            (true, true) => None,
            (true, false) => Some(Sign::Signed),
            (false, true) => Some(Sign::Unsigned),
            (false, false) => {
                let range = |symbol: crate::forms::Symbol| self.round.symbols.ranges[symbol.0 as usize];
                let is_signed = number.form.symbols().any(|symbol| range(symbol).lo < 0);
                Some(if is_signed && number.bits > 1 { Sign::Signed } else { Sign::Unsigned })
            }
        }
    }

    /// Each number that it may stand for with this sign, and when.
    pub(super) fn readings(
        &mut self,
        path: &mut Path,
        number: &Number,
        sign: Sign,
    ) -> Vec<(Vec<Atom>, Form)> {
        let (form, range, modulus) = (&number.form, Range::of(number.bits, sign), 1i128 << number.bits);
        if let Some(constant) = form.as_constant() {
            return vec![(vec![], range.wrap(constant).into())];
        }
        self.pick_signs(form, sign);
        let (prover, limits) = (self.prover(path), form.fits(range));
        if prover.is_within(form, range) {
            return vec![(vec![], form.clone())];
        }
        let [under, over] = limits.clone().map(|limit| limit.negated());
        if prover.is_within(form, Range::new(range.lo - modulus, range.hi + modulus)) {
            let all = [
                (limits.to_vec(), form.clone()),
                (vec![under], form + modulus),
                (vec![over], form - modulus),
            ];
            return all.into_iter().filter_map(|(when, form)| Some((prover.simplify(when)?, form))).collect();
        }
        let only_falls = prover.proves(&limits[0]);
        let wrapped = self.define(path, range, |it| {
            let cases =
                vec![vec![it.equals(form)], vec![under, it.at_least(form)], vec![over, it.at_most(form)]];
            (only_falls.then(|| it.at_most(form)).into_iter().collect(), cases)
        });
        vec![(vec![], wrapped)]
    }

    /// The number that it stands for with this sign.
    pub(super) fn read(&mut self, path: &mut Path, number: &Number, sign: Sign) -> Form {
        let mut readings = self.readings(path, number, sign);
        if readings.len() == 1 {
            return readings.swap_remove(0).1;
        }
        let only_falls = readings.iter().all(|reading| reading.1.constant() <= number.form.constant());
        self.define(path, Range::of(number.bits, sign), |it| {
            let cases = readings.into_iter().map(|(when, form)| [when, vec![it.equals(form)]].concat());
            (only_falls.then(|| it.at_most(&number.form)).into_iter().collect(), cases.collect())
        })
    }

    /// Assumes that a number, read as signed, is in a range.
    pub(super) fn assume_range(&mut self, path: &mut Path, number: &Number, range: Range) -> bool {
        match number.form.terms() {
            // Nothing has been said of it yet, on this path or on another.
            &[(symbol, 1)]
                if path.step.born.last() == Some(&symbol)
                    && number.form.constant() == 0
                    && self.round.unsigned_so_far.get(&symbol) == Some(&number.bits)
                    && self.round.symbols.ranges.len() == symbol.0 as usize + 1 =>
            {
                self.round.unsigned_so_far.remove(&symbol);
                self.round.symbols.ranges[symbol.0 as usize] = range;
                true
            }
            _ => {
                let sign = if range.lo < 0 { Sign::Signed } else { Sign::Unsigned };
                self.pick_signs(&number.form, sign);
                !self.prover(path).is_within(&number.form, Range::of(number.bits, sign))
                    || self.assume(path, number.form.fits(range))
            }
        }
    }

    /// `None` if the path ends here.
    pub(super) fn compute(
        &mut self,
        frame: &Frame,
        instruction: &Instruction,
        path: &mut Path,
        values: &[Value],
        ty: Type,
    ) -> Option<Value> {
        let (operation, sign) = (&instruction.operation, instruction.sign);
        let from = frame.function.type_of(instruction.operands[0]);
        if let Some(test) = self.test(path, operation, sign, values, from, ty) {
            return Some(test);
        }
        let (Some(bits), Some(to)) = (width(from), width(ty)) else {
            return Some(self.compute_real(path, instruction, &values[0], from, ty));
        };
        let numbers: Vec<Number> = values.iter().map(|value| self.number(path, value, bits)).collect();
        let (a, b) = (&numbers[0], &numbers[numbers.len() - 1]);
        // Poison is taken to wrap.
        let is_checked = matches!(instruction.overflow, Overflow::Fail | Overflow::Saturate);
        let exact = match *operation {
            Operation::Op(Op::Convert) if a.is_literal && (to > bits || !is_checked) => {
                return Some(Value::literal(Range::of(bits, sign).wrap(a.form.constant()), to));
            }
            Operation::Op(Op::Convert) if to > bits => {
                return Some(Value::number(self.read(path, a, sign), to));
            }
            Operation::Op(Op::Convert) if !is_checked => {
                return Some(self.wrapped(path, Some(a.form.clone()), to));
            }
            Operation::Op(Op::Convert) => Some(self.read(path, a, sign)),
            Operation::Op(Op::Negate) => Some(-self.operand(path, a, sign, is_checked)),
            Operation::Op(Op::Arithmetic(
                op @ (Arithmetic::Add | Arithmetic::Subtract | Arithmetic::Multiply),
            )) => {
                let [a, b] = [a, b].map(|number| self.operand(path, number, sign, is_checked));
                self.exactly(op, &a, &b)
            }
            Operation::Overflows(op) => {
                let [a, b] = [a, b].map(|number| self.read(path, number, sign));
                let test = self.exactly(op, &a, &b).map(|exact| Test::Overflows(exact, bits, sign));
                return Some(test.map_or_else(|| self.any(path, ty), |test| Value::Test(test.into(), 1)));
            }
            Operation::Op(Op::Arithmetic(op @ (Arithmetic::Divide | Arithmetic::Remainder))) => {
                let [a, b] = [a, b].map(|number| self.read(path, number, sign));
                self.assume(path, [b.equals(0).negated()]).then_some(())?;
                return Some(Value::number(self.divide(path, op == Arithmetic::Divide, &a, &b), bits));
            }
            Operation::Op(Op::Arithmetic(op)) => {
                let result = self.on_bits(path, op, a, b);
                return Some(self.wrapped(path, result, bits));
            }
            Operation::Op(Op::Math(op @ (Math::Min | Math::Max | Math::Abs))) => {
                let (a, b) = (self.read(path, a, sign), self.read(path, b, sign));
                Some(if op == Math::Abs {
                    self.pick(path, true, &a, &-&a)
                } else {
                    self.pick(path, op == Math::Max, &a, &b)
                })
            }
            Operation::Bits(op @ (BitOp::LeadingZeros | BitOp::TrailingZeros | BitOp::Popcount)) => {
                let is_nonzero = op != BitOp::Popcount && self.is_nonzero(path, a);
                Some(self.fresh(path, Range::new(0, i128::from(bits) - i128::from(is_nonzero))).into())
            }
            _ => None,
        };
        let range = Range::of(to, sign);
        Some(match (exact, instruction.overflow) {
            (Some(exact), Overflow::Fail) => {
                if !self.prover(path).is_within(&exact, range) {
                    self.note_check(frame, instruction, path, &exact);
                    self.assume(path, exact.fits(range)).then_some(())?;
                }
                let is_literal = *operation == Op::Convert.into() && a.is_literal;
                if is_literal {
                    Value::literal(exact.constant(), to)
                } else {
                    self.wrapped(path, Some(exact), to)
                }
            }
            (Some(exact), Overflow::Saturate) => {
                let floored = self.pick(path, true, &exact, &range.lo.into());
                Value::number(self.pick(path, false, &floored, &range.hi.into()), to)
            }
            (exact, _) => self.wrapped(path, exact, to),
        })
    }

    pub(super) fn note_check(
        &mut self,
        frame: &Frame,
        instruction: &Instruction,
        path: &mut Path,
        exact: &Form,
    ) {
        path.step.checks.push((self.site(frame.site(instruction.span)), exact.clone()));
    }

    fn is_nonzero(&mut self, path: &mut Path, number: &Number) -> bool {
        let form = self.read(path, number, Sign::Unsigned);
        self.prover(path).proves(&form.at_least(1))
    }

    fn operand(&mut self, path: &mut Path, number: &Number, sign: Sign, is_checked: bool) -> Form {
        if is_checked { self.read(path, number, sign) } else { number.form.clone() }
    }

    /// A number with the low bits of a form, or any number.
    pub(super) fn wrapped(&mut self, path: &mut Path, form: Option<Form>, bits: u32) -> Value {
        match form {
            Some(form) if let Some(constant) = form.as_constant() => {
                Value::number(Value::literal(constant, bits).as_literal().unwrap_or(constant), bits)
            }
            Some(form) if form.is_tame() => Value::number(form, bits),
            _ => Value::Number(self.any_number(path, bits)),
        }
    }

    /// `None` if it would be too large a form.
    pub(super) fn exactly(&mut self, op: Arithmetic, a: &Form, b: &Form) -> Option<Form> {
        let exact = match (op, a.as_constant(), b.as_constant()) {
            (Arithmetic::Add, ..) => a + b,
            (Arithmetic::Subtract, ..) => a - b,
            (Arithmetic::Multiply, Some(a), Some(b)) => a.checked_mul(b)?.into(),
            (Arithmetic::Multiply, Some(factor), _) => (factor.abs() <= MAX_FACTOR).then(|| b * factor)?,
            (Arithmetic::Multiply, _, Some(_)) => return self.exactly(op, b, a),
            (Arithmetic::Multiply, ..) => self.product(a, b)?,
            _ => return None,
        };
        exact.is_tame().then_some(exact)
    }

    fn product(&mut self, a: &Form, b: &Form) -> Option<Form> {
        const MAX_DEGREE: usize = 6;
        let (symbols, factors) = (&mut self.round.symbols, [a.clone(), b.clone()]);
        (symbols.poly(a).degree() + symbols.poly(b).degree() <= MAX_DEGREE
            && a.terms().len() * b.terms().len() <= 9)
            .then_some(())?;
        let prover = crate::forms::Prover { ranges: &symbols.ranges, facts: &[] };
        let range =
            prover.range(a).times(prover.range(b)).meet(if a == b { Range::NATURAL } else { Range::ALL });
        let symbol = *self.round.products.entry(factors.clone()).or_insert_with(|| symbols.add(range));
        // The signs of its factors may have been picked since.
        symbols.ranges[symbol.0 as usize] = range;
        symbols.products.insert(symbol, factors);
        Some(symbol.into())
    }

    /// The greater of two, or the lesser.
    pub(super) fn pick(&mut self, path: &mut Path, greater: bool, a: &Form, b: &Form) -> Form {
        let wins = |a: &Form, b: &Form| if greater { a.at_least(b) } else { a.at_most(b) };
        let prover = self.prover(path);
        if let Some((winner, _)) = [(a, b), (b, a)].into_iter().find(|(a, b)| prover.proves(&wins(a, b))) {
            return winner.clone();
        }
        let (first, second) = (prover.range(a), prover.range(b));
        let end = if greater { i128::max } else { i128::min };
        let range = Range::new(end(first.lo, second.lo), end(first.hi, second.hi));
        self.define(path, range, |it| {
            (
                vec![wins(it, a), wins(it, b)],
                vec![vec![it.equals(a)], vec![it.equals(b), wins(a, b).negated()]],
            )
        })
    }

    /// Rounds down.
    pub(super) fn floor(&mut self, path: &mut Path, dividend: &Form, divisor: i128) -> Form {
        if dividend.stride() % divisor == 0 {
            return dividend.divided(divisor);
        }
        let Range { lo, hi } = self.prover(path).range(dividend);
        let lo = if self.prover(path).proves(&dividend.at_least(0)) { lo.max(0) } else { lo };
        self.define(path, Range::new(lo.div_euclid(divisor), hi.div_euclid(divisor)), |it| {
            let rest =
                (divisor <= MAX_FACTOR).then(|| (dividend - it * divisor).within(Range::new(0, divisor - 1)));
            (rest.into_iter().flatten().collect(), vec![])
        })
    }

    /// The quotient, rounded towards zero, or the remainder. The divisor is not 0.
    fn divide(&mut self, path: &mut Path, is_quotient: bool, a: &Form, b: &Form) -> Form {
        let Range { lo, hi } = self.prover(path).range(a);
        let (is_natural, most) = (self.prover(path).proves(&a.at_least(0)), hi.max(-lo));
        if let Some((a, b)) = a.as_constant().zip(b.as_constant()) {
            return if is_quotient { a / b } else { a % b }.into();
        }
        if let Some(divisor) = b.as_constant().filter(|divisor| divisor.abs() <= MAX_FACTOR) {
            let size = divisor.abs();
            let quotient = match is_natural || a.stride() % size == 0 && a.constant() % size == 0 {
                true => self.floor(path, a, size),
                false => self.define(path, Range::new(lo / size, hi / size), |it| {
                    let rest = a - it * size;
                    let cases =
                        vec![vec![a.at_least(0), rest.at_least(0)], vec![a.below(0), rest.at_most(0)]];
                    (rest.within(Range::new(1 - size, size - 1)).into(), cases)
                }),
            };
            return if is_quotient { quotient * divisor.signum() } else { a - quotient * size };
        }
        let (plus, minus) = (a.at_least(0), a.below(0));
        let is_positive = is_natural && self.prover(path).proves(&b.at_least(1));
        let lo = if is_positive || is_natural && !is_quotient { 0 } else { -most };
        self.define(path, Range::new(lo, most), |it| {
            let always = if !is_positive {
                vec![]
            } else if is_quotient {
                vec![it.at_most(a)]
            } else {
                vec![it.at_most(a), it.below(b)]
            };
            let cases = match is_quotient {
                true => vec![
                    vec![plus.clone(), b.equals(1), it.equals(a)],
                    vec![plus.clone(), b.at_least(2), it.at_least(0), (it * 2).at_most(a)],
                    vec![plus, b.below(0), it.at_most(0), it.at_least(-a)],
                    vec![minus, it.at_least(a), it.at_most(-a)],
                ],
                false => vec![
                    vec![plus.clone(), a.below(b), it.equals(a)],
                    vec![b.at_least(1), a.at_least(b), it.at_least(0), it.below(b), it.at_most(a - b)],
                    vec![plus, b.below(0), it.at_least(0), it.below(-b), it.at_most(a)],
                    vec![minus.clone(), b.at_least(1), it.at_most(0), (-b).below(it), it.at_least(a)],
                    vec![minus, b.below(0), it.at_most(0), b.below(it), it.at_least(a)],
                ],
            };
            (always, cases)
        })
    }

    /// A form with the low bits of the result. `None` if nothing is known of it.
    fn on_bits(&mut self, path: &mut Path, op: Arithmetic, a: &Number, b: &Number) -> Option<Form> {
        use Arithmetic::*;
        let (bits, unsigned) = (a.bits, Range::of(a.bits, Sign::Unsigned));
        let known = |number: &Number| number.form.as_constant().map(|constant| unsigned.wrap(constant));
        let low_bits = |mask: i128| Some(mask + 1).filter(|&size| size & mask == 0 && size <= MAX_FACTOR);
        Some(match (op, known(a), known(b)) {
            (BitAnd, Some(a), Some(b)) => (a & b).into(),
            (BitOr, Some(a), Some(b)) => (a | b).into(),
            (BitXor, Some(a), Some(b)) => (a ^ b).into(),
            (BitAnd | BitOr | BitXor, Some(_), None) => return self.on_bits(path, op, b, a),
            (ShiftLeft, _, Some(distance)) => {
                self.exactly(Multiply, &a.form, &(1 << (distance % i128::from(bits))).into())?
            }
            (ShiftLeft, Some(factor), None) => self.power_of_two(path, factor, b)?,
            (ShiftLeft, ..) => return None,
            (ShiftRight | ShiftRightUnsigned, _, distance) => {
                let a = self.read(path, a, if op == ShiftRight { Sign::Signed } else { Sign::Unsigned });
                match distance {
                    Some(distance) => self.floor(path, &a, 1 << (distance % i128::from(bits))),
                    None => self.define(path, self.prover(path).range(&a).hull(0.into()), |it| {
                        (
                            vec![],
                            vec![vec![it.at_least(0), it.at_most(&a)], vec![it.below(0), it.at_least(&a)]],
                        )
                    }),
                }
            }
            (BitXor, _, Some(mask)) if mask == unsigned.hi => -&a.form - 1,
            (BitOr | BitXor, _, Some(0)) => a.form.clone(),
            (BitAnd, _, Some(mask)) if mask == unsigned.hi => a.form.clone(),
            // The low bits of a form are those of its number, so neither needs a sign.
            (BitAnd, _, Some(mask)) if let Some(size) = low_bits(mask) => {
                self.pick_signs(&a.form, Sign::Unsigned);
                let quotient = self.floor(path, &a.form, size);
                let rest = &a.form - quotient * size;
                if rest.as_constant().is_some() {
                    rest
                } else {
                    self.define(path, Range::new(0, mask), |it| (vec![it.equals(rest)], vec![]))
                }
            }
            (BitAnd, _, Some(mask)) if let Some(size) = low_bits(unsigned.hi - mask) => {
                self.pick_signs(&a.form, Sign::Unsigned);
                self.floor(path, &a.form, size) * size
            }
            _ => {
                let [a, b] = [a, b].map(|number| self.read(path, number, Sign::Unsigned));
                let [first, second] = [&a, &b].map(|form| self.prover(path).range(form).meet(unsigned).hi);
                let ones = (1i128 << (128 - first.max(second).leading_zeros())) - 1;
                self.define(path, Range::new(0, if op == BitAnd { first.min(second) } else { ones }), |it| {
                    let always = match op {
                        BitAnd => vec![it.at_most(&a), it.at_most(&b)],
                        BitOr => vec![it.at_least(&a), it.at_least(&b), it.at_most(&a + &b)],
                        _ => vec![it.at_most(&a + &b)],
                    };
                    (always, vec![])
                })
            }
        })
    }

    /// A constant that is shifted left by a variable. `None` if its bits may be lost.
    fn power_of_two(&mut self, path: &mut Path, factor: i128, distance: &Number) -> Option<Form> {
        /// Past this, the width of the type is all that limits the distance.
        const FARTHEST: i128 = 16;
        let (last, word) = (i128::from(distance.bits) - 1, Range::of(distance.bits, Sign::Unsigned));
        let distance = self.read(path, distance, Sign::Unsigned);
        let known = (0..last.min(FARTHEST)).find(|&most| self.prover(path).proves(&distance.at_most(most)));
        let range = Some(Range::new(factor, factor << known.unwrap_or(last))).filter(|it| word.holds(*it))?;
        let limit = |it: &Form| known.map(|_| it.at_most(range.hi));
        Some(self.define(path, range, |it| (limit(it).into_iter().collect(), vec![])))
    }

    /// Floats are arbitrary, but for the square root of an integer.
    fn compute_real(
        &mut self,
        path: &mut Path,
        instruction: &Instruction,
        value: &Value,
        from: Type,
        ty: Type,
    ) -> Value {
        const DOUBLE: Type = Type::Float(quod_cfg::FloatType::F64);
        match (&instruction.operation, value, width(from), width(ty)) {
            (Operation::Op(Op::Convert), _, Some(bits), _) if ty == DOUBLE => {
                let number = self.number(path, value, bits);
                Value::Real { whole: self.read(path, &number, instruction.sign), is_root: false }
            }
            (Operation::Op(Op::Math(Math::Sqrt)), Value::Real { whole, is_root: false }, ..) => {
                Value::Real { whole: whole.clone(), is_root: true }
            }
            (Operation::Op(Op::Convert), Value::Real { whole, is_root: true }, _, Some(bits @ 32..)) => {
                Value::number(self.root(path, whole), bits)
            }
            _ => self.any(path, ty),
        }
    }

    /// A whole number that is at most one more than the square root of a double, which is near `whole`.
    pub(super) fn root(&mut self, path: &mut Path, whole: &Form) -> Form {
        let root = Form::from(self.fresh(path, Range::new(0, 1 << 32)));
        if let Some(square) = self.exactly(Arithmetic::Multiply, &(&root - 1), &(&root - 1)) {
            let cases = vec![vec![root.equals(0)], vec![square.at_most(whole)]];
            let about = root.symbols().next();
            path.step
                .lemmas
                .push(crate::system::Lemma { about, cases, level: crate::system::Level::Plain }.into());
        }
        root
    }
}
