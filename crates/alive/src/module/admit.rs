//! The closed list of what a function may hold. Each type, constant, instruction, convention and kind of metadata
//! is modelled, harmless for the reason given, or refused by name. Blocks that nothing reaches count too.

use quod_llvm::intrinsic::{called, unmangled};
use quod_llvm::op::{Flags, Op};
use quod_llvm::{
    Argument, Attachment, Attributes, Body, Call, GlobalId, Header, Instruction, Module, Operand, Operation,
    Parsed, PointerCast, Type, Value, is_among,
};
use quod_report::{Deadline, Span};

use super::attributes::{self, FunctionAttributes};
use super::{Defined, spelling, types, unsupported};

/// These only say where values are passed, so it is enough that both functions have the same.
const CONVENTIONS: &str = "ccc fastcc coldcc tailcc swiftcc swifttailcc preserve_mostcc preserve_allcc
    preserve_nonecc cxx_fast_tlscc ghccc spir_func ptx_device win64cc x86_64_sysvcc x86_stdcallcc x86_fastcallcc
    x86_thiscallcc x86_vectorcallcc x86_regcallcc arm_apcscc arm_aapcscc arm_aapcs_vfpcc aarch64_vector_pcs
    riscv_vector_cc";
const HARMLESS_METADATA: [&str; 3] = [
    // They say where code came from.
    "dbg DIAssignID srcloc annotation",
    // They guide heuristics. Loops are refused, and so are the accesses that a group holds.
    "prof unpredictable llvm.loop llvm.access.group section_prefix",
    // They steer instrumentation, which a later pass adds.
    "nosanitize func_sanitize type kcfi_type",
];

pub fn function(&Defined { module, header, body, .. }: &Defined, deadline: &Deadline) -> Parsed<()> {
    signature(module, header)?;
    if header.personality.as_ref().is_some_and(|routine| !matches!(routine.value, Value::Global(_))) {
        return unsupported("a `personality` that is no plain name", header.span);
    }
    header.attachments.iter().try_for_each(metadata)?;
    for instruction in &body.instructions {
        deadline.check().map_err(quod_llvm::Problem::Expired)?;
        self::instruction(module, instruction)?;
    }
    returned(header, body)
}

/// Linkage, visibility and placement say who may call a function and where it lies, and nothing of what it computes.
fn signature(module: &Module, header: &Header) -> Parsed<()> {
    convention(&header.convention, header.span)?;
    types::convert(module, &header.signature.result, header.span)?;
    attributes::of_value(&header.result, &header.signature.result)?;
    for (parameter, ty) in header.parameters.iter().zip(&header.signature.parameters) {
        // A pointer is refused where it is used.
        if !matches!(ty, Type::Pointer(_)) {
            types::convert(module, ty, parameter.span)?;
        }
        attributes::of_value(&parameter.attributes, ty)?;
    }
    Ok(())
}

/// Refuses a calling convention that does more than say where values are passed.
pub fn convention(name: &str, span: Span) -> Parsed<()> {
    if is_among(name, CONVENTIONS) {
        Ok(())
    } else {
        unsupported(format!("the calling convention `{name}`"), span)
    }
}

/// Refuses a kind of metadata unless it has no bearing on what a function does.
pub fn metadata(Attachment { kind, span, .. }: &Attachment) -> Parsed<()> {
    let is_harmless = HARMLESS_METADATA.iter().any(|all| is_among(kind, all));
    if is_harmless { Ok(()) } else { unsupported(format!("the metadata `!{kind}`"), *span) }
}

fn returned(header: &Header, body: &Body) -> Parsed<()> {
    let promised = header.parameters.iter().position(|parameter| parameter.attributes.has("returned"));
    let Some(promised) = promised.filter(|_| !header.attributes.has("noreturn")) else { return Ok(()) };
    let mut exits = body.instructions.iter().filter(|exit| matches!(exit.operation, Operation::Return));
    let other = exits.find(|exit| exit.operands.iter().any(|value| value.local() != Some(promised.into())));
    other.map_or(Ok(()), |exit| {
        unsupported("`returned` on a parameter that is not returned as it is", exit.span)
    })
}

fn instruction(module: &Module, instruction: &Instruction) -> Parsed<()> {
    use Operation::*;
    let opcode = match &instruction.operation {
        Call(call) if call.continuations.is_none() => return self::call(module, instruction, call),
        // The last two are refused for their types.
        Compute(_)
        | Phi(_)
        | Return
        | Jump(_)
        | Branch(_)
        | Switch(_)
        | Unreachable
        | Cast(PointerCast::ToInteger | PointerCast::FromInteger) => {
            instruction.operands.iter().try_for_each(|one| operand(module, one, instruction.span))?;
            types::convert(module, &instruction.ty, instruction.span)?;
            return instruction.attachments.iter().try_for_each(metadata);
        }
        Cast(PointerCast::ToAddress) => "ptrtoaddr",
        Cast(PointerCast::AddressSpace) => "addrspacecast",
        Gep(_) => "getelementptr",
        Alloca { .. } => "alloca",
        Load(_) => "load",
        Store(_) => "store",
        Update(..) => "atomicrmw",
        CompareExchange(_) => "cmpxchg",
        Fence(_) => "fence",
        Call(_) => "invoke",
        VaArg => "va_arg",
        LandingPad { .. } => "landingpad",
        IndirectBranch(_) => "indirectbr",
        Resume => "resume",
    };
    unsupported(format!("the instruction `{opcode}`"), instruction.span)
}

