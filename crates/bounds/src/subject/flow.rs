//! Which closures can reach a parameter: an escape analysis.
//!
//! A closure is followed through variables, arguments and captures. One that goes anywhere else, such as a field or a
//! result, *escapes*, and can then reach every parameter of its type.

use quod_ir::{Expr, ExprKind, FunctionId, FunctionKind, Op, Pattern, Program, Type, VarId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Subject;
use crate::analysis::closure;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Place {
    Creation(FunctionId),
    Variable(FunctionId, VarId),
    Anywhere,
}

type Edges = FxHashMap<Place, Vec<Place>>;

/// For each function, its parameters by position, each with a lambda of its type that cannot reach it.
pub type Strangers = FxHashMap<FunctionId, Vec<(usize, FunctionId)>>;

pub fn strangers(program: &Program) -> Strangers {
    let mut edges = Edges::default();
    for id in program.function_ids() {
        for root in program[id].exprs() {
            flow(&mut edges, id, root, Place::Anywhere);
            root.walk(&mut |expr| add_edges(program, &mut edges, id, expr));
        }
    }
    let mut takers: FxHashMap<&Type, Vec<(FunctionId, usize)>> = FxHashMap::default();
    for id in program.function_ids().filter(|&id| program[id].kind == FunctionKind::Plain) {
        for (position, &param) in program[id].params.iter().enumerate() {
            takers.entry(&program[id][param].ty).or_default().push((id, position));
        }
    }
    let mut strangers = Strangers::default();
    for lambda in program.function_ids().filter(|&id| matches!(program[id].kind, FunctionKind::Lambda { .. }))
    {
        let (mut pending, mut reached) = (vec![Place::Creation(lambda)], FxHashSet::default());
        while let Some(place) = pending.pop() {
            pending.extend(edges.get(&place).into_iter().flatten().filter(|&&next| reached.insert(next)));
        }
        let ty = Type::Function(program[lambda].closure_signature().into());
        for &(id, position) in takers.get(&ty).into_iter().flatten() {
            if !reached.contains(&Place::Anywhere)
                && !reached.contains(&Place::Variable(id, program[id].params[position]))
            {
                strangers.entry(id).or_default().push((position, lambda));
            }
        }
    }
    strangers
}

fn flow(edges: &mut Edges, owner: FunctionId, value: &Expr, to: Place) {
    let from = match value.kind {
        ExprKind::Op(Op::Closure(lambda), _) => Place::Creation(lambda),
        ExprKind::Var(var) if matches!(value.ty, Type::Function(_)) => Place::Variable(owner, var),
        _ => return,
    };
    edges.entry(from).or_default().push(to);
}

fn add_edges(program: &Program, edges: &mut Edges, owner: FunctionId, expr: &Expr) {
    match &expr.kind {
        ExprKind::Let(var, value) => flow(edges, owner, value, Place::Variable(owner, *var)),
        &ExprKind::Op(Op::Call(callee) | Op::Closure(callee), ref operands)
            if program[callee].body.is_some() =>
        {
            for (operand, &param) in operands.iter().zip(&program[callee].params) {
                flow(edges, owner, operand, Place::Variable(callee, param));
            }
        }
        ExprKind::Op(Op::Apply, operands) => {
            operands[1..].iter().for_each(|arg| flow(edges, owner, arg, Place::Anywhere))
        }
        _ => expr.for_each_child(&mut |child| flow(edges, owner, child, Place::Anywhere)),
    }
    // A match on a closure takes out what it captured.
    let ExprKind::Match(_, cases) = &expr.kind else { return };
    for case in cases {
        case.pattern.walk(&mut |pattern| {
            if let &Pattern::Closure(lambda, _) = pattern {
                for &param in &program[lambda].params {
                    edges.entry(Place::Variable(lambda, param)).or_default().push(Place::Anywhere);
                }
            }
        });
    }
}

impl Subject<'_> {
    pub fn strangers_to(&self, function: FunctionId) -> &[(usize, FunctionId)] {
        self.strangers.get(&function).map_or(&[], Vec::as_slice)
    }

    /// Whether a closure of `lambda` has a way to `function`: some code leads both there and to where the closure is
    /// made, or hands the closure to callers outside, who can pass it back in.
    pub fn could_bring(&self, lambda: FunctionId, function: FunctionId) -> bool {
        let program = &self.program;
        let mut users = vec![vec![]; program.functions.len()];
        for id in program.function_ids() {
            for root in program[id].exprs() {
                root.walk(&mut |expr| match &expr.kind {
                    ExprKind::Op(Op::Closure(made), _) => users[made.index()].push(id),
                    ExprKind::Op(Op::Apply, _) => {}
                    _ => self
                        .graph
                        .callees(program, expr)
                        .iter()
                        .for_each(|callee| users[callee.index()].push(id)),
                });
            }
        }
        let (makers, callers) = (closure(&users, [lambda]), closure(&users, [function]));
        let ty = Type::Function(program[lambda].closure_signature().into());
        let holds = |outer: &Type| {
            let mut held = program.data_within(outer).into_iter().flat_map(|data| program.field_types(data));
            *outer == ty || held.any(|field| *field == ty)
        };
        let takes_back = program.function_ids().any(|id| {
            let mut params = program[id].params.iter().map(|&param| &program[id][param].ty);
            callers[id.index()] && program[id].attributes.public && params.any(holds)
        });
        let hands_out =
            |id: FunctionId| takes_back && program[id].attributes.public && holds(program[id].result_type());
        program.function_ids().any(|id| makers[id.index()] && (callers[id.index()] || hands_out(id)))
    }
}
