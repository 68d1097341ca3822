//! Symbolic values, and the integers by which a relation knows them.

use std::rc::Rc;

use quod_ir::{CtorId, DataId, FunctionId, IntType, Type};
use quod_its::{Poly, Var};

use super::numbers::range_of;
use super::{Explorer, State};
use crate::guard::equal;
use crate::norms::{DEEPEST_RECORD, Norm};
use crate::relation::{Dimension, Shape, Step, input};

/// A closure that captures closures more deeply is any closure.
const DEEPEST_CLOSURE: usize = 4;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// Any value of its type.
    Unknown,
    /// A boolean is 0 or 1. A machine integer that `may_wrap` only agrees with `exact` in its own bits, which sums and
    /// products keep true.
    Int {
        exact: Poly,
        may_wrap: bool,
    },
    /// With its length.
    Array(Poly),
    Built(CtorId, Rc<[Value]>),
    Sealed(Rc<Sealed>),
    Closure(FunctionId, Rc<[Value]>),
    Supplied,
}

/// Data that is known by its sizes.
#[derive(Clone, Debug, PartialEq)]
pub struct Sealed {
    pub number: u32,
    pub data: DataId,
    pub sizes: Vec<Poly>,
    /// The position of the relation's parameter of which it is a part.
    pub origin: Option<usize>,
}

impl Value {
    pub fn int(exact: impl Into<Poly>) -> Value {
        Value::Int { exact: exact.into(), may_wrap: false }
    }

    pub fn truth(holds: bool) -> Value {
        Value::int(i64::from(holds))
    }

    pub fn shape(&self, depth: usize) -> Shape {
        match self {
            Value::Supplied => Shape::Supplied,
            Value::Closure(lambda, captured) if depth < DEEPEST_CLOSURE => {
                Shape::Closure(*lambda, captured.iter().map(|value| value.shape(depth + 1)).collect())
            }
            _ => Shape::Any,
        }
    }
}

/// Gives the variables of a new value, and lists them.
#[derive(Default)]
pub struct Maker {
    pub is_input: bool,
    pub origin: Option<usize>,
    pub made: Vec<(Var, Dimension)>,
}

impl Explorer<'_, '_> {
    pub(super) fn fresh(&mut self, state: &mut State, ty: &Type) -> Value {
        self.make(state, ty, &Shape::Any, "", 0, &mut Maker::default())
    }

    pub(super) fn parameter(
        &mut self,
        state: &mut State,
        position: usize,
        name: &str,
        ty: &Type,
        shape: &Shape,
    ) -> Value {
        let mut maker = Maker { is_input: true, origin: Some(position), made: vec![] };
        self.make(state, ty, shape, name, 0, &mut maker)
    }

    fn variable(&mut self, state: &mut State, dimension: Dimension, maker: &mut Maker) -> Var {
        let var = if maker.is_input { input(self.relation.inputs.len()) } else { self.temporary() };
        self.relation.inputs.extend(maker.is_input.then(|| dimension.clone()));
        if dimension.is_natural {
            state.push(Step::Known(var.into()));
        }
        maker.made.push((var, dimension));
        var
    }

