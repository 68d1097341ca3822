//! Where each kind of metadata may be attached, and what its node must hold.

use dashu::integer::{IBig, UBig};

use crate::op::Op;
use crate::semantics::integer::{signed, wrap};
use crate::{
    Attachment, Instruction, Metadata, Module, Operation, Parsed, PointerCast, Problem, Type, Value,
};

fn invalid<T>(attachment: &Attachment, why: &str) -> Parsed<T> {
    Err(Problem::invalid(attachment.span, format!("`!{}` {why}", attachment.kind)))
}

/// Only a tuple has any.
fn operands<'m>(module: &'m Module, attachment: &'m Attachment) -> Vec<&'m Metadata> {
    let tuple = module.node(&attachment.node).filter(|node| node.kind.is_empty());
    tuple.map(|node| node.operands().collect()).unwrap_or_default()
}

fn integer(operand: &Metadata) -> Option<(u32, IBig)> {
    let Metadata::Value(operand) = operand else { return None };
    match (&operand.ty, &operand.value) {
        (&Type::Int(width), Value::Bits(bits)) => Some((width, signed(&(*bits).into(), width))),
        (&Type::Int(width), Value::Wide(bits)) => Some((width, signed(bits, width))),
        _ => None,
    }
}

pub fn on_global(module: &Module, attachments: &[Attachment]) -> Parsed<()> {
    attachments.iter().try_for_each(|attachment| contents(module, attachment, None))
}

pub fn on_instruction(module: &Module, instruction: &Instruction) -> Parsed<()> {
    use Operation::{Call, Cast, CompareExchange, Load, Store, Update, VaArg};
    for attachment in &instruction.attachments {
        let applies = match (&*attachment.kind, &instruction.operation) {
            ("range", Load(_) | Call(_)) => ranges(module, attachment, &instruction.ty).map(|_| true)?,
            ("tbaa", Load(_) | Store(_) | Call(_) | VaArg | Update(..) | CompareExchange(_))
            | ("dereferenceable" | "dereferenceable_or_null", Load(_) | Cast(PointerCast::FromInteger))
            | ("nonnull" | "align", Load(_))
            | ("invariant.group", Load(_) | Store(_)) => true,
            (
                "range"
                | "tbaa"
                | "dereferenceable"
                | "dereferenceable_or_null"
                | "nonnull"
                | "align"
                | "invariant.group",
                _,
            ) => false,
            _ => true,
        };
        if !applies {
            return invalid(attachment, "does not apply here");
        }
        contents(module, attachment, Some(&instruction.operation))?;
    }
    Ok(())
}

/// `subject` is `None` for a function or a variable.
fn contents(module: &Module, attachment: &Attachment, subject: Option<&Operation>) -> Parsed<()> {
    match &*attachment.kind {
        "prof" if !is_profile(&operands(module, attachment), subject) => {
            invalid(attachment, "has operands that do not fit here")
        }
        "annotation" if operands(module, attachment).is_empty() => invalid(attachment, "needs an operand"),
        _ => Ok(()),
    }
}

fn is_profile(operands: &[&Metadata], subject: Option<&Operation>) -> bool {
    let text = |index: usize| match operands.get(index) {
        Some(Metadata::String(text)) => Some(&**text),
        _ => None,
    };
    // How many weights it takes.
    let ways = match subject {
        None => 0..0,
        Some(Operation::Call(call)) => 1..2 + usize::from(call.continuations.is_some()),
        Some(Operation::Compute(Op::Select)) => 2..3,
        Some(other) => match other.successors().map_or(0, <[_]>::len) {
            0 => return false,
            count => count..count + 1,
        },
    };
    match text(0) {
        Some("unknown") => operands.len() == 2 && text(1).is_some(),
        Some("VP") => matches!(subject, Some(Operation::Call(_))) && operands.len() > 2,
        Some("function_entry_count" | "synthetic_function_entry_count") => {
            subject.is_none() && operands.get(1).is_some_and(|count| integer(count).is_some())
        }
        Some("branch_weights") => {
            let weights = &operands[1 + usize::from(text(1) == Some("expected"))..];
            ways.contains(&weights.len()) && weights.iter().all(|weight| integer(weight).is_some())
        }
        _ => false,
    }
}

/// The wrapping, half-open ranges of a `!range` on a value of this type, with signed bounds.
pub fn ranges(module: &Module, attachment: &Attachment, ty: &Type) -> Parsed<Vec<(IBig, IBig)>> {
    let &Type::Int(bits) = ty.scalar() else { return invalid(attachment, "needs a result of integers") };
    let bound = |operand| integer(operand).filter(|found| found.0 == bits).map(|found| found.1);
    let pair = |pair: &[_]| bound(pair[0]).zip(bound(*pair.get(1)?));
    let ranges: Option<Vec<_>> = operands(module, attachment).chunks(2).map(pair).collect();
    let Some(ranges) = ranges.filter(|ranges| !ranges.is_empty()) else {
        return invalid(attachment, "holds pairs of integers of the result's type");
    };
    let size = |low: &IBig, high: &IBig| wrap(high - low, bits);
    let reaches = |(low, high): &(IBig, IBig), other: &(IBig, IBig)| size(low, &other.0) <= size(low, high);
    let touch = |a, b| reaches(a, b) || reaches(b, a);
    if ranges.iter().any(|(low, high)| size(low, high) == UBig::ZERO)
        || ranges.windows(2).any(|pair| pair[0].0 >= pair[1].0 || touch(&pair[0], &pair[1]))
        || ranges.len() > 2 && touch(&ranges[0], &ranges[ranges.len() - 1])
    {
        return invalid(attachment, "holds ranges that are in order, apart and not empty");
    }
    Ok(ranges)
}
