//! The weak topological order of a function's blocks (Bourdoncle, 1993), and what is live at each.

use petgraph::graphmap::DiGraphMap;
use quod_cfg::{BlockId, Function, Liveness, Op, Operation, SlotSet};
use quod_report::Span;

/// Loops that nest deeper are refused.
const MAX_NESTING: u32 = 100;

pub enum Region {
    Block(BlockId),
    Loop(Loop),
}

/// Every cycle through its blocks passes its head, or stays within a loop of its body.
pub struct Loop {
    pub head: BlockId,
    pub body: Vec<Region>,
    pub blocks: Vec<BlockId>,
    /// Of a jump back to the head.
    pub span: Span,
}

pub struct Outline {
    /// `None` if loops nest too deeply.
    pub regions: Option<Vec<Region>>,
    pub liveness: Liveness,
    /// By block.
    pub live_in: Vec<SlotSet>,
    /// By slot: whether anything reads it but a comparison with a constant.
    pub is_read: Vec<bool>,
}

impl Outline {
    pub fn of(function: &Function) -> Outline {
        let liveness = Liveness::new(function);
        let live_in = function.block_ids().map(|block| liveness.before(function, block.into())).collect();
        let mut is_read = vec![false; function.slots.len()];
        for instruction in function.instructions() {
            let slots = instruction.operands.iter().filter_map(|operand| operand.slot());
            if !matches!(instruction.operation, Operation::Op(Op::Compare(_))) || slots.clone().count() > 1 {
                slots.for_each(|slot| is_read[slot.index()] = true);
            }
        }
        Outline {
            is_read,
            regions: order(function, &function.block_ids().collect::<Vec<_>>(), 0),
            liveness,
            live_in,
        }
    }

    pub fn has_loop(&self) -> bool {
        self.regions.as_ref().is_none_or(|all| all.iter().any(|it| matches!(it, Region::Loop(_))))
    }

    /// Whether an instruction is in one of the blocks that come before the first loop.
    pub fn runs_once(&self, function: &Function, instruction: &quod_cfg::Instruction) -> bool {
        let mut blocks = self
            .regions
            .iter()
            .flatten()
            .map_while(|it| if let Region::Block(block) = it { Some(*block) } else { None });
        blocks.any(|block| function[block].code.as_ptr_range().contains(&std::ptr::from_ref(instruction)))
    }
}

/// `blocks` are sorted.
fn order(function: &Function, blocks: &[BlockId], nesting: u32) -> Option<Vec<Region>> {
    let inside = |block: BlockId| {
        function[block].successors().iter().filter(|next| blocks.binary_search(next).is_ok())
    };
    if blocks.iter().all(|&block| inside(block).all(|&next| next > block)) {
        return Some(blocks.iter().copied().map(Region::Block).collect());
    }
    let mut graph = DiGraphMap::<BlockId, (), rustc_hash::FxBuildHasher>::default();
    blocks.iter().for_each(|&block| _ = graph.add_node(block));
    blocks.iter().for_each(|&block| inside(block).for_each(|&next| _ = graph.add_edge(block, next, ())));
    let region = |mut blocks: Vec<BlockId>| {
        blocks.sort_unstable();
        let head = blocks[0];
        let Some(&latch) = blocks.iter().rfind(|&&block| function[block].successors().contains(&head)) else {
            return Some(Region::Block(head));
        };
        let body = (nesting < MAX_NESTING).then(|| order(function, &blocks[1..], nesting + 1))??;
        Some(Region::Loop(Loop { head, body, span: function[latch].code.last()?.span, blocks }))
    };
    petgraph::algo::kosaraju_scc(&graph).into_iter().rev().map(region).collect()
}
