//! The facts about a whole program that a verdict can rest on, though its function mentions none of their causes.

use quod_bounds::Surroundings;
use quod_ir::{CallGraph, DataId, Expr, ExprKind, FunctionId, FunctionKind, Op, Program, Type};
use rustc_hash::FxHashMap;

pub struct Whole {
    pub calls: CallGraph,
    makers: FxHashMap<FunctionId, Vec<FunctionId>>,
    measures: FxHashMap<DataId, Vec<FunctionId>>,
    pub memoized: Vec<FunctionId>,
    pub surroundings: Surroundings,
    /// Such code may make any closure.
    pub has_unread_code: bool,
    /// Then no counterexample may rest on a global that is state.
    pub initialisers_use_state: bool,
}

impl Whole {
    pub fn new(program: &Program, surroundings: Surroundings) -> Whole {
        let calls = CallGraph::new(program);
        let mut whole = Whole {
            initialisers_use_state: calls.initialisers_use_state(program),
            calls,
            makers: FxHashMap::default(),
            measures: FxHashMap::default(),
            memoized: program
                .function_ids()
                .filter(|&id| program[id].kind == FunctionKind::Memoized)
                .collect(),
            surroundings,
            has_unread_code: program.functions.iter().any(|function| function.unsupported.is_some()),
        };
        for id in program.function_ids() {
            let (function, mut recurses) = (&program[id], false);
            let mut note = |expr: &Expr| match expr.kind {
                ExprKind::Op(Op::Closure(lambda), _) => whole.makers.entry(lambda).or_default().push(id),
                ExprKind::Op(Op::Call(callee), _) => recurses |= callee == id,
                _ => {}
            };
            function.exprs().for_each(|expr| expr.walk(&mut note));
            if let [param] = function.params[..]
                && let (&Type::Data(data), Type::Int(_)) = (&function[param].ty, function.result_type())
                && function.requires.is_empty()
                && recurses
            {
                whole.measures.entry(data).or_default().push(id);
            }
        }
        whole
    }

    pub fn lambdas(&self, closure: &Type) -> &[FunctionId] {
        self.calls.targets(closure)
    }

    /// The functions that make a closure of `lambda`.
    pub fn makers(&self, lambda: FunctionId) -> &[FunctionId] {
        self.makers.get(&lambda).map_or(&[], Vec::as_slice)
    }

    /// The functions that could serve as the type's size.
    pub fn measures(&self, data: DataId) -> &[FunctionId] {
        self.measures.get(&data).map_or(&[], Vec::as_slice)
    }
}
