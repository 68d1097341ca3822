//! What places, transitions and arcs may carry, in the standard and in the dialects of TAPAAL, PIPE and ProM.
//! Each attribute and label is modelled here, or harmless, or refused.

use super::xml::{Element, Parsed};
use crate::format::{number, shortened};
use crate::net::Tokens;

pub const COLOURED: &str = "this is a coloured net; unfold it to a P/T net";

/// These only name or draw a node.
const LAYOUT: &[&str] = &[
    "angle",
    "arcpath",
    "description",
    "displayName",
    "graphics",
    "id",
    "markingOffsetX",
    "markingOffsetY",
    "name",
    "nameOffsetX",
    "nameOffsetY",
    "orientation",
    "positionX",
    "positionY",
];

/// These tell who fires a transition, how often, or when time may pass, and not whether it can fire. `value` and
/// `firingMode` belong to TAPAAL's constant delay, which counts only in a stochastic net.
const FIRING: &[&str] = &["firingMode", "infiniteServer", "placeHolder", "player", "urgent", "value"];

/// A tool's own data that has one of these words may change the net for that tool.
const BEHAVIOUR: &[&str] = &["capacit", "delay", "guard", "inhibit", "priorit", "reset"];

pub fn is_layout(name: &str) -> bool {
    LAYOUT.contains(&name)
}

/// Refuses a part of the net that has slipped into a name or a drawing, where it would be passed over.
pub fn only_layout(layout: &Element) -> Parsed<()> {
    const OF_THE_NET: &[&str] = &["arc", "capacity", "initialMarking", "inscription", "place", "transition"];
    layout.children.iter().try_for_each(|child| match OF_THE_NET.contains(&child.name) {
        true => {
            Err(child.error(format!("`{}` means nothing inside `{}`; move it out", child.name, layout.name)))
        }
        false => only_layout(child),
    })
}

pub struct PlaceLabels {
    pub marking: Tokens,
    pub capacity: Option<Tokens>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ArcKind {
    Ordinary,
    /// The place must have fewer tokens than the weight.
    Inhibitor,
    /// The place must have the weight, and keeps it.
    Read,
    Reset,
}

/// What all nodes of a net must have in common.
#[derive(Default)]
pub struct Labels {
    /// PIPE's class of tokens. A second one would be a colour.
    token_class: Option<String>,
    priority: Option<String>,
    timed: Option<String>,
}

impl Labels {
    pub fn place(&mut self, place: &mut Element) -> Parsed<PlaceLabels> {
        let marking = self.count(place, &["initialMarking"])?;
        if labels(place, &["type"])?.iter().any(|sort| sort != "dot") {
            return Err(place.error(COLOURED));
        }
        black_tokens(place, "hlinitialMarking", marking)?;
        if let Some(age) = labels(place, &["invariant"])?.iter().find(|age| age.replace(' ', "") != "<inf") {
            return Err(timed(place, "the invariant", age));
        }
        // PIPE writes `value`, and means no limit by 0. To others, 0 may be a limit.
        let is_pipes =
            |label: &Element| label.name == "capacity" && label.children.iter().any(|c| c.name == "value");
        let zero_is_none = place.children.iter().any(is_pipes);
        let capacity = match self.count(place, &["capacity"])? {
            Some(0) if zero_is_none => None,
            Some(0) => return Err(place.error("a `capacity` of 0 is no limit to some tools only; remove it")),
            capacity => capacity,
        };
        let marking = marking.unwrap_or(0);
        if capacity.is_some_and(|capacity| capacity < marking) {
            return Err(place.error("this place starts with more tokens than its `capacity`"));
        }
        finish(place, &[])?;
        Ok(PlaceLabels { marking, capacity })
    }

