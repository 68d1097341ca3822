//! Where a verdict on the flat memory may not carry over to LLVM's. A rule is decided under each layout that could
//! matter to it, and is `unknown` if its verdict could rest on anything else that the model lacks.

use std::ops::ControlFlow;

use quod_alive::Rewrite;
use quod_alive::ir::{Base, Exit, Function, Instruction, Layout, ValueId};
use quod_alive::types::Type;
use quod_llvm::op::Op;
use quod_report::Deadline;

use crate::provenance;

/// The largest count that a new `alloca` of the target is taken to find room for.
const MAX_NEW_COUNT: u32 = 1 << 12;
/// The same for a literal count in the source, which is otherwise undefined for lack of room.
const MAX_OLD_COUNT: u32 = 1 << 24;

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

fn instantiate(rewrite: &Rewrite, typing: &[u32]) -> Vec<Type> {
    rewrite.types.iter().map(|ty| ty.instantiate(typing)).collect()
}

fn moved<'t>(rewrite: &Rewrite, types: &'t [Type]) -> Vec<&'t Type> {
    sides(rewrite).into_iter().flat_map(accesses).map(|(_, ty)| &types[ty]).collect()
}

fn padding(rewrite: &Rewrite, types: &[Type]) -> Option<&'static str> {
    let has_gaps = |ty: &Type| {
        is_padded(ty) || matches!(ty, Type::Array(..)) && !innermost(ty).bytes().is_power_of_two()
    };
    (moved(rewrite, types).into_iter().any(has_gaps) || measured(rewrite, types).into_iter().any(is_padded))
        .then_some("the padding of structures, arrays and vectors in memory")
}

fn spare_bits(rewrite: &Rewrite, types: &[Type]) -> Option<&'static str> {
    let moved = moved(rewrite, types);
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

/// Each `alloca`, with the input that is its address. One that the target keeps or redefines has the source's.
fn allocas(function: &Function) -> impl Iterator<Item = (&Instruction, &Op)> {
    let allocas = function.instructions.iter().filter(|one| matches!(one.op, Op::Alloca(_)));
    allocas.map(|alloca| (alloca, &function.instructions[alloca.args[1]].op))
}

fn literal_count(function: &Function, alloca: &Instruction) -> Option<u32> {
    if let Op::Int(count) = &function.instructions[alloca.args[0]].op { count.try_into().ok() } else { None }
}

/// Whether the proof could use that an `alloca` finds room: for a new one, or to bound a constant.
fn counts_on_room(rewrite: &Rewrite) -> bool {
    let ([_, old, new], [source, target]) = (rewrite.value_numbers(), sides(rewrite));
    let is_within =
        |function, alloca, most| literal_count(function, alloca).is_some_and(|count| count <= most);
    let is_new = |(alloca, _)| {
        !is_within(target, alloca, MAX_NEW_COUNT)
            && !allocas(source).any(|(was, _)| (old[was.args[0]], was.ty) == (new[alloca.args[0]], alloca.ty))
    };
    let is_huge = |(alloca, _)| {
        !is_within(source, alloca, MAX_OLD_COUNT) && inputs_of(source, alloca.args[0]).is_empty()
    };
    let symbols: Vec<&Op> =
        allocas(source).flat_map(|(alloca, _)| inputs_of(source, alloca.args[0])).collect();
    let is_used_elsewhere = [&rewrite.precondition, source, target].into_iter().any(|function| {
        let users = function.instructions.iter().filter(|one| one.name.is_some() || one.op.has_effect());
        let mut operands: Vec<ValueId> =
            users.filter(|one| !matches!(one.op, Op::Alloca(_))).flat_map(|user| user.args.clone()).collect();
        for block in &function.blocks {
            match &block.exit {
                Exit::Return(value) => operands.extend(value),
                Exit::Switch { cases, .. } => operands.extend(cases.iter().map(|&(case, _)| case)),
                _ => {}
            }
        }
        operands.into_iter().any(|arg| {
            is_constant(function, arg) && inputs_of(function, arg).iter().any(|op| symbols.contains(op))
        })
    });
    allocas(target).any(is_new) || allocas(source).any(is_huge) || is_used_elsewhere
}

