//! The function being proved, on arbitrary arguments in an arbitrary cache.

use quod_ir::{Expr, FunctionId, FunctionKind, Resource, Tag};
use quod_smt::logic::Term;

use super::{Encoder, Frame, Instance, Meaning, Site};
use crate::knowledge::Clause;

#[derive(Clone)]
pub struct Root {
    pub instance: usize,
    pub args: Vec<Term>,
    pub cache: Term,
    /// The precondition holds.
    pub allowed: Term,
    /// It does, and no check in the body fails.
    pub returns: Term,
    pub value: Term,
}

impl Encoder<'_> {
    /// Records the body's checks in `checks` unless they are `trusted`, and its calls within the group in `sites`.
    pub fn open(&mut self, trusted: bool, resources: &[Resource]) -> Root {
        let (id, effects) = (self.root, &self.subject[self.root]);
        let function = &self.subject.program[id];
        let args: Vec<Term> = function
            .params
            .iter()
            .map(|&param| self.arbitrary(&function[param].ty, Term::ZERO).value)
            .collect();
        let cache_matters = effects.touches || effects.contract_reads || !trusted;
        let cache = if cache_matters && self.subject.has_cache {
            self.terms.fresh(self.sorts.cache)
        } else {
            self.sorts.any_cache
        };
        let token = match function.kind {
            _ if !effects.allocates => self.sorts.no_token,
            FunctionKind::Plain | FunctionKind::Lambda { .. } => self.terms.fresh(self.sorts.token),
            _ => self.uninterpreted(Meaning::StoredToken(id), args.clone(), self.sorts.token),
        };
        let instance = self.instance(id, &args, cache, token, 0);
        self.instances[instance].active = Term::FALSE;
        let mut frame =
            Frame { trusted: false, in_root: true, must_hit: false, ..self.body_frame(instance, Term::TRUE) };
        function
            .params
            .iter()
            .zip(&args)
            .for_each(|(&param, &arg)| self.assume_type(&frame, arg, &function[param].ty));

        self.rule_out_strangers(&mut frame, &args);
        for conjunct in &function.requires {
            let holds = self.evaluate(&mut frame, conjunct, false).value;
            self.go_on_if(&mut frame, holds);
        }
        // An exception in the precondition rules the arguments out, but a wrap-around lets them in.
        self.checks.retain(|check| check.may_wrap && !trusted);
        self.branches.clear();
        let allowed = frame.ok;
        let (mut value, mut returns) = (Term::TRUE, allowed);
        let meters: Vec<Option<Resource>> =
            if resources.is_empty() { vec![None] } else { resources.iter().copied().map(Some).collect() };
        for meter in meters {
            (value, returns) = self.define(
                instance,
                Frame { trusted, in_root: true, meter, ..self.body_frame(instance, allowed) },
            );
        }
        self.instances[instance].outcome = (returns, value);
        function.requires.iter().chain(&function.body).for_each(|expr| self.widen_vocabulary(id, expr));
        Root { instance, args, cache, allowed, returns, value }
    }

    /// No call passes the root a closure that cannot reach it, so its proof and its hypotheses leave those out.
    fn rule_out_strangers(&mut self, frame: &mut Frame, args: &[Term]) {
        for &(position, lambda) in self.subject.strangers_to(self.root) {
            let is_stranger = self.has_tag(Tag::Closure(lambda), args[position]);
            let is_other = self.terms.not(is_stranger);
            self.go_on_if(frame, is_other);
        }
    }

    /// Whether the root returns with the clause false, or with a check in the clause failing.
    pub fn violation(&mut self, root: &Root, clause: &Clause) -> Term {
        let mut frame = Frame {
            trusted: false,
            in_root: true,
            ..self.post_frame(root.instance, root.value, clause, root.returns)
        };
        self.widen_vocabulary(self.root, &clause.expr);
        let value = self.evaluate(&mut frame, &clause.expr, false).value;
        let holds = self.terms.and([frame.ok, value]);
        let broken = self.terms.not(holds);
        self.terms.and([root.returns, broken])
    }

    /// For clauses that are proved already. They may call lemmas that the goal needs.
    pub fn assume_of_root(&mut self, root: &Root, is_proved: impl Fn(&Clause) -> bool) {
        self.plan_clauses(root.instance, is_proved);
    }

    /// The value of an integer expression over a function's parameters, or 0 where it fails.
    pub fn measure(&mut self, function: FunctionId, args: &[Term], measure: &Expr, reached: Term) -> Term {
        let mut frame = Frame { trusted: false, ..self.frame(function, args, reached, self.sorts.any_cache) };
        self.widen_vocabulary(function, measure);
        let value = self.evaluate(&mut frame, measure, false).value;
        self.terms.ite(frame.ok, value, Term::ZERO)
    }

    /// Assumes the root's hypotheses on other arguments, where `guard` and the precondition hold.
    pub fn induction_hypothesis(&mut self, root: &Root, args: &[Term], guard: Term) {
        let (id, function) = (self.root, &self.subject.program[self.root]);
        let mut frame = Frame { trusted: false, ..self.frame(id, args, guard, root.cache) };
        self.rule_out_strangers(&mut frame, args);
        self.require(
            &mut frame,
            id,
            &function.requires,
            args,
            (super::Hazard::Precondition(id), function.span),
        );
        let index = self.instance(id, args, root.cache, self.instances[root.instance].token, 0);
        let reached = self.reached(&frame);
        self.activate(index, reached);
    }

    /// The calls that an instance makes to its own function.
    pub fn recursive_calls(&mut self, index: usize) -> Vec<Site> {
        let Instance { function, active, .. } = self.instances[index];
        let outer = (
            std::mem::replace(&mut self.root, function),
            std::mem::take(&mut self.sites),
            self.checks.len(),
            self.branches.len(),
        );
        self.define(
            index,
            Frame {
                trusted: self.knowledge.of(function).safe,
                in_root: true,
                ..self.body_frame(index, active)
            },
        );
        self.root = outer.0;
        self.checks.truncate(outer.2);
        self.branches.truncate(outer.3);
        std::mem::replace(&mut self.sites, outer.1)
            .into_iter()
            .filter(|site| site.callee == function)
            .collect()
    }

    /// The fields of `whole` that have its own type, each with the test for its constructor.
    pub fn children(&mut self, whole: Term, data: quod_ir::DataId) -> Vec<(Term, Term)> {
        let program = &self.subject.program;
        let mut children = vec![];
        for &ctor in &program[data].constructors {
            for (index, _) in program[ctor]
                .fields
                .iter()
                .enumerate()
                .filter(|(_, field)| field.ty == quod_ir::Type::Data(data))
            {
                let constructor = self.constructor(Tag::Constructor(ctor), self.terms.sort(whole));
                children.push((
                    self.terms.test(constructor, whole),
                    self.terms.select(constructor, index, whole),
                ));
            }
        }
        children
    }
}
