//! Looks for a counterexample among real runs, breadth first and by seeded random walks.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::canonical;
use super::code::Site;
use super::machine::{Actor, Context, Decider, Fault, Log, Outcome, Stop};
use super::memory::Kind;
use super::state::{Pause, State, flag};
use super::termination::{Duties, due};
use super::{Question, growth};
use crate::{IndexSet, cycles};

/// One thread's way from a pause to the next.
#[derive(Clone)]
pub struct Move {
    pub actor: Actor,
    pub decisions: Vec<u32>,
}

pub enum Shown {
    Failure(Fault),
    /// Nothing is owed, and the program waits.
    Hang,
    /// The moves from this position on can repeat for ever, in a fair run.
    Endless(usize),
    /// They can repeat, and each round leaves more of what the string names.
    Growth(usize, String),
}

pub struct Counterexample {
    pub moves: Vec<Move>,
    pub shown: Shown,
}

pub struct Search<'a> {
    context: &'a Context<'a>,
    question: Question,
    pub states: IndexSet<State>,
    /// The edge by which each state after the first was found.
    arrivals: Vec<u32>,
    ends: Vec<(u32, u32)>,
    edges: Vec<(Actor, Log)>,
    /// The states to expand, each with its cost and its depth, and by state whether it has been among them.
    frontier: BinaryHeap<Reverse<(u32, u32, u32)>>,
    is_queued: Vec<bool>,
    walks: u64,
    pub bytes: usize,
    /// Why some run was not followed.
    pub lost: Option<(Site, String)>,
}

type Found<T = ()> = Result<T, Box<Counterexample>>;

pub fn settle(context: &Context, mut state: State) -> State {
    canonical::pack(context, &mut state);
    canonical::whole(context, &state)
}

/// Makes a move again.
pub fn replay(context: &Context, state: State, made: &Move, log: Log) -> Option<Outcome> {
    let mut decisions = made.decisions.iter();
    let mut decide = |ways: u32| decisions.next().map_or(0, |&way| way.min(ways - 1));
    let outcome = context.run(state, made.actor, None, Decider::One(&mut decide), log).pop()?;
    (outcome.log.decisions == made.decisions).then_some(outcome)
}

