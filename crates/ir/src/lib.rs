//! The typed core language that front ends lower to and analyses read. Read `program` and `expr` first, then
//! `lower`, which flattens it so that it can run. It shares its operations, costs and values with `cfg`.
//!
//! Invariants: nothing here knows a source language. Programs are monomorphic, and closures and nested
//! functions are already lifted to the top. Both operands of an operator have one type.

#![deny(missing_docs)]

mod calls;
mod clauses;
mod expr;
mod gaps;
mod inline;
mod lower;
mod modules;
mod program;
mod show;
mod startup;
mod types;

pub use calls::{CallGraph, components};
pub use clauses::split_postconditions;
pub use expr::{Case, Expr, ExprKind, Pattern};
pub use gaps::Gap;
pub use inline::{inline_calls, renumber_variables};
pub use lower::Lowering;
pub use program::{
    Attributes, Constructor, Data, DataId, Field, Function, Global, LIBRARY_MODULE, Program, VarId, Variable,
};
pub use quod_cfg::{
    Arithmetic, Cache, CacheOp, Charge, Comparison, Cost, CostModel, CtorId, Effect, Float, FloatType,
    FunctionId, FunctionKind, GlobalId, IntType, Key, Literal, Math, Object, Op, Resource, Tag, Value,
};
pub use show::{
    qualify_namesakes, show_call, show_call_with, show_expr, show_function, show_type, show_typed,
    show_value, type_of_effect,
};
pub use startup::{Deferred, Startup};
pub use types::{Signature, Type};
