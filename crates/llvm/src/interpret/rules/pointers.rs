//! Arithmetic on a pointer to no object or between pointers into two, and casts that are misaligned.

use rustc_hash::FxHashSet;

use super::{Check, Language, Planner, Promise};
use crate::interpret::memory::Origin;
use crate::interpret::{Machine, Step, Value, undefined};
use crate::op::{Binary, Flags, Op, Orders};
use crate::{GepStep, Instruction, LocalId, Metadata, Operand, Operation};

impl<'p> Planner<'p> {
    pub(super) fn pointers(&mut self) {
        let (mut accessed, mut divided) = (FxHashSet::<LocalId>::default(), FxHashSet::<LocalId>::default());
        for (_, instruction) in self.code() {
            match instruction.operation {
                Operation::Load(_) | Operation::Store(_) => {
                    accessed.extend(instruction.operands.last().and_then(Operand::local))
                }
                Operation::Compute(Op::Binary(Binary::SDiv | Binary::UDiv))
                    if instruction.flags.has(Flags::EXACT) =>
                {
                    divided.extend(instruction.operands[0].local())
                }
                _ => {}
            }
        }
        for (at, instruction) in self.code() {
            let (Some(result), operands) = (instruction.result, &*instruction.operands) else { continue };
            match (&instruction.operation, operands) {
                // An access tells more of the same fault. A literal base is a hand-written `offsetof`.
                (Operation::Gep(gep), [base, ..])
                    if gep.inbounds && base.local().is_some() && !accessed.contains(&result) =>
                {
                    self.after(at, Check::Moved(base, result))
                }
                // A difference of two addresses that the source has cast to integers is defined, and has neither form.
                (Operation::Compute(Op::Binary(Binary::Sub)), [a, b])
                    if (divided.contains(&result) || self.is_named(Some(result), "sub.ptr.sub"))
                        && let [Some(a), Some(b)] = [a, b].map(|address| self.pointer_behind(address)) =>
                {
                    self.before(at, Check::Related([a, b], "a difference"))
                }
                // In C++ and Rust such pointers have some order.
                (Operation::Compute(Op::ICmp(_, orders)), [a, b])
                    if self.language == Language::C
                        && a.ty.is_pointer()
                        && orders.has(Orders::LESS) != orders.has(Orders::GREATER)
                        && self.is_named(Some(result), "cmp") =>
                {
                    self.before(at, Check::Related([a, b], "an ordering"))
                }
                _ => {}
            }
        }
    }

    /// Where an array is cast to a wider type, clang keeps the array's alignment, and so does its sanitiser.
    pub(super) fn casts(&mut self) {
        let (module, mut has_aligned_typedef) = (self.module, None);
        // A typedef may lower an alignment, and the IR does not tell where it is used.
        let is_aligned_typedef = |&id| {
            let reference = Metadata::Reference(id);
            module
                .node(&reference)
                .is_some_and(|it| it.text("tag") == "DW_TAG_typedef" && it.number("align").is_some())
        };
        for (at, instruction) in self.code() {
            if let Some((address, alignment)) = self.widened_access(instruction)
                && !*has_aligned_typedef.get_or_insert_with(|| module.nodes.keys().any(is_aligned_typedef))
            {
                self.before(at, Check::Valid(address, Promise::Aligned(alignment)));
            }
        }
    }

    /// The address of such an access, and the alignment of its type. Only one of a scalar has a `!tbaa`.
    fn widened_access(&self, instruction: &'p Instruction) -> Option<(&'p Operand, u64)> {
        let (access, ty) = match &instruction.operation {
            Operation::Load(access) => (access, &instruction.ty),
            Operation::Store(access) => (access, &instruction.operands[0].ty),
            _ => return None,
        };
        let (address, alignment) = (instruction.operands.last()?, self.module.layout.alignment(ty));
        (access.alignment < alignment && alignment <= 8).then_some(())?;
        let tag = instruction.attachments.iter().find(|attachment| &*attachment.kind == "tbaa")?;
        let accessed = self.module.node(self.module.node(&tag.node)?.operands().nth(1)?)?;
        // A member of a union is accessed as `char`, at the union's own address, and the union may be packed.
        if matches!(accessed.operands().next()?, Metadata::String(name) if &**name == "omnipotent char") {
            return None;
        }
        let mut made = self.definition(address)?;
        if let Operation::Compute(Op::Bitcast | Op::Copy) = made.operation {
            made = self.definition(&made.operands[0])?;
        }
        let Operation::Gep(gep) = &made.operation else { return None };
        matches!(*gep.steps.last()?, GepStep::Stride(stride) if stride < alignment)
            .then_some((address, alignment))
    }

    fn pointer_behind(&self, address: &Operand) -> Option<&'p Operand> {
        let cast = self.definition(address).filter(|cast| matches!(cast.operation, Operation::Cast(_)))?;
        Some(&cast.operands[0])
    }
}

impl Machine<'_> {
    pub(super) fn check_move(&self, base: &Value, moved: &Value) -> Step<()> {
        match *base {
            _ if base == moved || !moved.is_defined() => Ok(()),
            Value::Bits(0) => undefined("arithmetic on a null pointer"),
            Value::Pointer(_, provenance) if self.memory.object(provenance).is_none() => {
                undefined(format!("arithmetic on a pointer into {}", self.memory.gone(provenance)))
            }
            Value::Pointer(_, provenance) if self.memory.object(provenance).is_some_and(|it| !it.is_live) => {
                undefined("arithmetic on a pointer into a variable that is out of scope")
            }
            _ => Ok(()),
        }
    }

    pub(super) fn check_related(&self, pointers: &[Value; 2], what: &str) -> Step<()> {
        let [Value::Pointer(_, a), Value::Pointer(_, b)] = *pointers else { return Ok(()) };
        // A linker's symbols may be the two ends of one section.
        let name = |provenance| match self.memory.object(provenance) {
            Some(object) => (!matches!(object.origin, Origin::External(_))).then(|| object.describe()),
            None => Some(self.memory.gone(provenance).into()),
        };
        if a != b
            && let (Some(a), Some(b)) = (name(a), name(b))
        {
            return undefined(format!("{what} of pointers into two objects, {a} and {b}"));
        }
        Ok(())
    }
}
