//! Builds the expressions that the analysis adds to a program: measures, guessed facts and templates.

use quod_ir::{
    Arithmetic, Comparison, Expr, ExprKind, Function, FunctionId, Literal, Op, Program, Type, VarId,
};
use quod_report::Span;

pub fn node(kind: ExprKind, ty: Type) -> Expr {
    Expr { kind, ty, span: Span::default() }
}

pub fn int(value: i32) -> Expr {
    node(ExprKind::Literal(Literal::Int(value.into())), Type::BIG)
}

pub fn boolean(value: bool) -> Expr {
    node(ExprKind::Literal(Literal::Bool(value)), Type::Bool)
}

pub fn var(function: &Function, var: VarId) -> Expr {
    node(ExprKind::Var(var), function[var].ty.clone())
}

/// As an unbounded integer, so that arithmetic on it cannot overflow.
pub fn big(expr: Expr) -> Expr {
    if expr.ty == Type::BIG { expr } else { node(ExprKind::Op(Op::Convert, vec![expr]), Type::BIG) }
}

pub fn arithmetic(op: Arithmetic, a: Expr, b: Expr) -> Expr {
    node(ExprKind::Op(Op::Arithmetic(op), vec![big(a), big(b)]), Type::BIG)
}

pub fn sum(parts: impl IntoIterator<Item = Expr>) -> Expr {
    parts.into_iter().reduce(|a, b| arithmetic(Arithmetic::Add, a, b)).unwrap_or(int(0))
}

pub fn compare(comparison: Comparison, a: Expr, b: Expr) -> Expr {
    node(ExprKind::Op(Op::Compare(comparison), vec![a, b]), Type::Bool)
}

pub fn call(program: &Program, function: FunctionId, args: Vec<Expr>) -> Expr {
    node(ExprKind::Op(Op::Call(function), args), program[function].result_type().clone())
}

pub fn choice(condition: Expr, yes: Expr, no: Expr) -> Expr {
    let ty = yes.ty.clone();
    node(ExprKind::If(Box::new(condition), Box::new(yes), Box::new(no)), ty)
}
