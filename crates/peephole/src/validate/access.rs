//! The instructions on memory, and what makes them defined.

use quod_llvm::alias::Tag;
use quod_llvm::op::Op;
use quod_llvm::{Access, BlockId, Instruction, Metadata, Operand, Operation, Type, verify};
use quod_smt::bits::{Op as Bits, Term, Terms, Width};

use super::function::{attachment, lanes};
use super::graph::{Function, SOURCE, TARGET};
use super::memory::{BLANK, Content, MemoryId, Place};
use super::objects::{Class, LOCAL, Object};
use super::operations::Kind;
use super::product::LoggedAccess;
use super::sweep::Use;
use super::validator::{Failure, Mode, Step, Validator};
use super::value::{Scalar, Value};

/// Where an access goes.
#[derive(Clone, Copy)]
pub struct Located {
    /// An index into `State::memory`.
    pub region: usize,
    pub place: Place,
    /// That a read there breaks a `noalias`, and so gives poison.
    pub breach: Term,
}

impl<'a> Validator<'a> {
    pub fn instruction(&mut self, instruction: &'a Instruction, block: BlockId) -> Step<Value> {
        let is_plain = |access: &Access| !access.volatile && access.ordering.is_none();
        let (operands, ty) = (&*instruction.operands, &instruction.ty);
        match &instruction.operation {
            Operation::Alloca { element, .. } => self.alloca(instruction, element, block),
            Operation::Load(access) if is_plain(access) => {
                let at =
                    self.locate_operand(instruction, &operands[0], ty, access.alignment, false, block)?;
                let value = self.load(at, ty)?;
                self.tie_load(at.place, &value);
                self.described(instruction, value)
            }
            Operation::Store(access) if is_plain(access) => {
                let at = self.locate_operand(
                    instruction,
                    &operands[1],
                    &operands[0].ty,
                    access.alignment,
                    true,
                    block,
                )?;
                let value = self.operand(&operands[0])?;
                self.store(at, &value, &operands[0].ty, access.alignment).map(|()| [].into())
            }
            Operation::Compute(_) | Operation::Cast(_) | Operation::Gep(_) => {
                let mut args = self.operands(operands)?;
                self.tell_uses_apart(instruction, &mut args);
                self.compute(instruction, &args)
            }
            _ => self.special_access(instruction, block),
        }
    }

    pub fn tag(&mut self, instruction: &'a Instruction) -> Step<u32> {
        if instruction.attachments.is_empty() {
            return Ok(0);
        }
        let tag = self.tags[self.side].of(instruction)?;
        Ok(self.graph.tags.insert_full(tag).0 as u32)
    }

    pub fn locate_operand(
        &mut self,
        instruction: &'a Instruction,
        pointer: &'a Operand,
        ty: &Type,
        alignment: u64,
        writes: bool,
        block: BlockId,
    ) -> Step<Located> {
        let (size, tag) =
            (self.graph.size(self.function().module.layout.store_size(ty)), self.tag(instruction)?);
        let scalar =
            self.defined_operand(pointer, Use::Address(size), block, "that the pointer is defined")?;
        let is_aligned = self.graph.is_aligned(scalar.bits, alignment);
        self.require(is_aligned, "that the access is aligned");
        self.locate(scalar, &pointer.ty, size, tag, writes)
    }

    /// The memory that a pointer leads to.
    pub fn region(&mut self, object: Term) -> Step<usize> {
        let origins = self.graph.origins(object);
        let mut private =
            origins.known.iter().filter(|id| self.locals.number(**id).is_some() && !self.shared.contains(id));
        match private.next() {
            None => Ok(0),
            Some(&id) if origins.known.len() == 1 && !origins.is_foreign => Ok((id - LOCAL) as usize + 1),
            Some(&id) => Err(Failure::Shares(id)),
        }
    }

