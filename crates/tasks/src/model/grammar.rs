//! Recursive calls as a context-free grammar of their posts, tabulated as in Sharir and Pnueli (1981).
//!
//! An *item* is a point of a call with its store, and one way in which the call can end from there. Its words are
//! the posts of the runs between the two. Every item has a word, so the net may expand its symbols in any order
//! and at any time: only the counts of the posts matter, and that takes the place of a bound on the index.

use quod_ir::{Cost, Value};
use quod_report::Deadline;
use rustc_hash::FxHashMap;

use super::segment::{Control, End, Next, Path, Segments};
use super::{Act, Cell, Deed, Family, Gap, Limits, Purpose, Sliced};
use crate::IndexSet;
use crate::cycles::Graph;
use crate::names::{Call, Task};
use crate::subject::Subject;

pub type Store = Vec<(Cell, Value)>;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Exit {
    Returned(Value, Store),
    Failed,
    /// Somewhere on the way: the call has not ended, or a false `assume` has ended the run.
    Unfinished,
    /// At a point of a cycle. If not `quiet`, every such cycle posts a task that is ready and stays pending.
    Looping {
        quiet: bool,
    },
    /// An index into `gaps`.
    Gap(usize),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Item {
    node: usize,
    pub exit: Exit,
    /// The calls that its runs cancel, as sorted indices into `cancelled`.
    pub cancels: Vec<usize>,
}

#[derive(Default)]
pub struct Edge {
    node: usize,
    pub posts: Vec<Task>,
    cancels: Vec<usize>,
    pub script: Vec<Act>,
}

/// The posts of an edge, then the words of up to two items.
pub struct Production {
    pub edge: usize,
    pub children: Vec<usize>,
}

/// Something that goes on with each item of a node.
#[derive(Clone)]
struct Waiter {
    edge: usize,
    /// The item of a call that has returned on the way.
    returned: Option<usize>,
    /// Where to go on, if the node is the start of a call.
    caller: Option<Control>,
}

pub struct Grammar<'a> {
    sliced: &'a Sliced,
    limits: &'a Limits,
    /// Whether runs that have not ended matter.
    prefixes: bool,
    nodes: IndexSet<(Control, Store)>,
    counts: FxHashMap<Family, usize>,
    waiters: Vec<Vec<Waiter>>,
    /// By node, the items that its waiters have seen.
    announced: Vec<Vec<usize>>,
    /// Pairs of a waiter and an item that have yet to be combined.
    meetings: Vec<(Waiter, usize)>,
    explored: usize,
    /// From each node to those that a run can go on to, or into.
    flow: Graph,
    /// By edge of `flow`: the edge of the grammar that it comes from.
    flow_edges: Vec<usize>,
    /// How many edges of `flow` have been searched for cycles.
    searched: usize,
    pub edges: Vec<Edge>,
    pub items: IndexSet<Item>,
    /// By item. The first has only earlier items as children.
    pub productions: Vec<Vec<Production>>,
    /// By item: whether a word of it has a post.
    pub posting: Vec<bool>,
    users: Vec<Vec<usize>>,
    pub cancelled: IndexSet<Call>,
    pub gaps: Vec<Gap>,
    size: usize,
}

const MAX_PRODUCTIONS: usize = 1_000_000;

