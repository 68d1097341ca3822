//! Writes a place/transition net in PNML.

use quick_xml::escape::escape;

use crate::format::spec_writer::identifiers;
use crate::net::{Net, OMEGA, Rule};

/// A parametric place gets a transition that adds to it, which keeps what can be covered.
pub fn write(net: &Net) -> Result<String, String> {
    if let Some(rule) = net.rules.iter().find(|rule| !rule.is_plain() || !rule.at_most.is_empty()) {
        return Err(format!("rule {} resets, moves or tests tokens, which a P/T net cannot", rule.name));
    }
    let open = (0..).zip(&net.initial).filter(|(_, range)| range.most == OMEGA);
    let feeders: Vec<Rule> =
        open.map(|(p, _)| Rule::new(format!("more_{}", net.name(p)), vec![], vec![(p, 1)])).collect();
    let rules = || net.rules.iter().chain(&feeders);
    let names: Vec<String> =
        net.places.iter().cloned().chain(rules().map(|rule| rule.name.clone())).collect();
    let ids = identifiers(&names);
    let label = |index: usize| {
        format!("<name><text>{}</text></name>", escape(names[index].replace(char::is_control, " ")))
    };
    // No identifier has a hyphen, so these ids are free.
    let mut text = String::from(concat!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n",
        "<pnml xmlns=\"http://www.pnml.org/version-2009/grammar/pnml\">\n",
        "<net id=\"net-1\" type=\"http://www.pnml.org/version-2009/grammar/ptnet\">\n<page id=\"page-1\">\n",
    ));
    for (index, range) in net.initial.iter().enumerate() {
        let tokens = if range.most == OMEGA { range.least } else { range.most };
        let marking = format!("<initialMarking><text>{tokens}</text></initialMarking>");
        text += &format!("  <place id=\"{}\">{}{marking}</place>\n", ids[index], label(index));
    }
    for (index, rule) in (net.places.len()..).zip(rules()) {
        let id = &ids[index];
        text += &format!("  <transition id=\"{id}\">{}</transition>\n", label(index));
        let inputs = rule.pre.iter().map(|&(place, n)| (&ids[place as usize], id, n));
        for (source, target, n) in
            inputs.chain(rule.post.iter().map(|&(place, n)| (id, &ids[place as usize], n)))
        {
            let weight = format!("<inscription><text>{n}</text></inscription>");
            text += &format!(
                "  <arc id=\"{source}-to-{target}\" source=\"{source}\" target=\"{target}\">{weight}</arc>\n"
            );
        }
    }
    Ok(text + "</page>\n</net>\n</pnml>\n")
}
