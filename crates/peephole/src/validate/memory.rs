//! Memories as values: each is a write on an earlier one. A read first drops the writes that cannot concern it, so two
//! memories that differ only elsewhere give one term.

use std::collections::BTreeSet;
use std::rc::Rc;

use quod_smt::bits::{Op as Bits, Term, Terms};
use rustc_hash::{FxHashMap, FxHashSet};

use super::graph::{Function, Graph, Interner};
use super::objects::{Class, Objects, Origins};
use super::value::Scalar;

/// An earlier memory has a lower number.
pub type MemoryId = u32;
/// Every byte is undef.
pub const BLANK: MemoryId = 0;
/// What the function is entered with.
pub const INITIAL: MemoryId = 1;

/// Some bytes of an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub object: Term,
    /// The address is their sum.
    pub root: Term,
    pub offset: i64,
    pub size: Term,
    /// What an access there promises, as an index into `Graph::tags`.
    pub tag: u32,
}

/// Where code that is not at hand may write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reach {
    Place(Place),
    /// With the tag of the access.
    Object(Term, u32),
    /// Any object that is not hidden, or is exposed.
    Anywhere(u32),
}

/// What a call, or some trips of a loop, may have done.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Havoc {
    /// Stands for the new contents.
    pub token: Term,
    pub writes: Vec<Reach>,
    pub exposed: Objects,
    /// The hidden objects that the new contents may point to.
    pub held: Objects,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Content {
    Value(Scalar),
    /// A value that stands for bytes whose own poison and provenance are not known, so only a read of all of it works.
    Summary(Scalar),
    /// One byte, over and over.
    Fill(Scalar),
    /// From that place of that memory.
    Copy(MemoryId, Place),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    Blank,
    Write(MemoryId, Place, Content),
    Havoc(MemoryId, Rc<Havoc>),
    Gate(Term, MemoryId, MemoryId),
}

/// Which writes are kept.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Focus {
    Place(Place),
    Objects(Rc<Origins>),
    /// Those to the hidden objects that are not among these.
    Unexposed(Objects),
}

/// What a memory's writes hold.
#[derive(Default)]
pub struct Holdings {
    pub objects: BTreeSet<u32>,
    pub is_tangled: bool,
}

pub struct Memories {
    nodes: Interner<Node>,
    foci: Interner<Focus>,
    narrowed: FxHashMap<(MemoryId, usize), MemoryId>,
    holdings: FxHashMap<MemoryId, Rc<Holdings>>,
    pub reads: FxHashMap<(MemoryId, Place), (Scalar, bool)>,
    /// The reads that are left for the solver to unfold, by number.
    pub unresolved: Interner<(MemoryId, Term, u32)>,
    /// For each root, the places at which the source has promised a tag.
    pub tagged: FxHashMap<Term, FxHashSet<Place>>,
    tokens: FxHashSet<Term>,
    may_alias: FxHashMap<(u32, u32), bool>,
}

impl Memories {
    pub fn new(terms: &mut Terms) -> Memories {
        let token = terms.var(quod_smt::bits::Width::Fixed(32));
        let (exposed, held) = Default::default();
        let initial = Havoc { token, writes: vec![], exposed, held };
        let nodes = [Node::Blank, Node::Havoc(BLANK, Rc::new(initial))].into_iter().collect();
        let (foci, narrowed, holdings, reads, unresolved, tagged, tokens, may_alias) = Default::default();
        Memories { nodes, foci, narrowed, holdings, reads, unresolved, tagged, tokens, may_alias }
    }

    pub fn node(&self, memory: MemoryId) -> Node {
        self.nodes[memory as usize].clone()
    }

    pub fn add(&mut self, node: Node) -> MemoryId {
        self.nodes.insert_full(node).0 as MemoryId
    }
}

/// How a write lies to a place.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Overlap {
    Never,
    /// It has all of the place, which starts so many bytes into it.
    Covers(u64),
    /// They overlap, and one of its ends is so many bytes into the place.
    Cuts(u64),
    Maybe,
}

impl Graph {
    pub fn place(&mut self, object: Term, address: Term, size: Term, tag: u32) -> Place {
        let (root, offset) = self.terms.split_constant(address);
        Place { object, root, offset, size, tag }
    }

    pub fn address(&mut self, place: Place) -> Term {
        self.terms.with(Bits::Add, place.root, place.offset)
    }

    /// So many bytes of a place, from this one on.
    pub fn part(&mut self, place: Place, start: u64, length: u64) -> Place {
        Place { offset: place.offset.wrapping_add(start as i64), size: self.size(length), ..place }
    }

    pub fn gate_memory(&mut self, condition: Term, a: MemoryId, b: MemoryId) -> MemoryId {
        match condition {
            _ if a == b => a,
            Terms::TRUE => a,
            Terms::FALSE => b,
            _ if self.terms.op(condition) == Bits::Not => {
                self.gate_memory(self.terms.arg(condition, 0), b, a)
            }
            _ => self.memories.add(Node::Gate(condition, a, b)),
        }
    }

