//! Makes a rewrite of two definitions, if all that their headers and modules say is understood.

use quod_llvm::{GlobalId, Parsed, Problem};
use quod_report::{Deadline, Span};

use super::attributes::{FunctionAttributes, are_passed_alike, asks_no_more};
use super::lower::lower;
use super::target::Machine;
use super::types::convert;
use super::{Defined, File, admit, spelling, unsupported};
use crate::ir::{Input, InputKind, Layout, Rewrite};
use crate::types::{Type, TypeTable};

/// An error in either function comes before a refusal of the other.
pub fn compare(source: (&File, GlobalId), target: (&File, GlobalId), deadline: &Deadline) -> Parsed<Rewrite> {
    let (before, after) = match (source.0.function(source.1), target.0.function(target.1)) {
        (Err(error @ Problem::Invalid(_)), _) | (_, Err(error @ Problem::Invalid(_))) => return Err(error),
        (before, after) => (before?, after),
    };
    let after = admit::function(&before, deadline).and(after)?;
    admit::function(&after, deadline)?;
    check_signatures(&before, &after)?;
    let (mut types, mut inputs) = (TypeTable::default(), vec![]);
    for (local, parameter) in before.inputs() {
        let kind = if parameter.attributes.has("noundef") { InputKind::Defined } else { InputKind::Register };
        let local = &before.body.locals[local];
        let ty = types.intern(convert(before.module, &local.ty, parameter.span)?);
        inputs.push(Input { name: spelling('%', &local.name), kind, ty });
    }
    let mut rewrite = Rewrite {
        source: lower(&before, &mut types, deadline)?,
        target: lower(&after, &mut types, deadline)?,
        types: types.list,
        inputs,
        ..Rewrite::default()
    };
    apply_attributes(&mut rewrite, &before, &after)?;
    apply_machines(&mut rewrite, before.machine, after.machine, before.span)?;
    Ok(rewrite)
}

fn check_signatures(before: &Defined, after: &Defined) -> Parsed<()> {
    let (old, new, span) = (before.header, after.header, before.span);
    if let Some(header) = [old, new].iter().find(|header| header.signature.variadic) {
        return unsupported("a variable number of arguments", header.span);
    }
    if old.convention != new.convention {
        return unsupported("a change of calling convention", span);
    }
    let alike = |a, b| match (convert(before.module, a, span), convert(after.module, b, span)) {
        (Ok(a), Ok(b)) => a == b,
        _ => a == b,
    };
    let same_parameter = |index: usize| {
        let (had, has) = (&old.parameters[index].attributes, &new.parameters[index].attributes);
        let ty = &old.signature.parameters[index];
        alike(ty, &new.signature.parameters[index])
            && are_passed_alike(had, has)
            && (!ty.is_pointer() || asks_no_more(had, has))
    };
    let is_same = old.parameters.len() == new.parameters.len()
        && (0..old.parameters.len()).all(same_parameter)
        && alike(&old.signature.result, &new.signature.result)
        && are_passed_alike(&old.result, &new.result);
    if is_same { Ok(()) } else { unsupported("a change of signature", span) }
}

fn apply_attributes(rewrite: &mut Rewrite, before: &Defined, after: &Defined) -> Parsed<()> {
    let (had, has) = (&before.header.attributes, &after.header.attributes);
    let (old, new) =
        (FunctionAttributes::sort(before.module, had), FunctionAttributes::sort(after.module, has));
    old.refused.or(new.refused).map_or(Ok(()), Err)?;
    for word in ["speculatable", "nocreateundeforpoison"] {
        if let (None, Some(added)) = (had.get(word), has.get(word)) {
            return unsupported(format!("adding `{word}`"), added.span);
        }
    }
    // Null is then no longer a valid argument.
    let is_dereferenceable = after.header.parameters.iter().any(|one| one.attributes.has("dereferenceable"));
    if let (Some(dropped), None) = (had.get("null_pointer_is_valid"), has.get("null_pointer_is_valid"))
        && is_dereferenceable
    {
        return unsupported("dropping `null_pointer_is_valid` beside `dereferenceable`", dropped.span);
    }
    rewrite.ignored_promise = had.get("nocreateundeforpoison").map(|_| "`nocreateundeforpoison`".into());
    if !rewrite.types.iter().flat_map(Type::lanes).any(|lane| matches!(lane, Type::Float(_))) {
        return Ok(());
    }
    old.float_mode.or(new.float_mode).map_or(Ok(()), Err)?;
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

fn apply_machines(rewrite: &mut Rewrite, old: &Machine, new: &Machine, span: Span) -> Parsed<()> {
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
