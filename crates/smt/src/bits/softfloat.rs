//! IEEE 754 arithmetic on bit patterns. An operation that rounds to nearest with ties to even stays one node
//! until a procedure needs its bits. A NaN result is always the positive quiet NaN with no payload.

use dashu::integer::IBig;

use super::{Op, Term, Terms, Width};

/// The bits of the two fields after the sign.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Format {
    /// The bits of the exponent.
    pub exponent: u32,
    /// The bits of the significand that are stored.
    pub fraction: u32,
}

impl Format {
    /// Its whole width.
    pub fn bits(self) -> u32 {
        1 + self.exponent + self.fraction
    }

    /// What is added to a stored exponent.
    pub fn bias(self) -> i64 {
        (1 << (self.exponent - 1)) - 1
    }

    /// The bits of positive infinity.
    pub fn infinity(self) -> IBig {
        ((IBig::ONE << self.exponent as usize) - 1) << self.fraction as usize
    }

    /// The bits of the positive quiet NaN with no payload.
    pub fn quiet_nan(self) -> IBig {
        self.infinity() | IBig::ONE << (self.fraction as usize - 1)
    }
}

/// A rounding direction of IEEE 754.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rounding {
    /// To the nearest, and at a tie to the even one.
    NearestEven,
    /// To the nearest, and at a tie away from 0.
    NearestAway,
    /// Toward positive infinity.
    Up,
    /// Toward negative infinity.
    Down,
    /// Toward 0.
    TowardZero,
}

/// An operation on the bits of floats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatOp {
    /// The sum.
    Add(Format),
    /// The product.
    Mul(Format),
    /// The quotient.
    Div(Format),
    /// C's `fmod`.
    Rem(Format),
    /// `a * b + c`, rounded once.
    Fma(Format),
    /// The square root.
    Sqrt(Format),
    /// Rounds to a whole number.
    Integral(Format, Rounding),
    /// From one format to another.
    Convert {
        /// That of the operand.
        from: Format,
        /// That of the result.
        to: Format,
    },
    /// From an integer.
    FromInt {
        /// How the operand is read.
        signed: bool,
        /// The format of the result.
        to: Format,
    },
    /// Multiplies by two to the power of a signed integer.
    Scale(Format),
}

impl FloatOp {
    fn float_operands(self, args: &[Term]) -> (Format, &[Term]) {
        match self {
            FloatOp::Convert { from, .. } => (from, args),
            FloatOp::FromInt { to, .. } => (to, &[]),
            FloatOp::Scale(format) => (format, &args[..1]),
            _ => (self.result(), args),
        }
    }

    fn result(self) -> Format {
        use FloatOp::*;
        let (Add(to)
        | Mul(to)
        | Div(to)
        | Rem(to)
        | Fma(to)
        | Sqrt(to)
        | Integral(to, _)
        | Scale(to)
        | Convert { to, .. }
        | FromInt { to, .. }) = self;
        to
    }
}

/// Wide enough for the product of two `fp128` numbers, or the widest integer.
const EXPONENT: Width = Width::Fixed(19);

/// `significand * 2^exponent`, with a sign.
#[derive(Clone, Copy)]
struct Exact {
    negative: Term,
    exponent: Term,
    significand: Term,
}

impl Terms {
    /// An operation on floats, which is computed at once on constants.
    pub fn float(&mut self, op: FloatOp, args: &[Term]) -> Term {
        if args.iter().all(|&arg| self.signed(arg).is_some()) {
            return self.expand_float(op, args);
        }
        if let Some(simpler) = self.by_exact_constant(op, args) {
            return simpler;
        }
        let mut args = args.to_vec();
        if Op::Float(op).commutes() {
            args[..2].sort_unstable();
        }
        self.intern(Op::Float(op), Width::Fixed(op.result().bits()), &args)
    }

