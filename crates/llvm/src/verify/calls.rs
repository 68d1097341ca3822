//! Calls. Only the signatures of the intrinsics that compute values, or do nothing, are known.

use super::{attributes, require};
use crate::intrinsic::{Form, called};
use crate::{Call, Instruction, Module, Parsed, Type, Value};

pub fn call(module: &Module, instruction: &Instruction, call: &Call) -> Parsed<()> {
    let (span, signature) = (instruction.span, &call.signature);
    let (callee, arguments) = instruction.operands.split_last().expect("a call has a callee");
    attributes::of_result(&call.result, &instruction.ty)?;
    for (written, argument) in call.arguments.iter().zip(arguments) {
        attributes::of_value(written, &argument.ty)?;
    }
    attributes::of_function(&call.attributes)?;
    let Value::Global(callee) = callee.value else { return Ok(()) };
    let name = module.globals[callee].name.strip_prefix("llvm.").unwrap_or_default();
    let pure = called(name);
    let fits = match (&pure, name) {
        (Some(pure), _) => pure.fits(signature),
        (None, "donothing" | "fake.use") => {
            signature.result == Type::Void
                && signature.parameters.is_empty()
                && signature.variadic == (name == "fake.use")
        }
        _ => return Ok(()),
    };
    require(fits, span, "this intrinsic does not have this type")?;
    if !module.globals[callee].is_implicit {
        require(
            module.header(callee)?.signature == *signature,
            span,
            "this intrinsic is declared with another type",
        )?;
    }
    let form = pure.as_ref().map(|pure| pure.form);
    let immediate = arguments.last().filter(|_| pure.is_some_and(|pure| pure.has_immediate()));
    if let Some(immediate) = immediate {
        require(immediate.literal().is_some(), span, "the last operand must be a literal")?;
        let has_classes = form != Some(Form::Class) || immediate.literal() < Some(1 << 10);
        require(has_classes, span, "there are only ten classes of floats")?;
    }
    let others = &call.arguments[..arguments.len() - usize::from(immediate.is_some())];
    if let Some(stray) = others.iter().find_map(|written| written.get("immarg")) {
        return require(false, stray.span, "this operand is no `immarg`");
    }
    let is_sound = |(tag, operands): &crate::Bundle| {
        **tag != *"noundef" || operands.len() == 1 && arguments[0].literal() == Some(1)
    };
    let are_sound = form != Some(Form::Assume) || call.bundles.iter().all(is_sound);
    require(are_sound, span, "\"noundef\" takes one operand, and comes on `assume(i1 true)`")
}
