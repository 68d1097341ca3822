//! Hash-consed terms. A term's arguments have smaller ids, so ascending order is a topological one.

use dashu::integer::{IBig, UBig};
use indexmap::IndexSet;
use quod_report::Deadline;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::FloatOp;
use super::interrupt::Watch;
use super::normal::Normal;

/// The number of bits of a term.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Width {
    /// So many.
    Fixed(u32),
    /// Any width from the least one given to [`Terms::with_widths`], up to [`Width::MAX_ANY`].
    Any(u32),
}

impl Width {
    /// That of a condition.
    pub const BOOL: Width = Width::Fixed(1);
    /// LLVM's widest integer. A limit lets a width fit in 32 bits.
    pub const MAX_ANY: u32 = 1 << 23;

    /// Its bits, if it is not a variable.
    pub fn fixed(self) -> Option<u32> {
        match self {
            Width::Fixed(bits) => Some(bits),
            Width::Any(_) => None,
        }
    }
}

/// A term in a [`Terms`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Term(pub(super) u32);

/// What a term does with its operands. Most are as in SMT-LIB.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// An index into the table of integers, which is taken modulo 2^width.
    Const(u32),
    /// A variable, by its number.
    Var(u32),
    /// Only the top bit. At a fixed width this and the next two are constants instead.
    SignBit,
    /// A width, as a number.
    WidthOf(Width),
    /// Whether the first width is less than the second.
    Narrower(Width, Width),
    /// Flips every bit.
    Not,
    /// Bitwise and.
    And,
    /// Bitwise or.
    Or,
    /// Bitwise exclusive or.
    Xor,
    /// The sum, which wraps.
    Add,
    /// The difference, which wraps.
    Sub,
    /// The product, which wraps.
    Mul,
    /// The unsigned quotient.
    UDiv,
    /// The unsigned remainder.
    URem,
    /// The signed quotient.
    SDiv,
    /// The signed remainder, with the dividend's sign.
    SRem,
    /// Shifts left.
    Shl,
    /// Shifts right, and fills with zeros.
    LShr,
    /// Shifts right, and fills with the sign.
    AShr,
    /// Equality.
    Eq,
    /// Unsigned `<`.
    Ult,
    /// Signed `<`.
    Slt,
    /// Whether the unsigned product does not fit.
    UMulOverflows,
    /// Whether the signed product does not fit.
    SMulOverflows,
    /// A condition and its two values.
    Ite,
    /// Zero-extends or truncates.
    Resize,
    /// Sign-extends or truncates.
    SignResize,
    /// The number of bits that are set.
    Popcount,
    /// The number of zeros above the highest set bit.
    LeadingZeros,
    /// The number of zeros below the lowest set bit.
    TrailingZeros,
    /// An operation on floats.
    Float(FloatOp),
    /// An uninterpreted function, which only [`refute`](super::refute) takes.
    Apply(u32),
}

