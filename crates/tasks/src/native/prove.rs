//! A finite graph that has every run, for any number of tokens.
//!
//! This is view abstraction (Abdulla, Haziza and Holík, 2013) with views of one token: for each core, the tokens that can
//! be beside it, any number of each. An edge runs a thread on the core and at most one token. The others only follow.

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};

use super::canonical::{self, Fate};
use super::code::Site;
use super::machine::{Actor, Context, Decider, Duty, Fault, Log, Outcome, Stop};
use super::precision::Location;
use super::state::{LARGE, Pause, State, Value};
use super::table::{Entry, Table, is_joined};
use super::{shares, summary};
use crate::IndexSet;

/// The most objects on the heap, and the most tasks, in one core or token beyond those made before the loop ran.
const MOST_PARTS: usize = 40;

/// Why there is no graph.
pub enum Obstacle {
    /// A run of the graph fails, which the program may not be able to do.
    Fault(Fault),
    Lost(Site, String),
    /// Objects from this site link up without bound.
    Grows(Site),
    /// It needs more work or more memory.
    Budget,
}

/// What an edge does to the tokens that it does not run.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Effect {
    absent: Vec<(u32, u32)>,
    moved: Vec<(u32, u32)>,
    fates: Vec<Fate>,
    /// By counter: the greatest share that one can have.
    room: Vec<u8>,
}

/// How a number of the core changes along an edge.
#[derive(Clone, Copy)]
pub struct Change {
    pub location: Location,
    /// The least and the greatest difference.
    pub by: (i64, i64),
    /// Whether a test keeps the new value far from the least and from the greatest of its type.
    pub is_limited: (bool, bool),
}

pub struct Edge {
    pub to: u32,
    pub effect: u32,
    pub tokens: Vec<u32>,
    pub met: Vec<Duty>,
    /// The queues that may gain tasks, and those that lose some.
    pub raises: u32,
    pub lowers: u32,
    pub changes: Vec<Change>,
}

/// A core, alone or with a token.
pub type View = (u32, Option<u32>);

pub struct Graph<'a> {
    pub context: &'a Context<'a>,
    pub cores: Table,
    pub tokens: Table,
    /// By core.
    pub beside: Vec<IndexSet<u32>>,
    pub edges: indexmap::IndexMap<View, Vec<Edge>, rustc_hash::FxBuildHasher>,
    /// The first failure, if failures only end their runs.
    pub fault: Option<Fault>,
    is_for_safety: bool,
    effects: IndexSet<Effect>,
    /// By core: the target and the effect of each of its edges.
    passages: Vec<IndexSet<(u32, u32)>>,
    /// By token: what each effect makes of it, and the cores that it is beside.
    images: Vec<FxHashMap<u32, Option<u32>>>,
    hosts: Vec<Vec<u32>>,
    pending: VecDeque<View>,
    is_pending: FxHashSet<View>,
}

/// What an edge needs to know of where it began.
struct Before {
    /// How many the core had.
    objects: usize,
    ranks: Vec<(Location, Value)>,
    counters: Vec<Option<Value>>,
    shares: Vec<u8>,
}

pub struct Limits {
    pub work: u64,
    pub bytes: usize,
    pub most_values: usize,
}

