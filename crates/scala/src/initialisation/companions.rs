//! `C(...)` starts the companion of a case class in Scala 3, and not in Scala 2. In a file that could be either, it
//! has a meaning only if no run can tell the difference.

use quod_cfg::machine::Machine;
use quod_ir::{CallGraph, Expr, ExprKind, FunctionId, Op, Program};
use quod_report::Span;
use rustc_hash::FxHashMap;

use crate::ast::START_IN_SCALA_3;
use crate::error::Error;

/// A place where only Scala 3 starts `companion`.
pub struct Start {
    function: FunctionId,
    companion: String,
    span: Span,
}

/// Leaves the program as Scala 2 runs it.
pub fn take_starts(program: &mut Program) -> Vec<Start> {
    let methods = program.function_ids().filter(|&id| program[id].name.ends_with(START_IN_SCALA_3));
    let companions: FxHashMap<_, _> = methods.map(|id| (id, program[id].module.clone())).collect();
    let mut starts = vec![];
    for function in program.function_ids() {
        let mut take = |expr: &mut Expr| {
            if let ExprKind::Block(statements) = &mut expr.kind
                && let [Expr { kind: ExprKind::Assert(call), .. }, _] = &statements[..]
                && let ExprKind::Op(Op::Call(method), _) = call.kind
                && let Some(companion) = companions.get(&method).cloned()
            {
                starts.push(Start { function, companion, span: call.span });
                *expr = statements.remove(1);
            }
        };
        program[function].exprs_mut().for_each(|root| root.walk_mut(&mut take));
    }
    starts
}

pub fn refuse_starts_that_show(program: &mut Program, mut starts: Vec<Start>) {
    // A refusal can spoil the initialiser of another companion.
    while !starts.is_empty() {
        let (graph, machine, mut verdicts) =
            (CallGraph::new(program), program.unmetered(), FxHashMap::default());
        let shows = |start: &mut Start| {
            let is_quiet = || is_quiet(program, &graph, &machine, &start.companion);
            !*verdicts.entry(start.companion.clone()).or_insert_with(is_quiet)
        };
        let showing: Vec<Start> = starts.extract_if(.., shows).collect();
        if showing.is_empty() {
            return;
        }
        for Start { function, companion, span } in showing {
            let what = format!(
                "in a file that could be Scala 2 or 3, a case class whose companion `{companion}` may act or throw as it starts"
            );
            let hint = "only Scala 3 starts it for an instance; make its `val`s `lazy`, or move them to another object";
            super::refuse(program, function, Error::unsupported(span, what).hint(hint));
        }
    }
}

/// Whether the start of a module keeps to itself and ends well, so that it does not matter when it happens.
fn is_quiet(program: &Program, graph: &CallGraph, machine: &Machine, module: &str) -> bool {
    let is_another =
        |used: &str| used != module && program.globals.iter().any(|global| global.module == used);
    let initialisers =
        program.initialised_with(module).flat_map(|id| program[program[id].initialiser].exprs());
    let mut acts = false;
    graph.explore(program, initialisers, |expr| {
        acts |= matches!(expr.kind, ExprKind::Op(Op::Effect(_), _))
            || program.module_used(expr).is_some_and(is_another);
        true
    });
    !acts && super::trial::starts_well(program, machine, module)
}
