//! The types of LLVM IR that a rewrite can have.

use quod_llvm::{Module, Parsed};
use quod_report::Span;

use super::unsupported;
use crate::types::{MAX_INT_BITS, MAX_LANES, Type};

const MAX_DEPTH: usize = 200;

/// `span` is where a refusal points.
pub fn convert(module: &Module, ty: &quod_llvm::Type, span: Span) -> Parsed<Type> {
    sized(module, ty, 0, span).map(|(ty, _)| ty)
}

/// With the number of its lanes, where an empty member counts as one.
fn sized(module: &Module, ty: &quod_llvm::Type, depth: usize, span: Span) -> Parsed<(Type, u64)> {
    use quod_llvm::Type::*;
    let bounded = |lanes: u64| match lanes {
        ..=MAX_LANES => Ok(lanes),
        _ => unsupported(format!("a type of more than {MAX_LANES} elements"), span),
    };
    Ok(match ty {
        _ if depth > MAX_DEPTH => {
            return unsupported(format!("a type nested more than {MAX_DEPTH} deep"), span);
        }
        Void => (Type::Void, 0),
        Int(bits @ ..=MAX_INT_BITS) => (Type::Int(*bits), 1),
        Int(_) => return unsupported(format!("an integer of more than {MAX_INT_BITS} bits"), span),
        Float(format) => (Type::Float(*format), 1),
        Pointer(_) => return unsupported("the type `ptr`", span),
        Extended | Metadata => return unsupported(format!("the type `{ty}`"), span),
        Vector(sequence) | Array(sequence) => {
            let (element, lanes) = sized(module, &sequence.element, depth + 1, span)?;
            let lanes = bounded(sequence.length.max(1).saturating_mul(lanes))?;
            let make = if ty.is_aggregate() { Type::Array } else { Type::Vector };
            (make(sequence.length as u32, Box::new(element)), lanes)
        }
        Struct(structure) if module.is_opaque(structure) => return unsupported("the type `opaque`", span),
        Struct(structure) => {
            let (mut fields, mut total) = (vec![], 0);
            for (field, _) in &structure.fields {
                let (field, lanes) = sized(module, field, depth + 1, span)?;
                fields.push(field);
                total = bounded(total + lanes)?;
            }
            (Type::Struct(fields), total.max(1))
        }
    })
}
