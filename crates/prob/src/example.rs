//! Turns a path's history into concrete inputs and draws for the interpreter to replay.

use std::sync::Arc;

use fastrand::Rng;
use quod_count::sampled::Precision;
use quod_ir::{Tag, Type};
use rustc_hash::FxHashMap;

use crate::model::Model;
use crate::replay::{Script, Step};
use crate::space::{Point, Solver};
use crate::state::{Event, Hole, State};
use crate::value::Value;

pub fn script(model: &Model, solver: &mut Solver, state: &State) -> Option<Script> {
    let mut random = Rng::with_seed(0);
    let free = Some(Arc::new(state.space.unconstrained(|_| true))).filter(|free| !free.variables.is_empty());
    let last: Vec<_> = state
        .space
        .factors
        .iter()
        .chain(&free)
        .map(|factor| solver.witness(factor, &mut random))
        .collect::<Option<_>>()?;
    let mut retired = state
        .retired()
        .map(|factor| solver.witness(factor, &mut random))
        .collect::<Option<Vec<_>>>()?
        .into_iter();
    // Backwards, since a variable's number may have been used again after it was retired.
    let (mut point, mut script) = (Point::new(&solver.terms, Precision::Quick), Script::default());
    let mut inputs = Inputs { model, holes: &state.machine.inputs.holes, filled: FxHashMap::default() };
    point.assign(last.into_iter().flatten());
    for event in state.history() {
        match event {
            Event::Introduced(..) => {}
            Event::Retired(_) => point.assign(retired.next()?),
            Event::Assigned(values) => point.assign(values.iter().copied()),
            Event::Filled(hole, value) => {
                _ = inputs.filled.insert(*hole, inputs.concrete(&point.value(value)))
            }
            Event::Arguments(args) => {
                script.args = args.iter().map(|arg| inputs.concrete(&point.value(arg))).collect()
            }
            Event::Drawn(value) => script.steps.push(Step::Drawn(inputs.concrete(&point.value(value)))),
            Event::Picked(index) => script.steps.push(Step::Picked(*index)),
            Event::Switched(buffer, task) => script.steps.push(Step::Switched(*buffer, *task)),
        }
    }
    script.steps.reverse();
    Some(script)
}

struct Inputs<'a> {
    model: &'a Model<'a>,
    holes: &'a [Hole],
    filled: FxHashMap<usize, quod_ir::Value>,
}

impl Inputs<'_> {
    fn concrete(&self, value: &Value) -> quod_ir::Value {
        match value {
            Value::Bool(value) => quod_ir::Value::Bool(*value),
            Value::Int(value) => quod_ir::Value::Int(value.big()),
            Value::Object(object) if let Tag::Constructor(ctor) = object.tag => quod_ir::Value::construct(
                ctor,
                object.fields.iter().map(|field| self.concrete(field)).collect(),
            ),
            Value::Hole(hole) => match self.holes[*hole] {
                Hole::Open { kind, .. } => self.smallest(kind),
                Hole::Filled(_) => self.filled[hole].clone(),
            },
            _ => value.as_float().map_or(quod_ir::Value::Unit, quod_ir::Value::float),
        }
    }

    /// Any value will do for a part that the run never looked at.
    fn smallest(&self, kind: usize) -> quod_ir::Value {
        let kind = &self.model.shape_counts.kinds[kind];
        match (kind.smallest().and_then(|shape| Some((shape.ctor?, &shape.fields))), &kind.ty) {
            (Some((ctor, fields)), _) => {
                quod_ir::Value::construct(ctor, fields.iter().map(|&field| self.smallest(field)).collect())
            }
            (_, Type::Bool) => quod_ir::Value::Bool(false),
            (_, Type::Int(_)) => quod_ir::Value::int(0),
            (_, Type::Float(_)) => quod_ir::Value::float(0.0),
            _ => quod_ir::Value::Unit,
        }
    }
}
