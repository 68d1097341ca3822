//! Loads and stores. A cell is a base and a known offset, and a store forgets every cell that it may reach.

use quod_cfg::{Access, AliasClassId, BlockId, Instruction, Operation, Sign, StaticId, Type};

use super::Explorer;
use super::flow::Frame;
use super::numbers::width;
use super::pointers::root_of;
use super::state::{BaseId, Cell, Number, Path, Place, Pointer, Value};
use crate::forms::{Form, Range};
use crate::summary::{Root, Write};

/// A longer copy or fill is not followed cell by cell.
const MAX_COPIED: i128 = 512;
/// Past so many, what an entry writes is kept only by object.
const MAX_WRITES: usize = 64;
/// Of the cells that one store may or may not change, so many keep both values.
const MAX_ALIASES: usize = 3;
pub const ANY_CLASS: AliasClassId = AliasClassId(0);

impl Explorer<'_> {
    /// `None` if the path ends here.
    pub(super) fn access(
        &mut self,
        frame: &Frame,
        instruction: &Instruction,
        path: &mut Path,
        values: &[Value],
        ty: Type,
    ) -> Option<Value> {
        if instruction.operation == Operation::Local {
            return Some(Value::Pointer(self.local(frame, instruction, path, &values[0])));
        }
        let pointer = self.pointer(path, &values[0]);
        let moved = |access: Access| Pointer {
            base: pointer.base,
            offset: &pointer.offset + i128::from(access.offset),
        };
        if let Operation::Load(access) | Operation::Store(access) = instruction.operation {
            let size = self.size_of(if values.len() == 1 {
                ty
            } else {
                frame.function.type_of(instruction.operands[1])
            });
            // The registers of a device can lie at any address.
            (self.touch(path, &moved(access), &size.into()) || access.is_shared).then_some(())?;
        }
        match instruction.operation {
            Operation::Offset { stride } => {
                return Some(Value::Pointer(self.offset(
                    instruction,
                    path,
                    pointer,
                    &values[1],
                    stride.into(),
                )));
            }
            Operation::Load(access) if access.is_shared => {
                // It may be what lets another thread's writes be seen.
                self.escape_contents(path, &pointer);
                self.clobber_all(path, ANY_CLASS);
                return Some(self.any(path, ty));
            }
            Operation::Load(access) => return Some(self.load(path, &moved(access), ty, access.class)),
            Operation::Store(access) => {
                let size = self.size_of(frame.function.type_of(instruction.operands[1]));
                self.store(path, &moved(access), size, &values[1], access.class);
            }
            Operation::Lifetime { .. } if self.is_variable(pointer.base) => path.forget(pointer.base),
            Operation::Lifetime { .. } => self.clobber(path, &pointer, None, ANY_CLASS),
            Operation::CopyBytes { .. } => {
                let (from, size) = (self.pointer(path, &values[1]), self.unsigned(path, &values[2]));
                [&pointer, &from].into_iter().for_each(|side| self.touch_all(path, side, &size));
                self.copy(path, &pointer, &from, &size);
            }
            _ => {
                let size = self.unsigned(path, &values[2]);
                self.touch_all(path, &pointer, &size);
                self.fill(path, &pointer, &values[1], &size);
            }
        }
        Some(Value::Opaque)
    }

    fn is_variable(&self, base: BaseId) -> bool {
        self.round.named_bases.values().any(|&named| named == base) && self.base(base).object.is_none()
    }

    /// Empties the variables that a block starts by ending. A join would let the pointers in them escape.
    pub(super) fn end_lifetimes_early(&self, frame: &Frame, block: BlockId, path: &mut Path) {
        let code = frame.function[block].code.iter();
        for instruction in code.take_while(|it| matches!(it.operation, Operation::Lifetime { .. })) {
            let place = instruction.operands[0].slot().map(|slot| Place::Slot(frame.depth, slot));
            if let Some(&Value::Pointer(Pointer { base, .. })) =
                place.and_then(|place| path.values.get(&place))
                && self.is_variable(base)
            {
                path.forget(base);
            }
        }
    }

    pub(super) fn size_of(&self, ty: Type) -> i128 {
        self.analyser.program.size_of(ty).unwrap_or(0).into()
    }

    /// One that is made before any branch is made once in each call, so it needs no address of its own each time.
    fn local(&mut self, frame: &Frame, instruction: &Instruction, path: &mut Path, size: &Value) -> Pointer {
        let root = Root::Made(self.site(frame.site(instruction.span)));
        let base = match size.as_literal().filter(|_| frame.outline.runs_once(frame.function, instruction)) {
            Some(size) => self.named_base(root, Some(size)),
            None => {
                let size = self.unsigned(path, size);
                return self.new_object(path, root, Some(size), true);
            }
        };
        path.forget(base);
        Pointer { base, offset: 0.into() }
    }

    pub(super) fn new_object(
        &mut self,
        path: &mut Path,
        root: Root,
        size: Option<Form>,
        is_nonnull: bool,
    ) -> Pointer {
        let base = self.fresh_base(path, vec![root], is_nonnull);
        let known = &mut self.round.bases[base.0 as usize];
        (known.extent, known.is_start) = (size, true);
        Pointer { base, offset: 0.into() }
    }

    /// Drops the slots of a frame. The cells of its variables go once nothing points to them.
    pub(super) fn end_frame(&mut self, frame: &Frame, path: &mut Path) {
        path.prune(frame.depth, |_| false);
    }

    /// The cells that share a byte with a range, each with its offset from the start of that and its size.
    /// One that a store has left alone for its class says nothing to a load of a wider class.
    fn overlapping(
        &self,
        path: &Path,
        base: BaseId,
        start: i128,
        length: i128,
        class: AliasClassId,
    ) -> Vec<(i128, i128, Value)> {
        let is_exact = path.values.contains_key(&Place::ClassesAreIntact)
            || self.is_hidden(&Pointer { base, offset: start.into() });
        let found = path.cells(base).filter_map(|(cell, value)| match cell {
            Cell::Bytes { class: own, .. }
                if !is_exact && (own > class || !self.analyser.program.may_alias(own, class)) =>
            {
                None
            }
            Cell::Bytes { offset, size, .. } if offset < start + length && start < offset + size => {
                Some((offset - start, size, value.clone()))
            }
            _ => None,
        });
        found.collect()
    }

    pub(super) fn load(
        &mut self,
        path: &mut Path,
        pointer: &Pointer,
        ty: Type,
        class: AliasClassId,
    ) -> Value {
        let size = self.size_of(ty);
        if let Some(value) = self.load_constant(path, pointer, ty) {
            return value;
        }
        let offset = pointer
            .offset
            .as_constant()
            .filter(|_| pointer.base != BaseId::NULL && !self.is_text(path, pointer.base, size));
        let cells = offset
            .map(|offset| self.overlapping(path, pointer.base, offset, size, class))
            .unwrap_or_default();
        match (&cells[..], width(ty)) {
            ([(0, whole, value)], bits) if *whole == size => {
                offset.into_iter().for_each(|offset| self.learn_class(pointer.base, offset, class));
                return match (value, bits) {
                    (Value::Number(number), Some(bits)) if bits == number.bits => value.clone(),
                    (Value::Number(number), Some(bits)) if bits < number.bits => {
                        self.wrapped(path, Some(number.form.clone()), bits)
                    }
                    (Value::Test(test, _), Some(bits)) => Value::Test(test.clone(), bits),
                    (Value::Real { .. }, None) if matches!(ty, Type::Float(_)) => value.clone(),
                    _ => {
                        // A pointer that is read as an integer can be stored as one, and read as a pointer again.
                        if ty != Type::Pointer {
                            self.escape_value(path, value);
                        }
                        self.reinterpret(path, value, ty)
                    }
                };
            }
            ([(start @ ..=0, whole, value)], bits)
                if let Some(literal) = value.as_literal().filter(|_| start + whole >= size) =>
            {
                let below = if self.analyser.program.big_endian { start + whole - size } else { -start };
                return bits
                    .map_or_else(|| self.any(path, ty), |bits| Value::literal(literal >> (8 * below), bits));
            }
            ([_, ..], Some(_))
                if cells.iter().all(|cell| {
                    cell.0 >= 0 && cell.0 + cell.1 <= size && !matches!(cell.2, Value::Pointer(_))
                }) =>
            {
                return Value::Packed(cells.into());
            }
            _ => {}
        }
        if size >= self.size_of(Type::Pointer) || !cells.is_empty() {
            self.escape_unseen(path, pointer, size);
        }
        let Some(offset) = offset.filter(|_| cells.is_empty()) else {
            return self.load_element(path, pointer, ty, class);
        };
        let value = self
            .load_link(path, pointer.base, offset, ty)
            .or_else(|| self.load_input(pointer.base, offset, ty, class));
        let value = value.unwrap_or_else(|| self.load_element(path, pointer, ty, class));
        let is_taken = |(cell, _)| matches!(cell, Cell::Bytes { offset: at, size: own, .. } if at < offset + size && offset < at + own);
        if value != Value::Opaque && !path.cells(pointer.base).any(is_taken) {
            path.values.insert(Place::Cell(pointer.base, Cell::Bytes { offset, size, class }), value.clone());
        }
        value
    }

    /// Lets the pointers escape that a read may get without knowing them.
    fn escape_unseen(&mut self, path: &Path, pointer: &Pointer, size: i128) {
        for (base, cell, value) in path.all_cells().filter(|cell| matches!(cell.2, Value::Pointer(_))) {
            if self.may_reach(path, pointer, Some(size), base, cell, ANY_CLASS) {
                self.escape_value(path, value);
            }
        }
    }

    /// `None` unless the pointer leads only to constants.
    fn load_constant(&mut self, path: &mut Path, pointer: &Pointer, ty: Type) -> Option<Value> {
        let program = self.analyser.program;
        let constant = |root: &Root| match *root {
            Root::Static(id) if program[id].is_constant && !program[id].is_external => Some(id),
            _ => None,
        };
        let objects: Vec<StaticId> = self.roots(pointer).iter().filter_map(constant).collect();
        let targets =
            objects.iter().flat_map(|&id| &program[id].pointers).filter_map(|&(_, pointer)| root_of(pointer));
        if objects.is_empty() || objects.len() < self.roots(pointer).len() {
            targets.for_each(|root| self.escape(root));
            return None;
        }
        let (object, size) = (&program[objects[0]], self.size_of(ty));
        let Some(offset) =
            pointer.offset.as_constant().filter(|_| self.base(pointer.base).is_start && objects.len() == 1)
        else {
            if ty != Type::Pointer {
                targets
                    .filter(|_| size >= self.size_of(Type::Pointer))
                    .collect::<Vec<_>>()
                    .into_iter()
                    .for_each(|root| self.escape(root));
                let entry = self.load_table_entry(path, pointer, ty);
                return entry.or_else(|| Some(self.load_element(path, pointer, ty, ANY_CLASS)));
            }
            // Where it is not known which table this is, it may still be known which entry.
            let is_there = |at: u64| {
                pointer
                    .offset
                    .as_constant()
                    .is_none_or(|offset| offset == at.into() || !self.base(pointer.base).is_start)
            };
            let entries =
                objects.iter().flat_map(|&id| &program[id].pointers).filter(|entry| is_there(entry.0));
            let mut roots: Vec<Root> = entries.map(|entry| root_of(entry.1).unwrap_or(Root::Any)).collect();
            // An entry may be a plain number, as the address of a device is.
            let stride = pointer.offset.stride();
            let is_number = |(at, &byte): (i128, &u8)| {
                let within = at - pointer.offset.constant();
                byte != 0 && (0..size).contains(&if stride == 0 { within } else { within.rem_euclid(stride) })
            };
            let has_numbers = |&id: &StaticId| (0..).zip(&program[id].bytes).any(is_number);
            if roots.is_empty() && !self.base(pointer.base).is_start
                || self.base(pointer.base).is_start && objects.iter().any(has_numbers)
            {
                roots.push(Root::Any);
            }
            roots.sort_unstable();
            roots.dedup();
            return Some(Value::Pointer(Pointer {
                base: self.fresh_base(path, roots, false),
                offset: 0.into(),
            }));
        };
        let word = self.size_of(Type::Pointer);
        let value = match object
            .pointers
            .iter()
            .find(|(at, _)| i128::from(*at) < offset + size && offset < i128::from(*at) + word)
        {
            Some(&(at, target)) if offset == at.into() => Value::Pointer(self.constant_pointer(target)),
            None if size <= 8 => {
                let byte = |at: i128| {
                    usize::try_from(at)
                        .ok()
                        .and_then(|at| object.bytes.get(at))
                        .map_or(0, |&byte| byte.into())
                };
                let place = |index: i128| if program.big_endian { size - 1 - index } else { index };
                let bits = (0..size)
                    .map(|index| -> i128 {
                        i128::checked_shl(byte(offset + index), 8 * place(index) as u32).unwrap_or(0)
                    })
                    .sum();
                Value::literal(bits, width(ty).unwrap_or(8 * size as u32))
            }
            _ => Value::Opaque,
        };
        Some(if matches!(value, Value::Number(_)) && width(ty).is_some() {
            value
        } else {
            self.reinterpret(path, &value, ty)
        })
    }

    pub(super) fn store(
        &mut self,
        path: &mut Path,
        pointer: &Pointer,
        size: i128,
        value: &Value,
        class: AliasClassId,
    ) {
        let length = self.length_after_store(path, pointer, size, value);
        let offset = pointer.offset.as_constant().filter(|_| pointer.base != BaseId::NULL);
        let aliases = self.aliases_after_store(path, pointer, size, value, class);
        // To cut a link adds no node.
        let is_null = matches!(value, Value::Pointer(it) if it.base == BaseId::NULL && it.offset.as_constant() == Some(0));
        let intact = path
            .values
            .get_key_value(&Place::LinksAreIntact)
            .filter(|_| is_null)
            .map(|it| (*it.0, it.1.clone()));
        self.clobber(path, pointer, Some(size), class);
        path.values.extend(aliases.into_iter().chain(intact));
        path.values.extend(length.map(|length| (Place::Cell(pointer.base, Cell::Length), length)));
        if matches!(value, Value::Pointer(_)) && (offset.is_none() || !self.is_hidden(pointer)) {
            self.escape_value(path, value);
            self.effects(|effects| effects.moves_pointers = true);
        }
        let Some(offset) = offset else { return };
        let parts =
            if let Value::Packed(parts) = value { parts.to_vec() } else { vec![(0, size, value.clone())] };
        for (start, size, value) in parts.into_iter().filter(|part| part.2 != Value::Opaque) {
            path.values.insert(
                Place::Cell(pointer.base, Cell::Bytes { offset: offset + start, size, class }),
                value,
            );
        }
    }

    /// A number of the same class in another object is either replaced whole, or left alone.
    fn aliases_after_store(
        &mut self,
        path: &mut Path,
        pointer: &Pointer,
        size: i128,
        value: &Value,
        class: AliasClassId,
    ) -> Vec<(Place, Value)> {
        let (Value::Number(new), true) = (value, class != ANY_CLASS) else { return vec![] };
        let alike = path.all_cells().filter_map(|(base, cell, old)| match (cell, old) {
            (Cell::Bytes { size: own, class: theirs, .. }, Value::Number(old))
                if base != pointer.base && (own, theirs, old.bits) == (size, class, new.bits) =>
            {
                self.may_reach(path, pointer, Some(size), base, cell, class)
                    .then(|| (Place::Cell(base, cell), old.clone()))
            }
            _ => None,
        });
        let alike: Vec<_> = alike.take(MAX_ALIASES).collect();
        let either = |(place, old): (Place, Number)| {
            if old == *new {
                return (place, Value::Number(old));
            }
            let sign = self.natural_sign(path, &old).unwrap_or(Sign::Unsigned);
            let both = [&old, new].map(|number| self.read(path, number, sign));
            let cases = |it: &Form| (vec![], both.map(|form| vec![it.equals(form)]).into());
            (place, Value::number(self.define(path, Range::of(old.bits, sign), cases), old.bits))
        };
        alike.into_iter().map(either).collect()
    }

    /// Whether it is undefined behaviour to change what a cell is about.
    pub(super) fn is_frozen(&self, base: BaseId, cell: Cell) -> bool {
        let base = self.base(base);
        let Some(layout) = base.layout.filter(|_| base.is_shared) else { return false };
        let mut fields = self.analyser.types[layout].fields.iter().filter(|field| !field.is_interior);
        fields.any(|field| match cell {
            Cell::Bytes { offset, size, .. } => (offset, size) == (field.offset.into(), field.size.into()),
            Cell::Largest(element, _) => (element.offset, element.size) == (field.offset.into(), field.size),
            Cell::Length | Cell::Nodes(_) => false,
        })
    }

    /// Whether an access of so many bytes, or of any, can touch what a cell is about.
    fn may_reach(
        &self,
        path: &Path,
        pointer: &Pointer,
        size: Option<i128>,
        base: BaseId,
        cell: Cell,
        class: AliasClassId,
    ) -> bool {
        let (own, bytes) = match cell {
            _ if self.is_frozen(base, cell) => return false,
            Cell::Bytes { offset, size, class } => (class, Some((offset, size))),
            Cell::Largest(_, class) => (class, None),
            Cell::Length => (ANY_CLASS, None),
            Cell::Nodes(_) => return false,
        };
        let classes_meet = self.analyser.program.may_alias(class, own)
            || self.is_hidden(&Pointer { base, offset: pointer.offset.clone() });
        if base != pointer.base {
            return classes_meet && self.may_alias(self.roots(pointer), &self.base(base).roots);
        }
        let is_known = pointer.offset.as_constant().is_some() && size.is_some();
        let is_apart = |(offset, length): (i128, i128)| {
            let sides = [
                Some(pointer.offset.at_least(offset + length)),
                size.map(|size| pointer.offset.at_most(offset - size)),
            ];
            size.is_some() && sides.iter().flatten().any(|side| self.prover(path).proves(side))
        };
        (is_known || classes_meet) && !bytes.is_some_and(is_apart)
    }

    /// Forgets what a write of so many bytes may change. With no size, it may be anywhere in the object.
    pub(super) fn clobber(
        &mut self,
        path: &mut Path,
        pointer: &Pointer,
        size: Option<i128>,
        class: AliasClassId,
    ) {
        if pointer.base == BaseId::NULL && !self.roots(pointer).is_empty() {
            self.make_pointers();
        }
        let bytes = pointer.offset.as_constant().zip(size);
        self.note_write(path, pointer, bytes, class);
        let is_spared = |(base, cell, _)| {
            self.may_reach(path, pointer, size, base, cell, ANY_CLASS)
                && !self.may_reach(path, pointer, size, base, cell, class)
        };
        if class != ANY_CLASS
            && path.values.contains_key(&Place::ClassesAreIntact)
            && path.all_cells().any(is_spared)
        {
            path.values.remove(&Place::ClassesAreIntact);
        }
        let reached = path
            .all_cells()
            .filter(|&(base, cell, _)| self.may_reach(path, pointer, size, base, cell, class));
        for (base, cell) in reached.map(|found| (found.0, found.1)).collect::<Vec<_>>() {
            let value = path.values.remove(&Place::Cell(base, cell)).expect("it was just found");
            let is_replaced = |(start, length)| matches!(cell, Cell::Bytes { offset, size, .. } if start <= offset && offset + size <= start + length);
            if base != pointer.base || !bytes.is_some_and(is_replaced) {
                self.escape_value(path, &value);
            }
        }
    }

    /// Forgets what a write to anything that has escaped may change.
    pub(super) fn clobber_all(&mut self, path: &mut Path, class: AliasClassId) {
        let anywhere = self.any_pointer(path);
        self.clobber(path, &anywhere, None, class);
    }

    fn note_write(
        &mut self,
        path: &mut Path,
        pointer: &Pointer,
        bytes: Option<(i128, i128)>,
        class: AliasClassId,
    ) {
        if self.is_hidden(pointer) {
            return;
        }
        if self.may_write_link(pointer, bytes, class) {
            path.values.remove(&Place::LinksAreIntact);
        }
        let is_exact = self.base(pointer.base).object.is_some();
        for root in self
            .roots(pointer)
            .to_vec()
            .into_iter()
            .filter(|root| !matches!(root, Root::Made(_) | Root::Function(_)))
        {
            let bytes = bytes.filter(|_| is_exact && !matches!(root, Root::Outside | Root::Any));
            self.effects(|effects| {
                let whole = Write { root, bytes: None, class };
                if !effects.writes.contains(&whole) && !effects.writes.contains(&Write { bytes, ..whole }) {
                    effects.writes.insert(if effects.writes.len() < MAX_WRITES {
                        Write { bytes, ..whole }
                    } else {
                        whole
                    });
                }
            });
        }
    }

    pub(super) fn copy(&mut self, path: &mut Path, to: &Pointer, from: &Pointer, size: &Form) {
        let is_constant =
            matches!(self.roots(from), [Root::Static(id)] if self.analyser.program[*id].is_constant);
        let known = size.as_constant().filter(|&size| size <= MAX_COPIED);
        let mut cells = vec![];
        if let Some((start, size)) =
            from.offset.as_constant().zip(known).filter(|_| from.base != BaseId::NULL)
        {
            // A copy has no types, so the cells that it would bring along are read first.
            let word = self.size_of(Type::Pointer);
            let layout = self.base(from.base).layout.filter(|_| self.base(from.base).object.is_some());
            let fields = layout.into_iter().flat_map(|layout| &self.analyser.types[layout].fields);
            let mut fields: Vec<_> =
                fields.map(|it| (i128::from(it.offset), i128::from(it.size), it.target.is_some())).collect();
            if let [Root::Static(id)] = *self.roots(from)
                && is_constant
            {
                let is_pointer =
                    |at| self.analyser.program[id].pointers.iter().any(|pointer| i128::from(pointer.0) == at);
                fields = (start..start + size)
                    .step_by(word as usize)
                    .map(|at| (at, word.min(start + size - at), is_pointer(at)))
                    .collect();
            }
            for (at, bytes, is_pointer) in fields
                .into_iter()
                .filter(|it| start <= it.0 && it.0 + it.1 <= start + size && (1..=8).contains(&it.1))
            {
                let ty = if is_pointer { Type::Pointer } else { Type::bits(8 * bytes as u32) };
                let value = self.load(path, &Pointer { base: from.base, offset: at.into() }, ty, ANY_CLASS);
                cells.extend(is_constant.then_some((at - start, bytes, value)));
            }
            let (whole, cut): (Vec<_>, Vec<_>) = self
                .overlapping(path, from.base, start, size, ANY_CLASS)
                .into_iter()
                .partition(|it| it.0 >= 0 && it.0 + it.1 <= size);
            cut.iter().for_each(|cell| self.escape_value(path, &cell.2));
            cells.extend(whole);
            for (base, _, value) in
                path.all_cells().filter(|cell| cell.0 != from.base && matches!(cell.2, Value::Pointer(_)))
            {
                if self.may_alias(self.roots(from), &self.base(base).roots) {
                    self.escape_value(path, value);
                }
            }
        } else {
            self.escape_contents(path, from);
            self.roots(from)
                .to_vec()
                .into_iter()
                .filter(|root| matches!(root, Root::Static(_)))
                .for_each(|root| self.escape(root));
        }
        if !self.is_hidden(to) {
            self.effects(|effects| effects.moves_pointers = true);
        }
        self.clobber(path, to, size.as_constant(), ANY_CLASS);
        for (offset, size, value) in cells {
            self.store(
                path,
                &Pointer { base: to.base, offset: &to.offset + offset },
                size,
                &value,
                ANY_CLASS,
            );
        }
    }

    pub(super) fn fill(&mut self, path: &mut Path, to: &Pointer, byte: &Value, size: &Form) {
        self.clobber(path, to, size.as_constant(), ANY_CLASS);
        if let (Some(0), Some(size @ ..=MAX_COPIED), Some(_)) =
            (byte.as_literal(), size.as_constant(), to.offset.as_constant())
        {
            for at in (0..size).step_by(8) {
                let bytes = (size - at).min(8);
                self.store(
                    path,
                    &Pointer { base: to.base, offset: &to.offset + at },
                    bytes,
                    &Value::literal(0, 8 * bytes as u32),
                    ANY_CLASS,
                );
            }
        }
    }

    /// The range of what a load of this type gives, read with a sign.
    pub(super) fn range_of(ty: Type, sign: Sign) -> Range {
        width(ty).map_or(Range::new(0, super::pointers::MAX_ADDRESS), |bits| Range::of(bits, sign))
    }
}
