//! Scalars, and what is known of how they depend on undef.
//!
//! A value that depends on undef is a set, from which each use picks. The terms of a [`Scalar`] describe the member in
//! which every use of one leaf picks alike. The source can always do that. If the target uses each leaf once, it has no
//! other members, and comparing terms is enough. Otherwise it is *tangled*, and `undef` compares the [`Shape`]s.

use std::rc::Rc;

use quod_llvm::op::{Binary, Flags, Op, Orders};
use quod_smt::bits::{Op as Bits, Term, Terms};
use rustc_hash::FxHashMap;

use super::graph::{Function, Graph};
use super::objects::OBJECT_BITS;
use super::operations::Kind;
use crate::encode::Lane;

pub type ShapeId = u32;
pub type KindId = u32;
/// The shape of every scalar that does not depend on undef.
pub const FIXED: ShapeId = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scalar {
    pub bits: Term,
    pub poison: Term,
    /// A pointer's provenance.
    pub object: Term,
    /// Where this holds, it is wholly undef.
    pub any: Term,
    pub shape: ShapeId,
}

/// The lanes and fields of a value, in order.
pub type Value = Rc<[Scalar]>;

impl Scalar {
    pub fn lane(self) -> Lane {
        Lane { bits: self.bits, poison: self.poison }
    }
}

/// The leaves that a scalar may depend on. Sets are hashed, so they only ever seem to overlap too often.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Uses {
    pub leaves: u128,
    /// The memories that it reads. Two reads may be of one byte, unless they are at offsets from one root.
    pub memories: u64,
    pub root: Option<Term>,
}

impl Uses {
    pub const ALL: Uses = Uses { leaves: u128::MAX, memories: u64::MAX, root: None };

    pub fn overlaps(self, other: Uses) -> bool {
        self.leaves & other.leaves != 0
            || self.memories & other.memories != 0 && (self.root.is_none() || self.root != other.root)
    }

