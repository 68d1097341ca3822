//! An initialiser that quod cannot lower, such as `val name = "x"`, need not spoil the runs that never read it. Only
//! its text is known, so it is judged by the words in it.

use quod_ir::{CallGraph, ExprKind, Function, Op, Program};
use quod_report::Sources;
use rustc_hash::FxHashSet;

use crate::lexer::{Kind, lex};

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
    let renames = renames(sources);
    loop {
        let known = names.len();
        let renamed: Vec<&str> =
            renames.iter().filter(|(old, _)| names.contains(*old)).map(|(_, new)| *new).collect();
        names.extend(renamed.into_iter().map(String::from));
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
    let extent = function.extent;
    let Ok(tokens) = lex(sources.text(extent), extent.file) else { return true };
    let is_named = |word: &str| names.contains(word);
    tokens.iter().any(|token| match token.kind {
        // In a string, code can stand only after a `$`.
        Kind::Text => token.text.split('$').skip(1).any(|part| match part.starts_with('{') {
            true => words(part).any(is_named),
            false => words(part).take(1).any(is_named),
        }),
        // What a definition is called is no mention.
        _ if extent.start + token.span.start == function.span.start && token.text == function.name => false,
        _ => token.text == "???" || is_named(token.text),
    })
}

/// Each `{old => new}`, as an import has it.
fn renames(sources: &Sources) -> Vec<(&str, &str)> {
    let mut found = vec![];
    for tokens in sources.ids().filter_map(|file| lex(&sources[file].text, file).ok()) {
        let texts: Vec<&str> = tokens.iter().map(|token| token.text).collect();
        found.extend(texts.windows(5).filter_map(|window| match *window {
            ["{" | ",", old, "=>", new, "}" | ","] => Some((old, new)),
            _ => None,
        }));
    }
    found
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}
