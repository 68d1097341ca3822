//! Type inference for rules, by unification.

use quod_llvm::FloatType;
use quod_llvm::Problem;
use quod_report::{Diagnostic, Span};
use rustc_hash::FxHashMap;

use crate::ir::TypeId;
use crate::types::{MAX_LANES, Type, TypeTable};
use crate::typings::{Constraint, Domain, Typings, Variable};

const MAX_DEPTH: usize = 64;

/// The type of an expression, before it is inferred.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TypeVar(usize);

#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    Unknown,
    Void,
    Int(Option<u32>),
    Float(Option<FloatType>),
    Pointer(TypeVar),
    Vector(u32, TypeVar),
    /// The length is a `Length`.
    Array(TypeVar, TypeVar),
    Length(Option<u32>),
    /// The fields, and whether they are packed.
    Struct(Vec<TypeVar>, bool),
}

/// A requirement that waits until more is known.
#[derive(Clone, Debug)]
pub enum Need {
    /// The second is the element of the first, or the first itself if that is no vector.
    Element(TypeVar, TypeVar),
    /// If the first is a vector, the second is one of the same length.
    LanesFrom(TypeVar, TypeVar),
    Member(TypeVar, Vec<u32>, TypeVar),
    Bitcast(TypeVar, TypeVar),
    /// An integer literal of so many bits.
    Literal(TypeVar, u32),
    IntOrPointer(TypeVar),
    Narrower(TypeVar, TypeVar),
    EvenBytes(TypeVar),
}

#[derive(Default)]
pub struct Inference {
    parents: Vec<usize>,
    shapes: Vec<Shape>,
    needs: Vec<(Need, Span)>,
}

/// Types with variables, made on demand once unification is done.
pub(crate) struct Solution {
    inference: Inference,
    pub types: TypeTable,
    pub typings: Typings,
    /// For each class, and with `None` for the width of pointers.
    variables: FxHashMap<Option<TypeVar>, usize>,
}

impl Inference {
    pub fn fresh(&mut self, shape: Shape) -> TypeVar {
        self.parents.push(self.parents.len());
        self.shapes.push(shape);
        TypeVar(self.parents.len() - 1)
    }

    pub fn unknown(&mut self) -> TypeVar {
        self.fresh(Shape::Unknown)
    }

    pub fn need(&mut self, need: Need, span: Span) {
        self.needs.push((need, span));
    }

    fn find(&mut self, TypeVar(mut var): TypeVar) -> TypeVar {
        while self.parents[var] != var {
            self.parents[var] = self.parents[self.parents[var]];
            var = self.parents[var];
        }
        TypeVar(var)
    }

    pub fn shape(&mut self, var: TypeVar) -> Shape {
        let root = self.find(var);
        self.shapes[root.0].clone()
    }

    fn parts(&mut self, var: TypeVar) -> Vec<TypeVar> {
        match self.shape(var) {
            Shape::Pointer(inner) | Shape::Vector(_, inner) => vec![inner],
            Shape::Array(length, element) => vec![length, element],
            Shape::Struct(fields, _) => fields,
            _ => vec![],
        }
    }

    /// Whether `inner` is part of `outer`, or that is too large or deep to tell.
    fn occurs(&mut self, inner: TypeVar, outer: TypeVar) -> bool {
        let (mut pending, mut budget) = (vec![(outer, 0)], 16 * MAX_LANES);
        while let Some((var, depth)) = pending.pop() {
            budget -= 1;
            if self.find(var) == inner || depth > MAX_DEPTH || budget == 0 {
                return true;
            }
            pending.extend(self.parts(var).into_iter().map(|part| (part, depth + 1)));
        }
        false
    }

    fn describe(&mut self, var: TypeVar) -> String {
        match self.shape(var) {
            Shape::Unknown => "any type".into(),
            Shape::Void => "void".into(),
            Shape::Int(bits) => bits.map_or("an integer".into(), |bits| format!("i{bits}")),
            Shape::Float(float) => float.map_or("a float".into(), |float| Type::Float(float).to_string()),
            Shape::Pointer(pointee) => format!("a pointer to {}", self.describe(pointee)),
            Shape::Vector(length, element) => format!("<{length} x {}>", self.describe(element)),
            Shape::Array(length, element) => {
                format!("[{} x {}]", self.describe(length), self.describe(element))
            }
            Shape::Length(length) => length.map_or("N".into(), |length| length.to_string()),
            Shape::Struct(fields, is_packed) => {
                format!("a {}structure of {} fields", if is_packed { "packed " } else { "" }, fields.len())
            }
        }
    }

