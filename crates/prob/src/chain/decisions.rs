//! The least and the greatest chance of failure in a closed graph with choices, and a policy for each.
//!
//! Interval iteration (Haddad and Monmege, 2014) encloses the values from both sides, in doubles that are rounded
//! outward. Where a scheduler can keep a run for ever, in an end component (de Alfaro, 1997), the greatest value is held
//! down to that of the best way out. Policy iteration (Howard, 1960) in fractions then gives the exact value.

use std::ops::Range;

use quod_count::{Budget, Stop};
use quod_math::Interval;

use super::flow::Plan;
use super::graph::{Graph, Node, ROOT};
use super::leap::{Part, Row, TINY};
use crate::components::Components;
use crate::discrete::Tables;
use crate::schedulers::Aim;
use crate::state::Outcome;
use crate::weight::{Fraction, Weight};

const SWEEPS_BEFORE_A_LEAP: u32 = 40;

pub struct Process<'a> {
    graph: &'a Graph,
    tables: &'a Tables,
    /// The nodes that lead to each, from its place in `source_starts` on.
    sources: Vec<u32>,
    source_starts: Vec<u32>,
}

/// The values for one aim so far.
pub struct Iteration {
    aim: Aim,
    /// By node. A scheduler that takes these options does at least as well as the bound on its side.
    pub policy: Vec<u32>,
    /// The nodes whose values are not 0 or given, each component after those that it leads to, and then the others.
    order: Vec<u32>,
    components: Vec<Range<usize>>,
    /// By component, the sweeps until a leap is tried.
    patience: Vec<u32>,
    /// By place in the order.
    rows: Vec<Row>,
    edges: Vec<(u32, u32)>,
    values: Vec<[f64; 2]>,
    chances: Vec<f64>,
    /// For each end component: its first place, its members, and where its choices can leave it.
    end_components: Vec<(usize, Vec<u32>, Vec<u32>)>,
    root: usize,
    /// The most components with cycles on one path.
    depth: usize,
}

