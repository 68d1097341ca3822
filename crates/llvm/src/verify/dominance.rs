//! Each definition dominates its uses. The tree of dominators is that of Cooper, Harvey and Kennedy (2001).

use std::ops::Range;

use index_vec::{IndexVec, index_vec};

use super::require;
use crate::{BlockId, Body, Instruction, InstructionId, Operand, Operation, Parsed, Problem, Value};

/// For each block that the entry reaches, the positions of its subtree in a preorder walk of the tree.
fn subtrees(body: &Body) -> IndexVec<BlockId, Option<Range<usize>>> {
    let order = body.reverse_postorder();
    let mut ranks = index_vec![0; body.blocks.len()];
    order.iter().enumerate().for_each(|(rank, &block)| ranks[block] = rank);
    let (mut parents, mut is_settled) = (vec![usize::MAX; order.len()], false);
    parents[0] = 0;
    while !std::mem::replace(&mut is_settled, true) {
        for (rank, &block) in order.iter().enumerate() {
            for next in body.successors(block).iter().map(|&next| ranks[next]) {
                let (mut a, mut b) = (rank, if parents[next] == usize::MAX { rank } else { parents[next] });
                while a != b {
                    if a > b { a = parents[a] } else { b = parents[b] }
                }
                is_settled &= std::mem::replace(&mut parents[next], a) == a;
            }
        }
    }
    let mut sizes = vec![1; order.len()];
    (1..order.len()).rev().for_each(|rank| sizes[parents[rank]] += sizes[rank]);
    let (mut free, mut subtrees) = (vec![0; order.len()], index_vec![None; body.blocks.len()]);
    for (rank, &block) in order.iter().enumerate() {
        let start = free[parents[rank]];
        free[parents[rank]] += sizes[rank];
        (free[rank], subtrees[block]) = (start + 1, Some(start..start + sizes[rank]));
    }
    subtrees
}

/// As in LLVM, code that nothing reaches may use any value.
pub fn check(body: &Body) -> Parsed<()> {
    let subtrees = subtrees(body);
    let homes: IndexVec<InstructionId, BlockId> =
        body.blocks.indices().flat_map(|block| body.code(block).iter().map(move |_| block)).collect();
    let reaches = |definition: InstructionId, block: BlockId, place: InstructionId| match (
        &subtrees[homes[definition]],
        &subtrees[block],
    ) {
        (_, None) => true,
        _ if homes[definition] == block => definition < place,
        (above, Some(below)) => above.as_ref().is_some_and(|above| above.contains(&below.start)),
    };
    for (id, instruction) in body.instructions.iter_enumerated() {
        let (edges, bundles) = match &instruction.operation {
            Operation::Phi(edges) => {
                require(homes[id].index() > 0, instruction.span, "the entry block cannot have a `phi`")?;
                one_value_for_each_edge(body, instruction, edges)?;
                (&edges[..], &[][..])
            }
            Operation::Call(call) => (&[][..], &call.bundles[..]),
            _ => (&[][..], &[][..]),
        };
        let operands = instruction.operands.iter().chain(bundles.iter().flat_map(|bundle| &bundle.1));
        for (position, local) in
            operands.enumerate().filter_map(|(position, one)| Some((position, one.local()?)))
        {
            // A `phi` reads its operand at the end of the block that the edge leaves.
            let (block, place) =
                edges.get(position).map_or((homes[id], id), |&from| (from, body.blocks[from].last + 1));
            if body.locals[local].definition.is_some_and(|definition| !reaches(definition, block, place)) {
                let message =
                    format!("`%{}` is not defined on every path to this use", body.locals[local].name);
                return Err(Problem::invalid(instruction.span, message));
            }
        }
    }
    Ok(())
}

fn one_value_for_each_edge(body: &Body, phi: &Instruction, edges: &[BlockId]) -> Parsed<()> {
    let mut entries: Vec<_> = edges.iter().zip(&phi.operands).collect();
    entries.sort_by_key(|entry| entry.0);
    let clash = entries.windows(2).find(|two| two[0].0 == two[1].0 && !is_same(two[0].1, two[1].1));
    clash.map_or(Ok(()), |two| {
        let message = format!("this `phi` has two values for `%{}`", body.blocks[*two[0].0].label);
        Err(Problem::invalid(phi.span, message))
    })
}

/// Whether the two are written alike.
fn is_same(a: &Operand, b: &Operand) -> bool {
    let are_same =
        |a: &[Operand], b: &[Operand]| a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b));
    a.ty == b.ty
        && match (&a.value, &b.value) {
            (Value::Members(a), Value::Members(b)) => are_same(a, b),
            (Value::Splat(a), Value::Splat(b)) => is_same(a, b),
            (Value::Expression(a), Value::Expression(b)) => {
                let is_alike = match (&a.operation, &b.operation) {
                    (Operation::Compute(a), Operation::Compute(b)) => a == b,
                    (Operation::Cast(a), Operation::Cast(b)) => a == b,
                    (Operation::Gep(a), Operation::Gep(b)) => a.steps == b.steps,
                    _ => false,
                };
                is_alike && a.flags == b.flags && are_same(&a.operands, &b.operands)
            }
            (Value::Local(a), Value::Local(b)) => a == b,
            (Value::Bits(a), Value::Bits(b)) => a == b,
            (Value::Wide(a), Value::Wide(b)) => a == b,
            (Value::Global(a), Value::Global(b)) => a == b,
            (Value::Bytes(a), Value::Bytes(b)) => a == b,
            (Value::BlockAddress(a), Value::BlockAddress(b)) => a == b,
            (Value::Zero, Value::Zero) | (Value::Undef, Value::Undef) | (Value::Poison, Value::Poison) => {
                true
            }
            _ => false,
        }
}
