//! What a read gives. Where a write may or may not overlap it, the read stays a leaf, which the solver unfolds if a
//! proof needs that.

use quod_smt::bits::{Op as Bits, Term, Terms, Width};

use super::graph::{Function, Graph};
use super::memory::{BLANK, Content, Focus, MemoryId, Node, Overlap, Place};
use super::objects::OBJECT_BITS;
use super::operations::Kind;
use super::value::{FIXED, Scalar, Uses};
use crate::encode::Lane;

impl Graph {
    /// The size of the place is a constant.
    pub fn read(&mut self, memory: MemoryId, place: Place) -> Scalar {
        self.read_evenly(memory, place).0
    }

    /// With whether all the bytes are poison if one is, and have one provenance.
    pub fn read_evenly(&mut self, memory: MemoryId, place: Place) -> (Scalar, bool) {
        const MAX_ARMS: usize = 4;
        // A read through a choice of pointers is a choice of reads.
        if self.terms.op(place.root) == Bits::Ite && self.arms(place.root).len() <= MAX_ARMS {
            let condition = self.terms.arg(place.root, 0);
            let [a, b] = [1, 2].map(|arm| {
                let [object, root] = [place.object, place.root].map(|term| match self.terms.op(term) {
                    Bits::Ite if self.terms.arg(term, 0) == condition => self.terms.arg(term, arm),
                    _ => term,
                });
                let address = self.terms.with(Bits::Add, root, place.offset);
                let case = self.place(object, address, place.size, place.tag);
                self.read_evenly(memory, case)
            });
            return (self.gate(condition, a.0, b.0), a.1 && b.1);
        }
        let memory = self.narrow(self.memory_of(memory, place.object), Focus::Place(place));
        self.decode(memory, place)
    }

    /// Reads one byte that is known to lie within a place.
    pub fn read_within(&mut self, memory: MemoryId, place: Place, byte: Place) -> Scalar {
        let memory = self.narrow(self.memory_of(memory, place.object), Focus::Place(place));
        match self.memories.node(memory) {
            Node::Gate(condition, a, b) => {
                let [a, b] = [a, b].map(|arm| self.read_within(arm, place, byte));
                self.gate(condition, a, b)
            }
            Node::Write(_, write, Content::Fill(value))
                if matches!(self.overlap(write, place), Overlap::Covers(_)) =>
            {
                value
            }
            Node::Write(_, write, Content::Copy(from, source))
                if let Overlap::Covers(start) = self.overlap(write, place) =>
            {
                let ([origin, own, inner], shift) =
                    ([source, place, byte].map(|one| self.address(one)), start);
                let distance = self.terms.sub(inner, own);
                let origin = self.terms.with(Bits::Add, origin, shift);
                let address = self.terms.add(origin, distance);
                let [place, byte] = [(origin, place.size), (address, byte.size)]
                    .map(|(at, size)| self.place(source.object, at, size, source.tag));
                self.read_within(from, place, byte)
            }
            _ => self.read(memory, byte),
        }
    }

    fn length(&self, place: Place) -> u64 {
        self.terms.word(place.size).expect("a read has a constant size")
    }

