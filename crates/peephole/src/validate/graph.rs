//! The one graph in which both functions are built, so that whatever they compute alike is one node.

use std::rc::Rc;

use indexmap::IndexSet;
use quod_llvm::DataLayout;
use quod_llvm::alias::Tag;
use quod_report::Deadline;
use quod_smt::bits::{Op as Bits, Term, Terms, Theory, Width};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::choices::Choices;
use super::memory::Memories;
use super::objects::{Object, Origins};
use super::value::Shapes;

pub type Interner<T> = IndexSet<T, FxBuildHasher>;

/// The source or the target.
pub type Side = usize;
pub const SOURCE: Side = 0;
pub const TARGET: Side = 1;

/// The uninterpreted functions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    /// Of an object: its address, and the most bytes that it ever has.
    Base,
    Size,
    /// Of an epoch and an object: the bytes that can be accessed, and whether a local one is alive.
    Limit,
    Alive,
    /// The object that an integer may reach.
    Exposed,
    /// Of an address space and an address: where that lies in space 0.
    Flat,
    SpaceCast,
    /// The bits that a store puts beside a value that does not fill its bytes.
    Padding,
    /// Of a memory, an address and a size: the parts of what a read gives.
    Bits,
    Poison,
    Varies,
    Any,
    Provenance,
    /// Promises, which the source's accesses show to hold and the target's need. Of an object: that it is not
    /// constant, and that the function's attributes let it be read or written.
    Writable,
    Permitted,
    /// Of an object, an address and a size: that no `noalias` parameter forbids a read there, or a write.
    MayRead,
    MayWrite,
    /// Of a tag, an address and a size: that no access contradicts the tag there.
    Tagged,
    /// The same for a write. Two reads contradict no tag.
    TaggedWrite,
    /// Of an epoch, an address and a size: that a write there races with no other thread.
    Written,
    /// Of a size: that the stack has room for it.
    Room,
    /// Of a shape: a value of that condition.
    Pick,
    /// The rounding mode.
    Rounding,
}

impl Function {
    const ALL: [Function; 23] = {
        use Function::*;
        [
            Base,
            Size,
            Limit,
            Alive,
            Exposed,
            Flat,
            SpaceCast,
            Padding,
            Bits,
            Poison,
            Varies,
            Any,
            Provenance,
            Writable,
            Permitted,
            MayRead,
            MayWrite,
            Tagged,
            TaggedWrite,
            Written,
            Room,
            Pick,
            Rounding,
        ]
    };
    /// The functions from here on are [`Choices`].
    pub const COUNT: u32 = Function::ALL.len() as u32;
}

pub struct Graph {
    pub terms: Terms,
    /// The width of an address in space 0.
    pub word: u32,
    pub big_endian: bool,
    /// Whether an object may lie at address 0 of some space that the functions use.
    pub null_is_valid: bool,
    /// Whether a proof assumes that no load gives undef.
    pub loads_are_defined: bool,
    pub shapes: Shapes,
    pub choices: Choices,
    pub memories: Memories,
    pub objects: FxHashMap<u32, Object>,
    pub origins: FxHashMap<Term, Rc<Origins>>,
    /// Tag 0 promises nothing.
    pub tags: Interner<Tag>,
    newest: FxHashMap<Term, usize>,
}

impl Graph {
    pub fn new(layout: &DataLayout, null_is_valid: bool, deadline: &Deadline) -> Graph {
        let mut terms = Terms::normalising().watched(deadline);
        Graph {
            word: layout.index_bits(0),
            big_endian: layout.big_endian,
            null_is_valid,
            loads_are_defined: false,
            shapes: Shapes::default(),
            choices: Choices::default(),
            memories: Memories::new(&mut terms),
            objects: FxHashMap::default(),
            origins: FxHashMap::default(),
            tags: [Tag::default()].into_iter().collect(),
            newest: FxHashMap::default(),
            terms,
        }
    }

    pub fn apply(&mut self, function: Function, bits: u32, args: &[Term]) -> Term {
        self.terms.application(function as u32, bits, args)
    }

