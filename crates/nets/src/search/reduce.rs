//! Structural reduction. It drops places that are never marked, that can have as many tokens as a run needs,
//! or that cannot help to cover a target, and then repeated rules. Evidence is lifted back to the whole net.

use rustc_hash::FxHashSet;

use super::Outcome;
use super::firing::{exchange, gains, initial_above, summary};
use crate::evidence::{Block, Certificate, Inequality, Step, Trace};
use crate::net::{Bag, Move, Net, OMEGA, Place, Rule, Target, tokens};

pub struct Reduced<'a> {
    /// It has no upper bounds. Rules that only take tokens stay, since they decide what is a trap.
    pub net: Net,
    pub targets: Vec<Bag>,
    whole: &'a Net,
    whole_targets: Vec<&'a Target>,
    places: Vec<Place>,
    rules: Vec<usize>,
    markable: Vec<bool>,
    unlimited: Vec<bool>,
    /// Each unlimited place that is not parametric, with a rule that feeds it from earlier unlimited places.
    feeders: Vec<(Place, usize)>,
}

/// Marks the places that `outputs` names for rules whose inputs are all marked, until nothing changes.
/// Returns the rules that fired, and each newly marked place with its rule.
fn saturate(
    net: &Net,
    marked: &mut [bool],
    outputs: impl Fn(&Rule, &[bool], &mut Vec<Place>),
) -> (Vec<bool>, Vec<(Place, usize)>) {
    let mut watching = vec![vec![]; marked.len()];
    let mut queue: Vec<usize> = (0..net.rules.len()).rev().collect();
    let (mut fired, mut causes, mut found) = (vec![false; net.rules.len()], vec![], vec![]);
    while let Some(index) = queue.pop() {
        let rule = &net.rules[index];
        if let Some(arc) = rule.pre.iter().find(|arc| !marked[arc.0 as usize]) {
            watching[arc.0 as usize].push(index);
            continue;
        }
        if !std::mem::replace(&mut fired[index], true) {
            // A reset marks nothing, and a rule that is woken looks at all its moves again.
            let later =
                rule.moves.iter().filter(|moved| !moved.to.is_empty() && !marked[moved.from as usize]);
            later.for_each(|moved| watching[moved.from as usize].push(index));
        }
        outputs(rule, marked, &mut found);
        for place in found.drain(..) {
            if !std::mem::replace(&mut marked[place as usize], true) {
                causes.push((place, index));
                queue.append(&mut watching[place as usize]);
            }
        }
    }
    (fired, causes)
}

impl<'a> Reduced<'a> {
    pub fn new(whole: &'a Net, targets: &'a [Target]) -> Reduced<'a> {
        let mut markable: Vec<bool> = whole.initial.iter().map(|range| range.most > 0).collect();
        let (live, _) = saturate(whole, &mut markable, |rule, marked, found| {
            let moves = rule.moves.iter().filter(|moved| marked[moved.from as usize]);
            // A debt's place has to stay in the net, or the debt would be forgiven.
            found.extend(rule.post.iter().chain(&rule.debt).map(|arc| arc.0));
            found.extend(moves.flat_map(|moved| &moved.to));
        });
        let live_rules = || whole.rules.iter().enumerate().filter(|&(index, _)| live[index]);
        let possible = |target: &&Target| target.at_least.iter().all(|entry| markable[entry.0 as usize]);
        let whole_targets: Vec<&Target> = targets.iter().filter(possible).collect();

        let mut plain = vec![true; markable.len()];
        for (_, rule) in live_rules() {
            let moved = rule.moves.iter().flat_map(|moved| moved.to.iter().chain([&moved.from]));
            moved.chain(rule.debt.iter().map(|arc| &arc.0)).for_each(|&place| plain[place as usize] = false);
        }
        let mut unlimited: Vec<bool> =
            whole.initial.iter().zip(&plain).map(|(r, &p)| p && r.most == OMEGA).collect();
        let (_, feeders) = saturate(whole, &mut unlimited, |rule, _, found| {
            found.extend(gains(rule).filter(|&place| rule.is_plain() && plain[place as usize]));
        });

