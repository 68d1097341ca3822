//! Where a verdict on the flat memory may not carry over to LLVM's. A rule is decided under each layout that could
//! matter to it, and is `unknown` if its verdict could rest on anything else that the model lacks.

use std::ops::ControlFlow;

use quod_alive::Rewrite;
use quod_alive::ir::{Base, Function, Instruction, Layout, ValueId};
use quod_alive::types::Type;
use quod_llvm::op::Op;
use quod_report::Deadline;

use crate::provenance;

/// The largest count that a new `alloca` of the target is taken to find room for.
const MAX_NEW_COUNT: u32 = 1 << 12;

/// Each load and store, with the type that it moves.
pub fn accesses(function: &Function) -> impl Iterator<Item = (&Instruction, usize)> {
    function.instructions.iter().filter_map(|instruction| match instruction.op {
        Op::Load(_) => Some((instruction, instruction.ty)),
        Op::Store(_) => Some((instruction, function.instructions[instruction.args[1]].ty)),
        _ => None,
    })
}

fn sides(rewrite: &Rewrite) -> [&Function; 2] {
    [&rewrite.source, &rewrite.target]
}

fn is_pointer(ty: &Type) -> bool {
    matches!(ty, Type::Pointer(..) | Type::AnyPointer(..))
}

/// Whether some instruction that `wanted` accepts takes or gives a pointer.
fn on_pointers(rewrite: &Rewrite, wanted: impl Fn(&Op) -> bool) -> bool {
    sides(rewrite).iter().any(|function| {
        function.instructions.iter().filter(|one| wanted(&one.op)).any(|one| {
            [one.ty, function.instructions[one.args[0]].ty].iter().any(|&ty| is_pointer(&rewrite.types[ty]))
        })
    })
}

fn computes_addresses(rewrite: &Rewrite) -> bool {
    on_pointers(rewrite, |op| matches!(op, Op::Gep(..) | Op::Resize | Op::ICmp(..) | Op::ICmpAny))
}

/// The types whose size counts: those that a `getelementptr` steps over, and those of an `alloca` that may be
/// left.
fn measured<'t>(rewrite: &Rewrite, types: &'t [Type]) -> Vec<&'t Type> {
    let may_leave = on_pointers(rewrite, |op| matches!(op, Op::Gep(..) | Op::Bitcast | Op::Resize));
    let mut found = vec![];
    for function in sides(rewrite) {
        for Instruction { op, args, ty, .. } in &function.instructions {
            match op {
                Op::Alloca(_) if may_leave => found.push(pointee(&types[*ty])),
                Op::Gep(..) => {
                    let mut element = &types[function.instructions[args[0]].ty];
                    for &index in &args[1..] {
                        element = pointee(element);
                        found.extend(
                            (function.instructions[index].op != Op::Int(0.into())).then_some(element),
                        );
                    }
                }
                _ => {}
            }
        }
    }
    found
}

fn pointee(ty: &Type) -> &Type {
    if let Type::AnyPointer(_, inner) | Type::AnyArray(_, inner) = ty { inner } else { ty.inner() }
}

fn innermost(ty: &Type) -> &Type {
    if let Type::Array(_, inner) | Type::AnyArray(_, inner) = ty { innermost(inner) } else { ty }
}

/// The layouts beside the default that could change the verdict of a rule, each with what it changes.
pub fn other_layouts(rewrite: &Rewrite) -> Vec<(Layout, &'static str)> {
    if rewrite.rule.is_none() {
        return vec![];
    }
    let lanes = |ty: usize| rewrite.types[ty].lanes().len();
    let regroups = |function: &Function| {
        let mut casts = function.instructions.iter().filter(|one| one.op == Op::Bitcast);
        casts.any(|cast| lanes(cast.ty) != lanes(function.instructions[cast.args[0]].ty))
    };
    let moved: Vec<usize> = sides(rewrite).into_iter().flat_map(accesses).map(|(_, ty)| ty).collect();
    // With one type and no arithmetic on addresses, reversing memory turns one byte order into the other.
    let sees_order = sides(rewrite).into_iter().any(regroups)
        || moved.iter().any(|&ty| !matches!(rewrite.types[ty], Type::Int(..=8)))
            && (moved.iter().any(|&ty| ty != moved[0] || lanes(ty) > 1) || computes_addresses(rewrite));
    let widest_odd = measured(rewrite, &rewrite.types).into_iter().map(|ty| match innermost(ty) {
        Type::AnyInt(_) => 8,
        odd @ Type::Int(_) if !odd.bytes().is_power_of_two() => odd.bytes().next_power_of_two().min(16),
        _ => 1,
    });
    let mut layouts = vec![];
    for power in 0..=widest_odd.max().unwrap_or(1).ilog2() {
        for big_endian in [false, true].into_iter().take(1 + usize::from(sees_order)) {
            let what =
                if power == 0 { "byte order" } else { "the padding of integers such as `i24` in memory" };
            layouts.push((Layout { big_endian, max_alignment: 1 << power }, what));
        }
    }
    layouts.split_off(1)
}

