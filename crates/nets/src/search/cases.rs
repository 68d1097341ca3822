//! Proves that no target or deadlock is reachable by the state equation. A deadlock is split into cases, by why a rule
//! is disabled, until the equation excludes each.

use super::equation::{Equation, Region, may_fire, region, separates};
use super::exact::{Exact, Order};
use super::simplex::Solved;
use super::{Engine, Outcome};
use crate::evidence::{Case, Certificate, Separator};
use crate::net::{Goal, Net, Rule};

const EFFORT: u64 = 2_000_000;

pub struct Cases<'a> {
    net: &'a Net,
    goal: Goal<'a>,
    equation: Equation<'a>,
    /// By rule. One with an upper bound is taken not to fire until the equation allows it.
    is_used: Vec<bool>,
    /// The rules that the proof has yet to show disabled, those for which it has, and the cases to exclude, last first.
    guards: Vec<usize>,
    disabled: Vec<(usize, usize)>,
    open: Vec<Region>,
    separators: Vec<Separator>,
    cases: Vec<Case>,
    /// The search for a deadlock in a case that could not be excluded.
    search: Option<Exact<'a>>,
    work: u64,
}

enum Tried {
    Excluded(usize),
    Possible(Vec<f64>),
    Unfinished,
}

impl<'a> Cases<'a> {
    pub fn new(net: &'a Net, goal: Goal<'a>) -> Cases<'a> {
        Cases::using(net, goal, net.rules.iter().map(|rule| rule.at_most.is_empty()).collect(), 0)
    }

    fn using(net: &'a Net, goal: Goal<'a>, is_used: Vec<bool>, work: u64) -> Cases<'a> {
        let open = match goal {
            Goal::Targets(targets) => {
                targets.iter().rev().map(|it| region(net, &it.at_least, &it.at_most)).collect()
            }
            Goal::Deadlock => vec![region(net, &[], &[])],
        };
        let fires: Vec<bool> =
            may_fire(net).into_iter().zip(&is_used).map(|(may, &is_used)| may && is_used).collect();
        Cases {
            net,
            goal,
            equation: Equation::new(net, &fires),
            guards: (0..fires.len()).filter(|&rule| !fires[rule]).collect(),
            is_used,
            disabled: vec![],
            open,
            separators: vec![],
            cases: vec![],
            search: None,
            work,
        }
    }

    fn exclude(&mut self, region: &Region) -> Tried {
        self.work += 20 * self.separators.len() as u64 + region.len() as u64;
        if let Some(known) = self.separators.iter().position(|separator| separates(separator, region)) {
            return Tried::Excluded(known);
        }
        match self.equation.solve(&self.net.initial, region, EFFORT) {
            Solved::Unfinished => Tried::Unfinished,
            Solved::Optimal => Tried::Possible(self.equation.end(region)),
            Solved::Infeasible(ray) => {
                match self.equation.separator(&ray).filter(|found| separates(found, region)) {
                    Some(found) => {
                        self.separators.push(found);
                        Tried::Excluded(self.separators.len() - 1)
                    }
                    None => Tried::Possible(region.iter().map(|range| range.most as f64).collect()),
                }
            }
        }
    }

    fn test_guard(&mut self, index: usize) -> Option<Outcome> {
        let rule = &self.net.rules[index];
        match self.exclude(&region(self.net, &rule.pre, &rule.at_most)) {
            Tried::Excluded(separator) => {
                self.disabled.extend(self.guards.pop().map(|rule| (rule, separator)))
            }
            Tried::Possible(end) if self.equation.add_trap(&end) => {}
            Tried::Possible(_) if self.is_used[index] => return Some(Outcome::GaveUp(NO_PROOF.into())),
            Tried::Possible(_) => {
                self.is_used[index] = true;
                *self = Cases::using(self.net, self.goal, std::mem::take(&mut self.is_used), self.work());
            }
            Tried::Unfinished => {}
        }
        None
    }

    /// Of the rules that the solution does not disable, one that can be disabled in the fewest ways.
    fn split(&mut self, region: &Region, end: &[f64]) -> Option<usize> {
        const SLACK: f64 = 1e-6;
        self.work += 20 * self.net.rules.len() as u64;
        let is_enabled = |rule: &Rule| {
            let has = |&(place, n): &(u32, u64)| {
                region[place as usize].most >= n && end[place as usize] > n as f64 - 1.0 + SLACK
            };
            let lacks = |&(place, n): &(u32, u64)| {
                region[place as usize].least <= n && end[place as usize] < n as f64 + 1.0 - SLACK
            };
            rule.debt.is_empty() && rule.pre.iter().all(has) && rule.at_most.iter().all(lacks)
        };
        let ways = |rule: &Rule| {
            rule.pre.iter().filter(|arc| region[arc.0 as usize].least < arc.1).count() + rule.at_most.len()
        };
        let enabled = self.net.rules.iter().enumerate().filter(|(_, rule)| is_enabled(rule));
        enabled.min_by_key(|(_, rule)| ways(rule)).map(|found| found.0)
    }
}

