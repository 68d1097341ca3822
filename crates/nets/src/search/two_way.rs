//! A question about one initial marking and one final marking can be asked backward too, of the net with its arcs
//! turned round. Only the rules that can fire in both directions matter to it.

use super::equation::{may_fire, region};
use super::exact::{Exact, Order};
use super::{Engine, Outcome};
use crate::evidence::Trace;
use crate::net::{Goal, Initial, Net, Rule, Target, bag};

pub struct TwoWay {
    /// Forward and backward, each with its target.
    nets: [(Net, [Target; 1]); 2],
    /// The numbers that their rules have in the whole net.
    rules: Vec<usize>,
}

impl TwoWay {
    /// `None` if the question is of another kind.
    pub fn new(whole: &Net, targets: &[Target]) -> Option<TwoWay> {
        let [target] = targets else { return None };
        let ends = [whole.initial.clone(), region(whole, &target.at_least, &target.at_most)];
        let is_plain = whole.rules.iter().all(|rule| rule.is_plain() && rule.at_most.is_empty());
        if !is_plain || ends.iter().flatten().any(|range| range.least != range.most) {
            return None;
        }
        let mut rules: Vec<usize> = (0..whole.rules.len()).collect();
        loop {
            let nets = [0, 1].map(|way| {
                let turned = |&index: &usize| {
                    let arcs = [&whole.rules[index].pre, &whole.rules[index].post];
                    Rule::new("", arcs[way].clone(), arcs[1 - way].clone())
                };
                let net = Net {
                    places: whole.places.clone(),
                    initial: ends[way].clone(),
                    rules: rules.iter().map(turned).collect(),
                    hints: vec![],
                };
                (net, [exactly(&ends[1 - way])])
            });
            let mut is_useful =
                may_fire(&nets[0].0).into_iter().zip(may_fire(&nets[1].0)).map(|both| both.0 && both.1);
            let count = rules.len();
            rules.retain(|_| is_useful.next() == Some(true));
            if rules.len() == count {
                return Some(TwoWay { nets, rules });
            }
        }
    }

    pub fn search(&self, is_backward: bool, haste: u32, attempt: u32) -> impl Engine {
        let (net, targets) = &self.nets[usize::from(is_backward)];
        let regions = vec![region(net, &targets[0].at_least, &targets[0].at_most)];
        Search {
            inner: Exact::new(net, Goal::Targets(targets), Order::Directed { regions, haste, attempt }),
            question: self,
            is_backward,
        }
    }
}

fn exactly(marking: &[Initial]) -> Target {
    let tokens = || (0..).zip(marking.iter().map(|range| range.least));
    Target { at_least: bag(tokens()), at_most: tokens().collect() }
}

struct Search<'a> {
    inner: Exact<'a>,
    question: &'a TwoWay,
    is_backward: bool,
}

impl Engine for Search<'_> {
    fn step(&mut self) -> Option<Outcome> {
        let Outcome::Covered { trace: Trace { mut blocks, .. }, target } = self.inner.step()? else {
            return Some(Outcome::GaveUp("the directed search found no run".into()));
        };
        for block in &mut blocks {
            block.steps.iter_mut().for_each(|step| step.rule = self.question.rules[step.rule]);
            if self.is_backward {
                block.steps.reverse();
            }
        }
        Some(Outcome::Covered {
            trace: Trace { initial: self.question.nets[1].1[0].at_least.clone(), blocks },
            target,
        })
    }

    fn work(&self) -> u64 {
        self.inner.work()
    }

    fn bytes(&self) -> usize {
        self.inner.bytes()
    }

    fn status(&self) -> String {
        self.inner.status()
    }
}
