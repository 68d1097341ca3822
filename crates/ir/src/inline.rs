//! Expands the calls of `inline` functions, and keeps variable tables tight.

use quod_report::Diagnostic;
use rustc_hash::FxHashMap;

use crate::{Expr, ExprKind, Function, FunctionId, FunctionKind, Op, Program, Type, VarId, components};

const MAX_EXPANDED_NODES: usize = 200_000;

/// A function that is recursive, has a contract or returns early stays a call, and loses the attribute.
pub fn inline_calls(program: &mut Program) {
    let inline_callees = |function: &Function| {
        let mut callees = vec![];
        function.exprs().for_each(|expr| {
            expr.walk(&mut |expr| match expr.kind {
                ExprKind::Op(Op::Call(callee), _) if program[callee].attributes.inline => {
                    callees.push(callee)
                }
                _ => {}
            });
        });
        callees
    };
    let edges: Vec<Vec<FunctionId>> = program.functions.iter().map(inline_callees).collect();
    for component in components(&edges) {
        let recursive = component.len() > 1 || edges[component[0].index()].contains(&component[0]);
        for &id in &component {
            program[id].attributes.inline &= !recursive && can_expand(&program[id]);
        }
        for id in component.into_iter().filter(|id| !edges[id.index()].is_empty()) {
            program[id] = expanded(program, id);
            program[id].attributes.inline &= program[id].body.is_some();
        }
    }
}

fn can_expand(function: &Function) -> bool {
    let returns = |body: &Expr| body.contains(|expr| matches!(expr.kind, ExprKind::Return(_)));
    function.kind == FunctionKind::Plain
        && function.unsupported.is_none()
        && function.requires.is_empty()
        && function.ensures.is_empty()
        && !function.attributes.monotonic
        && !function.attributes.keeps_cache
        && function.body.as_ref().is_some_and(|body| !returns(body))
}

fn expanded(program: &Program, id: FunctionId) -> Function {
    let mut function = program[id].clone();
    let mut variables = std::mem::take(&mut function.variables);
    let (mut added_nodes, mut calls_back) = (0, false);
    let mut expand = |expr: &mut Expr| {
        let ExprKind::Op(Op::Call(callee), args) = &mut expr.kind else { return };
        let callee = &program[*callee];
        let Some(body) = callee.body.as_ref().filter(|_| callee.attributes.inline) else { return };
        if added_nodes > MAX_EXPANDED_NODES {
            return;
        }
        body.walk(&mut |_| added_nodes += 1);
        calls_back |= body.contains(|expr| matches!(expr.kind, ExprKind::Op(Op::Call(it), _) if it == id));
        let offset = variables.len() as u32;
        variables.extend(callee.variables.iter().cloned());
        let bind = |(param, arg): (&VarId, Expr)| Expr {
            span: arg.span,
            ty: Type::Unit,
            kind: ExprKind::Let(VarId(param.0 + offset), Box::new(arg)),
        };
        let mut body = body.clone();
        body.rename(&mut |var| VarId(var.0 + offset));
        expr.kind =
            ExprKind::Block(callee.params.iter().zip(args.drain(..)).map(bind).chain([body]).collect());
    };
    function.exprs_mut().for_each(|expr| expr.walk_mut(&mut expand));
    function.variables = variables;
    // scalac chooses its jumps before it inlines.
    function.attributes.keeps_frames |= calls_back;
    if added_nodes > MAX_EXPANDED_NODES {
        let message = format!("inlining that adds more than {MAX_EXPANDED_NODES} nodes to one function");
        function.unsupported = Some(Diagnostic::at(function.span, message));
        function.body = None;
    }
    function
}

/// Gives `function` a table of only the variables that it mentions, parameters first.
pub fn renumber_variables(function: &mut Function, variable: &mut dyn FnMut(VarId) -> crate::Variable) {
    let mut numbers = FxHashMap::default();
    let mut variables = vec![];
    let mut rename = |old: VarId| {
        *numbers.entry(old).or_insert_with(|| {
            variables.push(variable(old));
            VarId(variables.len() as u32 - 1)
        })
    };
    let outside_exprs =
        function.params.iter_mut().chain([&mut function.result]).chain(&mut function.attributes.induct_on);
    outside_exprs.for_each(|var| *var = rename(*var));
    function.exprs_mut().for_each(|expr| expr.rename(&mut rename));
    function.variables = variables;
}
