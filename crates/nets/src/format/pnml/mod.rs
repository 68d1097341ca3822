//! Reads and writes place/transition nets in PNML (ISO/IEC 15909-2). Places and rules are named by their `id`.
//!
//! This module walks the document and joins the nodes. `labels` has what each node may carry.

mod labels;
mod writer;
mod xml;

use std::borrow::Cow;

use quod_report::{Diagnostic, FileId, Sources, Span};
use rustc_hash::FxHashMap;

use self::labels::{ArcKind, COLOURED, Labels, is_layout, only_layout, tool_specific};
pub use self::writer::write;
use self::xml::{Document, Element, Parsed};
use super::{Problem, shortened};
use crate::net::{Initial, MAX_TOKENS, Move, Net, Place, Rule, Tokens, bag, tokens};

/// The last part of a net's `type`, in small letters and digits.
const NET_TYPES: &[&str] = &[
    "",
    "inhibitorptnet",
    "petrinet",
    "placetransitionnet",
    "pnmlcoremodel",
    "pnmlcoremodelb",
    "pt",
    "ptnet",
    "ptnetb",
    "resetinhibitorptnet",
    "resetptnet",
];

/// Notes, questions and definitions. A node that uses a definition is refused where it does.
const BESIDE_THE_NET: &[&str] =
    &["constant", "declaration", "definition", "finalmarkings", "k-bound", "labels", "query", "stategroup"];

#[derive(Clone)]
enum Node<'a> {
    Place(Place),
    Transition(usize),
    Reference(Cow<'a, str>),
}

struct Arc<'a> {
    source: Cow<'a, str>,
    target: Cow<'a, str>,
    kind: ArcKind,
    weight: Tokens,
    span: Span,
}

struct Reader<'a> {
    document: Document<'a>,
    labels: Labels,
    net: Net,
    net_span: Option<Span>,
    nodes: FxHashMap<Cow<'a, str>, Node<'a>>,
    arcs: Vec<Arc<'a>>,
    capacities: FxHashMap<Place, Tokens>,
}

/// Reads a file of PNML.
pub fn read(sources: &Sources, file: FileId) -> Parsed<Problem> {
    let mut reader = Reader {
        document: Document::new(&sources[file].text, file),
        labels: Labels::default(),
        net: Net::default(),
        net_span: None,
        nodes: FxHashMap::default(),
        arcs: vec![],
        capacities: FxHashMap::default(),
    };
    let mut top = reader.document.top();
    while let Some(root) = reader.document.next_child(&mut top)? {
        if root.name != "pnml" {
            return Err(root.error("expected a `pnml` element"));
        }
        reader.container(root)?;
    }
    top.finish(|_| false)?;
    let span = reader.net_span.ok_or_else(|| top.error("the file holds no `net`"))?;
    reader.join()?;
    Ok(Problem { net: reader.net, span, targets: vec![] })
}

impl<'a> Reader<'a> {
    /// Reads the children of the root, a net or a page.
    fn container(&mut self, mut parent: Element<'a>) -> Parsed<()> {
        while let Some(mut child) = self.document.next_child(&mut parent)? {
            match (parent.name, child.name) {
                (_, "net") => {
                    self.net_header(&mut child)?;
                    self.container(child)?;
                }
                ("net" | "page", "page") => self.container(child)?,
                (_, "toolspecific") => tool_specific(&self.document.complete(child)?)?,
                ("pnml", "feature") => {
                    let mut features = self.document.complete(child)?;
                    if features.attribute("isStochastic").is_some_and(|is| is != "false") {
                        return Err(
                            features.error("delays decide which transitions of a stochastic net can fire")
                        );
                    }
                    // The nodes show whether the net uses these.
                    features.finish(|name| ["isColored", "isGame", "isTimed"].contains(&name))?;
                }
                (_, name) if is_layout(name) => only_layout(&self.document.complete(child)?)?,
                (_, name) if BESIDE_THE_NET.contains(&name) => {
                    self.document.complete(child)?;
                }
                (_, name @ ("shared-place" | "shared-transition")) => {
                    return Err(child.error(format!("a `{name}` joins several nets; export them as one")));
                }
                ("pnml", _) => return Err(child.unknown_in("pnml")),
                _ => {
                    let node = self.document.complete(child)?;
                    self.node(node, parent.name)?;
                }
            }
        }
        parent.finish(is_layout)
    }

