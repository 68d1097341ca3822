//! A `match` tries its cases in order, and each pattern from left to right.

use quod_cfg::{self as cfg, BlockId, FailureKind, Operand, Operation, SlotId, Way};

use super::Lowerer;
use crate::{Case, Charge, Comparison, Expr, Op, Pattern, Tag};

impl Lowerer<'_> {
    pub(super) fn matching(
        &mut self,
        to: Option<SlotId>,
        scrutinee: &Expr,
        cases: &[Case],
        ty: cfg::Type,
        tail: bool,
    ) {
        let subject = self.lasting(scrutinee, cases.iter().filter_map(|case| case.guard.as_ref()));
        let ([end], gatherer) = (self.blocks(), self.gatherer(&[subject]));
        let value = if gatherer.is_some() { Some(self.temporary(ty)) } else { to };
        for (index, case) in cases.iter().enumerate() {
            let [miss] = self.blocks();
            self.scoped(|this| this.pattern(subject, &case.pattern, miss));
            case.guard.iter().for_each(|guard| self.test(guard, miss, gatherer, None));
            self.observe(Way::Case(index), None);
            self.conclude(value, &case.body, tail, gatherer);
            self.jump(end);
            self.builder.switch_to(miss);
        }
        self.builder.act(Operation::Fail(FailureKind::NoCase));
        self.builder.switch_to(end);
        if gatherer.is_some() {
            self.builder.emit(to, Operation::Copy, value.map(Operand::from)).charge = Some(Charge::Match);
        }
    }

    /// Goes on if it matches.
    fn pattern(&mut self, subject: Operand, pattern: &Pattern, miss: BlockId) {
        let (program, mut charge) = (self.program, Some(Charge::PatternTest));
        let (test, literal, types): (Operation, _, Vec<_>) = match pattern {
            Pattern::Any => return,
            Pattern::Bind(var, inner) => {
                let slot = self.variable(*var);
                self.give(Some(slot), subject, None);
                return self.pattern(subject, inner, miss);
            }
            Pattern::Either(choices) => {
                let [hit] = self.blocks();
                for choice in choices {
                    let [next] = self.blocks();
                    self.pattern(subject, choice, next);
                    self.jump(hit);
                    self.builder.switch_to(next);
                }
                self.jump(miss);
                return self.builder.switch_to(hit);
            }
            Pattern::Literal(literal) => {
                let literal = self.literal(self.builder.function.type_of(subject), literal.clone());
                (Op::Compare(Comparison::Equal).into(), Some(literal), vec![])
            }
            &Pattern::Constructor(ctor, _) => {
                charge = charge.filter(|_| program[program[ctor].data].constructors.len() > 1);
                let types = program[ctor].fields.iter().map(|field| field.ty.flat());
                (Operation::HasTag(Tag::Constructor(ctor)), None, types.collect())
            }
            &Pattern::Closure(lambda, _) => {
                let types = program[lambda].params.iter().map(|&param| program[lambda][param].ty.flat());
                (Operation::HasTag(Tag::Closure(lambda)), None, types.collect())
            }
        };
        let holds = self.temporary(cfg::Type::Bool);
        self.builder.emit(holds, test, [subject].into_iter().chain(literal));
        self.or_else(holds.into(), miss, charge);
        for (index, (part, ty)) in pattern.parts().iter().zip(types).enumerate() {
            let (field, rest) = match part {
                Pattern::Any => continue,
                Pattern::Bind(var, inner) => (self.variable(*var), &**inner),
                _ => (self.temporary(ty), part),
            };
            self.pay(Charge::Field);
            self.builder.emit(field, Operation::Part(index), [subject]);
            self.pattern(field.into(), rest, miss);
        }
    }
}