    pub fn write(&mut self, memory: MemoryId, place: Place, content: Content) -> MemoryId {
        match self.memories.node(memory) {
            _ if self.terms.word(place.size) == Some(0) => memory,
            Node::Write(parent, last, _) if matches!(self.overlap(place, last), Overlap::Covers(_)) => {
                self.write(parent, place, content)
            }
            _ => self.memories.add(Node::Write(memory, place, content)),
        }
    }

    /// A write that may be anywhere leaves only the hidden objects of the memory before it.
    pub fn havoc(&mut self, mut memory: MemoryId, havoc: &Rc<Havoc>) -> MemoryId {
        if havoc.writes.is_empty() {
            return memory;
        }
        self.memories.tokens.insert(havoc.token);
        if havoc.writes.contains(&Reach::Anywhere(0)) {
            memory = self.narrow(memory, Focus::Unexposed(havoc.exposed.clone()));
        }
        self.memories.add(Node::Havoc(memory, havoc.clone()))
    }

    pub fn tags_may_alias(&mut self, a: u32, b: u32) -> bool {
        let tags = &self.tags;
        let decide = || tags[a as usize].types_may_alias(&tags[b as usize]);
        a == 0 || b == 0 || *self.memories.may_alias.entry((a, b)).or_insert_with(decide)
    }

    pub fn objects_may_alias(&mut self, a: Term, b: Term) -> bool {
        let (first, second) = (self.origins(a), self.origins(b));
        a == b || self.may_share(&first, &second)
    }

    pub fn overlap(&mut self, write: Place, place: Place) -> Overlap {
        if !self.objects_may_alias(write.object, place.object) {
            return Overlap::Never;
        }
        // Addresses wrap, so only the distance between the two counts.
        let shift = 64 - self.word;
        let start = i128::from(place.offset.wrapping_sub(write.offset) << shift >> shift);
        let [size, length] = [write.size, place.size].map(|size| self.terms.word(size).map(i128::from));
        match (size, length) {
            _ if write.root != place.root => {}
            (Some(size), _) if start >= size => return Overlap::Never,
            (_, Some(length)) if start + length <= 0 => return Overlap::Never,
            (Some(size), Some(length)) if start >= 0 && start + length <= size => {
                return Overlap::Covers(start as u64);
            }
            (Some(size), Some(_)) => {
                return Overlap::Cuts(if start < 0 { -start } else { size - start } as u64);
            }
            _ if start == 0 && write.size == place.size => return Overlap::Covers(0),
            _ => {}
        }
        if self.tags_may_alias(write.tag, place.tag) { Overlap::Maybe } else { Overlap::Never }
    }

    pub fn may_reach(&mut self, reach: Reach, exposed: &Objects, place: Place) -> bool {
        match reach {
            Reach::Place(write) => self.overlap(write, place) != Overlap::Never,
            Reach::Object(object, tag) => {
                self.tags_may_alias(tag, place.tag) && self.objects_may_alias(object, place.object)
            }
            Reach::Anywhere(tag) => {
                let origins = self.origins(place.object);
                self.tags_may_alias(tag, place.tag) && self.is_exposed(&origins, exposed)
            }
        }
    }

    pub fn is_exposed(&self, origins: &Origins, exposed: &BTreeSet<u32>) -> bool {
        origins.is_foreign || origins.known.iter().any(|id| !self.is_hidden(*id) || exposed.contains(id))
    }

    fn concerns(&mut self, reach: Reach, exposed: &Objects, focus: &Focus) -> bool {
        let object = match reach {
            Reach::Place(Place { object, .. }) | Reach::Object(object, _) => Some(self.origins(object)),
            Reach::Anywhere(_) => None,
        };
        match (focus, object) {
            (Focus::Place(place), _) => self.may_reach(reach, exposed, *place),
            (Focus::Objects(wanted), Some(object)) => self.may_share(wanted, &object),
            (Focus::Objects(wanted), None) => self.is_exposed(wanted, exposed),
            (Focus::Unexposed(others), Some(object)) => {
                object.known.iter().any(|id| self.is_hidden(*id) && !others.contains(id))
            }
            (Focus::Unexposed(others), None) => !exposed.is_subset(others),
        }
    }

    /// A memory that agrees with this one wherever the focus is.
    pub fn narrow(&mut self, memory: MemoryId, focus: Focus) -> MemoryId {
        let key = self.memories.foci.insert_full(focus.clone()).0;
        self.narrow_to(memory, &focus, key)
    }

