//! Cost relations (Albert, Arenas, Genaim and Puebla, JAR 2011): a function or a loop as its paths, over integers alone.
//!
//! The state variables are a relation's inputs, and then its outputs. Every other value on a path is a temporary.

use std::rc::Rc;

use quod_ir::FunctionId;
use quod_its::{Poly, Var};
use quod_report::Span;

use crate::Unknown;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RelationId(pub usize);

/// What is known of an argument beside its numbers. A relation is specialised to the closures that reach it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    Any,
    /// A closure from the caller of the function that is asked about.
    Supplied,
    Closure(FunctionId, Vec<Shape>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Code {
    Function(FunctionId),
    /// By its position among the function's loops.
    Loop(FunctionId, usize),
    /// A call from outside that meets the precondition. It first evaluates the terms of this clause, if any.
    Entry(FunctionId, Option<usize>),
}

impl Code {
    pub fn function(self) -> FunctionId {
        let (Code::Function(id) | Code::Loop(id, _) | Code::Entry(id, _)) = self;
        id
    }
}

/// An input or an output.
#[derive(Clone, Debug)]
pub struct Dimension {
    pub name: String,
    /// It is a size of data. Otherwise it is a number, a boolean or the length of an array.
    pub is_norm: bool,
    pub is_natural: bool,
}

/// How a parameter of a memoized function changes in a call of itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    Same,
    /// It becomes itself or one of its parts.
    Part,
    Other,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub callee: RelationId,
    pub args: Vec<Poly>,
    pub results: Vec<Var>,
    /// What the path has cost before it, without other calls.
    pub spent: Poly,
    /// It stands in a contract.
    pub is_free: bool,
    pub changes: Vec<Change>,
    /// The last place on the way here that is not in the library, or else the call's own.
    pub span: Span,
    /// The function that is called at that place, or `None` for a loop.
    pub named: Option<FunctionId>,
}

/// One way in which an operation can go.
#[derive(Clone, Debug, Default)]
pub struct Case {
    pub atoms: Vec<Poly>,
    /// See [`Step::Range`].
    pub ranges: Vec<Poly>,
    pub wraps_at: Option<Span>,
}

#[derive(Clone, Debug)]
pub enum Step {
    /// The path is taken only if these atoms hold.
    Test(Vec<Poly>),
    /// The same, where the run would otherwise throw.
    Check(Vec<Poly>),
    /// It holds by a variable's type.
    Known(Poly),
    /// The same, with the limit of a machine integer. It can rule out a path, but never stands in for a size.
    Range(Poly),
    /// This count of nodes is taken to fit an `Int`, if only that rules out an overflow.
    Fits(Var),
    /// An operation that is not linear. Its cases are told apart only if its result matters.
    Define {
        result: Var,
        cases: Vec<Case>,
        divides: bool,
    },
    Call(Call),
    /// An entry's precondition holds.
    Admitted,
    /// The values of the terms of an entry's clause.
    Terms(Vec<Poly>),
}

#[derive(Clone, Debug)]
pub struct Path {
    pub steps: Vec<Rc<Step>>,
    /// Without its calls.
    pub cost: Poly,
    /// `None` if it throws.
    pub outputs: Option<Vec<Poly>>,
}

impl Path {
    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.steps.iter().filter_map(|step| if let Step::Call(call) = &**step { Some(call) } else { None })
    }
}

/// The values that a parameter of a memoized function can take.
#[derive(Clone, Debug)]
pub enum KeyPart {
    /// It is this input.
    Number(usize),
    /// It has at most so many parts.
    Data(Poly),
    Other,
}

#[derive(Clone, Debug)]
pub struct Relation {
    pub code: Code,
    pub span: Span,
    pub inputs: Vec<Dimension>,
    pub outputs: Vec<Dimension>,
    /// For a loop: each input that it assigns, with the output that is its last value.
    pub carried: Vec<(usize, usize)>,
    /// For a memoized function.
    pub key: Option<Vec<KeyPart>>,
    /// Every run follows one of them, at no greater cost.
    pub paths: Result<Vec<Path>, Unknown>,
    /// No temporary has this number or a higher one.
    pub temporaries: u32,
    pub calls_supplied: bool,
}

impl Relation {
    pub fn paths(&self) -> &[Path] {
        self.paths.as_deref().unwrap_or_default()
    }

    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.paths().iter().flat_map(Path::calls)
    }

    pub fn output(&self, index: usize) -> Var {
        input(self.inputs.len() + index)
    }
}

pub fn input(index: usize) -> Var {
    Var::state(index as u32)
}
