//! Runs the blocks of one call, in their weak topological order.

use std::collections::BTreeMap;

use quod_cfg::{
    BlockId, Function, FunctionId, Instruction, Op, Operand, Operation, Position, Results, Sign, Slot,
    SlotId, Type,
};

use super::join::{MAX_PATHS, Partition};
use super::state::{BaseId, Path, Place, Value};
use super::{Explored, Explorer, Site};
use crate::forms::{Atom, Range};
use crate::regions::{Loop, Outline, Region};
use crate::{Resource, Unknown};

/// Those that a block can fork into before they are joined.
const MAX_RUNNING: usize = 24;
/// Of the head of one loop.
const MAX_PARTITIONS: usize = 6;

/// One call that is being explored.
pub struct Frame<'f> {
    pub id: FunctionId,
    pub function: &'f Function,
    pub outline: &'f Outline,
    pub depth: usize,
    /// The frame that made it, and the site there.
    pub caller: Option<(&'f Frame<'f>, usize)>,
    /// Whether some frame can catch what this one throws.
    pub is_caught: bool,
}

impl Frame<'_> {
    pub fn site(&self, span: quod_report::Span) -> Site {
        Site {
            caller: self.caller.map(|caller| caller.1),
            function: self.id,
            span,
            callee: None,
            is_recursive: false,
        }
    }
}

/// Where the paths through some code have got to.
#[derive(Clone, Default)]
pub struct Exits {
    waiting: BTreeMap<BlockId, Vec<Path>>,
    /// Each has its results in the first slots of its frame, and no other slot there.
    pub returned: Vec<Path>,
    pub unwound: Vec<Path>,
}