    pub fn function_of(&self, term: Term) -> Option<Function> {
        if let Bits::Apply(index) = self.terms.op(term) {
            Function::ALL.get(index as usize).copied()
        } else {
            None
        }
    }

    pub fn var(&mut self, bits: u32) -> Term {
        self.terms.var(Width::Fixed(bits))
    }

    pub fn int(&mut self, value: impl Into<dashu::integer::IBig>, bits: u32) -> Term {
        self.terms.int(value, Width::Fixed(bits))
    }

    /// A number as wide as an address.
    pub fn size(&mut self, bytes: u64) -> Term {
        self.int(bytes, self.word)
    }

    /// Applies `leaf` to each arm of a tree of choices.
    pub fn map_arms(&mut self, term: Term, leaf: &mut dyn FnMut(&mut Graph, Term) -> Term) -> Term {
        fn map(
            graph: &mut Graph,
            term: Term,
            leaf: &mut dyn FnMut(&mut Graph, Term) -> Term,
            done: &mut FxHashMap<Term, Term>,
        ) -> Term {
            if graph.terms.op(term) != Bits::Ite {
                return leaf(graph, term);
            }
            if let Some(&known) = done.get(&term) {
                return known;
            }
            let [a, b] = [1, 2].map(|arm| map(graph, graph.terms.arg(term, arm), leaf, done));
            let found = graph.terms.ite(graph.terms.arg(term, 0), a, b);
            done.insert(term, found);
            found
        }
        map(self, term, leaf, &mut FxHashMap::default())
    }

    /// The arms of a tree of choices.
    pub fn arms(&mut self, term: Term) -> Vec<Term> {
        let mut found = vec![];
        self.map_arms(term, &mut |_, arm| {
            found.extend((!found.contains(&arm)).then_some(arm));
            Terms::FALSE
        });
        found
    }

    /// The [age](Terms::age) of the newest variable that a term depends on. Each trip of a loop makes its own, so
    /// a term with none from within a loop is the same on every trip.
    pub fn newest(&mut self, term: Term) -> usize {
        if let Some(&known) = self.newest.get(&term) {
            return known;
        }
        let found = match self.terms.op(term) {
            Bits::Var(_) => Terms::age(term),
            Bits::Apply(index) if index >= Function::COUNT => Terms::age(term),
            _ => {
                let mut parts = self.terms.args(term).to_vec();
                parts.extend(self.unresolved(term).map(|memory| self.terms_in(memory)).unwrap_or_default());
                parts.into_iter().map(|part| self.newest(part)).max().unwrap_or(0)
            }
        };
        self.newest.insert(term, found);
        found
    }

    /// That a promise about some bytes is one about each of them.
    fn bytewise_promise(&mut self, term: Term, function: Function) -> Option<Term> {
        const MAX_BYTES: u64 = 64;
        let &[subject, address, size] = self.terms.args(term) else { return None };
        let (count, one) =
            (self.terms.word(size).filter(|count| (2..=MAX_BYTES).contains(count))?, self.size(1));
        let each = (0..count).fold(Terms::TRUE, |all, offset| {
            let byte = self.terms.with(Bits::Add, address, offset);
            let holds = self.apply(function, 1, &[subject, byte, one]);
            self.terms.and(all, holds)
        });
        Some(self.terms.eq(term, each))
    }
}

impl Theory for Graph {
    fn terms(&mut self) -> &mut Terms {
        &mut self.terms
    }

    fn lemmas(&mut self, term: Term, deep: bool) -> Vec<Term> {
        use Function::*;
        match self.function_of(term) {
            Some(function @ (Base | Size)) => self.object_lemmas(term, function, deep),
            Some(function @ (Bits | Poison | Varies | Any | Provenance)) => {
                self.read_lemmas(term, function, deep)
            }
            Some(function @ (MayRead | MayWrite | Tagged | TaggedWrite | Written)) if deep => {
                self.bytewise_promise(term, function).into_iter().collect()
            }
            _ => vec![],
        }
    }
}
