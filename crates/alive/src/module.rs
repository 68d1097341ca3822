//! Textual LLVM IR. Each function is read on its own, so that what is not modelled in one does not affect the
//! others.

mod compare;
mod definition;
mod scan;
mod target;

use quod_report::{Deadline, Diagnostic, FileId, Sources};
use rustc_hash::FxHashMap;

use self::compare::{check, compare};
use self::scan::{Defined, Module, scan};
use crate::{Problem, Question};

fn diagnostic(problem: Problem) -> Diagnostic {
    match problem {
        Problem::Invalid(error) => error,
        Problem::Unsupported(what, span) => Diagnostic::at(span, what),
        Problem::Expired(expired) => Diagnostic::general(expired.to_string()),
    }
}

fn by_name<'a>(module: &'a Module) -> FxHashMap<&'a str, &'a Defined<'a>> {
    module.functions.iter().map(|function| (function.name.as_str(), function)).collect()
}

/// Pairs each `@src` with its `@tgt`, and `@src_x` with `@tgt_x`. `deadline` is called once for each function.
pub fn read_pairs(
    sources: &Sources,
    file: FileId,
    deadline: &dyn Fn() -> Deadline,
) -> Result<Vec<Question>, Diagnostic> {
    let module = scan(sources, file).map_err(diagnostic)?;
    let (functions, mut questions, mut unpaired) = (by_name(&module), vec![], vec![]);
    for function @ Defined { name, span, extent, .. } in &module.functions {
        let roles = [("@src", "@tgt"), ("@tgt", "@src")].into_iter().find(|(own, _)| name.starts_with(own));
        let partner = roles.map(|(own, other)| name.replacen(own, other, 1));
        match partner.as_deref().and_then(|partner| functions.get(partner)) {
            Some(_) if name.starts_with("@tgt") => {}
            Some(&target) => {
                questions.push(Question::read(&name[1..], *span, Some([*extent, target.extent]), || {
                    compare((&module, function), (&module, target), &deadline())
                }))
            }
            None => {
                check((&module, function), &deadline()).map_err(diagnostic)?;
                unpaired.extend(
                    partner.map(|partner| format!("`{name}` has no `{partner}`, and was not checked")),
                );
            }
        }
    }
    let Some(first) = questions.first_mut() else {
        let error =
            Diagnostic::general(format!("{} defines no pair of `@src` and `@tgt`", sources[file].name));
        return Err(error.hint("to compare two files function by function, give both"));
    };
    first.warnings = unpaired;
    Ok(questions)
}

/// Pairs the functions of two files by name. `deadline` is called once for each function.
pub fn read_both(
    sources: &Sources,
    before: FileId,
    after: FileId,
    deadline: &dyn Fn() -> Deadline,
) -> Result<Vec<Question>, Diagnostic> {
    let (source, target) =
        (scan(sources, before).map_err(diagnostic)?, scan(sources, after).map_err(diagnostic)?);
    if source.functions.is_empty() {
        return Err(Diagnostic::general(format!("{} defines no function", sources[before].name)));
    }
    let (old, new) = (by_name(&source), by_name(&target));
    for added in target.functions.iter().filter(|function| !old.contains_key(function.name.as_str())) {
        check((&target, added), &deadline()).map_err(diagnostic)?;
    }
    let question = |function: &Defined| {
        let (span, other) = (function.span, new.get(function.name.as_str()));
        let read = || match other {
            Some(&other) => compare((&source, function), (&target, other), &deadline()),
            None => check((&source, function), &deadline()).and(Err(Problem::Unsupported(
                format!("a function that {} does not define", sources[after].name),
                span,
            ))),
        };
        let (name, sides) =
            (function.name[1..].trim_matches('"'), other.map(|other| [function.extent, other.extent]));
        Question::read(name, span, sides, read)
    };
    Ok(source.functions.iter().map(question).collect())
}
