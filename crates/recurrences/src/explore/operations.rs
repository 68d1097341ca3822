//! The strict operations, each at its charge.

use quod_ir::{Charge, Comparison, CtorId, Effect, Expr, ExprKind, FunctionKind, GlobalId, Math, Op, Type};
use quod_its::Poly;

use super::values::Value;
use super::{Explored, Explorer, Outcomes, State, truth, unsupported};

fn as_values(ways: Vec<(State, bool)>, is_negated: bool) -> Outcomes {
    ways.into_iter().map(|(state, holds)| (state, Value::truth(holds != is_negated))).collect()
}

impl<'p> Explorer<'_, 'p> {
    pub(super) fn operate(
        &mut self,
        mut state: State,
        op: Op,
        values: Vec<Value>,
        operands: &'p [Expr],
        expr: &'p Expr,
    ) -> Explored<Outcomes> {
        let (program, ty, span) = (self.program, &expr.ty, expr.span);
        program.charge(op).into_iter().for_each(|charge| self.pay(&mut state, charge));
        let is_integer = matches!(ty, Type::Int(_));
        let outcome = match op {
            Op::Not => return Ok(as_values(truth(state, &values[0]), true)),
            Op::Negate if is_integer => self.negate(state, &values[0], ty),
            Op::Arithmetic(op) => self.arithmetic(state, op, &values, ty, span),
            Op::Math(math @ (Math::Abs | Math::Min | Math::Max)) if is_integer => {
                self.extremum(state, math, &values, ty, span)
            }
            Op::Convert if is_integer && matches!(operands[0].ty, Type::Int(_)) => {
                self.convert(state, &values[0], [&operands[0].ty, ty], span)
            }
            Op::Compare(comparison) => {
                return Ok(match &operands[0].ty {
                    ty @ (Type::Int(_) | Type::Bool) => {
                        as_values(self.compare(state, comparison, [&values[0], &values[1]], ty, span), false)
                    }
                    ty @ Type::Data(_) => {
                        self.equality(state, &values, ty, comparison == Comparison::NotEqual)
                    }
                    _ => vec![(state, Value::Unknown)],
                });
            }
            Op::Construct(ctor) => return self.construct(state, ctor, values, expr),
            Op::Field(ctor, index) => {
                let object = self.known(&mut state, &values[0], &operands[0].ty);
                self.exclude(state.clone(), &object, ctor).iter().for_each(|failure| self.stop(failure));
                self.open(state, &object, ctor).map(|(state, fields)| (state, fields[index].clone()))
            }
            Op::Call(callee) if program[callee].kind == FunctionKind::Member => self.any(state, ty),
            Op::Call(callee) => return self.call(state, callee, values, Some(operands), span),
            Op::Closure(lambda) => Some((state, Value::Closure(lambda, values.into()))),
            Op::Apply => return self.apply(state, values, &operands[0].ty, expr),
            Op::Global(global) => return self.global(state, global),
            Op::ArrayOf | Op::ArrayFill => {
                let length = match op {
                    Op::ArrayOf => Poly::from(values.len() as i64),
                    _ => self.settle(&mut state, &values[0], &Type::I32, span),
                };
                self.check(state, std::slice::from_ref(&length)).map(|mut state| {
                    self.pay_times(&mut state, Charge::Field, &length);
                    (state, Value::Array(length))
                })
            }
            Op::ArrayLength => {
                let length = self.length(&mut state, &values[0], &operands[0].ty);
                Some((state, Value::int(length)))
            }
            Op::ArrayGet | Op::ArraySet => {
                let length = self.length(&mut state, &values[0], &operands[0].ty);
                let index = self.settle(&mut state, &values[1], &Type::I32, span);
                let in_range = [length - &index - Poly::ONE, index];
                self.check(state, &in_range).and_then(|state| self.any(state, ty))
            }
            Op::Throw => {
                self.stop(&state);
                None
            }
            Op::Effect(
                Effect::Nondet | Effect::Flip | Effect::Assume | Effect::NondetInt | Effect::UniformInt,
            ) if !self.engine.variant.is_strict => self.any(state, ty),
            Op::Convert if is_integer && self.engine.variant.is_strict => {
                return unsupported(span, "this conversion");
            }
            Op::Negate
            | Op::Math(_)
            | Op::Convert
            | Op::Same
            | Op::IsClosure(_)
            | Op::SetGlobal(_)
            | Op::Tick => self.any(state, ty),
            Op::Effect(_) => return unsupported(span, "a task or a random draw"),
            _ => return unsupported(span, "this operation"),
        };
        Ok(outcome.into_iter().collect())
    }

    pub(super) fn any(&mut self, mut state: State, ty: &Type) -> Option<(State, Value)> {
        let value = self.fresh(&mut state, ty);
        Some((state, value))
    }

    fn length(&mut self, state: &mut State, array: &Value, ty: &Type) -> Poly {
        match self.known(state, array, ty) {
            Value::Array(length) => length,
            _ => unreachable!("it is an array"),
        }
    }

    /// It compares no more pairs than either side has nodes. Only a test for a bare constructor is followed.
    fn equality(&mut self, mut state: State, values: &[Value], ty: &Type, is_negated: bool) -> Outcomes {
        let sides = [0, 1].map(|at| self.known(&mut state, &values[at], ty));
        if self.program.is_recursive(ty) {
            let [left, right] = sides.each_ref().map(|side| self.nodes(&mut state, side, ty));
            let fewer =
                if right.as_constant().is_some() && left.as_constant().is_none() { right } else { left };
            self.pay_times(&mut state, Charge::Equality, &(fewer - Poly::ONE));
        }
        match &sides {
            [Value::Built(ctor, fields), other] | [other, Value::Built(ctor, fields)]
                if fields.is_empty() =>
            {
                let differs = self.exclude(state.clone(), other, *ctor).map(|state| (state, false));
                let agrees = self.open(state, other, *ctor).map(|opened| (opened.0, true));
                as_values(agrees.into_iter().chain(differs).collect(), is_negated)
            }
            _ => vec![(state, Value::Unknown)],
        }
    }

    fn construct(
        &mut self,
        state: State,
        ctor: CtorId,
        fields: Vec<Value>,
        expr: &Expr,
    ) -> Explored<Outcomes> {
        let (constructor, object) = (&self.program[ctor], Value::Built(ctor, fields.into()));
        let mut states = vec![state];
        // Those of a singleton are free.
        for &member in
            constructor.members.iter().filter(|_| !constructor.singleton || self.engine.variant.is_strict)
        {
            for state in std::mem::take(&mut states) {
                states.extend(
                    self.call(state, member, vec![object.clone()], None, expr.span)?
                        .into_iter()
                        .map(|it| it.0),
                );
            }
        }
        Ok(states.into_iter().map(|state| (state, object.clone())).collect())
    }

    /// Its initialiser is free, and is followed if it is a constant.
    fn global(&mut self, state: State, id: GlobalId) -> Explored<Outcomes> {
        let global = &self.program[id];
        let varies = |part: &Expr| match part.kind {
            ExprKind::Literal(_) => false,
            ExprKind::Op(Op::Construct(ctor), _) => !self.program[ctor].members.is_empty(),
            ExprKind::Op(op, _) => {
                !matches!(op, Op::Arithmetic(_) | Op::Negate | Op::Convert | Op::ArrayOf | Op::ArrayFill)
            }
            _ => true,
        };
        match &self.program[global.initialiser].body {
            Some(body) if !global.mutable && !body.contains(varies) => {
                let was_free = std::mem::replace(&mut self.is_free, true);
                let outcomes = self.evaluate(state, body);
                self.is_free = was_free;
                outcomes
            }
            _ => Ok(self.any(state, &global.ty).into_iter().collect()),
        }
    }
}
