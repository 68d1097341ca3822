//! Builds a function, one instruction after another.

use quod_report::Span;

use crate::{
    Block, BlockId, Constant, ConstantId, Function, Instruction, Operand, Operation, Results, Slot, SlotId,
    Type,
};

/// A function in the making, and the block that is being written.
pub struct Builder {
    /// What there is so far.
    pub function: Function,
    /// The span of the instructions to come.
    pub span: Span,
    current: BlockId,
}

impl Builder {
    /// Starts the entry block of a function, in place of any blocks that it has.
    pub fn new(function: Function) -> Builder {
        let span = function.span;
        Builder {
            function: Function { blocks: vec![Block::default()], ..function },
            span,
            current: BlockId(0),
        }
    }

    /// A new slot.
    pub fn slot(&mut self, name: &str, ty: Type) -> SlotId {
        self.function.slots.push(Slot {
            name: name.into(),
            ty,
            range: None,
            is_nonnull: false,
            is_noalias: false,
            is_distance: false,
        });
        SlotId(self.function.slots.len() as u32 - 1)
    }

    /// New slots that share a name.
    pub fn slots(&mut self, name: &str, types: impl IntoIterator<Item = Type>) -> Results {
        let start = SlotId(self.function.slots.len() as u32);
        Results { start, count: types.into_iter().map(|ty| self.slot(name, ty)).count() as u32 }
    }

    /// The operand for a constant.
    pub fn constant(&mut self, constant: Constant) -> Operand {
        self.function.constants.push(constant);
        Operand::Constant(ConstantId(self.function.constants.len() as u32 - 1))
    }

    /// A new block, to be written later.
    pub fn block(&mut self) -> BlockId {
        self.function.blocks.push(Block::default());
        BlockId(self.function.blocks.len() as u32 - 1)
    }

    /// Goes on in another block.
    pub fn switch_to(&mut self, block: BlockId) {
        self.current = block;
    }

    /// Adds an instruction, whose other fields can then be set. One that follows a terminator is never reached.
    pub fn emit(
        &mut self,
        results: impl Into<Results>,
        operation: impl Into<Operation>,
        operands: impl IntoIterator<Item = Operand>,
    ) -> &mut Instruction {
        if self.function[self.current].code.last().is_some_and(|last| last.operation.successors().is_some()) {
            self.current = self.block();
        }
        self.function[self.current].code.push_mut(Instruction {
            operation: operation.into(),
            operands: operands.into_iter().collect(),
            results: results.into(),
            sign: Default::default(),
            overflow: Default::default(),
            charge: None,
            span: self.span,
        })
    }

    /// Adds an instruction with no result and no operand.
    pub fn act(&mut self, operation: Operation) -> &mut Instruction {
        self.emit(None, operation, [])
    }

    /// Drops the blocks that are never reached, and puts the others in reverse postorder.
    pub fn finish(self) -> Function {
        let mut function = self.function;
        let (mut postorder, mut seen) = (vec![], vec![false; function.blocks.len()]);
        // The last successor is visited first, so that the first comes first in the end.
        let mut path = vec![(BlockId(0), function.blocks[0].successors().iter())];
        seen[0] = true;
        while let Some((block, successors)) = path.last_mut() {
            match successors.next_back() {
                Some(&next) if !std::mem::replace(&mut seen[next.index()], true) => {
                    path.push((next, function[next].successors().iter()));
                }
                Some(_) => {}
                None => {
                    postorder.push(*block);
                    path.pop();
                }
            }
        }
        let mut numbers = vec![BlockId(0); function.blocks.len()];
        postorder.iter().rev().zip(0..).for_each(|(block, number)| numbers[block.index()] = BlockId(number));
        let renumbered = |&old: &BlockId| {
            let mut block = std::mem::take(&mut function[old]);
            let successors = block.code.last_mut().and_then(|last| last.operation.successors_mut());
            for next in successors.expect("every block that is reached has a terminator") {
                *next = numbers[next.index()];
            }
            block
        };
        function.blocks = postorder.iter().rev().map(renumbered).collect();
        function
    }
}
