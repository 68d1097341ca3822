//! Finds the initialisers that read a `val` before it has its value. The JVM would give them 0 or null, which
//! `ir` has no model of.

use quod_ir::{CallGraph, Expr, ExprKind, FunctionId, FunctionKind, Op, Pattern, Program, VarId};
use quod_report::Span;
use rustc_hash::FxHashSet;

use crate::error::Error;

pub fn refuse_early_reads(program: &mut Program) {
    let graph = CallGraph::new(program);
    let mut early = vec![];
    for constructor in &program.constructors {
        for (index, &member) in constructor.members.iter().enumerate() {
            let is_unset = |op: Op, on_this: bool| matches!(op, Op::Call(read) if on_this && constructor.members[index..].contains(&read));
            early.extend(find_read(program, &graph, member, &is_unset).map(|read| (member, read)));
        }
    }
    for global in &program.globals {
        let is_unset = |op: Op, _| matches!(op, Op::Global(read) if program[read].module == global.module && program[read].span >= global.span);
        early.extend(
            find_read(program, &graph, global.initialiser, &is_unset).map(|read| (global.initialiser, read)),
        );
    }
    for (initialiser, (name, span)) in early {
        let error = Error::unsupported(span, format!("reading `{name}` before it is initialised"))
            .hint("the JVM would give 0 or null");
        (program[initialiser].body, program[initialiser].unsupported) = (None, Some(error.diagnostic));
    }
}

/// Follows calls, and the object under construction through them. A closure is followed only where the function
/// that makes it could also apply it.
fn find_read(
    program: &Program,
    graph: &CallGraph,
    start: FunctionId,
    is_unset: &dyn Fn(Op, bool) -> bool,
) -> Option<(String, Span)> {
    let mut pending = vec![(start, program[start].params.clone())];
    let mut seen = FxHashSet::default();
    let mut found = None;
    while let Some((id, mut this)) = pending.pop().filter(|_| found.is_none()) {
        let Some(body) = program[id].body.as_ref().filter(|_| seen.insert((id, this.clone()))) else {
            continue;
        };
        let is_this =
            |this: &[VarId], expr: &Expr| matches!(expr.kind, ExprKind::Var(var) if this.contains(&var));
        let takes_closure = |callee: &FunctionId| {
            program[*callee]
                .params
                .iter()
                .any(|&param| !graph.targets(&program[*callee][param].ty).is_empty())
        };
        let applies = body.contains(|expr| matches!(&expr.kind, ExprKind::Op(op, _) if *op == Op::Apply || matches!(op, Op::Call(callee) if takes_closure(callee))));
        body.walk(&mut |expr| match &expr.kind {
            ExprKind::Let(var, value) if is_this(&this, value) => this.push(*var),
            ExprKind::Match(value, cases) if is_this(&this, value) => {
                this.extend(cases.iter().filter_map(|case| {
                    if let Pattern::Bind(var, _) = case.pattern { Some(var) } else { None }
                }));
            }
            ExprKind::Op(op, args)
                if is_unset(*op, args.first().is_some_and(|first| is_this(&this, first))) =>
            {
                let name = graph.callees(program, expr).first().map(|&read| program[read].name.clone());
                found = found.take().or(name.map(|name| (name, expr.span)));
            }
            ExprKind::Op(op @ (Op::Call(callee) | Op::Closure(callee)), args)
                if program[*callee].kind != FunctionKind::Member
                    && (applies || matches!(op, Op::Call(_))) =>
            {
                let passed = program[*callee].params.iter().zip(args).filter(|(_, arg)| is_this(&this, arg));
                pending.push((*callee, passed.map(|(&param, _)| param).collect()));
            }
            _ => {}
        });
    }
    found
}