fn operand(module: &Module, Operand { ty, value }: &Operand, span: Span) -> Parsed<()> {
    types::convert(module, ty, span)?;
    match value {
        Value::Local(_) | Value::Bits(_) | Value::Wide(_) | Value::Zero | Value::Undef | Value::Poison => {
            Ok(())
        }
        Value::Members(members) => members.iter().try_for_each(|member| operand(module, member, span)),
        Value::Splat(lane) => operand(module, lane, span),
        Value::Expression(cast)
            if matches!(cast.operation, Operation::Compute(Op::Bitcast | Op::Trunc))
                && cast.flags == Flags::NONE =>
        {
            operand(module, &cast.operands[0], span)
        }
        Value::Expression(other) => {
            let opcode =
                module.source.text[other.span.range()].split(|c: char| !c.is_ascii_alphabetic()).next();
            unsupported(format!("the constant expression `{}`", opcode.unwrap_or_default()), other.span)
        }
        Value::Bytes(_) => unsupported("the constant expression `c`", span),
        Value::Global(_) | Value::BlockAddress(_) | Value::Metadata(_) => {
            unreachable!("its type was refused")
        }
    }
}

/// `tail` and `notail` concern the caller's frame, which no modelled intrinsic touches.
fn call(module: &Module, instruction: &Instruction, call: &Call) -> Parsed<()> {
    const PLACE: &str = "a call";
    let (span, (callee, arguments)) =
        (instruction.span, instruction.operands.split_last().expect("it has a callee"));
    if call.marker == "musttail" {
        return unsupported("`musttail`", span);
    }
    let Value::Global(callee) = callee.value else {
        return unsupported("the call of a computed address or assembly", span);
    };
    let name = module.globals[callee].name.strip_prefix("llvm.").unwrap_or_default();
    let pure = called(name);
    if pure.is_none() && !is_among(name, "donothing fake.use") {
        return unsupported(format!("the call of {}", spelling('@', &module.globals[callee].name)), span);
    }
    convention(&call.convention, span)?;
    if *call.convention != *"ccc" {
        return refuse(&call.convention, PLACE, span);
    }
    let is_modelled = |word: &str| is_among(word, "noundef range nofpclass immarg");
    attributes::of_value(&call.result, &instruction.ty)
        .and_then(|()| only(&call.result, PLACE, is_modelled))?;
    types::convert(module, &instruction.ty, span)?;
    for (argument, written) in arguments.iter().zip(&call.arguments) {
        // `llvm.fake.use` keeps a parameter alive, and does not look at it.
        if !(matches!(argument.ty, Type::Pointer(_)) && argument.local().is_some() && written.0.is_empty()) {
            operand(module, argument, span)?;
        }
        attributes::of_value(written, &argument.ty).and_then(|()| only(written, PLACE, is_modelled))?;
    }
    // A literal that picks the operation must stay one.
    if let Some(written) = call.arguments.last().filter(|_| pure.is_some_and(|pure| pure.has_immediate())) {
        only(written, "an `immarg`", |word| is_among(word, "immarg noundef"))?;
    }
    if !module.globals[callee].is_implicit {
        declaration(module, callee, name, span)?;
    }
    only(&call.attributes, PLACE, |word| !is_among(word, "speculatable nocreateundeforpoison"))?;
    no_claims(module, &call.attributes, PLACE)?;
    for (tag, operands) in &call.bundles {
        if **tag != *"noundef" || name != "assume" {
            return unsupported(format!("the operand bundle \"{}\"", tag.escape_debug()), span);
        }
        operands.iter().try_for_each(|one| operand(module, one, span))?;
    }
    instruction.attachments.iter().filter(|one| *one.kind != *"range").try_for_each(metadata)
}

/// LLVM replaces the attributes of a declaration by the intrinsic's own. Any that claims more is refused, since its
/// author meant something by it.
fn declaration(module: &Module, callee: GlobalId, name: &str, call: Span) -> Parsed<()> {
    const PLACE: &str = "the declaration of an intrinsic";
    let header = module.header(callee)?;
    header.attachments.iter().try_for_each(metadata).and_then(|()| signature(module, header))?;
    if *header.convention != *"ccc" {
        return refuse(&header.convention, PLACE, call);
    }
    let is_sign = is_among(unmangled(name), "scmp ucmp")
        && matches!(header.result.get("range").map(|range| &range.argument), Some(Argument::Range(range))
            if (&range.1 + 1u8) == dashu::integer::UBig::ONE << range.0 as usize && range.2 == 2u8.into());
    only(&header.result, PLACE, |word| word == "range" && is_sign)?;
    for parameter in &header.parameters {
        only(&parameter.attributes, PLACE, |word| word == "immarg" || word == "noundef" && name == "assume")?;
    }
    no_claims(module, &header.attributes, PLACE)
}

fn refuse(word: &str, place: &str, span: Span) -> Parsed<()> {
    unsupported(format!("`{word}` on {place}"), span)
}

/// Refuses each keyword that `is_understood` does not accept.
fn only(attributes: &Attributes, place: &str, is_understood: impl Fn(&str) -> bool) -> Parsed<()> {
    let stranger = attributes.0.iter().find(|one| !one.name.is_empty() && !is_understood(one.name));
    stranger.map_or(Ok(()), |one| refuse(one.name, place, one.span))
}

/// Refuses the attributes of a function that would change what an intrinsic does.
fn no_claims(module: &Module, attributes: &Attributes, place: &str) -> Parsed<()> {
    only(attributes, place, |word| word != "noreturn")?;
    let sorted = FunctionAttributes::sort(module, attributes);
    if let Some(&(key, span)) = sorted.float_promises.first() {
        return refuse(&format!("\"{key}\""), place, span);
    }
    sorted.refused.or(sorted.float_mode).map_or(Ok(()), Err)
}
