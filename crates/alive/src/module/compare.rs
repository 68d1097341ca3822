//! Makes a rewrite of two definitions, if all that their headers and modules say is understood.

use quod_report::{Deadline, Span};

use super::definition::{build, definition};
use super::scan::{Defined, Module, only_errors};
use crate::Problem;
use crate::infer::Solution;
use crate::ir::{InputKind, Layout, Rewrite};
use crate::lower::Inputs;
use crate::syntax::{Header, Parameter, Parsed, Parser, TypeVar};
use crate::types::Type;

pub type Side<'a> = (&'a Module<'a>, &'a Defined<'a>);

fn unsupported<T>(what: impl Into<String>, span: Span) -> Parsed<T> {
    Err(Problem::Unsupported(what.into(), span))
}

/// Finds the errors of a function, up to the first construct that is not modelled.
pub fn check((module, function): Side, deadline: &Deadline) -> Parsed<()> {
    let mut parser = Parser::new(function.cursor, Some(&module.definitions));
    only_errors(definition(&mut parser, deadline).and_then(|definition| {
        let mut types = parser.types.solve()?;
        types.constrain()?;
        build(&definition, &mut types, deadline).map(drop)
    }))
}

pub fn compare(source: Side, target: Side, deadline: &Deadline) -> Parsed<Rewrite> {
    let outcome = rewrite(source, target, deadline);
    if let Err(Problem::Unsupported(..)) = outcome {
        check(source, deadline).and_then(|()| check(target, deadline))?;
    }
    outcome
}

fn rewrite<'a>(source: Side<'a>, target: Side<'a>, deadline: &Deadline) -> Parsed<Rewrite> {
    let mut parser = Parser::new(source.1.cursor, Some(&source.0.definitions));
    let before = definition(&mut parser, deadline)?;
    let inference = parser.types;
    let mut parser = Parser::new(target.1.cursor, Some(&target.0.definitions));
    parser.types = inference;
    let after = definition(&mut parser, deadline)?;
    let (mut types, mut inputs) = (parser.types.solve()?, Inputs::default());
    types.constrain()?;
    check_signatures(&before.header, &after.header, &mut types, source.1.span)?;
    for Parameter { name, ty, attributes, .. } in &before.header.parameters {
        if let Ok(ty) = *ty {
            let kind = if attributes.has("noundef") { InputKind::Defined } else { InputKind::Register };
            inputs.add(name, kind, types.id(ty, name));
        }
    }
    let mut rewrite = Rewrite {
        source: build(&before, &mut types, deadline)?,
        target: build(&after, &mut types, deadline)?,
        types: types.types,
        typings: types.typings,
        inputs: inputs.list,
        ..Rewrite::default()
    };
    apply_attributes(&mut rewrite, &before.header, &after.header)?;
    apply_machines(&mut rewrite, source.0, target.0, source.1.span)?;
    Ok(rewrite)
}

fn check_signatures(before: &Header, after: &Header, types: &mut Solution, span: Span) -> Parsed<()> {
    if let Some(span) = before.variadic.or(after.variadic) {
        return unsupported("a variable number of arguments", span);
    }
    if before.convention != after.convention {
        return unsupported("a change of calling convention", span);
    }
    let mut alike = |a: TypeVar, b: TypeVar| types.resolve(a, "") == types.resolve(b, "");
    let same_parameter = |(old, new): (&Parameter, &Parameter)| {
        let (had, has) = (&old.attributes, &new.attributes);
        had.abi == has.abi
            && match (old.ty, new.ty) {
                (Ok(a), Ok(b)) => alike(a, b),
                (a, b) => {
                    a == b
                        && has.promises.iter().all(|promise| had.promises.contains(promise))
                        && (had.has("noundef") || !has.has("noundef"))
                }
            }
    };
    let is_same = before.parameters.len() == after.parameters.len()
        && before.parameters.iter().zip(&after.parameters).all(same_parameter)
        && alike(before.returned, after.returned)
        && before.result.abi == after.result.abi;
    if is_same { Ok(()) } else { unsupported("a change of signature", span) }
}

fn apply_attributes(rewrite: &mut Rewrite, before: &Header, after: &Header) -> Parsed<()> {
    let (old, new) = (&before.attributes, &after.attributes);
    old.refused.clone().or_else(|| new.refused.clone()).map_or(Ok(()), Err)?;
    for word in ["speculatable", "nocreateundeforpoison"] {
        if let (None, Some(span)) = (old.find(word), new.find(word)) {
            return unsupported(format!("adding `{word}`"), span);
        }
    }
    rewrite.ignored_promise = old.find("nocreateundeforpoison").map(|_| "`nocreateundeforpoison`".into());
    if !rewrite.types.iter().flat_map(Type::lanes).any(|lane| matches!(lane, Type::Float(_))) {
        return Ok(());
    }
    if let Some((what, span)) = old.float_mode.as_ref().or(new.float_mode.as_ref()) {
        return unsupported(what, *span);
    }
    // New code could break a promise that the old code kept.
    let is_unchanged = rewrite.source.is_same_as(&rewrite.target);
    let is_kept = |key| is_unchanged && old.float_promises.iter().any(|(had, _)| *had == key);
    if let Some((key, span)) = new.float_promises.iter().find(|(key, _)| !is_kept(*key)) {
        return unsupported(format!("the attribute `\"{key}\"`"), *span);
    }
    if let Some((key, _)) = old.float_promises.first() {
        rewrite.ignored_promise = Some(format!("`\"{key}\"`"));
    }
    Ok(())
}

fn apply_machines(rewrite: &mut Rewrite, source: &Module, target: &Module, span: Span) -> Parsed<()> {
    let (old, new) = (&source.machine, &target.machine);
    if old.big_endian != new.big_endian {
        return unsupported("a change of byte order", span);
    }
    rewrite.layout = Layout { big_endian: old.big_endian, ..Layout::default() };
    rewrite.names_machine = new.name.is_some();
    let is_unchanged = rewrite.source.is_same_as(&rewrite.target) && old.has_own_nans == new.has_own_nans;
    if let Some((name, span)) =
        [new, old].iter().find_map(|one| one.name.as_ref().filter(|_| one.has_own_nans))
    {
        if rewrite.target.picks_nans() && !is_unchanged {
            return unsupported(
                format!("arithmetic that may give a NaN on `{name}`, whose payloads differ,"),
                *span,
            );
        }
        if rewrite.source.picks_nans() {
            rewrite.ignored_promise = Some(format!("the payloads of NaNs on `{name}`"));
        }
    }
    Ok(())
}
