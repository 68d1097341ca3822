//! Symbolic evaluation of expressions: a value and a cost, with both sides of each branch merged.

use quod_ir::{
    Arithmetic, CacheOp, Charge, Comparison, Expr, ExprKind, FunctionKind, Literal, Math, Op, Resource, Tag,
    Type,
};
use quod_math::Integer;
use quod_math::dashu::base::Abs;
use quod_smt::logic::{Node, Sort, Term, Terms};

use super::{Costed, Encoder, Frame, Hazard, Meaning};
use crate::subject::{Claim, Helper};

impl Encoder<'_> {
    /// `tail`: nothing is left to do in this body after `expr`.
    pub(super) fn evaluate(&mut self, frame: &mut Frame, expr: &Expr, tail: bool) -> Costed {
        match &expr.kind {
            ExprKind::Literal(literal) => Costed::free(self.literal(literal)),
            ExprKind::Var(var) if frame.meter == Some(Resource::Depth) => frame.variables[var.index()],
            ExprKind::Var(var) => Costed::free(frame.variables[var.index()].value),
            ExprKind::Op(op, operands) => {
                let mut cost = Term::ZERO;
                let mut operand = |operand| {
                    let evaluated = self.evaluate(frame, operand, false);
                    cost = self.both(frame, cost, evaluated.cost);
                    evaluated.value
                };
                let args: Vec<Term> = operands.iter().map(&mut operand).collect();
                self.operate(frame, expr, *op, &args, cost, tail)
            }
            ExprKind::And(operands) | ExprKind::Or(operands) => {
                let chain = self.chain(frame, operands, matches!(expr.kind, ExprKind::And(_)), tail);
                Costed { cost: self.operation(frame, chain.cost, Charge::Operator), ..chain }
            }
            ExprKind::If(condition, yes, no) => {
                let condition = self.evaluate(frame, condition, false);
                let taken = self.branch(
                    frame,
                    condition.value,
                    |this, frame| this.arm(frame, yes, tail),
                    |this, frame| this.arm(frame, no, tail),
                );
                let (parts, own) =
                    (self.both(frame, condition.cost, taken.cost), self.charge(frame, Charge::If));
                Costed { cost: self.terms.add(parts, own), ..taken }
            }
            ExprKind::Match(scrutinee, cases) => {
                let scrutinee = self.evaluate(frame, scrutinee, false);
                let taken = self.cases(frame, scrutinee, cases, expr.span, tail);
                let parts = self.both(frame, scrutinee.cost, taken.cost);
                Costed { cost: self.operation(frame, parts, Charge::Match), ..taken }
            }
            ExprKind::Block(statements) => {
                statements.iter().enumerate().fold(Costed::free(Term::TRUE), |before, (index, statement)| {
                    let last = self.evaluate(frame, statement, tail && index + 1 == statements.len());
                    Costed { cost: self.both(frame, before.cost, last.cost), ..last }
                })
            }
            ExprKind::Let(var, value) => {
                frame.variables[var.index()] = self.evaluate(frame, value, false);
                Costed { value: Term::TRUE, ..frame.variables[var.index()] }
            }
            ExprKind::Assert(condition) => {
                let meter = frame.meter.take();
                let holds = self.detached(frame, frame.cache, condition).value;
                frame.meter = meter;
                self.check(frame, holds, Hazard::Assertion, condition.span);
                Costed::free(Term::TRUE)
            }
            ExprKind::Detached { cache: None, body } => self.detached(frame, frame.cache, body),
            ExprKind::Detached { cache: Some(cache), body } => {
                let cache = self.evaluate(frame, cache, false);
                let body = self.detached(frame, cache.value, body);
                if frame.meter == Some(Resource::Depth) {
                    body
                } else {
                    Costed { cost: self.both(frame, cache.cost, body.cost), ..body }
                }
            }
            ExprKind::Hole(index) => Costed::free(self.hole(frame, *index)),
            ExprKind::Resource(resource) => Costed::free(
                self.cost_of(frame.post.expect("only postconditions have resources").0, *resource),
            ),
            ExprKind::Assign(..)
            | ExprKind::While(..)
            | ExprKind::For { .. }
            | ExprKind::Return(_)
            | ExprKind::Atomic(_) => {
                unreachable!("an unsupported function is never encoded")
            }
        }
    }

    pub(super) fn literal(&mut self, literal: &Literal) -> Term {
        match literal {
            Literal::Int(value) => self.terms.int(value.clone()),
            Literal::Bool(value) => Terms::bool(*value),
            Literal::Unit | Literal::Float { .. } => Term::TRUE,
        }
    }

    fn detached(&mut self, frame: &mut Frame, cache: Term, body: &Expr) -> Costed {
        let outer = (
            std::mem::replace(&mut frame.cache, cache),
            std::mem::take(&mut frame.must_hit),
            std::mem::take(&mut frame.cache_lasts),
        );
        // The cache after a call matters only to a later one, so only the outermost call can do without it.
        frame.cache_lasts = !matches!(&body.kind, ExprKind::Op(Op::Call(_), args) if args.iter().all(|arg| matches!(arg.kind, ExprKind::Var(_))));
        let evaluated = self.evaluate(frame, body, false);
        (frame.cache, frame.must_hit, frame.cache_lasts) = outer;
        evaluated
    }

    /// One side of an `if` or one case of a `match`.
    pub(super) fn arm(&mut self, frame: &mut Frame, body: &Expr, tail: bool) -> Costed {
        if frame.in_root && frame.post.is_none() && frame.function == self.root {
            self.branches.push((body.span, frame.branch));
        }
        self.evaluate(frame, body, tail)
    }

    pub(super) fn branch<'f>(
        &mut self,
        frame: &mut Frame<'f>,
        condition: Term,
        yes: impl FnOnce(&mut Self, &mut Frame<'f>) -> Costed,
        no: impl FnOnce(&mut Self, &mut Frame<'f>) -> Costed,
    ) -> Costed {
        match condition {
            Term::TRUE => return yes(self, frame),
            Term::FALSE => return no(self, frame),
            _ => {}
        }
        let (outer, before, negated) = (frame.branch, frame.cache, self.terms.not(condition));
        frame.branch = self.terms.and([outer, condition]);
        let yes = yes(self, frame);
        let after_yes = std::mem::replace(&mut frame.cache, before);
        frame.branch = self.terms.and([outer, negated]);
        let no = no(self, frame);
        (frame.branch, frame.cache) = (outer, self.terms.ite(condition, after_yes, frame.cache));
        Costed {
            value: self.terms.ite(condition, yes.value, no.value),
            cost: self.terms.ite(condition, yes.cost, no.cost),
        }
    }

    fn chain(&mut self, frame: &mut Frame, operands: &[Expr], conjunction: bool, tail: bool) -> Costed {
        let first = self.evaluate(frame, &operands[0], tail && operands.len() == 1);
        if operands.len() == 1 {
            return first;
        }
        let goes_on = if conjunction { first.value } else { self.terms.not(first.value) };
        let rest = |this: &mut Self, frame: &mut Frame| this.chain(frame, &operands[1..], conjunction, tail);
        let rest = self.branch(frame, goes_on, rest, |_, _| Costed::free(Terms::bool(!conjunction)));
        Costed { cost: self.both(frame, first.cost, rest.cost), ..rest }
    }

    fn operate(
        &mut self,
        frame: &mut Frame,
        expr: &Expr,
        op: Op,
        args: &[Term],
        mut cost: Term,
        tail: bool,
    ) -> Costed {
        let program = &self.subject.program;
        let ExprKind::Op(_, operands) = &expr.kind else { unreachable!("it was called for an operation") };
        let is_arithmetic = matches!(
            op,
            Op::Negate
                | Op::Compare(_)
                | Op::Arithmetic(Arithmetic::Add | Arithmetic::Subtract | Arithmetic::Multiply)
        );
        if !is_arithmetic && args.iter().any(|&arg| self.terms.is_parametric(arg)) {
            self.malformed = Some(expr.span);
            return self.arbitrary(&expr.ty, cost);
        }
        let (value, charge) = match op {
            Op::Not => (self.terms.not(args[0]), Charge::Operator),
            Op::Negate | Op::Arithmetic(_) | Op::Math(_) | Op::Convert => {
                let exact = self.calculate(frame, expr, op, args);
                let value = if frame.wraps { self.wrapped(exact, &expr.ty) } else { exact };
                let fits = self.within_type(value, &expr.ty);
                self.check(frame, fits, Hazard::Overflow, expr.span);
                if op == Op::Convert {
                    return Costed { value, cost };
                }
                (value, Charge::Operator)
            }
            Op::Compare(comparison) if matches!(operands[0].ty, Type::Int(_)) => {
                let is_equality = matches!(comparison, Comparison::Equal | Comparison::NotEqual);
                (
                    self.compare(frame, comparison, args[0], args[1], expr.span),
                    if is_equality { Charge::Equality } else { Charge::Operator },
                )
            }
            Op::Compare(comparison) => {
                let (ty, each) = (&operands[0].ty, self.charge(frame, Charge::Equality));
                if let Some(pairs) = self
                    .subject
                    .helper(Helper::Pairs, ty)
                    .filter(|_| each != Term::ZERO && !args.iter().any(|&arg| self.is_bare(arg)))
                {
                    let (pairs, one) = (self.call_helper(frame, pairs, args, expr), self.terms.int(1));
                    let further = self.terms.subtract(pairs, one);
                    let further = self.terms.multiply(further, each);
                    cost = self.terms.add(cost, further);
                }
                let equal = self.equal(frame, args[0], args[1], ty, expr);
                (
                    if comparison == Comparison::Equal { equal } else { self.terms.not(equal) },
                    Charge::Equality,
                )
            }
            Op::Same => (self.terms.equal(args[0], args[1]), Charge::Operator),
            Op::Construct(ctor) => {
                let identity = self.has_identity(ctor).then(|| self.token_at(frame, expr));
                let sort = self.sort(&expr.ty);
                let value = self.terms.construct(
                    self.constructor(Tag::Constructor(ctor), sort),
                    args.iter().copied().chain(identity).collect(),
                );
                if program[ctor].singleton {
                    // Its members ran once, at some earlier time, but could fail as well as any.
                    let outer = (
                        frame.meter.take(),
                        std::mem::take(&mut frame.cache_lasts),
                        std::mem::take(&mut frame.must_hit),
                    );
                    program[ctor]
                        .members
                        .iter()
                        .for_each(|&member| _ = self.initialise(frame, member, value, Term::ZERO, expr));
                    (frame.meter, frame.cache_lasts, frame.must_hit) = outer;
                    return Costed::free(value);
                }
                let cost = self.operation(
                    frame,
                    cost,
                    if program[program[ctor].data].tuple { Charge::Tuple } else { Charge::Constructor },
                );
                return Costed {
                    value,
                    cost: program[ctor]
                        .members
                        .iter()
                        .fold(cost, |cost, &member| self.initialise(frame, member, value, cost, expr)),
                };
            }
            Op::Field(ctor, index) => {
                let right_kind = self.has_tag(Tag::Constructor(ctor), args[0]);
                self.check(frame, right_kind, Hazard::NoCase, expr.span);
                (self.part(frame, Tag::Constructor(ctor), index, args[0]), Charge::Field)
            }
            Op::Call(callee) if program[callee].kind == FunctionKind::Member => {
                (self.stored(frame, callee, args, expr), Charge::Field)
            }
            Op::Global(global) => (self.stored(frame, program[global].initialiser, &[], expr), Charge::Field),
            Op::Call(callee) => {
                let jumps = tail && callee == frame.function && !program[callee].attributes.keeps_frames;
                return self.call(frame, callee, args, cost, expr, jumps);
            }
            Op::Apply => {
                let dispatcher = self
                    .subject
                    .helper(Helper::Dispatch, &operands[0].ty)
                    .expect("each applied type has one");
                if dispatcher == frame.function {
                    return self.dispatch(frame, self.subject.graph.targets(&operands[0].ty), args, expr);
                }
                return self.call(frame, dispatcher, args, cost, expr, false);
            }
            Op::Closure(lambda) => {
                if !frame.trusted {
                    let blame = (Hazard::Claim(Claim::ClosureInvariant(lambda)), expr.span);
                    self.require(frame, lambda, self.subject.invariant(lambda), args, blame);
                }
                let sort = self.sort(&expr.ty);
                (
                    self.terms.construct(self.constructor(Tag::Closure(lambda), sort), args.to_vec()),
                    Charge::Closure,
                )
            }
            Op::IsClosure(lambda) => {
                let other = self.terms.construct(
                    self.constructor(Tag::Closure(lambda), self.terms.sort(args[0])),
                    args[1..].to_vec(),
                );
                (self.equal(frame, args[0], other, &operands[0].ty, expr), Charge::Operator)
            }
            Op::Throw => {
                self.check(frame, Term::FALSE, Hazard::Thrown, expr.span);
                return self.arbitrary(&expr.ty, cost);
            }
            Op::Tick => {
                return Costed {
                    value: Term::TRUE,
                    cost: if frame.meter == Some(Resource::Ticks) {
                        self.terms.add(cost, args[0])
                    } else {
                        cost
                    },
                };
            }
            Op::CostOf(resource, callee) => {
                return Costed::free(self.cost_of_call(frame, callee, args, resource, expr));
            }
            Op::Cache(op) => (self.inspect_cache(frame, op, args), Charge::Operator),
            _ => unreachable!("an unsupported function is never encoded"),
        };
        Costed { value, cost: self.operation(frame, cost, charge) }
    }

    pub(super) fn arbitrary(&mut self, ty: &Type, cost: Term) -> Costed {
        let sort = self.sort(ty);
        Costed { value: self.terms.fresh(sort), cost }
    }

    fn inspect_cache(&mut self, frame: &Frame, op: CacheOp, args: &[Term]) -> Term {
        let instance = || &self.instances[frame.post.expect("only postconditions name these caches").0];
        match op {
            CacheOp::AtEntry => instance().cache,
            CacheOp::AtExit => instance().cache_after,
            CacheOp::Contains(function) => self.contains(frame.cache, &(function, args.to_vec())),
            CacheOp::Insert(function) => self.insert(args[0], &(function, args[1..].to_vec())),
            CacheOp::Subset => self.subset(args[0], args[1]),
        }
    }

    /// Whether it is a constructor with no recursive field, so that comparing with it takes one look.
    fn is_bare(&self, term: Term) -> bool {
        let program = &self.subject.program;
        matches!(self.terms[term], Node::Construct(ctor, _)
            if matches!(self.tag_of(ctor), Tag::Constructor(ctor) if !program[ctor].fields.iter().any(|field| program.is_recursive(&field.ty))))
    }

    fn equal(&mut self, frame: &mut Frame, a: Term, b: Term, ty: &Type, expr: &Expr) -> Term {
        let Some(helper) = self.subject.helper(Helper::Equal, ty).filter(|_| a != b) else {
            return if *ty == Type::Cache { self.same_cache(a, b) } else { self.terms.equal(a, b) };
        };
        for (one, other) in [(a, b), (b, a)] {
            if let Node::Construct(ctor, _) = self.terms[one]
                && matches!(self.tag_of(ctor), Tag::Constructor(ctor) if self.subject.program[ctor].fields.is_empty())
            {
                return self.terms.test(ctor, other);
            }
        }
        self.call_helper(frame, helper, &[a, b], expr)
    }

    fn calculate(&mut self, frame: &mut Frame, expr: &Expr, op: Op, args: &[Term]) -> Term {
        let (a, b) = (args[0], args[args.len() - 1]);
        match op {
            Op::Negate => self.terms.negate(a),
            Op::Arithmetic(Arithmetic::Add) => self.terms.add(a, b),
            Op::Arithmetic(Arithmetic::Subtract) => self.terms.subtract(a, b),
            Op::Arithmetic(Arithmetic::Multiply) => self.terms.multiply(a, b),
            Op::Arithmetic(op) => {
                let zero = self.terms.equal(b, Term::ZERO);
                let nonzero = self.terms.not(zero);
                self.check(frame, nonzero, Hazard::DivisionByZero, expr.span);
                let (quotient, remainder) = self.divide(a, b, nonzero);
                if op == Arithmetic::Divide { quotient } else { remainder }
            }
            Op::Math(Math::Abs) => self.magnitude(a),
            Op::Math(Math::Max) => self.terms.max(a, b),
            Op::Math(_) => {
                let first = self.terms.at_most(a, b);
                self.terms.ite(first, a, b)
            }
            _ => a,
        }
    }

    fn wrapped(&mut self, exact: Term, ty: &Type) -> Term {
        let Some((least, greatest)) = (if let Type::Int(int) = ty { int.range() } else { None }) else {
            return exact;
        };
        let modulus = greatest - &least + Integer::ONE;
        let least = self.terms.int(least);
        let above = self.terms.subtract(exact, least);
        let turns = self.terms.divide(above, modulus.clone());
        self.terms.sum([(exact, Integer::ONE), (turns, -modulus)])
    }

    fn magnitude(&mut self, term: Term) -> Term {
        let negated = self.terms.negate(term);
        self.terms.max(negated, term)
    }

    /// The quotient is truncated towards zero, so the remainder has the dividend's sign.
    fn divide(&mut self, a: Term, b: Term, nonzero: Term) -> (Term, Term) {
        let natural = self.terms.at_most(Term::ZERO, a);
        if let Node::Int(divisor) = self.terms[b].clone()
            && !divisor.is_zero()
        {
            let (size, sign) = (divisor.clone().abs(), divisor.signum());
            let negated = self.terms.negate(a);
            let [up, down] = [(a, sign.clone()), (negated, -sign)].map(|(dividend, sign)| {
                let floor = self.terms.divide(dividend, size.clone());
                self.terms.sum([(floor, sign)])
            });
            let quotient = self.terms.ite(natural, up, down);
            return (quotient, self.terms.sum([(a, Integer::ONE), (quotient, -divisor)]));
        }
        let [quotient, remainder] = [Meaning::Quotient, Meaning::Remainder]
            .map(|meaning| self.uninterpreted(meaning, vec![a, b], Sort::Int));
        let (product, negated, size) =
            (self.terms.multiply(quotient, b), self.terms.negate(remainder), self.magnitude(b));
        let (whole, left) = (self.terms.add(product, remainder), self.terms.ite(natural, remainder, negated));
        let facts =
            [self.terms.equal(a, whole), self.terms.at_most(Term::ZERO, left), self.terms.less(left, size)];
        let facts = self.terms.and(facts);
        self.fact(nonzero, facts);
        (quotient, remainder)
    }
}
