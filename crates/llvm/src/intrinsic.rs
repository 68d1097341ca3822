//! The intrinsics that are functions of their operands alone.

use crate::op::{Binary, FloatOp, OnNan, Op, Rounding, Sign, named};
use crate::{FloatType, Signature, Type, is_among};

/// The intrinsics that tell the optimiser, a debugger or the processor something, and give no value.
pub const HINTS: &str =
    "experimental.noalias.scope.decl donothing sideeffect prefetch fake.use var.annotation
    invariant.end pseudoprobe va_end x86.sse2.pause aarch64.isb";
/// Those that give their first argument.
pub const IDENTITIES: &str =
    "threadlocal.address launder.invariant.group strip.invariant.group ptr.annotation annotation
    ssa.copy";

/// One such intrinsic.
#[derive(Clone)]
pub struct Pure {
    /// What it computes.
    pub op: Op,
    /// What it takes and gives.
    pub form: Form,
    /// Whether its first operand holds floats, and not integers.
    pub on_floats: bool,
}

/// The operands and the result of an intrinsic.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// So many operands of the result's type.
    Uniform(usize),
    /// One operand, and a literal that makes the worst input poison.
    Strictness,
    /// Two operands, and a result with a flag beside it.
    WithOverflow,
    /// So many operands of one type, and an integer result of any width.
    ToInteger(usize),
    /// Whether a start value comes first.
    Reduction(bool),
    /// A float, and a literal mask of classes.
    Class,
    /// A float and an integer.
    Ldexp,
    /// A float, and a result with an integer beside it.
    Frexp,
    /// A condition, and no result.
    Assume,
    /// Whether a probability comes last.
    Expect(bool),
}

fn integer_intrinsic(name: &str) -> Option<(Op, Form)> {
    use Form::*;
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

fn float_intrinsic(name: &str) -> Option<(Op, Form)> {
    use FloatOp::*;
    use Form::{Class, Frexp, ToInteger, Uniform};
    let (op, form) = match name {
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
        "ldexp" => (Ldexp, Form::Ldexp),
        "fptosi.sat" => (ToIntSaturating(Sign::Signed), ToInteger(1)),
        "fptoui.sat" => (ToIntSaturating(Sign::Unsigned), ToInteger(1)),
        "frexp" => return Some((Op::Pair(Box::new([Op::Float(Fraction), Op::Float(Exponent)])), Frexp)),
        _ => return None,
    };
    Some((Op::Float(op), form))
}

/// The intrinsic with this stem, under any of the spellings that rules have for it.
pub fn spelt(name: &str) -> Option<Pure> {
    let Some(folded) =
        name.trim_start_matches("experimental.").trim_start_matches("vector.").strip_prefix("reduce.")
    else {
        let integer = integer_intrinsic(name).map(|(op, form)| Pure { op, form, on_floats: false });
        return integer
            .or_else(|| float_intrinsic(name).map(|(op, form)| Pure { op, form, on_floats: true }));
    };
    let (op, on_floats) = match folded {
        "add" | "mul" | "and" | "or" | "xor" => (Op::Binary(named(&Binary::NAMED, folded)?), false),
        "fadd" => (Op::Float(FloatOp::Add), true),
        "fmul" => (Op::Float(FloatOp::Mul), true),
        _ if folded.contains("min") || folded.contains("max") => {
            spelt(folded).map(|pure| (pure.op, pure.on_floats))?
        }
        _ => return None,
    };
    Some(Pure {
        op: Op::Reduce(Box::new(op)),
        form: Form::Reduction(folded == "fadd" || folded == "fmul"),
        on_floats,
    })
}

/// The intrinsic that LLVM knows by this name. Opcodes have further spellings.
pub fn called(name: &str) -> Option<Pure> {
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
    spelt(stem).filter(|_| exists)
}

/// Whether this is the old spelling of `llvm.ctlz` or `llvm.cttz`, to which LLVM adds `i1 false`.
pub(crate) fn lacks_strictness(symbol: &str, operands: usize) -> bool {
    operands == 1 && (symbol.starts_with("llvm.ctlz.") || symbol.starts_with("llvm.cttz."))
}

/// Drops the suffixes that name types, as in `ctpop.v2i8`.
pub fn unmangled(mut name: &str) -> &str {
    while let Some((stem, suffix)) = name.rsplit_once('.')
        && suffix.ends_with(|c: char| c.is_ascii_digit())
    {
        name = stem;
    }
    name
}

impl Pure {
    /// Whether its last operand must be a literal.
    pub fn has_immediate(&self) -> bool {
        matches!(self.form, Form::Strictness | Form::Class | Form::Expect(true))
    }

    /// Whether it can have this type.
    pub fn fits(&self, signature: &Signature) -> bool {
        let (result, parameters) = (&signature.result, &signature.parameters[..]);
        let Some(first) = parameters.first().filter(|_| !signature.variadic) else { return false };
        let are_alike = |count| parameters.len() == count && parameters.iter().all(|ty| ty == first);
        let is_lanewise_integer = |ty: &Type| ty.is_integral() && ty.lanes() == first.lanes();
        let is_plain =
            matches!(result, Type::Struct(it) if it.name.is_none() && !it.packed && it.fields.len() == 2);
        let pair = result.member(0).zip(result.member(1)).filter(|_| is_plain);
        let has_form = match (self.form, &parameters[1..]) {
            (Form::Uniform(_), _)
                if self.op == Op::ByteSwap
                    && !matches!(first.scalar(), Type::Int(bits) if bits % 16 == 0) =>
            {
                false
            }
            (Form::Uniform(count), _) => are_alike(count) && result == first,
            (Form::Strictness, [Type::Int(1)]) => result == first,
            (Form::WithOverflow, _) => are_alike(2) && pair == Some((first, &first.with_element(Type::BOOL))),
            (Form::ToInteger(_), _)
                if matches!(self.op, Op::ThreeWay(_)) && *result.scalar() == Type::BOOL =>
            {
                false
            }
            (Form::ToInteger(count), _) => are_alike(count) && is_lanewise_integer(result),
            (Form::Reduction(false), []) => first.lanes().is_some() && result == first.scalar(),
            (Form::Reduction(true), [lanes]) => {
                lanes.lanes().is_some() && lanes.scalar() == first && result == first
            }
            (Form::Class, [Type::Int(32)]) => *result == first.with_element(Type::BOOL),
            (Form::Ldexp, [power]) => result == first && is_lanewise_integer(power),
            (Form::Frexp, []) => {
                pair.is_some_and(|(fraction, power)| fraction == first && is_lanewise_integer(power))
            }
            (Form::Assume, []) => *first == Type::BOOL && *result == Type::Void,
            (Form::Expect(false), [expected])
            | (Form::Expect(true), [expected, Type::Float(FloatType::DOUBLE)]) => {
                expected == first && result == first
            }
            _ => false,
        };
        has_form && if self.on_floats { first.is_floating() } else { first.is_integral() }
    }
}