impl<'a> Process<'a> {
    pub fn new(graph: &'a Graph, tables: &'a Tables) -> Process<'a> {
        let nodes = || 0..graph.nodes.len() as u32;
        let mut source_starts = vec![0; graph.nodes.len() + 1];
        nodes().flat_map(|node| graph.edges(node)).for_each(|edge| source_starts[edge.to as usize] += 1);
        let total = source_starts.iter_mut().fold(0, |sum, count| (*count += sum, *count).1);
        let mut sources = vec![0; total as usize];
        for (node, edge) in nodes().flat_map(|node| graph.edges(node).iter().map(move |edge| (node, edge))) {
            source_starts[edge.to as usize] -= 1;
            sources[source_starts[edge.to as usize] as usize] = node;
        }
        Process { graph, tables, sources, source_starts }
    }

    fn ends_in(&self, node: u32, test: impl Fn(&Outcome) -> bool) -> bool {
        matches!(self.graph.nodes[node as usize], Node::End(outcome) if test(&self.tables.outcomes[outcome as usize]))
    }

    fn fails(&self, node: u32) -> bool {
        self.ends_in(node, |outcome| matches!(outcome, Outcome::Failure(..)))
    }

    /// By node, whether it can reach a goal: under some scheduler, or under every one.
    fn reaching(&self, is_goal: impl Fn(u32) -> bool, under_all: bool) -> Vec<bool> {
        let Graph { nodes, .. } = self.graph;
        let mut pending: Vec<u32> = (0..nodes.len() as u32).filter(|&node| is_goal(node)).collect();
        let needs = |(node, kind)| {
            if under_all && kind == &Node::Choice { self.graph.edges(node).len() as u32 } else { 1 }
        };
        let mut missing: Vec<u32> = (0..).zip(nodes).map(needs).collect();
        pending.iter().for_each(|&node| missing[node as usize] = 0);
        while let Some(node) = pending.pop() {
            let [start, end] = [node, node + 1].map(|at| self.source_starts[at as usize] as usize);
            for &from in &self.sources[start..end] {
                pending.extend((missing[from as usize] == 1).then_some(from));
                missing[from as usize] = missing[from as usize].saturating_sub(1);
            }
        }
        missing.into_iter().map(|missing| missing == 0).collect()
    }

    /// Whether its values are those of the schedulers that see tests: these know the state at each choice, no run is lost,
    /// and no choice changes the mass that counts.
    pub fn is_faithful(&self) -> bool {
        let is_choice = |node: u32| self.graph.nodes[node as usize] == Node::Choice;
        let leads_to_choice = self.reaching(is_choice, false);
        let may_reject =
            self.reaching(|node| self.ends_in(node, |outcome| *outcome == Outcome::Rejected), false);
        let is_lost =
            |node| self.ends_in(node, |outcome| matches!(outcome, Outcome::Lost(..) | Outcome::Cut));
        !self.graph.hidden.iter().any(|&node| leads_to_choice[node as usize])
            && !(0..self.graph.nodes.len() as u32)
                .any(|node| is_lost(node) || is_choice(node) && may_reject[node as usize])
    }

    /// The greatest sets, within those that are `open`, in which a scheduler can keep a run and visit all.
    fn end_components(&self, open: &[bool]) -> Vec<Vec<u32>> {
        const OUTSIDE: u32 = u32::MAX;
        let (graph, count) = (self.graph, open.len() as u32);
        let mut sets: Vec<u32> = open.iter().map(|&is_open| if is_open { 0 } else { OUTSIDE }).collect();
        loop {
            let is_kept = |node: u32, sets: &[u32]| {
                let is_inside = |edge: &super::graph::Edge| sets[edge.to as usize] == sets[node as usize];
                let mut edges = graph.edges(node).iter();
                if graph.nodes[node as usize] == Node::Choice {
                    edges.any(is_inside)
                } else {
                    edges.all(is_inside)
                }
            };
            let roots = (0..count).filter(|&node| sets[node as usize] != OUTSIDE);
            let inside = |node| {
                graph.edges(node).iter().map(|edge| edge.to).filter(|&to| sets[to as usize] != OUTSIDE)
            };
            let components = Components::of(count as usize, roots, inside);
            (0..)
                .zip(components.iter())
                .for_each(|(set, members)| members.iter().for_each(|&it| sets[it as usize] = set));
            let (mut pending, mut is_stable): (Vec<u32>, _) =
                (components.iter().flatten().copied().collect(), true);
            while let Some(node) = pending.pop() {
                if sets[node as usize] != OUTSIDE && !is_kept(node, &sets) {
                    (sets[node as usize], is_stable) = (OUTSIDE, false);
                    let [start, end] = [node, node + 1].map(|at| self.source_starts[at as usize] as usize);
                    pending.extend(&self.sources[start..end]);
                }
            }
            if is_stable {
                return components.iter().map(<[u32]>::to_vec).collect();
            }
        }
    }

    /// By node, the first from there on that is not `open` or has several edges. The two have the same value.
    fn heirs(&self, open: &[bool]) -> Vec<u32> {
        let next = |node: u32| match self.graph.edges(node) {
            [only] if open[node as usize] => only.to,
            _ => node,
        };
        let mut heirs: Vec<u32> = (0..open.len() as u32).map(next).collect();
        for node in 0..heirs.len() {
            while heirs[heirs[node] as usize] != heirs[node] {
                let far = heirs[heirs[node] as usize];
                let near = std::mem::replace(&mut heirs[node], far);
                heirs[near as usize] = heirs[far as usize];
            }
        }
        heirs
    }

    pub fn iteration(&self, aim: Aim) -> Iteration {
        let (graph, count) = (self.graph, self.graph.nodes.len());
        let may_fail = self.reaching(|node| self.fails(node), aim == Aim::Least);
        let open: Vec<bool> =
            (0..).zip(&may_fail).map(|(node, &may_fail)| may_fail && !self.fails(node)).collect();
        let safest = |node| {
            graph.edges(node).iter().position(|edge| may_fail[edge.to as usize] == (aim == Aim::Greatest))
        };
        let heirs = self.heirs(&open);
        let is_unknown = |&node: &u32| open[node as usize] && heirs[node as usize] == node;
        let targets = |node| graph.edges(node).iter().map(|edge| heirs[edge.to as usize]).filter(is_unknown);
        let components = Components::of(count, (0..count as u32).filter(is_unknown), targets);
        let (mut order, mut ranges, mut depths) = (Vec::with_capacity(count), vec![], vec![0; count]);
        for members in components.iter() {
            let below = members.iter().flat_map(|&node| targets(node)).map(|to| depths[to as usize]).max();
            let is_cyclic = members.len() > 1 || targets(members[0]).any(|to| to == members[0]);
            members
                .iter()
                .for_each(|&node| depths[node as usize] = below.unwrap_or(0) + u32::from(is_cyclic));
            let start = order.len();
            // Those that the search has met last are mostly nearest to the ends.
            order.extend(members);
            order[start..].sort_unstable_by_key(|&node| std::cmp::Reverse(node));
            ranges.push(start..order.len());
        }
        let (mut places, unknown) = (vec![0; count], order.len());
        order.extend((0..count as u32).filter(|&node| !open[node as usize]));
        (0..).zip(&order).for_each(|(place, &node)| places[node as usize] = place);
        let places: Vec<u32> = heirs.iter().map(|&heir| places[heir as usize]).collect();
        let (mut rows, mut edges) = (Vec::with_capacity(unknown), vec![]);
        for &node in &order[..unknown] {
            let (start, is_choice) = (edges.len() as u32, graph.nodes[node as usize] == Node::Choice);
            edges.extend(graph.edges(node).iter().map(|edge| (places[edge.to as usize], edge.chance)));
            rows.push(Row { start, end: edges.len() as u32, is_choice });
        }
        let sets = if aim == Aim::Greatest { self.end_components(&open) } else { vec![] };
        let with_exits = |members: Vec<u32>| {
            let mut inside: Vec<u32> = members.iter().map(|&node| places[node as usize]).collect();
            inside.sort_unstable();
            inside.dedup();
            let targets =
                members.iter().flat_map(|&node| graph.edges(node)).map(|edge| places[edge.to as usize]);
            let exits = targets.filter(|place| inside.binary_search(place).is_err()).collect();
            (inside[0] as usize, inside, exits)
        };
        let mut end_components: Vec<_> = sets.into_iter().map(with_exits).collect();
        end_components.sort_unstable_by_key(|it| it.0);
        let start = |&node: &u32| [self.fails(node), may_fail[node as usize]].map(f64::from);
        Iteration {
            aim,
            policy: (0..count as u32).map(|node| safest(node).unwrap_or(0) as u32).collect(),
            values: order.iter().map(start).collect(),
            order,
            patience: vec![SWEEPS_BEFORE_A_LEAP; ranges.len()],
            components: ranges,
            rows,
            edges,
            chances: self.tables.chances.iter().map(crate::mass::float).collect(),
            end_components,
            root: places[ROOT as usize] as usize,
            depth: depths.into_iter().max().unwrap_or(0) as usize,
        }
    }

    /// Improves the policy until no option is better, and gives its exact value.
    pub fn exactly(&self, iteration: &Iteration, budget: &mut Budget) -> Result<(Fraction, Vec<u32>), Stop> {
        let (graph, mut policy) = (self.graph, iteration.policy.clone());
        loop {
            budget.spend(40 * graph.size())?;
            let plan = Plan::<Fraction>::new(
                graph,
                self.tables,
                &policy,
                0..graph.nodes.len() as u32,
                u64::MAX,
                budget,
            )?;
            let (mut values, mut is_stable) = (plan.chances(|node| self.fails(node), budget)?, true);
            for node in (0..graph.nodes.len()).filter(|&node| graph.nodes[node] == Node::Choice) {
                let edges = graph.edges(node as u32);
                for option in 0..edges.len() {
                    let [new, old] = [option, policy[node] as usize].map(|at| &values[edges[at].to as usize]);
                    budget.spend(new.cost() as usize)?;
                    if if iteration.aim == Aim::Greatest { new.is_above(old) } else { old.is_above(new) } {
                        (policy[node], is_stable) = (option as u32, false);
                    }
                }
            }
            if is_stable {
                return Ok((values.swap_remove(ROOT as usize), policy));
            }
        }
    }
}

