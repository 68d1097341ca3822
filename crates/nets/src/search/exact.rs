//! Search of concrete markings, for questions with upper bounds, where more tokens can mean fewer runs. The directed order
//! is that of Blondin, Haase and Offtermatt (TACAS 2021): the state equation estimates the distance that is left.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;

use super::equation::{Equation, Region, may_fire};
use super::firing::{Entries, Triggers, below, exchange, initial_above, overflows, successors};
use super::simplex::Solved;
use super::store::Maximal;
use super::{Engine, Outcome};
use crate::evidence::{Block, Certificate, Step, Trace};
use crate::net::{Goal, Initial, Net, Place, Tokens, tokens};

/// Estimates are in such fractions of a step.
const UNIT: f64 = 16.0;

/// Which marking comes next.
pub enum Order {
    BreadthFirst,
    /// One that follows a marking with the fewest enabled rules.
    Quietest,
    /// The least sum of the steps so far and `haste` times the steps to the nearest region.
    Directed {
        regions: Vec<Region>,
        haste: u32,
        /// From 1, an attempt prefers some rules at random, and counts twice the steps that cannot start yet.
        attempt: u32,
    },
}

pub struct Exact<'a> {
    net: &'a Net,
    goal: Goal<'a>,
    order: Order,
    equation: Option<Equation<'a>>,
    triggers: Triggers,
    store: Maximal,
    /// The marking before each one, and the rule between them. Initial markings have none.
    parents: Vec<Option<(u32, u32)>>,
    depths: Vec<u32>,
    /// By marking that has been expanded: its solution of the state equation.
    solutions: FxHashMap<u32, Vec<(usize, f64)>>,
    /// Breadth first: the next marking. Otherwise, the markings by their priorities, and the latest first.
    next: u32,
    open: BinaryHeap<(Reverse<u64>, u32)>,
    /// Floating point has dropped a marking, so the others prove nothing.
    has_dropped: bool,
}

fn within(marking: &Entries, at_least: &Entries, at_most: &[(Place, Tokens)]) -> bool {
    below(at_least, marking) && at_most.iter().all(|&(place, n)| tokens(marking, place) <= n)
}

impl<'a> Exact<'a> {
    pub fn new(net: &'a Net, goal: Goal<'a>, order: Order) -> Exact<'a> {
        let inputs: Vec<_> = net.rules.iter().map(|rule| &rule.pre).enumerate().collect();
        let mut search = Exact {
            net,
            goal,
            equation: match order {
                Order::Directed { attempt, .. } => Some(Equation::new(net, &may_fire(net)).biased(attempt)),
                _ => None,
            },
            order,
            triggers: Triggers::new(net.places.len(), &inputs),
            store: Maximal::new(net.places.len()),
            parents: vec![],
            depths: vec![],
            solutions: FxHashMap::default(),
            next: 0,
            open: BinaryHeap::new(),
            has_dropped: false,
        };
        search.offer(&initial_above(net, &[]), None, 0, 0);
        search
    }

    fn offer(&mut self, marking: &Entries, parent: Option<(u32, u32)>, depth: u32, priority: u64) {
        if !self.store.contains(marking) {
            let id = self.store.insert(marking);
            self.parents.push(parent);
            if !matches!(self.order, Order::BreadthFirst) {
                self.depths.push(depth);
                self.open.push((Reverse(priority), id));
            }
        }
    }

    fn pop(&mut self) -> Option<(u64, u32)> {
        if let Order::BreadthFirst = self.order {
            self.next += 1;
            return (self.next as usize <= self.parents.len()).then_some((0, self.next - 1));
        }
        self.open.pop().map(|(priority, id)| (priority.0, id))
    }

    fn trace_to(&self, mut id: u32) -> Trace {
        let mut steps = vec![];
        while let Some((parent, rule)) = self.parents[id as usize] {
            steps.push(Step::once(rule as usize));
            id = parent;
        }
        steps.reverse();
        Trace { initial: self.store.markings.get(id).to_vec(), blocks: vec![Block { steps, times: 1 }] }
    }

    /// What is left of the solution before it, if that has the rule between them.
    fn inherited(&self, id: u32) -> Option<Vec<(usize, f64)>> {
        let (parent, rule) = self.parents[id as usize]?;
        let mut solution = self.solutions.get(&parent)?.clone();
        if let Some(column) = self.equation.as_ref()?.columns[rule as usize] {
            solution.iter_mut().find(|entry| entry.0 == column as usize && entry.1 > 0.999)?.1 -= 1.0;
        }
        Some(solution).filter(|_| self.net.rules[rule as usize].is_plain())
    }

    /// The columns of a shortest solution, each with how often it is used. `None` if there is none.
    fn estimate(&mut self, marking: &Entries, is_initial: bool) -> Option<Vec<(usize, f64)>> {
        const EFFORT: u64 = 200_000_000;
        let (Order::Directed { regions, .. }, Some(equation)) = (&self.order, &mut self.equation) else {
            return Some(vec![]);
        };
        let mut from = vec![Initial::exactly(0); self.net.places.len()];
        marking.iter().for_each(|&(place, n)| from[place as usize] = Initial::exactly(n));
        if is_initial {
            from.iter_mut().zip(&self.net.initial).for_each(|(from, range)| from.most = range.most);
        }
        let solution = |region: &Region| match equation.solve(&from, region, EFFORT) {
            Solved::Optimal => Some(equation.solution().collect::<Vec<_>>()),
            _ => None,
        };
        regions.iter().filter_map(solution).min_by_key(|solution| length(solution))
    }
}

