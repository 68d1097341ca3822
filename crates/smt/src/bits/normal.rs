//! Normal forms, for [normalising](Terms::normalising) terms. Sums and products with one polynomial are one term, and so
//! are bitwise operations on one set of operands. The term keeps the shape in which it was first built, which is
//! the one that questions about its overflow need.

use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Op, Term, Terms, Width};

/// A larger form counts as an unknown of its own.
const MAX_SUMMANDS: usize = 96;
const MAX_PRODUCTS: usize = 32;
const MAX_DEGREE: usize = 8;
const MAX_OPERANDS: usize = 24;

/// Coefficients by rising monomial. Monomial 0 has no factors.
type Polynomial = Arc<[(u32, u64)]>;

#[derive(Default)]
pub(super) struct Normal {
    monomials: IndexSet<Box<[Term]>, FxBuildHasher>,
    polynomials: FxHashMap<Term, Polynomial>,
    sums: FxHashMap<(u32, Polynomial), Term>,
    operands: FxHashMap<Term, Arc<[Term]>>,
    sets: FxHashMap<(Op, Arc<[Term]>), Term>,
    /// For each term, the bits that may be set.
    possible: Vec<u64>,
}

fn mask(bits: u32) -> u64 {
    u64::MAX >> (64 - bits.min(64))
}

impl Terms {
    /// Terms of fixed widths in which more equal values are one term, at some cost for each.
    pub fn normalising() -> Terms {
        let mut normal = Normal::default();
        normal.monomials.insert([].into());
        let mut terms = Terms::default();
        terms.normal = Some(Box::new(normal));
        terms
    }

    fn tables(&mut self) -> &mut Normal {
        self.normal.as_mut().expect("the terms are normalising")
    }

    /// The bits of a constant that is at most 64 wide.
    pub fn word(&self, term: Term) -> Option<u64> {
        let bits = self.width(term).fixed().filter(|&bits| bits <= 64)?;
        Some(i64::try_from(self.signed(term)?).ok()? as u64 & mask(bits))
    }

    /// The bits that may be set in a term that is at most 64 wide.
    pub fn possible_bits(&mut self, term: Term) -> u64 {
        while self.tables().possible.len() <= term.0 as usize {
            let next = Term(self.tables().possible.len() as u32);
            let found = self.derive_possible_bits(next) & mask(self.bits(next));
            self.tables().possible.push(found);
        }
        self.tables().possible[term.0 as usize]
    }

    fn derive_possible_bits(&self, term: Term) -> u64 {
        let (node, known) = (self.node(term), &self.normal.as_ref().expect("they are normalising").possible);
        if node.args().is_empty() || [term, node.args()[0]].iter().any(|&one| self.bits(one) > 64) {
            return self.word(term).unwrap_or(u64::MAX);
        }
        let of = |index: usize| known[node.args()[index].0 as usize];
        let up_to = |most: Option<u64>| {
            most.filter(|&most| most <= mask(self.bits(term)))
                .map_or(u64::MAX, |most| u64::MAX.checked_shr(most.leading_zeros()).unwrap_or(0))
        };
        let from = |bit: u32| u64::MAX.checked_shl(bit).unwrap_or(0);
        let amount = || self.word(node.args()[1]).filter(|&amount| amount < 64);
        let is_natural = || of(0) >> (self.bits(node.args()[0]) - 1) == 0;
        match node.op {
            Op::And => of(0) & of(1),
            Op::Or | Op::Xor => of(0) | of(1),
            Op::Ite => of(1) | of(2),
            Op::Resize => of(0),
            Op::Add => up_to(of(0).checked_add(of(1))) & from((of(0) | of(1)).trailing_zeros()),
            Op::Mul => {
                up_to(of(0).checked_mul(of(1))) & from(of(0).trailing_zeros() + of(1).trailing_zeros())
            }
            Op::Shl => amount().map_or(u64::MAX, |amount| of(0) << amount),
            Op::LShr => amount().map_or(up_to(Some(of(0))), |amount| of(0) >> amount),
            Op::URem => up_to(Some(of(0))),
            Op::SignResize if is_natural() => of(0),
            _ => u64::MAX,
        }
    }

    fn is_natural(&mut self, term: Term) -> bool {
        self.bits(term) <= 64 && self.possible_bits(term) >> (self.bits(term) - 1) == 0
    }

