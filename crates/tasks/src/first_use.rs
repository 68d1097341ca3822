//! An object whose initialisers may choose or fail runs them at its first use. A net knows only plain variables, so
//! a flag says whether that has been.

use quod_cfg::machine::World;
use quod_ir::{Deferred, Expr, ExprKind, FunctionKind, Global, Literal, Op, Program, Type, Value};

pub fn start_by_flag(program: &mut Program, world: &mut World, module: &Deferred) {
    let Global { initialiser: start, span, .. } = program[module.start];
    for root in program.functions.iter_mut().flat_map(|function| function.exprs_mut()) {
        root.walk_mut(&mut |expr| match &mut expr.kind {
            ExprKind::Op(op, _) if *op == Op::Global(module.start) => *op = Op::Call(start),
            _ => {}
        });
    }
    let node = |kind, ty| Expr { kind, ty, span };
    let set = |global, value| node(ExprKind::Op(Op::SetGlobal(global), vec![value]), Type::Unit);
    let mut statements = vec![set(module.start, node(ExprKind::Literal(Literal::Bool(true)), Type::Bool))];
    for &id in &module.globals {
        let global = &mut program[id];
        global.mutable = true;
        statements.push(set(id, node(ExprKind::Op(Op::Call(global.initialiser), vec![]), global.ty.clone())));
    }
    let once = ExprKind::If(
        Box::new(node(ExprKind::Op(Op::Global(module.start), vec![]), Type::Bool)),
        Box::new(node(ExprKind::Literal(Literal::Unit), Type::Unit)),
        Box::new(node(ExprKind::Block(statements), Type::Unit)),
    );
    program[start].body = Some(node(ExprKind::Atomic(Box::new(node(once, Type::Unit))), Type::Unit));
    program[start].kind = FunctionKind::Plain;
    let flag = &mut program[module.start];
    (flag.name, flag.ty, flag.mutable) = (format!("{}.<initialised>", flag.module), Type::Bool, true);
    world.globals[module.start.index()] = Some(Value::Bool(false));
}
