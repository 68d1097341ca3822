//! Objects, their bounds, and which of them a pointer may point to.
//!
//! A provenance is a number. The objects that the functions name have constants, and any other pointer has a variable,
//! which may equal one of those.

use std::collections::BTreeSet;
use std::rc::Rc;

use quod_smt::bits::{Op as Bits, Term, Terms};

use super::graph::{Function, Graph};
use super::memory::MemoryId;

/// The top bit says that there is no object, and the next that it is local.
pub const OBJECT_BITS: u32 = 17;
pub const LOCAL: u32 = 1 << 15;
pub const NULL: u32 = 0;
/// Bounds are compared with constant offsets up to this moved aside. That is exact unless an object comes this close
/// to half of a 64-bit address space.
const SMALL_OFFSET: u64 = 1 << 32;

pub type Objects = Rc<BTreeSet<u32>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Global,
    /// With its contents, if they are known.
    Constant(Option<MemoryId>),
    /// What is reached through a `noalias` or `byval` parameter. It may lie where another object does, but then no byte
    /// of both is written. It is `frozen` if the parameter is `readonly`, so that nothing writes it.
    Exclusive {
        frozen: bool,
    },
    /// An `alloca`, or the result of a call that is `noalias`.
    Stack,
    Heap,
}

#[derive(Clone, Debug)]
pub struct Object {
    pub class: Class,
    /// Its size, if that is known, and the least that it has.
    pub size: Option<Term>,
    pub least: u64,
    pub alignment: u64,
    /// Whether it may lie where another object does, at another time or under another name.
    pub may_overlap: bool,
}

/// The objects that a provenance may be.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Origins {
    pub known: BTreeSet<u32>,
    /// Any global, and any object that the functions do not name.
    pub is_foreign: bool,
}

impl Origins {
    pub fn add(&mut self, other: &Origins) {
        self.known.extend(&other.known);
        self.is_foreign |= other.is_foreign;
    }
}

impl Graph {
    pub fn object_term(&mut self, id: u32) -> Term {
        self.int(id, OBJECT_BITS)
    }

    pub fn object_id(&self, term: Term) -> Option<u32> {
        self.terms.word(term).map(|id| id as u32)
    }

    pub fn object(&self, term: Term) -> Option<&Object> {
        self.objects.get(&self.object_id(term)?)
    }

    /// Whether a pointer from elsewhere can only point to it once it has escaped.
    pub fn is_hidden(&self, id: u32) -> bool {
        self.objects
            .get(&id)
            .is_some_and(|object| !matches!(object.class, Class::Global | Class::Constant(_)))
    }

    /// The provenance of a pointer from elsewhere, made of these bits. Of the hidden objects it may be one of `reach`.
    pub fn foreign_object(&mut self, bits: Term, reach: &BTreeSet<u32>) -> Term {
        let object = self.terms.resize(bits, quod_smt::bits::Width::Fixed(OBJECT_BITS));
        let origins = Origins { known: reach.clone(), is_foreign: true };
        let known = self.origins.entry(object).or_default();
        if !known.is_foreign || !known.known.is_superset(reach) {
            Rc::make_mut(known).add(&origins);
        }
        object
    }

    /// A new one.
    pub fn unknown_object(&mut self, reach: &BTreeSet<u32>) -> Term {
        let bits = self.var(OBJECT_BITS - if reach.last() >= Some(&LOCAL) { 1 } else { 2 });
        self.foreign_object(bits, reach)
    }

    /// The provenance with which bits become a pointer: their own, or else one that depends only on the address.
    pub fn resolve(&mut self, object: Term, address: Term, escaped: &BTreeSet<u32>) -> Term {
        let none = self.no_object();
        if self.terms.possible_bits(object) >> (OBJECT_BITS - 1) == 0 {
            return object;
        }
        let exposed = match self.terms.word(address) {
            Some(0) if !self.null_is_valid && self.terms.bits(address) == self.word => self.object_term(NULL),
            _ => {
                let bits = self.apply(Function::Exposed, OBJECT_BITS - 1, &[address]);
                self.foreign_object(bits, escaped)
            }
        };
        self.map_arms(object, &mut |graph, arm| {
            let lacks = graph.terms.eq(arm, none);
            graph.terms.ite(lacks, exposed, arm)
        })
    }

    pub fn origins(&mut self, object: Term) -> Rc<Origins> {
        if let Some(known) = self.origins.get(&object) {
            return known.clone();
        }
        let mut found = Origins::default();
        for arm in self.arms(object) {
            match self.object_id(arm) {
                Some(id) => found.known.extend(self.objects.contains_key(&id).then_some(id)),
                None => found.add(self.origins.get(&arm).expect("each variable has its origins")),
            }
        }
        Rc::new(found)
    }

    pub fn may_share(&self, a: &Origins, b: &Origins) -> bool {
        let is_open = |one: &Origins| one.is_foreign || one.known.iter().any(|&id| !self.is_hidden(id));
        !a.known.is_disjoint(&b.known) || a.is_foreign && is_open(b) || b.is_foreign && is_open(a)
    }

    pub fn base(&mut self, object: Term, bits: u32) -> Term {
        self.map_arms(object, &mut |graph, object| {
            if graph.object_id(object) == Some(NULL) {
                return graph.int(0, bits);
            }
            let base = graph.apply(Function::Base, bits, &[object]);
            let alignment = graph.object(object).map_or(1, |known| known.alignment);
            graph.terms.with(Bits::And, base, -i128::from(alignment))
        })
    }

