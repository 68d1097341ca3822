//! Which slots may still be read. Searches clear the others, so that more of their states are equal.

use smallvec::{SmallVec, smallvec};

use crate::{BlockId, Function, Instruction, Position, SlotId};

/// Some of a function's slots.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SlotSet(SmallVec<[u64; 2]>);

impl SlotSet {
    /// Whether the slot is among them.
    pub fn contains(&self, slot: SlotId) -> bool {
        self.0[slot.index() / 64] >> (slot.0 % 64) & 1 == 1
    }

    /// Each, in rising order.
    pub fn iter(&self) -> impl Iterator<Item = SlotId> {
        self.0.iter().zip((0..).step_by(64)).flat_map(|(&word, first): (_, u32)| {
            let rests = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
            rests.take_while(|&rest| rest != 0).map(move |rest| SlotId(first + rest.trailing_zeros()))
        })
    }

    /// From the slots that are live after an instruction to those that are live before it.
    pub fn step_back(&mut self, instruction: &Instruction) {
        instruction.results.iter().for_each(|slot| self.0[slot.index() / 64] &= !(1 << (slot.0 % 64)));
        instruction.reads().for_each(|slot| self.0[slot.index() / 64] |= 1 << (slot.0 % 64));
    }
}

/// The slots that may be read before they are written again, at each place of a function.
#[derive(Clone, Debug)]
pub struct Liveness {
    /// By block.
    at_exit: Vec<SlotSet>,
}

impl Liveness {
    /// Iterates backwards to the least fixed point.
    pub fn new(function: &Function) -> Liveness {
        let empty = SlotSet(smallvec![0; function.slots.len().div_ceil(64)]);
        let mut at_entry = vec![empty; function.blocks.len()];
        let mut liveness = Liveness { at_exit: at_entry.clone() };
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for block in function.block_ids().rev() {
                for next in function[block].successors() {
                    let words = liveness.at_exit[block.index()].0.iter_mut();
                    words.zip(&at_entry[next.index()].0).for_each(|(word, more)| *word |= more);
                }
                let live = liveness.before(function, block.into());
                changed |= live != at_entry[block.index()];
                at_entry[block.index()] = live;
            }
        }
        liveness
    }

    /// Those after the block's terminator.
    pub fn after(&self, block: BlockId) -> &SlotSet {
        &self.at_exit[block.index()]
    }

    /// Those just before the instruction at this position.
    pub fn before(&self, function: &Function, at: Position) -> SlotSet {
        let mut live = self.after(at.block).clone();
        function[at.block].code[at.index as usize..].iter().rev().for_each(|later| live.step_back(later));
        live
    }
}
