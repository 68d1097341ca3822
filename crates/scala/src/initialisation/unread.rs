//! An initialiser that quod cannot lower, such as `val name = "x"`, need not spoil the runs that never read it. Only
//! its text is known, so it is judged by the words in it.

use quod_ir::{CallGraph, ExprKind, Function, Op, Program};
use quod_report::Sources;
use rustc_hash::FxHashSet;

const WORDS_THAT_ACT: [&str; 10] =
    ["assert", "require", "assume", "ensuring", "throw", "error", "exit", "async", "cancel", "sync"];

pub fn pass_over_harmless(program: &mut Program, graph: &CallGraph, sources: &Sources) {
    let initialisers = program.globals.iter().map(|global| global.initialiser);
    let unread: Vec<_> = initialisers.filter(|&id| program[id].unsupported.is_some()).collect();
    if unread.is_empty() {
        return;
    }
    let acting = names_that_act(program, graph, sources);
    for id in unread {
        program[id].attributes.on_demand = !mentions(sources, &program[id], &acting);
    }
}

/// The names through which code can reach state, an effect or an assertion.
fn names_that_act(program: &Program, graph: &CallGraph, sources: &Sources) -> FxHashSet<String> {
    let mut names: FxHashSet<String> = WORDS_THAT_ACT.map(String::from).into_iter().collect();
    let state = program.global_ids().filter(|&id| graph.is_state(program, id));
    names.extend(state.map(|id| program[id].name.clone()));
    loop {
        let known = names.len();
        let is_unread_actor =
            |function: &Function| function.unsupported.is_some() && mentions(sources, function, &names);
        let unread_actors: Vec<bool> = program.functions.iter().map(is_unread_actor).collect();
        let actors = graph.reaches(program, |expr| match expr.kind {
            _ if graph.uses_state(program, expr) => true,
            ExprKind::Op(Op::Effect(_), _) | ExprKind::Assert(_) => true,
            _ => graph.callees(program, expr).iter().any(|callee| unread_actors[callee.index()]),
        });
        for id in program.function_ids().filter(|id| actors[id.index()] || unread_actors[id.index()]) {
            let function = &program[id];
            if function.module != crate::LIBRARY.0 {
                // A method may be called as an operator, or as `apply`, which leaves only its owner's name.
                names.extend(words(&function.name).chain(words(&function.module).last()).map(String::from));
            }
        }
        if names.len() == known {
            return names;
        }
    }
}

fn mentions(sources: &Sources, function: &Function, names: &FxHashSet<String>) -> bool {
    let text = &sources[function.extent.file].text[function.extent.range()];
    // What a definition is called is no mention.
    let own = function.name.rsplit('.').next().unwrap_or_default();
    text.contains("???") || words(text).any(|word| word != own && names.contains(word))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}
