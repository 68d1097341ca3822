//! The sizes that no cell holds: of a string, of an object, of a recursive structure, and of an array's elements.

use std::rc::Rc;

use quod_cfg::{AliasClassId, Sign, Type};

use super::Explorer;
use super::numbers::width;
use super::state::{BaseId, Cell, Path, Place, Pointer, Value};
use crate::Assumption;
use crate::forms::{Atom, Form, Range};
use crate::summary::{Element, Root};
use crate::system::{Lemma, Level};

fn add_lemma(path: &mut Path, about: Option<&Form>, level: Level, cases: Vec<Vec<Atom>>) {
    path.step.lemmas.push(Rc::new(Lemma {
        about: about.and_then(|form| form.symbols().next()),
        cases,
        level,
    }));
}

fn ghost(path: &Path, base: BaseId, cell: Cell) -> Option<Form> {
    if let Value::Number(number) = path.values.get(&Place::Cell(base, cell))? {
        Some(number.form.clone())
    } else {
        None
    }
}

impl Explorer<'_> {
    /// That so many bytes at a pointer are inside its object, if that could tell anything.
    fn inside(&self, pointer: &Pointer, size: &Form) -> Option<Vec<Atom>> {
        let (base, varies) = (self.base(pointer.base), |form: &Form| form.as_constant().is_none());
        let extent = base.extent.as_ref().filter(|_| varies(&pointer.offset) || varies(size))?;
        let lower = base.is_start.then(|| pointer.offset.at_least(0));
        Some([(&pointer.offset + size).at_most(extent)].into_iter().chain(lower).collect())
    }

    /// Notes that so many bytes at a pointer are inside an object. False if they cannot be.
    pub(super) fn touch(&mut self, path: &mut Path, pointer: &Pointer, size: &Form) -> bool {
        if let Some(inside) = self.inside(pointer, size) {
            add_lemma(path, None, Level::Extents, vec![inside]);
        }
        !self.roots(pointer).is_empty()
    }

    /// The same for a copy, a fill or a comparison, whose pointer may be anywhere if it has no bytes.
    pub(super) fn touch_all(&mut self, path: &mut Path, pointer: &Pointer, size: &Form) {
        if let Some(inside) = self.inside(pointer, size).filter(|_| size.as_constant().is_none()) {
            let empty = self.prover(path).simplify([size.at_most(0)]);
            add_lemma(path, None, Level::Extents, [inside].into_iter().chain(empty).collect());
        }
    }

    /// Whether a load of so many bytes is one of a string's characters.
    pub(super) fn is_text(&self, path: &Path, base: BaseId, size: i128) -> bool {
        let has_length = || path.values.contains_key(&Place::Cell(base, Cell::Length));
        size == 1
            && (self.base(base).layout.is_some_and(|layout| self.analyser.types[layout].is_text)
                || has_length())
    }

    /// The offset of the first zero from a base on, if that is known or is an input.
    fn terminator(&mut self, path: &mut Path, base: BaseId) -> Option<Form> {
        if let [Root::Static(id)] = self.base(base).roots[..]
            && self.base(base).is_start
        {
            let object = &self.analyser.program[id];
            if object.is_constant && !object.is_external && object.pointers.is_empty() {
                return Some((object.bytes.iter().take_while(|&&byte| byte != 0).count() as i128).into());
            }
        }
        ghost(path, base, Cell::Length).or_else(|| self.ghost_input(path, base, Cell::Length, Type::bits(64)))
    }

    /// The bytes from a pointer to the next zero.
    pub(super) fn length(&mut self, path: &mut Path, pointer: &Pointer) -> Form {
        let (offset, any) = (&pointer.offset, Range::new(0, super::pointers::MAX_SIZE));
        let length = match self.terminator(path, pointer.base) {
            Some(end)
                if [offset.at_least(0), offset.at_most(&end)]
                    .iter()
                    .all(|it| self.prover(path).proves(it)) =>
            {
                end - offset
            }
            Some(end) => self.define(path, any, |it| {
                let inside = vec![offset.at_least(0), offset.at_most(&end), it.equals(&end - offset)];
                (
                    vec![],
                    vec![inside, vec![offset.below(0), it.at_most(&end - offset)], vec![end.below(offset)]],
                )
            }),
            None => {
                let length = Form::from(self.fresh(path, any));
                if offset.as_constant() == Some(0) && pointer.base != BaseId::NULL {
                    path.values.insert(Place::Cell(pointer.base, Cell::Length), Value::number(&length, 64));
                }
                length
            }
        };
        self.touch(path, pointer, &length);
        length
    }

    /// Where the first zero is once a byte has been stored, if that is plain.
    pub(super) fn length_after_store(
        &mut self,
        path: &Path,
        pointer: &Pointer,
        size: i128,
        value: &Value,
    ) -> Option<Value> {
        let is_text = self.is_text(path, pointer.base, size) && pointer.base != BaseId::NULL;
        (is_text && value.as_literal() == Some(0) && pointer.offset.as_constant() == Some(0))
            .then(|| Value::number(0, 64))
    }

    /// Any value, with what is known of the array that it comes from.
    pub(super) fn load_element(
        &mut self,
        path: &mut Path,
        pointer: &Pointer,
        ty: Type,
        class: AliasClassId,
    ) -> Value {
        let (value, offset, size) = (self.any(path, ty), &pointer.offset, self.size_of(ty));
        let Value::Number(number) = &value else { return value };
        if self.is_text(path, pointer.base, size)
            || size == 1 && matches!(self.roots(pointer), [Root::Static(_)])
        {
            if let Some(end) = self.terminator(path, pointer.base) {
                let cases = vec![
                    vec![offset.below(&end)],
                    vec![offset.equals(&end), number.form.equals(0)],
                    vec![end.below(offset)],
                ];
                add_lemma(path, Some(&number.form), Level::Contents, cases);
            }
        } else if !self.may_be_cast(pointer.base, offset.stride(), class)
            && let Some((largest, sign)) = self.largest(path, pointer, ty, class)
        {
            self.pick_signs(&number.form, sign);
            let atoms = [number.form.at_most(&largest)]
                .into_iter()
                .chain((sign == Sign::Signed).then(|| number.form.at_least(-&largest)));
            add_lemma(path, Some(&number.form), Level::Contents, vec![atoms.collect()]);
        }
        value
    }

    /// Whether an access beside a structure of C may be to another that holds it, as after a downcast, and so to no
    /// element of an array. That is so unless it indexes by the structure's size and reads one of its members.
    pub(super) fn may_be_cast(&mut self, base: BaseId, stride: i128, class: AliasClassId) -> bool {
        let layout = self.base(base).layout.map(|id| &self.analyser.types[id]);
        let Some(layout) = layout.filter(|it| it.fields.iter().any(|field| field.name.starts_with("{}->")))
        else {
            return false;
        };
        let owner = self.analyser.program[class].name.rsplit_once('+').map(|(owner, _)| owner);
        let owner =
            owner.filter(|&it| stride == layout.size.into() && layout.records.iter().any(|own| own == it));
        // Alias classes do not tell such structures apart.
        let note =
            Assumption::Note("what follows a structure with no tag, and is read like it, is of its type");
        self.round.assumptions.extend((owner == Some("")).then_some(note));
        owner.is_none()
    }

    /// A number between the least and the greatest that a table of constants has. `None` for any other load.
    pub(super) fn load_table_entry(&mut self, path: &mut Path, pointer: &Pointer, ty: Type) -> Option<Value> {
        const MAX_BYTES: u64 = 1 << 12;
        let (program, bits, size) = (self.analyser.program, width(ty)?, self.size_of(ty));
        let [Root::Static(id)] = *self.roots(pointer) else { return None };
        let (table, stride) = (&program[id], pointer.offset.stride());
        let is_plain = table.pointers.is_empty() && table.size <= MAX_BYTES && !program.big_endian;
        // Bytes may be a string, whose end matters more.
        (is_plain && self.base(pointer.base).is_start && stride > 1 && i128::from(bits) == 8 * size)
            .then_some(())?;
        let byte = |at: i128| table.bytes.get(at as usize).map_or(0, |&byte| i128::from(byte));
        let entry = |at: i128| (0..size).map(|index| byte(at + index) << (8 * index)).sum::<i128>();
        let offsets = pointer.offset.constant().rem_euclid(stride)..=i128::from(table.size) - size;
        let entries = offsets.step_by(stride.try_into().ok()?).map(entry);
        let range = entries.map(|it| Range::of(bits, Sign::Signed).wrap(it).into()).reduce(Range::hull)?;
        let range = Some(range).filter(|it| it.hi.max(-it.lo) < crate::forms::LARGE)?;
        Some(Value::number(self.define(path, range, |it| (it.within(range).into(), vec![])), bits))
    }

    /// The greatest magnitude of the field at a pointer among all elements, and how the field is read.
    pub(super) fn largest(
        &mut self,
        path: &mut Path,
        pointer: &Pointer,
        ty: Type,
        class: AliasClassId,
    ) -> Option<(Form, Sign)> {
        let layout = &self.analyser.types[self.base(pointer.base).layout.filter(|_| width(ty).is_some())?];
        let stride = Some(i128::from(layout.size))
            .filter(|&stride| layout.is_array && stride > 0 && pointer.offset.stride() % stride == 0)?;
        let offset = pointer.offset.constant().rem_euclid(stride);
        let size = self.size_of(ty) as u64;
        let element = Element { stride, offset, size, sign: layout.field(offset as u64, size)?.sign };
        let cell = Cell::Largest(element, class);
        let largest = ghost(path, pointer.base, cell)
            .or_else(|| ghost(path, pointer.base, Cell::Largest(element, AliasClassId(0))));
        Some((largest.or_else(|| self.ghost_input(path, pointer.base, cell, ty))?, element.sign))
    }

    /// What a link of a recursive structure leads to. `None` for any other load.
    pub(super) fn load_link(
        &mut self,
        path: &mut Path,
        base: BaseId,
        offset: i128,
        ty: Type,
    ) -> Option<Value> {
        let links = &self.analyser.links[self.base(base).layout.filter(|_| ty == Type::Pointer)?.index()];
        let link = links.iter().find(|link| offset == link.offset.into())?;
        let address = Form::from(self.base(base).address);
        let is_there = self.prover(path).proves(&address.at_least(1)) && self.has_its_links(path, base);
        let is_shared = link.shares(self.base(base).is_shared);
        let nodes = self.base(base).nodes.clone().filter(|_| is_there).map(|whole| {
            let cells = links.iter().map(|link| Cell::Nodes(link.offset.into()));
            if cells.clone().any(|cell| ghost(path, base, cell).is_none()) {
                let parts: Vec<_> = cells.map(|cell| (cell, self.fresh(path, Range::NATURAL))).collect();
                let total = parts.iter().fold(Form::from(1), |sum, part| sum + part.1).at_most(whole);
                add_lemma(path, None, Level::Contents, vec![vec![total.clone()]]);
                for (cell, part) in parts {
                    self.round.symbols.always[part.0 as usize].push(total.clone());
                    path.values.insert(Place::Cell(base, cell), Value::number(part, 64));
                }
            }
            self.round.assumptions.extend((!link.is_owner).then_some(Assumption::Acyclic));
            ghost(path, base, Cell::Nodes(offset)).expect("it was just made")
        });
        let child = self.any_pointer(path);
        let known = &mut self.round.bases[child.base.0 as usize];
        (known.layout, known.nodes, known.is_shared) = (link.target, nodes, is_shared);
        Some(Value::Pointer(child))
    }

    /// Whether no node has been added below one since its nodes were counted.
    pub(super) fn has_its_links(&self, path: &Path, base: BaseId) -> bool {
        path.values.contains_key(&Place::LinksAreIntact)
            || self.base(base).is_shared
                && self.base(base).layout.is_some_and(|layout| self.analyser.is_rigid(layout))
    }

    /// Whether a write that others can see may change a link.
    pub(super) fn may_write_link(
        &self,
        pointer: &Pointer,
        bytes: Option<(i128, i128)>,
        class: AliasClassId,
    ) -> bool {
        let program = self.analyser.program;
        let is_of_pointers =
            std::iter::successors(Some(class), |&class| Some(program[class].parent).filter(|_| class.0 > 0))
                .any(|class| program[class].name == "any pointer");
        let is_private = self.roots(pointer).iter().all(|root| matches!(root, Root::Made(_)));
        let misses_links = |(layout, (offset, size)): (quod_cfg::LayoutId, (i128, i128))| {
            let field = u64::try_from(offset)
                .ok()
                .and_then(|offset| self.analyser.types[layout].field(offset, size as u64));
            field.is_some_and(|field| {
                field.target.is_none()
                    || self.is_private_param(pointer) && self.analyser.links[layout.index()].is_empty()
            })
        };
        (class.0 == 0 || is_of_pointers)
            && !is_private
            && !self.base(pointer.base).layout.zip(bytes).is_some_and(misses_links)
    }

    fn is_private_param(&self, pointer: &Pointer) -> bool {
        matches!(self.roots(pointer), [Root::Param { is_noalias: true, .. }])
    }
}
