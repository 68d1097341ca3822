//! Alive's rules of scope. The target and the precondition may only mention what the source binds.

use quod_llvm::Problem;
use quod_llvm::op::Op;
use rustc_hash::FxHashSet;

use super::each_expr;
use crate::syntax::{Expr, ExprKind, Parsed, Parser, Rule, Statement, StatementKind};

fn mention(expr: &Expr) -> Option<&str> {
    match &expr.kind {
        ExprKind::Register(name) | ExprKind::Symbol(name) | ExprKind::Condition(name) => Some(name),
        _ => None,
    }
}

fn parts(statements: &[Statement]) -> Vec<&Expr> {
    let mut parts = vec![];
    each_expr(statements, |expr, _| parts.push(expr));
    parts
}

fn definitions(statements: &[Statement]) -> Parsed<FxHashSet<&str>> {
    let (mut registers, mut labels) = (FxHashSet::default(), FxHashSet::default());
    for statement in statements {
        let (name, known) = match &statement.kind {
            StatementKind::Define(Some(name), ..) => (name, &mut registers),
            StatementKind::Label(name) => (name, &mut labels),
            _ => continue,
        };
        if !known.insert(name.as_str()) {
            return Err(Problem::invalid(statement.span, format!("`{name}` is defined twice")));
        }
    }
    Ok(registers)
}

pub fn check(rule: &Rule, parser: &Parser) -> Parsed<()> {
    let (in_source, in_target) = (definitions(&rule.source)?, definitions(&rule.target)?);
    let (source, target) = (parts(&rule.source), parts(&rule.target));
    let mut precondition = vec![];
    rule.precondition.iter().for_each(|pre| pre.walk(&mut |expr| precondition.push(expr)));
    if let Some(query) = source.iter().chain(&target).find(|expr| matches!(expr.kind, ExprKind::Query(..))) {
        return Err(Problem::invalid(query.span, "an analysis can only be asked in the precondition"));
    }
    let used: FxHashSet<&str> = source.iter().copied().filter_map(mention).collect();
    for (exprs, own) in [(&precondition, &in_source), (&target, &in_target)] {
        for (expr, name) in exprs.iter().filter_map(|expr| Some((expr, mention(expr)?))) {
            if !used.contains(name) && !in_source.contains(name) && !own.contains(name) {
                return Err(Problem::invalid(expr.span, format!("`{name}` does not occur in the source")));
            }
        }
    }
    for expr in &source {
        if matches!(&expr.kind, ExprKind::Symbol(name) if parser.names.contains_key(&format!("[{name}]"))) {
            return Err(Problem::Unsupported(
                "a constant that is both a value and an array's length".into(),
                expr.span,
            ));
        }
    }
    let used_by_target: FxHashSet<&str> = target.iter().copied().filter_map(mention).collect();
    let is_waived = rule.target.iter().any(|statement| matches!(statement.kind, StatementKind::Unreachable));
    for (statement, (name, _)) in
        rule.source.iter().filter_map(|statement| Some((statement, statement.defines()?)))
    {
        if !is_waived && ![&used, &used_by_target, &in_target].iter().any(|names| names.contains(name)) {
            return Err(Problem::invalid(
                statement.span,
                format!("`{name}` is neither used nor redefined by the target"),
            ));
        }
    }
    for (statement, (name, expr)) in
        rule.target.iter().filter_map(|statement| Some((statement, statement.defines()?)))
    {
        if used.contains(name) && !in_source.contains(name) {
            return Err(Problem::invalid(
                statement.span,
                format!("`{name}` is an input, which the target cannot redefine"),
            ));
        }
        if !in_source.contains(name)
            && !used_by_target.contains(name)
            && !expr.op().is_some_and(Op::has_effect)
        {
            return Err(Problem::invalid(statement.span, format!("`{name}` is never used")));
        }
    }
    Ok(())
}
