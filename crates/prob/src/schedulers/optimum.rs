//! Backward induction on the tree, in exact arithmetic, once with all that is open against the aim and once for it.
//!
//! If `assume` can reject a run after a choice, schedulers differ in the mass that counts, and the aim is a ratio.
//! Dinkelbach's method (1967) finds it by optimising `hits - ratio * (hits + misses)` until that is 0.

use quod_math::Rational;

use super::Aim;
use super::policy::Picks;
use super::tree::Tree;
use crate::mass::{Bounds, Tally, float};
use crate::reading::Reading;
use crate::space::Solver;

#[derive(Default)]
pub struct Optimum {
    /// Within the bound of `--unroll`, and with no bound.
    pub within: Reading,
    pub ever: Reading,
    /// The scheduler that is known to do best.
    pub(super) picks: Picks,
    /// The masses whose clauses keep the ends apart.
    pub(super) behind: Tally,
}

/// The masses at one node.
struct Masses {
    node: usize,
    failure: Bounds,
    harmless: Bounds,
    cut: Bounds,
    open: Bounds,
    unsettled: Tally,
}

pub struct Evaluation<'a> {
    tree: &'a Tree,
    masses: Vec<Masses>,
    /// The mass that is not rejected, if that is the same for all schedulers.
    accepted: Option<Bounds>,
}

impl<'a> Evaluation<'a> {
    pub fn new(tree: &'a Tree, solver: &mut Solver, accepted: Option<Bounds>) -> Evaluation<'a> {
        let mut masses = vec![];
        for (index, node) in
            tree.nodes.iter().enumerate().filter(|(_, node)| node.ended.is_some() || node.pending.is_some())
        {
            let mut open = node.pending.as_ref().map(|pending| pending.tally(solver)).unwrap_or_default();
            let (nothing, bounds) = (Default::default(), |tally: &Tally| solver.circuit.bounds(tally));
            let ended = node.ended.as_deref().unwrap_or(&nothing);
            open.absorb(&Rational::ONE, &ended.lost);
            let parts =
                [&ended.failure, &open].into_iter().chain(accepted.is_none().then_some(&ended.harmless));
            let mut unsettled = Tally::default();
            parts.filter(|part| !part.is_exact()).for_each(|part| unsettled.absorb(&Rational::ONE, part));
            let (failure, harmless, cut) =
                (bounds(&ended.failure), bounds(&ended.harmless), bounds(&ended.cut));
            masses.push(Masses { node: index, failure, harmless, cut, open: bounds(&open), unsettled });
        }
        Evaluation { tree, masses, accepted }
    }

    /// `None` if every scheduler's runs are all rejected.
    pub fn optimum(&self, aim: Aim) -> Option<Optimum> {
        let accepted = |end: fn(&Bounds) -> &Rational| self.accepted.as_ref().map(end);
        let [low, high]: [fn(&Bounds) -> &Rational; 2] = [|b| &b.low, |b| &b.high];
        let least = self.ratio(aim, accepted(high), |m| {
            [m.failure.low.clone(), &m.harmless.high + &m.cut.high + &m.open.high]
        });
        let most = self
            .ratio(aim, accepted(low), |m| [&m.failure.high + &m.open.high, &m.harmless.low + &m.cut.low]);
        // One end alone may count no run at all, while a failure is possible but not yet sure.
        least.as_ref().or(most.as_ref())?;
        let least = least.unwrap_or((Rational::ZERO, Picks::default()));
        let most = most.unwrap_or((Rational::ONE, Picks::default()));
        let ever = match self.masses.iter().any(|m| !m.cut.high.is_zero()) {
            true => self
                .ratio(aim, accepted(low), |m| {
                    [&m.failure.high + &m.open.high + &m.cut.high, m.harmless.low.clone()]
                })
                .map(|ever| ever.0),
            false => Some(most.0.clone()),
        };
        let mut behind = Tally::default();
        if self.masses.iter().any(|m| !m.unsettled.is_exact()) {
            let (first, second) = (self.reached(&least.1), self.reached(&most.1));
            self.masses
                .iter()
                .filter(|m| first[m.node] || second[m.node])
                .for_each(|m| behind.absorb(&Rational::ONE, &m.unsettled));
        }
        let estimate = float(&least.0).midpoint(float(&most.0).min(1.0));
        Some(Optimum {
            within: Reading::new(least.0.clone(), most.0, estimate),
            ever: Reading::new(least.0, ever.unwrap_or(Rational::ONE), estimate),
            picks: if aim == Aim::Greatest { least.1 } else { most.1 },
            behind,
        })
    }

    /// The best share of hits among hits and misses, or of `accepted` if that is given.
    fn ratio(
        &self,
        aim: Aim,
        accepted: Option<&Rational>,
        parts: impl Fn(&Masses) -> [Rational; 2],
    ) -> Option<(Rational, Picks)> {
        let parts: Vec<[Rational; 2]> = self.masses.iter().map(parts).collect();
        if let Some(accepted) = accepted {
            let (hits, picks) = self.induce(aim, parts.into_iter().map(|[hits, _]| hits));
            return (*accepted > Rational::ZERO).then(|| (hits / accepted, picks));
        }
        let (mut ratio, mut best) = (Rational::from(if aim == Aim::Greatest { -1 } else { 2 }), None);
        loop {
            let (gain, picks) =
                self.induce(aim, parts.iter().map(|[hits, misses]| hits - &ratio * (hits + misses)));
            if gain.is_zero() {
                return best.map(|picks| (ratio, picks));
            }
            let reached = self.reached(&picks);
            let taken = self.masses.iter().zip(&parts).filter(|(masses, _)| reached[masses.node]);
            let [hits, all] = taken
                .fold([Rational::ZERO, Rational::ZERO], |[h, all], (_, [hits, misses])| {
                    [h + hits, all + hits + misses]
                });
            (ratio, best) = (hits / all, Some(picks));
        }
    }

    fn induce(&self, aim: Aim, rewards: impl Iterator<Item = Rational>) -> (Rational, Picks) {
        let (mut values, mut picks) = (vec![Rational::ZERO; self.tree.nodes.len()], Picks::default());
        self.masses.iter().zip(rewards).for_each(|(masses, reward)| values[masses.node] = reward);
        for (index, node) in self.tree.nodes.iter().enumerate().rev() {
            let chosen = node.choices.iter().enumerate().map(|(at, choice)| {
                let worse = |&a: &usize, &b: &usize| {
                    let order = values[choice.children[a]].cmp(&values[choice.children[b]]);
                    if aim == Aim::Greatest { order.reverse() } else { order }
                };
                let best = (0..choice.children.len()).min_by(worse).unwrap_or(0);
                picks.extend((best > 0).then_some(((index, at), best)));
                choice.children[best]
            });
            for child in chosen.chain(node.seen.iter().map(|seen| seen.2)).collect::<Vec<_>>() {
                let below = std::mem::take(&mut values[child]);
                values[index] = if values[index].is_zero() { below } else { below + &values[index] };
            }
        }
        (values.swap_remove(0), picks)
    }

    fn reached(&self, picks: &Picks) -> Vec<bool> {
        let mut reached = vec![false; self.tree.nodes.len()];
        reached[0] = true;
        for (index, node) in self.tree.nodes.iter().enumerate() {
            let chosen = node
                .choices
                .iter()
                .enumerate()
                .map(|(at, choice)| choice.children[picks.get(&(index, at)).copied().unwrap_or(0)]);
            chosen
                .chain(node.seen.iter().map(|seen| seen.2))
                .for_each(|child| reached[child] = reached[index]);
        }
        reached
    }
}
