//! Finds the loops of a function, and guesses where to cut them so that those of the two sides run in step.

use std::hash::BuildHasher;
use std::mem::discriminant;

use quod_llvm::{BlockId, Body, Instruction, Operation, Value};
use rustc_hash::FxBuildHasher;

use super::function::Function;

/// How many loops are each tried the other way round.
const MAX_FLIPS: usize = 6;

#[derive(Clone, PartialEq)]
pub struct Loop {
    pub head: usize,
    /// Where it is first entered, which is the head that LLVM sees.
    pub entry: usize,
    pub members: Vec<usize>,
    /// How many trips are written out, if it is not cut.
    pub unrolled: Option<u32>,
    pub must_progress: bool,
    /// Whether that is said of any of its back edges. A pass may make a loop of its own of one.
    pub claims_progress: bool,
}

/// The vertices are the blocks, and then some that stand on edges.
#[derive(Clone, PartialEq)]
pub struct Nest {
    pub edges: Vec<Vec<usize>>,
    blocks: usize,
    pub loops: Vec<Loop>,
    /// For each vertex, the loops that it is in, from the outermost.
    pub around: Vec<Vec<usize>>,
}

/// How to pick heads.
#[derive(Clone, Copy)]
struct Rule<'a> {
    /// The loops with these entries are cut after their first test.
    rotated: &'a [usize],
    /// Whether a loop and one within it are one, if all their cycles share a block.
    merges: bool,
}

impl Nest {
    fn new(function: &Function, rule: Rule) -> Nest {
        let body = function.body;
        let edges = body
            .blocks
            .indices()
            .map(|block| body.successors(block).iter().map(|next| next.index()).collect());
        let blocks = body.blocks.len();
        let mut nest = Nest { edges: edges.collect(), blocks, loops: vec![], around: vec![vec![]; blocks] };
        let order: Vec<usize> = function.order.iter().map(|block| block.index()).collect();
        nest.decompose(function, &order, rule);
        nest
    }

    /// The block that a vertex is, or stands before.
    pub fn block(&self, vertex: usize) -> BlockId {
        BlockId::new(if vertex < self.blocks { vertex } else { self.edges[vertex][0] })
    }

    /// The strongly connected sets with a cycle (Tarjan, 1972). Each keeps the order of `vertices`.
    fn cycles(&self, vertices: &[usize]) -> Vec<Vec<usize>> {
        const DONE: usize = usize::MAX;
        fn visit(
            nest: &Nest,
            vertex: usize,
            low: &mut [usize],
            stack: &mut Vec<usize>,
            found: &mut Vec<Vec<usize>>,
        ) {
            stack.push(vertex);
            let depth = stack.len();
            low[vertex] = depth;
            for &next in &nest.edges[vertex] {
                if low[next] == 0 {
                    visit(nest, next, low, stack, found);
                }
                low[vertex] = low[vertex].min(low[next]);
            }
            if low[vertex] == depth {
                let members = stack.split_off(depth - 1);
                members.iter().for_each(|&member| low[member] = DONE);
                found.extend((members.len() > 1 || nest.edges[vertex].contains(&vertex)).then_some(members));
            }
        }
        let (mut low, mut found) = (vec![DONE; self.edges.len()], vec![]);
        vertices.iter().for_each(|&vertex| low[vertex] = 0);
        for &vertex in vertices {
            if low[vertex] == 0 {
                visit(self, vertex, &mut low, &mut vec![], &mut found);
            }
        }
        vertices.iter().enumerate().for_each(|(position, &vertex)| low[vertex] = position);
        found.iter_mut().for_each(|members| members.sort_by_key(|&member| low[member]));
        found.sort_by_key(|members| low[members[0]]);
        found
    }

    fn decompose(&mut self, function: &Function, vertices: &[usize], rule: Rule) {
        let without =
            |members: &[usize], head| members.iter().copied().filter(|&one| one != head).collect::<Vec<_>>();
        for mut members in self.cycles(vertices) {
            let (entry, mut head) = (members[0], members[0]);
            let latches =
                members.iter().filter(|&&one| one < self.blocks && self.edges[one].contains(&entry));
            let must_progress = latches.into_iter().all(|&latch| function.must_progress(BlockId::new(latch)));
            let inner = if rule.merges { self.cycles(&without(&members, head)) } else { vec![] };
            let is_enough = |inner: &&Vec<usize>| {
                self.cycles(&without(&members, inner[0])).iter().all(|rest| !rest.contains(&entry))
            };
            if let Some(inner) = inner.iter().find(is_enough) {
                head = inner[0];
            } else if let Some(position) =
                self.stays(entry, &members).filter(|_| rule.rotated.contains(&entry))
            {
                head = self.edges.len();
                let body = std::mem::replace(&mut self.edges[entry][position], head);
                self.edges.push(vec![body]);
                self.around.push(self.around[entry].clone());
                members.push(head);
            }
            let claims_progress = members.iter().any(|&one| {
                one < self.blocks
                    && self.edges[one].iter().any(|next| [entry, head].contains(next))
                    && function.must_progress(BlockId::new(one))
            });
            members.iter().for_each(|&member| self.around[member].push(self.loops.len()));
            let rest = without(&members, head);
            self.loops.push(Loop { head, entry, members, unrolled: None, must_progress, claims_progress });
            self.decompose(function, &rest, rule);
        }
    }

