//! Arithmetic on linear forms never wraps around, so a program that runs on them must say where its integers do.

use quod_ir::{Arithmetic, Comparison, Expr, ExprKind, Literal, Op, Program, Type, VarId, Variable};

/// The same program. A product that would wrap throws instead, and a conversion to a wider type is left out.
pub fn spelt_out(program: &Program) -> Program {
    let mut program = program.clone();
    for function in &mut program.functions {
        let mut variables = std::mem::take(&mut function.variables);
        function.exprs_mut().for_each(|root| root.walk_mut(&mut |expr| spell_out(expr, &mut variables)));
        function.variables = variables;
    }
    program
}

fn spell_out(expr: &mut Expr, variables: &mut Vec<Variable>) {
    let (ExprKind::Op(op, operands), &Type::Int(int)) = (&mut expr.kind, &expr.ty) else { return };
    let (ty, span) = (Type::Int(int), expr.span);
    let is_product = match op {
        Op::Convert if matches!(operands[0].ty, Type::Int(from) if from <= int) => {
            return expr.kind = ExprKind::Block(std::mem::take(operands));
        }
        Op::Negate | Op::Arithmetic(Arithmetic::Add | Arithmetic::Subtract) => false,
        Op::Arithmetic(Arithmetic::Multiply) => true,
        _ => return,
    };
    let Some((least, most)) = int.range() else { return };
    let exact = VarId(variables.len() as u32);
    variables.push(Variable {
        name: "exact".into(),
        ty: ty.clone(),
        mutable: false,
        narrowed: None,
        max_nodes: None,
    });
    let node = |kind, ty: &Type| Expr { kind, ty: ty.clone(), span };
    let (read, number) = (node(ExprKind::Var(exact), &ty), |n| node(ExprKind::Literal(Literal::Int(n)), &ty));
    let mut result = read.clone();
    for (test, limit, back) in [
        (Comparison::Greater, most, Arithmetic::Add),
        (Comparison::Less, least.clone(), Arithmetic::Subtract),
    ] {
        let half = |value| node(ExprKind::Op(Op::Arithmetic(back), vec![value, number(least.clone())]), &ty);
        let wrapped =
            if is_product { node(ExprKind::Op(Op::Throw, vec![]), &ty) } else { half(half(read.clone())) };
        let is_outside =
            node(ExprKind::Op(Op::Compare(test), vec![read.clone(), number(limit)]), &Type::Bool);
        result = node(ExprKind::If(is_outside.into(), wrapped.into(), result.into()), &ty);
    }
    expr.kind = ExprKind::Block(vec![node(ExprKind::Let(exact, expr.clone().into()), &Type::Unit), result]);
}
