//! The typed core language that front ends lower to and analyses read, and its interpreter. Read `program`
//! and `expr` first, then `machine`.
//!
//! Invariants: nothing here knows a source language. Programs are monomorphic, and closures and nested
//! functions are already lifted to the top. Both operands of an operator have one type.

mod calls;
mod clauses;
mod cost;
mod expr;
mod inline;
pub mod machine;
mod modules;
mod program;
mod show;
mod startup;
mod types;
mod value;

pub use calls::{CallGraph, components};
pub use clauses::split_postconditions;
pub use cost::{Charge, Cost, CostModel, Resource};
pub use expr::{Arithmetic, CacheOp, Case, Comparison, Effect, Expr, ExprKind, Literal, Math, Op, Pattern};
pub use inline::{inline_calls, renumber_variables};
pub use program::{
    Attributes, Constructor, CtorId, Data, DataId, Field, Function, FunctionId, FunctionKind, Global,
    GlobalId, LIBRARY_MODULE, Program, VarId, Variable,
};
pub use show::{qualify_namesakes, show_call, show_expr, show_function, show_type, show_typed, show_value};
pub use startup::{Deferred, Startup};
pub use types::{FloatType, IntType, Signature, Type};
pub use value::{Cache, Float, Key, Object, Tag, Value};

/// Why such a comparison has no answer.
pub const NAN_IN_OBJECTS: &str = "`==` on objects that both hold NaN depends on what they share in memory";
