//! A `const` local of C or C++ is read-only, but for the instructions that initialise it.

use rustc_hash::FxHashSet;

use super::{Check, Language, Planner};
use crate::debug::SourceType;
use crate::op::Op;
use crate::{DebugRecord, Instruction, LocalId, Operand, Operation, Type};

/// A class of C++ is written by its constructor and its destructor, and may have `mutable` members.
fn has_no_structure(ty: &Type) -> bool {
    if let Type::Array(array) = ty { has_no_structure(&array.element) } else { !ty.is_aggregate() }
}

/// The members of a type, at any depth.
fn members(ty: SourceType) -> Vec<SourceType> {
    const MAX_PARTS: usize = 1000;
    let (mut parts, mut next) = (vec![ty.plain()], 0);
    while let Some(&part) = parts.get(next) {
        if next == MAX_PARTS {
            return vec![];
        }
        parts.extend(part.fields());
        parts.extend(part.base().filter(|_| part.tag() != "pointer_type"));
        next += 1;
    }
    parts.into_iter().filter(|part| part.tag() == "member").collect()
}

impl Planner<'_> {
    pub(super) fn constants(&mut self) {
        if self.language != Language::Rust {
            self.body
                .records
                .iter()
                .filter(|record| record.declares)
                .for_each(|record| _ = self.constant(record));
        }
    }

    fn constant(&mut self, record: &DebugRecord) -> Option<()> {
        let ty = SourceType::of(self.module, &record.variable)?.at("type")?;
        let is_array = ty.plain().tag() == "array_type";
        let is_const = ty.is_const() || is_array && ty.plain().at("baseType")?.is_const();
        let is_whole = self.module.node(&record.expression)?.fields.is_empty();
        let variable = record.value.as_ref()?.local().filter(|_| is_const && is_whole)?;
        // Variables that are returned from different blocks share the place of the result.
        let declared = self.body.records.iter().filter_map(|it| it.value.as_ref()?.local());
        if declared.filter(|&local| local == variable).count() > 1 {
            return None;
        }
        let made_at = self.body.locals[variable].definition?;
        let Operation::Alloca { element, .. } = &self.body.instructions[made_at].operation else {
            return None;
        };
        // A structured binding is described as a variable at the start of its array.
        if self.language == Language::Cpp
            && !(has_no_structure(element) && is_array == element.is_aggregate())
        {
            return None;
        }
        for at in self.initialisers(variable, !element.is_aggregate())? {
            if self.assigns_member(&self.body.instructions.raw[at], ty) {
                continue;
            }
            self.before(at, Check::Writable(variable, true));
            self.after(at, Check::Writable(variable, false));
        }
        self.after(made_at.index(), Check::Writable(variable, false));
        Some(())
    }

    /// A list of initialisers finds a scalar member and stores it at one position of the source. An assignment has two.
    fn assigns_member(&self, store: &Instruction, ty: SourceType) -> bool {
        let Some(member) = store.operands.get(1).and_then(|address| self.definition(address)) else {
            return false;
        };
        let position = |it: &Instruction| {
            self.module.node(&it.location).and_then(|it| it.number("line").zip(it.number("column")))
        };
        let (Operation::Store(_), Operation::Gep(_), Some(result)) =
            (&store.operation, &member.operation, member.result)
        else {
            return false;
        };
        if position(store).zip(position(member)).is_none_or(|(a, b)| a == b) {
            return false;
        }
        let stem = |name: &str| name.trim_end_matches(|c: char| c.is_ascii_digit()).to_owned();
        let name = stem(&self.body.locals[result].name);
        let named = Vec::from_iter(members(ty).into_iter().filter(|it| stem(it.name()) == name));
        let is_scalar = |it: SourceType| it.node.kind == "DIBasicType" || it.tag() == "pointer_type";
        !name.is_empty() && !named.is_empty() && named.iter().all(|it| it.base().is_some_and(is_scalar))
    }

    /// The instructions that write the variable by its own address, and through no pointer that the source computes.
    /// Of a scalar only the first store counts. `None` if a call makes the value in place.
    fn initialisers(&self, variable: LocalId, is_scalar: bool) -> Option<Vec<usize>> {
        let (mut parts, mut found, mut is_set) = (FxHashSet::from_iter([variable]), vec![], false);
        for (at, instruction) in self.code() {
            let is_part = |operand: &Operand| operand.local().is_some_and(|local| parts.contains(&local));
            let operands = &*instruction.operands;
            match &instruction.operation {
                Operation::Gep(_) | Operation::Phi(_) | Operation::Compute(Op::Bitcast | Op::Copy)
                    if operands.iter().any(is_part)
                        && !self.is_named(instruction.result, "arraydecay arrayidx add.ptr") =>
                {
                    parts.extend(instruction.result)
                }
                Operation::Store(_) if is_scalar && operands[1].local() == Some(variable) => {
                    found.extend((!is_set).then_some(at));
                    // `-ftrivial-auto-var-init` stores before the initialiser does.
                    is_set |= !instruction.attachments.iter().any(|one| &*one.kind == "annotation");
                }
                Operation::Store(_) if is_part(&operands[1]) => found.push(at),
                Operation::Call(_) if self.calls(instruction, &["mem"]) && is_part(&operands[0]) => {
                    found.push(at)
                }
                Operation::Call(call)
                    if operands
                        .iter()
                        .zip(&call.arguments)
                        .any(|(to, how)| is_part(to) && how.has("sret")) =>
                {
                    return None;
                }
                _ => {}
            }
        }
        Some(found)
    }
}
