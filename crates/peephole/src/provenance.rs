//! Whether a rule keeps the provenance of its pointers. The flat memory only has addresses, so a proof on it
//! stands only if each pointer of the target comes from where the source's does.

use std::collections::BTreeSet;

use quod_alive::Rewrite;
use quod_alive::ir::{Base, Exit, Function, Instruction, ValueId};
use quod_alive::types::Type;
use quod_llvm::op::Op;

use crate::flat::accesses;

/// Nested `select`s that are followed.
const MAX_DEPTH: usize = 6;

#[derive(PartialEq)]
enum Origin {
    /// It may access nothing.
    None,
    /// The value with this number.
    Value(usize),
    /// The `inttoptr` with this number, which may reach at least what these pointers reach.
    Cast(usize, Vec<Origin>),
    /// By the number of a condition.
    Select(usize, Box<[Origin; 2]>),
}

impl Origin {
    fn is_refined_by(&self, new: &Origin) -> bool {
        match (self, new) {
            (Origin::None, _) => true,
            (Origin::Select(a, old), Origin::Select(b, new)) if a == b => {
                old[0].is_refined_by(&new[0]) && old[1].is_refined_by(&new[1])
            }
            (Origin::Select(_, arms), _) => arms.iter().all(|arm| arm.is_refined_by(new)),
            (_, Origin::Select(_, arms)) => arms.iter().all(|arm| self.is_refined_by(arm)),
            (Origin::Cast(a, _), Origin::Cast(b, _)) => a == b,
            (_, Origin::Cast(_, exposed)) => exposed.iter().any(|origin| self.is_refined_by(origin)),
            _ => self == new,
        }
    }
}

struct Side<'a> {
    function: &'a Function,
    types: &'a [Type],
    numbers: Vec<usize>,
}

impl Side<'_> {
    fn address(&self, pointer: ValueId) -> usize {
        self.numbers[self.function.uncast(pointer)]
    }

    fn origin(&self, pointer: ValueId, depth: usize) -> Origin {
        let pointer = self.function.uncast(pointer);
        let Instruction { op, args, .. } = &self.function.instructions[pointer];
        match op {
            Op::Gep(..) => self.origin(args[0], depth),
            Op::Zero | Op::Undef | Op::Poison => Origin::None,
            Op::Alloca(_) if self.function.instructions[args[0]].op == Op::Int(0.into()) => Origin::None,
            // Its address stands for it, whatever its count and alignment.
            Op::Alloca(_) => Origin::Value(self.numbers[args[1]]),
            Op::Select if depth < MAX_DEPTH => Origin::Select(
                self.numbers[args[0]],
                Box::new([args[1], args[2]].map(|arm| self.origin(arm, depth + 1))),
            ),
            Op::Resize if depth < MAX_DEPTH => {
                let (exposed, cast) =
                    (self.exposed(args[0]), &self.function.instructions[self.function.uncast(args[0])]);
                match exposed[..] {
                    // Nothing else need lie at the start of an `alloca`, so a round trip finds no other object.
                    [only] if cast.op == Op::Resize && cast.args[0] == only && self.starts_object(only) => {
                        self.origin(only, depth + 1)
                    }
                    _ => Origin::Cast(
                        self.numbers[pointer],
                        exposed.iter().map(|&one| self.origin(one, MAX_DEPTH)).collect(),
                    ),
                }
            }
            _ => Origin::Value(self.numbers[pointer]),
        }
    }

    fn starts_object(&self, pointer: ValueId) -> bool {
        let Instruction { op, args, .. } = &self.function.instructions[self.function.uncast(pointer)];
        matches!(op, Op::Alloca(_))
            && matches!(&self.function.instructions[args[0]].op, Op::Int(count) if !count.is_zero())
    }

    /// The pointers whose addresses an integer is computed from.
    fn exposed(&self, integer: ValueId) -> Vec<ValueId> {
        let (mut pending, mut found) = (BTreeSet::from([integer]), vec![]);
        while let Some(value) = pending.pop_last() {
            let Instruction { op, args, ty, .. } = &self.function.instructions[value];
            if has_pointer(&self.types[*ty]) {
                found.push(value);
            } else if matches!(op, Op::Resize | Op::Copy | Op::Binary(_) | Op::ZExt | Op::SExt | Op::Trunc) {
                pending.extend(args);
            }
        }
        found
    }

    fn returned(&self) -> impl Iterator<Item = (&str, ValueId)> {
        self.function.blocks.iter().filter_map(|block| match block.exit {
            Exit::Return(value) => Some((block.label.as_str(), value?)),
            _ => None,
        })
    }

    fn label(&self, instruction: &Instruction) -> &str {
        &self.function.blocks[instruction.block].label
    }
}