impl<'a> Graph<'a> {
    /// Starts again whenever the precision grows.
    pub fn build(
        context: &'a Context<'a>,
        is_for_safety: bool,
        limits: &Limits,
    ) -> Result<Graph<'a>, Obstacle> {
        let until = context.work.get() + limits.work;
        loop {
            context.is_refined.set(false);
            let mut graph = Graph {
                context,
                cores: Table::new(limits.most_values),
                tokens: Table::new(limits.most_values),
                beside: vec![],
                edges: Default::default(),
                fault: None,
                is_for_safety,
                effects: IndexSet::default(),
                passages: vec![],
                images: vec![],
                hosts: vec![],
                pending: VecDeque::new(),
                is_pending: FxHashSet::default(),
            };
            let mut start = context.start();
            canonical::pack(context, &mut start);
            graph.add_core(start);
            while let Some(view) = graph.pending.pop_front().filter(|_| !context.is_refined.get()) {
                graph.is_pending.remove(&view);
                let bytes = graph.cores.bytes + graph.tokens.bytes + 200 * graph.edges.len();
                if context.work.get() > until || bytes > limits.bytes || context.deadline.expired() {
                    context.crowded.set(graph.crowded_loop().or(context.crowded.get()));
                    return Err(Obstacle::Budget);
                }
                graph
                    .expand(view)
                    .or_else(|obstacle| if context.is_refined.get() { Ok(()) } else { Err(obstacle) })?;
            }
            if !context.is_refined.get() {
                return Ok(graph);
            }
        }
    }

    fn crowded_loop(&self) -> Option<Site> {
        let looping =
            self.cores.states.iter().map(|core| &core.main).filter(|main| main.pause == Pause::Loop);
        let mut sites: Vec<Site> = looping.filter_map(|main| Some(main.frames.last()?.site)).collect();
        sites.sort_unstable();
        let most = sites.chunk_by(|a, b| a == b).max_by_key(|same| same.len())?;
        (2 * most.len() > self.cores.states.len() && !self.context.code.routine(most[0]).is_model)
            .then_some(most[0])
    }

    fn schedule(&mut self, view: View) {
        if self.is_pending.insert(view) {
            self.pending.push_back(view);
        }
    }

    fn add_core(&mut self, core: State) -> u32 {
        let (id, entry) = self.cores.add(self.context, core);
        if entry == Entry::New {
            self.beside.push(IndexSet::default());
            self.passages.push(IndexSet::default());
        }
        if entry != Entry::Known {
            self.schedule((id, None));
            self.beside[id as usize].clone().into_iter().for_each(|token| self.schedule((id, Some(token))));
        }
        id
    }

    fn add_token(&mut self, token: State) -> u32 {
        let queues = token.tasks.iter().fold(0, |queues, task| queues | task.queue);
        if queues & !self.context.precision.borrow().token_queues != 0 {
            self.context.precision.borrow_mut().token_queues |= queues;
            self.context.is_refined.set(true);
        }
        let (id, entry) = self.tokens.add(self.context, token);
        if entry == Entry::New {
            self.images.push(FxHashMap::default());
            self.hosts.push(vec![]);
        } else if entry == Entry::Grown {
            self.images[id as usize].clear();
            self.hosts[id as usize].clone().into_iter().for_each(|core| self.schedule((core, Some(id))));
        }
        id
    }

    fn put_beside(&mut self, core: u32, token: u32) {
        self.context.spend(1);
        if self.beside[core as usize].insert(token) {
            self.hosts[token as usize].push(core);
            self.cores.bytes += 40;
            self.schedule((core, Some(token)));
            if !self.tokens.states[token as usize].shares.is_empty() {
                self.schedule((core, None));
            }
        }
    }

    /// The core, as it can be when its next step finds no token. False if it cannot.
    fn without_tokens(&self, core: u32, state: &mut State) -> bool {
        let (queues, flags) = match state.main.pause {
            Pause::Exists { queues, flags } => (queues, flags),
            Pause::Next { queues, is_optional: false, .. } => (queues, 0),
            _ => return true,
        };
        let is_found = |part: &State| part.tasks.iter().any(|task| task.matches(queues, flags));
        let tokens = || self.beside[core as usize].iter().map(|&token| &self.tokens.states[token as usize]);
        is_found(state)
            || (0..state.totals.len()).all(|at| {
                let is_held = tokens().any(|token| token.shares.get(at) > Some(&0) && !is_found(token));
                is_held || state.narrow(state.totals[at], 0, 0)
            })
    }

    /// What a token is after an edge that does not run it. `None` if the edge cannot be taken beside it.
    pub fn image(&mut self, token: u32, effect: u32) -> Option<u32> {
        if let Some(&known) = self.images[token as usize].get(&effect) {
            return known;
        }
        let (Effect { absent, moved, fates, room }, mut state) =
            (&self.effects[effect as usize], self.tokens.states[token as usize].clone());
        let is_absent =
            |&(queues, flags): &(u32, u32)| !state.tasks.iter().any(|task| task.matches(queues, flags));
        let image = match (absent.iter().all(is_absent)
            && state.shares.iter().zip(room).all(|pair| pair.0 <= pair.1))
        .then(|| canonical::follow(&mut state, fates))
        {
            None => None,
            Some(Err(site)) => {
                let is_new = self.context.precision.borrow_mut().pinned.insert(site);
                assert!(
                    is_new || self.context.is_refined.get(),
                    "an object from a pinned site stays in the core"
                );
                self.context.is_refined.set(true);
                None
            }
            Some(Ok(())) => {
                moved.iter().for_each(|&(from, to)| summary::move_all(&mut state, from, to));
                Some(if state == self.tokens.states[token as usize] { token } else { self.add_token(state) })
            }
        };
        self.images[token as usize].insert(effect, image);
        image
    }

    fn carry(&mut self, token: u32, (to, effect): (u32, u32)) {
        if let Some(image) = self.image(token, effect) {
            self.put_beside(to, image);
        }
    }

    fn expand(&mut self, view @ (core, token): View) -> Result<(), Obstacle> {
        let context = self.context;
        if let Some(token) = token {
            for at in 0..self.passages[core as usize].len() {
                self.carry(token, self.passages[core as usize][at]);
            }
        }
        let alone = &self.cores.states[core as usize];
        let (state, actors, focus) = match token.map(|token| &self.tokens.states[token as usize]) {
            None => (alone.clone(), context.actors(alone), None),
            Some(token) => {
                let has =
                    |state: &State, queues, flags| state.tasks.iter().any(|task| task.matches(queues, flags));
                let serves = match alone.main.pause {
                    Pause::Next { queues, .. } => has(token, queues, 0),
                    Pause::Exists { queues, flags } => {
                        has(token, queues, flags) && !has(alone, queues, flags)
                    }
                    _ => false,
                };
                if !serves && token.tasks.iter().all(|task| task.thread.is_none()) {
                    return Ok(());
                }
                let (mut state, first) = (canonical::attach(alone, token), alone.tasks.len());
                if !token
                    .shares
                    .iter()
                    .zip(&alone.totals)
                    .all(|(&share, &total)| state.narrow(total, share.into(), i64::MAX))
                {
                    return Ok(());
                }
                let workers = context.workers(&state).filter(|&at| at >= first).map(Actor::Worker);
                let actors = serves.then_some(Actor::Main).into_iter().chain(workers).collect();
                (state, actors, Some(first))
            }
        };
        let before = Before {
            objects: alone.objects.len(),
            ranks: self.counters(&mut alone.clone()),
            counters: shares::counters(context, alone),
            shares: token.map_or(vec![], |token| self.tokens.states[token as usize].shares.clone()),
        };
        let mut edges = vec![];
        if token.is_none() && state.is_blocked(&state.main) {
            let fates = (0..before.objects as u32).map(Fate::InCore).collect();
            let effect = self.effects.insert_full(Effect { fates, ..Effect::default() }).0 as u32;
            edges.push(Edge {
                to: core,
                effect,
                tokens: vec![],
                met: vec![],
                raises: 0,
                lowers: 0,
                changes: vec![],
            });
        }
        for actor in actors {
            let focus = focus.filter(|_| actor == Actor::Main);
            let mut state = state.clone();
            if (actor, token) == (Actor::Main, None) && !self.without_tokens(core, &mut state) {
                continue;
            }
            for outcome in context.run(state, actor, focus, Decider::All, Log::default()) {
                edges.extend(self.edge(outcome, &before)?);
            }
        }
        for edge in &edges {
            edge.tokens.iter().for_each(|&token| self.put_beside(edge.to, token));
            if self.passages[core as usize].insert((edge.to, edge.effect)) {
                for at in 0..self.beside[core as usize].len() {
                    self.carry(self.beside[core as usize][at], (edge.to, edge.effect));
                }
            }
        }
        if !self.is_for_safety {
            self.edges.insert(view, edges);
        }
        Ok(())
    }

    /// The numbers that could rank a loop: those that are joined, and alone at their locations.
    fn counters(&self, state: &mut State) -> Vec<(Location, Value)> {
        let (wide, mut found) = (&self.context.precision.borrow().wide, vec![]);
        if !self.is_for_safety {
            canonical::visit(self.context.code, state, |location, value| found.push((location, *value)));
        }
        found.sort_unstable();
        let alone = found.chunk_by(|a, b| a.0 == b.0).filter(|same| same.len() == 1).map(|same| same[0]);
        alone
            .filter(|&(location, value)| location != Location::Count && is_joined(wide, location, value))
            .collect()
    }

    fn changes(&self, state: &mut State, before: &[(Location, Value)]) -> Vec<Change> {
        let after = if before.is_empty() { vec![] } else { self.counters(state) };
        let change = |(location, new): (Location, Value)| {
            let old = before.iter().find(|old| old.0 == location)?.1;
            let (from, to) = (state.bounds(old)?, state.bounds(new)?);
            let by = match (old, new) {
                (Value::Symbol(a, from), Value::Symbol(b, to)) if a == b => (to - from, to - from),
                _ => (to.0.saturating_sub(from.1), to.1.saturating_sub(from.0)),
            };
            Some(Change { location, by, is_limited: (to.0 > -LARGE, to.1 <= LARGE) })
        };
        after.into_iter().filter_map(change).collect()
    }

    fn edge(&mut self, outcome: Outcome, before: &Before) -> Result<Option<Edge>, Obstacle> {
        let (context, Outcome { mut state, stop, log }) = (self.context, outcome);
        match stop {
            Stop::Failed(fault) if self.is_for_safety => return Err(Obstacle::Fault(*fault)),
            Stop::Failed(fault) => {
                self.fault.get_or_insert(*fault);
                return Ok(None);
            }
            Stop::Lost(..) if context.deadline.expired() => return Err(Obstacle::Budget),
            Stop::Lost(site, why) => return Err(Obstacle::Lost(site, why)),
            Stop::Exited => return Ok(None),
            _ if context.is_refined.get() => return Ok(None),
            _ => {}
        }
        canonical::pack(context, &mut state);
        let changes = self.changes(&mut state, &before.ranks);
        summary::merge(context, &mut state);
        let (core, tokens, effect) = if context.has_tokens() {
            let mut split = canonical::split(context, &state);
            let mut own = vec![];
            if !state.totals.is_empty() {
                own = shares::settle(
                    context,
                    &mut state,
                    &before.counters,
                    &before.shares,
                    !split.tokens.is_empty(),
                );
                split = canonical::split(context, &state);
                split.tokens.iter_mut().take(1).for_each(|heir| heir.shares.clone_from(&own));
            }
            split.fates.truncate(before.objects);
            let queues = context.precision.borrow().token_queues;
            let concern = |all: &[(u32, u32)]| all.iter().copied().filter(|it| it.0 & queues != 0).collect();
            (
                split.core,
                split.tokens,
                Effect {
                    absent: concern(&log.absent),
                    moved: concern(&log.moved),
                    fates: split.fates,
                    room: shares::room(&state, &own),
                },
            )
        } else {
            (canonical::whole(context, &state), vec![], Effect::default())
        };
        tokens.iter().chain([&core]).try_for_each(|part| too_large(context, part))?;
        let mask = |test: fn(i16) -> bool| {
            (0..32).filter(|&bit| test(log.gains[bit])).fold(0, |mask, bit| mask | 1 << bit)
        };
        Ok(Some(Edge {
            to: self.add_core(core),
            effect: self.effects.insert_full(effect).0 as u32,
            tokens: tokens.into_iter().map(|token| self.add_token(token)).collect(),
            raises: log.moved.iter().fold(mask(|gain| gain > 0), |mask, moved| mask | moved.1),
            lowers: mask(|gain| gain < 0),
            met: log.met,
            changes,
        }))
    }
}

fn too_large(context: &Context, part: &State) -> Result<(), Obstacle> {
    let late = part.objects.iter().filter(|it| it.kind == super::memory::Kind::Heap && !it.is_early);
    let mut sites: Vec<Site> = late.map(|object| object.site).collect();
    sites.sort_unstable();
    let most = sites.chunk_by(|a, b| a == b).max_by_key(|same| same.len()).unwrap_or_default();
    let limit = if context.has_tokens() { MOST_PARTS / 4 } else { MOST_PARTS / 2 };
    if most.len() > limit || sites.len() > MOST_PARTS { Err(Obstacle::Grows(most[0])) } else { Ok(()) }
}