    /// Whether so many bytes from a pointer can be read.
    pub fn is_dereferenceable(&mut self, pointer: Scalar, size: Term) -> Term {
        let bits = self.graph.terms.bits(pointer.bits);
        let size = self.graph.terms.resize(size, Width::Fixed(bits));
        let mut ways = vec![];
        // LLVM takes a parameter that is `dereferenceable` to stay so.
        for (parameter, bytes) in self.contract.dereferenceable.clone() {
            if parameter.object == pointer.object && self.graph.terms.bits(parameter.bits) == bits {
                let (terms, bytes) = (&mut self.graph.terms, bytes);
                let (distance, bytes) =
                    (terms.sub(pointer.bits, parameter.bits), terms.int_like(bytes, size));
                let room = terms.sub(bytes, size);
                let flaws = [terms.ult(bytes, size), terms.ult(room, distance)];
                let flawed = terms.any(flaws);
                ways.push(terms.not(flawed));
            }
        }
        ways.push(self.graph.is_within(pointer.object, pointer.bits, size, Some(self.state.epochs[0])));
        self.graph.terms.any(ways)
    }

    /// Requires all that an access needs of a defined pointer, but its alignment. One of no bytes needs nothing.
    pub fn locate(
        &mut self,
        pointer: Scalar,
        ty: &Type,
        size: Term,
        tag: u32,
        writes: bool,
    ) -> Step<Located> {
        let (region, address, object) =
            (self.region(pointer.object)?, self.flat_address(pointer, ty), pointer.object);
        // Nothing else reaches an object that the target has added, so its tags have nothing to contradict them.
        let is_added =
            self.side == TARGET && region > 0 && self.locals.is_unpaired(LOCAL + region as u32 - 1);
        let place = self.graph.place(object, address, size, if is_added { 0 } else { tag });
        let is_empty = self.graph.terms.is_zero(size);
        let need = |this: &mut Self, claim: Term, what| {
            for part in this.graph.terms.conjuncts(claim) {
                let part = this.graph.terms.or(is_empty, part);
                this.require(part, what);
            }
        };
        let is_there = self.is_dereferenceable(pointer, size);
        need(self, is_there, "that the access is within a live object");
        if writes || self.graph.origins(object).known.iter().any(|&id| self.locals.is_heap(id)) {
            let is_writable = self.is_writable(object);
            need(self, is_writable, "that the memory can be written");
        }
        let is_permitted = self.is_permitted(object, writes);
        need(self, is_permitted, "that the function's attributes allow the access");
        let mut breach = Terms::FALSE;
        let is_own = self
            .graph
            .object(object)
            .is_some_and(|known| matches!(known.class, Class::Stack | Class::Constant(_)));
        if self.contract.has_exclusive && !is_own {
            let [may_read, may_write] = [Function::MayRead, Function::MayWrite]
                .map(|may| self.graph.apply(may, 1, &[object, address, size]));
            if writes {
                need(self, may_write, "that the store keeps the promise of `noalias`");
            }
            if self.side == SOURCE {
                need(self, may_read, "");
            }
            breach = self.graph.terms.not(may_read);
        }
        self.promise_tag(place, writes);
        if writes && (self.side == SOURCE && region == 0 || !self.is_private(object)) {
            let is_written = self.graph.apply(Function::Written, 1, &[self.state.epochs[0], address, size]);
            need(self, is_written, "that the source stores there too, as another thread might notice");
        }
        // Without another address space, the target's access is in an object, which is not at null.
        let is_needed = self.side == SOURCE || self.graph.null_is_valid;
        if is_needed
            && *ty == Type::POINTER
            && !is_own
            && !self.functions[SOURCE].header.attributes.has("null_pointer_is_valid")
        {
            let is_nonnull = self.graph.terms.is_nonzero(address);
            need(self, is_nonnull, "that the pointer is not null");
        }
        Ok(Located { region, place, breach })
    }

