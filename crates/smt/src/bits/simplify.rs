//! The constructors of terms, which fold constants and rewrite locally, and the propagation of facts.

use dashu::base::{BitTest, UnsignedAbs};
use dashu::integer::{IBig, UBig};
use rustc_hash::FxHashMap;

use super::{Op, Term, Terms, Width};

macro_rules! binary_constructors {
    ($($name:ident $op:ident),*) => {$(
        /// The binary operation of this name, simplified.
        pub fn $name(&mut self, a: Term, b: Term) -> Term {
            self.binary(Op::$op, a, b)
        }
    )*};
}

impl Terms {
    binary_constructors!(and And, or Or, xor Xor, add Add, sub Sub, mul Mul, shl Shl, lshr LShr, ashr AShr,
        eq Eq, ult Ult, slt Slt);

    pub(super) fn apply(&mut self, op: Op, width: Width, args: &[Term]) -> Term {
        match op {
            Op::Not => self.not(args[0]),
            Op::Ite => self.ite(args[0], args[1], args[2]),
            Op::Resize => self.resize(args[0], width),
            Op::SignResize => self.sign_resize(args[0], width),
            Op::Popcount | Op::LeadingZeros | Op::TrailingZeros => self.count_bits(op, args[0]),
            Op::Float(op) => self.float(op, args),
            Op::Apply(_) => self.intern(op, width, args),
            _ => self.binary(op, args[0], args[1]),
        }
    }

    /// The number with only its top bit set.
    pub fn sign_bit(&mut self, width: Width) -> Term {
        match width {
            Width::Fixed(bits) => self.int(IBig::ONE << (bits as usize - 1), width),
            Width::Any(_) => self.intern(Op::SignBit, width, &[]),
        }
    }

    /// The number `of`, as a vector of `width` bits.
    pub fn width_of(&mut self, of: Width, width: Width) -> Term {
        match of {
            Width::Fixed(bits) => self.int(bits, width),
            Width::Any(_) => self.intern(Op::WidthOf(of), width, &[]),
        }
    }

    /// Whether the first width is less than the second.
    pub fn narrower(&mut self, a: Width, b: Width) -> Term {
        match (a, b) {
            (Width::Fixed(bits), _) if bits < self.least(b) => Terms::TRUE,
            (_, Width::Fixed(bits)) if self.least(a) >= bits => Terms::FALSE,
            _ => self.intern(Op::Narrower(a, b), Width::BOOL, &[]),
        }
    }

    /// Flips every bit.
    pub fn not(&mut self, a: Term) -> Term {
        match (self.op(a), self.signed(a)) {
            _ if a <= Terms::TRUE => Terms::bool(a == Terms::FALSE),
            (Op::Not, _) => self.arg(a, 0),
            (_, Some(value)) => self.int_like(!value, a),
            _ => self.intern(Op::Not, self.width(a), &[a]),
        }
    }

    /// The two's complement.
    pub fn neg(&mut self, a: Term) -> Term {
        let zero = self.int_like(0, a);
        self.sub(zero, a)
    }

    /// Whether they differ.
    pub fn ne(&mut self, a: Term, b: Term) -> Term {
        let equal = self.eq(a, b);
        self.not(equal)
    }

    /// `a & !b`
    pub fn and_not(&mut self, a: Term, b: Term) -> Term {
        let not_b = self.not(b);
        self.and(a, not_b)
    }

    /// `!a | b`
    pub fn implies(&mut self, a: Term, b: Term) -> Term {
        let not_a = self.not(a);
        self.or(not_a, b)
    }

    /// The conjunction.
    pub fn all(&mut self, terms: impl IntoIterator<Item = Term>) -> Term {
        terms.into_iter().fold(Terms::TRUE, |all, term| self.and(all, term))
    }

    /// The disjunction.
    pub fn any(&mut self, terms: impl IntoIterator<Item = Term>) -> Term {
        terms.into_iter().fold(Terms::FALSE, |any, term| self.or(any, term))
    }

