//! Turns a function into a graph without cycles, in which each loop is cut open at one point or is unrolled.
//!
//! A loop is a strongly connected set of blocks with a chosen head, so it need not be reducible. What runs between
//! entering the loop and first reaching its head is copied. With the body of a `while` as the head, that rotates it.

use quod_llvm::{BlockId, Body, Operation};
use rustc_hash::FxHashMap;

use super::loops::Nest;

const MAX_NODES: usize = 30_000;

pub type NodeId = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Runs a block, whose `phi`s were set on the way in.
    Block(BlockId),
    /// Only leads on to that block. Its `phi`s were set on the way in.
    Before(BlockId),
    /// Where a trip of a loop starts, which is before that block, with the loop's number in the nest.
    Cut(BlockId, usize),
    /// Where a trip ends, and the next would start.
    Latch(BlockId),
    /// Past the last trip of an unrolled loop.
    Bound,
    Return,
    Resume,
}

pub struct Node {
    pub role: Role,
    /// For a block, one for each of its successors.
    pub successors: Vec<NodeId>,
    /// Each with the position of the edge among its successors.
    pub predecessors: Vec<(NodeId, usize)>,
    pub dominator: NodeId,
    /// Whether every path from its dominator leads to it.
    pub is_inevitable: bool,
    /// The cut of the innermost loop that it is in. A cut is in the loop around it.
    pub region: Option<NodeId>,
}

/// Each edge leads to a later node.
pub struct Dag {
    pub nodes: Vec<Node>,
}

/// For each loop around a vertex, from the outermost: how often its head has been passed.
type Trips = Vec<u32>;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    Vertex(usize, Trips),
    Cut(usize, Trips),
    Latch(usize, Trips),
    Bound,
    Return,
    Resume,
}

impl Nest {
    fn follow(&self, from: &[usize], trips: &[u32], to: usize) -> Key {
        let around = &self.around[to];
        let kept = from.iter().zip(around).take_while(|(a, b)| a == b).count();
        let mut trips: Trips =
            trips[..kept].iter().copied().chain(std::iter::repeat(0)).take(around.len()).collect();
        let Some(own) = around.last().filter(|&&own| self.loops[own].head == to) else {
            return Key::Vertex(to, trips);
        };
        let passed = trips.pop().expect("it is in a loop");
        match self.loops[*own].unrolled {
            None if passed == 0 => Key::Cut(to, trips),
            None => Key::Latch(to, trips),
            Some(most) if passed == most => Key::Bound,
            Some(_) => Key::Vertex(to, trips.into_iter().chain([passed + 1]).collect()),
        }
    }

    fn successors(&self, body: &Body, key: &Key) -> Vec<Key> {
        match key {
            Key::Cut(head, trips) => vec![Key::Vertex(*head, trips.iter().copied().chain([1]).collect())],
            Key::Vertex(vertex, trips) => {
                match body.blocks.get(*vertex).map(|block| &body.instructions[block.last].operation) {
                    Some(Operation::Return) => vec![Key::Return],
                    Some(Operation::Resume) => vec![Key::Resume],
                    _ => self.edges[*vertex]
                        .iter()
                        .map(|&to| self.follow(&self.around[*vertex], trips, to))
                        .collect(),
                }
            }
            _ => vec![],
        }
    }

    /// The cut of the innermost loop in whose trip a node is.
    fn region(&self, key: &Key) -> Option<Key> {
        let (vertex, trips) = match key {
            Key::Latch(head, trips) => return Some(Key::Cut(*head, trips.clone())),
            Key::Vertex(vertex, trips) | Key::Cut(vertex, trips) => (*vertex, trips),
            _ => return None,
        };
        let own = |level: usize| &self.loops[self.around[vertex][level]];
        let level = (0..trips.len()).rfind(|&level| trips[level] > 0 && own(level).unrolled.is_none())?;
        Some(Key::Cut(own(level).head, trips[..level].to_vec()))
    }
}