    pub fn transition(&mut self, transition: &mut Element) -> Parsed<()> {
        let shared = [
            (
                "priority",
                &mut self.priority,
                "transitions that differ in `priority` are not part of a P/T net",
            ),
            (
                "timed",
                &mut self.timed,
                "immediate transitions go before `timed` ones, which a P/T net cannot say",
            ),
        ];
        for (name, first, why) in shared {
            let own = labels(transition, &[name])?.join(",");
            if *first.get_or_insert_with(|| own.clone()) != own {
                return Err(transition.error(why));
            }
        }
        for name in ["rate", "weight"] {
            let can_fire = |rate: &String| rate.parse::<f64>().is_ok_and(|rate| rate > 0.0);
            if let Some(rate) = labels(transition, &[name])?.iter().find(|rate| !can_fire(rate)) {
                let rate = shortened(rate);
                return Err(
                    transition.error(format!("the {name} `{rate}` may be 0; write a positive number"))
                );
            }
        }
        if let Some(law) = labels(transition, &["distribution"])?.iter().find(|law| *law != "constant") {
            return Err(timed(transition, "the distribution", law));
        }
        if labels(transition, &["guard", "condition"])?.iter().any(|guard| guard != "true") {
            return Err(transition.error("a `guard` or `condition` on data is not part of a P/T net"));
        }
        finish(transition, FIRING)
    }

    /// `kind` is what the element's name says.
    pub fn arc(&mut self, arc: &mut Element, kind: Option<ArcKind>) -> Parsed<(ArcKind, Tokens)> {
        let named = labels(arc, &["type", "arctype"])?.into_iter().map(|name| arc_kind(&name).ok_or(name));
        let kinds: Vec<ArcKind> = named.collect::<Result<_, _>>().map_err(|name| {
            arc.error(format!("an arc of type `{}` is not part of a P/T net", shortened(&name)))
        })?;
        let kind = agreed(arc, "types", kinds.into_iter().chain(kind))?.unwrap_or(ArcKind::Ordinary);
        // TAPAAL's attribute is the interval of ages on an arc into a transition, and 1 beside the weight on others.
        let has_weight = arc.attributes.iter().any(|attribute| attribute.0 == "weight");
        match arc.attribute("inscription") {
            Some(ages) if ages.starts_with(['[', '(']) => {
                if ages.replace(' ', "").split(':').next() != Some("[0,inf)") {
                    return Err(timed(arc, "the interval", &ages));
                }
            }
            Some(one) if has_weight && one == "1" => {}
            other => arc.attributes.extend(other.map(|weight| ("inscription", weight))),
        }
        let weight = self.count(arc, &["inscription", "weight"])?;
        black_tokens(arc, "hlinscription", weight)?;
        let weight = weight.unwrap_or(1);
        let is_ambiguous = match kind {
            ArcKind::Inhibitor => weight == 0 || weight > 1 && self.token_class.is_some(),
            ArcKind::Reset => weight != 1,
            ArcKind::Ordinary | ArcKind::Read => false,
        };
        if is_ambiguous {
            return Err(
                arc.error(format!("tools differ on what a weight of {weight} means on this type of arc"))
            );
        }
        finish(arc, &["transportID"])?;
        Ok((kind, weight))
    }

    fn count(&mut self, node: &mut Element, names: &[&str]) -> Parsed<Option<Tokens>> {
        let counts: Result<Vec<_>, _> = labels(node, names)?.iter().map(|text| self.tokens(text)).collect();
        agreed(node, names[0], counts.map_err(|why| node.error(format!("in `{}`: {why}", names[0])))?)
    }

