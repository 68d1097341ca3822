//! The pruning of the backward search, for searches over richer states that a net over-approximates.

use super::inequation::{Answer, Inequation};
use super::pairs::Pairs;
use crate::net::{Net, Place, Tokens};

/// Quick tests that rule out markings which cannot be covered.
pub struct Sieve<'a> {
    pairs: Option<Pairs>,
    inequation: Inequation<'a>,
}

impl<'a> Sieve<'a> {
    /// Prepares the tests for one net.
    pub fn new(net: &'a Net, deadline: &quod_report::Deadline) -> Sieve<'a> {
        let mut pairs = Pairs::new(net);
        while pairs.as_mut().is_some_and(|pairs| pairs.grow(net)) {
            pairs = pairs.filter(|_| !deadline.expired());
        }
        Sieve { pairs, inequation: Inequation::new(net) }
    }

    /// True only if no run covers `marking`.
    pub fn excludes(&mut self, marking: &[(Place, Tokens)]) -> bool {
        self.pairs.as_ref().is_some_and(|pairs| pairs.impossible_part(marking).is_some())
            || self.inequation.known_to_exclude(marking)
            || matches!(self.inequation.solve(marking, 2_000_000), Answer::Excluded)
    }
}
