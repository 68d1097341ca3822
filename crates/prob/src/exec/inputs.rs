//! The entry's parameters. As in Korat (Boyapati, Khurshid and Marinov, 2002), a part of a data structure is chosen
//! when it is first read, so the invariant prunes all that it has not looked at in one go. Numbers stay symbolic.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use quod_count::sampled::{Atom, Comparison, Linear, Node, Term};
use quod_ir::{Tag, Type};
use quod_math::{Int, Rational};

use super::{Executor, Mode, Pause, Step, probe};
use crate::sequences::values_of;
use crate::space::{Domain, Split};
use crate::state::{Event, Hole, Outcome, Stage};
use crate::value::Value;

const UNBOUNDED: &str =
    "`require` must bound each `Double` and `Float` within 1e38, and each `BigInt` within 4e18";

/// A real parameter starts uniform within twice this, and `require` must keep it within this.
fn real_limit() -> Rational {
    Int::from(2).pow(127).rational()
}

impl Executor<'_> {
    pub(super) fn inputs(&mut self) -> Step<Vec<Value>> {
        let parameters = &self.model.shape_counts.parameters;
        let args: Vec<Value> = match self.scripted_arguments() {
            Some(args) => args,
            None => parameters
                .iter()
                .enumerate()
                .map(|(at, &(kind, _))| self.input(kind, at))
                .collect::<Step<_>>()?,
        };
        self.record(|| Event::Arguments(args.clone()));
        let inputs = Arc::make_mut(&mut self.state.machine.inputs);
        (inputs.args, inputs.nodes_left) =
            (args.clone(), parameters.iter().map(|&(_, nodes)| nodes).collect());
        self.state.machine.stage = Stage::Require;
        Ok(args)
    }

    fn input(&mut self, kind: usize, parameter: usize) -> Step<Value> {
        Ok(match self.model.shape_counts.kinds[kind].ty {
            Type::Unit => Value::Unit,
            ref ty @ Type::Int(_) if let Some([least, greatest]) = values_of(ty) => {
                self.fresh(Domain::Integers(least, greatest))?
            }
            ref ty @ (Type::Int(_) | Type::Float(_)) => {
                let limit = real_limit() * Rational::from(2);
                let is_integer = matches!(ty, Type::Int(_));
                let value = self.fresh(if is_integer {
                    Domain::Integers(i64::MIN, i64::MAX)
                } else {
                    Domain::Uniform(-&limit, limit)
                })?;
                Arc::make_mut(&mut self.state.machine.inputs).to_be_bounded.push(value.clone());
                value
            }
            _ => {
                let holes = &mut Arc::make_mut(&mut self.state.machine.inputs).holes;
                holes.push(Hole::Open { kind, parameter });
                Value::Hole(holes.len() - 1)
            }
        })
    }

    #[inline]
    pub(super) fn filled(&mut self, value: Value) -> Step<Value> {
        if let Value::Hole(hole) = value { self.fill(hole) } else { Ok(value) }
    }

    fn fill(&mut self, hole: usize) -> Step<Value> {
        let (inputs, model) = (&self.state.machine.inputs, self.model);
        let (kind, parameter) = match inputs.holes[hole] {
            Hole::Filled(ref value) => return Ok(value.clone()),
            Hole::Open { kind, parameter } => (kind, parameter),
        };
        let others = inputs.holes.iter().enumerate().filter_map(|(at, other)| match *other {
            Hole::Open { kind, parameter: owner } if owner == parameter && at != hole => Some(kind),
            _ => None,
        });
        let index = self.pick(&model.shape_counts.chances(kind, others, inputs.nodes_left[parameter]));
        let shape = &model.shape_counts.kinds[kind].shapes[index];
        let value = match shape.ctor {
            None => Value::Bool(index == 1),
            Some(ctor) => Value::object(
                Tag::Constructor(ctor),
                shape.fields.iter().map(|&field| self.input(field, parameter)).collect::<Step<_>>()?,
            ),
        };
        let inputs = Arc::make_mut(&mut self.state.machine.inputs);
        inputs.nodes_left[parameter] -= shape.nodes;
        inputs.holes[hole] = Hole::Filled(value.clone());
        if self.state.machine.stage == Stage::Require && model.has_pure_require {
            let (refuted, steps) = probe::refutes(model, &self.state.machine);
            if let Mode::Symbolic(solver) = &mut self.mode {
                solver.charge(2 * steps);
            }
            if refuted {
                return Err(Pause::Ended(Outcome::Rejected).into());
            }
        }
        self.record(|| Event::Filled(hole, value.clone()));
        Ok(value)
    }

    /// `require` tests a sum of these terms. While an input is still wide, only its comparison with a moderate constant
    /// is sure to allow nothing beyond the range that the input started with.
    pub(super) fn watch_inputs(&mut self, terms: &[Term], threshold: impl FnOnce() -> Rational) {
        let (Mode::Symbolic(solver), Stage::Require) = (&self.mode, self.state.machine.stage) else { return };
        let mask = terms.iter().fold(0, |mask, &term| mask | solver.terms.mask(term));
        let mut read =
            self.state.machine.inputs.to_be_bounded.iter().filter(|value| value.mask() & mask != 0);
        let limit_if_wide = |value: &Value| {
            let (ends, limit) = match value {
                Value::Real(real) => (solver.real_bounds(&self.state.space, &real.form), real_limit()),
                _ => (
                    self.range(&super::integers::form(value)).map(|end| Some(end.rational())),
                    Rational::from(1i64 << 62),
                ),
            };
            let is_within = |end: &Rational| (-&limit..=limit.clone()).contains(end);
            (!ends.iter().all(|end| end.as_ref().is_some_and(is_within))).then_some(limit)
        };
        if let Some(limit) = read.find_map(limit_if_wide) {
            let is_alone = matches!(terms, &[term] if matches!(solver.terms[term], Node::Variable { .. }));
            if !is_alone || !(-&limit..limit).contains(&threshold()) {
                self.model.may_cut_inputs.store(true, Ordering::Relaxed);
            }
        }
    }

    /// `require` has held. Checks that it left a set on which "uniform" has a meaning.
    pub(super) fn accept(&mut self) -> Step {
        let (inputs, kinds) = (self.state.machine.inputs.clone(), &self.model.shape_counts.kinds);
        let mut bounded = !inputs
            .holes
            .iter()
            .any(|hole| matches!(*hole, Hole::Open { kind, .. } if kinds[kind].is_unbounded));
        for value in inputs.to_be_bounded.iter().filter(|value| value.mask() != 0) {
            for sign in [1i64, -1] {
                let (sum, limit) = match value {
                    Value::Real(real) => (
                        Node::RealSum(real.form.clone()),
                        Node::RealSum(Linear::constant(real_limit() * Rational::from(sign))),
                    ),
                    _ => (
                        Node::IntegerSum(super::integers::form(value)),
                        Node::IntegerSum(Linear::constant(Int::from(sign << 62))),
                    ),
                };
                let [left, right] = [sum, limit].map(|node| self.solver().terms.add(node));
                let beyond = Atom { left, comparison: Comparison::AtMost, right, holds: sign < 0 };
                bounded &= matches!(self.split(beyond)?, Split::Always(false));
            }
        }
        if !bounded {
            self.solver_notes_bad_input();
            return Err(self.lost(UNBOUNDED));
        }
        let inputs = Arc::make_mut(&mut self.state.machine.inputs);
        (inputs.args, inputs.to_be_bounded) = (vec![], vec![]);
        self.state.machine.stage = Stage::Body;
        Ok(())
    }

    fn solver_notes_bad_input(&mut self) {
        if let Mode::Symbolic(solver) = &mut self.mode {
            solver.bad_input = Some(UNBOUNDED);
        }
    }
}
