//! Intrinsics: as calls of `@llvm.*`, and in rules also as opcodes, as Alive2 writes them.

use quod_report::Span;

use super::attribute::is_among;
use super::instruction::{BOOL, FLOAT, INT};
use super::{Expr, Parsed, Parser, TypeVar};
use crate::Problem;
use crate::infer::{Identity, Need, Shape};
use crate::op::{Binary, Flags, FloatOp, OnNan, Op, Rounding, Sign, named};
use crate::types::FloatType;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Signature {
    /// So many operands of the result's type.
    Uniform(usize),
    /// One operand, and a literal that makes the worst input poison.
    Strictness,
    WithOverflow,
    /// So many operands of one type, and an integer result of any width.
    ToInteger(usize),
    /// Whether a start value comes first.
    Reduction(bool),
    Class,
    Ldexp,
    Frexp,
    Assume,
    /// Whether a probability comes last.
    Expect(bool),
}

fn integer_intrinsic(name: &str) -> Option<(Op, Signature)> {
    use Signature::*;
    let plain = match name {
        "abs" => Some((Op::Abs, Strictness)),
        "ctlz" => Some((Op::LeadingZeros, Strictness)),
        "cttz" => Some((Op::TrailingZeros, Strictness)),
        "ctpop" => Some((Op::Popcount, Uniform(1))),
        "bswap" => Some((Op::ByteSwap, Uniform(1))),
        "bitreverse" => Some((Op::BitReverse, Uniform(1))),
        "fshl" => Some((Op::FunnelLeft, Uniform(3))),
        "fshr" => Some((Op::FunnelRight, Uniform(3))),
        "assume" => Some((Op::Assume, Assume)),
        "expect" | "expect.with.probability" => Some((Op::Copy, Expect(name != "expect"))),
        _ => None,
    };
    plain.or_else(|| {
        let (sign, rest) = name.split_at_checked(1)?;
        let sign = named(&[("s", Sign::Signed), ("u", Sign::Unsigned)], sign)?;
        let (operation, kind) = rest.split_once('.').unwrap_or((rest, ""));
        Some(match (operation, kind, named(&Binary::NAMED, operation)) {
            ("min", "", _) => (Op::Min(sign), Uniform(2)),
            ("max", "", _) => (Op::Max(sign), Uniform(2)),
            ("cmp", "", _) => (Op::ThreeWay(sign), ToInteger(2)),
            ("add" | "sub" | "shl", "sat", Some(binary)) => (Op::Saturating(binary, sign), Uniform(2)),
            ("add" | "sub" | "mul", "with.overflow" | "overflow", Some(binary)) => {
                (Op::Pair(Box::new([Op::Binary(binary), Op::Overflows(binary, sign)])), WithOverflow)
            }
            _ => return None,
        })
    })
}

fn float_intrinsic(name: &str) -> Option<(Op, Signature)> {
    use FloatOp::*;
    use Signature::{Class, Frexp, ToInteger, Uniform};
    let (op, signature) = match name {
        "fabs" => (Abs, Uniform(1)),
        "copysign" => (CopySign, Uniform(2)),
        "sqrt" => (Sqrt, Uniform(1)),
        "fma" => (Fma, Uniform(3)),
        "fmuladd" => (MulAdd, Uniform(3)),
        "minnum" | "fmin" => (Min(OnNan::IgnoreQuiet), Uniform(2)),
        "maxnum" | "fmax" => (Max(OnNan::IgnoreQuiet), Uniform(2)),
        "minimum" | "fminimum" => (Min(OnNan::Propagate), Uniform(2)),
        "maximum" | "fmaximum" => (Max(OnNan::Propagate), Uniform(2)),
        "minimumnum" | "fminimumnum" => (Min(OnNan::Ignore), Uniform(2)),
        "maximumnum" | "fmaximumnum" => (Max(OnNan::Ignore), Uniform(2)),
        "floor" => (Integral(Rounding::Down), Uniform(1)),
        "ceil" => (Integral(Rounding::Up), Uniform(1)),
        "trunc" => (Integral(Rounding::TowardZero), Uniform(1)),
        "round" => (Integral(Rounding::NearestAway), Uniform(1)),
        "rint" | "nearbyint" | "roundeven" => (Integral(Rounding::NearestEven), Uniform(1)),
        "canonicalize" => (Canonicalize, Uniform(1)),
        "is.fpclass" => (IsClass(0), Class),
        "ldexp" => (Ldexp, Signature::Ldexp),
        "fptosi.sat" => (ToIntSaturating(Sign::Signed), ToInteger(1)),
        "fptoui.sat" => (ToIntSaturating(Sign::Unsigned), ToInteger(1)),
        "frexp" => return Some((Op::Pair(Box::new([Op::Float(Fraction), Op::Float(Exponent)])), Frexp)),
        _ => return None,
    };
    Some((Op::Float(op), signature))
}