impl Op {
    /// Whether the first two arguments may be swapped.
    pub(super) fn commutes(self) -> bool {
        use Op::*;
        matches!(self, And | Or | Xor | Add | Mul | Eq | UMulOverflows | SMulOverflows)
            || matches!(self, Float(FloatOp::Add(_) | FloatOp::Mul(_) | FloatOp::Fma(_)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Node {
    pub op: Op,
    pub width: Width,
    arity: u8,
    slots: [Term; 3],
}

impl Node {
    pub fn args(&self) -> &[Term] {
        &self.slots[..self.arity.into()]
    }
}

/// An arena of bit-vector terms, in which equal terms are one.
pub struct Terms {
    /// Its table only holds indices, so doubling it does not leap past the memory limit.
    nodes: IndexSet<Node, FxBuildHasher>,
    integers: Vec<IBig>,
    integer_ids: FxHashMap<IBig, u32>,
    least_widths: Vec<u32>,
    vars: u32,
    watch: Watch,
    pub(super) normal: Option<Box<Normal>>,
}

impl Drop for Terms {
    fn drop(&mut self) {
        if self.nodes.len() > 200_000 {
            quod_report::drop_in_background((std::mem::take(&mut self.nodes), self.normal.take()));
        }
    }
}

impl Default for Terms {
    fn default() -> Terms {
        Terms::with_widths(vec![])
    }
}

impl Terms {
    /// The bit 0.
    pub const FALSE: Term = Term(0);
    /// The bit 1.
    pub const TRUE: Term = Term(1);

    /// `least_widths[k]` is the least value of `Width::Any(k)`.
    pub fn with_widths(least_widths: Vec<u32>) -> Terms {
        let mut terms = Terms {
            nodes: IndexSet::with_capacity_and_hasher(128, FxBuildHasher),
            integers: vec![],
            integer_ids: FxHashMap::default(),
            least_widths,
            vars: 0,
            watch: Watch::default(),
            normal: None,
        };
        terms.int(0, Width::BOOL);
        terms.int(1, Width::BOOL);
        terms
    }

    /// Terms whose operations stop at the deadline. They may only be used inside [`interruptible`](super::interruptible).
    pub fn watched(mut self, deadline: &Deadline) -> Terms {
        self.watch.deadline = Some(deadline.clone());
        self
    }

    /// Counts a step of work, for a loop that makes no terms.
    pub fn tick(&self) {
        self.spend(1);
    }

    pub(super) fn spend(&self, steps: usize) {
        self.watch.spend(steps);
    }

    /// How many terms it has.
    pub fn count(&self) -> usize {
        self.nodes.len()
    }

    pub(super) fn node(&self, term: Term) -> Node {
        self.tick();
        self.nodes[term.0 as usize]
    }

    /// What a term does.
    pub fn op(&self, term: Term) -> Op {
        self.nodes[term.0 as usize].op
    }

    /// How many terms were made before it.
    pub fn age(term: Term) -> usize {
        term.0 as usize
    }

    /// A term's operands.
    pub fn args(&self, term: Term) -> &[Term] {
        self.nodes[term.0 as usize].args()
    }

    /// An uninterpreted function of up to three arguments.
    pub fn application(&mut self, function: u32, bits: u32, args: &[Term]) -> Term {
        self.intern(Op::Apply(function), Width::Fixed(bits), args)
    }

    /// One of a term's operands.
    pub fn arg(&self, term: Term, index: usize) -> Term {
        self.nodes[term.0 as usize].slots[index]
    }

    /// A term's width.
    pub fn width(&self, term: Term) -> Width {
        self.nodes[term.0 as usize].width
    }

    /// The width of a term that is known to have a fixed one.
    pub fn bits(&self, term: Term) -> u32 {
        self.width(term).fixed().expect("the caller works at fixed widths")
    }

    pub(super) fn least(&self, width: Width) -> u32 {
        match width {
            Width::Fixed(bits) => bits,
            Width::Any(index) => self.least_widths[index as usize],
        }
    }

    pub(super) fn intern(&mut self, op: Op, width: Width, args: &[Term]) -> Term {
        self.tick();
        let mut slots = [Term(0); 3];
        slots[..args.len()].copy_from_slice(args);
        let node = Node { op, width, arity: args.len() as u8, slots };
        Term(self.nodes.insert_full(node).0 as u32)
    }

    /// A new variable.
    pub fn var(&mut self, width: Width) -> Term {
        self.vars += 1;
        self.intern(Op::Var(self.vars), width, &[])
    }

    /// Whether the term is a variable.
    pub fn is_var(&self, term: Term) -> bool {
        matches!(self.op(term), Op::Var(_))
    }

    /// A constant, which wraps to its width.
    pub fn int(&mut self, value: impl Into<IBig>, width: Width) -> Term {
        let mut value = value.into();
        if let Width::Fixed(bits) = width {
            self.spend(bits as usize / 64);
            value = match i64::try_from(&value) {
                Ok(small) if bits < 64 => (small << (64 - bits) >> (64 - bits)).into(),
                Ok(_) => value,
                Err(_) => {
                    let half = IBig::ONE << (bits as usize - 1);
                    ((value + &half) & ((&half << 1) - 1)) - half
                }
            };
        }
        let index = *self.integer_ids.entry(value).or_insert_with_key(|value| {
            self.integers.push(value.clone());
            self.integers.len() as u32 - 1
        });
        self.intern(Op::Const(index), width, &[])
    }

    /// A constant as wide as `like`.
    pub fn int_like(&mut self, value: impl Into<IBig>, like: Term) -> Term {
        self.int(value, self.width(like))
    }

    /// A constant condition.
    pub fn bool(value: bool) -> Term {
        if value { Terms::TRUE } else { Terms::FALSE }
    }

    /// A constant's value, read as signed.
    pub fn signed(&self, term: Term) -> Option<&IBig> {
        match self.op(term) {
            Op::Const(index) => Some(&self.integers[index as usize]),
            _ => None,
        }
    }

    /// A constant's value, if it is the same at every width that the constant may have.
    pub fn unsigned(&self, term: Term) -> Option<UBig> {
        let value = self.signed(term)?;
        let least = self.least(self.width(term)) as usize;
        match UBig::try_from(value.clone()) {
            Ok(value) => (dashu::base::BitTest::bit_len(&value) <= least).then_some(value),
            Err(_) => self.width(term).fixed().and_then(|_| (value + (IBig::ONE << least)).try_into().ok()),
        }
    }

    pub(super) fn small(&self, term: Term) -> Option<u32> {
        self.unsigned(term)?.try_into().ok()
    }

    pub(super) fn is(&self, term: Term, value: i8) -> bool {
        self.signed(term).is_some_and(|known| *known == IBig::from(value))
    }

    /// The top levels of a term, for a log.
    pub fn show(&self, term: Term, depth: u32) -> String {
        match (self.signed(term), self.op(term)) {
            (Some(value), _) => value.to_string(),
            (_, op) if depth > 0 && !self.is_var(term) => {
                let args: String =
                    self.args(term).iter().map(|&arg| format!(" {}", self.show(arg, depth - 1))).collect();
                format!("({op:?}{args})")
            }
            _ => format!("t{}", term.0),
        }
    }

    /// Every subterm of `roots`, arguments first.
    pub fn cone(&self, roots: &[Term]) -> Vec<Term> {
        let mut seen = FxHashSet::with_capacity_and_hasher(64, Default::default());
        let mut found: Vec<Term> = roots.iter().copied().filter(|&root| seen.insert(root)).collect();
        let mut next = 0;
        while let Some(&term) = found.get(next) {
            found.extend(self.node(term).args().iter().filter(|&&arg| seen.insert(arg)));
            next += 1;
        }
        found.sort_unstable();
        found
    }

    /// The variables that a term mentions.
    pub fn vars_of(&self, term: Term) -> Vec<Term> {
        self.cone(&[term]).into_iter().filter(|&term| self.is_var(term)).collect()
    }

    /// Rebuilds `term` with the keys of `map` replaced, and leaves every rebuilt subterm in `map`.
    pub fn substitute(&mut self, term: Term, map: &mut FxHashMap<Term, Term>) -> Term {
        if let Some(&done) = map.get(&term) {
            return done;
        }
        if self.node(term).arity == 0 {
            return term;
        }
        let rebuilt = self.map_args(term, |terms, arg| terms.substitute(arg, map));
        map.insert(term, rebuilt);
        rebuilt
    }

    /// Substitutes the second of each pair for the first.
    pub fn replace(&mut self, term: Term, pairs: impl IntoIterator<Item = (Term, Term)>) -> Term {
        let mut map = FxHashMap::with_capacity_and_hasher(64, Default::default());
        map.extend(pairs);
        self.substitute(term, &mut map)
    }

    pub(super) fn map_args(&mut self, term: Term, mut map: impl FnMut(&mut Terms, Term) -> Term) -> Term {
        let old = self.node(term);
        let mut new = old;
        for slot in &mut new.slots[..old.arity.into()] {
            *slot = map(self, *slot);
        }
        if new.slots == old.slots { term } else { self.apply(new.op, new.width, new.args()) }
    }

    /// The formulas whose conjunction is `formula`.
    pub fn conjuncts(&mut self, formula: Term) -> Vec<Term> {
        let (mut found, mut pending, mut seen) = (vec![], vec![formula], FxHashSet::default());
        while let Some(term) = pending.pop() {
            match self.op(term) {
                _ if !seen.insert(term) => {}
                Op::And => pending.extend(self.node(term).args()),
                Op::Not if self.op(self.arg(term, 0)) == Op::Or => {
                    let either = self.node(self.arg(term, 0));
                    pending.extend(either.args().iter().map(|&arg| self.not(arg)));
                }
                _ => found.push(term),
            }
        }
        found.sort_unstable();
        found
    }
}
