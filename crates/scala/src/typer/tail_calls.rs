//! Which calls scalac makes jumps of. Lowering puts more in tail position, as it does the argument of `getOrElse`.

use quod_ir::{Expr, ExprKind, Op};
use quod_report::Span;

use super::Typer;
use crate::ast::{self, Statement};
use crate::template::Callee;

impl Typer<'_, '_> {
    /// Whether `body` ends in a call of `def` that is no tail call of the `source`, or goes through a parent's method.
    pub(super) fn feigns_tail_call(&self, def: &ast::Def, source: &ast::Expr, body: &Expr) -> bool {
        let mut written = vec![];
        written_tail_calls(source, &def.name.text, &mut written);
        let is_own = |callee: &Callee| match *callee {
            Callee::Def(id, _) => std::ptr::eq(self.declarations[id].ast, def),
            Callee::Local(index) => self.tables.locals[index].function.span == def.name.span,
        };
        let mut pending = vec![body];
        while let Some(Expr { kind, span, .. }) = pending.pop() {
            match kind {
                ExprKind::Block(all) | ExprKind::And(all) | ExprKind::Or(all) => pending.extend(all.last()),
                ExprKind::If(_, yes, no) => pending.extend([&**yes, no]),
                ExprKind::Match(_, cases) => pending.extend(cases.iter().map(|case| &case.body)),
                ExprKind::Return(value) => pending.push(value),
                ExprKind::Op(Op::Call(callee), _) if is_own(&self.tables.callees[callee.index()]) => {
                    let is_written =
                        written.iter().any(|name| span.start <= name.start && name.end <= span.end);
                    if !is_written || self.virtual_calls.contains(span) {
                        return true;
                    }
                }
                _ => {}
            }
        }
        false
    }
}

/// Adds the places of `name`, where it is called in tail position.
fn written_tail_calls(expr: &ast::Expr, name: &str, found: &mut Vec<Span>) {
    let mut pending = vec![expr];
    while let Some(expr) = pending.pop() {
        match &expr.kind {
            _ if let Some((_, "&&" | "||", right)) = expr.as_infix() => pending.push(right),
            ast::ExprKind::Block(statements) if let Some(Statement::Expr(last)) = statements.last() => {
                pending.push(last)
            }
            ast::ExprKind::If(_, yes, no) => pending.extend([&**yes].into_iter().chain(no.as_deref())),
            ast::ExprKind::Match(_, cases) => pending.extend(cases.iter().map(|case| &case.body)),
            ast::ExprKind::Ascribed(inner, _) | ast::ExprKind::Return(Some(inner)) => pending.push(inner),
            _ => found.extend(called_name(expr, name)),
        }
    }
}

fn called_name(call: &ast::Expr, name: &str) -> Option<Span> {
    match &call.kind {
        ast::ExprKind::Apply(callee, _) | ast::ExprKind::TypeApply(callee, _) => {
            called_name(callee, name).or((name == "apply").then_some(callee.span))
        }
        ast::ExprKind::Name(own) | ast::ExprKind::Select(_, own) => (own.text == name).then_some(own.span),
        _ => None,
    }
}