    fn polynomial(&mut self, term: Term) -> Polynomial {
        match self.word(term) {
            Some(0) => return [].into(),
            Some(constant) => return [(0, constant)].into(),
            None => {}
        }
        if let Some(known) = self.tables().polynomials.get(&term) {
            return known.clone();
        }
        let bits = self.bits(term);
        let found: Polynomial = if self.op(term) == Op::Not {
            let inner = self.polynomial(self.arg(term, 0));
            collect(
                inner.iter().map(|&(one, times)| (one, times.wrapping_neg())).chain([(0, u64::MAX)]),
                bits,
            )
        } else {
            [(self.tables().monomials.insert_full([term].into()).0 as u32, 1)].into()
        };
        self.tables().sums.entry((bits, found.clone())).or_insert(term);
        self.tables().polynomials.insert(term, found.clone());
        found
    }

    /// A term as the rest of its polynomial, and its constant.
    pub fn split_constant(&mut self, term: Term) -> (Term, i64) {
        let bits = self.bits(term);
        let constant = match bits {
            2..=64 if let Some(&(0, constant)) = self.polynomial(term).first() => constant,
            _ => return (term, 0),
        };
        let signed = (constant << (64 - bits)) as i64 >> (64 - bits);
        (self.with(Op::Add, term, signed.wrapping_neg()), signed)
    }

    fn product(&mut self, a: &Polynomial, b: &Polynomial, bits: u32) -> Option<Polynomial> {
        if a.len() * b.len() > MAX_PRODUCTS && [a, b].iter().all(|one| !matches!(one[..], [(0, _)])) {
            return None;
        }
        let (monomials, mut all) = (&mut self.tables().monomials, vec![]);
        for (&(first, x), &(second, y)) in a.iter().flat_map(|a| b.iter().map(move |b| (a, b))) {
            let monomial = if first.min(second) == 0 {
                first.max(second)
            } else {
                let mut factors = [&*monomials[first as usize], &*monomials[second as usize]].concat();
                factors.sort_unstable();
                (factors.len() <= MAX_DEGREE).then(|| monomials.insert_full(factors.into()).0 as u32)?
            };
            all.push((monomial, x.wrapping_mul(y)));
        }
        Some(collect(all.into_iter(), bits))
    }

    fn arithmetic(&mut self, op: Op, a: Term, b: Term) -> Option<Term> {
        let (bits, x, y) = (self.bits(a), self.polynomial(a), self.polynomial(b));
        let found = match op {
            Op::Mul => self.product(&x, &y, bits)?,
            Op::Shl => {
                let factor = 1u64.checked_shl(self.word(b)?.try_into().ok()?)?;
                self.product(&x, &[(0, factor)].into(), bits)?
            }
            _ => {
                let sign = if op == Op::Sub { u64::MAX } else { 1 };
                collect(x.iter().copied().chain(y.iter().map(|one| (one.0, one.1.wrapping_mul(sign)))), bits)
            }
        };
        match found[..] {
            [] => return Some(self.int_like(0, a)),
            [(0, constant)] => return Some(self.int_like(constant, a)),
            _ if found.len() > MAX_SUMMANDS => return None,
            _ => {}
        }
        if let Some(&known) = self.tables().sums.get(&(bits, found.clone())) {
            return Some(known);
        }
        let term = self.intern(op, self.width(a), &[a, b]);
        self.tables().sums.insert((bits, found.clone()), term);
        self.tables().polynomials.insert(term, found);
        Some(term)
    }

    fn bitwise(&mut self, op: Op, a: Term, b: Term) -> Option<Term> {
        let mut all = vec![];
        for term in [a, b] {
            let is_alike = self.op(term) == op;
            match self.tables().operands.get(&term).filter(|_| is_alike) {
                Some(known) => all.extend_from_slice(known),
                None => all.push(term),
            }
        }
        all.sort_unstable();
        if op == Op::Xor {
            all = all.chunk_by(|x, y| x == y).filter(|run| run.len() % 2 == 1).map(|run| run[0]).collect();
        } else {
            all.dedup();
            if all.iter().any(|&one| self.op(one) == Op::Not && all.binary_search(&self.arg(one, 0)).is_ok())
            {
                return Some(self.int_like(if op == Op::And { 0 } else { -1 }, a));
            }
        }
        match all[..] {
            [] => return Some(self.int_like(0, a)),
            [only] => return Some(only),
            _ if all.len() > MAX_OPERANDS => return None,
            _ => {}
        }
        let key = (op, Arc::<[Term]>::from(all));
        if let Some(&known) = self.tables().sets.get(&key) {
            return Some(known);
        }
        let term = self.intern(op, self.width(a), &[a, b]);
        self.tables().operands.insert(term, key.1.clone());
        self.tables().sets.insert(key, term);
        Some(term)
    }

    /// The operand of an extension of this kind.
    fn extended(&self, term: Term, op: Op) -> Option<Term> {
        (self.op(term) == op && self.bits(self.arg(term, 0)) < self.bits(term)).then(|| self.arg(term, 0))
    }

