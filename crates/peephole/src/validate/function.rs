//! One side of a pair, and the closed list of what it may hold. Whatever is not listed here is refused by name, here or
//! where it is run.

use quod_alive::module::{FunctionAttributes, harmless_metadata, known_convention};
use quod_llvm::{
    Attachment, Attributes, BlockId, Body, GlobalId, Header, Instruction, Metadata, Module, Operation,
    Parsed, Problem, Type, Value, is_among,
};
use quod_report::Span;

const MAX_LANES: u64 = 1024;
const MAX_BITS: u64 = 4096;

/// They say how a value is passed, so both sides must have them.
pub const ABI: &str =
    "zeroext signext noext inreg alignstack swiftself swiftasync byval byref sret nest elementtype";
const REFUSED_ON_VALUES: &str = "inalloca preallocated swifterror";
/// They are modelled where they may stand.
const METADATA: &str = "tbaa tbaa.struct alias.scope noalias range nonnull noundef align dereferenceable
    dereferenceable_or_null callees invariant.load";
/// They guide the back end, or speak of parallel loops, which `unmodelled` checks.
const HARMLESS_METADATA: &str =
    "nontemporal llvm.mem.parallel_loop_access heapallocsite irr_loop make.implicit";
/// They are modelled, or only restrain the optimiser.
const OF_CALLS: &str = "allocsize allockind builtin returns_twice strictfp";

pub struct Function<'m> {
    pub module: &'m Module,
    pub id: GlobalId,
    pub header: &'m Header,
    pub body: &'m Body,
    /// The blocks that the entry reaches, in reverse postorder.
    pub order: Vec<BlockId>,
}

pub fn unsupported<T>(what: impl Into<String>, span: Span) -> Parsed<T> {
    Err(Problem::Unsupported(what.into(), span))
}

pub fn attachment<'m>(instruction: &'m Instruction, kind: &str) -> Option<&'m Attachment> {
    instruction.attachments.iter().rfind(|one| *one.kind == *kind)
}

/// The scalars of a type, each with its offset in bits.
pub fn lanes<'t>(module: &Module, ty: &'t Type) -> Vec<(&'t Type, u64)> {
    fn add<'t>(module: &Module, ty: &'t Type, start: u64, found: &mut Vec<(&'t Type, u64)>) {
        let (sequence, stride) = match ty {
            Type::Void | Type::Metadata => return,
            Type::Struct(all) => {
                return all.fields.iter().for_each(|(ty, at)| add(module, ty, start + 8 * at, found));
            }
            Type::Vector(all) => (all, module.layout.bits(&all.element)),
            Type::Array(all) => (all, 8 * module.layout.stride(&all.element)),
            _ => return found.push((ty, start)),
        };
        (0..sequence.length).for_each(|index| add(module, &sequence.element, start + index * stride, found));
    }
    let mut found = vec![];
    add(module, ty, 0, &mut found);
    found
}

/// How many scalars a type has, where an empty member counts as one.
fn count_lanes(module: &Module, ty: &Type, span: Span) -> Parsed<u64> {
    let count = match ty {
        Type::Struct(all) => {
            all.fields.iter().map(|one| count_lanes(module, &one.0, span)).sum::<Parsed<u64>>()?
        }
        Type::Vector(all) | Type::Array(all) => {
            all.length.saturating_mul(count_lanes(module, &all.element, span)?)
        }
        Type::Pointer(space) if u64::from(module.layout.index_bits(*space)) != module.layout.bits(ty) => {
            return unsupported("a pointer that is wider than its index", span);
        }
        Type::Pointer(_) if !(8..=64).contains(&module.layout.bits(ty)) => {
            return unsupported("a pointer of fewer than 8 or more than 64 bits", span);
        }
        _ if module.layout.bits(ty) > MAX_BITS => {
            return unsupported(format!("an integer of more than {MAX_BITS} bits"), span);
        }
        _ => 1,
    };
    if count > MAX_LANES {
        unsupported(format!("a type of more than {MAX_LANES} elements"), span)
    } else {
        Ok(count.max(1))
    }
}

fn admit_values(attributes: &Attributes) -> Parsed<()> {
    let refused = attributes.0.iter().find(|one| is_among(one.name, REFUSED_ON_VALUES));
    refused.map_or(Ok(()), |one| unsupported(format!("the attribute `{}`", one.name), one.span))
}

impl<'m> Function<'m> {
    pub fn new(module: &'m Module, id: GlobalId) -> Parsed<Function<'m>> {
        let (header, body) = (module.header(id)?, module.body(id)?);
        Ok(Function { module, id, header, body, order: body.reverse_postorder() })
    }

    pub fn name(&self) -> &'m str {
        &self.module.globals[self.id].name
    }

