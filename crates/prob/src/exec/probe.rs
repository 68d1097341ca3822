//! Evaluates the entry's `require` on an input that is only partly chosen, in three-valued logic.
//!
//! A run takes conjuncts in order, so `a(t) && b(t)` would list every shape that passes `a`. Here a false `b` counts
//! while `a` is still unknown, as in Lazy SmallCheck's parallel conjunction (Runciman, Naylor and Lindblad, 2008).
//! If `a` would have failed instead, the input does not meet `require` either.

use quod_ir::{Comparison, Expr, ExprKind, FunctionKind, Math, Op, Pattern, Tag};

use crate::code::literal;
use crate::model::Model;
use crate::state::{Hole, Machine};
use crate::value::Value;

const MOST_STEPS: usize = 20_000;

/// Whether `require` is false however the input is completed, and the steps it took to tell.
pub(super) fn refutes(model: &Model, machine: &Machine) -> (bool, usize) {
    let entry = &model.tree()[model.entry];
    let mut probe = Probe { model, machine, slots: vec![None; entry.variables.len()], steps: 0 };
    crate::sequences::plain_parameters(entry, &model.sequences)
        .zip(&machine.inputs.args)
        .for_each(|(param, arg)| probe.slots[param.index()] = Some(arg.clone()));
    let refuted = probe.chain(&entry.requires, false, 0) == Some(false);
    (refuted, probe.steps)
}

struct Probe<'a> {
    model: &'a Model<'a>,
    machine: &'a Machine,
    slots: Vec<Option<Value>>,
    steps: usize,
}

impl Probe<'_> {
    fn known(&self, value: &Value) -> Option<Value> {
        match value {
            Value::Hole(hole) => match &self.machine.inputs.holes[*hole] {
                Hole::Filled(value) => Some(value.clone()),
                Hole::Open { .. } => None,
            },
            _ => Some(value.clone()),
        }
    }

    fn chain(&mut self, operands: &[Expr], decisive: bool, base: usize) -> Option<bool> {
        let mut result = Some(!decisive);
        for operand in operands {
            match self.eval(operand, base) {
                Some(Value::Bool(value)) if value == decisive => return Some(decisive),
                Some(_) => {}
                None => result = None,
            }
        }
        result
    }

    /// `None` if it is not known yet.
    fn eval(&mut self, expr: &Expr, base: usize) -> Option<Value> {
        self.steps += 1;
        if self.steps > MOST_STEPS {
            return None;
        }
        match &expr.kind {
            ExprKind::Literal(value) => Some(literal(value)),
            ExprKind::Var(variable) => self.known(self.slots[base + variable.index()].as_ref()?),
            ExprKind::And(operands) => self.chain(operands, false, base).map(Value::Bool),
            ExprKind::Or(operands) => self.chain(operands, true, base).map(Value::Bool),
            ExprKind::If(condition, yes, no) => {
                let branch = if self.eval(condition, base)?.is_true() { yes } else { no };
                self.eval(branch, base)
            }
            ExprKind::Block(statements) => {
                statements.iter().fold(None, |_, statement| self.eval(statement, base))
            }
            ExprKind::Let(variable, value) => {
                self.slots[base + variable.index()] = self.eval(value, base);
                None
            }
            ExprKind::Match(scrutinee, cases) => {
                let value = self.eval(scrutinee, base);
                for case in cases {
                    if self.matches(&case.pattern, &value, base)?
                        && case
                            .guard
                            .as_ref()
                            .map_or(Some(Value::Bool(true)), |guard| self.eval(guard, base))?
                            .is_true()
                    {
                        return self.eval(&case.body, base);
                    }
                }
                None
            }
            ExprKind::Op(op, operands) => self.operate(*op, operands, expr, base),
            _ => None,
        }
    }

    fn operate(&mut self, op: Op, operands: &[Expr], expr: &Expr, base: usize) -> Option<Value> {
        let program = self.model.tree();
        if let Op::Call(id) = op {
            let function = &program[id];
            if !self.model.is_functional[id.index()] || function.kind != FunctionKind::Plain {
                return None;
            }
            let callee = self.slots.len();
            self.slots.resize(callee + function.variables.len(), None);
            for (param, operand) in function.params.iter().zip(operands) {
                self.slots[callee + param.index()] = self.eval(operand, base);
            }
            let result = self.eval(function.body.as_ref()?, callee);
            self.slots.truncate(callee);
            return result;
        }
        match (op, operands) {
            (Op::Global(global), _) => self.machine.globals[global.index()].clone(),
            (Op::Construct(ctor), []) => Some(Value::object(Tag::Constructor(ctor), vec![])),
            (Op::Field(ctor, index), [object]) => match self.eval(object, base)? {
                Value::Object(object) if object.tag == Tag::Constructor(ctor) => {
                    self.known(&object.fields[index])
                }
                _ => None,
            },
            (Op::Math(Math::Abs), [only]) => match self.eval(only, base)? {
                Value::Int(value) if value.bits() < 32 => Some(Value::Int(value.abs())),
                _ => None,
            },
            (_, [only]) => super::data::quickly(
                op,
                &[&self.eval(only, base)?],
                expr.ty.flat(),
                self.model.is_real,
                false,
            ),
            (_, [left, right]) => match (op, [self.eval(left, base)?, self.eval(right, base)?]) {
                (
                    Op::Compare(test @ (Comparison::Equal | Comparison::NotEqual)),
                    [Value::Object(a), Value::Object(b)],
                ) => {
                    let is_settled = a.tag != b.tag || a.fields.is_empty();
                    is_settled.then(|| Value::Bool((a.tag == b.tag) == (test == Comparison::Equal)))
                }
                (_, both) => {
                    super::data::quickly(op, &both.each_ref(), expr.ty.flat(), self.model.is_real, false)
                }
            },
            _ => None,
        }
    }

    fn matches(&mut self, pattern: &Pattern, value: &Option<Value>, base: usize) -> Option<bool> {
        match (pattern, value) {
            (Pattern::Any, _) => Some(true),
            (Pattern::Bind(variable, inner), _) => {
                self.slots[base + variable.index()] = value.clone();
                self.matches(inner, value, base)
            }
            (Pattern::Literal(expected), Some(value @ (Value::Bool(_) | Value::Int(_)))) => {
                Some(literal(expected) == *value)
            }
            (Pattern::Constructor(ctor, parts), Some(Value::Object(object))) => {
                if object.tag != Tag::Constructor(*ctor) {
                    return Some(false);
                }
                let mut result = Some(true);
                for (part, field) in
                    parts.iter().zip(&object.fields).filter(|(part, _)| !matches!(part, Pattern::Any))
                {
                    match self.matches(part, &self.known(field), base) {
                        Some(false) => return Some(false),
                        Some(true) => {}
                        None => result = None,
                    }
                }
                result
            }
            _ => None,
        }
    }
}