    pub(super) fn make(
        &mut self,
        state: &mut State,
        ty: &Type,
        shape: &Shape,
        name: &str,
        depth: usize,
        maker: &mut Maker,
    ) -> Value {
        let (program, norms) = (self.program, &self.engine.norms);
        let number = |name: String, is_natural| Dimension { name, is_norm: false, is_natural };
        match (ty, shape) {
            (Type::Bool, _) => {
                let var = self.variable(state, number(name.into(), true), maker);
                state.push(Step::Known(Poly::ONE - Poly::from(var)));
                Value::int(var)
            }
            (&Type::Int(int), _) => {
                let var = self.variable(state, number(name.into(), false), maker);
                range_of(int, &var.into()).into_iter().for_each(|atom| state.push(Step::Range(atom)));
                Value::int(var)
            }
            (Type::Array(_), _) => {
                let var = self.variable(state, number(format!("{name}.length"), true), maker);
                state.push(Step::Range(range_of(IntType::I32, &var.into()).remove(1)));
                Value::Array(var.into())
            }
            (&Type::Data(data), _)
                if let Some(ctor) = norms.record(data).filter(|_| depth < DEEPEST_RECORD) =>
            {
                // A wrapper of one array has no field that its user knows.
                let is_wrapper = matches!(&program[ctor].fields[..], [only] if matches!(only.ty, Type::Array(_)))
                    && program[ctor].name.contains('.');
                let part = |field: &str| if is_wrapper { name.into() } else { format!("{name}.{field}") };
                let fields = program[ctor].fields.iter().map(|field| {
                    self.make(state, &field.ty, &Shape::Any, &part(&field.name), depth + 1, maker)
                });
                Value::Built(ctor, fields.collect())
            }
            (&Type::Data(data), _) => {
                let mut size = |&norm: &Norm| {
                    let name = if name.is_empty() { String::new() } else { norms.name(norm, data, name) };
                    let var =
                        self.variable(state, Dimension { name, is_norm: true, is_natural: true }, maker);
                    state.push(Step::Fits(var));
                    var.into()
                };
                let sizes = norms.of(data).iter().map(&mut size).collect();
                Value::Sealed(
                    Sealed { number: self.temporary().index(), data, sizes, origin: maker.origin }.into(),
                )
            }
            (_, Shape::Closure(lambda, shapes)) => {
                let function = &program[*lambda];
                let captured = function.params.iter().zip(shapes).map(|(&param, shape)| {
                    self.make(state, &function[param].ty, shape, &function[param].name, 0, maker)
                });
                Value::Closure(*lambda, captured.collect())
            }
            (_, Shape::Supplied) => Value::Supplied,
            _ => Value::Unknown,
        }
    }

    /// The integers of a value, in the order in which `make` makes them.
    pub(super) fn flatten(
        &mut self,
        state: &mut State,
        value: &Value,
        ty: &Type,
        shape: &Shape,
        depth: usize,
        flat: &mut Vec<Poly>,
    ) {
        let (program, norms) = (self.program, &self.engine.norms);
        match (ty, self.known(state, value, ty), shape) {
            (Type::Bool | Type::Int(_), value, _) => {
                flat.push(self.settle(state, &value, ty, self.function().span))
            }
            (_, Value::Array(length), _) => flat.push(length),
            (&Type::Data(data), value, _)
                if let Some(ctor) = norms.record(data).filter(|_| depth < DEEPEST_RECORD) =>
            {
                let fields = self.unfold(state, &value, ctor);
                for (value, field) in fields.iter().zip(&program[ctor].fields) {
                    self.flatten(state, value, &field.ty, &Shape::Any, depth + 1, flat);
                }
            }
            (&Type::Data(data), value, _) => {
                for &norm in norms.of(data).iter() {
                    flat.push(self.size(state, &value, ty, norm));
                }
            }
            (_, Value::Closure(lambda, captured), Shape::Closure(_, shapes)) => {
                for ((value, shape), &param) in captured.iter().zip(shapes).zip(&program[lambda].params) {
                    self.flatten(state, value, &program[lambda][param].ty, shape, 0, flat);
                }
            }
            _ => {}
        }
    }

    /// With variables in place of [`Value::Unknown`].
    pub(super) fn known(&mut self, state: &mut State, value: &Value, ty: &Type) -> Value {
        if *value == Value::Unknown { self.fresh(state, ty) } else { value.clone() }
    }

    fn size(&mut self, state: &mut State, value: &Value, ty: &Type, norm: Norm) -> Poly {
        let (program, norms) = (self.program, &self.engine.norms);
        if !matches!(ty, Type::Data(_)) {
            return Poly::ZERO;
        }
        match self.known(state, value, ty) {
            Value::Sealed(sealed) => match norms.of(sealed.data).iter().position(|&other| other == norm) {
                Some(at) => sealed.sizes[at].clone(),
                None if self.may_count(sealed.data, norm) => {
                    let some = self.temporary();
                    state.push(Step::Known(some.into()));
                    some.into()
                }
                None => Poly::ZERO,
            },
            Value::Built(ctor, fields) => {
                let (own, parts) = match norm {
                    Norm::OffSpine { .. } => (Poly::ZERO, norms.off_spine(norm, ctor)),
                    _ => {
                        let own = match norm {
                            Norm::Truths(counted, at) if counted == ctor => {
                                self.settle(state, &fields[at], &Type::Bool, self.function().span)
                            }
                            _ => i64::from(norm == Norm::Count(ctor)).into(),
                        };
                        (own, (0..fields.len()).map(|at| (at, norm)).collect())
                    }
                };
                let part = |(at, norm): (usize, Norm)| {
                    self.size(state, &fields[at], &program[ctor].fields[at].ty, norm)
                };
                own + parts.into_iter().map(part).sum::<Poly>()
            }
            _ => unreachable!("data is built or sealed"),
        }
    }