    pub fn unify(&mut self, expected: TypeVar, found: TypeVar, span: Span) -> Result<(), Problem> {
        if self.merge(expected, found) {
            return Ok(());
        }
        let message =
            format!("mismatched types: expected {}, found {}", self.describe(expected), self.describe(found));
        Err(Problem::invalid(span, message))
    }

    pub fn require(&mut self, var: TypeVar, shape: Shape, span: Span) -> Result<(), Problem> {
        let expected = self.fresh(shape);
        self.unify(expected, var, span)
    }

    /// Whether the two are one type. If they are not, the inference must be dropped.
    pub fn merge(&mut self, a: TypeVar, b: TypeVar) -> bool {
        let (a, b) = (self.find(a), self.find(b));
        if a == b {
            return true;
        }
        let merged = match (self.shape(a), self.shape(b)) {
            _ if self.occurs(a, b) || self.occurs(b, a) => return false,
            (Shape::Unknown, known) | (known, Shape::Unknown) => known,
            (Shape::Int(None), known @ Shape::Int(_)) | (known @ Shape::Int(_), Shape::Int(None)) => known,
            (Shape::Float(None), known @ Shape::Float(_)) | (known @ Shape::Float(_), Shape::Float(None)) => {
                known
            }
            (Shape::Length(None), known @ Shape::Length(_))
            | (known @ Shape::Length(_), Shape::Length(None)) => known,
            (first, second) => {
                let alike = match (&first, &second) {
                    (Shape::Pointer(_), Shape::Pointer(_)) | (Shape::Array(..), Shape::Array(..)) => true,
                    (Shape::Vector(m, _), Shape::Vector(n, _)) => m == n,
                    (Shape::Struct(x, a), Shape::Struct(y, b)) => x.len() == y.len() && a == b,
                    _ => first == second,
                };
                if !alike || !self.parts(a).into_iter().zip(self.parts(b)).all(|(x, y)| self.merge(x, y)) {
                    return false;
                }
                first
            }
        };
        self.parents[b.0] = a.0;
        self.shapes[a.0] = merged;
        true
    }

    /// The element type of `var`, which must have the given shape.
    pub fn element(&mut self, var: TypeVar, shape: Shape, span: Span) -> TypeVar {
        let element = self.fresh(shape);
        self.need(Need::Element(var, element), span);
        element
    }

    pub fn same_lanes(&mut self, a: TypeVar, b: TypeVar, span: Span) {
        self.need(Need::LanesFrom(a, b), span);
        self.need(Need::LanesFrom(b, a), span);
    }

