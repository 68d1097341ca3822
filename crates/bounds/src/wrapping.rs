//! Where an overflow could undo the prover's `termination`. Its measures fall only on runs that pass their checks, and the
//! JVM goes on with the wrapped number.

use std::sync::OnceLock;

use quod_ir::{Expr, ExprKind, FunctionId, IntType, LIBRARY_MODULE, Op, Type};

use crate::analysis::closure;
use crate::outcome::{Outcome, Status};
use crate::subject::Subject;

fn reached(subject: &Subject, id: FunctionId) -> Vec<FunctionId> {
    let is_reached = closure(&subject.mentions, [id]);
    subject.program.function_ids().filter(|id| is_reached[id.index()]).collect()
}

/// It may go round through a contract too.
pub fn is_own_recursion(subject: &Subject, id: FunctionId) -> bool {
    let function = &subject.program[id];
    let calls_back =
        |expr: &Expr| subject.callees(id, expr).into_iter().any(|callee| subject.same_group(callee, id));
    function.module != LIBRARY_MODULE
        && (subject[id].recursive || function.exprs().any(|code| code.contains(calls_back)))
}

/// Whether it reaches both a recursion of the program's own and arithmetic on machine integers.
pub fn may_recur(subject: &Subject, id: FunctionId) -> bool {
    let wraps = |expr: &Expr| {
        matches!(expr.ty, Type::Int(IntType::Bits(_)))
            && matches!(
                expr.kind,
                ExprKind::Op(Op::Arithmetic(_) | Op::Negate | Op::Convert | Op::Math(_), _)
            )
    };
    let all = reached(subject, id);
    all.iter().any(|&id| is_own_recursion(subject, id))
        && all.iter().any(|&id| subject.program[id].exprs().any(|code| code.contains(wraps)))
}

/// Whether its termination rests on a postcondition, its own or a callee's, that is not proved and may wrap on a recursion.
pub fn doubts_postcondition(subject: &Subject, id: FunctionId, outcomes: &[OnceLock<Outcome>]) -> bool {
    let is_doubtful = |owner: FunctionId| {
        !subject.program[owner].ensures.is_empty()
            && outcomes[owner.index()].get().is_some_and(|it| !it.statuses().all(Status::is_proved))
            && may_recur(subject, owner)
    };
    outcomes[id.index()].get().is_some_and(|it| it.termination.is_proved() && !it.assumes_termination)
        && reached(subject, id).into_iter().any(is_doubtful)
}

/// The calls that cost nothing, each with its caller, in all of the user's code that `id` reaches.
pub fn unmetered_calls(subject: &Subject, id: FunctionId) -> Vec<(FunctionId, FunctionId)> {
    let (program, mut calls) = (&subject.program, vec![]);
    for caller in reached(subject, id).into_iter().filter(|&id| program[id].module != LIBRARY_MODULE) {
        let mut note = |expr: &Expr| {
            calls.extend(subject.graph.callees(program, expr).iter().map(|&callee| (caller, callee)))
        };
        let function = &program[caller];
        function.requires.iter().chain(&function.ensures).for_each(|contract| contract.walk(&mut note));
        let Some(body) = &function.body else { continue };
        body.walk(&mut |expr| match expr.kind {
            ExprKind::Assert(_) => expr.walk(&mut note),
            ExprKind::Op(Op::Global(_), _) => note(expr),
            ExprKind::Op(Op::Construct(ctor), _) if program[ctor].singleton => note(expr),
            _ => {}
        });
    }
    calls
}