impl<'a> Search<'a> {
    pub fn new(context: &'a Context<'a>, question: Question) -> Search<'a> {
        context.is_refined.set(false);
        Search {
            context,
            question,
            states: IndexSet::from_iter([settle(context, context.start())]),
            arrivals: vec![0],
            ends: vec![],
            edges: vec![],
            frontier: [Reverse((0, 0, 0))].into(),
            is_queued: vec![true],
            walks: 0,
            bytes: 0,
            lost: None,
        }
    }

    pub fn is_exhausted(&self) -> bool {
        self.frontier.is_empty()
    }

    /// Goes on for so much work. A third of it goes to walks.
    pub fn advance(&mut self, work: u64, bytes: usize) -> Found {
        let context = self.context;
        let (until, mut walking) = (context.work.get() + work, 0);
        while !self.is_exhausted()
            && context.work.get() < until
            && self.bytes < bytes
            && !context.deadline.expired()
        {
            let before = context.work.get();
            let found = if 3 * walking + work / 2 < work - (until - before) {
                let found = self.walk().map_err(|found| self.shorter(found, work));
                walking += context.work.get() - before;
                found
            } else {
                self.expand()
            };
            if context.is_refined.get() {
                *self = Search { walks: self.walks, ..Search::new(context, self.question) };
            } else {
                found?;
            }
        }
        if self.question == Question::FairTermination { self.cycle() } else { Ok(()) }
    }

    /// A walk does much that its counterexample does not need, so the search in order gets another turn.
    fn shorter(&self, found: Box<Counterexample>, work: u64) -> Box<Counterexample> {
        let context = self.context;
        if context.is_refined.get() {
            return found;
        }
        let (mut search, until) =
            (Search::new(context, self.question), context.work.get() + work.clamp(1 << 21, 1 << 23));
        while !search.is_exhausted() && context.work.get() < until && !context.is_refined.get() {
            if let Err(other) = search.expand() {
                return if other.moves.len() < found.moves.len() { other } else { found };
            }
        }
        found
    }

    fn expand(&mut self) -> Found {
        let Some(Reverse((_, depth, from))) = self.frontier.pop() else { return Ok(()) };
        for actor in self.context.actors(&self.states[from as usize]) {
            for outcome in self.context.run(
                self.states[from as usize].clone(),
                actor,
                None,
                Decider::All,
                Log::default(),
            ) {
                if let Some(to) = self.add(from, actor, outcome)?
                    && !std::mem::replace(&mut self.is_queued[to as usize], true)
                {
                    // Most bugs need few clients.
                    let objects = self.states[to as usize]
                        .objects
                        .iter()
                        .filter(|it| it.kind == Kind::Heap && !it.is_early);
                    self.frontier.push(Reverse((depth + 4 * objects.count() as u32, depth + 1, to)));
                }
            }
        }
        Ok(())
    }

    /// Walks differ in how often they take the first way, in which nothing happens and nothing fails.
    fn walk(&mut self) -> Found {
        let (mut rng, seed) = (fastrand::Rng::with_seed(self.walks), self.walks);
        self.walks += 1;
        let (calm, length, mut at) = ([4, 8, 6, 2, 7][seed as usize % 5], 200 << (seed % 4), 0);
        for _ in 0..length {
            let actors = self.context.actors(&self.states[at as usize]);
            let Some(&actor) = rng.choice(&actors).filter(|_| !self.context.is_refined.get()) else { break };
            let mut decide = |ways| if rng.u8(..8) < calm && rng.u8(..16) > 0 { 0 } else { rng.u32(..ways) };
            let (state, decider) = (self.states[at as usize].clone(), Decider::One(&mut decide));
            for outcome in self.context.run(state, actor, None, decider, Log::default()) {
                at = self.add(at, actor, outcome)?.unwrap_or(at);
            }
        }
        Ok(())
    }

    fn add(&mut self, from: u32, actor: Actor, Outcome { state, stop, log }: Outcome) -> Found<Option<u32>> {
        match stop {
            Stop::Paused | Stop::Finished => {}
            Stop::Failed(fault) if self.question == Question::Safety => {
                let mut moves = self.moves(&self.path(from));
                moves.push(Move { actor, decisions: log.decisions });
                return Err(Counterexample { moves, shown: Shown::Failure(*fault) }.into());
            }
            Stop::Lost(site, why) if !self.context.deadline.expired() => {
                self.lost.get_or_insert((site, why));
                return Ok(None);
            }
            _ => return Ok(None),
        }
        let (to, is_new) = self.states.insert_full(settle(self.context, state));
        if is_new || self.question == Question::FairTermination {
            self.ends.push((from, to as u32));
            self.edges.push((actor, log));
            self.bytes += 400;
        }
        if is_new {
            self.arrivals.push(self.edges.len() as u32 - 1);
            self.is_queued.push(false);
            self.bytes += self.states[to].bytes();
            self.judge(to as u32)?;
        }
        Ok(Some(to as u32))
    }

    fn path(&self, mut node: u32) -> Vec<u32> {
        let mut edges = vec![];
        while node != 0 {
            edges.push(self.arrivals[node as usize]);
            node = self.ends[self.arrivals[node as usize] as usize].0;
        }
        edges.reverse();
        edges
    }

    fn moves(&self, edges: &[u32]) -> Vec<Move> {
        let made = edges.iter().map(|&edge| &self.edges[edge as usize]);
        made.map(|(actor, log)| Move { actor: *actor, decisions: log.decisions.clone() }).collect()
    }

    fn judge(&self, node: u32) -> Found {
        const LONGEST_ROUND: usize = 60;
        let state = &self.states[node as usize];
        let shown = match self.question {
            Question::FairTermination if due(state, 0).is_empty() => Shown::Hang,
            Question::Bounded if matches!(state.main.pause, Pause::Wait { .. } | Pause::Loop) => {
                let path = self.path(node);
                let grown = (0..path.len()).rev().take(LONGEST_ROUND).find_map(|start| {
                    let step = |&edge: &u32| {
                        (&self.states[self.ends[edge as usize].0 as usize], &self.edges[edge as usize].1)
                    };
                    let round: Vec<_> = path[start..].iter().map(step).collect();
                    Some(Shown::Growth(start, growth::of(self.context, &round, state)?))
                });
                let Some(shown) = grown else { return Ok(()) };
                shown
            }
            _ => return Ok(()),
        };
        Err(Counterexample { moves: self.moves(&self.path(node)), shown }.into())
    }

    fn cycle(&self) -> Found {
        let mut duties = Duties::default();
        let graph = cycles::Graph {
            ends: self.ends.clone(),
            due: self.states.iter().map(|state| duties.number(&due(state, 0), false)).collect(),
            met: self.edges.iter().map(|(_, log)| duties.number(&log.met, false)).collect(),
            raised: vec![],
        };
        let mut found = None;
        let mut try_tour = |component: &[u32]| {
            found = graph.tour(component, true, &|_| true).filter(|round| self.is_fair(round));
            found.is_none().then(Vec::new)
        };
        let all = Vec::from_iter(0..self.edges.len() as u32);
        _ = graph.recurrent(&all, true, &|_| true, &mut try_tour, self.context.deadline);
        let Some(round) = found else { return Ok(()) };
        let stem = self.path(self.ends[round[0] as usize].0);
        Err(Counterexample { shown: Shown::Endless(stem.len()), moves: self.moves(&[stem, round].concat()) }
            .into())
    }

    /// A duty stands for all the tasks from one site, so the round is run until each task of its start has been served.
    fn is_fair(&self, round: &[u32]) -> bool {
        let source = |edge: &u32| &self.states[self.ends[*edge as usize].0 as usize];
        let turns = round.iter().any(|edge| matches!(source(edge).main.pause, Pause::Wait { .. }));
        let mut state = source(&round[0]).clone();
        let is_owed: Vec<bool> = state
            .tasks
            .iter()
            .map(|it| it.flags & flag::OWED != 0 && (turns || it.thread.is_some()))
            .collect();
        state.tasks.iter_mut().zip(is_owed).for_each(|(task, is_owed)| task.is_waiting = is_owed);
        let moves = self.moves(round);
        for made in std::iter::repeat_n(&moves, state.tasks.len() + 1).flatten() {
            let Some(outcome) = replay(self.context, state, made, Log::default()) else { return false };
            state = settle(self.context, outcome.state);
        }
        let is_stuck =
            |task: &&super::state::Task| task.thread.as_ref().is_some_and(|thread| state.is_blocked(thread));
        state.tasks.iter().filter(|task| task.is_waiting).all(|task| is_stuck(&task))
    }
}