    fn decode(&mut self, memory: MemoryId, place: Place) -> (Scalar, bool) {
        if let Some(&known) = self.memories.reads.get(&(memory, place)) {
            return known;
        }
        let (length, address) = (self.length(place), self.address(place));
        let found = match self.memories.node(memory) {
            Node::Blank => (self.undef(8 * length as u32), true),
            Node::Gate(condition, a, b) => {
                let [a, b] = [a, b].map(|arm| self.decode(arm, place));
                (self.gate(condition, a.0, b.0), a.1 && b.1)
            }
            Node::Havoc(_, havoc) => {
                let args = [havoc.token, address, place.size];
                let local = u32::from(havoc.held.last() >= Some(&super::objects::LOCAL));
                let provenance = self.apply(Function::Provenance, OBJECT_BITS - 2 + local, &args);
                let object = self.foreign_object(provenance, &havoc.held);
                let uses = self.shapes.bytes(havoc.token, place.root, place.offset, length);
                (self.read_leaf(args, object, uses, false), length == 1)
            }
            Node::Write(_, write, content) => match (self.overlap(write, place), content) {
                (Overlap::Covers(0), Content::Summary(value)) if write.size == place.size => (value, false),
                (Overlap::Covers(start), Content::Value(value)) => {
                    (self.bytes_of(value, start, length), true)
                }
                (Overlap::Covers(_), Content::Fill(byte)) => (self.repeat(byte, length), true),
                (Overlap::Covers(start), Content::Copy(from, source)) => {
                    let source = self.part(source, start, length);
                    self.read_evenly(from, source)
                }
                (Overlap::Cuts(at), _) => {
                    let parts = [self.part(place, 0, at), self.part(place, at, length - at)];
                    let [first, second] = parts.map(|part| self.read_again(memory, part));
                    (self.join_bytes(first, second), false)
                }
                _ => {
                    let number = self.memories.unresolved.insert_full((memory, place.object, place.tag)).0;
                    let (args, holdings) =
                        ([self.int(number, 32), address, place.size], self.holdings(memory));
                    let provenance = self.apply(Function::Provenance, OBJECT_BITS, &args);
                    let object = self.foreign_object(provenance, &holdings.objects);
                    let is_tangled = holdings.is_tangled || self.may_be_blank(memory, place);
                    let any = if is_tangled { self.apply(Function::Any, 1, &args) } else { Terms::FALSE };
                    (Scalar { any, ..self.read_leaf(args, object, Uses::ALL, is_tangled) }, length == 1)
                }
            },
        };
        self.memories.reads.insert((memory, place), found);
        found
    }

    /// Whether a read may fall through all the writes of a narrowed memory.
    fn may_be_blank(&mut self, memory: MemoryId, place: Place) -> bool {
        let (mut pending, mut seen) = (vec![memory], rustc_hash::FxHashSet::default());
        while let Some(memory) = pending.pop() {
            match self.memories.node(memory) {
                _ if memory == BLANK => return true,
                _ if !seen.insert(memory) => {}
                Node::Gate(_, a, b) => pending.extend([a, b]),
                Node::Write(parent, write, _)
                    if !matches!(self.overlap(write, place), Overlap::Covers(_)) =>
                {
                    pending.push(parent)
                }
                _ => {}
            }
        }
        false
    }

    fn read_leaf(&mut self, args: [Term; 3], object: Term, uses: Uses, is_tangled: bool) -> Scalar {
        let bits = 8 * self.terms.word(args[2]).unwrap_or(1) as u32;
        let lane = Lane {
            bits: self.apply(Function::Bits, bits, &args),
            poison: self.apply(Function::Poison, 1, &args),
        };
        let is_fixed = self.loads_are_defined && !is_tangled;
        let varies = if is_fixed { Terms::FALSE } else { self.apply(Function::Varies, 1, &args) };
        self.leaf(lane, object, varies, uses, is_tangled)
    }

    pub fn slice(&mut self, value: Scalar, low: u32, bits: u32) -> Scalar {
        match value.any {
            _ if bits == self.terms.bits(value.bits) => value,
            Terms::TRUE if value.poison == Terms::FALSE => self.undef(bits),
            _ => self.combine(&Kind::Slice(low, bits), &[value]),
        }
    }

    fn bytes_of(&mut self, value: Scalar, start: u64, length: u64) -> Scalar {
        let (low, bits) = (8 * start as u32, 8 * length as u32);
        self.slice(value, if self.big_endian { self.terms.bits(value.bits) - low - bits } else { low }, bits)
    }

