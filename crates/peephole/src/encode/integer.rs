//! Integer operations as terms. Overflow is stated without wider types, so that widths can stay open.

use quod_llvm::op::{Binary, Fact, Flags, Op, Orders, Sign};
use quod_smt::bits::{Op as Bits, Term, Terms, Width};

use super::Lane;

fn total(terms: &mut Terms, op: Binary, a: Term, b: Term) -> Term {
    let op = match op {
        Binary::Add => Bits::Add,
        Binary::Sub => Bits::Sub,
        Binary::Mul => Bits::Mul,
        Binary::UDiv => Bits::UDiv,
        Binary::SDiv => Bits::SDiv,
        Binary::URem => Bits::URem,
        Binary::SRem => Bits::SRem,
        Binary::Shl => Bits::Shl,
        Binary::LShr => Bits::LShr,
        Binary::AShr => Bits::AShr,
        Binary::And => Bits::And,
        Binary::Or => Bits::Or,
        Binary::Xor => Bits::Xor,
    };
    terms.binary(op, a, b)
}

fn less(terms: &mut Terms, sign: Sign, a: Term, b: Term) -> Term {
    if sign == Sign::Signed { terms.slt(a, b) } else { terms.ult(a, b) }
}

fn own_width(terms: &mut Terms, a: Term) -> Term {
    terms.width_of(terms.width(a), terms.width(a))
}

fn too_far(terms: &mut Terms, amount: Term) -> Term {
    let width = own_width(terms, amount);
    let within = terms.ult(amount, width);
    terms.not(within)
}

fn is_lowest(terms: &mut Terms, a: Term) -> Term {
    let lowest = terms.sign_bit(terms.width(a));
    terms.eq(a, lowest)
}

fn overflows(terms: &mut Terms, op: Binary, sign: Sign, a: Term, b: Term) -> Term {
    let result = total(terms, op, a, b);
    match (op, sign) {
        (Binary::Add, Sign::Unsigned) => terms.ult(result, a),
        (Binary::Sub, Sign::Unsigned) => terms.ult(a, b),
        (Binary::Mul, Sign::Unsigned) => terms.binary(Bits::UMulOverflows, a, b),
        (Binary::Mul, Sign::Signed) => terms.binary(Bits::SMulOverflows, a, b),
        (Binary::Shl, _) => {
            let back = if sign == Sign::Signed { terms.ashr(result, b) } else { terms.lshr(result, b) };
            terms.ne(back, a)
        }
        _ => {
            let [a, b, result] = [a, b, result].map(|term| terms.is_negative(term));
            let (flipped, opposed) = (terms.xor(a, result), terms.xor(a, b));
            if op == Binary::Add { terms.and_not(flipped, opposed) } else { terms.and(flipped, opposed) }
        }
    }
}

pub fn undefined(terms: &mut Terms, op: &Op, args: &[Lane]) -> Term {
    let (&Op::Binary(op), &[dividend, divisor]) = (op, args) else { return Terms::FALSE };
    if !op.divides() {
        return Terms::FALSE;
    }
    let mut causes = vec![divisor.poison, terms.is_zero(divisor.bits)];
    if matches!(op, Binary::SDiv | Binary::SRem) {
        let (lowest, minus_one) = (is_lowest(terms, dividend.bits), terms.with(Bits::Eq, divisor.bits, -1));
        let may_be_lowest = terms.or(lowest, dividend.poison);
        causes.push(terms.and(may_be_lowest, minus_one));
    }
    terms.any(causes)
}

fn binary(terms: &mut Terms, op: Binary, flags: Flags, a: Term, b: Term) -> Lane {
    let mut causes = vec![];
    if matches!(op, Binary::Shl | Binary::LShr | Binary::AShr) {
        causes.push(too_far(terms, b));
    }
    for (flag, sign) in [(Flags::NUW, Sign::Unsigned), (Flags::NSW, Sign::Signed)] {
        causes.extend(flags.has(flag).then(|| overflows(terms, op, sign, a, b)));
    }
    if flags.has(Flags::EXACT) || flags.has(Flags::DISJOINT) {
        let lost = match op {
            Binary::UDiv => terms.binary(Bits::URem, a, b),
            Binary::SDiv => terms.binary(Bits::SRem, a, b),
            Binary::Or => terms.and(a, b),
            _ => {
                let ones = terms.int_like(-1, a);
                let kept = terms.shl(ones, b);
                terms.and_not(a, kept)
            }
        };
        causes.push(terms.is_nonzero(lost));
    }
    Lane { bits: total(terms, op, a, b), poison: terms.any(causes) }
}