    pub fn instructions(&self) -> impl Iterator<Item = &'m Instruction> {
        self.order.iter().flat_map(|&block| self.body.code(block))
    }

    /// Whether it has a pointer outside address space 0, where null may be the address of an object.
    pub fn has_other_spaces(&self) -> bool {
        fn is_in_type(ty: &Type) -> bool {
            match ty {
                Type::Struct(all) => all.fields.iter().any(|field| is_in_type(&field.0)),
                Type::Vector(all) | Type::Array(all) => is_in_type(&all.element),
                _ => matches!(ty, Type::Pointer(1..)),
            }
        }
        fn is_in(one: &Instruction) -> bool {
            is_in_type(&one.ty)
                || one.operands.iter().any(|operand| {
                    is_in_type(&operand.ty)
                        || matches!(&operand.value, Value::Expression(inner) if is_in(inner))
                })
        }
        self.header.signature.parameters.iter().any(is_in_type) || self.instructions().any(is_in)
    }

    /// The symbol that an instruction calls.
    pub fn callee(&self, instruction: &Instruction) -> Option<&'m str> {
        match (&instruction.operation, &instruction.operands.last()?.value) {
            (Operation::Call(_), Value::Global(id)) => Some(&self.module.globals[*id].name),
            _ => None,
        }
    }

    pub fn has_call_of(&self, symbol: &str) -> bool {
        self.instructions().any(|one| self.callee(one) == Some(symbol))
    }

    /// Whether an instruction calls a symbol that starts so.
    pub fn calls(&self, instruction: &Instruction, prefix: &str) -> bool {
        self.callee(instruction).is_some_and(|name| name.starts_with(prefix))
    }

    /// Whether a loop that goes round from this block must end, or else act on its environment.
    pub fn must_progress(&self, latch: BlockId) -> bool {
        ["mustprogress", "willreturn"].iter().any(|name| self.header.attributes.has(name))
            || self.loop_has(latch, "llvm.loop.mustprogress")
    }

    /// Whether the `!llvm.loop` of a block lists a property.
    pub fn loop_has(&self, latch: BlockId, wanted: &str) -> bool {
        let says_so = |property: &Metadata| {
            let first = self.module.node(property).and_then(|node| node.operands().next());
            matches!(first, Some(Metadata::String(name)) if &**name == wanted)
        };
        let properties = attachment(&self.body.instructions[self.body.blocks[latch].last], "llvm.loop");
        properties
            .and_then(|list| self.module.node(&list.node))
            .is_some_and(|list| list.operands().any(says_so))
    }

    pub fn admit(&self) -> Parsed<()> {
        let Function { module, header, .. } = *self;
        known_convention(&header.convention, header.span)?;
        count_lanes(module, &Type::POINTER, header.span)?;
        count_lanes(module, &header.signature.result, header.span)?;
        header
            .signature
            .parameters
            .iter()
            .try_for_each(|ty| count_lanes(module, ty, header.span).map(drop))?;
        header.parameters.iter().try_for_each(|parameter| admit_values(&parameter.attributes))?;
        self.admit_attributes(&header.attributes)?;
        header.attachments.iter().try_for_each(harmless_metadata)?;
        for instruction in self.instructions() {
            count_lanes(module, &instruction.ty, instruction.span)?;
            for operand in instruction.operands.iter().filter(|operand| operand.local().is_none()) {
                count_lanes(module, &operand.ty, instruction.span)?;
            }
            let is_listed =
                |one: &&Attachment| is_among(&one.kind, METADATA) || is_among(&one.kind, HARMLESS_METADATA);
            instruction.attachments.iter().filter(|one| !is_listed(one)).try_for_each(harmless_metadata)?;
            match &instruction.operation {
                Operation::Call(call) if call.assembly.is_some() => {
                    return unsupported("inline assembly", instruction.span);
                }
                Operation::Call(call) if call.marker == "musttail" => {
                    return unsupported("`musttail`", instruction.span);
                }
                Operation::Call(call) => {
                    call.arguments.iter().try_for_each(admit_values)?;
                    self.admit_attributes(&call.attributes)?;
                }
                Operation::IndirectBranch(_) => {
                    return unsupported("the instruction `indirectbr`", instruction.span);
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn admit_attributes(&self, attributes: &Attributes) -> Parsed<()> {
        let is_listed = |one: &&quod_llvm::Attribute| match &one.argument {
            quod_llvm::Argument::Pair(pair) => {
                &*pair.0 == "alloc-family" || &*pair.0 == "alloc-variant-zeroed"
            }
            _ => is_among(one.name, OF_CALLS),
        };
        let rest = Attributes(attributes.0.iter().filter(|one| !is_listed(one)).cloned().collect());
        FunctionAttributes::sort(self.module, &rest).refused.map_or(Ok(()), Err)
    }
}
