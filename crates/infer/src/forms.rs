//! Linear forms over symbols, and a cheap, incomplete prover of facts about them.
//!
//! A symbol gets its value at one place of a system, so a fact about symbols holds until that place is passed again.

use std::ops::{Add, Mul, Neg, Sub};
use std::rc::Rc;

use quod_cfg::Sign;
use quod_math::Linear;

/// A range that reaches this has no limit on that side.
pub const INFINITY: i128 = 1 << 110;
/// Within these, no sum or product of forms overflows.
pub const MAX_FACTOR: i128 = 1 << 32;
const MAX_CONSTANT: i128 = 1 << 72;
/// A constant from here on is taken for the limit of a type, which never stands in for a size.
pub const LARGE: i128 = 1 << 30;
/// The range of a type bounds a loop only up to this, as that of a byte does.
pub const SMALL_RANGE: i128 = 256;
const MAX_TERMS: usize = 12;
const MAX_MULTIPLIER: i128 = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Symbol(pub u32);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Form(Rc<Linear<Symbol, i128>>);

pub fn gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a.abs() } else { gcd(b, a % b) }
}

impl Form {
    pub fn terms(&self) -> &[(Symbol, i128)] {
        &self.0.terms
    }

    pub fn symbols(&self) -> impl Iterator<Item = Symbol> {
        self.terms().iter().map(|term| term.0)
    }

    pub fn constant(&self) -> i128 {
        self.0.constant
    }

    pub fn as_constant(&self) -> Option<i128> {
        self.0.as_constant().copied()
    }

    pub fn factor_of(&self, symbol: Symbol) -> i128 {
        self.terms().iter().find(|term| term.0 == symbol).map_or(0, |term| term.1)
    }

    /// The greatest divisor of its factors, or 0 if it has none.
    pub fn stride(&self) -> i128 {
        self.terms().iter().fold(0, |divisor, term| gcd(divisor, term.1))
    }

    /// Rounds down. The divisor must divide its stride.
    pub fn divided(&self, divisor: i128) -> Form {
        Form(self.0.map(|number| number.div_euclid(divisor)).into())
    }

    pub fn is_tame(&self) -> bool {
        let are_small = self.terms().iter().all(|term| term.1.abs() <= MAX_FACTOR);
        are_small && self.terms().len() <= MAX_TERMS && self.constant().abs() <= MAX_CONSTANT
    }

    pub fn at_least(&self, other: impl Into<Form>) -> Atom {
        Atom::new(self - other, Relation::NonNegative)
    }

    pub fn at_most(&self, other: impl Into<Form>) -> Atom {
        other.into().at_least(self)
    }

    pub fn below(&self, other: impl Into<Form>) -> Atom {
        (self + 1).at_most(other)
    }

    pub fn equals(&self, other: impl Into<Form>) -> Atom {
        Atom::new(self - other, Relation::Zero)
    }

    pub fn within(&self, range: Range) -> [Atom; 2] {
        [self.at_least(range.lo), self.at_most(range.hi)]
    }

    /// The same, for the range of a type.
    pub fn fits(&self, range: Range) -> [Atom; 2] {
        let [lower, upper] = self.within(range);
        [(lower, range.lo), (upper, range.hi)]
            .map(|(atom, end)| Atom { is_far: atom.is_far || end.abs() > SMALL_RANGE, ..atom })
    }
}

impl From<i128> for Form {
    fn from(number: i128) -> Form {
        Form(Linear::constant(number).into())
    }
}

impl From<Symbol> for Form {
    fn from(symbol: Symbol) -> Form {
        Form(Linear::of(symbol).into())
    }
}

impl From<&Form> for Form {
    fn from(form: &Form) -> Form {
        form.clone()
    }
}

macro_rules! operators {
    ($($left:ty),*) => {$(
        impl<T: Into<Form>> Add<T> for $left {
            type Output = Form;

            fn add(self, other: T) -> Form {
                Form(self.0.plus(&1, &other.into().0).into())
            }
        }

        impl<T: Into<Form>> Sub<T> for $left {
            type Output = Form;

            fn sub(self, other: T) -> Form {
                Form(self.0.plus(&-1, &other.into().0).into())
            }
        }

        impl Mul<i128> for $left {
            type Output = Form;

            fn mul(self, factor: i128) -> Form {
                Form(self.0.scaled(&factor).into())
            }
        }

        impl Neg for $left {
            type Output = Form;

            fn neg(self) -> Form {
                self * -1
            }
        }
    )*};
}

