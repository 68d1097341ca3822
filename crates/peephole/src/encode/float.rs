//! LLVM's floating point on top of IEEE arithmetic: fast-math flags, and the freedom in a NaN's bits.

use dashu::integer::IBig;
use quod_alive::types::Type;
use quod_llvm::op::{Flags, FloatOp, OnNan, Orders, Rounding, Sign};
use quod_llvm::semantics::Choice;
use quod_smt::bits::{self, FloatOp as Ieee, Format, Op as Bits, Term, Terms, Width};

use super::{Lane, width};

pub struct Floats<'a> {
    pub terms: &'a mut Terms,
    pub flags: Flags,
    /// The rounding mode, if it may not be the default.
    pub mode: Option<Term>,
    pub choose: &'a mut dyn FnMut(&mut Terms, Choice, Width) -> Term,
}

pub fn format(ty: &Type) -> Format {
    let Type::Float(float) = ty else { unreachable!("{ty} was checked to be a float") };
    Format { exponent: float.exponent, fraction: float.fraction }
}

pub fn is_class(terms: &mut Terms, format: Format, a: Term, classes: u32) -> Term {
    let (nan, infinite, zero) =
        (terms.is_nan(format, a), terms.is_infinite(format, a), terms.is_float_zero(a));
    let (quiet, negative) = (terms.extract(a, format.fraction - 1, 1), terms.is_negative(a));
    let field = terms.extract(a, format.fraction, format.exponent);
    let (tiny, has) = (terms.is_zero(field), |bit: u32| Terms::bool(classes >> bit & 1 == 1));
    let [zeros, subnormals, normals, infinities] =
        [0, 1, 2, 3].map(|rank| terms.ite(negative, has(5 - rank), has(6 + rank)));
    let cases =
        [(tiny, subnormals), (zero, zeros), (infinite, infinities), (nan, terms.ite(quiet, has(1), has(0)))];
    cases.into_iter().fold(normals, |otherwise, (applies, answer)| terms.ite(applies, answer, otherwise))
}

/// Orders numbers, with -0 below +0.
fn below(terms: &mut Terms, a: Term, b: Term) -> Term {
    let (first, second) = (terms.is_negative(a), terms.is_negative(b));
    let (both_negative, reversed, usual) = (terms.and(first, second), terms.ult(b, a), terms.slt(a, b));
    terms.ite(both_negative, reversed, usual)
}

fn both_zero(terms: &mut Terms, a: Term, b: Term) -> Term {
    let (first, second) = (terms.is_float_zero(a), terms.is_float_zero(b));
    terms.and(first, second)
}

fn compare(terms: &mut Terms, format: Format, orders: Orders, a: Term, b: Term) -> Term {
    let (first, second) = (terms.is_nan(format, a), terms.is_nan(format, b));
    let (identical, zeros) = (terms.eq(a, b), both_zero(terms, a, b));
    let cases = [
        (below(terms, a, b), Orders::LESS),
        (terms.or(identical, zeros), Orders::EQUAL),
        (terms.or(first, second), Orders::UNORDERED),
    ];
    let answer = |order| Terms::bool(orders.has(order));
    cases.into_iter().fold(answer(Orders::GREATER), |otherwise, (applies, order)| {
        terms.ite(applies, answer(order), otherwise)
    })
}

fn to_integer(terms: &mut Terms, format: Format, a: Term, sign: Sign, bits: u32, saturate: bool) -> Lane {
    let ((size, fits), negative) = (terms.integer_part(format, a, bits), terms.is_negative(a));
    let (nan, infinite, zero) =
        (terms.is_nan(format, a), terms.is_infinite(format, a), terms.int_like(0, size));
    let (lowest, highest) = match sign {
        Sign::Unsigned => (zero, terms.not(zero)),
        Sign::Signed => {
            (terms.sign_bit(Width::Fixed(bits)), terms.int_like((IBig::ONE << (bits as usize - 1)) - 1, size))
        }
    };
    let (limit, negated) = (terms.ite(negative, lowest, highest), terms.neg(size));
    let flaws = [nan, infinite, terms.not(fits), terms.ult(limit, size)];
    let (whole, poison) = (terms.ite(negative, negated, size), terms.any(flaws));
    if !saturate {
        return Lane { bits: whole, poison };
    }
    let clamped = terms.ite(poison, limit, whole);
    Lane::plain(terms.ite(nan, zero, clamped))
}

