//! The searches. They propose evidence, and `check` decides whether it stands. Read `portfolio` first.

pub mod backward;
pub mod cases;
pub mod equation;
mod eta;
pub mod exact;
mod firing;
pub mod forward;
pub mod inequation;
mod novelty;
mod oracle;
mod pairs;
pub mod portfolio;
pub mod reduce;
pub mod relaxed;
pub mod restarts;
pub mod sieve;
mod simplex;
mod store;
pub mod two_way;
mod unfold;

use crate::evidence::{Certificate, Trace};

/// How a search ends.
pub enum Outcome {
    Covered { trace: Trace, target: usize },
    Safe(Certificate),
    GaveUp(String),
}

/// A search that can be advanced in small steps.
pub trait Engine: Send {
    fn step(&mut self) -> Option<Outcome>;
    /// A deterministic count of the effort so far, in units of very roughly a nanosecond.
    fn work(&self) -> u64;
    fn bytes(&self) -> usize;
    fn status(&self) -> String;
}

const MAX_STEPS: usize = 5_000_000;

fn too_long() -> Outcome {
    Outcome::GaveUp("a target can be covered, but the run has too many steps or tokens to write down".into())
}

fn too_many_tokens() -> Outcome {
    Outcome::GaveUp(format!("a place would need more than {} tokens", crate::MAX_TOKENS))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use quod_report::{Deadline, Run};

    use super::{Engine, Outcome, backward::Backward, forward::Forward, reduce::Reduced, relaxed::Relaxed};
    use crate::net::{Initial, Move, Net, Rule, Target, bag};

    #[test]
    fn the_time_limit_holds_within_a_transfer() {
        let mut net = Net::default();
        let [to, from] = [0, 1].map(|tokens| net.add_place("", Initial::exactly(tokens)));
        let copy = Move { from, choice: false, to: vec![to, from] };
        net.rules.push(Rule { moves: vec![copy], ..Rule::default() });
        let (targets, deadline) = ([vec![(to, 100_000)]], Deadline::after(Duration::ZERO));
        let mut search = Backward::new(&net, &targets, &deadline);
        let outcome = (0..10).find_map(|_| search.step());
        assert!(matches!(outcome, Some(Outcome::GaveUp(why)) if why.contains("time limit")));
    }

    /// In a race the first search hides the faults of the others, so here each one runs alone.
    #[test]
    fn every_search_gives_evidence_that_the_checker_accepts() {
        let mut decided = [0; 5];
        for seed in 0..4000 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (places, mut whole) = (rng.u32(3..8), Net::default());
            for _ in 0..places {
                whole.add_place(
                    "",
                    if rng.u8(..12) == 0 { Initial::at_least(1) } else { Initial::exactly(rng.u64(..2)) },
                );
            }
            let arcs =
                |rng: &mut fastrand::Rng, most| bag((0..rng.u8(1..most)).map(|_| (rng.u32(..places), 1)));
            for _ in 0..rng.u8(2..10) {
                let mut rule = Rule::new("", arcs(&mut rng, 3), arcs(&mut rng, 4));
                if seed % 2 == 1 && rng.bool() {
                    let to: Vec<_> = (0..rng.u8(..3)).map(|_| rng.u32(..places)).collect();
                    rule.moves.push(Move {
                        from: rng.u32(..places),
                        choice: to.len() == 2 && to[0] != to[1] && rng.bool(),
                        to,
                    });
                }
                whole.rules.push(rule);
            }
            let whole_targets = [Target::covering(arcs(&mut rng, 9))];
            let reduced = Reduced::new(&whole, &whole_targets);
            let (net, targets) = (&reduced.net, &reduced.targets[..]);
            let deadline = Deadline::after(Duration::MAX);
            let engines: [Box<dyn Engine>; 5] = [
                Box::new(Backward::new(net, targets, &deadline)),
                Box::new(Backward::widening(net, targets, &deadline)),
                Box::new(Forward::new(net, targets)),
                Box::new(Forward::directed(net, targets)),
                Box::new(Relaxed::new(net, targets)),
            ];
            for (index, mut engine) in engines.into_iter().enumerate() {
                let steps = if index < 2 { 1_000_000 } else { 200 };
                let checked = match (0..steps)
                    .find_map(|_| engine.step())
                    .map(|outcome| reduced.lift(outcome))
                {
                    Some(Outcome::Covered { trace, .. }) => {
                        crate::check::trace(&whole, &whole_targets, &trace).map(drop)
                    }
                    Some(Outcome::Safe(proof)) => {
                        crate::check::certificate(&whole, &whole_targets, &proof, &Run::default().deadline())
                    }
                    Some(Outcome::GaveUp(why)) if why.contains("write down") => Err(why),
                    _ => continue,
                };
                assert_eq!(checked, Ok(()), "seed {seed}, search {index}");
                decided[index] += 1;
            }
        }
        assert!(
            decided[..2] == [4000, 4000] && decided[2] > 3500 && decided[3] > 1000 && decided[4] > 500,
            "{decided:?}"
        );
    }
}
