//! The graph of a program's states, and the search that closes it. Each state's step is computed once.
//!
//! A loop whose rounds are all alike has no counter in its states. Its head is then a node with two ways on, and the
//! flow of mass counts the rounds.

use std::collections::VecDeque;

use quod_report::Deadline;

use super::ranges::{Leg, Pause, Ranges};
use super::states::{States, normalise};
use crate::discrete::{CERTAIN, Chance, Code, Kind, MOST_NORMALISED_OBJECTS, Machine, Stop, Tables, Value};
use crate::replay::Step;
use crate::state::Outcome;
use crate::words::low_bits;

/// Where the runs go that never end, and where all start.
pub const ENDLESS: u32 = 0;
pub const ROOT: u32 = 1;

#[derive(Clone, Copy, PartialEq)]
pub enum Node {
    /// Its step has not been computed.
    Open,
    /// The chances of its edges add up to 1.
    Step,
    /// An edge leads to the step for each option.
    Choice,
    /// With a place among the outcomes.
    End(u32),
    /// Its edge leads to the head of a loop with so many rounds.
    Enter(u32),
    /// Its edges lead into the body, and out of the loop.
    Head,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edge {
    pub to: u32,
    pub chance: Chance,
}

#[derive(Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    spans: Vec<[u32; 2]>,
    edges: Vec<Edge>,
    /// The steps after which a scheduler may not know the state.
    pub hidden: Vec<u32>,
}

impl Graph {
    #[inline]
    pub fn edges(&self, node: u32) -> &[Edge] {
        let [start, end] = self.spans[node as usize];
        &self.edges[start as usize..end as usize]
    }

    /// Those that mass takes within one round. A `policy` has the option for each choice.
    #[inline]
    pub fn taken(&self, node: u32, policy: &[u32]) -> &[Edge] {
        match self.nodes[node as usize] {
            Node::Step => self.edges(node),
            Node::Choice => std::slice::from_ref(&self.edges(node)[policy[node as usize] as usize]),
            _ => &[],
        }
    }

    pub fn size(&self) -> usize {
        self.nodes.len() + self.edges.len()
    }

    fn connect(&mut self, node: u32, edges: impl IntoIterator<Item = Edge>) {
        let start = self.edges.len() as u32;
        self.edges.extend(edges);
        self.spans[node as usize] = [start, self.edges.len() as u32];
    }
}

/// Why the search cannot go on.
pub enum Obstacle {
    Unfit,
    /// It must start again, with the counter of this loop in its states.
    Uneven(u32),
}

pub struct Search<'a> {
    pub machine: Machine<'a, Ranges>,
    pub graph: Graph,
    pub states: States,
    /// How many edges have led to a state, and how many of those to a known one.
    pub arrivals: u64,
    pub returns: u64,
    /// By outcome.
    ends: Vec<Option<u32>>,
    /// Loops are searched round by round: first all that is `queued`, then the next head, which has so many rounds
    /// left, and last what follows the loop.
    queued: VecDeque<u32>,
    heads: VecDeque<(u32, u32)>,
    exits: Vec<u32>,
    rounds_left: u32,
    found: Vec<(Edge, u32)>,
    most_bytes: usize,
}

const PLAIN: u8 = 0;
const CHOICE: u8 = 1;
const HEAD: u8 = 2;
const ENTER: u8 = 3;

fn certain(to: u32) -> Edge {
    Edge { to, chance: CERTAIN }
}