impl Floats<'_> {
    fn rounded(&mut self, op: Ieee, args: &[Term]) -> Term {
        let nearest = self.terms.float(op, args);
        let Some(mode) = self.mode else { return nearest };
        let (is_default, other) = (self.terms.is_zero(mode), self.terms.float_in_mode(op, args, mode));
        self.terms.ite(is_default, nearest, other)
    }

    /// Applies `nnan`, `ninf` and `nsz` to an operand or a result.
    pub fn restrict(&mut self, format: Format, mut bits: Term, place: u8) -> Lane {
        let terms = &mut *self.terms;
        let nan = self.flags.has(Flags::NNAN).then(|| terms.is_nan(format, bits));
        let infinite = self.flags.has(Flags::NINF).then(|| terms.is_infinite(format, bits));
        if self.flags.has(Flags::NSZ) && terms.is_float_zero(bits) != Terms::FALSE {
            let (zero, flip) =
                (terms.is_float_zero(bits), (self.choose)(terms, Choice::ZeroSign(place), Width::BOOL));
            let (flips, sign) = (terms.and(zero, flip), terms.sign_bit(terms.width(bits)));
            let flipped = terms.xor(bits, sign);
            bits = terms.ite(flips, flipped, bits);
        }
        Lane { bits, poison: terms.any(nan.into_iter().chain(infinite)) }
    }

    fn some_nan(&mut self, from: Format, to: Format, args: &[Term], may_signal: bool) -> Term {
        let (terms, width) = (&mut *self.terms, Width::Fixed(to.bits()));
        let choice = (self.choose)(terms, Choice::Nan, Width::Fixed(4));
        let (origin, mut payload) = (terms.extract(choice, 2, 2), terms.int(0, width));
        for (&arg, number) in args.iter().zip(1..) {
            let kept = from.fraction.min(to.fraction);
            let top = terms.extract(arg, from.fraction - kept, kept);
            let (top, named, nan) =
                (terms.resize(top, width), terms.with(Bits::Eq, origin, number), terms.is_nan(from, arg));
            let (aligned, taken) = (terms.with(Bits::Shl, top, to.fraction - kept), terms.and(named, nan));
            payload = terms.ite(taken, aligned, payload);
        }
        let conditions = [Terms::bool(may_signal), terms.extract(choice, 1, 1), terms.is_nonzero(payload)];
        let (as_it_is, negative) = (terms.all(conditions), terms.extract(choice, 0, 1));
        let (kept, quieted) =
            (terms.with(Bits::Or, payload, to.infinity()), terms.with(Bits::Or, payload, to.quiet_nan()));
        let magnitude = terms.ite(as_it_is, kept, quieted);
        terms.with_sign(magnitude, negative)
    }

    fn extremum(&mut self, format: Format, a: Term, b: Term, is_min: bool, on_nan: OnNan) -> Term {
        let terms = &mut *self.terms;
        let latitude = if on_nan == OnNan::IgnoreQuiet {
            (self.choose)(terms, Choice::Latitude, Width::BOOL)
        } else {
            Terms::FALSE
        };
        let wins = if is_min { below(terms, a, b) } else { below(terms, b, a) };
        [(a, b), (b, a)].into_iter().fold(terms.ite(wins, a, b), |otherwise, (nan, other)| {
            let (is_nan, signals) = (terms.is_nan(format, nan), is_class(terms, format, nan, 1));
            let propagates =
                if on_nan == OnNan::Propagate { Terms::TRUE } else { terms.and(latitude, signals) };
            let result = terms.ite(propagates, nan, other);
            terms.ite(is_nan, result, otherwise)
        })
    }

    pub fn operate(&mut self, op: FloatOp, mut args: Vec<Term>, from: &Type, to: &Type) -> Lane {
        if let FloatOp::FromInt(sign) = op {
            let poison =
                if self.flags.has(Flags::NNEG) { self.terms.is_negative(args[0]) } else { Terms::FALSE };
            return Lane {
                bits: self.rounded(Ieee::FromInt { signed: sign == Sign::Signed, to: format(to) }, &args),
                poison,
            };
        }
        let (power, from) = (if op == FloatOp::Ldexp { args.pop() } else { None }, format(from));
        let restricted: Vec<Lane> =
            args.iter().zip(0..).map(|(&arg, place)| self.restrict(from, arg, place)).collect();
        let args: Vec<Term> = restricted.iter().map(|lane| lane.bits).collect();
        let poison = self.terms.any(restricted.iter().map(|lane| lane.poison));
        let (a, b, terms) = (args[0], args[args.len().min(2) - 1], &mut *self.terms);
        let sign = terms.sign_bit(terms.width(a));
        let result = match op {
            FloatOp::Compare(orders) => return Lane { bits: compare(terms, from, orders, a, b), poison },
            FloatOp::IsClass(classes) => return Lane { bits: is_class(terms, from, a, classes), poison },
            FloatOp::ToInt(sign) => return to_integer(terms, from, a, sign, to.bits(), false),
            FloatOp::ToIntSaturating(sign) => return to_integer(terms, from, a, sign, to.bits(), true),
            FloatOp::Exponent => {
                let (special, zero) = (is_class(terms, from, a, 0b10_0000_0111), terms.is_float_zero(a));
                let ((_, exponent), nothing) =
                    (terms.split_exponent(from, a, width(to)), terms.int(0, width(to)));
                let (finite, any) = (
                    terms.ite(zero, nothing, exponent),
                    (self.choose)(terms, Choice::Unspecified, width(to)),
                );
                return Lane { bits: terms.ite(special, any, finite), poison };
            }
            FloatOp::Neg => terms.xor(a, sign),
            FloatOp::Abs => terms.magnitude(a),
            FloatOp::CopySign => {
                let (magnitude, sign) = (terms.magnitude(a), terms.and(b, sign));
                terms.or(magnitude, sign)
            }
            _ => {
                let number = self.arithmetic(op, &args, power, from, format(to));
                let nan = self.terms.is_nan(format(to), number);
                if nan == Terms::FALSE || self.flags.has(Flags::NNAN) {
                    number
                } else {
                    let some_nan = self.some_nan(from, format(to), &args, op != FloatOp::Canonicalize);
                    self.terms.ite(nan, some_nan, number)
                }
            }
        };
        self.restrict(format(to), result, 3).or_poison(self.terms, poison)
    }

    /// The result, in which any NaN stands for all.
    fn arithmetic(
        &mut self,
        op: FloatOp,
        args: &[Term],
        power: Option<Term>,
        from: Format,
        to: Format,
    ) -> Term {
        let (a, b, terms) = (args[0], args[args.len().min(2) - 1], &mut *self.terms);
        let ieee = match op {
            FloatOp::Add => Ieee::Add(to),
            FloatOp::Mul => Ieee::Mul(to),
            FloatOp::Div => Ieee::Div(to),
            FloatOp::Rem => Ieee::Rem(to),
            FloatOp::Sqrt => Ieee::Sqrt(to),
            FloatOp::Fma => Ieee::Fma(to),
            FloatOp::Extend | FloatOp::Truncate => Ieee::Convert { from, to },
            FloatOp::Integral(rounding) => {
                let rounding = match rounding {
                    Rounding::NearestEven => bits::Rounding::NearestEven,
                    Rounding::NearestAway => bits::Rounding::NearestAway,
                    Rounding::Up => bits::Rounding::Up,
                    Rounding::Down => bits::Rounding::Down,
                    Rounding::TowardZero => bits::Rounding::TowardZero,
                };
                Ieee::Integral(to, rounding)
            }
            FloatOp::Sub => {
                let sign = terms.sign_bit(terms.width(b));
                let negated = terms.xor(b, sign);
                return self.rounded(Ieee::Add(to), &[a, negated]);
            }
            FloatOp::MulAdd => {
                let (product, fused) =
                    (terms.float(Ieee::Mul(to), &[a, b]), terms.float(Ieee::Fma(to), args));
                let (split, splits) = (
                    terms.float(Ieee::Add(to), &[product, args[2]]),
                    (self.choose)(terms, Choice::Latitude, Width::BOOL),
                );
                return terms.ite(splits, split, fused);
            }
            FloatOp::Ldexp => {
                return terms.float(Ieee::Scale(to), &[a, power.expect("`ldexp` has an exponent")]);
            }
            FloatOp::Fraction => {
                let (unchanged, (fraction, _)) =
                    (is_class(terms, from, a, 0b10_0110_0111), terms.split_exponent(from, a, Width::BOOL));
                return terms.ite(unchanged, a, fraction);
            }
            FloatOp::Min(on_nan) => return self.extremum(from, a, b, true, on_nan),
            FloatOp::Max(on_nan) => return self.extremum(from, a, b, false, on_nan),
            FloatOp::Canonicalize => return a,
            _ => unreachable!("{op:?} does no arithmetic"),
        };
        self.rounded(ieee, args)
    }
}
