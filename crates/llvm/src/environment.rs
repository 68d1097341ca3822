//! The floating-point environment: what a function does with denormals, and the operations that name a rounding mode.

use crate::intrinsic::unmangled;
use crate::op::{FloatOp, Orders, Rounding, Sign, named};
use crate::{Argument, Attributes, FloatType, Instruction, Metadata, Operand, Type, Value};

/// What becomes of a denormal number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flush {
    /// It stays.
    Never,
    /// It is a zero of its sign.
    KeepingSign,
    /// It is +0.
    ToPositive,
}

/// How a function treats the denormals of one format.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Denormals {
    /// A result may be flushed.
    pub output: Flush,
    /// An operand must be.
    pub input: Flush,
}

impl Denormals {
    /// `None` if a mode is `dynamic`, or is not known.
    pub fn of(attributes: &Attributes, format: FloatType) -> Option<Denormals> {
        let is_single = format == FloatType::FLOAT;
        let modes = match attributes.get("denormal_fpenv").map(|one| &one.argument) {
            // This is how LLVM 23 writes both strings.
            Some(Argument::Text(text)) => {
                let (general, single) = text.split_once("float:").unwrap_or((text, ""));
                Some(if is_single && !single.is_empty() { single } else { general })
            }
            _ => {
                let own = attributes.string("denormal-fp-math-f32").filter(|_| is_single);
                own.or(attributes.string("denormal-fp-math"))
            }
        };
        let flush = |mode: &str| match mode.trim() {
            "" | "ieee" => Some(Flush::Never),
            "preserve-sign" | "preservesign" => Some(Flush::KeepingSign),
            "positive-zero" | "positivezero" => Some(Flush::ToPositive),
            _ => None,
        };
        let modes = modes.unwrap_or_default().trim_end_matches([',', ' ']);
        let (output, input) = modes.split_once([',', '|']).unwrap_or((modes, modes));
        Some(Denormals { output: flush(output)?, input: flush(input)? })
    }
}

impl FloatOp {
    /// Whether it only looks at bits, so that no mode bears on it.
    pub fn is_bitwise(self) -> bool {
        matches!(self, FloatOp::Neg | FloatOp::Abs | FloatOp::CopySign | FloatOp::IsClass(_))
    }
}

/// A call of `llvm.experimental.constrained.*`.
#[derive(Clone, Copy)]
pub struct Constrained {
    /// What it computes.
    pub op: FloatOp,
    /// How many of its operands are values.
    pub count: usize,
    /// The mode that it says is in force. It rounds in whichever is.
    pub rounding: Option<Rounding>,
    /// Whether the program may look at the exceptions that it raises.
    pub raises: bool,
}

impl Rounding {
    /// Each mode, with the name that a constrained operation gives it.
    pub const NAMED: [(&str, Rounding); 5] = [
        ("round.tonearest", Rounding::NearestEven),
        ("round.tonearestaway", Rounding::NearestAway),
        ("round.upward", Rounding::Up),
        ("round.downward", Rounding::Down),
        ("round.towardzero", Rounding::TowardZero),
    ];
}

fn text(operand: &Operand) -> Option<&str> {
    match &operand.value {
        Value::Metadata(metadata) if let Metadata::String(text) = &**metadata => Some(text),
        _ => None,
    }
}

impl Constrained {
    /// `name` is without `llvm.`. `None` if it is no such call that is modelled.
    pub fn of(name: &str, call: &Instruction) -> Option<Constrained> {
        use FloatOp::*;
        let stem = unmangled(name.strip_prefix("experimental.constrained.")?);
        let operands = &call.operands[..call.operands.len() - 1];
        let (values, notes) = operands.split_at(operands.iter().position(|one| one.ty == Type::Metadata)?);
        let notes: Vec<&str> = notes.iter().map(text).collect::<Option<_>>()?;
        let (op, count, rounds) = match stem {
            "fadd" => (Add, 2, true),
            "fsub" => (Sub, 2, true),
            "fmul" => (Mul, 2, true),
            "fdiv" => (Div, 2, true),
            "frem" => (Rem, 2, true),
            "fma" => (Fma, 3, true),
            "sqrt" => (Sqrt, 1, true),
            "fptrunc" => (Truncate, 1, true),
            "fpext" => (Extend, 1, false),
            "sitofp" => (FromInt(Sign::Signed), 1, true),
            "uitofp" => (FromInt(Sign::Unsigned), 1, true),
            "fptosi" => (ToInt(Sign::Signed), 1, false),
            "fptoui" => (ToInt(Sign::Unsigned), 1, false),
            "floor" => (Integral(Rounding::Down), 1, false),
            "ceil" => (Integral(Rounding::Up), 1, false),
            "trunc" => (Integral(Rounding::TowardZero), 1, false),
            "round" => (Integral(Rounding::NearestAway), 1, false),
            "roundeven" => (Integral(Rounding::NearestEven), 1, false),
            "fcmp" | "fcmps" => (
                Compare(Orders(Orders::FCMP.iter().position(|name| Some(name) == notes.first())? as u8)),
                2,
                false,
            ),
            _ => return None,
        };
        let rounding = match (rounds, &notes[usize::from(matches!(op, Compare(_)))..]) {
            (false, [_]) | (true, ["round.dynamic", _]) => None,
            (true, [mode, _]) => Some(named(&Rounding::NAMED, mode)?),
            _ => return None,
        };
        let (from, to) = (&values.first()?.ty, &call.ty);
        let is_float = |ty: &Type| matches!(ty.scalar(), Type::Float(_));
        let suits = match op {
            FromInt(_) => from.is_integral() && is_float(to),
            ToInt(_) => is_float(from) && to.is_integral(),
            Compare(_) => is_float(from) && *to.scalar() == Type::BOOL,
            Truncate | Extend => is_float(from) && is_float(to),
            _ => is_float(from) && from == to,
        };
        let are_alike = values.len() == count && values.iter().all(|one| one.ty == *from);
        let raises = notes.last() != Some(&"fpexcept.ignore");
        (suits && are_alike && from.lanes() == to.lanes()).then_some(Constrained {
            op,
            count,
            rounding,
            raises,
        })
    }
}