    /// Whether the need is settled. With `default`, what is still unknown counts as a scalar integer.
    fn settle(&mut self, need: &Need, span: Span, default: bool) -> Result<bool, Problem> {
        match *need {
            Need::Element(whole, element) => match self.shape(whole) {
                Shape::Vector(_, inner) => self.unify(element, inner, span)?,
                Shape::Unknown if !default => return Ok(false),
                _ => self.unify(element, whole, span)?,
            },
            Need::LanesFrom(a, b) => match self.shape(a) {
                Shape::Vector(length, _) => {
                    let element = self.unknown();
                    self.require(b, Shape::Vector(length, element), span)?;
                }
                shape => return Ok(shape != Shape::Unknown),
            },
            Need::Member(mut whole, ref path, member) => {
                for &index in path {
                    whole = match self.shape(whole) {
                        Shape::Unknown if !default => return Ok(false),
                        Shape::Struct(fields, _) if (index as usize) < fields.len() => fields[index as usize],
                        Shape::Array(length, element) if matches!(self.shape(length), Shape::Length(Some(n)) if index < n) => {
                            element
                        }
                        _ => {
                            return Err(Problem::invalid(
                                span,
                                format!("{} has no member {index}", self.describe(whole)),
                            ));
                        }
                    };
                }
                self.unify(whole, member, span)?;
            }
            Need::Bitcast(a, b) if [a, b].iter().any(|&var| matches!(self.shape(var), Shape::Pointer(_))) => {
                for var in [a, b] {
                    let pointee = self.unknown();
                    self.require(var, Shape::Pointer(pointee), span)?;
                }
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub fn solve(mut self) -> Result<Solution, Problem> {
        let mut waiting = std::mem::take(&mut self.needs);
        for default in [false, true] {
            loop {
                let before = waiting.len();
                for (need, span) in std::mem::take(&mut waiting) {
                    if !self.settle(&need, span, default)? {
                        waiting.push((need, span));
                    }
                }
                if waiting.len() == before {
                    break;
                }
            }
        }
        for shape in self.shapes.iter_mut().filter(|shape| **shape == Shape::Unknown) {
            *shape = Shape::Int(None);
        }
        for (need, span) in &waiting {
            if let Need::Bitcast(a, b) = *need
                && let (Shape::Int(_), Shape::Int(_)) = (self.shape(a), self.shape(b))
            {
                self.unify(a, b, *span)?;
            }
        }
        self.needs = waiting;
        Ok(Solution {
            inference: self,
            types: TypeTable::default(),
            typings: Typings::default(),
            variables: FxHashMap::default(),
        })
    }
}

impl Solution {
    fn variable(&mut self, class: Option<TypeVar>, domain: Domain, name: &str) -> usize {
        *self.variables.entry(class).or_insert_with(|| {
            self.typings.variables.push(Variable { name: name.into(), domain, least: 1 });
            self.typings.variables.len() - 1
        })
    }

    /// `name` is that of a value of the type, for the variables that are new.
    pub fn resolve(&mut self, var: TypeVar, name: &str) -> Type {
        let class = Some(self.inference.find(var));
        match self.inference.shape(var) {
            Shape::Void | Shape::Length(_) => Type::Void,
            Shape::Int(Some(bits)) => Type::Int(bits),
            Shape::Int(None) | Shape::Unknown => Type::AnyInt(self.variable(class, Domain::Int, name)),
            Shape::Float(Some(float)) => Type::Float(float),
            Shape::Float(None) => Type::AnyFloat(self.variable(class, Domain::Float, name)),
            Shape::Pointer(pointee) => {
                let pointee = Box::new(self.resolve(pointee, &format!("*{name}")));
                Type::AnyPointer(self.variable(None, Domain::Pointer, "pointers"), pointee)
            }
            Shape::Vector(length, element) => Type::Vector(length, Box::new(self.resolve(element, name))),
            Shape::Array(length, element) => {
                let (class, element) =
                    (Some(self.inference.find(length)), Box::new(self.resolve(element, name)));
                match self.inference.shape(length) {
                    Shape::Length(Some(length)) => Type::Array(length, element),
                    _ => Type::AnyArray(
                        self.variable(class, Domain::Length, &format!("length of {name}")),
                        element,
                    ),
                }
            }
            Shape::Struct(fields, _) => {
                Type::Struct(fields.into_iter().map(|field| self.resolve(field, name)).collect())
            }
        }
    }

    pub fn id(&mut self, var: TypeVar, name: &str) -> TypeId {
        let ty = self.resolve(var, name);
        self.intern(ty)
    }

    pub fn intern(&mut self, ty: Type) -> TypeId {
        self.types.intern(ty)
    }

    /// Turns the remaining needs into constraints on widths. Those on fixed types are checked here.
    pub fn constrain(&mut self) -> Result<(), Problem> {
        for (need, span) in std::mem::take(&mut self.inference.needs) {
            let mut resolve = |var| self.resolve(var, "a constant");
            let (constraint, complaint) = match need {
                Need::Narrower(a, b) => {
                    let (a, b) = (resolve(a), resolve(b));
                    let complaint = format!("this cast needs {a} to be narrower than {b}");
                    if a == b {
                        return Err(Problem::invalid(
                            span,
                            "this cast must change the width, but both its types are the same",
                        ));
                    }
                    (Constraint::Narrower(a, b), complaint)
                }
                Need::Bitcast(a, b) => {
                    let (a, b) = (resolve(a), resolve(b));
                    if [&a, &b].iter().any(|ty| {
                        matches!(ty, Type::Array(..) | Type::AnyArray(..) | Type::Struct(_) | Type::Void)
                    }) {
                        return Err(Problem::invalid(span, "`bitcast` does not take aggregates"));
                    }
                    let complaint = format!("{a} and {b} differ in size");
                    (Constraint::SameSize(a, b), complaint)
                }
                Need::EvenBytes(a) => {
                    (Constraint::EvenBytes(resolve(a)), "`bswap` needs an even number of bytes".into())
                }
                Need::Literal(var, _) | Need::IntOrPointer(var) => {
                    match (resolve(var), &need) {
                        (Type::AnyInt(var), Need::Literal(_, bits)) => {
                            let least = &mut self.typings.variables[var].least;
                            *least = (*least).max(*bits);
                        }
                        (Type::Int(_) | Type::AnyInt(_), _)
                        | (Type::AnyPointer(..), Need::IntOrPointer(_)) => {}
                        (Type::Float(_) | Type::AnyFloat(_), Need::Literal(..)) => {}
                        (ty, _) => {
                            return Err(Problem::invalid(
                                span,
                                format!("mismatched types: expected an integer, found {ty}"),
                            ));
                        }
                    }
                    continue;
                }
                _ => continue,
            };
            if constraint.variables().is_empty() {
                if !constraint.holds(&[]) {
                    return Err(Problem::Invalid(Diagnostic::at(span, complaint)));
                }
            } else if !self.typings.constraints.contains(&constraint) {
                self.typings.constraints.push(constraint);
            }
        }
        Ok(())
    }
}