    /// `2`, `+2`, or PIPE's `Default,2,Red,0`.
    fn tokens(&mut self, text: &str) -> Result<Tokens, String> {
        let whole = |text: &str| number(text.strip_prefix('+').unwrap_or(text));
        let parts: Vec<&str> = text.split(',').map(str::trim).collect();
        // `1,000` is no class of tokens.
        if parts.len() % 2 == 1 || !parts[0].starts_with(char::is_alphabetic) {
            return whole(text);
        }
        let mut total = 0;
        for pair in parts.chunks(2) {
            let count = whole(pair[1])?;
            if count > 0 && (total > 0 || self.token_class.get_or_insert_with(|| pair[0].into()) != pair[0]) {
                return Err(COLOURED.into());
            }
            total += count;
        }
        Ok(total)
    }
}

fn arc_kind(name: &str) -> Option<ArcKind> {
    Some(match name.to_ascii_lowercase().as_str() {
        // TAPAAL writes each half of a transport arc on its own.
        "normal" | "ordinary" | "regular" | "timed" | "transport" => ArcKind::Ordinary,
        "inhibitor" | "inhibition" | "tapninhibitor" => ArcKind::Inhibitor,
        "read" | "test" => ArcKind::Read,
        "reset" => ArcKind::Reset,
        _ => return None,
    })
}

fn timed(node: &Element, what: &str, text: &str) -> quod_report::Diagnostic {
    node.error(format!("{what} `{}` makes this a timed net, which quod does not read", shortened(text)))
}

fn agreed<T: PartialEq>(node: &Element, what: &str, all: impl IntoIterator<Item = T>) -> Parsed<Option<T>> {
    let mut all = all.into_iter();
    let first = all.next();
    if all.any(|other| Some(other) != first) {
        return Err(node.error(format!("this `{}` gives its {what} twice, and they differ", node.name)));
    }
    Ok(first)
}

/// Takes the values of `names`, whether they are attributes or labels. An empty one says nothing.
fn labels(node: &mut Element, names: &[&str]) -> Parsed<Vec<String>> {
    let mut values: Vec<String> =
        names.iter().filter_map(|name| node.attribute(name)).map(|value| value.trim().into()).collect();
    for label in node.children(names) {
        values.push(value(label)?);
    }
    values.retain(|value| !value.is_empty());
    Ok(values)
}

/// The label's text, or that of its `text` or `value`. PIPE 3 has a `token` for each class, with two values.
fn value(mut label: Element) -> Parsed<String> {
    let mut parts = vec![std::mem::take(&mut label.text).trim().to_owned()];
    parts.extend(label.attribute("value").map(|value| value.trim().into()));
    let classes = label.children(&["token"]);
    let is_list = label.name == "token" || !classes.is_empty();
    for child in label.children(&["text", "value"]).into_iter().chain(classes) {
        parts.push(value(child)?);
    }
    parts.retain(|part| !part.is_empty());
    if parts.len() > 1 && !is_list {
        return Err(label.error(format!("this `{}` has more than one value", label.name)));
    }
    // The structure of a sort or a condition says what its text says, so it cannot stand alone.
    let has_structure = ["type", "condition", "hlinitialMarking", "hlinscription"].contains(&label.name);
    finish(&mut label, if has_structure && !parts.is_empty() { &["structure"] } else { &[] })?;
    Ok(parts.join(","))
}

/// TAPAAL repeats a plain marking or weight as a number of black dots.
fn black_tokens(node: &mut Element, name: &str, plain: Option<Tokens>) -> Parsed<()> {
    for label in node.children(&[name]) {
        let text = value(label).unwrap_or_default();
        let dots = text.trim_matches(['(', ')']).strip_suffix("'dot").and_then(|count| number(count).ok());
        if dots.is_none() || dots != plain {
            return Err(node.error(COLOURED));
        }
    }
    Ok(())
}

fn finish(node: &mut Element, harmless: &[&str]) -> Parsed<()> {
    node.children(&["toolspecific"]).iter().try_for_each(tool_specific)?;
    node.children.iter().filter(|child| is_layout(child.name)).try_for_each(only_layout)?;
    // PIPE's tagged token follows the others' rules, but a tagged arc takes only that token.
    if labels(node, &["tagged"])?.iter().any(|tagged| tagged != "false") {
        return Err(node.error("`tagged` tokens are not part of a P/T net"));
    }
    node.finish(|name| is_layout(name) || harmless.contains(&name))
}

/// By the standard, `toolspecific` is no part of the net. Some tools put behaviour there all the same.
pub fn tool_specific(data: &Element) -> Parsed<()> {
    let is_key =
        |name: &str| ["key", "kind", "type", "arctype"].contains(&name.to_ascii_lowercase().as_str());
    let keys = data.attributes.iter().filter(|attribute| is_key(attribute.0)).map(|attribute| &*attribute.1);
    let own_key = is_key(data.name).then(|| {
        let values = data.attributes.iter().map(|attribute| &*attribute.1);
        values.chain([data.text.trim()]).chain(data.children.iter().map(|child| child.text.trim()))
    });
    let names = data.attributes.iter().map(|attribute| attribute.0).chain([data.name]);
    for word in names.chain(keys).chain(own_key.into_iter().flatten()) {
        let lower = word.to_ascii_lowercase();
        if BEHAVIOUR.iter().any(|stem| lower.starts_with(stem)) {
            let why = format!("`{}` in a tool's own data may change what the net can do", shortened(word));
            return Err(data.error(why).hint("remove it, or say it with places and arcs"));
        }
    }
    data.children.iter().try_for_each(tool_specific)
}