/// No longer run could be followed, and a priority must fit in 64 bits.
fn length(solution: &[(usize, f64)]) -> u64 {
    ((UNIT * solution.iter().map(|entry| entry.1).sum::<f64>()).round() as u32).into()
}

impl Engine for Exact<'_> {
    fn step(&mut self) -> Option<Outcome> {
        let Some((expected, id)) = self.pop() else {
            let markings =
                (0..self.parents.len() as u32).map(|id| self.store.markings.get(id).to_vec()).collect();
            let no_run = || Outcome::GaveUp("the directed search found no run".into());
            return Some(if self.has_dropped {
                no_run()
            } else {
                Outcome::Safe(Certificate::Listed { markings })
            });
        };
        let (marking, depth) =
            (self.store.markings.get(id).to_vec(), self.depths.get(id as usize).map_or(0, |&it| it));
        if overflows(&marking) {
            return Some(super::too_many_tokens());
        }
        if let Goal::Targets(targets) = self.goal {
            self.store.work += 10 * targets.len() as u64;
            if let Some(target) = targets.iter().position(|t| within(&marking, &t.at_least, &t.at_most)) {
                return Some(Outcome::Covered { trace: self.trace_to(id), target });
            }
        }
        let (mut nexts, mut is_dead) = (vec![], true);
        for index in self.triggers.candidates(&marking) {
            let rule = &self.net.rules[index];
            self.store.work += 100;
            if within(&marking, &rule.pre, &rule.at_most) {
                let results = successors(rule, &marking);
                is_dead &= results.as_ref().is_some_and(Vec::is_empty);
                nexts.extend(results.into_iter().flatten().map(|next| (index, next)));
            }
        }
        if is_dead && matches!(self.goal, Goal::Deadlock) {
            return Some(Outcome::Covered { trace: self.trace_to(id), target: 0 });
        }
        // A marking may be found by a rule before it is found as an initial one.
        let ranges =
            || (0..).zip(&self.net.initial).map(|(place, range)| (place, tokens(&marking, place), range));
        let is_initial = ranges().all(|(_, n, range)| range.least <= n && n <= range.most);
        let Some(solution) = self.inherited(id).or_else(|| self.estimate(&marking, is_initial)) else {
            self.has_dropped = true;
            return None;
        };
        let stranded = match (&self.order, &mut self.equation) {
            (Order::Directed { attempt: 1.., .. }, Some(equation)) => equation.stranded(&marking, &solution),
            _ => 0.0,
        };
        let (left, step) = (length(&solution) + length(&[(0, stranded)]), UNIT as u64);
        let (haste, base) = match self.order {
            Order::Directed { haste, .. } => (haste.into(), u64::from(depth) * step),
            _ => (0, 64 * nexts.len() as u64 + u64::from(depth)),
        };
        if haste > 0 && base + haste * left > expected {
            self.open.push((Reverse(base + haste * left), id));
            return None;
        }
        let mut larger = vec![];
        for (place, ..) in ranges().filter(|&(_, n, range)| is_initial && n < range.most) {
            exchange(&marking, &[], &[(place, 1)], &mut larger);
            self.offer(&larger, None, depth + 1, base + step + haste * left);
        }
        for (index, next) in nexts {
            // A rule that the solution uses brings the end nearer. Another most likely does not.
            let column = self.equation.as_ref().and_then(|equation| equation.columns[index]);
            let used =
                solution.iter().find(|entry| Some(entry.0 as u32) == column).map(|entry| entry.1.min(1.0));
            let left = used.map_or(left, |used| left.saturating_sub((UNIT * used).round() as u64));
            self.offer(&next, Some((id, index as u32)), depth + 1, base + step + haste * left);
        }
        self.solutions.extend(self.equation.as_ref().map(|_| (id, solution)));
        self.store.work += 100;
        None
    }

    fn work(&self) -> u64 {
        self.store.work + self.equation.as_ref().map_or(0, Equation::work)
    }

    fn bytes(&self) -> usize {
        self.store.bytes()
            + 12 * self.parents.len()
            + 20 * self.depths.len()
            + 1000 * self.solutions.len()
            + self.equation.as_ref().map_or(0, Equation::bytes)
    }

    fn status(&self) -> String {
        format!(
            "{}: {} markings",
            if self.equation.is_some() { "directed" } else { "exact" },
            self.parents.len()
        )
    }
}
