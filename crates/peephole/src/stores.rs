//! Final memories are compared at one address, which is fixed before the source makes its choices. That is enough
//! only if no choice of the source has to serve two bytes.

use quod_alive::Rewrite;
use quod_alive::ir::{Function, InputKind, Instruction, ValueId};
use quod_llvm::op::Op;

use crate::encode::Undef;

fn stores(function: &Function) -> impl Iterator<Item = &Instruction> {
    function.instructions.iter().filter(|one| matches!(one.op, Op::Store(_)))
}

/// The values that are computed from one that `is_root` accepts. A load may see any earlier store.
fn tainted(function: &Function, is_root: impl Fn(ValueId, &Instruction) -> bool) -> Vec<bool> {
    let (mut tainted, mut is_stored) = (vec![], false);
    for (id, one) in function.instructions.iter().enumerate() {
        let inherited = one.args.iter().any(|&arg| tainted[arg]);
        is_stored |= inherited && matches!(one.op, Op::Store(_));
        tainted.push(match one.op {
            Op::NoUndef | Op::Width | Op::Alloca(_) => false,
            Op::Load(_) => is_root(id, one) || is_stored,
            _ => is_root(id, one) || inherited,
        });
    }
    tainted
}

/// The register inputs that the target stores twice, and so may give two values, unless the source stores at the same places.
fn split_inputs(rewrite: &Rewrite) -> Vec<usize> {
    let [_, old, new] = rewrite.value_numbers();
    let shape = |function: &Function, numbers: &[usize], store: &Instruction| {
        (numbers[function.uncast(store.args[0])], function.instructions[store.args[1]].ty)
    };
    let originals = stores(&rewrite.source).map(|store| shape(&rewrite.source, &old, store));
    let copies = stores(&rewrite.target).map(|store| shape(&rewrite.target, &new, store));
    if copies.eq(originals) {
        return vec![];
    }
    let is_split = |&input: &usize| {
        let reads = tainted(&rewrite.target, |_, one| one.op == Op::Input(input));
        rewrite.inputs[input].kind == InputKind::Register
            && stores(&rewrite.target).filter(|store| reads[store.args[1]]).count() > 1
    };
    (0..rewrite.inputs.len()).filter(is_split).collect()
}

/// Whether both sides make the same stores, so that the source can copy the target's choices.
fn stores_alike(rewrite: &Rewrite) -> bool {
    let [_, old, new] = rewrite.value_numbers();
    let list = |function: &Function, numbers: &[usize]| -> Vec<_> {
        let describe = |store: &Instruction| {
            let address = function.uncast(store.args[0]);
            (function.blocks[store.block].label.clone(), numbers[address], numbers[store.args[1]])
        };
        stores(function).map(describe).collect()
    };
    list(&rewrite.source, &old) == list(&rewrite.target, &new)
}

/// Whether a proof may have let the source choose anew for each byte. `partial` is the case of partly undef inputs,
/// and `None` if no input may be undef.
pub fn tie_bytes(rewrite: &Rewrite, partial: Option<&[Undef]>) -> bool {
    if stores_alike(rewrite) {
        return false;
    }
    let source = &rewrite.source;
    let split = if partial.is_some() { split_inputs(rewrite) } else { vec![] };
    let varying = source.varying(&vec![false; rewrite.inputs.len()]);
    let chosen = tainted(source, |id, one| match one.op {
        Op::Input(input) => {
            split.contains(&input) || partial.is_some_and(|case| case.get(input) == Some(&Undef::Partly))
        }
        Op::Undef | Op::Load(_) => varying[id],
        _ => one.op.picks_floats(one.flags),
    });
    // The bytes of a plain `undef` are free of each other.
    stores(source).any(|store| {
        chosen[store.args[0]] || chosen[store.args[1]] && source.instructions[store.args[1]].op != Op::Undef
    })
}
