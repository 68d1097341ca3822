//! The inputs of an entry: finds them, starts a path with them, and reads a callee's at a call.

use std::collections::BTreeMap;

use quod_cfg::{AliasClassId, Constant, FunctionId, SlotId, Type};

use super::flow::Frame;
use super::memory::ANY_CLASS;
use super::numbers::width;
use super::pointers::MAX_SIZE;
use super::state::{Base, BaseId, Cell, Path, Place, Pointer, Value};
use super::{Entry, Explored, Explorer};
use crate::forms::{Form, Range};
use crate::naming::MAX_DEPTH;
use crate::summary::{Access, Effects, Input, Object, Root};
use crate::system::Step;
use crate::{Summary, Unknown};

const MAX_INPUTS: usize = 300;
/// Of an input in an object whose type is not known.
const MAX_OFFSET: i128 = 1024;

impl Explorer<'_> {
    pub(super) fn add_entry(&mut self, function: FunctionId, known: Vec<Option<Constant>>) -> Explored {
        let inputs = self.analyser.first_inputs(function).map_err(Unknown::Name)?;
        let symbols = inputs.iter().map(|input| self.round.symbols.add(range(input))).collect();
        let location = self.location();
        self.entries.push(Entry { function, known, inputs, effects: Effects::default(), symbols, location });
        Ok(())
    }

    pub(super) fn start_round(&mut self) {
        let address = self.round.symbols.add(0.into());
        self.add_base(Base {
            address,
            roots: vec![Root::Any],
            layout: None,
            object: None,
            extent: None,
            is_start: false,
            nodes: None,
            is_shared: false,
        });
        for index in 0..self.entries.len() {
            let symbols =
                self.entries[index].inputs.iter().map(|input| self.round.symbols.add(range(input))).collect();
            (self.entries[index].symbols, self.entries[index].location) = (symbols, self.location());
        }
    }

    pub(super) fn explore_entry(&mut self) -> Explored {
        let (analyser, entry) = (self.analyser, self.round.entry);
        let (id, from) = (self.entries[entry].function, self.entries[entry].location);
        let mut path =
            Path { values: BTreeMap::new(), facts: vec![], step: Step { from, ..Step::default() } };
        path.values.extend(
            analyser
                .links
                .iter()
                .any(|links| !links.is_empty())
                .then_some((Place::LinksAreIntact, Value::Opaque)),
        );
        path.values.insert(Place::ClassesAreIntact, Value::Opaque);
        let (mut bases, mut fields) = (BTreeMap::new(), vec![]);
        for (index, input) in self.entries[entry].inputs.clone().into_iter().enumerate() {
            let mut base = |object| match object {
                Object::Input(index) => bases[&index],
                Object::Static(id) => self.named_base(Root::Static(id), None),
            };
            let place = match input.access {
                Access::Param(slot) => Place::Slot(0, slot),
                Access::Field(object, offset, class) => Place::Cell(
                    base(object),
                    Cell::Bytes {
                        offset,
                        size: analyser.program.size_of(input.ty).unwrap_or(0).into(),
                        class,
                    },
                ),
                Access::Largest(object, element, class) => {
                    Place::Cell(base(object), Cell::Largest(element, class))
                }
                Access::Length(object) => Place::Cell(base(object), Cell::Length),
                Access::Nodes(_) | Access::Extent(_) | Access::Count(_) | Access::Lent => continue,
            };
            let Entry { inputs, symbols, .. } = &self.entries[entry];
            let mut value = match inputs.get(index + 1).map(|next| next.access) {
                Some(Access::Count([start, _])) if let Some(stride) = analyser.stride(&inputs[start]) => {
                    let offset = Form::from(symbols[index + 1]) * stride;
                    Value::Pointer(Pointer { base: bases[&start], offset })
                }
                _ => self.input_value(index),
            };
            if entry == 0 && self.hidden.contains(&input.name) {
                value = self.any(&mut path, input.ty);
            }
            if let Value::Pointer(pointer) = &value {
                bases.insert(index, pointer.base);
            }
            if let Access::Param(slot) = input.access
                && let Some(known) = self.entries[entry].known[slot.index()].clone()
            {
                value = self.constant(&mut path, &known);
            }
            if let Access::Field(Object::Input(outer), ..) = input.access
                && matches!(self.entries[entry].inputs[outer].access, Access::Param(_))
            {
                fields.push((index, place, value.clone()));
            }
            path.values.insert(place, value);
        }
        let frame = Frame {
            id,
            function: &analyser.program[id],
            outline: analyser.outline(id),
            depth: 0,
            caller: None,
            is_caught: false,
        };
        let paths = if self.assume_required(&mut path)? { vec![path] } else { vec![] };
        for path in self.run(&frame, paths)?.returned {
            // A cell that a store has left alone only for its class may have changed.
            let is_exact = path.values.contains_key(&Place::ClassesAreIntact);
            fields.retain(|(_, place, value)| is_exact && path.values.get(place) == Some(value));
            for (_, value) in path.values.range(..Place::Slot(1, SlotId(0))) {
                if let Value::Pointer(pointer) = value {
                    let roots = self.roots(pointer).to_vec();
                    self.effects(|effects| {
                        effects.moves_pointers = true;
                        effects.escaped.extend(
                            roots.iter().filter(|root| matches!(root, Root::Function(_) | Root::Static(_))),
                        );
                    });
                    // What a new object holds is the caller's to find.
                    self.escape_contents(&path, pointer);
                }
            }
        }
        if entry == 0 {
            self.round.restored = fields.into_iter().map(|field| field.0).collect();
        }
        let is_told = |root: &&Root| {
            !matches!(root, Root::Made(_))
                && !matches!(root, Root::Param { entry: other, .. } if *other != entry)
        };
        let mut escaped: Vec<Root> = self.escaped.iter().filter(is_told).copied().collect();
        escaped.extend(self.exposed.iter().filter(is_told).filter(|root| matches!(root, Root::Function(_))));
        let casts = (self.makes_pointers, !self.exposed.is_empty());
        self.effects(|effects| {
            effects.escaped.extend(escaped);
            effects.makes_pointers |= casts.0;
            effects.exposes_pointers |= casts.1;
        });
        Ok(())
    }

    /// Adds to the effects of the entry. A recursive call has relied on them as they were.
    pub(super) fn effects(&mut self, add: impl FnOnce(&mut Effects)) {
        let effects = &mut self.entries[self.round.entry].effects;
        let size = |it: &Effects| {
            (
                it.writes.len(),
                it.escaped.len(),
                [it.moves_pointers, it.makes_pointers, it.exposes_pointers, it.calls_back],
                it.supplied.len(),
            )
        };
        let before = size(effects);
        add(effects);
        self.has_learnt |= size(effects) != before && self.has_recursed;
    }

    fn input_value(&mut self, index: usize) -> Value {
        let (number, entry) = (self.round.entry, &self.entries[self.round.entry]);
        let (input, symbol) = (&entry.inputs[index], entry.symbols[index]);
        if input.ty != Type::Pointer {
            let is_ghost = !matches!(input.access, Access::Param(_) | Access::Field(..));
            return width(input.ty)
                .map_or(Value::Opaque, |bits| Value::number(symbol, if is_ghost { 64 } else { bits }));
        }
        let object = Object::Input(index);
        let size = |access| {
            entry
                .inputs
                .iter()
                .position(|other| other.access == access)
                .map(|at| Form::from(entry.symbols[at]))
        };
        let root = match input.access {
            Access::Param(slot) => {
                let declared = &self.analyser.program[entry.function][slot];
                self.round.symbols.ranges[symbol.0 as usize].lo = declared.is_nonnull.into();
                Root::Param { entry: number, slot, is_noalias: declared.is_noalias }
            }
            _ => Root::Outside,
        };
        let (extent, nodes) = (size(Access::Extent(object)), size(Access::Nodes(object)));
        let base = Base {
            address: symbol,
            roots: vec![root],
            layout: input.target,
            object: Some(object),
            extent,
            is_start: false,
            nodes,
            is_shared: input.shares,
        };
        Value::Pointer(Pointer { base: self.add_base(base), offset: 0.into() })
    }

    /// Makes a new input, which the next round will start with. Until then it stands for whatever is there.
    fn discover(&mut self, object: Object, input: Input) -> Option<Value> {
        let inputs = &self.entries[self.round.entry].inputs;
        let outer = |object: &Object| match *object {
            Object::Input(index) if let Access::Field(outer, ..) = inputs[index].access => Some(outer),
            _ => None,
        };
        let size = |input: &Input| self.size_of(input.ty);
        let clashes = |known: &Input| match (known.access, input.access) {
            (Access::Field(a, first, _), Access::Field(b, second, _)) => {
                a == b && first < second + size(&input) && second < first + size(known)
            }
            (a, b) => a == b,
        };
        let has_room =
            inputs.len() < MAX_INPUTS && std::iter::successors(Some(object), outer).count() <= MAX_DEPTH;
        (self.finds_inputs && has_room && !inputs.iter().any(clashes)).then(|| {
            self.has_learnt = true;
            let Entry { inputs, symbols, .. } = &mut self.entries[self.round.entry];
            let (known, index) = (inputs.len(), self.analyser.add_input(inputs, input));
            symbols.extend(inputs[known..].iter().map(|input| self.round.symbols.add(range(input))));
            self.input_value(index)
        })
    }

    /// `None` unless this is the first sight of a cell that the entry starts with.
    pub(super) fn load_input(
        &mut self,
        base: BaseId,
        offset: i128,
        ty: Type,
        class: AliasClassId,
    ) -> Option<Value> {
        let object = self.base(base).object.filter(|_| ty == Type::Pointer || width(ty).is_some())?;
        // A later element of an array counts only with all the others.
        let size = self
            .base(base)
            .layout
            .map(|layout| i128::from(self.analyser.types[layout].size))
            .filter(|&size| size > 0);
        (0..size.unwrap_or(MAX_OFFSET)).contains(&offset).then_some(())?;
        self.discover(
            object,
            self.analyser.field_input(&self.entries[self.round.entry].inputs, object, offset, ty, class),
        )
    }

    /// The same for a ghost.
    pub(super) fn ghost_input(
        &mut self,
        path: &mut Path,
        base: BaseId,
        cell: Cell,
        ty: Type,
    ) -> Option<Form> {
        let (object, inputs) = (self.base(base).object?, &self.entries[self.round.entry].inputs);
        let input = match cell {
            Cell::Largest(element, class) => {
                self.analyser.largest_input(inputs, object, element, ty, class)?
            }
            _ => self.analyser.length_input(inputs, object),
        };
        let value = self.discover(object, input)?;
        path.values.insert(Place::Cell(base, cell), value.clone());
        Some(self.unsigned(path, &value))
    }

    /// The input [`Access::Lent`], from the round after the first that needs it.
    pub(super) fn lent(&mut self, path: &mut Path) -> Form {
        let Entry { inputs, symbols, .. } = &mut self.entries[self.round.entry];
        if let Some(index) = inputs.iter().position(|input| input.access == Access::Lent) {
            return symbols[index].into();
        }
        let input = crate::naming::size("supplied().len()".into(), Access::Lent);
        let range = range(&input);
        if self.finds_inputs {
            self.has_learnt = true;
            inputs.push(input);
            symbols.push(self.round.symbols.add(range));
        }
        self.fresh(path, range).into()
    }

    /// An input that a contract names takes the alias class of its first load, so that fewer stores reach it.
    pub(super) fn learn_class(&mut self, base: BaseId, offset: i128, class: AliasClassId) {
        let Some(object) = self.base(base).object.filter(|_| class != ANY_CLASS && self.finds_inputs) else {
            return;
        };
        let unclassed = Access::Field(object, offset, ANY_CLASS);
        if let Some(input) =
            self.entries[self.round.entry].inputs.iter_mut().find(|input| input.access == unclassed)
        {
            (input.access, self.has_learnt) = (Access::Field(object, offset, class), true);
        }
    }

    /// The value, at a call, of the input of the callee with this number.
    pub(super) fn evaluate(
        &mut self,
        path: &mut Path,
        inputs: &[Input],
        index: usize,
        arguments: &[Value],
    ) -> Form {
        let input = &inputs[index];
        let exact = match input.access {
            Access::Param(_) | Access::Field(..) => {
                match self.value_at_call(path, inputs, index, arguments) {
                    Value::Pointer(pointer) => Some(self.address(path, &pointer)),
                    value => width(input.ty).map(|bits| {
                        let number = self.number(path, &value, bits);
                        self.read(path, &number, input.sign)
                    }),
                }
            }
            Access::Largest(object, element, class) => {
                let array = self.object_at_call(path, inputs, object, arguments);
                let field = Pointer { base: array.base, offset: array.offset + element.offset };
                let is_alike = self
                    .base(array.base)
                    .layout
                    .is_some_and(|it| element.stride == self.analyser.types[it].size.into())
                    && !self.may_be_cast(array.base, element.stride, class);
                // The callee's array is a part of the caller's.
                let all = self
                    .largest(path, &field, input.ty, class)
                    .filter(|all| is_alike && all.1 == element.sign);
                all.map(|(all, _)| self.define(path, range(input), |it| (vec![it.at_most(all)], vec![])))
            }
            Access::Length(object) => {
                let text = self.object_at_call(path, inputs, object, arguments);
                // The callee may never read it, so it need not be inside its object.
                let lemmas = path.step.lemmas.len();
                let length = self.length(path, &text);
                path.step.lemmas.extract_if(lemmas.., |lemma| lemma.about.is_none()).for_each(drop);
                Some(length)
            }
            Access::Nodes(object) => {
                let node = self.object_at_call(path, inputs, object, arguments);
                let is_alike = matches!(object, Object::Input(index) if inputs[index].target == self.base(node.base).layout);
                let is_whole =
                    is_alike && node.offset.as_constant() == Some(0) && self.has_its_links(path, node.base);
                if self.roots(&node).is_empty() {
                    Some(0.into())
                } else {
                    self.base(node.base).nodes.clone().filter(|_| is_whole)
                }
            }
            Access::Count(ends) => {
                let [start, end] =
                    ends.map(|it| self.object_at_call(path, inputs, Object::Input(it), arguments));
                let (bytes, stride) = (end.offset - start.offset, self.analyser.stride(&inputs[ends[0]]));
                let fits = |stride: &i128| start.base == end.base && bytes.stride() % stride == 0;
                stride.filter(fits).map(|stride| self.pick(path, true, &bytes.divided(stride), &0.into()))
            }
            Access::Lent => Some(self.lent(path)),
            Access::Extent(object) => {
                let pointer = self.object_at_call(path, inputs, object, arguments);
                let rest = self.base(pointer.base).extent.as_ref().map(|extent| extent - &pointer.offset);
                rest.map(|rest| self.pick(path, true, &rest, &0.into()))
            }
        };
        exact.unwrap_or_else(|| self.fresh(path, range(input)).into())
    }

    /// The cells that the caller knows, and that a call will leave as they are.
    pub(super) fn restored_cells(
        &self,
        summary: &Summary,
        path: &Path,
        arguments: &[Value],
    ) -> Vec<(Place, Value)> {
        let cell = |&index: &usize| {
            let Input { access: Access::Field(Object::Input(outer), at, _), ty, .. } = summary.inputs[index]
            else {
                return None;
            };
            let Access::Param(slot) = summary.inputs[outer].access else { return None };
            let Value::Pointer(pointer) = arguments.get(slot.index())? else { return None };
            let bytes = (pointer.offset.as_constant()? + at, self.size_of(ty));
            let is_it =
                |cell: Cell| matches!(cell, Cell::Bytes { offset, size, .. } if (offset, size) == bytes);
            let (cell, value) = path.cells(pointer.base).find(|found| is_it(found.0))?;
            Some((Place::Cell(pointer.base, cell), value.clone()))
        };
        summary.restored.iter().filter_map(cell).collect()
    }

    fn value_at_call(
        &mut self,
        path: &mut Path,
        inputs: &[Input],
        index: usize,
        arguments: &[Value],
    ) -> Value {
        match inputs[index].access {
            Access::Param(slot) if let Some(argument) = arguments.get(slot.index()) => argument.clone(),
            Access::Field(object, offset, class) => {
                let outer = self.object_at_call(path, inputs, object, arguments);
                self.load(
                    path,
                    &Pointer { base: outer.base, offset: outer.offset + offset },
                    inputs[index].ty,
                    class,
                )
            }
            _ => self.any(path, inputs[index].ty),
        }
    }

    fn object_at_call(
        &mut self,
        path: &mut Path,
        inputs: &[Input],
        object: Object,
        arguments: &[Value],
    ) -> Pointer {
        match object {
            Object::Input(index) => {
                let value = self.value_at_call(path, inputs, index, arguments);
                self.pointer(path, &value)
            }
            Object::Static(id) => Pointer { base: self.named_base(Root::Static(id), None), offset: 0.into() },
        }
    }
}

fn range(input: &Input) -> Range {
    match input.access {
        Access::Param(_) | Access::Field(..) | Access::Largest(..) => {
            Explorer::range_of(input.ty, input.sign)
        }
        // Items may have no size.
        Access::Lent => Range::of(64, input.sign),
        _ => Range::new(0, MAX_SIZE),
    }
}
