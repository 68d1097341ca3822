//! Reads off a template which way each hole should go, and how fast its term grows.

use quod_ir::{Arithmetic, Comparison, Expr, ExprKind, FunctionId, Op, Program};
use rustc_hash::FxHashMap;

/// The growth of a linear term. A logarithm has 1, and a constant 0.
pub const LINEAR: u32 = 10;
const EXPONENTIAL: u32 = 1000;

#[derive(Clone, Copy)]
pub struct Role {
    pub growth: u32,
    /// A smaller value makes the claim stronger.
    pub minimise: bool,
}

#[derive(Default)]
pub struct Shape {
    pub roles: FxHashMap<usize, Role>,
    /// It has a strict comparison or an equation, whose meaning for fractions would be in doubt.
    pub needs_integers: bool,
}

impl Shape {
    pub fn read(&mut self, program: &Program, expr: &Expr, role: Role) {
        let flipped = Role { minimise: !role.minimise, ..role };
        match &expr.kind {
            ExprKind::Hole(hole) => {
                let known = self.roles.entry(*hole).or_insert(role);
                known.growth = known.growth.max(role.growth);
            }
            ExprKind::Op(Op::Compare(comparison), sides) if !expr.holes().is_empty() => {
                self.needs_integers |=
                    !matches!(comparison, Comparison::LessOrEqual | Comparison::GreaterOrEqual);
                let rises = matches!(comparison, Comparison::Greater | Comparison::GreaterOrEqual);
                self.read(program, &sides[0], Role { growth: 0, minimise: rises });
                self.read(program, &sides[1], Role { growth: 0, minimise: !rises });
            }
            ExprKind::Op(Op::Negate, operands) => self.read(program, &operands[0], flipped),
            ExprKind::Op(Op::Arithmetic(Arithmetic::Subtract), operands) => {
                self.read(program, &operands[0], role);
                self.read(program, &operands[1], flipped);
            }
            ExprKind::Op(Op::Arithmetic(Arithmetic::Multiply), factors) => {
                for (own, other) in
                    [(0, 1), (1, 0)].into_iter().filter(|&(own, _)| !factors[own].holes().is_empty())
                {
                    self.read(
                        program,
                        &factors[own],
                        Role { growth: role.growth.saturating_add(growth(program, &factors[other])), ..role },
                    );
                }
            }
            _ => expr.for_each_child(&mut |child| self.read(program, child, role)),
        }
    }
}

fn growth(program: &Program, expr: &Expr) -> u32 {
    match &expr.kind {
        ExprKind::Literal(_) | ExprKind::Hole(_) => 0,
        ExprKind::Op(Op::Arithmetic(Arithmetic::Multiply), factors) => {
            growth(program, &factors[0]).saturating_add(growth(program, &factors[1]))
        }
        ExprKind::Op(Op::Call(callee), _) if let Some(growth) = growth_of_recursion(program, *callee) => {
            growth
        }
        ExprKind::Op(_, operands) => {
            operands.iter().map(|operand| growth(program, operand)).max().unwrap_or(0)
        }
        _ => LINEAR,
    }
}

/// A function that halves its argument is a logarithm, and one that multiplies its own result is a power.
fn growth_of_recursion(program: &Program, id: FunctionId) -> Option<u32> {
    let body = program[id].body.as_ref()?;
    let is_recursive_call =
        |expr: &Expr| matches!(expr.kind, ExprKind::Op(Op::Call(callee), _) if callee == id);
    let is = |expr: &Expr, wanted: Arithmetic| matches!(expr.kind, ExprKind::Op(Op::Arithmetic(op), _) if op == wanted);
    if body.contains(|expr| is(expr, Arithmetic::Multiply) && expr.contains(is_recursive_call)) {
        return Some(EXPONENTIAL);
    }
    (body.contains(is_recursive_call) && body.contains(|expr| is(expr, Arithmetic::Divide))).then_some(1)
}
