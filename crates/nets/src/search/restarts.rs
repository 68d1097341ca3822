//! A greedy search either finds its run soon, or sticks in a dead end for good. So many short attempts, each with other
//! preferences, do better than one long one (Gomes, Selman and Kautz, 1998).

use super::{Engine, Outcome};

/// The work of the first attempt. Each later one gets a tenth more.
pub const FIRST_WORK: u64 = 100_000_000;

pub struct Restarts<E, F> {
    /// Gives the search for an attempt, from 1.
    start: F,
    attempt: u32,
    engine: E,
    allowed: u64,
    earlier_work: u64,
}

impl<E: Engine, F: Fn(u32) -> E> Restarts<E, F> {
    pub fn new(start: F) -> Self {
        Restarts { engine: start(1), start, attempt: 1, allowed: FIRST_WORK, earlier_work: 0 }
    }
}

impl<E: Engine, F: Fn(u32) -> E + Send> Engine for Restarts<E, F> {
    fn step(&mut self) -> Option<Outcome> {
        if self.engine.work() > self.allowed {
            self.earlier_work += self.engine.work();
            (self.attempt, self.allowed) = (self.attempt + 1, self.allowed + self.allowed / 10);
            self.engine = (self.start)(self.attempt);
        }
        self.engine.step()
    }

    fn work(&self) -> u64 {
        self.earlier_work + self.engine.work()
    }

    fn bytes(&self) -> usize {
        self.engine.bytes()
    }

    fn status(&self) -> String {
        format!("restarted: attempt {}", self.attempt)
    }
}

#[cfg(test)]
mod tests {
    use super::super::equation::{Equation, region};
    use super::super::exact::{Exact, Order};
    use super::*;
    use crate::net::{Goal, Initial, Net, Rule, Target};

    /// Place 3 is filled by a cycle on 1 and 2, which the token on 0 must enter and leave again.
    fn detour() -> Net {
        let rule =
            |pre: u32, post: &[u32]| Rule::new("", vec![(pre, 1)], post.iter().map(|&to| (to, 1)).collect());
        Net {
            places: ["a", "b", "c", "d"].map(Into::into).into(),
            initial: [1, 0, 0, 0].map(Initial::exactly).into(),
            rules: vec![rule(0, &[1]), rule(1, &[2]), rule(2, &[1, 3]), rule(1, &[0])],
            hints: vec![],
        }
    }

    #[test]
    fn a_cycle_that_no_token_reaches_is_stranded() {
        let net = detour();
        let mut equation = Equation::new(&net, &[true; 4]);
        assert_eq!(equation.stranded(&[(0, 1)], &[(1, 5.0), (2, 5.0)]), 10.0);
        assert_eq!(equation.stranded(&[(0, 1)], &[(2, 5.0), (1, 5.0), (0, 1.0)]), 0.0);
    }

    #[test]
    fn later_attempts_go_on_where_the_first_has_had_too_little() {
        let net = detour();
        let targets = [Target { at_least: vec![(0, 1), (3, 40)], at_most: vec![(3, 40)] }];
        let search = |attempt| {
            let regions = vec![region(&net, &targets[0].at_least, &targets[0].at_most)];
            Exact::new(&net, Goal::Targets(&targets), Order::Directed { regions, haste: 100, attempt })
        };
        let mut restarts = Restarts { allowed: 5000, ..Restarts::new(search) };
        let Some(Outcome::Covered { trace, .. }) = (0..1_000_000).find_map(|_| restarts.step()) else {
            panic!("no run is found")
        };
        assert!(restarts.attempt > 1 && crate::check::trace(&net, &targets[..], &trace).is_ok());
    }
}
