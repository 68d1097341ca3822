//! Reads and writes place/transition nets in PNML (ISO/IEC 15909-2). Places and rules are named by their `id`.

use quick_xml::Reader;
use quick_xml::escape::escape;
use quick_xml::events::{BytesStart, Event};
use quod_report::{Diagnostic, FileId, Sources, Span};
use rustc_hash::FxHashMap;

use super::spec_writer::identifiers;
use super::{Problem, number};
use crate::net::{Initial, MAX_TOKENS, Net, OMEGA, Place, Rule, Tokens, bag};

type Parsed<T> = Result<T, Diagnostic>;

#[derive(Clone)]
enum Node {
    Place(Place),
    Transition(usize),
    Reference(String),
}

struct Arc {
    source: String,
    target: String,
    weight: Tokens,
    span: Span,
}

/// The open elements that mean something to us.
#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Document,
    Root,
    Page,
    Place,
    Arc,
    Marking,
    Inscription,
    ArcType,
    Skipped,
}

#[derive(Default)]
struct Builder {
    net: Net,
    nodes: FxHashMap<String, Node>,
    arcs: Vec<Arc>,
    net_span: Option<Span>,
    /// The text of the open label.
    label: String,
}

pub fn read(sources: &Sources, file: FileId) -> Parsed<Problem> {
    let mut reader = Reader::from_str(&sources[file].text);
    reader.config_mut().expand_empty_elements = true;
    let (mut builder, mut scopes) = (Builder::default(), vec![Scope::Document]);
    loop {
        let start = reader.buffer_position() as usize;
        let event = reader.read_event();
        let span = Span::new(file, start..reader.buffer_position() as usize);
        let at = |why: String| Diagnostic::at(span, why);
        let scope = *scopes.last().expect("the reader matches each end with a start");
        let in_label = matches!(scope, Scope::Marking | Scope::Inscription | Scope::ArcType);
        match event.map_err(|error| at(format!("this is not well-formed XML: {error}")))? {
            Event::Start(tag) => scopes.push(builder.open(scope, &tag, span).map_err(at)?),
            Event::End(_) => {
                scopes.pop();
                if in_label && scopes.last() != Some(&scope) {
                    builder.close_label(scope).map_err(at)?;
                }
            }
            Event::Text(text) if in_label => builder.label += &String::from_utf8_lossy(&text),
            Event::CData(text) if in_label => builder.label += &String::from_utf8_lossy(&text),
            Event::GeneralRef(name) if in_label => {
                builder.label.push(name.resolve_char_ref().ok().flatten().unwrap_or('&'))
            }
            Event::Eof if scope == Scope::Document => return builder.finish(span),
            Event::Eof => return Err(at("the file ends inside an element".into())),
            _ => {}
        }
    }
}

fn attribute(tag: &BytesStart, name: &str) -> Result<Option<String>, String> {
    let found = tag.try_get_attribute(name).map_err(|error| error.to_string())?;
    found.map(|found| found.unescape_value().map(String::from).map_err(|error| error.to_string())).transpose()
}

fn required(tag: &BytesStart, name: &str) -> Result<String, String> {
    attribute(tag, name)?.ok_or_else(|| format!("this element has no `{name}`"))
}

fn ordinary_arc(kind: &str) -> Result<(), String> {
    if ["", "normal"].contains(&kind) {
        Ok(())
    } else {
        Err(format!("an arc of type `{kind}` is not part of a P/T net"))
    }
}

