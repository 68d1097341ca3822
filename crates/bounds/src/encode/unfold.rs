//! What can still be said of each instance, at what price, and the saying of it.

use quod_ir::{FunctionKind, Resource};
use quod_smt::logic::{Node, Sort, Term};

use super::{Costed, Encoder, Frame, Instance, Meaning};
use crate::knowledge::Clause;
use crate::subject::Helper;

/// The price of a speculative unfolding. A search raises its limit by this much at a time.
pub const LEVEL: u32 = 20;
/// That of one on a constructor, or on a value that the root matches on, which soon ends.
const DRIVEN: u32 = 3;
const FREE: u32 = 1;

#[derive(Clone, Copy)]
enum Kind {
    /// By its index in the summary, and with whether its relevance is still to be weighed.
    Clause(usize, bool),
    /// A clause that seems not to bear on the goal.
    Aside(usize),
    /// With whether a contract can stand in for it.
    Definition(Option<Resource>, bool),
}

#[derive(Clone, Copy)]
pub struct Task {
    pub instance: usize,
    kind: Kind,
}

impl Encoder<'_> {
    /// The level of the instances that the task would add.
    pub fn level_of(&self, task: Task) -> u32 {
        self.instances[task.instance].level + self.price(task)
    }

    /// It is worth doing without asking whether the call matters.
    pub fn is_cheap(&self, task: Task) -> bool {
        self.price(task) < LEVEL
    }

    pub(super) fn plan(&mut self, index: usize) {
        let id = self.instances[index].function;
        let (summary, function) = (self.knowledge.of(id), &self.subject.program[id]);
        self.plan_clauses(index, |clause| clause.resources.is_empty());
        if summary.transparent {
            // A lemma's content is its body. Any other contract is usually all that callers need.
            let is_modular = !function.ensures.is_empty() && function.result_type() != &quod_ir::Type::Bool;
            self.pending.push(Task { instance: index, kind: Kind::Definition(None, is_modular) });
        }
        if summary.monotonic {
            self.relate_by_order(index);
        }
    }

    pub(super) fn plan_clauses(&mut self, index: usize, wanted: impl Fn(&Clause) -> bool) {
        let id = self.instances[index].function;
        for (position, clause) in
            self.knowledge.of(id).clauses.iter().enumerate().filter(|(_, clause)| wanted(clause))
        {
            self.pending
                .push(Task { instance: index, kind: Kind::Clause(position, clause.resources.is_empty()) });
        }
    }

    /// Settles the price of the clauses planned so far, once the goal is known.
    pub fn weigh_clauses(&mut self) {
        for position in 0..self.pending.len() {
            if let Task { instance, kind: Kind::Clause(clause, true) } = self.pending[position] {
                let id = self.instances[instance].function;
                let is_relevant = self.is_relevant(id, &self.knowledge.of(id).clauses[clause]);
                self.pending[position].kind =
                    if is_relevant { Kind::Clause(clause, false) } else { Kind::Aside(clause) };
            }
        }
    }

    fn price(&self, task: Task) -> u32 {
        let (meter, has_substitute) = match task.kind {
            Kind::Clause(..) => return FREE,
            Kind::Aside(_) => return 2 * LEVEL,
            Kind::Definition(meter, has_substitute) => (meter, has_substitute),
        };
        let Instance { function, args, .. } = &self.instances[task.instance];
        let effects = &self.subject[*function];
        let is_known = |&arg: &Term| matches!(self.terms[arg], Node::Construct(..) | Node::Int(_));
        if effects.helper == Some(Helper::Dispatch) {
            return if is_known(&args[0]) { DRIVEN } else { LEVEL };
        }
        let is_driven = match effects.scrutinised.first() {
            Some(&first) => is_known(&args[first]) || self.matched.contains(&args[first]),
            None => args.iter().all(is_known),
        };
        match (effects.recursive, has_substitute) {
            (false, false) => FREE,
            // It only reads its own kind, so its cost is known after one step.
            (true, false)
                if meter.is_some() && self.subject.program[*function].kind == FunctionKind::Member =>
            {
                DRIVEN
            }
            (true, true) if meter.is_some() => 2 * LEVEL,
            _ if is_driven && effects.is_specification => DRIVEN,
            _ => LEVEL,
        }
    }

    /// Instantiates monotonicity between this call and each other one.
    fn relate_by_order(&mut self, index: usize) {
        let function = self.instances[index].function;
        let is_peer = |other: &usize| {
            *other != index
                && self.instances[*other].function == function
                && !self.instances[*other].guards.is_empty()
        };
        let peers: Vec<usize> = (0..self.instances.len()).filter(is_peer).collect();
        for pair in peers.into_iter().flat_map(|other| [[index, other], [other, index]]) {
            self.keep_order(pair, pair.map(|index| self.instances[index].active));
        }
    }

    /// If both calls are `made` and return, and the first has the smaller arguments, it has the smaller result.
    pub fn keep_order(&mut self, pair: [usize; 2], made: [Term; 2]) {
        let [low, high] = pair.map(|index| &self.instances[index]);
        let (safe, args, values) =
            ([low.safe, high.safe], [low.args.clone(), high.args.clone()], [low.value, high.value]);
        let ordered = self.ordered(&args[0], &args[1]);
        let premise = self.terms.and([made, safe].concat().into_iter().chain([ordered]));
        let conclusion = self.terms.at_most(values[0], values[1]);
        self.fact(premise, conclusion);
    }

    /// Integers are in order, and all else is equal.
    pub fn ordered(&mut self, low: &[Term], high: &[Term]) -> Term {
        let terms = &mut self.terms;
        let pairs: Vec<Term> = low
            .iter()
            .zip(high)
            .map(|(&a, &b)| if terms.sort(a) == Sort::Int { terms.at_most(a, b) } else { terms.equal(a, b) })
            .collect();
        terms.and(pairs)
    }

    pub(super) fn never_negative(&mut self, resource: Resource, cost: Term) {
        if resource != Resource::Ticks {
            let natural = self.terms.at_most(Term::ZERO, cost);
            self.fact(Term::TRUE, natural);
        }
    }

    /// What the body of an instance costs.
    pub(super) fn cost_of(&mut self, index: usize, resource: Resource) -> Term {
        let instance = &self.instances[index];
        if let Some(&(_, cost)) = instance.costs.iter().find(|(other, _)| *other == resource) {
            return cost;
        }
        let (id, is_root) = (instance.function, instance.active == Term::FALSE);
        let cache = self.subject[id].touches.then_some(instance.cache);
        let cost = self.uninterpreted(
            Meaning::Cost(id, resource),
            instance.args.iter().copied().chain(cache).chain([instance.token]).collect(),
            Sort::Int,
        );
        self.instances[index].costs.push((resource, cost));
        self.never_negative(resource, cost);
        if is_root {
            return cost;
        }
        let summary = self.knowledge.of(id);
        let is_bounded = summary.clauses.iter().any(|clause| clause.resources.contains(&resource));
        self.plan_clauses(index, |clause| clause.resources.contains(&resource));
        // A bound that the user vouches for may be false, and its body would then contradict it.
        if summary.transparent && !(is_bounded && self.subject.program[id].attributes.trusted.is_some()) {
            self.pending.push(Task { instance: index, kind: Kind::Definition(Some(resource), is_bounded) });
        }
        cost
    }

    pub fn perform(&mut self, task: Task) {
        let Instance { function, active, outcome: (returned, value), .. } = self.instances[task.instance];
        let (summary, level) = (self.knowledge.of(function), self.level_of(task));
        match task.kind {
            Kind::Definition(meter, _) => {
                self.define(
                    task.instance,
                    Frame { trusted: summary.safe, meter, level, ..self.body_frame(task.instance, active) },
                );
            }
            Kind::Clause(position, _) | Kind::Aside(position) => {
                let clause = &summary.clauses[position];
                let mut frame = Frame { level, ..self.post_frame(task.instance, value, clause, returned) };
                let holds = self.evaluate(&mut frame, &clause.expr, false).value;
                self.assume(&frame, holds);
            }
        }
    }

    pub(super) fn body_frame<'f>(&self, index: usize, branch: Term) -> Frame<'f> {
        let Instance { function, args, cache, token, .. } = &self.instances[index];
        Frame {
            token: *token,
            must_hit: self.subject[*function].keeps_cache,
            ..self.frame(*function, args, branch, *cache)
        }
    }

    /// Equates an instance with its body. Returns the body's value, and when it returns.
    pub(super) fn define(&mut self, index: usize, mut frame: Frame) -> (Term, Term) {
        let Instance { function, value, safe, cache_after, .. } = self.instances[index];
        let code = &self.subject.program[function];
        let body = self.evaluate(
            &mut frame,
            code.body.as_ref().expect("it is transparent"),
            code.kind == FunctionKind::Plain,
        );
        let returns = self.reached(&frame);
        if safe != Term::TRUE {
            let same = self.terms.equal(safe, frame.ok);
            self.fact(frame.branch, same);
        }
        self.equate(returns, value, body.value);
        let same = self.same_cache(cache_after, frame.cache);
        self.fact(returns, same);
        if let Some(resource) = frame.meter {
            let own = self.terms.int(if resource == Resource::Stack {
                self.subject[function].frame_words
            } else {
                0
            });
            let (cost, total) = (self.cost_of(index, resource), self.both(&frame, own, body.cost));
            self.equate(returns, cost, total);
        }
        (body.value, returns)
    }

    fn equate(&mut self, guard: Term, symbol: Term, definition: Term) {
        let same = if self.terms.sort(symbol) == self.sorts.cache {
            self.same_cache(symbol, definition)
        } else {
            self.terms.equal(symbol, definition)
        };
        self.fact(guard, same);
        if self.terms.sort(symbol) == Sort::Int {
            let known = self.definitions.entry(symbol).or_default();
            known.extend((!known.contains(&(guard, definition))).then_some((guard, definition)));
        }
    }

    pub(super) fn post_frame<'f>(
        &self,
        index: usize,
        value: Term,
        clause: &'f Clause,
        branch: Term,
    ) -> Frame<'f> {
        let Instance { function, args, cache_after, token, .. } = &self.instances[index];
        let mut frame = Frame {
            token: *token,
            post: Some((index, clause.holes.as_ref())),
            ..self.frame(*function, args, branch, *cache_after)
        };
        frame.variables[self.subject.program[*function].result.index()] = Costed::free(value);
        frame
    }
}