const NO_PROOF: &str = "the state equation allows it";

/// The parts of a region in which the rule is disabled, each by the first of its conditions that is false there.
fn disabling(rule: &Rule, mut rest: Region) -> Vec<Region> {
    let mut parts = vec![];
    let conditions =
        rule.pre.iter().map(|arc| (arc, true)).chain(rule.at_most.iter().map(|arc| (arc, false)));
    for (&(place, n), is_lower) in conditions {
        let mut part = rest.clone();
        let (broken, kept) = (&mut part[place as usize], &mut rest[place as usize]);
        if is_lower {
            (broken.most, kept.least) = (broken.most.min(n - 1), kept.least.max(n));
        } else {
            (broken.least, kept.most) = (broken.least.max(n + 1), kept.most.min(n));
        }
        parts.push(part);
    }
    parts
}

impl Engine for Cases<'_> {
    fn step(&mut self) -> Option<Outcome> {
        if let Some(search) = &mut self.search {
            return search.step();
        }
        if let Some(&index) = self.guards.last() {
            return self.test_guard(index);
        }
        let Some(region) = self.open.pop() else {
            let (separators, disabled) =
                (std::mem::take(&mut self.separators), std::mem::take(&mut self.disabled));
            return Some(Outcome::Safe(Certificate::Cases {
                separators,
                disabled,
                cases: std::mem::take(&mut self.cases),
            }));
        };
        if region.iter().any(|range| range.least > range.most) {
            self.cases.push(Case::Empty);
            return None;
        }
        match (self.exclude(&region), self.goal) {
            (Tried::Excluded(separator), _) => self.cases.push(Case::Separated(separator)),
            (Tried::Unfinished, _) => self.open.push(region),
            (Tried::Possible(end), Goal::Deadlock) if let Some(rule) = self.split(&region, &end) => {
                self.cases.push(Case::Split(rule));
                self.open.extend(disabling(&self.net.rules[rule], region).into_iter().rev());
            }
            (Tried::Possible(end), _) if self.equation.add_trap(&end) => self.open.push(region),
            (Tried::Possible(_), Goal::Targets(_)) => return Some(Outcome::GaveUp(NO_PROOF.into())),
            (Tried::Possible(_), Goal::Deadlock) => {
                self.search = Some(Exact::new(
                    self.net,
                    self.goal,
                    Order::Directed { regions: vec![region], haste: 4, attempt: 0 },
                ));
            }
        }
        None
    }

    fn work(&self) -> u64 {
        self.work + self.equation.work() + self.search.as_ref().map_or(0, Exact::work)
    }

    fn bytes(&self) -> usize {
        let weights: usize = self.separators.iter().map(|it| 100 + 16 * it.weights.len()).sum();
        let regions = 16 * self.open.len() * self.net.places.len();
        self.equation.bytes()
            + weights
            + regions
            + 16 * self.cases.len()
            + self.search.as_ref().map_or(0, Exact::bytes)
    }

    fn status(&self) -> String {
        self.search
            .as_ref()
            .map_or_else(|| format!("state equation: {} cases", self.cases.len()), Exact::status)
    }
}
