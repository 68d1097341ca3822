//! The values that a type rules out: a `bool` of 2, a variant that no enum has, a reference that is null.

use super::{Check, Language, Planner};
use crate::debug::SourceType;
use crate::interpret::memory::bytes;
use crate::interpret::{Machine, Step, Stop, Value, undefined};
use crate::semantics::integer::wrap;
use crate::{
    Argument, Attachment, Attributes, DebugRecord, Instruction, LocalId, Metadata, Operand, Operation, Type,
    verify,
};

/// The range of Rust's `char`. It says nothing of the surrogates, which are ruled out too.
const CHARS: [u64; 2] = [0, 0x11_0000];

/// What a value must be.
pub enum Promise {
    /// The mask of the type's bits, and bounds that are half-open and may wrap.
    Within(u64, [u64; 2]),
    /// A scalar value of Unicode.
    Char,
    /// Any pointer but null.
    NotNull,
    /// A multiple of this.
    Aligned(u64),
    /// So many bytes can be read, unless the pointer is null.
    Reaches(u64),
}

impl<'p> Planner<'p> {
    /// The variable that a record declares, if it is a reference of C++.
    fn reference(&self, record: &DebugRecord) -> Option<LocalId> {
        let ty = SourceType::of(self.module, &record.variable)?.at("type")?.plain();
        let variable = record.value.as_ref()?;
        let is_whole = self.module.node(&record.expression)?.fields.is_empty();
        let holds_pointer = matches!(&self.definition(variable)?.operation, Operation::Alloca { element, .. } if element.is_pointer());
        variable
            .local()
            .filter(|_| record.declares && is_whole && holds_pointer && ty.tag().ends_with("reference_type"))
    }

    pub(super) fn validity(&mut self) {
        let records = self.body.records.iter().take_while(|_| self.language == Language::Cpp);
        let references: Vec<_> = records.filter_map(|record| self.reference(record)).collect();
        // A parameter such as `int items[static 2]`, of which a call says nothing.
        for (position, parameter) in self.header.parameters.iter().enumerate() {
            if let (Language::C, Some(size)) = (self.language, parameter.attributes.number("dereferenceable"))
            {
                self.before(0, Check::Loaded(LocalId::new(position), Promise::NotNull));
                self.before(0, Check::Loaded(LocalId::new(position), Promise::Reaches(size)));
            }
        }
        for (at, instruction) in self.code() {
            match &instruction.operation {
                Operation::Load(_) if let Some(result) = instruction.result => {
                    for attachment in &instruction.attachments {
                        if let Some(promise) = self.attached(attachment, instruction) {
                            self.after(at, Check::Loaded(result, promise));
                        }
                    }
                }
                Operation::Store(_)
                    if instruction.operands[1].local().is_some_and(|to| references.contains(&to)) =>
                {
                    self.before(at, Check::Valid(&instruction.operands[0], Promise::NotNull))
                }
                Operation::Return if let [value] = &*instruction.operands => {
                    self.promised(at, value, &self.header.result)
                }
                // The copy of a structure has the alignment of its type. In C a copy of nothing needs none.
                Operation::Call(call)
                    if self.calls(instruction, &["memcpy", "memmove", "memset"])
                        && let Some(size) = instruction.operands.get(2)
                        && size.literal().map_or(self.language == Language::Rust, |size| size > 0) =>
                {
                    for (pointer, attributes) in instruction.operands.iter().zip(&call.arguments) {
                        if let Some(alignment @ 2..) = attributes.number("align") {
                            self.before(at, Check::Valid(pointer, Promise::Aligned(alignment)));
                        }
                    }
                }
                Operation::Call(call) => {
                    for (value, attributes) in instruction.operands.iter().zip(&call.arguments) {
                        self.promised(at, value, attributes);
                    }
                }
                _ => {}
            }
        }
    }