    /// The exponent of a constant that is a normal power of two, or the negation of one.
    fn power_of_two(&self, format: Format, a: Term) -> Option<i64> {
        let bits = self.unsigned(a).filter(|bits| bits.trailing_zeros() >= Some(format.fraction as usize))?;
        let field = i64::try_from(bits >> format.fraction as usize).ok()? & ((1 << format.exponent) - 1);
        (1..=2 * format.bias()).contains(&field).then_some(field - format.bias())
    }

    /// The rewrites that compilers make with 1, 2 and exact reciprocals, which are slow to prove from the bits.
    fn by_exact_constant(&mut self, op: FloatOp, args: &[Term]) -> Option<Term> {
        let (FloatOp::Mul(format) | FloatOp::Div(format) | FloatOp::Fma(format)) = op else { return None };
        let swap = self.signed(args[0]).is_some() && op != FloatOp::Div(format);
        let (a, constant) = (args[usize::from(swap)], args[usize::from(!swap)]);
        let (power, sign) = (self.power_of_two(format, constant)?, self.sign_bit(self.width(a)));
        let sign = self.and(constant, sign);
        let signed = self.xor(a, sign);
        Some(match (op, power) {
            (FloatOp::Fma(_), 0) => self.float(FloatOp::Add(format), &[signed, args[2]]),
            (FloatOp::Mul(_) | FloatOp::Div(_), 0) => {
                let (is_nan, nan) = (self.is_nan(format, a), self.int_like(format.quiet_nan(), a));
                self.ite(is_nan, nan, signed)
            }
            (FloatOp::Mul(_), 1) => self.float(FloatOp::Add(format), &[signed, signed]),
            (FloatOp::Div(_), _) if power < format.bias() => {
                let reciprocal =
                    self.with(Op::Or, sign, IBig::from(format.bias() - power) << format.fraction as usize);
                self.float(FloatOp::Mul(format), &[a, reciprocal])
            }
            _ => return None,
        })
    }

    /// That `result` is a NaN if an operand of `op` is.
    pub(super) fn propagates_nan(&mut self, op: FloatOp, args: &[Term], result: Term) -> Term {
        let (from, floats) = op.float_operands(args);
        let nans: Vec<Term> = floats.iter().map(|&arg| self.is_nan(from, arg)).collect();
        let (any, nan) = (self.any(nans), self.is_nan(op.result(), result));
        self.implies(any, nan)
    }

    /// Clears the sign.
    pub fn magnitude(&mut self, a: Term) -> Term {
        let sign = self.sign_bit(self.width(a));
        self.and_not(a, sign)
    }

    /// The float with this sign bit.
    pub fn with_sign(&mut self, a: Term, negative: Term) -> Term {
        let rest = self.extract(a, 0, self.bits(a) - 1);
        self.concat(negative, rest)
    }

    /// Whether it is a NaN.
    pub fn is_nan(&mut self, format: Format, a: Term) -> Term {
        let (infinity, magnitude) = (self.int_like(format.infinity(), a), self.magnitude(a));
        self.ult(infinity, magnitude)
    }

    /// Whether it is either infinity.
    pub fn is_infinite(&mut self, format: Format, a: Term) -> Term {
        let magnitude = self.magnitude(a);
        self.with(Op::Eq, magnitude, format.infinity())
    }

    /// Whether it is either zero.
    pub fn is_float_zero(&mut self, a: Term) -> Term {
        let magnitude = self.magnitude(a);
        self.is_zero(magnitude)
    }

    /// The integer part of a finite `a` in `bits` bits without its sign, and whether it fits.
    pub fn integer_part(&mut self, format: Format, a: Term, bits: u32) -> (Term, Term) {
        let Exact { exponent, significand, .. } = self.unpack(format, a);
        let widened = self.widen(significand, bits, 0);
        let minus = self.neg(exponent);
        let (left, right) = (self.amount(exponent, widened), self.amount(minus, widened));
        let (raised, lowered) = (self.shl(widened, left), self.lshr(widened, right));
        let fractional = self.is_negative(exponent);
        let whole = self.ite(fractional, lowered, raised);
        let (in_range, high) = (self.with(Op::Slt, exponent, bits), self.with(Op::LShr, whole, bits));
        let no_high_bits = self.is_zero(high);
        (self.resize(whole, Width::Fixed(bits)), self.and(in_range, no_high_bits))
    }