    /// `a op constant`.
    pub fn with(&mut self, op: Op, a: Term, constant: impl Into<IBig>) -> Term {
        let constant = self.int_like(constant, a);
        self.binary(op, a, constant)
    }

    /// Whether it is 0.
    pub fn is_zero(&mut self, a: Term) -> Term {
        self.with(Op::Eq, a, 0)
    }

    /// Whether it is not 0.
    pub fn is_nonzero(&mut self, a: Term) -> Term {
        let zero = self.is_zero(a);
        self.not(zero)
    }

    /// Whether its top bit is set.
    pub fn is_negative(&mut self, a: Term) -> Term {
        self.with(Op::Slt, a, 0)
    }

    /// `bits` bits of `a`, from bit `low` up.
    pub fn extract(&mut self, a: Term, low: u32, bits: u32) -> Term {
        let shifted = self.with(Op::LShr, a, low);
        self.resize(shifted, Width::Fixed(bits))
    }

    /// Joins two terms of fixed widths.
    pub fn concat(&mut self, high: Term, low: Term) -> Term {
        let width = Width::Fixed(self.bits(high) + self.bits(low));
        let (wide_high, wide_low) = (self.resize(high, width), self.resize(low, width));
        let shifted = self.with(Op::Shl, wide_high, self.bits(low));
        self.or(shifted, wide_low)
    }

    /// `a` if the condition holds, or else `b`.
    pub fn ite(&mut self, condition: Term, a: Term, b: Term) -> Term {
        let under = |terms: &Terms, arm: Term, side: usize| {
            let repeats = terms.op(arm) == Op::Ite && terms.arg(arm, 0) == condition;
            if repeats { terms.arg(arm, side) } else { arm }
        };
        let (a, b) = (under(self, a, 1), under(self, b, 2));
        match (condition, a, b) {
            _ if a == b => a,
            (Terms::TRUE, ..) => a,
            (Terms::FALSE, ..) => b,
            _ if self.op(condition) == Op::Not => self.ite(self.arg(condition, 0), b, a),
            (_, Terms::TRUE, _) => self.or(condition, b),
            (_, Terms::FALSE, _) => self.and_not(b, condition),
            (_, _, Terms::TRUE) => self.implies(condition, a),
            (_, _, Terms::FALSE) => self.and(condition, a),
            _ => self.intern(Op::Ite, self.width(a), &[condition, a, b]),
        }
    }

    /// Zero-extends or truncates.
    pub fn resize(&mut self, a: Term, width: Width) -> Term {
        match self.unsigned(a) {
            _ if self.width(a) == width => a,
            Some(value) => self.int(value, width),
            None => self.resized(Op::Resize, a, width),
        }
    }

    /// Sign-extends or truncates.
    pub fn sign_resize(&mut self, a: Term, width: Width) -> Term {
        match self.exact_signed(a) {
            _ if self.width(a) == width => a,
            Some(value) => self.int(value, width),
            None => self.resized(Op::SignResize, a, width),
        }
    }

    fn resized(&mut self, op: Op, a: Term, width: Width) -> Term {
        self.normal_resize(op, a, width).unwrap_or_else(|| self.intern(op, width, &[a]))
    }

    /// A constant's signed value, if it is the same at every width that the constant may have.
    fn exact_signed(&self, a: Term) -> Option<IBig> {
        let value = self.signed(a)?;
        let magnitude = if *value < IBig::ZERO { !value } else { value.clone() };
        (magnitude.unsigned_abs().bit_len() < self.least(self.width(a)) as usize).then(|| value.clone())
    }

