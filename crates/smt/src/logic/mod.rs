//! Hash-consed terms over integers, datatypes and uninterpreted functions, and a session that asks Z3 about
//! them. Symbols are numbered, so no text of the user's ever reaches the solver.

mod arithmetic;
mod products;
mod script;
mod session;
mod terms;

pub use products::Products;
pub use session::{Question, Relation, Session, Tree};
pub use terms::{Ctor, Node, Sort, Symbol, Term, Terms};
