//! Expressions. Where a result may be `None`, its value is not needed, which is never so when depth is metered.

use quod_cfg::{self as cfg, BlockId, Contract, FailureKind, Operand, Operation, SlotId, Way};

use super::Lowerer;
use crate::{Arithmetic, Charge, Comparison, Expr, ExprKind, FunctionKind, IntType, Literal, Op, VarId};

const BIG: cfg::Type = cfg::Type::Int(IntType::Big);

impl crate::Program {
    /// What an operation costs. The interpreter adds what depends on the run: pairs compared, elements made, and hits and misses.
    pub fn charge(&self, op: Op) -> Option<Charge> {
        let program = self;
        Some(match op {
            Op::Convert | Op::Throw | Op::Tick | Op::CostOf(..) => return None,
            Op::Construct(ctor) if program[ctor].singleton => return None,
            Op::Global(global) if program[program[global].initialiser].kind == FunctionKind::Start => {
                return None;
            }
            Op::Call(callee) => match program[callee].kind {
                FunctionKind::Memoized => return None,
                FunctionKind::Member => Charge::Field,
                _ => Charge::Call,
            },
            Op::Apply => Charge::Call,
            Op::Compare(Comparison::Equal | Comparison::NotEqual) => Charge::Equality,
            Op::Construct(ctor) if program[program[ctor].data].tuple => Charge::Tuple,
            Op::Construct(_) | Op::ArrayOf | Op::ArrayFill => Charge::Constructor,
            Op::Closure(_) => Charge::Closure,
            Op::Field(..)
            | Op::Global(_)
            | Op::SetGlobal(_)
            | Op::ArrayGet
            | Op::ArraySet
            | Op::ArrayLength => Charge::Field,
            Op::Not
            | Op::Negate
            | Op::Arithmetic(_)
            | Op::Compare(_)
            | Op::Same
            | Op::Math(_)
            | Op::IsClosure(_)
            | Op::Cache(_)
            | Op::Effect(_) => Charge::Operator,
        })
    }
}

