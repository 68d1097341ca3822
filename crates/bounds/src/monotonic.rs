//! Proves that larger arguments give a result that is no smaller.
//!
//! The induction is on pairs of calls: a pair is smaller if one call is made by the old one and the other is the
//! same or smaller too.

use quod_ir::{FunctionId, Type};
use quod_smt::SolverError;

use crate::contracts::MAX_DEPTH;
use crate::outcome::Status;
use crate::prover::{Prover, Search};
use crate::scc::Scc;

impl Scc<'_> {
    pub fn prove_monotonicity(&mut self) {
        for id in self.provable() {
            let (function, effects) = (&self.subject.program[id], &self.subject[id]);
            let is_int = |ty: &Type| matches!(ty, Type::Int(_));
            let claimed = function.attributes.monotonic;
            let guessed = self.thorough
                && effects.recursive
                && is_int(function.result_type())
                && matches!(function.params[..], [only] if is_int(&function[only].ty));
            if !claimed && !guessed {
                continue;
            }
            let status = if is_int(function.result_type()) && !effects.reads && !effects.allocates {
                self.check_order(id).unwrap_or_else(Status::from)
            } else {
                Status::hopeless("@monotonic needs an integer result that depends only on the arguments")
            };
            self.knowledge.hypothesis(id).monotonic = status.is_proved();
            if claimed {
                self.outcome(id).contract.merge(status);
            } else if status.is_proved() {
                self.outcome(id).inferred.push("it is monotonic".into());
            }
        }
    }

    fn check_order(&self, id: FunctionId) -> Result<Status, SolverError> {
        let mut prover = Prover::new(&self.knowledge, id, "monotonic", &self.deadline());
        let encoder = &mut prover.encoder;
        let low = encoder.open(false, &[]);
        let made_by_low = encoder.instances.len();
        let high = encoder.open(false, &[]);
        for root in [&low, &high] {
            encoder.assume_of_root(root, |clause| clause.resources.is_empty());
        }
        let calls = |range: std::ops::Range<usize>| -> Vec<usize> {
            range.filter(|&index| encoder.instances[index].function == id).collect()
        };
        let (below, above) = (calls(0..made_by_low), calls(made_by_low..encoder.instances.len()));
        for pair in below
            .iter()
            .flat_map(|&a| above.iter().map(move |&b| [a, b]))
            .filter(|&pair| pair != [low.instance, high.instance])
        {
            let made = |(index, root): (usize, &crate::encode::Root)| {
                if index == root.instance { root.returns } else { encoder.instances[index].active }
            };
            let made = [(pair[0], &low), (pair[1], &high)].map(made);
            encoder.keep_order(pair, made);
        }
        let broken = [
            low.returns,
            high.returns,
            encoder.ordered(&low.args, &high.args),
            encoder.terms.less(high.value, low.value),
        ];
        let broken = encoder.terms.and(broken);
        let proposed = loop {
            match prover.search(broken)? {
                Search::Impossible => return Ok(Status::Proved),
                Search::Model { can_go_deeper: true } if prover.depth < MAX_DEPTH => prover.depth += 1,
                Search::Model { .. } => {
                    break prover.input(&low).zip(prover.input(&high)).map(<[_; 2]>::from);
                }
                Search::GaveUp => break None,
            }
        };
        Ok(self.refuter.out_of_order(id, proposed).map_or(
            Status::hopeless("cannot prove that it is monotonic, and found no counterexample"),
            Status::refuted,
        ))
    }
}
