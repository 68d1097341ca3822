//! Fair cycles in a finite graph, by refining its strongly connected components (Emerson and Lei, 1987).

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use petgraph::graph::DiGraph;
use quod_ir::{FunctionId, Value};
use quod_report::{Deadline, Expired};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::IndexSet;
use crate::names::Name;

/// What fairness can ask of a run. One that is due again and again must be met again and again.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Duty {
    /// Run or cancel this ready call, in any buffer.
    Call(FunctionId, Vec<Value>),
    /// Let this buffer's thread go on with its task.
    Busy(Name),
    /// Let this buffer's thread take a ready task, or cancel one there.
    Idle(Name),
    /// Let one of the threads at this place of the model go on.
    At(u32),
}

#[derive(Default)]
pub struct Graph {
    pub ends: Vec<(u32, u32)>,
    /// Numbers of duties, by node and by edge.
    pub due: Vec<Vec<u32>>,
    pub met: Vec<Vec<u32>>,
    /// By edge, or empty: duties that are due after it, for nodes that do not know.
    pub raised: Vec<Vec<u32>>,
}

pub fn number(known: &mut IndexSet<Duty>, duties: impl IntoIterator<Item = Duty>) -> Vec<u32> {
    duties.into_iter().map(|duty| known.insert_full(duty).0 as u32).collect()
}

/// Given the edges of a component, fewer of them, if an infinite run can take the others only finitely often.
pub type Prune<'a> = &'a mut dyn FnMut(&[u32]) -> Option<Vec<u32>>;

impl Graph {
    /// The edges inside each strongly connected component of `edges`.
    pub fn components(&self, edges: &[u32]) -> Vec<Vec<u32>> {
        let mut nodes = IndexSet::default();
        let mut local = |node: u32| nodes.insert_full(node).0 as u32;
        let ends: Vec<(u32, u32)> =
            edges.iter().map(|&edge| self.ends[edge as usize]).map(|(a, b)| (local(a), local(b))).collect();
        let components = petgraph::algo::kosaraju_scc(&DiGraph::<(), ()>::from_edges(&ends));
        let mut component = vec![0; nodes.len()];
        for (number, members) in components.iter().enumerate() {
            members.iter().for_each(|member| component[member.index()] = number);
        }
        let mut inside = vec![vec![]; components.len()];
        for (&edge, &(from, to)) in edges.iter().zip(&ends) {
            if component[from as usize] == component[to as usize] {
                inside[component[from as usize]].push(edge);
            }
        }
        inside.retain(|edges| !edges.is_empty());
        inside
    }

    /// A component of `edges` in which a run, a fair one if `fair`, may stay and take `wanted` edges for ever.
    /// `None` proves that no run does.
    pub fn recurrent(
        &self,
        edges: &[u32],
        fair: bool,
        wanted: &dyn Fn(u32) -> bool,
        prune: Prune,
        deadline: &Deadline,
    ) -> Result<Option<Vec<u32>>, Expired> {
        // The earliest edges first, since they are the nearest to the start.
        let mut pending: BinaryHeap<Reverse<Vec<u32>>> =
            self.components(edges).into_iter().map(Reverse).collect();
        while let Some(Reverse(edges)) = pending.pop() {
            deadline.check()?;
            if !edges.iter().any(|&edge| wanted(edge)) {
                continue;
            }
            let mut kept = edges.clone();
            if fair {
                let met: FxHashSet<u32> =
                    edges.iter().flat_map(|&edge| &self.met[edge as usize]).copied().collect();
                kept.retain(|&edge| {
                    let due = &self.due[self.ends[edge as usize].0 as usize];
                    due.iter()
                        .chain(self.raised.get(edge as usize).into_iter().flatten())
                        .all(|duty| met.contains(duty))
                });
            }
            if kept.len() == edges.len() {
                match prune(&edges) {
                    Some(fewer) => kept = fewer,
                    None => return Ok(Some(edges)),
                }
            }
            pending.extend(self.components(&kept).into_iter().map(Reverse));
        }
        Ok(None)
    }

    /// A short closed walk in a component that `recurrent` gave, with a `wanted` edge, and fair if `fair`.
    pub fn tour(&self, edges: &[u32], fair: bool, wanted: &dyn Fn(u32) -> bool) -> Option<Vec<u32>> {
        let mut leaving: FxHashMap<u32, Vec<u32>> = FxHashMap::default();
        edges.iter().for_each(|&edge| leaving.entry(self.ends[edge as usize].0).or_default().push(edge));
        let start = self.ends[*edges.iter().find(|&&edge| wanted(edge))? as usize].0;
        let mut walk = self.path(&leaving, start, wanted)?;
        loop {
            let here = self.ends[*walk.last()? as usize].1;
            let met: FxHashSet<&u32> = walk.iter().flat_map(|&edge| &self.met[edge as usize]).collect();
            let due = walk.iter().flat_map(|&edge| &self.due[self.ends[edge as usize].0 as usize]);
            let unmet: FxHashSet<u32> = due.filter(|duty| fair && !met.contains(duty)).copied().collect();
            walk.extend(match (unmet.is_empty(), here == start) {
                (true, true) => return Some(walk),
                (true, false) => self.path(&leaving, here, &|edge| self.ends[edge as usize].1 == start)?,
                _ => self.path(&leaving, here, &|edge| {
                    self.met[edge as usize].iter().any(|duty| unmet.contains(duty))
                })?,
            });
        }
    }

    /// A shortest path that ends with an edge that passes `goal`.
    fn path(
        &self,
        leaving: &FxHashMap<u32, Vec<u32>>,
        start: u32,
        goal: &dyn Fn(u32) -> bool,
    ) -> Option<Vec<u32>> {
        let mut arrival = FxHashMap::from_iter([(start, None)]);
        let mut queue = VecDeque::from([start]);
        while let Some(node) = queue.pop_front() {
            for &edge in leaving.get(&node)? {
                if goal(edge) {
                    let back =
                        std::iter::successors(Some(edge), |&edge| arrival[&self.ends[edge as usize].0]);
                    return Some(back.collect::<Vec<u32>>().into_iter().rev().collect());
                }
                let to = self.ends[edge as usize].1;
                arrival.entry(to).or_insert_with(|| {
                    queue.push_back(to);
                    Some(edge)
                });
            }
        }
        None
    }
}