/// Whether the target may make an `alloca` smaller or less aligned. The model gives both one address that suits
/// both, and does not see what the rest of the program does with it.
fn weakens_alloca(rewrite: &Rewrite) -> bool {
    let ([_, old, new], [source, target]) = (rewrite.value_numbers(), sides(rewrite));
    let is_weaker = |was: &Instruction, now: &Instruction| {
        let counts = literal_count(source, was).zip(literal_count(target, now));
        let is_as_long = old[was.args[0]] == new[now.args[0]] || counts.is_some_and(|(was, now)| was <= now);
        let is_as_aligned = matches!((&was.op, &now.op), (Op::Alloca(was), Op::Alloca(now)) if was <= now);
        !(was.ty == now.ty && is_as_long && is_as_aligned)
    };
    allocas(source)
        .any(|(was, address)| allocas(target).any(|(now, same)| same == address && is_weaker(was, now)))
}

/// Whether a new `alloca` may take the place of an old one, which the model puts at another address.
fn replaces_alloca(rewrite: &Rewrite) -> bool {
    let has_own = |one, other| allocas(one).any(|(_, own)| allocas(other).all(|(_, address)| address != own));
    has_own(&rewrite.source, &rewrite.target) && has_own(&rewrite.target, &rewrite.source)
}

fn is_constant(function: &Function, value: ValueId) -> bool {
    let instruction = &function.instructions[value];
    instruction.name.is_none() && instruction.args.iter().all(|&arg| is_constant(function, arg))
}

pub fn has_pointers(rewrite: &Rewrite) -> bool {
    rewrite.types.iter().any(is_pointer)
}

/// What a proof on the flat memory could rest on. If the source is always undefined, provenance and spare bits do
/// not matter. Sizes still do, since a wrong one may be why it is undefined.
pub fn doubts_proof(
    rewrite: &Rewrite,
    deadline: &Deadline,
    is_vacuous: impl Fn() -> bool,
) -> Option<&'static str> {
    if counts_on_room(rewrite) {
        return Some("whether a large `alloca` finds room");
    }
    if weakens_alloca(rewrite) {
        return Some("the size and alignment that other users need of an `alloca`");
    }
    let (mut of_sizes, mut of_contents) =
        (None, (!provenance::is_kept(rewrite)).then_some("the provenance of pointers"));
    let visited = rewrite.typings.each(deadline, |typing| {
        let types = instantiate(rewrite, typing);
        (of_sizes, of_contents) =
            (padding(rewrite, &types), of_contents.or_else(|| spare_bits(rewrite, &types)));
        if of_sizes.is_some() || deadline.expired() {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    });
    of_sizes
        .or(visited.is_break().then_some("padding in memory"))
        .or_else(|| of_contents.filter(|_| !is_vacuous()))
}

/// What a counterexample on the flat memory could rest on.
pub fn doubts_counterexample(rewrite: &Rewrite, typing: &[u32]) -> Option<&'static str> {
    if sides(rewrite).iter().any(|side| side.uses(|op| matches!(op, Op::Gep(1.., _)))) {
        return Some("`inbounds`, `nusw` or `nuw` on a `getelementptr`");
    }
    if replaces_alloca(rewrite) {
        return Some("where a new `alloca` lies");
    }
    // A pointer that was picked or made from an integer may reach an object that is not its own.
    let source = &rewrite.source;
    let strays = accesses(source).any(|(access, _)| source.base(access.args[0]) == Base::Unknown)
        && source.uses(|op| matches!(op, Op::Gep(..) | Op::Alloca(_) | Op::Resize));
    let types = instantiate(rewrite, typing);
    strays
        .then_some("the provenance of pointers")
        .or_else(|| padding(rewrite, &types))
        .or_else(|| spare_bits(rewrite, &types))
}
