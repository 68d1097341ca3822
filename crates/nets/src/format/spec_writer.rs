//! Writes mist's `.spec` format.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::spec::KEYWORDS;
use crate::net::{Net, OMEGA, Place, Rule, Target, Tokens, tokens};

/// The net as a `.spec` file, or why that format cannot hold it.
pub fn write(net: &Net, targets: &[Target]) -> Result<String, String> {
    let names = identifiers(&net.places);
    let mut text = format!("vars\n  {}\n\nrules\n", names.join(" "));
    for rule in &net.rules {
        if rule.moves.iter().any(|moved| moved.choice) {
            return Err(format!(
                "rule {} lets each token choose where to go, which .spec cannot say",
                rule.name
            ));
        }
        let guard = conjunction(&names, &rule.pre, &rule.at_most);
        let comment = rule.name.replace(char::is_control, " ");
        text += &format!("  {guard} -> {};  # {comment}\n", updates(&names, rule).join(", "));
    }
    let initial = names.iter().zip(&net.initial).map(|(name, range)| atom(name, range.least, range.most));
    text += &format!("\ninit\n  {}\n", initial.collect::<Vec<_>>().join(", "));
    if !targets.is_empty() {
        text += "\ntarget\n";
    }
    for target in targets {
        text += &format!("  {}\n", conjunction(&names, &target.at_least, &target.at_most));
    }
    Ok(text)
}

/// Distinct names of letters, digits and underscores. Names that are already such stay.
pub(super) fn identifiers(names: &[String]) -> Vec<String> {
    let clean = |name: &str| {
        let words =
            name.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty());
        let joined = words.collect::<Vec<_>>().join("_");
        let usable =
            joined.starts_with(|c: char| !c.is_ascii_digit()) && !KEYWORDS.contains(&joined.as_str());
        if usable { joined } else { format!("_{joined}") }
    };
    let mut taken: FxHashSet<String> = names.iter().filter(|name| clean(name) == **name).cloned().collect();
    let mut seen = FxHashSet::default();
    let rename = |(index, name): (usize, &String)| {
        let mut candidate = clean(name);
        if candidate != *name || !seen.insert(name.clone()) {
            while !taken.insert(candidate.clone()) {
                candidate = format!("{candidate}_{index}");
            }
        }
        candidate
    };
    names.iter().enumerate().map(rename).collect()
}

fn atom(name: &str, least: Tokens, most: Tokens) -> String {
    match most {
        OMEGA => format!("{name} >= {least}"),
        _ if most == least => format!("{name} = {least}"),
        _ => format!("{name} in [{least}, {most}]"),
    }
}

pub(crate) fn conjunction(
    names: &[String],
    at_least: &[(Place, Tokens)],
    at_most: &[(Place, Tokens)],
) -> String {
    let mut ranges: BTreeMap<Place, (Tokens, Tokens)> =
        at_least.iter().map(|e| (e.0, (e.1, OMEGA))).collect();
    at_most.iter().for_each(|&(place, most)| ranges.entry(place).or_default().1 = most);
    let atoms: Vec<String> =
        ranges.iter().map(|(&place, r)| atom(&names[place as usize], r.0, r.1)).collect();
    if atoms.is_empty() { "true".into() } else { atoms.join(", ") }
}

fn updates(names: &[String], rule: &Rule) -> Vec<String> {
    let mut sources: BTreeMap<Place, Vec<Place>> = BTreeMap::new();
    let arcs = rule.pre.iter().chain(&rule.post).chain(&rule.debt).map(|arc| arc.0);
    for place in arcs.chain(rule.moves.iter().flat_map(|moved| moved.to.iter().copied().chain([moved.from])))
    {
        sources.insert(place, if rule.move_from(place).is_some() { vec![] } else { vec![place] });
    }
    for moved in &rule.moves {
        moved.to.iter().for_each(|&to| sources.entry(to).or_default().push(moved.from));
    }
    let update = |(place, sources): (Place, Vec<Place>)| {
        let taken: i128 = sources.iter().map(|&from| i128::from(tokens(&rule.pre, from))).sum();
        let constant = i128::from(tokens(&rule.post, place)) - i128::from(tokens(&rule.debt, place)) - taken;
        let sum = sources.iter().map(|&from| names[from as usize].as_str()).collect::<Vec<_>>().join(" + ");
        let value = match constant {
            0 if sources == [place] => return None,
            0.. if sum.is_empty() => constant.to_string(),
            _ if sum.is_empty() => format!("0 - {}", -constant),
            0 => sum,
            1.. => format!("{sum} + {constant}"),
            _ => format!("{sum} - {}", -constant),
        };
        Some(format!("{}' = {value}", names[place as usize]))
    };
    sources.into_iter().filter_map(update).collect()
}