    pub fn join(self, other: Uses) -> Uses {
        let root = match (self.memories, other.memories) {
            (0, _) => other.root,
            (_, 0) => self.root,
            _ => self.root.filter(|_| self.root == other.root),
        };
        Uses { leaves: self.leaves | other.leaves, memories: self.memories | other.memories, root }
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Form {
    Leaf(Term),
    /// The constant, of so many bits.
    Undef(u32),
    /// With the instance of its choices.
    Operation(KindId, usize, Box<[Scalar]>),
    /// The first where the condition, which does not vary, holds.
    Gate(Term, [Scalar; 2]),
    /// A use that is known by this number, and is not looked into.
    Again(Scalar, usize),
}

pub struct Shape {
    pub form: Form,
    /// Whether two uses can differ.
    pub varies: Term,
    pub uses: Uses,
    pub is_tangled: bool,
}

pub struct Shapes {
    all: Vec<Shape>,
    /// A set that is not tangled is told by its terms.
    plain: FxHashMap<(Term, Term), ShapeId>,
    tangled: FxHashMap<Form, ShapeId>,
    pub kinds: Vec<Kind>,
    leaves: u32,
    first_leaves: FxHashMap<(Term, Term), u32>,
}

impl Default for Shapes {
    fn default() -> Shapes {
        let fixed =
            Shape { form: Form::Undef(0), varies: Terms::FALSE, uses: Uses::default(), is_tangled: false };
        let (plain, tangled, kinds, first_leaves) = Default::default();
        Shapes { all: vec![fixed], plain, tangled, kinds, leaves: 0, first_leaves }
    }
}

impl Shapes {
    pub fn of(&self, scalar: Scalar) -> &Shape {
        &self.all[scalar.shape as usize]
    }

    pub fn kind_id(&mut self, kind: &Kind) -> KindId {
        let known = self.kinds.iter().rposition(|known| known == kind).unwrap_or_else(|| {
            self.kinds.push(kind.clone());
            self.kinds.len() - 1
        });
        known as KindId
    }

    fn find(&self, lane: Lane, form: &Form, is_tangled: bool) -> Option<ShapeId> {
        if is_tangled { self.tangled.get(form) } else { self.plain.get(&(lane.bits, lane.poison)) }.copied()
    }

    fn add(&mut self, lane: Lane, shape: Shape) -> ShapeId {
        let id = self.all.len() as ShapeId;
        match shape.is_tangled {
            true => self.tangled.insert(shape.form.clone(), id),
            false => self.plain.insert((lane.bits, lane.poison), id),
        };
        self.all.push(shape);
        id
    }

    pub fn new_leaf(&mut self) -> Uses {
        self.leaves += 1;
        Uses { leaves: 1 << (self.leaves % 128), ..Uses::default() }
    }

    /// A leaf for each byte of a read.
    pub fn bytes(&mut self, memory: Term, root: Term, offset: i64, size: u64) -> Uses {
        let count = self.first_leaves.len() as u32;
        let first = *self.first_leaves.entry((memory, root)).or_insert(count.wrapping_mul(37) + 64);
        let leaves = (u128::MAX >> (128 - size.min(128))).rotate_left(first.wrapping_add(offset as u32));
        Uses { leaves, memories: 1 << (Terms::age(memory) % 61), root: Some(root) }
    }
}

impl Graph {
    /// The provenance of bits that are no pointer.
    pub fn no_object(&mut self) -> Term {
        self.int(1 << (OBJECT_BITS - 1), OBJECT_BITS)
    }

    pub fn fixed(&mut self, bits: Term) -> Scalar {
        Scalar { bits, poison: Terms::FALSE, object: self.no_object(), any: Terms::FALSE, shape: FIXED }
    }

    pub fn constant(&mut self, value: impl Into<dashu::integer::IBig>, bits: u32) -> Scalar {
        let bits = self.int(value, bits);
        self.fixed(bits)
    }

    pub fn poison(&mut self, bits: u32) -> Scalar {
        Scalar { poison: Terms::TRUE, ..self.constant(0, bits) }
    }

    /// Its terms are those of 0, so whatever depends on it is tangled.
    pub fn undef(&mut self, bits: u32) -> Scalar {
        let (zero, form) = (self.constant(0, bits), Form::Undef(bits));
        let shape = self.shapes.find(zero.lane(), &form, true).unwrap_or_else(|| {
            self.shapes.add(
                zero.lane(),
                Shape { form, varies: Terms::TRUE, uses: Uses::default(), is_tangled: true },
            )
        });
        Scalar { any: Terms::TRUE, shape, ..zero }
    }

    pub fn leaf(&mut self, lane: Lane, object: Term, varies: Term, uses: Uses, is_tangled: bool) -> Scalar {
        let form = Form::Leaf(lane.bits);
        let shape = match self.shapes.find(lane, &form, is_tangled) {
            _ if varies == Terms::FALSE => FIXED,
            Some(known) => known,
            None => self.shapes.add(lane, Shape { form, varies, uses, is_tangled }),
        };
        Scalar { bits: lane.bits, poison: lane.poison, object, any: Terms::FALSE, shape }
    }

    /// The same set, from which the target picks anew. The source can only follow if it has this very use.
    pub fn again(&mut self, scalar: Scalar, number: usize) -> Scalar {
        let (form, &Shape { varies, uses, .. }) = (Form::Again(scalar, number), self.shapes.of(scalar));
        let known = self.shapes.find(scalar.lane(), &form, true);
        let add = || self.shapes.add(scalar.lane(), Shape { form, varies, uses, is_tangled: true });
        Scalar { shape: known.unwrap_or_else(add), ..scalar }
    }

    /// Any value at all, but for what the flags rule out.
    pub fn unknown(&mut self, bits: u32, object: Term, may_be_poison: bool, may_vary: bool) -> Scalar {
        let [poison, varies] =
            [may_be_poison, may_vary].map(|may| if may { self.var(1) } else { Terms::FALSE });
        let (bits, uses) = (self.var(bits), if may_vary { self.shapes.new_leaf() } else { Uses::default() });
        self.leaf(Lane { bits, poison }, object, varies, uses, false)
    }

    pub fn varies(&self, scalar: Scalar) -> Term {
        self.shapes.of(scalar).varies
    }

    /// That it is neither poison nor varies.
    pub fn is_defined(&mut self, scalar: Scalar) -> Term {
        let flawed = self.terms.or(scalar.poison, self.varies(scalar));
        self.terms.not(flawed)
    }

    /// The terms of a choice between two scalars. Where one is undef or poison, its bits may be the other's.
    fn pick(&mut self, condition: Term, a: Scalar, b: Scalar) -> Scalar {
        let is_blank = |one: Scalar| one.any == Terms::TRUE || one.poison == Terms::TRUE;
        let (x, y) = (if is_blank(a) { b } else { a }, if is_blank(b) && !is_blank(a) { a } else { b });
        Scalar {
            bits: self.terms.ite(condition, x.bits, y.bits),
            object: self.terms.ite(condition, x.object, y.object),
            poison: self.terms.ite(condition, a.poison, b.poison),
            any: self.terms.ite(condition, a.any, b.any),
            shape: FIXED,
        }
    }

    /// `a` where the condition holds, and else `b`. The condition is no poison, and does not vary.
    pub fn gate(&mut self, condition: Term, a: Scalar, b: Scalar) -> Scalar {
        match condition {
            _ if a == b => return a,
            Terms::TRUE => return a,
            Terms::FALSE => return b,
            _ if self.terms.op(condition) == Bits::Not => {
                return self.gate(self.terms.arg(condition, 0), b, a);
            }
            _ => {}
        }
        let (result, [x, y]) = (self.pick(condition, a, b), [a, b].map(|arm| self.shapes.of(arm)));
        let (form, uses, is_tangled) =
            (Form::Gate(condition, [a, b]), x.uses.join(y.uses), x.is_tangled || y.is_tangled);
        let varies = self.terms.ite(condition, x.varies, y.varies);
        let shape = match self.shapes.find(result.lane(), &form, is_tangled) {
            _ if varies == Terms::FALSE => FIXED,
            Some(known) => known,
            None => self.shapes.add(result.lane(), Shape { form, varies, uses, is_tangled }),
        };
        Scalar { shape, ..result }
    }

    pub fn gate_values(&mut self, condition: Term, a: &Value, b: &Value) -> Value {
        if a == b {
            a.clone()
        } else {
            a.iter().zip(&**b).map(|(&a, &b)| self.gate(condition, a, b)).collect()
        }
    }

    /// The same, but poison where the condition holds.
    pub fn poisoned_if(&mut self, scalar: Scalar, condition: Term) -> Scalar {
        if condition == Terms::FALSE {
            return scalar;
        }
        let flaw = Scalar { poison: condition, ..self.constant(0, 1) };
        self.combine(&Kind::Beside, &[scalar, flaw])
    }

    pub fn combine(&mut self, kind: &Kind, args: &[Scalar]) -> Scalar {
        self.combine_choosing(kind, 0, args)
    }

    /// `instance` names the free choices, if the operation has any.
    pub fn combine_choosing(&mut self, kind: &Kind, instance: usize, args: &[Scalar]) -> Scalar {
        if let (Kind::Select, [Scalar { shape: FIXED, poison: Terms::FALSE, bits, .. }, a, b]) = (kind, args)
        {
            return self.gate(*bits, *a, *b);
        }
        let lanes: Vec<Lane> = args.iter().map(|arg| arg.lane()).collect();
        let mut result = match kind {
            Kind::Select => {
                let picked = self.pick(args[0].bits, args[1], args[2]);
                let object = self.picked_object(args, picked.object);
                Scalar { poison: self.terms.or(picked.poison, args[0].poison), object, ..picked }
            }
            _ => {
                let Lane { bits, poison } = self.evaluate(kind, instance, &lanes);
                let any = match kind {
                    // A flag rules out some values.
                    Kind::Integer(_, flags, _) if *flags != Flags::NONE => Terms::FALSE,
                    Kind::Slice(..) | Kind::Concat => self.terms.all(args.iter().map(|arg| arg.any)),
                    Kind::Integer(Op::Trunc, ..) => args[0].any,
                    Kind::Integer(Op::ICmp(_, Orders(1 | 6)), ..) => self.terms.or(args[0].any, args[1].any),
                    Kind::Integer(Op::Binary(Binary::Add | Binary::Sub | Binary::Xor), ..) => {
                        self.terms.or(args[0].any, args[1].any)
                    }
                    _ => Terms::FALSE,
                };
                Scalar { bits, poison, object: self.provenance(kind, args), any, shape: FIXED }
            }
        };
        if args.iter().any(|arg| arg.shape != FIXED) {
            result.shape = self.shape(kind, instance, args, result);
        }
        result
    }

    /// The provenance of a `select`. The terms of a tangled condition are those of one pick, and `undef` only looks at the
    /// bits of the others.
    fn picked_object(&mut self, args: &[Scalar], usual: Term) -> Term {
        if !self.shapes.of(args[0]).is_tangled
            || args[1..].iter().any(|arm| arm.any == Terms::TRUE || arm.poison == Terms::TRUE)
        {
            return usual;
        }
        let shape = self.int(args[0].shape, 32);
        let pick = self.apply(Function::Pick, 1, &[shape]);
        let condition = self.terms.ite(self.varies(args[0]), pick, args[0].bits);
        self.terms.ite(condition, args[1].object, args[2].object)
    }

    fn provenance(&mut self, kind: &Kind, args: &[Scalar]) -> Term {
        let none = self.no_object();
        match kind {
            Kind::Slice(..)
            | Kind::Step(_)
            | Kind::NonNull
            | Kind::Aligned(_)
            | Kind::Beside
            | Kind::Mask => args[0].object,
            Kind::Concat => {
                let agree = self.terms.eq(args[0].object, args[1].object);
                self.terms.ite(agree, args[0].object, none)
            }
            _ => none,
        }
    }

    fn shape(&mut self, kind: &Kind, instance: usize, args: &[Scalar], result: Scalar) -> ShapeId {
        let (lane, mut uses, mut is_tangled) = (result.lane(), Uses::default(), false);
        for (index, shape) in args.iter().map(|&arg| self.shapes.of(arg)).enumerate() {
            // Only one arm of a `select` is used.
            let rivals =
                if *kind == Kind::Select && index == 2 { self.shapes.of(args[0]).uses } else { uses };
            is_tangled |= shape.is_tangled || rivals.overlaps(shape.uses);
            uses = uses.join(shape.uses);
        }
        let form = Form::Operation(self.shapes.kind_id(kind), instance, args.into());
        if let Some(known) = self.shapes.find(lane, &form, is_tangled) {
            return known;
        }
        if !is_tangled && [lane.bits, lane.poison].iter().all(|&term| self.terms.signed(term).is_some()) {
            return FIXED;
        }
        let varies = self.variation(kind, args, lane, is_tangled);
        let varies = self.terms.or(varies, result.any);
        self.shapes.add(lane, Shape { form, varies, uses, is_tangled })
    }

    /// Exactly when a result that is no poison varies, since the source's facts say that it does not. Where that is
    /// not known, it is a variable that can only hold if an operand varies.
    fn variation(&mut self, kind: &Kind, args: &[Scalar], lane: Lane, is_tangled: bool) -> Term {
        let each: Vec<Term> = args.iter().map(|&arg| self.varies(arg)).collect();
        let bound = match kind {
            Kind::Select => {
                let picked = self.terms.ite(args[0].bits, each[1], each[2]);
                let varies = self.var(1);
                let unsure = self.terms.and(varies, each[0]);
                return self.terms.or(unsure, picked);
            }
            Kind::Integer(Op::Binary(op @ (Binary::And | Binary::Or)), _, 1) => {
                let mut counts = |own: usize| {
                    let is_neutral = self.terms.eq(args[1 - own].bits, Terms::bool(*op == Binary::And));
                    let is_open = self.terms.or(is_neutral, each[1 - own]);
                    self.terms.and(each[own], is_open)
                };
                let (first, second) = (counts(0), counts(1));
                return self.terms.or(first, second);
            }
            _ => self.terms.any(each),
        };
        let is_injective = match kind {
            Kind::Integer(Op::Binary(Binary::Shl | Binary::Mul), flags, _) => {
                *flags & (Flags::NSW | Flags::NUW) != Flags::NONE
                    && args[1].shape == FIXED
                    && self.terms.word(args[1].bits) > Some(0)
            }
            Kind::Integer(op, ..) => matches!(
                op,
                Op::Binary(Binary::Add | Binary::Sub | Binary::Xor)
                    | Op::ZExt
                    | Op::SExt
                    | Op::Range(_)
                    | Op::ByteSwap
            ),
            Kind::Step(step) => step.is_injective() || args[1].shape == FIXED,
            Kind::Concat | Kind::NonNull | Kind::Aligned(_) => true,
            _ => false,
        };
        if is_injective {
            return bound;
        }
        // A condition varies exactly if its negation does.
        let negation = (!is_tangled && self.terms.bits(lane.bits) == 1).then(|| self.terms.not(lane.bits));
        match negation.and_then(|bits| self.shapes.plain.get(&(bits, lane.poison))) {
            Some(&known) => self.shapes.all[known as usize].varies,
            None => {
                let varies = self.var(1);
                self.terms.and(varies, bound)
            }
        }
    }

    /// That `new` is one of the values of `old`, as far as their terms tell.
    pub fn refines(&mut self, old: Scalar, new: Scalar) -> Term {
        let (none, terms) = (self.no_object(), &mut self.terms);
        let same_object = terms.eq(old.object, new.object);
        let provenance = match same_object {
            Terms::TRUE => Terms::TRUE,
            _ => {
                // LLVM puts null for any pointer that equals it.
                let is_null = terms.is_zero(old.bits);
                let excuses =
                    [terms.eq(old.object, none), terms.and(is_null, Terms::bool(!self.null_is_valid))];
                terms.any(excuses.into_iter().chain([same_object]))
            }
        };
        let same_bits = terms.eq(old.bits, new.bits);
        let same = terms.and(same_bits, provenance);
        let fits = terms.or(old.any, same);
        let is_good = terms.and_not(fits, new.poison);
        terms.or(old.poison, is_good)
    }
}
