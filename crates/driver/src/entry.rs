//! Picks the functions from which runs start.

use quod_ir::{ExprKind, Function, FunctionId, FunctionKind, Op, Program, components};
use quod_report::{Diagnostic, Span};
use rustc_hash::FxHashMap;

/// The one function called `name` or `Object.name`.
pub fn named(program: &Program, name: &str) -> Result<FunctionId, Diagnostic> {
    match program.find(name)[..] {
        [entry] => Ok(entry),
        [] => Err(missing(name, candidates(program).into_iter().map(|found| found.1))),
        [_, second, ..] => {
            Err(Diagnostic::at(program[second].span, format!("several functions are called `{name}`"))
                .hint("give --entry as Object.function, and do not overload it"))
        }
    }
}

/// The error for a name that none of the `candidates` has.
pub fn missing(name: &str, candidates: impl Iterator<Item = String>) -> Diagnostic {
    let names: Vec<String> = candidates.take(20).collect();
    let error = Diagnostic::general(format!("there is no function `{name}`"));
    if names.is_empty() { error } else { error.hint(format!("--entry could be {}", names.join(", "))) }
}

fn is_candidate(function: &Function) -> bool {
    function.declared && function.kind == FunctionKind::Plain
}

/// The user's functions in source order, each with the shortest name that tells it from others.
pub fn candidates(program: &Program) -> Vec<(FunctionId, String)> {
    // `Program::find` for each would take quadratic time.
    let mut namesakes: FxHashMap<&str, usize> = FxHashMap::default();
    for function in program.functions.iter().filter(|function| function.declared) {
        *namesakes.entry(&function.name).or_default() += 1;
    }
    let mut ids: Vec<_> = program.function_ids().filter(|&id| is_candidate(&program[id])).collect();
    ids.sort_by_key(|&id| program[id].span);
    let name = |function: &Function| match namesakes[function.name.as_str()] {
        1 => function.name.clone(),
        _ => format!("{}.{}", function.module, function.name),
    };
    ids.into_iter().map(|id| (id, name(&program[id]))).collect()
}

/// The user's functions that no function mentions, other than in a recursion with them. In source order.
pub fn roots(program: &Program) -> Vec<FunctionId> {
    let callees: Vec<Vec<FunctionId>> = program.functions.iter().map(mentions).collect();
    let (mut called, mut found) = (vec![false; callees.len()], vec![]);
    for component in components(&callees).into_iter().rev() {
        let is_nested = |id: &FunctionId| {
            let own = program[*id].span;
            let holds = |outer: Span| outer.file == own.file && outer.range().contains(&own.range().start);
            component.iter().any(|other| other != id && holds(program[*other].extent))
        };
        if component.iter().all(|id| !called[id.index()]) {
            found.extend(component.iter().filter(|id| !is_nested(id)));
        }
        component.iter().flat_map(|id| &callees[id.index()]).for_each(|id| called[id.index()] = true);
    }
    found.retain(|&id: &FunctionId| is_candidate(&program[id]) && !program[id].attributes.inline);
    found.sort_by_key(|&id| program[id].span);
    found
}

fn mentions(function: &Function) -> Vec<FunctionId> {
    use quod_ir::Effect::{Cancel, Post};
    let mut found = vec![];
    for expr in function.exprs() {
        expr.walk(&mut |part| {
            if let ExprKind::Op(
                Op::Call(id) | Op::Closure(id) | Op::CostOf(_, id) | Op::Effect(Post(id) | Cancel(id)),
                _,
            ) = part.kind
            {
                found.push(id);
            }
        });
    }
    found
}