/// The operation, its signature and the shape of its first operand's elements.
fn intrinsic(name: &str) -> Option<(Op, Signature, Shape)> {
    let Some(folded) =
        name.trim_start_matches("experimental.").trim_start_matches("vector.").strip_prefix("reduce.")
    else {
        let integer = integer_intrinsic(name).map(|(op, signature)| (op, signature, INT));
        return integer.or_else(|| float_intrinsic(name).map(|(op, signature)| (op, signature, FLOAT)));
    };
    let (op, element) = match folded {
        "add" | "mul" | "and" | "or" | "xor" => (Op::Binary(named(&Binary::NAMED, folded)?), INT),
        "fadd" => (Op::Float(FloatOp::Add), FLOAT),
        "fmul" => (Op::Float(FloatOp::Mul), FLOAT),
        _ if folded.contains("min") || folded.contains("max") => {
            intrinsic(folded).map(|(op, _, element)| (op, element))?
        }
        _ => return None,
    };
    Some((Op::Reduce(Box::new(op)), Signature::Reduction(folded == "fadd" || folded == "fmul"), element))
}

/// The intrinsic that LLVM knows by this name. Opcodes have further spellings.
pub(super) fn called(name: &str) -> Option<(Op, Signature, Shape)> {
    const FOLDS: &str = "add mul and or xor smin smax umin umax fmin fmax";
    let stem = unmangled(name);
    let exists = match stem.split_once("reduce.") {
        Some(("vector.", fold)) => is_among(fold, FOLDS) || is_among(fold, "fadd fmul fminimum fmaximum"),
        Some((prefix, fold)) => prefix == "experimental.vector." && is_among(fold, FOLDS),
        None if stem == "assume" => name == stem,
        None => {
            !stem.starts_with("fmin")
                && !stem.starts_with("fmax")
                && stem.ends_with(".overflow") == stem.contains(".with.o")
        }
    };
    intrinsic(stem).filter(|_| exists)
}

/// Drops the suffixes that name types, as in `ctpop.v2i8`.
pub(super) fn unmangled(mut name: &str) -> &str {
    while let Some((stem, suffix)) = name.rsplit_once('.')
        && suffix.ends_with(|c: char| c.is_ascii_digit())
    {
        name = stem;
    }
    name
}

