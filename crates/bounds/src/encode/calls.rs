//! Calls of every kind: plain, memoized, through a closure, and reads of stored values.

use quod_ir::{Charge, Expr, ExprKind, FunctionId, FunctionKind, Op, Resource, Tag};
use quod_report::Span;
use quod_smt::logic::{Node, Sort, Term};

use super::{Costed, Encoder, Frame, Hazard, LEVEL, Meaning, Site};
use crate::subject::{Claim, Helper};

/// One function on one list of arguments, in one cache.
pub struct Instance {
    pub function: FunctionId,
    pub args: Vec<Term>,
    pub cache: Term,
    pub(super) token: Term,
    /// The call is made, so its precondition holds. For the root, it is never true: that would assume the goal.
    pub active: Term,
    /// Each of these makes it active.
    pub guards: Vec<Term>,
    /// How much unfolding it took to reach it.
    pub(super) level: u32,
    pub value: Term,
    /// When its postcondition applies, and to what. For the root, that is the value of its body.
    pub(super) outcome: (Term, Term),
    pub(super) safe: Term,
    pub(super) cache_after: Term,
    pub costs: Vec<(Resource, Term)>,
}

impl Encoder<'_> {
    /// Checks conjuncts of a callee's precondition, or assumes them if the frame is trusted.
    pub(super) fn require(
        &mut self,
        frame: &mut Frame,
        callee: FunctionId,
        conjuncts: &[Expr],
        args: &[Term],
        blame: (Hazard, Span),
    ) {
        if conjuncts.is_empty() {
            return;
        }
        if self.requiring.contains(&callee) {
            let unknown = self.terms.fresh(Sort::Bool);
            return self.check(frame, unknown, blame.0, blame.1);
        }
        self.requiring.push(callee);
        let mut inner = Frame {
            ok: frame.ok,
            trusted: frame.trusted,
            in_root: frame.in_root,
            blame: frame.blame.or(Some(blame)),
            level: frame.level,
            token: self.token_at(frame, &conjuncts[0]),
            ..self.frame(callee, args, frame.branch, frame.cache)
        };
        for conjunct in conjuncts {
            let holds = self.evaluate(&mut inner, conjunct, false).value;
            self.check(&mut inner, holds, blame.0, blame.1);
        }
        self.requiring.pop();
        frame.ok = inner.ok;
    }

    pub(super) fn instance(
        &mut self,
        function: FunctionId,
        args: &[Term],
        cache: Term,
        token: Term,
        level: u32,
    ) -> usize {
        let key = (function, [args, &[cache, token]].concat());
        if let Some(&index) = self.instance_of.get(&key) {
            self.instances[index].level = level.min(self.instances[index].level);
            return index;
        }
        let effects = &self.subject[function];
        let sort = self.sort(self.subject.program[function].result_type());
        let value_args = args
            .iter()
            .copied()
            .chain(effects.reads.then_some(cache))
            .chain(effects.allocates.then_some(token))
            .collect();
        let value = self.uninterpreted(Meaning::Value(function), value_args, sort);
        let safe = if self.knowledge.of(function).safe {
            Term::TRUE
        } else {
            self.uninterpreted(Meaning::Safe(function), key.1.clone(), Sort::Bool)
        };
        let mut cache_after = cache;
        if effects.writes {
            cache_after = self.uninterpreted(Meaning::CacheAfter(function), key.1.clone(), self.sorts.cache);
            self.grows(cache, cache_after);
        }
        let (index, active) = (self.instances.len(), self.terms.fresh(Sort::Bool));
        let outcome = (self.terms.and([active, safe]), value);
        self.instances.push(Instance {
            outcome,
            function,
            args: args.to_vec(),
            cache,
            token,
            active,
            guards: vec![],
            level,
            value,
            safe,
            cache_after,
            costs: vec![],
        });
        self.instance_of.insert(key, index);
        index
    }

    pub(super) fn activate(&mut self, index: usize, guard: Term) {
        let instance = &mut self.instances[index];
        if guard == Term::FALSE || instance.active == Term::FALSE || instance.guards.contains(&guard) {
            return;
        }
        instance.guards.push(guard);
        let (active, first) = (instance.active, instance.guards.len() == 1);
        self.fact(guard, active);
        if first {
            self.plan(index);
        }
    }

    /// Makes the call, once its precondition is known to hold. `None` if nothing may be said of the callee.
    fn enter(
        &mut self,
        frame: &mut Frame,
        callee: FunctionId,
        args: &[Term],
        metered: bool,
        expr: &Expr,
    ) -> Option<usize> {
        let (summary, effects) = (self.knowledge.of(callee), &self.subject[callee]);
        if !summary.total {
            // A contract that the user vouches for may well make this call, so it is not ruled out.
            if !frame.trusted {
                self.check(frame, Term::FALSE, Hazard::NotTotal(callee), expr.span);
            }
            return None;
        }
        let token = match self.subject.program[callee].kind {
            _ if !effects.allocates => self.sorts.no_token,
            FunctionKind::Plain | FunctionKind::Lambda { .. } => self.token_at(frame, expr),
            _ => self.uninterpreted(Meaning::StoredToken(callee), args.to_vec(), self.sorts.token),
        };
        let applies_known_closure =
            effects.helper == Some(Helper::Dispatch) && matches!(self.terms[args[0]], Node::Construct(..));
        let cache_matters = applies_known_closure && frame.cache_lasts
            || effects.reads
            || effects.contract_reads
            || !summary.safe
            || effects.writes && frame.cache_lasts
            || metered && effects.touches;
        let circles = frame.post.is_some()
            && !frame.in_root
            && effects.has_circular_contract
            && self.subject.same_group(callee, frame.function);
        let (cache, level) = (
            if cache_matters { frame.cache } else { self.sorts.any_cache },
            frame.level + if circles { LEVEL } else { 0 },
        );
        let index = self.instance(callee, args, cache, token, level);
        // On the JVM `ensuring` runs inside a contract too, so there such a call goes on for ever.
        let is_checked_again = self.subject.program[callee].attributes.checks_postcondition
            && matches!(expr.kind, ExprKind::Op(Op::Call(_), _));
        let is_own_result =
            frame.post.is_some() && self.instances[index].active == Term::FALSE && !is_checked_again;
        if frame.in_root && self.subject.same_group(callee, self.root) && !is_own_result {
            let reached = self.reached(frame);
            self.sites.push(Site {
                callee,
                args: args.to_vec(),
                cache: frame.cache,
                reached,
                span: expr.span,
            });
            if self.ordered_sites {
                let returned = self.terms.fresh(Sort::Bool);
                self.go_on_if(frame, returned);
            }
        }
        let reached = self.reached(frame);
        self.activate(index, reached);
        Some(index)
    }

    /// The callee's value, what its body costs, and the cache after it.
    fn run(&mut self, frame: &mut Frame, callee: FunctionId, args: &[Term], expr: &Expr) -> (Costed, Term) {
        let ty = self.subject.program[callee].result_type();
        let meter = match (frame.meter, self.recurses_into(frame.function, callee)) {
            (Some(Resource::Rec), false) => None,
            (Some(Resource::Tpr), false) => Some(Resource::Steps),
            (Some(Resource::Tpr), true) if self.subject[callee].helper != Some(Helper::Dispatch) => None,
            (meter, _) => meter,
        };
        let Some(index) = self.enter(frame, callee, args, meter.is_some(), expr) else {
            return (self.arbitrary(ty, Term::ZERO), frame.cache);
        };
        let Instance { value, safe, cache, cache_after, .. } = self.instances[index];
        self.check(frame, safe, Hazard::Inside(callee), expr.span);
        self.assume_type(frame, value, ty);
        let cost = meter.map_or(Term::ZERO, |resource| self.cost_of(index, resource));
        (Costed { value, cost }, if cache == frame.cache { cache_after } else { frame.cache })
    }

    /// `operands` is what the arguments cost.
    pub(super) fn call(
        &mut self,
        frame: &mut Frame,
        callee: FunctionId,
        args: &[Term],
        operands: Term,
        expr: &Expr,
        tail: bool,
    ) -> Costed {
        // In a contract, a call on one of several constructors is best unfolded on each.
        let choice = self.subject[callee]
            .scrutinised
            .iter()
            .find_map(|&at| Some((at, self.terms.as_constructor_choice(args[at])?)));
        if let Some((position, [condition, yes, no])) =
            choice.filter(|_| frame.meter.is_none() && self.may_split(args))
        {
            let [yes, no] = [yes, no].map(|arg| {
                let mut args = args.to_vec();
                args[position] = arg;
                move |this: &mut Self, frame: &mut Frame| {
                    this.call(frame, callee, &args, operands, expr, tail)
                }
            });
            return self.branch(frame, condition, yes, no);
        }
        let function = &self.subject.program[callee];
        // A precondition that is known to hold says nothing new, unless it calls a lemma.
        let is_telling =
            frame.in_root && frame.meter.is_some() && function.requires.iter().any(|it| self.calls_lemma(it));
        if (!frame.trusted || is_telling) && self.knowledge.of(callee).total {
            self.require(frame, callee, &function.requires, args, (Hazard::Precondition(callee), expr.span));
        }
        if function.kind == FunctionKind::Memoized {
            return self.memoized(frame, callee, args, operands, expr);
        }
        let (body, after) = self.run(frame, callee, args, expr);
        self.advance_cache(frame, after, expr.span);
        let called = self.operation(frame, operands, Charge::Call);
        Costed { cost: self.with_body(frame, called, callee, body.cost, tail), ..body }
    }

    /// Splitting on several arguments at once would multiply the cases.
    fn may_split(&self, args: &[Term]) -> bool {
        args.iter().filter(|&&arg| self.terms.as_constructor_choice(arg).is_some()).count() == 1
    }

    fn advance_cache(&mut self, frame: &mut Frame, after: Term, span: Span) {
        if frame.must_hit {
            let unchanged = self.same_cache(frame.cache, after);
            self.check(frame, unchanged, Hazard::Claim(Claim::KeepsCache(frame.function)), span);
        } else if frame.cache_lasts {
            frame.cache = after;
        }
    }

    /// On a hit the body does not run, but its value is still the one that the body would give.
    fn memoized(
        &mut self,
        frame: &mut Frame,
        callee: FunctionId,
        args: &[Term],
        operands: Term,
        expr: &Expr,
    ) -> Costed {
        let (key, on_hit) = ((callee, args.to_vec()), self.operation(frame, operands, Charge::CacheHit));
        if frame.must_hit {
            let hit = self.contains(frame.cache, &key);
            self.check(frame, hit, Hazard::Claim(Claim::KeepsCache(frame.function)), expr.span);
            let outer = (frame.meter.take(), std::mem::take(&mut frame.cache_lasts));
            let value = self.run(frame, callee, args, expr).0.value;
            (frame.meter, frame.cache_lasts) = outer;
            return Costed { value, cost: on_hit };
        }
        let (body, after) = self.run(frame, callee, args, expr);
        if !frame.cache_lasts && frame.meter.is_none() {
            return body;
        }
        let (hit, filled, missed) = (
            self.contains(frame.cache, &key),
            self.insert(after, &key),
            self.operation(frame, operands, Charge::CacheMiss),
        );
        frame.cache = if after == frame.cache { filled } else { self.terms.ite(hit, frame.cache, filled) };
        let on_miss = self.with_body(frame, missed, callee, body.cost, false);
        Costed { value: body.value, cost: self.terms.ite(hit, on_hit, on_miss) }
    }

    /// Runs a member of a new object, after `so_far` was spent.
    pub(super) fn initialise(
        &mut self,
        frame: &mut Frame,
        member: FunctionId,
        object: Term,
        so_far: Term,
        expr: &Expr,
    ) -> Term {
        let (summary, function) = (self.knowledge.of(member), &self.subject.program[member]);
        let is_harmless = summary.total
            && summary.safe
            && !self.subject[member].writes
            && !self.subject.same_group(member, self.root);
        if !frame.trusted && summary.total {
            self.require(
                frame,
                member,
                &function.requires,
                &[object],
                (Hazard::Precondition(member), expr.span),
            );
        }
        if is_harmless && frame.meter.is_none() {
            return so_far;
        }
        let (body, after) = self.run(frame, member, &[object], expr);
        self.advance_cache(frame, after, expr.span);
        self.with_body(frame, so_far, member, body.cost, false)
    }

    pub(super) fn assume_constructed(&mut self, frame: &Frame, member: FunctionId, object: Term) {
        let reached = self.reached(frame);
        // An object from outside may have met its invariant only by wrapping.
        if self.subject[member].may_wrap
            && let Some(body) = &self.subject.program[member].body
        {
            let inner = self.frame(member, &[object], reached, self.sorts.any_cache);
            self.evaluate(&mut Frame { wraps: true, level: frame.level, ..inner }, body, false);
            return;
        }
        let index = self.instance(member, &[object], self.sorts.any_cache, self.sorts.no_token, frame.level);
        self.activate(index, reached);
        self.assume(frame, self.instances[index].safe);
    }

    /// Reads a member or a global. It was computed before, in some earlier cache.
    pub(super) fn stored(
        &mut self,
        frame: &mut Frame,
        function: FunctionId,
        args: &[Term],
        expr: &Expr,
    ) -> Term {
        let choice = args.first().and_then(|&object| self.terms.as_constructor_choice(object));
        if let Some([condition, yes, no]) = choice {
            let [yes, no] = [yes, no].map(|object| {
                move |this: &mut Self, frame: &mut Frame| {
                    Costed::free(this.stored(frame, function, &[object], expr))
                }
            });
            return self.branch(frame, condition, yes, no).value;
        }
        let (code, summary) = (&self.subject.program[function], self.knowledge.of(function));
        let mut then = self.sorts.any_cache;
        if self.subject[function].contract_reads || !summary.safe {
            then = self.uninterpreted(Meaning::ValidCache(function), args.to_vec(), self.sorts.cache);
        }
        let outer = (
            std::mem::replace(&mut frame.cache, then),
            std::mem::take(&mut frame.cache_lasts),
            frame.meter.take(),
        );
        // A global has no object whose making would have been checked.
        if !frame.trusted && summary.total && args.is_empty() {
            self.require(frame, function, &code.requires, args, (Hazard::Precondition(function), expr.span));
        }
        let value = match self.enter(frame, function, args, false, expr) {
            Some(index) => {
                let Instance { mut value, safe, .. } = self.instances[index];
                if args.is_empty() {
                    self.check(frame, safe, Hazard::Inside(function), expr.span)
                } else if self.subject[function].may_wrap && !summary.safe {
                    // An overflow does not keep an object from being made.
                    let wrapped = self.arbitrary(code.result_type(), Term::ZERO).value;
                    value = self.terms.ite(safe, value, wrapped);
                } else {
                    self.assume(frame, safe)
                };
                self.assume_type(frame, value, code.result_type());
                value
            }
            None => self.arbitrary(code.result_type(), Term::ZERO).value,
        };
        (frame.cache, frame.cache_lasts, frame.meter) = outer;
        value
    }

    pub(super) fn call_helper(
        &mut self,
        frame: &mut Frame,
        helper: FunctionId,
        args: &[Term],
        expr: &Expr,
    ) -> Term {
        let meter = frame.meter.take();
        let value = self.run(frame, helper, args, expr).0.value;
        frame.meter = meter;
        value
    }

    pub(super) fn cost_of_call(
        &mut self,
        frame: &mut Frame,
        callee: FunctionId,
        args: &[Term],
        resource: Resource,
        expr: &Expr,
    ) -> Term {
        if !frame.trusted && self.knowledge.of(callee).total {
            self.require(
                frame,
                callee,
                &self.subject.program[callee].requires,
                args,
                (Hazard::Precondition(callee), expr.span),
            );
        }
        let Some(index) = self.enter(frame, callee, args, true, expr) else { return Term::ZERO };
        self.check(frame, self.instances[index].safe, Hazard::Inside(callee), expr.span);
        self.cost_of(index, resource)
    }

    /// The body of a dispatcher: `args` are the closure and its arguments.
    pub(super) fn dispatch(
        &mut self,
        frame: &mut Frame,
        lambdas: &[FunctionId],
        args: &[Term],
        expr: &Expr,
    ) -> Costed {
        let Some((&lambda, others)) = lambdas.split_first() else {
            return self.dispatch_outside(frame, args, expr);
        };
        let is_this = self.has_tag(Tag::Closure(lambda), args[0]);
        self.branch(
            frame,
            is_this,
            |this, frame| this.dispatch_to(frame, lambda, args, expr),
            |this, frame| this.dispatch(frame, others, args, expr),
        )
    }

    /// A contract can apply a closure in a cache older than the closure, where its invariant may be false. So an
    /// invariant on the cache is assumed only of *some* cache, which is the current one if the invariant holds there.
    fn dispatch_to(&mut self, frame: &mut Frame, lambda: FunctionId, args: &[Term], expr: &Expr) -> Costed {
        let (function, effects, current) =
            (&self.subject.program[lambda], &self.subject[lambda], frame.cache);
        let captured: Vec<Term> = (0..function.captured())
            .map(|index| self.part(frame, Tag::Closure(lambda), index, args[0]))
            .collect();
        let all = [&captured, &args[1..]].concat();
        if effects.invariant_reads {
            frame.cache = self.uninterpreted(
                Meaning::ValidCache(frame.function),
                vec![args[0], current],
                self.sorts.cache,
            );
            if matches!(self.terms[args[0]], Node::Construct(..))
                && current != self.sorts.any_cache
                && self.knowledge.of(lambda).total
            {
                let mut now = Frame { trusted: false, in_root: false, cache: current, ..frame.clone() };
                self.require(
                    &mut now,
                    lambda,
                    self.subject.invariant(lambda),
                    &all,
                    (Hazard::Precondition(lambda), function.span),
                );
                let is_current = self.same_cache(frame.cache, current);
                self.assume(&now, is_current);
            }
        }
        if self.knowledge.of(lambda).total {
            let (invariant, on_arguments) = function.requires.split_at(effects.invariant_length);
            let (trusted, blame) =
                (std::mem::replace(&mut frame.trusted, true), (Hazard::Precondition(lambda), function.span));
            self.require(frame, lambda, invariant, &all, blame);
            frame.trusted = trusted;
            if !trusted {
                self.require(frame, lambda, on_arguments, &all, blame);
            }
        }
        let (body, after) = self.run(frame, lambda, &all, expr);
        frame.cache = match (effects.invariant_reads, effects.writes) {
            (false, _) => after,
            (true, false) => current,
            (true, true) => self.any_larger_cache(frame, args, current),
        };
        Costed { cost: self.with_body(frame, Term::ZERO, lambda, body.cost, false), ..body }
    }

    fn any_larger_cache(&mut self, frame: &Frame, args: &[Term], before: Term) -> Term {
        let after = self.uninterpreted(
            Meaning::CacheAfterClosure(frame.function),
            [args, &[before, frame.token]].concat(),
            self.sorts.cache,
        );
        self.grows(before, after);
        after
    }

    fn dispatch_outside(&mut self, frame: &mut Frame, args: &[Term], expr: &Expr) -> Costed {
        let dispatcher = &self.subject.program[frame.function];
        if !self.subject.open_types.contains(&dispatcher[dispatcher.params[0]].ty) {
            self.assume(frame, Term::FALSE);
            return self.arbitrary(&expr.ty, Term::ZERO);
        }
        let sort = self.sort(&expr.ty);
        let value =
            self.uninterpreted(Meaning::OutsideValue(frame.function), [args, &[frame.token]].concat(), sort);
        self.assume_type(frame, value, &expr.ty);
        let mut cost = Term::ZERO;
        if let Some(resource) = frame.meter {
            cost = self.uninterpreted(
                Meaning::OutsideCost(frame.function, resource),
                [args, &[frame.cache, frame.token]].concat(),
                Sort::Int,
            );
            self.never_negative(resource, cost);
            self.outside_calls.push(frame.branch);
        }
        frame.cache = self.any_larger_cache(frame, args, frame.cache);
        Costed { value, cost }
    }
}
