//! The one flat form: functions of blocks, whose instructions read and write typed slots. Scala lowers to it through
//! `ir`, and `lift` brings LLVM IR to it. Read `program` first, then `instruction`. `machine` runs it, and `text` prints
//! and reads it:
//!
//! ```text
//! function @gcd (%a: i32, %b: i32) -> i32
//!   slots %more: bool, %rest: i32
//! b0:
//!   jump b1
//! b1:
//!   %more = ne %b, i32 0
//!   branch b2, b3, %more
//! b2:
//!   %rest = rem fail %a, %b
//!   %a = copy %b
//!   %b = copy %rest
//!   steps i64 1
//!   jump b1
//! b3:
//!   return %a
//! ```
//!
//! Invariants:
//! - Nothing here knows a source language.
//! - A slot may be written many times, so there is no `phi`. Every value in one is a scalar or a reference.
//! - A type gives an integer's width, and the instruction says how to read its sign and what an overflow does.
//! - Blocks are in reverse postorder, and the entry reaches them all. So an edge goes back to the head of a loop
//!   exactly if it goes to no later block, and no edge goes to the entry.
#![deny(missing_docs)]

mod build;
mod cost;
mod instruction;
mod liveness;
pub mod machine;
mod op;
mod program;
mod source_types;
pub mod text;
mod types;
mod value;

pub use build::Builder;
pub use cost::{Charge, Cost, CostModel, Resource};
pub use instruction::{
    Access, BitOp, Contract, FailureKind, Instruction, Operand, Operation, Overflow, Results, Sign, Way,
};
pub use liveness::{Liveness, SlotSet};
pub use op::{Arithmetic, CacheOp, Comparison, Effect, Math, Op, Tag};
pub use program::{
    AliasClass, AliasClassId, Base, Block, BlockId, Constant, ConstantId, Constructor, CtorId, Function,
    FunctionId, FunctionKind, Global, GlobalId, Literal, Pointer, Position, Program, Slot, SlotId, Static,
    StaticId,
};
pub use source_types::{Borrow, Field, Layout, LayoutId, Parameter, Shape, ShapeKind, SourceTypes};
pub use types::{FloatType, IntType, Type};
pub use value::{Cache, Float, Key, Object, Value};
