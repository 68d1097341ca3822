//! Turns a path with accelerations into a firing sequence. It walks the path backward with the tokens still
//! needed, and repeats each loop as often as those ask.

use super::MAX_STEPS;
use super::firing::{Entries, exchange, initial_above, overflows, step_back, summary};
use super::forward::{Acceleration, Forward};
use crate::evidence::{Block, Pump, Step, Trace};
use crate::net::{Bag, bag, tokens};

struct Unfolding<'a> {
    search: &'a Forward<'a>,
    demand: Bag,
    /// The run so far, last block first.
    blocks: Vec<Block>,
    steps: usize,
}

impl Forward<'_> {
    /// A run that covers `goal`, which must be below the marking of `node`.
    pub fn unfold(&self, node: u32, goal: &Entries) -> Option<Trace> {
        let mut unfolding = Unfolding { search: self, demand: goal.to_vec(), blocks: vec![], steps: 0 };
        unfolding.walk(node, usize::MAX, 0)?;
        Some(Trace { initial: initial_above(self.net, &unfolding.demand), blocks: unfolding.into_blocks() })
    }

    /// The loop of the first acceleration, in a net with no parametric place.
    pub fn first_pump(&self) -> Option<Pump> {
        let node = self.pumped?;
        let accelerations = &self.nodes[node as usize].accelerations;
        let (ancestor, place) = (accelerations[0].ancestor, accelerations[0].counts[0].0);
        let mut demand = self.store.markings.get(node).to_vec();
        for entry in &mut demand {
            let counted = accelerations.iter().map(|pumped| tokens(&pumped.counts, entry.0)).find(|&n| n > 0);
            entry.1 = counted.unwrap_or(entry.1);
        }
        let mut unfolding = Unfolding { search: self, demand, blocks: vec![], steps: 0 };
        unfolding.walk(node, 0, ancestor)?;
        let round = unfolding.into_blocks().into_iter().flat_map(|block| block.steps).collect();
        let mut stem = self.unfold(ancestor, self.store.markings.get(ancestor))?;
        stem.initial = self.store.markings.get(0).to_vec();
        Some(Pump { stem, round, place })
    }
}

impl Unfolding<'_> {
    fn into_blocks(self) -> Vec<Block> {
        let mut blocks: Vec<Block> = vec![];
        for mut block in self.blocks.into_iter().rev() {
            match blocks.last_mut() {
                Some(last) if last.times == 1 && block.times == 1 => last.steps.append(&mut block.steps),
                _ => blocks.push(block),
            }
        }
        blocks
    }

    /// From `node`, after its first `accelerations`, back to the ancestor `stop`.
    fn walk(&mut self, mut node: u32, mut accelerations: usize, stop: u32) -> Option<()> {
        let search = self.search;
        while node != stop {
            let here = &search.nodes[node as usize];
            for (index, acceleration) in here.accelerations.iter().enumerate().take(accelerations).rev() {
                self.pump(node, index, acceleration)?;
            }
            if search.net.rules[here.rule as usize].is_plain() {
                self.prepend(vec![Step { times: here.times, ..Step::once(here.rule as usize) }], 1)?;
            } else {
                let ceiling = search.store.markings.get(here.parent);
                let (demand, step) = step_back(search.net, here.rule as usize, &self.demand, ceiling)?;
                self.demand = demand;
                self.record(vec![step], 1)?;
            }
            (node, accelerations) = (here.parent, usize::MAX);
        }
        Some(())
    }

    fn prepend(&mut self, steps: Vec<Step>, times: u64) -> Option<()> {
        let whole = summary(self.search.net, &steps, times)?;
        exchange(&std::mem::take(&mut self.demand), &whole.post, &whole.pre, &mut self.demand);
        self.record(steps, times)
    }

    fn record(&mut self, steps: Vec<Step>, times: u64) -> Option<()> {
        self.steps += steps.len();
        self.blocks.push(Block { steps, times });
        (self.steps <= MAX_STEPS && !overflows(&self.demand)).then_some(())
    }

    /// Lowers the demand on the pumped places to what they held before the acceleration.
    fn pump(&mut self, node: u32, index: usize, acceleration: &Acceleration) -> Option<()> {
        let Acceleration { ancestor, counts } = acceleration;
        let search = self.search;
        let excess =
            |demand: &Bag| bag(counts.iter().map(|&(p, n)| (p, tokens(demand, p).saturating_sub(n))));
        if excess(&self.demand).is_empty() {
            return Some(());
        }
        let path = std::iter::successors(Some(node), |&id| Some(search.nodes[id as usize].parent));
        let path = path.take_while(|id| id != ancestor).map(|id| &search.nodes[id as usize]);
        let mut steps: Vec<Step> =
            path.map(|on| Step { times: on.times, ..Step::once(on.rule as usize) }).collect();
        steps.reverse();
        if steps.iter().all(|step| search.net.rules[step.rule].is_plain()) {
            let old = search.store.markings.get(*ancestor);
            let rounds =
                excess(&self.demand).into_iter().map(|(p, n)| n.div_ceil(tokens(counts, p) - tokens(old, p)));
            return self.prepend(steps, rounds.max()?);
        }
        // No move of the loop reads a pumped place, so tokens there can be set aside for a round.
        loop {
            let aside = excess(&self.demand);
            if aside.is_empty() {
                return Some(());
            }
            exchange(&std::mem::take(&mut self.demand), &aside, &[], &mut self.demand);
            self.walk(node, index, *ancestor)?;
            exchange(&std::mem::take(&mut self.demand), &[], &aside, &mut self.demand);
        }
    }
}
