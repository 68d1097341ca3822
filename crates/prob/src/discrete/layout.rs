//! An order of blocks in which each loop is a stretch that starts with its head: Bourdoncle's weak topological order
//! (1993). Runs that go on from the earliest place first then meet wherever they can.

use quod_cfg::{BlockId, Function};
use rustc_hash::FxHashMap;

use crate::components::Components;

#[derive(Default)]
pub struct Layout {
    pub order: Vec<BlockId>,
    /// The stretches of `order` that are loops.
    pub loops: Vec<std::ops::Range<usize>>,
}

impl Layout {
    pub fn of(function: &Function) -> Layout {
        let mut layout = Layout::default();
        layout.add(function, &function.block_ids().collect::<Vec<_>>());
        layout
    }

    /// The blocks are in reverse postorder.
    fn add(&mut self, function: &Function, blocks: &[BlockId]) {
        let places: FxHashMap<BlockId, u32> = blocks.iter().copied().zip(0..).collect();
        let successors = |at: u32| {
            function[blocks[at as usize]].successors().iter().rev().filter_map(|to| places.get(to).copied())
        };
        for component in Components::of(blocks.len(), 0..blocks.len() as u32, successors).iter().rev() {
            let mut members: Vec<BlockId> = component.iter().map(|&at| blocks[at as usize]).collect();
            members.sort_unstable();
            let start = self.order.len();
            self.order.push(members[0]);
            if members.len() > 1 || function[members[0]].successors().contains(&members[0]) {
                self.add(function, &members[1..]);
                self.loops.push(start..self.order.len());
            }
        }
    }
}