    /// If a block branches out of a loop or else to another block of it, the position of that edge.
    fn stays(&self, block: usize, members: &[usize]) -> Option<usize> {
        let &[a, b] = &self.edges[block][..] else { return None };
        (members.contains(&a) != members.contains(&b) && a != block && b != block)
            .then(|| usize::from(members.contains(&b)))
    }

    fn tests_last(&self, one: &Loop) -> bool {
        let mut latches = one.members.iter().filter(|&&member| self.edges[member].contains(&one.entry));
        latches.all(|&latch| self.edges[latch].iter().any(|next| !one.members.contains(next)))
    }

    fn unrolled(&self, trips: u32, innermost_only: bool) -> Nest {
        let mut nest = self.clone();
        for (number, one) in nest.loops.iter_mut().enumerate() {
            let is_innermost = one.members.iter().all(|&member| self.around[member].last() == Some(&number));
            one.unrolled = (is_innermost || !innermost_only).then_some(trips);
        }
        nest
    }
}

/// What each instruction of a block is, whatever its registers are called.
fn outline(function: &Function, block: usize) -> impl Iterator<Item = u64> {
    let of = |one: &Instruction| {
        let name = |operand: &quod_llvm::Operand| match operand.value {
            Value::Global(id) => Some(&function.module.globals[id].name),
            _ => None,
        };
        let op = if let Operation::Compute(op) = &one.operation { Some(discriminant(op)) } else { None };
        FxBuildHasher.hash_one((
            discriminant(&one.operation),
            op,
            one.operands.last().and_then(name),
            one.operands.last().and_then(|last| last.literal()),
        ))
    };
    let body: &Body = function.body;
    let is_work = |one: &&Instruction| !matches!(one.operation, Operation::Phi(_) | Operation::Jump(_));
    body.code(BlockId::new(block)).iter().filter(is_work).map(of)
}

/// The ways to cut the two sides, the likeliest first.
pub fn plans(functions: &[Function; 2]) -> Vec<[Nest; 2]> {
    let plain = Rule { rotated: &[], merges: false };
    let [old, new] = [0, 1].map(|side| Nest::new(&functions[side], plain));
    let contents = |side: usize, one: &Loop| {
        let mut all: Vec<u64> =
            one.members.iter().flat_map(|&block| outline(&functions[side], block)).collect();
        all.sort_unstable();
        all
    };
    let others: Vec<Vec<u64>> = new.loops.iter().map(|one| contents(1, one)).collect();
    let (mut likely, mut by_test, mut all) = (vec![], vec![], vec![]);
    for (number, one) in old.loops.iter().enumerate() {
        let Some(position) = old.stays(one.entry, &one.members) else { continue };
        let own = contents(0, one);
        let distance = |&other: &usize| {
            let count = |all: &[u64], hash| {
                all.partition_point(|&one| one <= hash) - all.partition_point(|&one| one < hash)
            };
            let differs = |&&hash: &&u64| count(&own, hash) != count(&others[other], hash);
            (own.iter().chain(&others[other]).filter(differs).count(), other.abs_diff(number))
        };
        let Some(twin) = (0..others.len()).min_by_key(distance).map(|twin| &new.loops[twin]) else {
            continue;
        };
        let agreement = |block| {
            outline(&functions[0], block)
                .zip(outline(&functions[1], twin.entry))
                .take_while(|(a, b)| a == b)
                .count()
        };
        let (as_it_is, rotated) = (agreement(one.entry), agreement(old.edges[one.entry][position]));
        let is_turned = new.tests_last(twin) && !old.tests_last(one);
        likely.extend(
            (is_turned && rotated >= as_it_is || new.tests_last(twin) && rotated > as_it_is)
                .then_some(one.entry),
        );
        by_test.extend(is_turned.then_some(one.entry));
        all.push(one.entry);
    }
    let mut plans: Vec<[Nest; 2]> = vec![];
    let merging = if old.loops.len() == new.loops.len() { &[false][..] } else { &[true, false] };
    let flipped =
        |&entry: &usize| all.iter().copied().filter(|&one| likely.contains(&one) != (one == entry)).collect();
    let mut rotations: Vec<Vec<usize>> = vec![likely.clone(), vec![], by_test.clone(), all.clone()];
    rotations.extend(by_test.iter().take(MAX_FLIPS).map(flipped));
    rotations.truncate(if by_test.is_empty() && likely.is_empty() { 1 } else { usize::MAX });
    for &merges in merging {
        for rotated in &rotations {
            let plan = [
                Nest::new(&functions[0], Rule { rotated, merges }),
                Nest::new(&functions[1], Rule { merges, ..plain }),
            ];
            if !plans.contains(&plan) && (plan[0].loops.len() >= plan[1].loops.len() || rotated.is_empty()) {
                plans.push(plan);
            }
        }
    }
    if old.loops.len() != new.loops.len() {
        for trips in [4, 17, 65] {
            plans.push([old.unrolled(trips, false), new.unrolled(trips, false)]);
        }
        plans.extend((!new.loops.is_empty()).then(|| [old.unrolled(17, true), new.clone()]));
    }
    plans
}