    /// C's `frexp` of a finite `a` that is not zero: the fraction, and the exponent in `width` bits.
    pub fn split_exponent(&mut self, format: Format, a: Term, width: Width) -> (Term, Term) {
        let exact = self.unpack(format, a);
        let exact = self.normalise(exact);
        let field = self.int(format.bias() - 1, Width::Fixed(1 + format.exponent));
        let fraction = self.extract(exact.significand, 0, format.fraction);
        let unsigned = self.concat(field, fraction);
        let exponent = self.with(Op::Add, exact.exponent, format.fraction + 1);
        (self.with_sign(unsigned, exact.negative), self.sign_resize(exponent, width))
    }

    /// Adds zero bits above and below.
    fn widen(&mut self, a: Term, above: u32, below: u32) -> Term {
        let wide = self.resize(a, Width::Fixed(self.bits(a) + above + below));
        self.with(Op::Shl, wide, below)
    }

    /// An exponent that is not negative as an amount to shift `value` by, capped at its width.
    fn amount(&mut self, exponent: Term, value: Term) -> Term {
        let cap = self.int(self.bits(value), EXPONENT);
        let below = self.ult(exponent, cap);
        let capped = self.ite(below, exponent, cap);
        let narrow = self.extract(capped, 0, self.bits(value).ilog2() + 1);
        self.resize(narrow, self.width(value))
    }

    /// Shifts right, and sets the lowest bit if a set one is lost.
    fn shift_sticky(&mut self, value: Term, exponent: Term) -> Term {
        let (amount, ones) = (self.amount(exponent, value), self.int_like(-1, value));
        let (shifted, kept) = (self.lshr(value, amount), self.shl(ones, amount));
        let lost = self.and_not(value, kept);
        self.stick(shifted, lost)
    }

    fn stick(&mut self, value: Term, lost: Term) -> Term {
        let inexact = self.is_nonzero(lost);
        let sticky = self.resize(inexact, self.width(value));
        self.or(value, sticky)
    }

    fn unpack(&mut self, format: Format, a: Term) -> Exact {
        let field = self.extract(a, format.fraction, format.exponent);
        let (normal, fraction) = (self.is_nonzero(field), self.extract(a, 0, format.fraction));
        let (field, one) = (self.resize(field, EXPONENT), self.int(1, EXPONENT));
        let biased = self.ite(normal, field, one);
        let exponent = self.with(Op::Sub, biased, format.bias() + i64::from(format.fraction));
        Exact { negative: self.is_negative(a), exponent, significand: self.concat(normal, fraction) }
    }

    fn normalise(&mut self, exact: Exact) -> Exact {
        let zeros = self.count_bits(Op::LeadingZeros, exact.significand);
        let moved = self.resize(zeros, EXPONENT);
        Exact {
            exponent: self.sub(exact.exponent, moved),
            significand: self.shl(exact.significand, zeros),
            ..exact
        }
    }

    fn mode(&mut self, rounding: Rounding) -> Term {
        self.int(rounding as u8, Width::Fixed(3))
    }

    /// Whether dropping the two lowest bits of a magnitude adds one to the rest.
    fn rounds_away(&mut self, scaled: Term, negative: Term, mode: Term) -> Term {
        let (half, low_bits) = (self.extract(scaled, 1, 1), self.with(Op::And, scaled, 0b11));
        let (inexact, odd_or_sticky) = (self.is_nonzero(low_bits), self.with(Op::And, scaled, 0b101));
        let beyond = self.is_nonzero(odd_or_sticky);
        let cases = [
            (Rounding::NearestEven, self.and(half, beyond)),
            (Rounding::NearestAway, half),
            (Rounding::Up, self.and_not(inexact, negative)),
            (Rounding::Down, self.and(inexact, negative)),
        ];
        cases.into_iter().fold(Terms::FALSE, |otherwise, (rounding, away)| {
            let applies = self.with(Op::Eq, mode, rounding as u8);
            self.ite(applies, away, otherwise)
        })
    }

