//! Random inputs of a given size, and smaller versions of an input.

use fastrand::Rng;
use quod_ir::{Cache, CtorId, FunctionId, IntType, Object, Tag, Type, Value};
use quod_math::Integer;

use crate::subject::Subject;

/// The interpreter numbers the objects that it makes from 1, so inputs start well above.
pub const FIRST_INPUT_IDENTITY: u64 = 1 << 48;

/// The type of a field, and the constructors that it is narrowed to.
type Slot<'p> = (&'p Type, Option<&'p [CtorId]>);

#[derive(Clone, Default)]
pub struct Input {
    pub args: Vec<Value>,
    pub cache: Cache,
    /// Those that the arguments hold.
    pub arrays: Vec<Vec<Value>>,
}

/// How the integers inside one input relate. The costliest inputs are often the sorted ones.
#[derive(Clone, Copy, PartialEq)]
enum Numbers {
    Random,
    Rising,
    Falling,
    Constant,
}

pub struct Generator<'a> {
    subject: &'a Subject<'a>,
    pub rng: Rng,
    numbers: Numbers,
    /// Recursive data grows on one side only, if this is set: 0 for the first, 1 for the last.
    lopsided: Option<usize>,
    counter: i64,
    identities: u64,
    arrays: Vec<Vec<Value>>,
    /// A parameter that is a closure gets one from outside the program.
    pub supplies_closures: bool,
}

impl<'a> Generator<'a> {
    pub fn new(subject: &'a Subject<'a>) -> Self {
        Generator {
            subject,
            rng: Rng::with_seed(1),
            numbers: Numbers::Random,
            lopsided: None,
            counter: 0,
            identities: 0,
            arrays: vec![],
            supplies_closures: false,
        }
    }

    /// With no array in them.
    pub fn arguments(&mut self, function: FunctionId, size: usize) -> Option<Vec<Value>> {
        self.input(function, size).filter(|input| input.arrays.is_empty()).map(|input| input.args)
    }

    /// `None` if a parameter's type has no small value.
    pub fn input(&mut self, function: FunctionId, size: usize) -> Option<Input> {
        self.arrays.clear();
        let function = &self.subject.program[function];
        self.numbers = self.rng.choice([
            Numbers::Random,
            Numbers::Random,
            Numbers::Rising,
            Numbers::Falling,
            Numbers::Constant,
        ])?;
        self.lopsided = self.rng.choice([None, None, Some(0), Some(1)])?;
        self.counter = 0;
        let argument = |&param| {
            let own_size = if self.rng.bool() { size } else { self.rng.usize(..=size) };
            match &function[param].ty {
                Type::Int(_) => {
                    Some(Value::int(own_size as i64 * if self.rng.usize(..6) == 0 { -1 } else { 1 }))
                }
                Type::Function(_) if self.supplies_closures => Some(Object::value(Tag::Outside, vec![], 0)),
                ty => self.value(ty, function[param].narrowed.as_deref(), own_size, 0),
            }
        };
        let args = function.params.iter().map(argument).collect::<Option<_>>()?;
        Some(Input { args, arrays: std::mem::take(&mut self.arrays), ..Input::default() })
    }