    /// Whether no other thread can reach an object.
    fn is_private(&mut self, object: Term) -> bool {
        let origins = self.graph.origins(object);
        !origins.is_foreign
            && origins.known.iter().all(|id| self.graph.is_hidden(*id) && !self.state.escaped.contains(id))
    }

    /// The source's promise is also each weaker one that the target makes.
    pub fn promise_tag(&mut self, place: Place, writes: bool) {
        if place.tag == 0
            || self.mode == Mode::Probe
            || self.graph.object(place.object).is_some_and(|one| matches!(one.class, Class::Constant(_)))
        {
            return;
        }
        let own = &self.graph.tags[place.tag as usize];
        let is_weaker = |&tag: &u32| {
            self.side == SOURCE && tag != place.tag && own.implies(&self.graph.tags[tag as usize])
        };
        let weaker: Vec<u32> = self.target_tags.iter().copied().filter(is_weaker).collect();
        for tag in weaker.into_iter().chain([place.tag]) {
            let args = [self.graph.int(tag, 32), self.graph.address(place), place.size];
            for promise in [Function::Tagged].into_iter().chain(writes.then_some(Function::TaggedWrite)) {
                let holds = self.graph.apply(promise, 1, &args);
                self.require(holds, "that the access keeps the promise of its `!tbaa` or `!noalias`");
            }
        }
        if self.side == SOURCE {
            self.graph.memories.tagged.entry(place.root).or_default().insert(place);
        }
    }

    fn is_writable(&mut self, object: Term) -> Term {
        let (live, epoch, locals, is_given) =
            (self.state.live.clone(), self.state.epochs[1], self.locals, &self.contract.writable);
        self.graph.map_arms(
            object,
            &mut |graph, object| match graph.object(object).map(|known| known.class) {
                Some(Class::Stack) => graph
                    .object_id(object)
                    .and_then(|id| locals.number(id))
                    .map_or(Terms::TRUE, |number| live[number]),
                Some(Class::Global) => Terms::TRUE,
                Some(Class::Constant(_)) => Terms::FALSE,
                _ if is_given.contains(&object) => Terms::TRUE,
                _ => {
                    let local_bit = graph.terms.with(Bits::And, object, LOCAL);
                    let (is_far, is_alive) =
                        (graph.terms.is_zero(local_bit), graph.apply(Function::Alive, 1, &[epoch, object]));
                    let (is_alive, is_writable) =
                        (graph.terms.or(is_far, is_alive), graph.apply(Function::Writable, 1, &[object]));
                    graph.terms.and(is_alive, is_writable)
                }
            },
        )
    }