impl Iteration {
    pub fn interval(&self) -> Interval {
        Interval::new(self.values[self.root][0], self.values[self.root][1])
    }

    /// Goes on until the ends are within about a `share` of each other. False if they can come no closer.
    pub fn narrow(&mut self, share: f64, budget: &mut Budget) -> Result<bool, Stop> {
        let gap = |&[low, high]: &[f64; 2]| if high > 0.0 { (high - low) / high } else { 0.0 };
        let mut has_changed = false;
        for index in 0..self.components.len() {
            let places = self.components[index].clone();
            let edges = self.rows[places.start].start as usize..self.rows[places.end - 1].end as usize;
            let outside =
                self.edges[edges.clone()].iter().filter(|edge| !places.contains(&(edge.0 as usize)));
            let inherited = outside.map(|edge| gap(&self.values[edge.0 as usize])).fold(0.0, f64::max);
            let goal = inherited + share / self.depth.max(1) as f64;
            for sweep in 0.. {
                budget.spend(edges.len() / 3 + 1)?;
                self.patience[index] -= 1;
                let has_leapt = self.patience[index] == 0 && self.leap(index, budget)?;
                let is_changed = self.sweep(places.clone()) || has_leapt;
                has_changed |= is_changed;
                let is_done = || match places.contains(&self.root) {
                    true => gap(&self.values[self.root]) <= goal,
                    false => self.values[places.clone()].iter().all(|ends| gap(ends) <= goal),
                };
                if !is_changed || (has_leapt || sweep % 8 == 0) && is_done() {
                    break;
                }
            }
        }
        Ok(has_changed)
    }

