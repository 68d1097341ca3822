//! The typed core language that front ends lower to and analyses read, and its interpreter. Read `program`
//! and `expr` first, then `machine`.
//!
//! Invariants: nothing here knows a source language. Programs are monomorphic, and closures and nested
//! functions are already lifted to the top. Both operands of an operator have one type.

mod calls;
mod clauses;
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
pub use expr::{Case, Expr, ExprKind, Pattern};
pub use inline::{inline_calls, renumber_variables};
pub use program::{
    Attributes, Constructor, Data, DataId, Field, Function, Global, LIBRARY_MODULE, Program, VarId, Variable,
};
pub use quod_cfg::{
    Arithmetic, CacheOp, Charge, Comparison, Cost, CostModel, CtorId, Effect, FloatType, FunctionId,
    FunctionKind, GlobalId, IntType, Literal, Math, Op, Resource, Tag,
};
pub use show::{qualify_namesakes, show_call, show_expr, show_function, show_type, show_typed, show_value};
pub use startup::{Deferred, Startup};
pub use types::{Signature, Type};
pub use value::{Cache, Float, Key, Object, Value};

/// Why such a comparison has no answer.
pub const NAN_IN_OBJECTS: &str = "`==` on objects that both hold NaN depends on what they share in memory";