operators!(Form, &Form);

/// Both ends are included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub lo: i128,
    pub hi: i128,
}

impl Range {
    pub const ALL: Range = Range::new(-INFINITY, INFINITY);
    pub const NATURAL: Range = Range::new(0, INFINITY);

    pub const fn new(lo: i128, hi: i128) -> Range {
        Range { lo, hi }
    }

    pub fn of(bits: u32, sign: Sign) -> Range {
        let half = 1 << (bits - 1);
        if sign == Sign::Signed { Range::new(-half, half - 1) } else { Range::new(0, 2 * half - 1) }
    }

    pub fn holds(self, other: Range) -> bool {
        self.lo <= other.lo && other.hi <= self.hi
    }

    /// The number in it with the same low bits, if it is the range of a type.
    pub fn wrap(self, number: i128) -> i128 {
        (number.wrapping_sub(self.lo) & (self.hi - self.lo)) + self.lo
    }

    pub fn meet(self, other: Range) -> Range {
        Range::new(self.lo.max(other.lo), self.hi.min(other.hi))
    }

    pub fn hull(self, other: Range) -> Range {
        Range::new(self.lo.min(other.lo), self.hi.max(other.hi))
    }

    pub fn plus(self, other: Range) -> Range {
        let lo = if self.lo.min(other.lo) <= -INFINITY { -INFINITY } else { self.lo + other.lo };
        let hi = if self.hi.max(other.hi) >= INFINITY { INFINITY } else { self.hi + other.hi };
        Range::new(lo, hi).clamped()
    }

    pub fn times(self, other: Range) -> Range {
        let corners = [self.lo, self.hi].map(|a| [other.lo, other.hi].map(|b| a.saturating_mul(b)));
        corners
            .as_flattened()
            .iter()
            .map(|&corner| Range::from(corner))
            .reduce(Range::hull)
            .expect("there are four")
            .clamped()
    }

    /// A limit that is too far out to keep is moved to where it is weaker.
    fn clamped(self) -> Range {
        Range::new(self.lo.clamp(-INFINITY, INFINITY / 2), self.hi.clamp(-INFINITY / 2, INFINITY))
    }
}

impl From<i128> for Range {
    fn from(number: i128) -> Range {
        Range::new(number, number)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Relation {
    NonNegative,
    Zero,
    NonZero,
}

/// A fact about a form whose factors have no common divisor.
#[derive(Clone, Debug)]
pub struct Atom {
    pub form: Form,
    pub relation: Relation,
    /// It compares with the limit of a type.
    pub is_far: bool,
    /// It compares two pointers into one object.
    pub is_order: bool,
}

impl PartialEq for Atom {
    fn eq(&self, other: &Atom) -> bool {
        self.relation == other.relation && self.form == other.form
    }
}

impl Atom {
    pub fn new(form: Form, relation: Relation) -> Atom {
        let is_far = form.constant().abs() >= LARGE;
        let form = match form.stride() {
            0 | 1 => form,
            stride if relation == Relation::NonNegative || form.constant() % stride == 0 => {
                form.divided(stride)
            }
            _ => 1.into(),
        };
        let is_mirrored =
            relation != Relation::NonNegative && form.terms().first().is_some_and(|term| term.1 < 0);
        Atom { form: if is_mirrored { -form } else { form }, relation, is_far, is_order: false }
    }

    /// Whether it only keeps numbers away from the limits of their types.
    pub fn is_limit(&self) -> bool {
        self.is_far
            && (self.relation == Relation::NonZero
                || self.relation == Relation::NonNegative && self.form.constant() >= 0)
    }

    /// Another fact on the same things.
    fn like(&self, other: Atom) -> Atom {
        Atom { is_far: self.is_far, is_order: self.is_order, ..other }
    }

    pub fn negated(&self) -> Atom {
        match self.relation {
            Relation::NonNegative => self.like(self.form.below(0)),
            Relation::Zero => Atom { relation: Relation::NonZero, ..self.clone() },
            Relation::NonZero => Atom { relation: Relation::Zero, ..self.clone() },
        }
    }
}

/// What is known at one point of a path.
#[derive(Clone, Copy)]
pub struct Prover<'a> {
    /// By symbol.
    pub ranges: &'a [Range],
    pub facts: &'a [Atom],
}

impl Prover<'_> {
    /// By the ranges of its symbols alone.
    pub fn range(self, form: &Form) -> Range {
        self.range_of_terms(form.terms().iter().copied(), form.constant())
    }

