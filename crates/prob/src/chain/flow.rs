//! Sends the mass from the root through the graph, in topological order and round by round.
//!
//! A component that is too dense to eliminate is swept until little of its mass is left, which then stays open.

use std::collections::BTreeMap;
use std::ops::Range;

use quod_count::{Budget, Stop};

use super::elimination::{Row, eliminate};
use super::graph::{ENDLESS, Graph, Node, ROOT};
use crate::components::Components;
use crate::discrete::{CERTAIN, Tables};
use crate::weight::{DOWN, Weight};

/// No example is given of a run that has come later than this many arrivals at the head of a loop.
const MOST_WAYPOINTS: usize = 4 << 20;
/// Only a recursion through closures enters loops more often.
const MOST_LOOPS: usize = 1000;
const MOST_DEPTH_IN_DOUBLES: f64 = 80.0;
const NOWHERE: u32 = u32::MAX;

/// The graph with its nodes in an order in which edges lead forward, but for those within `cycles`.
pub struct Plan<W> {
    nodes: Vec<u32>,
    places: Vec<u32>,
    starts: Vec<u32>,
    /// A place, and one among the `weights`.
    edges: Vec<(u32, u32)>,
    weights: Vec<W>,
    pub cycles: Vec<Range<usize>>,
    roundings: u64,
}

impl<W: Weight> Plan<W> {
    /// Of all that the `roots` reach. To eliminate a component may take `patience` steps for each of its edges.
    pub fn new(
        graph: &Graph,
        tables: &Tables,
        policy: &[u32],
        roots: Range<u32>,
        patience: u64,
        budget: &mut Budget,
    ) -> Result<Plan<W>, Stop> {
        let mut plan = Plan {
            nodes: vec![],
            places: vec![NOWHERE; graph.nodes.len()],
            starts: vec![0],
            edges: vec![],
            weights: tables.chances.iter().map(W::of).collect(),
            cycles: vec![],
            roundings: 0,
        };
        let targets = |node| graph.taken(node, policy).iter().map(|edge| edge.to);
        let components = Components::of(graph.nodes.len(), [ENDLESS].into_iter().chain(roots), targets);
        for members in components.iter().rev() {
            budget.spend(4 * members.len())?;
            let as_it_is = |plan: &mut Plan<W>, node| {
                plan.push(node, graph.taken(node, policy).iter().map(|edge| (edge.to, edge.chance)))
            };
            if let &[node] = members
                && targets(node).all(|to| to != node)
            {
                as_it_is(&mut plan, node);
                continue;
            }
            // Until they are placed, the members have their numbers in the component.
            let count = members.len() as u32;
            (0..).zip(members).for_each(|(number, &node)| plan.places[node as usize] = number);
            let number =
                |to: u32| Some(plan.places[to as usize]).filter(|&at| at != NOWHERE).unwrap_or(count + to);
            let row = |&node: &u32| {
                let edges = graph.taken(node, policy).iter();
                let mut row: Row<W> =
                    edges.map(|edge| (number(edge.to), plan.weights[edge.chance as usize].clone())).collect();
                row.sort_unstable_by_key(|it| it.0);
                row
            };
            let rows: Vec<Row<W>> = members.iter().map(row).collect();
            if rows.iter().flatten().all(|it| it.0 < count) {
                members.iter().for_each(|&node| plan.push(node, [(ENDLESS, CERTAIN)]));
                continue;
            }
            let steps = patience.saturating_mul(rows.iter().map(|row| row.len() as u64).sum::<u64>() + 1000);
            let Some(eliminated) = budget.attempt(steps, |budget| eliminate(rows, budget))? else {
                plan.cycles.push(plan.nodes.len()..plan.nodes.len() + members.len());
                members.iter().for_each(|&node| as_it_is(&mut plan, node));
                continue;
            };
            plan.roundings += eliminated.roundings;
            for (state, row) in eliminated.rows {
                let node = |to: u32| members.get(to as usize).copied().unwrap_or_else(|| to - count);
                plan.push(node(state), row.iter().map(|it| node(it.0)).zip(plan.weights.len() as u32..));
                plan.weights.extend(row.into_iter().map(|it| it.1));
            }
        }
        plan.edges.iter_mut().for_each(|edge| edge.0 = plan.places[edge.0 as usize]);
        Ok(plan)
    }