    /// `op` is `Popcount`, `LeadingZeros` or `TrailingZeros`.
    pub fn count_bits(&mut self, op: Op, a: Term) -> Term {
        match (self.width(a), self.unsigned(a)) {
            (Width::BOOL, _) if op == Op::Popcount => a,
            (Width::BOOL, _) => self.not(a),
            (Width::Fixed(bits), Some(value)) => {
                let count = match op {
                    Op::Popcount => value.count_ones(),
                    Op::LeadingZeros => bits as usize - value.bit_len(),
                    _ => value.trailing_zeros().unwrap_or(bits as usize),
                };
                self.int_like(count, a)
            }
            (width, _) => self.intern(op, width, &[a]),
        }
    }

    /// An operation on two terms of one width, simplified.
    pub fn binary(&mut self, op: Op, mut a: Term, mut b: Term) -> Term {
        use Op::*;
        let width = self.width(a);
        assert_eq!(width, self.width(b), "{op:?} needs operands of one width");
        let rank = |term| (self.signed(term).is_some() || self.op(term) == SignBit, term);
        if op.commutes() && rank(a) > rank(b) {
            (a, b) = (b, a);
        }
        if width == Width::BOOL && !matches!(op, And | Or | Xor) {
            return self.one_bit(op, a, b);
        }
        if let Some(simpler) = self.rewrite(op, a, b).or_else(|| self.fold(op, a, b)) {
            return simpler;
        }
        if let Some(normal) = self.normal_binary(op, a, b) {
            return normal;
        }
        let is_test = matches!(op, Eq | Ult | Slt | UMulOverflows | SMulOverflows);
        self.intern(op, if is_test { Width::BOOL } else { width }, &[a, b])
    }

    fn one_bit(&mut self, op: Op, a: Term, b: Term) -> Term {
        match op {
            Op::Add | Op::Sub => self.xor(a, b),
            Op::Mul | Op::SMulOverflows => self.and(a, b),
            Op::UDiv | Op::SDiv => self.implies(b, a),
            Op::URem | Op::SRem | Op::Shl | Op::LShr | Op::Slt => self.and_not(a, b),
            Op::AShr => a,
            Op::Ult => self.and_not(b, a),
            Op::UMulOverflows => Terms::FALSE,
            _ => {
                let differ = self.xor(a, b);
                self.not(differ)
            }
        }
    }

    fn fold(&mut self, op: Op, a: Term, b: Term) -> Option<Term> {
        let (x, y) = (self.signed(a)?, self.signed(b)?);
        let fixed = self.width(a).fixed().map(|bits| bits as usize);
        let amount = || Some(usize::try_from(self.unsigned(b)?).unwrap_or(usize::MAX).min(fixed?));
        let value: IBig = match op {
            // These six commute with reduction modulo 2^width, whatever the width.
            Op::And => x & y,
            Op::Or => x | y,
            Op::Xor => x ^ y,
            Op::Add => x + y,
            Op::Sub => x - y,
            Op::Mul => x * y,
            Op::Eq => return Some(Terms::bool(self.exact_signed(a)? == self.exact_signed(b)?)),
            Op::Slt => return Some(Terms::bool(self.exact_signed(a)? < self.exact_signed(b)?)),
            Op::Ult => return Some(Terms::bool(self.unsigned(a)? < self.unsigned(b)?)),
            Op::UMulOverflows => {
                return Some(Terms::bool((self.unsigned(a)? * self.unsigned(b)?).bit_len() > fixed?));
            }
            Op::SMulOverflows => {
                let top = (x * y) >> (fixed? - 1);
                return Some(Terms::bool(top != IBig::ZERO && top != IBig::NEG_ONE));
            }
            Op::Shl => x << amount()?,
            Op::LShr => (self.unsigned(a)? >> amount()?).into(),
            Op::AShr => x >> amount()?,
            _ if fixed.is_none() => return None,
            Op::SDiv if y.is_zero() => if *x < IBig::ZERO { 1 } else { -1 }.into(),
            Op::UDiv => (self.unsigned(a)? / self.unsigned(b)?).into(),
            Op::URem => (self.unsigned(a)? % self.unsigned(b)?).into(),
            Op::SDiv => x / y,
            Op::SRem => x % y,
            _ => return None,
        };
        Some(self.int_like(value, a))
    }