    /// The lowest bit of the significand may be sticky, if two more lie between it and the result's.
    fn round(&mut self, format: Format, exact: Exact, mode: Term) -> Term {
        let padding = (format.fraction + 4).saturating_sub(self.bits(exact.significand));
        let padded = Exact {
            exponent: self.with(Op::Sub, exact.exponent, padding),
            significand: self.widen(exact.significand, 0, padding),
            ..exact
        };
        let Exact { exponent, significand, .. } = self.normalise(padded);
        let dropped = self.bits(significand) - format.fraction - 3;
        let (head, tail) =
            (self.extract(significand, dropped, format.fraction + 3), self.extract(significand, 0, dropped));
        let head = self.stick(head, tail);
        // One less than the biased exponent, since the hidden bit is added to it.
        let field = self.with(Op::Add, exponent, i64::from(self.bits(significand)) - 2 + format.bias());
        let (subnormal, deficit) = (self.is_negative(field), self.neg(field));
        let denormalised = self.shift_sticky(head, deficit);
        let head = self.ite(subnormal, denormalised, head);
        let (width, zero) = (Width::Fixed(format.bits()), self.int(0, EXPONENT));
        let (up, field) = (self.rounds_away(head, exact.negative, mode), self.ite(subnormal, zero, field));
        let (kept, high) = (self.with(Op::LShr, head, 2), self.resize(field, width));
        let (kept, high, up) =
            (self.resize(kept, width), self.with(Op::Shl, high, format.fraction), self.resize(up, width));
        let truncated = self.add(high, kept);
        let (rounded, finite) = (self.add(truncated, up), self.with(Op::Slt, field, 2 * format.bias()));
        let (infinity, zero) = (self.int(format.infinity(), width), self.int(0, width));
        let (beyond, largest) = (self.int(0b111, Width::Fixed(3)), self.with(Op::Sub, infinity, 1));
        let overflows = self.rounds_away(beyond, exact.negative, mode);
        let limit = self.ite(overflows, infinity, largest);
        let (nonzero, is_zero) = (self.ite(finite, rounded, limit), self.is_zero(exact.significand));
        let magnitude = self.ite(is_zero, zero, nonzero);
        self.with_sign(magnitude, exact.negative)
    }

    fn exact_product(&mut self, x: Exact, y: Exact) -> Exact {
        let bits = self.bits(x.significand);
        let (a, b) = (self.widen(x.significand, bits, 0), self.widen(y.significand, bits, 0));
        Exact {
            negative: self.xor(x.negative, y.negative),
            exponent: self.add(x.exponent, y.exponent),
            significand: self.mul(a, b),
        }
    }

    /// `x` must have the larger magnitude and an exponent that is no smaller, unless `y` is zero.
    fn ordered_sum(&mut self, x: Exact, y: Exact, mode: Term) -> Exact {
        let (large, small) = (self.widen(x.significand, 1, 3), self.widen(y.significand, 1, 3));
        let distance = self.sub(x.exponent, y.exponent);
        let small = self.shift_sticky(small, distance);
        let (opposed, sum, difference) =
            (self.xor(x.negative, y.negative), self.add(large, small), self.sub(large, small));
        let significand = self.ite(opposed, difference, sum);
        let zero = self.is_zero(significand);
        let (cancelled, is_downward) =
            (self.and(zero, opposed), self.with(Op::Eq, mode, Rounding::Down as u8));
        Exact {
            negative: self.ite(cancelled, is_downward, x.negative),
            exponent: self.with(Op::Sub, x.exponent, 3),
            significand,
        }
    }