    fn comparison(&mut self, op: Op, a: Term, b: Term) -> Option<Term> {
        let highest = mask(self.bits(a)) >> u32::from(op == Op::Slt);
        match (op, self.word(a), self.word(b)) {
            (Op::Ult | Op::Slt, Some(constant), _) if constant == highest => return Some(Terms::FALSE),
            (Op::Ult | Op::Slt, Some(constant), _) => {
                let at_most = self.with(op, b, constant.wrapping_add(1));
                return Some(self.not(at_most));
            }
            (Op::Slt, ..) if self.is_natural(a) && self.is_natural(b) => return Some(self.ult(a, b)),
            (Op::Slt, _, Some(_)) if self.is_natural(a) => return Some(Terms::FALSE),
            (Op::Ult, _, Some(1)) => return Some(self.is_zero(a)),
            (Op::Ult, _, Some(constant)) if self.possible_bits(a) < constant => return Some(Terms::TRUE),
            (Op::Eq, _, Some(constant)) if constant & !self.possible_bits(a) != 0 => {
                return Some(Terms::FALSE);
            }
            (Op::Eq, _, None) => {
                let ((x, c), (y, d)) = (self.split_constant(a), self.split_constant(b));
                if x == y {
                    return Some(Terms::bool(c == d));
                }
            }
            _ => {}
        }
        let kind = if op == Op::Slt || self.op(a) == Op::SignResize { Op::SignResize } else { Op::Resize };
        let x = self.extended(a, kind)?;
        let y = self.extended(b, kind).filter(|&y| self.width(y) == self.width(x)).or_else(|| {
            self.word(b)?;
            let narrow = self.resize(b, self.width(x));
            (self.apply(kind, self.width(b), &[narrow]) == b).then_some(narrow)
        });
        y.map(|y| self.binary(op, x, y)).or((op == Op::Eq && self.word(b).is_some()).then_some(Terms::FALSE))
    }

    /// A term for `a op b`, unless it is to be added as it is.
    pub(super) fn normal_binary(&mut self, op: Op, a: Term, b: Term) -> Option<Term> {
        self.normal.as_ref()?;
        if !(2..=64).contains(&self.bits(a)) {
            return matches!(op, Op::And | Op::Or | Op::Xor).then(|| self.bitwise(op, a, b))?;
        }
        let (x, y) = (self.possible_bits(a), self.possible_bits(b));
        match op {
            Op::And if x & y == 0 => Some(self.int_like(0, a)),
            Op::And if self.word(b).is_some() && x & y == x => Some(a),
            Op::Or | Op::Xor if x & y == 0 => self.arithmetic(Op::Or, a, b),
            Op::And | Op::Or | Op::Xor => self.bitwise(op, a, b),
            Op::Add | Op::Sub | Op::Mul | Op::Shl => self.arithmetic(op, a, b),
            Op::Eq | Op::Ult | Op::Slt => self.comparison(op, a, b),
            Op::AShr if self.is_natural(a) => Some(self.lshr(a, b)),
            Op::SRem if self.is_natural(a) && self.is_natural(b) => Some(self.binary(Op::URem, a, b)),
            Op::SDiv if self.is_natural(a) && self.is_natural(b) => Some(self.binary(Op::UDiv, a, b)),
            _ => None,
        }
    }

    /// The same for a change of width, where `op` is `Resize` or `SignResize`.
    pub(super) fn normal_resize(&mut self, op: Op, a: Term, width: Width) -> Option<Term> {
        self.normal.as_ref()?;
        let (from, to, inner) = (self.bits(a), width.fixed()?, self.op(a));
        if op == Op::SignResize && (to < from || self.is_natural(a)) {
            return Some(self.resize(a, width));
        }
        if !matches!(inner, Op::Resize | Op::SignResize) {
            return None;
        }
        let x = self.arg(a, 0);
        match self.bits(x) {
            bits if to < from || bits < from && (inner == op || inner == Op::Resize) => {
                Some(self.apply(inner, width, &[x]))
            }
            bits if bits == to && op == Op::Resize && from < 64 => Some(self.with(Op::And, x, mask(from))),
            _ => None,
        }
    }
}

fn collect(summands: impl Iterator<Item = (u32, u64)>, bits: u32) -> Polynomial {
    let mut all: Vec<_> = summands.collect();
    all.sort_by_key(|one| one.0);
    let sum = |run: &[(u32, u64)]| run.iter().fold(0u64, |sum, one| sum.wrapping_add(one.1)) & mask(bits);
    all.chunk_by(|a, b| a.0 == b.0).map(|run| (run[0].0, sum(run))).filter(|one| one.1 != 0).collect()
}