    /// The parts of a type that are read or written as one: each has a type, an offset and a size.
    fn cells<'t>(&self, ty: &'t Type) -> Vec<(&'t Type, u64, u64)> {
        let layout = &self.function().module.layout;
        match ty {
            Type::Vector(vector) if !layout.bits(&vector.element).is_multiple_of(8) => {
                vec![(ty, 0, layout.store_size(ty))]
            }
            Type::Struct(_) | Type::Array(_) => {
                let member = |index: u64| {
                    let inner = ty.member(index).expect("it has so many");
                    let start = if let Type::Struct(all) = ty {
                        all.fields[index as usize].1
                    } else {
                        index * layout.stride(inner)
                    };
                    self.cells(inner).into_iter().map(move |(ty, offset, size)| (ty, start + offset, size))
                };
                (0..ty.members().unwrap_or(0)).flat_map(member).collect()
            }
            _ => lanes(self.function().module, ty)
                .into_iter()
                .map(|(ty, at)| (ty, at / 8, layout.store_size(ty)))
                .collect(),
        }
    }

    pub fn load(&mut self, at: Located, ty: &Type) -> Step<Value> {
        let pointer = Scalar { object: at.place.object, ..self.graph.fixed(at.place.root) };
        self.load_constants(pointer)?;
        let mut found = vec![];
        for (ty, offset, size) in self.cells(ty) {
            let place = self.graph.part(at.place, offset, size);
            self.log(at.region, place, false, Some(ty.is_pointer()));
            let bytes = self.graph.read(self.state.memory[at.region], place);
            let bytes = self.without_padding(bytes, self.bits(ty));
            let lanes = if ty.lanes().is_some() {
                self.regroup(&[bytes], self.bits(ty.scalar()))
            } else {
                [bytes].into()
            };
            for &lane in &*lanes {
                // A pointer that is read as a number gets out of sight, as by `ptrtoint`.
                if !ty.scalar().is_pointer() && lane.object != self.graph.no_object() {
                    // To store it anywhere but in a private object was a leak already.
                    self.leaks.extend((self.side == TARGET && at.region > 0).then_some(lane.object));
                    for id in self.graph.origins(lane.object).known.clone() {
                        self.share(id)?;
                        self.escape(id);
                    }
                }
                let mut lane = self.typed(ty.scalar(), lane);
                if at.region == 0 {
                    let address = self.graph.address(place);
                    lane = self.sweep(Use::Loaded(address), lane).0;
                }
                found.push(lane);
            }
        }
        if self.side == TARGET && at.breach != Terms::FALSE {
            let (context, holds) = (self.context(), self.graph.terms.not(at.breach));
            if !self.proves(context, holds, super::prove::Effort::Guess) {
                found = found.into_iter().map(|lane| self.graph.poisoned_if(lane, at.breach)).collect();
            }
        }
        Ok(found.into())
    }

    /// A value that does not fill its bytes can only be read where one of its size was stored.
    fn without_padding(&mut self, bytes: Scalar, bits: u32) -> Scalar {
        let (value, spare) = (self.graph.slice(bytes, 0, bits), self.graph.terms.bits(bytes.bits) - bits);
        if spare == 0 {
            return value;
        }
        let (found, padding) = (
            self.graph.terms.extract(bytes.bits, bits, spare),
            self.graph.apply(Function::Padding, spare, &[]),
        );
        let differs = self.graph.terms.ne(found, padding);
        let is_foreign = self.graph.terms.and_not(differs, bytes.any);
        self.graph.poisoned_if(value, is_foreign)
    }

    /// The writes that store a value. Padding becomes undef.
    pub fn pieces(&mut self, start: Place, value: &Value, ty: &Type) -> Vec<(Place, Content)> {
        let (mut found, mut rest, mut end) = (vec![], &value[..], 0);
        let total = self.function().module.layout.store_size(ty);
        for (ty, offset, size) in self.cells(ty).into_iter().chain([(&Type::Void, total, 0)]) {
            if offset > end {
                found.push((self.graph.part(start, end, offset - end), Content::Fill(self.graph.undef(8))));
            }
            end = offset + size;
            let Some(lanes) = rest.split_off(..ty.lanes().unwrap_or(1) as usize).filter(|_| size > 0) else {
                continue;
            };
            let mut bytes =
                if ty.lanes().is_some() { self.regroup(lanes, self.bits(ty))[0] } else { lanes[0] };
            if let spare @ 1.. = 8 * size as u32 - self.bits(ty) {
                let padding = self.graph.apply(Function::Padding, spare, &[]);
                let padding = self.graph.fixed(padding);
                bytes = self.graph.concat(padding, bytes);
            }
            found.push((self.graph.part(start, offset, size), Content::Value(bytes)));
        }
        found
    }

    pub fn store(&mut self, at: Located, value: &Value, ty: &Type, alignment: u64) -> Step<()> {
        self.tie_store(at.place, alignment, value);
        for (place, mut content) in self.pieces(at.place, value, ty) {
            if let Content::Value(scalar) = &mut content
                && at.region == 0
            {
                let address = self.graph.address(place);
                *scalar = self.sweep(Use::Stored(address), *scalar).0;
                self.leak(*scalar, true)?;
            }
            self.write(at.region, place, content);
        }
        Ok(())
    }

    pub fn write(&mut self, region: usize, place: Place, content: Content) {
        let none = self.graph.no_object();
        self.log(
            region,
            place,
            true,
            if let Content::Value(value) = content { Some(value.object != none) } else { None },
        );
        self.state.memory[region] = self.graph.write(self.state.memory[region], place, content);
    }

    pub fn log(&mut self, region: usize, place: Place, writes: bool, is_pointer: Option<bool>) {
        if self.mode == Mode::Normal {
            let reach = super::memory::Reach::Place(place);
            self.accesses.push(LoggedAccess { side: self.side, region, reach, writes, is_pointer });
        }
    }

    /// A pointer, or only its address, gets out of sight.
    pub fn leak(&mut self, pointer: Scalar, with_provenance: bool) -> Step<()> {
        if self.side == TARGET {
            self.leaks.push(pointer.object);
        }
        let known = self.graph.origins(pointer.object).known.clone();
        known.into_iter().try_for_each(|id| {
            self.share(id)?;
            if with_provenance {
                self.escape(id);
            }
            Ok(())
        })
    }

    pub fn share(&self, id: u32) -> Step<()> {
        if self.locals.number(id).is_some() && !self.shared.contains(&id) {
            Err(Failure::Shares(id))
        } else {
            Ok(())
        }
    }

    pub fn escape(&mut self, id: u32) {
        if self.graph.is_hidden(id) && !self.state.escaped.contains(&id) {
            std::rc::Rc::make_mut(&mut self.state.escaped).insert(id);
        }
    }

    pub fn copy(&mut self, to: Located, from: Located) -> Step<()> {
        let pointer = Scalar { object: from.place.object, ..self.graph.fixed(from.place.root) };
        self.load_constants(pointer)?;
        self.log(from.region, from.place, false, None);
        let source = self.graph.memory_of(self.state.memory[from.region], from.place.object);
        let source: MemoryId = self.graph.narrow(source, super::memory::Focus::Place(from.place));
        for id in self.graph.holdings(source).objects.clone().into_iter().filter(|_| to.region == 0) {
            self.share(id)?;
            self.escape(id);
        }
        if self.side == TARGET && from.region > 0 && to.region == 0 {
            self.contract.may_leak_anything = true;
        }
        if self.side == TARGET {
            let holds = self.graph.terms.not(from.breach);
            let is_empty = self.graph.terms.is_zero(from.place.size);
            let holds = self.graph.terms.or(is_empty, holds);
            self.require(holds, "that the copy keeps the promise of `noalias`");
        }
        self.tie_copy(to.place, from.place);
        self.write(to.region, to.place, Content::Copy(source, from.place));
        Ok(())
    }

    fn alloca(&mut self, instruction: &'a Instruction, element: &Type, block: BlockId) -> Step<Value> {
        if self.walks[self.side].copies[block.index()] > 1 {
            return self.refuse("an `alloca` in a loop");
        }
        let number = self.locals.numbers[self.side][&instruction.result.expect("it has one")];
        let (id, both) = (LOCAL + number as u32, &self.locals.all[number]);
        let own = both[self.side].as_ref().expect("it is this side's");
        let count =
            self.defined_operand(&instruction.operands[0], Use::Branch, block, "that the count is defined")?;
        let count = self.word_sized(count.bits);
        let size = self.graph.terms.with(Bits::Mul, count, self.function().module.layout.stride(element));
        // A stack that cannot hold an object is no behaviour that a target may add.
        const ROOM: u64 = 1 << 20;
        if own.size.is_none_or(|size| size > ROOM) {
            let has_room = self.graph.apply(Function::Room, 1, &[size]);
            self.require(has_room, "that the stack has room for the `alloca`");
        }
        match self
            .graph
            .objects
            .get(&id)
            .and_then(|known| known.size)
            .filter(|_| self.side == TARGET && both[SOURCE].is_some())
        {
            Some(other) => {
                let same = self.graph.terms.eq(size, other);
                self.require(same, "that the `alloca` has the size of the source's");
            }
            None if self.side == TARGET && own.size.is_none_or(|size| size > ROOM) => {
                return self.unproved("that the stack has room for a new `alloca`");
            }
            None => {
                let alignment = both.iter().flatten().map(|one| one.alignment).max().unwrap_or(1);
                let may_overlap = both[TARGET].as_ref().is_some_and(|one| one.has_lifetime);
                let least = own.size.filter(|size| size >> (self.graph.word - 1) == 0).unwrap_or(0);
                self.graph.objects.insert(
                    id,
                    Object { class: Class::Stack, size: Some(size), least, alignment, may_overlap },
                );
            }
        }
        self.set_lifetime(id, !own.has_lifetime, false);
        Ok([self.pointer_to(id, self.bits(&instruction.ty))].into())
    }

    /// A stack object becomes undef, or else dead.
    pub fn set_lifetime(&mut self, id: u32, starts: bool, is_marker: bool) {
        let (number, pointer) = ((id - LOCAL) as usize, self.pointer_to(id, self.graph.word));
        let size = self.graph.objects[&id].size.expect("a stack object has one");
        let place = self.graph.place(pointer.object, pointer.bits, size, 0);
        let content = Content::Fill(if starts { self.graph.undef(8) } else { self.graph.poison(8) });
        self.state.live[number] = Terms::bool(starts);
        if self.shared.contains(&id) {
            self.write(0, place, content);
        } else {
            self.write(number + 1, place, content);
            self.state.memory[number + 1] =
                if starts { BLANK } else { self.graph.write(BLANK, place, content) };
        }
        if is_marker && self.state.escaped.contains(&id) {
            let args = [self.state.epochs[1], pointer.object, Terms::bool(starts)];
            self.state.epochs[1] = self.graph.apply(Function::Alive, 32, &args);
        }
    }

    /// Applies the metadata of a load or a call to its value.
    pub fn described(&mut self, instruction: &'a Instruction, mut value: Value) -> Step<Value> {
        let module = self.function().module;
        let number = |kind| {
            let node = module.node(&attachment(instruction, kind)?.node)?;
            if let Metadata::Value(operand) = node.operands().next()? { operand.literal() } else { None }
        };
        let range = attachment(instruction, "range")
            .map(|range| verify::ranges(module, range, &instruction.ty))
            .transpose()?;
        let kinds = [
            range.map(|ranges| {
                Kind::Integer(Op::Range(ranges), Default::default(), self.bits(instruction.ty.scalar()))
            }),
            attachment(instruction, "nonnull").map(|_| Kind::NonNull),
            number("align").map(Kind::Aligned),
        ];
        for kind in kinds.into_iter().flatten() {
            value = value.iter().map(|&lane| self.graph.combine(&kind, &[lane])).collect();
        }
        if attachment(instruction, "noundef").is_some() {
            self.require_defined(&value, "that the value is not undef or poison");
        }
        for (kind, or_null) in [("dereferenceable", false), ("dereferenceable_or_null", true)] {
            number(kind).into_iter().for_each(|bytes| self.require_dereferenceable(value[0], bytes, or_null));
        }
        if attachment(instruction, "invariant.load").is_some() {
            let (pointer, size) = (
                self.operand(&instruction.operands[0])?[0],
                self.graph.size(module.layout.store_size(&instruction.ty)),
            );
            let args =
                [self.graph.int(u32::MAX, 32), self.flat_address(pointer, &instruction.operands[0].ty), size];
            let holds = self.graph.apply(Function::Tagged, 1, &args);
            self.require(holds, "that the load is invariant");
        }
        Ok(value)
    }

    /// The tag of a field of a copy.
    pub fn field_tag(&mut self, ty: quod_llvm::alias::TypeTag) -> u32 {
        self.graph.tags.insert_full(Tag { ty: Some(ty), ..Tag::default() }).0 as u32
    }
}
