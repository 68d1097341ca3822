//! Which attributes suit a type, and each other.

use super::require;
use crate::parse::holds_floats;
use crate::{Argument, Attribute, Attributes, Parsed, Problem, Type, is_among};

const OF_RESULTS: &str =
    "noundef range nofpclass zeroext signext noext inreg alignstack nonnull align dereferenceable
    dereferenceable_or_null noalias";
const OF_POINTERS: &str =
    "byval byref sret nest nonnull align dereferenceable dereferenceable_or_null writable
    initializes dead_on_unwind dead_on_return noalias nocapture captures readnone readonly writeonly allocptr
    elementtype inalloca preallocated swifterror";
const EXCLUSIVE_ON_VALUES: [&str; 3] =
    ["zeroext signext", "readnone readonly writeonly", "byval byref sret nest"];
const EXCLUSIVE_ON_FUNCTIONS: [&str; 4] = [
    "alwaysinline noinline",
    "optnone optdebug optsize",
    "optnone optdebug minsize",
    "sanitize_realtime sanitize_realtime_blocking",
];
const BOOLEAN_STRINGS: &str = "no-nans-fp-math no-infs-fp-math no-signed-zeros-fp-math less-precise-fpmad
    no-jump-tables no-inline-line-tables profile-sample-accurate use-sample-profile";

pub fn of_result(attributes: &Attributes, ty: &Type) -> Parsed<()> {
    match attributes.0.iter().find(|one| !one.name.is_empty() && !is_among(one.name, OF_RESULTS)) {
        Some(Attribute { name, span, .. }) => {
            Err(Problem::invalid(*span, format!("`{name}` does not apply to a result")))
        }
        None => of_value(attributes, ty),
    }
}

pub fn of_value(attributes: &Attributes, ty: &Type) -> Parsed<()> {
    let mut seen = vec![];
    // Of several with one name, the last counts.
    for Attribute { name, argument, span } in attributes.0.iter().rev() {
        if seen.contains(name) {
            continue;
        }
        seen.push(name);
        let suits = match (*name, argument) {
            ("zeroext" | "signext" | "allocalign", _) => matches!(ty, Type::Int(_)),
            ("nofpclass", _) => holds_floats(ty),
            ("noundef", _) => *ty != Type::Void,
            (_, Argument::Range(range)) => *ty.scalar() == Type::Int(range.0),
            _ => ty.is_pointer() || !is_among(name, OF_POINTERS),
        };
        if !suits {
            return Err(Problem::invalid(*span, format!("`{name}` does not apply to this type")));
        }
    }
    exclusive(attributes, &EXCLUSIVE_ON_VALUES)
}

/// Those of a function or a call.
pub fn of_function(attributes: &Attributes) -> Parsed<()> {
    for attribute in &attributes.0 {
        if let Argument::Pair(pair) = &attribute.argument
            && !takes(&pair.0, &pair.1)
        {
            return Err(Problem::invalid(
                attribute.span,
                format!("`\"{}\"` does not take this value", pair.0),
            ));
        }
    }
    exclusive(attributes, &EXCLUSIVE_ON_FUNCTIONS)?;
    let optnone = attributes.get("optnone");
    optnone.map_or(Ok(()), |one| require(attributes.has("noinline"), one.span, "`optnone` needs `noinline`"))
}

fn takes(key: &str, value: &str) -> bool {
    match key {
        "frame-pointer" => is_among(value, "none all non-leaf non-leaf-no-reserve reserved"),
        "sign-return-address" => is_among(value, "none all non-leaf"),
        "sign-return-address-key" => is_among(value, "a_key b_key"),
        "warn-stack-size" | "patchable-function-entry" | "patchable-function-prefix" => {
            value.parse::<u32>().is_ok()
        }
        "denormal-fp-math" | "denormal-fp-math-f32" => value
            .splitn(2, ',')
            .all(|mode| matches!(mode, "" | "ieee" | "preserve-sign" | "positive-zero" | "dynamic")),
        _ => matches!(value, "" | "true" | "false") || !is_among(key, BOOLEAN_STRINGS),
    }
}

fn exclusive(attributes: &Attributes, groups: &[&str]) -> Parsed<()> {
    for group in groups {
        let mut members = attributes.0.iter().filter(|one| is_among(one.name, group));
        if let Some(first) = members.next()
            && let Some(second) = members.find(|one| one.name != first.name)
        {
            let message = format!("`{}` and `{}` exclude each other", first.name, second.name);
            return Err(Problem::invalid(second.span, message));
        }
    }
    Ok(())
}
