//! How the constants of a template can be written in its place. A hole is an unbounded integer, and makes the
//! arithmetic around it unbounded. A plain literal is a machine integer, and would not.

use quod_ir::{Arithmetic, Expr, ExprKind, Op};
use quod_report::Span;

#[derive(Default)]
pub struct Widths {
    /// The holes whose constants must be written as unbounded integers.
    pub wide: Vec<Span>,
    /// Machine arithmetic that only a hole beside it keeps from wrapping, so that no constant can stand in.
    pub fragile: Option<Span>,
}

impl Widths {
    pub fn of<'e>(clauses: impl IntoIterator<Item = &'e Expr>) -> Widths {
        let mut widths = Widths::default();
        clauses.into_iter().for_each(|clause| widths.visit(clause));
        widths
    }

    fn visit(&mut self, expr: &Expr) {
        match &expr.kind {
            ExprKind::Hole(_) => self.wide.push(expr.span),
            ExprKind::Op(Op::Arithmetic(_) | Op::Compare(_), operands) if !expr.resources().is_empty() => {
                operands.iter().for_each(|operand| self.visit_beside_a_resource(operand));
            }
            ExprKind::Op(op @ (Op::Arithmetic(_) | Op::Compare(_) | Op::Math(_)), operands)
                if !expr.holes().is_empty() =>
            {
                let is_hole = |operand: &&Expr| matches!(operand.kind, ExprKind::Hole(_));
                let mut is_safe = matches!(op, Op::Compare(_));
                for operand in operands.iter().filter(|operand| !is_hole(operand)) {
                    self.visit(operand);
                    let is_wide = !operand.holes().is_empty() || is_unbounded_by_itself(operand);
                    is_safe |= is_wide;
                    if !is_wide && polynomial(operand).is_some() {
                        self.fragile = Some(operand.span);
                    }
                }
                self.wide.extend(operands.iter().find(is_hole).filter(|_| !is_safe).map(|hole| hole.span));
            }
            _ => expr.for_each_child(&mut |child| self.visit(child)),
        }
    }

    /// There, a polynomial is unbounded whatever its parts are.
    fn visit_beside_a_resource(&mut self, expr: &Expr) {
        match polynomial(expr) {
            Some(operands) => operands.iter().for_each(|operand| self.visit_beside_a_resource(operand)),
            None if matches!(expr.kind, ExprKind::Hole(_)) => {}
            None => self.visit(expr),
        }
    }
}

fn polynomial(expr: &Expr) -> Option<&[Expr]> {
    use Arithmetic::{Add, Multiply, Subtract};
    match &expr.kind {
        ExprKind::Op(Op::Negate | Op::Arithmetic(Add | Subtract | Multiply), operands) => Some(operands),
        _ => None,
    }
}

fn is_unbounded_by_itself(expr: &Expr) -> bool {
    match (&expr.kind, polynomial(expr)) {
        (_, Some(operands)) => operands.iter().any(is_unbounded_by_itself),
        (ExprKind::Literal(_), _) => false,
        // A conversion that the user did not write has no text of its own.
        (ExprKind::Op(Op::Convert, operands), _) => operands[0].span != expr.span,
        _ => true,
    }
}