/// Whether the model may misplace the lanes of this type, or misjudge its size.
fn is_padded(ty: &Type) -> bool {
    match innermost(ty) {
        Type::Struct(_) => true,
        vector @ Type::Vector(_, lane) => lane.bits() % 8 != 0 || !vector.bits().is_power_of_two(),
        _ => false,
    }
}

/// What the model gets wrong about the types of one typing.
fn padding(rewrite: &Rewrite, typing: &[u32]) -> Option<&'static str> {
    let types: Vec<Type> = rewrite.types.iter().map(|ty| ty.instantiate(typing)).collect();
    let moved: Vec<&Type> = sides(rewrite).into_iter().flat_map(accesses).map(|(_, ty)| &types[ty]).collect();
    let has_gaps = |ty: &&Type| {
        is_padded(ty) || matches!(ty, Type::Array(..)) && !innermost(ty).bytes().is_power_of_two()
    };
    if moved.iter().any(has_gaps) || measured(rewrite, &types).into_iter().any(is_padded) {
        return Some("the padding of structures, arrays and vectors in memory");
    }
    let is_punned = moved.iter().any(|ty| *ty != moved[0])
        || computes_addresses(rewrite) && on_pointers(rewrite, |op| *op == Op::Bitcast);
    let has_spare_bits = moved.iter().any(|ty| !innermost(ty).bits().is_multiple_of(8));
    (is_punned && has_spare_bits).then_some("the padding bits of an integer that does not fill its bytes")
}

/// The inputs that a value is computed from.
fn inputs_of(function: &Function, value: ValueId) -> Vec<&Op> {
    let instruction = &function.instructions[value];
    let own = matches!(instruction.op, Op::Input(_)).then_some(&instruction.op);
    own.into_iter().chain(instruction.args.iter().flat_map(|&arg| inputs_of(function, arg))).collect()
}

/// Whether the proof could use that an `alloca` finds room: for a new one, or to bound a constant.
fn counts_on_room(rewrite: &Rewrite) -> bool {
    let [_, old, new] = rewrite.value_numbers();
    let allocas = |function: &Function| -> Vec<(ValueId, usize)> {
        let allocas = function.instructions.iter().filter(|one| matches!(one.op, Op::Alloca(_)));
        allocas.map(|alloca| (alloca.args[0], alloca.ty)).collect()
    };
    let is_small = |function: &Function, count: ValueId| matches!(&function.instructions[count].op, Op::Int(count) if (0.into()..=MAX_NEW_COUNT.into()).contains(count));
    let (before, after) = (allocas(&rewrite.source), allocas(&rewrite.target));
    let is_new = |&(count, ty): &(ValueId, usize)| {
        !is_small(&rewrite.target, count)
            && !before.iter().any(|&(was, of)| (old[was], of) == (new[count], ty))
    };
    let symbols: Vec<&Op> = before.iter().flat_map(|&(count, _)| inputs_of(&rewrite.source, count)).collect();
    let mentions =
        |function: &Function, value| inputs_of(function, value).iter().any(|op| symbols.contains(op));
    let is_used_elsewhere = sides(rewrite).iter().any(|function| {
        let users =
            function.instructions.iter().filter(|one| one.name.is_some() && !matches!(one.op, Op::Alloca(_)));
        let mut operands = users.flat_map(|user| &user.args);
        operands.any(|&arg| is_constant(function, arg) && mentions(function, arg))
    });
    after.iter().any(is_new) || is_used_elsewhere
}

fn is_constant(function: &Function, value: ValueId) -> bool {
    let instruction = &function.instructions[value];
    instruction.name.is_none() && instruction.args.iter().all(|&arg| is_constant(function, arg))
}

pub fn has_pointers(rewrite: &Rewrite) -> bool {
    rewrite.types.iter().any(is_pointer)
}

/// What a proof on the flat memory could rest on.
pub fn doubts_proof(rewrite: &Rewrite, deadline: &Deadline) -> Option<&'static str> {
    if counts_on_room(rewrite) {
        return Some("whether a large `alloca` finds room");
    }
    if !provenance::is_kept(rewrite) {
        return Some("the provenance of pointers");
    }
    let mut found = None;
    let visited = rewrite.typings.each(deadline, |typing| {
        found = padding(rewrite, typing);
        if found.is_some() || deadline.expired() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    found.or(visited.is_break().then_some("padding in memory"))
}

/// What a counterexample on the flat memory could rest on.
pub fn doubts_counterexample(rewrite: &Rewrite, typing: &[u32]) -> Option<&'static str> {
    if sides(rewrite).iter().any(|side| side.uses(|op| matches!(op, Op::Gep(1.., _)))) {
        return Some("`inbounds`, `nusw` or `nuw` on a `getelementptr`");
    }
    // A pointer that was picked or made from an integer may reach an object that is not its own.
    let source = &rewrite.source;
    let strays = accesses(source).any(|(access, _)| source.base(access.args[0]) == Base::Unknown)
        && source.uses(|op| matches!(op, Op::Gep(..) | Op::Alloca(_) | Op::Resize));
    if strays { Some("the provenance of pointers") } else { padding(rewrite, typing) }
}
