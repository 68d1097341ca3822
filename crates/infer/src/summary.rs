//! What is known of a function once it has been analysed: its inputs, its bounds in them, and its effects.

use std::collections::BTreeSet;

use quod_cfg::{AliasClassId, FunctionId, LayoutId, Sign, SlotId, StaticId, Type};
use quod_its::{Bound, Poly};
use quod_report::{Expired, Span};

/// What is counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Resource {
    /// Jumps back to a loop's head, recursive calls, and what the library's summaries charge.
    Steps,
    /// Calls that allocate or grow a block.
    Alloc,
    /// Recursive calls.
    Rec,
    /// Their deepest nesting.
    Stack,
}

impl Resource {
    /// Each, in the order of [`Summary::costs`].
    pub const ALL: [Resource; 4] = [Resource::Steps, Resource::Alloc, Resource::Rec, Resource::Stack];

    /// As a stated bound calls it.
    pub fn name(self) -> &'static str {
        ["steps", "alloc", "rec", "stack"][self as usize]
    }
}

/// A value that a function starts with.
#[derive(Clone, Debug)]
pub struct Input {
    /// As the source would write it.
    pub name: String,
    /// Where it is.
    pub access: Access,
    /// For a pointer, its value is its address.
    pub ty: Type,
    /// How its bits are read.
    pub sign: Sign,
    pub(crate) target: Option<LayoutId>,
    /// Whether its target is behind a shared reference.
    pub(crate) shares: bool,
    /// If it is the end of a sequence, the pointer to the start.
    pub(crate) start: Option<Box<Input>>,
}

/// The way to an input.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    /// A parameter.
    Param(SlotId),
    /// So many bytes into an object.
    Field(Object, i128, AliasClassId),
    /// The greatest magnitude of a field, among all the elements of an array.
    Largest(Object, Element, AliasClassId),
    /// The bytes before the first zero.
    Length(Object),
    /// The nodes that can be reached by links, counting each once for each way to it.
    Nodes(Object),
    /// The bytes to the end of the object.
    Extent(Object),
    /// The elements between the two pointers that are the inputs with these numbers.
    Count([usize; 2]),
    /// The greatest length of a slice, a string or a vector that a type parameter's method returns during the call.
    Lent,
}

/// Memory that a function starts with.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Object {
    /// What the input with this number points to.
    Input(usize),
    /// A global.
    Static(StaticId),
}

/// A field in each element of an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Element {
    /// The bytes of an element.
    pub stride: i128,
    /// Where the field starts in it.
    pub offset: i128,
    /// Its bytes. Variants may have fields of several sizes at one offset.
    pub size: u64,
    /// How the field is read.
    pub sign: Sign,
}

/// A place in a function or in what it calls.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Trace {
    /// Each call on the way, the outermost first, and then the place itself.
    pub frames: Vec<(FunctionId, Span)>,
    /// The way to the innermost loop around it, which may be the place itself.
    pub in_loop: Option<Vec<(FunctionId, Span)>>,
    /// The function that is called there, if any.
    pub callee: Option<FunctionId>,
    /// Whether that call is recursive.
    pub is_recursive: bool,
}

