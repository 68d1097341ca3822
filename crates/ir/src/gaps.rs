//! Where the library has no model of the real one, it asserts `usual || gap()`. No proof knows what the gap returns, and
//! no run gets past it.

use crate::{Expr, ExprKind, FunctionId, Literal, Op, Program};

/// An assertion that guards a gap.
pub struct Gap {
    /// Its name says what has no model.
    pub function: FunctionId,
    /// The real library may throw there. Otherwise only its value is unknown, and the assertion ends in `|| true`.
    pub may_throw: bool,
}

impl Program {
    /// The gap that this very node guards.
    pub fn gap(&self, expr: &Expr) -> Option<Gap> {
        let ExprKind::Assert(condition) = &expr.kind else { return None };
        let ExprKind::Or(ways) = &condition.kind else { return None };
        let function = ways.iter().find_map(|way| match way.kind {
            ExprKind::Op(Op::Call(callee), _) if self[callee].attributes.is_gap => Some(callee),
            _ => None,
        })?;
        Some(Gap {
            function,
            may_throw: !matches!(ways.last()?.kind, ExprKind::Literal(Literal::Bool(true))),
        })
    }

    /// The gap that a statement of this function's body guards.
    pub fn gap_in(&self, id: FunctionId) -> Option<Gap> {
        let ExprKind::Block(statements) = &self[id].body.as_ref()?.kind else { return None };
        statements.iter().find_map(|statement| self.gap(statement))
    }
}