    pub fn concat(&mut self, high: Scalar, low: Scalar) -> Scalar {
        match [high, low].iter().all(|part| part.any == Terms::TRUE && part.poison == Terms::FALSE) {
            true => self.undef(self.terms.bits(high.bits) + self.terms.bits(low.bits)),
            false => self.combine(&Kind::Concat, &[high, low]),
        }
    }

    /// `first` has the lower address.
    fn join_bytes(&mut self, first: Scalar, second: Scalar) -> Scalar {
        if self.big_endian { self.concat(first, second) } else { self.concat(second, first) }
    }

    fn repeat(&mut self, byte: Scalar, count: u64) -> Scalar {
        (1..count).fold(byte, |all, _| self.concat(all, byte))
    }

    fn component(&mut self, scalar: Scalar, function: Function) -> Term {
        match function {
            Function::Bits => scalar.bits,
            Function::Poison => scalar.poison,
            Function::Varies => self.varies(scalar),
            Function::Any => scalar.any,
            _ => scalar.object,
        }
    }

    /// That where the condition holds, `term` is this part of the scalar.
    fn equate(&mut self, condition: Term, term: Term, function: Function, scalar: Scalar) -> Term {
        let part = self.component(scalar, function);
        let term = self.terms.resize(term, self.terms.width(part));
        let equal = self.terms.eq(term, part);
        // The terms of an undef are those of one pick, and the read may have another.
        let excuse = if function == Function::Bits { scalar.any } else { Terms::FALSE };
        let condition = self.terms.and_not(condition, excuse);
        self.terms.implies(condition, equal)
    }

    /// A read in a memory that an earlier one has led to, which may be a part of the contents of a constant.
    fn read_again(&mut self, memory: MemoryId, place: Place) -> Scalar {
        if self.memory_of(memory, place.object) == memory {
            return self.read(memory, place);
        }
        let memory = self.narrow(memory, Focus::Place(place));
        self.decode(memory, place).0
    }

    pub fn read_lemmas(&mut self, term: Term, function: Function, deep: bool) -> Vec<Term> {
        let [token, address, size] = [0, 1, 2].map(|index| self.terms.arg(term, index));
        let length = self.terms.word(size).unwrap_or(1);
        let Some(number) = self.terms.word(token) else {
            return if deep && length > 1 {
                self.bytes_lemma(term, function).into_iter().collect()
            } else {
                vec![]
            };
        };
        let (memory, object, tag) = self.memories.unresolved[number as usize];
        let place = self.place(object, address, size, tag);
        if deep {
            let mut bytes =
                (0..length).map(|index| self.part(place, index, 1)).collect::<Vec<_>>().into_iter();
            let first = bytes.next().map(|byte| self.read_again(memory, byte)).expect("a read has a byte");
            let whole = bytes.fold(first, |all, byte| {
                let byte = self.read_again(memory, byte);
                self.join_bytes(all, byte)
            });
            return (length > 1)
                .then(|| self.equate(Terms::TRUE, term, function, whole))
                .into_iter()
                .collect();
        }
        let Node::Write(parent, write, content) = self.memories.node(memory) else {
            unreachable!("only a write leaves a read unresolved")
        };
        let start = self.address(write);
        let is_named = [object, write.object].iter().any(|&one| self.object_id(one).is_some());
        let same_object = if is_named { self.terms.eq(object, write.object) } else { Terms::TRUE };
        let (apart, distance) =
            (self.are_apart(address, size, start, write.size), self.terms.sub(address, start));
        let misses = self.terms.implies(same_object, apart);
        let before = self.read_again(parent, place);
        let mut lemmas = vec![self.equate(misses, term, function, before)];
        let (room, is_short) = (self.terms.sub(write.size, size), self.terms.ult(write.size, size));
        let is_beyond = self.terms.ult(room, distance);
        let flawed = self.terms.or(is_short, is_beyond);
        let is_inside = self.terms.and_not(same_object, flawed);
        let inside = match content {
            _ if is_inside == Terms::FALSE => None,
            Content::Value(value) | Content::Summary(value) if write.size == size => Some(value),
            Content::Summary(_) => None,
            Content::Value(value) => Some(self.bytes_at(value, distance, length)),
            Content::Fill(byte) => Some(self.repeat(byte, length)),
            Content::Copy(from, source) => {
                let origin = self.address(source);
                let address = self.terms.add(origin, distance);
                let source = self.place(source.object, address, size, 0);
                Some(self.read(from, source))
            }
        };
        lemmas.extend(inside.map(|value| self.equate(is_inside, term, function, value)));
        let promised = self.promised_apart(place, write);
        lemmas.push(self.terms.implies(promised, apart));
        lemmas
    }