    /// Whether some enum ends where `char` does, so that the range does not tell the two apart.
    fn has_enum_like_char(&self) -> bool {
        let module = self.module;
        let unit = module.subprogram(self.function).and_then(|it| module.node(it.field("unit")));
        let enums = unit.and_then(|unit| module.node(unit.field("enums")));
        let enums =
            enums.into_iter().flat_map(|all| all.operands()).filter_map(|it| SourceType::of(module, it));
        enums
            .flat_map(SourceType::elements)
            .any(|it| it.node.number("value") == Some(u32::from(char::MAX).into()))
    }

    fn range(&self, ty: &Type, bounds: [Option<u64>; 2]) -> Option<Promise> {
        match (ty, [bounds[0]?, bounds[1]?]) {
            (Type::Int(32), CHARS) if self.language == Language::Rust && !self.has_enum_like_char() => {
                Some(Promise::Char)
            }
            (&Type::Int(width @ ..=64), bounds) => Some(Promise::Within(u64::MAX >> (64 - width), bounds)),
            _ => None,
        }
    }

    fn attached(&self, attachment: &Attachment, load: &Instruction) -> Option<Promise> {
        match (&*attachment.kind, &load.ty) {
            ("nonnull", _) => Some(Promise::NotNull),
            ("align", _) => match self.module.node(&attachment.node)?.operands().next()? {
                Metadata::Value(alignment) => alignment.literal().map(Promise::Aligned),
                _ => None,
            },
            ("range", &Type::Int(width)) => {
                let [(low, high)] =
                    verify::ranges(self.module, attachment, &load.ty).ok()?.try_into().ok()?;
                self.range(&load.ty, [low, high].map(|bound| wrap(bound, width).try_into().ok()))
            }
            _ => None,
        }
    }

    /// Without `noundef`, a broken promise only makes poison. What `byval` and `sret` come with is the ABI's promise,
    /// and not the source's.
    fn promised(&mut self, at: usize, value: &'p Operand, attributes: &Attributes) {
        if !attributes.has("noundef") || attributes.has("byval") || attributes.has("sret") {
            return;
        }
        for attribute in &attributes.0 {
            let promise = match (attribute.name, &attribute.argument) {
                ("nonnull", _) => Some(Promise::NotNull),
                ("align", &Argument::Number(alignment @ 2..)) => Some(Promise::Aligned(alignment)),
                ("range", Argument::Range(range)) => {
                    self.range(&value.ty, [&range.1, &range.2].map(|bound| bound.try_into().ok()))
                }
                // C++'s own library binds references past the end of an array.
                ("dereferenceable" | "dereferenceable_or_null", &Argument::Number(size))
                    if self.language == Language::Rust =>
                {
                    if attribute.name == "dereferenceable" {
                        self.before(at, Check::Valid(value, Promise::NotNull));
                    }
                    Some(Promise::Reaches(size))
                }
                _ => None,
            };
            promise.into_iter().for_each(|promise| self.before(at, Check::Valid(value, promise)));
        }
    }
}

impl Machine<'_> {
    /// An uninitialised value is left to whatever uses it.
    pub(super) fn check_promise(&self, value: &Value, promise: &Promise) -> Step<()> {
        let Some(bits) = value.small() else { return Ok(()) };
        match *promise {
            Promise::Within(mask, [low, high])
                if bits.wrapping_sub(low) & mask >= high.wrapping_sub(low) & mask =>
            {
                undefined(format!("the value {bits}, which its type rules out"))
            }
            Promise::Char if char::from_u32(bits as u32).is_none() => {
                undefined(format!("the value {bits:#x}, which is no `char`"))
            }
            Promise::NotNull if bits == 0 => undefined("a null pointer where the type rules it out"),
            Promise::Aligned(alignment) if !bits.is_multiple_of(alignment) => undefined(format!(
                "a value whose type needs an alignment of {alignment}, at an address that is not a multiple of that"
            )),
            Promise::Reaches(size) if bits != 0 => {
                match self.memory.locate(value, size, 1, false).map_err(|stop| *stop) {
                    Err(Stop::Undefined(read)) => {
                        undefined(format!("a reference to {} that cannot be read: {read}", bytes(size)))
                    }
                    _ => Ok(()),
                }
            }
            _ => Ok(()),
        }
    }
}
