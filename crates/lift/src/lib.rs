//! Brings linked LLVM IR to `cfg`, with its local variables promoted to slots. Read `body` first.
//!
//! Invariants:
//! - An aggregate or a vector becomes one slot for each scalar in it, and `i1` becomes `bool`.
//! - Every run of the IR that is defined is a run of the result. What attributes, flags and metadata promise is kept
//!   where `cfg` can say it, and otherwise dropped, since a promise only makes more runs undefined.
//! - In a compiler's unoptimised output, poison is the source's undefined behaviour, so an overflow fails at once.
//!   In other IR it gives poison.
//! - What is not modelled is named, and spoils only the runs that reach it: as `opaque` if it only computes values, as
//!   a call of an external function if it is an intrinsic, and as `unsupported` otherwise.
//! - `steps` counts each jump back to a loop's head, and each byte copied or filled unless the length is a literal.
//!   Recursive calls and library functions are left to the analysis.
#![deny(missing_docs)]

mod body;
mod calls;
mod compute;
mod constants;
mod items;
mod memory;
mod parts;
mod promote;
mod rules;
mod scopes;
mod shapes;
mod source_types;

use petgraph::graph::DiGraph;
use quod_cfg::{FunctionId, Results, SlotId};
use quod_llvm::debug::Place;
use quod_llvm::{LocalId, Symbol};
use quod_report::{Deadline, Expired, Span};
use rustc_hash::FxHashMap;

/// Why something is not modelled, as a whole sentence.
type Modelled<T> = Result<T, String>;

/// A program in the flat form, and the way back from it to the IR.
pub struct Lifted<'p> {
    /// Its names are demangled, and its spans are in the IR. Its statics are as loaded, before any constructor runs.
    pub program: quod_cfg::Program,
    /// What it was made from.
    pub source: &'p quod_llvm::Program,
    /// By function.
    pub origins: Vec<Origin>,
    /// By static.
    pub statics: Vec<Symbol>,
    functions: FxHashMap<Symbol, FunctionId>,
}

/// What a function was made from.
pub struct Origin {
    /// Its definition, or else a declaration. For a check of the source's rules, the first function that needs it.
    pub symbol: Symbol,
    /// By [`LocalId`], the slots of each register. One that points into a promoted variable has none.
    pub registers: Vec<Option<Results>>,
    /// Each part of a promoted variable: its `alloca`, its offset and its slot.
    pub promoted: Vec<(LocalId, u64, SlotId)>,
}

/// Lifts `roots`, and all that they name.
pub fn lift<'p>(
    source: &'p quod_llvm::Program,
    roots: impl IntoIterator<Item = Symbol>,
    deadline: &Deadline,
) -> Result<Lifted<'p>, Expired> {
    lift_except(source, roots, &|_, _| false, deadline)
}

/// The same, but a function is external if `is_left_out` holds of it and its demangled name.
pub fn lift_except<'p>(
    source: &'p quod_llvm::Program,
    roots: impl IntoIterator<Item = Symbol>,
    is_left_out: &dyn Fn(Symbol, &str) -> bool,
    deadline: &Deadline,
) -> Result<Lifted<'p>, Expired> {
    lift_items(items::Items::new(source), roots, is_left_out, deadline)
}

/// The same, with the checks of [`quod_llvm::interpret::rules`]. Some are calls of external functions, whose names
/// start with `quod_`.
pub fn lift_with_rules<'p>(
    source: &'p quod_llvm::Program,
    roots: impl IntoIterator<Item = Symbol>,
    is_left_out: &dyn Fn(Symbol, &str) -> bool,
    deadline: &Deadline,
) -> Result<Lifted<'p>, Expired> {
    let mut items = items::Items::new(source);
    items.checks = items::Checks::All;
    lift_items(items, roots, is_left_out, deadline)
}

/// As [`lift`], with the lifetimes of [`quod_llvm::interpret::rules::Plan::of_lifetimes`].
pub fn lift_with_lifetimes<'p>(
    source: &'p quod_llvm::Program,
    roots: impl IntoIterator<Item = Symbol>,
    deadline: &Deadline,
) -> Result<Lifted<'p>, Expired> {
    let mut items = items::Items::new(source);
    items.checks = items::Checks::Lifetimes;
    lift_items(items, roots, &|_, _| false, deadline)
}

fn lift_items<'p>(
    mut items: items::Items<'p>,
    roots: impl IntoIterator<Item = Symbol>,
    is_left_out: &dyn Fn(Symbol, &str) -> bool,
    deadline: &Deadline,
) -> Result<Lifted<'p>, Expired> {
    let _span = tracing::info_span!("lift").entered();
    roots.into_iter().for_each(|root| _ = items.address(root));
    loop {
        deadline.check()?;
        if let Some(id) = items.pending_functions.pop() {
            let symbol = items.lifted.origins[id.index()].symbol;
            let (function, origin) = body::lift(&mut items, symbol, is_left_out);
            (items.lifted.program[id], items.lifted.origins[id.index()]) = (function, origin);
        } else if let Some(id) = items.pending_statics.pop() {
            items.initialise(id);
        } else {
            break;
        }
    }
    number_components(&mut items.lifted.program);
    Ok(items.lifted)
}

/// Of the graph of calls by name.
fn number_components(program: &mut quod_cfg::Program) {
    let mut graph = DiGraph::<(), ()>::new();
    program.functions.iter().for_each(|_| _ = graph.add_node(()));
    for caller in program.function_ids() {
        let callees = program[caller].instructions().filter_map(quod_cfg::Instruction::callee);
        graph.extend_with_edges(callees.map(|callee| (caller.0, callee.0)));
    }
    for (component, members) in petgraph::algo::kosaraju_scc(&graph).into_iter().enumerate() {
        members.into_iter().for_each(|member| program.functions[member.index()].component = component);
    }
}

impl<'p> Lifted<'p> {
    /// The function that a symbol stands for, if it was lifted.
    pub fn function(&self, symbol: Symbol) -> Option<FunctionId> {
        self.functions.get(&self.source.resolve(symbol).ok()?).copied()
    }

    /// The instruction of the IR that has this span in this function.
    pub fn instruction(&self, function: FunctionId, span: Span) -> Option<&'p quod_llvm::Instruction> {
        let Symbol { module, global } = self.origins[function.index()].symbol;
        let all = &self.source.module(module).body(global).ok()?.instructions.raw;
        all.binary_search_by_key(&span.start, |instruction| instruction.span.start).ok().map(|at| &all[at])
    }

    /// The lines of the source behind a span: its own, then that of each call that it was inlined into.
    pub fn places(&self, function: FunctionId, span: Span) -> Vec<Place> {
        let module = self.source.module(self.origins[function.index()].symbol.module);
        self.instruction(function, span).map(|found| module.places(&found.location)).unwrap_or_default()
    }
}