impl Builder {
    fn open(&mut self, scope: Scope, tag: &BytesStart, span: Span) -> Result<Scope, String> {
        let mut declare = |node: Node| {
            let id = required(tag, "id")?;
            match self.nodes.insert(id.clone(), node) {
                Some(_) => Err(format!("the id `{id}` is used twice")),
                None => Ok(id),
            }
        };
        Ok(match (scope, tag.local_name().as_ref()) {
            (Scope::Document, b"pnml") => Scope::Root,
            (Scope::Document, _) => return Err("expected a `pnml` element".into()),
            (Scope::Root, b"net") => {
                let kind = attribute(tag, "type")?.unwrap_or_default().to_ascii_lowercase();
                if ["symmetricnet", "highlevelnet", "hlpn"].iter().any(|coloured| kind.contains(coloured)) {
                    return Err("this is a coloured net; unfold it to a P/T net".into());
                }
                if self.net_span.replace(span).is_some() {
                    return Err("the file holds a second net; put each in a file of its own".into());
                }
                Scope::Page
            }
            (Scope::Page, b"page") => Scope::Page,
            (Scope::Page, b"place") => {
                let id = declare(Node::Place(self.net.places.len() as Place))?;
                self.net.add_place(id, Initial::exactly(0));
                Scope::Place
            }
            (Scope::Page, b"transition") => {
                let name = declare(Node::Transition(self.net.rules.len()))?;
                self.net.rules.push(Rule { name, span, ..Rule::default() });
                Scope::Skipped
            }
            (Scope::Page, b"referencePlace" | b"referenceTransition") => {
                declare(Node::Reference(required(tag, "ref")?))?;
                Scope::Skipped
            }
            (Scope::Page, b"arc") => {
                ordinary_arc(&attribute(tag, "type")?.unwrap_or_default())?;
                self.arcs.push(Arc {
                    source: required(tag, "source")?,
                    target: required(tag, "target")?,
                    weight: 1,
                    span,
                });
                Scope::Arc
            }
            (Scope::Place, b"initialMarking") => Scope::Marking,
            (Scope::Arc, b"inscription") => Scope::Inscription,
            (Scope::Arc, b"type" | b"arctype") => {
                ordinary_arc(&attribute(tag, "value")?.unwrap_or_default())?;
                Scope::ArcType
            }
            (Scope::Place | Scope::Arc, b"hlinitialMarking" | b"hlinscription") => {
                return Err("this is a coloured net; unfold it to a P/T net".into());
            }
            (Scope::Marking | Scope::Inscription | Scope::ArcType, b"text" | b"value") => scope,
            _ => Scope::Skipped,
        })
    }

    fn close_label(&mut self, scope: Scope) -> Result<(), String> {
        let label = std::mem::take(&mut self.label);
        match (scope, label.trim(), self.net.initial.last_mut(), self.arcs.last_mut()) {
            (_, "", ..) => {}
            (Scope::Marking, text, Some(initial), _) => *initial = Initial::exactly(number(text)?),
            (Scope::Inscription, text, _, Some(arc)) => arc.weight = number(text)?,
            (_, kind, ..) => ordinary_arc(kind)?,
        }
        Ok(())
    }

    /// Follows references, and remembers where each one ends.
    fn resolve(&mut self, id: &str) -> Result<Node, String> {
        let mut chain = vec![id.to_owned()];
        while chain.len() <= self.nodes.len() + 1 {
            let last = &chain[chain.len() - 1];
            match self
                .nodes
                .get(last)
                .ok_or_else(|| format!("no place or transition has the id `{last}`"))?
                .clone()
            {
                Node::Reference(next) => chain.push(next),
                node => {
                    chain.pop();
                    self.nodes.extend(chain.into_iter().map(|id| (id, node.clone())));
                    return Ok(node);
                }
            }
        }
        Err(format!("the references from `{id}` run in a circle"))
    }

    fn finish(mut self, end: Span) -> Parsed<Problem> {
        let span = self.net_span.ok_or_else(|| Diagnostic::at(end, "the file holds no `net`"))?;
        for arc in std::mem::take(&mut self.arcs) {
            let at = |why: String| Diagnostic::at(arc.span, why);
            match (self.resolve(&arc.source).map_err(at)?, self.resolve(&arc.target).map_err(at)?) {
                (Node::Place(place), Node::Transition(rule)) => {
                    self.net.rules[rule].pre.push((place, arc.weight))
                }
                (Node::Transition(rule), Node::Place(place)) => {
                    self.net.rules[rule].post.push((place, arc.weight))
                }
                _ => return Err(at("an arc must join a place and a transition".into())),
            }
        }
        for rule in &mut self.net.rules {
            (rule.pre, rule.post) = (bag(rule.pre.drain(..)), bag(rule.post.drain(..)));
            if rule.pre.iter().chain(&rule.post).any(|arc| arc.1 > MAX_TOKENS) {
                return Err(Diagnostic::at(rule.span, "parallel arcs may weigh at most 10^18 together"));
            }
        }
        Ok(Problem { net: self.net, span, ..Problem::default() })
    }
}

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