impl Lowerer<'_> {
    /// Its value, which stays as it is only until a variable is next assigned. `tail` says that the function returns it.
    pub(super) fn operand(&mut self, expr: &Expr, tail: bool) -> Operand {
        match &expr.kind {
            ExprKind::Literal(literal) => self.literal(expr.ty.flat(), literal.clone()),
            ExprKind::Var(var) => self.variable(*var).into(),
            _ => self.in_temporary(expr, tail).into(),
        }
    }

    fn in_temporary(&mut self, expr: &Expr, tail: bool) -> SlotId {
        let slot = self.temporary(expr.ty.flat());
        self.assign(Some(slot), expr, tail);
        slot
    }

    /// Its value, which stays as it is while `later` run.
    pub(super) fn lasting<'e>(&mut self, expr: &Expr, mut later: impl Iterator<Item = &'e Expr>) -> Operand {
        let is_plain = |expr: &Expr| matches!(expr.kind, ExprKind::Literal(_) | ExprKind::Var(_));
        let operand = match expr.kind {
            ExprKind::Var(var) if self.is_assigned[var.index()] && !later.all(is_plain) => {
                self.in_temporary(expr, false).into()
            }
            _ => self.operand(expr, false),
        };
        self.pending.push(operand);
        operand
    }

    /// Runs it for its effects and its depth.
    fn statement(&mut self, expr: &Expr, gatherer: Option<SlotId>) {
        self.scoped(|this| match &expr.kind {
            ExprKind::Let(var, _) | ExprKind::Assign(var, _) => {
                this.assign(None, expr, false);
                let slot = this.variable(*var);
                this.gather(gatherer, slot.into());
            }
            _ if gatherer.is_none() => this.assign(None, expr, false),
            _ => {
                let value = this.operand(expr, false);
                this.gather(gatherer, value);
            }
        });
    }

    /// Evaluates the last part of a construct.
    pub(super) fn conclude(&mut self, to: Option<SlotId>, expr: &Expr, tail: bool, gatherer: Option<SlotId>) {
        if gatherer.is_none() {
            return self.assign(to, expr, tail);
        }
        self.scoped(|this| {
            let value = this.operand(expr, tail);
            this.give(to, value, gatherer);
        });
    }

    /// Writes `to` only when all else is done, so the expression may read it.
    pub(super) fn assign(&mut self, to: Option<SlotId>, expr: &Expr, tail: bool) {
        let outer = std::mem::replace(&mut self.builder.span, expr.span);
        self.scoped(|this| this.assign_by_kind(to, expr, tail));
        self.builder.span = outer;
    }

    fn assign_by_kind(&mut self, to: Option<SlotId>, expr: &Expr, tail: bool) {
        match &expr.kind {
            ExprKind::Literal(_) | ExprKind::Var(_) => {
                let value = self.operand(expr, false);
                self.give(to, value, None);
            }
            ExprKind::Hole(hole) => _ = self.builder.emit(to, Operation::Hole(*hole), []),
            ExprKind::Resource(resource) => _ = self.builder.emit(to, Operation::Cost(*resource), []),
            ExprKind::Op(op, operands) => self.operate(to, *op, operands, expr.ty.flat(), tail),
            ExprKind::And(operands) => self.chain(to, operands, false, tail),
            ExprKind::Or(operands) => self.chain(to, operands, true, tail),
            ExprKind::If(condition, yes, no) => {
                let [otherwise, end] = self.blocks();
                let gatherer = self.gatherer(&[]);
                self.test(condition, otherwise, gatherer, Some(Charge::If));
                self.observe(Way::If(true), None);
                self.conclude(to, yes, tail, gatherer);
                self.jump(end);
                self.builder.switch_to(otherwise);
                self.observe(Way::If(false), None);
                self.conclude(to, no, tail, gatherer);
                self.go_on_at(end);
            }
            ExprKind::Match(scrutinee, cases) => self.matching(to, scrutinee, cases, expr.ty.flat(), tail),
            ExprKind::Block(statements) => {
                let (last, before) = statements.split_last().expect("blocks are not empty");
                let gatherer = if before.is_empty() { None } else { self.gatherer(&[]) };
                before.iter().for_each(|statement| self.statement(statement, gatherer));
                self.conclude(to, last, tail, gatherer);
            }
            ExprKind::Let(var, value) | ExprKind::Assign(var, value) => {
                let slot = self.variable(*var);
                self.assign(Some(slot), value, false);
                self.give(to, self.unit, self.options.is_metered.then_some(slot));
            }
            ExprKind::While(condition, body) => self.while_loop(to, condition, body),
            ExprKind::For { var, from, to: end, inclusive, step, body } => {
                self.for_loop(to, *var, [from, end], *inclusive, *step, body);
            }
            ExprKind::Return(value) => {
                let (result, pending) = (self.variable(self.function.result), self.pending.clone());
                let gatherer = self.gatherer(&pending);
                self.conclude(Some(result), value, true, gatherer);
                self.jump(self.end);
            }
            ExprKind::Assert(condition) => {
                self.contract(Contract::Assertion, std::slice::from_ref(condition), FailureKind::Assertion);
                self.give(to, self.unit, None);
            }
            ExprKind::Atomic(body) => {
                self.builder.act(Operation::Atomic { starts: true });
                self.assign(to, body, false);
                self.builder.act(Operation::Atomic { starts: false });
            }
            ExprKind::Detached { cache, body } => {
                let cache = cache.as_ref().map(|cache| self.operand(cache, false));
                self.builder.emit(None, Operation::Detach, cache);
                self.assign(to, body, false);
                self.builder.act(Operation::Attach);
            }
        }
    }

    fn operate(&mut self, to: Option<SlotId>, op: Op, operands: &[Expr], ty: cfg::Type, tail: bool) {
        let positions = operands.iter().zip(1..);
        let values: Vec<_> =
            positions.map(|(operand, next)| self.lasting(operand, operands[next..].iter())).collect();
        let members = if let Op::Construct(ctor) = op { &self.program[ctor].members[..] } else { &[] };
        // The type of a result says what arithmetic does, and a member needs its object.
        let needs_slot =
            matches!(op, Op::Negate | Op::Arithmetic(_) | Op::Math(_) | Op::Convert) || !members.is_empty();
        let to = to.or_else(|| needs_slot.then(|| self.temporary(ty)));
        let is_tail_call = tail
            && self.options.is_metered
            && op == Op::Call(self.id)
            && !self.function.attributes.keeps_frames
            && self.function.kind == FunctionKind::Plain;
        let operation = if is_tail_call { Operation::TailCall(self.id) } else { op.into() };
        // Other threads can run before an atomic step.
        let is_shared = self.shares_arrays && matches!(op, Op::ArrayGet | Op::ArraySet);
        if is_shared {
            self.builder.act(Operation::Atomic { starts: true });
        }
        self.builder.emit(to, operation, values).charge = self.metering(self.program.charge(op));
        if is_shared {
            self.builder.act(Operation::Atomic { starts: false });
        }
        for (&member, object) in members.iter().zip(to.into_iter().cycle()) {
            let value = self.temporary(self.program[member].result_type().flat());
            self.builder.emit(value, Operation::Member(member), [object.into()]);
            self.builder.emit(object, Operation::AddMember(member), [object.into(), value.into()]);
        }
    }

    /// Goes on if the condition holds.
    pub(super) fn test(
        &mut self,
        condition: &Expr,
        otherwise: BlockId,
        gatherer: Option<SlotId>,
        charge: Option<Charge>,
    ) {
        match &condition.kind {
            ExprKind::And(all) if gatherer.is_none() => {
                all.iter().for_each(|each| self.test(each, otherwise, None, None))
            }
            _ => self.scoped(|this| {
                let holds = this.operand(condition, false);
                this.gather(gatherer, holds);
                this.or_else(holds, otherwise, charge);
            }),
        }
    }

    /// An operand that is `decisive` ends it.
    fn chain(&mut self, to: Option<SlotId>, operands: &[Expr], decisive: bool, tail: bool) {
        let (value, [end]) = (self.temporary(cfg::Type::Bool), self.blocks());
        if operands.is_empty() {
            let neutral = self.literal(cfg::Type::Bool, Literal::Bool(!decisive));
            self.give(Some(value), neutral, None);
        }
        for (index, operand) in operands.iter().enumerate() {
            let earlier = Some(value).filter(|_| index > 0 && self.options.is_metered);
            self.pending.extend(earlier.filter(|_| index == 1).map(Operand::from));
            self.conclude(Some(value), operand, tail && index + 1 == operands.len(), earlier);
            if index + 1 < operands.len() {
                let [next] = self.blocks();
                self.builder.emit(
                    None,
                    Operation::Branch(if decisive { [end, next] } else { [next, end] }),
                    [value.into()],
                );
                self.builder.switch_to(next);
            }
        }
        self.go_on_at(end);
        self.builder.emit(to, Operation::Copy, [value.into()]).charge = self.metering(Charge::Operator);
    }

    fn add(&mut self, counter: SlotId, step: i32) {
        let step = self.literal(BIG, Literal::Int(step.into()));
        self.builder.emit(counter, Op::Arithmetic(Arithmetic::Add), [counter.into(), step]);
    }

    fn while_loop(&mut self, to: Option<SlotId>, condition: &Expr, body: &Expr) {
        let ([head, exit], gatherer) = (self.blocks(), self.gatherer(&[]));
        let rounds = self.options.counts_rounds.then(|| self.temporary(BIG));
        let zero = self.literal(BIG, Literal::Int(0.into()));
        self.give(rounds, zero, None);
        self.go_on_at(head);
        self.test(condition, exit, gatherer, Some(Charge::If));
        rounds.into_iter().for_each(|rounds| self.add(rounds, 1));
        self.observe(Way::While(true), rounds);
        self.statement(body, gatherer);
        self.jump(head);
        self.builder.switch_to(exit);
        self.observe(Way::While(false), None);
        self.give(to, self.unit, gatherer);
    }

    /// The counter is unbounded, since it passes the end.
    fn for_loop(
        &mut self,
        to: Option<SlotId>,
        var: VarId,
        ends: [&Expr; 2],
        inclusive: bool,
        step: i32,
        body: &Expr,
    ) {
        let [counter, end] = ends.map(|end| {
            let (slot, value) = (self.temporary(BIG), self.operand(end, false));
            self.give(Some(slot), value, None);
            self.pending.push(slot.into());
            slot
        });
        let ([head, exit], gatherer) = (self.blocks(), self.gatherer(&[counter.into(), end.into()]));
        self.go_on_at(head);
        let is_before = self.temporary(cfg::Type::Bool);
        let comparison = if inclusive { Comparison::LessOrEqual } else { Comparison::Less };
        let operands = if step > 0 { [counter, end] } else { [end, counter] };
        self.builder.emit(is_before, Op::Compare(comparison), operands.map(Operand::from));
        self.or_else(is_before.into(), exit, Some(Charge::If));
        let variable = self.variable(var);
        self.give(Some(variable), counter.into(), None);
        self.statement(body, gatherer);
        self.add(counter, step);
        self.builder.act(Operation::Jump(head)).charge = self.metering(Charge::Operator);
        self.builder.switch_to(exit);
        self.give(to, self.unit, gatherer);
    }
}