    /// Takes the bounds of a component from [`Part::leap`], if that finds some. It needs a single fixed point.
    fn leap(&mut self, index: usize, budget: &mut Budget) -> Result<bool, Stop> {
        let places = self.components[index].clone();
        self.patience[index] = u32::MAX;
        if self.end_components.iter().any(|it| places.contains(&it.0)) {
            return Ok(false);
        }
        let Iteration { rows, edges, chances, values, aim, .. } = &*self;
        let part =
            Part { rows: &rows[places.clone()], first: places.start, edges, chances, values, aim: *aim };
        let limit = budget.lift_limit();
        let found = part.leap(budget);
        budget.limit_to(limit);
        let Some((bounds, options)) = found? else { return Ok(false) };
        for ((place, [low, high]), option) in places.zip(bounds).zip(options) {
            let old = self.values[place];
            self.values[place] = [low.max(old[0]), high.min(old[1])];
            self.policy[self.order[place] as usize] = option;
        }
        // What it leads to may be narrowed later.
        self.patience[index] = 10 * SWEEPS_BEFORE_A_LEAP;
        Ok(true)
    }

    /// An option is taken only when it moves the bound, so that the policy does not circle among equal values.
    fn sweep(&mut self, places: Range<usize>) -> bool {
        let mut is_changed = false;
        for place in places.clone() {
            let (row, old) = (self.rows[place], self.values[place]);
            let edges = &self.edges[row.start as usize..row.end as usize];
            let [mut low, mut high] = [0.0; 2];
            if !row.is_choice {
                for &(to, chance) in edges {
                    let (chance, value) = (self.chances[chance as usize], self.values[to as usize]);
                    (low, high) = (low + chance * value[0], high + chance * value[1]);
                }
                let slack = (edges.len() + 2) as f64 * f64::EPSILON;
                (low, high) =
                    (if low < TINY { 0.0 } else { low * (1.0 - slack) }, high.max(TINY) * (1.0 + slack));
            } else {
                let (sign, side) = if self.aim == Aim::Greatest { (1.0, 0) } else { (-1.0, 1) };
                let (mut best, mut option) = ([f64::MIN; 2], 0);
                for (at, &(to, _)) in edges.iter().enumerate() {
                    let value = self.values[to as usize].map(|end| sign * end);
                    option = if value[side] > best[side] { at } else { option };
                    best = [0, 1].map(|end| if value[end] > best[end] { value[end] } else { best[end] });
                }
                if best[side] > sign * old[side] {
                    self.policy[self.order[place] as usize] = option as u32;
                }
                [low, high] = best.map(|end| sign * end);
            }
            let new = [if low > old[0] { low } else { old[0] }, if high < old[1] { high } else { old[1] }];
            (self.values[place], is_changed) = (new, is_changed | (new != old));
        }
        let first = self.end_components.partition_point(|it| it.0 < places.start);
        for (_, members, exits) in self.end_components[first..].iter().take_while(|it| it.0 < places.end) {
            let best = exits.iter().map(|&exit| self.values[exit as usize][1]).fold(0.0, f64::max);
            for &member in members {
                let high = &mut self.values[member as usize][1];
                (is_changed, *high) = (is_changed | (best < *high), best.min(*high));
            }
        }
        is_changed
    }
}