impl<'a> Search<'a> {
    pub fn new(code: &'a Code<'a>, tables: Tables, ranges: Ranges) -> Search<'a> {
        let mut search = Search {
            machine: Machine::new(code, tables, ranges),
            graph: Graph::default(),
            states: States::default(),
            arrivals: 0,
            returns: 0,
            ends: vec![],
            queued: VecDeque::new(),
            heads: VecDeque::new(),
            exits: vec![],
            rounds_left: 0,
            found: vec![],
            most_bytes: usize::MAX,
        };
        let endless = search.machine.tables.outcomes.insert_full(Outcome::Endless).0;
        search.end(endless as u32);
        let (root, _) = search.state(PLAIN, Node::Open);
        search.queued.push_back(root);
        search
    }

    pub fn is_closed(&self) -> bool {
        self.queued.is_empty() && self.heads.is_empty() && self.exits.is_empty()
    }

    /// With the room that it takes to solve the graph.
    pub fn bytes(&self) -> usize {
        let Graph { nodes, edges, .. } = &self.graph;
        self.states.bytes() + self.machine.tables.bytes() + 60 * nodes.len() + 16 * edges.len()
    }

    fn add(&mut self, node: Node) -> u32 {
        self.graph.nodes.push(node);
        self.graph.spans.push([0, 0]);
        self.graph.nodes.len() as u32 - 1
    }

    fn end(&mut self, outcome: u32) -> u32 {
        self.ends.resize(self.ends.len().max(outcome as usize + 1), None);
        self.ends[outcome as usize].unwrap_or_else(|| {
            self.states.skip();
            let node = self.add(Node::End(outcome));
            *self.ends[outcome as usize].insert(node)
        })
    }

    /// The node of the machine's run, which is in normal form, and whether it is new.
    fn state(&mut self, role: u8, node: Node) -> (u32, bool) {
        let number = self.states.number(self.machine.code, &self.machine.run, role, &mut self.machine.work);
        let is_new = number as usize == self.graph.nodes.len();
        if is_new {
            self.add(node);
        }
        (number, is_new)
    }

    /// The node at which the machine's run has stopped.
    pub fn arrive(&mut self, stop: Stop) -> Result<u32, Obstacle> {
        let Machine { code, run, domain, work, .. } = &mut self.machine;
        if domain.records {
            run.path.record_draws();
        }
        let pause = match stop {
            Stop::Ended(outcome) => return Ok(self.end(outcome)),
            Stop::Unfit => return Err(Obstacle::Unfit),
            Stop::Paused => std::mem::take(&mut domain.pause),
        };
        let (counters, values) = normalise(code, run);
        *work += values as u64 / 2;
        if run.objects.len() > MOST_NORMALISED_OBJECTS {
            return Err(Obstacle::Unfit);
        }
        let (node, is_new) = match pause {
            Pause::Uneven(at) => return Err(Obstacle::Uneven(at)),
            Pause::Enter(_) | Pause::Again if counters != 1 => return Err(Obstacle::Uneven(run.next)),
            Pause::State => self.state(PLAIN, Node::Open),
            Pause::Choice(menu) => {
                let (node, is_new) = self.state(CHOICE, Node::Open);
                let options = (0..if is_new { menu.options() } else { 0 }).map(|_| {
                    self.states.skip();
                    certain(self.add(Node::Open))
                });
                let options: smallvec::SmallVec<[Edge; 8]> = options.collect();
                if is_new {
                    self.graph.connect(node, options);
                }
                (node, is_new)
            }
            Pause::Enter(rounds) => {
                let (head, (node, is_new)) = (self.head(rounds), self.state(ENTER, Node::Enter(rounds)));
                if is_new {
                    self.graph.connect(node, [certain(head)]);
                }
                return Ok(node);
            }
            Pause::Again => return Ok(self.head(self.rounds_left.saturating_sub(1))),
        };
        self.queued.extend(is_new.then_some(node));
        (self.arrivals, self.returns) = (self.arrivals + 1, self.returns + u64::from(!is_new));
        Ok(node)
    }

    fn head(&mut self, rounds_left: u32) -> u32 {
        let (node, is_new) = self.state(HEAD, Node::Open);
        self.heads.extend(is_new.then_some((node, rounds_left)));
        (self.arrivals, self.returns) = (self.arrivals + 1, self.returns + u64::from(!is_new));
        node
    }

    /// Takes the machine's run from the head of a loop into its body, or out.
    pub fn leave_head(&mut self, goes_on: bool) {
        let (head, machine) = (self.machine.instruction(), &mut self.machine);
        let (Kind::Count { body, exit, .. }, Some(counter)) = (head.kind, machine.run.path.counter) else {
            unreachable!("a head counts")
        };
        machine.run.next = if goes_on { body } else { exit };
        if !goes_on {
            let after = low_bits((counter.last + counter.step()) as u128, head.calculation.from);
            machine.write(head.operands[0], Value::Int(after as u64));
        }
        normalise(machine.code, &mut machine.run);
    }

    /// Takes the machine's run and its forks each to its next node.
    pub fn follow(&mut self, mut visit: impl FnMut(&mut Self, u32)) -> Result<(), Obstacle> {
        self.machine.run.path.leg = Leg::default();
        loop {
            self.machine.domain.started = self.machine.work;
            let stop = self.machine.resume();
            let node = self.arrive(stop)?;
            visit(self, node);
            // One step can lead to hundreds of large states.
            if self.states.bytes() > self.most_bytes {
                return Err(Obstacle::Unfit);
            }
            if !self.machine.take_pending() {
                return Ok(());
            }
        }
    }

    /// Computes the step of the machine's run, as that of a node.
    fn expand(&mut self, node: u32) -> Result<(), Obstacle> {
        self.found.clear();
        self.follow(|this, to| {
            let leg = this.machine.run.path.leg;
            this.found.push((Edge { to, chance: leg.chance }, leg.seen));
        })?;
        self.found.sort_unstable();
        if self.machine.code.model.chooses && self.is_hidden() {
            self.graph.hidden.push(node);
        }
        let tables = &mut self.machine.tables;
        let edges = self.found.chunk_by(|a, b| a.0.to == b.0.to).map(|all| {
            let chance = all[1..].iter().fold(all[0].0.chance, |sum, more| tables.sum(sum, more.0.chance));
            Edge { chance, ..all[0].0 }
        });
        self.graph.connect(node, edges);
        self.graph.nodes[node as usize] = Node::Step;
        Ok(())
    }

    /// Whether what a scheduler sees on the way to one state is also the start of what it sees on the way to another.
    fn is_hidden(&self) -> bool {
        let going_on =
            self.found.iter().filter(|(edge, _)| !matches!(self.graph.nodes[edge.to as usize], Node::End(_)));
        let mut seen: smallvec::SmallVec<[(u32, u32); 8]> =
            going_on.map(|(edge, seen)| (*seen, edge.to)).collect();
        seen.sort_unstable();
        let parent = |&place: &u32| Some(self.machine.domain.sightings[place.checked_sub(1)? as usize]);
        let is_sighting = |place: u32| seen.binary_search_by_key(&place, |it| it.0).is_ok();
        seen.len() > 1
            && (seen.windows(2).any(|pair| pair[0].0 == pair[1].0 && pair[0].1 != pair[1].1)
                || seen.iter().any(|it| std::iter::successors(parent(&it.0), parent).any(is_sighting)))
    }

    /// Goes on until the graph is closed, or the machine's work reaches `end`, or the graph fills the memory.
    pub fn explore(&mut self, end: u64, memory_bytes: usize, deadline: &Deadline) -> Result<(), Obstacle> {
        const WORK_BETWEEN_LOOKS: u64 = 50_000;
        let (code, mut next_look) = (self.machine.code, 0);
        self.most_bytes = memory_bytes + memory_bytes / 4;
        while self.machine.work < end {
            if self.machine.work >= next_look {
                if deadline.expired() || self.bytes() > memory_bytes {
                    break;
                }
                next_look = self.machine.work + WORK_BETWEEN_LOOKS;
            }
            if let Some(node) = self.queued.pop_front() {
                for option in 0..self.graph.edges(node).len().max(1) {
                    self.states.restore(code, node, &mut self.machine.run);
                    let step = self.graph.edges(node).get(option).map(|edge| edge.to);
                    if step.is_some() {
                        (self.machine.run.picked, self.graph.nodes[node as usize]) =
                            (Some(option as u32), Node::Choice);
                    }
                    self.machine.work += 10 + self.machine.run.slots.len() as u64 / 4;
                    self.expand(step.unwrap_or(node))?;
                }
            } else if let Some((node, rounds_left)) = self.heads.pop_front() {
                let [(body, is_new), exit] = [true, false].map(|goes_on| {
                    self.states.restore(code, node, &mut self.machine.run);
                    self.leave_head(goes_on);
                    self.state(PLAIN, Node::Open)
                });
                self.queued.extend((is_new && rounds_left > 0).then_some(body));
                self.exits.extend(exit.1.then_some(exit.0));
                self.graph.connect(node, [body, exit.0].map(certain));
                (self.graph.nodes[node as usize], self.rounds_left) = (Node::Head, rounds_left);
            } else if self.exits.is_empty() {
                break;
            } else {
                self.queued.extend(self.exits.drain(..));
            }
        }
        Ok(())
    }

    /// The draws of a run along a path from the root.
    pub fn script(&mut self, path: &[u32], deadline: &Deadline) -> Option<Vec<Step>> {
        let (mut script, mut run) = (vec![], crate::discrete::Run::initial(self.machine.code));
        self.machine.domain.records = true;
        for (&node, &next) in path.iter().zip(&path[1..]) {
            deadline.check().ok()?;
            let option = self.graph.edges(node).iter().position(|edge| edge.to == next)?;
            std::mem::swap(&mut self.machine.run, &mut run);
            let mut arrived = None;
            match self.graph.nodes[node as usize] {
                Node::Choice => self.machine.run.picked = Some(option as u32),
                Node::Head => self.leave_head(option == 0),
                Node::Step => {
                    let keep = |this: &mut Self, to| {
                        if to == next && arrived.is_none() {
                            arrived = Some(this.machine.run.clone());
                        }
                    };
                    self.follow(keep).ok()?;
                    self.machine.run = arrived?;
                }
                _ => {}
            }
            std::mem::swap(&mut self.machine.run, &mut run);
            run.path.move_script(&mut script);
        }
        Some(script)
    }
}
