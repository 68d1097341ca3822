//! Induction for a function that does not recurse itself: on the structure of a parameter, or along the
//! recursion of a function that it calls.

use quod_ir::{Type, VarId};
use quod_smt::logic::{Term, Terms};

use crate::contracts::Obligations;
use crate::encode::{Encoder, Root};
use crate::scc::Scc;

#[derive(Clone, Copy)]
pub enum Scheme {
    None,
    Structural(VarId),
    /// Follows the n-th suitable call.
    Trace(usize),
}

const MAX_TRACED_CALLS: usize = 3;

impl Scc<'_> {
    /// The schemes to try, in order.
    pub fn schemes(&self, obligations: &Obligations) -> Vec<Scheme> {
        let function = &self.subject.program[obligations.function];
        // Two inductions at once, each sound, could justify each other in a circle.
        if self.is_recursive() || obligations.clauses.is_empty() || !obligations.checks {
            return vec![Scheme::None];
        }
        let traces = (0..MAX_TRACED_CALLS).map(Scheme::Trace);
        let mut schemes: Vec<Scheme> =
            function.attributes.induct_on.map(Scheme::Structural).into_iter().collect();
        if schemes.is_empty() && !function.attributes.trace_induct {
            schemes.push(Scheme::None);
        }
        let calls_recursion = self.subject.mentions[obligations.function.index()]
            .iter()
            .any(|&callee| self.subject[callee].recursive);
        if function.attributes.trace_induct
            || self.thorough && calls_recursion && *function.result_type() == Type::Bool
        {
            schemes.extend(traces);
        }
        schemes
    }

    pub fn assume_scheme(&self, encoder: &mut Encoder, root: &Root, scheme: Scheme) {
        let hypotheses = match scheme {
            Scheme::None => return,
            Scheme::Structural(param) => self.structural_steps(encoder, root, param),
            Scheme::Trace(nth) => self.traced_steps(encoder, root, nth),
        };
        hypotheses.into_iter().for_each(|(guard, args)| encoder.induction_hypothesis(root, &args, guard));
    }

    fn structural_steps(&self, encoder: &mut Encoder, root: &Root, param: VarId) -> Vec<(Term, Vec<Term>)> {
        let function = &self.subject.program[encoder.instances[root.instance].function];
        let position = function.params.iter().position(|&other| other == param).expect("it is a parameter");
        let (whole, one) = (root.args[position], encoder.terms.int(1));
        let smaller = match function[param].ty {
            Type::Data(data) => encoder.children(whole, data),
            Type::Int(_) => vec![(encoder.terms.less(Term::ZERO, whole), encoder.terms.subtract(whole, one))],
            _ => vec![],
        };
        let with = |(guard, part)| {
            let mut args = root.args.clone();
            args[position] = part;
            (guard, args)
        };
        smaller.into_iter().map(with).collect()
    }

    /// The callee terminates, so its recursive calls are smaller in a well-founded order. The order is one on the
    /// root's parameters as long as all else that the callee gets, the cache included, stays fixed.
    fn traced_steps(&self, encoder: &mut Encoder, root: &Root, nth: usize) -> Vec<(Term, Vec<Term>)> {
        let is_suitable = |&index: &usize| {
            let instance = &encoder.instances[index];
            let passed: Vec<Term> =
                instance.args.iter().copied().filter(|arg| root.args.contains(arg)).collect();
            let distinct = passed.iter().enumerate().all(|(at, arg)| !passed[..at].contains(arg));
            let is_usable = index != root.instance
                && self.subject[instance.function].recursive
                && self.knowledge.of(instance.function).transparent;
            is_usable
                && !instance.guards.is_empty()
                && !passed.is_empty()
                && distinct
                && !self.subject[instance.function].allocates
        };
        let Some(index) = (0..encoder.instances.len()).filter(is_suitable).nth(nth) else { return vec![] };
        let (passed, cache) = (encoder.instances[index].args.clone(), encoder.instances[index].cache);
        let mut steps = vec![];
        for site in encoder.recursive_calls(index) {
            let (mut args, mut varied, mut fixed) = (root.args.clone(), vec![], vec![cache]);
            let mut follows = site.cache == cache || !self.subject[site.callee].reads;
            for (&old, &new) in passed.iter().zip(&site.args) {
                match root.args.iter().position(|&arg| arg == old) {
                    Some(position) if old != new => {
                        args[position] = new;
                        varied.push(old);
                    }
                    _ => {
                        follows &= old == new;
                        fixed.push(old);
                    }
                }
            }
            if follows && !mentions(&encoder.terms, fixed, &varied) {
                steps.push((site.reached, args));
            }
        }
        steps
    }
}

fn mentions(terms: &Terms, mut pending: Vec<Term>, wanted: &[Term]) -> bool {
    let mut seen = rustc_hash::FxHashSet::default();
    while let Some(term) = pending.pop() {
        if wanted.contains(&term) {
            return true;
        }
        pending.extend(terms[term].children().filter(|&child| seen.insert(child)));
    }
    false
}
