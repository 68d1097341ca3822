//! Breadth-first search of all schedules, and random walks. They find short counterexamples, and a search that
//! runs out of configurations is a proof.

use quod_report::{Deadline, Diagnostic, Expired};

use super::lasso::{self, Goal, Lasso};
use super::{Config, Ending, History, Move, Runner, Step};
use crate::IndexSet;
use crate::cycles::{self, Duty, Graph};
use crate::names::{Name, Task};
use crate::subject::MAX_CHOICES;

pub struct Explorer<'a> {
    runner: &'a Runner<'a>,
    /// The run that leads to the first configuration.
    stem: History,
    pub configs: IndexSet<Config>,
    /// The edge by which each configuration after the first was found.
    arrivals: Vec<u32>,
    keys: Vec<u64>,
    graph: Graph,
    edges: Vec<(Move, Step)>,
    duties: IndexSet<Duty>,
    expanded: usize,
    /// How many configurations have been compared with their ancestors.
    compared: usize,
    failing: Option<u32>,
    /// Why some run was not followed.
    pub obstacle: Option<Diagnostic>,
    bytes: usize,
}

impl<'a> Explorer<'a> {
    pub fn new(runner: &'a Runner<'a>, stem: History) -> Explorer<'a> {
        let mut explorer = Explorer {
            runner,
            configs: IndexSet::default(),
            stem,
            arrivals: vec![],
            keys: vec![],
            graph: Graph::default(),
            edges: vec![],
            duties: IndexSet::default(),
            expanded: 0,
            compared: 1,
            failing: None,
            obstacle: None,
            bytes: 0,
        };
        explorer.add(explorer.stem.last().clone());
        explorer
    }

    fn add(&mut self, config: Config) -> u32 {
        let (index, new) = self.configs.insert_full(config);
        if new {
            self.bytes += self.configs[index].bytes();
            self.arrivals.push(self.edges.len() as u32);
        }
        index as u32
    }

    /// Whether every run has been followed to its end or into a cycle.
    pub fn is_complete(&self) -> bool {
        self.expanded == self.configs.len() && self.obstacle.is_none()
    }

    /// Goes on until it holds about `bytes`. With `to_failure` it also stops at the first failure.
    pub fn explore(&mut self, bytes: usize, to_failure: bool, deadline: &Deadline) {
        while self.expanded < self.configs.len() && self.bytes < bytes && !deadline.expired() {
            if to_failure && self.failing.is_some() {
                return;
            }
            let from = self.expanded;
            let moves = self.configs[from].moves();
            if moves.len() > MAX_CHOICES {
                self.obstacle.get_or_insert(Diagnostic::general(format!(
                    "a choice has more than {MAX_CHOICES} values"
                )));
            }
            for next in moves {
                let (config, step) =
                    self.runner.step(&self.configs[from], &next, None).expect("the move was offered");
                match &step.ending {
                    Some(Ending::Failed(_)) => self.failing = self.failing.or(Some(self.edges.len() as u32)),
                    Some(Ending::Stuck(why)) => self.obstacle = self.obstacle.take().or(Some(*why.clone())),
                    _ => {}
                }
                let to = self.add(config);
                self.graph.ends.push((from as u32, to));
                self.edges.push((next, step));
                self.bytes += 500;
                if deadline.expired() {
                    self.obstacle = Some(Diagnostic::general(deadline.cause().to_string()));
                    break;
                }
            }
            self.expanded += 1;
        }
    }

    fn edges_to(&self, mut node: u32) -> Vec<u32> {
        let mut edges = vec![];
        while node != 0 {
            edges.push(self.arrivals[node as usize]);
            node = self.graph.ends[self.arrivals[node as usize] as usize].0;
        }
        edges.reverse();
        edges
    }

    /// The stem, the way to the start of `edges`, and `edges`, all run afresh.
    fn history(&self, edges: &[u32]) -> Option<History> {
        let way = self.edges_to(self.graph.ends[edges[0] as usize].0);
        History::of(
            self.runner,
            self.stem.moves.iter().chain(way.iter().chain(edges).map(|&edge| &self.edges[edge as usize].0)),
        )
    }

    pub fn failure(&self) -> Option<History> {
        self.history(&[self.failing?])
    }

    /// The shortest run so far that stops while something waits.
    pub fn hang(&self) -> Option<History> {
        self.history(&[self.arrivals[self.configs.iter().position(Config::hangs)?]])
    }

    fn lasso_of(&self, round: &[u32], goal: Goal) -> Option<Lasso> {
        let history = self.history(round)?;
        let start = history.moves.len() - round.len();
        let shown = lasso::judge(
            &history.configs[start],
            history.last(),
            &history.steps[start..].iter().collect::<Vec<_>>(),
            goal,
        )?;
        Some(Lasso { history, start, shown })
    }

    /// A lasso whose loop is a path of the search tree, and may leave more behind than it found.
    pub fn growing_lasso(&mut self, goal: Goal, mut effort: usize, deadline: &Deadline) -> Option<Lasso> {
        self.keys.extend(self.configs.iter().skip(self.keys.len()).take(effort).map(lasso::key));
        while self.compared < self.keys.len() && effort > 0 && !deadline.expired() {
            let end = self.compared;
            self.compared += 1;
            let path = self.edges_to(end as u32);
            let steps: Vec<&Step> = path.iter().map(|&edge| &self.edges[edge as usize].1).collect();
            effort = effort.saturating_sub(path.len() / 64);
            for at in (0..path.len()).rev() {
                let start = self.graph.ends[path[at] as usize].0 as usize;
                if self.keys[start] == self.keys[end] {
                    effort = effort.saturating_sub(1);
                    self.runner.meter.spend(path.len() - at + self.configs[end].pending.len().pow(2));
                    if lasso::judge(&self.configs[start], &self.configs[end], &steps[at..], goal).is_some() {
                        return self.lasso_of(&path[at..], goal);
                    }
                }
            }
        }
        None
    }

    /// A lasso whose loop is a cycle. `Ok(None)` means that there is no such cycle among the edges so far.
    pub fn cycle(&mut self, goal: Goal, deadline: &Deadline) -> Result<Option<Lasso>, Expired> {
        for config in self.configs.iter().skip(self.graph.due.len()) {
            self.graph
                .due
                .push(cycles::number(&mut self.duties, config.duties(config.exclusive().is_none())));
        }
        for (_, step) in &self.edges[self.graph.met.len()..] {
            self.graph.met.push(cycles::number(&mut self.duties, step.met.iter().cloned()));
        }
        let cyclic = self.graph.components(&(0..self.edges.len() as u32).collect::<Vec<_>>()).concat();
        let step = |edge: u32| &self.edges[edge as usize].1;
        let source = |edge: u32| &self.configs[self.graph.ends[edge as usize].0 as usize];
        let find = |allowed: &dyn Fn(u32) -> bool, fair: bool, wanted: &dyn Fn(u32) -> bool| {
            let mut edges: Vec<u32> = cyclic.iter().copied().filter(|&edge| allowed(edge)).collect();
            edges.sort_unstable();
            match self.graph.recurrent(&edges, fair, wanted, &mut |_| None, deadline)? {
                // A cycle that the judge turns down still stands in the way of a proof.
                Some(component) => {
                    let round = self.graph.tour(&component, fair, wanted);
                    round.and_then(|round| self.lasso_of(&round, goal)).map(Some).ok_or(deadline.cause())
                }
                None => Ok(None),
            }
        };
        if goal == Goal::Starvation {
            let tasks: IndexSet<&Task> =
                cyclic.iter().flat_map(|&edge| &source(edge).pending).map(|entry| &entry.0).collect();
            let starving = |task: &Task| {
                find(
                    &|edge| source(edge).count(task) > 0 && !step(edge).emptied.contains(task),
                    true,
                    &|_| true,
                )
                .transpose()
            };
            return tasks.into_iter().find_map(starving).transpose();
        }
        let buffers: IndexSet<Name> = cyclic.iter().map(|&edge| step(edge).buffer).collect();
        let spinning = |buffer: Name| {
            let own = |edge: u32| step(edge).buffer == buffer;
            find(&|edge| !own(edge) || step(edge).ending.is_none(), false, &own).transpose()
        };
        buffers
            .into_iter()
            .find_map(spinning)
            .or_else(|| find(&|_| true, goal == Goal::FairEndless, &|_| true).transpose())
            .transpose()
    }
}