        let mut helpers = vec![vec![]; markable.len()];
        live_rules().for_each(|(index, rule)| gains(rule).for_each(|p| helpers[p as usize].push(index)));
        let mut choosers = vec![vec![]; markable.len()];
        for moved in live_rules().flat_map(|(_, rule)| &rule.moves).filter(|moved| moved.choice) {
            choosers[moved.from as usize].extend(&moved.to);
        }
        let (mut kept, mut helps) = (vec![false; markable.len()], vec![false; live.len()]);
        let mut queue: Vec<Place> = whole_targets.iter().flat_map(|t| &t.at_least).map(|e| e.0).collect();
        while let Some(place) = queue.pop() {
            let at = place as usize;
            if unlimited[at] || !markable[at] || std::mem::replace(&mut kept[at], true) {
                continue;
            }
            queue.append(&mut choosers[at]);
            for &index in &helpers[at] {
                let rule = &whole.rules[index];
                queue.extend(rule.moves.iter().filter(|m| m.to.contains(&place)).map(|m| m.from));
                if !std::mem::replace(&mut helps[index], true) {
                    queue.extend(rule.pre.iter().chain(&rule.debt).map(|arc| arc.0));
                }
            }
        }

        let mut net = Net::default();
        let places: Vec<Place> = (0..kept.len() as Place).filter(|&place| kept[place as usize]).collect();
        let mut renamed = vec![None; kept.len()];
        for &place in &places {
            renamed[place as usize] = Some(net.add_place("", whole.initial[place as usize]));
        }
        let project =
            |bag: &Bag| -> Bag { bag.iter().filter_map(|e| Some((renamed[e.0 as usize]?, e.1))).collect() };
        let (mut seen, mut rules) = (FxHashSet::default(), vec![]);
        for (index, rule) in live_rules() {
            let project_move = |moved: &Move| {
                let to = moved.to.iter().filter_map(|&to| renamed[to as usize]).collect();
                Some(Move { from: renamed[moved.from as usize]?, to, choice: moved.choice })
            };
            let moves: Vec<Move> = rule.moves.iter().filter_map(project_move).collect();
            let (pre, post, debt) = (project(&rule.pre), project(&rule.post), project(&rule.debt));
            let idle = pre == post && moves.is_empty() && debt.is_empty();
            if !idle && seen.insert((pre.clone(), post.clone(), moves.clone(), debt.clone())) {
                net.rules.push(Rule { pre, post, moves, debt, ..Rule::default() });
                rules.push(index);
            }
        }
        let project_hint =
            |hint: &Vec<Place>| hint.iter().filter_map(|&place| renamed[place as usize]).collect();
        net.hints = whole.hints.iter().map(project_hint).collect();
        let targets = whole_targets.iter().map(|target| project(&target.at_least)).collect();
        Reduced { net, targets, whole, whole_targets, places, rules, markable, unlimited, feeders }
    }

    pub fn lift(&self, outcome: Outcome) -> Outcome {
        match outcome {
            Outcome::Covered { trace, target } => match self.lift_trace(trace, target) {
                Some(trace) => Outcome::Covered { trace, target },
                None => super::too_long(),
            },
            Outcome::Safe(certificate) => Outcome::Safe(self.lift_certificate(certificate)),
            Outcome::GaveUp(_) => outcome,
        }
    }

    fn lift_bag(&self, mut bag: Bag) -> Bag {
        bag.iter_mut().for_each(|entry| entry.0 = self.places[entry.0 as usize]);
        bag
    }

    fn lift_certificate(&self, certificate: Certificate) -> Certificate {
        let all = 0..self.markable.len() as Place;
        let lift_all = |bags: Vec<Bag>| bags.into_iter().map(|bag| self.lift_bag(bag)).collect();
        match certificate {
            Certificate::Excluded { inequalities, basis, .. } => {
                let lift = |mut inequality: Inequality| {
                    let places = inequality.traps.iter_mut().flat_map(|trap| &mut trap.1);
                    places.for_each(|place| *place = self.places[*place as usize]);
                    Inequality { weights: self.lift_bag(inequality.weights), ..inequality }
                };
                Certificate::Excluded {
                    empty: all.filter(|&place| !self.markable[place as usize]).collect(),
                    inequalities: inequalities.into_iter().map(lift).collect(),
                    basis: lift_all(basis),
                }
            }
            Certificate::Cases { .. } => unreachable!("no search of a reduced net splits cases"),
            Certificate::Covered { markings, .. } | Certificate::Listed { markings } => {
                let dropped = |p: &Place| self.markable[*p as usize] && self.places.binary_search(p).is_err();
                Certificate::Covered { ignored: all.filter(dropped).collect(), markings: lift_all(markings) }
            }
        }
    }

    /// A rule that is plain in the reduced net may have moves in the whole one, and then cannot be repeated.
    fn unroll_moves(&self, mut blocks: Vec<Block>) -> Option<Vec<Block>> {
        let mut room = super::MAX_STEPS as u64;
        for block in &mut blocks {
            let is_plain = |step: &Step| self.whole.rules[step.rule].is_plain();
            if !block.steps.iter().all(is_plain) {
                let copies = |step: &Step| if is_plain(step) { 1 } else { step.times };
                let round = block.steps.iter().map(copies).fold(0, u64::saturating_add);
                room = room.checked_sub(round.checked_mul(block.times)?)?;
                let single = |step: &Step| Step { times: step.times / copies(step), ..step.clone() };
                let steps = (0..block.times).flat_map(|_| &block.steps);
                let steps = steps.flat_map(|step| std::iter::repeat_n(single(step), copies(step) as usize));
                *block = Block { steps: steps.collect(), times: 1 };
            }
        }
        Some(blocks)
    }

    /// Renames the trace, and starts it with the firings that stock the unlimited places.
    fn lift_trace(&self, mut trace: Trace, target: usize) -> Option<Trace> {
        for step in trace.blocks.iter_mut().flat_map(|block| &mut block.steps) {
            step.rule = self.rules[step.rule];
            for (from, to, _) in &mut step.choices {
                (*from, *to) = (self.places[*from as usize], self.places[*to as usize]);
            }
        }
        trace.blocks = self.unroll_moves(trace.blocks)?;
        let only_unlimited =
            |bag: &Bag| -> Bag { bag.iter().copied().filter(|e| self.unlimited[e.0 as usize]).collect() };
        let mut demand = only_unlimited(&self.whole_targets[target].at_least);
        let mut earlier = vec![];
        let mut before = |demand: &mut Bag, block: &Block| {
            let whole = summary(self.whole, &block.steps, block.times)?;
            exchange(demand, &whole.post, &only_unlimited(&whole.pre), &mut earlier);
            std::mem::swap(demand, &mut earlier);
            Some(())
        };
        for block in trace.blocks.iter().rev() {
            before(&mut demand, block)?;
        }
        let mut blocks = vec![];
        for &(place, index) in self.feeders.iter().rev() {
            let (rule, start) = (&self.whole.rules[index], self.whole.initial[place as usize].least);
            let times = tokens(&demand, place).saturating_sub(start).div_ceil(tokens(&rule.post, place));
            if times > 0 {
                blocks.push(Block { steps: vec![Step { times, ..Step::once(index) }], times: 1 });
                before(&mut demand, blocks.last()?)?;
            }
        }
        blocks.reverse();
        blocks.append(&mut trace.blocks);
        let start = crate::bag(demand.into_iter().chain(self.lift_bag(trace.initial)));
        Some(Trace { initial: initial_above(self.whole, &start), blocks })
    }
}
