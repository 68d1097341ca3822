//! The operations on one lane, as terms.

use quod_alive::types::Type;
use quod_llvm::environment::Flush;
use quod_llvm::op::{Binary, Flags, FloatOp, Op, Sign};
use quod_llvm::semantics::Choice;
use quod_llvm::{FloatType, Gep};
use quod_smt::bits::{Op as Bits, Term, Terms, Width};

use super::choices::Habit;
use super::graph::Graph;
use crate::encode::float::{self, Floats};
use crate::encode::{Lane, integer};

/// One index of a `getelementptr`, applied to a pointer and the index.
#[derive(Clone, Copy, PartialEq)]
pub struct Step {
    pub object: Term,
    pub stride: u64,
    pub inbounds: bool,
    pub nusw: bool,
    pub nuw: bool,
}

impl Step {
    pub fn new(gep: &Gep, object: Term, stride: u64) -> Step {
        Step { object, stride, inbounds: gep.inbounds, nusw: gep.nusw, nuw: gep.nuw }
    }

    pub fn is_injective(self) -> bool {
        self.stride % 2 == 1 || self.stride > 0 && (self.nusw || self.nuw)
    }
}

#[derive(Clone, PartialEq)]
pub enum Kind {
    /// With the width of the result.
    Integer(Op, Flags, u32),
    /// From one type to another, and whether it heeds the rounding mode.
    Float(FloatOp, Flags, quod_llvm::Scalar, quod_llvm::Scalar, bool),
    /// Makes a denormal zero, for sure or if it chooses to.
    Flush(FloatType, Flush, bool),
    /// What the fast-math flags of a `select` or a `phi` do.
    Restrict(Flags, FloatType),
    NotClass(u32, FloatType),
    /// An operation that is not modelled, with a name and the width of its result.
    Opaque(Box<str>, u32),
    Select,
    /// So many bits, from this one up.
    Slice(u32, u32),
    /// The high part, then the low.
    Concat,
    Step(Step),
    /// `llvm.ptrmask`
    Mask,
    NonNull,
    Aligned(u64),
    /// The first operand, which is poison if the second is.
    Beside,
    /// Whether this division is defined.
    Divides(Binary),
}

impl Kind {
    pub fn binary(op: Binary, flags: Flags, bits: u32) -> Kind {
        Kind::Integer(Op::Binary(op), flags, bits)
    }
}

fn rule_type(scalar: quod_llvm::Scalar) -> Type {
    match scalar {
        quod_llvm::Scalar::Int(bits) => Type::Int(bits),
        quod_llvm::Scalar::Float(format) => Type::Float(format),
    }
}

impl Graph {
    pub fn evaluate(&mut self, kind: &Kind, instance: usize, args: &[Lane]) -> Lane {
        let (bits, a): (Vec<Term>, Term) = (args.iter().map(|arg| arg.bits).collect(), args[0].bits);
        let poisoned = |poison| Lane { bits: a, poison };
        let result = match kind {
            Kind::Select => {
                return Lane::select(&mut self.terms, a, args[1], args[2])
                    .or_poison(&mut self.terms, args[0].poison);
            }
            Kind::Divides(op) => {
                let is_undefined = integer::undefined(&mut self.terms, &Op::Binary(*op), args);
                return Lane::plain(self.terms.not(is_undefined));
            }
            Kind::Integer(op, flags, to) => {
                integer::operate(&mut self.terms, op, *flags, &bits, Width::Fixed(*to))
            }
            Kind::Float(op, flags, from, to, is_constrained) => {
                let mode = is_constrained.then(|| self.rounding_mode());
                self.floats(instance, *flags, &bits, *op, |floats| {
                    floats.mode = mode;
                    floats.operate(*op, bits.clone(), &rule_type(*from), &rule_type(*to))
                })
            }
            Kind::Flush(format, flush, is_sure) => {
                let wants = match self.choices.habit_of(instance) {
                    _ if *is_sure => Terms::TRUE,
                    Some(habit) => Terms::bool(habit == Habit::Folds),
                    None => self.choose(instance, Choice::Latitude, 1, &bits),
                };
                let terms = &mut self.terms;
                let is_denormal =
                    float::is_class(terms, float::format(&Type::Float(*format)), a, 0b1001_0000);
                let (flushes, sign) = (terms.and(wants, is_denormal), terms.sign_bit(terms.width(a)));
                let zero =
                    if *flush == Flush::KeepingSign { terms.and(a, sign) } else { terms.int_like(0, a) };
                Lane::plain(terms.ite(flushes, zero, a))
            }
            Kind::Restrict(flags, format) => self.floats(instance, *flags, &bits, FloatOp::Neg, |floats| {
                floats.restrict(float::format(&Type::Float(*format)), a, 3)
            }),
            Kind::NotClass(classes, format) => {
                poisoned(float::is_class(&mut self.terms, float::format(&Type::Float(*format)), a, *classes))
            }
            Kind::Opaque(_, to) => {
                // Two operations may have one instance.
                let name = self.shapes.kind_id(kind);
                let operands = [&bits[..], &[self.int(name, 32)]].concat();
                Lane {
                    bits: self.choose(instance, Choice::Unspecified, *to, &operands),
                    poison: self.choose(instance, Choice::Latitude, 1, &operands),
                }
            }
            Kind::Slice(low, count) => Lane::plain(self.terms.extract(a, *low, *count)),
            Kind::Concat => Lane::plain(self.terms.concat(a, bits[1])),
            Kind::Step(step) => self.step(*step, a, bits[1]),
            Kind::Mask => Lane::plain(self.terms.and(a, bits[1])),
            Kind::NonNull if self.is_in_placed_object(a) => Lane::plain(a),
            Kind::NonNull => poisoned(self.terms.is_zero(a)),
            Kind::Aligned(alignment) => {
                let is_aligned = self.is_aligned(a, *alignment);
                poisoned(self.terms.not(is_aligned))
            }
            Kind::Beside => Lane::plain(a),
        };
        let inherited = self.terms.any(args.iter().map(|arg| arg.poison));
        result.or_poison(&mut self.terms, inherited)
    }

