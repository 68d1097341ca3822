//! A loop is a relation that calls itself last. Its inputs are the variables that it uses, and its outputs those that it
//! assigns, and what it returns.

use std::collections::BTreeSet;

use quod_ir::{Charge, Expr, ExprKind, Function, Type, VarId};
use quod_its::Poly;

use super::numbers::range_of;
use super::values::Value;
use super::{Explored, Explorer, Outcomes, State, truth};
use crate::relation::{Code, Shape, Step};

const COUNTER: Type = Type::BIG;

struct Loop<'p> {
    expr: &'p Expr,
    code: Code,
    used: Vec<VarId>,
    assigned: Vec<VarId>,
    /// Of `used`, and then of the counter and the end of a `for`.
    inputs: Vec<&'p Type>,
    /// Of `assigned`, and then of whether it has returned, and what.
    outputs: Vec<&'p Type>,
}

/// A state at a loop's test, with the counter and the end of a `for`.
type Round = (State, Vec<Value>);

fn loops_of(function: &Function) -> Vec<&Expr> {
    let mut found = vec![];
    for root in function.exprs() {
        root.walk(&mut |expr| {
            found.extend(matches!(expr.kind, ExprKind::While(..) | ExprKind::For { .. }).then_some(expr))
        });
    }
    found
}

