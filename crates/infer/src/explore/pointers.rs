//! Bases, what they can point into, and which objects have escaped.
//!
//! An object is private until it escapes: only the bases with its root reach it. A pointer to one may sit in a slot or
//! in a tracked cell of another private object. Wherever else it goes, it has escaped.

use quod_cfg::{Comparison, Instruction, Overflow, Sign, Type};

use super::state::{Base, BaseId, Path, Pointer, Value};
use super::{Explorer, remember};
use crate::forms::{Atom, Form, MAX_FACTOR, Range};
use crate::summary::{Object, Root};

/// No object is larger.
pub const MAX_SIZE: i128 = (1 << 63) - 1;
/// A pointer can be any word: a tag in its top bit, or a sentinel such as `MAP_FAILED`.
pub const MAX_ADDRESS: i128 = (1 << 64) - 1;

impl Explorer<'_> {
    pub(super) fn base(&self, id: BaseId) -> &Base {
        &self.round.bases[id.0 as usize]
    }

    pub(super) fn add_base(&mut self, base: Base) -> BaseId {
        self.round.symbols.addresses.insert(base.address);
        self.round.bases.push(base);
        BaseId(self.round.bases.len() as u32 - 1)
    }

    /// A base that gets its address here.
    pub(super) fn fresh_base(&mut self, path: &mut Path, roots: Vec<Root>, is_nonnull: bool) -> BaseId {
        let address = self.fresh(path, Range::new(is_nonnull.into(), MAX_ADDRESS));
        self.add_base(Base {
            address,
            roots,
            layout: None,
            object: None,
            extent: None,
            is_start: false,
            nodes: None,
            is_shared: false,
        })
    }

    pub(super) fn any_pointer(&mut self, path: &mut Path) -> Pointer {
        Pointer { base: self.fresh_base(path, vec![Root::Any], false), offset: 0.into() }
    }

    pub(super) fn pointer(&mut self, path: &mut Path, value: &Value) -> Pointer {
        if let Value::Pointer(pointer) = value { pointer.clone() } else { self.any_pointer(path) }
    }

    /// The one base of a function, a static or a local variable.
    pub(super) fn named_base(&mut self, root: Root, extent: Option<i128>) -> BaseId {
        if let Some(&known) = self.round.named_bases.get(&root) {
            return known;
        }
        let address = self.round.symbols.add(Range::new(1, MAX_ADDRESS));
        let mut base = Base {
            address,
            roots: vec![root],
            layout: None,
            object: None,
            extent: extent.map(Form::from),
            is_start: true,
            nodes: None,
            is_shared: false,
        };
        if let Root::Static(id) = root {
            let object = &self.analyser.program[id];
            self.hooks.read = self.hooks.read.max(self.held_by(id));
            base.extent = (!object.is_external).then(|| i128::from(object.size).into());
            if !object.is_constant {
                base.layout =
                    self.analyser.types.statics.get(id.index()).and_then(|known| Some(known.as_ref()?.1));
                base.object = Some(Object::Static(id));
                self.escape(root);
            }
        }
        let base = self.add_base(base);
        *self.round.named_bases.entry(root).or_insert(base)
    }

    pub(super) fn constant_pointer(&mut self, pointer: quod_cfg::Pointer) -> Pointer {
        let (offset, word) =
            (pointer.offset.into(), Range::of(self.analyser.program.pointer_bits, Sign::Unsigned));
        match root_of(pointer) {
            Some(root) => Pointer { base: self.named_base(root, None), offset: Form::from(offset) },
            None => Pointer { base: BaseId::NULL, offset: word.wrap(offset).into() },
        }
    }

    /// What a pointer can point into. A small address is that of an empty collection.
    pub(super) fn roots(&self, pointer: &Pointer) -> &[Root] {
        const FIRST_PAGE: i128 = 4096;
        match pointer.base {
            BaseId::NULL
                if pointer
                    .offset
                    .as_constant()
                    .is_some_and(|address| (0..=FIRST_PAGE).contains(&address)) =>
            {
                &[]
            }
            base => &self.base(base).roots,
        }
    }

    /// Whether its offset may have carried it round the end of the address space.
    pub(super) fn may_wrap(&self, pointer: &Pointer) -> bool {
        pointer.base != BaseId::NULL
            && pointer.offset.as_constant() != Some(0)
            && self.roots(pointer).iter().any(|root| self.wrapping.contains(root))
    }

    /// A form with the low bits of its address.
    fn unwrapped_address(&self, pointer: &Pointer) -> Form {
        if pointer.base == BaseId::NULL {
            pointer.offset.clone()
        } else {
            &pointer.offset + self.base(pointer.base).address
        }
    }

    pub(super) fn address(&mut self, path: &mut Path, pointer: &Pointer) -> Form {
        let (form, bits) = (self.unwrapped_address(pointer), self.analyser.program.pointer_bits);
        if self.may_wrap(pointer) { self.unsigned(path, &Value::number(form, bits)) } else { form }
    }

    fn is_nonnull(&self, pointer: &Pointer) -> bool {
        self.round.symbols.ranges[self.base(pointer.base).address.0 as usize].lo > 0
            && !self.may_wrap(pointer)
    }

    pub(super) fn assume_nonnull(&mut self, path: &mut Path, pointer: &Pointer) -> bool {
        if self.is_nonnull(pointer) || self.may_wrap(pointer) {
            return true;
        }
        let facts = self.prover(path).simplify([self.unwrapped_address(pointer).at_least(1)]);
        facts.map(|facts| facts.into_iter().for_each(|fact| remember(path, fact))).is_some()
    }

    pub(super) fn compare_pointers(
        &mut self,
        path: &mut Path,
        comparison: Comparison,
        [a, b]: [&Pointer; 2],
    ) -> Atom {
        let is_null =
            |pointer: &Pointer| pointer.base == BaseId::NULL && pointer.offset.as_constant() == Some(0);
        let is_order = a.base == b.base;
        let mut address = |own: &Pointer, other| match comparison {
            // Only the order of the two matters, so any address above null stands for one in an object.
            _ if is_null(other) && self.is_nonnull(own) => 1.into(),
            Comparison::Equal | Comparison::NotEqual if is_order => own.offset.clone(),
            _ => self.address(path, own),
        };
        Atom { is_order, ..super::conditions::atom(comparison, &address(a, b), &address(b, a)) }
    }

    /// A pointer plus a multiple of an index.
    pub(super) fn offset(
        &mut self,
        instruction: &Instruction,
        path: &mut Path,
        pointer: Pointer,
        index: &Value,
        stride: i128,
    ) -> Pointer {
        let index = self.number(path, index, 64);
        let is_inside = instruction.overflow == Overflow::Fail;
        let index = self.read(path, &index, instruction.sign);
        if !is_inside && pointer.base != BaseId::NULL && index.as_constant() != Some(0) {
            for root in self.roots(&pointer).to_vec() {
                self.has_learnt |= self.wrapping.insert(root);
            }
        }
        let offset = (stride <= MAX_FACTOR).then(|| &pointer.offset + index * stride).filter(Form::is_tame);
        let reach = Range::new(-MAX_SIZE, MAX_SIZE);
        // The offset from null is an address, and no other wraps unless it is very far from its object.
        let range = if pointer.base == BaseId::NULL {
            Range::of(self.analyser.program.pointer_bits, Sign::Unsigned)
        } else {
            reach
        };
        let offset = match offset {
            Some(offset) if self.prover(path).is_within(&offset, range) => offset,
            // This keeps a counter that is used as an index from wrapping.
            Some(offset) if is_inside => {
                let is_counter = pointer.base != BaseId::NULL && offset.terms().len() == 1;
                is_counter.then(|| remember(path, offset.at_most(MAX_SIZE)));
                offset
            }
            Some(offset) if pointer.base == BaseId::NULL => {
                let number = super::state::Number {
                    form: offset,
                    bits: self.analyser.program.pointer_bits,
                    is_literal: false,
                };
                self.read(path, &number, Sign::Unsigned)
            }
            _ if pointer.base == BaseId::NULL => self.fresh(path, range).into(),
            _ => self.fresh(path, Range::of(64, Sign::Signed)).into(),
        };
        Pointer { base: pointer.base, offset }
    }

    /// The same bits as a value of another type.
    pub(super) fn reinterpret(&mut self, path: &mut Path, value: &Value, ty: Type) -> Value {
        let bits = self.analyser.program.pointer_bits;
        match (value, super::numbers::width(ty)) {
            (Value::Pointer(_), _) if ty == Type::Pointer => value.clone(),
            (Value::Pointer(pointer), Some(width)) if width == bits => {
                self.roots(pointer).to_vec().into_iter().for_each(|root| self.expose(root));
                self.address_as_number(path, pointer)
            }
            (Value::Number(number), _) if ty == Type::Pointer => {
                let pointer = Pointer { base: BaseId::NULL, offset: self.read(path, number, Sign::Unsigned) };
                // Any object whose address is known may be the one.
                if !self.roots(&pointer).is_empty()
                    && pointer.offset.symbols().any(|symbol| self.may_be_address(symbol))
                {
                    self.make_pointers();
                }
                Value::Pointer(pointer)
            }
            _ => {
                self.escape_value(path, value);
                self.any(path, ty)
            }
        }
    }

    pub(super) fn address_as_number(&mut self, path: &mut Path, pointer: &Pointer) -> Value {
        let bits = self.analyser.program.pointer_bits;
        let address = self.unwrapped_address(pointer);
        if let Some(address) = address.as_constant() {
            return Value::literal(address, bits);
        } else if self.may_wrap(pointer) {
            return Value::number(address, bits);
        }
        let range = Range::new(self.is_nonnull(pointer).into(), Range::of(bits, Sign::Unsigned).hi);
        let facts = self.prover(path).simplify(address.fits(range));
        facts.into_iter().flatten().for_each(|fact| remember(path, fact));
        Value::number(address, bits)
    }

    /// The count of an iterator over empty elements, or an alignment, is kept as a pointer too. An access through such
    /// a pointer is caught when it happens, but to store it or pass it on is not.
    fn may_be_address(&self, symbol: crate::forms::Symbol) -> bool {
        self.round.symbols.ranges[symbol.0 as usize].hi >= i128::from(u32::MAX)
    }

    pub(super) fn make_pointers(&mut self) {
        self.makes_pointers = true;
        std::mem::take(&mut self.exposed).into_iter().for_each(|root| self.escape(root));
    }

    pub(super) fn expose(&mut self, root: Root) {
        if self.makes_pointers { self.escape(root) } else { _ = self.exposed.insert(root) }
    }

    /// With all that a static points to.
    pub(super) fn escape(&mut self, root: Root) {
        let mut open = vec![root];
        while let Some(root) = open.pop() {
            if matches!(root, Root::Any | Root::Outside) || !self.escaped.insert(root) {
                continue;
            }
            tracing::trace!(
                ?root,
                at = self.analyser.program[self.sites[self.round.site].0.function].name,
                "escapes"
            );
            self.has_learnt |= !matches!(root, Root::Static(_));
            if let Root::Static(id) = root {
                open.extend(
                    self.analyser.program[id].pointers.iter().filter_map(|&(_, pointer)| root_of(pointer)),
                );
            }
        }
    }

    /// With all that can be reached from it, which saves rounds.
    pub(super) fn escape_value(&mut self, path: &Path, value: &Value) {
        if let Value::Pointer(pointer) = value {
            let known = self.escaped.len();
            self.roots(pointer).to_vec().into_iter().for_each(|root| self.escape(root));
            if self.escaped.len() > known {
                self.escape_contents(path, pointer);
            }
        }
    }

    /// Lets every pointer escape that a read through this one could get.
    pub(super) fn escape_contents(&mut self, path: &Path, pointer: &Pointer) {
        for (base, _, value) in path.all_cells().filter(|cell| matches!(cell.2, Value::Pointer(_))) {
            if base == pointer.base || self.may_alias(self.roots(pointer), &self.base(base).roots) {
                self.escape_value(path, value);
            }
        }
    }

    fn is_private(&self, root: Root) -> bool {
        matches!(root, Root::Made(_) | Root::Param { is_noalias: true, .. }) && !self.escaped.contains(&root)
    }

    /// Whether nothing outside this call can see what is stored through a pointer.
    pub(super) fn is_hidden(&self, pointer: &Pointer) -> bool {
        self.roots(pointer).iter().all(|&root| matches!(root, Root::Made(_)) && self.is_private(root))
    }

    pub(super) fn may_alias(&self, first: &[Root], second: &[Root]) -> bool {
        let reaches = |a: Root, b: Root| match (a, b) {
            (_, Root::Function(_)) => false,
            (Root::Any, _) => !self.is_private(b),
            (Root::Outside | Root::Param { is_noalias: false, .. }, _) => {
                matches!(b, Root::Outside | Root::Static(_) | Root::Param { is_noalias: false, .. })
            }
            _ => a == b,
        };
        first.iter().any(|&a| second.iter().any(|&b| reaches(a, b) || reaches(b, a)))
    }

    /// Whether a pointer with another base can still lead to the object of this one.
    pub(super) fn is_reached_otherwise(&self, path: &Path, base: BaseId) -> bool {
        let roots = &self.base(base).roots;
        path.values
            .values()
            .any(|value| matches!(value, Value::Pointer(other) if self.may_alias(self.roots(other), roots)))
    }
}

pub fn root_of(pointer: quod_cfg::Pointer) -> Option<Root> {
    match pointer.base {
        quod_cfg::Base::Function(id) => Some(Root::Function(id)),
        quod_cfg::Base::Static(id) => Some(Root::Static(id)),
        quod_cfg::Base::Null | quod_cfg::Base::Object(_) => None,
    }
}