    /// So many bytes of a value, from a distance that is not a constant.
    fn bytes_at(&mut self, value: Scalar, distance: Term, length: u64) -> Scalar {
        let bits = self.terms.bits(value.bits);
        let distance = self.terms.resize(distance, Width::Fixed(bits));
        let mut amount = self.terms.with(Bits::Shl, distance, 3);
        if self.big_endian {
            let last = self.int(bits - 8 * length as u32, bits);
            amount = self.terms.sub(last, amount);
        }
        let (amount, shift) = (self.fixed(amount), quod_llvm::op::Op::Total(quod_llvm::op::Binary::LShr));
        let shifted = self.combine(&Kind::Integer(shift, Default::default(), bits), &[value, amount]);
        self.slice(Scalar { object: value.object, ..shifted }, 0, 8 * length as u32)
    }

    /// That some access of the source, which has all of the place, has a tag that keeps it from the write.
    fn promised_apart(&mut self, place: Place, write: Place) -> Term {
        let others: Vec<Place> =
            self.memories.tagged.get(&place.root).into_iter().flatten().copied().collect();
        let mut promised = Terms::FALSE;
        for other in others {
            if !self.tags_may_alias(other.tag, write.tag)
                && matches!(self.overlap(other, place), Overlap::Covers(_))
            {
                let both = [other, write].map(|place| self.is_tagged(place));
                let both = self.terms.all(both);
                promised = self.terms.or(promised, both);
            }
        }
        promised
    }

    pub fn is_tagged(&mut self, place: Place) -> Term {
        let args = [self.int(place.tag, 32), self.address(place), place.size];
        if place.tag == 0 { Terms::TRUE } else { self.apply(Function::Tagged, 1, &args) }
    }

    /// That a read of memory with no known contents is that of its bytes.
    fn bytes_lemma(&mut self, term: Term, function: Function) -> Option<Term> {
        let [token, address, size] = [0, 1, 2].map(|index| self.terms.arg(term, index));
        let (one, bits) = (self.size(1), if function == Function::Bits { 8 } else { self.terms.bits(term) });
        let count = self.terms.word(size)?;
        let byte = |index| {
            let address = self.terms.with(Bits::Add, address, index);
            self.terms.application(function as u32, bits, &[token, address, one])
        };
        let mut bytes: Vec<Term> = (0..count).map(byte).collect();
        if !self.big_endian {
            bytes.reverse();
        }
        let whole = match function {
            Function::Bits => bytes.into_iter().reduce(|high, low| self.terms.concat(high, low))?,
            Function::Provenance => {
                let same: Vec<Term> = bytes.iter().map(|&byte| self.terms.eq(byte, bytes[0])).collect();
                let same = self.terms.all(same);
                self.terms.ite(same, bytes[0], term)
            }
            _ => self.terms.any(bytes),
        };
        Some(self.terms.eq(term, whole))
    }

    /// The constant that these bytes hold, if they hold one.
    pub fn read_constant(&mut self, memory: MemoryId, place: Place) -> Option<u64> {
        let found = self.read(memory, place);
        self.terms.word(found.bits).filter(|_| found.poison == Terms::FALSE && found.shape == FIXED)
    }
}
