//! A pattern that names an object starts it, which the typer writes as a case that mentions the object and never
//! matches. Where no run could tell that the object has started, the case is dropped again.

use quod_cfg::machine::{Settings, Stop, Thread, World};
use quod_ir::{CallGraph, Case, CostModel, CtorId, ExprKind, Object, Op, Program, Tag};
use rustc_hash::FxHashSet;

const FUEL: u64 = 1_000_000;

pub fn drop_quiet_starts(program: &mut Program) {
    let mut stripped = None;
    let is_start = |expr: &quod_ir::Expr| matches!(&expr.kind, ExprKind::Match(_, cases) if cases.iter().any(|case| started(case).is_some()));
    if program.functions.iter().flat_map(|function| function.exprs()).any(|root| root.contains(is_start)) {
        drop_starts(stripped.insert(program.clone()), |_| true);
    }
    let Some(stripped) = stripped else { return };
    let (graph, machine) = (CallGraph::new(program), stripped.metered(CostModel::default()));
    let ends_well = |object: CtorId| {
        program[object].members.iter().all(|&member| {
            let this = Object::value(Tag::Constructor(object), vec![], 0);
            let mut thread = Thread::start(&machine, Settings::default(), member, vec![this]);
            !graph.is_stateful(program, member)
                && matches!(
                    thread.run(&machine, &mut World::new(&machine), &mut { FUEL }),
                    Stop::Returned(..)
                )
        })
    };
    let objects = (0..program.constructors.len() as u32).map(CtorId).filter(|&ctor| program[ctor].singleton);
    let ending_well: FxHashSet<CtorId> = objects.filter(|&object| ends_well(object)).collect();
    let is_quiet = |object: &CtorId| {
        let mut is_quiet = true;
        graph.explore(
            program,
            program[*object].members.iter().flat_map(|&member| program[member].exprs()),
            |expr| {
                is_quiet &= match expr.kind {
                    ExprKind::Op(Op::Construct(other), _) => {
                        !program[other].singleton || ending_well.contains(&other)
                    }
                    _ => program
                        .module_used(expr)
                        .is_none_or(|module| program.initialised_with(module).next().is_none()),
                };
                true
            },
        );
        is_quiet
    };
    let quiet: FxHashSet<CtorId> = ending_well.iter().copied().filter(is_quiet).collect();
    drop_starts(program, |object| quiet.contains(&object));
}

fn drop_starts(program: &mut Program, test: impl Fn(CtorId) -> bool) {
    for root in program.functions.iter_mut().flat_map(|function| function.exprs_mut()) {
        root.walk_mut(&mut |expr| {
            if let ExprKind::Match(_, cases) = &mut expr.kind {
                cases.retain(|case| !started(case).is_some_and(&test));
            }
        });
    }
}

/// The object that this case is there to start. No guard of the user's has the span of its case's body.
fn started(case: &Case) -> Option<CtorId> {
    let guard = case.guard.as_ref().filter(|guard| guard.span == case.body.span)?;
    let ExprKind::Block(parts) = &guard.kind else { return None };
    if let ExprKind::Op(Op::Construct(object), _) = parts[0].kind { Some(object) } else { None }
}