impl<'p> Explorer<'_, 'p> {
    fn outline(&self, index: usize) -> Loop<'p> {
        let (function, expr) = (self.function(), loops_of(self.function())[index]);
        let (parts, range) = match &expr.kind {
            ExprKind::While(condition, body) => (vec![condition, body], vec![]),
            ExprKind::For { body, to, .. } => (vec![body], vec![&COUNTER, &to.ty]),
            _ => unreachable!("it is a loop"),
        };
        let (mut used, mut assigned, mut bound, mut returns) =
            (BTreeSet::new(), BTreeSet::new(), BTreeSet::new(), false);
        expr.for_each_binder(&mut |var| _ = bound.insert(var));
        for part in parts {
            part.walk(&mut |expr| {
                expr.for_each_binder(&mut |var| _ = bound.insert(var));
                match expr.kind {
                    ExprKind::Var(var) => _ = used.insert(var),
                    ExprKind::Assign(var, _) => _ = (used.insert(var), assigned.insert(var)),
                    ExprKind::Return(_) => returns = true,
                    _ => {}
                }
            });
        }
        let [used, assigned] = [used, assigned].map(|all| Vec::from_iter(all.difference(&bound).copied()));
        let types = |vars: &[VarId]| Vec::from_iter(vars.iter().map(|&var| &function[var].ty));
        let returned = if returns { vec![&Type::Bool, function.result_type()] } else { vec![] };
        let (inputs, outputs) = ([types(&used), range].concat(), [types(&assigned), returned].concat());
        Loop {
            expr,
            code: Code::Loop(self.stack[self.stack.len() - 1].0, index),
            used,
            assigned,
            inputs,
            outputs,
        }
    }

    pub(super) fn enter_loop(&mut self, state: State, expr: &'p Expr) -> Explored<Outcomes> {
        let index = loops_of(self.function()).iter().position(|other| std::ptr::eq(*other, expr));
        let outline = self.outline(index.expect("it is in the function"));
        let mut rounds = vec![];
        if let ExprKind::For { from, to, .. } = &expr.kind {
            for (mut state, first) in self.evaluate(state, from)? {
                let first = Value::int(self.settle(&mut state, &first, &from.ty, from.span));
                for (mut state, end) in self.evaluate(state, to)? {
                    let end = Value::int(self.settle(&mut state, &end, &to.ty, to.span));
                    rounds.push((state, vec![first.clone(), end]));
                }
            }
        } else {
            rounds.push((state, vec![]));
        }
        let mut ended = vec![];
        if self.engine.variant.unrolls {
            for round in std::mem::take(&mut rounds) {
                rounds.extend(self.round(round, expr, &mut ended)?);
            }
        }
        for round in rounds {
            let (mut state, results) = self.rest(round, &outline);
            outline
                .assigned
                .iter()
                .zip(&results)
                .for_each(|(var, value)| state.variables[var.index()] = value.clone());
            let [has_returned, returned] = &results[outline.assigned.len()..] else {
                ended.push(state);
                continue;
            };
            for (state, holds) in truth(state, has_returned) {
                if holds { self.returns.push((state, returned.clone())) } else { ended.push(state) }
            }
        }
        Ok(ended.into_iter().map(|state| (state, Value::Unknown)).collect())
    }

    /// Calls the relation for all further rounds.
    fn rest(&mut self, (mut state, range): Round, outline: &Loop) -> (State, Vec<Value>) {
        let args: Vec<Value> =
            outline.used.iter().map(|var| state.variables[var.index()].clone()).chain(range).collect();
        let results =
            self.emit(&mut state, outline.code, &args, &outline.inputs, &outline.outputs, outline.expr.span);
        (state, results)
    }

    /// One test, and the body if it holds.
    fn round(
        &mut self,
        (mut state, range): Round,
        expr: &'p Expr,
        ended: &mut Vec<State>,
    ) -> Explored<Vec<Round>> {
        self.pay(&mut state, Charge::If);
        let mut rounds = vec![];
        match &expr.kind {
            ExprKind::While(condition, body) => {
                for (state, holds) in self.branch(state, condition)? {
                    match holds {
                        true => {
                            rounds.extend(self.evaluate(state, body)?.into_iter().map(|it| (it.0, vec![])))
                        }
                        false => ended.push(state),
                    }
                }
            }
            &ExprKind::For { var, inclusive, step, ref body, .. } => {
                let (counter, end) = (range[0].number(), range[1].number());
                let ahead = (end - counter).scaled(&i64::from(step.signum()).into())
                    - Poly::from(i64::from(!inclusive));
                ended.extend(state.clone().tested(&[ahead.complement()]));
                let Some(mut state) = state.tested(&[ahead]) else { return Ok(rounds) };
                // It lies between the two ends.
                if let Type::Int(int) = self.function()[var].ty {
                    range_of(int, counter).into_iter().for_each(|atom| state.push(Step::Range(atom)));
                }
                state.variables[var.index()] = range[0].clone();
                for (mut state, _) in self.evaluate(state, body)? {
                    self.pay(&mut state, Charge::Operator);
                    rounds
                        .push((state, vec![Value::int(counter + &i64::from(step).into()), range[1].clone()]));
                }
            }
            _ => unreachable!("it is a loop"),
        }
        Ok(rounds)
    }

    pub(super) fn loop_relation(&mut self, mut state: State, index: usize, shapes: &[Shape]) -> Explored<()> {
        let outline = self.outline(index);
        self.relation.span = outline.expr.span;
        let counts = self.declare_outputs(&state, &outline.outputs);
        let mut range = vec![];
        for (position, (ty, shape)) in outline.inputs.iter().zip(shapes).enumerate() {
            let first = self.relation.inputs.len();
            let value = self.parameter(&mut state, position, "", ty, shape);
            let Some(var) = outline.used.get(position) else {
                range.push(value);
                continue;
            };
            state.variables[var.index()] = value;
            if let Some(at) = outline.assigned.iter().position(|other| other == var) {
                self.relation
                    .carried
                    .extend((first..).zip(counts[..at].iter().sum::<usize>()..).take(counts[at]));
            }
        }
        let mut ended = vec![];
        let rounds = self.round((state, range), outline.expr, &mut ended)?;
        let mut ends: Vec<_> = rounds.into_iter().map(|round| self.rest(round, &outline)).collect();
        let ended = ended.into_iter().map(|state| (state, false, Value::Unknown));
        for (state, has_returned, value) in
            ended.chain(std::mem::take(&mut self.returns).into_iter().map(|it| (it.0, true, it.1)))
        {
            let last = outline.assigned.iter().map(|var| state.variables[var.index()].clone());
            let values = last.chain([Value::truth(has_returned), value]).collect();
            ends.push((state, values));
        }
        for (mut state, values) in ends {
            let mut outputs = vec![];
            for (value, ty) in values.iter().zip(&outline.outputs) {
                self.flatten(&mut state, value, ty, &Shape::Any, 0, &mut outputs);
            }
            self.finish(&state, Some(outputs));
        }
        Ok(())
    }
}