    fn fused_sum(&mut self, product: Exact, mut addend: Exact, mode: Term) -> Exact {
        addend.significand = self.resize(addend.significand, self.width(product.significand));
        let (x, y) = (self.normalise(product), self.normalise(addend));
        let (lower, level) = (self.slt(x.exponent, y.exponent), self.eq(x.exponent, y.exponent));
        let less = self.ult(x.significand, y.significand);
        let smaller = self.ite(level, less, lower);
        let (x_zero, y_zero) = (self.is_zero(x.significand), self.is_zero(y.significand));
        let smaller = self.and_not(smaller, y_zero);
        let swap = self.or(x_zero, smaller);
        let mut pick = |a: Exact, b: Exact| Exact {
            negative: self.ite(swap, a.negative, b.negative),
            exponent: self.ite(swap, a.exponent, b.exponent),
            significand: self.ite(swap, a.significand, b.significand),
        };
        let (large, small) = (pick(y, x), pick(x, y));
        self.ordered_sum(large, small, mode)
    }

    fn square_root(&mut self, format: Format, x: Exact) -> Exact {
        let (x, extra) = (self.normalise(x), (format.fraction + 8) & !1);
        let odd = self.extract(x.exponent, 0, 1);
        let even = self.widen(x.significand, 3, extra);
        let doubled = self.with(Op::Shl, even, 1);
        let (mut rest, mut root) = (self.ite(odd, doubled, even), self.int_like(0, even));
        for place in (0..self.bits(even) as usize / 2).rev() {
            let trial = self.with(Op::Or, root, IBig::ONE << (2 * place));
            let (too_large, reduced) = (self.ult(rest, trial), self.sub(rest, trial));
            let halved = self.with(Op::LShr, root, 1);
            let grown = self.with(Op::Or, halved, IBig::ONE << (2 * place));
            (rest, root) = (self.ite(too_large, rest, reduced), self.ite(too_large, halved, grown));
        }
        let exponent = self.with(Op::Sub, x.exponent, extra);
        Exact { exponent: self.with(Op::AShr, exponent, 1), significand: self.stick(root, rest), ..x }
    }

    fn integral(&mut self, x: Exact, rounding: Rounding) -> Exact {
        let (wide, places) = (self.widen(x.significand, 0, 2), self.neg(x.exponent));
        let scaled = self.shift_sticky(wide, places);
        let mode = self.mode(rounding);
        let away = self.rounds_away(scaled, x.negative, mode);
        let (whole, away) = (self.with(Op::LShr, scaled, 2), self.resize(away, self.width(scaled)));
        Exact { exponent: self.int(0, EXPONENT), significand: self.add(whole, away), ..x }
    }

    fn remainder(&mut self, format: Format, x: Exact, y: Exact) -> Exact {
        let lowest = 1 - format.bias() - i64::from(format.fraction);
        let [a, b] = [x, y].map(|exact| {
            let wide = self.widen(exact.significand, 2 * format.bias() as u32, 0);
            let above = self.with(Op::Sub, exact.exponent, lowest);
            let amount = self.amount(above, wide);
            self.shl(wide, amount)
        });
        Exact { exponent: self.int(lowest, EXPONENT), significand: self.binary(Op::URem, a, b), ..x }
    }

    pub(super) fn expand_float(&mut self, op: FloatOp, args: &[Term]) -> Term {
        let mode = self.mode(Rounding::NearestEven);
        self.float_in_mode(op, args, mode)
    }