/// Whether the source makes the target's `access`, through this pointer, wherever the target does.
fn is_mirrored(sides: &[Side; 2], access: (&Instruction, usize), pointer: ValueId, depth: usize) -> bool {
    let ([source, target], (new, ty)) = (sides, access);
    let is_same = |(old, old_ty): (&Instruction, usize)| {
        source.address(old.args[0]) == target.address(pointer)
            && old_ty == ty
            && (old.block == 0 || source.label(old) == target.label(new))
            && (matches!(old.op, Op::Store(_)) || matches!(new.op, Op::Load(_)))
    };
    let pick = &target.function.instructions[target.function.uncast(pointer)];
    accesses(source.function).any(is_same)
        || pick.op == Op::Select
            && depth < MAX_DEPTH
            && pick.args[1..].iter().all(|&arm| is_mirrored(sides, access, arm, depth + 1))
}

pub fn is_kept(rewrite: &Rewrite) -> bool {
    let [_, old, new] = rewrite.value_numbers();
    let sides = [(&rewrite.source, old), (&rewrite.target, new)].map(|(function, numbers)| Side {
        function,
        types: &rewrite.types,
        numbers,
    });
    let [source, target] = &sides;
    let holds_pointer = |ty: usize| has_pointer(&rewrite.types[ty]);
    let refines = |old: ValueId, new: ValueId| {
        !holds_pointer(rewrite.source.instructions[old].ty)
            || source.origin(old, 0).is_refined_by(&target.origin(new, 0))
    };
    let results_are_kept = rewrite.compared.iter().all(|compared| refines(compared.source, compared.target))
        && source.returned().all(|(label, old)| {
            let stays = target.returned().any(|(other, _)| other == label);
            target.returned().filter(|(other, _)| !stays || *other == label).all(|(_, new)| refines(old, new))
        });

    // If the source only reaches outside through one pointer, every byte that it shows to exist is that pointer's.
    let is_allowed = |access: (&Instruction, usize)| {
        let pointer = access.0.args[0];
        let is_only_origin = || {
            accesses(source.function).all(|(old, _)| {
                matches!(source.function.base(old.args[0]), Base::Alloca(_))
                    || source.origin(old.args[0], 0).is_refined_by(&target.origin(pointer, 0))
            })
        };
        match target.function.base(pointer) {
            Base::Alloca(_) | Base::Null => true,
            Base::Input if is_only_origin() => true,
            _ => is_mirrored(&sides, access, pointer, 0),
        }
    };

    // Bytes carry no provenance here, so pointers must be stored alike, and never be read as anything else.
    let moved: Vec<usize> = sides.iter().flat_map(|side| accesses(side.function)).map(|(_, ty)| ty).collect();
    let stores = |side: &Side| -> Vec<(String, usize, Origin)> {
        let stores = side.function.instructions.iter().filter(|one| matches!(one.op, Op::Store(_)));
        stores
            .map(|one| (side.label(one).into(), side.address(one.args[0]), side.origin(one.args[1], 0)))
            .collect()
    };
    let memory_is_kept = !moved.iter().any(|&ty| holds_pointer(ty))
        || moved.iter().all(|&ty| holds_pointer(ty)) && stores(source) == stores(target);
    results_are_kept && accesses(target.function).all(is_allowed) && memory_is_kept
}

fn has_pointer(ty: &Type) -> bool {
    match ty {
        Type::Pointer(..) | Type::AnyPointer(..) => true,
        Type::Vector(_, inner) | Type::Array(_, inner) | Type::AnyArray(_, inner) => has_pointer(inner),
        Type::Struct(fields) => fields.iter().any(has_pointer),
        _ => false,
    }
}