    /// Has about `size` nodes with recursive fields.
    pub fn value(
        &mut self,
        ty: &Type,
        narrowed: Option<&[CtorId]>,
        size: usize,
        idle_depth: usize,
    ) -> Option<Value> {
        const MAX_DEPTH_AT_SIZE_0: usize = 12;
        const MAX_ROW: usize = 8;
        let program = &self.subject.program;
        let shapes: Vec<(Tag, Vec<Slot>)> = match ty {
            Type::Unit => return Some(Value::Unit),
            Type::Bool => return Some(Value::Bool(self.rng.bool())),
            Type::Int(_) => return Some(Value::int(self.number())),
            Type::Opaque(_) => return Some(Value::Name(self.number().unsigned_abs())),
            Type::Float(_) => return Some(Value::float(self.number() as f64)),
            Type::Array(element) => {
                let inner = if matches!(**element, Type::Array(_)) { size.min(MAX_ROW) } else { 1 };
                let elements = (0..size)
                    .map(|_| self.value(element, None, inner, idle_depth + 1))
                    .collect::<Option<_>>()?;
                self.arrays.push(elements);
                return Some(Value::Array(self.arrays.len() - 1));
            }
            Type::Cache => return Some(Value::Cache(Default::default())),
            &Type::Data(data) => {
                let fields = |ctor: CtorId| {
                    program[ctor].fields.iter().map(|field| (&field.ty, field.narrowed.as_deref())).collect()
                };
                narrowed
                    .unwrap_or(&program[data].constructors)
                    .iter()
                    .map(|&ctor| (Tag::Constructor(ctor), fields(ctor)))
                    .collect()
            }
            _ => {
                let captured = |id: FunctionId| {
                    program[id].params[..program[id].captured()]
                        .iter()
                        .map(|&var| (&program[id][var].ty, None))
                        .collect()
                };
                self.subject.graph.targets(ty).iter().map(|&id| (Tag::Closure(id), captured(id))).collect()
            }
        };
        let grows = |ty: &Type| program.is_recursive(ty) || matches!(ty, Type::Function(_) | Type::Array(_));
        let branching = |shape: &(Tag, Vec<(&Type, _)>)| shape.1.iter().filter(|(ty, _)| grows(ty)).count();
        let least = shapes.iter().map(branching).min().filter(|_| idle_depth < MAX_DEPTH_AT_SIZE_0)?;
        let fitting: Vec<_> = shapes
            .iter()
            .filter(|shape| if size == 0 { branching(shape) == least } else { branching(shape) > 0 })
            .collect();
        let shape = if fitting.is_empty() { self.rng.choice(&shapes)? } else { self.rng.choice(fitting)? };
        // A wrapper with one constructor, such as a pair, is no node of the structure.
        let (mut left, mut takers) =
            (size.saturating_sub(usize::from(shapes.len() > 1 || idle_depth > 2)), branching(shape));
        let idle_depth = if left == size { idle_depth + 1 } else { 0 };
        let mut parts = vec![];
        for &(ty, narrowed) in &shape.1 {
            let share = match (grows(ty), takers, self.lopsided) {
                (false, ..) | (_, 2.., Some(1)) => 0,
                (_, 1, _) | (_, _, Some(_)) => left,
                _ if self.numbers == Numbers::Random => self.rng.usize(..=left),
                _ => left / takers,
            };
            (left, takers) = (left - share, takers - usize::from(grows(ty)));
            parts.push(self.value(ty, narrowed, share, idle_depth)?);
        }
        let distinct = matches!(shape.0, Tag::Constructor(ctor) if program[ctor].has_identity && !program[ctor].singleton);
        self.identities += 1;
        let identity = if distinct && !self.subject.options.shared_lazy_vals {
            FIRST_INPUT_IDENTITY + self.identities
        } else {
            0
        };
        Some(Object::value(shape.0, parts, identity))
    }

    fn number(&mut self) -> i64 {
        self.counter += 1;
        match self.numbers {
            Numbers::Random => self.rng.i64(-2..=3 + self.counter),
            Numbers::Rising => self.counter,
            Numbers::Falling => 1000 - self.counter,
            Numbers::Constant => 1,
        }
    }
}

/// Values of the same type that are a little or much smaller, down to `depth` levels.
pub fn smaller(subject: &Subject, value: &Value, depth: usize) -> Vec<Value> {
    let program = &subject.program;
    match value {
        Value::Bool(true) => vec![Value::Bool(false)],
        Value::Int(value) if !value.is_zero() => {
            let steps = std::iter::successors(Some(value.clone()), |step: &Integer| {
                Some(step / 2).filter(|half: &Integer| !half.is_zero())
            });
            steps.take(IntType::I64.bits().unwrap_or_default()).map(|step| Value::Int(value - step)).collect()
        }
        Value::Object(object) if depth > 0 => {
            let data = |object: &Object| {
                if let Tag::Constructor(ctor) = object.tag { Some(program[ctor].data) } else { None }
            };
            let is_alike = |field: &&Value| {
                field.as_object().is_some_and(|inner| data(inner).is_some() && data(inner) == data(object))
            };
            let mut found: Vec<Value> = object.fields.iter().filter(is_alike).cloned().collect();
            for (index, field) in object.fields.iter().enumerate() {
                found.extend(smaller(subject, field, depth - 1).into_iter().map(|replacement| {
                    let mut fields = object.fields.clone();
                    fields[index] = replacement;
                    Object::value(object.tag, fields, object.identity)
                }));
            }
            found
        }
        _ => vec![],
    }
}