    fn is_sign_bit(&self, a: Term) -> bool {
        match (self.width(a), self.signed(a)) {
            (Width::Fixed(bits), Some(value)) => value.trailing_zeros() == Some(bits as usize - 1),
            _ => self.op(a) == Op::SignBit,
        }
    }

    /// Whether `a` is `width - 1`, at a width that is not fixed.
    fn is_top_index(&self, a: Term) -> bool {
        self.op(a) == Op::Add
            && self.op(self.arg(a, 0)) == Op::WidthOf(self.width(a))
            && self.is(self.arg(a, 1), -1)
    }

    /// `a` as a term plus a constant.
    fn offset(&self, a: Term) -> (Term, Option<Term>) {
        let has_offset = self.op(a) == Op::Add && self.signed(self.arg(a, 1)).is_some();
        if has_offset { (self.arg(a, 0), Some(self.arg(a, 1))) } else { (a, None) }
    }

    /// The exponent of a constant power of two.
    fn exponent(&self, a: Term) -> Option<usize> {
        self.width(a).fixed()?;
        self.unsigned(a).filter(|value: &UBig| value.count_ones() == 1)?.trailing_zeros()
    }

    fn rewrite(&mut self, op: Op, a: Term, b: Term) -> Option<Term> {
        use Op::*;
        let (zero, ones) = (self.is(b, 0), self.is(b, -1));
        let negates = |x: Term, y: Term| self.op(x) == Not && self.arg(x, 0) == y;
        let opposite = negates(a, b) || negates(b, a);
        let inner = self.node(a);
        let constant_pair =
            self.signed(b).is_some() && inner.args().get(1).is_some_and(|&c| self.signed(c).is_some());
        Some(match op {
            And | Or if a == b => a,
            And | Mul if zero => b,
            Or if ones => b,
            And if ones => a,
            Or | Xor | Add | Sub | Shl | LShr | AShr | URem | SRem if zero => a,
            UDiv if zero => self.int_like(-1, a),
            Xor if ones => self.not(a),
            Xor | Sub if a == b => self.int_like(0, a),
            And if opposite => self.int_like(0, a),
            Or | Xor | Add if opposite => self.int_like(-1, a),
            Mul | UDiv | SDiv if self.is(b, 1) => a,
            Mul | SDiv if ones => self.neg(a),
            Shl | LShr | AShr if self.is(a, 0) => a,
            Eq if a == b => Terms::TRUE,
            Ult | Slt if a == b => Terms::FALSE,
            Ult | UMulOverflows | SMulOverflows if zero => Terms::FALSE,
            Sub if self.signed(b).is_some() => self.with(Add, a, -self.signed(b)?),
            Sub if self.is(a, 0) && self.op(b) == Sub && self.is(self.arg(b, 0), 0) => self.arg(b, 1),
            Add | And | Or | Xor | Mul if inner.op == op && constant_pair => {
                let merged = self.binary(op, self.arg(a, 1), b);
                self.binary(op, self.arg(a, 0), merged)
            }
            Add if ones && inner.op == Shl && self.is(self.arg(a, 0), 1) => {
                let high = self.shl(b, self.arg(a, 1));
                self.not(high)
            }
            Eq if zero && inner.op == And && self.is_sign_bit(self.arg(a, 1)) => {
                let negative = self.is_negative(self.arg(a, 0));
                self.not(negative)
            }
            Eq if zero && matches!(inner.op, Xor | Sub) => self.eq(self.arg(a, 0), self.arg(a, 1)),
            Eq if inner.op == Ite
                && self.signed(b).is_some()
                && inner.args()[1..].iter().any(|&arm| self.signed(arm).is_some()) =>
            {
                let (first, second) = (self.eq(self.arg(a, 1), b), self.eq(self.arg(a, 2), b));
                self.ite(self.arg(a, 0), first, second)
            }
            Eq if inner.op == Add && constant_pair => {
                let moved = self.sub(b, self.arg(a, 1));
                self.eq(self.arg(a, 0), moved)
            }
            Eq if self.signed(b).is_none() && (self.offset(a).1.is_some() || self.offset(b).1.is_some()) => {
                // One form for all equations between two terms and a constant: the newer term stands alone.
                let (older, newer) = if self.offset(a).0 < self.offset(b).0 { (a, b) } else { (b, a) };
                let (alone, offset) = self.offset(newer);
                let moved = offset.map_or(older, |offset| self.sub(older, offset));
                match self.offset(moved) {
                    (same, Some(offset)) if same == alone => self.is_zero(offset),
                    (_, None) => self.eq(alone, moved),
                    _ => self.intern(Eq, Width::BOOL, &[alone, moved]),
                }
            }
            Ult if self.op(b) == WidthOf(self.width(b)) => match self.small(a) {
                Some(index) => self.narrower(Width::Fixed(index), self.width(b)),
                None if self.is_top_index(a) => Terms::TRUE,
                None => return None,
            },
            Shl | LShr | AShr if self.is_top_index(b) => {
                let width = self.width(a);
                let (bit, set) = match op {
                    Shl => (self.resize(a, Width::BOOL), self.sign_bit(width)),
                    _ => (self.is_negative(a), self.int(if op == LShr { 1 } else { -1 }, width)),
                };
                let clear = self.int(0, width);
                self.ite(bit, set, clear)
            }
            Mul => self.with(Shl, a, self.exponent(b)?),
            UDiv => self.with(LShr, a, self.exponent(b)?),
            URem => self.with(And, a, (IBig::ONE << self.exponent(b)?) - 1),
            _ => return None,
        })
    }

