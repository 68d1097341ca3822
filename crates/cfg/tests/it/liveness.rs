//! Liveness and the order of blocks, against a search of the paths.

use std::collections::BTreeSet;

use quod_cfg::{BlockId, Builder, Function, Liveness, Operand, Operation, Position, SlotId, Type};

fn random_function(rng: &mut fastrand::Rng) -> Function {
    let (mut builder, blocks) = (Builder::new(Function::default()), rng.u32(2..9));
    builder.slots("x", vec![Type::Bool; 70]);
    (1..blocks).for_each(|_| _ = builder.block());
    let slot = |rng: &mut fastrand::Rng| SlotId(rng.choice([0, 1, 2, 63, 64, 69]).unwrap());
    for block in 0..blocks {
        builder.switch_to(BlockId(block));
        for _ in 0..rng.u8(..3) {
            builder.emit(slot(rng), Operation::Copy, [Operand::from(slot(rng))]);
        }
        let targets = [(); 2].map(|()| BlockId(rng.u32(1..blocks)));
        let terminator = if rng.u8(..4) == 0 { Operation::Return } else { Operation::Branch(targets) };
        builder.emit(None, terminator, [slot(rng).into()]);
    }
    builder.finish()
}

fn is_read_from(function: &Function, start: Position, slot: SlotId) -> bool {
    let (mut open, mut seen) = (vec![start], BTreeSet::new());
    while let Some(at) = open.pop() {
        let instruction = &function[at];
        if instruction.reads().any(|read| read == slot) {
            return true;
        }
        if seen.insert(at) && instruction.results.first() != Some(slot) {
            match instruction.operation.successors() {
                Some(blocks) => open.extend(blocks.iter().map(|&block| Position::from(block))),
                None => open.push(Position { index: at.index + 1, ..at }),
            }
        }
    }
    false
}

#[test]
fn a_slot_is_live_exactly_where_some_path_reads_it_first() {
    for seed in 0..300 {
        let function = random_function(&mut fastrand::Rng::with_seed(seed));
        let liveness = Liveness::new(&function);
        for block in function.block_ids() {
            let has_earlier_predecessor =
                function.blocks[..block.index()].iter().any(|it| it.successors().contains(&block));
            assert!(block.0 == 0 || has_earlier_predecessor, "seed {seed}");
            for at in (0..function[block].code.len() as u32).map(|index| Position { block, index }) {
                let expected = (0..70).map(SlotId).filter(|&slot| is_read_from(&function, at, slot));
                assert!(liveness.before(&function, at).iter().eq(expected), "seed {seed}");
            }
        }
    }
}