    fn narrow_to(&mut self, memory: MemoryId, focus: &Focus, key: usize) -> MemoryId {
        if memory <= INITIAL {
            return memory;
        }
        if let Some(&known) = self.memories.narrowed.get(&(memory, key)) {
            return known;
        }
        self.terms.tick();
        let found = match self.memories.node(memory) {
            Node::Blank => BLANK,
            Node::Gate(condition, a, b) => {
                let [a, b] = [a, b].map(|arm| self.narrow_to(arm, focus, key));
                self.gate_memory(condition, a, b)
            }
            Node::Write(parent, write, content) => match focus {
                Focus::Place(place) if matches!(self.overlap(write, *place), Overlap::Covers(_)) => {
                    self.memories.add(Node::Write(BLANK, write, content))
                }
                _ => {
                    let parent = self.narrow_to(parent, focus, key);
                    let is_kept = self.concerns(Reach::Place(write), &Objects::default(), focus);
                    if is_kept { self.memories.add(Node::Write(parent, write, content)) } else { parent }
                }
            },
            Node::Havoc(parent, havoc) => {
                let is_kept = havoc.writes.iter().any(|&reach| self.concerns(reach, &havoc.exposed, focus));
                match focus {
                    _ if !is_kept => self.narrow_to(parent, focus, key),
                    Focus::Place(_) => self.memories.add(Node::Havoc(BLANK, havoc)),
                    _ => {
                        let parent = self.narrow_to(parent, focus, key);
                        self.memories.add(Node::Havoc(parent, havoc))
                    }
                }
            }
        };
        self.memories.narrowed.insert((memory, key), found);
        found
    }

    /// The memory in which an object that never changes is read, or else this one.
    pub fn memory_of(&self, memory: MemoryId, object: Term) -> MemoryId {
        match self.object(object).map(|known| known.class) {
            Some(Class::Constant(Some(contents))) => contents,
            Some(Class::Constant(None) | Class::Exclusive { frozen: true }) => INITIAL,
            _ => memory,
        }
    }

    pub fn holdings(&mut self, memory: MemoryId) -> Rc<Holdings> {
        if let Some(known) = self.memories.holdings.get(&memory) {
            return known.clone();
        }
        let (mut found, mut parents) = (Holdings::default(), vec![]);
        match self.memories.node(memory) {
            Node::Blank => found.is_tangled = true,
            Node::Gate(_, a, b) => parents.extend([a, b]),
            Node::Havoc(parent, havoc) => {
                found.objects.extend(&*havoc.held);
                parents.extend((parent != BLANK).then_some(parent));
            }
            Node::Write(parent, _, content) => {
                match content {
                    Content::Copy(from, _) => parents.push(from),
                    Content::Value(value) | Content::Summary(value) | Content::Fill(value) => {
                        found.is_tangled = self.shapes.of(value).is_tangled;
                        let origins = self.origins(value.object);
                        found.objects.extend(origins.known.iter().filter(|&&id| self.is_hidden(id)));
                    }
                }
                parents.extend((parent != BLANK).then_some(parent));
            }
        }
        for parent in parents {
            let inherited = self.holdings(parent);
            found.objects.extend(&inherited.objects);
            found.is_tangled |= inherited.is_tangled;
        }
        let found = Rc::new(found);
        self.memories.holdings.insert(memory, found.clone());
        found
    }

    /// The memory that a term is an unresolved read of.
    pub fn unresolved(&self, term: Term) -> Option<MemoryId> {
        use Function::*;
        self.function_of(term)
            .filter(|function| matches!(function, Bits | Poison | Varies | Any | Provenance))?;
        Some(self.memories.unresolved[self.terms.word(self.terms.arg(term, 0))? as usize].0)
    }

    /// The tokens of the calls and loops that a memory has been through.
    pub fn havocs_in(&self, memory: MemoryId) -> BTreeSet<Term> {
        let is_token = |term: &Term| self.memories.tokens.contains(term);
        self.terms_in(memory).into_iter().filter(is_token).collect()
    }

    /// Every term that a memory is made of.
    pub fn terms_in(&self, memory: MemoryId) -> Vec<Term> {
        let (mut found, mut pending, mut seen) = (vec![], vec![memory], FxHashSet::default());
        while let Some(memory) = pending.pop() {
            match self.memories.node(memory) {
                _ if !seen.insert(memory) => {}
                Node::Blank => {}
                Node::Gate(condition, a, b) => {
                    found.push(condition);
                    pending.extend([a, b]);
                }
                Node::Havoc(parent, havoc) => {
                    found.push(havoc.token);
                    pending.push(parent);
                }
                Node::Write(parent, place, content) => {
                    found.extend([place.object, place.root, place.size]);
                    pending.push(parent);
                    match content {
                        Content::Copy(from, place) => {
                            found.extend([place.object, place.root]);
                            pending.push(from);
                        }
                        Content::Value(value) | Content::Summary(value) | Content::Fill(value) => {
                            found.extend([value.bits, value.poison, value.object]);
                        }
                    }
                }
            }
        }
        found
    }
}