    fn push(&mut self, node: u32, edges: impl IntoIterator<Item = (u32, u32)>) {
        self.places[node as usize] = self.nodes.len() as u32;
        self.nodes.push(node);
        self.edges.extend(edges);
        self.starts.push(self.edges.len() as u32);
    }

    #[inline(always)]
    fn edges(&self, place: usize) -> &[(u32, u32)] {
        &self.edges[self.starts[place] as usize..self.starts[place + 1] as usize]
    }

    /// By node, the chance to reach one that `is_goal`. It must have every node and no cycle.
    pub fn chances(&self, is_goal: impl Fn(u32) -> bool, budget: &mut Budget) -> Result<Vec<W>, Stop> {
        let mut chances = vec![W::ZERO; self.nodes.len()];
        for (place, &node) in self.nodes.iter().enumerate().rev() {
            let mut sum = if is_goal(node) { W::ONE } else { W::ZERO };
            for &(to, weight) in self.edges(place) {
                sum.add(&chances[self.nodes[to as usize] as usize].times(&self.weights[weight as usize]));
                budget.spend(2 * sum.cost() as usize)?;
            }
            sum.reduce();
            chances[node as usize] = sum;
        }
        Ok(chances)
    }
}

/// Where some mass has come to the entrance or the head of a loop, and the node at which it went on.
#[derive(Clone, Copy)]
pub struct Waypoint {
    pub arrival: u32,
    pub departure: u32,
    pub earlier: u32,
}

pub struct Flow<W> {
    /// By the outcome's place, with `None` for what is open.
    pub masses: BTreeMap<Option<u32>, W>,
    pub operations: u64,
    pub roundings: u64,
    /// A bound on the masses that were too small to follow.
    pub dropped: f64,
    /// Some mass has come to a node whose step is not known.
    pub has_met_open: bool,
    /// The first is the root. For each outcome, its node and the last waypoint on a way to that.
    pub waypoints: Vec<Waypoint>,
    pub last_waypoints: BTreeMap<u32, (u32, u32)>,
}

struct Sweep<'a, W> {
    graph: &'a Graph,
    plan: &'a Plan<W>,
    /// By place: the mass, the waypoint from which the first of it has come, and a bit for whether it is new.
    masses: Vec<W>,
    origins: Vec<u32>,
    fresh: Vec<u64>,
    /// The places of the entrances and the heads that hold mass.
    entrances: Vec<usize>,
    heads: Vec<usize>,
    flow: Flow<W>,
    unpaid: u64,
}

impl<W: Weight> Flow<W> {
    /// A cycle is left once all but 2 to the power of `-depth` of its mass has gone.
    pub fn of(graph: &Graph, plan: &Plan<W>, depth: f64, budget: &mut Budget) -> Result<Flow<W>, Stop> {
        let count = plan.nodes.len();
        let flow = Flow {
            masses: BTreeMap::new(),
            operations: 0,
            roundings: plan.roundings,
            dropped: 0.0,
            has_met_open: false,
            waypoints: vec![Waypoint { arrival: ROOT, departure: ROOT, earlier: 0 }],
            last_waypoints: BTreeMap::new(),
        };
        let (masses, origins, fresh) = (vec![W::ZERO; count], vec![0; count], vec![0; count.div_ceil(64)]);
        let mut sweep =
            Sweep { graph, plan, masses, origins, fresh, entrances: vec![], heads: vec![], flow, unpaid: 0 };
        sweep.add(plan.places[ROOT as usize] as usize, &W::ONE, 0);
        sweep.pass(depth, budget)?;
        for _ in 0..MOST_LOOPS {
            let kind = |place: usize| graph.nodes[plan.nodes[place] as usize];
            let Some(first @ Node::Enter(rounds)) = sweep.entrances.first().map(|&place| kind(place)) else {
                break;
            };
            let entrances: Vec<_> =
                sweep.entrances.extract_if(.., |&mut place| kind(place) == first).collect();
            sweep.go_on(entrances, 0);
            sweep.pass(depth, budget)?;
            let rounds = u64::from(rounds);
            let (mut round, mut may_repeat) =
                (0, depth < MOST_DEPTH_IN_DOUBLES && plan.cycles.is_empty() && W::ONE.as_double().is_some());
            while round <= rounds && !sweep.heads.is_empty() {
                let heads = std::mem::take(&mut sweep.heads);
                sweep.go_on(heads.clone(), usize::from(round == rounds));
                sweep.pass(depth, budget)?;
                round += 1;
                if may_repeat && round < rounds && sweep.heads == heads {
                    round += sweep.repeat(round, rounds - round, budget)?;
                    may_repeat = false;
                }
            }
        }
        let Sweep { masses, origins, mut flow, .. } = sweep;
        for ((mass, &node), origin) in
            masses.iter().zip(&plan.nodes).zip(origins).filter(|it| !it.0.0.is_zero())
        {
            let outcome =
                if let Node::End(outcome) = graph.nodes[node as usize] { Some(outcome) } else { None };
            flow.masses.entry(outcome).or_insert(W::ZERO).add(mass);
            flow.last_waypoints.extend(outcome.map(|outcome| (outcome, (node, origin))));
            flow.has_met_open |= outcome.is_none();
        }
        flow.roundings += 3 * flow.operations + 2 * count as u64;
        Ok(flow)
    }
}

