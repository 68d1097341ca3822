//! Whether the target's memory refines the source's.
//!
//! The two have seen the same calls and loops, which is shown apart. So they can only differ where one of them has a
//! write that the other lacks, and only those places are read.

use std::collections::BTreeSet;
use std::rc::Rc;

use quod_smt::bits::Term;
use rustc_hash::FxHashSet;

use super::graph::Graph;
use super::memory::{Content, Focus, MemoryId, Node, Overlap, Place};
use super::objects::{Objects, Origins};
use super::prove::Effort;
use super::validator::Validator;

/// A longer place is compared at one byte that could be any.
const MAX_PIECE: u64 = 16;

/// What an observer can see.
#[derive(Clone, Default)]
pub struct View {
    /// Beside all objects that are not hidden.
    pub hidden: Objects,
    /// If it sees only these.
    pub only: Option<Rc<Origins>>,
    /// What is written through these provenances turns to poison.
    pub dead: Vec<Term>,
}

impl Graph {
    fn differences(
        &mut self,
        both: [MemoryId; 2],
        seen: &mut FxHashSet<[MemoryId; 2]>,
        found: &mut Vec<Place>,
    ) {
        if both[0] == both[1] || !seen.insert(both) {
            return;
        }
        match both.map(|memory| self.memories.node(memory)) {
            [Node::Write(a, place, old), Node::Write(b, other, new)]
                if Place { tag: other.tag, ..place } == other =>
            {
                found.extend((old != new).then_some(place));
                self.differences([a, b], seen, found);
            }
            [Node::Havoc(a, old), Node::Havoc(b, new)] if old.token == new.token => {
                self.differences([a, b], seen, found)
            }
            [Node::Gate(x, a, c), Node::Gate(y, b, d)] if x == y => {
                self.differences([a, b], seen, found);
                self.differences([c, d], seen, found);
            }
            _ => {
                // Down to the latest memory that every path of both starts from.
                let mut open = BTreeSet::from(both);
                while open.len() > 1 {
                    match open.pop_last().map(|memory| self.memories.node(memory)) {
                        Some(Node::Write(parent, place, _)) => {
                            found.push(place);
                            open.insert(parent);
                        }
                        Some(Node::Havoc(parent, _)) => _ = open.insert(parent),
                        Some(Node::Gate(_, a, b)) => open.extend([a, b]),
                        _ => {}
                    }
                }
            }
        }
    }

    /// The offsets within a place at which some write of a narrowed memory starts or ends.
    fn edges(
        &mut self,
        memory: MemoryId,
        place: Place,
        seen: &mut FxHashSet<(MemoryId, Place)>,
        found: &mut BTreeSet<u64>,
    ) {
        match self.memories.node(memory) {
            _ if !seen.insert((memory, place)) => {}
            Node::Gate(_, a, b) => [a, b].into_iter().for_each(|arm| self.edges(arm, place, seen, found)),
            Node::Write(parent, write, content) => {
                match (self.overlap(write, place), content) {
                    (Overlap::Cuts(at), _) => _ = found.insert(at),
                    (Overlap::Covers(start), Content::Copy(from, source)) => {
                        let source = Place { size: place.size, ..self.part(source, start, 0) };
                        let from = self.narrow(from, Focus::Place(source));
                        self.edges(from, source, seen, found);
                    }
                    _ => {}
                }
                self.edges(parent, place, seen, found);
            }
            _ => {}
        }
    }
}

impl Validator<'_> {
    pub fn memories_agree(
        &mut self,
        context: Term,
        both: [MemoryId; 2],
        view: &View,
        effort: Effort,
    ) -> bool {
        let (mut places, mut seen) = (vec![], FxHashSet::default());
        self.graph.differences(both, &mut FxHashSet::default(), &mut places);
        for place in places.into_iter().filter(|&place| seen.insert(place)) {
            let origins = self.graph.origins(place.object);
            let is_visible = self.graph.is_exposed(&origins, &view.hidden)
                && view.only.as_ref().is_none_or(|only| self.graph.may_share(only, &origins))
                && !view.dead.contains(&place.object);
            // If the write was made, its tag holds. If not, this place needs no look for its sake.
            let is_tagged = self.graph.is_tagged(place);
            let context = self.graph.terms.and(context, is_tagged);
            if is_visible && !self.place_agrees(context, both, place, effort) {
                return false;
            }
        }
        true
    }

    fn in_pieces<T>(
        &mut self,
        pieces: impl IntoIterator<Item = T>,
        agrees: impl Fn(&mut Self, T) -> bool,
    ) -> bool {
        let outer = std::mem::replace(&mut self.ties.is_in_pieces, true);
        let all_agree = pieces.into_iter().all(|piece| agrees(self, piece));
        self.ties.is_in_pieces = outer;
        all_agree
    }

    fn place_agrees(&mut self, context: Term, both: [MemoryId; 2], place: Place, effort: Effort) -> bool {
        let graph = &mut self.graph;
        let mut both = both.map(|memory| graph.narrow(memory, Focus::Place(place)));
        // One write on top of both hides nothing that is needed below.
        let whole = both;
        while let [Node::Write(a, at, old), Node::Write(b, other, new)] =
            both.map(|memory| graph.memories.node(memory))
            && (Place { tag: other.tag, ..at }, old) == (other, new)
        {
            both = [a, b];
        }
        if both[0] == both[1] {
            return true;
        }
        let Some(length) = graph.terms.word(place.size) else {
            return self.some_byte_agrees(context, whole, place, effort);
        };
        let mut edges = BTreeSet::new();
        whole
            .into_iter()
            .for_each(|memory| graph.edges(memory, place, &mut FxHashSet::default(), &mut edges));
        if let Some(&at) = edges.iter().nth(edges.len() / 2) {
            let parts = [graph.part(place, 0, at), graph.part(place, at, length - at)];
            return self.in_pieces(parts, |this, part| this.place_agrees(context, whole, part, effort));
        }
        let agrees = |this: &mut Self, both: [MemoryId; 2], effort| {
            if length > MAX_PIECE {
                return this.some_byte_agrees(context, both, place, effort);
            }
            let [(old, is_even), (new, is_new_even)] =
                both.map(|memory| this.graph.read_evenly(memory, place));
            let has_provenance = old.object != this.graph.no_object();
            if is_even && (is_new_even || !has_provenance || length * 8 == u64::from(this.graph.word)) {
                return this.covers(context, old, new, effort);
            }
            this.in_pieces(0..length, |this, index| {
                let byte = this.graph.part(place, index, 1);
                let [old, new] = both.map(|memory| this.graph.read(memory, byte));
                this.covers(context, old, new, effort)
            })
        };
        both != whole && agrees(self, both, Effort::Guess) || agrees(self, whole, effort)
    }

    fn some_byte_agrees(&mut self, context: Term, both: [MemoryId; 2], place: Place, effort: Effort) -> bool {
        let graph = &mut self.graph;
        let (start, distance, one) = (graph.address(place), graph.var(graph.word), graph.size(1));
        let (address, is_inside) = (graph.terms.add(start, distance), graph.terms.ult(distance, place.size));
        let (byte, context) =
            (graph.place(place.object, address, one, place.tag), graph.terms.and(context, is_inside));
        let [old, new] = both.map(|memory| graph.read_within(memory, place, byte));
        self.covers(context, old, new, effort)
    }
}
