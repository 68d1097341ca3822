//! The JVM compares closures by identity, and `ir` by their code and captured values. Only a contract may rest on that.

use quod_ir::{CallGraph, Expr, ExprKind, FunctionId, FunctionKind, Op, Program, Type};
use quod_report::Span;

use crate::error::Error;

pub fn refuse_compared_closures(program: &mut Program) {
    let compared = |id: FunctionId| program[id].body.as_ref().and_then(|body| comparison(program, body));
    let mut places: Vec<Option<Span>> = program.function_ids().map(compared).collect();
    if places.iter().all(Option::is_none) {
        return;
    }
    let graph = CallGraph::new(program);
    let is_predicate = predicates(program, &graph);
    let mut callers = vec![vec![]; places.len()];
    for id in program.function_ids() {
        graph.runs[id.index()].iter().for_each(|callee| callers[callee.index()].push(id));
    }
    let mut pending: Vec<_> = program.function_ids().filter(|id| places[id.index()].is_some()).collect();
    while let Some(id) = pending.pop() {
        let span = places[id.index()].expect("it is pending");
        if !is_predicate[id.index()] {
            let error = Error::unsupported(span, "outside a contract, `==` on values that may hold closures");
            crate::initialisation::refuse(program, id, error.hint("the JVM compares closures by identity"));
            continue;
        }
        for &caller in &callers[id.index()] {
            if places[caller.index()].replace(span).is_none() {
                pending.push(caller);
            }
        }
    }
}

fn comparison(program: &Program, expr: &Expr) -> Option<Span> {
    if matches!(expr.kind, ExprKind::Assert(_)) {
        return None;
    }
    let compares = program.compares_closures(expr) || matches!(expr.kind, ExprKind::Op(Op::IsClosure(_), _));
    let mut found = compares.then_some(expr.span);
    expr.for_each_child(&mut |child| found = found.or_else(|| comparison(program, child)));
    found
}

/// The functions that serve as contracts: the conditions that one reaches, and whatever speaks of the cache, which has
/// no value on the JVM.
fn predicates(program: &Program, graph: &CallGraph) -> Vec<bool> {
    let mut found = graph.reaches(program, |expr| {
        matches!(expr.kind, ExprKind::Detached { .. } | ExprKind::Op(Op::Cache(_), _))
    });
    let mut contracts = vec![];
    for function in &program.functions {
        contracts.extend(function.requires.iter().chain(&function.ensures));
        function.body.iter().for_each(|body| {
            body.walk(&mut |expr| contracts.extend(matches!(expr.kind, ExprKind::Assert(_)).then_some(expr)))
        });
    }
    graph.explore(program, contracts, |expr| {
        graph.callees(program, expr).iter().for_each(|id| found[id.index()] = true);
        true
    });
    let is_condition = |id: FunctionId| {
        *program[id].result_type() == Type::Bool
            && !matches!(program[id].kind, FunctionKind::Initialiser | FunctionKind::Member)
    };
    program.function_ids().map(|id| found[id.index()] && is_condition(id)).collect()
}
