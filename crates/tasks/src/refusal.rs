//! Finds the constructs that the interpreter runs otherwise than Scala does, so that they get no verdict.

use quod_ir::{Effect, Expr, ExprKind, FunctionId, FunctionKind, Op, Program, Type};
use quod_report::Diagnostic;

use crate::subject::Subject;

pub fn of_reachable_code(subject: &Subject) -> Option<Diagnostic> {
    let mut reachable = subject.program.function_ids().filter(|id| subject.reachable[id.index()]);
    let mut found =
        reachable.find_map(|id| stateful_member(subject, id).or_else(|| nested_contract(subject, id)));
    subject.walk(&subject.reachable, &mut |expr| {
        found = found.take().or_else(|| inexact_equality(subject, expr));
    });
    found
}

/// Equal objects count as one, and may compute a member again. Nor does a lazy value have its lock.
fn stateful_member(subject: &Subject, id: FunctionId) -> Option<Diagnostic> {
    let program = &subject.program;
    let function = &program[id];
    let may_repeat = match function.kind {
        FunctionKind::Member => true,
        FunctionKind::Memoized => subject.concurrent || !function.params.is_empty(),
        _ => false,
    };
    let is_stateful = |expr: &Expr| match expr.kind {
        ExprKind::Op(Op::Global(global), _) if program[global].mutable => true,
        ExprKind::Op(Op::SetGlobal(_) | Op::Effect(_), _) => true,
        _ => matches!(expr.ty, Type::Array(_)),
    };
    (may_repeat && subject.any(&subject.reach([id], false), is_stateful)).then(|| {
        let why =
            "a `val` of a class, or a lazy value, that uses a `var`, an array, a choice, an event or a task";
        Diagnostic::at(function.span, format!("{why} is not supported; pass it as a parameter"))
    })
}

/// The interpreter skips an `ensuring` while it is inside another contract. Those of the library always hold.
fn nested_contract(subject: &Subject, id: FunctionId) -> Option<Diagnostic> {
    let function = &subject.program[id];
    let reached = subject.reach_from(function.requires.iter().chain(&function.ensures))?;
    let skipped = subject
        .program
        .functions
        .iter()
        .zip(reached)
        .find(|(f, is)| *is && !f.ensures.is_empty() && f.module != quod_ir::LIBRARY_MODULE)?
        .0;
    let why = format!("a contract that calls `{}`, which has an `ensuring`, is not supported", skipped.name);
    Some(Diagnostic::at(function.span, why))
}

/// Closures are compared by their contents, the arguments of tasks by their bits, and methods by their instances.
fn inexact_equality(subject: &Subject, expr: &Expr) -> Option<Diagnostic> {
    let program = &subject.program;
    let ExprKind::Op(op, operands) = &expr.kind else { return None };
    let has = |test: fn(&Type) -> bool| operands.iter().any(|operand| holds(program, &operand.ty, test));
    let has_twin = |task: FunctionId| {
        let mut others = program.function_ids().filter(|&id| id != task && subject.reachable[id.index()]);
        others.any(|id| program[id].span == program[task].span && program[id].name == program[task].name)
    };
    let what = match *op {
        Op::Compare(_) | Op::Same if has(|ty| matches!(ty, Type::Function(_))) => "comparing functions",
        Op::Effect(Effect::Cancel(_)) if has(|ty| matches!(ty, Type::Function(_) | Type::Float(_))) => {
            "`cancel` of a call whose arguments hold a function or a floating-point number"
        }
        Op::Effect(Effect::Cancel(task)) if has_twin(task) => {
            "`cancel` of a generic method that is used at several types"
        }
        _ => return None,
    };
    Some(Diagnostic::at(expr.span, format!("{what} is not supported")))
}

fn holds(program: &Program, ty: &Type, test: fn(&Type) -> bool) -> bool {
    test(ty) || program.data_within(ty).into_iter().any(|id| program.field_types(id).any(test))
}