    /// A type with many optional sizes keeps only some.
    fn may_count(&self, data: DataId, norm: Norm) -> bool {
        let (Norm::Count(ctor) | Norm::Truths(ctor, _)) = norm else { return true };
        self.engine.norms.within(&Type::Data(data)).contains(&self.program[ctor].data)
    }

    /// At least the number of its nodes that have a recursive type.
    pub(super) fn nodes(&mut self, state: &mut State, value: &Value, ty: &Type) -> Poly {
        let (program, norms) = (self.program, &self.engine.norms);
        if !program.is_recursive(ty) {
            return Poly::ZERO;
        }
        match self.known(state, value, ty) {
            Value::Built(ctor, fields) => {
                let inner = fields
                    .iter()
                    .zip(&program[ctor].fields)
                    .map(|(it, field)| self.nodes(state, it, &field.ty));
                Poly::ONE + inner.sum::<Poly>()
            }
            Value::Sealed(sealed) => {
                let sizes = norms.of(sealed.data);
                sizes.iter().zip(&sealed.sizes).fold(norms.uncounted(ty).into(), |sum: Poly, size| match size
                {
                    (&Norm::Count(ctor), count) if norms.grows(ctor) => {
                        sum.plus(&norms.below(ctor).into(), count)
                    }
                    _ => sum,
                })
            }
            _ => unreachable!("data is built or sealed"),
        }
    }

    /// The constructors that it may have.
    pub(super) fn constructors(&self, state: &State, value: &Value) -> Vec<CtorId> {
        match value {
            Value::Built(ctor, _) => vec![*ctor],
            Value::Sealed(sealed) => match state.opened.iter().find(|known| known.0 == sealed.number) {
                Some((_, built)) => self.constructors(state, built),
                None => {
                    let all = self.program[sealed.data].constructors.iter().copied();
                    all.filter(|&ctor| !state.excluded.contains(&(sealed.number, ctor))).collect()
                }
            },
            _ => unreachable!("data is built or sealed"),
        }
    }

    /// The fields of a value that has this constructor.
    fn unfold(&mut self, state: &mut State, value: &Value, ctor: CtorId) -> Rc<[Value]> {
        let sealed = match value {
            Value::Built(_, fields) => return fields.clone(),
            Value::Sealed(sealed) => sealed,
            _ => unreachable!("data is built or sealed"),
        };
        if let Some((_, Value::Built(_, fields))) = state.opened.iter().find(|known| known.0 == sealed.number)
        {
            return fields.clone();
        }
        let (program, mut maker) = (self.program, Maker { origin: sealed.origin, ..Maker::default() });
        let field = |field: &quod_ir::Field| self.make(state, &field.ty, &Shape::Any, "", 0, &mut maker);
        let fields: Rc<[Value]> = program[ctor].fields.iter().map(field).collect();
        let (built, mut atoms) = (Value::Built(ctor, fields.clone()), vec![]);
        for (&norm, size) in self.engine.norms.of(sealed.data).iter().zip(&sealed.sizes) {
            atoms.extend(equal(size, &self.size(state, &built, &Type::Data(sealed.data), norm)));
        }
        state.push(Step::Test(atoms));
        state.opened.push((sealed.number, built));
        fields
    }

    /// The state in which the value has this constructor, with its fields.
    pub(super) fn open(
        &mut self,
        mut state: State,
        value: &Value,
        ctor: CtorId,
    ) -> Option<(State, Rc<[Value]>)> {
        self.constructors(&state, value).contains(&ctor).then_some(())?;
        let known = state.steps.len();
        let fields = self.unfold(&mut state, value, ctor);
        match state.steps[known..].last().map(|step| &**step) {
            Some(Step::Test(atoms)) if !state.guard.allows(atoms) => None,
            _ => Some((state, fields)),
        }
    }

    /// The states in which it has another.
    pub(super) fn exclude(&mut self, mut state: State, value: &Value, ctor: CtorId) -> Option<State> {
        let mut others = self.constructors(&state, value);
        others.retain(|&other| other != ctor);
        match (&others[..], value) {
            ([], _) => None,
            (&[only], _) => self.open(state, value, only).map(|opened| opened.0),
            (_, Value::Sealed(sealed)) => {
                state.excluded.push((sealed.number, ctor));
                Some(state)
            }
            _ => unreachable!("what is built has one constructor"),
        }
    }
}