impl Dag {
    /// `None` if it would be too large.
    pub fn new(body: &Body, nest: &Nest) -> Option<Dag> {
        let entry = Key::Vertex(0, vec![]);
        let (mut order, mut seen) = (vec![], FxHashMap::from_iter([(entry.clone(), 0)]));
        let mut path = vec![(nest.successors(body, &entry), entry, 0)];
        while let Some((successors, _, visited)) = path.last_mut() {
            *visited += 1;
            match successors.len().checked_sub(*visited).map(|position| successors[position].clone()) {
                Some(next) if seen.insert(next.clone(), 0).is_none() => {
                    path.push((nest.successors(body, &next), next, 0))
                }
                Some(_) => {}
                None => order.extend(path.pop()),
            }
            if seen.len() > MAX_NODES {
                return None;
            }
        }
        order.reverse();
        seen.extend(order.iter().enumerate().map(|(id, node)| (node.1.clone(), id)));
        let node = |(successors, key, _): &(Vec<Key>, Key, usize)| Node {
            role: match *key {
                Key::Vertex(vertex, _) if vertex < body.blocks.len() => Role::Block(BlockId::new(vertex)),
                Key::Vertex(vertex, _) => Role::Before(nest.block(vertex)),
                Key::Cut(head, _) => {
                    Role::Cut(nest.block(head), nest.around[head][nest.around[head].len() - 1])
                }
                Key::Latch(head, _) => Role::Latch(nest.block(head)),
                Key::Bound => Role::Bound,
                Key::Return => Role::Return,
                Key::Resume => Role::Resume,
            },
            successors: successors.iter().map(|next| seen[next]).collect(),
            predecessors: vec![],
            dominator: 0,
            is_inevitable: false,
            region: nest.region(key).map(|cut| seen[&cut]),
        };
        let mut dag = Dag { nodes: order.iter().map(node).collect() };
        dag.find_dominators();
        Some(dag)
    }

    /// After Cooper, Harvey and Kennedy (2001), which takes one pass where there are no cycles.
    fn find_dominators(&mut self) {
        let count = self.nodes.len();
        for id in 0..count {
            for (position, next) in self.nodes[id].successors.clone().into_iter().enumerate() {
                let (mut a, mut b) = (
                    id,
                    if self.nodes[next].predecessors.is_empty() { id } else { self.nodes[next].dominator },
                );
                while a != b {
                    (a, b) = (a.min(b), self.nodes[a.max(b)].dominator);
                }
                self.nodes[next].dominator = a;
                self.nodes[next].predecessors.push((id, position));
            }
        }
        let mut after = vec![count; count + 1];
        for id in (0..count).rev() {
            let meet = |mut a: usize, mut b: usize| {
                while a != b {
                    (a, b) = (a.max(b), after[a.min(b)]);
                }
                a
            };
            after[id] = self.nodes[id].successors.iter().copied().reduce(meet).unwrap_or(count);
        }
        for (id, node) in self.nodes.iter_mut().enumerate() {
            node.is_inevitable = after[node.dominator] == id;
        }
    }

    /// Whether a path leads from one node to another.
    pub fn leads(&self, from: NodeId, to: NodeId) -> bool {
        let mut is_reached = vec![false; self.nodes.len()];
        is_reached[from] = true;
        for id in from + 1..=to {
            is_reached[id] = self.nodes[id].predecessors.iter().any(|one| is_reached[one.0]);
        }
        is_reached[to]
    }

    /// How many loops that are cut a node is in.
    pub fn depth(&self, node: NodeId) -> usize {
        std::iter::successors(self.nodes[node].region, |&outer| self.nodes[outer].region).count()
    }

    /// Whether a node is in a trip of the loop with this cut.
    pub fn is_inside(&self, node: NodeId, cut: NodeId) -> bool {
        std::iter::successors(self.nodes[node].region, |&outer| self.nodes[outer].region)
            .any(|one| one == cut)
    }
}