impl<'a> Grammar<'a> {
    pub fn new(sliced: &'a Sliced, limits: &'a Limits, subject: &Subject) -> Grammar<'a> {
        let (nodes, counts, waiters, announced, meetings, flow) = Default::default();
        let (edges, items, productions, posting, users, cancelled, gaps) = Default::default();
        let prefixes = subject.concurrent || sliced.purpose == Purpose::Counting;
        Grammar {
            sliced,
            limits,
            prefixes,
            nodes,
            counts,
            waiters,
            announced,
            meetings,
            explored: 0,
            flow,
            flow_edges: vec![],
            searched: 0,

            edges,
            items,
            productions,
            posting,
            users,
            cancelled,
            gaps,
            size: 0,
        }
    }

    /// The items of the call that `caller` has stopped at. `None` at a limit.
    pub fn summarise(
        &mut self,
        segments: &mut Segments,
        caller: &Control,
        store: Store,
        deadline: &Deadline,
    ) -> Option<Vec<usize>> {
        let entry = self.entry(segments, caller, store);
        while deadline.check().is_ok() && self.size <= MAX_PRODUCTIONS {
            if let Some((waiter, item)) = self.meetings.pop() {
                self.combine(waiter, item);
            } else if self.explored < self.nodes.len() {
                self.explore(segments);
            } else if self.sliced.purpose == Purpose::Liveness && self.searched < self.flow_edges.len() {
                self.mark_cycles();
            } else {
                return Some(self.announced[entry].clone());
            }
        }
        None
    }

    /// No edge leads from an earlier summary's nodes to newer ones, so a new cycle has only new edges.
    fn mark_cycles(&mut self) {
        let all: Vec<u32> = (std::mem::replace(&mut self.searched, self.flow_edges.len()) as u32
            ..self.searched as u32)
            .collect();
        let posts = |edge: u32| &self.edges[self.flow_edges[edge as usize]].posts;
        let is_quiet =
            |edge: &u32| !self.cancelled.is_empty() || posts(*edge).iter().all(|task| !task.waits.is_empty());
        let quiet: Vec<u32> = all.iter().copied().filter(is_quiet).collect();
        for (edges, quiet) in [(all, false), (quiet, true)] {
            let cyclic = self.flow.components(&edges).concat();
            for node in
                cyclic.into_iter().map(|edge| self.flow.ends[edge as usize].0).collect::<IndexSet<_>>()
            {
                self.edges.push(Edge { node: node as usize, ..Edge::default() });
                self.produce(self.edges.len() - 1, vec![], Exit::Looping { quiet });
            }
        }
    }

    fn entry(&mut self, segments: &Segments, caller: &Control, store: Store) -> usize {
        let Next::Recurse(function, args) = &caller.next else { unreachable!("it has stopped at a call") };
        let start = segments.start(caller.buffer, self.sliced.recursions[function].body, args.clone());
        self.node(Control { function: *function, atomic: caller.atomic.min(1), ..start }, store)
    }

    fn node(&mut self, control: Control, store: Store) -> usize {
        let (index, new) = self.nodes.insert_full((control, store));
        if new {
            self.waiters.push(vec![]);
            self.announced.push(vec![]);
        }
        index
    }

    fn explore(&mut self, segments: &mut Segments) {
        let node = self.explored;
        self.explored += 1;
        let (control, store) = self.nodes[node].clone();
        self.edges.push(Edge { node, ..Edge::default() });
        let idle_edge = self.edges.len() - 1;
        if self.prefixes {
            self.produce(idle_edge, vec![], Exit::Unfinished);
        }
        let family = Family::States(control.function);
        let count = self.counts.entry(family).or_default();
        *count += 1;
        if *count > self.limits.of(family) {
            let exit = self.gap(Gap::Limit(family));
            return self.produce(idle_edge, vec![], exit);
        }
        let cells = store.into_iter().map(|(cell, value)| (cell, value.clone(), value)).collect();
        for (mut path, end) in segments.follow(Path { cells, ..Path::new(control, vec![]) }) {
            if matches!(end, End::Failed) {
                path.record(Deed::Fail);
            }
            let store: Store = path.cells.into_iter().map(|(cell, _, now)| (cell, now)).collect();
            let cancels = path.cancels.into_iter().map(|call| self.cancelled.insert_full(call).0).collect();
            self.edges.push(Edge { node, posts: path.posts, cancels, script: path.script });
            let edge = self.edges.len() - 1;
            let exit = match end {
                End::Blocked => unreachable!("a call that takes a lock has a stack"),
                End::Cut => {
                    let next = self.node(path.control, store);
                    self.wait(next, Waiter { edge, returned: None, caller: None });
                    continue;
                }
                End::Summarised => {
                    let entry = self.entry(segments, &path.control, store);
                    self.wait(entry, Waiter { edge, returned: None, caller: Some(path.control) });
                    continue;
                }
                End::Needs(_) => unreachable!("the store has the whole footprint"),
                End::Returned(value) => Exit::Returned(value, store),
                End::Failed => Exit::Failed,
                End::Assumed => Exit::Unfinished,
                End::Stuck(why) => self.gap(Gap::Stuck(why)),
            };
            self.produce(edge, vec![], exit);
        }
    }

    fn gap(&mut self, gap: Gap) -> Exit {
        let known = self.gaps.iter().position(|known| *known == gap);
        Exit::Gap(known.unwrap_or_else(|| {
            self.gaps.push(gap);
            self.gaps.len() - 1
        }))
    }

    fn wait(&mut self, node: usize, waiter: Waiter) {
        self.flow.ends.push((self.edges[waiter.edge].node as u32, node as u32));
        self.flow_edges.push(waiter.edge);
        self.meetings.extend(self.announced[node].iter().map(|&item| (waiter.clone(), item)));
        self.waiters[node].push(waiter);
    }

    fn combine(&mut self, waiter: Waiter, item: usize) {
        match (waiter.caller, self.items[item].exit.clone()) {
            (Some(caller), Exit::Returned(value, store)) => {
                self.size += 1;
                let next = self.node(resumed(caller, value), store);
                self.wait(next, Waiter { edge: waiter.edge, returned: Some(item), caller: None });
            }
            (_, exit) => self.produce(waiter.edge, waiter.returned.into_iter().chain([item]).collect(), exit),
        }
    }

    fn produce(&mut self, edge: usize, children: Vec<usize>, exit: Exit) {
        let Edge { node, cancels, posts, .. } = &self.edges[edge];
        let mut cancels: Vec<usize> =
            children.iter().flat_map(|&child| &self.items[child].cancels).chain(cancels).copied().collect();
        cancels.sort_unstable();
        cancels.dedup();
        let (item, new) = self.items.insert_full(Item { node: *node, exit, cancels });
        if new {
            self.productions.push(vec![]);
            self.posting.push(false);
            self.users.push(vec![]);
            self.announced[*node].push(item);
            self.meetings.extend(self.waiters[*node].iter().map(|waiter| (waiter.clone(), item)));
        }
        children.iter().for_each(|&child| self.users[child].push(item));
        let can_post = !posts.is_empty() || children.iter().any(|&child| self.posting[child]);
        let mut pending: Vec<usize> = can_post.then_some(item).into_iter().collect();
        while let Some(item) = pending.pop() {
            if !std::mem::replace(&mut self.posting[item], true) {
                pending.extend(&self.users[item]);
            }
        }
        self.productions[item].push(Production { edge, children });
        self.size += 1;
    }

    /// For each item, the script of its first production.
    pub fn derivations(&self) -> Vec<Vec<Act>> {
        let script = |productions: &Vec<Production>| {
            let Production { edge, children } = &productions[0];
            let derive = |&item: &usize| Act { buffer: 0, deed: Deed::Derive { item, symbol: None } };
            self.edges[*edge].script.iter().cloned().chain(children.iter().map(derive)).collect()
        };
        self.productions.iter().map(script).collect()
    }
}

/// `caller`, once its call has returned `value`.
pub fn resumed(mut caller: Control, value: Value) -> Control {
    caller.thread.resume_external([value], &Cost::default());
    Control { next: Next::Run, ..caller }
}
