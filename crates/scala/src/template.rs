//! A typed definition, not yet instantiated for any type arguments.
//!
//! It is `ir` whose ids are indices into the tables here: `Type::Opaque(n)` is `types[n]`, `CtorId(n)` is
//! `constructors[n]`, `FunctionId(n)` is `callees[n]`, and a `GlobalId` is the [`DefId`] with that number.

use quod_ir::{Expr, ExprKind, Function, FunctionId, Op, Pattern, Type, VarId};
use rustc_hash::FxHashSet;

use crate::declarations::DefId;
use crate::types::Ty;

#[derive(Default)]
pub struct Tables {
    pub types: Vec<Ty>,
    /// The type of a case class or of a tuple.
    pub constructors: Vec<Ty>,
    pub callees: Vec<Callee>,
    pub variables: Vec<quod_ir::Variable>,
    pub locals: Vec<Local>,
}

pub struct Template {
    /// Its variables, and those of its locals, are in the tables.
    pub function: Function,
    pub tables: Tables,
}

pub enum Callee {
    Def(DefId, Vec<Ty>),
    Local(usize),
}

/// A nested function or a lambda.
pub struct Local {
    pub function: Function,
    /// The variables of enclosing functions that it uses, which become its first parameters.
    pub free: Vec<VarId>,
    /// For a lambda that only passes values on: where each goes. All such lambdas with one target and one
    /// shape are the same code, so their closures can be compared.
    pub shape: Option<Vec<usize>>,
}

impl Tables {
    pub fn type_of(&self, provisional: &Type) -> &Ty {
        match provisional {
            Type::Opaque(index) => &self.types[*index as usize],
            _ => unreachable!("a template has only provisional types"),
        }
    }

    pub fn local(&self, callee: FunctionId) -> Option<usize> {
        match self.callees[callee.index()] {
            Callee::Local(local) => Some(local),
            Callee::Def(..) => None,
        }
    }

    /// A local also needs what the locals that it mentions need.
    pub fn find_free_variables(&mut self) {
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for index in 0..self.locals.len() {
                let free = self.free_variables(&self.locals[index].function);
                changed |= free != self.locals[index].free;
                self.locals[index].free = free;
            }
        }
    }

    fn free_variables(&self, function: &Function) -> Vec<VarId> {
        let mut bound: FxHashSet<VarId> = function.params.iter().copied().chain([function.result]).collect();
        let mut used = vec![];
        let mut visit = |expr: &Expr| {
            expr.for_each_binder(&mut |var| _ = bound.insert(var));
            match &expr.kind {
                ExprKind::Var(var) | ExprKind::Assign(var, _) => used.push(*var),
                ExprKind::Op(op, _) => {
                    let local = function_of(&mut op.clone()).and_then(|callee| self.local(*callee));
                    used.extend(local.iter().flat_map(|&local| &self.locals[local].free));
                }
                _ => {}
            }
        };
        function.exprs().for_each(|expr| expr.walk(&mut visit));
        used.retain(|var| !bound.contains(var));
        used.sort();
        used.dedup();
        used
    }
}

pub fn function_of(op: &mut Op) -> Option<&mut FunctionId> {
    use quod_ir::{CacheOp, Effect};
    match op {
        Op::Call(function)
        | Op::Closure(function)
        | Op::IsClosure(function)
        | Op::CostOf(_, function)
        | Op::Cache(CacheOp::Contains(function) | CacheOp::Insert(function))
        | Op::Effect(Effect::Post(function) | Effect::Cancel(function)) => Some(function),
        _ => None,
    }
}

pub fn bind(var: VarId) -> Pattern {
    Pattern::Bind(var, Box::new(Pattern::Any))
}
