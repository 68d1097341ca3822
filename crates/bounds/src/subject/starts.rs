//! The first use of an object runs its initialisers, and throws if one does. So a use from outside checks them.
//! A method cannot check those of its own object, nor any code those that lead to it, so its results name them.

use quod_ir::{
    Arithmetic, CallGraph, Effect, Expr, ExprKind, FunctionId, FunctionKind, GlobalId, Literal, Op, Program,
    Type, components,
};
use rustc_hash::FxHashMap;

use crate::analysis::closure;
use crate::exprs::boolean;

/// The initialisers that may fail, of the objects that a function uses or belongs to.
#[derive(Default)]
pub struct Starts {
    pub checked: Vec<FunctionId>,
    pub unchecked: Vec<FunctionId>,
}

/// Puts an assertion, which costs nothing, before each use of an object with an initialiser that may fail.
pub fn check_before_uses(program: &mut Program) -> FxHashMap<FunctionId, Starts> {
    let mut all = FxHashMap::default();
    let mut modules: FxHashMap<String, Vec<GlobalId>> = FxHashMap::default();
    for id in program.global_ids().filter(|&id| !program[program[id].initialiser].attributes.on_demand) {
        modules.entry(program[id].module.clone()).or_default().push(id);
    }
    if modules.is_empty() {
        return all;
    }
    let graph = CallGraph::new(program);
    let insides: Vec<Option<String>> = program.function_ids().map(|id| started_module(program, id)).collect();
    let started_by = |program: &Program, user: FunctionId, expr: &Expr| -> &[GlobalId] {
        let module =
            program.module_used(expr).filter(|&module| insides[user.index()].as_deref() != Some(module));
        module.and_then(|module| modules.get(module)).map_or(&[], Vec::as_slice)
    };
    let mut edges = vec![vec![]; program.functions.len()];
    let mut callers = edges.clone();
    for id in program.function_ids() {
        let own: &mut Vec<FunctionId> = &mut edges[id.index()];
        for root in program[id].exprs() {
            root.walk(&mut |expr| {
                own.extend(graph.callees(program, expr));
                own.extend(started_by(program, id, expr).iter().map(|&global| program[global].initialiser));
            });
        }
        own.sort();
        own.dedup();
        own.iter().for_each(|callee| callers[callee.index()].push(id));
    }
    let component = super::numbered(&components(&edges));
    let is_risky = |id: &FunctionId| {
        let function = &program[*id];
        let recurses =
            edges[id.index()].iter().any(|callee| component[callee.index()] == component[id.index()]);
        recurses
            || function.body.is_none()
            || !function.requires.is_empty()
            || function.exprs().any(|root| root.contains(can_fail))
    };
    let may_fail = closure(&callers, program.function_ids().filter(is_risky));
    for id in program.function_ids() {
        let mut function = program[id].clone();
        let mut starts = Starts::default();
        let is_risky = |global: &&GlobalId| may_fail[program[**global].initialiser.index()];
        if function.attributes.uses_module && function.kind != FunctionKind::Initialiser {
            let own = modules.get(&function.module).into_iter().flatten().filter(is_risky);
            starts.unchecked.extend(own.map(|&global| program[global].initialiser));
        }
        // An initialiser that leads here may be under way, and is then not run again.
        let mut is_due = |global: &&GlobalId| {
            let initialiser = program[**global].initialiser;
            let is_due = component[initialiser.index()] != component[id.index()];
            let kind = if is_due { &mut starts.checked } else { &mut starts.unchecked };
            kind.push(initialiser);
            is_due
        };
        for root in function.exprs_mut() {
            root.walk_mut(&mut |expr| {
                let is_read = |global: GlobalId| matches!(expr.kind, ExprKind::Op(Op::Global(read), _) if read == global);
                let due = started_by(program, id, expr).iter().filter(is_risky).filter(|global| !is_read(**global)).filter(&mut is_due);
                let checks: Vec<Expr> = due.map(|&global| evaluation(program, global, expr)).collect();
                if !checks.is_empty() {
                    let node = |kind, ty| Expr { kind, ty, span: expr.span };
                    let all = node(ExprKind::Block(checks.into_iter().chain([boolean(true)]).collect()), Type::Bool);
                    expr.kind = ExprKind::Block(vec![node(ExprKind::Assert(Box::new(all)), Type::Unit), expr.clone()]);
                }
            });
        }
        program[id] = function;
        if !starts.checked.is_empty() || !starts.unchecked.is_empty() {
            all.insert(id, starts);
        }
    }
    all
}

/// The module that has started whenever this function runs.
fn started_module(program: &Program, id: FunctionId) -> Option<String> {
    let function = &program[id];
    let is_around = |outer: &quod_ir::Function| {
        outer.attributes.uses_module
            && outer.extent.file == function.span.file
            && outer.extent.range().contains(&function.span.range().start)
    };
    (function.attributes.uses_module || program.functions.iter().any(is_around))
        .then(|| function.module.clone())
}

fn evaluation(program: &Program, global: GlobalId, at: &Expr) -> Expr {
    let op = if program[global].mutable { Op::Call(program[global].initialiser) } else { Op::Global(global) };
    Expr { kind: ExprKind::Op(op, vec![]), ty: program[global].ty.clone(), span: at.span }
}

/// Whether this very node can throw or go on for ever. What it calls is judged by itself.
fn can_fail(expr: &Expr) -> bool {
    let is_positive =
        |operand: &Expr| matches!(&operand.kind, ExprKind::Literal(Literal::Int(value)) if *value > 0.into());
    match &expr.kind {
        ExprKind::Op(Op::Arithmetic(Arithmetic::Divide | Arithmetic::Remainder), operands) => {
            matches!(expr.ty, Type::Int(_)) && !is_positive(&operands[1])
        }
        ExprKind::Op(Op::ArrayFill, operands) => !is_positive(&operands[0]),
        ExprKind::Op(Op::Effect(effect), _) => !matches!(effect, Effect::NewEvent | Effect::NewBuffer),
        ExprKind::Op(op, _) => matches!(op, Op::Throw | Op::ArrayGet | Op::ArraySet),
        ExprKind::Match(..) | ExprKind::Assert(_) | ExprKind::While(..) => true,
        _ => false,
    }
}