    fn net_header(&mut self, net: &mut Element) -> Parsed<()> {
        if self.net_span.replace(net.span).is_some() {
            return Err(net.error("the file holds a second net; put each in a file of its own"));
        }
        if net.attribute("active").is_some_and(|active| active != "true") {
            return Err(net.error("this net is not `active`"));
        }
        let uri = net.attribute("type").unwrap_or_default();
        let last = if uri.contains(':') { uri.trim_end_matches('/').rsplit('/').next() } else { None };
        let written = last.unwrap_or(&uri).trim_end_matches(".pntd");
        let kind = written.replace(|c: char| !c.is_ascii_alphanumeric(), "").to_ascii_lowercase();
        if ["symmetricnet", "highlevelnet", "hlpn"].iter().any(|coloured| kind.contains(coloured)) {
            return Err(net.error(COLOURED));
        }
        if !NET_TYPES.contains(&kind.as_str()) {
            let error = net.error(format!("quod does not know nets of the type `{}`", shortened(written)));
            return Err(error.hint("if it is a place/transition net, write type=\"ptnet\""));
        }
        Ok(())
    }

    fn node(&mut self, mut node: Element<'a>, parent: &str) -> Parsed<()> {
        let span = node.span;
        match node.name {
            "place" => {
                let place = self.net.places.len() as Place;
                let id = self.declare(&mut node, Node::Place(place))?;
                let labels = self.labels.place(&mut node)?;
                self.net.add_place(id, Initial::exactly(labels.marking));
                self.capacities.extend(labels.capacity.map(|capacity| (place, capacity)));
            }
            "transition" => {
                let name = self.declare(&mut node, Node::Transition(self.net.rules.len()))?.into();
                self.labels.transition(&mut node)?;
                self.net.rules.push(Rule { name, span, ..Rule::default() });
            }
            "referencePlace" | "referenceTransition" => {
                let reference = Node::Reference(node.required("ref")?);
                self.declare(&mut node, reference)?;
                node.children(&["toolspecific"]).iter().try_for_each(tool_specific)?;
                node.finish(is_layout)?;
            }
            "arc" | "inputArc" | "outputArc" | "inhibitorArc" | "transportArc" => {
                let (mut source, target) = (node.required("source")?, node.required("target")?);
                let through =
                    (node.name == "transportArc").then(|| node.required("transition")).transpose()?;
                let named = match node.name {
                    "arc" => None,
                    "inhibitorArc" => Some(ArcKind::Inhibitor),
                    _ => Some(ArcKind::Ordinary),
                };
                let (kind, weight) = self.labels.arc(&mut node, named)?;
                if let Some(target) = through {
                    let source = std::mem::replace(&mut source, target.clone());
                    self.arcs.push(Arc { source, target, kind, weight, span });
                }
                self.arcs.push(Arc { source, target, kind, weight, span });
            }
            // PIPE's classes of tokens. Markings and weights show whether the net uses more than one.
            "token" | "tokenclass" => {
                if node.attribute("enabled").is_some_and(|enabled| enabled != "true") {
                    return Err(node.error("this class of tokens is not `enabled`; remove it"));
                }
                node.finish(|name| ["id", "red", "green", "blue"].contains(&name))?;
            }
            _ => return Err(node.unknown_in(parent)),
        }
        Ok(())
    }