impl Parser<'_> {
    pub(super) fn intrinsic_opcode(&mut self, opcode: &str, start: Span) -> Parsed<Expr> {
        let Some(known) = intrinsic(&opcode.replace('_', ".")) else {
            return Err(match opcode.contains("_fix") || ["ffs", "phi"].contains(&opcode) {
                true => Problem::Unsupported(format!("`{opcode}` in a rule"), start),
                false => Problem::invalid(start, format!("there is no instruction `{opcode}`")),
            });
        };
        // Alive2 writes the type of a three-way comparison's result first.
        let (first, is_three_way) = (self.annotation()?, matches!(known.0, Op::ThreeWay(_)));
        let leading = (is_three_way && self.at_type()).then_some(first);
        let mut args = vec![if leading.is_some() { self.typed_operand()? } else { self.operand(first)? }];
        while self.cursor.eat(",") {
            args.push(self.typed_operand()?);
        }
        let ty = if self.cursor.eat("to") {
            self.parse_type()?
        } else {
            leading.unwrap_or_else(|| self.types.unknown())
        };
        // Alive2's `frexp` gives an `i32` exponent.
        if known.1 == Signature::Frexp && self.types.shape(ty) == Shape::Unknown {
            let (exponent, _) = self.lanewise(args[0].ty, Shape::Int(Some(32)), start);
            self.types.require(ty, Shape::Struct(vec![args[0].ty, exponent], Identity::default()), start)?;
        }
        self.intrinsic(known, args, ty, start)
    }

    fn immediate(&mut self, arg: Option<Expr>, bits: u32) -> Parsed<u32> {
        let arg = arg.expect("the operands were counted");
        self.types.require(arg.ty, Shape::Int(Some(bits)), arg.span)?;
        match arg.op() {
            Some(Op::Int(value)) => Ok(value & (u32::MAX >> (32 - bits))),
            _ => Err(Problem::invalid(arg.span, "this operand must be a literal")),
        }
    }

    pub(super) fn intrinsic(
        &mut self,
        (mut op, signature, element): (Op, Signature, Shape),
        mut args: Vec<Expr>,
        ty: TypeVar,
        start: Span,
    ) -> Parsed<Expr> {
        use Signature::*;
        let span = self.cursor.since(start);
        let arity = match signature {
            Uniform(arity) | ToInteger(arity) => arity,
            Reduction(false) | Frexp | Assume => 1,
            Expect(has_probability) => 2 + usize::from(has_probability),
            _ => 2,
        };
        if args.len() != arity {
            return Err(Problem::invalid(
                span,
                format!("this intrinsic takes {arity} operands, not {}", args.len()),
            ));
        }
        let (first, mut flags) = (args[0].ty, Flags::NONE);
        let element = self.types.element(first, element, args[0].span);
        if matches!(signature, Uniform(_) | ToInteger(_) | WithOverflow) {
            args.iter().try_for_each(|arg| self.types.unify(first, arg.ty, arg.span))?;
        }
        let result = match signature {
            Uniform(_) => first,
            Expect(has_probability) => {
                if let Some(probability) = args.pop_if(|_| has_probability) {
                    self.types.require(probability.ty, Shape::Float(Some(FloatType::DOUBLE)), span)?;
                    if !matches!(probability.op(), Some(Op::Real(_))) {
                        return Err(Problem::invalid(probability.span, "this operand must be a literal"));
                    }
                }
                self.types.unify(first, args[1].ty, args[1].span)?;
                args.pop_if(|expected| expected.args.is_empty() && expected.register().is_none());
                first
            }
            Strictness => {
                flags = if self.immediate(args.pop(), 1)? == 1 { Flags::STRICT } else { flags };
                first
            }
            WithOverflow | Frexp => {
                let (second, _) = self.lanewise(first, if signature == Frexp { INT } else { BOOL }, span);
                self.types.fresh(Shape::Struct(vec![first, second], Identity::default()))
            }
            ToInteger(_) => {
                let (result, integer) = self.lanewise(first, INT, span);
                if let Op::ThreeWay(_) = op {
                    let bool = self.bool();
                    self.types.need(Need::Narrower(bool, integer), span);
                }
                result
            }
            Reduction(_) => {
                let (_, lane) = self.vector(&args[arity - 1])?;
                self.types.unify(element, lane, span)?;
                if arity == 2 {
                    self.types.unify(lane, first, span)?;
                }
                lane
            }
            Class => {
                let classes @ ..1024 = self.immediate(args.pop(), 32)? else {
                    return Err(Problem::invalid(span, "there are only ten classes of floats"));
                };
                op = Op::Float(FloatOp::IsClass(classes));
                self.lanewise(first, BOOL, span).0
            }
            Ldexp => {
                let (exponent, _) = self.lanewise(first, INT, span);
                self.types.unify(exponent, args[1].ty, args[1].span)?;
                first
            }
            Assume => {
                self.types.require(first, BOOL, span)?;
                args = vec![self.wrap(Op::NoUndef, args.remove(0))];
                self.types.fresh(Shape::Void)
            }
        };
        if op == Op::ByteSwap {
            self.types.need(Need::EvenBytes(element), span);
        }
        self.types.unify(result, ty, span)?;
        Ok(Expr { flags, ..self.apply(op, args, result, start) })
    }
}