    pub fn proves(self, atom: &Atom) -> bool {
        let form = &atom.form;
        match atom.relation {
            Relation::NonNegative => self.is_natural(form, 2),
            Relation::Zero => self.is_natural(form, 1) && self.is_natural(&-form, 1),
            Relation::NonZero => {
                self.facts.contains(atom) || [form - 1, -form - 1].iter().any(|it| self.is_natural(it, 2))
            }
        }
    }

    pub fn is_within(self, form: &Form, range: Range) -> bool {
        range.holds(self.range(form)) || form.within(range).iter().all(|atom| self.proves(atom))
    }

    /// Cancels a symbol against a fact, up to `depth` times, and then goes by ranges.
    fn is_natural(self, form: &Form, depth: u32) -> bool {
        let range = self.range(form);
        if range.lo >= 0 || range.hi < 0 || depth == 0 {
            return range.lo >= 0;
        }
        self.facts.iter().rev().filter(|fact| fact.relation != Relation::NonZero).any(|fact| {
            let shared = fact.form.terms().iter().map(|&(symbol, theirs)| (form.factor_of(symbol), theirs));
            let helps = |&(ours, theirs): &(i128, i128)| {
                let is_small = ours.abs().max(theirs.abs()) <= MAX_MULTIPLIER;
                is_small && ours != 0 && (fact.relation == Relation::Zero || (ours > 0) == (theirs > 0))
            };
            shared.into_iter().find(helps).is_some_and(|(ours, theirs)| {
                let factors = [theirs.abs(), -ours * theirs.signum()];
                // Most tries end here, with no form made.
                match self.range_of_sum([form, &fact.form], factors) {
                    Range { lo, hi } if lo >= 0 || hi < 0 || depth == 1 => lo >= 0,
                    _ => self.is_natural(&(form * factors[0] + &fact.form * factors[1]), depth - 1),
                }
            })
        })
    }

    /// That of a sum of multiples of two forms.
    fn range_of_sum(self, [a, b]: [&Form; 2], [first, second]: [i128; 2]) -> Range {
        let own =
            a.terms().iter().map(|&(symbol, factor)| (symbol, first * factor + second * b.factor_of(symbol)));
        let others = b.terms().iter().filter(|it| a.factor_of(it.0) == 0).map(|it| (it.0, second * it.1));
        self.range_of_terms(own.chain(others), first * a.constant() + second * b.constant())
    }

    fn range_of_terms(self, terms: impl Iterator<Item = (Symbol, i128)>, constant: i128) -> Range {
        let mut sum = Range::from(constant);
        for (symbol, factor) in terms {
            sum = match (self.ranges[symbol.0 as usize], factor) {
                (_, 0) => sum,
                (range, 1) => sum.plus(range),
                (range, -1) => sum.plus(Range::new(-range.hi, -range.lo)),
                (range, _) => sum.plus(range.times(factor.into())),
            };
        }
        sum
    }

    /// The atoms that still say something, at their simplest. `None` if one is false.
    pub fn simplify(self, atoms: impl IntoIterator<Item = Atom>) -> Option<Vec<Atom>> {
        let mut kept = vec![];
        for atom in atoms {
            let side = |form: Form| self.is_natural(&form, 2).then(|| atom.like(form.at_least(1)));
            match atom.relation {
                _ if self.proves(&atom) => {}
                _ if self.proves(&atom.negated()) => return None,
                Relation::NonZero => {
                    kept.push(side(atom.form.clone()).or_else(|| side(-&atom.form)).unwrap_or(atom))
                }
                _ => kept.push(atom),
            }
        }
        Some(kept)
    }
}