    fn declare(&mut self, element: &mut Element<'a>, node: Node<'a>) -> Parsed<Cow<'a, str>> {
        let id = element.required("id")?;
        match self.nodes.insert(id.clone(), node) {
            Some(_) => Err(element.error(format!("the id `{id}` is used twice"))),
            None => Ok(id),
        }
    }

    /// Follows references, and remembers where each one ends.
    fn resolve(&mut self, id: &Cow<'a, str>) -> Result<Node<'a>, String> {
        let (mut chain, mut last) = (vec![], id.clone());
        while chain.len() <= self.nodes.len() {
            match self
                .nodes
                .get(&last)
                .ok_or_else(|| format!("no place or transition has the id `{last}`"))?
            {
                Node::Reference(next) => chain.push(std::mem::replace(&mut last, next.clone())),
                node => {
                    let node = node.clone();
                    self.nodes.extend(chain.into_iter().map(|id| (id, node.clone())));
                    return Ok(node);
                }
            }
        }
        Err(format!("the references from `{id}` run in a circle"))
    }

    /// Puts the arcs and the capacities into the rules.
    fn join(&mut self) -> Parsed<()> {
        let mut reads: FxHashMap<usize, Vec<(Place, Tokens)>> = FxHashMap::default();
        for Arc { source, target, kind, weight, span } in std::mem::take(&mut self.arcs) {
            let at = |why: String| Diagnostic::at(span, why);
            match (self.resolve(&source).map_err(at)?, self.resolve(&target).map_err(at)?) {
                (Node::Place(place), Node::Transition(index)) => {
                    let rule = &mut self.net.rules[index];
                    match kind {
                        ArcKind::Ordinary => rule.pre.push((place, weight)),
                        ArcKind::Inhibitor => rule.at_most.push((place, weight - 1)),
                        ArcKind::Read => reads.entry(index).or_default().push((place, weight)),
                        ArcKind::Reset => rule.moves.push(Move::reset(place)),
                    }
                }
                (Node::Transition(index), Node::Place(place)) if kind == ArcKind::Ordinary => {
                    self.net.rules[index].post.push((place, weight));
                }
                (Node::Transition(_), Node::Place(_)) => {
                    return Err(at("an inhibitor, read or reset arc must start at its place".into()));
                }
                _ => return Err(at("an arc must join a place and a transition".into())),
            }
        }
        for (index, rule) in self.net.rules.iter_mut().enumerate() {
            settle(rule, reads.remove(&index).unwrap_or_default(), &self.capacities)
                .map_err(|why| Diagnostic::at(rule.span, why))?;
        }
        Ok(())
    }
}

/// Brings a rule's arcs into the form that [`Rule`] asks for.
fn settle(
    rule: &mut Rule,
    mut reads: Vec<(Place, Tokens)>,
    capacities: &FxHashMap<Place, Tokens>,
) -> Result<(), &'static str> {
    (rule.pre, rule.post) = (bag(rule.pre.drain(..)), bag(rule.post.drain(..)));
    rule.moves.sort_unstable_by_key(|reset| reset.from);
    rule.moves.dedup();
    let takes_from = |rule: &Rule, place| tokens(&rule.pre, place) > 0 || rule.move_from(place).is_some();
    reads.sort_unstable();
    if reads.iter().any(|read| takes_from(rule, read.0)) || reads.windows(2).any(|two| two[0].0 == two[1].0) {
        return Err("tools differ on a read arc beside another arc from the same place; write ordinary arcs");
    }
    let mut blocked = vec![];
    for &(place, added) in &rule.post {
        let Some(&capacity) = capacities.get(&place) else { continue };
        if takes_from(rule, place) {
            return Err(
                "this transition takes from and adds to a place with a `capacity`, and tools differ on \
                        whether what it takes makes room",
            );
        }
        rule.at_most.push((place, capacity.saturating_sub(added)));
        // What can never fit needs a guard that can never hold.
        blocked.extend((added > capacity).then_some((place, 1)));
    }
    rule.at_most.sort_unstable();
    rule.at_most.dedup_by_key(|bound| bound.0);
    if !reads.is_empty() || !blocked.is_empty() {
        rule.pre = bag(rule.pre.drain(..).chain(blocked).chain(reads.iter().copied()));
        rule.post = bag(rule.post.drain(..).chain(reads));
    }
    if rule.pre.iter().chain(&rule.post).any(|arc| arc.1 > MAX_TOKENS) {
        return Err("parallel arcs may weigh at most 10^18 together");
    }
    Ok(())
}
