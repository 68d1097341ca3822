//! In generic code the JVM boxes a float, and `==` compares boxes first, so a NaN may equal itself.

use quod_ir::{Comparison, Expr, ExprKind, Function, Literal, Op, Type};
use quod_report::Span;

use super::{Copy, Instantiator};
use crate::error::Error;
use crate::types::Ty;

/// `expr` is still the template's.
pub fn compares_boxed_floats(copy: &Copy, expr: &Expr) -> bool {
    let ExprKind::Op(Op::Compare(_), operands) = &expr.kind else { return false };
    let ty = copy.template.tables.type_of(&operands[0].ty);
    matches!(ty, Ty::Param(index) if matches!(copy.args[*index], Type::Float(_)))
}

impl Instantiator<'_> {
    /// Precedes each comparison by one of objects, which has no answer for two NaNs. An assertion makes it cost nothing.
    pub(super) fn guard_against_nan(&mut self, function: &mut Function, comparisons: &[Span]) {
        let mut unguarded = None;
        let mut guard = |expr: &mut Expr| {
            let span = expr.span;
            let ExprKind::Op(Op::Compare(_), operands) = &expr.kind else { return };
            if !comparisons.contains(&span) {
                return;
            }
            // The operands are evaluated twice.
            let acts = |part: &Expr| match part.kind {
                ExprKind::Var(_) | ExprKind::Literal(_) | ExprKind::Op(Op::Field(..) | Op::ArrayGet, _) => {
                    false
                }
                ExprKind::Op(Op::Call(id), ref args) => {
                    self.program[id].module != crate::LIBRARY.0
                        || args.iter().any(|arg| matches!(arg.ty, Type::Function(_)))
                }
                _ => true,
            };
            if operands.iter().any(|operand| operand.contains(acts)) {
                return unguarded = Some(span);
            }
            let node = |kind, ty| Expr { kind, ty, span };
            let data = self.data(None, vec![operands[0].ty.clone()]);
            let construct = Op::Construct(self.program[data].constructors[0]);
            let boxed =
                |operand: &Expr| node(ExprKind::Op(construct, vec![operand.clone()]), Type::Data(data));
            let same = node(
                ExprKind::Op(Op::Compare(Comparison::Equal), operands.iter().map(boxed).collect()),
                Type::Bool,
            );
            let either = ExprKind::Or(vec![same, node(ExprKind::Literal(Literal::Bool(true)), Type::Bool)]);
            let assertion = node(ExprKind::Assert(Box::new(node(either, Type::Bool))), Type::Unit);
            expr.kind = ExprKind::Block(vec![assertion, expr.clone()]);
        };
        function.exprs_mut().for_each(|expr| expr.walk_mut(&mut guard));
        if let Some(span) = unguarded {
            let error = Error::unsupported(span, "`==` on a computed float, in generic code,")
                .hint("name it with `val` first");
            (function.body, function.unsupported) = (None, Some(error.diagnostic));
        }
    }
}