/// Why there is no bound. There may be one all the same.
#[derive(Clone, Debug, PartialEq)]
pub enum Unknown {
    /// None was found on the rounds of this loop or recursion.
    Loop(Trace),
    /// What this costs depends on a value for which none was found.
    Cost(Trace),
    /// This calls a function of the program that has none.
    Callee(Trace),
    /// This calls a function with no body and no summary.
    External(Trace),
    /// This call may break what its callee requires.
    Precondition(Trace),
    /// Its contract has this name, which stands for nothing.
    Name(String),
    /// Its contract asks to trust a bound that could be negative, or has no usable form.
    Untrustworthy,
    /// Something here is not modelled, for this reason.
    Unsupported(Trace, String),
    /// The function is too large, with all that it calls.
    TooLarge,
    /// A limit was reached.
    Expired(Expired),
    /// A fault in quod, which this describes.
    Internal(&'static str),
}

impl Unknown {
    /// The place that it is about.
    pub fn trace(&self) -> Option<&Trace> {
        use Unknown::*;
        match self {
            Loop(at) | Cost(at) | Callee(at) | External(at) | Precondition(at) | Unsupported(at, _) => {
                Some(at)
            }
            Name(_) | Untrustworthy | TooLarge | Expired(_) | Internal(_) => None,
        }
    }
}

/// A bound on every run of a function.
#[derive(Clone, Debug)]
pub struct Cost {
    /// The variable with each number is the input with that number.
    pub bound: Bound,
    /// What makes its leading term.
    pub cause: Option<Trace>,
}

/// What a result rests on.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Assumption {
    /// A call into code that the caller supplies is one step.
    Supplied,
    /// No chain of links comes back to a node.
    Acyclic,
    /// An access outside an object ends the run.
    InBounds,
    /// An overflow ends the run, at the last of these frames.
    NoOverflow(Vec<(FunctionId, Span)>),
    /// The bound that is stated for this function.
    Trusted(FunctionId),
    /// A convention of a summary in the library.
    Note(&'static str),
}

/// What is known of a function.
#[derive(Clone, Debug)]
pub struct Summary {
    /// What its bounds may mention.
    pub inputs: Vec<Input>,
    /// By [`Resource`].
    pub costs: [Result<Cost, Unknown>; 4],
    /// What they rest on.
    pub assumptions: BTreeSet<Assumption>,
    /// What its preconditions keep from being negative.
    pub(crate) naturals: Vec<Poly>,
    /// `None` unless all of the function was explored.
    pub(crate) effects: Option<Effects>,
    /// Whether it pays only for what the library's summaries call `nominal`, and for code that its caller supplies.
    pub(crate) is_nominal: bool,
    /// The inputs that are fields, and that each return leaves as they were, whatever has been written there.
    pub(crate) restored: Vec<usize>,
    /// The work of exploring it.
    pub(crate) size: u64,
    /// If it has no bound: how many functions have failed in turn, each with the one before it inlined.
    pub(crate) failures: u32,
}

impl Summary {
    /// Whether one of its bounds mentions an input.
    pub(crate) fn has_varying_cost(&self) -> bool {
        self.costs.iter().flatten().any(|cost| cost.bound.as_constant().is_none())
    }

    /// The inputs that its steps grow with, and that are plain numbers and not the size of anything.
    pub(crate) fn counts(&self) -> Vec<usize> {
        let Ok(Cost { bound, .. }) = &self.costs[Resource::Steps as usize] else { return vec![] };
        let grows = |var| {
            bound.evaluate(&|it| if it == var { 1i64 << 40 } else { 1 }.into())
                > bound.evaluate(&|_| 1.into())
        };
        let is_count = |input: &Input| {
            matches!(input.access, Access::Param(_) | Access::Field(..))
                && input.ty != Type::Pointer
                && !input.name.ends_with("len()")
        };
        let growing = bound.variables().into_iter().filter(|&var| grows(var)).map(|var| var.index() as usize);
        growing.filter(|&index| is_count(&self.inputs[index])).collect()
    }

    pub(crate) fn failed(why: Unknown) -> Summary {
        let (costs, assumptions) = (Resource::ALL.map(|_| Err(why.clone())), BTreeSet::new());
        Summary {
            inputs: vec![],
            costs,
            assumptions,
            naturals: vec![],
            effects: None,
            is_nominal: false,
            restored: vec![],
            size: 0,
            failures: 0,
        }
    }
}

/// What a pointer can point into.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Root {
    Function(FunctionId),
    Static(StaticId),
    /// What a parameter of the entry with this number points to.
    Param {
        entry: usize,
        slot: SlotId,
        is_noalias: bool,
    },
    /// The objects made at one site.
    Made(usize),
    /// Whatever was there before the call, but for what a `noalias` parameter points to.
    Outside,
    /// That, and whatever has escaped.
    Any,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Write {
    pub root: Root,
    /// The offset and the size, if they are known.
    pub bytes: Option<(i128, i128)>,
    pub class: AliasClassId,
}

/// What a call does that its caller can tell.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Effects {
    pub writes: BTreeSet<Write>,
    /// The parameters, the functions and the tables of functions whose pointers it keeps or hands on.
    pub escaped: BTreeSet<Root>,
    /// It may store or return a pointer that it has loaded.
    pub moves_pointers: bool,
    /// It may turn an integer into a pointer.
    pub makes_pointers: bool,
    /// It may turn a pointer into an integer.
    pub exposes_pointers: bool,
    /// It formats, and so may run code that its caller has put among the arguments.
    pub calls_back: bool,
    /// The parameters of each call into code that the caller supplies.
    pub supplied: Vec<Vec<Type>>,
    /// The most that a global which it reads may hold.
    pub hooks: Held,
}

/// Which functions of the program a global may point to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Held {
    /// Only those that it starts with.
    #[default]
    Known,
    /// Any whose address is taken.
    Stored,
    Anything,
}
