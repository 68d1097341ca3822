//! The interpreters run a singleton's members at each mention of it. Where that would show, the singleton becomes a
//! module, with a global for each member.

use quod_report::Diagnostic;
use rustc_hash::FxHashMap;

use super::{add_global, operation};
use crate::{
    CallGraph, Case, CtorId, Expr, ExprKind, Function, FunctionId, FunctionKind, Op, Pattern, Program, Type,
};

/// Returns the module that each such singleton has become.
pub fn turn_into_modules(program: &mut Program) -> FxHashMap<CtorId, String> {
    let (graph, original) = (CallGraph::new(program), program.clone());
    let is_stateful = |member: &FunctionId| graph.is_stateful(&original, *member);
    let mut modules = FxHashMap::default();
    for (index, singleton) in original.constructors.iter().enumerate() {
        if !singleton.singleton || !singleton.members.iter().any(is_stateful) {
            continue;
        }
        let ctor = CtorId(index as u32);
        let last = &original[singleton.members[singleton.members.len() - 1]];
        let mut module = format!("{}.{}", last.module, singleton.name).trim_start_matches('.').to_owned();
        // Namesakes stay apart.
        while program.globals.iter().any(|global| global.module == module) {
            module.push('\'');
        }
        let has_instances = original.constructors.iter().any(|other| {
            let is_alike = |&member: &FunctionId| original[member].span == last.span;
            other.data != singleton.data && other.members.iter().any(is_alike)
        });
        for member in std::mem::take(&mut program[ctor].members) {
            let Function { span, ref name, .. } = original[member];
            let ty = original[member].result_type();
            let owners = || original.constructors.iter().filter(|owner| owner.members.contains(&member));
            let is_stored = *ty != Type::Unit && is_stateful(&member);
            let mut once =
                Function { kind: FunctionKind::Plain, declared: false, ..original[member].clone() };
            if has_instances || is_stored && owners().any(|owner| !owner.singleton) {
                let why = "an object with state that has a generic parent, or shares that state's `val` with a class, is not supported";
                (once.body, once.unsupported) = (None, Some(Diagnostic::at(span, why)));
            }
            program.functions.push(once);
            let this = operation(Op::Construct(ctor), vec![], Type::Data(singleton.data), span);
            let call = Op::Call(FunctionId(program.functions.len() as u32 - 1));
            let value = operation(call, vec![this], ty.clone(), span);
            let global = add_global(program, name, &module, FunctionKind::Initialiser, value);
            if is_stored && owners().all(|owner| owner.singleton) {
                let read = operation(Op::Global(global), vec![], ty.clone(), span);
                redirect(&mut program[member], ctor, read, owners().count() > 1);
            }
        }
        modules.insert(ctor, module);
    }
    modules
}

/// Makes `member` give `read` for this singleton.
fn redirect(member: &mut Function, ctor: CtorId, read: Expr, is_shared: bool) {
    let Some(body) = member.body.take() else { return };
    (member.requires, member.ensures) = (vec![], vec![]);
    let (this, ty, span) = (member.params[0], body.ty.clone(), body.span);
    let this = Expr { kind: ExprKind::Var(this), ty: member[this].ty.clone(), span };
    let case = |pattern, body| Case { pattern, guard: None, body };
    member.body = Some(if is_shared {
        let cases = vec![case(Pattern::Constructor(ctor, vec![]), read), case(Pattern::Any, body)];
        Expr { kind: ExprKind::Match(Box::new(this), cases), ty, span }
    } else {
        read
    });
}