fn compare(terms: &mut Terms, sign: Sign, orders: Orders, a: Term, b: Term) -> Term {
    let (negated, orders) =
        if orders.0.count_ones() == 2 { (true, !orders.0 & 7) } else { (false, orders.0) };
    let single = match orders {
        Orders::EQUAL => terms.eq(a, b),
        Orders::LESS => less(terms, sign, a, b),
        _ => less(terms, sign, b, a),
    };
    terms.xor(single, Terms::bool(negated))
}

fn at_most_one_bit(terms: &mut Terms, a: Term) -> Term {
    let below = terms.with(Bits::Sub, a, 1);
    let others = terms.and(a, below);
    terms.is_zero(others)
}

pub fn holds(terms: &mut Terms, fact: Fact, args: &[Term]) -> Term {
    let (a, b) = (args[0], args[args.len() - 1]);
    match fact {
        Fact::PowerOf2 => {
            let (at_most_one, zero) = (at_most_one_bit(terms, a), terms.is_zero(a));
            terms.and_not(at_most_one, zero)
        }
        Fact::PowerOf2OrZero => at_most_one_bit(terms, a),
        Fact::MaskedZero | Fact::MaskedOnes => {
            let wrong = if fact == Fact::MaskedZero { terms.and(a, b) } else { terms.and_not(b, a) };
            terms.is_zero(wrong)
        }
        Fact::NoOverflow(op, sign) => {
            let flag = if sign == Sign::Signed { Flags::NSW } else { Flags::NUW };
            let poison = binary(terms, op, flag, a, b).poison;
            terms.not(poison)
        }
        Fact::Equal => terms.eq(a, b),
        Fact::Distinct => terms.ne(a, b),
        Fact::SignBit => is_lowest(terms, a),
        Fact::ShiftedMask => {
            let below = terms.with(Bits::Sub, a, 1);
            let filled = terms.or(a, below);
            let next = terms.with(Bits::Add, filled, 1);
            at_most_one_bit(terms, next)
        }
        Fact::SignBits => {
            let spare = terms.with(Bits::Sub, b, 1);
            let amount = terms.resize(spare, terms.width(a));
            let restored = terms.resize(amount, terms.width(b));
            let flaws = [
                terms.is_zero(b),
                terms.ne(restored, spare),
                binary(terms, Binary::Shl, Flags::NSW, a, amount).poison,
            ];
            let flawed = terms.any(flaws);
            terms.not(flawed)
        }
    }
}

fn saturating(terms: &mut Terms, op: Binary, sign: Sign, a: Term, b: Term) -> Lane {
    let limit = match sign {
        Sign::Unsigned => terms.int_like(if op == Binary::Sub { 0 } else { -1 }, a),
        Sign::Signed => {
            let (negative, lowest) = (terms.is_negative(a), terms.sign_bit(terms.width(a)));
            let highest = terms.not(lowest);
            terms.ite(negative, lowest, highest)
        }
    };
    let (wrapped, overflow) = (binary(terms, op, Flags::NONE, a, b), overflows(terms, op, sign, a, b));
    Lane { bits: terms.ite(overflow, limit, wrapped.bits), ..wrapped }
}

fn funnel(terms: &mut Terms, left: bool, a: Term, b: Term, amount: Term) -> Term {
    let width = own_width(terms, a);
    let amount = terms.binary(Bits::URem, amount, width);
    let rest = terms.sub(width, amount);
    let (up, down) = if left { (amount, rest) } else { (rest, amount) };
    let (high, low) = (terms.shl(a, up), terms.lshr(b, down));
    terms.or(high, low)
}

fn reverse(terms: &mut Terms, a: Term, unit: u32) -> Term {
    fn range(terms: &mut Terms, a: Term, low: u32, units: u32, unit: u32) -> Term {
        if units == 1 {
            return terms.extract(a, low, unit);
        }
        let first = range(terms, a, low, units / 2, unit);
        let second = range(terms, a, low + units / 2 * unit, units - units / 2, unit);
        terms.concat(first, second)
    }
    range(terms, a, 0, terms.bits(a) / unit, unit)
}

