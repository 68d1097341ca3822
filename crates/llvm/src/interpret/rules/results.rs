//! C lets a function end with no result, or give an uninitialised one, if its caller does not use it.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Check, Planner};
use crate::debug::SourceType;
use crate::interpret::Machine;
use crate::{Body, GlobalId, LocalId, Module, Operand, Operation, is_among};

/// Whether a function's result must be initialised if it is used. A structure may have members that were never set.
pub fn gives_scalar(module: &Module, function: GlobalId) -> bool {
    let result = module.subprogram(function).and_then(|subprogram| {
        let types = SourceType::of(module, subprogram.field("type"))?.at("types")?;
        SourceType::of(module, types.node.operands().next()?).map(SourceType::plain)
    });
    !module.is_rust(function)
        && result.is_some_and(|ty| {
            ty.node.kind == "DIBasicType" || is_among(ty.tag(), "pointer_type enumeration_type")
        })
}

/// The registers whose values are used. clang computes `c ? f() : 0` and `({ f(); })` even where they are discarded, so
/// a conversion, a `phi` or a temporary uses a value only if it is used itself.
pub fn used_values(body: &Body) -> FxHashSet<LocalId> {
    let variables = FxHashSet::from_iter(body.records.iter().filter_map(|it| it.value.as_ref()?.local()));
    let temporary = |address: &Operand| {
        address.local().filter(|local| {
            body.locals[*local].name.trim_end_matches(|c: char| c.is_ascii_digit()) == "tmp"
                && !variables.contains(local)
                && body.locals[*local]
                    .definition
                    .is_some_and(|at| matches!(body.instructions[at].operation, Operation::Alloca { .. }))
        })
    };
    let (mut sources, mut pending) = (FxHashMap::<LocalId, Vec<LocalId>>::default(), vec![]);
    for instruction in &body.instructions {
        let passes_to = match (&instruction.operation, &*instruction.operands) {
            (Operation::Phi(_), _) | (Operation::Cast(_) | Operation::Compute(_), [_]) => instruction.result,
            (Operation::Store(_), [_, to]) => temporary(to),
            (Operation::Load(_), [from]) => temporary(from).and(instruction.result),
            _ => None,
        };
        let list = passes_to.map_or(&mut pending, |to| sources.entry(to).or_default());
        list.extend(instruction.operands.iter().filter_map(Operand::local));
    }
    let mut used = FxHashSet::default();
    while let Some(local) = pending.pop() {
        used.insert(local);
        pending.extend(sources.remove(&local).into_iter().flatten());
    }
    used
}

impl Planner<'_> {
    pub(super) fn returns(&mut self) {
        if !gives_scalar(self.module, self.function) {
            return;
        }
        for (at, instruction) in self.code() {
            match (&instruction.operation, &*instruction.operands) {
                (Operation::Return, [value]) if !value.ty.is_aggregate() => {
                    self.before(at, Check::Returns(value))
                }
                // Several `return`s share one `ret`, which has the line of none.
                (Operation::Store(_), [value, to]) if self.is_named(to.local(), "retval") => {
                    self.before(at, Check::Returns(value))
                }
                _ => {}
            }
        }
    }
}

impl Machine<'_> {
    pub(super) fn is_result_used(&self) -> bool {
        let Some(caller) = self.callers.last().filter(|_| !self.frame.returns_to_host) else { return false };
        caller.instruction().result.is_some_and(|result| used_values(caller.body).contains(&result))
    }
}