    /// Whether an address is plainly in a global or on the stack, and so is not null.
    pub fn is_in_placed_object(&mut self, address: Term) -> bool {
        let (root, offset) = self.terms.split_constant(address);
        let base = if self.terms.op(root) == Bits::And { self.terms.arg(root, 0) } else { root };
        let object = self
            .function_of(base)
            .filter(|&function| function == Function::Base)
            .map(|_| self.terms.arg(base, 0));
        let is_inside = |known: &Object| {
            known.is_placed() && u64::try_from(offset).is_ok_and(|offset| offset <= known.least)
        };
        !self.null_is_valid
            && object.is_some_and(|object| {
                self.object(object).is_some_and(is_inside) && self.base(object, self.word) == root
            })
    }

    /// With an epoch, the bytes that can be accessed in it.
    fn extent(&mut self, object: Term, bits: u32, epoch: Option<Term>) -> Term {
        self.map_arms(object, &mut |graph, object| {
            let known = graph.object(object);
            match (
                epoch.filter(|_| known.is_none_or(|known| known.may_be_freed())),
                known.and_then(|one| one.size),
            ) {
                _ if graph.object_id(object) == Some(NULL) => graph.int(0, bits),
                (Some(epoch), _) => graph.apply(Function::Limit, bits, &[epoch, object]),
                (None, Some(size)) => graph.terms.resize(size, quod_smt::bits::Width::Fixed(bits)),
                (None, None) => graph.apply(Function::Size, bits, &[object]),
            }
        })
    }

    /// Whether `size` bytes from an address lie in an object. With an epoch, whether they can then be accessed.
    pub fn is_within(&mut self, object: Term, address: Term, size: Term, epoch: Option<Term>) -> Term {
        let bits = self.terms.bits(address);
        let (base, (root, offset)) = (self.base(object, bits), self.terms.split_constant(address));
        let length = self.terms.word(size).filter(|&length| length < SMALL_OFFSET);
        let is_small = bits == 64 && offset.unsigned_abs() < SMALL_OFFSET && length.is_some();
        let (root, offset) = if is_small { (root, offset) } else { (address, 0) };
        let (before, end) = (self.terms.sub(root, base), self.terms.with(Bits::Add, size, offset));
        let mut extents = vec![self.extent(object, bits, None), self.extent(object, bits, epoch)];
        let reach = self
            .terms
            .word(before)
            .zip(length)
            .and_then(|(before, length)| before.checked_add_signed(offset)?.checked_add(length));
        if reach
            .zip(self.object(object))
            .is_some_and(|(reach, known)| reach <= known.least && !known.may_be_freed())
        {
            return Terms::TRUE;
        }
        extents.dedup();
        let mut flaws = vec![self.terms.with(Bits::Slt, before, -offset), self.terms.is_negative(size)];
        for extent in extents {
            let after = self.terms.sub(extent, before);
            flaws.push(self.terms.slt(after, end));
        }
        let is_outside = self.terms.any(flaws);
        self.terms.not(is_outside)
    }

    pub fn object_lemmas(&mut self, term: Term, function: Function, deep: bool) -> Vec<Term> {
        let (object, bits) = (self.terms.arg(term, 0), self.terms.bits(term));
        let (base, size) = (self.base(object, bits), self.extent(object, bits, None));
        let known = self.object(object).cloned();
        let mut others: Vec<u32> = self.objects.keys().copied().collect();
        others.sort_unstable();
        if !deep {
            let least = known.as_ref().map_or(0, |known| known.least);
            let too_small = self.terms.with(Bits::Slt, size, least);
            let exact = self.terms.eq(term, if function == Function::Base { base } else { size });
            return vec![self.terms.not(too_small), exact];
        }
        let (end, is_null, is_empty) =
            (self.terms.add(base, size), self.terms.is_zero(base), self.terms.is_zero(size));
        let wraps = self.terms.ult(end, base);
        let mut lemmas = vec![self.terms.not(wraps)];
        let is_placed = known.as_ref().is_some_and(Object::is_placed);
        if !self.null_is_valid && bits == self.word {
            lemmas.push(self.terms.implies(is_null, if is_placed { Terms::FALSE } else { is_empty }));
        }
        const MAX_OTHERS: usize = 12;
        for id in others.into_iter().take(if function == Function::Base { MAX_OTHERS } else { 0 }) {
            let other = self.object_term(id);
            let (start, length) = (self.base(other, bits), self.extent(other, bits, None));
            match &known {
                Some(known) if other != object && !known.may_overlap && !self.objects[&id].may_overlap => {
                    let has_no_bytes =
                        [is_empty, self.terms.is_zero(length), self.are_apart(base, size, start, length)];
                    lemmas.push(self.terms.any(has_no_bytes));
                }
                Some(_) => {}
                None => {
                    let same = [self.terms.eq(base, start), self.terms.eq(size, length)];
                    let (is_it, same) = (self.terms.eq(object, other), self.terms.all(same));
                    lemmas.push(self.terms.implies(is_it, same));
                }
            }
        }
        lemmas
    }

    /// Whether two ranges have no byte in common.
    pub fn are_apart(&mut self, a: Term, size: Term, b: Term, length: Term) -> Term {
        let terms = &mut self.terms;
        let (forward, back) = (terms.sub(b, a), terms.sub(a, b));
        let (starts_in_first, starts_in_second) = (terms.ult(forward, size), terms.ult(back, length));
        let (no_size, no_length) = (terms.is_zero(size), terms.is_zero(length));
        let overlaps = [terms.and_not(starts_in_first, no_length), terms.and_not(starts_in_second, no_size)];
        let overlap = terms.any(overlaps);
        terms.not(overlap)
    }
}

impl Object {
    fn is_placed(&self) -> bool {
        !matches!(self.class, Class::Exclusive { .. } | Class::Heap)
    }

    pub fn may_be_freed(&self) -> bool {
        self.class == Class::Heap || matches!(self.class, Class::Exclusive { .. }) && self.size.is_none()
    }
}