pub fn operate(terms: &mut Terms, op: &Op, flags: Flags, args: &[Term], to: Width) -> Lane {
    let (a, b) = (args[0], args[args.len().min(2) - 1]);
    let mut causes = vec![];
    let bits = match *op {
        Op::Binary(op) => return binary(terms, op, flags, a, b),
        Op::Saturating(op, sign) => return saturating(terms, op, sign, a, b),
        Op::Total(op) => total(terms, op, a, b),
        Op::ICmp(sign, orders) => compare(terms, sign, orders, a, b),
        Op::ICmpAny => Orders::ICMP.iter().enumerate().rev().fold(
            Terms::FALSE,
            |later, (index, &(_, (sign, orders)))| {
                let picked = if index == 9 { Terms::TRUE } else { terms.with(Bits::Eq, args[2], index) };
                let result = compare(terms, sign, orders, a, b);
                terms.ite(picked, result, later)
            },
        ),
        Op::Trunc | Op::ZExt | Op::Resize => {
            let (result, from) = (terms.resize(a, to), terms.width(a));
            for flag in [Flags::NUW, Flags::NSW].into_iter().filter(|&flag| flags.has(flag)) {
                let back = if flag == Flags::NUW {
                    terms.resize(result, from)
                } else {
                    terms.sign_resize(result, from)
                };
                causes.push(terms.ne(back, a));
            }
            causes.extend(flags.has(Flags::NNEG).then(|| terms.is_negative(a)));
            result
        }
        Op::SExt => {
            causes.extend(flags.has(Flags::NNEG).then(|| terms.is_negative(a)));
            terms.sign_resize(a, to)
        }
        Op::Overflows(op, sign) => overflows(terms, op, sign, a, b),
        Op::Min(sign) | Op::Max(sign) => {
            let is_less = less(terms, sign, a, b);
            if let Op::Min(_) = op { terms.ite(is_less, a, b) } else { terms.ite(is_less, b, a) }
        }
        Op::ThreeWay(sign) => {
            let (below, above) = (less(terms, sign, a, b), less(terms, sign, b, a));
            let (minus_one, otherwise) = (terms.int(-1, to), terms.resize(above, to));
            terms.ite(below, minus_one, otherwise)
        }
        Op::Abs => {
            causes.extend(flags.has(Flags::STRICT).then(|| is_lowest(terms, a)));
            let (negative, negated) = (terms.is_negative(a), terms.neg(a));
            terms.ite(negative, negated, a)
        }
        Op::LeadingZeros | Op::TrailingZeros => {
            causes.extend(flags.has(Flags::STRICT).then(|| terms.is_zero(a)));
            let count = terms.count_bits(
                if *op == Op::LeadingZeros { Bits::LeadingZeros } else { Bits::TrailingZeros },
                a,
            );
            terms.resize(count, to)
        }
        Op::Popcount => terms.count_bits(Bits::Popcount, a),
        Op::Log2 => {
            let (width, zeros, is_zero) =
                (own_width(terms, a), terms.count_bits(Bits::LeadingZeros, a), terms.is_zero(a));
            let (top, zero) = (terms.with(Bits::Sub, width, 1), terms.int_like(0, a));
            let index = terms.sub(top, zeros);
            let index = terms.ite(is_zero, zero, index);
            terms.resize(index, to)
        }
        Op::ByteSwap => reverse(terms, a, 8),
        Op::BitReverse => reverse(terms, a, 1),
        Op::FunnelLeft | Op::FunnelRight => funnel(terms, *op == Op::FunnelLeft, a, b, args[2]),
        Op::Range(ref ranges) => {
            let inside = ranges.iter().fold(Terms::FALSE, |any, (low, high)| {
                let above = terms.with(Bits::Sub, a, low.clone());
                let inside = terms.with(Bits::Ult, above, high - low);
                terms.or(any, inside)
            });
            causes.push(terms.not(inside));
            a
        }
        _ => unreachable!("{op:?} is no scalar integer operation"),
    };
    if flags.has(Flags::SAMESIGN) {
        let (first, second) = (terms.is_negative(a), terms.is_negative(b));
        causes.push(terms.xor(first, second));
    }
    Lane { bits, poison: terms.any(causes) }
}