impl Explorer<'_> {
    /// The paths have the arguments in the frame's slots.
    pub(super) fn run(&mut self, frame: &Frame, mut paths: Vec<Path>) -> Explored<Exits> {
        let regions = frame.outline.regions.as_ref().ok_or(Unknown::TooLarge)?;
        for slot in (0..frame.function.params as u32).map(SlotId) {
            paths.retain_mut(|path| self.keeps_promises(path, frame, slot));
        }
        let mut exits = Exits::default();
        paths.into_iter().for_each(|path| go(frame, path, BlockId(0), &mut exits));
        self.regions(frame, regions, &mut exits)?;
        Ok(exits)
    }

    fn regions(&mut self, frame: &Frame, regions: &[Region], exits: &mut Exits) -> Explored {
        for region in regions {
            match region {
                Region::Block(block) if let Some(mut paths) = exits.waiting.remove(block) => {
                    paths.iter_mut().for_each(|path| self.settle(path));
                    if paths.len() > 1 {
                        paths.iter_mut().for_each(|path| self.end_lifetimes_early(frame, *block, path));
                    }
                    let paths = self.join(paths, MAX_PATHS)?;
                    self.block(frame, *block, paths, exits)?;
                }
                Region::Loop(region)
                    if region.blocks.iter().any(|block| exits.waiting.contains_key(block)) =>
                {
                    let site = self.site(frame.site(region.span));
                    self.sites[site].1 = Some(site);
                    self.round.loops.push(site);
                    self.run_loop(frame, region, exits)?;
                    self.round.loops.pop();
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Runs the body once for each partition of the head. If a path comes back that fits none, the shapes of the
    /// nearest are widened, and all starts again.
    fn run_loop(&mut self, frame: &Frame, region: &Loop, exits: &mut Exits) -> Explored {
        // Each path that enters may get its own copy of the loop, which multiplies with the loops inside it.
        if self.spent > self.fuel / 8
            && let Some(paths) = exits.waiting.remove(&region.head)
        {
            let paths = self.join(paths, 1)?;
            exits.waiting.insert(region.head, paths);
        }
        let entering: Vec<&Path> =
            region.blocks.iter().filter_map(|block| exits.waiting.get(block)).flatten().collect();
        let mut facts = entering[0].facts.clone();
        facts.retain(|fact| entering.iter().all(|path| path.facts.contains(fact)));
        // By partition: what else held on entry, and still holds on each path that has come to it.
        let others: Vec<Atom> =
            entering.iter().flat_map(|path| &path.facts).filter(|it| !facts.contains(it)).cloned().collect();
        let young = BaseId(self.round.bases.len() as u32);
        let mut own_facts = vec![others; MAX_PARTITIONS];
        let (before, transitions, violations) =
            (exits.clone(), self.round.transitions.len(), self.round.violations.len());
        'widened: loop {
            let (mut partitions, mut done): (Vec<Partition>, _) = (vec![], 0);
            // A jump into the middle of the loop comes to the head only after this.
            let mut has_side_entries =
                region.blocks[1..].iter().any(|block| exits.waiting.contains_key(block));
            loop {
                for mut path in exits.waiting.remove(&region.head).unwrap_or_default() {
                    self.spend(path.values.len())?;
                    self.collect_garbage(&mut path);
                    self.forget_young_cells(&mut path, young);
                    let distances = partitions
                        .iter()
                        .map(|it| self.apart(&it.first, &path, Some(&it.shapes)))
                        .enumerate();
                    let nearest = distances
                        .min_by_key(|found| found.1)
                        .filter(|found| found.1 == 0 || partitions.len() >= MAX_PARTITIONS);
                    let index = nearest.map_or(partitions.len(), |found| found.0);
                    let key = (frame.caller.map(|caller| caller.1), region.head, index);
                    let mut shapes = self.round.shapes.remove(&key).unwrap_or_default();
                    let first = partitions.get(index).map_or(&path, |partition| &partition.first).clone();
                    let has_lost_facts =
                        own_facts[index].extract_if(.., |it| !path.facts.contains(it)).count() > 0;
                    let mut orders =
                        self.round.orders.remove(&key).unwrap_or_else(|| self.likely_orders(&path));
                    let has_lost_orders =
                        orders.extract_if(.., |it| !self.is_ordered(&path, *it)).count() > 0;
                    let has_widened =
                        self.widen(&mut shapes, &first, &path) || has_lost_facts || has_lost_orders;
                    self.round.orders.insert(key, orders.clone());
                    if index == partitions.len() {
                        let mut partition =
                            self.partition(first, &shapes, [&facts[..], &own_facts[index]].concat());
                        partition.assume_orders(&orders);
                        partitions.push(partition);
                    } else if has_widened {
                        self.round.shapes.insert(key, shapes);
                        self.round.transitions.truncate(transitions);
                        self.round.violations.truncate(violations);
                        *exits = before.clone();
                        continue 'widened;
                    }
                    self.round.shapes.insert(key, shapes);
                    self.arrive(&partitions[index], path);
                }
                match partitions.get(done) {
                    Some(partition) => {
                        self.block(frame, region.head, vec![partition.start.clone()], exits)?
                    }
                    None if !has_side_entries => return Ok(()),
                    None => {}
                }
                (done, has_side_entries) = ((done + 1).min(partitions.len()), false);
                self.regions(frame, &region.body, exits)?;
            }
        }
    }

    fn block(&mut self, frame: &Frame, block: BlockId, mut paths: Vec<Path>, exits: &mut Exits) -> Explored {
        let code = &frame.function[block].code;
        for (index, instruction) in code.iter().enumerate() {
            self.spend(paths.len())?;
            let (at, next) =
                (Position { block, index: index as u32 }, code.get(index + 1).map(|next| &next.operation));
            if paths.len() > MAX_RUNNING {
                let live = frame.outline.liveness.before(frame.function, at);
                paths.iter_mut().for_each(|path| path.prune(frame.depth, |slot| live.contains(slot)));
                paths = self.join(paths, MAX_PATHS)?;
            }
            match &instruction.operation {
                _ if paths.is_empty() => break,
                Operation::Op(Op::Call(_) | Op::Apply) => {
                    let landing =
                        if let Some(&Operation::Landing([_, landing])) = next { Some(landing) } else { None };
                    let (returned, unwound) =
                        self.call(frame, at, paths, frame.is_caught || landing.is_some())?;
                    match landing {
                        Some(landing) => unwound.into_iter().for_each(|path| go(frame, path, landing, exits)),
                        None => exits.unwound.extend(unwound),
                    }
                    paths = returned;
                }
                operation if operation.successors().is_some() => {
                    return paths
                        .into_iter()
                        .try_for_each(|path| self.leave(frame, instruction, path, exits));
                }
                _ => {
                    for path in std::mem::take(&mut paths) {
                        self.instruction(frame, instruction, path, &mut paths)?;
                    }
                }
            }
            for slot in instruction.results.iter() {
                paths.retain_mut(|path| self.keeps_promises(path, frame, slot));
            }
            // The cost of a jump back goes on the transition to the head.
            if !matches!(next, Some(Operation::Jump(_))) {
                paths.iter_mut().for_each(|path| self.settle(path));
            }
        }
        Ok(())
    }

    fn leave(
        &mut self,
        frame: &Frame,
        terminator: &Instruction,
        mut path: Path,
        exits: &mut Exits,
    ) -> Explored {
        let values = self.operands(frame, terminator, &mut path);
        match &terminator.operation {
            Operation::Jump(next) | Operation::Landing([next, _]) => go(frame, path, *next, exits),
            Operation::Branch(both) => {
                for (path, holds) in self.branch(frame, terminator, path, &values[0]) {
                    go(frame, path, both[usize::from(!holds)], exits);
                }
            }
            Operation::Switch(all) => {
                for (path, case) in self.switch(path, &values, all) {
                    go(frame, path, case, exits);
                }
            }
            Operation::Return => {
                self.end_frame(frame, &mut path);
                path.values.extend((0..).map(|slot| Place::Slot(frame.depth, SlotId(slot))).zip(values));
                exits.returned.push(path);
            }
            Operation::Unwind => exits.unwound.push(path),
            Operation::Fail(_) => {}
            Operation::Unsupported(why) => {
                return Err(self.unsupported(frame, terminator, why.message.clone()));
            }
            other => return Err(self.unsupported(frame, terminator, format!("{other:?} is not supported"))),
        }
        Ok(())
    }

    pub(super) fn unsupported(
        &mut self,
        frame: &Frame,
        instruction: &Instruction,
        why: String,
    ) -> Box<Unknown> {
        let site = self.site(frame.site(instruction.span));
        Unknown::Unsupported(self.trace(site), why).into()
    }

    /// Adds to `paths` those that go on after it.
    fn instruction(
        &mut self,
        frame: &Frame,
        instruction: &Instruction,
        mut path: Path,
        paths: &mut Vec<Path>,
    ) -> Explored {
        let values = self.operands(frame, instruction, &mut path);
        let ty = instruction.results.first().map_or(Type::Unit, |slot| frame.function[slot].ty);
        let value = match &instruction.operation {
            _ if let Some(any) = self.observed_address(frame, instruction, &mut path, &values) => Some(any),
            Operation::Copy => Some(values[0].clone()),
            Operation::Select => {
                for (path, value) in self.select(frame, instruction, path, &values) {
                    paths.push(define(frame, path, instruction.results, [value]));
                }
                return Ok(());
            }
            Operation::Check(_) => {
                paths.extend(
                    self.branch(frame, instruction, path, &values[0])
                        .into_iter()
                        .filter(|it| it.1)
                        .map(|it| it.0),
                );
                return Ok(());
            }
            Operation::Steps => {
                self.round.site = self.site(frame.site(instruction.span));
                let steps = self.at_most(&mut path, &values[0]);
                self.round.does_own_work |= steps.as_constant() != Some(0);
                self.pay(&mut path, Resource::Steps, self.positive(&steps));
                Some(Value::Opaque)
            }
            // Poison is taken to wrap, so what freezes it must be any value.
            Operation::Freeze | Operation::Opaque(_) => {
                values.iter().for_each(|value| self.escape_value(&path, value));
                let values: Vec<_> = instruction
                    .results
                    .iter()
                    .map(|slot| self.any(&mut path, frame.function[slot].ty))
                    .collect();
                paths.push(define(frame, path, instruction.results, values));
                return Ok(());
            }
            Operation::Pay | Operation::Observe(_) | Operation::Atomic { .. } => Some(Value::Opaque),
            // Rust tests an optional reference so, which gives no address away.
            Operation::Reinterpret
                if let (Value::Pointer(pointer), Some(slot)) = (&values[0], instruction.results.first())
                    && ty == Type::bits(self.analyser.program.pointer_bits)
                    && !frame.outline.is_read[slot.index()] =>
            {
                Some(self.address_as_number(&mut path, pointer))
            }
            Operation::Reinterpret => Some(self.reinterpret(&mut path, &values[0], ty)),
            Operation::Local
            | Operation::Lifetime { .. }
            | Operation::Offset { .. }
            | Operation::Load(_)
            | Operation::Store(_)
            | Operation::CopyBytes { .. }
            | Operation::FillBytes => self.access(frame, instruction, &mut path, &values, ty),
            Operation::Op(
                Op::Not | Op::Negate | Op::Arithmetic(_) | Op::Compare(_) | Op::Convert | Op::Math(_),
            )
            | Operation::Overflows(_)
            | Operation::Bits(_) => self.compute(frame, instruction, &mut path, &values, ty),
            other => return Err(self.unsupported(frame, instruction, format!("{other:?} is not supported"))),
        };
        paths.extend(value.map(|value| define(frame, path, instruction.results, [value])));
        Ok(())
    }

    pub(super) fn operands(
        &mut self,
        frame: &Frame,
        instruction: &Instruction,
        path: &mut Path,
    ) -> Vec<Value> {
        let value = |&operand: &Operand| match operand {
            Operand::Slot(slot) => match path.values.get(&Place::Slot(frame.depth, slot)) {
                Some(value) => value.clone(),
                None => {
                    let value = self.any(path, frame.function[slot].ty);
                    path.values.insert(Place::Slot(frame.depth, slot), value.clone());
                    value
                }
            },
            Operand::Constant(constant) => self.constant(path, &frame.function[constant]),
        };
        instruction.operands.iter().map(value).collect()
    }

    /// Assumes what is promised of a slot. False if that cannot hold.
    fn keeps_promises(&mut self, path: &mut Path, frame: &Frame, slot: SlotId) -> bool {
        let Slot { range, is_nonnull, is_distance, .. } = &frame.function[slot];
        if range.is_none() && !is_nonnull && !is_distance {
            return true;
        }
        match (path.values.get(&Place::Slot(frame.depth, slot)).cloned(), range) {
            (Some(Value::Pointer(pointer)), _) => self.assume_nonnull(path, &pointer),
            (Some(Value::Number(number)), _) if *is_distance && self.wrapping.is_empty() => {
                self.assume(path, number.form.fits(Range::of(number.bits, Sign::Signed)))
            }
            (Some(Value::Number(number)), Some(range))
                if let (Ok(lo), Ok(hi)) = ((&range.0).try_into(), (&range.1).try_into()) =>
            {
                self.assume_range(path, &number, Range::new(lo, hi))
            }
            _ => true,
        }
    }
}

fn go(frame: &Frame, mut path: Path, block: BlockId, exits: &mut Exits) {
    path.prune(frame.depth, |slot| frame.outline.live_in[block.index()].contains(slot));
    exits.waiting.entry(block).or_default().push(path);
}

pub fn define(
    frame: &Frame,
    mut path: Path,
    results: Results,
    values: impl IntoIterator<Item = Value>,
) -> Path {
    path.values.extend(results.iter().map(|slot| Place::Slot(frame.depth, slot)).zip(values));
    path
}