    /// Simplifies each conjunct under the others, and eliminates the variables that conjuncts define. The
    /// result is satisfiable exactly if `formula` is. The definitions go to `defined`, in order.
    pub(super) fn propagate(&mut self, mut formula: Term, defined: &mut Vec<(Term, Term)>) -> Term {
        const ROUNDS: usize = 12;
        for _ in 0..ROUNDS {
            if formula <= Terms::TRUE {
                break;
            }
            let conjuncts = self.conjuncts(formula);
            let facts: Vec<(Term, Term)> = conjuncts
                .iter()
                .map(|&fact| match self.op(fact) {
                    Op::Not => (self.arg(fact, 0), Terms::FALSE),
                    _ => (fact, Terms::TRUE),
                })
                .collect();
            let mut definitions: Vec<_> =
                facts.iter().copied().filter(|&(atom, _)| self.is_var(atom)).collect();
            if definitions.is_empty() {
                definitions.extend(conjuncts.iter().find_map(|&fact| self.definition(fact)));
            }
            if !definitions.is_empty() {
                defined.extend(&definitions);
                formula = self.replace(formula, definitions);
                continue;
            }
            // A fact only rewrites proper subterms of others, so no two facts can erase each other.
            let mut known: FxHashMap<Term, Term> = facts.iter().copied().collect();
            if known.len() < facts.len() {
                return Terms::FALSE;
            }
            let (mut simpler, mut changed) = (Terms::TRUE, false);
            for (atom, value) in facts {
                let rebuilt = self.map_args(atom, |terms, arg| terms.substitute(arg, &mut known));
                changed |= rebuilt != atom;
                let fact = self.eq(rebuilt, value);
                simpler = self.and(simpler, fact);
            }
            if !changed {
                break;
            }
            formula = simpler;
        }
        formula
    }

    pub(super) fn definition(&self, fact: Term) -> Option<(Term, Term)> {
        let (a, b) = (self.op(fact) == Op::Eq).then(|| (self.arg(fact, 0), self.arg(fact, 1)))?;
        [(b, a), (a, b)]
            .into_iter()
            .find(|&(var, value)| self.is_var(var) && !self.cone(&[value]).contains(&var))
    }
}