/// Seeded random runs after `stem`. Half of their steps go to what has waited longest, which makes for fair loops.
pub fn wander(
    runner: &Runner,
    stem: &History,
    goal: Goal,
    walks: std::ops::Range<u64>,
    deadline: &Deadline,
) -> Option<Lasso> {
    let mut history = stem.clone();
    let mut keys: Vec<u64> = stem.configs.iter().map(lasso::key).collect();
    for seed in walks {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (length, fair_from, bias) =
            (8 << (seed % 6), rng.usize(..8 << (seed % 6)) / 2, [1, 4, 7][rng.usize(..3)]);
        history.truncate(stem.moves.len());
        keys.truncate(stem.configs.len());
        for taken in 0..length {
            let mut moves = history.last().moves();
            if moves.is_empty() || deadline.expired() {
                break;
            }
            rng.shuffle(&mut moves);
            if let Move::Choose(_, quod_ir::Value::Bool(_)) = moves[0] {
                let wanted = quod_ir::Value::Bool(rng.u8(..8) < bias);
                moves.sort_by_key(|next| !matches!(next, Move::Choose(_, value) if *value == wanted));
            } else if seed % 2 == 0 && taken >= fair_from {
                moves.sort_by_cached_key(|next| history.moves.iter().rposition(|made| made == next));
            }
            history.push(runner, moves.swap_remove(0))?;
            keys.push(lasso::key(history.last()));
            runner.meter.spend(1 + taken + history.last().pending.len().pow(2));
            if let Some((start, shown)) = lasso::closing(&history, &keys, goal, 16) {
                return Some(Lasso { history, start, shown });
            }
        }
    }
    None
}
