//! What LLVM's verifier asks beyond the rules of typing. A compiler's output always passes, so only those who read
//! IR that people write need to ask.

mod attributes;
mod calls;
mod dominance;
mod metadata;

use rustc_hash::FxHashSet;

pub use self::metadata::ranges;
use crate::{GlobalId, GlobalKind, Header, Module, Operation, Parsed, Problem};

/// Finds the first error outside the definitions of functions. An item that is not supported is passed over.
pub fn items(module: &Module) -> Parsed<()> {
    let mut problems = module.item_problems();
    for (id, global) in module.globals.iter_enumerated() {
        let outcome = match global.kind {
            GlobalKind::Function if global.is_defined => {
                require(!is_intrinsic(module, id), global.span, "an intrinsic cannot have a body")
            }
            GlobalKind::Function => module.header(id).and_then(|declared| header(module, id, declared)),
            _ => module.variable(id).and_then(|variable| metadata::on_global(module, &variable.attachments)),
        };
        problems.extend(outcome.err().map(|problem| (global.span.start, problem)));
    }
    let errors = problems.into_iter().filter(|found| matches!(found.1, Problem::Invalid(_)));
    errors.min_by_key(|found| found.0).map_or(Ok(()), |found| Err(found.1))
}

/// Finds the first problem of a function that the module defines, also in the blocks that nothing reaches.
pub fn function(module: &Module, id: GlobalId) -> Parsed<()> {
    header(module, id, module.header(id)?)?;
    let body = module.body(id)?;
    for instruction in &body.instructions {
        if let Operation::Call(call) = &instruction.operation {
            calls::call(module, instruction, call)?;
        }
        metadata::on_instruction(module, instruction)?;
    }
    dominance::check(body)
}

fn require(holds: bool, span: quod_report::Span, rule: &str) -> Parsed<()> {
    if holds { Ok(()) } else { Err(Problem::invalid(span, rule)) }
}

fn is_intrinsic(module: &Module, id: GlobalId) -> bool {
    module.globals[id].name.starts_with("llvm.")
}

fn header(module: &Module, id: GlobalId, header: &Header) -> Parsed<()> {
    let result = &header.signature.result;
    attributes::of_result(&header.result, result)?;
    let (mut names, mut next_number, mut is_returned) = (FxHashSet::default(), 0, false);
    for (parameter, ty) in header.parameters.iter().zip(&header.signature.parameters) {
        attributes::of_value(&parameter.attributes, ty)?;
        let is_plain = !parameter.attributes.has("immarg") && *ty != crate::Type::Metadata;
        require(
            is_plain || is_intrinsic(module, id),
            parameter.span,
            "only an intrinsic has such a parameter",
        )?;
        if let Some(returned) = parameter.attributes.get("returned") {
            let is_first = !std::mem::replace(&mut is_returned, true);
            require(is_first, returned.span, "only one parameter can be `returned`")?;
            let are_vectors = ty.lanes().and(result.lanes()).is_some();
            let fits = ty == result || are_vectors && module.layout.bits(ty) == module.layout.bits(result);
            require(fits, returned.span, "the result has another type")?;
        }
        let is_new = match parameter.name.as_deref().map_or(Ok(next_number), str::parse::<u64>) {
            Ok(number) => number >= std::mem::replace(&mut next_number, number.saturating_add(1)),
            Err(_) => names.insert(&parameter.name),
        };
        require(is_new, parameter.span, "an earlier parameter has this name, or a higher number")?;
    }
    if let Some(builtin) = header.attributes.get("builtin") {
        return require(false, builtin.span, "only a call can be `builtin`");
    }
    attributes::of_function(&header.attributes)?;
    metadata::on_global(module, &header.attachments)
}