    /// `mode` has three bits, which hold a [`Rounding`].
    pub fn float_in_mode(&mut self, op: FloatOp, args: &[Term], mode: Term) -> Term {
        let (to, a) = (op.result(), args[0]);
        if let FloatOp::FromInt { signed, .. } = op {
            let negative = if signed { self.is_negative(a) } else { Terms::FALSE };
            let (negated, exponent) = (self.neg(a), self.int(0, EXPONENT));
            let significand = self.ite(negative, negated, a);
            return self.round(to, Exact { negative, exponent, significand }, mode);
        }
        let (from, floats) = op.float_operands(args);
        let exact: Vec<Exact> = floats.iter().map(|&arg| self.unpack(from, arg)).collect();
        let mut invalid: Vec<Term> = floats.iter().map(|&arg| self.is_nan(from, arg)).collect();
        let inf: Vec<Term> = floats.iter().map(|&arg| self.is_infinite(from, arg)).collect();
        let zero: Vec<Term> = floats.iter().map(|&arg| self.is_float_zero(arg)).collect();
        let (x, y) = (exact[0], exact[exact.len().min(2) - 1]);
        let (mut infinite, mut infinite_sign, mut unchanged) = (inf[0], x.negative, Terms::FALSE);
        let opposed = self.xor(x.negative, y.negative);
        let result = match op {
            FloatOp::Add(_) => {
                let (left, right) = (self.magnitude(a), self.magnitude(args[1]));
                let swap = self.ult(left, right);
                let (large, small) = (self.ite(swap, args[1], a), self.ite(swap, a, args[1]));
                let (large, small) = (self.unpack(to, large), self.unpack(to, small));
                invalid.push(self.all([inf[0], inf[1], opposed]));
                (infinite, infinite_sign) = (self.or(inf[0], inf[1]), large.negative);
                self.ordered_sum(large, small, mode)
            }
            FloatOp::Mul(_) | FloatOp::Fma(_) => {
                invalid.extend([self.and(inf[0], zero[1]), self.and(zero[0], inf[1])]);
                (infinite, infinite_sign) = (self.or(inf[0], inf[1]), opposed);
                let product = self.exact_product(x, y);
                exact.get(2).map_or(product, |&addend| {
                    let cancels = self.xor(opposed, addend.negative);
                    invalid.push(self.all([infinite, inf[2], cancels]));
                    (infinite, infinite_sign) =
                        (self.or(infinite, inf[2]), self.ite(inf[2], addend.negative, opposed));
                    self.fused_sum(product, addend, mode)
                })
            }
            FloatOp::Div(_) => {
                invalid.extend([self.and(inf[0], inf[1]), self.and(zero[0], zero[1])]);
                (infinite, infinite_sign) = (self.or(inf[0], zero[1]), opposed);
                let (x, y, extra) = (self.normalise(x), self.normalise(y), to.fraction + 4);
                let (top, bottom) =
                    (self.widen(x.significand, 0, extra), self.widen(y.significand, extra, 0));
                let (quotient, rest) =
                    (self.binary(Op::UDiv, top, bottom), self.binary(Op::URem, top, bottom));
                let (quotient, nothing) = (self.stick(quotient, rest), self.int_like(0, top));
                let exponent = self.sub(x.exponent, y.exponent);
                let significand = self.ite(inf[1], nothing, quotient);
                Exact { negative: opposed, exponent: self.with(Op::Sub, exponent, extra), significand }
            }
            FloatOp::Rem(_) => {
                invalid.extend([inf[0], zero[1]]);
                unchanged = inf[1];
                self.remainder(to, x, y)
            }
            FloatOp::Sqrt(_) => {
                invalid.push(self.and_not(x.negative, zero[0]));
                self.square_root(to, x)
            }
            FloatOp::Integral(_, rounding) => {
                let fractional = self.is_negative(x.exponent);
                unchanged = self.not(fractional);
                self.integral(x, rounding)
            }
            FloatOp::Scale(_) => {
                let power = self.sign_resize(args[1], Width::Fixed(self.bits(args[1]).max(32)));
                let (low, high) = (self.int_like(-(1 << 16), power), self.int_like(1 << 16, power));
                let (under, over) = (self.slt(power, low), self.slt(high, power));
                let power = self.ite(under, low, power);
                let power = self.ite(over, high, power);
                let power = self.resize(power, EXPONENT);
                Exact { exponent: self.add(x.exponent, power), ..x }
            }
            FloatOp::Convert { .. } | FloatOp::FromInt { .. } => x,
        };
        let rounded = self.round(to, result, mode);
        let finite = if unchanged == Terms::FALSE { rounded } else { self.ite(unchanged, a, rounded) };
        let (infinity, nan) = (self.int_like(to.infinity(), finite), self.int_like(to.quiet_nan(), finite));
        let (infinity, invalid) = (self.with_sign(infinity, infinite_sign), self.any(invalid));
        let number = self.ite(infinite, infinity, finite);
        self.ite(invalid, nan, number)
    }
}