impl<W: Weight> Sweep<'_, W> {
    #[inline(always)]
    fn add(&mut self, place: usize, mass: &W, origin: u32) {
        let own = &mut self.masses[place];
        if own.is_zero() {
            own.clone_from(mass);
            self.origins[place] = origin;
            self.fresh[place / 64] |= 1 << (place % 64);
        } else {
            own.add(mass);
        }
    }

    /// Moves the mass of some entrances or heads along one of their edges.
    fn go_on(&mut self, places: Vec<usize>, edge: usize) {
        self.flow.operations += places.len() as u64;
        for place in places {
            let (arrival, mass) =
                (self.plan.nodes[place], std::mem::replace(&mut self.masses[place], W::ZERO));
            let (departure, waypoints) = (self.graph.edges(arrival)[edge].to, &mut self.flow.waypoints);
            let origin = if waypoints.len() < MOST_WAYPOINTS { waypoints.len() as u32 } else { NOWHERE };
            waypoints.extend((origin != NOWHERE).then_some(Waypoint {
                arrival,
                departure,
                earlier: self.origins[place],
            }));
            self.add(self.plan.places[departure as usize] as usize, &mass, origin);
        }
    }

    #[inline(always)]
    fn spread(&mut self, place: usize) {
        let (plan, origin) = (self.plan, self.origins[place]);
        let edges = plan.edges(place);
        self.fresh[place / 64] &= !(1 << (place % 64));
        if edges.is_empty() {
            return match self.graph.nodes[plan.nodes[place] as usize] {
                Node::Enter(_) => self.entrances.push(place),
                Node::Head => self.heads.push(place),
                _ => {}
            };
        }
        let mass = std::mem::replace(&mut self.masses[place], W::ZERO);
        for &(to, weight) in edges {
            self.add(to as usize, &mass.times(&plan.weights[weight as usize]), origin);
        }
        self.flow.operations += edges.len() as u64;
        self.unpaid += edges.len() as u64 * mass.cost();
    }

    fn pass(&mut self, depth: f64, budget: &mut Budget) -> Result<(), Stop> {
        let mut cycles = &self.plan.cycles[..];
        for word in 0..self.fresh.len() {
            while self.fresh[word] != 0 {
                let place = 64 * word + self.fresh[word].trailing_zeros() as usize;
                if cycles.first().is_some_and(|cycle| cycle.start <= place) {
                    self.drain(cycles[0].clone(), depth, budget)?;
                    cycles = &cycles[1..];
                } else {
                    self.spread(place);
                }
            }
            if self.unpaid > 2000 {
                budget.spend(std::mem::take(&mut self.unpaid) as usize)?;
            }
        }
        budget.spend(10 + self.fresh.len() / 8)
    }

    /// After a round that has left mass at the same heads, each one takes the same edges. So it tries to make `rounds`
    /// more in plain doubles, dropping what gets too small for those. Gives how many it has made.
    fn repeat(&mut self, done: u64, rounds: u64, budget: &mut Budget) -> Result<u64, Stop> {
        let (graph, plan, heads) = (self.graph, self.plan, self.heads.clone());
        let body = |head: usize| plan.places[graph.edges(plan.nodes[head])[0].to as usize] as usize;
        // The heads have the first cells for what they send, and then each place that is reached has one.
        let (mut cells, mut reached) = (vec![NOWHERE; plan.nodes.len()], vec![]);
        heads.iter().for_each(|&head| cells[body(head)] = 0);
        for place in 0..cells.len() {
            if cells[place] != NOWHERE {
                cells[place] = (heads.len() + reached.len()) as u32;
                reached.push(place);
                plan.edges(place).iter().for_each(|edge| cells[edge.0 as usize] = 0);
            }
        }
        let mut moves: Vec<_> =
            (0..).zip(&heads).map(|(from, &head)| (from, cells[body(head)], 1.0)).collect();
        for &place in &reached {
            for &(to, weight) in plan.edges(place) {
                let Some(weight) = plan.weights[weight as usize].as_double() else { return Ok(0) };
                moves.push((cells[place], cells[to as usize], weight));
            }
        }
        let ends: Vec<usize> =
            reached.iter().copied().filter(|&place| plan.edges(place).is_empty()).collect();
        let held: Option<Vec<f64>> = ends.iter().map(|&place| self.masses[place].as_double()).collect();
        let Some(mut held) = held else { return Ok(0) };
        let senders: Vec<_> = ends.iter().map(|place| heads.binary_search(place).ok()).collect();
        let mut masses = vec![0.0; heads.len() + reached.len()];
        for _ in 0..rounds {
            budget.spend(moves.len() / 4 + 1)?;
            masses.fill(0.0);
            for ((&place, &mass), sender) in ends.iter().zip(&held).zip(&senders) {
                masses[sender.unwrap_or(cells[place] as usize)] = mass;
            }
            moves
                .iter()
                .for_each(|&(from, to, weight)| masses[to as usize] += masses[from as usize] * weight);
            if masses.iter().fold(false, |is_small, &mass| is_small | (mass < DOWN)) {
                self.flow.dropped += 4.0 * DOWN * moves.len() as f64;
            }
            held.iter_mut().zip(&ends).for_each(|(mass, &place)| *mass = masses[cells[place] as usize]);
            held.iter_mut().for_each(|mass| *mass = if *mass < DOWN { 0.0 } else { *mass });
        }
        let times = (done + rounds) as f32 / done as f32;
        ends.iter().zip(held).for_each(|(&place, mass)| self.masses[place].set_double(mass, times));
        self.flow.operations += rounds * moves.len() as u64;
        self.repeat_waypoints(rounds);
        Ok(rounds)
    }

    /// The last waypoints are those of the heads in the last round, which tell how each round can go.
    fn repeat_waypoints(&mut self, rounds: u64) {
        let (waypoints, count) = (&mut self.flow.waypoints, self.heads.len());
        if waypoints.len() as u64 + rounds * count as u64 >= MOST_WAYPOINTS as u64 {
            return self.heads.iter().for_each(|&head| self.origins[head] = NOWHERE);
        }
        for _ in 0..rounds {
            for &head in &self.heads {
                waypoints
                    .push(Waypoint { earlier: self.origins[head], ..waypoints[waypoints.len() - count] });
                self.origins[head] += count as u32;
            }
        }
    }

    fn drain(&mut self, cycle: Range<usize>, depth: f64, budget: &mut Budget) -> Result<(), Stop> {
        const SWEEPS_BETWEEN_SUMS: usize = 8;
        let total = |this: &Self| {
            let mut total = W::ZERO;
            this.masses[cycle.clone()].iter().for_each(|mass| total.add(mass));
            total
        };
        let mut left = total(self);
        let negligible = left.magnitude() - depth;
        while !left.is_zero() && left.magnitude() > negligible {
            for place in (0..SWEEPS_BETWEEN_SUMS).flat_map(|_| cycle.clone()) {
                if !self.masses[place].is_zero() {
                    self.spread(place);
                }
            }
            budget.spend(std::mem::take(&mut self.unpaid) as usize + cycle.len())?;
            left = total(self);
        }
        if !left.is_zero() {
            self.flow.masses.entry(None).or_insert(W::ZERO).add(&left);
        }
        self.flow.operations += cycle.len() as u64;
        for place in cycle {
            self.masses[place] = W::ZERO;
            self.fresh[place / 64] &= !(1 << (place % 64));
        }
        Ok(())
    }
}