    fn floats(
        &mut self,
        instance: usize,
        flags: Flags,
        operands: &[Term],
        op: FloatOp,
        encode: impl FnOnce(&mut Floats) -> Lane,
    ) -> Lane {
        // The source can swap its operands by its choice of a NaN, so it may as well have them in the target's order.
        let (first, mut operands) = (operands[0], operands.to_vec());
        if matches!(op, FloatOp::Add | FloatOp::Mul) {
            operands.sort();
        }
        let choices = &mut self.choices;
        let mut choose = |terms: &mut Terms, choice, width: Width| match choices.habit_of(instance) {
            Some(Habit::Propagates) if choice == Choice::Nan => {
                let (as_it_is, negative) = (terms.int(0b011, Width::Fixed(3)), terms.is_negative(first));
                terms.concat(as_it_is, negative)
            }
            Some(_) => terms.int(0, width),
            None => {
                terms.application(choices.function(instance, choice), width.fixed().unwrap_or(1), &operands)
            }
        };
        encode(&mut Floats { terms: &mut self.terms, flags, mode: None, choose: &mut choose })
    }

    pub fn is_aligned(&mut self, address: Term, alignment: u64) -> Term {
        let (root, offset) = self.terms.split_constant(address);
        let low = self.terms.with(Bits::And, root, alignment - 1);
        self.terms.with(Bits::Eq, low, offset.wrapping_neg() as u64 & (alignment - 1))
    }

    fn step(&mut self, step: Step, address: Term, index: Term) -> Lane {
        let (bits, terms) = (self.terms.bits(address), &mut self.terms);
        let offset = terms.with(Bits::Mul, index, step.stride);
        let (moved, mut flaws) = (terms.add(address, offset), vec![]);
        let is_negative = terms.is_negative(index);
        if step.nusw && step.stride > 1 {
            let most = (1u64 << (bits - 1)) / step.stride;
            let highest = ((1u64 << (bits - 1)) - 1) / step.stride;
            let fits = terms.with(Bits::Slt, index, highest + 1);
            flaws.extend([terms.not(fits), terms.with(Bits::Slt, index, -i128::from(most))]);
        }
        if step.nuw && step.nusw && step.stride > 0 && step.inbounds {
            flaws.push(is_negative);
        } else if step.nuw {
            let stride = terms.int_like(step.stride, index);
            flaws.extend([terms.binary(Bits::UMulOverflows, index, stride), terms.ult(moved, address)]);
        }
        // Two addresses in one object are less than half of all addresses apart, so no step between them wraps.
        if step.inbounds {
            let stays = terms.is_zero(index);
            let zero = self.int(0, bits);
            let ends = [address, moved].map(|end| self.is_within(step.object, end, zero, None));
            let are_inside = self.terms.all(ends);
            let is_fine = self.terms.or(stays, are_inside);
            flaws.push(self.terms.not(is_fine));
        } else if step.nusw {
            let (falls, is_negative) = (terms.ult(moved, address), terms.is_negative(offset));
            flaws.push(terms.xor(falls, is_negative));
        }
        Lane { bits: moved, poison: self.terms.any(flaws) }
    }
}

pub fn compare(sign: Sign, orders: u8) -> Kind {
    Kind::Integer(Op::ICmp(sign, quod_llvm::op::Orders(orders)), Flags::NONE, 1)
}
